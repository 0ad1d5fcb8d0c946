//! Global value numbering: reuses the result of an equal instruction that dominates.
//!
//! The blocks are walked in reverse postorder, with a table from an operation and its operands to
//! the last instruction that computed it. The same walk folds constants and algebra, forwards
//! memory to loads (`heap.rs`), and marks the classes that are already loaded or initialised,
//! because each of these exposes work for the others.

use std::collections::hash_map::Entry;

use art_abi::layout::array;
use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use super::heap::Heap;
use crate::analysis::{Cfg, ClassFacts, ClassState, Flow};
use crate::builder::{Rewrite, rewrite_block};
use crate::fold::{Relation, fold, relation};
use crate::pipeline::Context;
use crate::transform::simplify_cfg;
use crate::{
    Block, Builder, ClassRef, Function, Need, Op, Pass, Passes, Region, Trap, Type, Value, Width,
    World,
};

/// How many of the latest branches on a value a branch is compared with.
const BRANCHES_SEARCHED: usize = 8;

type Key = (Op, Type, [Value; 4]);

#[derive(Default)]
pub(crate) struct Gvn {
    table: FxHashMap<Key, (Value, Block)>,
    /// For a value, the last block that ends in a test of it; for that branch, the block before.
    tests: Vec<PackedOption<Block>>,
    heap: Heap,
}

pub(crate) fn number_values(func: &mut Function, cx: &mut Context<'_>) {
    if cx.scratch.gvn.run(func, cx.flow, cx.world, cx.passes) {
        simplify_cfg(func, cx.flow);
    }
}

impl Gvn {
    /// Returns whether any edges went.
    fn run(&mut self, func: &mut Function, flow: &Flow, world: &dyn World, passes: Passes) -> bool {
        self.table.clear();
        // Clearing costs time by capacity, which one huge method would inflate for good.
        self.table.shrink_to(4 * func.insts.len().max(64));
        self.heap.start(func);
        self.tests.clear();
        let mut classes = ClassFacts::new(func, world, &flow.cfg);
        // Edges go only after the walk, which relies on the graph.
        let mut decided = Vec::new();
        for &block in &flow.cfg.order {
            self.heap.enter(func, flow, block);
            classes.enter(func, block);
            rewrite_block(func, block, |b, inst| {
                if passes.has(Pass::Gvn) {
                    drop_refinements(b, inst);
                    match settle_class(b, &classes, inst) {
                        Rewrite::Keep => classes.learn(b, inst),
                        done => return done,
                    }
                }
                self.visit(b, &flow.cfg, passes, inst)
            });
            self.heap.leave(block);
            let known = passes.has(Pass::Fold).then(|| fold_terminator(func, block)).flatten();
            let known = known.or_else(|| {
                self.repeated(func, &flow.cfg, block).filter(|_| passes.has(Pass::Gvn))
            });
            decided.extend(known.map(|edge| (block, edge)));
        }
        func.note_resolved();
        decided.iter().for_each(|&(block, edge)| func.keep_edge(block, edge));
        !decided.is_empty()
    }

    /// The edge that `block` leaves by, if a dominating branch has made the same comparison.
    fn repeated(&mut self, func: &Function, cfg: &Cfg, block: Block) -> Option<usize> {
        let end = func.terminator(block);
        let Op::Branch(cond) = func[end].op else { return None };
        let operands @ [tested, _] = func.operands(end);
        self.tests.resize(func.insts.len(), None.into());
        let last = std::mem::replace(&mut self.tests[tested.index()], block.into());
        self.tests[end.index()] = last;
        let before = |&other: &Block| self.tests[func.terminator(other).index()].expand();
        let others = std::iter::successors(last.expand(), before).take(BRANCHES_SEARCHED);
        let arms = others.flat_map(|other| &func[other].edges);
        arms.filter(|arm| cfg.dominates(arm.block, block)).find_map(|arm| {
            let (held, _) = cfg.entry_condition(func, arm.block).filter(|it| it.1 == operands)?;
            [cond, cond.negated(func[tested].ty)].into_iter().position(|cond| cond == held)
        })
    }

    fn visit(&mut self, b: &mut Builder<'_>, cfg: &Cfg, passes: Passes, inst: Value) -> Rewrite {
        let op = b[inst].op;
        if passes.has(Pass::Fold) {
            let appended = b.func[b.block].insts.len();
            match simplify(b, inst) {
                Rewrite::Keep => {}
                // What folding has appended last may exist already.
                Rewrite::Replace(new) if b.func[b.block].insts[appended..].last() == Some(&new) => {
                    let known = self.number(b, cfg, new).filter(|_| passes.has(Pass::Gvn));
                    return Rewrite::Replace(known.unwrap_or(new));
                }
                done => return done,
            }
        }
        if op.is_idempotent()
            && passes.has(Pass::Gvn)
            && let Some(known) = self.number(b, cfg, inst)
        {
            return Rewrite::Replace(known);
        }
        if passes.has(Pass::Loads) { self.heap.visit(b, inst) } else { Rewrite::Keep }
    }

    /// Finds a dominating equal of `inst`, or else records it.
    fn number(&mut self, b: &Builder<'_>, cfg: &Cfg, inst: Value) -> Option<Value> {
        let (mut op, ty) = (b[inst].op, b[inst].ty);
        match &mut op {
            // `settle_class` has reused whatever may be.
            Op::Class(class, _) if class.known().is_some() => return None,
            Op::InstanceOf(class) | Op::CheckCast(class) | Op::Refine(class) => {
                *class = class.known().map_or(*class, ClassRef::Resolved);
            }
            // Where an array's length may be read at all, it has just one.
            Op::LengthOrZero => op = Op::Length,
            Op::Load(Region::Fixed, Width::W32, array::LENGTH) if ty == Type::I32 => {
                op = Op::Length
            }
            _ => {}
        }
        let mut args = padded(b.args(inst));
        if op.commutes() && args[0] > args[1] {
            args.swap(0, 1);
        }
        if matches!(op, Op::Length | Op::Refine(_) | Op::Implementer(_)) {
            args[0] = b.unrefined(args[0]);
        }
        match self.table.entry((op, ty, args)) {
            Entry::Occupied(known) if cfg.dominates(known.get().1, b.block) => {
                return Some(known.get().0);
            }
            entry => drop(entry.insert_entry((inst, b.block))),
        }
        None
    }
}

/// Lets an instruction that needs no type take the object itself, which is the same for all tests.
fn drop_refinements(func: &mut Function, inst: Value) {
    if func[inst].op.ignores_type() {
        let args = func[inst].args;
        for position in 0..func.list(args).len() {
            func.list_mut(args)[position] = func.unrefined(func.list(args)[position]);
        }
    }
}

/// Marks the class of an instruction as ready if it is, and reuses an earlier lookup of it.
fn settle_class(func: &mut Function, classes: &ClassFacts<'_>, inst: Value) -> Rewrite {
    let mut op = func[inst].op;
    let (class, needed) = match op {
        Op::ClassOf => {
            let class = match func[func.args(inst)[0]].op {
                Op::New(class) => class.known(),
                Op::TryNew(class) => Some(class),
                _ => None,
            };
            return class.and_then(|class| classes.object(class, ClassState::Loaded)).into();
        }
        Op::Class(class, need) => (class, ClassState::needed_by(need)),
        Op::New(class) => (class, ClassState::Initialized),
        Op::InstanceOf(class) | Op::CheckCast(class) | Op::NewArray(class, _) => {
            (class, ClassState::Loaded)
        }
        _ => return Rewrite::Keep,
    };
    let Some(class) = class.known().filter(|&class| classes.has_reached(class, needed)) else {
        return Rewrite::Keep;
    };
    if let Op::Class(_, need) = &mut op {
        if let Some(object) = classes.object(class, needed) {
            return Rewrite::Replace(object);
        }
        // The lookup cannot miss any more.
        *need = if needed == ClassState::Loaded { Need::Resolve } else { Need::Initialize };
    }
    *op.class_mut().expect("it names one") = ClassRef::Ready(class);
    func[inst].op = op;
    if !op.can_throw() {
        func[inst].site.handlers = None.into();
    }
    Rewrite::Keep
}

/// No operation that is folded or numbered has more operands.
fn padded(args: &[Value]) -> [Value; 4] {
    std::array::from_fn(|index| args.get(index).copied().unwrap_or(Value::from_u32(0)))
}

fn simplify(b: &mut Builder<'_>, inst: Value) -> Rewrite {
    let (op, ty) = (b[inst].op, b[inst].ty);
    match op {
        _ if op.is_arithmetic() => {
            let (args, count) = (padded(b.args(inst)), b.args(inst).len());
            fold(b, op, ty, &args[..count]).into()
        }
        Op::Store(_, width, _) if width < Width::W32 => {
            let (value, kept) = (b.args(inst)[0], 8 << width.shift());
            let only_changes_the_rest = match b.matches_constant(value, Op::And) {
                Some((_, mask)) => mask.trailing_ones() >= kept,
                None => matches!(b[value].op, Op::Extend(bits) if u32::from(bits) >= kept),
            };
            if only_changes_the_rest {
                let (args, inner) = (b[inst].args, b.args(value)[0]);
                b.list_mut(args)[0] = inner;
            }
            Rewrite::Keep
        }
        Op::Check(Trap::Zero) if b.as_constant(b.args(inst)[0]).is_some_and(|c| c != 0) => {
            Rewrite::Remove
        }
        Op::Length | Op::LengthOrZero => {
            let array = b.unrefined(b.args(inst)[0]);
            matches!(b[array].op, Op::NewArray(..)).then(|| b.args(array)[0]).into()
        }
        _ => Rewrite::Keep,
    }
}

/// Simplifies the test that ends `block`, and yields the edge that it takes if that is known.
fn fold_terminator(func: &mut Function, block: Block) -> Option<usize> {
    let end = func.terminator(block);
    match func[end].op {
        Op::Branch(cond) => match relation(func, cond, func.operands(end)) {
            Relation::Known(holds) => Some(usize::from(!holds)),
            Relation::Test(cond, operands) => {
                func[end].op = Op::Branch(cond);
                *func.list_mut(func[end].args).first_chunk_mut()? = operands;
                None
            }
        },
        Op::Switch(table) => {
            let index = func.as_constant(func.args(end)[0])?;
            Some(func.tables[table].get(index as usize).map_or(0, |&edge| edge as usize))
        }
        _ => None,
    }
}
