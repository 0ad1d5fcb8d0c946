//! Reads functions back from the object file that `llc` wrote.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU64;
use std::ops::Range;

use art_abi::Isa;
use object::read::elf::ElfFile32;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget};

use crate::Error;
use crate::text::SIGNATURE_SEPARATOR;

/// What LLVM made of one function. Offsets count from its first byte.
pub struct Function {
    /// The machine code.
    pub code: Vec<u8>,
    /// The symbol that each relocation names.
    callees: BTreeMap<u32, String>,
    /// Where the code of each line starts. Code that LLVM merged or made up has none.
    lines: BTreeMap<u32, Option<NonZeroU64>>,
}

impl Function {
    /// The thunk or entrypoint that the instruction at these offsets calls.
    pub fn callee(&self, instruction: Range<u32>) -> Option<&str> {
        self.callees.range(instruction).next().map(|(_, name)| name.as_str())
    }

    /// The line that the code at `offset` came from, for [`crate::Translation::dex_pc`].
    pub fn line_at(&self, offset: u32) -> Option<NonZeroU64> {
        *self.lines.range(..=offset).next_back()?.1
    }
}

/// An object file, with addresses that count from the start of `.text`.
pub struct ObjectFile<'a> {
    file: ElfFile32<'a, LittleEndian>,
    functions: HashMap<&'a str, Range<u64>>,
    callees: BTreeMap<u64, String>,
    lines: BTreeMap<u64, Option<NonZeroU64>>,
}

/// The section that every function is told to go to.
const TEXT: &str = ".text";

impl<'a> ObjectFile<'a> {
    pub fn parse(bytes: &'a [u8], isa: Isa) -> Result<Self, Error> {
        let file = ElfFile32::<LittleEndian>::parse(bytes)?;
        let mut functions = HashMap::new();
        for symbol in file.symbols() {
            let start = symbol.address() & !u64::from(isa.convention().entry_bias);
            functions.insert(symbol.name()?, start..start + symbol.size());
        }

        let mut callees = BTreeMap::new();
        for (address, relocation) in file.section_by_name(TEXT).iter().flat_map(|s| s.relocations())
        {
            if let RelocationTarget::Symbol(index) = relocation.target() {
                let symbol = file.symbol_by_index(index)?.name()?;
                let name = symbol.split_once(SIGNATURE_SEPARATOR).map_or(symbol, |(name, _)| name);
                callees.insert(address, name.to_owned());
            }
        }

        let lines = match file.section_by_name(".debug_line") {
            Some(section) => read_line_table(section.data()?)?,
            None => BTreeMap::new(),
        };
        Ok(Self { file, functions, callees, lines })
    }

    /// The size of the jump tables and other constants.
    pub fn data_bytes(&self) -> usize {
        let sections = self.file.sections();
        let constants = sections.filter(|s| s.name().is_ok_and(|name| name.starts_with(".rodata")));
        constants.map(|section| section.size() as usize).sum()
    }

    pub fn function(&self, name: &str) -> Result<Function, Error> {
        let missing = || Error::MissingFunction(name.into());
        let addresses = self.functions.get(name).ok_or_else(missing)?;
        let text = self.file.section_by_name(TEXT).ok_or_else(missing)?;
        let code = text.data_range(addresses.start, addresses.end - addresses.start)?;
        Ok(Function {
            code: code.ok_or_else(missing)?.into(),
            callees: by_offset(&self.callees, addresses),
            lines: by_offset(&self.lines, addresses),
        })
    }
}

/// The entries within one function, by their offsets in it.
fn by_offset<T: Clone>(entries: &BTreeMap<u64, T>, function: &Range<u64>) -> BTreeMap<u32, T> {
    let within = entries.range(function.clone());
    within.map(|(address, entry)| ((address - function.start) as u32, entry.clone())).collect()
}

/// The table needs no relocating, since 32-bit ELF keeps addends in place and `.text` starts at 0.
fn read_line_table(section: &[u8]) -> gimli::Result<BTreeMap<u64, Option<NonZeroU64>>> {
    const ADDRESS_SIZE: u8 = 4;
    let table = gimli::DebugLine::new(section, gimli::LittleEndian);
    let mut rows = table.program(gimli::DebugLineOffset(0), ADDRESS_SIZE, None, None)?.rows();
    let mut lines = BTreeMap::new();
    while let Some((_, row)) = rows.next_row()? {
        lines.insert(row.address(), row.line());
    }
    Ok(lines)
}
