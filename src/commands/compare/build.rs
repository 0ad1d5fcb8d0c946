//! Compiles the input with one of our backends.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use frontend_dex::archive::DexEntry;
use frontend_dex::dex::DexFile;
use oat_writer::{BootImage, ClassInput};
use oatmill::{Compiler, Isa, Options};

use super::column::Source;
use super::report::References;
use super::row::Row;
use crate::inspect::Inspector;

/// Our files go nowhere, but need a location of a usual length.
const LOCATION: &str = "/data/app/app.apk";

/// The dex files to compare, and what to compile them against.
pub struct Job<'a> {
    pub entries: &'a [DexEntry<'a>],
    pub dex_files: &'a [DexFile<'a>],
    pub image: &'a BootImage,
    /// Listings need `source_map`.
    pub options: Options,
    /// The only methods to compile, if some were chosen.
    pub only: Option<&'a [Row<'a>]>,
}

/// What one backend made of a job.
pub struct Build {
    files: Vec<BuiltFile>,
    pub time: Duration,
    pub references: References,
}

struct BuiltFile {
    bytes: Vec<u8>,
    size_without_source_maps: usize,
}

impl Job<'_> {
    pub fn compiler(&self, isa: Isa) -> Result<Compiler<'_>, oatmill::Error> {
        let mut options = Options { isa, ..self.options.clone() };
        options.cpu_features.retain(|_| isa == self.options.isa);
        Compiler::new(self.image, options)
    }

    /// The sizes and the time of linking leave source maps out, as a file for a device has none.
    pub fn build(&self, isa: Isa) -> anyhow::Result<Build> {
        let (mut start, compiler) = (Instant::now(), self.compiler(isa)?);
        let (mut files, mut references) = (Vec::new(), References::default());
        for (entry, dex) in self.entries.iter().zip(self.dex_files) {
            let only = self.only.map(|rows| {
                let own = rows.iter().filter(|row| std::ptr::eq(row.dex, dex));
                BTreeSet::from_iter(own.map(|row| row.encoded.method))
            });
            let wanted = |method| only.as_ref().is_none_or(|only| only.contains(&method));
            let mut compiled = compiler.compile_some(dex, &wanted, &|_| ())?;
            let counts = compiled.report.references;
            references.total += counts.resolved + counts.unresolved;
            references.unresolved += counts.unresolved;

            let pause = Instant::now();
            let mapped =
                self.options.source_map.then(|| compiled.link(LOCATION, entry.location_checksum));
            let mapped = mapped.transpose()?.map(|oat| oat.to_vec());
            compiled.classes.iter_mut().for_each(ClassInput::forget_source_maps);
            start += pause.elapsed();

            let oat = compiled.link(LOCATION, entry.location_checksum)?;
            let bytes = mapped.unwrap_or_else(|| oat.to_vec());
            files.push(BuiltFile { bytes, size_without_source_maps: oat.sizes.file });
        }
        Ok(Build { files, time: start.elapsed(), references })
    }
}

impl Build {
    pub fn open<'a>(&'a self, image: &'a BootImage) -> anyhow::Result<Vec<Source<'a>>> {
        let open = |built: &'a BuiltFile| {
            let file = Inspector::new(&built.bytes)?.with_image(image);
            Ok(Source { file, size: built.size_without_source_maps, dex_indices: vec![0] })
        };
        self.files.iter().map(open).collect()
    }
}
