//! The initial values of static fields.

use super::{ClassDefIdx, Cursor, DexFile, StringIdx, TypeIdx};

/// What a static field holds before its class's initialiser runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StaticValue {
    /// A boolean, byte, char, short or int, extended to 32 bits.
    Int(i32),
    /// A long.
    Long(i64),
    /// A float's bits.
    Float(u32),
    /// A double's bits.
    Double(u64),
    /// An interned string.
    String(StringIdx),
    /// A class object.
    Class(TypeIdx),
    /// Null.
    Null,
    /// A kind that Android 4.4 cannot put in a field. No value follows it.
    Unsupported,
}

/// The values of a class's first static fields, in their order. The remaining fields hold zero.
#[derive(Clone, Debug)]
pub struct StaticValues<'a> {
    pub(super) cursor: Cursor<'a>,
    left: u32,
}

impl<'a> DexFile<'a> {
    /// The initial values of a class's static fields.
    pub fn static_values(&self, def: ClassDefIdx) -> StaticValues<'a> {
        let offset = self.class_def(def).static_values_offset as usize;
        let mut cursor = Cursor::new(if offset == 0 { &[0] } else { self.bytes() }, offset);
        let count = cursor.uleb();
        StaticValues { cursor, left: cursor.clamp(count) }
    }
}

impl Iterator for StaticValues<'_> {
    type Item = StaticValue;

    fn next(&mut self) -> Option<StaticValue> {
        self.left = self.left.checked_sub(1)?;
        let tag = self.cursor.byte();
        let (kind, argument) = (tag & 0x1f, tag >> 5);
        match kind {
            0x1e => return Some(StaticValue::Null),
            0x1f => return Some(StaticValue::Int((argument != 0).into())),
            _ => {}
        }
        // Floats drop their low bytes and integers their high ones, so gather from the top.
        let high =
            (0..=argument).fold(0, |bits, _| bits >> 8 | u64::from(self.cursor.byte()) << 56);
        let missing = 8 * (7 - argument);
        let (signed, unsigned) = (high as i64 >> missing, (high >> missing) as u32);
        Some(match kind {
            0x00 | 0x02 | 0x04 => StaticValue::Int(signed as i32),
            0x03 => StaticValue::Int(unsigned as i32),
            0x06 => StaticValue::Long(signed),
            0x10 => StaticValue::Float((high >> 32) as u32),
            0x11 => StaticValue::Double(high),
            0x17 => StaticValue::String(StringIdx(unsigned)),
            0x18 => StaticValue::Class(TypeIdx(unsigned)),
            _ => {
                self.left = 0;
                StaticValue::Unsupported
            }
        })
    }
}
