//! Runs the steps of register allocation.

use ir::Linkage;
use regalloc2::{Algorithm, Ctx, MachineEnv, RegallocOptions};

use super::local::LocalAllocator;
use super::memo::Memo;
use super::moves::MoveFilter;
use super::problem::{Origins, Problem, RegisterChoice};
use super::split::Splitter;
use super::temporaries::Temporaries;
use super::{apply, check};
use crate::machine::allocated::Allocated;
use crate::machine::vcode::{VCode, clobbered_by};
use crate::machine::{Processor, RegSet, core, float};
use crate::{Backend, Error};

/// The most instructions in a thunk that only finds a method and jumps to it.
const SMALL_THUNK: usize = 16;

pub(crate) struct Allocator<P: Processor> {
    splitter: Splitter<P>,
    assigner: Assigner,
    allocated: Allocated,
}

impl<P: Processor> Allocator<P> {
    pub fn new() -> Self {
        Self {
            splitter: Splitter::default(),
            assigner: Assigner::new::<P>(),
            allocated: Allocated::default(),
        }
    }

    /// Allocates a method, or a thunk with the given linkage.
    pub fn run(
        &mut self,
        code: &VCode<P>,
        thunk: Option<Linkage>,
        backend: &Backend,
    ) -> Result<&Allocated, Error> {
        let (Self { splitter, assigner, allocated }, check) = (self, backend.check);
        let allocated = if backend.splits
            && thunk.is_none()
            && let Some(split) = splitter.run(code)
        {
            assigner.run(split, thunk, check)?;
            splitter.translate(code, &assigner.allocated, allocated);
            allocated
        } else {
            assigner.run(code, thunk, check)?;
            &assigner.allocated
        };
        if check {
            check::check(
                code,
                allocated,
                &assigner.environments[assigner.problem.registers as usize],
            )?;
        }
        Ok(allocated)
    }
}

/// Assigns registers to all the values of some code: with regalloc2, and then to the temporaries.
struct Assigner {
    context: Ctx,
    temporaries: Temporaries,
    problem: Problem,
    origins: Origins,
    memo: Memo,
    filter: MoveFilter,
    local: LocalAllocator,
    allocated: Allocated,
    /// For each [`RegisterChoice`].
    environments: [MachineEnv; 3],
}

/// The registers that regalloc2 may use. It prefers those that the function need not save.
fn environment<P: Processor>(choice: RegisterChoice) -> MachineEnv {
    let (linkage, non_preferred) = match choice {
        RegisterChoice::Method => (Linkage::Managed, P::NON_PREFERRED),
        // A thunk should do without a frame, even at the price of longer encodings.
        RegisterChoice::Thunk => (Linkage::Managed, RegSet::NONE),
        RegisterChoice::LightThunk => (Linkage::Light, RegSet::NONE),
    };
    let saved = P::CALLEE_SAVED.iter().copied().map(core).chain(P::CALLEE_SAVED_FLOATS.map(float));
    let by_class =
        |set: RegSet| [RegSet::CORE, RegSet::FLOAT, RegSet::NONE].map(|all| (set & all).into());
    MachineEnv {
        preferred_regs_by_class: by_class(clobbered_by::<P>(linkage) & !non_preferred),
        non_preferred_regs_by_class: by_class(saved.fold(non_preferred, RegSet::with)),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

impl Assigner {
    fn new<P: Processor>() -> Self {
        let choices = [RegisterChoice::Method, RegisterChoice::Thunk, RegisterChoice::LightThunk];
        Self {
            context: Ctx::default(),
            temporaries: Temporaries::default(),
            problem: Problem::default(),
            origins: Origins::default(),
            memo: Memo::default(),
            filter: MoveFilter::default(),
            local: LocalAllocator::default(),
            allocated: Allocated::default(),
            environments: choices.map(environment::<P>),
        }
    }

    fn run<P: Processor>(
        &mut self,
        code: &VCode<P>,
        thunk: Option<Linkage>,
        check: bool,
    ) -> Result<(), Error> {
        self.problem.registers = match thunk {
            None => RegisterChoice::Method,
            Some(linkage) if linkage.is_light() => RegisterChoice::LightThunk,
            Some(_) => RegisterChoice::Thunk,
        };
        // In a larger thunk, temporaries would often cost it a frame. A light one has too few registers.
        if thunk.is_none_or(|linkage| linkage.has_homes() && code.insts.len() <= SMALL_THUNK) {
            self.temporaries.find(code);
        } else {
            self.temporaries.clear();
        }
        self.allocate_globals(code, check)?;
        let Self { temporaries, filter, origins, allocated, local, .. } = self;
        if !temporaries.is_empty()
            && local.run(code, temporaries, &filter.taken, &origins.hinted, allocated).is_err()
        {
            self.temporaries.clear();
            self.allocate_globals(code, check)?;
        }
        Ok(())
    }

    fn allocate_globals<P: Processor>(
        &mut self,
        code: &VCode<P>,
        check: bool,
    ) -> Result<(), Error> {
        let Self { context, temporaries, problem, origins, memo, allocated, .. } = self;
        problem.build(code, temporaries, origins);
        let solution = match memo.recall(problem) {
            Some(solution) => solution,
            None => {
                let options = RegallocOptions {
                    verbose_log: false,
                    validate_ssa: check,
                    algorithm: Algorithm::Ion,
                };
                let environment = &self.environments[problem.registers as usize];
                let solution =
                    regalloc2::run_with_ctx(problem, environment, &options, context)?.into();
                memo.remember(problem, solution);
                solution
            }
        };
        apply::apply(code, origins, solution, allocated);
        self.filter.run(code, allocated);
        Ok(())
    }
}
