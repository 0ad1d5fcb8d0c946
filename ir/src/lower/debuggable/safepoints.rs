//! Finds the references that are live at each safepoint.
//!
//! Liveness is found one value at a time, by walking back from each use to the definition, so the
//! work is proportional to the answer. What a handler needs is live at each instruction that can
//! throw to it.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Flow;
use crate::{Block, Function, Op, Trap, Type, Value};

pub(super) type Values = SmallVec<Value, 8>;

/// What the collector may do at an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collection {
    Never,
    /// It runs only on the way to a handler.
    OnThrow,
    /// It may run, and the instruction then complete.
    Possible,
}

impl Collection {
    pub fn at(op: Op) -> Self {
        match op {
            Op::Poll => Self::Possible,
            Op::Call(target) if target.collects() => Self::Possible,
            _ if op.can_throw() => Self::OnThrow,
            _ => Self::Never,
        }
    }
}

pub(super) struct Liveness<'a> {
    func: &'a Function,
    flow: &'a Flow,
    state_of: &'a FxHashMap<Value, Value>,
    /// The block that defines each value. For arguments and constants, that is the entry.
    pub homes: Vec<Block>,
    live_in: SecondaryMap<Block, Values>,
    /// For each `Try`, the blocks that can throw to its handlers.
    throwers: FxHashMap<Value, Vec<Block>>,
}

impl<'a> Liveness<'a> {
    pub fn new(func: &'a Function, flow: &'a Flow, state_of: &'a FxHashMap<Value, Value>) -> Self {
        let mut this = Self {
            func,
            flow,
            state_of,
            homes: vec![Function::ENTRY; func.insts.len()],
            live_in: SecondaryMap::new(),
            throwers: FxHashMap::default(),
        };
        let mut uses = Vec::new();
        for &block in &flow.cfg.order {
            for &value in func[block].params.iter().chain(&func[block].insts) {
                this.homes[value.index()] = block;
            }
            for &inst in &func[block].insts {
                this.for_each_use(inst, |value| uses.push((value, block)));
                if let Some(guard) = func[inst].site.handlers.expand() {
                    let throwers = this.throwers.entry(guard).or_default();
                    if throwers.last() != Some(&block) {
                        throwers.push(block);
                    }
                }
            }
        }
        for &block in &flow.cfg.order {
            for (index, edge) in func[block].edges.iter().enumerate() {
                for value in this.roots_among(func.list(edge.args)) {
                    uses.extend(this.sources(block, index).map(|source| (value, source)));
                }
            }
        }
        uses.sort_unstable();
        let mut work = Vec::new();
        for (value, block) in uses {
            work.push(block);
            this.extend_back(value, &mut work);
        }
        this
    }

    fn roots_among<'v>(&self, values: &'v [Value]) -> impl Iterator<Item = Value> + use<'a, 'v> {
        let func = self.func;
        // An address that was made from a reference needs the object.
        let objects = values.iter().map(move |&value| match func.matches(value, Op::Bitcast) {
            Some([object]) if func[object].ty == Type::Ref => object,
            _ => value,
        });
        objects.filter(move |&value| func.may_be_collected(value))
    }

    fn for_each_use(&self, inst: Value, mut visit: impl FnMut(Value)) {
        let func = self.func;
        self.roots_among(func.args(inst)).for_each(&mut visit);
        if let Some(&state) = self.state_of.get(&inst) {
            self.roots_among(func.args(state)).for_each(&mut visit);
        }
        // A backend may read the length from the array again.
        if let Some([_, length]) = func.matches(inst, Op::Check(Trap::Bounds))
            && matches!(func[length].op, Op::Load(..))
        {
            self.roots_among(func.args(length)).for_each(visit);
        }
    }

    /// The blocks from which control really takes an edge of `block`.
    fn sources(&self, block: Block, edge: usize) -> impl Iterator<Item = Block> {
        let throwers = self.throwers.get(&self.func.terminator(block)).filter(|_| edge > 0);
        throwers.into_iter().flatten().copied().chain([block])
    }

    /// Makes `value` live from its definition to the blocks in `work`.
    fn extend_back(&mut self, value: Value, work: &mut Vec<Block>) {
        while let Some(block) = work.pop() {
            if block == self.homes[value.index()] || self.live_in[block].last() == Some(&value) {
                continue;
            }
            self.live_in[block].push(value);
            for &(pred, edge) in self.flow.cfg.preds(block) {
                work.extend(self.sources(pred, edge as usize));
            }
        }
    }

    /// Adds what the edges of `block` need, from the one at `first` on.
    fn add_edges(&self, block: Block, first: usize, live: &mut Values) {
        for edge in &self.func[block].edges[first..] {
            live.extend(self.roots_among(self.func.list(edge.args)));
            live.extend(&self.live_in[edge.block]);
        }
        live.sort_unstable();
        live.dedup();
    }

    /// The roots of each safepoint, sorted.
    pub fn roots(&self) -> FxHashMap<Value, Values> {
        let (func, mut roots) = (self.func, FxHashMap::default());
        for &block in &self.flow.cfg.order {
            let mut live = Values::new();
            self.add_edges(block, 0, &mut live);
            for &inst in func[block].insts.iter().rev() {
                if let Ok(position) = live.binary_search(&inst) {
                    live.remove(position);
                }
                let guard = func[inst].site.handlers.expand();
                let add_handlers = |live: &mut Values| {
                    guard.inspect(|guard| self.add_edges(self.homes[guard.index()], 1, live));
                };
                match Collection::at(func[inst].op) {
                    Collection::Never => {}
                    Collection::OnThrow => {
                        add_handlers(&mut live);
                        add_handlers(roots.entry(inst).or_default());
                    }
                    Collection::Possible => {
                        add_handlers(&mut live);
                        roots.insert(inst, live.clone());
                    }
                }
                self.for_each_use(inst, |value| {
                    if let Err(position) = live.binary_search(&value) {
                        live.insert(position, value);
                    }
                });
            }
        }
        roots
    }
}
