//! Instructions as text, in the manner of oatdump.

use std::fmt;

use super::code::{ARRAY_DATA, PACKED_SWITCH, SPARSE_SWITCH};
use super::decode::Operands;
use super::opcodes::Format;
use super::{CodeItem, DexFile, FieldIdx, MethodIdx, StringIdx, TypeIdx, names, opcode_name};

/// One instruction, which displays as `iget v0, v1, int Main.count // field@3`.
#[derive(Clone, Copy, Debug)]
pub struct Disassembly<'a> {
    /// Where it starts.
    pub pc: u32,
    /// Its code units. One that cannot be decoded takes the rest of the method.
    pub units: &'a [[u8; 2]],
    dex: &'a DexFile<'a>,
    code: CodeItem<'a>,
}

impl DexFile<'_> {
    /// The instruction at `pc`.
    pub fn disassemble_at<'a>(&'a self, code: &CodeItem<'a>, pc: u32) -> Disassembly<'a> {
        let rest = code.units.get(pc as usize..).unwrap_or_default();
        let width = code.operands(pc).map_or(rest.len(), |operands| operands.width as usize);
        Disassembly { pc, units: &rest[..width], dex: self, code: *code }
    }

    /// Every instruction and payload of a method, valid or not.
    pub fn disassemble<'a>(
        &'a self,
        code: &CodeItem<'a>,
    ) -> impl Iterator<Item = Disassembly<'a>> + use<'a> {
        let code = *code;
        let at = move |pc| (pc < code.unit_count()).then(|| self.disassemble_at(&code, pc));
        std::iter::successors(at(0), move |last| at(last.pc + last.units.len() as u32))
    }
}

impl Disassembly<'_> {
    /// Writes an instruction's index, and what it names if it is in range.
    fn reference(&self, f: &mut fmt::Formatter<'_>, opcode: u8, index: u32) -> fmt::Result {
        let dex = self.dex;
        let mut named = |table, count, name: &dyn fmt::Display| {
            if index < count {
                write!(f, "{name} // ")?;
            }
            write!(f, "{table}@{index}")
        };
        match opcode {
            0x1a | 0x1b => {
                named("string", dex.string_count(), &names::quoted(dex.string(StringIdx(index))))
            }
            0x1c..=0x25 => named("type", dex.type_count(), &dex.java_type(TypeIdx(index))),
            0x52..=0x6d => named("field", dex.field_count(), &dex.java_field(FieldIdx(index))),
            0x6e..=0x78 | 0xfa | 0xfb => {
                named("method", dex.method_count(), &dex.java_method(MethodIdx(index)))
            }
            0xe3..=0xe8 => write!(f, "offset@{index}"),
            0xe9 | 0xea => write!(f, "vtable@{index}"),
            0xfc | 0xfd => write!(f, "call_site@{index}"),
            0xfe => write!(f, "method_handle@{index}"),
            _ => write!(f, "proto@{index}"),
        }
    }
}

impl fmt::Display for Disassembly<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Format::*;
        let Operands { opcode, width, regs, value, args } = match self.code.operands(self.pc) {
            Ok(operands) => operands,
            Err(error) => return write!(f, "<{error}>"),
        };
        match self.code.unit(self.pc) {
            PACKED_SWITCH => return write!(f, "packed-switch-data ({width} units)"),
            SPARSE_SWITCH => return write!(f, "sparse-switch-data ({width} units)"),
            ARRAY_DATA => return write!(f, "array-data ({width} units)"),
            _ => f.write_str(opcode_name(opcode))?,
        }
        let format = Format::of(opcode);
        let registers = match format {
            F10x | F10t | F20t | F30t | F35c | F3rc | F45cc | F4rcc => 0,
            F12x | F22x | F22b | F22t | F22s | F22c | F32x => 2,
            F23x => 3,
            _ => 1,
        };
        let mut separator = " ";
        for reg in &regs[..registers] {
            write!(f, "{separator}v{reg}")?;
            separator = ", ";
        }
        match format {
            F10x | F12x | F11x | F22x | F23x | F32x => return Ok(()),
            F10t | F20t | F30t | F21t | F22t | F31t => {
                let target = self.pc.wrapping_add(value as u32);
                return write!(f, "{separator}{value:+} // {target:#06x}");
            }
            F11n | F21s | F21h | F22b | F22s | F31i | F51l => return write!(f, ", #{value:+}"),
            F21c | F22c | F31c => f.write_str(", ")?,
            F3rc | F4rcc if args.len() > 1 => {
                write!(f, " {{v{} .. v{}}}, ", args.get(0), args.get(args.len() - 1))?;
            }
            F35c | F3rc | F45cc | F4rcc => {
                f.write_str(" {")?;
                names::separated(f, ", ", args.iter().map(|reg| format!("v{reg}")))?;
                f.write_str("}, ")?;
            }
        }
        self.reference(f, opcode, value as u32)
    }
}
