//! Java's arithmetic, on values held as their bits.

use std::cmp::Ordering;

use frontend_dex::dex::{BinaryOp, CompareOp, Cond, NumType, UnaryOp};

/// The bits of a number or reference, zero-extended.
pub trait Bits: Copy {
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: $from:ident => $of:expr, $to:ident => $bits:expr;)*) => {$(
        impl Bits for $ty {
            #[inline]
            fn of($from: u64) -> Self {
                $of
            }

            #[inline]
            fn bits(self) -> u64 {
                let $to = self;
                $bits
            }
        }
    )*};
}

bits! {
    u32: b => b as u32, x => x.into();
    i32: b => b as i32, x => (x as u32).into();
    i64: b => b as i64, x => x as u64;
    f32: b => f32::from_bits(b as u32), x => x.to_bits().into();
    f64: b => f64::from_bits(b), x => x.to_bits();
}

/// Two words as one value.
#[inline]
pub fn wide(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Evaluates `$body` with `$t` as the Rust type of `$ty`.
macro_rules! typed {
    ($ty:expr, $t:ident => $body:expr) => {
        match $ty {
            NumType::Int => {
                type $t = i32;
                $body
            }
            NumType::Long => {
                type $t = i64;
                $body
            }
            NumType::Float => {
                type $t = f32;
                $body
            }
            NumType::Double => {
                type $t = f64;
                $body
            }
        }
    };
}

/// Rust's casts saturate and send NaN to 0, as Java's do.
#[inline]
#[allow(clippy::unnecessary_cast, reason = "the macro covers every pair of types")]
pub fn unary(op: UnaryOp, ty: NumType, a: u64) -> u64 {
    match (op, ty) {
        (UnaryOp::Neg, NumType::Int) => i32::of(a).wrapping_neg().bits(),
        (UnaryOp::Neg, NumType::Long) => a.wrapping_neg(),
        (UnaryOp::Neg, NumType::Float) => (-f32::of(a)).bits(),
        (UnaryOp::Neg, NumType::Double) => (-f64::of(a)).bits(),
        (UnaryOp::Not, _) => !a,
        (UnaryOp::Convert(to), _) => {
            typed!(ty, From => typed!(to, To => (From::of(a) as To).bits()))
        }
        (UnaryOp::ToByte, _) => i32::from(a as i8).bits(),
        (UnaryOp::ToChar, _) => (a as u16).into(),
        (UnaryOp::ToShort, _) => i32::from(a as i16).bits(),
    }
}

/// `None` for an integer division by zero.
#[inline]
pub fn binary(op: BinaryOp, ty: NumType, a: u64, b: u64) -> Option<u64> {
    use BinaryOp::*;
    macro_rules! integer {
        ($signed:ty, $unsigned:ty) => {{
            let (a, b) = (<$signed>::of(a), <$signed>::of(b));
            let result = match op {
                Add => a.wrapping_add(b),
                Sub => a.wrapping_sub(b),
                Mul => a.wrapping_mul(b),
                Div | Rem if b == 0 => return None,
                Div => a.wrapping_div(b),
                Rem => a.wrapping_rem(b),
                And => a & b,
                Or => a | b,
                Xor => a ^ b,
                Shl => a.wrapping_shl(b as u32),
                Shr => a.wrapping_shr(b as u32),
                Ushr => (a as $unsigned).wrapping_shr(b as u32) as $signed,
            };
            result.bits()
        }};
    }
    macro_rules! real {
        ($ty:ty) => {{
            let (a, b) = (<$ty>::of(a), <$ty>::of(b));
            let result = match op {
                Add => a + b,
                Sub => a - b,
                Mul => a * b,
                Div => a / b,
                Rem => a % b,
                _ => unreachable!("no opcode applies {op:?} to reals"),
            };
            result.bits()
        }};
    }
    Some(match ty {
        NumType::Int => integer!(i32, u32),
        NumType::Long => integer!(i64, u64),
        NumType::Float => real!(f32),
        NumType::Double => real!(f64),
    })
}

#[inline]
pub fn compare(op: CompareOp, ty: NumType, a: u64, b: u64) -> u64 {
    let unordered = if op == CompareOp::NanLess { Ordering::Less } else { Ordering::Greater };
    (typed!(ty, T => T::of(a).partial_cmp(&T::of(b))).unwrap_or(unordered) as i32).bits()
}

#[inline]
pub fn holds(cond: Cond, a: i32, b: i32) -> bool {
    match cond {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::Lt => a < b,
        Cond::Ge => a >= b,
        Cond::Gt => a > b,
        Cond::Le => a <= b,
    }
}
