//! Branches and jump tables, whose forms depend on distance.

use ir::Width;

use super::ESP;
use super::encode::Arg::{self, Reg};
use super::encode::{Mem, Out, at};
use super::inst::Alu;
use crate::machine::{JumpTable, Label, Relax, Transfer};

// Condition codes. Flipping the lowest bit negates one.
pub(super) const NO: u8 = 1;
pub(super) const B: u8 = 2;
pub(super) const AE: u8 = 3;
pub(super) const E: u8 = 4;
pub(super) const NE: u8 = 5;
pub(super) const BE: u8 = 6;
pub(super) const A: u8 = 7;
pub(super) const S: u8 = 8;
pub(super) const NS: u8 = 9;
pub(super) const P: u8 = 10;
pub(super) const NP: u8 = 11;
pub(super) const L: u8 = 12;
pub(super) const GE: u8 = 13;
pub(super) const LE: u8 = 14;
pub(super) const G: u8 = 15;

pub(crate) enum Jump {
    Always(Label),
    If(u8, Label),
    Call(Label),
    /// Adds to a register the distance from the first label to the second.
    AddDistance(u8, Label, Label),
    /// Jumps through a table. Its own address is on the stack.
    Table(Box<JumpTable>),
}

/// `jmp`, or `call` for a call, to `distance` bytes from the instruction.
pub(super) const fn long_branch(distance: i32, transfer: Transfer) -> [u8; 5] {
    let [a, b, c, d] = (distance - 5).to_le_bytes();
    [if matches!(transfer, Transfer::Call) { 0xe8 } else { 0xe9 }, a, b, c, d]
}

/// The widths that the entries of a table may have, and the size of the code before them.
const TABLES: [(Width, u32); 3] = [(Width::U8, 16), (Width::I16, 16), (Width::W32, 15)];

fn table_size((width, code): (Width, u32), labels: &[Label]) -> u32 {
    code + ((labels.len() as u32) << width.shift())
}

/// The code before a table. There is no addressing relative to the program counter, so it finds its
/// own address on the stack. The table's entries count from there.
fn dispatch(index: u8, scratch: u8, (width, code): (Width, u32)) -> Vec<u8> {
    let mut out = Out::default();
    let index = Some((index, width.shift()));
    out.mov(Reg(scratch), at(ESP, 0));
    out.load(
        width,
        scratch,
        Arg::Mem(Mem { base: Some(scratch), index, offset: code as i32, thread: false }),
    );
    out.alu(Alu::Add, Reg(scratch), at(ESP, 0));
    out.move_stack(4);
    out.branch_indirect(Transfer::Jump, Reg(scratch));
    out.finish(1).bytes
}

impl Relax for Jump {
    fn least_size(&self) -> u32 {
        match self {
            Self::Always(_) | Self::If(..) => 2,
            Self::Call(_) => 5,
            Self::AddDistance(..) => 6,
            Self::Table(table) => table_size(TABLES[0], &table.labels),
        }
    }

    fn size(&self, at: u32, current: u32, offset_of: impl Fn(Label) -> u32) -> u32 {
        let is_far = |to: Label| i8::try_from(offset_of(to) as i32 - at as i32 - 2).is_err();
        match *self {
            Self::Always(to) if is_far(to) => 5,
            Self::If(_, to) if is_far(to) => 6,
            Self::Table(ref table) => {
                let labels = &table.labels;
                let form = |&to: &Label| match offset_of(to) as i32 - at as i32 {
                    0..0x100 => 0,
                    -0x8000..0x8000 => 1,
                    _ => 2,
                };
                table_size(TABLES[labels.iter().map(form).max().unwrap_or(0)], labels)
            }
            _ => current,
        }
    }

    fn encode(&self, size: u32, offset_of: impl Fn(Label) -> u32, out: &mut Vec<u8>) {
        let at = out.len() as i32;
        let distance = |label: Label| offset_of(label) as i32 - at;
        match *self {
            Self::Always(to) if size == 2 => out.extend([0xeb, (distance(to) - 2) as u8]),
            Self::If(code, to) if size == 2 => out.extend([0x70 | code, (distance(to) - 2) as u8]),
            Self::Always(to) => out.extend(long_branch(distance(to), Transfer::Jump)),
            Self::Call(to) => out.extend(long_branch(distance(to), Transfer::Call)),
            Self::If(code, to) => {
                out.extend([0x0f, 0x80 | code]);
                out.extend((distance(to) - 6).to_le_bytes());
            }
            Self::AddDistance(reg, from, to) => {
                out.extend([0x81, 0xc0 | reg]);
                out.extend((distance(to) - distance(from)).to_le_bytes());
            }
            Self::Table(ref table) => {
                let JumpTable { index, scratch, ref labels } = **table;
                let form = TABLES.into_iter().rfind(|&form| table_size(form, labels) == size);
                let form @ (width, _) = form.expect("the size is that of a form");
                out.extend(dispatch(index, scratch, form));
                for &to in labels {
                    out.extend(&distance(to).to_le_bytes()[..1 << width.shift()]);
                }
            }
        }
    }
}
