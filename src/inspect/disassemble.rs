//! Machine code as text, with the runtime's names for what it refers to.

use std::collections::{BTreeMap, BTreeSet};

use art_abi::layout::thread;
use art_abi::{Entrypoint, Isa};
use capstone::arch::{arm, x86};
use capstone::prelude::*;
use serde::Serialize;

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
    /// The bytecode instruction that it belongs to, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dex_pc: Option<u32>,
}

/// A disassembler for one thread.
pub struct Disassembler {
    isa: Option<Isa>,
    even: Capstone,
    /// For entry points with the Thumb bit.
    odd: Capstone,
}

impl Disassembler {
    /// Without a processor, all code is shown as data.
    pub fn new(isa: Option<Isa>) -> Self {
        let build = |mode| match isa {
            Some(Isa::X86) => Capstone::new().x86().mode(x86::ArchMode::Mode32).build(),
            _ => Capstone::new().arm().mode(mode).syntax(arm::ArchSyntax::NoRegName).build(),
        };
        let [even, odd] = [arm::ArchMode::Arm, arm::ArchMode::Thumb]
            .map(|mode| build(mode).expect("Capstone is built with both processors"));
        Self { isa, even, odd }
    }

    /// Disassembles the `code` that is entered at offset `entry`. Instructions are known to start
    /// at the offsets in `labels`.
    pub fn lines(&self, code: &[u8], entry: u32, labels: BTreeSet<u32>) -> Vec<Line> {
        let thumb = entry & 1 == 1;
        let capstone = if thumb { &self.odd } else { &self.even };
        // Only this kind of call makes Capstone forget an unfinished IT block.
        drop(capstone.disasm_count(&[0; 4], 0, 1));
        let start = entry & !1;
        let mut sweep =
            Sweep { code, start, thumb, labels, data: BTreeMap::new(), lines: Vec::new() };
        while sweep.position() < code.len() {
            if self.isa.is_some() && sweep.data_here().is_none() {
                sweep.instructions(capstone);
            }
            sweep.some_data();
        }
        sweep.lines
    }
}

/// A linear sweep that steps over the data that earlier instructions have referred to.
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
        self.lines.last().map_or(self.start, |line| line.offset + line.size)
    }

    fn position(&self) -> usize {
        (self.offset() - self.start) as usize
    }

    /// The end of the data that the sweep is in.
    fn data_here(&self) -> Option<u32> {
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
        let branches = ["b", "cb", "j", "call"].iter().any(|start| mnemonic.starts_with(start))
            && !["bic", "bf", "bkpt", "bs", "bt"].iter().any(|start| mnemonic.starts_with(start));
        let last = operands.rsplit(' ').next().unwrap_or_default();
        let target = branches.then(|| number(last)).flatten().map(|target| target as u32);
        self.labels.extend(target);

        let mut comment = thread_slot(operands);
        let pc = offset.wrapping_add(if self.thumb { 4 } else { 8 }) & !3;
        if let Some(distance) = displacement(operands, "[pc, ") {
            let wide = mnemonic.starts_with("ldrd") || operands.starts_with('d');
            comment = self.literal(pc.wrapping_add(distance as u32), if wide { 8 } else { 4 });
        } else if mnemonic.starts_with("tb") && operands.starts_with("[pc") {
            self.jump_table(offset + size, if mnemonic.starts_with("tbh") { 2 } else { 1 });
        } else if let Some((anchor, distance)) = self.own_address(1).zip(number(last)) {
            let address = anchor.wrapping_add(distance as u32);
            comment = Some(format!("{address:#x}"));
            self.data.extend((address > offset).then_some((address, u32::MAX)));
        } else if mnemonic.starts_with("mov") && self.indexed_table(operands).is_some() {
            comment = Some("jump table".into());
        } else if let Some(distance) = number(last)
            && (mnemonic.starts_with("adr")
                || mnemonic.starts_with("add") && operands.contains(", pc, "))
        {
            let address = pc.wrapping_add(distance as u32);
            comment = Some(format!("{address:#x}"));
            if address > offset {
                self.data.insert(address, u32::MAX);
            }
        }
        let text = [mnemonic, &"        "[mnemonic.len().min(7)..], operands].concat();
        let text = if operands.is_empty() { mnemonic.into() } else { text };
        self.lines.push(Line { offset, size, text, comment, target, dex_pc: None });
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
            (start, self.labels.range(start..).next().map_or(u32::MAX, |&l| l));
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

    /// The address that the x86 instruction so many lines back has pushed, if it calls the next.
    fn own_address(&self, back: usize) -> Option<u32> {
        let call = self.lines.iter().nth_back(back)?;
        call.target
            .filter(|&target| target == call.offset + call.size && call.text.starts_with("call"))
    }

    /// Notes the table that an x86 instruction reads, if it does. The code has compared the index
    /// with the table's length, and fetched its own address.
    fn indexed_table(&mut self, operands: &str) -> Option<()> {
        let (anchor, compare) = (self.own_address(1)?, self.lines.iter().nth_back(3)?);
        let entries = u16::try_from(number(compare.text.rsplit(", ").next()?)?).ok()?;
        let shift = ["byte", "word", "dword"]
            .iter()
            .position(|size| operands.contains(&format!(" {size} ")))?;
        let start =
            anchor.checked_add(number(operands.strip_suffix(']')?.rsplit(' ').next()?)? as u32)?;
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
        self.lines.push(Line { offset, size, text, comment: None, target: None, dex_pc: None });
    }
}

/// Reads an operand such as `#-0x10` or `12`.
fn number(text: &str) -> Option<i64> {
    let text = text.strip_prefix('#').unwrap_or(text);
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let hexadecimal = digits.strip_prefix("0x").map(|digits| i64::from_str_radix(digits, 16));
    Some(sign * hexadecimal.unwrap_or_else(|| digits.parse()).ok()?)
}

/// The constant between `base` and the closing bracket.
fn displacement(operands: &str, base: &str) -> Option<i64> {
    let (inside, _) = operands.split_once(']')?;
    let (before, constant) = inside.split_at(inside.rfind([' ', '['])? + 1);
    before.ends_with(base).then(|| number(constant))?
}

/// Names the part of the thread that an operand refers to, as oatdump does.
fn thread_slot(operands: &str) -> Option<String> {
    let offset = displacement(operands, "[r9, ").or_else(|| displacement(operands, "fs:["));
    let offset = offset.or(operands.ends_with("[r9]").then_some(0))? as i32;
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
    fn x86_code_names_the_thread_and_survives_a_cut() {
        let expected = ["cmp     esp, dword ptr fs:[0x10] ; stack_end_", ".byte   0xe8"];
        assert_eq!(listing(Isa::X86, 0x100, b"\x64\x3b\x25\x10\0\0\0\xe8"), expected);
    }
}
