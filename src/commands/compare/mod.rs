//! `oatmill compare`

mod html;
mod json;
mod llvm;
mod report;
mod text;

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use ::llvm::{LineTables, Tools};
use anyhow::{Context, ensure};
use frontend_dex::archive::DexEntry;
use frontend_dex::dex::DexFile;
use oat_writer::{BootImage, ClassInput, FileBytes, OatFile, StagedFile};
use oatmill::{Compiler, Isa, Options};

use self::llvm::LlvmCode;
use self::report::{Column, References, Report, Row};
use super::options::{BootImageOption, CodeOptions, MethodOption, protect_inputs, use_threads};
use super::terminal::{self, Palette, grouped, to_json};
use crate::inspect::Inspector;

const BACKENDS: [Isa; 2] = [Isa::Thumb2, Isa::X86];
/// Our files go nowhere, but need a location of a usual length.
const LOCATION: &str = "/data/app/app.apk";

/// Compile with both backends, and set the results beside each other, Quick's and LLVM's
#[derive(clap::Args)]
#[command(after_help = "Examples:
  oatmill compare app.apk --boot-image boot.art --against quick.oat --html report.html
  oatmill compare app.apk --method Main.main --llvm")]
#[command(mut_arg("backend", |arg| arg.help("The processor to rank methods by, and to give LLVM; --against overrides it")))]
pub struct Args {
    /// A dex, jar, apk or zip file
    input: PathBuf,
    /// Add a column for an OAT file that another compiler made from INPUT
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Add a column for LLVM, whose opt and llc are on the path or in DIR
    #[arg(long, value_name = "DIR", num_args = 0..=1, require_equals = true)]
    llvm: Option<Option<PathBuf>>,
    #[command(flatten)]
    image: BootImageOption,
    #[command(flatten)]
    method: MethodOption,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page, with a chart and every method's listings
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    code: CodeOptions,
    /// The number of threads [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

/// The dex files to compare, and what to compile them against.
struct Job<'a> {
    entries: &'a [DexEntry<'a>],
    dex_files: &'a [DexFile<'a>],
    image: &'a BootImage,
    options: Options,
    /// The only methods to compile, where no totals are shown.
    only: Option<&'a [Row<'a>]>,
}

/// What one backend made of a job.
struct Build {
    /// Each OAT file, and the size that it has without source maps.
    files: Vec<(Vec<u8>, usize)>,
    time: Duration,
    references: References,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        use_threads(self.jobs)?;
        let name = || self.input.display().to_string();
        if let Some(page) = &self.html {
            protect_inputs(page, self.against.iter().chain([&self.input]))?;
        }
        let input = read(&self.input)?;
        let mut entries = oatmill::dex_files(&input).with_context(name)?;
        let mut notes = Vec::new();
        let against =
            self.against.as_deref().map(|path| anyhow::Ok((path, read(path)?))).transpose()?;
        let given = against.as_ref().map(|(path, bytes)| {
            open_given(bytes, &mut entries, &mut notes).with_context(|| path.display().to_string())
        });
        let given = Vec::from_iter(given.transpose()?);
        let dex_files = entries
            .iter()
            .map(DexEntry::parse)
            .collect::<Result<Vec<_>, _>>()
            .with_context(name)?;

        let mut rows = Row::all(&dex_files);
        let bytecode_bytes = rows.iter().map(Row::bytecode_size).sum();
        rows.retain(|row| self.method.matches(|| row.name.clone()));
        self.method.require_match(!rows.is_empty()).with_context(name)?;
        let tools = self.llvm.as_ref().map(|directory| Tools { directory: directory.as_deref() });
        let llvm_title = tools.as_ref().map(llvm::title).transpose()?;

        let image = self.image.open()?.unwrap_or_else(oatmill::built_in_image);
        let job = Job {
            entries: &entries,
            dex_files: &dex_files,
            image: &image,
            options: self.code.options(),
            only: (self.method.method.is_some() && !self.json && self.html.is_none())
                .then_some(&rows),
        };
        let isa = given.first().map_or(Ok(self.code.backend), |(file, _)| file.isa())?;
        let with_listings = self.html.is_some() || self.method.method.is_some();
        let builds = BACKENDS.iter().map(|&isa| job.build(isa, with_listings));
        let builds = builds.collect::<anyhow::Result<Vec<_>>>().with_context(name)?;
        let files = builds.iter().map(Build::open).collect::<anyhow::Result<Vec<_>>>()?;

        let mut columns = Vec::new();
        for ((isa, build), files) in BACKENDS.iter().zip(&builds).zip(&files) {
            columns.push(Column::of_oat(isa.name().into(), files, Some(build.time))?);
        }
        let subject = BACKENDS.iter().position(|&backend| backend == isa).expect("all are listed");
        let references = builds[subject].references;
        notes.push(self.note_on_references(references));
        if let Some((path, _)) = &against {
            let title = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let column = Column::of_oat(title, &given, None);
            let column = column.and_then(|column| column.checked_against(&columns[subject]));
            columns.push(column.with_context(|| path.display().to_string())?);
        }
        if let Some((tools, title)) = tools.zip(llvm_title) {
            let has_our_code = |index| {
                rows.binary_search_by_key(&index, |row| row.index)
                    .is_ok_and(|at| columns[subject].size(&rows[at]).is_some())
            };
            let line_tables = if with_listings { LineTables::Record } else { LineTables::Omit };
            let compiler = job.compiler(isa, false)?;
            let output =
                LlvmCode::compile(&tools, &compiler, &dex_files, has_our_code, line_tables)?;
            columns.push(Column::of_llvm(title, output, &columns[subject], &rows));
            notes.push(self.note_on_llvm(isa));
        }

        let ratio = (subject, against.as_ref().map(|_| BACKENDS.len()));
        self.show(&Report {
            input: name(),
            rows,
            columns,
            bytecode_bytes,
            references,
            ratio,
            notes,
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, report: &Report<'_>) -> anyhow::Result<()> {
        if let Some(path) = &self.html {
            let save = || {
                let mut file = BufWriter::new(StagedFile::create(path)?);
                html::write(report, &mut file)?;
                anyhow::Ok(file.into_inner()?.commit()?)
            };
            save().with_context(|| format!("cannot write {}", path.display()))?;
        }
        let (mut out, chosen) = (terminal::stdout(), self.method.method.is_some());
        let mut text = text::Text { report, palette: Palette::stdout(), out: &mut out };
        match (self.json, chosen) {
            (false, false) => text.summary()?,
            (false, true) => text.listings()?,
            (true, _) => writeln!(out, "{}", to_json(&json::document(report, chosen)?))?,
        }
        Ok(out.flush()?)
    }

    fn note_on_references(&self, References { total, unresolved }: References) -> String {
        let percent = 100.0 * unresolved as f64 / total.max(1) as f64;
        let (total, unresolved) = (grouped(total), grouped(unresolved));
        let advice = match self.image.boot_image {
            Some(_) => "",
            None => " With --boot-image, those to Android's own classes resolve.",
        };
        format!(
            "{unresolved} of {total} references ({percent:.1}%) are unresolved, and take slow paths.{advice}"
        )
    }

    fn note_on_llvm(&self, isa: Isa) -> String {
        let scope = if self.method.method.is_some() {
            " Its totals are for the chosen methods only."
        } else {
            ""
        };
        format!(
            "LLVM is a yardstick: its {} code has no GC maps and is put in no OAT file. \
             It starts from our optimised IR, and its time is that of opt and llc alone.{scope}",
            isa.name()
        )
    }
}

fn read(path: &Path) -> anyhow::Result<FileBytes> {
    FileBytes::open(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Opens the file of `--against`, and keeps only the `entries` that it was made from.
fn open_given<'a>(
    bytes: &'a [u8],
    entries: &mut Vec<DexEntry<'_>>,
    notes: &mut Vec<String>,
) -> anyhow::Result<(Inspector<'a>, usize)> {
    let (count, held) = (entries.len(), OatFile::parse(bytes)?.dex_files);
    let original = |entry: &DexEntry<'_>| {
        // The same dex file has another location checksum in an archive than outside one.
        let same_header = |dex: &[u8]| dex.get(..32) == entry.bytes.get(..32);
        held.iter()
            .any(|dex| dex.location_checksum == entry.location_checksum || same_header(dex.bytes))
    };
    entries.retain(original);
    ensure!(!entries.is_empty() && entries.len() == held.len(), "it was not made from this input");
    if entries.len() < count {
        notes.push(format!(
            "Only {} of the input's {count} dex files are compared: those in the given file.",
            entries.len()
        ));
    }
    Ok((Inspector::new(bytes)?, bytes.len()))
}

impl Job<'_> {
    fn compiler(&self, isa: Isa, source_map: bool) -> Result<Compiler<'_>, oatmill::Error> {
        let mut options = Options { isa, source_map, ..self.options.clone() };
        options.cpu_features.retain(|_| isa == self.options.isa);
        Compiler::new(self.image, options)
    }

    /// Listings need source maps, which the sizes and the time of linking must leave out.
    fn build(&self, isa: Isa, with_listings: bool) -> anyhow::Result<Build> {
        let (mut start, compiler) = (Instant::now(), self.compiler(isa, with_listings)?);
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
            let mapped = with_listings.then(|| compiled.link(LOCATION, entry.location_checksum));
            let mapped = mapped.transpose()?.map(|oat| oat.to_vec());
            compiled.classes.iter_mut().for_each(ClassInput::forget_source_maps);
            start += pause.elapsed();

            let oat = compiled.link(LOCATION, entry.location_checksum)?;
            files.push((mapped.unwrap_or_else(|| oat.to_vec()), oat.sizes.file));
        }
        Ok(Build { files, time: start.elapsed(), references })
    }
}

impl Build {
    fn open(&self) -> anyhow::Result<Vec<(Inspector<'_>, usize)>> {
        self.files.iter().map(|(bytes, size)| Ok((Inspector::new(bytes)?, *size))).collect()
    }
}
