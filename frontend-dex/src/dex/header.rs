//! Where the header keeps its fields. Each table has two: its length, and then its offset.

use super::u32_at;

pub const MAGIC: &[u8] = b"dex\n";
pub const VERSION: usize = 4;
pub const CHECKSUM: usize = 8;
pub const SIGNATURE: usize = 12;
pub const FILE_SIZE: usize = 32;
pub const HEADER_SIZE: usize = 36;
pub const ENDIAN_TAG: usize = 40;
pub const LINK: usize = 44;
pub const MAP: usize = 52;
pub const STRINGS: usize = 56;
pub const TYPES: usize = 64;
pub const PROTOS: usize = 72;
pub const FIELDS: usize = 80;
pub const METHODS: usize = 88;
pub const CLASS_DEFS: usize = 96;
pub const DATA: usize = 104;
pub const SIZE: usize = 112;

/// The Adler-32 that a header should hold, if its file is `start` and then `rest`.
pub fn compute_checksum(start: &[u8], rest: &[&[u8]]) -> u32 {
    let mut adler = simd_adler32::Adler32::new();
    adler.write(start.get(SIGNATURE..).unwrap_or_default());
    rest.iter().for_each(|piece| adler.write(piece));
    adler.finish()
}

/// The Adler-32 that it does hold.
pub fn stored_checksum(dex: &[u8]) -> u32 {
    u32_at(dex, CHECKSUM)
}
