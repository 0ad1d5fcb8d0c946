//! Chooses the dex files of an input, and unpacks them within limits.

use std::borrow::Cow;

use art_abi::file::{FileKind, Wanted, WrongFile};

use super::zip::{Archive, Entry};
use super::{DexEntry, InputError};
use crate::dex::header;

/// The most bytes that one dex file may have. A 32-bit machine is taken for a phone.
pub const MAX_DEX_BYTES: u64 = if cfg!(target_pointer_width = "32") { 64 << 20 } else { 256 << 20 };
/// The most bytes that all the dex files of an archive may have.
pub const MAX_TOTAL_BYTES: u64 = 4 * MAX_DEX_BYTES;
/// Real dex deflates about threefold. An archive may hold this many times its own size of it...
const MAX_EXPANSION: u64 = 100;
/// ...or this many bytes, however small it is.
const FREE_BYTES: u64 = 32 << 20;
/// The most dex files that are read from an archive.
pub const MAX_DEX_FILES: usize = 1000;

/// The only entry that the runtime loads by itself.
const MAIN_DEX: &str = "classes.dex";

/// The dex files of an input.
#[derive(Debug)]
pub struct Contents<'a> {
    /// The input itself if it is a dex file, or else each `classesN.dex` in it, in order of N.
    /// There is at least one.
    pub dex_files: Vec<DexEntry<'a>>,
    /// Why further `classesN.dex` were left out. The runtime never opens those, so an app may keep
    /// anything in them.
    pub skipped: Vec<InputError>,
}

/// Reads a dex file or an archive.
pub fn contents(input: &[u8]) -> Result<Contents<'_>, InputError> {
    read(input, |name| dex_number(name).is_some())
}

/// The dex files of [`contents`], without a word of what was skipped.
pub fn dex_files(input: &[u8]) -> Result<Vec<DexEntry<'_>>, InputError> {
    Ok(contents(input)?.dex_files)
}

/// The one dex file that the runtime takes from an input.
pub fn main_dex(input: &[u8]) -> Result<DexEntry<'_>, InputError> {
    Ok(read(input, |name| name == MAIN_DEX.as_bytes())?.dex_files.swap_remove(0))
}

/// The entry called `name`, if the input is an archive that has one.
pub fn read_file<'a>(input: &'a [u8], name: &str) -> Result<Option<Cow<'a, [u8]>>, InputError> {
    if FileKind::of(input) == FileKind::Dex {
        return Ok(None);
    }
    let archive = open(input)?;
    let entries = archive.entries(|entry| entry == name.as_bytes())?;
    entries.first().map(|entry| Budget::new(input).unpack(&archive, entry)).transpose()
}

fn read(input: &[u8], wanted: impl Fn(&[u8]) -> bool) -> Result<Contents<'_>, InputError> {
    if FileKind::of(input) == FileKind::Dex {
        within("the size in bytes", input.len() as u64, MAX_DEX_BYTES)?;
        let dex = DexEntry::new(None, input.into(), header::stored_checksum(input));
        return Ok(Contents { dex_files: vec![dex], skipped: Vec::new() });
    }
    let archive = open(input)?;
    let mut entries = archive.entries(wanted)?;
    // The sort is stable, so the first of each name stays, as it does in the runtime.
    entries.sort_by_key(|entry| dex_number(entry.name()));
    entries.dedup_by_key(|entry| dex_number(entry.name()));
    if entries.is_empty() {
        return Err(InputError::no_dex(|suffix| {
            let found = archive.entries(|name| name.ends_with(suffix.as_bytes()));
            found.is_ok_and(|found| !found.is_empty())
        }));
    }

    let mut contents = Contents { dex_files: Vec::new(), skipped: Vec::new() };
    let mut budget = Budget::new(input);
    for entry in entries.iter().take(MAX_DEX_FILES) {
        match unpack_dex(&archive, entry, &mut budget) {
            Ok(dex) => contents.dex_files.push(dex),
            Err(error) if contents.dex_files.is_empty() => return Err(error),
            Err(error) => contents.skipped.push(error),
        }
    }
    let excess = within("the number of dex files", entries.len() as u64, MAX_DEX_FILES as u64);
    contents.skipped.extend(excess.err());
    Ok(contents)
}

fn open(input: &[u8]) -> Result<Archive<'_>, InputError> {
    let found = FileKind::of(input);
    let wrong = WrongFile { found, wanted: Wanted::Bytecode };
    match found {
        FileKind::Archive => Archive::open(input),
        // An archive is read from its end, and may have a script in front of it.
        FileKind::Unknown => Archive::open(input).map_err(|_| wrong.into()),
        _ => Err(wrong.into()),
    }
}

/// The N of `classesN.dex`, spelt as Android spells it.
fn dex_number(name: &[u8]) -> Option<u32> {
    match str::from_utf8(name.strip_prefix(b"classes")?.strip_suffix(b".dex")?).ok()? {
        "" => Some(1),
        digits => digits.parse().ok().filter(|&n: &u32| n > 1 && n.to_string() == digits),
    }
}

fn unpack_dex<'a>(
    archive: &Archive<'a>,
    entry: &Entry<'_>,
    budget: &mut Budget,
) -> Result<DexEntry<'a>, InputError> {
    let name = String::from_utf8_lossy(entry.name()).into_owned();
    let bytes = budget.unpack(archive, entry)?;
    if FileKind::of(&bytes) != FileKind::Dex {
        return Err(InputError::NotDex(name));
    }
    Ok(DexEntry::new(Some(name), bytes, entry.crc32()))
}

/// Keeps what is unpacked from one archive in proportion to its size.
struct Budget {
    spent: u64,
    limit: u64,
}

impl Budget {
    fn new(archive: &[u8]) -> Self {
        let limit = (MAX_EXPANSION * archive.len() as u64).clamp(FREE_BYTES, MAX_TOTAL_BYTES);
        Self { spent: 0, limit }
    }

    fn unpack<'a>(
        &mut self,
        archive: &Archive<'a>,
        entry: &Entry<'_>,
    ) -> Result<Cow<'a, [u8]>, InputError> {
        let name = String::from_utf8_lossy(entry.name());
        within(&format!("the size in bytes of {name}"), entry.size(), MAX_DEX_BYTES)?;
        let total = self.spent + entry.size();
        within(&format!("with {name}, the archive's unpacked size in bytes"), total, self.limit)?;
        self.spent = total;
        archive.unpack(entry)
    }
}

fn within(what: &str, size: u64, limit: u64) -> Result<(), InputError> {
    if size > limit {
        return Err(InputError::TooLarge { what: what.into(), size, limit });
    }
    Ok(())
}
