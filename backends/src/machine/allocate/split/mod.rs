//! Splits live ranges by how often blocks run, before regalloc2 assigns the registers.
//!
//! regalloc2 knows only how deep in loops a block is, and a value that it has had to split twice goes
//! to the stack everywhere. That is good enough until a hot loop runs out of registers. There we
//! decide ourselves where each value is loaded and stored, such that what is left fits. regalloc2 then
//! gets a function in which it has next to nothing to spill.
//!
//! | Module | Step |
//! |---|---|
//! | [`variables`] | Joins a block's parameters with the values passed to them |
//! | [`gaps`] | Cuts each variable's life into the stretches between its accesses |
//! | [`room`] | Finds the [`points`] at which not everything fits |
//! | [`plan`] | Chooses the gaps that have a register, and the places of the stores, by [`min_cut`] |
//! | [`names`], [`rewrite`] | Write that out for regalloc2 |
//! | [`slots`] | Numbers our spill slots after its own |
//!
//! The result is translated back into an allocation of the original code, which `--check` verifies.

mod gaps;
mod groups;
mod min_cut;
mod names;
mod partition;
mod plan;
mod points;
mod rewrite;
mod room;
mod slots;
mod variables;

use ir::analysis::refill;
use regalloc2::RegClass;

use self::gaps::Gaps;
use self::plan::Plan;
use self::rewrite::{Origin, Place, SplitCode};
use self::room::Room;
use self::slots::Slots;
use self::variables::Variables;
use super::LiveIns;
use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::vcode::{MachBlock, VCode, span};
use crate::machine::{Processor, RegSet, limits};

/// The cuts get a multiple of the usual budget.
const CUTS_IN_BUDGET: usize = 16;
/// About how many registers a block needs beyond those of the values that are live into it.
const WORKING_REGISTERS: u32 = 2;
/// Splitting takes about as long as regalloc2. It pays if one part in this many of the function's
/// time goes to blocks that lack registers.
const CROWDED_SHARE: u64 = 3;

#[derive(Default)]
pub(super) struct Splitter<P: Processor> {
    live_ins: LiveIns,
    /// For each block and class, how many values are live into it.
    pressures: Vec<[u32; 2]>,
    variables: Variables,
    gaps: Gaps,
    room: Room,
    plan: Plan,
    split: SplitCode<P>,
    slots: Slots,
}

fn is_in_hot_loop(block: &MachBlock) -> bool {
    block.hot && block.loop_depth > 0
}

impl<P: Processor> Splitter<P> {
    /// The code for regalloc2 to allocate in the place of `code`, if that is worth splitting.
    pub fn run(&mut self, code: &VCode<P>) -> Option<&VCode<P>> {
        if !code.blocks.iter().any(is_in_hot_loop) {
            return None;
        }
        let budget = limits::budget(code);
        self.live_ins.compute(code, budget).ok()?;
        if !self.is_worthwhile(code) {
            return None;
        }
        self.variables.compute(code, &self.live_ins);
        self.gaps.compute(code, &self.live_ins, &self.variables);
        self.room.compute::<P>(&self.gaps);
        let (blocks, variables) = (&code.blocks, code.is_root.len());
        let input = &mut plan::Input { blocks, variables, gaps: &self.gaps, room: &mut self.room };
        self.plan.compute(input, CUTS_IN_BUDGET * budget).ok()?;
        self.split.write(code, &self.gaps, &self.plan);
        Some(&self.split.code)
    }

    /// Whether enough of the function's time goes to hot loops that are short of registers.
    fn is_worthwhile(&mut self, code: &VCode<P>) -> bool {
        refill(&mut self.pressures, code.blocks.len(), [0; 2]);
        for &(value, block) in &self.live_ins.pairs {
            self.pressures[block as usize]
                [self.live_ins.values[value as usize].class() as usize] += 1;
        }
        let (mut crowded, mut all) = (0, 0);
        for (block, mut pressure) in code.blocks.iter().zip(self.pressures.iter().copied()) {
            code.lists[span(&block.params)]
                .iter()
                .for_each(|it| pressure[it.class() as usize] += 1);
            let is_short_of = |class: RegClass| {
                pressure[class as usize] + WORKING_REGISTERS
                    > RegSet::allocatable::<P>().count(class)
            };
            let time = u64::from(block.weight) * block.insts.len() as u64;
            let is_crowded = is_in_hot_loop(block)
                && [RegClass::Int, RegClass::Float].into_iter().any(is_short_of);
            (crowded, all) = (crowded + time * u64::from(is_crowded), all + time);
        }
        crowded * CROWDED_SHARE > all
    }

    /// Turns the allocation of the split code into one of the original.
    pub fn translate(&mut self, code: &VCode<P>, split: &Allocated, allocated: &mut Allocated) {
        let Self { gaps, plan, slots, .. } = self;
        let spill_words =
            slots.assign(code.is_root.len(), &gaps.all, &plan.in_slot, split.spill_words);
        allocated.start(code, spill_words);
        (allocated.saved_core, allocated.saved_floats) = (split.saved_core, split.saved_floats);
        for block in 0..code.blocks.len() {
            for &step in split.steps(block) {
                match self.translate_step(code, split, step, allocated) {
                    InstOrMove::Move { from, to } if from == to => {}
                    step => allocated.push(step),
                }
            }
            allocated.end_block();
        }
    }

    fn translate_step(
        &self,
        code: &VCode<P>,
        split: &Allocated,
        step: InstOrMove,
        allocated: &mut Allocated,
    ) -> InstOrMove {
        let InstOrMove::Inst(inst) = step else { return step };
        let operands = split.operands(&self.split.code.insts[inst as usize]);
        let (from, to) = match self.split.origins[inst as usize] {
            Origin::Load(variable) => (self.slots.of(variable), operands[0]),
            Origin::Store(variable) => (operands[0], self.slots.of(variable)),
            Origin::Copy => (operands[1], operands[0]),
            Origin::Inst(inst) => {
                for index in code.insts[inst as usize].operands.clone() {
                    let place = match self.split.places[index as usize] {
                        Place::Operand(index) => split.places[index as usize],
                        Place::Slot(variable) => self.slots.of(variable),
                    };
                    allocated.place(code, inst, index, place);
                }
                return InstOrMove::Inst(inst);
            }
        };
        InstOrMove::Move { from, to }
    }
}
