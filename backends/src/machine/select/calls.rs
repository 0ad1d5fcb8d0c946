//! Selects the passing of arguments and results.
//!
//! The plain way is a fixed-register operand for each, and values that die at the call get that.
//! But a value that must be in `r1` at ten calls, and survive each, makes regalloc2 split its live
//! range twenty times, which is slow and leaves poor code. So two things are done here instead:
//!
//! - The call takes such a value from wherever it is, and moves it into place itself when it is
//!   emitted. The same goes for constants. See [`ArgumentSource`].
//! - A value that arrives in a fixed register and survives a call is copied at once to a new
//!   virtual register, which has no constraints.

use cranelift_entity::EntityRef;
use ir::{Linkage, Op, Target, Type, Value};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, PReg, RegClass, VReg};
use smallvec::SmallVec;

use super::{Selector, Word};
use crate::machine::vcode::{ArgumentMove, ArgumentSource, InstKind, StackAddress};
use crate::machine::{Operands, Processor, core, float};

/// The registers of the argument words, from word 0.
fn argument_registers<P: Processor>(linkage: Linkage) -> &'static [u8] {
    if linkage.is_light() { &P::LIGHT_CALL_REGISTERS } else { &P::CONVENTION.arguments }
}

impl<P: Processor> Selector<'_, P> {
    /// The virtual register of an argument word that comes in a register. They are the first ones.
    pub(super) fn argument_word(&self, word: usize) -> VReg {
        VReg::new(word, RegClass::Int)
    }

    /// The register of `word`, if it is an argument that is read from one.
    pub(super) fn argument_register(&self, Word(value, half): Word) -> Option<VReg> {
        let Op::Argument(first) = self.func[value].op else { return None };
        let word = usize::from(first) + usize::from(half);
        // A method that makes calls has a frame, and reloads its `Method*` from there.
        let in_frame = word == 0 && self.code.calls && self.func.header.thunk.is_none()
            || self.epoch > 0 && self.stays_home(value);
        (word < P::CONVENTION.arguments.len() && !in_frame).then(|| self.argument_word(word))
    }

    /// Whether an argument waits in its home during calls, rather than in a callee-saved register.
    /// That takes no more instructions, and regalloc2 never sees it.
    fn stays_home(&self, argument: Value) -> bool {
        let (func, uses) = (self.func, &self.uses[argument]);
        // The prologue stores the receiver in any case.
        let affordable = u32::from(func.is_receiver(argument));
        uses.survives_call_when_warm
            && uses.reloads <= affordable
            && func.header.thunk.is_none()
            && func.dex_frame.is_none()
    }

    /// Starts the entry block by defining the argument registers that anything reads.
    pub(super) fn define_arguments(&mut self) {
        let func = self.func;
        let registers = argument_registers::<P>(func.header.thunk.unwrap_or(Linkage::Managed));
        let mut needed = P::CONVENTION.arguments.map(|_| false);
        self.code.is_root.resize(needed.len(), false);
        needed[0] = self.code.traps_keep_method;
        for value in func.arguments().filter(|&value| self.uses[value].count > 0) {
            for word in self.words(value) {
                let Some(reg) = self.argument_register(word) else { continue };
                needed[reg.vreg()] = true;
                self.code.is_root[reg.vreg()] |= self.is_root(value);
                if self.stays_home(value) && !func.is_receiver(value) {
                    self.code.stored_words.push(reg.vreg() as u16);
                }
            }
        }
        self.code.stored_words.sort_unstable();
        self.code.stored_words.dedup();
        let words = registers.iter().enumerate().filter(|&(word, _)| needed[word]);
        let defs: Operands = words
            .map(|(word, &reg)| Operand::reg_fixed_def(self.argument_word(word), core(reg)))
            .collect();
        if !defs.is_empty() {
            self.push_kind(InstKind::Arguments, &defs);
        }
        for value in func.arguments() {
            if !self.stays_home(value) {
                self.copy_if_surviving(value);
            }
        }
    }

    /// Copies an argument or a call's result out of the register that it has arrived in, if it must
    /// survive a call. Uses before that call still read the original.
    fn copy_if_surviving(&mut self, value: Value) {
        if !self.uses[value].survives_call_when_warm || self.func[value].ty.is_float() {
            return;
        }
        for word in self.words(value) {
            if self.is_rematerialized(word) {
                continue;
            }
            let arrived = self.argument_register(word).unwrap_or_else(|| self.result(word));
            let copy = self.new_reg_for(value);
            self.push_kind(InstKind::Copy, &[Operand::any_def(copy), Operand::reg_use(arrived)]);
            self.regs[value.index()].copies[usize::from(word.1)] = copy;
        }
    }

    /// Stores the words that go on the stack, records the call's own moves, and returns its uses.
    fn pass_arguments(&mut self, inst: Value, linkage: Linkage) -> Operands {
        let registers = argument_registers::<P>(linkage);
        let mut in_registers = SmallVec::<(Word, u8), 4>::new();
        let mut next = linkage.first_word();
        for &arg in self.func.args(inst) {
            for word in self.words(arg) {
                let position = next + u32::from(word.1);
                match registers.get(position as usize) {
                    Some(&register) => in_registers.push((self.resolve(word), register)),
                    None => self.store(word, StackAddress::Outgoing(position as u16)),
                }
            }
            next += self.func[arg].ty.words();
        }
        let is_tail = self.func[inst].op.is_terminator();
        if linkage.has_homes() && !is_tail {
            self.code.outgoing_words = self.code.outgoing_words.max(next);
        }
        // Rematerialised values come last, when the other operands have freed their registers.
        in_registers.sort_by_key(|&(word, _)| self.func[word.0].op.floats());
        let mut operands = Operands::new();
        for (word, register) in in_registers {
            let source = self.argument_source(word, inst, operands.len() as u8, linkage);
            let Some(source) = source.filter(|_| !is_tail) else {
                let reg =
                    if is_tail { self.tail_operand(word, register) } else { self.fresh_reg(word) };
                operands.push(Operand::reg_fixed_use(reg, core(register)));
                continue;
            };
            if let ArgumentSource::Operand(_) = source {
                // The call's moves may form a cycle, which only a home can break. Without homes
                // the use is late, so the operand is in no register that the call clobbers.
                let pos = if linkage.has_homes() { OperandPos::Early } else { OperandPos::Late };
                let reg = self.reg(word);
                operands.push(Operand::new(reg, OperandConstraint::Any, OperandKind::Use, pos));
            }
            self.code.argument_moves.push(ArgumentMove { register, source });
        }
        operands
    }

    /// The register for a tail call to take `word` in. A cold one takes a copy, so that it does not
    /// decide where the value lives on the usual path.
    fn tail_operand(&mut self, word: Word, register: u8) -> VReg {
        let reg = self.fresh_reg(word);
        let arrivals = argument_registers::<P>(self.func.header.thunk.unwrap_or(Linkage::Managed));
        let is_in_place = arrivals.get(reg.vreg()) == Some(&register);
        if !self.func[self.block].cold || is_in_place || self.uses[word.0].block == self.block {
            return reg;
        }
        let copy = self.temporary();
        self.push_kind(InstKind::Copy, &[Operand::reg_def(copy), Operand::reg_use(reg)]);
        copy
    }

    /// Where `call` should take `word` from itself, or `None` if the allocator should put it in
    /// place. `position` is the one that it would have among the operands.
    fn argument_source(
        &self,
        word: Word,
        call: Value,
        position: u8,
        linkage: Linkage,
    ) -> Option<ArgumentSource> {
        if let Some(constant) = self.constant(word) {
            return Some(ArgumentSource::Constant(constant));
        }
        if self.func.header.thunk.is_some() {
            return None;
        }
        if matches!(self.func[word.0].op, Op::Argument(0)) {
            return Some(ArgumentSource::Frame(StackAddress::METHOD));
        }
        let outlives = self.outlives(word.0, call, linkage);
        if self.func.is_receiver(word.0) && (outlives || self.is_rematerialized(word)) {
            return Some(ArgumentSource::Frame(StackAddress::RECEIVER));
        }
        (outlives && !self.is_rematerialized(word)).then_some(ArgumentSource::Operand(position))
    }

    /// Whether an argument of `call` has a live range that should not be shaped by this one use.
    fn outlives(&self, value: Value, call: Value, linkage: Linkage) -> bool {
        let uses = &self.uses[value];
        if linkage.is_light() {
            // Such a call starts no epoch, so any later use counts.
            return uses.survives_call || uses.count > 1 && uses.last_user != Some(call);
        }
        // At the first call, an argument is still in the register that it came in.
        let is_unmoved = self.func[value].op.floats() && self.uses[call].epoch == 1;
        // A cold block should not decide where a value from the usual path lives.
        let is_from_warmer_code = self.func[self.block].cold && uses.block != self.block;
        uses.survives_call && !is_unmoved || is_from_warmer_code && linkage.has_homes()
    }

    fn result_register(&self, word: Word) -> PReg {
        if self.func[word.0].ty.is_float() {
            float(0)
        } else {
            core(P::CONVENTION.results[usize::from(word.1)])
        }
    }

    pub(super) fn call(&mut self, inst: Value, target: Target) {
        let first_move = self.code.argument_moves.len() as u32;
        let mut operands = self.pass_arguments(inst, target.linkage());
        if self.uses[inst].count > 0 {
            for word in self.words(inst) {
                let register = self.result_register(word);
                operands.push(Operand::reg_fixed_def(self.result(word), register));
            }
        }
        let moves = first_move..self.code.argument_moves.len() as u32;
        self.push_kind(InstKind::Call { target, moves }, &operands);
        self.copy_if_surviving(inst);
        self.remat.forget_recent();
    }

    pub(super) fn tail_call(&mut self, inst: Value, target: Target) {
        let operands = self.pass_arguments(inst, target.linkage());
        self.push_kind(InstKind::TailCall(target), &operands);
    }

    pub(super) fn select_return(&mut self, result: Option<Value>) {
        let mut operands = Operands::new();
        for word in result.map(|value| self.words(value)).into_iter().flatten() {
            let register = self.result_register(word);
            operands.push(Operand::reg_fixed_use(self.fresh_reg(word), register));
        }
        let ty = result.map_or(Type::Void, |value| self.func[value].ty);
        self.push_kind(InstKind::Return(ty), &operands);
    }
}
