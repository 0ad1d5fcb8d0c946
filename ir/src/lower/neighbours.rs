//! Moves the constant of an index `i + c` into the offsets of the accesses that use it.
//!
//! The backends fold a sum that has one use. This is for one that only indexes, but several arrays,
//! as in an unrolled loop. It comes after every pass that tells elements apart by their indices.

use cranelift_entity::EntityRef;

use crate::analysis::Flow;
use crate::{Function, Op, Region, Value};

/// A larger constant would need a longer instruction.
const NEAR: std::ops::Range<i64> = 1..16;

/// Returns whether it has left any sum unused.
pub(super) fn fold_indices(func: &mut Function, flow: &Flow) -> bool {
    let mut accesses = Vec::new();
    for &block in flow.cfg.order.iter().filter(|&&block| flow.loops.innermost(block).is_some()) {
        accesses.extend(
            func[block].insts.iter().filter_map(|&inst| Some((inst, near_index(func, inst)?))),
        );
    }
    if accesses.len() < 2 {
        return false;
    }
    let mut other_uses = vec![0; func.insts.len()];
    for &block in &flow.cfg.order {
        func.for_each_use(block, |value| other_uses[value.index()] += 1);
    }
    accesses.iter().for_each(|(_, (index, ..))| other_uses[index.index()] -= 1);
    accesses.retain(|(_, (index, ..))| other_uses[index.index()] == 0);
    for &(inst, (_, variable, constant)) in &accesses {
        if let Op::Load(_, width, offset) | Op::Store(_, width, offset) = &mut func[inst].op {
            *offset += (constant as i32) << width.shift();
        }
        let args = func[inst].args;
        *func.list_mut(args).last_mut().expect("it has an index") = variable;
    }
    !accesses.is_empty()
}

/// The index of an element's access, if it is a variable plus a small constant; and those two.
fn near_index(func: &Function, inst: Value) -> Option<(Value, Value, i64)> {
    let ((Op::Load(Region::Element, ..), &[_, index])
    | (Op::Store(Region::Element, ..), &[_, _, index])) = (func[inst].op, func.args(inst))
    else {
        return None;
    };
    let (variable, constant) = func.matches_constant(index, Op::Add)?;
    NEAR.contains(&constant).then_some((index, variable, constant))
}
