//! The result of register allocation, in the form that the later steps walk.

use ir::analysis::refill;
use regalloc2::{Operand, OperandKind};

use super::vcode::{MachInst, VCode, span};
use super::{Allocation, Processor, RegSet};

/// One step of the allocated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InstOrMove {
    /// The selected instruction with this index.
    Inst(u32),
    /// A move that allocation has added. At least one end is a register.
    Move { from: Allocation, to: Allocation },
}

/// What an instruction does with its operands' registers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Effects {
    pub written: RegSet,
    pub read: RegSet,
    /// Those that it reads as references.
    pub roots: RegSet,
    /// Whether an operand is in a spill slot.
    pub spills: bool,
}

/// Where each operand is, and the moves between instructions.
#[derive(Default)]
pub(crate) struct Allocated {
    /// The callee-saved core registers in use, a bit each.
    pub saved_core: u32,
    /// How many callee-saved floating-point registers are in use.
    pub saved_floats: u8,
    pub spill_words: usize,
    /// For each of the code's operands.
    pub places: Vec<Allocation>,
    /// For each instruction.
    pub effects: Vec<Effects>,
    steps: Vec<InstOrMove>,
    /// Where each block's steps start, and where the last one's end.
    first_steps: Vec<u32>,
}

impl Allocated {
    /// Starts with no steps, and places for just the operands that name a reserved register.
    pub fn start<P: Processor>(&mut self, code: &VCode<P>, spill_words: usize) {
        let reserved = |operand: &Operand| operand.as_fixed_nonallocatable().map(Allocation::of);
        self.places.clear();
        self.places.extend(code.operands.iter().map(|it| reserved(it).unwrap_or(Allocation::NONE)));
        refill(&mut self.effects, code.insts.len(), Effects::default());
        self.spill_words = spill_words;
        self.steps.clear();
        self.first_steps.clear();
        self.first_steps.push(0);
    }

    pub fn push(&mut self, step: InstOrMove) {
        self.steps.push(step);
    }

    pub fn end_block(&mut self) {
        self.first_steps.push(self.steps.len() as u32);
    }

    /// Gives an operand of an instruction its place.
    #[inline]
    pub fn place<P: Processor>(
        &mut self,
        code: &VCode<P>,
        inst: u32,
        operand: u32,
        place: Allocation,
    ) {
        self.places[operand as usize] = place;
        let (operand, effects) =
            (code.operands[operand as usize], &mut self.effects[inst as usize]);
        effects.spills |= place.slot().is_some();
        match operand.kind() {
            OperandKind::Def => effects.written |= place.as_set(),
            OperandKind::Use => {
                effects.read |= place.as_set();
                effects.roots |=
                    if code.holds_root(operand) { place.as_set() } else { RegSet::NONE };
            }
        }
    }

    /// Where the operands of an instruction are.
    #[inline]
    pub fn operands<P: Processor>(&self, inst: &MachInst<P>) -> &[Allocation] {
        &self.places[span(&inst.operands)]
    }

    /// The instructions and moves of a block, in order.
    #[inline]
    pub fn steps(&self, block: usize) -> &[InstOrMove] {
        &self.steps[self.positions(block)]
    }

    /// Where those are among [`Self::all_steps`].
    #[inline]
    pub fn positions(&self, block: usize) -> std::ops::Range<usize> {
        self.first_steps[block] as usize..self.first_steps[block + 1] as usize
    }

    pub fn all_steps(&self) -> &[InstOrMove] {
        &self.steps
    }

    /// Adds steps, given last first, each before the step at its position and in that one's block.
    pub fn insert(&mut self, added: impl ExactSizeIterator<Item = (usize, InstOrMove)>) {
        // From the back, each run of old steps moves up once, by the number still to be added.
        let (mut end, mut shift, mut block) =
            (self.steps.len(), added.len(), self.first_steps.len());
        self.steps.resize(end + shift, InstOrMove::Inst(0));
        for (position, step) in added {
            while self.first_steps[block - 1] as usize > position {
                block -= 1;
                self.first_steps[block] += shift as u32;
            }
            self.steps.copy_within(position..end, position + shift);
            (end, shift) = (position, shift - 1);
            self.steps[position + shift] = step;
        }
    }

    /// Removes the steps whose positions are marked.
    pub fn remove(&mut self, marks: &[bool]) {
        let mut kept = 0;
        for block in 0..self.first_steps.len() - 1 {
            let positions = self.positions(block);
            self.first_steps[block] = kept as u32;
            for position in positions.filter(|&position| !marks[position]) {
                self.steps[kept] = self.steps[position];
                kept += 1;
            }
        }
        self.steps.truncate(kept);
        *self.first_steps.last_mut().expect("the end is recorded") = kept as u32;
    }
}
