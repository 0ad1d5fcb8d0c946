//! What passes need to know of a function.

mod alias;
mod cfg;
mod facts;
mod induction;
mod loops;
mod ranges;

pub(crate) use alias::{Location, Writes};
pub use cfg::Cfg;
pub(crate) use facts::{Facts, exact_class};
pub(crate) use induction::Induction;
pub(crate) use loops::FEW_CALLS;
pub use loops::{Loop, LoopData, Loops};
pub(crate) use ranges::split_offset;

use crate::Function;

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
