//! How many calls a trip round a loop makes.
//!
//! Most loops count every call on their usual path. But an interpreter's loop is a switch, of
//! which a trip takes one case. There a block counts the calls of the cheapest trip through it: the
//! fewest on a way from the header, and the fewest on a way back.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Flow, Frequency, Loop};
use crate::{Block, Function, Op};

/// Stands for any number of calls that counts as [many](Frequency::among_calls).
const MANY: u8 = Frequency::MANY_CALLS as u8;

/// For each block, the calls on a trip round its innermost loop.
pub struct TripCalls(SmallVec<u8, 64>);

impl TripCalls {
    /// Counts the instructions that are calls as they stand.
    pub fn new(func: &Function, flow: &Flow) -> Self {
        let mut this = Self(SmallVec::new());
        if flow.loops.data.is_empty() || func.header.all_sites_hot {
            return this;
        }
        let calls_in = |block: Block| {
            let calls = func[block].insts.iter().filter(|&&inst| func[inst].op.is_call());
            calls.take(MANY.into()).count() as u8
        };
        let mut own = SmallVec::<u8, 64>::new();
        own.resize(func.blocks.len(), 0);
        this.0.clone_from(&own);
        for &block in flow.cfg.order.iter().filter(|&&it| flow.loops.innermost(it).is_some()) {
            own[block.index()] = if func[block].cold { 0 } else { calls_in(block) };
        }
        // An inner loop comes after the one around it, and so has the last word.
        for lp in flow.loops.data.keys().rev() {
            let blocks = flow.loops.blocks(lp);
            let total = blocks.iter().fold(0, |sum, block| MANY.min(sum + own[block.index()]));
            let switches = |&block: &Block| {
                matches!(func[func.terminator(block)].op, Op::Switch(_))
                    && flow.loops.innermost(block) == Some(lp)
            };
            if total > 0 && blocks.iter().any(switches) {
                this.take_cheapest_trips(func, flow, lp, &own);
            } else {
                blocks.iter().for_each(|block| this.0[block.index()] = total);
            }
        }
        this
    }

    fn take_cheapest_trips(&mut self, func: &Function, flow: &Flow, lp: Loop, own: &[u8]) {
        let (cfg, blocks) = (&flow.cfg, flow.loops.blocks(lp));
        let is_usual = |block: Block| flow.loops.contains(lp, block) && !func[block].cold;
        for &block in blocks {
            let preds =
                cfg.preds(block).iter().filter(|it| is_usual(it.0) && !cfg.retreats(it.0, block));
            let before = preds.map(|(pred, _)| self.0[pred.index()]).min();
            let before = before.unwrap_or(if block == blocks[0] { 0 } else { MANY });
            self.0[block.index()] = MANY.min(before + own[block.index()]);
        }
        // The fewest calls from the start of each block back to the header.
        let mut ahead = vec![MANY; func.blocks.len()];
        for &block in blocks.iter().rev() {
            let rest = |next: Block| if next == blocks[0] { 0 } else { ahead[next.index()] };
            let usual =
                func[block].edges.iter().map(|edge| edge.block).filter(|&next| is_usual(next));
            let after = usual.map(rest).min().unwrap_or(MANY);
            ahead[block.index()] = MANY.min(after + own[block.index()]);
            self.0[block.index()] = MANY.min(self.0[block.index()] + after);
        }
    }

    /// The count for a block, which is 0 outside loops.
    pub fn through(&self, block: Block) -> usize {
        self.0.get(block.index()).map_or(0, |&calls| calls.into())
    }
}
