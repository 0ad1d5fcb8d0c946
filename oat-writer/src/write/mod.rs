//! Links compiled methods into an OAT file.
//!
//! The OAT data holds the header, the list of dex files, the dex files, the class records, the
//! tables and the code, in that order.

mod elf;
mod method;
mod output;
mod text;

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use art_abi::ClassStatus;
use art_abi::code::Thunks;
use rustc_hash::{FxBuildHasher, FxHashMap};
use simd_adler32::Adler32;

pub use self::method::EncodedMethod;
pub use self::output::StagedFile;
use crate::bytes::put_words;
use crate::format::{MethodRecord, OatHeader, Target};
use crate::notes::{MethodPlace, NotesWriter};

/// No 32-bit process could map more, and below it no offset overflows.
const SIZE_LIMIT: usize = 1 << 30;

/// Why compiled code does not fit the format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    /// A method's roots do not fit a GC map.
    #[error("a GC map holds at most 65535 safepoints and 65528 registers")]
    GcMapTooLarge,
    /// A method is too large to call a thunk.
    #[error("a method of {size} bytes cannot reach its thunks")]
    OutOfReach {
        /// The size of its code.
        size: usize,
    },
    /// The file could not be loaded.
    #[error("the OAT file would be larger than 1 GiB")]
    FileTooLarge,
    /// The runtime rejects a file with such a location.
    #[error("a dex location cannot be empty")]
    EmptyLocation,
}

/// A dex file and what was made of it. `T` names thunks.
#[derive(Clone, Debug)]
pub struct DexInput<'a, T> {
    /// The path under which the runtime will look for it.
    pub location: &'a str,
    /// The zip CRC-32 of the original `classes.dex`, or a bare dex file's own checksum.
    pub location_checksum: u32,
    /// The dex file, after any edits, in pieces.
    pub pieces: Vec<&'a [u8]>,
    /// One entry for each class definition, in order.
    pub classes: &'a [ClassInput<T>],
}

impl<T> DexInput<'_, T> {
    fn size(&self) -> usize {
        self.pieces.iter().map(|piece| piece.len()).sum()
    }
}

/// A class definition and what was made of it.
#[derive(Clone, Debug)]
pub struct ClassInput<T> {
    /// How far the runtime may trust the class.
    pub status: ClassStatus,
    /// One entry for each encoded method: the direct ones, then the virtual ones.
    pub methods: Vec<MethodInput<T>>,
}

impl<T> ClassInput<T> {
    /// Keeps the methods' source maps out of any file that is linked from now on.
    pub fn forget_source_maps(&mut self) {
        for method in &mut self.methods {
            if let MethodInput::Compiled(method) = method {
                method.source_map = Box::default();
            }
        }
    }
}

/// What was made of one method.
#[derive(Clone, Debug)]
pub enum MethodInput<T> {
    /// Machine code.
    Compiled(EncodedMethod<T>),
    /// Nothing, for this reason. It may be empty where the dex file shows why, as for an abstract
    /// method.
    NoCode(Cow<'static, str>),
}

impl<T> MethodInput<T> {
    fn compiled(&self) -> Option<&EncodedMethod<T>> {
        match self {
            Self::Compiled(method) => Some(method),
            Self::NoCode(_) => None,
        }
    }
}

/// Where the bytes of a linked file go. Shared bytes count once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    /// The whole file.
    pub file: usize,
    /// The dex files.
    pub dex: usize,
    /// Everything executable: methods, their size words, thunks and padding.
    pub code: usize,
    /// The thunks among that.
    pub thunks: usize,
    /// The three kinds of table.
    pub tables: usize,
}

/// A finished OAT file, in pieces so that the dex files are not copied.
#[derive(Debug)]
pub struct LinkedOat<'a> {
    pieces: Vec<Cow<'a, [u8]>>,
    /// Where the bytes go.
    pub sizes: Sizes,
    /// The header's checksum, which a boot image repeats.
    pub checksum: u32,
}

impl LinkedOat<'_> {
    /// Writes the file to `out`, such as a file that the caller was handed open.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        self.pieces.iter().try_for_each(|piece| out.write_all(piece))
    }

    /// The file's bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        self.pieces.concat()
    }

    /// Writes the file in full, but leaves it without a name. Stage several before committing any.
    pub fn stage(&self, path: &Path) -> io::Result<StagedFile> {
        let mut file = StagedFile::create(path)?;
        self.write_to(&mut file)?;
        Ok(file)
    }
}

/// Lays out and links an OAT file. The result depends only on the arguments, not on threads.
pub fn link<'a, G: Thunks>(
    target: Target,
    dex_files: &[DexInput<'a, G::Name>],
    thunks: &G,
) -> Result<LinkedOat<'a>, LinkError> {
    if dex_files.iter().any(|dex| dex.location.is_empty()) {
        return Err(LinkError::EmptyLocation);
    }
    let classes: Vec<_> = dex_files.iter().flat_map(|dex| dex.classes).collect();
    let methods = classes.iter().flat_map(|class| &class.methods);
    let methods: Vec<_> = methods.filter_map(MethodInput::compiled).collect();
    let (text, (mut tables, table_offsets)) =
        rayon::join(|| text::build(&methods, thunks), || pool_tables(&methods));
    let text = text?;

    let list_size = |dex: &DexInput<_>| 12 + dex.location.len() + 4 * dex.classes.len();
    let head_size = OatHeader::FIXED_SIZE + dex_files.iter().map(list_size).sum::<usize>();
    let dex_start = head_size.next_multiple_of(4);
    let padded_size = |dex: &DexInput<_>| dex.size().next_multiple_of(4);
    let classes_start = dex_start + dex_files.iter().map(padded_size).sum::<usize>();
    let class_layout = ClassLayout::new(&classes);
    let tables_start = classes_start + class_layout.size;
    let tables_size = tables.len();
    let text_start = (tables_start + tables_size).next_multiple_of(16);
    if text_start + text.bytes.len() > SIZE_LIMIT {
        return Err(LinkError::FileTooLarge);
    }
    tables.resize(text_start - tables_start, 0);

    let ((records, checksum), notes) = rayon::join(
        || {
            let entry = text_start as u32 + target.isa.convention().entry_bias;
            let parts = methods.iter().zip(&text.methods).zip(&table_offsets);
            let records = class_layout.write(parts.map(|((method, code), offsets)| {
                let [mapping_offset, vmap_offset, gc_map_offset] =
                    offsets.map(|offset| offset.map_or(0, |offset| tables_start as u32 + offset));
                let (code_offset, frame) = (entry + code, method.frame);
                MethodRecord { code_offset, frame, mapping_offset, vmap_offset, gc_map_offset }
            }));
            let checksum = checksum(dex_files, [&records, &tables, &text.bytes]);
            (records, checksum)
        },
        || notes(dex_files, &text, text_start as u32),
    );

    let [mut head, tail] = elf::wrap(target.isa, text_start, text.bytes.len(), &notes);
    OatHeader {
        version: target.version,
        checksum,
        instruction_set: target.isa as u32,
        dex_count: dex_files.len() as u32,
        executable_offset: text_start as u32,
        trampolines: [0; 7],
        image_checksum: target.image_checksum,
        image_oat_begin: target.image_oat_begin,
        image_location: &[],
    }
    .write(&mut head);
    let mut class_offsets = class_layout.offsets.iter().map(|at| (classes_start + at) as u32);
    let mut dex_offset = dex_start;
    for dex in dex_files {
        put_words(&mut head, &[dex.location.len() as u32]);
        head.extend(dex.location.as_bytes());
        put_words(&mut head, &[dex.location_checksum, dex_offset as u32]);
        head.extend(class_offsets.by_ref().take(dex.classes.len()).flat_map(u32::to_le_bytes));
        dex_offset += padded_size(dex);
    }
    head.resize(elf::DATA_OFFSET + dex_start, 0);

    let sizes = Sizes {
        file: elf::DATA_OFFSET + text_start + text.bytes.len() + tail.len(),
        dex: dex_files.iter().map(DexInput::size).sum(),
        code: text.bytes.len(),
        thunks: text.thunks.iter().map(|(_, range)| range.len()).sum(),
        tables: tables_size,
    };
    let mut pieces = vec![Cow::Owned(head)];
    for dex in dex_files {
        pieces.extend(dex.pieces.iter().copied().map(Cow::from));
        pieces.push(Cow::from(&[0; 3][..padded_size(dex) - dex.size()]));
    }
    pieces.extend([records, tables, text.bytes, tail].map(Cow::from));
    Ok(LinkedOat { pieces, sizes, checksum })
}

/// Stores each distinct table once, and returns where each method's three lie.
fn pool_tables<T>(methods: &[&EncodedMethod<T>]) -> (Vec<u8>, Vec<[Option<u32>; 3]>) {
    let mut pool = Vec::new();
    let mut seen = FxHashMap::with_capacity_and_hasher(methods.len(), FxBuildHasher);
    let offsets = methods.iter().map(|method| {
        method.tables().map(|table| {
            (!table.value.is_empty()).then(|| {
                *seen.entry(table).or_insert_with(|| {
                    pool.extend_from_slice(table.value);
                    (pool.len() - table.value.len()) as u32
                })
            })
        })
    });
    let offsets = offsets.collect();
    (pool, offsets)
}

/// Where the class records lie. Classes without any code, such as interfaces, differ only in
/// status and length, so those of one status all use the record of the longest.
struct ClassLayout<'a, T> {
    /// The classes whose records are written, in order.
    written: Vec<&'a ClassInput<T>>,
    /// The offset of every class's record.
    offsets: Vec<usize>,
    size: usize,
}

impl<'a, T> ClassLayout<'a, T> {
    fn new(classes: &[&'a ClassInput<T>]) -> Self {
        let has_code = |class: &ClassInput<T>| class.methods.iter().any(|m| m.compiled().is_some());
        let mut longest = FxHashMap::default();
        for (index, class) in classes.iter().enumerate().filter(|(_, class)| !has_code(class)) {
            let longest = longest.entry(class.status).or_insert(index);
            if class.methods.len() > classes[*longest].methods.len() {
                *longest = index;
            }
        }
        let owner = |index: usize| {
            if has_code(classes[index]) { index } else { longest[&classes[index].status] }
        };
        let mut layout = Self { written: Vec::new(), offsets: vec![0; classes.len()], size: 0 };
        for index in (0..classes.len()).filter(|&index| owner(index) == index) {
            layout.written.push(classes[index]);
            layout.offsets[index] = layout.size;
            layout.size += 4 + classes[index].methods.len() * MethodRecord::SIZE;
        }
        for index in 0..classes.len() {
            layout.offsets[index] = layout.offsets[owner(index)];
        }
        layout
    }

    /// `compiled` yields the record of each method that has code.
    fn write(&self, mut compiled: impl Iterator<Item = MethodRecord>) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.size);
        for class in &self.written {
            put_words(&mut out, &[class.status as u32]);
            for method in &class.methods {
                let record = method.compiled().and_then(|_| compiled.next());
                record.unwrap_or(MethodRecord::NO_CODE).write(&mut out);
            }
        }
        out
    }
}

fn checksum<T>(dex_files: &[DexInput<'_, T>], parts: [&[u8]; 3]) -> u32 {
    let mut adler = Adler32::new();
    for dex in dex_files {
        adler.write(dex.location.as_bytes());
        adler.write(&dex.location_checksum.to_le_bytes());
    }
    parts.into_iter().for_each(|part| adler.write(part));
    adler.finish()
}

fn notes<T: std::fmt::Display>(
    dex_files: &[DexInput<'_, T>],
    text: &text::Text<T>,
    text_start: u32,
) -> Vec<u8> {
    let mut notes = NotesWriter::default();
    for (name, range) in &text.thunks {
        notes.thunk(text_start + range.start, range.len() as u32, name);
    }
    for (dex, input) in (0..).zip(dex_files) {
        for (class, input) in (0..).zip(input.classes) {
            for (position, method) in (0..).zip(&input.methods) {
                let place = MethodPlace { dex, class, position };
                match method {
                    MethodInput::NoCode(reason) if !reason.is_empty() => {
                        notes.reason(place, reason)
                    }
                    MethodInput::Compiled(method) if !method.source_map.is_empty() => {
                        notes.source_map(place, &method.source_map);
                    }
                    _ => {}
                }
            }
        }
    }
    notes.finish()
}
