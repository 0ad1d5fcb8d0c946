//! Names for dex files, classes and methods that are the same on every thread and in every run.

use crate::dex::ClassDefIdx;

/// One of a [`World`](super::World)'s dex files: the boot class path in order, then the app's
/// class path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DexId(pub u8);

impl DexId {
    /// The position among the world's dex files.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A class definition, a primitive type, or an array of either.
// From the top: 8 bits of dimensions, 8 of dex file, and 16 of definition or descriptor letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(u32);

const PRIMITIVES: u32 = 0xff;
const DIMENSION: u32 = 1 << 24;

impl ClassId {
    pub(super) const MAX_DEX_FILES: usize = PRIMITIVES as usize;

    /// The class that a definition describes, whether or not it links.
    #[inline]
    pub const fn defined(dex: DexId, def: ClassDefIdx) -> Self {
        ClassId((dex.0 as u32) << 16 | def.0 & 0xffff)
    }

    /// The primitive type with this descriptor letter.
    #[inline]
    pub const fn primitive(letter: u8) -> Self {
        ClassId(PRIMITIVES << 16 | letter as u32)
    }

    /// Where it is defined; `None` for arrays and primitives.
    #[inline]
    pub fn definition(self) -> Option<(DexId, ClassDefIdx)> {
        let dex = self.0 >> 16;
        (dex < PRIMITIVES).then_some((DexId(dex as u8), ClassDefIdx(self.0 & 0xffff)))
    }

    /// The descriptor letter of a primitive type.
    #[inline]
    pub fn primitive_letter(self) -> Option<u8> {
        (self.0 >> 16 == PRIMITIVES).then_some(self.0 as u8)
    }

    /// The number of `[` in its descriptor.
    #[inline]
    pub fn dimensions(self) -> usize {
        (self.0 / DIMENSION) as usize
    }

    /// Whether it is an array class.
    #[inline]
    pub fn is_array(self) -> bool {
        self.0 >= DIMENSION
    }

    /// What an array class holds.
    #[inline]
    pub fn component(self) -> Option<ClassId> {
        self.0.checked_sub(DIMENSION).map(ClassId)
    }

    /// What is left without any dimensions.
    #[inline]
    pub fn element(self) -> ClassId {
        ClassId(self.0 % DIMENSION)
    }

    /// The class of arrays of it, unless that has more than 255 dimensions.
    #[inline]
    pub fn array(self) -> Option<ClassId> {
        self.0.checked_add(DIMENSION).map(ClassId)
    }

    /// A number that [`from_bits`](Self::from_bits) turns back.
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        ClassId(bits)
    }
}

/// A declared method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MethodId {
    /// The class that declares it.
    pub class: ClassId,
    /// Its place among that class's direct and then virtual methods, and so in its OAT records.
    pub position: u32,
}
