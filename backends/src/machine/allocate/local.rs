//! The local allocator: puts each temporary in a register that the global values leave free.
//!
//! It is a linear scan backwards. At a temporary's last use, it chooses a register that no global
//! value takes anywhere back to the definition, and that no temporary live at that point holds.
//! At the definition the register is free again. Any temporary that overlaps this one is either
//! live at its last use, or has its own last use while this one is live, so no two collide.
//!
//! A temporary that a call defines or uses in a fixed register gets that one if it is free
//! throughout, and otherwise another one and a move. Nothing is ever spilled: if no register is
//! free, the attempt fails.

use ir::analysis::refill;
use regalloc2::{Operand, OperandKind};

use super::temporaries::{Temporaries, Temporary, fixed, is_boundary, split};
use crate::machine::allocated::{Allocated, Effects, InstOrMove};
use crate::machine::vcode::VCode;
use crate::machine::{Allocation, Processor, RegSet, core};

/// A temporary has found every register taken.
pub(super) struct NoFreeRegister;

#[derive(Default)]
pub(super) struct LocalAllocator {
    /// The register of each temporary whose last use has been seen.
    registers: Vec<Allocation>,
    /// The moves to add, last first, each with the position that it goes before.
    moves: Vec<(usize, InstOrMove)>,
}

/// The scan of one function. A *position* is an index among all its instructions and moves.
struct Scan<'a, P: Processor> {
    code: &'a VCode<P>,
    temporaries: &'a Temporaries,
    /// For each position, the registers that global values take from there to the next.
    taken: &'a [RegSet],
    /// For each instruction, the registers that the temporaries which outlive it would like.
    hinted: &'a [RegSet],
    allocated: &'a mut Allocated,
    registers: &'a mut [Allocation],
    moves: &'a mut Vec<(usize, InstOrMove)>,
    /// The registers of the temporaries that are live here.
    live: RegSet,
    /// The results of the current instruction, which may be shorter if they overwrite operands.
    results: RegSet,
}

impl LocalAllocator {
    pub fn run<P: Processor>(
        &mut self,
        code: &VCode<P>,
        temporaries: &Temporaries,
        taken: &[RegSet],
        hinted: &[RegSet],
        allocated: &mut Allocated,
    ) -> Result<(), NoFreeRegister> {
        refill(&mut self.registers, code.is_root.len(), Allocation::NONE);
        self.moves.clear();
        let mut scan = Scan {
            code,
            temporaries,
            taken,
            hinted,
            allocated,
            registers: &mut self.registers,
            moves: &mut self.moves,
            live: RegSet::NONE,
            results: RegSet::NONE,
        };
        for position in (0..taken.len()).rev() {
            if let InstOrMove::Inst(inst) = scan.allocated.all_steps()[position] {
                scan.place_defs(position, inst)?;
                scan.place_uses(position, inst)?;
            }
        }
        allocated.insert(self.moves.iter().copied());
        Ok(())
    }
}

impl<'a, P: Processor> Scan<'a, P> {
    /// An instruction's temporaries of one kind, each with its index among the code's operands.
    fn temporaries_of(
        &self,
        inst: u32,
        kind: OperandKind,
    ) -> impl Iterator<Item = (u32, Operand, &'a Temporary)> + use<'a, P> {
        let (inst, temporaries) = (&self.code.insts[inst as usize], self.temporaries);
        let operands = inst.operands.clone().zip(self.code.operands_of(inst));
        operands
            .filter(move |(_, operand)| operand.kind() == kind)
            .filter_map(move |(at, &operand)| Some((at, operand, temporaries.get(operand.vreg())?)))
    }

    fn place_defs(&mut self, position: usize, inst: u32) -> Result<(), NoFreeRegister> {
        let mut written = RegSet::NONE;
        for (at, operand, temporary) in self.temporaries_of(inst, OperandKind::Def) {
            let chosen = self.registers[operand.vreg().vreg()];
            let register = match temporary.fixed_def.first() {
                Some(from) => {
                    if chosen != from && chosen != Allocation::NONE {
                        self.moves.push((position + 1, InstOrMove::Move { from, to: chosen }));
                    }
                    from
                }
                // Nothing uses it, but it is written all the same.
                None if chosen == Allocation::NONE => {
                    self.choose(operand, temporary, self.taken[position] | written)?
                }
                None => chosen,
            };
            self.allocated.place(self.code, inst, at, register);
            written |= register.as_set();
        }
        self.results = self.allocated.effects[inst as usize].written;
        let is_boundary = is_boundary(&self.code.insts[inst as usize].kind);
        self.live &= if is_boundary { RegSet::NONE } else { !written };
        Ok(())
    }

    fn place_uses(&mut self, position: usize, inst: u32) -> Result<(), NoFreeRegister> {
        let data = &self.code.insts[inst as usize];
        let is_boundary = is_boundary(&data.kind);
        // The registers in which a boundary takes its operands.
        let mut passed = RegSet::NONE;
        if is_boundary {
            split(self.code.operands_of(data)).0.iter().for_each(|&used| passed |= fixed(used));
        }
        let mut needs_moves = false;
        for (at, operand, temporary) in self.temporaries_of(inst, OperandKind::Use) {
            let mut register = self.registers[operand.vreg().vreg()];
            if register == Allocation::NONE {
                // Keeping out of the other operands' fixed registers rules out cycles of moves.
                let taken = self.taken_since(temporary, position) | passed & !temporary.fixed_use;
                register = self.choose(operand, temporary, taken)?;
                self.registers[operand.vreg().vreg()] = register;
                self.live |= register.as_set();
            }
            let required = temporary.fixed_use.first().filter(|_| is_boundary).unwrap_or(register);
            self.allocated.place(self.code, inst, at, required);
            needs_moves |= required != register;
        }
        if needs_moves { self.move_into_place(position, inst, passed) } else { Ok(()) }
    }

    /// Adds the moves for those temporaries that are not where a boundary takes them.
    #[cold]
    fn move_into_place(
        &mut self,
        position: usize,
        inst: u32,
        passed: RegSet,
    ) -> Result<(), NoFreeRegister> {
        let mut taken = self.taken[position - 1];
        for (_, operand, temporary) in self.temporaries_of(inst, OperandKind::Use) {
            let from = self.registers[operand.vreg().vreg()];
            let Some(to) = temporary.fixed_use.first().filter(|&to| to != from) else { continue };
            self.moves.push((position, InstOrMove::Move { from, to }));
            if taken.contains(to) {
                // A global value is in the way. The call clobbers that register, so the value
                // dies here, as an operand that the call takes from anywhere. It moves out first.
                let spare = self.choose(operand, temporary, taken | passed)?;
                taken |= spare.as_set();
                self.moves.push((position, InstOrMove::Move { from: to, to: spare }));
                self.redirect_operands(inst, to, spare);
            }
        }
        Ok(())
    }

    /// Has the unconstrained operands that are in `old` read `new` instead.
    fn redirect_operands(&mut self, inst: u32, old: Allocation, new: Allocation) {
        let data = &self.code.insts[inst as usize];
        self.allocated.effects[inst as usize] = Effects::default();
        for (at, &operand) in data.operands.clone().zip(self.code.operands_of(data)) {
            let place = self.allocated.places[at as usize];
            let moves = place == old && fixed(operand).is_empty();
            self.allocated.place(self.code, inst, at, if moves { new } else { place });
        }
    }

    /// The registers that global values take between a temporary's definition and `position`.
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

    /// The best register that is not taken.
    #[inline]
    fn choose(
        &mut self,
        operand: Operand,
        temporary: &Temporary,
        taken: RegSet,
    ) -> Result<Allocation, NoFreeRegister> {
        let free = RegSet::class(operand.class()) & !(taken | self.live | temporary.other_results);
        let preferred = P::CALLER_SAVED & !P::NON_PREFERRED;
        let unhinted = preferred & !self.hinted[temporary.first as usize];
        let choices = [
            // One that needs no move.
            temporary.fixed_use,
            temporary.fixed_def,
            // One with short encodings, which no other temporary would like.
            unhinted & self.results,
            unhinted,
            // Any that costs no more saving.
            RegSet::core(self.allocated.saved_core),
            P::NON_PREFERRED,
            preferred,
        ];
        if let Some(register) = choices.into_iter().find_map(|choice| (choice & free).first()) {
            return Ok(register);
        }
        // The saved registers are a prefix of the list, so the next one is unused.
        let saved = self.allocated.saved_core.count_ones() as usize;
        let next = *P::CALLEE_SAVED.get(saved).ok_or(NoFreeRegister)?;
        self.allocated.saved_core |= 1 << next;
        Some(Allocation::of(core(next))).filter(|&next| free.contains(next)).ok_or(NoFreeRegister)
    }
}
