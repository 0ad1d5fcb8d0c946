//! Rewrites a file's code items, with an edit to some of them.

use std::iter;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::dex::debug::{ADVANCE_PC, END, Positions};
use crate::dex::map::ItemKind;
use crate::dex::{CodeItem, DexFile, EncodedMethod, Insn, MethodIdx, push_sleb, push_uleb};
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

/// The code section of the edited file. Offsets count from its start.
#[derive(Default)]
pub(super) struct NewCode {
    pub items: Vec<u8>,
    /// The item of each method that has one, in the order of the classes and their methods.
    pub offsets: Vec<u32>,
    /// Each item's offset, and the debug info that it is to point to.
    pub debug_info: Vec<(u32, DebugInfo)>,
    /// The debug info of the methods whose pcs have moved.
    pub added_debug_items: Vec<u8>,
    pub added_debug_count: u32,
}

#[derive(Clone, Copy)]
pub(super) enum DebugInfo {
    Absent,
    /// At this offset in the original file.
    Original(u32),
    /// At this offset in [`NewCode::added_debug_items`].
    Added(u32),
}

/// Copies every method's code, and makes the `edits`. Methods that shared an item still do, unless
/// they are edited.
pub(super) fn rewrite(file: &DexFile<'_>, edits: &[(MethodId, Edit)]) -> NewCode {
    let edits = FxHashMap::from_iter(edits.iter().map(|&(method, edit)| {
        let (_, def) = method.class.definition().expect("only defined classes have methods");
        ((def, method.position), edit)
    }));
    let range_of = |kind| {
        let section = file.sections().into_iter().flatten().find(|section| section.kind == kind);
        section.map_or(0..0, |section| section.range)
    };
    let items = Vec::with_capacity(range_of(ItemKind::CODE).len() + 64 * edits.len());
    let mut writer = Writer {
        file,
        debug_section: range_of(ItemKind::DEBUG_INFO),
        out: NewCode { items, ..NewCode::default() },
    };
    let mut copies = FxHashMap::default();
    for def in file.class_defs() {
        for (method, position) in file.class_data(def).methods().zip(0..) {
            let Some(code) = file.code_item(method.code_offset) else { continue };
            let offset = match edits.get(&(def, position)) {
                Some(&edit) => writer.edit(&method, &code, edit),
                None => {
                    *copies.entry(method.code_offset).or_insert_with(|| writer.copy(&method, &code))
                }
            };
            writer.out.offsets.push(offset);
        }
    }
    writer.out
}

struct Writer<'f> {
    file: &'f DexFile<'f>,
    debug_section: Range<usize>,
    out: NewCode,
}

impl Writer<'_> {
    /// Starts the item for `code`, whose pcs move by `shift`, and returns its offset.
    fn start_item(&mut self, code: &CodeItem<'_>, shift: u32) -> u32 {
        align(&mut self.out.items);
        let (offset, debug_info) = (self.out.items.len() as u32, self.debug_info(code, shift));
        self.out.debug_info.push((offset, debug_info));
        offset
    }

    fn copy(&mut self, method: &EncodedMethod, code: &CodeItem<'_>) -> u32 {
        let offset = self.start_item(code, 0);
        self.out.items.extend(&self.file.bytes()[method.code_offset as usize..][..code.size()]);
        offset
    }

    fn edit(&mut self, method: &EncodedMethod, code: &CodeItem<'_>, edit: Edit) -> u32 {
        let (extra, prefix) = match edit {
            Edit::Widen(extra) => {
                let is_static = method.flags.is_static();
                (extra, argument_moves(self.file, method.method, is_static, code, extra))
            }
            Edit::Barrier => (0, Vec::new()),
        };
        let shift = prefix.len() as u32;
        let (offset, out) = (self.start_item(code, shift), &mut self.out.items);
        let sizes = [code.registers + extra, code.ins, code.outs, code.tries().len() as u16];
        out.extend(sizes.map(u16::to_le_bytes).as_flattened());
        // The debug info's offset is filled in when its section has a place.
        out.extend([0, shift + code.unit_count()].map(u32::to_le_bytes).as_flattened());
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

    /// The debug info for `code` once its pcs have moved by `shift`: a copy of the original, whose
    /// state machine first advances by that much.
    fn debug_info(&mut self, code: &CodeItem<'_>, shift: u32) -> DebugInfo {
        let start = code.debug_info_offset as usize;
        // The runtime does not check this offset, and packers point it anywhere.
        if !self.debug_section.contains(&start) {
            return DebugInfo::Absent;
        }
        if shift == 0 {
            return DebugInfo::Original(code.debug_info_offset);
        }
        let mut positions = Positions::new(self.file, code);
        if positions.cursor.overran() {
            return DebugInfo::Absent;
        }
        // The copy ends before the item's `END`, or else after its last whole position.
        let opcodes = positions.cursor.position;
        let mut end = opcodes;
        while positions.next().is_some() {
            end = positions.cursor.position;
        }
        if !positions.cursor.overran() {
            end = positions.cursor.position - 1;
        }
        let out = &mut self.out.added_debug_items;
        let offset = out.len() as u32;
        out.extend(&self.file.bytes()[start..opcodes]);
        out.push(ADVANCE_PC);
        push_uleb(out, shift);
        out.extend(&self.file.bytes()[opcodes..end]);
        out.push(END);
        self.out.added_debug_count += 1;
        DebugInfo::Added(offset)
    }
}

fn align(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(4), 0);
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

/// Fails if the handlers outgrow the 16 bits in which a try range names them.
fn write_tries(out: &mut Vec<u8>, code: &CodeItem<'_>, shift: u32) -> Option<()> {
    if code.tries().len() == 0 {
        return Some(());
    }
    let (mut lists, mut moved) = (Vec::new(), Vec::new());
    push_uleb(&mut lists, code.handler_lists().len() as u32);
    for (offset, handlers) in code.handler_lists() {
        moved.push((offset, lists.len()));
        let typed = handlers.clone().filter(|handler| handler.ty.is_some()).count() as i32;
        let catches_all = handlers.clone().any(|handler| handler.ty.is_none());
        push_sleb(&mut lists, if catches_all { -typed } else { typed });
        for handler in handlers {
            handler.ty.into_iter().for_each(|ty| push_uleb(&mut lists, ty.0));
            push_uleb(&mut lists, handler.pc + shift);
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
