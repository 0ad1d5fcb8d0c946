//! Floating-point arithmetic, conversions, and constants.

use ir::{Op, Type, Value};
use regalloc2::{Operand, VReg};

use super::S;
use crate::machine::{Operands, Word};
use crate::x86::inst::{Goal, Inst, Mode, Scalar};

impl S<'_> {
    /// Position-independent code has no cheap way to a pool, so floats are made from integers.
    pub(in crate::x86) fn make_constant(&mut self, ty: Type, bits: i64, result: VReg) {
        let (low, high) = (bits as i32, (bits >> 32) as i32);
        if !ty.is_float() {
            let goal = if self.is_hot() { Goal::Speed } else { Goal::Size };
            self.define(Inst::Const { value: low, goal }, result, &[]);
        } else if bits == 0 {
            self.define(Inst::FloatZero, result, &[]);
        } else if ty == Type::F32 {
            self.float_word(low, result);
        } else {
            let [first, second] = [(); 2].map(|()| self.float_temporary());
            self.float_word(high, second);
            if low == 0 {
                self.overwrite(Inst::ToHighWord, result, second, &[]);
            } else {
                self.float_word(low, first);
                self.overwrite(Inst::Join, result, first, &[Operand::reg_use(second)]);
            }
        }
    }

    fn float_word(&mut self, bits: i32, result: VReg) {
        let word = self.temporary();
        self.make_constant(Type::I32, bits.into(), word);
        self.define(Inst::ToFloat(Mode::Operand), result, &[Operand::reg_use(word)]);
    }

    pub(in crate::x86) fn float(&mut self, inst: Value) {
        let (op, ty, args) = (self.func[inst].op, self.func[inst].ty, self.func.args(inst));
        let (x, from) = (args[0], self.func[args[0]].ty);
        match op {
            Op::Add => self.binary(inst, Scalar::Add, self.commuted([x, args[1]])),
            Op::Mul => self.binary(inst, Scalar::Mul, self.commuted([x, args[1]])),
            Op::Sub => self.binary(inst, Scalar::Sub, [x, args[1]]),
            Op::Div => self.binary(inst, Scalar::Div, [x, args[1]]),
            Op::Neg | Op::Abs => {
                let operands =
                    [Operand::reg_temp(self.result(inst)), Operand::reg_use(self.reg(x))];
                self.push(Inst::Sign { ty, flips: op == Op::Neg }, &operands);
            }
            Op::Sqrt => self.unary(inst, Scalar::Sqrt, ty, x),
            Op::Convert if from == Type::I32 => self.unary(inst, Scalar::FromInt, ty, x),
            Op::Convert if from == Type::I64 => {
                let words = [0, 1].map(|half| Operand::reg_use(self.reg(Word(x, half))));
                let result = self.result(inst);
                self.define(Inst::FromLong(ty), result, &words);
            }
            Op::Convert if ty.is_float() => self.unary(inst, Scalar::Resize, from, x),
            Op::Convert => {
                let mut operands: Operands =
                    self.words(inst).map(|word| Operand::reg_def(self.result(word))).collect();
                operands.extend([
                    Operand::reg_temp(self.float_temporary()),
                    Operand::reg_use(self.reg(x)),
                ]);
                self.push(Inst::ToInteger(from, ty), &operands);
            }
            Op::Bitcast if ty.is_float() => {
                let result = self.result(inst);
                self.join_words(result, x);
            }
            Op::Bitcast => {
                let whole = self.reg(x);
                self.split_words(whole, inst);
            }
            _ => unreachable!("{op} is no lowered float operation"),
        }
    }

    fn unary(&mut self, inst: Value, op: Scalar, ty: Type, x: Value) {
        let x = self.in_place(x);
        self.compute(|mode| Inst::FloatUnary(op, ty, mode), inst, x);
    }

    fn binary(&mut self, inst: Value, op: Scalar, [x, y]: [Value; 2]) {
        let y = self.in_place(y);
        self.apply(Inst::FloatBinary(op, self.func[inst].ty, y.mode), inst, x, &y.operands);
    }

    /// Puts the bits of an integer in a float register.
    pub(super) fn join_words(&mut self, result: VReg, value: Value) -> VReg {
        let word = |this: &mut Self, half, to| {
            let source = this.in_place(Word(value, half));
            this.define(Inst::ToFloat(source.mode), to, &source.operands)
        };
        if self.func[value].ty != Type::I64 {
            return word(self, 0, result);
        }
        let [low, high] = [0, 1].map(|half| {
            let to = self.float_temporary();
            word(self, half, to)
        });
        self.overwrite(Inst::Join, result, low, &[Operand::reg_use(high)])
    }

    /// Makes the words of the integer `value` from the bits of a float register.
    pub(super) fn split_words(&mut self, mut whole: VReg, value: Value) {
        for word in self.words(value) {
            if word.1 == 1 {
                let high = self.float_temporary();
                whole = self.define(Inst::FromHighWord, high, &[Operand::reg_use(whole)]);
            }
            let result = self.result(word);
            self.define(Inst::FromFloat, result, &[Operand::reg_use(whole)]);
        }
    }
}
