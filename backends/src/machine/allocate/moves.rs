//! Removes needless moves from regalloc2's output.
//!
//! It stores a value whenever that leaves a register, even if the slot holds it already, and it
//! sometimes loads one only to store it again. Two dataflow analyses find those:
//!
//! 1. Forwards: which registers equal which spill slots on every path. A move between two that are
//!    equal is *redundant*.
//! 2. Backwards: which registers are live. A move into one that is not is *dead*.
//!
//! The second also tells the local allocator which registers the global values take.

use ir::analysis::refill;
use regalloc2::OperandKind;

use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::vcode::VCode;
use crate::machine::{Allocation, Processor, RegSet};

/// The registers whose values a spill slot holds too, and for each that slot.
#[derive(Clone, Copy)]
struct Copies {
    known: RegSet,
    slots: [u32; Allocation::REGISTERS],
}

#[derive(Default)]
pub(super) struct MoveFilter {
    /// What holds at the start of each block, once a path has reached it.
    entries: Vec<Option<Copies>>,
    live_in: Vec<RegSet>,
    /// For each instruction or move, whether to remove it.
    needless: Vec<bool>,
    /// For each step that is left, the registers that it writes or that are live after it.
    pub taken: Vec<RegSet>,
}

impl MoveFilter {
    pub fn run<P: Processor>(&mut self, code: &VCode<P>, allocated: &mut Allocated) {
        // Redundant moves come from loops, so the first analysis is not worth its time elsewhere.
        if allocated.spill_words > 0 && code.blocks.iter().any(|block| block.loop_depth > 0) {
            refill(&mut self.needless, allocated.all_steps().len(), false);
            refill(&mut self.entries, code.blocks.len(), None);
            self.entries[0] =
                Some(Copies { known: RegSet::NONE, slots: [0; Allocation::REGISTERS] });
            while self.find_redundant(code, allocated) {}
            allocated.remove(&self.needless);
        }
        refill(&mut self.live_in, code.blocks.len(), RegSet::NONE);
        refill(&mut self.needless, allocated.all_steps().len(), false);
        refill(&mut self.taken, allocated.all_steps().len(), RegSet::NONE);
        while self.find_dead(code, allocated) {}
        if self.needless.contains(&true) {
            allocated.remove(&self.needless);
            let mut needless = self.needless.iter();
            self.taken.retain(|_| needless.next() == Some(&false));
        }
    }

    /// Marks the moves between a register and a slot that agree already. Returns whether a block
    /// must be visited again.
    fn find_redundant<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated) -> bool {
        let mut again = false;
        for block in 0..code.blocks.len() {
            let Some(mut copies) = self.entries[block] else { continue };
            for (edit, &step) in allocated.positions(block).zip(allocated.steps(block)) {
                match step {
                    InstOrMove::Move { from, to } => {
                        self.needless[edit] = copies.apply_move(from, to)
                    }
                    InstOrMove::Inst(inst) => {
                        let (effects, inst) =
                            (allocated.effects[inst as usize], &code.insts[inst as usize]);
                        copies.known &= !(effects.written | inst.kind.clobbers());
                        let operands = code.operands_of(inst).iter().zip(allocated.operands(inst));
                        for (operand, &place) in operands.filter(|_| effects.spills) {
                            if operand.kind() == OperandKind::Def && place.slot().is_some() {
                                copies.forget(place);
                            }
                        }
                    }
                }
            }
            // A successor keeps only what all its predecessors agree on.
            for succ in code.succs(block) {
                let entry = &mut self.entries[succ.index()];
                let before = entry.as_ref().map(|entry| entry.known);
                let entry = entry.get_or_insert(copies);
                entry.known &= copies.known;
                entry.retain(|reg, slot| copies.slot(reg) == slot);
                again |= before != Some(entry.known) && succ.index() <= block;
            }
        }
        again
    }

    /// Marks the moves into registers that nothing reads. Returns whether a block must be visited
    /// again.
    fn find_dead<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated) -> bool {
        let mut again = false;
        for block in (0..code.blocks.len()).rev() {
            let mut live = code
                .succs(block)
                .iter()
                .fold(RegSet::NONE, |live, succ| live | self.live_in[succ.index()]);
            let positions = allocated.positions(block);
            let marks = self.needless[positions.clone()].iter_mut().zip(&mut self.taken[positions]);
            for (&step, (needless, taken)) in allocated.steps(block).iter().zip(marks).rev() {
                match step {
                    InstOrMove::Move { from, to } => {
                        (*needless, *taken) = (to.slot().is_none() && !live.contains(to), live);
                        if !*needless {
                            live = live & !to.as_set() | from.as_set();
                        }
                    }
                    InstOrMove::Inst(inst) => {
                        let effects = allocated.effects[inst as usize];
                        *taken = live | effects.written;
                        live = live & !effects.written | effects.read;
                    }
                }
            }
            let has_later_pred = code.preds(block).iter().any(|pred| pred.index() >= block);
            again |= std::mem::replace(&mut self.live_in[block], live) != live && has_later_pred;
        }
        again
    }
}

impl Copies {
    fn retain(&mut self, keep: impl Fn(Allocation, Option<usize>) -> bool) {
        for reg in self.known.allocations() {
            if !keep(reg, self.slot(reg)) {
                self.known &= !reg.as_set();
            }
        }
    }

    /// Notes that a slot has been overwritten.
    fn forget(&mut self, slot: Allocation) {
        self.retain(|_, other| other != slot.slot());
    }

    /// The slot that `place` is, or is known to equal.
    fn slot(&self, place: Allocation) -> Option<usize> {
        match place.position() {
            Some(position) => self.known.contains(place).then(|| self.slots[position] as usize),
            None => place.slot(),
        }
    }

    /// Notes the effect of a move, and returns whether it has none.
    fn apply_move(&mut self, from: Allocation, to: Allocation) -> bool {
        let (source, target) = (self.slot(from), self.slot(to));
        if source == target && source.is_some() {
            return true;
        }
        // Afterwards the register at one end equals whatever slot the other end is or equals.
        let (reg, slot) = if to.slot().is_none() { (to, source) } else { (from, target) };
        if to.slot().is_some() {
            self.forget(to);
        }
        self.known &= !reg.as_set();
        if let (Some(position), Some(slot)) = (reg.position(), slot) {
            self.known |= reg.as_set();
            self.slots[position] = slot as u32;
        }
        false
    }
}
