//! The OAT file of `--against`.

use anyhow::ensure;
use frontend_dex::archive::DexEntry;
use oat_writer::{BootImage, OatDex};

use super::column::Source;
use crate::inspect::Inspector;

/// A dex header's magic, checksum and signature. Compilers that edit a dex file leave them alone.
const IDENTITY_SIZE: usize = 32;

/// Opens the file, and pairs its dex files with the input's `entries`. Either side may have more:
/// those entries are dropped, and `notes` says so.
pub fn open<'a>(
    bytes: &'a [u8],
    image: &'a BootImage,
    entries: &mut Vec<DexEntry<'_>>,
    notes: &mut Vec<String>,
) -> anyhow::Result<Source<'a>> {
    let file = Inspector::new(bytes)?.with_image(image);
    let (input_count, held) = (entries.len(), &file.oat.dex_files);
    let mut dex_indices = Vec::new();
    entries.retain(|entry| {
        let is_made_from = |&index: &usize| is_copy(&held[index], entry);
        let found = (0..held.len()).filter(is_made_from).find(|at| !dex_indices.contains(at));
        dex_indices.extend(found);
        found.is_some()
    });
    ensure!(!entries.is_empty(), "it was not made from this input");

    let count = entries.len();
    if count < input_count {
        notes.push(format!(
            "Only {count} of the input's {input_count} dex files are compared: those in the given file."
        ));
    }
    if count < held.len() {
        notes.push(format!(
            "The given file's figures are for {count} of its {} dex files: those in the input.",
            held.len()
        ));
    }
    Ok(Source { file, size: bytes.len(), dex_indices })
}

/// The same dex file has another location checksum in an archive than outside one.
fn is_copy(dex: &OatDex<'_>, entry: &DexEntry<'_>) -> bool {
    dex.location_checksum == entry.location_checksum
        || dex.bytes.get(..IDENTITY_SIZE) == entry.bytes.get(..IDENTITY_SIZE)
}
