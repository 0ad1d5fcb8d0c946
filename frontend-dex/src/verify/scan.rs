//! Decodes a method, makes the checks that need no types, and finds its basic blocks.
//!
//! These checks hold for unreachable code too. One sweep decodes each instruction and marks the pcs
//! where instructions and blocks start. Branch targets, try ranges and handlers are then checked
//! against the marks, and add their own. Last, the marks cut the instructions into blocks.

use std::fmt::Display;
use std::ops::Range;

use super::checker::{Checked, stop};
use super::{Analysis, Block, Catch, Fact, Severity};
use crate::dex::{CodeItem, DexFile, Insn, TypeIdx, opcode_name};

const GOTO_32: u8 = 0x2a;
/// A table may be shared by many switches, but all together may have this many cases a code unit.
const MAX_CASES_PER_UNIT: usize = 16;

const STARTS_INSN: u8 = 1;
const STARTS_BLOCK: u8 = 2;
const IS_TARGET: u8 = 4;

#[derive(Default)]
pub(super) struct Scratch {
    /// For each pc and the end.
    marks: Vec<u8>,
    /// For each pc that starts a block. The rest is stale.
    block_at: Vec<u32>,
    /// In order of pc.
    jumps: Vec<Jump>,
    /// In order of offset.
    lists: Vec<HandlerList>,
    /// The places of all the catches, in order of their handlers.
    pub by_handler: Vec<u32>,
}

/// A branch, or one case of a switch.
#[derive(Clone, Copy)]
struct Jump {
    pc: u32,
    target: u32,
}

struct HandlerList {
    /// What a try range names it by.
    offset: usize,
    /// Its place in [`Analysis::catches`].
    catches: Range<u32>,
}

#[cold]
fn reject(pc: u32, message: impl Display) -> Checked {
    Err(stop(pc, Severity::Hard, message))
}

/// What to do with a quickened instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quickened {
    /// Leave its method to the device.
    Refuse,
    /// List it in the shape of its original, for `restore` to complete.
    Keep,
}

pub(super) fn scan(
    file: &DexFile<'_>,
    code: &CodeItem<'_>,
    quickened: Quickened,
    analysis: &mut Analysis,
    scratch: &mut Scratch,
) -> Checked {
    if code.units.is_empty() {
        return reject(0, "the method has no instructions");
    }
    scratch.marks.clear();
    scratch.marks.resize(code.units.len() + 1, 0);
    scratch.marks[0] = STARTS_BLOCK | IS_TARGET;
    scratch.jumps.clear();
    let mut pc = 0;
    while pc < code.unit_count() {
        let (insn, width) = code.decode(pc).map_err(|error| stop(pc, Severity::Hard, error))?;
        let kept = if quickened == Quickened::Keep { code.quickened(pc) } else { None };
        let insn = kept.unwrap_or(insn);
        check_registers(code, pc, &insn)?;
        let ends_block =
            kept.is_none() && check_operands(file, code, pc, &insn, &mut scratch.jumps)?;
        analysis.insns.push(insn);
        analysis.pcs.push(pc);
        scratch.marks[pc as usize] |= STARTS_INSN;
        pc += width;
        scratch.marks[pc as usize] = if ends_block { STARTS_BLOCK } else { 0 };
    }
    analysis.facts.resize(analysis.insns.len(), Fact::None);
    for &Jump { pc, target } in &scratch.jumps {
        mark(&mut scratch.marks, pc, target, STARTS_BLOCK | IS_TARGET, "it jumps to")?;
    }
    mark_tries(code, analysis, scratch)?;
    find_blocks(analysis, scratch);
    connect_blocks(code, analysis, scratch);
    Ok(())
}

/// Sets `bits` on `target`, which the instruction at `pc` needs to be the start of another.
#[inline]
fn mark(marks: &mut [u8], pc: u32, target: u32, bits: u8, what: &str) -> Checked {
    match marks.get_mut(target as usize) {
        Some(mark) if *mark & STARTS_INSN != 0 => *mark |= bits,
        _ => reject(pc, format_args!("{what} {target:#06x}, where no instruction starts"))?,
    }
    Ok(())
}

#[inline]
fn check_registers(code: &CodeItem<'_>, pc: u32, insn: &Insn) -> Checked {
    let mut needed = insn.written().map_or(0, |(reg, wide)| u32::from(reg) + 1 + u32::from(wide));
    insn.for_each_read(|reg, wide| needed = needed.max(u32::from(reg) + 1 + u32::from(wide)));
    if needed > code.registers.into() {
        let (reg, count) = (needed - 1, code.registers);
        return reject(pc, format_args!("it uses v{reg}, but the method has {count} registers"));
    }
    Ok(())
}

/// Returns whether the instruction ends a block.
#[inline]
fn check_operands(
    file: &DexFile<'_>,
    code: &CodeItem<'_>,
    pc: u32,
    insn: &Insn,
    jumps: &mut Vec<Jump>,
) -> Checked<bool> {
    let index = |index: u32, count: u32, what: &str| {
        if index >= count {
            return reject(pc, format_args!("it names {what} {index}, but the file has {count}"));
        }
        Ok(())
    };
    let creates = |ty: TypeIdx, letter: u8, what: &str| {
        index(ty.0, file.type_count(), "type")?;
        if file.descriptor(ty).first() != Some(&letter) {
            return reject(pc, format_args!("{} is not {what}", file.java_type(ty)));
        }
        Ok(())
    };
    match *insn {
        Insn::ConstString { string, .. } => index(string.0, file.string_count(), "string")?,
        Insn::ConstClass { ty, .. }
        | Insn::CheckCast { ty, .. }
        | Insn::InstanceOf { ty, .. }
        | Insn::FilledNewArray { ty, .. } => index(ty.0, file.type_count(), "type")?,
        Insn::NewInstance { ty, .. } => creates(ty, b'L', "a class")?,
        Insn::NewArray { ty, .. } => creates(ty, b'[', "an array type")?,
        Insn::FieldGet { field, .. } | Insn::FieldPut { field, .. } => {
            index(field.0, file.field_count(), "field")?;
        }
        Insn::Invoke { method, .. } => {
            index(method.0, file.method_count(), "method")?;
            index(file.method(method).proto.0, file.proto_count(), "prototype")?;
        }
        Insn::FillArrayData { payload, .. } if code.array_data(payload).is_none() => {
            reject(pc, format_args!("there is no whole, aligned array data at {payload:#06x}"))?;
        }
        Insn::Goto { target } | Insn::If { target, .. } => {
            if target == pc && code.unit(pc) as u8 != GOTO_32 {
                reject(pc, "only goto/32 may jump to itself")?;
            }
            jumps.push(Jump { pc, target });
            return Ok(true);
        }
        Insn::Switch { packed, payload, .. } => {
            check_switch(code, pc, packed, payload, jumps)?;
            return Ok(true);
        }
        Insn::Unsupported { opcode } => {
            let name = opcode_name(opcode);
            let (severity, problem) = match opcode {
                _ if code.quickened(pc).is_some() => {
                    (Severity::Doubt, "is quickened for one device")
                }
                0xfa.. if file.version() > 35 => (Severity::Doubt, "is newer than Android 4.4"),
                _ => (Severity::Hard, "is no instruction of dex 035"),
            };
            return Err(stop(pc, severity, format_args!("{name} {problem}")));
        }
        _ => {}
    }
    Ok(!insn.falls_through())
}

fn check_switch(
    code: &CodeItem<'_>,
    pc: u32,
    packed: bool,
    payload: u32,
    jumps: &mut Vec<Jump>,
) -> Checked {
    // The device wants something after the table's first two units, even if it is empty.
    let table = code.switch_table(pc, payload, packed).filter(|_| payload + 2 < code.unit_count());
    let Some(table) = table else {
        return reject(
            pc,
            format_args!("there is no whole, aligned switch table at {payload:#06x}"),
        );
    };
    if !packed && !table.cases().is_sorted_by(|a, b| a.0 < b.0) {
        return reject(pc, "the switch's keys do not ascend");
    }
    jumps.extend(table.cases().map(|(_, target)| Jump { pc, target }));
    if jumps.len() / MAX_CASES_PER_UNIT > code.units.len() {
        return Err(stop(pc, Severity::Doubt, "too many switches share their tables"));
    }
    Ok(())
}

fn mark_tries(code: &CodeItem<'_>, analysis: &mut Analysis, scratch: &mut Scratch) -> Checked {
    let Scratch { marks, lists, .. } = scratch;
    lists.clear();
    if code.tries().len() == 0 {
        return Ok(());
    }
    for item in code.tries() {
        if item.start >= item.end {
            return reject(0, format_args!("the try range at {:#06x} is empty", item.start));
        }
        mark(marks, 0, item.start, STARTS_BLOCK, "a try range starts at")?;
        // A range may end inside an instruction, which it then covers.
        let after = marks.iter_mut().skip(item.end as usize).find(|mark| **mark & STARTS_INSN != 0);
        if let Some(mark) = after {
            *mark |= STARTS_BLOCK;
        }
    }
    for (offset, handlers) in code.handler_lists() {
        let start = analysis.catches.len() as u32;
        for handler in handlers {
            mark(marks, 0, handler.pc, STARTS_BLOCK | IS_TARGET, "a handler starts at")?;
            analysis.catches.push(Catch { ty: handler.ty, pc: handler.pc, block: 0 });
        }
        lists.push(HandlerList { offset, catches: start..analysis.catches.len() as u32 });
    }
    Ok(())
}

fn find_blocks(analysis: &mut Analysis, scratch: &mut Scratch) {
    let Scratch { marks, block_at, .. } = scratch;
    block_at.resize(block_at.len().max(marks.len()), 0);
    let end = analysis.pcs.len() as u32;
    for (&pc, index) in analysis.pcs.iter().zip(0..) {
        let mark = marks[pc as usize];
        if mark & STARTS_BLOCK != 0 {
            if let Some(previous) = analysis.blocks.last_mut() {
                previous.insns.end = index;
            }
            block_at[pc as usize] = analysis.blocks.len() as u32;
            analysis.blocks.push(Block {
                insns: index..end,
                successors: 0..0,
                catches: 0..0,
                entry: None,
                locks: 0,
                is_target: mark & IS_TARGET != 0,
            });
        }
    }
}

fn connect_blocks(code: &CodeItem<'_>, analysis: &mut Analysis, scratch: &mut Scratch) {
    let Analysis { insns, pcs, blocks, successors, catches, .. } = analysis;
    let Scratch { block_at, jumps, lists, by_handler, .. } = scratch;
    let mut jumps = jumps.iter().peekable();
    for (block, next) in blocks.iter_mut().zip(1..) {
        let range = block.insns();
        let (start, last) = (successors.len() as u32, range.end - 1);
        while let Some(jump) = jumps.next_if(|jump| jump.pc == pcs[last]) {
            successors.push(block_at[jump.target as usize]);
        }
        if insns[last].falls_through() && range.end < insns.len() {
            successors.push(next);
        }
        block.successors = start..successors.len() as u32;
        if let Some(item) = code.try_at(pcs[range.start])
            && insns[range].iter().any(Insn::can_throw)
            && let Ok(list) = lists.binary_search_by_key(&item.handlers.into(), |list| list.offset)
        {
            block.catches = lists[list].catches.clone();
        }
    }
    catches.iter_mut().for_each(|catch| catch.block = block_at[catch.pc as usize]);
    by_handler.clear();
    by_handler.extend(0..catches.len() as u32);
    by_handler.sort_unstable_by_key(|&i| (catches[i as usize].pc, i));
}
