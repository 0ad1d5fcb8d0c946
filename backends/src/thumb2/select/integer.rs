//! Integer arithmetic.

use ir::{Op, Value, possible_bits};
use regalloc2::Operand;

use super::{S, shift_of, shifted_by};
use crate::machine::{Derived, Operands, Word};
use crate::thumb2::encode::modified_immediate;
use crate::thumb2::inst::{Alu, Flags, Inst, Multiply, Rhs, Shift, Unary};

impl S<'_> {
    pub(in crate::thumb2) fn integer(&mut self, inst: Value) {
        let op = self.func[inst].op;
        match (op, self.func.args(inst)) {
            (Op::Add | Op::Sub, &[x, y]) => self.sum(inst, op == Op::Sub, x, y),
            (Op::Mul, &[x, y]) => self.product(inst, x, y),
            (Op::Div, args) => self.apply(Inst::Divide, inst, args),
            (Op::And, &[x, y]) if let Some(mask) = self.constant(y) => {
                self.mask(inst, x, y, mask as u32)
            }
            (Op::Xor, &[x, y]) if self.constant(y) == Some(-1) => {
                let (rhs, inner) = self.shifted(x).unwrap_or((Rhs::PLAIN, x));
                self.apply(Inst::Not(rhs), inst, &[inner]);
            }
            (Op::And, &[x, y]) => self.logic(inst, Alu::And, Some(Alu::Bic), [x, y]),
            (Op::Or, &[x, y]) => self.logic(inst, Alu::Orr, Some(Alu::Orn), [x, y]),
            (Op::Xor, &[x, y]) => self.logic(inst, Alu::Eor, None, [x, y]),
            (_, &[x, count]) if let Some(shift) = shift_of(op) => self.shift(inst, shift, x, count),
            (Op::Neg, args) => self.apply(Inst::Alu(Alu::Rsb, Rhs::Imm(0), Flags::Any), inst, args),
            (Op::Extend(bits), &[x]) => match self.shifted(x) {
                Some((Rhs::Reg(Shift::Lsr | Shift::Asr, low), inner)) if low + bits <= 32 => {
                    self.apply(Inst::Field { low, width: bits, signed: true }, inst, &[inner]);
                }
                _ => self.apply(
                    Inst::Unary(if bits == 8 { Unary::Sxtb } else { Unary::Sxth }),
                    inst,
                    &[x],
                ),
            },
            (Op::Clz, args) => self.apply(Inst::Unary(Unary::Clz), inst, args),
            (Op::SwapBytes, args) => self.apply(Inst::Unary(Unary::Rev), inst, args),
            _ => unreachable!("{op} is no lowered integer operation"),
        }
    }

    /// The operands of `result = x op y`.
    fn alu_operands(&mut self, result: Word, x: Word, y: Word) -> (Rhs, Operands) {
        let (first, (rhs, second)) = (self.used(x), self.flexible(y));
        let mut operands: Operands = [self.defined(result), first].into();
        operands.extend(second);
        (rhs, operands)
    }

    fn alu(&mut self, op: Alu, inst: Value, x: Value, y: Value) {
        let (rhs, mut operands) = self.alu_operands(inst.into(), x.into(), y.into());
        // These have a short form only if the result overwrites an operand.
        if rhs == Rhs::PLAIN && matches!(op, Alu::And | Alu::Orr | Alu::Eor | Alu::Bic) {
            self.overwrite_dying(&mut operands, &[x, y][..if op == Alu::Bic { 1 } else { 2 }]);
        }
        self.push(Inst::Alu(op, rhs, Flags::Any), &operands);
    }

    /// Ties the result to the first of `candidates`, the operands that follow it, that dies here.
    fn overwrite_dying(&self, operands: &mut [Operand], candidates: &[Value]) {
        if let Some(position) = candidates.iter().position(|&value| self.dies(value)) {
            operands[0] = Operand::reg_reuse_def(operands[0].vreg(), 1 + position);
        }
    }

    /// `x + y`, or `x - y`.
    fn sum(&mut self, inst: Value, subtracts: bool, x: Value, y: Value) {
        // A product that one shifted addition makes is faster than `mla`.
        let is_plain_product = |this: &Self, value| {
            this.fold(value, Op::Mul).filter(|&[_, factor]| {
                this.constant(factor).is_none_or(|c| shifted_product(c).is_none())
            })
        };
        if let Some(constant) = self.constant(y).filter(|_| !subtracts) {
            let (op, size) =
                (if constant < 0 { Alu::Sub } else { Alu::Add }, constant.unsigned_abs());
            if size < 4096 || modified_immediate(size).is_some() {
                return self.apply(Inst::Alu(op, Rhs::Imm(size), Flags::Any), inst, &[x]);
            }
        }
        if let Some([a, b]) = is_plain_product(self, y) {
            self.apply(
                Inst::Multiply(if subtracts { Multiply::Subtract } else { Multiply::Add }),
                inst,
                &[a, b, x],
            );
        } else if let Some([a, b]) = is_plain_product(self, x).filter(|_| !subtracts) {
            self.apply(Inst::Multiply(Multiply::Add), inst, &[a, b, y]);
        } else if self.constant(x).is_some()
            || self.shifted(x).is_some() && self.shifted(y).is_none()
        {
            // Only the second operand is flexible, so they change places.
            self.alu(if subtracts { Alu::Rsb } else { Alu::Add }, inst, y, x);
        } else {
            self.alu(if subtracts { Alu::Sub } else { Alu::Add }, inst, x, y);
        }
    }

    fn product(&mut self, inst: Value, x: Value, y: Value) {
        if let Some((op, count)) = self.constant(y).and_then(shifted_product) {
            return self.apply(
                Inst::Alu(op, Rhs::Reg(Shift::Lsl, count), Flags::Any),
                inst,
                &[x, x],
            );
        }
        let mut operands = [self.defined(inst), self.used(x), self.used(y)];
        self.overwrite_dying(&mut operands, &[x, y]);
        self.push(Inst::Multiply(Multiply::Plain), &operands);
    }

    /// `inverted` is the operation with its second operand complemented.
    fn logic(&mut self, inst: Value, op: Alu, inverted: Option<Alu>, [x, y]: [Value; 2]) {
        let complemented =
            |value| self.fold(value, Op::Xor).filter(|&[_, ones]| self.constant(ones) == Some(-1));
        let fits_inverted = |c: i32| {
            modified_immediate(c as u32).is_none() && modified_immediate(!c as u32).is_some()
        };
        match (inverted, complemented(x), complemented(y)) {
            (Some(inverted), _, Some([y, _])) => self.alu(inverted, inst, x, y),
            (Some(inverted), Some([x, _]), _) => self.alu(inverted, inst, y, x),
            (Some(inverted), ..)
                if let Some(constant) = self.constant(y).filter(|&c| fits_inverted(c)) =>
            {
                self.apply(Inst::Alu(inverted, Rhs::Imm(!constant as u32), Flags::Any), inst, &[x]);
            }
            _ if self.shifted(x).is_some()
                && self.shifted(y).is_none()
                && self.constant(y).is_none() =>
            {
                self.alu(op, inst, y, x)
            }
            _ => self.alu(op, inst, x, y),
        }
    }

    /// `x & y`, where `y` is the constant `mask`. A run of low bits is an extension or a field.
    fn mask(&mut self, inst: Value, x: Value, y: Value, mask: u32) {
        let width = mask.trailing_ones() as u8;
        let is_field = (1..32).contains(&width) && mask >> width == 0;
        match self.shifted(x) {
            Some((Rhs::Reg(Shift::Lsr | Shift::Asr, low), inner))
                if is_field && low + width <= 32 =>
            {
                self.apply(Inst::Field { low, width, signed: false }, inst, &[inner]);
            }
            _ if mask == 0xff => self.apply(Inst::Unary(Unary::Uxtb), inst, &[x]),
            _ if mask == 0xffff => self.apply(Inst::Unary(Unary::Uxth), inst, &[x]),
            _ if is_field && width > 8 => {
                self.apply(Inst::Field { low: 0, width, signed: false }, inst, &[x])
            }
            _ => self.logic(inst, Alu::And, Some(Alu::Bic), [x, y]),
        }
    }

    fn shift(&mut self, inst: Value, shift: Shift, x: Value, count: Value) {
        if let Some(count) = self.constant(count) {
            return self.apply(Inst::Move(shifted_by(shift, count)), inst, &[x]);
        }
        let (value, mut amount) = (self.reg(x), self.reg(count));
        // The processor looks at eight bits of the count, and Java at five.
        if shift != Shift::Ror && possible_bits(self.func, count) & 0xe0 != 0 {
            amount = self.shared(Derived::ShiftCount(count), |this| {
                this.derive(Inst::Alu(Alu::And, Rhs::Imm(31), Flags::Any), &[amount])
            });
        }
        let result = self.result(inst);
        self.define(Inst::Shift(shift), result, &[value, amount]);
    }

    pub(in crate::thumb2) fn long(&mut self, inst: Value) {
        let op = self.func[inst].op;
        match (op, self.func.args(inst)) {
            (Op::MulWide(signed), &[x, y]) => self.multiply_long(inst, signed, [x, y], None),
            (Op::Add, &[x, y]) => {
                let product = |value: Value| match self.func[value].op {
                    op @ Op::MulWide(signed) => Some((signed, self.fold(value, op)?)),
                    _ => None,
                };
                match (product(x), product(y)) {
                    (_, Some((signed, factors))) => {
                        self.multiply_long(inst, signed, factors, Some(x))
                    }
                    (Some((signed, factors)), _) => {
                        self.multiply_long(inst, signed, factors, Some(y))
                    }
                    _ => self.add_long(inst, x, y),
                }
            }
            (Op::Sub, &[x, y]) => self.with_carry(inst, [Alu::Sub, Alu::Sbc], x, y),
            (Op::Neg, &[x]) => {
                // Thumb has no `rsc`. Instead, `high - 2 * high - borrow` is `-high - borrow`.
                let (low, high) = (self.used(Word(x, 0)), self.used(Word(x, 1)));
                let results = [0, 1].map(|half| self.defined(Word(inst, half)));
                self.push(Inst::Alu(Alu::Rsb, Rhs::Imm(0), Flags::Set), &[results[0], low]);
                self.push(
                    Inst::Alu(Alu::Sbc, Rhs::Reg(Shift::Lsl, 1), Flags::Any),
                    &[results[1], high, high],
                );
            }
            _ => unreachable!("{op} is no lowered long operation"),
        }
    }

    /// A small negative constant is subtracted, since its low word would not fit an immediate.
    fn add_long(&mut self, inst: Value, x: Value, y: Value) {
        let small =
            self.func.as_constant(y).and_then(i64::checked_neg).and_then(|c| u32::try_from(c).ok());
        let Some(size) = small.filter(|&size| modified_immediate(size).is_some()) else {
            return self.with_carry(inst, [Alu::Add, Alu::Adc], x, y);
        };
        let operands =
            [0, 1].map(|half| [self.defined(Word(inst, half)), self.used(Word(x, half))]);
        self.push(Inst::Alu(Alu::Sub, Rhs::Imm(size), Flags::Set), &operands[0]);
        self.push(Inst::Alu(Alu::Sbc, Rhs::Imm(0), Flags::Any), &operands[1]);
    }

    /// Both halves get their operands first, so that nothing comes between them to change the carry.
    fn with_carry(&mut self, inst: Value, ops: [Alu; 2], x: Value, y: Value) {
        let [low, high] =
            [0, 1].map(|half| self.alu_operands(Word(inst, half), Word(x, half), Word(y, half)));
        self.push(Inst::Alu(ops[0], low.0, Flags::Set), &low.1);
        self.push(Inst::Alu(ops[1], high.0, Flags::Any), &high.1);
    }

    fn multiply_long(
        &mut self,
        inst: Value,
        signed: bool,
        [x, y]: [Value; 2],
        addend: Option<Value>,
    ) {
        let results = [0, 1].map(|half| self.result(Word(inst, half)));
        let mut operands: Operands = [
            Operand::reg_def(results[0]),
            Operand::reg_def(results[1]),
            self.used(x),
            self.used(y),
        ]
        .into();
        if let Some(addend) = addend {
            let mut words = [0, 1].map(|half| self.fresh_reg(Word(addend, half)));
            // One register cannot be overwritten by both results.
            if words[0] == words[1] {
                words[1] = self.derive(Inst::Move(Rhs::PLAIN), &words[..1]);
            }
            operands.extend(words.map(Operand::reg_use));
            (0..2)
                .for_each(|half| operands[half] = Operand::reg_reuse_def(results[half], 4 + half));
        }
        self.push(Inst::MultiplyLong { signed, accumulates: addend.is_some() }, &operands);
    }
}

/// The one operation with a shifted operand that multiplies by `factor`, if there is one.
fn shifted_product(factor: i32) -> Option<(Alu, u8)> {
    let forms = [
        (Alu::Add, factor.wrapping_sub(1)),
        (Alu::Rsb, factor.wrapping_add(1)),
        (Alu::Sub, 1i32.wrapping_sub(factor)),
    ];
    let (op, power) = forms.into_iter().find(|&(_, power)| power > 1 && power.count_ones() == 1)?;
    Some((op, power.trailing_zeros() as u8))
}
