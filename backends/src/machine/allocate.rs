//! Runs regalloc2, and packs the callee-saved registers that it has chosen.

use ir::Linkage;
use regalloc2::checker::Checker;
use regalloc2::{
    Algorithm, Allocation, Ctx, Edit, Inst, InstPosition, MachineEnv, Output, PReg, PRegSet,
    ProgPoint, RegClass, RegallocOptions,
};

use super::memo::Memo;
use super::moves::MoveFilter;
use super::vcode::{VCode, lost_by, span};
use super::{Processor, core, float};
use crate::Error;

pub(crate) struct Allocator {
    context: Ctx,
    memo: Memo,
    filter: MoveFilter,
    edits: Vec<(ProgPoint, Edit)>,
    method: MachineEnv,
    thunk: MachineEnv,
    light: MachineEnv,
}

/// Where each operand is, and the moves between instructions.
pub(crate) struct Allocated<'a> {
    output: &'a Output,
    pub edits: &'a [(ProgPoint, Edit)],
    /// What each register that the allocator chose has become, by class and number.
    renamed: [[u8; 16]; 2],
    /// The callee-saved core registers in use, a bit each.
    pub saved_core: u16,
    /// How many callee-saved floating-point registers are in use.
    pub saved_floats: u8,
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
            edits: Vec::new(),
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
    ) -> Result<Allocated<'_>, Error> {
        let env =
            thunk.map_or(
                &self.method,
                |linkage| if linkage.is_light() { &self.light } else { &self.thunk },
            );
        let options =
            RegallocOptions { verbose_log: false, validate_ssa: check, algorithm: Algorithm::Ion };
        let is_short = self.memo.pose(code, thunk.map_or(0, |linkage| 1 + linkage as u64));
        let output = if is_short && self.memo.recall().is_some() {
            self.memo.recall().expect("just found")
        } else {
            let output = regalloc2::run_with_ctx(code, env, &options, &mut self.context)?;
            if is_short {
                self.memo.remember(output);
            }
            output
        };
        if check {
            let mut checker = Checker::new(code, env);
            checker.prepare(output);
            checker.run().map_err(|errors| Error::Checker(format!("{errors:?}")))?;
        }
        // Needless moves gather in loops.
        if output.num_spillslots == 0 || !code.blocks.iter().any(|block| block.in_loop) {
            return Ok(Allocated::new::<P>(output, &output.edits));
        }
        self.edits.clear();
        self.edits.extend(self.filter.run(code, &Allocated::new::<P>(output, &output.edits)));
        Ok(Allocated::new::<P>(output, &self.edits))
    }
}

impl<'a> Allocated<'a> {
    /// The callee-saved registers are interchangeable, so the busiest become those with the
    /// shortest encodings, and frames come in few shapes.
    fn new<P: Processor>(output: &'a Output, edits: &'a [(ProgPoint, Edit)]) -> Self {
        let mut uses = [[0u32; 16]; 2];
        let moved = edits.iter().flat_map(|(_, Edit::Move { from, to })| [from, to]);
        for (allocation, weight) in
            output.allocs.iter().map(|a| (a, 4)).chain(moved.map(|a| (a, 1)))
        {
            if let Some(reg) = allocation.as_reg() {
                uses[reg.class() as usize][reg.hw_enc()] += weight;
            }
        }
        let identity = std::array::from_fn(|number| number as u8);
        let mut this =
            Self { output, edits, renamed: [identity; 2], saved_core: 0, saved_floats: 0 };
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
        self.edits.iter().map(|&(_, Edit::Move { from, to })| [from, to])
    }

    /// The instructions and moves of a block, in order.
    pub fn steps<P: Processor>(&self, code: &VCode<P>, block: usize) -> Steps<'_> {
        let insts = span(&code.blocks[block].insts);
        let before =
            |inst| self.edits.partition_point(|&(at, _)| at < ProgPoint::before(Inst::new(inst)));
        Steps { allocated: self, edits: before(insts.start)..before(insts.end), insts }
    }

    /// How many instructions of the function come before an edit.
    fn insts_before(&self, edit: usize) -> usize {
        let (at, _) = self.edits[edit];
        at.inst().index() + usize::from(at.pos() == InstPosition::After)
    }

    fn step(&self, edit: usize) -> Step {
        let (_, Edit::Move { from, to }) = self.edits[edit];
        Step::Move { from: self.rename(from), to: self.rename(to), edit }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Inst(usize),
    Move { from: Allocation, to: Allocation, edit: usize },
}

pub(crate) struct Steps<'a> {
    allocated: &'a Allocated<'a>,
    edits: std::ops::Range<usize>,
    insts: std::ops::Range<usize>,
}

impl Iterator for Steps<'_> {
    type Item = Step;

    #[inline]
    fn next(&mut self) -> Option<Step> {
        if !self.edits.is_empty()
            && self.allocated.insts_before(self.edits.start) <= self.insts.start
        {
            return self.edits.next().map(|edit| self.allocated.step(edit));
        }
        self.insts.next().map(Step::Inst)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.edits.len() + self.insts.len();
        (len, Some(len))
    }
}

impl ExactSizeIterator for Steps<'_> {}

impl DoubleEndedIterator for Steps<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Step> {
        if !self.edits.is_empty()
            && self.allocated.insts_before(self.edits.end - 1) >= self.insts.end
        {
            return self.edits.next_back().map(|edit| self.allocated.step(edit));
        }
        self.insts.next_back().map(Step::Inst)
    }
}
