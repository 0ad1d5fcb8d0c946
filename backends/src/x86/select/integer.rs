//! Integer arithmetic.

use ir::{Op, Value, Width, possible_bits};
use regalloc2::Operand;

use super::{Input, S};
use crate::machine::{Operands, Word, core};
use crate::x86::inst::{Alu, Inst, Mode, Shift, Unary};
use crate::x86::{EAX, ECX, EDX};

pub(super) fn alu_of(op: Op) -> Option<Alu> {
    Some(match op {
        Op::Add => Alu::Add,
        Op::Sub => Alu::Sub,
        Op::And => Alu::And,
        Op::Or => Alu::Or,
        Op::Xor => Alu::Xor,
        _ => return None,
    })
}

impl S<'_> {
    pub(in crate::x86) fn integer(&mut self, inst: Value) {
        let op = self.func[inst].op;
        let constant = self.func.args(inst).get(1).and_then(|&y| self.constant(y));
        match (op, self.func.args(inst), constant) {
            (Op::Add, &[x, y], _) if let Some(sum) = self.sum(x, y) => {
                self.compute(Inst::Lea, inst, sum)
            }
            (Op::And, &[x, _], Some(0xff)) => self.extend(inst, Width::U8, x),
            (Op::And, &[x, _], Some(0xffff)) => self.extend(inst, Width::U16, x),
            (Op::Extend(bits), &[x], _) => {
                self.extend(inst, if bits == 8 { Width::I8 } else { Width::I16 }, x)
            }
            (Op::Xor, &[x, _], Some(-1)) => self.apply(Inst::Unary(Unary::Not), inst, x, &[]),
            (_, &[x, y], _) if let Some(alu) = alu_of(op) => {
                let [x, y] = if op.commutes() { self.commuted([x, y]) } else { [x, y] };
                let y = self.anywhere(y);
                self.apply(Inst::Alu(alu, y.mode), inst, x, &y.operands);
            }
            (Op::Mul, &[x, _], Some(factor @ (3 | 5 | 9))) => {
                self.add_shifted_self(inst, x, (factor - 1).ilog2())
            }
            (Op::Shl, &[x, _], Some(1)) => self.add_shifted_self(inst, x, 0),
            (Op::Mul, &[x, _], Some(factor)) => {
                let x = self.in_place(x);
                self.compute(|mode| Inst::MultiplyBy(mode, factor), inst, x);
            }
            (Op::Mul, &[x, y], _) => {
                let [x, y] = self.commuted([x, y]);
                let y = self.in_place(y);
                self.apply(Inst::Multiply(y.mode), inst, x, &y.operands);
            }
            (op @ (Op::Div | Op::Rem), &[x, y], _) => {
                let guarded = constant.map_or(possible_bits(self.func, y) == -1, |c| c == -1);
                let (wanted, other) = (self.result(inst), self.temporary());
                let (quotient, remainder) =
                    if op == Op::Div { (wanted, other) } else { (other, wanted) };
                let operands = [
                    Operand::reg_fixed_def(quotient, core(EAX)),
                    Operand::reg_fixed_def_at_start(remainder, core(EDX)),
                    Operand::reg_fixed_use(self.fresh_reg(x), core(EAX)),
                    Operand::any_use(self.reg(y)),
                ];
                self.push(Inst::Divide { guarded }, &operands);
            }
            (Op::Shl, &[x, count], _) => self.shift(inst, Shift::Shl, x, count),
            (Op::Shr, &[x, count], _) => self.shift(inst, Shift::Sar, x, count),
            (Op::Ushr, &[x, count], _) => self.shift(inst, Shift::Shr, x, count),
            (Op::Ror, &[x, count], _) => self.shift(inst, Shift::Ror, x, count),
            (Op::Neg, &[x], _) => self.apply(Inst::Unary(Unary::Neg), inst, x, &[]),
            (Op::SwapBytes, &[x], _) => self.apply(Inst::SwapBytes, inst, x, &[]),
            (Op::Clz, &[x], _) => {
                let (x, result) = (Operand::any_use(self.reg(x)), self.result(inst));
                self.define(Inst::LeadingZeros, result, &[x]);
            }
            _ => unreachable!("{op} is no lowered integer operation"),
        }
    }

    /// Appends the instruction that makes `value` from one source.
    pub(super) fn compute(&mut self, inst: impl FnOnce(Mode) -> Inst, value: Value, source: Input) {
        let result = self.result(value);
        self.define(inst(source.mode), result, &source.operands);
    }

    /// `x + y` as an address, where that saves a copy or a shift.
    fn sum(&mut self, x: Value, y: Value) -> Option<Input> {
        let scaled = |value| {
            let [inner, count] = self.fold(value, Op::Shl)?;
            Some((inner, self.constant(count)? as u8))
        };
        let (base, (index, shift)) = match (scaled(x), scaled(y), self.constant(y)) {
            (.., Some(offset)) => {
                return Some(Input::new(Mode::Base(offset), self.in_register(x).operands));
            }
            (_, Some(index), _) => (x, index),
            (Some(index), ..) => (y, index),
            _ if self.dies(x) || self.dies(y) => return None,
            _ => (x, (y, 0)),
        };
        let operands = [base, index].map(|value| Operand::reg_use(self.reg(value)));
        Some(Input::new(Mode::Indexed(0, shift), Operands::from(&operands)))
    }

    fn add_shifted_self(&mut self, inst: Value, x: Value, shift: u32) {
        let x = Operand::reg_use(self.reg(x));
        self.compute(Inst::Lea, inst, Input::new(Mode::Indexed(0, shift as u8), [x; 2].into()));
    }

    /// The low bytes of a value in memory come first, so any load that is as wide will do.
    fn extend(&mut self, inst: Value, width: Width, x: Value) {
        let source = match self.func[x].op {
            Op::Load(_, loaded, _) if self.is_sunk(x) && loaded.shift() >= width.shift() => {
                self.address(x, 0)
            }
            _ => self.in_place(x),
        };
        self.compute(|mode| Inst::Load(width, mode), inst, source);
    }

    fn shift(&mut self, inst: Value, shift: Shift, x: Value, count: Value) {
        match self.constant(count) {
            Some(count) => self.apply(Inst::Shift(shift, Some(count as u8 & 31)), inst, x, &[]),
            None => {
                let count = Operand::reg_fixed_use(self.fresh_reg(count), core(ECX));
                self.apply(Inst::Shift(shift, None), inst, x, &[count]);
            }
        }
    }

    pub(in crate::x86) fn long(&mut self, inst: Value) {
        let op = self.func[inst].op;
        let [low, high] = [0, 1].map(|half| self.result(Word(inst, half)));
        match (op, self.func.args(inst)) {
            (Op::MulWide(signed), &[x, y]) => {
                // The instruction takes no constant, so one is made in the register that it overwrites.
                let [x, y] =
                    if self.constant(y).is_some() { [y, x] } else { self.commuted([x, y]) };
                let y = self.in_place(y);
                let mut operands: Operands = [
                    Operand::reg_fixed_def(low, core(EAX)),
                    Operand::reg_fixed_def(high, core(EDX)),
                    Operand::reg_fixed_use(self.fresh_reg(x), core(EAX)),
                ]
                .into();
                operands.extend(y.operands);
                self.push(
                    Inst::MultiplyLong(if signed { Unary::Imul } else { Unary::Mul }, y.mode),
                    &operands,
                );
            }
            (Op::Add | Op::Sub, &[x, y]) => {
                let ([x, y], ops) = match op {
                    Op::Add => (self.commuted([x, y]), [Alu::Add, Alu::Adc]),
                    _ => ([x, y], [Alu::Sub, Alu::Sbb]),
                };
                let x = [0, 1].map(|half| self.overwritten(Word(x, half)));
                let y = [0, 1].map(|half| self.anywhere(Word(y, half)));
                self.overwrite(Inst::AluLow(ops[0], y[0].mode), low, x[0], &y[0].operands);
                self.overwrite(Inst::Alu(ops[1], y[1].mode), high, x[1], &y[1].operands);
            }
            (Op::Neg, &[x]) => {
                // `neg` sets the carry unless the low word is 0, and the high word is then one less.
                let (x, sum) =
                    ([0, 1].map(|half| self.overwritten(Word(x, half))), self.temporary());
                self.overwrite(Inst::Unary(Unary::Neg), low, x[0], &[]);
                self.overwrite(Inst::Alu(Alu::Adc, Mode::Imm(0)), sum, x[1], &[]);
                self.overwrite(Inst::Unary(Unary::Neg), high, sum, &[]);
            }
            _ => unreachable!("{op} is no lowered long operation"),
        }
    }
}
