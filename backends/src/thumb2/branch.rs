//! Branches and jump tables, whose forms depend on distance.
//!
//! The processor counts from 4 bytes past the start of a branch, hence each `- 4` here.

use super::PC;
use super::encode::{move_halves, wide_bytes};
use crate::machine::{JumpTable, Label, Relax, Transfer};

// Condition codes. Flipping the lowest bit negates one.
pub(super) const EQ: u32 = 0;
pub(super) const NE: u32 = 1;
pub(super) const HS: u32 = 2;
pub(super) const LO: u32 = 3;
pub(super) const MI: u32 = 4;
pub(super) const PL: u32 = 5;
pub(super) const HI: u32 = 8;
pub(super) const LS: u32 = 9;
pub(super) const GE: u32 = 10;
pub(super) const LT: u32 = 11;
pub(super) const GT: u32 = 12;
pub(super) const LE: u32 = 13;

pub(crate) enum Jump {
    Always(Label),
    If(u32, Label),
    /// Compares a low register with zero, for `EQ` or `NE`.
    IfZero(u32, u8, Label),
    Call(Label),
    /// Sets a register to a label's address.
    Address(u8, Label),
    /// Jumps through a table.
    Table(Box<JumpTable>),
}

/// `b.w`, or `bl` for a call, to `distance` bytes from the instruction.
pub(super) const fn long_branch(distance: i32, transfer: Transfer) -> [u8; 4] {
    let offset = (distance - 4) as u32;
    let sign = offset >> 31;
    let (j1, j2) = (!(offset >> 23 ^ sign) & 1, !(offset >> 22 ^ sign) & 1);
    let fields =
        sign << 26 | (offset >> 12 & 0x3ff) << 16 | j1 << 13 | j2 << 11 | offset >> 1 & 0x7ff;
    wide_bytes(0xf000_9000 | (transfer as u32) << 14 | fields)
}

/// `movw`, `movt` and `add`, which set a register to the address `distance` bytes from the first.
pub(super) fn relative_address(reg: u8, distance: i32) -> Vec<u8> {
    // The pc reads as the `add`'s address plus 4.
    let offset = (distance - 12) as u32;
    let mut out = Vec::from_iter(move_halves(reg, offset).into_iter().flat_map(wide_bytes));
    narrow(&mut out, 0x4400 | u32::from(reg >> 3) << 7 | u32::from(PC) << 3 | u32::from(reg & 7));
    out
}

fn fits(distance: i32, bits: u32) -> bool {
    (-1 << (bits - 1)..1 << (bits - 1)).contains(&(distance - 4))
}

fn conditional_size(distance: i32) -> u32 {
    if fits(distance, 9) {
        2
    } else if fits(distance, 21) {
        4
    } else {
        // The opposite branch, over a `b.w`.
        6
    }
}

fn narrow(out: &mut Vec<u8>, inst: u32) {
    out.extend((inst as u16).to_le_bytes());
}

fn conditional(out: &mut Vec<u8>, cond: u32, size: u32, target: u32) {
    let distance = target as i32 - out.len() as i32;
    let offset = (distance - 4) as u32;
    match size {
        2 => narrow(out, 0xd000 | cond << 8 | offset >> 1 & 0xff),
        4 => {
            let high = (offset >> 31) << 26 | cond << 22 | (offset >> 12 & 0x3f) << 16;
            let low = (offset >> 18 & 1) << 13 | (offset >> 19 & 1) << 11 | offset >> 1 & 0x7ff;
            out.extend(wide_bytes(0xf000_8000 | high | low));
        }
        _ => {
            narrow(out, 0xd001 | (cond ^ 1) << 8);
            out.extend(long_branch(distance - 2, Transfer::Jump));
        }
    }
}

/// The sizes of the three forms of a table: `tbb` with bytes, `tbh` with half words, and a jump into
/// a row of branches. The second has two bytes of padding, since the size must tell the form.
fn table_sizes(entries: usize) -> [u32; 3] {
    let entries = entries as u32;
    [4 + entries.next_multiple_of(2), 6 + 2 * entries, 8 + 4 * entries]
}

impl Relax for Jump {
    fn least_size(&self) -> u32 {
        match self {
            Self::Always(_) | Self::If(..) | Self::IfZero(..) => 2,
            Self::Call(_) => 4,
            Self::Address(..) => 10,
            Self::Table(table) => table_sizes(table.labels.len())[0],
        }
    }

    fn size(&self, at: u32, current: u32, offset_of: impl Fn(Label) -> u32) -> u32 {
        let distance = |label: &Label| offset_of(*label) as i32 - at as i32;
        match self {
            Self::Always(to) => {
                if fits(distance(to), 12) {
                    2
                } else {
                    4
                }
            }
            Self::If(_, to) => conditional_size(distance(to)),
            // `cbz` only goes forwards, and otherwise becomes a comparison and a branch.
            Self::IfZero(_, _, to) if current == 2 && (4..=130).contains(&distance(to)) => 2,
            Self::IfZero(_, _, to) => 2 + conditional_size(distance(to) - 2),
            Self::Call(_) | Self::Address(..) => current,
            Self::Table(table) => {
                let labels = &table.labels;
                // A label behind the table wraps to a distance that only branches reach.
                let farthest =
                    labels.iter().map(|to| (distance(to) - 4) as u32 / 2).max().unwrap_or(0);
                table_sizes(labels.len())
                    [usize::from(farthest > 0xff) + usize::from(farthest > 0xffff)]
            }
        }
    }

    fn encode(&self, size: u32, offset_of: impl Fn(Label) -> u32, out: &mut Vec<u8>) {
        let at = out.len() as i32;
        let distance = |label: Label| offset_of(label) as i32 - at;
        match *self {
            Self::Always(to) if size == 2 => {
                narrow(out, 0xe000 | (distance(to) - 4) as u32 >> 1 & 0x7ff)
            }
            Self::Always(to) => out.extend(long_branch(distance(to), Transfer::Jump)),
            Self::Call(to) => out.extend(long_branch(distance(to), Transfer::Call)),
            Self::If(cond, to) => conditional(out, cond, size, offset_of(to)),
            Self::IfZero(cond, reg, to) if size == 2 => {
                let offset = (distance(to) - 4) as u32;
                narrow(
                    out,
                    0xb100
                        | cond << 11
                        | (offset >> 6) << 9
                        | (offset >> 1 & 31) << 3
                        | u32::from(reg),
                );
            }
            Self::IfZero(cond, reg, to) => {
                narrow(out, 0x2800 | u32::from(reg) << 8);
                conditional(out, cond, size - 2, offset_of(to));
            }
            Self::Address(reg, to) => out.extend(relative_address(reg, distance(to))),
            Self::Table(ref table) if size == table_sizes(table.labels.len())[2] => {
                let JumpTable { index, scratch, ref labels } = **table;
                // `lsl scratch, index, #2`, `add pc, scratch`, and a `nop` that this skips.
                out.extend(wide_bytes(0xea4f_0080 | u32::from(scratch) << 8 | u32::from(index)));
                narrow(out, 0x4487 | u32::from(scratch) << 3);
                narrow(out, 0xbf00);
                for &to in labels {
                    out.extend(long_branch(
                        offset_of(to) as i32 - out.len() as i32,
                        Transfer::Jump,
                    ));
                }
            }
            Self::Table(ref table) => {
                let JumpTable { index, ref labels, .. } = **table;
                let halves = size == table_sizes(labels.len())[1];
                out.extend(wide_bytes(0xe8df_f000 | u32::from(halves) << 4 | u32::from(index)));
                for &to in labels {
                    out.extend(&((distance(to) - 4) / 2).to_le_bytes()[..1 + usize::from(halves)]);
                }
                out.resize(at as usize + size as usize, 0);
            }
        }
    }
}
