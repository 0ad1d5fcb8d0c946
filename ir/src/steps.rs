//! The steps from the frontend's output to the backend's input, in order. This one table gives each
//! its name, its switches, its timing and its dump.

use crate::pipeline::Context;
use crate::verify::{verify, verify_guards};
use crate::{Function, Machine, Stage, VerifyError, World, lower, passes};

macro_rules! passes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// An optimisation that can be switched off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pass {
            $($(#[$doc])* $variant,)*
        }

        impl Pass {
            /// Every pass.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// What the command line calls it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

passes! {
    /// Inlining.
    Inline = "inline",
    /// Inlining virtual and interface calls behind a guard.
    Devirtualize = "devirtualize",
    /// Sending failed guards to a copy of the code, so that they do not rejoin the fast path.
    SlowCopies = "slow-copies",
    /// Boot methods as operations or shared routines.
    Intrinsics = "intrinsics",
    /// Boot methods' bodies in the thunks that calls of them go through.
    SharedBodies = "shared-bodies",
    /// Writing out short loops.
    Unroll = "unroll",
    /// Value numbering.
    Gvn = "gvn",
    /// Constants and algebra.
    Fold = "fold",
    /// Forwarding to loads, and removing overwritten stores.
    Loads = "loads",
    /// Removing null, bounds, cast and store checks.
    Checks = "checks",
    /// Removing objects that do not escape.
    Escape = "escape",
    /// Choosing between values without a branch.
    IfConvert = "if-convert",
    /// Hoisting out of loops.
    Licm = "licm",
    /// Testing before a loop what its checks would test on every trip.
    Versioning = "versioning",
    /// Leaving out polls and stack checks that are not needed.
    Polls = "polls",
    /// Checking the stack and polling before the calls that need it, instead of on entry.
    LateChecks = "late-checks",
    /// Doing several trips of a small loop for each test of its counter.
    PartialUnroll = "partial-unroll",
    /// Letting a loop's test stand for a bounds check.
    FuseBounds = "fuse-bounds",
    /// Testing both ends of a range at once.
    FuseRanges = "fuse-ranges",
    /// Dividing by constants with multiplications.
    Divide = "divide",
    /// Remembering in a loop which method an interface call found.
    InlineCaches = "inline-caches",
    /// Allocating from lists of the thread's own.
    FastAllocation = "fast-allocation",
    /// Delaying arithmetic in loops until it is needed.
    Sink = "sink",
    /// Walking along an array of floats by a pointer.
    StepPointers = "step-pointers",
    /// Choosing what hot loops spill. It is the backend's, and belongs to no step.
    SplitRanges = "split-ranges",
    /// Sharing the machine code that repeats in a file. It is the backend's, and belongs to no step.
    Outline = "outline",
}

/// One transformation of a whole function.
#[derive(Debug)]
pub struct Step {
    /// What `--after` and `--timings` call it.
    pub name: &'static str,
    /// The optimisations in it. Several share a step where one walk does them all.
    pub passes: &'static [Pass],
    output: Form,
    pub(crate) run: fn(&mut Function, &mut Context<'_>),
}

/// What a step leaves: a [`Stage`], before the machine is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// Java, exactly as the frontend or a text has given it.
    Input,
    Java,
    Lowering,
    Lowered,
}

/// Every step, in order.
#[rustfmt::skip]
pub static STEPS: &[Step] = {
    use {Form::*, Pass::*};
    &[
        Step { name: "ssa",          output: Input,    run: |_, _| {},                passes: &[] },
        Step { name: "simplify-cfg", output: Java,     run: passes::simplify_input,   passes: &[] },
        Step { name: "inline",       output: Java,     run: passes::inline,           passes: &[Inline, Devirtualize, SlowCopies, Intrinsics] },
        Step { name: "sink-states",  output: Java,     run: lower::sink_frame_states, passes: &[] },
        Step { name: "unroll",       output: Java,     run: passes::unroll,           passes: &[Unroll] },
        Step { name: "gvn",          output: Java,     run: passes::number_values,    passes: &[Gvn, Fold, Loads] },
        Step { name: "checks",       output: Java,     run: passes::remove_checks,    passes: &[Checks] },
        Step { name: "keep-alive",   output: Java,     run: passes::trim_keep_alives, passes: &[] },
        Step { name: "escape",       output: Java,     run: passes::remove_objects,   passes: &[Escape] },
        Step { name: "dce",          output: Java,     run: passes::remove_dead_code, passes: &[] },
        Step { name: "if-convert",   output: Java,     run: passes::convert_branches, passes: &[IfConvert] },
        Step { name: "licm",         output: Java,     run: passes::hoist,            passes: &[Licm] },
        Step { name: "versioning",   output: Java,     run: passes::version_loops,    passes: &[Versioning] },
        Step { name: "polls",        output: Java,     run: lower::insert_polls,      passes: &[Polls] },
        Step { name: "partial-unroll", output: Java,   run: passes::unroll_partially, passes: &[PartialUnroll] },
        Step { name: "fuse-bounds",  output: Java,     run: passes::fuse_bounds,      passes: &[FuseBounds] },
        Step { name: "fuse-ranges",  output: Java,     run: passes::fuse_ranges,      passes: &[FuseRanges] },
        Step { name: "lower",        output: Lowering, run: lower::expand,            passes: &[SharedBodies, Divide, InlineCaches, FastAllocation, LateChecks] },
        Step { name: "wide",         output: Lowering, run: lower::split_wide,        passes: &[] },
        Step { name: "clean-up",     output: Lowering, run: lower::clean_up,          passes: &[Sink, StepPointers] },
        Step { name: "dex-frame",    output: Lowering, run: lower::build_dex_frame,   passes: &[] },
        Step { name: "handlers",     output: Lowered,  run: lower::finish_edges,      passes: &[] },
    ]
};

impl Step {
    /// The step's own name, and those of its passes.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        let passes = self.passes.iter().map(|pass| pass.name()).filter(|&name| name != self.name);
        std::iter::once(self.name).chain(passes)
    }

    /// The name of the step that runs the pass called `name`; any other name as it is.
    pub fn canonical(name: &str) -> &str {
        STEPS.iter().find(|step| step.names().any(|it| it == name)).map_or(name, |step| step.name)
    }

    /// Whether the function is still at the level of Java after it, and so can be read from text.
    pub fn leaves_java(&self) -> bool {
        matches!(self.output, Form::Input | Form::Java)
    }

    /// The step's position in [`STEPS`].
    pub fn index(&self) -> usize {
        STEPS.element_offset(self).expect("there are no other steps")
    }

    /// Checks a function that has just come out of this step.
    pub fn verify(
        &self,
        func: &Function,
        world: &dyn World,
        machine: Machine,
    ) -> Result<(), VerifyError> {
        match self.output {
            Form::Input => verify(func, Stage::Java).and_then(|()| verify_guards(func, world)),
            Form::Java => verify(func, Stage::Java),
            Form::Lowering => verify(func, Stage::Lowering),
            Form::Lowered => verify(func, Stage::Lowered(machine)),
        }
    }
}

impl std::fmt::Display for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// A name that no [`Pass`] has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the passes are {}", Pass::ALL.iter().map(|pass| pass.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownPass;

impl std::str::FromStr for Pass {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<Self, UnknownPass> {
        Self::ALL.iter().copied().find(|pass| pass.name() == name).ok_or(UnknownPass)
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
