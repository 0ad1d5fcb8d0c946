//! Floating-point arithmetic, conversions, and constants.

use ir::{Op, Type, Value};
use regalloc2::{Operand, VReg};
use smallvec::SmallVec;

use super::S;
use crate::machine::Operands;
use crate::thumb2::encode::float_immediate;
use crate::thumb2::inst::{FloatBinary, FloatUnary, Inst, Precision};
use crate::thumb2::precision;

impl S<'_> {
    /// A float that `vmov` cannot hold is made in core registers, which needs no literal pool.
    pub(in crate::thumb2) fn make_constant(&mut self, ty: Type, bits: i64, result: VReg) {
        let size = precision(ty);
        let bits = if ty.words() == 1 { u64::from(bits as u32) } else { bits as u64 };
        if !ty.is_float() {
            self.define(Inst::Const(bits as u32), result, &[]);
        } else if let Some(immediate) = float_immediate(size, bits) {
            self.define(Inst::FloatConst(size, immediate), result, &[]);
        } else {
            let (low, high) = (bits as u32, (bits >> 32) as u32);
            let first = self.derive(Inst::Const(low), &[]);
            let second = if size == Precision::Double && high != low {
                self.derive(Inst::Const(high), &[])
            } else {
                first
            };
            self.define(Inst::ToFloat(size), result, &[first, second][..ty.words() as usize]);
        }
    }

    pub(in crate::thumb2) fn float(&mut self, inst: Value) {
        let (op, ty, args) = (self.func[inst].op, self.func[inst].ty, self.func.args(inst));
        let (x, from) = (args[0], self.func[args[0]].ty);
        let unary = |op| Inst::FloatUnary(op, precision(from));
        let binary = |op| Inst::FloatBinary(op, precision(ty));
        match op {
            Op::Add | Op::Sub if let Some(factors) = self.fold(args[1], Op::Mul) => {
                self.accumulate(inst, x, factors)
            }
            Op::Add if let Some(factors) = self.fold(x, Op::Mul) => {
                self.accumulate(inst, args[1], factors)
            }
            Op::Add => self.apply(binary(FloatBinary::Add), inst, args),
            Op::Sub => self.apply(binary(FloatBinary::Sub), inst, args),
            Op::Mul => self.apply(binary(FloatBinary::Mul), inst, args),
            Op::Div => self.apply(binary(FloatBinary::Div), inst, args),
            Op::Neg => self.apply(unary(FloatUnary::Neg), inst, args),
            Op::Abs => self.apply(unary(FloatUnary::Abs), inst, args),
            Op::Sqrt => self.apply(unary(FloatUnary::Sqrt), inst, args),
            Op::Convert if from == Type::I32 => {
                let (word, bits, result) = (self.reg(x), self.float_temporary(), self.result(inst));
                self.define(Inst::ToFloat(Precision::Single), bits, &[word]);
                self.define(Inst::FloatUnary(FloatUnary::FromInt, precision(ty)), result, &[bits]);
            }
            Op::Convert if ty == Type::I32 => {
                let (float, bits, result) =
                    (self.reg(x), self.float_temporary(), self.result(inst));
                self.define(unary(FloatUnary::ToInt), bits, &[float]);
                self.define(Inst::FromFloat(Precision::Single), result, &[bits]);
            }
            Op::Convert => self.apply(unary(FloatUnary::Resize), inst, args),
            Op::Bitcast if ty.is_float() => {
                let words: SmallVec<VReg, 2> = self.words(x).map(|word| self.reg(word)).collect();
                let result = self.result(inst);
                self.define(Inst::ToFloat(precision(ty)), result, &words);
            }
            Op::Bitcast => {
                let mut operands: Operands =
                    self.words(inst).map(|word| self.defined(word)).collect();
                operands.push(self.used(x));
                self.push(Inst::FromFloat(precision(from)), &operands);
            }
            _ => unreachable!("{op} is no lowered float operation"),
        }
    }

    /// VFP rounds the product before it adds, just as two instructions would.
    fn accumulate(&mut self, inst: Value, sum: Value, [x, y]: [Value; 2]) {
        let op =
            if self.func[inst].op == Op::Add { FloatBinary::MulAdd } else { FloatBinary::MulSub };
        let operands = [
            Operand::reg_reuse_def(self.result(inst), 3),
            self.used(x),
            self.used(y),
            self.used(sum),
        ];
        self.push(Inst::FloatBinary(op, precision(self.func[inst].ty)), &operands);
    }
}
