//! Register allocation: regalloc2 places the lasting values, and temporaries fill the gaps.

mod apply;
mod check;
mod local;
mod memo;
mod moves;
mod problem;
mod temporaries;

use ir::Linkage;
use regalloc2::{Algorithm, Ctx, MachineEnv, RegallocOptions};

use self::local::LocalAllocator;
use self::memo::Memo;
use self::moves::MoveFilter;
use self::problem::{Origins, Problem};
use self::temporaries::Temporaries;
use super::allocated::Allocated;
use super::vcode::{VCode, clobbered_by};
use super::{Processor, RegSet, core, float};
use crate::Error;

pub(crate) struct Allocator {
    context: Ctx,
    temporaries: Temporaries,
    problem: Problem,
    origins: Origins,
    memo: Memo,
    filter: MoveFilter,
    gaps: LocalAllocator,
    allocated: Allocated,
    /// For methods, for thunks, and for thunks that keep most registers.
    environments: [MachineEnv; 3],
}

fn environment<P: Processor>(linkage: Linkage, awkward: RegSet) -> MachineEnv {
    let saved = P::CALLEE_SAVED.iter().copied().map(core).chain(P::CALLEE_SAVED_FLOATS.map(float));
    let by_class =
        |set: RegSet| [RegSet::CORE, RegSet::FLOAT, RegSet::NONE].map(|all| (set & all).into());
    MachineEnv {
        preferred_regs_by_class: by_class(clobbered_by::<P>(linkage) & !awkward),
        non_preferred_regs_by_class: by_class(saved.fold(awkward, RegSet::with)),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

impl Allocator {
    pub fn new<P: Processor>() -> Self {
        let environments = [
            environment::<P>(Linkage::Managed, P::NON_PREFERRED),
            // Any register beats a frame in a thunk.
            environment::<P>(Linkage::Managed, RegSet::NONE),
            environment::<P>(Linkage::Light, RegSet::NONE),
        ];
        let (context, temporaries, problem, origins, memo, filter, gaps, allocated) =
            Default::default();
        Self { context, temporaries, problem, origins, memo, filter, gaps, allocated, environments }
    }

    pub fn run<P: Processor>(
        &mut self,
        code: &VCode<P>,
        thunk: Option<Linkage>,
        check: bool,
    ) -> Result<&Allocated, Error> {
        self.problem.environment = thunk.map_or(0, |linkage| 1 + usize::from(linkage.is_light()));
        // A tight loop may leave no gaps, and a thunk has few registers.
        if thunk.is_none() && !code.has_tight_loop {
            self.temporaries.find(code);
        } else {
            self.temporaries.clear();
        }
        self.solve(code, check)?;
        let known = [&self.filter.taken[..], &self.origins.wishes[..]];
        if !self.temporaries.is_empty()
            && !self.gaps.fill(code, &self.temporaries, known, &mut self.allocated)
        {
            self.temporaries.clear();
            self.solve(code, check)?;
        }
        if check {
            check::check(code, &self.allocated, &self.environments[self.problem.environment])?;
        }
        Ok(&self.allocated)
    }

    /// Places the lasting values.
    fn solve<P: Processor>(&mut self, code: &VCode<P>, check: bool) -> Result<(), Error> {
        let Self { context, temporaries, problem, origins, memo, allocated, .. } = self;
        problem.pose(code, temporaries, origins);
        let solution = match memo.recall(problem) {
            Some(solution) => solution,
            None => {
                let options = RegallocOptions {
                    verbose_log: false,
                    validate_ssa: check,
                    algorithm: Algorithm::Ion,
                };
                let environment = &self.environments[problem.environment];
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
