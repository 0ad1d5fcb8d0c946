//! Delays simple arithmetic in loops until its result is needed.
//!
//! For `a[i++]`, the bytecode adds before it indexes. Both values of `i` are then live at once, which
//! costs a register, and a move at the end of the trip. An operation on one variable can wait at no
//! cost, since its operand just takes the place of its result. It goes to the last block that dominates
//! its uses, and there just before the first. It stays in its own loop.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Flow;
use crate::{Block, Function, Op, Type, Value};

pub(super) fn sink_arithmetic(func: &mut Function, flow: &Flow) {
    let mut targets = find_targets(func, flow);
    let mut arrivals = FxHashMap::<Block, SmallVec<Value, 4>>::default();
    for &block in flow.cfg.order.iter().filter(|&&it| flow.loops.innermost(it).is_some()) {
        let insts = std::mem::take(&mut func[block].insts);
        for &inst in &insts {
            if let Some(target) = targets[inst.index()] {
                arrivals.entry(target).or_default().push(inst);
                continue;
            }
            if Some(&inst) == insts.last() {
                let rest = arrivals.remove(&block).unwrap_or_default();
                rest.into_iter().for_each(|value| arrive(func, &mut targets, block, value));
            }
            for position in 0..func.args(inst).len() {
                arrive(func, &mut targets, block, func.args(inst)[position]);
            }
            func[block].insts.push(inst);
        }
    }
}

/// Appends `value` to `block` if it still waits for that, after those that it is made from.
fn arrive(func: &mut Function, targets: &mut [Option<Block>], block: Block, mut value: Value) {
    let first = func[block].insts.len();
    while targets[value.index()].take_if(|target| *target == block).is_some() {
        func[block].insts.push(value);
        value = func.args(value)[0];
    }
    func[block].insts[first..].reverse();
}

/// For each value that can wait, the block that it goes to.
fn find_targets(func: &Function, flow: &Flow) -> Vec<Option<Block>> {
    // For each value, the last block that dominates the uses seen so far.
    let mut users: Vec<Option<Block>> = vec![None; func.insts.len()];
    let mut targets = users.clone();
    let note = |users: &mut [Option<Block>], value: Value, block: Block| {
        if can_wait(func, value) {
            let known = &mut users[value.index()];
            *known = Some(known.map_or(block, |other| flow.cfg.common_dominator(other, block)));
        }
    };
    for &block in flow.cfg.order.iter().rev() {
        let passed = func[block].edges.iter().flat_map(|edge| func.list(edge.args));
        passed.for_each(|&value| note(&mut users, value, block));
        let lp = flow.loops.innermost(block);
        for &inst in func[block].insts.iter().rev() {
            let mut target = users[inst.index()].filter(|_| lp.is_some());
            while let Some(deeper) =
                target.filter(|&it| flow.loops.innermost(it) != lp || func.is_handler(it))
            {
                target = (deeper != block).then(|| flow.cfg.dominator(deeper));
            }
            targets[inst.index()] = target;
            func.args(inst).iter().for_each(|&arg| note(&mut users, arg, target.unwrap_or(block)));
        }
    }
    targets
}

fn can_wait(func: &Function, value: Value) -> bool {
    use Op::*;
    func[value].ty == Type::I32
        && matches!(func[value].op, Add | And | Or | Xor | Shl | Shr | Ushr | Ror | Extend(_))
        && func.args(value)[1..].iter().all(|&arg| func.as_constant(arg).is_some())
}
