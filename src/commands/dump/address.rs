//! Finds what lies at an address, such as one from a crash.

use std::collections::BTreeSet;
use std::num::ParseIntError;

use anyhow::{Context, bail};
use frontend_dex::dex::names;
use serde::Serialize;

use crate::inspect::{DexLine, Disassembler, Inspector, Line, LineKind, Method, Origin};

/// How many instructions are shown on each side of the address.
const CONTEXT: usize = 6;

/// What an address counts from.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Base {
    /// The OAT header, as in dump's own listings
    #[default]
    Header,
    /// The executable mapping, as in the backtrace of a tombstone
    Text,
    /// The first byte of the file
    File,
}

/// Reads hexadecimal, with or without `0x`, since tombstones leave that out.
pub fn parse(text: &str) -> Result<u32, ParseIntError> {
    u32::from_str_radix(text.strip_prefix("0x").unwrap_or(text), 16)
}

/// The code at an address.
#[derive(Serialize)]
pub struct Place {
    /// From the OAT header, without a Thumb bit.
    pub offset: u32,
    /// From the start of the method or thunk.
    pub native_pc: u32,
    pub thunk: Option<String>,
    /// Several if equal code is stored once.
    pub methods: Vec<Owner>,
    /// The instructions around the address.
    pub instructions: Vec<Line>,
}

/// A method that has the code.
#[derive(Serialize)]
pub struct Owner {
    pub name: String,
    /// Where the instruction at the address came from.
    pub source: Option<Source>,
    /// Where the call came from, if the address is one that a call returns to.
    pub call: Option<Source>,
}

#[derive(Serialize)]
pub struct Source {
    #[serde(flatten)]
    pub origin: Origin,
    /// One instruction, or all that it may be.
    pub bytecode: Vec<DexLine>,
    pub file: Option<String>,
    pub lines: BTreeSet<u32>,
}

impl Place {
    pub fn find(file: &Inspector<'_>, address: u32, base: Base) -> anyhow::Result<Self> {
        let offset = match base {
            Base::Header => Some(address),
            Base::Text => address.checked_add(file.oat.header.executable_offset),
            Base::File => address.checked_sub(file.oat.data_offset as u32),
        };
        let offset = offset.with_context(|| format!("{address:#x} is outside its OAT data"))?;
        let isa = file.isa()?;
        let offset = offset & !isa.convention().entry_bias;
        let disassembler = Disassembler::new(Some(isa));

        if let Some(thunk) = file.thunk_around(offset) {
            return Ok(Self {
                offset,
                native_pc: offset - thunk.offset,
                thunk: Some(file.thunk_name(thunk)),
                methods: Vec::new(),
                instructions: around(&file.thunk_lines(thunk, &disassembler)?, offset),
            });
        }
        let methods = methods_at(file, offset)?;
        let Some(first) = methods.first() else {
            bail!(
                "no code lies at {offset:#x} from its header; its code spans {:#x} to {:#x}, and \
                 the pc in a tombstone needs --relative-to text",
                file.oat.header.executable_offset,
                file.oat.data.len()
            );
        };
        file.check_sharing(&methods)?;
        let owner =
            |method| Ok(Owner::new(method, &file.instructions(method, &disassembler)?, offset));
        Ok(Self {
            offset,
            native_pc: offset - first.oat.code_start(),
            thunk: None,
            methods: methods.iter().map(owner).collect::<anyhow::Result<_>>()?,
            instructions: around(&file.instructions(first, &disassembler)?, offset),
        })
    }
}

/// A method's end counts as within it, since its last instruction may be a call that throws.
fn methods_at<'a>(file: &'a Inspector<'_>, offset: u32) -> anyhow::Result<Vec<Method<'a>>> {
    let mut methods = Vec::new();
    for method in file.methods()? {
        if let Some(code) = method.oat.code().with_context(|| method.name())?
            && let Some(native_pc) = offset.checked_sub(method.oat.code_start())
            && native_pc as usize <= code.len()
        {
            methods.push(method);
        }
    }
    Ok(methods)
}

fn around(lines: &[Line], offset: u32) -> Vec<Line> {
    let at = lines.partition_point(|line| line.end() <= offset);
    lines[at.saturating_sub(CONTEXT)..lines.len().min(at + 1 + CONTEXT)].to_vec()
}

impl Owner {
    fn new(method: &Method<'_>, lines: &[Line], offset: u32) -> Self {
        let here = lines.iter().find(|line| (line.offset..line.end()).contains(&offset));
        let call = lines.iter().find(|line| line.kind == LineKind::Call && line.end() == offset);
        let source = |line: &Line| Source::new(method, line.origin?);
        Self { name: method.name(), source: here.and_then(source), call: call.and_then(source) }
    }
}

impl Source {
    fn new(method: &Method<'_>, origin: Origin) -> Option<Self> {
        let (dex, code) = (method.dex, method.bytecode()?);
        let mut bytecode = DexLine::all(dex, Some(code));
        bytecode.retain(|line| (origin.first()..=origin.last()).contains(&line.pc));
        let lines = bytecode.iter().filter_map(|line| dex.line_at(&code, line.pc)).collect();
        let file = dex.class_def(method.class_def()).source_file;
        let file = file.map(|name| names::text(dex.string(name)).to_string());
        Some(Self { origin, bytecode, file, lines })
    }
}
