//! Selects the passing of arguments and results.

use cranelift_entity::EntityRef;
use ir::{Linkage, Op, Target, Type, Value};
use regalloc2::{Operand, PReg, RegClass, VReg};
use smallvec::SmallVec;

use super::{Selector, Word};
use crate::machine::vcode::{Kind, Place};
use crate::machine::{Operands, Processor, core, float};

/// The registers of the argument words, from word 0.
fn argument_registers<P: Processor>(linkage: Linkage) -> &'static [u8] {
    if linkage == Linkage::Light { &P::LIGHT } else { &P::CONVENTION.arguments }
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
            self.push_kind(Kind::Arguments, &defs);
        }
    }

    /// Stores the words that go on the stack, and yields the operands for the others.
    fn pass_arguments(&mut self, inst: Value, linkage: Linkage) -> Operands {
        let registers = argument_registers::<P>(linkage);
        let mut in_registers = SmallVec::<[(Word, u8); 4]>::new();
        let mut next = u32::from(linkage == Linkage::Dispatch);
        for &arg in self.func.args(inst) {
            for word in self.words(arg) {
                let position = next + u32::from(word.1);
                match registers.get(position as usize) {
                    Some(&register) => in_registers.push((word, register)),
                    None => self.store(word, Place::Outgoing(position as u16)),
                }
            }
            next += self.func[arg].ty.words();
        }
        if matches!(linkage, Linkage::Managed | Linkage::Dispatch)
            && !self.func[inst].op.is_terminator()
        {
            self.code.outgoing_words = self.code.outgoing_words.max(next);
        }
        // What is made from nothing comes last, when its register is surely free.
        for &(word, _) in &in_registers {
            if !self.is_remade(self.source(word).0) {
                self.reg(word);
            }
        }
        let fixed = |&(word, register): &(Word, u8)| {
            Operand::reg_fixed_use(self.fresh_reg(word), core(register))
        };
        in_registers.iter().map(fixed).collect()
    }

    fn result_register(&self, word: Word) -> PReg {
        if self.func[word.0].ty.is_float() {
            float(0)
        } else {
            core(P::CONVENTION.results[usize::from(word.1)])
        }
    }

    pub(super) fn call(&mut self, inst: Value, target: Target) {
        let mut operands = self.pass_arguments(inst, target.linkage());
        let is_used = self.tables.values[inst.index()].uses > 0;
        for word in self.words(inst).filter(|_| is_used) {
            operands.push(Operand::reg_fixed_def(self.result(word), self.result_register(word)));
        }
        self.push_kind(Kind::Call(target), &operands);
        self.end_leases();
    }

    pub(super) fn tail_call(&mut self, inst: Value, target: Target) {
        let operands = self.pass_arguments(inst, target.linkage());
        self.push_kind(Kind::TailCall(target), &operands);
    }

    pub(super) fn select_return(&mut self, result: Option<Value>) {
        let mut operands = Operands::new();
        for word in result.map(|value| self.words(value)).into_iter().flatten() {
            let register = self.result_register(word);
            operands.push(Operand::reg_fixed_use(self.fresh_reg(word), register));
        }
        self.push_kind(
            Kind::Return(result.map_or(Type::Void, |value| self.func[value].ty)),
            &operands,
        );
    }
}
