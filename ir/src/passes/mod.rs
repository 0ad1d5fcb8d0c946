//! The optimisations, a file each. Every pass leaves the [`Flow`] up to date.

mod checks;
mod dce;
mod escape;
mod gvn;
mod heap;
mod inline;
mod licm;
mod preheaders;
mod prune;
mod select;
mod unroll;

pub(crate) use escape::remove_allocations;
pub(crate) use inline::{Inliner, Templates};
pub(crate) use licm::hoist;
pub(crate) use preheaders::make_preheaders;
pub(crate) use prune::prune;
pub(crate) use select::convert_branches;
pub(crate) use unroll::unroll;

use crate::analysis::{Facts, Flow};
use crate::{Function, Pass, Passes, World};

/// The passes that both methods and inlined bodies go through, with their reusable memory.
#[derive(Default)]
pub(crate) struct Simplifier {
    gvn: gvn::Gvn,
    pub facts: Facts,
    pub dce: dce::Dce,
}

impl Simplifier {
    pub fn number(&mut self, func: &mut Function, flow: &mut Flow, passes: Passes) {
        if self.gvn.run(func, flow, passes) {
            prune(func, flow);
        }
    }

    /// Returns whether the control flow changed.
    pub fn remove_checks(
        &mut self,
        func: &mut Function,
        flow: &mut Flow,
        world: &dyn World,
        passes: Passes,
    ) -> bool {
        let changed =
            passes.has(Pass::Checks) && checks::remove_checks(func, flow, &mut self.facts, world);
        if changed {
            prune(func, flow);
        }
        changed
    }
}
