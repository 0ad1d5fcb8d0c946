//! Boot methods that are a few operations.

use art_abi::layout::{array, string, thread};

use super::splice::{Outcome, Splice};
use crate::{Builder, Cond, Op, Region, Type, Value, Width};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intrinsic {
    /// One operation on the arguments.
    Plain(Op),
    /// The first argument if it is so related to the second, else the second.
    Pick(Cond),
    IntegerAbs,
    RotateLeft,
    CanonicalBits,
    LongLeadingZeros,
    TrailingZeros,
    LongSwapBytes,
    CharAt,
    StringLength,
    GetClass,
    CurrentThread,
}

/// Looks a method up by its class, name and shorty.
pub(super) fn find([class, name, shorty]: [&[u8]; 3]) -> Option<Intrinsic> {
    use Intrinsic::*;
    Some(match (class.strip_prefix(b"Ljava/lang/")?, name, shorty) {
        (b"Object;", b"<init>", _) => Plain(Op::InitObject),
        (b"Object;", b"getClass", _) => GetClass,
        (b"Object;", b"hashCode", _) | (b"System;", b"identityHashCode", _) => {
            Plain(Op::IdentityHash)
        }
        (b"String;", b"charAt", _) => CharAt,
        (b"String;", b"length", _) => StringLength,
        (b"Thread;", b"currentThread", _) => CurrentThread,
        (b"Math;" | b"StrictMath;", name, shorty) => match (name, shorty) {
            (b"min", b"III" | b"JJJ") => Pick(Cond::Lt),
            (b"max", b"III" | b"JJJ") => Pick(Cond::Gt),
            (b"abs", b"II" | b"JJ") => IntegerAbs,
            (b"abs", _) => Plain(Op::Abs),
            (b"sqrt", _) => Plain(Op::Sqrt),
            _ => return None,
        },
        (b"Float;", b"floatToRawIntBits" | b"intBitsToFloat", _) => Plain(Op::Bitcast),
        (b"Double;", b"doubleToRawLongBits" | b"longBitsToDouble", _) => Plain(Op::Bitcast),
        (b"Float;", b"floatToIntBits", _) | (b"Double;", b"doubleToLongBits", _) => CanonicalBits,
        (b"Integer;", b"numberOfLeadingZeros", _) => Plain(Op::Clz),
        (b"Integer;", b"reverseBytes", _) => Plain(Op::SwapBytes),
        (b"Long;", b"numberOfLeadingZeros", _) => LongLeadingZeros,
        (b"Integer;" | b"Long;", b"numberOfTrailingZeros", _) => TrailingZeros,
        (b"Long;", b"reverseBytes", _) => LongSwapBytes,
        (b"Integer;", b"rotateRight", _) => Plain(Op::Ror),
        (b"Integer;", b"rotateLeft", _) => RotateLeft,
        _ => return None,
    })
}

impl Intrinsic {
    /// Whether the expansion is about as short as a call.
    pub fn is_small(self) -> bool {
        use Intrinsic::*;
        !matches!(self, CharAt | CanonicalBits | LongLeadingZeros | TrailingZeros)
    }

    pub fn expand(self, splice: &mut Splice<'_, '_>) -> Option<Value> {
        let (ty, args) = (splice.result_type(), splice.args.clone());
        let out_of_bounds = (self == Self::CharAt).then(|| splice.fallback(Outcome::Throws));
        let b = &mut *splice.b;
        let result = match self {
            Self::Plain(op) => b.ins(op, ty, &args),
            Self::Pick(cond) => b.select(cond, [args[0], args[1]], args[0], args[1]),
            Self::IntegerAbs => {
                let (zero, negated) = (b.zero_like(args[0]), b.compute(Op::Neg, ty, &args));
                b.select(Cond::Lt, [args[0], zero], negated, args[0])
            }
            Self::RotateLeft => {
                let count = b.compute(Op::Neg, Type::I32, &args[1..]);
                b.binary(Op::Ror, args[0], count)
            }
            Self::CanonicalBits => {
                let nan =
                    if ty == Type::I32 { f32::NAN.to_bits().into() } else { f64::NAN.to_bits() };
                let (nan, bits) = (b.constant(ty, nan as i64), b.bitcast(args[0], ty));
                b.select(Cond::Ne, [args[0]; 2], nan, bits)
            }
            Self::LongLeadingZeros => leading_zeros(b, args[0]),
            Self::TrailingZeros => {
                // Only the trailing zeros are set in both of these.
                let (below, inverse) =
                    (b.immediate(Op::Sub, args[0], 1), b.immediate(Op::Xor, args[0], -1));
                let ones = b.binary(Op::And, below, inverse);
                let (bits, others) = (32 * b[ones].ty.words() as i32, leading_zeros(b, ones));
                let bits = b.int(bits);
                b.binary(Op::Sub, bits, others)
            }
            Self::LongSwapBytes => {
                let [low, high] =
                    halves(b, args[0]).map(|half| b.compute(Op::SwapBytes, Type::I32, &[half]));
                b.compute(Op::Pair, ty, &[high, low])
            }
            Self::CharAt => {
                let count = b.load(Region::Fixed, Type::I32, args[0], string::COUNT);
                b.exit_if(Cond::Uge, [args[1], count], out_of_bounds?);
                let chars = b.load(Region::Fixed, Type::Ref, args[0], string::VALUE);
                let start = b.load(Region::Fixed, Type::I32, args[0], string::OFFSET);
                let index = b.binary(Op::Add, start, args[1]);
                b.ins(Op::Load(Region::Fixed, Width::U16, array::DATA), ty, &[chars, index])
            }
            Self::StringLength => b.load(Region::Fixed, ty, args[0], string::COUNT),
            Self::GetClass => b.ins(Op::ClassOf, ty, &args),
            Self::CurrentThread => b.ins(Op::LoadThread(Width::W32, thread::PEER), ty, &[]),
        };
        (ty != Type::Void).then_some(result)
    }
}

fn halves(b: &mut Builder<'_>, long: Value) -> [Value; 2] {
    [Op::Low, Op::High].map(|op| b.compute(op, Type::I32, &[long]))
}

/// The leading zeros of an int or a long.
fn leading_zeros(b: &mut Builder<'_>, value: Value) -> Value {
    if b[value].ty == Type::I32 {
        return b.compute(Op::Clz, Type::I32, &[value]);
    }
    let ([low, high], zero) = (halves(b, value), b.int(0));
    let [in_low, in_high] = [low, high].map(|half| leading_zeros(b, half));
    let past_high = b.immediate(Op::Add, in_low, 32);
    b.select(Cond::Eq, [high, zero], past_high, in_high)
}
