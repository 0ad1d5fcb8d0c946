//! From IR values to virtual registers: what a processor asks of the selector.

use cranelift_entity::EntityRef;
use ir::{Function, Op, Slot, Type, Value};
use regalloc2::{RegClass, VReg};

use super::Selector;
use super::remat::Expiry;
use crate::machine::Processor;

/// What fits one register: a value, and 1 for the high half of an `i64` or else 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Word(pub Value, pub u8);

impl From<Value> for Word {
    fn from(value: Value) -> Self {
        Self(value, 0)
    }
}

/// What has been selected of a value so far. The arrays are indexed by half.
#[derive(Clone, Copy)]
pub(super) struct ValueRegs {
    regs: [VReg; 2],
    /// For a rematerialised value, how long `regs` may still be used.
    expiries: [Expiry; 2],
    /// For a value that arrives in a fixed register, the copy that its uses after calls read.
    pub copies: [VReg; 2],
    /// 0, unless the value is sunk and not yet selected. Then it is one more than its operands'.
    pub sink_depth: u8,
}

impl Default for ValueRegs {
    fn default() -> Self {
        let none = [VReg::invalid(); 2];
        Self { regs: none, expiries: [Expiry::PAST; 2], copies: none, sink_depth: 0 }
    }
}

/// Whether the value is just another name for words of its operands, and needs no instruction.
#[inline(always)]
pub(super) fn is_alias(func: &Function, value: Value) -> bool {
    match func[value].op {
        Op::Pair | Op::Low | Op::High => true,
        Op::Bitcast => func[func.args(value)[0]].ty == Type::Ref,
        _ => false,
    }
}

impl<P: Processor> Selector<'_, P> {
    /// The words of a value, low first.
    pub fn words(&self, value: Value) -> impl Iterator<Item = Word> + use<P> {
        let count = match self.func[value].ty {
            Type::Void => 0,
            Type::I64 => 2,
            _ => 1,
        };
        (0..count).map(move |half| Word(value, half))
    }

    pub(super) fn type_of(&self, word: Word) -> Type {
        let ty = self.func[word.0].ty;
        if ty == Type::I64 { Type::I32 } else { ty }
    }

    pub(super) fn regs_of(&self, value: Value) -> &ValueRegs {
        &self.regs[value.index()]
    }

    /// The word that `word` stands for, once aliases are looked through.
    #[inline(always)]
    pub fn resolve(&self, word: impl Into<Word>) -> Word {
        let mut word = word.into();
        while is_alias(self.func, word.0) {
            let args = self.func.args(word.0);
            word = match self.func[word.0].op {
                Op::Pair => Word(args[usize::from(word.1)], 0),
                op => Word(args[0], u8::from(op == Op::High)),
            };
        }
        word
    }

    /// The bits of an integer or reference word, if it is a constant.
    pub fn constant(&self, word: impl Into<Word>) -> Option<i32> {
        let Word(value, half) = self.resolve(word);
        let bits = self.func.as_constant(value).filter(|_| !self.func[value].ty.is_float())?;
        Some((bits >> (32 * half)) as i32)
    }

    /// Whether `value` has been sunk to the instruction being selected, which may fold it in.
    pub fn is_sunk(&self, value: Value) -> bool {
        self.regs_of(value).sink_depth != 0
    }

    /// The operands of `value`, if `op` yields it and it is sunk. The caller folds it in simply by
    /// using those, and never asking for its register.
    pub fn fold<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        self.func.matches(value, op).filter(|_| self.is_sunk(value))
    }

    /// Whether the instruction being selected is likely the last to need `word`'s register. It is
    /// only a hint, for the choice of which operand to overwrite.
    pub fn dies(&self, word: impl Into<Word>) -> bool {
        let word = word.into();
        let (uses, loops) = (&self.uses[word.0], &self.flow.loops);
        // A value from outside the loop is needed again on the next trip.
        uses.last_user_in_loop == self.selecting
            && !self.is_rematerialized(word)
            && loops.innermost(uses.block) == loops.innermost(self.block)
    }

    pub(super) fn is_receiver(&self, value: Value) -> bool {
        self.func.header.has_receiver
            && matches!(self.func[value].op, Op::Argument(1) | Op::LoadSlot(Slot::Incoming(1)))
    }

    /// Whether the collector must see the value. Classes, methods, string literals and the boot
    /// image are never freed, and the receiver is always a root in its home.
    pub(super) fn is_root(&self, value: Value) -> bool {
        self.func.may_be_collected(value) && !self.is_receiver(value)
    }

    fn new_reg(&mut self, class: RegClass, is_root: bool) -> VReg {
        self.code.is_root.push(is_root);
        VReg::new(self.code.is_root.len() - 1, class)
    }

    /// A new core register that holds no root.
    pub fn temporary(&mut self) -> VReg {
        self.new_reg(RegClass::Int, false)
    }

    /// A new floating-point register.
    pub fn float_temporary(&mut self) -> VReg {
        self.new_reg(RegClass::Float, false)
    }

    /// A new register that can hold a word of `value`.
    pub(super) fn new_reg_for(&mut self, value: Value) -> VReg {
        self.new_reg(self.class_of(value), self.is_root(value))
    }

    fn class_of(&self, value: Value) -> RegClass {
        if self.func[value].ty.is_float() { RegClass::Float } else { RegClass::Int }
    }

    /// The register that the instruction of `word` defines.
    pub fn result(&mut self, word: impl Into<Word>) -> VReg {
        let Word(value, half) = word.into();
        let known = self.regs_of(value).regs[usize::from(half)];
        if known != VReg::invalid() {
            return known;
        }
        let reg = self.new_reg_for(value);
        self.regs[value.index()].regs[usize::from(half)] = reg;
        reg
    }

    /// A register that holds `word`. This may select instructions, so ask for every operand before
    /// pushing two instructions that must be adjacent, such as a comparison and its user.
    pub fn reg(&mut self, word: impl Into<Word>) -> VReg {
        let word = self.resolve(word);
        let (value, half) = (word.0, usize::from(word.1));
        let copy = self.regs_of(value).copies[half];
        if copy != VReg::invalid() && self.epoch > self.uses[value].epoch {
            return copy;
        }
        if !self.func[value].op.floats() {
            if std::mem::take(&mut self.regs[value.index()].sink_depth) != 0 {
                self.select_value(value);
            }
            return self.result(word);
        }
        if let Some(reg) = self.argument_register(word) {
            return reg;
        }
        let ValueRegs { regs, expiries, .. } = *self.regs_of(value);
        let (reg, expiry) = match self.remat.renew(expiries[half]) {
            Some(expiry) => (regs[half], expiry),
            None => self.make_shared(self.class_of(value), |this| this.rematerialize(word)),
        };
        let known = &mut self.regs[value.index()];
        (known.regs[half], known.expiries[half]) = (reg, expiry);
        reg
    }

    /// Like [`Self::reg`], for a use that needs a particular register or overwrites it. A value
    /// that can be rematerialised is made afresh, which costs no more than the move would.
    pub fn fresh_reg(&mut self, word: impl Into<Word>) -> VReg {
        let word = self.resolve(word);
        if self.is_rematerialized(word) { self.rematerialize(word) } else { self.reg(word) }
    }

    /// Whether `word` is a constant, or an argument that is in the frame.
    pub(super) fn is_rematerialized(&self, word: Word) -> bool {
        self.func[word.0].op.floats() && self.argument_register(word).is_none()
    }
}
