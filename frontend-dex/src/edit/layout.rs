//! Lays an edited dex file out again, so that its map stays true.
//!
//! The format keeps all the items of one kind together, so a longer method pushes every later
//! section back. Most sections move as whole blocks, by a multiple of four bytes so that their
//! items stay aligned, and an offset into one moves with it. Three are different:
//!
//! - The code is new.
//! - The debug info gets its new items in front. Its end is not known without parsing all of it.
//! - The class data is written afresh, since it holds the code's offsets in LEB128 and changes size
//!   with them. For the same reason it is placed after the code, even if it came first.
//!
//! Every other offset in a dex file is a 32-bit word, and is patched once all sections are placed.

use std::borrow::Cow;
use std::ops::Range;

use super::code::{DebugInfo, NewCode};
use crate::dex::map::{ENTRY_SIZE, ItemKind, Section};
use crate::dex::{DexFile, header, push_uleb, set_u32, u32_at};

const PROTO_SIZE: usize = 12;
const PROTO_PARAMETERS: usize = 8;
const CLASS_DEF_SIZE: usize = 32;
/// Where a class definition has the offsets of its interfaces, annotations and static values.
const CLASS_DEF_OFFSETS: [usize; 3] = [12, 20, 28];
const CLASS_DEF_DATA: usize = 24;
const CODE_DEBUG_INFO: usize = 8;

/// A section at its new place.
struct Placed<'a> {
    kind: ItemKind,
    count: u32,
    /// The zeros in front of it.
    padding: usize,
    start: usize,
    /// Items that come before `items`.
    added: Vec<u8>,
    items: Cow<'a, [u8]>,
}

impl Placed<'_> {
    fn end(&self) -> usize {
        self.start + self.added.len() + self.items.len()
    }
}

/// Where the blocks that were kept have gone.
#[derive(Default)]
struct Moves(Vec<Move>);

struct Move {
    from: Range<usize>,
    to: usize,
}

impl Moves {
    /// The new offset of an item. One that was absent, or is gone, gets 0.
    fn relocate(&self, offset: u32) -> u32 {
        let old = offset as usize;
        let block = self.0.iter().find(|block| block.from.contains(&old));
        block.map_or(0, |block| (old - block.from.start + block.to) as u32)
    }

    /// Relocates the offset at `at`, unless that lies outside `items`.
    fn patch(&self, items: &mut [u8], at: usize) {
        if at + 4 <= items.len() {
            set_u32(items, at, self.relocate(u32_at(items, at)));
        }
    }
}

/// The pieces of `file` with other code. The first is the header, which is not yet sealed.
pub(super) fn rebuild<'a>(file: &DexFile<'a>, mut code: NewCode) -> Vec<Cow<'a, [u8]>> {
    let (mut placed, mut moves) = (Vec::<Placed<'a>>::new(), Moves::default());
    let (mut code_start, mut debug_start, mut class_data) = (0, 0, Vec::new());
    for Section { kind, count, range } in in_new_order(file) {
        let end = placed.last().map_or(0, Placed::end);
        let mut section = Placed {
            kind,
            count,
            padding: 0,
            start: end,
            added: Vec::new(),
            items: Cow::default(),
        };
        match kind {
            ItemKind::CODE => {
                section.start = end.next_multiple_of(4);
                section.count = code.debug_info.len() as u32;
                section.items = std::mem::take(&mut code.items).into();
                code_start = section.start;
            }
            ItemKind::CLASS_DATA => {
                let items = section.items.to_mut();
                class_data = write_class_data(items, end, file, &code.offsets, code_start);
                section.count = class_data.iter().filter(|&&offset| offset != 0).count() as u32;
            }
            _ => {
                section.start = end + range.start.wrapping_sub(end) % 4;
                if kind == ItemKind::DEBUG_INFO {
                    section.count = count.wrapping_add(code.added_debug_count);
                    section.added = std::mem::take(&mut code.added_debug_items);
                    debug_start = section.start;
                }
                section.items = file.bytes()[range.clone()].into();
                moves.0.push(Move { from: range, to: section.start + section.added.len() });
            }
        }
        section.padding = section.start - end;
        placed.push(section);
    }

    let (header, map) = (new_header(file, &placed, &moves), new_map(&placed));
    for Placed { kind, count, items, .. } in &mut placed {
        match *kind {
            ItemKind::HEADER => items.to_mut()[..header.len()].copy_from_slice(&header),
            ItemKind::MAP => items.to_mut()[..map.len()].copy_from_slice(&map),
            ItemKind::CLASS_DEF => patch_class_defs(items.to_mut(), &class_data, &moves),
            ItemKind::CODE => {
                for &(item, debug_info) in &code.debug_info {
                    let offset = match debug_info {
                        DebugInfo::Absent => 0,
                        DebugInfo::Original(offset) => moves.relocate(offset),
                        DebugInfo::Added(offset) => debug_start as u32 + offset,
                    };
                    set_u32(items.to_mut(), item as usize + CODE_DEBUG_INFO, offset);
                }
            }
            _ => patch_offsets(*kind, *count, items, &moves),
        }
    }
    let pieces = placed
        .into_iter()
        .flat_map(|section| [vec![0; section.padding].into(), section.added.into(), section.items]);
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// The sections in their old order, except that the class data follows the code.
fn in_new_order(file: &DexFile<'_>) -> Vec<Section> {
    let mut sections = Vec::from_iter(file.sections().expect("the file is valid"));
    let position = |kind| sections.iter().position(|section| section.kind == kind);
    if let (Some(data), Some(code)) = (position(ItemKind::CLASS_DATA), position(ItemKind::CODE))
        && data < code
    {
        sections[data..=code].rotate_left(1);
    }
    sections
}

/// Writes each class's members into a section at `start`. Returns each class's offset, or 0.
fn write_class_data(
    out: &mut Vec<u8>,
    start: usize,
    file: &DexFile<'_>,
    code_offsets: &[u32],
    code_start: usize,
) -> Vec<u32> {
    let mut code_offsets = code_offsets.iter().map(|offset| code_start as u32 + offset);
    let write_class = |def| {
        let old = file.class_def(def).class_data_offset as usize;
        if old == 0 {
            return 0;
        }
        let (data, offset) = (file.class_data(def), start + out.len());
        out.extend(&file.bytes()[old..data.after_fields().position]);
        let mut previous = 0;
        for (method, position) in data.methods().zip(0..) {
            // Indices are differences, which start again at the first virtual method.
            let base = if position == data.direct_methods { 0 } else { previous };
            push_uleb(out, method.method.0.wrapping_sub(base));
            push_uleb(out, method.flags.0);
            let code = match method.code_offset {
                0 => 0,
                _ => code_offsets.next().expect("each method with code has an item"),
            };
            push_uleb(out, code);
            previous = method.method.0;
        }
        offset as u32
    };
    file.class_defs().map(write_class).collect()
}

fn new_header(file: &DexFile<'_>, placed: &[Placed<'_>], moves: &Moves) -> Vec<u8> {
    use header::*;
    let mut bytes = file.bytes()[..SIZE].to_vec();
    for table in [LINK, STRINGS, TYPES, PROTOS, FIELDS, METHODS, CLASS_DEFS] {
        moves.patch(&mut bytes, table + 4);
    }
    moves.patch(&mut bytes, MAP);
    let size = placed.last().map_or(0, Placed::end);
    let first_data = placed.iter().find(|section| section.kind.is_data());
    let data_start = first_data.map_or(size, |section| section.start);
    set_u32(&mut bytes, FILE_SIZE, size as u32);
    set_u32(&mut bytes, DATA, (size - data_start) as u32);
    set_u32(&mut bytes, DATA + 4, data_start as u32);
    bytes
}

/// The map has as many entries as before, so it fits in its old block.
fn new_map(placed: &[Placed<'_>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4 + ENTRY_SIZE * placed.len());
    bytes.extend((placed.len() as u32).to_le_bytes());
    for section in placed {
        let entry = [section.kind.0.into(), section.count, section.start as u32];
        bytes.extend(entry.map(u32::to_le_bytes).as_flattened());
    }
    bytes
}

fn patch_class_defs(items: &mut [u8], class_data: &[u32], moves: &Moves) {
    for (def, &data) in items.as_chunks_mut::<CLASS_DEF_SIZE>().0.iter_mut().zip(class_data) {
        CLASS_DEF_OFFSETS.into_iter().for_each(|at| moves.patch(def, at));
        set_u32(def, CLASS_DEF_DATA, data);
    }
}

/// Relocates the offsets in a section that was kept. Annotations are never validated, so each walk
/// stops at the end of its section.
fn patch_offsets(kind: ItemKind, count: u32, items: &mut Cow<'_, [u8]>, moves: &Moves) {
    let count = count as usize;
    match kind {
        ItemKind::STRING_ID | ItemKind::CALL_SITE_ID => {
            items
                .to_mut()
                .as_chunks_mut::<4>()
                .0
                .iter_mut()
                .take(count)
                .for_each(|id| moves.patch(id, 0));
        }
        ItemKind::PROTO_ID => {
            let protos = items.to_mut().as_chunks_mut::<PROTO_SIZE>().0.iter_mut().take(count);
            protos.for_each(|proto| moves.patch(proto, PROTO_PARAMETERS));
        }
        // A length, then that many offsets.
        ItemKind::ANNOTATION_SET | ItemKind::ANNOTATION_SET_LIST => {
            let mut words = items.to_mut().as_chunks_mut::<4>().0.iter_mut();
            for _ in 0..count {
                let Some(length) = words.next().map(|word| u32_at(word, 0)) else { break };
                words.by_ref().take(length as usize).for_each(|word| moves.patch(word, 0));
            }
        }
        // An offset, three lengths, then pairs of an index and an offset.
        ItemKind::ANNOTATIONS_DIRECTORY => {
            let mut pairs = items.to_mut().as_chunks_mut::<8>().0.iter_mut();
            for _ in 0..count {
                let (Some(first), Some(second)) = (pairs.next(), pairs.next()) else { break };
                moves.patch(first, 0);
                for length in [u32_at(first, 4), u32_at(second, 0), u32_at(second, 4)] {
                    pairs.by_ref().take(length as usize).for_each(|pair| moves.patch(pair, 4));
                }
            }
        }
        _ => {}
    }
}
