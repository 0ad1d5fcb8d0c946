//! The order of the passes, from the frontend's output to the backend's input.

use crate::analysis::Flow;
use crate::passes::{self, Inliner, Simplifier, Templates};
use crate::text::token_enum;
use crate::{Function, Machine, Thunk, World, lower};

token_enum! {
    /// An optimisation that can be switched off.
    pub enum Pass {
        /// Constants and algebra.
        Fold = "fold",
        /// Writing out short loops.
        Unroll = "unroll",
        /// Value numbering.
        Gvn = "gvn",
        /// Forwarding to loads, and removing overwritten stores.
        Loads = "loads",
        /// Removing null, bounds, cast and store checks.
        Checks = "checks",
        /// Inlining.
        Inline = "inline",
        /// Inlining virtual and interface calls behind a guard.
        Devirtualize = "devirtualize",
        /// Boot methods as operations or shared routines.
        Intrinsics = "intrinsics",
        /// Removing objects that do not escape.
        Escape = "escape",
        /// Choosing between values without a branch.
        Select = "select",
        /// Hoisting out of loops.
        Licm = "licm",
        /// Leaving out polls and stack checks that are not needed.
        Polls = "polls",
        /// Dividing by constants with multiplications.
        Divide = "divide",
    }
}

impl Pass {
    /// Every pass.
    pub const ALL: &[Self] = {
        use Pass::*;
        &[
            Fold,
            Unroll,
            Gvn,
            Loads,
            Checks,
            Inline,
            Devirtualize,
            Intrinsics,
            Escape,
            Select,
            Licm,
            Polls,
            Divide,
        ]
    };
}

/// A name that no [`Pass`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the passes are {}", Pass::ALL.iter().map(Pass::to_string).collect::<Vec<_>>().join(", "))]
pub struct UnknownPass;

impl std::str::FromStr for Pass {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<Self, UnknownPass> {
        Self::ALL.iter().copied().find(|pass| pass.to_string() == name).ok_or(UnknownPass)
    }
}

/// A set of passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passes(u32);

impl Passes {
    /// No optimisation.
    pub const NONE: Self = Self(0);
    /// The default.
    pub const ALL: Self = Self((1 << Pass::ALL.len()) - 1);

    /// Whether `pass` is in the set.
    pub fn has(self, pass: Pass) -> bool {
        self.0 >> pass as u32 & 1 != 0
    }

    /// The set with `pass` in or out.
    pub fn with(self, pass: Pass, enabled: bool) -> Self {
        Self(self.0 & !(1 << pass as u32) | u32::from(enabled) << pass as u32)
    }
}

/// Sees a function after each step, with the step's name.
pub type Observer<'a> = &'a mut dyn FnMut(&'static str, &Function);

/// One thread's passes for one world, with the memory that they reuse.
pub struct Pipeline {
    /// The control flow of the function last seen.
    pub flow: Flow,
    machine: Machine,
    passes: Passes,
    simplifier: Simplifier,
    templates: Templates,
}

impl Pipeline {
    /// The names that an [`Observer`] may be given, in order.
    pub const STEPS: &'static [&'static str] = &[
        "prune",
        "inline",
        "unroll",
        "gvn",
        "checks",
        "escape",
        "if-convert",
        "licm",
        "lower",
        "wide",
        "tidy",
        "handlers",
    ];

    /// Prepares to compile functions, all of which must be of the same world.
    pub fn new(machine: Machine, passes: Passes) -> Self {
        let (flow, simplifier, templates) = Default::default();
        Self { flow, machine, passes, simplifier, templates }
    }

    /// Optimises a function at the level of Java.
    pub fn optimize(&mut self, func: &mut Function, world: &dyn World, observe: Observer<'_>) {
        let Self { flow, simplifier, templates, .. } = self;
        let passes = self.passes;
        passes::prune(func, flow);
        observe("prune", func);
        if Inliner::new(world, passes, templates).run(func, flow) {
            passes::prune(func, flow);
        }
        observe("inline", func);
        if passes.has(Pass::Unroll) && passes::unroll(func, flow) {
            passes::prune(func, flow);
        }
        observe("unroll", func);
        simplifier.number(func, flow, passes);
        observe("gvn", func);
        if simplifier.remove_checks(func, flow, world, passes) {
            simplifier.number(func, flow, passes);
        }
        observe("checks", func);
        if passes.has(Pass::Escape) {
            passes::remove_allocations(func, flow, world);
            observe("escape", func);
        }
        simplifier.dce.run(func, flow);
        if passes.has(Pass::Select) && passes::convert_branches(func, flow) {
            passes::prune(func, flow);
        }
        observe("if-convert", func);
        if passes.has(Pass::Licm) && !flow.loops.data.is_empty() {
            passes::hoist(func, flow, &mut simplifier.facts, world);
            observe("licm", func);
        }
    }

    /// Lowers an optimised function to what a backend takes.
    pub fn lower(&mut self, func: &mut Function, world: &dyn World, observe: Observer<'_>) {
        let Self { flow, simplifier, .. } = self;
        let passes = self.passes;
        lower::insert_polls(func, flow, passes);
        let in_place = lower::expand(func, flow, world, self.machine, passes);
        lower::pass_floats_as_bits(func, flow, self.machine);
        observe("lower", func);
        let wide = lower::split_wide(func, flow);
        observe("wide", func);
        if wide || in_place || func.header.hot {
            simplifier.number(func, flow, passes);
            if passes.has(Pass::Licm) {
                passes::hoist(func, flow, &mut simplifier.facts, world);
            }
        }
        if passes.has(Pass::Fold) {
            lower::unsign_loads(func, flow);
        }
        simplifier.dce.run(func, flow);
        observe("tidy", func);
        lower::isolate_handlers(func, flow);
        if self.machine.handles_faults {
            lower::check_by_faults(func, flow);
        }
        lower::split_critical_edges(func, flow);
        observe("handlers", func);
    }
}

/// Builds a thunk in the form that a backend takes, unless the backend must write it itself.
pub fn lower_thunk(thunk: Thunk, func: &mut Function, flow: &mut Flow) -> bool {
    if !lower::build_thunk(thunk, func) {
        return false;
    }
    let mut simplifier = Simplifier::default();
    passes::prune(func, flow);
    lower::split_wide(func, flow);
    simplifier.dce.run(func, flow);
    lower::split_critical_edges(func, flow);
    true
}
