//! Puts a poll in every cycle that could hold up a collection.

use crate::analysis::{Flow, Induction, Loop};
use crate::passes::make_preheaders;
use crate::{Block, Function, Op, Pass, Passes, Site, Type};

/// The most trips of a loop that count as no time at all.
const FEW_TRIPS: u32 = 256;

pub(crate) fn insert_polls(func: &mut Function, flow: &mut Flow, passes: Passes) {
    if !flow.cfg.has_cycle {
        return;
    }
    make_preheaders(func, flow);
    // The blocks that poll, or run a loop that has polled on entry.
    let mut polled = Vec::new();
    let mut exempt = Vec::new();
    for lp in flow.loops.data.keys().filter(|_| passes.has(Pass::Polls)) {
        let header = flow.loops.data[lp].header;
        let preheader = flow.loops.preheader(func, &flow.cfg, lp);
        let is_plain = flow.loops.data[lp].height == 0 && !flow.loops.makes_calls(func, lp);
        let counters = (0..func[header].params.len()).filter(|_| is_plain);
        let counters: Vec<_> =
            counters.filter_map(|at| Induction::of(func, flow, lp, at)).collect();
        if counters
            .iter()
            .any(|counter| counter.trips(func).is_some_and(|trips| trips <= FEW_TRIPS))
        {
            exempt.push(header);
        } else if let Some(preheader) = preheader.filter(|_| counters.iter().any(|c| c.indexes)) {
            // One pass over an array takes no longer than the runtime's own copying of it.
            insert_poll(func, preheader, true);
            polled.push(preheader);
            exempt.push(header);
        } else if always_passes(flow, lp, &polled) {
            exempt.push(header);
        }
    }
    exempt.sort_unstable();
    for &target in &flow.cfg.order {
        // Entering a handler polls. A loop's exemption does not cover cycles that enter it sideways.
        let sideways = |&(pred, _): &(Block, u32)| {
            flow.cfg.retreats(pred, target) && !flow.cfg.dominates(target, pred)
        };
        if exempt.binary_search(&target).is_ok() && !flow.cfg.preds(target).iter().any(sideways)
            || func.is_handler(target)
        {
            continue;
        }
        let preds = flow.cfg.preds(target).iter();
        match preds.filter(|&&(pred, _)| flow.cfg.retreats(pred, target)).collect::<Vec<_>>()[..] {
            [] => {}
            [&(latch, _)] if func[func.terminator(latch)].op != Op::Try => {
                insert_poll(func, latch, false)
            }
            _ => {
                let poll = poll(func, target, false);
                func[target].insts.insert(0, poll);
            }
        }
    }
}

/// Whether each time round the loop passes one of the latest of `blocks`.
fn always_passes(flow: &Flow, lp: Loop, blocks: &[Block]) -> bool {
    let preds = flow.cfg.preds(flow.loops.data[lp].header).iter();
    let latches = preds.filter(|&&(pred, _)| flow.loops.contains(lp, pred));
    let mut inside = blocks.iter().rev().take_while(|&&block| flow.loops.contains(lp, block));
    inside.any(|&block| latches.clone().all(|&(latch, _)| flow.cfg.dominates(block, latch)))
}

fn poll(func: &mut Function, block: Block, exact: bool) -> crate::Value {
    let site = Site { pc: func[func.terminator(block)].site.pc, ..Site::default() };
    func.create(Op::Poll(exact), Type::Void, &[], site)
}

fn insert_poll(func: &mut Function, block: Block, exact: bool) {
    let poll = poll(func, block, exact);
    func.insert_last(block, poll);
}
