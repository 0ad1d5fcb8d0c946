//! The copy of a dex file that an OAT file embeds, and that the runtime interprets and verifies.
//!
//! An edited method gets a new code item at the end of the file, and its class new class data.
//! Nothing else moves, so items that several methods share are safe. The file's map does not list
//! the additions; the runtime never consults it.

use std::iter;

use sha1::{Digest, Sha1};

use crate::dex::debug::{ADVANCE_PC, END, Positions};
use crate::dex::{ClassDefIdx, CodeItem, DexFile, EncodedMethod, Insn, MethodIdx, header, u32_at};
use crate::link::{Class, Method, MethodId};

const NOP: u16 = 0x00;
const MOVE_16: u16 = 0x03;
const MOVE_WIDE_16: u16 = 0x06;
const MOVE_OBJECT_16: u16 = 0x09;
const RETURN_VOID_BARRIER: u8 = 0x73;

/// A change to one method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Adds this many registers, so that its frames may hold more roots. The arguments then arrive
    /// that much higher, and its pcs move by [`pc_shift`].
    Widen(u16),
    /// Makes a constructor end with a store barrier when it is interpreted.
    Barrier,
}

/// Whether a method that is left to the interpreter needs [`Edit::Barrier`].
pub fn needs_barrier(class: &Class, method: &Method) -> bool {
    class.has_final_instance_field && method.flags.is_constructor() && !method.flags.is_static()
}

/// How far [`Edit::Widen`] moves each pc of a verified method, whatever the number of registers;
/// `None` if it cannot take `extra` more.
pub fn pc_shift(file: &DexFile<'_>, method: &Method, extra: u16) -> Option<u32> {
    let code = file.code_item(method.code_offset)?;
    code.registers.checked_add(extra)?;
    let shift =
        argument_moves(file, method.idx, method.flags.is_static(), &code, extra).len() as u32;
    write_tries(&mut Vec::new(), &code, shift).map(|()| shift)
}

/// Whether a compiler changed a dex file that an OAT file records with this checksum.
pub fn was_edited(dex: &[u8], location_checksum: u32) -> bool {
    header::compute_checksum(dex, &[]) != location_checksum
        && crc32fast::hash(dex) != location_checksum
}

/// An edited file, which borrows the bulk of the original.
#[derive(Clone, Debug)]
pub struct Edited<'a> {
    /// Up to the end of the class definitions, unless nothing has changed.
    head: Vec<u8>,
    middle: &'a [u8],
    /// The additions, after any bytes of the original's last, partial word.
    tail: Vec<u8>,
}

impl Edited<'_> {
    /// The bytes, in order.
    pub fn pieces(&self) -> [&[u8]; 3] {
        [&self.head, self.middle, &self.tail]
    }

    /// Where the next addition goes.
    fn end(&self) -> u32 {
        self.pieces().iter().map(|piece| piece.len() as u32).sum()
    }
}

/// The file with at most one edit to each of the given methods of its own.
///
/// # Panics
///
/// If a method is widened for which [`pc_shift`] gives `None`.
pub fn apply<'a>(file: &DexFile<'a>, edits: &[(MethodId, Edit)]) -> Edited<'a> {
    let bytes = file.bytes();
    if edits.is_empty() {
        return Edited { head: Vec::new(), middle: bytes, tail: Vec::new() };
    }
    let (words, rest) = bytes.split_at(bytes.len() & !3);
    let changed = class_def_offset(file, file.class_def_count() as usize).max(header::SIZE);
    let (head, middle) = words.split_at(changed);
    let mut out = Edited { head: head.to_vec(), middle, tail: rest.to_vec() };
    let mut edits = edits.to_vec();
    edits.sort_by_key(|&(method, _)| method);
    for edits in edits.chunk_by(|a, b| a.0.class == b.0.class) {
        let (_, def) = edits[0].0.class.definition().expect("only defined classes have methods");
        let mut methods: Vec<_> = file.class_data(def).methods().collect();
        for &(id, edit) in edits {
            let method = &mut methods[id.position as usize];
            if let Some(code) = file.code_item(method.code_offset) {
                method.code_offset = append_code(&mut out, file, method, &code, edit);
            }
        }
        append_class_data(&mut out, file, def, &methods);
    }
    align(&mut out.tail);
    let size = out.end();
    let data_size = u32_at(bytes, header::DATA_SIZE).wrapping_add(size - bytes.len() as u32);
    patch(&mut out.head, header::FILE_SIZE, size);
    patch(&mut out.head, header::DATA_SIZE, data_size);
    seal_pieces(&mut out.head, &[middle, &out.tail]);
    out
}

/// Brings the signature and checksum in a dex file's header up to date.
pub fn seal(dex: &mut [u8]) {
    seal_pieces(dex, &[]);
}

fn seal_pieces(head: &mut [u8], rest: &[&[u8]]) {
    if let Some((start, signed)) = head.split_at_mut_checked(header::FILE_SIZE) {
        let digest = rest.iter().fold(Sha1::new_with_prefix(signed), Digest::chain_update);
        start[header::SIGNATURE..].copy_from_slice(&digest.finalize());
        patch(head, header::CHECKSUM, header::compute_checksum(head, rest));
    }
}

fn class_def_offset(file: &DexFile<'_>, index: usize) -> usize {
    u32_at(file.bytes(), header::CLASS_DEFS + 4) as usize + 32 * index
}

fn patch(out: &mut [u8], at: usize, value: u32) {
    out[at..at + 4].copy_from_slice(&value.to_le_bytes());
}

fn align(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(4), 0);
}

fn write_uleb(out: &mut Vec<u8>, mut value: u32) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn write_sleb(out: &mut Vec<u8>, mut value: i32) {
    while !(-0x40..0x40).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}

/// Code that copies each argument down to its old register. Its length is even, so that payloads
/// stay aligned.
fn argument_moves(
    file: &DexFile<'_>,
    method: MethodIdx,
    is_static: bool,
    code: &CodeItem<'_>,
    extra: u16,
) -> Vec<u16> {
    let receiver = iter::repeat_n(&b'L', usize::from(!is_static));
    let mut units = Vec::new();
    let mut reg = code.registers - code.ins;
    for letter in receiver.chain(file.method_shorty(method).iter().skip(1)) {
        let (opcode, width) = match letter {
            b'L' => (MOVE_OBJECT_16, 1),
            b'J' | b'D' => (MOVE_WIDE_16, 2),
            _ => (MOVE_16, 1),
        };
        units.extend([opcode, reg, reg + extra]);
        reg += width;
    }
    units.resize(units.len().next_multiple_of(2), NOP);
    units
}

fn append_code(
    edited: &mut Edited<'_>,
    file: &DexFile<'_>,
    method: &EncodedMethod,
    code: &CodeItem<'_>,
    edit: Edit,
) -> u32 {
    let (extra, prefix) = match edit {
        Edit::Widen(extra) => {
            (extra, argument_moves(file, method.method, method.flags.is_static(), code, extra))
        }
        Edit::Barrier => (0, Vec::new()),
    };
    let shift = prefix.len() as u32;
    let debug_info = append_debug_info(edited, file, code, shift);
    align(&mut edited.tail);
    let (offset, out) = (edited.end(), &mut edited.tail);
    let sizes = [code.registers + extra, code.ins, code.outs, code.tries().len() as u16];
    out.extend(sizes.map(u16::to_le_bytes).as_flattened());
    out.extend([debug_info, shift + code.unit_count()].map(u32::to_le_bytes).as_flattened());
    out.extend(prefix.iter().flat_map(|unit| unit.to_le_bytes()));
    let body = out.len();
    out.extend(code.units.as_flattened());
    if edit == Edit::Barrier {
        for (pc, _) in code.insns().filter(|&(_, insn)| insn == Insn::ReturnVoid) {
            out[body + 2 * pc as usize] = RETURN_VOID_BARRIER;
        }
    }
    write_tries(out, code, shift).expect("pc_shift has allowed the edit");
    offset
}

/// Fails if the handlers outgrow the 16 bits in which a try range names them.
fn write_tries(out: &mut Vec<u8>, code: &CodeItem<'_>, shift: u32) -> Option<()> {
    if code.tries().len() == 0 {
        return Some(());
    }
    let (mut lists, mut moved) = (Vec::new(), Vec::new());
    write_uleb(&mut lists, code.handler_lists().len() as u32);
    for (offset, handlers) in code.handler_lists() {
        moved.push((offset, lists.len()));
        let typed = handlers.clone().filter(|handler| handler.ty.is_some()).count() as i32;
        let catches_all = handlers.clone().any(|handler| handler.ty.is_none());
        write_sleb(&mut lists, if catches_all { -typed } else { typed });
        for handler in handlers {
            handler.ty.into_iter().for_each(|ty| write_uleb(&mut lists, ty.0));
            write_uleb(&mut lists, handler.pc + shift);
        }
    }
    align(out);
    for item in code.tries() {
        let list = moved.binary_search_by_key(&item.handlers.into(), |&(old, _)| old).ok()?;
        out.extend((item.start + shift).to_le_bytes());
        out.extend(((item.end - item.start) as u16).to_le_bytes());
        out.extend(u16::try_from(moved[list].1).ok()?.to_le_bytes());
    }
    out.extend(lists);
    Some(())
}

fn append_debug_info(
    edited: &mut Edited<'_>,
    file: &DexFile<'_>,
    code: &CodeItem<'_>,
    shift: u32,
) -> u32 {
    let mut positions = Positions::new(file, code);
    if shift == 0 || positions.cursor.overran() {
        return code.debug_info_offset;
    }
    let opcodes = positions.cursor.position;
    let mut end = opcodes;
    while positions.next().is_some() {
        end = positions.cursor.position;
    }
    if !positions.cursor.overran() {
        end = positions.cursor.position - 1;
    }
    let (copy, out) = (edited.end(), &mut edited.tail);
    out.extend(&file.bytes()[code.debug_info_offset as usize..opcodes]);
    out.push(ADVANCE_PC);
    write_uleb(out, shift);
    out.extend(&file.bytes()[opcodes..end]);
    out.push(END);
    copy
}

fn append_class_data(
    edited: &mut Edited<'_>,
    file: &DexFile<'_>,
    def: ClassDefIdx,
    methods: &[EncodedMethod],
) {
    let (data, offset, out) = (file.class_data(def), edited.end(), &mut edited.tail);
    patch(&mut edited.head, class_def_offset(file, def.index()) + 24, offset);
    out.extend(
        &file.bytes()[file.class_def(def).class_data_offset as usize..data.after_fields().position],
    );
    let (direct, virtuals) = methods.split_at(data.direct_methods as usize);
    for list in [direct, virtuals] {
        let mut previous = 0;
        for method in list {
            write_uleb(out, method.method.0 - previous);
            write_uleb(out, method.flags.0);
            write_uleb(out, method.code_offset);
            previous = method.method.0;
        }
    }
}
