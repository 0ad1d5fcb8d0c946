//! Intervals of 32-bit integers.

use crate::{Function, Op, Region, Value, Width};

/// No 32-bit process that has the boot image mapped has room for a longer array.
const MAX_LENGTH: i64 = 0x7fff_0000;

/// The values from `min` to `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    pub const ANY: Self = Self { min: i32::MIN as i64, max: i32::MAX as i64 };
    pub const LENGTH: Self = Self { min: 0, max: MAX_LENGTH };

    /// The interval, unless a result in it could have wrapped.
    pub fn exact(min: i64, max: i64) -> Option<Self> {
        (min >= Self::ANY.min && max <= Self::ANY.max).then_some(Self { min, max })
    }

    pub fn meet(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    pub fn join(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn signed(bits: u8) -> Self {
        Self { min: -1 << (bits - 1), max: (1 << (bits - 1)) - 1 }
    }

    /// The range of an `i32` instruction, given those of its operands.
    pub fn of(func: &Function, value: Value, range: impl Fn(Value) -> Self) -> Self {
        let arg = |index: usize| range(func.args(value)[index]);
        let count = || func.as_constant(func.args(value)[1]).map(|count| count & 31);
        let up_to = |max| Some(Self { min: 0, max });
        let known = match func[value].op {
            Op::Const(c) => Self::exact(c, c),
            Op::Length | Op::LengthOrZero => Some(Self::LENGTH),
            // A string's length and offset lie within its array.
            Op::Load(Region::Fixed, Width::W32, _) => Some(Self::LENGTH),
            Op::Load(_, Width::U8, _) => up_to(0xff),
            Op::Load(_, Width::U16, _) => up_to(0xffff),
            Op::Load(_, Width::I8, _) => Some(Self::signed(8)),
            Op::Load(_, Width::I16, _) => Some(Self::signed(16)),
            Op::Extend(bits) => Some(Self::signed(bits)),
            Op::InstanceOf(_) => up_to(1),
            Op::Clz => up_to(32),
            Op::Add => Self::exact(arg(0).min + arg(1).min, arg(0).max + arg(1).max),
            Op::Sub => Self::exact(arg(0).min - arg(1).max, arg(0).max - arg(1).min),
            Op::Mul if arg(0).min >= 0 && arg(1).min >= 0 => {
                Self::exact(arg(0).min * arg(1).min, arg(0).max * arg(1).max)
            }
            Op::Div if arg(0).min >= 0 && arg(1).min > 0 => up_to(arg(0).max / arg(1).min),
            Op::Rem if arg(0).min >= 0 && arg(1).min >= 0 => up_to((arg(1).max - 1).max(0)),
            Op::And => {
                [arg(0), arg(1)].iter().filter(|r| r.min >= 0).map(|r| r.max).min().and_then(up_to)
            }
            Op::Or | Op::Xor if arg(0).min >= 0 && arg(1).min >= 0 => {
                up_to(((arg(0).max | arg(1).max) as u64 + 1).next_power_of_two() as i64 - 1)
            }
            Op::Shl => count().and_then(|n| Self::exact(arg(0).min << n, arg(0).max << n)),
            Op::Ushr if arg(0).min < 0 => count().and_then(|n| Self::exact(0, 0xffff_ffff >> n)),
            Op::Shr | Op::Ushr => {
                count().and_then(|n| Self::exact(arg(0).min >> n, arg(0).max >> n))
            }
            Op::Select(_) => Some(arg(2).join(arg(3))),
            _ => None,
        };
        known.unwrap_or(Self::ANY)
    }
}

/// Whether `value` is an array's length.
pub(crate) fn is_length(func: &Function, value: Value) -> bool {
    matches!(func[value].op, Op::Length | Op::LengthOrZero)
}

/// Writes an `i32` as a variable, if any, plus a constant. The sum may wrap.
pub(crate) fn split_offset(func: &Function, value: Value) -> (Option<Value>, i32) {
    match (func.as_constant(value), func.matches_constant(value, Op::Add)) {
        (Some(constant), _) => (None, constant as i32),
        (_, Some((base, offset))) => (Some(base), offset as i32),
        _ => (Some(value), 0),
    }
}
