//! All that an OAT file says of one method.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Context;
use art_abi::code::{Frame, PcPair};
use frontend_dex::dex::{CodeItem, DexFile};
use oat_writer::ThunkNote;
use oat_writer::tables::VmapTable;
use serde::Serialize;

use super::origin::{attribute_by_safepoints, attribute_exactly};
use super::{Disassembler, Inspector, Line, Method};

/// A method's listing. Offsets count from the OAT header, and native pcs from the method's start.
#[derive(Serialize)]
pub struct Listing {
    pub name: String,
    pub position: u32,
    pub dex_method_idx: u32,
    pub frame_size_in_bytes: u32,
    pub core_spill_mask: u32,
    pub fp_spill_mask: u32,
    pub vmap_table: Extent,
    pub mapping_table: Extent,
    pub gc_map: Extent,
    /// The dex registers that live in machine registers.
    pub vmap: Vec<Root>,
    /// The offset includes the Thumb bit.
    pub code: Extent,
    pub no_code_reason: Option<String>,
    #[serde(flatten)]
    pub body: Option<ListingBody>,
}

/// The instructions, and the tables' entries that go with them. This is most of a dump.
#[derive(Serialize)]
pub struct ListingBody {
    pub dex_code: Vec<DexLine>,
    pub safepoints: Vec<Safepoint>,
    pub catch_entries: Vec<CatchEntry>,
    pub instructions: Vec<Line>,
}

#[derive(Clone, Serialize)]
pub struct DexLine {
    pub pc: u32,
    pub text: String,
}

/// Both are 0 for something absent.
#[derive(Clone, Copy, Serialize)]
pub struct Extent {
    pub offset: u32,
    pub size: usize,
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(offset={:#010x} size={})", self.offset, self.size)
    }
}

/// A dex register, and where the runtime looks for it.
#[derive(Clone, Serialize)]
pub struct Root {
    pub vreg: u16,
    pub location: String,
}

#[derive(Serialize)]
pub struct Safepoint {
    pub native_pc: u32,
    pub dex_pc: u32,
    /// `None` if the GC map lacks the safepoint, which would hang the collector.
    pub roots: Option<Vec<Root>>,
}

#[derive(Serialize)]
pub struct CatchEntry {
    pub native_pc: u32,
    pub dex_pc: u32,
}

impl Inspector<'_> {
    /// The listing has a body only if there is a `disassembler`.
    pub fn listing(
        &self,
        method: &Method<'_>,
        disassembler: Option<&Disassembler>,
    ) -> anyhow::Result<Listing> {
        self.try_listing(method, disassembler).with_context(|| method.name())
    }

    fn try_listing(
        &self,
        method: &Method<'_>,
        disassembler: Option<&Disassembler>,
    ) -> anyhow::Result<Listing> {
        let (record, code) = (method.oat.record, method.oat.code()?);
        let mapping_size = method.oat.mapping_table()?.map_or(0, |table| table.size);
        let gc_map_size = method.oat.gc_map()?.map_or(0, |map| map.size());
        let vmap = method.oat.vmap_table()?.unwrap_or_default();
        let bound =
            |prefix| move |(vreg, register)| Root { vreg, location: format!("{prefix}{register}") };
        let core = vmap.core_registers(record.frame.core_mask).map(bound("r"));
        Ok(Listing {
            name: method.name(),
            position: method.place.position,
            dex_method_idx: method.encoded.method.0,
            frame_size_in_bytes: record.frame.size,
            core_spill_mask: record.frame.core_mask,
            fp_spill_mask: record.frame.fp_mask,
            vmap_table: Extent { offset: record.vmap_offset, size: vmap.size },
            mapping_table: Extent { offset: record.mapping_offset, size: mapping_size },
            gc_map: Extent { offset: record.gc_map_offset, size: gc_map_size },
            vmap: core.chain(vmap.fp_registers(record.frame.fp_mask).map(bound("fr"))).collect(),
            code: Extent { offset: record.code_offset, size: code.map_or(0, <[u8]>::len) },
            no_code_reason: code.is_none().then(|| self.no_code_reason(method).into()),
            body: disassembler.map(|disassembler| self.body(method, disassembler)).transpose()?,
        })
    }

    pub fn body(
        &self,
        method: &Method<'_>,
        disassembler: &Disassembler,
    ) -> anyhow::Result<ListingBody> {
        let (bytecode, gc_map) = (method.bytecode(), method.oat.gc_map()?);
        let mapping = method.oat.mapping_table()?.unwrap_or_default();
        let vmap = method.oat.vmap_table()?.unwrap_or_default();

        let roots_by_pc: BTreeMap<_, _> = gc_map.iter().flat_map(|map| map.entries()).collect();
        // The runtime searches no map whose bitmaps are empty.
        let rootless = gc_map.filter(|map| map.bitmap_width() == 0).map(|_| Default::default());
        let safepoint = |&PcPair { native, dex }: &PcPair| {
            let roots = roots_by_pc.get(&native).copied().or(rootless).zip(bytecode);
            let roots = roots.map(|(roots, code)| {
                let visible = roots.iter().take_while(|&vreg| vreg < code.registers);
                visible.map(|vreg| locate(vreg, &vmap, method.oat.record.frame, &code)).collect()
            });
            Safepoint { native_pc: native, dex_pc: dex, roots }
        };
        let catch_entry = |pair: &PcPair| CatchEntry { native_pc: pair.native, dex_pc: pair.dex };
        Ok(ListingBody {
            dex_code: DexLine::all(method.dex, bytecode),
            safepoints: mapping.safepoints.iter().map(safepoint).collect(),
            catch_entries: mapping.handlers.iter().map(catch_entry).collect(),
            instructions: self.instructions(method, disassembler)?,
        })
    }

    /// A method's machine code, with the bytecode that each line belongs to and what each call
    /// reaches.
    pub fn instructions(
        &self,
        method: &Method<'_>,
        disassembler: &Disassembler,
    ) -> anyhow::Result<Vec<Line>> {
        let (record, start, code) =
            (method.oat.record, method.oat.code_start(), method.oat.code()?);
        let mapping = method.oat.mapping_table()?.unwrap_or_default();
        // With implicit checks, a safepoint may lie inside an instruction.
        let is_stamped = self.oat.header.image_oat_begin & art_abi::fault::STAMP != 0;
        let pairs = mapping.safepoints.iter().filter(|_| !is_stamped).chain(&mapping.handlers);
        let labels = pairs.map(|pair| start.wrapping_add(pair.native)).collect();
        let mut instructions =
            self.lines(code.unwrap_or_default(), record.code_offset, labels, disassembler);
        match self.notes.source_maps.get(&method.place) {
            Some(map) => attribute_exactly(&mut instructions, start, map),
            None => {
                let dex_lines = method.bytecode().map(|code| method.dex.disassemble(&code));
                let last_pc = dex_lines.and_then(Iterator::last).map_or(0, |line| line.pc);
                attribute_by_safepoints(&mut instructions, start, &mapping, last_pc);
            }
        }
        self.name_callees(method, &mapping.safepoints, &mut instructions);
        Ok(instructions)
    }

    pub fn thunk_lines(
        &self,
        thunk: &ThunkNote,
        disassembler: &Disassembler,
    ) -> anyhow::Result<Vec<Line>> {
        let code = self.oat.data.get(thunk.offset as usize..(thunk.offset + thunk.size) as usize);
        let code =
            code.with_context(|| format!("the thunk at {:#x} is outside the file", thunk.offset))?;
        let entry = thunk.offset | self.isa()?.convention().entry_bias;
        Ok(self.lines(code, entry, BTreeSet::new(), disassembler))
    }

    fn lines(
        &self,
        code: &[u8],
        entry: u32,
        labels: BTreeSet<u32>,
        disassembler: &Disassembler,
    ) -> Vec<Line> {
        let mut lines = disassembler.lines(code, entry, labels);
        for line in &mut lines {
            if let Some(thunk) = line.target.and_then(|target| self.thunk_at(target)) {
                line.comment = Some(self.thunk_name(thunk));
            }
        }
        lines
    }
}

impl DexLine {
    pub fn all(dex: &DexFile<'_>, code: Option<CodeItem<'_>>) -> Vec<Self> {
        let lines = code.iter().flat_map(|code| dex.disassemble(code));
        lines.map(|line| Self { pc: line.pc, text: line.to_string() }).collect()
    }
}

impl ListingBody {
    /// The bytecode instruction at `pc`.
    pub fn dex_line(&self, pc: u32) -> Option<&DexLine> {
        let index = self.dex_code.binary_search_by_key(&pc, |line| line.pc).ok()?;
        Some(&self.dex_code[index])
    }
}

fn locate(vreg: u16, vmap: &VmapTable, frame: Frame, code: &CodeItem<'_>) -> Root {
    let register = vmap.core_registers(frame.core_mask).find(|&(name, _)| name == vreg);
    let location = match register {
        Some((_, register)) => format!("r{register}"),
        None => format!("[sp + #{}]", frame.slot(vreg, code.registers.saturating_sub(code.ins))),
    };
    Root { vreg, location }
}
