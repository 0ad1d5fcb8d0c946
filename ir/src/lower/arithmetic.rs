//! The arithmetic that processors lack, or do slowly.

use art_abi::Entrypoint;

use super::{Lowering, call};
use crate::{Builder, Cond, Op, Pass, Thunk, Type, Value};

impl Lowering<'_> {
    pub(super) fn arithmetic(&self, b: &mut Builder<'_>, inst: Value) -> Option<Value> {
        let (op, ty) = (b[inst].op, b[inst].ty);
        match op {
            Op::Div | Op::Rem if !ty.is_float() => self.divide(b, op, b.operands(inst)),
            Op::Rem => {
                let entrypoint = if ty == Type::F32 { Entrypoint::Fmodf } else { Entrypoint::Fmod };
                Some(call(b, Thunk::Runtime(entrypoint), ty, &b.operands::<2>(inst)))
            }
            Op::Convert if !self.machine.converts_longs => {
                let [x] = b.operands(inst);
                let entrypoint = match (b[x].ty, ty) {
                    (Type::I64, Type::F32) => Entrypoint::L2f,
                    (Type::I64, Type::F64) => Entrypoint::L2d,
                    (Type::F32, Type::I64) => Entrypoint::F2l,
                    (Type::F64, Type::I64) => Entrypoint::D2l,
                    _ => return None,
                };
                Some(call(b, Thunk::Runtime(entrypoint), ty, &[x]))
            }
            Op::Compare(unordered) => {
                let operands = b.operands(inst);
                let (cond, nan) = if unordered < 0 { (Cond::Gt, -1) } else { (Cond::Lt, 1) };
                let [zero, nan, other] = [0, nan, -nan].map(|value| b.int(value));
                let rest = b.select(Cond::Eq, operands, zero, nan);
                Some(b.select(cond, operands, other, rest))
            }
            _ => None,
        }
    }

    fn divide(&self, b: &mut Builder<'_>, op: Op, [x, y]: [Value; 2]) -> Option<Value> {
        let ty = b[x].ty;
        let constant =
            b.as_constant(y).filter(|c| c.unsigned_abs() > 1 && self.passes.has(Pass::Divide));
        let quotient = match constant {
            Some(divisor) if divisor.unsigned_abs().is_power_of_two() => {
                by_power_of_two(b, x, divisor)
            }
            Some(divisor) if ty == Type::I32 && (self.hot || self.machine.divides) => {
                by_constant(b, x, divisor)
            }
            _ if ty == Type::I64 => {
                return Some(call(b, Thunk::DivideLong(op == Op::Rem), ty, &[x, y]));
            }
            _ if !self.machine.divides => call(b, Thunk::Divide, ty, &[x, y]),
            _ if op == Op::Div => return None,
            _ => b.ins(Op::Div, ty, &[x, y]),
        };
        if op == Op::Div {
            return Some(quotient);
        }
        let product = b.binary(Op::Mul, quotient, y);
        Some(b.binary(Op::Sub, x, product))
    }
}

fn by_power_of_two(b: &mut Builder<'_>, x: Value, divisor: i64) -> Value {
    let (bits, shift) = (32 * i64::from(b[x].ty.words()), i64::from(divisor.trailing_zeros()));
    // A negative dividend is raised by one less than the divisor, to round towards zero.
    let sign = if shift == 1 { x } else { b.immediate(Op::Shr, x, bits - 1) };
    let bias = b.immediate(Op::Ushr, sign, bits - shift);
    let biased = b.binary(Op::Add, x, bias);
    let quotient = b.immediate(Op::Shr, biased, shift);
    if divisor < 0 { b.compute(Op::Neg, b[x].ty, &[quotient]) } else { quotient }
}

/// Granlund and Montgomery's multiplication by a rounded-up reciprocal.
fn by_constant(b: &mut Builder<'_>, x: Value, divisor: i64) -> Value {
    let magnitude = divisor.unsigned_abs();
    let reciprocal = |shift: u32| (1u64 << (32 + shift)) / magnitude + 1;
    let precise = |&shift: &u32| reciprocal(shift) * magnitude - (1 << (32 + shift)) <= 2 << shift;
    let shift = (0..31).find(precise).expect("the divisor's logarithm is precise enough");
    let multiplier = b.int(reciprocal(shift) as i32);
    let product = b.compute(Op::MulWide(true), Type::I64, &[x, multiplier]);
    let mut high = b.compute(Op::High, Type::I32, &[product]);
    if reciprocal(shift) > i32::MAX as u64 {
        high = b.binary(Op::Add, high, x);
    }
    let (floor, sign) = (b.immediate(Op::Shr, high, shift.into()), b.immediate(Op::Shr, x, 31));
    if divisor < 0 { b.binary(Op::Sub, sign, floor) } else { b.binary(Op::Sub, floor, sign) }
}
