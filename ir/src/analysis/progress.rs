//! Which loads a loop may be waiting on.
//!
//! Java lets `while (!task.done) {}` read the field once and spin for ever. No Android 4.4 runtime
//! does that, so programs rely on the loop seeing another thread's write. A load is therefore
//! repeated on each trip if the loop's course can depend on it, unless the loop is so brief that
//! nobody could tell it from one that ran before the write.

use rustc_hash::FxHashSet;

use super::{Flow, Induction, Location, Loop};
use crate::{Block, Function, Op, Value};

/// The most trips of a loop that count as no time at all.
pub(crate) const FEW_TRIPS: u32 = 256;

/// Whether the loop has none inside it, and ends after a few trips or one pass over an array.
pub(crate) fn is_brief(func: &Function, flow: &Flow, lp: Loop) -> bool {
    let ends_soon = |counter: Induction| {
        counter.indexes || counter.trips(func).is_some_and(|trips| trips <= FEW_TRIPS)
    };
    flow.loops.data[lp].height == 0 && Induction::all(func, flow, lp).any(ends_soon)
}

/// The values on which the loop's branches depend; or `None` if it has no exit, and so may be
/// waiting on anything.
pub(crate) fn awaited_values(func: &Function, flow: &Flow, lp: Loop) -> Option<FxHashSet<Value>> {
    let mut awaited = FxHashSet::default();
    if is_brief(func, flow, lp) {
        return Some(awaited);
    }
    let blocks = flow.loops.blocks(lp);
    let decides = |&&block: &&Block| func[block].edges.len() > 1 && !is_guard(func, block);
    let leaves =
        |&block: &Block| func[block].edges.iter().any(|edge| !flow.loops.contains(lp, edge.block));
    if !blocks.iter().filter(decides).any(leaves) {
        return None;
    }
    let mut work = Vec::new();
    for &block in blocks.iter().filter(decides) {
        work.extend_from_slice(func.args(func.terminator(block)));
    }
    // Parameters lead to whatever any edge in the loop passes, which errs on the safe side.
    let mut has_followed_edges = false;
    while let Some(value) = work.pop() {
        if !awaited.insert(value) {
            continue;
        }
        match Location::of(func, value).and_then(|location| location.index) {
            // A loop that walks along an array is not waiting for it to be exchanged for another.
            Some(index) if func.as_constant(index).is_none() => work.push(index),
            _ => work.extend_from_slice(func.args(value)),
        }
        if func[value].op == Op::Param && !std::mem::replace(&mut has_followed_edges, true) {
            let edges = blocks.iter().flat_map(|&block| &func[block].edges);
            work.extend(edges.flat_map(|edge| func.list(edge.args)));
        }
    }
    Some(awaited)
}

/// Whether `block` ends in a test that only chooses between an inlined body and the real call.
fn is_guard(func: &Function, block: Block) -> bool {
    let falls_back = |block: Block| {
        let mut ops = func[block].insts.iter().map(|&inst| func[inst].op);
        matches!(
            ops.find(|&op| op.is_call() || matches!(op, Op::Trust(_))),
            Some(Op::Retry(..) | Op::Trust(_))
        )
    };
    func[block].edges.iter().any(|edge| func[edge.block].cold && falls_back(edge.block))
}
