//! Selects the passing of arguments and results.

use cranelift_entity::EntityRef;
use ir::{Linkage, Op, Slot, Target, Type, Value};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, PReg, RegClass, VReg};
use smallvec::SmallVec;

use super::{Selector, Word};
use crate::machine::vcode::{ArgumentSource, InstKind, StackAddress};
use crate::machine::{Operands, Processor, core, float};

/// The registers of the argument words, from word 0.
fn argument_registers<P: Processor>(linkage: Linkage) -> &'static [u8] {
    if linkage.is_light() { &P::LIGHT_CALL_REGISTERS } else { &P::CONVENTION.arguments }
}

impl<P: Processor> Selector<'_, P> {
    /// The first virtual registers are those of the argument words.
    pub(super) fn argument_word(&self, word: usize) -> VReg {
        VReg::new(word, RegClass::Int)
    }

    /// The register of `word`, if it is an argument that stays in one.
    pub(super) fn argument_register(&self, Word(value, half): Word) -> Option<VReg> {
        let Op::Argument(first) = self.func[value].op else { return None };
        let word = usize::from(first) + usize::from(half);
        // A method that makes calls has a frame, and its `Method*` there.
        let in_frame = word == 0 && self.code.calls && self.func.header.thunk.is_none();
        (word < P::CONVENTION.arguments.len() && !in_frame).then(|| self.argument_word(word))
    }

    pub(super) fn define_arguments(&mut self) {
        let func = self.func;
        let registers = argument_registers::<P>(func.header.thunk.unwrap_or(Linkage::Managed));
        self.code.is_root.resize(P::CONVENTION.arguments.len(), false);
        let mut needed = [false; 4];
        if self.code.traps_keep_arguments {
            needed[..=usize::from(func.header.has_receiver)].fill(true);
        }
        for value in func.arguments().filter(|value| self.tables.values[value.index()].uses > 0) {
            for word in self.words(value) {
                let Some(reg) = self.argument_register(word) else { continue };
                needed[reg.vreg()] = true;
                self.code.is_root[reg.vreg()] |= self.is_root(value);
            }
        }
        let words = registers.iter().enumerate().filter(|&(word, _)| needed[word]);
        let defs: Operands = words
            .map(|(word, &reg)| Operand::reg_fixed_def(self.argument_word(word), core(reg)))
            .collect();
        if !defs.is_empty() {
            self.push_kind(InstKind::Arguments, &defs);
        }
        func.arguments().for_each(|value| self.keep(value));
    }

    /// Copies a value that must outlive a call out of the register that it has arrived in. The
    /// allocator would get there too, but by trial and error, and often inside a loop.
    fn keep(&mut self, value: Value) {
        if !self.tables.values[value.index()].needs_keeping || self.func[value].ty.is_float() {
            return;
        }
        for word in self.words(value) {
            let arrived = if self.is_rematerialized(value) {
                self.argument_register(word)
            } else {
                Some(self.result(word))
            };
            let Some(arrived) = arrived else { continue };
            let kept = self.reg_for(value);
            self.push_kind(InstKind::Copy, &[Operand::any_def(kept), Operand::reg_use(arrived)]);
            self.tables.values[value.index()].kept[usize::from(word.1)] = kept;
        }
    }

    /// Stores the words that go on the stack, and yields the operands for the others.
    fn pass_arguments(&mut self, inst: Value, linkage: Linkage) -> Operands {
        let registers = argument_registers::<P>(linkage);
        let mut in_registers = SmallVec::<[(Word, u8); 4]>::new();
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
        let (is_tail, has_homes) = (self.func[inst].op.is_terminator(), linkage.has_homes());
        if has_homes && !is_tail {
            self.code.outgoing_words = self.code.outgoing_words.max(next);
        }
        let mut operands = Operands::new();
        // A load from the frame comes last, when its register is surely free.
        in_registers.sort_by_key(|&(word, _)| self.is_rematerialized(word.0));
        for (word, register) in in_registers {
            let lives_on = self.outlives(word.0, inst, linkage);
            let source = match self.constant(word) {
                _ if is_tail => None,
                Some(constant) => Some(ArgumentSource::Constant(constant)),
                None if self.func.header.thunk.is_some() => None,
                None if self.func[word.0].op == Op::Argument(0) => {
                    Some(ArgumentSource::Frame(StackAddress::Outgoing(0)))
                }
                None if self.func.is_receiver(word.0) && lives_on => {
                    Some(ArgumentSource::Frame(StackAddress::Slot(Slot::Incoming(1), 0)))
                }
                None if self.is_rematerialized(word.0)
                    && self.argument_register(word).is_none() =>
                {
                    None
                }
                None => lives_on.then_some(ArgumentSource::Operand(operands.len() as u8)),
            };
            match source {
                None => operands.push(Operand::reg_fixed_use(self.fresh_reg(word), core(register))),
                // A late use is in no argument register, so that the moves can form no cycle.
                // With homes, one of those can break it.
                Some(ArgumentSource::Operand(_)) => {
                    let position = if has_homes { OperandPos::Early } else { OperandPos::Late };
                    operands.push(Operand::new(
                        self.reg(word),
                        OperandConstraint::Any,
                        OperandKind::Use,
                        position,
                    ));
                }
                Some(_) => {}
            }
            self.code.setups.extend(source.map(|source| (register, source)));
        }
        operands
    }

    /// Whether an argument of `call` has a life that should not be fitted around this one use.
    fn outlives(&self, value: Value, call: Value, linkage: Linkage) -> bool {
        let state = &self.tables.values[value.index()];
        let is_pristine =
            self.func[value].op.floats() && self.tables.values[call.index()].epoch == 1;
        let is_visitor = self.func[self.block].cold && state.block != self.block.as_u32();
        match linkage {
            Linkage::Light | Linkage::Index => {
                state.survives_call || state.uses > 1 && state.last_user != call
            }
            _ => state.survives_call && !is_pristine || is_visitor && linkage.has_homes(),
        }
    }

    fn result_register(&self, word: Word) -> PReg {
        if self.func[word.0].ty.is_float() {
            float(0)
        } else {
            core(P::CONVENTION.results[usize::from(word.1)])
        }
    }

    pub(super) fn call(&mut self, inst: Value, target: Target) {
        let first = self.code.setups.len() as u32;
        let mut operands = self.pass_arguments(inst, target.linkage());
        let is_used = self.tables.values[inst.index()].uses > 0;
        for word in self.words(inst).filter(|_| is_used) {
            operands.push(Operand::reg_fixed_def(self.result(word), self.result_register(word)));
        }
        self.push_kind(InstKind::Call(target, [first, self.code.setups.len() as u32]), &operands);
        self.keep(inst);
        self.end_leases();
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
        self.push_kind(
            InstKind::Return(result.map_or(Type::Void, |value| self.func[value].ty)),
            &operands,
        );
    }
}
