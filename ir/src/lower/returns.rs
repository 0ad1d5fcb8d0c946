//! Gives each way to a shared `return` a copy of its own.
//!
//! dx leaves a method one `return`, so its result is a parameter, and each value that may be
//! returned is live across an edge. With a copy, each goes straight to the result register, and
//! most never reach regalloc2. The emitter still shares the epilogue.

use smallvec::SmallVec;

use crate::{Block, Edge, Function, Op, Type, Value};

/// The most `keep_alive` instructions that are copied along.
const MAX_KEPT: usize = 4;

/// Edges that pass values must have been split. Returns whether it has changed any.
pub(super) fn copy_returns(func: &mut Function) -> bool {
    let mut changed = false;
    for block in func.blocks.keys() {
        if let [edge] = func[block].edges[..]
            && is_worth_copying(func, edge.block)
            && matches!(func[func.terminator(block)].op, Op::Jump)
        {
            copy_along(func, block, edge);
            changed = true;
        }
    }
    changed
}

/// Whether the block has parameters, and makes no code but its return.
fn is_worth_copying(func: &Function, block: Block) -> bool {
    let is_kept = |&inst: &Value| matches!(func[inst].op, Op::KeepAlive);
    !func[block].params.is_empty()
        && func[block].insts.split_last().is_some_and(|(&end, body)| {
            matches!(func[end].op, Op::Return) && body.len() <= MAX_KEPT && body.iter().all(is_kept)
        })
}

/// Puts a copy of the block that `edge` leads to in the place of the jump that ends `block`.
fn copy_along(func: &mut Function, block: Block, edge: Edge) {
    func[block].edges.clear();
    func[block].insts.pop();
    for position in 0..func[edge.block].insts.len() {
        let original = func[func[edge.block].insts[position]];
        let args = func.list(original.args).iter().map(|&arg| func.value_on_edge(edge, arg));
        let args: SmallVec<Value, 1> = args.collect();
        let copy = func.create(original.op, Type::Void, &args, original.site);
        func[block].insts.push(copy);
    }
}
