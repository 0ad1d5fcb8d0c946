//! What passes need to know of a function.

mod alias;
mod callee;
mod cfg;
mod classes;
mod facts;
mod frequency;
mod induction;
mod loops;
mod progress;
mod ranges;
mod trips;
mod weights;

pub(crate) use alias::{Location, Writes};
pub(crate) use callee::Callee;
pub use cfg::Cfg;
pub(crate) use classes::{ClassFacts, ClassState};
pub(crate) use facts::{Facts, exact_class, passed_type_test};
pub use frequency::Frequency;
pub(crate) use induction::{ExitTest, Induction};
pub use loops::{Loop, LoopData, Loops};
pub(crate) use progress::{FEW_TRIPS, awaited_values, is_brief};
pub(crate) use ranges::{Range, is_length, split_offset};

pub use trips::TripCalls;
pub use weights::BlockWeights;

use cranelift_entity::EntityRef;

use crate::{Block, Function, Op, Target, Value};

/// A function's control flow. Whoever changes that calls [`Flow::compute`] again.
#[derive(Default)]
pub struct Flow {
    /// Order and dominance.
    pub cfg: Cfg,
    /// The loops.
    pub loops: Loops,
}

impl Flow {
    /// Analyses `func`.
    pub fn compute(&mut self, func: &Function) {
        self.cfg.compute(func);
        self.loops.compute(func, &self.cfg);
    }

    /// How often `block` is expected to run.
    pub fn frequency(&self, func: &Function, block: Block) -> Frequency {
        Frequency::estimate(func, &self.loops, block)
    }

    /// Whether a hot method, once lowered, calls so much that its own straight code hardly counts.
    /// That is not so of a recursion, whose calls lead back to that code, nor where an early exit
    /// makes no call at all.
    pub fn is_spent_in_calls(&self, func: &Function) -> bool {
        const CALLS: usize = 4;
        let ops = || func.usual_insts(&self.cfg.order).map(|inst| func[inst].op);
        func.header.hot
            && !func.header.all_sites_hot
            && ops().filter(|op| matches!(op, Op::Call(_))).nth(CALLS - 1).is_some()
            && !ops().any(|op| op == Op::Call(Target::Own))
            && !self.returns_without_calls(func)
    }

    fn returns_without_calls(&self, func: &Function) -> bool {
        let mut is_passed = vec![false; func.blocks.len()];
        self.cfg.order.iter().any(|&block| {
            let is_reached = block == Function::ENTRY
                || self.cfg.preds(block).iter().any(|(pred, _)| is_passed[pred.index()]);
            let calls = |&inst: &Value| matches!(func[inst].op, Op::Call(_));
            is_passed[block.index()] = is_reached && !func[block].insts.iter().any(calls);
            is_passed[block.index()] && matches!(func[func.terminator(block)].op, Op::Return)
        })
    }

    /// Like [`Self::compute`], for a backend, which asks nothing of dominance.
    pub(crate) fn compute_order(&mut self, func: &Function) {
        self.cfg.find_edges(func);
        if self.cfg.has_cycle {
            self.cfg.find_dominance();
        }
        self.loops.compute(func, &self.cfg);
    }
}

/// Makes `vector` hold `len` copies of `value`, and keeps its memory.
pub fn refill<T: Clone>(vector: &mut Vec<T>, len: usize, value: T) {
    vector.clear();
    vector.resize(len, value);
}
