//! Runs the [steps](crate::STEPS) on one function after another.

use crate::analysis::Flow;
use crate::passes::{InlineDecision, Scratch, Templates};
use crate::{Function, Machine, Pass, Passes, STEPS, Step, Thunk, World, lower};

/// Sees a function after each step.
pub type Observer<'a> = &'a mut dyn FnMut(&'static Step, &Function);

/// One thread's passes for one world, with the memory that they reuse.
pub struct Pipeline {
    /// The control flow of the function last seen.
    pub flow: Flow,
    machine: Machine,
    passes: Passes,
    scratch: Scratch,
    templates: Templates,
}

/// What a step works with, besides its function.
pub(crate) struct Context<'a> {
    pub world: &'a dyn World,
    pub machine: Machine,
    pub passes: Passes,
    /// The function's control flow, which every step leaves up to date.
    pub flow: &'a mut Flow,
    pub scratch: &'a mut Scratch,
    pub templates: &'a mut Templates,
    /// Set by lowering, where it has made code that is worth optimising again.
    pub needs_clean_up: bool,
}

impl Pipeline {
    /// Prepares to compile functions, all of which must be of the same world.
    pub fn new(machine: Machine, passes: Passes) -> Self {
        Self {
            flow: Flow::default(),
            machine,
            passes,
            scratch: Scratch::default(),
            templates: Templates::default(),
        }
    }

    /// From now on, keeps what the inliner decides of each call.
    pub fn record_inlining(&mut self) {
        self.scratch.decisions = Some(Vec::new());
    }

    /// The decisions that have been kept since this was last called.
    pub fn take_inlining(&mut self) -> Vec<InlineDecision> {
        self.scratch.decisions.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// From now on, lets calls go to [`Thunk::Body`]. The caller must compile each of those.
    pub fn share_bodies(&mut self) {
        self.scratch.shared = Some(Default::default());
    }

    /// Yields a body that the functions so far have called, and that this has not yielded before,
    /// in the form that a backend takes.
    pub fn take_shared_body(&mut self, world: &dyn World) -> Option<(Thunk, Function, Flow)> {
        let (thunk, mut body) = self.scratch.shared.as_mut()?.pending.pop()?;
        // Escape analysis may leave an allocation to the runtime, which a thunk cannot call.
        let mut own = Self::new(self.machine, self.passes.with(Pass::Escape, false));
        own.run(STEPS.iter(), &mut body, world, &mut |_, _| ());
        let mut insts = own.flow.cfg.order.iter().flat_map(|&block| &body[block].insts);
        assert!(!insts.any(|&inst| body[inst].op.can_throw()), "{thunk} has a safepoint");
        Some((thunk, body, own.flow))
    }

    /// Optimises a function at the level of Java.
    pub fn optimize(&mut self, func: &mut Function, world: &dyn World, observe: Observer<'_>) {
        self.run(STEPS.iter().filter(|step| step.leaves_java()), func, world, observe);
    }

    /// Lowers an optimised function to what a backend takes.
    pub fn lower(&mut self, func: &mut Function, world: &dyn World, observe: Observer<'_>) {
        self.run(STEPS.iter().filter(|step| !step.leaves_java()), func, world, observe);
    }

    fn run(
        &mut self,
        steps: impl Iterator<Item = &'static Step>,
        func: &mut Function,
        world: &dyn World,
        observe: Observer<'_>,
    ) {
        let has_allocator = self.passes.has(Pass::FastAllocation) && !func.header.no_allocator;
        let mut cx = Context {
            world,
            machine: self.machine,
            passes: self.passes.with(Pass::FastAllocation, has_allocator),
            flow: &mut self.flow,
            scratch: &mut self.scratch,
            templates: &mut self.templates,
            needs_clean_up: false,
        };
        for step in steps {
            (step.run)(func, &mut cx);
            observe(step, func);
        }
    }
}

/// Builds a thunk in the form that a backend takes, unless the backend must write it itself.
pub fn lower_thunk(
    thunk: Thunk,
    target: &crate::ThunkTarget,
    func: &mut Function,
    flow: &mut Flow,
) -> bool {
    if !lower::build_thunk(thunk, target, func) {
        return false;
    }
    lower::finish_thunk(func, flow);
    true
}
