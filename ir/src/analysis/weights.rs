//! How the runs of a function divide among its blocks.
//!
//! [`Frequency`](super::Frequency) is coarse, since it only chooses between size and speed. The
//! register allocator must also know which paths of one loop are taken. So each branch gets odds from
//! a few rules of thumb, such as that two numbers are mostly unequal. Those flow forwards through
//! the blocks. A loop is done first by itself: the chance of coming back to its header tells how
//! often it goes round (Wu and Larus, "Static branch frequency and program profile analysis").

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::{Flow, refill};
use crate::{Block, Cond, Function, Op};

/// By how much each rule lowers the odds of an edge.
const TO_COLD: f32 = 1.0 / 256.0;
const LEAVES_LOOP: f32 = 1.0 / 7.0;
const IS_EQUAL: f32 = 1.0 / 4.0;
const IS_ZERO: f32 = 2.0 / 3.0;
/// The most trips that a loop is taken to make.
const MAX_TRIPS: f32 = 16.0;

/// How many times each block runs, for each call of the function.
#[derive(Default)]
pub struct BlockWeights {
    weights: Vec<f32>,
    /// For each loop, the trips that it makes once entered.
    trips: Vec<f32>,
}

impl BlockWeights {
    /// Analyses `func`. Where it has no loop and is not hot, nothing counts but size, and all is 0.
    pub fn compute(&mut self, func: &Function, flow: &Flow) {
        refill(&mut self.weights, func.blocks.len(), 0.0);
        if flow.loops.data.is_empty() && !func.header.hot {
            return;
        }
        refill(&mut self.trips, flow.loops.data.len(), 1.0);
        // Inner loops come first.
        for lp in flow.loops.data.keys() {
            let returning = self.propagate(func, flow, flow.loops.blocks(lp));
            self.trips[lp.index()] = 1.0 / (1.0 - returning).max(1.0 / MAX_TRIPS);
        }
        self.propagate(func, flow, &flow.loops.order);
    }

    /// The estimate for one block.
    pub fn of(&self, block: Block) -> f32 {
        self.weights[block.index()]
    }

    /// Sends one run through a region from its first block, and returns how much comes back there.
    fn propagate(&mut self, func: &Function, flow: &Flow, region: &[Block]) -> f32 {
        region.iter().for_each(|block| self.weights[block.index()] = 0.0);
        self.weights[region[0].index()] = 1.0;
        let mut returning = 0.0;
        for &block in region {
            if let Some(lp) = flow.loops.headed_by(block) {
                self.weights[block.index()] *= self.trips[lp.index()];
            }
            let odds = odds(func, flow, block);
            let unit = self.of(block) / odds.iter().sum::<f32>();
            for (edge, odds) in func[block].edges.iter().zip(odds) {
                if edge.block == region[0] {
                    returning += unit * odds;
                } else if !flow.cfg.retreats(block, edge.block) {
                    self.weights[edge.block.index()] += unit * odds;
                }
            }
        }
        returning
    }
}

/// How likely each edge of a block is, compared with the others.
fn odds(func: &Function, flow: &Flow, block: Block) -> SmallVec<f32, 4> {
    let lp = flow.loops.innermost(block);
    let by_target = |target: Block| {
        if func[target].cold || func.is_handler(target) {
            TO_COLD
        } else if lp.is_some_and(|lp| !flow.loops.contains(lp, target)) {
            LEAVES_LOOP
        } else {
            1.0
        }
    };
    let mut odds: SmallVec<f32, 4> =
        func[block].edges.iter().map(|it| by_target(it.block)).collect();
    let end = func.terminator(block);
    if let Op::Branch(cond @ (Cond::Eq | Cond::Ne)) = func[end].op {
        // A comparison with zero often tests a flag.
        let is_zero = func.args(end).iter().any(|&arg| func.as_constant(arg) == Some(0));
        odds[usize::from(cond == Cond::Ne)] *= if is_zero { IS_ZERO } else { IS_EQUAL };
    }
    odds
}
