//! Lays out the OAT data, which is the same for an app and for the boot class path.
//!
//! It holds the header, the list of dex files, the dex files, the class records, the tables and the
//! code, in that order.

use std::borrow::Cow;

use art_abi::Isa;
use art_abi::code::Thunks;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::classes::ClassLayout;
use super::elf::{self, Wrapped, Wrapper};
use super::text::{self, Binding, Text};
use super::{DexInput, EncodedMethod, LinkError, LinkedOat, MethodInput, SIZE_LIMIT, Sizes};
use crate::bytes::put_words;
use crate::format::{MethodRecord, OatHeader, Target};
use crate::notes::{MethodPlace, NotesWriter};

/// The location's length, its checksum and the dex file's offset.
const DEX_ENTRY_WORDS: usize = 3;

/// All of the OAT data but its header. Offsets count from the start of that header.
pub(super) struct Contents<'a, 'i, T> {
    isa: Isa,
    pub dex_files: &'i [DexInput<'a, T>],
    dex_start: usize,
    /// The offset of each class's record, file after file.
    class_offsets: Vec<u32>,
    pub class_records: Vec<u8>,
    /// The record of each method that has code, in the order of the input.
    pub method_records: Vec<MethodRecord>,
    /// The tables, then padding, then the mark.
    pub tables: Vec<u8>,
    tables_size: usize,
    pub text_start: usize,
    pub text: Text<T>,
    notes: Vec<u8>,
}

/// Lays out and links the methods. `mark`, a multiple of 16 bytes long, goes just before the code.
pub(super) fn lay_out<'a, 'i, G: Thunks>(
    isa: Isa,
    dex_files: &'i [DexInput<'a, G::Name>],
    thunks: &G,
    binding: Binding<'_, G::Name>,
    mark: &[u8],
) -> Result<Contents<'a, 'i, G::Name>, LinkError> {
    if dex_files.iter().any(|dex| dex.location.is_empty()) {
        return Err(LinkError::EmptyLocation);
    }
    let classes: Vec<_> = dex_files.iter().flat_map(|dex| dex.classes).collect();
    let methods = classes.iter().flat_map(|class| &class.methods);
    let methods: Vec<_> = methods.filter_map(MethodInput::compiled).collect();
    let (text, pool) =
        rayon::join(|| text::build(&methods, thunks, binding), || TablePool::new(&methods));
    let (text, mut tables) = (text?, pool.bytes);

    let entry_size =
        |dex: &DexInput<_>| dex.location.len() + 4 * (DEX_ENTRY_WORDS + dex.classes.len());
    let head_size = OatHeader::FIXED_SIZE + dex_files.iter().map(entry_size).sum::<usize>();
    let dex_start = head_size.next_multiple_of(4);
    let classes_start = dex_start + dex_files.iter().map(padded_size).sum::<usize>();
    let class_layout = ClassLayout::new(&classes);
    let tables_start = classes_start + class_layout.size;
    let tables_size = tables.len();
    let mark_start = (tables_start + tables_size).next_multiple_of(16);
    let text_start = mark_start + mark.len();
    if text_start + text.bytes.len() > SIZE_LIMIT {
        return Err(LinkError::FileTooLarge);
    }
    tables.resize(mark_start - tables_start, 0);
    tables.extend(mark);

    let first_entry = text_start as u32 + isa.convention().entry_bias;
    let parts = methods.iter().zip(&text.methods).zip(&pool.offsets);
    let method_records = Vec::from_iter(parts.map(|((method, code), offsets)| {
        let [mapping_offset, vmap_offset, gc_map_offset] =
            offsets.map(|offset| offset.map_or(0, |offset| tables_start as u32 + offset));
        let (code_offset, frame) = (first_entry + code, method.0.frame);
        MethodRecord { code_offset, frame, mapping_offset, vmap_offset, gc_map_offset }
    }));
    Ok(Contents {
        isa,
        dex_files,
        dex_start,
        class_offsets: class_layout.offsets.iter().map(|at| (classes_start + at) as u32).collect(),
        class_records: class_layout.write(method_records.iter().copied()),
        method_records,
        tables,
        tables_size,
        text_start,
        notes: notes(dex_files, &text, text_start, thunks),
        text,
    })
}

fn padded_size<T>(dex: &DexInput<'_, T>) -> usize {
    dex.size().next_multiple_of(4)
}

impl<'a, T> Contents<'a, '_, T> {
    /// The size of the OAT data.
    pub fn size(&self) -> usize {
        self.text_start + self.text.bytes.len()
    }

    /// A header for these contents, without trampolines.
    pub fn header(&self, target: Target, checksum: u32) -> OatHeader<'static> {
        OatHeader {
            version: target.version,
            checksum,
            instruction_set: self.isa as u32,
            dex_count: self.dex_files.len() as u32,
            executable_offset: self.text_start as u32,
            trampolines: Default::default(),
            image_checksum: target.image_checksum,
            image_oat_begin: target.image_oat_begin,
            image_location: &[],
        }
    }

    /// Adds the header and the ELF wrapper, for a file to be mapped at `address`, or anywhere if
    /// that is 0.
    pub fn finish(self, header: &OatHeader<'_>, address: u32) -> LinkedOat<'a> {
        let Wrapper { mut head, tail } = elf::wrap(&Wrapped {
            isa: self.isa,
            address,
            rodata_size: self.text_start,
            text_size: self.text.bytes.len(),
            notes: &self.notes,
        });
        let data_offset = head.len();
        header.write(&mut head);
        let mut class_offsets = self.class_offsets.iter().copied();
        let mut dex_offset = self.dex_start;
        for dex in self.dex_files {
            put_words(&mut head, &[dex.location.len() as u32]);
            head.extend(dex.location.as_bytes());
            put_words(&mut head, &[dex.location_checksum, dex_offset as u32]);
            head.extend(class_offsets.by_ref().take(dex.classes.len()).flat_map(u32::to_le_bytes));
            dex_offset += padded_size(dex);
        }
        head.resize(data_offset + self.dex_start, 0);

        let sizes = Sizes {
            file: data_offset + self.size() + tail.len(),
            dex: self.dex_files.iter().map(DexInput::size).sum(),
            code: self.text.bytes.len(),
            thunks: self.text.thunks.iter().map(|thunk| thunk.code.len()).sum(),
            tables: self.tables_size,
        };
        let mut pieces = vec![Cow::Owned(head)];
        for dex in self.dex_files {
            pieces.extend(dex.pieces.iter().copied().map(Cow::from));
            pieces.push(Cow::from(&[0; 3][..padded_size(dex) - dex.size()]));
        }
        pieces.extend([self.class_records, self.tables, self.text.bytes, tail].map(Cow::from));
        LinkedOat { pieces, sizes, checksum: header.checksum }
    }
}

fn notes<G: Thunks>(
    dex_files: &[DexInput<'_, G::Name>],
    text: &Text<G::Name>,
    text_start: usize,
    thunks: &G,
) -> Vec<u8> {
    let mut notes = NotesWriter::default();
    for thunk in &text.thunks {
        let offset = text_start as u32 + thunk.code.start;
        notes.thunk(offset, thunk.code.len() as u32, thunks.label(thunk.name));
    }
    for (place, method) in places(dex_files) {
        match method {
            MethodInput::NoCode(reason) => notes.reason(place, reason),
            MethodInput::Compiled(method) if !method.0.source_map.is_empty() => {
                notes.source_map(place, &method.0.source_map);
            }
            MethodInput::Compiled(_) | MethodInput::Omitted => {}
        }
    }
    notes.finish()
}

/// Every method and its place, in order.
pub(super) fn places<'i, T>(
    dex_files: &'i [DexInput<'_, T>],
) -> impl Iterator<Item = (MethodPlace, &'i MethodInput<T>)> {
    (0..).zip(dex_files).flat_map(|(dex, input)| {
        (0..).zip(input.classes).flat_map(move |(class, input)| {
            let place = move |position| MethodPlace { dex, class, position };
            (0..).map(place).zip(&input.methods)
        })
    })
}

/// Each distinct table, once.
struct TablePool {
    bytes: Vec<u8>,
    /// For each method, where its three tables lie among the bytes.
    offsets: Vec<[Option<u32>; 3]>,
}

impl TablePool {
    fn new<T>(methods: &[&EncodedMethod<T>]) -> Self {
        let mut bytes = Vec::new();
        let mut seen = FxHashMap::with_capacity_and_hasher(methods.len(), FxBuildHasher);
        let offsets = methods.iter().map(|method| {
            method.0.tables().map(|table| {
                if table.value.is_empty() {
                    return None;
                }
                Some(*seen.entry(table).or_insert_with(|| {
                    bytes.extend_from_slice(table.value);
                    (bytes.len() - table.value.len()) as u32
                }))
            })
        });
        let offsets = offsets.collect();
        Self { bytes, offsets }
    }
}
