//! An app's OAT file, which can be mapped anywhere.

use art_abi::code::Thunks;
use simd_adler32::Adler32;

use super::contents::{Contents, lay_out};
use super::{DexInput, LinkError, LinkedOat};
use crate::format::Target;

/// Lays out and links an OAT file. The result depends only on the arguments, not on threads.
pub fn link<'a, G: Thunks>(
    target: Target,
    dex_files: &[DexInput<'a, G::Name>],
    thunks: &G,
) -> Result<LinkedOat<'a>, LinkError> {
    let contents = lay_out(target.isa, dex_files, thunks, &|_| None, &[])?;
    let header = contents.header(target, checksum(&contents));
    Ok(contents.finish(&header, 0))
}

fn checksum<T>(contents: &Contents<'_, '_, T>) -> u32 {
    let mut adler = Adler32::new();
    for dex in contents.dex_files {
        adler.write(dex.location.as_bytes());
        adler.write(&dex.location_checksum.to_le_bytes());
    }
    for part in [&contents.class_records, &contents.tables, &contents.text.bytes] {
        adler.write(part);
    }
    adler.finish()
}
