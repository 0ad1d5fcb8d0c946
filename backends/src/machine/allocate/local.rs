//! Puts each temporary in a register that the lasting values leave free throughout its life.

use ir::analysis::refill;
use regalloc2::{Operand, OperandKind};

use super::temporaries::{Temporaries, Temporary, fixed, is_boundary, split};
use crate::machine::allocated::{Allocated, Effects, InstOrMove};
use crate::machine::vcode::{VCode, span};
use crate::machine::{Allocation, Processor, RegSet, core};

#[derive(Default)]
pub(super) struct LocalAllocator {
    /// The register of each temporary whose last use has been seen.
    registers: Vec<Allocation>,
    /// The moves to add, last first, and the position of the step that each goes before.
    moves: Vec<(usize, InstOrMove)>,
}

/// A walk backwards through the steps.
struct Scan<'a, P: Processor> {
    code: &'a VCode<P>,
    temporaries: &'a Temporaries,
    /// For each step, the registers that lasting values take from there to the next.
    taken: &'a [RegSet],
    /// For each instruction, the registers that the temporaries which outlive it wish for.
    wishes: &'a [RegSet],
    allocated: &'a mut Allocated,
    gaps: &'a mut LocalAllocator,
    /// The registers of the temporaries that are needed later.
    live: RegSet,
    /// The results of the current instruction, which has a short form if they overwrite operands.
    results: RegSet,
}

impl LocalAllocator {
    /// Returns false if some temporary finds no register.
    pub fn fill<P: Processor>(
        &mut self,
        code: &VCode<P>,
        temporaries: &Temporaries,
        [taken, wishes]: [&[RegSet]; 2],
        allocated: &mut Allocated,
    ) -> bool {
        refill(&mut self.registers, code.is_root.len(), Allocation::NONE);
        self.moves.clear();
        let [live, results] = [RegSet::NONE; 2];
        let mut scan =
            Scan { code, temporaries, taken, wishes, allocated, gaps: self, live, results };
        let is_filled = (0..taken.len()).rev().all(|position| scan.step(position).is_some());
        if is_filled {
            allocated.insert(self.moves.iter().copied());
        }
        is_filled
    }
}

impl<P: Processor> Scan<'_, P> {
    /// Yields `None` if a temporary finds no register.
    fn step(&mut self, position: usize) -> Option<()> {
        let InstOrMove::Inst(index) = self.allocated.all_steps()[position] else { return Some(()) };
        let inst = &self.code.insts[index as usize];
        let (operands, first) = (self.code.operands_of(inst), span(&inst.operands).start);
        let is_boundary = is_boundary(&inst.kind);
        let mut written = RegSet::NONE;
        for (at, operand) in (first..).zip(operands) {
            if operand.kind() == OperandKind::Def
                && let Some(temporary) = self.temporaries.get(operand.vreg())
            {
                let mut register = self.gaps.registers[operand.vreg().vreg()];
                if let Some(arrives) = temporary.arrives.first() {
                    if register != arrives && register != Allocation::NONE {
                        self.gaps
                            .moves
                            .push((position + 1, InstOrMove::Move { from: arrives, to: register }));
                    }
                    register = arrives;
                } else if register == Allocation::NONE {
                    register = self.choose(*operand, temporary, self.taken[position] | written)?;
                }
                self.allocated.place(self.code, index, at as u32, register);
                written |= register.as_set();
            }
        }
        self.results = self.allocated.effects[index as usize].written;
        self.live &= if is_boundary { RegSet::NONE } else { !written };
        let (mut passed, mut strays) = (RegSet::NONE, false);
        if is_boundary {
            passed = split(operands).0.iter().fold(passed, |all, &operand| all | fixed(operand));
        }
        for (at, &operand) in (first..).zip(operands) {
            if operand.kind() == OperandKind::Use
                && let Some(temporary) = self.temporaries.get(operand.vreg())
            {
                let mut register = self.gaps.registers[operand.vreg().vreg()];
                if register == Allocation::NONE {
                    let taken = self.taken_since(temporary, position) | passed & !temporary.leaves;
                    register = self.choose(operand, temporary, taken)?;
                    self.gaps.registers[operand.vreg().vreg()] = register;
                    self.live |= register.as_set();
                }
                let leaves = temporary.leaves.first().filter(|_| is_boundary);
                self.allocated.place(self.code, index, at as u32, leaves.unwrap_or(register));
                strays |= leaves.is_some_and(|leaves| leaves != register);
            }
        }
        if strays { self.gather(position, index, passed) } else { Some(()) }
    }

    /// Moves the temporaries that a boundary needs elsewhere than they have found room.
    #[cold]
    fn gather(&mut self, position: usize, index: u32, passed: RegSet) -> Option<()> {
        let (inst, mut taken) = (&self.code.insts[index as usize], self.taken[position - 1]);
        for &operand in split(self.code.operands_of(inst)).0 {
            let Some(temporary) = self.temporaries.get(operand.vreg()) else { continue };
            let from = self.gaps.registers[operand.vreg().vreg()];
            let Some(to) = temporary.leaves.first().filter(|&to| to != from) else { continue };
            self.gaps.moves.push((position, InstOrMove::Move { from, to }));
            if taken.contains(to) {
                // A lasting value is there for the last time, to be read from anywhere.
                let aside = self.choose(operand, temporary, taken | passed)?;
                taken |= aside.as_set();
                self.gaps.moves.push((position, InstOrMove::Move { from: to, to: aside }));
                self.allocated.effects[index as usize] = Effects::default();
                for (at, &other) in inst.operands.clone().zip(self.code.operands_of(inst)) {
                    let place = self.allocated.places[at as usize];
                    let moves = place == to && fixed(other).is_empty();
                    self.allocated.place(self.code, index, at, if moves { aside } else { place });
                }
            }
        }
        Some(())
    }

    /// The registers that lasting values take between a temporary's definition and `position`.
    fn taken_since(&self, temporary: &Temporary, position: usize) -> RegSet {
        let mut all = RegSet::NONE;
        for (&step, &taken) in self.allocated.all_steps()[..position].iter().zip(self.taken).rev() {
            all |= taken;
            if step == InstOrMove::Inst(temporary.first) {
                break;
            }
        }
        all
    }

    /// The best register that is not taken: one that needs no move, then one with short encodings,
    /// then one that is saved already.
    #[inline]
    fn choose(
        &mut self,
        operand: Operand,
        temporary: &Temporary,
        taken: RegSet,
    ) -> Option<Allocation> {
        let free = RegSet::class(operand.class()) & !(taken | self.live | temporary.companions);
        let short = P::CALLER_SAVED & !P::NON_PREFERRED;
        let unwished = short & !self.wishes[temporary.first as usize];
        let saved = RegSet::core(self.allocated.saved_core);
        let choices = [
            temporary.leaves,
            temporary.arrives,
            unwished & self.results,
            unwished,
            saved,
            P::NON_PREFERRED,
            short,
        ];
        choices.into_iter().find_map(|choice| (choice & free).first()).or_else(|| {
            let next = *P::CALLEE_SAVED.get(self.allocated.saved_core.count_ones() as usize)?;
            self.allocated.saved_core |= 1 << next;
            Some(Allocation::of(core(next))).filter(|&next| free.contains(next))
        })
    }
}
