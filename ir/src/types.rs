//! The types of values, and the ways to compare them.

use crate::text::token_enum;

token_enum! {
    /// What a value is. Booleans, bytes, chars and shorts are extended to `I32`.
    pub enum Type {
        /// No value.
        Void = "void",
        /// A 32-bit integer, or an address that the collector does not trace.
        I32 = "i32",
        /// A 64-bit integer.
        I64 = "i64",
        /// A single-precision float.
        F32 = "f32",
        /// A double-precision float.
        F64 = "f64",
        /// Null, or the start of an object.
        Ref = "ref",
    }

    /// A relation between two values. On floats the signed orders are false for NaN, and the
    /// unsigned ones true.
    pub enum Cond {
        /// Equal.
        Eq = "eq",
        /// Not equal.
        Ne = "ne",
        /// Signed less.
        Lt = "lt",
        /// Signed less or equal.
        Le = "le",
        /// Signed greater.
        Gt = "gt",
        /// Signed greater or equal.
        Ge = "ge",
        /// Unsigned less.
        Ult = "ult",
        /// Unsigned less or equal.
        Ule = "ule",
        /// Unsigned greater.
        Ugt = "ugt",
        /// Unsigned greater or equal.
        Uge = "uge",
    }
}

impl Type {
    /// How many 32-bit words a value takes.
    pub fn words(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::I32 | Self::F32 | Self::Ref => 1,
            Self::I64 | Self::F64 => 2,
        }
    }

    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The integer type with a float type's bits; any other type itself.
    pub fn as_bits(self) -> Self {
        match self {
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            other => other,
        }
    }
}

impl Cond {
    /// The relation with its operands exchanged.
    pub fn swapped(self) -> Self {
        use Cond::*;
        match self {
            Eq | Ne => self,
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            Ult => Ugt,
            Ule => Uge,
            Ugt => Ult,
            Uge => Ule,
        }
    }

    /// The relation that holds between values of type `ty` exactly when this one does not.
    pub fn negated(self, ty: Type) -> Self {
        use Cond::*;
        let (integer, float) = match self {
            Eq => (Ne, Ne),
            Ne => (Eq, Eq),
            Lt => (Ge, Uge),
            Le => (Gt, Ugt),
            Gt => (Le, Ule),
            Ge => (Lt, Ult),
            Ult => (Uge, Ge),
            Ule => (Ugt, Gt),
            Ugt => (Ule, Le),
            Uge => (Ult, Lt),
        };
        if ty.is_float() { float } else { integer }
    }

    /// Evaluates the relation on sign-extended integers.
    pub fn holds(self, a: i64, b: i64) -> bool {
        use Cond::*;
        let (ua, ub) = (a as u64, b as u64);
        match self {
            Eq => a == b,
            Ne => a != b,
            Lt => a < b,
            Le => a <= b,
            Gt => a > b,
            Ge => a >= b,
            Ult => ua < ub,
            Ule => ua <= ub,
            Ugt => ua > ub,
            Uge => ua >= ub,
        }
    }
}
