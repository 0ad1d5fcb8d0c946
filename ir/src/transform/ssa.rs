//! Rebuilds SSA form for a variable that has several definitions.
//!
//! This is the algorithm of Braun and others, on a finished graph. To find the variable's value in
//! a block, walk up through single predecessors to a definition or a merge. A merge gets a
//! parameter, which counts as a definition from then on, so the search ends on cycles too; the
//! same question is then put to each predecessor. Parameters that turn out to receive only one
//! value are left for `simplify_cfg`.

use cranelift_entity::EntityRef;

use crate::analysis::Cfg;
use crate::{Block, Function, Type, Value};

/// One operand of an instruction, or argument of an edge.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub value: Value,
    pub block: Block,
    user: User,
    /// Its place among the operands or arguments.
    pub position: usize,
}

#[derive(Clone, Copy)]
enum User {
    Inst(Value),
    Edge(usize),
}

impl Use {
    /// Every use in a block.
    pub fn all_in(func: &Function, block: Block) -> impl Iterator<Item = Self> {
        let insts = func[block].insts.iter().map(|&inst| (User::Inst(inst), func[inst].args));
        let edges = func[block].edges.iter().enumerate().map(|(at, it)| (User::Edge(at), it.args));
        insts.chain(edges).flat_map(move |(user, list)| {
            let values = func.list(list).iter().enumerate();
            values.map(move |(position, &value)| Self { value, block, user, position })
        })
    }

    /// The instruction whose operand it is.
    pub fn user(&self) -> Option<Value> {
        match self.user {
            User::Inst(inst) => Some(inst),
            User::Edge(_) => None,
        }
    }

    /// Makes it a use of another value.
    pub fn set(&self, func: &mut Function, value: Value) {
        let list = match self.user {
            User::Inst(inst) => func[inst].args,
            User::Edge(index) => func[self.block].edges[index].args,
        };
        func.list_mut(list)[self.position] = value;
    }
}

/// May define the variable at the start of a block, when a search gets there.
pub(crate) type Supplier<'a> = &'a mut dyn FnMut(&mut Function, Block) -> Option<Value>;

/// What a table knows of a block. It counts only for the variable with this number, which saves
/// clearing the table.
#[derive(Clone, Copy)]
struct Entry {
    variable: u32,
    value: Value,
}

/// Rebuilds one variable after another, and reuses its memory.
#[derive(Default)]
pub(crate) struct SsaBuilder {
    variable: u32,
    ty: Option<Type>,
    /// The last value that each block gives the variable.
    at_end: Vec<Entry>,
    /// Its value on entry to each block that a search has passed.
    at_start: Vec<Entry>,
    /// The merges whose new parameter has no arguments yet.
    unfilled: Vec<Block>,
}

impl SsaBuilder {
    /// Starts on a variable without definitions.
    pub fn start(&mut self, func: &Function, ty: Type) {
        self.variable += 1;
        self.ty = Some(ty);
        let unknown = Entry { variable: 0, value: Value::from_u32(0) };
        for table in [&mut self.at_end, &mut self.at_start] {
            table.resize(table.len().max(func.blocks.len()), unknown);
        }
    }

    /// Notes the last value that `block` gives the variable. All definitions come before any query.
    pub fn define(&mut self, block: Block, value: Value) {
        self.at_end[block.index()] = Entry { variable: self.variable, value };
    }

    /// The variable's value on entry to `block`. Where no definition reaches, it is zero.
    pub fn value_at_start(
        &mut self,
        func: &mut Function,
        cfg: &Cfg,
        block: Block,
        supply: Supplier<'_>,
    ) -> Value {
        let value = self.search(func, cfg, block, supply);
        while let Some(merge) = self.unfilled.pop() {
            for &(pred, edge) in cfg.preds(merge) {
                let passed = self.current(self.at_end[pred.index()]);
                let passed = passed.unwrap_or_else(|| self.search(func, cfg, pred, supply));
                func.add_edge_argument(pred, edge as usize, passed);
            }
        }
        value
    }

    fn current(&self, entry: Entry) -> Option<Value> {
        (entry.variable == self.variable).then_some(entry.value)
    }

    fn search(
        &mut self,
        func: &mut Function,
        cfg: &Cfg,
        start: Block,
        supply: Supplier<'_>,
    ) -> Value {
        let (mut block, ty) = (start, self.ty.expect("a variable has been started"));
        let value = loop {
            let known = self.current(self.at_start[block.index()]);
            if let Some(value) = known.or_else(|| supply(func, block)) {
                break value;
            }
            match *cfg.preds(block) {
                [] => break func.constant(ty, 0),
                [(pred, _)] => match self.current(self.at_end[pred.index()]) {
                    Some(value) => break value,
                    None => block = pred,
                },
                _ => {
                    self.unfilled.push(block);
                    break func.add_param(block, ty);
                }
            }
        };
        // Noting the answer all along the way keeps later searches short.
        let mut passed = start;
        loop {
            self.at_start[passed.index()] = Entry { variable: self.variable, value };
            if passed == block {
                return value;
            }
            passed = cfg.preds(passed)[0].0;
        }
    }
}
