//! The optimisations at the level of Java, a file each. [`STEPS`](crate::STEPS) has their order.

mod checks;
mod dce;
mod escape;
mod fuse_bounds;
mod fuse_ranges;
mod gvn;
mod heap;
mod if_convert;
mod inline;
mod keep_alive;
mod licm;
mod partial_unroll;
mod unroll;
mod versioning;

pub(crate) use checks::remove_checks;
pub(crate) use dce::{Dce, remove_dead_code};
pub(crate) use escape::remove_objects;
pub(crate) use fuse_bounds::fuse_bounds;
pub(crate) use fuse_ranges::fuse_ranges;
pub(crate) use gvn::number_values;
pub(crate) use if_convert::convert_branches;
pub use inline::{InlineDecision, Refusal};
pub(crate) use inline::{SharedBodies, Templates, inline, share_bodies};
pub(crate) use keep_alive::trim_keep_alives;
pub(crate) use licm::{hoist, hoist_lowered};
pub(crate) use partial_unroll::unroll_partially;
pub(crate) use unroll::unroll;
pub(crate) use versioning::version_loops;

use crate::Function;
use crate::analysis::Facts;
use crate::pipeline::Context;
use crate::transform::{Cloner, SsaBuilder, simplify_cfg};

/// The memory that passes reuse from one function to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    /// What the inliner has decided, if it is to be recorded.
    pub decisions: Option<Vec<InlineDecision>>,
    /// The shared bodies, if somebody will compile them.
    pub shared: Option<SharedBodies>,
    gvn: gvn::Gvn,
    dce: Dce,
    facts: Facts,
    epochs: keep_alive::Epochs,
    pub cloner: Cloner,
    pub ssa: SsaBuilder,
}

pub(crate) fn simplify_input(func: &mut Function, cx: &mut Context<'_>) {
    simplify_cfg(func, cx.flow);
}
