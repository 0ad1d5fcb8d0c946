//! All that an OAT file says of one method.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::Context;
use art_abi::code::{Frame, PcPair};
use frontend_dex::dex::CodeItem;
use oat_writer::ThunkNote;
use oat_writer::tables::VmapTable;
use serde::Serialize;

use super::{Disassembler, Inspector, Line, Method};

/// A method's listing. Offsets count from the OAT header, and native pcs from the method's start.
#[derive(Serialize)]
pub struct Listing {
    pub name: String,
    pub position: u32,
    pub dex_method_idx: u32,
    pub dex_code: Vec<DexLine>,
    pub frame_size_in_bytes: u32,
    pub core_spill_mask: u32,
    pub fp_spill_mask: u32,
    pub vmap_table: Extent,
    pub mapping_table: Extent,
    pub gc_map: Extent,
    /// The dex registers that live in machine registers.
    pub vmap: Vec<Root>,
    pub safepoints: Vec<Safepoint>,
    pub catch_entries: Vec<CatchEntry>,
    /// The offset includes the Thumb bit.
    pub code: Extent,
    pub instructions: Vec<Line>,
    pub no_code_reason: Option<String>,
}

#[derive(Serialize)]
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
    pub fn listing(
        &self,
        method: &Method<'_>,
        disassembler: &Disassembler,
    ) -> anyhow::Result<Listing> {
        self.try_listing(method, disassembler).with_context(|| method.name())
    }

    fn try_listing(
        &self,
        method: &Method<'_>,
        disassembler: &Disassembler,
    ) -> anyhow::Result<Listing> {
        let (record, bytecode) = (method.oat.record, method.bytecode());
        let (code, gc_map) = (method.oat.code()?, method.oat.gc_map()?);
        let mapping = method.oat.mapping_table()?.unwrap_or_default();
        let vmap = method.oat.vmap_table()?.unwrap_or_default();

        let roots_by_pc: BTreeMap<_, _> = gc_map.iter().flat_map(|map| map.entries()).collect();
        let safepoint = |&PcPair { native, dex }: &PcPair| {
            let rootless = gc_map.filter(|map| map.bitmap_width() == 0).map(|_| Default::default());
            let roots = roots_by_pc.get(&native).copied().or(rootless).zip(bytecode);
            let roots = roots.map(|(roots, code)| {
                let visible = roots.iter().take_while(|&vreg| vreg < code.registers);
                visible.map(|vreg| locate(vreg, &vmap, record.frame, &code)).collect()
            });
            Safepoint { native_pc: native, dex_pc: dex, roots }
        };
        let bound =
            |prefix| move |(vreg, register)| Root { vreg, location: format!("{prefix}{register}") };
        let core = vmap.core_registers(record.frame.core_mask).map(bound("r"));
        let dex_lines = bytecode.iter().flat_map(|code| method.dex.disassemble(code));
        Ok(Listing {
            name: method.name(),
            position: method.place.position,
            dex_method_idx: method.encoded.method.0,
            dex_code: dex_lines
                .map(|line| DexLine { pc: line.pc, text: line.to_string() })
                .collect(),
            frame_size_in_bytes: record.frame.size,
            core_spill_mask: record.frame.core_mask,
            fp_spill_mask: record.frame.fp_mask,
            vmap_table: Extent { offset: record.vmap_offset, size: vmap.size },
            mapping_table: Extent { offset: record.mapping_offset, size: mapping.size },
            gc_map: Extent {
                offset: record.gc_map_offset,
                size: gc_map.map_or(0, |map| map.size()),
            },
            vmap: core.chain(vmap.fp_registers(record.frame.fp_mask).map(bound("fr"))).collect(),
            safepoints: mapping.safepoints.iter().map(safepoint).collect(),
            catch_entries: (mapping.handlers.iter())
                .map(|pair| CatchEntry { native_pc: pair.native, dex_pc: pair.dex })
                .collect(),
            code: Extent { offset: record.code_offset, size: code.map_or(0, <[u8]>::len) },
            instructions: self.instructions(method, disassembler)?,
            no_code_reason: code.is_none().then(|| self.no_code_reason(method).into()),
        })
    }

    /// A method's machine code, with the bytecode instruction that each line belongs to.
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
            None => attribute_by_safepoints(&mut instructions, start, &mapping.safepoints),
        }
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
                line.comment = Some(thunk.name.clone());
            }
        }
        lines
    }
}

impl Listing {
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

fn attribute_exactly(lines: &mut [Line], start: u32, map: &[PcPair]) {
    for line in lines.iter_mut().filter(|line| !line.text.starts_with('.')) {
        let before = map.partition_point(|pair| pair.native <= line.offset - start);
        line.dex_pc = map[..before].last().map(|pair| pair.dex);
    }
}

/// Without a source map, only calls have a known bytecode instruction. Each is taken to own the
/// straight run of code that leads up to it.
fn attribute_by_safepoints(lines: &mut [Line], start: u32, safepoints: &[PcPair]) {
    let safepoints: BTreeMap<_, _> =
        safepoints.iter().map(|pair| (pair.native, pair.dex)).collect();
    let labels: BTreeSet<_> = lines.iter().filter_map(|line| line.target).collect();
    let mut owner = None;
    for line in lines.iter_mut().rev() {
        let end = line.offset + line.size;
        let joined = line.target.is_none() && !labels.contains(&end);
        let safepoint = safepoints.range(line.offset - start + 1..=end - start).next();
        owner = safepoint.map(|(_, &dex_pc)| dex_pc).or(owner.filter(|_| joined));
        line.dex_pc = owner;
    }
}
