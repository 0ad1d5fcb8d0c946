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
            Some(divisor) if self.hot || ty == Type::I32 && self.machine.divides => {
                by_constant(b, x, divisor)
            }
            _ if ty == Type::I64 => {
                return Some(call(b, Thunk::DivideLong(op == Op::Rem), ty, &[x, y]));
            }
            _ if !self.machine.divides => call(b, Thunk::Divide, ty, &[x, y]),
            _ if op == Op::Div || self.machine.yields_remainder => return None,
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
    let (bits, magnitude) = (32 * b[x].ty.words(), u128::from(divisor.unsigned_abs()));
    let reciprocal = |shift: u32| (1 << (bits + shift)) / magnitude + 1;
    let precise =
        |&shift: &u32| reciprocal(shift) * magnitude - (1 << (bits + shift)) <= 2 << shift;
    let shift = (0..bits - 1).find(precise).expect("the divisor's logarithm is precise enough");
    let high = match b[x].ty {
        Type::I32 => high_product(b, x, reciprocal(shift) as u32),
        _ => high_product_of_long(b, x, reciprocal(shift) as u64),
    };
    let floor = b.immediate(Op::Shr, high, shift.into());
    let sign = b.immediate(Op::Shr, x, (bits - 1).into());
    if divisor < 0 { b.binary(Op::Sub, sign, floor) } else { b.binary(Op::Sub, floor, sign) }
}

/// The high half of the product of a signed int and an unsigned one.
fn high_product(b: &mut Builder<'_>, x: Value, multiplier: u32) -> Value {
    let signed = b.int(multiplier as i32);
    let product = b.compute(Op::MulWide(true), Type::I64, &[x, signed]);
    let high = b.compute(Op::High, Type::I32, &[product]);
    // A multiplier with its top bit set has been taken for 2^32 too small.
    if multiplier > i32::MAX as u32 { b.binary(Op::Add, high, x) } else { high }
}

/// Likewise for longs, by long multiplication with words for digits. No sum overflows.
fn high_product_of_long(b: &mut Builder<'_>, x: Value, multiplier: u64) -> Value {
    let [x0, x1] = [Op::Low, Op::High].map(|op| b.compute(op, Type::I32, &[x]));
    let [m0, m1] = [multiplier, multiplier >> 32].map(|digit| b.int(digit as i32));
    let zero = b.int(0);
    let half = |b: &mut Builder<'_>, op, long| {
        let word = b.compute(op, Type::I32, &[long]);
        b.compute(Op::Pair, Type::I64, &[word, zero])
    };
    let product_plus = |b: &mut Builder<'_>, digits: [Value; 2], carry| {
        let product = b.compute(Op::MulWide(false), Type::I64, &digits);
        b.binary(Op::Add, product, carry)
    };
    let lowest = b.compute(Op::MulWide(false), Type::I64, &[x0, m0]);
    let carry = half(b, Op::High, lowest);
    let first = product_plus(b, [x1, m0], carry);
    let carry = half(b, Op::Low, first);
    let second = product_plus(b, [x0, m1], carry);
    let [carry, other_carry] = [first, second].map(|sum| half(b, Op::High, sum));
    let high = product_plus(b, [x1, m1], carry);
    let unsigned = b.binary(Op::Add, high, other_carry);
    // A negative `x` has been taken for 2^64 too large.
    let sign = b.immediate(Op::Shr, x, 63);
    let excess = b.immediate(Op::And, sign, multiplier as i64);
    b.binary(Op::Sub, unsigned, excess)
}
