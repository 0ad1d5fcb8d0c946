//! Runs regalloc2.

use ir::Linkage;
use regalloc2::checker::Checker;
use regalloc2::{Algorithm, Ctx, MachineEnv, PRegSet, RegClass, RegallocOptions};

use super::allocated::Allocated;
use super::memo::Memo;
use super::moves::MoveFilter;
use super::vcode::{VCode, lost_by};
use super::{Processor, core, float};
use crate::Error;

pub(crate) struct Allocator {
    context: Ctx,
    memo: Memo,
    filter: MoveFilter,
    allocated: Allocated,
    method: MachineEnv,
    thunk: MachineEnv,
    light: MachineEnv,
}

fn environment<P: Processor>(linkage: Linkage, awkward: PRegSet) -> MachineEnv {
    let saved = P::CALLEE_SAVED.iter().copied().map(core).chain(P::CALLEE_SAVED_FLOATS.map(float));
    let free = lost_by::<P>(linkage);
    let by_class = |set: PRegSet| {
        [RegClass::Int, RegClass::Float, RegClass::Vector]
            .map(|class| set.into_iter().filter(|reg| reg.class() == class).collect())
    };
    MachineEnv {
        preferred_regs_by_class: by_class(free & awkward.invert()),
        non_preferred_regs_by_class: by_class(saved.collect::<PRegSet>() | awkward),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

impl Allocator {
    pub fn new<P: Processor>() -> Self {
        let method = environment::<P>(Linkage::Managed, P::AWKWARD);
        // Any register beats a frame in a thunk.
        let [thunk, light] = [Linkage::Managed, Linkage::Light]
            .map(|linkage| environment::<P>(linkage, PRegSet::empty()));
        Self {
            context: Ctx::default(),
            memo: Memo::default(),
            filter: MoveFilter::default(),
            allocated: Allocated::default(),
            method,
            thunk,
            light,
        }
    }

    pub fn run<P: Processor>(
        &mut self,
        code: &VCode<P>,
        thunk: Option<Linkage>,
        check: bool,
    ) -> Result<&Allocated, Error> {
        let env =
            thunk.map_or(
                &self.method,
                |linkage| if linkage.is_light() { &self.light } else { &self.thunk },
            );
        let options =
            RegallocOptions { verbose_log: false, validate_ssa: check, algorithm: Algorithm::Ion };
        let is_short = self.memo.pose(code, thunk.map_or(0, |linkage| 1 + linkage as u64));
        if is_short && !check && self.memo.recall().is_some() {
            return Ok(self.memo.recall().expect("just found"));
        }
        let output = regalloc2::run_with_ctx(code, env, &options, &mut self.context)?;
        if check {
            let mut checker = Checker::new(code, env);
            checker.prepare(output);
            checker.run().map_err(|errors| Error::Checker(format!("{errors:?}")))?;
        }
        self.allocated.fill(code, output);
        // Needless moves gather in loops.
        if output.num_spillslots > 0 && code.blocks.iter().any(|block| block.in_loop) {
            self.filter.run(code, &mut self.allocated);
        }
        if is_short && self.memo.remember(&self.allocated).is_some_and(|old| old != self.allocated)
        {
            return Err(Error::Checker("it differs from the one remembered".into()));
        }
        Ok(&self.allocated)
    }
}
