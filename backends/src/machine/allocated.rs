//! The result of register allocation, in the form that the later steps walk.

use regalloc2::{Allocation, Edit, Inst, InstPosition, Output, PReg};
use smallvec::SmallVec;

use super::Processor;
use super::vcode::{VCode, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Inst(u32),
    Move { from: Allocation, to: Allocation },
}

/// Where each operand is, and the moves between instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Allocated {
    /// The callee-saved core registers in use, a bit each.
    pub saved_core: u16,
    /// How many callee-saved floating-point registers are in use.
    pub saved_floats: u8,
    pub spill_words: usize,
    places: Vec<Allocation>,
    /// Where each instruction's places start, and where the last one's end.
    first_places: Vec<u32>,
    steps: Vec<Step>,
    /// Where each block's steps start, and where the last one's end.
    first_steps: Vec<u32>,
}

impl Allocated {
    pub fn fill<P: Processor>(&mut self, code: &VCode<P>, output: &Output) {
        let renamed = self.pack::<P>(output);
        let rename = |allocation: Allocation| {
            allocation.as_reg().map_or(allocation, |reg| {
                let number = renamed[reg.class() as usize & 1][reg.hw_enc() & 15];
                Allocation::reg(PReg::new(number.into(), reg.class()))
            })
        };
        self.spill_words = output.num_spillslots;
        self.places.clear();
        self.places.extend(output.allocs.iter().copied().map(rename));
        self.first_places.clone_from(&output.inst_alloc_offsets);
        self.first_places.push(self.places.len() as u32);
        self.steps.clear();
        self.first_steps.clear();
        let mut edits = output.edits.iter().peekable();
        for block in &code.blocks {
            self.first_steps.push(self.steps.len() as u32);
            for inst in span(&block.insts) {
                let mut is_placed = false;
                while let Some((at, Edit::Move { from, to })) =
                    edits.next_if(|(at, _)| at.inst() == Inst::new(inst))
                {
                    if at.pos() == InstPosition::After && !std::mem::replace(&mut is_placed, true) {
                        self.steps.push(Step::Inst(inst as u32));
                    }
                    self.steps.push(Step::Move { from: rename(*from), to: rename(*to) });
                }
                if !is_placed {
                    self.steps.push(Step::Inst(inst as u32));
                }
            }
        }
        self.first_steps.push(self.steps.len() as u32);
    }

    /// The callee-saved registers are interchangeable, so the busiest become those with the
    /// shortest encodings, and frames come in few shapes. Yields each register's new number.
    fn pack<P: Processor>(&mut self, output: &Output) -> [[u8; 16]; 2] {
        let mut uses = [[0u32; 16]; 2];
        let mut count = |allocation: &Allocation, weight| {
            if let Some(reg) = allocation.as_reg() {
                uses[reg.class() as usize & 1][reg.hw_enc() & 15] += weight;
            }
        };
        output.allocs.iter().for_each(|allocation| count(allocation, 4));
        for (_, Edit::Move { from, to }) in &output.edits {
            count(from, 1);
            count(to, 1);
        }
        let mut renamed = [std::array::from_fn(|number| number as u8); 2];
        (self.saved_core, self.saved_floats) = (0, 0);
        let mut busiest = SmallVec::<[u8; 8]>::from_slice(P::CALLEE_SAVED);
        busiest.retain(|reg| uses[0][usize::from(*reg)] > 0);
        busiest.sort_by_key(|&reg| std::cmp::Reverse(uses[0][usize::from(reg)]));
        for (&old, &new) in busiest.iter().zip(P::CALLEE_SAVED) {
            renamed[0][usize::from(old)] = new;
            self.saved_core |= 1 << new;
        }
        for old in P::CALLEE_SAVED_FLOATS.filter(|&reg| uses[1][usize::from(reg)] > 0) {
            renamed[1][usize::from(old)] = P::CALLEE_SAVED_FLOATS.start + self.saved_floats;
            self.saved_floats += 1;
        }
        renamed
    }

    /// Where the operands of an instruction are.
    #[inline]
    pub fn operands(
        &self,
        inst: usize,
    ) -> impl DoubleEndedIterator<Item = Allocation> + ExactSizeIterator + Clone {
        self.places[self.first_places[inst] as usize..self.first_places[inst + 1] as usize]
            .iter()
            .copied()
    }

    /// The instructions and moves of a block, in order.
    #[inline]
    pub fn steps(&self, block: usize) -> &[Step] {
        &self.steps[self.positions(block)]
    }

    /// Where those are among [`Self::all_steps`].
    #[inline]
    pub fn positions(&self, block: usize) -> std::ops::Range<usize> {
        self.first_steps[block] as usize..self.first_steps[block + 1] as usize
    }

    pub fn all_steps(&self) -> &[Step] {
        &self.steps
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
