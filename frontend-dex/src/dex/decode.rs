//! From code units to [`Insn`], in two steps: the opcode's *format* says where its operands lie, and
//! the opcode then gives them a meaning. Related opcodes are numbered in runs, so the distance from
//! a run's first opcode indexes a table of kinds or operators.

use std::ops::RangeInclusive;

use super::code::{ARRAY_DATA, PACKED_SWITCH, SPARSE_SWITCH};
use super::opcodes::Format;
use super::{
    Args, BinaryOp, Category, CodeItem, CompareOp, Cond, FieldIdx, Insn, InvokeKind, MethodIdx,
    NumType, Reg, StringIdx, TypeIdx, UnaryOp, ValueKind,
};

/// The opcodes that the stock compiler quickens to, and the original of each: `iget` and `iput` for
/// a word, a pair and a reference, then `invoke-virtual` and its range form.
const QUICKENED: RangeInclusive<u8> = 0xe3..=0xea;
const UNQUICKENED: [u8; 8] = [0x52, 0x53, 0x54, IPUT, 0x5a, 0x5b, 0x6e, 0x74];
const IPUT: u8 = 0x59;

/// Why code units are no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The method ends inside it.
    #[error("the instruction runs past the end of the method")]
    Truncated,
    /// It claims more than the five arguments that its encoding holds.
    #[error("a list of registers cannot have more than five")]
    TooManyArguments,
}

/// An instruction's fields, before they are given a meaning.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    pub opcode: u8,
    pub width: u32,
    pub regs: [Reg; 3],
    /// A literal, an index or a branch offset.
    pub value: i64,
    pub args: Args,
}

impl CodeItem<'_> {
    #[inline(always)]
    pub(super) fn operands(&self, pc: u32) -> Result<Operands, DecodeError> {
        use Format::*;
        let rest = self.units.get(pc as usize..).unwrap_or_default();
        let unit = |i: usize| rest.get(i).map_or(0, |&unit| u16::from_le_bytes(unit));
        let short = || i64::from(unit(1) as i16);
        let word = |i| u32::from(unit(i)) | u32::from(unit(i + 1)) << 16;
        let first = unit(0);
        let (opcode, aa) = (first as u8, first >> 8);
        let (a, b) = (aa & 15, aa >> 4);
        let mut args = Args::default();
        let format = Format::of(opcode);
        let mut width = format.width().into();
        let (regs, value) = match format {
            F10x => {
                width = match first {
                    PACKED_SWITCH => 4 + 2 * u64::from(unit(1)),
                    SPARSE_SWITCH => 2 + 4 * u64::from(unit(1)),
                    ARRAY_DATA => 4 + (u64::from(unit(1)) * u64::from(word(2))).div_ceil(2),
                    _ => width,
                };
                ([aa, 0, 0], 0)
            }
            F12x => ([a, b, 0], 0),
            F11n => ([a, 0, 0], (first as i16 >> 12).into()),
            F11x => ([aa, 0, 0], 0),
            F10t => ([0; 3], (aa as i8).into()),
            F20t | F21t | F21s => ([aa, 0, 0], short()),
            F22x => ([aa, unit(1), 0], 0),
            F21h => ([aa, 0, 0], short() << if opcode == 0x15 { 16 } else { 48 }),
            F21c => ([aa, 0, 0], unit(1).into()),
            F23x => ([aa, unit(1) & 255, unit(1) >> 8], 0),
            F22b => ([aa, unit(1) & 255, 0], short() >> 8),
            F22t | F22s => ([a, b, 0], short()),
            F22c => ([a, b, 0], unit(1).into()),
            F32x => ([unit(1), unit(2), 0], 0),
            F30t | F31i | F31t => ([aa, 0, 0], (word(1) as i32).into()),
            F31c => ([aa, 0, 0], word(1).into()),
            F35c | F45cc if b > 5 => return Err(DecodeError::TooManyArguments),
            F35c | F45cc => {
                args = Args::list(unit(2), a as u8, b as u8);
                ([0; 3], unit(1).into())
            }
            F3rc | F4rcc => {
                args = Args::range(unit(2), aa as u8);
                ([0; 3], unit(1).into())
            }
            F51l => ([aa, 0, 0], i64::from(word(1)) | i64::from(word(3)) << 32),
        };
        if width > rest.len() as u64 {
            return Err(DecodeError::Truncated);
        }
        Ok(Operands { opcode, width: width as u32, regs, value, args })
    }

    /// The instruction at `pc`, and its length in code units.
    #[inline(always)]
    pub fn decode(&self, pc: u32) -> Result<(Insn, u32), DecodeError> {
        let operands = self.operands(pc)?;
        Ok((meaning(operands, pc), operands.width))
    }

    /// The quickened instruction at `pc`, if there is one, in the shape of its original. It holds a
    /// field's offset or a vtable slot where that had an index.
    pub(crate) fn quickened(&self, pc: u32) -> Option<Insn> {
        if !QUICKENED.contains(&(self.unit(pc) as u8)) {
            return None;
        }
        let opcode = self.unquickened_opcode(pc, None);
        Some(meaning(Operands { opcode, ..self.operands(pc).ok()? }, pc))
    }

    /// The opcode that the quickened one at `pc` stands for. Stores of all narrow types share one,
    /// so only the `field`'s kind tells those apart.
    pub(crate) fn unquickened_opcode(&self, pc: u32, field: Option<ValueKind>) -> u8 {
        let opcode = UNQUICKENED[usize::from(self.unit(pc) as u8 - QUICKENED.start())];
        match (opcode, field) {
            (IPUT, Some(ValueKind::Boolean)) => 0x5c,
            (IPUT, Some(ValueKind::Byte)) => 0x5d,
            (IPUT, Some(ValueKind::Char)) => 0x5e,
            (IPUT, Some(ValueKind::Short)) => 0x5f,
            _ => opcode,
        }
    }

    /// The instruction at `pc`, which decodes, as if it had another opcode and index.
    pub(crate) fn decode_as(&self, pc: u32, opcode: u8, index: u16) -> Insn {
        let operands = self.operands(pc).expect("it has been decoded before");
        meaning(Operands { opcode, value: index.into(), ..operands }, pc)
    }

    /// Each instruction and payload with its pc, up to the first that cannot be decoded.
    pub fn insns(&self) -> impl Iterator<Item = (u32, Insn)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let pc = next;
            let (insn, width) = self.decode(pc).ok()?;
            next += width;
            Some((pc, insn))
        })
    }

    /// Like [`Self::insns`], but quickly passes over all that do not call, create, lock or branch.
    pub(crate) fn events(&self) -> impl Iterator<Item = (u32, Insn)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            while let width @ 1.. = QUIET_WIDTHS[usize::from(self.units.get(next as usize)?[0])] {
                next += u32::from(width);
            }
            let pc = next;
            let (insn, width) = self.decode(pc).ok()?;
            next += width;
            Some((pc, insn))
        })
    }
}

/// Whether an opcode calls, creates, locks or does not simply go on.
const fn is_eventful(opcode: u8) -> bool {
    matches!(opcode, 0x00 | 0x0e..=0x11 | 0x1d | 0x22..=0x25 | 0x27..=0x2c | 0x32..=0x3d | 0x6e..=0x78)
}

/// The length of each instruction that is not eventful, and else 0.
static QUIET_WIDTHS: [u8; 256] = {
    let (mut widths, mut opcode) = ([0; 256], 0);
    while opcode < widths.len() {
        if !is_eventful(opcode as u8) {
            widths[opcode] = Format::classify(opcode as u8).width();
        }
        opcode += 1;
    }
    widths
};

const CATEGORIES: [Category; 3] = [Category::Single, Category::Wide, Category::Object];
const CONDS: [Cond; 6] = [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Ge, Cond::Gt, Cond::Le];
const KINDS: [ValueKind; 7] = {
    use ValueKind::*;
    [Single, Wide, Object, Boolean, Byte, Char, Short]
};
const INVOKES: [InvokeKind; 5] = {
    use InvokeKind::*;
    [Virtual, Super, Direct, Static, Interface]
};
const BINARY_OPS: [BinaryOp; 11] = {
    use BinaryOp::*;
    [Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Ushr]
};
const COMPARES: [(CompareOp, NumType); 5] = {
    use {CompareOp::*, NumType::*};
    [
        (NanLess, Float),
        (NanGreater, Float),
        (NanLess, Double),
        (NanGreater, Double),
        (NanLess, Long),
    ]
};
#[rustfmt::skip]
const UNARY_OPS: [(UnaryOp, NumType); 21] = {
    use {NumType::*, UnaryOp::*};
    [
        (Neg, Int), (Not, Int), (Neg, Long), (Not, Long), (Neg, Float), (Neg, Double),
        (Convert(Long), Int), (Convert(Float), Int), (Convert(Double), Int),
        (Convert(Int), Long), (Convert(Float), Long), (Convert(Double), Long),
        (Convert(Int), Float), (Convert(Long), Float), (Convert(Double), Float),
        (Convert(Int), Double), (Convert(Long), Double), (Convert(Float), Double),
        (ToByte, Int), (ToChar, Int), (ToShort, Int),
    ]
};

#[inline(always)]
fn binary(n: usize, dst: Reg, a: Reg, b: Reg) -> Insn {
    let (ty, first) = match n {
        0..11 => (NumType::Int, 0),
        11..22 => (NumType::Long, 11),
        22..27 => (NumType::Float, 22),
        _ => (NumType::Double, 27),
    };
    Insn::Binary { op: BINARY_OPS[n - first], ty, dst, a, b }
}

#[inline(always)]
fn meaning(operands: Operands, pc: u32) -> Insn {
    use Insn::*;
    let Operands { opcode, regs: [a, b, c], value, args, .. } = operands;
    let index = value as u32;
    let (ty, field, method) = (TypeIdx(index), FieldIdx(index), MethodIdx(index));
    let target = pc.wrapping_add(index);
    let literal = value as i32;
    let from = |first: u8| usize::from(opcode - first);
    match opcode {
        0x00 if a == 0 => Nop,
        0x00 => Payload,
        0x01..=0x09 => Move { kind: CATEGORIES[from(0x01) / 3], dst: a, src: b },
        0x0a..=0x0c => MoveResult { kind: CATEGORIES[from(0x0a)], dst: a },
        0x0d => MoveException { dst: a },
        0x0e => ReturnVoid,
        0x0f..=0x11 => Return { kind: CATEGORIES[from(0x0f)], src: a },
        0x12..=0x15 => Const { dst: a, value: literal },
        0x16..=0x19 => ConstWide { dst: a, value },
        0x1a | 0x1b => ConstString { dst: a, string: StringIdx(index) },
        0x1c => ConstClass { dst: a, ty },
        0x1d => MonitorEnter { object: a },
        0x1e => MonitorExit { object: a },
        0x1f => CheckCast { object: a, ty },
        0x20 => InstanceOf { dst: a, object: b, ty },
        0x21 => ArrayLength { dst: a, array: b },
        0x22 => NewInstance { dst: a, ty },
        0x23 => NewArray { dst: a, length: b, ty },
        0x24 | 0x25 => FilledNewArray { ty, args },
        0x26 => FillArrayData { array: a, payload: target },
        0x27 => Throw { exception: a },
        0x28..=0x2a => Goto { target },
        0x2b | 0x2c => Switch { packed: opcode == 0x2b, value: a, payload: target },
        0x2d..=0x31 => {
            let (op, ty) = COMPARES[from(0x2d)];
            Compare { op, ty, dst: a, a: b, b: c }
        }
        0x32..=0x37 => If { cond: CONDS[from(0x32)], a, b: Some(b), target },
        0x38..=0x3d => If { cond: CONDS[from(0x38)], a, b: None, target },
        0x44..=0x4a => ArrayGet { kind: KINDS[from(0x44)], dst: a, array: b, index: c },
        0x4b..=0x51 => ArrayPut { kind: KINDS[from(0x4b)], src: a, array: b, index: c },
        0x52..=0x58 => FieldGet { kind: KINDS[from(0x52)], dst: a, object: Some(b), field },
        0x59..=0x5f => FieldPut { kind: KINDS[from(0x59)], src: a, object: Some(b), field },
        0x60..=0x66 => FieldGet { kind: KINDS[from(0x60)], dst: a, object: None, field },
        0x67..=0x6d => FieldPut { kind: KINDS[from(0x67)], src: a, object: None, field },
        0x6e..=0x72 => Invoke { kind: INVOKES[from(0x6e)], method, args },
        0x73 => ReturnVoidBarrier,
        0x74..=0x78 => Invoke { kind: INVOKES[from(0x74)], method, args },
        0x7b..=0x8f => {
            let (op, ty) = UNARY_OPS[from(0x7b)];
            Unary { op, ty, dst: a, src: b }
        }
        0x90..=0xaf => binary(from(0x90), a, b, c),
        0xb0..=0xcf => binary(from(0xb0), a, a, b),
        0xd0..=0xd7 => BinaryLit { op: BINARY_OPS[from(0xd0)], dst: a, a: b, literal },
        0xd8..=0xe2 => BinaryLit { op: BINARY_OPS[from(0xd8)], dst: a, a: b, literal },
        _ => Unsupported { opcode },
    }
}
