//! Where the bytes of an OAT file go.

use std::collections::{BTreeMap, HashSet};

use anyhow::Context;
use oat_writer::{FormatError, MethodRecord};
use serde::Serialize;

use super::{Inspector, Method};

/// Sizes in bytes, which add up to the file's. Shared bytes count once.
#[derive(Default, Serialize)]
pub struct Stats {
    pub file: usize,
    pub dex_files: usize,
    pub class_records: usize,
    pub method_code: usize,
    pub size_words: usize,
    pub thunks: usize,
    /// Whatever else is executable: padding, and a boot OAT file's trampolines.
    pub code_padding: usize,
    pub mapping_tables: usize,
    pub vmap_tables: usize,
    pub gc_maps: usize,
    pub notes: usize,
    pub headers_and_padding: usize,
    pub methods_with_code: usize,
    pub methods_without_code: usize,
    /// The bytecode of the methods that have code.
    pub compiled_bytecode: usize,
    /// What de-duplication saves on methods' code.
    pub shared_code: usize,
    pub class_statuses: BTreeMap<String, usize>,
}

/// Ranges of a file, which may repeat and overlap.
#[derive(Default)]
struct Spans(Vec<(usize, usize)>);

impl Spans {
    fn add(&mut self, start: usize, size: usize) {
        self.0.push((start, start + size));
    }

    /// How many bytes from `floor` on they cover.
    fn covered(&mut self, mut floor: usize) -> usize {
        self.0.sort_unstable();
        let new_bytes = self.0.iter().map(|&(start, end)| {
            let new_bytes = end.saturating_sub(start.max(floor));
            floor = floor.max(end);
            new_bytes
        });
        new_bytes.sum()
    }
}

#[derive(Default)]
struct Tally {
    stats: Stats,
    bodies: HashSet<u32>,
    tables: [Spans; 3],
    decoded: HashSet<(usize, u32)>,
}

impl Tally {
    fn add(&mut self, method: &Method<'_>) -> Result<(), FormatError> {
        let Some(code) = method.oat.code()? else {
            self.stats.methods_without_code += 1;
            return Ok(());
        };
        self.stats.methods_with_code += 1;
        self.stats.compiled_bytecode += method.bytecode_size();
        match self.bodies.insert(method.oat.code_start()) {
            true => self.stats.method_code += code.len(),
            false => self.stats.shared_code += code.len(),
        }
        let MethodRecord { mapping_offset, vmap_offset, gc_map_offset, .. } = method.oat.record;
        for (kind, offset) in [mapping_offset, vmap_offset, gc_map_offset].into_iter().enumerate() {
            if self.decoded.insert((kind, offset)) {
                let size = match kind {
                    0 => method.oat.mapping_table()?.map(|table| table.size),
                    1 => method.oat.vmap_table()?.map(|table| table.size),
                    _ => method.oat.gc_map()?.map(|map| map.size()),
                };
                self.tables[kind].add(offset as usize, size.unwrap_or(0));
            }
        }
        Ok(())
    }
}

impl Stats {
    /// Measures `inspector`'s file, which has `file_size` bytes.
    pub fn of(inspector: &Inspector<'_>, file_size: usize) -> anyhow::Result<Self> {
        inspector.check_sharing(&inspector.methods()?)?;
        let (mut tally, mut records) = (Tally::default(), Spans::default());
        for dex_index in 0..inspector.dex_files.len() {
            for class in inspector.classes(dex_index)? {
                let methods = class.methods()?;
                records.add(class.record.offset, 4 + MethodRecord::SIZE * methods.len());
                *tally.stats.class_statuses.entry(class.status_name()).or_default() += 1;
                for method in &methods {
                    tally.add(method).with_context(|| method.name())?;
                }
            }
        }
        let (oat, Tally { mut stats, bodies, mut tables, .. }) = (&inspector.oat, tally);
        let executable_offset = oat.header.executable_offset as usize;
        let among_code: usize =
            tables.iter_mut().map(|spans| spans.covered(executable_offset)).sum();
        let executable = oat.data.len().saturating_sub(executable_offset + among_code);
        [stats.mapping_tables, stats.vmap_tables, stats.gc_maps] =
            tables.map(|mut spans| spans.covered(0));
        stats.file = file_size;
        stats.dex_files = oat.dex_files.iter().map(|dex| dex.bytes.len()).sum();
        stats.class_records = records.covered(0);
        stats.size_words = 4 * bodies.len();
        stats.thunks = inspector.notes.thunks.iter().map(|thunk| thunk.size as usize).sum();
        stats.code_padding = executable.saturating_sub(stats.code());
        stats.notes = oat.notes_size();
        let known: usize = stats.parts().iter().map(|&(_, size)| size).sum();
        stats.headers_and_padding = file_size.saturating_sub(known);
        Ok(stats)
    }

    /// Everything executable.
    pub fn code(&self) -> usize {
        self.method_code + self.size_words + self.thunks + self.code_padding
    }

    /// The parts of the file, with their titles.
    pub fn parts(&self) -> [(&'static str, usize); 11] {
        [
            ("dex files", self.dex_files),
            ("class records", self.class_records),
            ("method code", self.method_code),
            ("size words", self.size_words),
            ("thunks", self.thunks),
            ("code padding", self.code_padding),
            ("mapping tables", self.mapping_tables),
            ("vmap tables", self.vmap_tables),
            ("GC maps", self.gc_maps),
            ("notes", self.notes),
            ("headers and padding", self.headers_and_padding),
        ]
    }
}
