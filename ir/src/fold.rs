//! Algebra: finds a simpler way to an operation's result.

use crate::{Builder, Cond, Function, Op, Type, Value, Width};

/// A value equal to `op` of `args`, if a simpler one exists or can be appended.
pub(crate) fn fold(b: &mut Builder<'_>, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
    match (op, args) {
        (Op::Select(cond), &[x, y, then, otherwise]) => select(b, cond, [x, y], then, otherwise),
        (_, &[x]) => unary(b, op, ty, x),
        (Op::Pair, &[low, high]) => pair(b, low, high),
        (_, &[x, y]) if b[x].ty.is_float() => float(b, op, x, y),
        (_, &[x, y]) => match (b.as_constant(x), b.as_constant(y)) {
            (Some(x), Some(y)) => evaluate(op, ty, x, y).map(|bits| b.constant(ty, bits)),
            (Some(_), None) if op.commutes() => Some(b.compute(op, ty, &[y, x])),
            (Some(0), None) if op == Op::Sub => Some(b.compute(Op::Neg, ty, &[y])),
            (Some(0), None) if matches!(op, Op::Shl | Op::Shr | Op::Ushr) => Some(x),
            (None, Some(constant)) => with_constant(b, op, ty, x, constant),
            _ => binary(b, op, ty, x, y),
        },
        _ => None,
    }
}

fn bits(ty: Type) -> i64 {
    32 * i64::from(ty.words())
}

fn evaluate(op: Op, ty: Type, x: i64, y: i64) -> Option<i64> {
    let count = (y & (bits(ty) - 1)) as u32;
    Some(match op {
        Op::Add => x.wrapping_add(y),
        Op::Sub => x.wrapping_sub(y),
        Op::Mul | Op::MulWide(true) => x.wrapping_mul(y),
        Op::MulWide(false) => (u64::from(x as u32) * u64::from(y as u32)) as i64,
        Op::Div if y != 0 => x.wrapping_div(y),
        Op::Rem if y != 0 => x.wrapping_rem(y),
        Op::And => x & y,
        Op::Or => x | y,
        Op::Xor => x ^ y,
        Op::Shl => x << count,
        Op::Shr => x >> count,
        Op::Ushr if ty == Type::I32 => (x as u32 >> count).into(),
        Op::Ushr => (x as u64 >> count) as i64,
        Op::Ror => (x as u32).rotate_right(count).into(),
        Op::Compare(_) => x.cmp(&y) as i64,
        _ => return None,
    })
}

/// The bits of `value` that may be set, as far as its own instruction shows.
pub fn possible_bits(func: &Function, value: Value) -> i64 {
    let constant = |index: usize| func.as_constant(func.args(value)[index]);
    let known = match func[value].op {
        Op::Const(bits) => Some(bits),
        Op::And => constant(1),
        Op::Shl => constant(1).and_then(|count| evaluate(Op::Shl, func[value].ty, -1, count)),
        Op::Ushr => constant(1).and_then(|count| evaluate(Op::Ushr, func[value].ty, -1, count)),
        Op::Load(_, Width::U8, _) => Some(0xff),
        Op::Load(_, Width::U16, _) => Some(0xffff),
        Op::InstanceOf(_) => Some(1),
        Op::Clz => Some(63),
        _ => None,
    };
    known.map_or(-1, |bits| if func[value].ty == Type::I32 { bits as i32 as i64 } else { bits })
}

fn with_constant(b: &mut Builder<'_>, op: Op, ty: Type, x: Value, c: i64) -> Option<Value> {
    use Op::*;
    let mask = bits(ty) - 1;
    Some(match (op, c) {
        (Shl | Shr | Ushr | Ror, _) if c & mask != c => b.immediate(op, x, c & mask),
        (Add | Or | Xor | Shl | Shr | Ushr | Ror, 0) | (Mul | Div, 1) => x,
        (Mul | And | MulWide(_), 0) | (Rem, 1 | -1) => b.constant(ty, 0),
        (Or, -1) => b.constant(ty, -1),
        (Mul | Div, -1) => b.compute(Neg, ty, &[x]),
        (Sub, _) => b.immediate(Add, x, c.wrapping_neg()),
        (Mul, _) if c.count_ones() == 1 => b.immediate(Shl, x, c.trailing_zeros().into()),
        (And, _) if possible_bits(b, x) & !c == 0 => x,
        (And, _) if possible_bits(b, x) & c == 0 => b.constant(ty, 0),
        (And, _) if matches!(b[x].op, Extend(width) if c as u64 >> width == 0) => {
            b.immediate(And, b.args(x)[0], c)
        }
        (And, _) if let Some((inner, count)) = b.matches_constant(x, Shr) => {
            // The mask drops every copy of the sign.
            let low = evaluate(Ushr, ty, -1, count).filter(|&low| count > 0 && c & !low == 0)?;
            let shifted = b.immediate(Ushr, inner, count);
            if c == low { shifted } else { b.immediate(And, shifted, c) }
        }
        (Add | Mul | And | Or | Xor, _) => {
            let (inner, first) = b.matches_constant(x, op)?;
            b.immediate(op, inner, evaluate(op, ty, first, c)?)
        }
        (Shl | Shr | Ushr, _) => {
            let (inner, first) = b.matches_constant(x, op)?;
            match (first & mask) + c {
                total if total <= mask => b.immediate(op, inner, total),
                _ if op == Shr => b.immediate(op, inner, mask),
                _ => b.constant(ty, 0),
            }
        }
        _ => return None,
    })
}

fn binary(b: &mut Builder<'_>, op: Op, ty: Type, x: Value, y: Value) -> Option<Value> {
    use Op::*;
    match op {
        Sub | Xor if x == y => Some(b.constant(ty, 0)),
        And | Or if x == y => Some(x),
        Add | Sub if let Some([negated]) = b.matches(y, Neg) => {
            Some(b.binary(if op == Add { Sub } else { Add }, x, negated))
        }
        Or | Xor | Add if ty == Type::I32 => rotation(b, x, y).or_else(|| rotation(b, y, x)),
        Shl | Shr | Ushr | Ror => {
            let (count, mask) = b.matches_constant(y, And)?;
            (!mask & (bits(ty) - 1) == 0).then(|| b.binary(op, x, count))
        }
        _ => None,
    }
}

/// Recognises the two halves of `x >>> n` and `x << 32 - n`, for a constant `n`.
fn rotation(b: &mut Builder<'_>, right: Value, left: Value) -> Option<Value> {
    let (x, down) = b.matches_constant(right, Op::Ushr)?;
    let (same, up) = b.matches_constant(left, Op::Shl)?;
    (x == same && (down & 31) + (up & 31) == 32).then(|| b.immediate(Op::Ror, x, down))
}

/// Division by a power of two is the one float identity that holds for every value.
fn float(b: &mut Builder<'_>, op: Op, x: Value, y: Value) -> Option<Value> {
    let (fraction, bias) = if b[x].ty == Type::F32 { (23, 127) } else { (52, 1023) };
    let divisor =
        b.as_constant(y).filter(|bits| op == Op::Div && bits.trailing_zeros() >= fraction)?;
    let exponent = Some(divisor >> fraction).filter(|exponent| (1..2 * bias).contains(exponent))?;
    Some(b.immediate(Op::Mul, x, (2 * bias - exponent) << fraction))
}

fn unary(b: &mut Builder<'_>, op: Op, ty: Type, x: Value) -> Option<Value> {
    use Op::*;
    let from = b[x].ty;
    if let Some(c) = b.as_constant(x) {
        let bits = match (op, from, ty) {
            (Bitcast | Low, ..) | (Convert, Type::I32 | Type::I64, Type::I32 | Type::I64) => c,
            (High, ..) => c >> 32,
            (Neg, Type::I32 | Type::I64, _) => c.wrapping_neg(),
            (Extend(width), ..) => c << (64 - width) >> (64 - width),
            (Convert, Type::I32 | Type::I64, Type::F32) => (c as f32).to_bits().into(),
            (Convert, Type::I32 | Type::I64, Type::F64) => (c as f64).to_bits() as i64,
            _ => return None,
        };
        return Some(b.constant(ty, bits));
    }
    let inner = b.args(x).first().copied();
    match (op, b[x].op) {
        (Neg, Neg) | (Bitcast, Bitcast) | (Low, Pair) => inner,
        (High, Pair) => Some(b.args(x)[1]),
        (Convert, Convert) if (from, ty) == (Type::I64, Type::I32) => {
            inner.filter(|&inner| b[inner].ty == ty)
        }
        (Extend(outer), Extend(width)) if width <= outer => Some(x),
        (Extend(width), Load(_, loaded, _)) => (loaded == Width::I8
            || width == 16 && matches!(loaded, Width::U8 | Width::I16))
        .then_some(x),
        _ => None,
    }
}

fn pair(b: &mut Builder<'_>, low: Value, high: Value) -> Option<Value> {
    if let (Some(low), Some(high)) = (b.as_constant(low), b.as_constant(high)) {
        return Some(b.constant(Type::I64, high << 32 | low & 0xffff_ffff));
    }
    let [whole] = b.matches(low, Op::Low)?;
    (b.matches(high, Op::High)? == [whole]).then_some(whole)
}

fn select(
    b: &mut Builder<'_>,
    cond: Cond,
    operands: [Value; 2],
    then: Value,
    otherwise: Value,
) -> Option<Value> {
    match relation(b, cond, operands) {
        _ if then == otherwise => Some(then),
        Relation::Known(holds) => Some(if holds { then } else { otherwise }),
        Relation::Test(new, [x, y]) => ((new, [x, y]) != (cond, operands))
            .then(|| b.ins(Op::Select(new), b[then].ty, &[x, y, then, otherwise])),
    }
}

/// The simplest form of a comparison.
pub(crate) enum Relation {
    Known(bool),
    Test(Cond, [Value; 2]),
}

/// Simplifies a comparison, and puts any constant second.
pub(crate) fn relation(func: &Function, mut cond: Cond, [mut x, mut y]: [Value; 2]) -> Relation {
    loop {
        let integers = !func[x].ty.is_float();
        (cond, [x, y]) = match (func.as_constant(x), func.as_constant(y), func[x].op) {
            (Some(x), Some(y), _) if integers => return Relation::Known(cond.holds(x, y)),
            _ if x == y && integers => return Relation::Known(cond.holds(0, 0)),
            (Some(_), None, _) => (cond.swapped(), [y, x]),
            (_, Some(0), Op::Compare(unordered)) if cond <= Cond::Ge => {
                let operands = func.operands(x);
                let floats = func[operands[0]].ty.is_float();
                let if_nan = floats && cond > Cond::Ne && cond.holds(unordered.into(), 0);
                // Negating as an integer and then as a float keeps the order, and admits NaN.
                (if if_nan { cond.negated(Type::I32).negated(Type::F32) } else { cond }, operands)
            }
            (_, Some(c), Op::Select(inner)) if integers => {
                let [p, q, then, otherwise] = func.operands(x);
                let outcome = |arm| func.as_constant(arm).map(|arm| cond.holds(arm, c));
                match (outcome(then), outcome(otherwise)) {
                    (Some(true), Some(false)) => (inner, [p, q]),
                    (Some(false), Some(true)) => (inner.negated(func[p].ty), [p, q]),
                    (Some(both), Some(_)) => return Relation::Known(both),
                    _ => return Relation::Test(cond, [x, y]),
                }
            }
            _ => return Relation::Test(cond, [x, y]),
        };
    }
}
