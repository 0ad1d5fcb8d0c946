//! Gives each way to a shared `return` a copy of its own.
//!
//! dx leaves a method one `return`, so its result is a parameter, and each value that may be
//! returned is live across an edge. With a copy, each goes straight to the result register, and
//! most never reach regalloc2. The emitter still shares the epilogue.

use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::{Block, Function, Op, Type, Value};

/// The most `keep_alive` instructions that are copied along.
const MAX_KEPT: usize = 4;

/// Returns whether it has changed any edges.
pub(super) fn copy_returns(func: &mut Function, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in &cfg.order {
        if is_worth_copying(func, block) {
            cfg.preds(block).iter().for_each(|&(pred, edge)| copy_to(func, pred, edge as usize));
            func[block].clear();
            changed = true;
        }
    }
    changed
}

/// Whether the block has parameters, and makes no code but its return.
fn is_worth_copying(func: &Function, block: Block) -> bool {
    let (&end, body) = func[block].insts.split_last().expect("a block has a terminator");
    !func[block].params.is_empty()
        && matches!(func[end].op, Op::Return)
        && body.len() <= MAX_KEPT
        && body.iter().all(|&inst| matches!(func[inst].op, Op::KeepAlive))
}

/// Puts a copy of the block that an edge leads to in the place of that edge.
fn copy_to(func: &mut Function, source: Block, index: usize) {
    let is_jump = matches!(func[func.terminator(source)].op, Op::Jump);
    let block = if is_jump { source } else { func.split_edge(source, index) };
    let edge = func[block].edges.pop().expect("it jumps");
    func[block].insts.pop();
    for position in 0..func[edge.block].insts.len() {
        let original = func[func[edge.block].insts[position]];
        let args = func.list(original.args).iter().map(|&arg| func.value_on_edge(edge, arg));
        let args: SmallVec<[Value; 1]> = args.collect();
        let copy = func.create(original.op, Type::Void, &args, original.site);
        func[block].insts.push(copy);
    }
}
