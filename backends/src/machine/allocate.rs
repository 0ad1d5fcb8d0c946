//! Runs regalloc2, and packs the callee-saved registers that it has chosen.

use ir::Linkage;
use regalloc2::checker::Checker;
use regalloc2::{
    Algorithm, Allocation, Ctx, Edit, Inst, InstPosition, MachineEnv, Output, PReg, PRegSet,
    ProgPoint, RegClass, RegallocOptions,
};

use super::vcode::{VCode, lost_by, span};
use super::{Processor, core, float};
use crate::Error;

pub(crate) struct Allocator {
    context: Ctx,
    method: MachineEnv,
    light: MachineEnv,
}

/// Where each operand is, and the moves between instructions.
pub(crate) struct Allocated<'a> {
    output: &'a Output,
    /// What each register that the allocator chose has become, by class and number.
    renamed: [[u8; 16]; 2],
    /// The callee-saved core registers in use, a bit each.
    pub saved_core: u16,
    /// How many callee-saved floating-point registers are in use.
    pub saved_floats: u8,
}

fn environment<P: Processor>(free: PRegSet) -> MachineEnv {
    let saved = P::CALLEE_SAVED.iter().copied().map(core).chain(P::CALLEE_SAVED_FLOATS.map(float));
    let awkward = if free == P::CALLER_SAVED { P::AWKWARD } else { PRegSet::empty() };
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
        let [method, light] =
            [Linkage::Managed, Linkage::Light].map(|l| environment::<P>(lost_by::<P>(l)));
        Self { context: Ctx::default(), method, light }
    }

    pub fn run<P: Processor>(
        &mut self,
        code: &VCode<P>,
        thunk: Option<Linkage>,
        check: bool,
    ) -> Result<Allocated<'_>, Error> {
        let env = if thunk == Some(Linkage::Light) { &self.light } else { &self.method };
        let options =
            RegallocOptions { verbose_log: false, validate_ssa: check, algorithm: Algorithm::Ion };
        let output = regalloc2::run_with_ctx(code, env, &options, &mut self.context)?;
        if check {
            let mut checker = Checker::new(code, env);
            checker.prepare(output);
            checker.run().map_err(|errors| Error::Checker(format!("{errors:?}")))?;
        }
        Ok(Allocated::new::<P>(output))
    }
}

impl<'a> Allocated<'a> {
    /// The callee-saved registers are interchangeable, so the busiest become those with the
    /// shortest encodings, and frames come in few shapes.
    fn new<P: Processor>(output: &'a Output) -> Self {
        let mut uses = [[0u32; 16]; 2];
        let moved = output.edits.iter().flat_map(|(_, Edit::Move { from, to })| [from, to]);
        for (allocation, weight) in
            output.allocs.iter().map(|a| (a, 4)).chain(moved.map(|a| (a, 1)))
        {
            if let Some(reg) = allocation.as_reg() {
                uses[reg.class() as usize][reg.hw_enc()] += weight;
            }
        }
        let identity = std::array::from_fn(|number| number as u8);
        let mut this = Self { output, renamed: [identity; 2], saved_core: 0, saved_floats: 0 };
        let mut busiest = smallvec::SmallVec::<[u8; 8]>::from_slice(P::CALLEE_SAVED);
        busiest.retain(|reg| uses[0][usize::from(*reg)] > 0);
        busiest.sort_by_key(|&reg| std::cmp::Reverse(uses[0][usize::from(reg)]));
        for (&old, &new) in busiest.iter().zip(P::CALLEE_SAVED) {
            this.renamed[0][usize::from(old)] = new;
            this.saved_core |= 1 << new;
        }
        for old in P::CALLEE_SAVED_FLOATS.filter(|&reg| uses[1][usize::from(reg)] > 0) {
            this.renamed[1][usize::from(old)] = P::CALLEE_SAVED_FLOATS.start + this.saved_floats;
            this.saved_floats += 1;
        }
        this
    }

    fn rename(&self, allocation: Allocation) -> Allocation {
        allocation.as_reg().map_or(allocation, |reg| {
            Allocation::reg(PReg::new(
                self.renamed[reg.class() as usize][reg.hw_enc()].into(),
                reg.class(),
            ))
        })
    }

    pub fn spill_words(&self) -> usize {
        self.output.num_spillslots
    }

    /// Where the operands of an instruction are.
    pub fn operands(
        &self,
        inst: usize,
    ) -> impl DoubleEndedIterator<Item = Allocation> + ExactSizeIterator + Clone {
        self.output.inst_allocs(Inst::new(inst)).iter().map(|&allocation| self.rename(allocation))
    }

    /// Every move, from and to.
    pub fn moves(&self) -> impl Iterator<Item = [Allocation; 2]> {
        self.output.edits.iter().map(|&(_, Edit::Move { from, to })| [from, to])
    }

    /// The instructions and moves of a block, in order.
    pub fn steps<P: Processor>(&self, code: &VCode<P>, block: usize) -> Steps<'_> {
        let insts = span(&code.blocks[block].insts);
        let edits = &self.output.edits;
        let before =
            |inst| edits.partition_point(|&(at, _)| at < ProgPoint::before(Inst::new(inst)));
        Steps { allocated: self, edits: &edits[before(insts.start)..before(insts.end)], insts }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Inst(usize),
    Move { from: Allocation, to: Allocation },
}

pub(crate) struct Steps<'a> {
    allocated: &'a Allocated<'a>,
    edits: &'a [(ProgPoint, Edit)],
    insts: std::ops::Range<usize>,
}

impl Steps<'_> {
    fn step(&self, (_, Edit::Move { from, to }): &(ProgPoint, Edit)) -> Step {
        Step::Move { from: self.allocated.rename(*from), to: self.allocated.rename(*to) }
    }

    /// How many instructions of the function come before an edit.
    fn insts_before((at, _): &(ProgPoint, Edit)) -> usize {
        at.inst().index() + usize::from(at.pos() == InstPosition::After)
    }
}

impl Iterator for Steps<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        match self.edits.split_first() {
            Some((edit, rest)) if Self::insts_before(edit) <= self.insts.start => {
                self.edits = rest;
                Some(self.step(edit))
            }
            _ => self.insts.next().map(Step::Inst),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.edits.len() + self.insts.len();
        (len, Some(len))
    }
}

impl ExactSizeIterator for Steps<'_> {}

impl DoubleEndedIterator for Steps<'_> {
    fn next_back(&mut self) -> Option<Step> {
        match self.edits.split_last() {
            Some((edit, rest)) if Self::insts_before(edit) >= self.insts.end => {
                self.edits = rest;
                Some(self.step(edit))
            }
            _ => self.insts.next_back().map(Step::Inst),
        }
    }
}
