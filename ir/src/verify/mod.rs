//! Checks the rules that passes and backends rely on.

mod guards;
mod signatures;
mod stages;

use cranelift_entity::SecondaryMap;

pub(crate) use self::guards::verify_guards;
pub use self::stages::Stage;
use crate::analysis::Cfg;
use crate::{Block, Function, Op, Type, Value};

/// A rule that a function breaks, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{block}{}: {problem}", .op.map(|op| format!(", at `{op}`")).unwrap_or_default())]
pub struct VerifyError {
    /// The block.
    pub block: Block,
    /// The operation in it, unless the fault is the block's own.
    pub op: Option<Op>,
    /// The rule.
    pub problem: Problem,
}

/// The ways in which a function can be wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The header contradicts itself.
    #[error("the header has more argument words than registers, or a receiver and no argument")]
    Header,
    /// The entry has parameters, or an edge leads to it.
    #[error("the entry block may have neither parameters nor predecessors")]
    Entry,
    /// A terminator is missing or early.
    #[error("a block must end at its first terminator")]
    Terminator,
    /// The terminator has too many or too few edges.
    #[error("the number of edges is wrong")]
    EdgeCount,
    /// An edge's arguments do not match the parameters of its block.
    #[error("the arguments do not match the parameters of {0}")]
    EdgeArguments(Block),
    /// An edge leads to a block without instructions.
    #[error("{0} is empty")]
    EmptyBlock(Block),
    /// A value is in two places, or in one where it may not be.
    #[error("{0} may not stand here")]
    Misplaced(Value),
    /// Some path reaches a use without passing the definition.
    #[error("{0} is not defined on every path to here")]
    NotDominated(Value),
    /// A value is in use although another has replaced it.
    #[error("{0} has been replaced")]
    Stale(Value),
    /// An argument lies outside the header's words, or is read at conflicting types.
    #[error("argument word {0} cannot have this type")]
    Argument(u16),
    /// The operands or the result do not suit the operation.
    #[error("the operation cannot take ({}) and yield {result}", list(.operands))]
    Types {
        /// The types of the operands.
        operands: Vec<Type>,
        /// The type of the result.
        result: Type,
    },
    /// A table, blob, register or other immediate is out of range.
    #[error("an immediate is out of range")]
    Immediate,
    /// Two returns differ in type.
    #[error("another return yields {0}")]
    ReturnType(Type),
    /// Exception edges and `Catch` do not pair up.
    #[error("the later edges of a `try`, and only they, lead to blocks that start with `catch`")]
    Catch,
    /// A site's handlers are not those of a dominating `Try`, or the operation cannot throw.
    #[error("only what can throw may name handlers, and only those of a `try` that dominates it")]
    Handlers,
    /// An object is used at a type that a test has shown, with no dependence on that test.
    #[error("{0} has this type only after a test, so its `refine` must take its place")]
    Unrefined(Value),
    /// A refinement stands where its test may not have passed.
    #[error("no test of {0} has passed on every path to here")]
    Untested(Value),
    /// A throw is followed by something.
    #[error("`unreachable` must follow")]
    AfterThrow,
    /// The operation, or its types, belong to another stage.
    #[error("this is not allowed {0}")]
    Stage(&'static str),
    /// An edge leaves the register allocator no place for its moves.
    #[error("the edge to {0} needs a block of its own")]
    CriticalEdge(Block),
}

fn list(types: &[Type]) -> String {
    types.iter().take(16).map(Type::to_string).collect::<Vec<_>>().join(", ")
}

fn require(holds: bool, problem: Problem) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(problem) }
}

/// Checks the reachable part of a function, as it must be at `stage`.
pub fn verify(func: &Function, stage: Stage) -> Result<(), VerifyError> {
    let at = |block, op| move |problem| VerifyError { block, op, problem };
    check_entry(func).map_err(at(Function::ENTRY, None))?;
    // The shape of the graph comes first, since the analysis of the rest depends on it.
    let (mut work, mut seen) = (vec![Function::ENTRY], SecondaryMap::<Block, bool>::new());
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut seen[block], true) {
            check_shape(func, block).map_err(at(block, None))?;
            work.extend(func[block].edges.iter().map(|edge| edge.block));
        }
    }
    let mut cfg = Cfg::default();
    cfg.compute(func);
    let mut verifier = Verifier {
        func,
        cfg: &cfg,
        stage,
        places: SecondaryMap::new(),
        arguments: rustc_hash::FxHashMap::default(),
        result: None,
    };
    for &block in &cfg.order {
        verifier.place(block).map_err(at(block, None))?;
    }
    for &block in &cfg.order {
        for (position, &inst) in func[block].insts.iter().enumerate() {
            verifier.check(block, position, inst).map_err(at(block, Some(func[inst].op)))?;
        }
    }
    Ok(())
}

fn check_entry(func: &Function) -> Result<(), Problem> {
    let header = func.header;
    require(
        (u16::from(header.has_receiver)..=header.registers).contains(&header.ins),
        Problem::Header,
    )?;
    require(func.blocks.get(Function::ENTRY).is_some_and(|e| e.params.is_empty()), Problem::Entry)
}

fn check_shape(func: &Function, block: Block) -> Result<(), Problem> {
    let data = &func[block];
    let end = data.insts.iter().position(|&inst| func[inst].op.is_terminator());
    require(end.is_some_and(|end| end + 1 == data.insts.len()), Problem::Terminator)?;
    let counts = match func[func.terminator(block)].op {
        Op::Jump => 1..=1,
        Op::Branch(_) => 2..=2,
        Op::Switch(_) | Op::Try => 1..=usize::MAX,
        _ => 0..=0,
    };
    require(counts.contains(&data.edges.len()), Problem::EdgeCount)?;
    data.edges.iter().try_for_each(|edge| {
        let filled = func.blocks.get(edge.block).is_some_and(|target| !target.insts.is_empty());
        require(filled, Problem::EmptyBlock(edge.block))?;
        require(edge.block != Function::ENTRY, Problem::Entry)
    })
}

struct Verifier<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    stage: Stage,
    /// The block of each value, and how many of its instructions run before the value exists.
    places: SecondaryMap<Value, Option<(Block, usize)>>,
    /// The argument that each word has been read as part of.
    arguments: rustc_hash::FxHashMap<u32, Value>,
    result: Option<Type>,
}

impl Verifier<'_> {
    fn place(&mut self, block: Block) -> Result<(), Problem> {
        let data = &self.func[block];
        let params = data.params.iter().map(|&param| (param, 0));
        for (value, after) in params.chain(data.insts.iter().copied().zip(1..)) {
            let inst = &self.func[value];
            let fits = match inst.op {
                Op::Param => after == 0 && inst.ty != Type::Void,
                Op::Catch => after == 1 && block != Function::ENTRY,
                op => after > 0 && !op.floats(),
            };
            let first = self.places[value].replace((block, after)).is_none();
            require(fits && first, Problem::Misplaced(value))?;
            require(self.func.resolve(value) == value, Problem::Stale(value))?;
        }
        Ok(())
    }

    fn dominates(&self, value: Value, block: Block, position: usize) -> bool {
        self.places[value].is_some_and(|(home, after)| {
            if home == block { after <= position } else { self.cfg.dominates(home, block) }
        })
    }

    fn check_use(&mut self, used: Value, block: Block, position: usize) -> Result<(), Problem> {
        require(self.func.resolve(used) == used, Problem::Stale(used))?;
        match self.func[used].op {
            Op::Const(_) => Ok(()),
            Op::Argument(word) => require(self.is_argument(used, word), Problem::Argument(word)),
            _ => require(self.dominates(used, block, position), Problem::NotDominated(used)),
        }
    }

    fn is_argument(&mut self, value: Value, word: u16) -> bool {
        let (header, ty) = (self.func.header, self.func[value].ty);
        let mut words = u32::from(word)..u32::from(word) + ty.words();
        let is_object = word == 0 || self.func.is_receiver(value);
        let fits = words.end <= u32::from(header.ins) + 1 && (!is_object || ty == Type::Ref);
        // Lowering reads floats as their bits too.
        let agrees = self.stage != Stage::Java
            || words.all(|word| *self.arguments.entry(word).or_insert(value) == value);
        ty != Type::Void && (header.thunk.is_some() || fits && agrees)
    }

    fn check(&mut self, block: Block, position: usize, inst: Value) -> Result<(), Problem> {
        let func = self.func;
        let (op, result) = (func[inst].op, func[inst].ty);
        func.args(inst).iter().try_for_each(|&arg| self.check_use(arg, block, position))?;
        let operands: Vec<Type> = func.args(inst).iter().map(|&arg| func[arg].ty).collect();
        if !signatures::accepts(op, &operands, result, self.stage != Stage::Java) {
            return Err(Problem::Types { operands, result });
        }
        require(signatures::has_valid_immediates(func, block, op), Problem::Immediate)?;
        self.stage.admits(func, op, &operands, result)?;
        if let Some(handlers) = func[inst].site.handlers.expand() {
            let listed = self.dominates(handlers, block, position) && func[handlers].op == Op::Try;
            require(listed && op.can_throw(), Problem::Handlers)?;
        }
        match op {
            Op::Throw => {
                let next = func[block].insts[position + 1];
                require(func[next].op == Op::Unreachable, Problem::AfterThrow)
            }
            Op::Return => {
                let ty = operands.first().copied().unwrap_or(Type::Void);
                let first = *self.result.get_or_insert(ty);
                require(first == ty, Problem::ReturnType(first))
            }
            _ if op.is_terminator() => self.check_edges(block, position, op),
            _ => Ok(()),
        }
    }

    fn check_edges(&mut self, block: Block, position: usize, op: Op) -> Result<(), Problem> {
        let func = self.func;
        for (index, edge) in func[block].edges.iter().enumerate() {
            let (args, target) = (func.list(edge.args), &func[edge.block]);
            args.iter().try_for_each(|&arg| self.check_use(arg, block, position))?;
            let ty = |&value: &Value| func[value].ty;
            let matches = args.iter().map(ty).eq(target.params.iter().map(ty));
            require(matches, Problem::EdgeArguments(edge.block))?;
            let throws = op == Op::Try && index > 0;
            require(throws == (func[target.insts[0]].op == Op::Catch), Problem::Catch)?;
            if let Stage::Lowered(_) = self.stage {
                let fine = match op {
                    Op::Jump | Op::Try => !throws || args.is_empty(),
                    _ => args.is_empty() && self.cfg.preds(edge.block).len() == 1,
                };
                require(fine, Problem::CriticalEdge(edge.block))?;
            }
        }
        Ok(())
    }
}
