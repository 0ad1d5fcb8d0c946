//! Machine code as text, with the runtime's names for what it refers to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use art_abi::layout::thread;
use art_abi::{Entrypoint, Isa};
use capstone::arch::{arm, x86};
use capstone::prelude::*;
use serde::Serialize;

use super::Origin;

/// An instruction, or a little of the data among instructions.
#[derive(Clone, Debug, Serialize)]
pub struct Line {
    /// From the OAT header.
    pub offset: u32,
    pub size: u32,
    pub text: String,
    /// What the instruction refers to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// Where it branches to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<u32>,
    /// The bytecode that it belongs to, where that is known.
    #[serde(flatten)]
    pub origin: Option<Origin>,
    /// Further bytecode instructions whose work it does, as a load may do that of an `and`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folded_dex_pcs: Vec<u32>,
    #[serde(skip)]
    pub kind: LineKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Call,
    /// A jump, conditional or not.
    Branch,
    /// Any other instruction.
    Plain,
    Data,
}

impl LineKind {
    fn of(mnemonic: &str) -> Self {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| mnemonic.starts_with(start));
        if matches!(mnemonic, "bl" | "blx" | "call") {
            Self::Call
        } else if starts_with(&["b", "cb", "j"]) && !starts_with(&["bic", "bf", "bk", "bs", "bt"]) {
            Self::Branch
        } else {
            Self::Plain
        }
    }
}

impl Line {
    fn new(offset: u32, size: u32, text: String, kind: LineKind) -> Self {
        let folded_dex_pcs = Vec::new();
        Self { offset, size, text, comment: None, target: None, origin: None, folded_dex_pcs, kind }
    }

    /// Places it in bytecode that lacks the first `units` code units. A method that has gained
    /// registers starts with moves that the input does not have.
    pub fn forget_bytecode_prefix(&mut self, units: u32) {
        self.origin = self.origin.and_then(|origin| origin.without_prefix(units));
        self.folded_dex_pcs.iter_mut().for_each(|pc| *pc = pc.saturating_sub(units));
    }

    /// The offset of the next line.
    pub fn end(&self) -> u32 {
        self.offset + self.size
    }

    pub fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    pub fn operands(&self) -> &str {
        self.text.split_once(' ').map_or("", |(_, operands)| operands.trim_start())
    }

    /// Puts `name` in the place of the address that a branch or a call goes to.
    pub fn name_target(&mut self, name: impl Display) {
        self.text.truncate(self.text.rfind(' ').map_or(0, |space| space + 1));
        self.text += &name.to_string();
    }
}

/// Stands for the end of data whose size no instruction tells. It lasts up to the next label.
const OPEN_END: u32 = u32::MAX;

/// A disassembler for one thread.
pub struct Disassembler {
    /// Without a processor, all code is shown as data.
    engines: Option<Engines>,
}

struct Engines {
    usual: Capstone,
    /// For entry points with the Thumb bit, on a processor that has one.
    thumb: Option<Capstone>,
}

impl Disassembler {
    pub fn new(isa: Option<Isa>) -> Self {
        let built = |engine: CsResult<Capstone>| engine.expect("Capstone has every processor");
        let arm = |mode| {
            built(Capstone::new().arm().mode(mode).syntax(arm::ArchSyntax::NoRegName).build())
        };
        let engines = isa.map(|isa| match isa {
            Isa::Thumb2 => {
                Engines { usual: arm(arm::ArchMode::Arm), thumb: Some(arm(arm::ArchMode::Thumb)) }
            }
            Isa::X86 => {
                let usual = built(Capstone::new().x86().mode(x86::ArchMode::Mode32).build());
                Engines { usual, thumb: None }
            }
        });
        Self { engines }
    }

    /// Disassembles the `code` that is entered at offset `entry`. Instructions are known to start
    /// at the offsets in `labels`.
    pub fn lines(&self, code: &[u8], entry: u32, labels: BTreeSet<u32>) -> Vec<Line> {
        let (start, thumb) = (entry & !1, entry & 1 == 1);
        let engine = self.engines.as_ref().map(|engines| match &engines.thumb {
            Some(engine) if thumb => engine,
            _ => &engines.usual,
        });
        if let Some(engine) = engine {
            // Only this kind of call makes Capstone forget an unfinished IT block.
            drop(engine.disasm_count(&[0; 4], 0, 1));
        }
        let mut sweep =
            Sweep { code, start, thumb, labels, data: BTreeMap::new(), lines: Vec::new() };
        while sweep.position() < code.len() {
            if let Some(engine) = engine {
                sweep.instructions(engine);
            }
            sweep.some_data();
        }
        sweep.lines
    }
}

/// Reads code from first byte to last. Both compilers put literals, jump tables and array data
/// after the instruction that uses them, so by the time the sweep reaches data it has seen the
/// reference, and shows words in place of instructions.
struct Sweep<'a> {
    code: &'a [u8],
    start: u32,
    thumb: bool,
    labels: BTreeSet<u32>,
    /// Where each stretch of data starts and ends. A label ends one early.
    data: BTreeMap<u32, u32>,
    lines: Vec<Line>,
}

impl Sweep<'_> {
    fn offset(&self) -> u32 {
        self.lines.last().map_or(self.start, Line::end)
    }

    fn position(&self) -> usize {
        (self.offset() - self.start) as usize
    }

    /// The end of the data that the sweep is in.
    fn data_here(&self) -> Option<u32> {
        let next = self.data.range(self.offset() + 1..).next();
        let next = next.map_or(self.start + self.code.len() as u32, |(&start, _)| start);
        if let gap @ 1..4 = next.wrapping_sub(self.offset())
            && self.read(self.offset(), gap) == Some(0)
        {
            // Zeros that align the next data, or the end.
            return Some(next);
        }
        let (&start, &end) = self.data.range(..=self.offset()).next_back()?;
        let end = self.labels.range(start..).next().map_or(end, |&label| label.min(end));
        (self.offset() < end).then_some(end)
    }

    /// The next place that no instruction can straddle.
    fn boundary(&self) -> u32 {
        let after = self.offset() + 1..;
        let (label, data) =
            (self.labels.range(after.clone()).next(), self.data.range(after).next());
        let end = self.start + self.code.len() as u32;
        [label, data.map(|(start, _)| start)].into_iter().flatten().fold(end, |a, &b| a.min(b))
    }

    fn instructions(&mut self, capstone: &Capstone) {
        let (code, offset) = (&self.code[self.position()..], self.offset());
        let Ok(mut instructions) = capstone.disasm_iter(code, offset.into()) else { return };
        while self.data_here().is_none()
            && let Some(instruction) = instructions.next()
            && self.offset() + instruction.len() as u32 <= self.boundary()
        {
            let mnemonic = instruction.mnemonic().unwrap_or_default();
            self.instruction(mnemonic, instruction.op_str().unwrap_or_default(), instruction.len());
        }
    }

    fn instruction(&mut self, mnemonic: &str, operands: &str, size: usize) {
        let (offset, size) = (self.offset(), size as u32);
        let kind = LineKind::of(mnemonic);
        let target = match kind {
            LineKind::Call | LineKind::Branch => last_number(operands).map(|target| target as u32),
            LineKind::Plain | LineKind::Data => None,
        };
        self.labels.extend(target);
        let comment = self.note_data(mnemonic, operands, size).or_else(|| thread_slot(operands));
        let text = format!("{mnemonic:7} {operands}").trim_end().to_owned();
        self.lines.push(Line { comment, target, ..Line::new(offset, size, text, kind) });
    }

    /// Notes the data that the next instruction refers to, if any, and returns a comment on it.
    fn note_data(&mut self, mnemonic: &str, operands: &str, size: u32) -> Option<String> {
        let offset = self.offset();
        // ARM's pc reads two instructions ahead.
        let pc = offset.wrapping_add(if self.thumb { 4 } else { 8 });
        let aligned_pc = pc & !3;
        if let Some(distance) = displacement(operands, "[pc, ") {
            let wide = mnemonic.starts_with("ldrd") || operands.starts_with('d');
            return self
                .literal(aligned_pc.wrapping_add(distance as u32), if wide { 8 } else { 4 });
        }
        if mnemonic.starts_with("tb") && operands.starts_with("[pc") {
            self.jump_table(offset + size, if mnemonic.starts_with("tbh") { 2 } else { 1 });
            return None;
        }
        if mnemonic.starts_with("mov") && self.indexed_table(operands).is_some() {
            return Some("jump table".into());
        }

        let adds = mnemonic.starts_with("add");
        let address = if let Some(anchor) = self.own_address() {
            anchor.wrapping_add(last_number(operands)? as u32)
        } else if mnemonic.starts_with("adr") || adds && operands.contains(", pc, ") {
            aligned_pc.wrapping_add(last_number(operands)? as u32)
        } else if adds && let Some(register) = operands.strip_suffix(", pc") {
            pc.wrapping_add(self.moved_constant(register)?)
        } else {
            return None;
        };
        if address > offset {
            self.data.insert(address, OPEN_END);
        }
        Some(format!("data at +{:#x}", address.wrapping_sub(self.start)))
    }

    /// The constant that the last two instructions, `movw` and `movt`, have put in `register`.
    fn moved_constant(&self, register: &str) -> Option<u32> {
        let half = |line: &Line, mnemonic| {
            let (destination, value) = line.operands().split_once(", ")?;
            number(value).filter(|_| line.mnemonic() == mnemonic && destination == register)
        };
        let [low, high] = self.lines.last_chunk()?;
        Some((half(high, "movt")? << 16 | half(low, "movw")?) as u32)
    }

    fn read(&self, offset: u32, size: u32) -> Option<u64> {
        let bytes =
            self.code.get(offset.checked_sub(self.start)? as usize..)?.get(..size as usize)?;
        Some(bytes.iter().rfold(0, |high, &low| high << 8 | u64::from(low)))
    }

    fn literal(&mut self, offset: u32, size: u32) -> Option<String> {
        let value = self.read(offset, size)?;
        self.data.insert(offset, offset + size);
        Some(format!("{value:#x}"))
    }

    /// The table of a `tbb` or `tbh` ends no later than the first place that it leads to.
    fn jump_table(&mut self, start: u32, width: u32) {
        let (mut end, mut limit) =
            (start, self.labels.range(start..).next().map_or(OPEN_END, |&label| label));
        while end < limit
            && let Some(halfwords) = self.read(end, width)
            && let target = start + 2 * halfwords as u32
            && target > end
        {
            self.labels.insert(target);
            (end, limit) = (end + width, limit.min(target));
        }
        self.data.insert(start, end.next_multiple_of(2));
    }

    /// The address that x86 code has just fetched, by calling the next instruction and popping.
    fn own_address(&self) -> Option<u32> {
        let [call, _pop] = self.lines.last_chunk()?;
        call.target.filter(|&target| target == call.end() && call.mnemonic() == "call")
    }

    /// Notes the table that an x86 instruction reads, if it does. The code has compared the index
    /// with the table's length, and fetched its own address.
    fn indexed_table(&mut self, operands: &str) -> Option<()> {
        let (anchor, compare) = (self.own_address()?, self.lines.iter().nth_back(3)?);
        let entries = u16::try_from(last_number(&compare.text)?).ok()?;
        let shift = ["byte", "word", "dword"]
            .iter()
            .position(|size| operands.contains(&format!(" {size} ")))?;
        let start = anchor.checked_add(last_number(operands.strip_suffix(']')?)? as u32)?;
        self.data.insert(start, start.checked_add(u32::from(entries) << shift)?);
        Some(())
    }

    /// Shows known data a word at a time, or else the least that may precede an instruction.
    fn some_data(&mut self) {
        let offset = self.offset();
        let end = self.data_here().unwrap_or(offset + if self.thumb { 2 } else { 1 });
        let (size, directive) = match end.min(self.boundary()) - offset {
            0 => return,
            1 => (1, ".byte"),
            2 | 3 => (2, ".short"),
            _ => (4, ".word"),
        };
        let text = format!("{directive:8}{:#x}", self.read(offset, size).unwrap_or_default());
        self.lines.push(Line::new(offset, size, text, LineKind::Data));
    }
}

/// Reads an operand such as `#-0x10` or `12`.
fn number(text: &str) -> Option<i64> {
    let text = text.strip_prefix('#').unwrap_or(text);
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let hexadecimal = digits.strip_prefix("0x").map(|digits| i64::from_str_radix(digits, 16));
    Some(sign * hexadecimal.unwrap_or_else(|| digits.parse()).ok()?)
}

fn last_number(operands: &str) -> Option<i64> {
    number(operands.rsplit(' ').next()?)
}

/// The constant between `base` and the closing bracket.
fn displacement(operands: &str, base: &str) -> Option<i64> {
    let (inside, _) = operands.split_once(']')?;
    let (before, constant) = inside.split_at(inside.rfind([' ', '['])? + 1);
    if before.ends_with(base) { number(constant) } else { None }
}

/// Names the part of the thread that an operand refers to, as oatdump does.
fn thread_slot(operands: &str) -> Option<String> {
    let offset = if operands.ends_with("[r9]") {
        0
    } else {
        displacement(operands, "[r9, ").or_else(|| displacement(operands, "fs:["))? as i32
    };
    let field = match offset {
        thread::FLAGS => "state_and_flags_",
        thread::CARD_TABLE => "card_table_",
        thread::EXCEPTION => "exception_",
        thread::STACK_END => "stack_end_",
        thread::TOP_FRAME => "top_quick_frame_",
        thread::TOP_PC => "top_quick_frame_pc_",
        thread::JNI_ENV => "jni_env_",
        thread::SELF => "self_",
        thread::PEER => "opeer_",
        thread::THIN_LOCK_ID => "thin_lock_id_",
        thread::TOP_SIRT => "top_sirt_",
        _ => return Entrypoint::at(offset).map(|entrypoint| format!("p{}", entrypoint.name())),
    };
    Some(field.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(isa: Isa, entry: u32, code: &[u8]) -> Vec<String> {
        let lines = Disassembler::new(Some(isa)).lines(code, entry, BTreeSet::new());
        assert_eq!(lines.iter().map(|line| line.size as usize).sum::<usize>(), code.len());
        let show =
            |line: Line| [Some(line.text), line.comment].into_iter().flatten().collect::<Vec<_>>();
        lines.into_iter().map(|line| show(line).join(" ; ")).collect()
    }

    #[test]
    fn data_is_not_taken_for_thumb_code() {
        let code =
            b"\x02\x48\xdf\xe8\x00\xf0\x01\x02\x70\x47\x70\x47\x70\x47\x00\xf0\xd9\xf8\x70\xf2";
        let expected = [
            "ldr     r0, [pc, #8] ; 0xf0004770",
            "tbb     [pc, r0]",
            ".short  0x201",
            "bx      lr",
            "bx      lr",
            ".word   0xf0004770",
            "ldr.w   pc, [r9, #0x270] ; pThrowNullPointer",
        ];
        assert_eq!(listing(Isa::Thumb2, 0x101, code), expected);
    }

    #[test]
    fn array_data_and_its_padding_are_not_taken_for_thumb_code() {
        let code = b"\x40\xf2\x04\x01\xc0\xf2\x00\x01\x79\x44\x00\xbf\x70\x47\0\0\x70\x47\x01\x20";
        let expected = [
            "add     r1, pc ; data at +0x10",
            "nop",
            "bx      lr",
            ".short  0x0",
            ".word   0x20014770",
        ];
        assert_eq!(listing(Isa::Thumb2, 0x101, code)[2..], expected);
    }

    #[test]
    fn x86_code_names_the_thread_and_survives_a_cut() {
        let expected = ["cmp     esp, dword ptr fs:[0x10] ; stack_end_", ".byte   0xe8"];
        assert_eq!(listing(Isa::X86, 0x100, b"\x64\x3b\x25\x10\0\0\0\xe8"), expected);
    }
}
