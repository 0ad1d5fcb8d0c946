//! Source line numbers.

use super::{CodeItem, Cursor, DexFile};

pub const END: u8 = 0;
pub const ADVANCE_PC: u8 = 1;
const ADVANCE_LINE: u8 = 2;
const START_LOCAL: u8 = 3;
const START_LOCAL_EXTENDED: u8 = 4;
const END_LOCAL: u8 = 5;
const RESTART_LOCAL: u8 = 6;
const SET_FILE: u8 = 9;
/// From here on, an opcode advances both the pc and the line, and marks a position.
const FIRST_SPECIAL: u8 = 10;
/// A special opcode moves the line by one of `LINE_RANGE` amounts, starting at `LINE_BASE`.
const LINE_RANGE: u8 = 15;
const LINE_BASE: i32 = -4;

/// A debug item's state machine, which yields `(pc, line)` in ascending order of pc.
pub struct Positions<'a> {
    /// At the next opcode.
    pub cursor: Cursor<'a>,
    pc: u32,
    line: u32,
    ended: bool,
}

impl<'a> Positions<'a> {
    /// The item is not validated, and may be shared, so only as much is read as `code` could need.
    pub fn new(dex: &DexFile<'a>, code: &CodeItem<'_>) -> Self {
        let offset = code.debug_info_offset as usize;
        let allowance = code.units.len().saturating_mul(64).saturating_add(1024);
        let end = if offset == 0 { 0 } else { offset.saturating_add(allowance) };
        let mut cursor = Cursor::new(dex.bytes().get(..end).unwrap_or(dex.bytes()), offset);
        let line = cursor.uleb();
        let parameters = cursor.uleb();
        cursor.skip_ulebs(parameters.into());
        Positions { cursor, pc: 0, line, ended: false }
    }
}

impl Iterator for Positions<'_> {
    type Item = (u32, u32);

    fn next(&mut self) -> Option<(u32, u32)> {
        while !self.ended {
            match self.cursor.byte() {
                END => self.ended = true,
                ADVANCE_PC => self.pc = self.pc.wrapping_add(self.cursor.uleb()),
                ADVANCE_LINE => self.line = self.line.wrapping_add_signed(self.cursor.sleb()),
                special @ FIRST_SPECIAL.. => {
                    let step = special - FIRST_SPECIAL;
                    self.pc = self.pc.wrapping_add((step / LINE_RANGE).into());
                    self.line =
                        self.line.wrapping_add_signed(LINE_BASE + i32::from(step % LINE_RANGE));
                    return Some((self.pc, self.line));
                }
                // Local variables, prologue and epilogue marks, and the source file.
                other => {
                    let operands = match other {
                        START_LOCAL => 3,
                        START_LOCAL_EXTENDED => 4,
                        END_LOCAL | RESTART_LOCAL | SET_FILE => 1,
                        _ => 0,
                    };
                    self.cursor.skip_ulebs(operands);
                }
            }
        }
        None
    }
}

impl<'a> DexFile<'a> {
    /// Each pc at which a source line starts, with that line.
    pub fn lines(&self, code: &CodeItem<'a>) -> impl Iterator<Item = (u32, u32)> + use<'a> {
        Positions::new(self, code)
    }

    /// The source line that a stack trace shows for `pc`.
    pub fn line_at(&self, code: &CodeItem<'a>, pc: u32) -> Option<u32> {
        let mut found = None;
        for (start, line) in self.lines(code).take_while(|&(start, _)| start <= pc) {
            found = Some(line);
            if start == pc {
                break;
            }
        }
        found
    }
}
