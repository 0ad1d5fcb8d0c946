//! Folds constants and algebra, and reuses the result of an equal instruction that dominates.

use std::collections::hash_map::Entry;

use art_abi::layout::array;
use rustc_hash::FxHashMap;

use super::heap::Heap;
use crate::analysis::{Cfg, Flow};
use crate::builder::{Rewrite, rewrite_block};
use crate::fold::{Relation, fold, relation};
use crate::{Block, Builder, Function, Need, Op, Pass, Passes, Region, Trap, Type, Value};

type Key = (Op, Type, [Value; 4]);

#[derive(Default)]
pub(crate) struct Gvn {
    table: FxHashMap<Key, (Value, Block)>,
    heap: Heap,
}

impl Gvn {
    /// Does whichever of `fold`, `gvn` and `loads` are in `passes`, in one walk, since each feeds
    /// the others. Returns whether any edges went.
    pub fn run(&mut self, func: &mut Function, flow: &Flow, passes: Passes) -> bool {
        self.table.clear();
        // Clearing costs time by capacity, which one huge method would inflate for good.
        self.table.shrink_to(4 * func.insts.len().max(64));
        self.heap.start(func);
        let mut lost_edges = false;
        for &block in &flow.cfg.order {
            self.heap.enter(func, flow, block);
            rewrite_block(func, block, |b, inst| self.visit(b, &flow.cfg, passes, inst));
            self.heap.leave(block);
            lost_edges |= passes.has(Pass::Fold) && fold_terminator(func, block);
        }
        lost_edges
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
        let (op, ty) = (b[inst].op, b[inst].ty);
        let mut args = [Value::from_u32(0); 4];
        args[..b.args(inst).len()].copy_from_slice(b.args(inst));
        if op.commutes() {
            args[..2].sort_unstable();
        }
        match self.table.entry((op, ty, args)) {
            Entry::Occupied(known) if cfg.dominates(known.get().1, b.block) => {
                return Some(known.get().0);
            }
            entry => drop(entry.insert_entry((inst, b.block))),
        }
        if let Op::Class(class, Need::Initialize) = op {
            self.table.insert((Op::Class(class, Need::Resolve), ty, args), (inst, b.block));
        }
        None
    }
}

fn simplify(b: &mut Builder<'_>, inst: Value) -> Rewrite {
    let (op, ty) = (b[inst].op, b[inst].ty);
    match op {
        _ if op.is_arithmetic() => {
            let mut args = [inst; 4];
            let count = b.args(inst).len();
            args[..count].copy_from_slice(b.args(inst));
            fold(b, op, ty, &args[..count]).into()
        }
        Op::Check(Trap::Zero) if b.as_constant(b.args(inst)[0]).is_some_and(|c| c != 0) => {
            Rewrite::Remove
        }
        Op::Load(Region::Fixed, _, array::LENGTH) if ty == Type::I32 => {
            let [array] = b.operands(inst);
            matches!(b[array].op, Op::NewArray(..)).then(|| b.args(array)[0]).into()
        }
        _ => Rewrite::Keep,
    }
}

/// Simplifies the test that ends `block`, and returns whether it had a known outcome.
fn fold_terminator(func: &mut Function, block: Block) -> bool {
    let end = func.terminator(block);
    let edge = match func[end].op {
        Op::Branch(cond) => match relation(func, cond, func.operands(end)) {
            Relation::Known(holds) => usize::from(!holds),
            Relation::Test(cond, operands) => {
                func[end].op = Op::Branch(cond);
                func.list_mut(func[end].args).copy_from_slice(&operands);
                return false;
            }
        },
        Op::Switch(table) if let Some(index) = func.as_constant(func.args(end)[0]) => {
            func.tables[table].get(index as usize).map_or(0, |&edge| edge as usize)
        }
        _ => return false,
    };
    func.keep_edge(block, edge);
    true
}
