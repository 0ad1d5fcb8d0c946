//! What loads and stores touch.

use std::fmt;
use std::ops::BitOr;

use crate::text::{Expected, Lexer, Token, token_enum};
use crate::{ClassId, Type};

token_enum! {
    /// A kind of memory. Accesses to different regions never overlap.
    pub enum Region {
        /// The fields that one class declares.
        Field(class: ClassId) = "field",
        /// Array elements. Those of different sizes do not overlap, nor do references and numbers.
        Element = "element",
        /// A word of an object that never changes, such as an array's length.
        Fixed = "fixed",
        /// Like `Fixed`, and what it refers to is never collected: classes, methods, their tables.
        Meta = "meta",
        /// A dex cache slot: it may change, and what it refers to is never collected.
        Cache = "cache",
        /// Memory that passes leave alone.
        Raw = "raw",
        /// Like `Raw`, and accessed in one piece even when 64 bits wide.
        Atomic = "atomic",
    }

    /// The size of an access, and how a load extends it.
    pub enum Width {
        /// A signed byte.
        I8 = "i8",
        /// An unsigned byte.
        U8 = "u8",
        /// A signed half word.
        I16 = "i16",
        /// An unsigned half word.
        U16 = "u16",
        /// Four bytes.
        W32 = "w32",
        /// Eight bytes.
        W64 = "w64",
    }

    /// A place in or next to the function's frame.
    pub enum Slot {
        /// The home of an argument word. Word 0 is the caller's own `Method*`.
        Incoming(word: u16) = "incoming",
        /// Room for one value that a handler needs.
        Local(index: u32) = "local",
        /// Where the runtime's lock dump looks for a dex register. It starts as null, and is a
        /// root throughout.
        Monitor(register: u16) = "monitor",
        /// Where the runtime looks for a dex register of a debuggable function.
        Register(register: u16) = "register",
    }

    /// Which accesses a fence keeps in order.
    pub enum Fence {
        /// Earlier loads before all later accesses.
        Acquire = "acquire",
        /// All earlier accesses before later stores.
        Release = "release",
        /// Both of those.
        AcquireRelease = "acquire_release",
        /// Earlier stores before later stores, as a constructor needs for final fields.
        Publish = "publish",
        /// Everything.
        Full = "full",
    }
}

impl Width {
    /// The width of a whole value of type `ty`.
    pub fn of(ty: Type) -> Self {
        if ty.words() == 2 { Self::W64 } else { Self::W32 }
    }

    /// The base-2 logarithm of the size in bytes.
    pub fn shift(self) -> u8 {
        match self {
            Self::I8 | Self::U8 => 0,
            Self::I16 | Self::U16 => 1,
            Self::W32 => 2,
            Self::W64 => 3,
        }
    }

    /// The width of the same size that does not extend a sign.
    pub fn unsigned(self) -> Self {
        match self {
            Self::I8 => Self::U8,
            Self::I16 => Self::U16,
            other => other,
        }
    }

    /// The offset of the first element in an array of this width.
    pub fn array_data(self) -> i32 {
        use art_abi::layout::array;
        if self == Self::W64 { array::WIDE_DATA } else { array::DATA }
    }
}

impl Region {
    /// Whether every load from one address yields the same value.
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Fixed | Self::Meta)
    }

    /// Whether this is ordinary Java memory, which passes may reason about.
    pub fn is_heap(self) -> bool {
        matches!(self, Self::Field(_) | Self::Element)
    }
}

/// A coarse set of heap locations: a bit for the elements of each size, and one for the fields
/// whose offsets agree modulo 28 words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AliasSet(u32);

impl AliasSet {
    /// No location.
    pub const NONE: Self = Self(0);
    /// The elements of every array.
    pub const ELEMENTS: Self = Self(0b1111);
    /// The whole heap.
    pub const ALL: Self = Self(u32::MAX);

    /// The least set that holds what an access may touch.
    pub fn of(region: Region, width: Width, offset: i32) -> Self {
        match region {
            Region::Element => Self(1 << width.shift()),
            _ => Self(16 << (offset as u32 / 4 % 28)),
        }
    }

    /// Whether the two sets share a location.
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for AliasSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Token for AliasSet {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ALL { f.write_str("all") } else { self.0.write(f) }
    }

    fn read(lexer: &mut Lexer<'_>) -> Result<Self, Expected> {
        lexer.parse_word(Expected::Kind("`all` or a mask"), |word| match word {
            "all" => Some(Self::ALL),
            bits => u32::read(&mut Lexer(bits)).ok().map(Self),
        })
    }
}
