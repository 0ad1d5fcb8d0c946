//! The instructions that selection chooses from. Each lists its operands, results first.

use ir::{Blob, Fence, Width};

use crate::machine::{Access, Test};

/// A data-processing operation, numbered as in its 32-bit encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alu {
    And = 0,
    Bic = 1,
    Orr = 2,
    Orn = 3,
    Eor = 4,
    Add = 8,
    Adc = 10,
    Sbc = 11,
    Sub = 13,
    Rsb = 14,
}

/// A kind of shift, numbered as in encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    Lsl,
    Lsr,
    Asr,
    Ror,
}

/// The flexible second operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rhs {
    /// A constant that the instruction can hold.
    Imm(u32),
    /// The next register, shifted by 0 to 31.
    Reg(Shift, u8),
}

impl Rhs {
    pub const PLAIN: Self = Self::Reg(Shift::Lsl, 0);

    pub fn registers(self) -> usize {
        usize::from(!matches!(self, Self::Imm(_)))
    }
}

/// What an instruction may do to the condition flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flags {
    /// Whatever gives the shortest encoding.
    Any,
    Set,
    Keep,
}

/// What is added to a base register to form an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Offset {
    Imm(i32),
    /// The next register, shifted left by 0 to 3.
    Reg(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Sxth,
    Sxtb,
    Uxth,
    Uxtb,
    Rev,
    Clz,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Multiply {
    Plain,
    Add,
    Subtract,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatBinary {
    Add,
    Sub,
    Mul,
    Div,
    /// Adds the rounded product to the result register.
    MulAdd,
    MulSub,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatUnary {
    Move,
    Abs,
    Neg,
    Sqrt,
    /// To the other precision.
    Resize,
    /// From the int in the single-precision source.
    FromInt,
    /// To an int in the single-precision result, towards zero and saturating.
    ToInt,
}

/// A way to set the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compare {
    /// `a, [b]`
    Cmp(Rhs),
    /// `a, [b]`
    Cmn(Rhs),
    /// `a, [b]` Only equality with zero means anything.
    Tst(Rhs),
    /// `a, [b], scratch` The high words of longs whose low words have just been compared.
    High(Rhs),
    /// `a, b`
    Float(Precision),
    /// `a`
    FloatZero(Precision),
}

impl Compare {
    pub fn operands(self) -> usize {
        match self {
            Self::Cmp(rhs) | Self::Cmn(rhs) | Self::Tst(rhs) => 1 + rhs.registers(),
            Self::High(rhs) => 2 + rhs.registers(),
            Self::Float(_) => 2,
            Self::FloatZero(_) => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Inst {
    /// `d, a, [b]`
    Alu(Alu, Rhs, Flags),
    /// `d, [a]`
    Move(Rhs),
    /// `d, [a]`
    Not(Rhs),
    /// `d`
    Const(u32),
    /// `d, a, count`
    Shift(Shift),
    /// `d, a`
    Unary(Unary),
    /// `d, a` Extracts a width of bits from a position.
    Field {
        low: u8,
        width: u8,
        signed: bool,
    },
    /// `d, a, b, [addend]`
    Multiply(Multiply),
    /// `low, high, a, b, [low, high]`
    MultiplyLong {
        signed: bool,
        accumulates: bool,
    },
    /// `d, a, b`
    Divide,
    /// Sets the flags for the instruction after.
    Compare(Compare),
    /// The test's operands, then `d, [then], [otherwise]`.
    Select(Test<Compare>, Rhs, Rhs),
    /// Likewise for float registers.
    FloatSelect(Test<Compare>),

    /// `d, base, [index]`
    Load(Width, Offset),
    /// `value, base, [index]`
    Store(Width, Offset),
    /// `low, high, base`
    LoadPair(i32),
    /// `low, high, base`
    StorePair(i32),
    /// `low, high, address`
    LoadAtomic,
    /// `low, high, address, scratch, scratch`
    StoreAtomic,
    /// `d, base`
    LoadExclusive(i32),
    /// `failed, value, base`
    StoreExclusive(i32),
    /// `failed, low, high, address`
    StoreExclusivePair,
    /// `d, array`
    LengthOrZero,
    Fence(Fence),
    /// `d`
    Address(Blob),

    /// `d, base`
    FloatLoad(Precision, i32),
    /// `value, base`
    FloatStore(Precision, i32),
    /// `value, base, next` Loads or stores, and steps the base past the value.
    FloatStep(Access, Precision),
    /// `d` The constant in VFP's eight-bit form.
    FloatConst(Precision, u8),
    /// `d, a, b, [d]`
    FloatBinary(FloatBinary, Precision),
    /// `d, a` The precision is the source's, except for `FromInt`.
    FloatUnary(FloatUnary, Precision),
    /// `d, low, [high]`
    ToFloat(Precision),
    /// `low, [high], a`
    FromFloat(Precision),
}
