//! The instructions that selection chooses from. Each lists its operands, results first. A result
//! that is followed by `a` shares its register.

use ir::{Blob, Cond, Type, Width};

/// An arithmetic operation, numbered as in encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alu {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

/// A kind of shift, numbered as in encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

/// An operation with one explicit operand, numbered as in encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Not = 2,
    Neg = 3,
    Mul = 4,
    Imul = 5,
    Idiv = 7,
}

/// A scalar SSE operation, by its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Load = 0x10,
    Store = 0x11,
    FromInt = 0x2a,
    Truncate = 0x2c,
    Sqrt = 0x51,
    Add = 0x58,
    Mul = 0x59,
    /// To the other precision.
    Resize = 0x5a,
    Sub = 0x5c,
    Div = 0x5e,
}

/// Where an instruction finds a value, which tells how many of its operands that takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// The next operand, in a register or its spill slot.
    Operand,
    Imm(i32),
    /// Memory at the next operand plus an offset.
    Base(i32),
    /// Likewise, plus the operand after that, shifted left.
    Indexed(i32, u8),
    Absolute(i32),
    Thread(i32),
}

/// What to prefer where the shortest form is not the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Size,
    Speed,
}

/// A way to set the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compare {
    Cmp(Mode, Mode),
    /// Only equality with zero means anything.
    Test(Mode, Mode),
    /// `a, b` Only equality, `Gt`, `Ge` and their negations can be tested.
    Float(Type, Mode),
    /// The instructions before have set them.
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Inst {
    /// `d`
    Const {
        value: i32,
        goal: Goal,
    },
    /// `d, source` Extends from the width.
    Load(Width, Mode),
    /// `value, destination`
    Store(Width, Mode, Mode),
    /// `d, address`
    Lea(Mode),
    /// `d, a, b`
    Alu(Alu, Mode),
    /// `d, a, b` The low words of longs, which leave the carry for the high ones.
    AluLow(Alu, Mode),
    /// `value, destination` Works on memory in place.
    Update(Alu, Mode, Mode),
    /// `d, a`
    Unary(Unary),
    /// `d, a, [ecx]`
    Shift(Shift, Option<u8>),
    /// `d, a, b`
    Multiply(Mode),
    /// `d, source`
    MultiplyBy(Mode, i32),
    /// `eax, edx, eax, b`
    MultiplyLong(Unary, Mode),
    /// `eax, edx, eax, b` A divisor that may be -1 is `guarded`, since that can trap.
    Divide {
        guarded: bool,
    },
    /// `d, source`
    LeadingZeros,
    /// `d, a`
    SwapBytes,
    /// Sets the flags for the instruction after.
    Compare(Compare),
    /// `d, a, b` Takes `b` if the flags show that values of the type were so related.
    MoveIf(Cond, Type),
    /// `d, a, b` Likewise for float registers.
    FloatMoveIf(Cond, Type),
    /// `d` Likewise 1 or 0, in a register that has a byte form.
    SetIf(Cond, Type),

    /// `d, a` Dirties the card of an object.
    MarkCard,
    /// `object`
    MarkCardByStub,
    /// `eax, base, eax, new`, or for a long `eax, base, eax, edx, ebx, ecx, edx`. Yields 0 if it has
    /// replaced the old value.
    CompareExchange(Type, i32),
    /// `d, a`
    LengthOrZero,
    Fence,
    /// `d`
    Address(Blob),

    /// `d`
    FloatZero,
    /// `d, source` The type is that of the source, or for `FromInt` of the result.
    FloatUnary(Scalar, Type, Mode),
    /// `d, a, b`
    FloatBinary(Scalar, Type, Mode),
    /// `value, destination`
    FloatStore(Type, Mode),
    /// `d, source` Flips the sign, or else clears it.
    Sign {
        ty: Type,
        flips: bool,
    },
    /// `d, source` Into the low word.
    ToFloat(Mode),
    /// `d, a` Moves the low word up, and clears it.
    ToHighWord,
    /// `d, a, high` Joins the low words of two registers.
    Join,
    /// `d, source` From the low word.
    FromFloat,
    /// `d, source` Copies the high word down.
    FromHighWord,
    /// `d, low, high`
    FromLong(Type),
    /// `[low], high, scratch, source` Java's conversion from the first type to the second.
    ToInteger(Type, Type),
}
