//! Rounding to whole numbers, for which neither processor has an instruction.

use art_abi::Isa;

use crate::text::token_enum;
use crate::{Block, Builder, Cond, Op, Type, Value};

token_enum! {
    /// Which whole number a value between two becomes.
    pub enum Rounding {
        /// The lower.
        Down = "down",
        /// The higher.
        Up = "up",
        /// The nearer, and at half way the even one.
        Even = "even",
    }
}

/// From here on, every double is a whole number.
const TWO_TO_52: f64 = (1u64 << 52) as f64;

fn double(b: &mut Builder<'_>, value: f64) -> Value {
    b.constant(Type::F64, value.to_bits() as i64)
}

/// The first argument, which arrives in core registers.
fn argument(b: &mut Builder<'_>, ty: Type) -> Value {
    let bits = b.argument(1, ty.as_bits());
    b.bitcast(bits, ty)
}

/// `floor`, `ceil` and `rint`. Adding 2^52 to a smaller magnitude leaves no room for a fraction, so
/// the processor rounds it away, to even. The sign goes back on afterwards, since a zero keeps it.
pub(super) fn integral(b: &mut Builder<'_>, rounding: Rounding, isa: Isa) {
    let x = argument(b, Type::F64);
    let (magnitude, large) = (b.compute(Op::Abs, Type::F64, &[x]), double(b, TWO_TO_52));
    let (done, result) = b.join_block(Type::F64);
    // This holds for NaN too.
    let unchanged = b.edge(done, &[x]);
    b.leave_if(magnitude, Cond::Uge, large, unchanged);
    let raised = b.add(magnitude, large);
    let nearest = b.sub(raised, large);

    let (bits, negative) = (b.argument(1, Type::I64), b.new_block());
    let high = b.compute(Op::High, Type::I32, &[bits]);
    b.leave_if(high, Cond::Lt, 0, negative);
    let whole = correct(b, nearest, magnitude, rounding);
    b.jump(done, &[whole]);
    b.block = negative;
    let mirrored = match rounding {
        Rounding::Down => Rounding::Up,
        Rounding::Up => Rounding::Down,
        Rounding::Even => Rounding::Even,
    };
    let whole = correct(b, nearest, magnitude, mirrored);
    let negated = b.compute(Op::Neg, Type::F64, &[whole]);
    b.jump(done, &[negated]);

    b.block = done;
    let ty = if isa.convention().float_result_in_fpu { Type::F64 } else { Type::I64 };
    let result = b.bitcast(result.expect("the join has a parameter"), ty);
    b.finish(result);
}

/// Steps from the `nearest` whole number to its neighbour, if it is on the wrong side of `exact`.
fn correct(b: &mut Builder<'_>, nearest: Value, exact: Value, rounding: Rounding) -> Value {
    let (wrong_side, step) = match rounding {
        Rounding::Down => (Cond::Gt, -1.0),
        Rounding::Up => (Cond::Lt, 1.0),
        Rounding::Even => return nearest,
    };
    let step = double(b, step);
    let neighbour = b.add(nearest, step);
    b.select(wrong_side, [nearest, exact], neighbour, nearest)
}

/// Android 4.4's `round` is the floor of the value plus a half, added at the value's own precision.
/// This does the results that are well within an int.
pub(super) fn round(b: &mut Builder<'_>, ty: Type, real: Block) {
    let x = argument(b, ty);
    let (half, limit) = (double(b, 0.5), double(b, f64::from(1 << 30)));
    let sum = if ty == Type::F32 {
        let half = b.constant(ty, 0.5f32.to_bits().into());
        let sum = b.add(x, half);
        b.compute(Op::Convert, Type::F64, &[sum])
    } else {
        b.add(x, half)
    };
    let magnitude = b.compute(Op::Abs, Type::F64, &[sum]);
    b.leave_if(magnitude, Cond::Uge, limit, real);
    let truncated = b.compute(Op::Convert, Type::I32, &[sum]);
    let (whole, lower) = (b.compute(Op::Convert, Type::F64, &[truncated]), b.sub(truncated, 1));
    let floor = b.select(Cond::Gt, [whole, sum], lower, truncated);
    let result = if ty == Type::F32 { floor } else { b.compute(Op::Convert, Type::I64, &[floor]) };
    b.finish(result);
}
