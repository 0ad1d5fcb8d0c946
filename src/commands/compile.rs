//! `oatmill compile`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, bail};
use backends::Stub;
use frontend_dex::archive::DexEntry;
use indicatif::{ProgressBar, ProgressStyle};
use oat_writer::{ClassInput, FileBytes, StagedFile};
use oatmill::{Compiler, Options, Report, Stage};

use super::options::{BootImageOption, CodeOptions};
use super::terminal::{self, escaped, grouped};

/// Compile a dex, jar, apk or zip file to an OAT file
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  oatmill compile app.apk -o app.oat --boot-image boot.art --dex-location /data/app/app.apk"
)]
pub struct Args {
    /// The code to compile
    input: PathBuf,
    /// The OAT file; each further dex file gets one beside it, as in app.classes2.oat
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    image: BootImageOption,
    /// The path that the device loads the input from; repeat it for each further dex file
    /// [default: /data/app/ and the input's name]
    #[arg(long, value_name = "PATH")]
    dex_location: Vec<String>,
    #[command(flatten)]
    code: CodeOptions,
    /// The number of threads [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Record each bytecode instruction's machine code, for `oatmill dump`
    #[arg(long)]
    source_map: bool,
    /// Print the time that each stage took
    #[arg(long)]
    timings: bool,
}

/// An OAT file that is written, but has no name yet.
struct Output {
    file: StagedFile,
    path: PathBuf,
    summary: String,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let start = Instant::now();
        super::options::use_threads(self.jobs)?;
        let options =
            Options { source_map: self.source_map, timings: self.timings, ..self.code.options() };
        let image = self.image.open()?;
        match &image {
            Some(image) => image.require_isa(options.isa)?,
            None => terminal::report(
                "note: without --boot-image this is only a trial; a device needs a file made with its own image",
            ),
        }
        let image = image.unwrap_or_else(oatmill::built_in_image);
        let compiler = Compiler::new(&image, options)?;

        let (name, mut total) = (self.input.display(), Report::default());
        let input = FileBytes::open(&self.input).with_context(|| format!("cannot read {name}"))?;
        let entries = total
            .timings
            .measure(Stage::Read, || oatmill::dex_files(&input))
            .with_context(|| name.to_string())?;
        if self.dex_location.len() > entries.len() {
            bail!(
                "{name} has {} dex files, but --dex-location is given {} times",
                entries.len(),
                self.dex_location.len()
            );
        }
        let (mut outputs, mut classes) = (Vec::new(), Vec::new());
        for (index, entry) in entries.into_iter().enumerate() {
            let place =
                entry.name.as_ref().map_or(name.to_string(), |entry| format!("{name}: {entry}"));
            drop(classes);
            let output;
            (output, classes) = self.compile(&compiler, index, &entry, &place, &mut total)?;
            outputs.push(output);
        }
        // Exiting frees the last file's methods sooner than one thread could.
        std::mem::forget(classes);

        let mut out = terminal::stdout();
        for Output { file, path, summary } in outputs {
            file.commit().with_context(|| format!("cannot write {}", path.display()))?;
            writeln!(out, "{}: {summary}", escaped(path.display()))?;
        }
        writeln!(
            out,
            "compiled {} methods in {:.3} s",
            grouped(total.methods),
            start.elapsed().as_secs_f64()
        )?;
        for (stage, name) in Stage::ALL.into_iter().filter(|_| self.timings) {
            writeln!(out, "{name:>10} {:9.1} ms", 1e3 * total.timings[stage].as_secs_f64())?;
        }
        out.flush()?;
        if self.code.check && !total.failures.is_empty() {
            bail!("--check: methods were left to the interpreter ({})", total.failures.len());
        }
        Ok(ExitCode::SUCCESS)
    }

    fn compile(
        &self,
        compiler: &Compiler<'_>,
        index: usize,
        entry: &DexEntry<'_>,
        place: &str,
        total: &mut Report,
    ) -> anyhow::Result<(Output, Vec<ClassInput<Stub>>)> {
        let dex = total
            .timings
            .measure(Stage::Read, || entry.parse())
            .with_context(|| self.input.display().to_string())?;
        frontend_dex::compat::check(&dex).with_context(|| place.to_owned())?;
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} classes")?;
        let progress = ProgressBar::new(dex.class_def_count().into()).with_style(style);
        let mut compiled = compiler
            .compile(&dex, &|done| progress.inc(done as u64))
            .with_context(|| place.to_owned())?;
        progress.finish_and_clear();
        let report = std::mem::take(&mut compiled.report);
        warn_of_missing_code(&report, place);

        let part =
            entry.name.as_deref().filter(|_| index > 0).map(|name| name.trim_end_matches(".dex"));
        let location = self
            .dex_location
            .get(index)
            .cloned()
            .unwrap_or_else(|| self.default_location(entry, part));
        let path = part.map_or(self.output.clone(), |part| beside(&self.output, part));
        let boot_oat = self.image.boot_image.as_deref().map(oatmill::BootImage::oat_path);
        super::options::protect_inputs(
            &path,
            [&self.input].into_iter().chain(&self.image.boot_image).chain(&boot_oat),
        )?;
        let (sizes, file) = total.timings.measure(Stage::Write, || {
            let oat = compiled
                .link(&location, entry.location_checksum)
                .with_context(|| place.to_owned())?;
            anyhow::Ok((
                oat.sizes,
                oat.stage(&path).with_context(|| format!("cannot write {}", path.display()))?,
            ))
        })?;
        let summary = format!(
            "{} methods, {} bytes of code, {} bytes in all, for {}",
            grouped(report.methods),
            grouped(sizes.code),
            grouped(sizes.file),
            escaped(&location)
        );
        *total += report;
        Ok((Output { file, path, summary }, compiled.classes))
    }

    /// The runtime goes by the location's extension, so that follows the content and not the name.
    fn default_location(&self, entry: &DexEntry<'_>, part: Option<&str>) -> String {
        if let Some(part) = part {
            let first = self
                .dex_location
                .first()
                .cloned()
                .unwrap_or_else(|| self.default_location(entry, None));
            // The support library's loader unpacks each further dex file into an archive of its own.
            return format!("{first}.{part}.zip");
        }
        let name = self.input.file_name().unwrap_or_default().to_string_lossy();
        let fitting: &[&str] =
            if entry.name.is_some() { &[".jar", ".apk", ".zip"] } else { &[".dex"] };
        let suffix =
            if fitting.iter().any(|extension| name.ends_with(extension)) { "" } else { fitting[0] };
        format!("/data/app/{name}{suffix}")
    }
}

/// `app.classes2.oat` for `app.oat` and `classes2`.
fn beside(output: &Path, part: &str) -> PathBuf {
    let mut extension = std::ffi::OsString::from(part);
    if let Some(last) = output.extension() {
        extension.push(".");
        extension.push(last);
    }
    output.with_extension(extension)
}

pub(super) fn warn_of_missing_code(report: &Report, place: &str) {
    for oatmill::Failure { method, reason } in &report.failures {
        log::warn!("{method} is left to the interpreter: {reason}");
    }
    if let count @ 1.. = report.rejected_classes {
        log::warn!(
            "{place}: classes that fail verification have no code ({count}); `oatmill verify` says why"
        );
    }
}
