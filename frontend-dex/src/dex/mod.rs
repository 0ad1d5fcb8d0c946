//! A zero-copy reader of dex files, versions 035 to 039.
//!
//! [`DexFile::parse`] checks the structure once. Accessors cannot fail: on a file that was not
//! checked, whatever lies outside it reads as zero or as empty.

mod bytes;
mod class_data;
mod code;
pub(crate) mod debug;
mod decode;
mod disasm;
mod file;
mod flags;
pub(crate) mod header;
mod insn;
pub(crate) mod map;
pub mod names;
mod opcodes;
mod spelling;
mod validate;
mod values;

pub(crate) use bytes::{Cursor, push_sleb, push_uleb, set_u32, u16_at, u32_at};
pub use class_data::{ClassData, EncodedField, EncodedMethod};
pub use code::{ArrayData, CodeItem, Handler, Handlers, SwitchTable, TryItem};
pub use decode::DecodeError;
pub use disasm::Disassembly;
pub use file::{ClassDef, DexFile, FieldRef, MethodRef, Proto, TypeList};
pub use flags::AccessFlags;
pub use insn::{
    Args, BinaryOp, Category, CompareOp, Cond, Insn, InvokeKind, NumType, Reg, UnaryOp, ValueKind,
};
pub use opcodes::opcode_name;
pub use validate::DexError;
pub use values::{StaticValue, StaticValues};

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in its table.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// An index into one file's strings.
    StringIdx,
    /// An index into one file's types.
    TypeIdx,
    /// An index into one file's prototypes.
    ProtoIdx,
    /// An index into one file's field references.
    FieldIdx,
    /// An index into one file's method references.
    MethodIdx,
    /// An index into one file's class definitions.
    ClassDefIdx,
}
