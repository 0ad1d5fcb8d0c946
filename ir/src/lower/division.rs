//! Integer division by the floating-point unit, which is many times faster than the runtime's
//! shifting and subtracting.

use crate::{Builder, Cond, Op, Type, Value};

const TWO_TO_31: f64 = (1u64 << 31) as f64;

fn double(b: &mut Builder<'_>, value: f64) -> Value {
    b.constant(Type::F64, value.to_bits() as i64)
}

fn convert(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    b.compute(Op::Convert, ty, &[value])
}

/// Returns what `result` makes of the quotient of two ints. A double holds that closely enough to
/// truncate to the right one.
pub(super) fn divide(
    b: &mut Builder<'_>,
    [x, y]: [Value; 2],
    result: impl Fn(&mut Builder<'_>, Value) -> Value,
) {
    // The conversion would saturate the one quotient that must wrap.
    let negate = b.aside(|b| {
        let negated = b.compute(Op::Neg, Type::I32, &[x]);
        let result = result(b, negated);
        b.finish(result);
    });
    b.leave_if(y, Cond::Eq, -1, negate);
    let quotient = b.quotient(x, y);
    let result = result(b, quotient);
    b.finish(result);
}

/// A long as a double, within one rounding.
fn approximate(b: &mut Builder<'_>, value: Value) -> Value {
    let [low, high] = [Op::Low, Op::High].map(|op| b.compute(op, Type::I32, &[value]));
    // Flipping its top bit makes the low word signed, and 2^31 too small.
    let low = b.immediate(Op::Xor, low, i32::MIN.into());
    let [low, high] = [low, high].map(|word| convert(b, word, Type::F64));
    let half = double(b, TWO_TO_31);
    let (low, twice) = (b.binary(Op::Add, low, half), b.binary(Op::Add, high, high));
    let high = b.binary(Op::Mul, twice, half);
    b.binary(Op::Add, high, low)
}

/// `value` if `sign` is 0, and its negation if `sign` is -1.
fn with_sign(b: &mut Builder<'_>, value: Value, sign: Value) -> Value {
    let sign = b.compute(Op::Pair, Type::I64, &[sign, sign]);
    let flipped = b.binary(Op::Xor, value, sign);
    b.binary(Op::Sub, flipped, sign)
}

/// Long division whose digits are estimated in floating point, and never too high. The remainder
/// is kept at or below zero, where the least long has room too.
pub(super) fn divide_long(b: &mut Builder<'_>, remainder: bool) {
    let [x, y] = [0, 2].map(|word| b.argument(word, Type::I64));
    let [x_positive, y_positive] = [x, y].map(|value| {
        let high = b.compute(Op::High, Type::I32, &[value]);
        let sign = b.immediate(Op::Shr, high, 31);
        b.immediate(Op::Xor, sign, -1)
    });
    let (dividend, divisor) = (with_sign(b, x, x_positive), with_sign(b, y, y_positive));
    // The margin outweighs the roundings of the operands and of the arithmetic.
    let (margin, close) = (double(b, 1.0 - 1.0 / (1u64 << 48) as f64), approximate(b, divisor));
    let reciprocal = b.binary(Op::Div, margin, close);

    let (step, done) = (b.new_block(), b.new_block());
    let [rest, quotient] = [(); 2].map(|()| b.add_param(step, Type::I64));
    let zero = b.zero_like(x);
    b.jump(step, &[dividend, zero]);
    b.block = step;
    b.exit_if(Cond::Gt, [rest, divisor], done);
    let close = approximate(b, rest);
    let estimate = b.binary(Op::Mul, close, reciprocal);
    let take = |b: &mut Builder<'_>, digit: Value| {
        let taken = b.binary(Op::Mul, digit, divisor);
        let next = [b.binary(Op::Sub, rest, taken), b.binary(Op::Add, quotient, digit)];
        b.jump(step, &next);
    };
    let (large, limit) = (b.new_block(), double(b, 2.0 * TWO_TO_31));
    b.exit_if(Cond::Ge, [estimate, limit], large);
    // The conversion saturates, and the divisor fits at least once.
    let (digit, one, none) = (convert(b, estimate, Type::I32), b.int(1), b.int(0));
    let digit = b.select(Cond::Eq, [digit, none], one, digit);
    let digit = b.compute(Op::Pair, Type::I64, &[digit, none]);
    take(b, digit);
    b.block = large;
    let scaled = b.binary(Op::Div, estimate, limit);
    let digit = convert(b, scaled, Type::I32);
    let digit = b.compute(Op::Pair, Type::I64, &[none, digit]);
    take(b, digit);

    b.block = done;
    let result = if remainder {
        with_sign(b, rest, x_positive)
    } else {
        let differ = b.binary(Op::Xor, x_positive, y_positive);
        with_sign(b, quotient, differ)
    };
    b.end(Op::Return, &[result], &[]);
}
