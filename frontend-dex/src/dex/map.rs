//! The map, which divides a file into one section for each kind of item.

use std::ops::Range;

use super::bytes::records;
use super::{DexFile, header, u16_at, u32_at};

/// The bytes in one entry of the map: a kind, two unused bytes, a count and an offset.
pub const ENTRY_SIZE: usize = 12;

/// A kind of item, by its code in the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ItemKind(pub u16);

impl ItemKind {
    pub const HEADER: Self = Self(0);
    pub const STRING_ID: Self = Self(1);
    pub const TYPE_ID: Self = Self(2);
    pub const PROTO_ID: Self = Self(3);
    pub const FIELD_ID: Self = Self(4);
    pub const METHOD_ID: Self = Self(5);
    pub const CLASS_DEF: Self = Self(6);
    pub const CALL_SITE_ID: Self = Self(7);
    pub const METHOD_HANDLE: Self = Self(8);
    pub const MAP: Self = Self(0x1000);
    pub const TYPE_LIST: Self = Self(0x1001);
    pub const ANNOTATION_SET_LIST: Self = Self(0x1002);
    pub const ANNOTATION_SET: Self = Self(0x1003);
    pub const CLASS_DATA: Self = Self(0x2000);
    pub const CODE: Self = Self(0x2001);
    pub const STRING_DATA: Self = Self(0x2002);
    pub const DEBUG_INFO: Self = Self(0x2003);
    pub const ENCODED_ARRAY: Self = Self(0x2005);
    pub const ANNOTATIONS_DIRECTORY: Self = Self(0x2006);

    /// Whether such items belong in the part of the file that the header calls its data.
    pub fn is_data(self) -> bool {
        self.0 >= Self::MAP.0
    }
}

/// All the items of one kind.
#[derive(Clone, Debug)]
pub struct Section {
    pub kind: ItemKind,
    pub count: u32,
    /// From its first item to the next section, or to the end of the file.
    pub range: Range<usize>,
}

impl DexFile<'_> {
    /// The sections in the map's order; `None` if the map does not fit in the file.
    pub(crate) fn sections(&self) -> Option<impl ExactSizeIterator<Item = Section>> {
        let bytes = self.bytes();
        let map = u32_at(bytes, header::MAP) as usize;
        let entries =
            records::<ENTRY_SIZE>(bytes, map.checked_add(4)?, u32_at(bytes, map) as usize)?;
        let start = |entry: &[u8; ENTRY_SIZE]| u32_at(entry, 8) as usize;
        Some(entries.iter().enumerate().map(move |(index, entry)| Section {
            kind: ItemKind(u16_at(entry, 0)),
            count: u32_at(entry, 4),
            range: start(entry)..entries.get(index + 1).map_or(bytes.len(), start),
        }))
    }
}
