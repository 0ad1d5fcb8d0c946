//! Where the bytes of an OAT file go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::Context;
use frontend_dex::dex::names;
use oat_writer::{FormatError, MethodRecord};
use serde::Serialize;

use super::{Inspector, Method};

/// The size of a class's status, and of the word before each method's code that holds its size.
const WORD: usize = 4;

/// Sizes in bytes, which add up to the file's. Shared bytes count once.
#[derive(Default, Serialize)]
pub struct Stats {
    pub file: usize,
    pub dex_files: usize,
    pub class_records: usize,
    #[serde(flatten)]
    pub methods: MethodSizes,
    pub thunks: usize,
    /// Whatever else is executable: padding, and a boot OAT file's trampolines.
    pub code_padding: usize,
    pub notes: usize,
    pub headers_and_padding: usize,
    pub class_statuses: BTreeMap<String, usize>,
}

/// The bytes that belong to some methods. Shared bytes count once.
#[derive(Default, Serialize)]
pub struct MethodSizes {
    pub method_code: usize,
    pub size_words: usize,
    pub mapping_tables: usize,
    pub vmap_tables: usize,
    pub gc_maps: usize,
    pub methods_with_code: usize,
    pub methods_without_code: usize,
    /// The bytecode of the methods that have code.
    pub compiled_bytecode: usize,
    /// What de-duplication saves on methods' code.
    pub shared_code: usize,
}

/// The bytes of one package. What packages share goes to the first of them in the file.
#[derive(Default, Serialize)]
pub struct PackageSizes {
    pub name: String,
    pub methods_with_code: usize,
    pub compiled_bytecode: usize,
    /// The methods' own code, with its size words.
    pub code: usize,
    pub tables: usize,
}

/// Ranges of a file, which may repeat and overlap.
#[derive(Default)]
struct Spans(Vec<Range<usize>>);

impl Spans {
    fn add(&mut self, start: usize, size: usize) {
        self.0.push(start..start + size);
    }

    /// How many bytes from `floor` on they cover.
    fn covered(&mut self, mut floor: usize) -> usize {
        self.0.sort_unstable_by_key(|span| span.start);
        let new_bytes = self.0.iter().map(|&Range { start, end }| {
            let new_bytes = end.saturating_sub(start.max(floor));
            floor = floor.max(end);
            new_bytes
        });
        new_bytes.sum()
    }
}

/// The tables of one kind that have been seen.
#[derive(Default)]
struct Tables {
    offsets: HashSet<u32>,
    spans: Spans,
}

impl Tables {
    /// Decodes the table at `offset` only if it is new, and returns the bytes that it adds.
    fn add(
        &mut self,
        offset: u32,
        size: impl FnOnce() -> Result<Option<usize>, FormatError>,
    ) -> Result<usize, FormatError> {
        if !self.offsets.insert(offset) {
            return Ok(0);
        }
        let size = size()?.unwrap_or(0);
        self.spans.add(offset as usize, size);
        Ok(size)
    }
}

/// Adds methods up, and remembers enough to count shared code and tables once.
#[derive(Default)]
struct Tally {
    sizes: MethodSizes,
    bodies: HashSet<u32>,
    mapping_tables: Tables,
    vmap_tables: Tables,
    gc_maps: Tables,
}

impl Tally {
    fn of<'m>(methods: impl IntoIterator<Item = &'m Method<'m>>) -> anyhow::Result<Self> {
        let mut tally = Self::default();
        for method in methods {
            tally.add(method, &mut PackageSizes::default()).with_context(|| method.name())?;
        }
        Ok(tally)
    }

    /// Also charges `package` with the bytes that no earlier method has.
    fn add(&mut self, method: &Method<'_>, package: &mut PackageSizes) -> Result<(), FormatError> {
        let (sizes, oat) = (&mut self.sizes, method.oat);
        let Some(code) = oat.code()? else {
            sizes.methods_without_code += 1;
            return Ok(());
        };
        sizes.methods_with_code += 1;
        sizes.compiled_bytecode += method.bytecode_size();
        package.methods_with_code += 1;
        package.compiled_bytecode += method.bytecode_size();
        if self.bodies.insert(oat.code_start()) {
            sizes.method_code += code.len();
            sizes.size_words += WORD;
            package.code += WORD + code.len();
        } else {
            sizes.shared_code += code.len();
        }
        let MethodRecord { mapping_offset, vmap_offset, gc_map_offset, .. } = oat.record;
        package.tables +=
            self.mapping_tables.add(mapping_offset, || Ok(oat.mapping_table()?.map(|t| t.size)))?
                + self.vmap_tables.add(vmap_offset, || Ok(oat.vmap_table()?.map(|t| t.size)))?
                + self.gc_maps.add(gc_map_offset, || Ok(oat.gc_map()?.map(|map| map.size())))?;
        Ok(())
    }

    /// The bytes of tables that lie at `offset` or later.
    fn tables_from(&mut self, offset: usize) -> usize {
        let kinds = [&mut self.mapping_tables, &mut self.vmap_tables, &mut self.gc_maps];
        kinds.into_iter().map(|tables| tables.spans.covered(offset)).sum()
    }

    fn finish(mut self) -> MethodSizes {
        MethodSizes {
            mapping_tables: self.mapping_tables.spans.covered(0),
            vmap_tables: self.vmap_tables.spans.covered(0),
            gc_maps: self.gc_maps.spans.covered(0),
            ..self.sizes
        }
    }
}

impl MethodSizes {
    pub fn of<'m>(methods: impl IntoIterator<Item = &'m Method<'m>>) -> anyhow::Result<Self> {
        Ok(Tally::of(methods)?.finish())
    }

    pub fn code(&self) -> usize {
        self.method_code + self.size_words
    }

    pub fn tables(&self) -> usize {
        self.mapping_tables + self.vmap_tables + self.gc_maps
    }
}

impl PackageSizes {
    /// The packages that have code, largest first. Names are cut to `depth` parts.
    pub fn of(inspector: &Inspector<'_>, depth: usize) -> anyhow::Result<Vec<Self>> {
        let (mut tally, mut packages) = (Tally::default(), BTreeMap::<String, Self>::new());
        for dex_index in 0..inspector.dex_files.len() {
            for class in inspector.classes(dex_index)? {
                let descriptor = class.dex.descriptor(class.dex.class_def_type(class.def));
                let class_name = names::java_type(descriptor).to_string();
                let name = match class_name.rsplit_once('.') {
                    Some((name, _)) => Vec::from_iter(name.split('.').take(depth)).join("."),
                    None => "(default package)".into(),
                };
                let package = packages.entry(name).or_default();
                for method in class.methods()? {
                    tally.add(&method, package).with_context(|| method.name())?;
                }
            }
        }
        let named = packages.into_iter().map(|(name, sizes)| Self { name, ..sizes });
        let mut packages = Vec::from_iter(named.filter(|package| package.methods_with_code > 0));
        packages.sort_by_key(|package| Reverse(package.code));
        Ok(packages)
    }
}

impl Stats {
    /// Measures `inspector`'s file, which has `file_size` bytes.
    pub fn of(inspector: &Inspector<'_>, file_size: usize) -> anyhow::Result<Self> {
        let (oat, methods) = (&inspector.oat, inspector.methods()?);
        inspector.check_sharing(&methods)?;
        let (mut records, mut class_statuses) = (Spans::default(), BTreeMap::new());
        for dex_index in 0..inspector.dex_files.len() {
            for class in inspector.classes(dex_index)? {
                let count = class.dex.class_data(class.def).methods().count();
                records.add(class.record.offset, WORD + MethodRecord::SIZE * count);
                *class_statuses.entry(class.status_name()).or_default() += 1;
            }
        }
        let mut tally = Tally::of(&methods)?;
        // Quick puts each method's tables after its code.
        let code_start = oat.header.executable_offset as usize;
        let executable = oat.data.len().saturating_sub(code_start + tally.tables_from(code_start));
        let mut stats = Self {
            file: file_size,
            dex_files: oat.dex_files.iter().map(|dex| dex.bytes.len()).sum(),
            class_records: records.covered(0),
            methods: tally.finish(),
            thunks: inspector.notes.thunks.iter().map(|thunk| thunk.size as usize).sum(),
            notes: oat.notes_size(),
            class_statuses,
            ..Self::default()
        };
        stats.code_padding = executable.saturating_sub(stats.code());
        let known: usize = stats.parts().iter().map(|&(_, size)| size).sum();
        stats.headers_and_padding = file_size.saturating_sub(known);
        Ok(stats)
    }

    /// Everything executable.
    pub fn code(&self) -> usize {
        self.methods.code() + self.thunks + self.code_padding
    }

    /// The parts of the file, with their titles.
    pub fn parts(&self) -> [(&'static str, usize); 11] {
        [
            ("dex files", self.dex_files),
            ("class records", self.class_records),
            ("method code", self.methods.method_code),
            ("size words", self.methods.size_words),
            ("thunks", self.thunks),
            ("code padding", self.code_padding),
            ("mapping tables", self.methods.mapping_tables),
            ("vmap tables", self.methods.vmap_tables),
            ("GC maps", self.methods.gc_maps),
            ("notes", self.notes),
            ("headers and padding", self.headers_and_padding),
        ]
    }
}
