//! `oatmill compare`

mod build;
mod column;
mod given;
mod html;
mod json;
mod llvm;
mod report;
mod row;
mod text;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use ::llvm::{LineTables, Tools};
use anyhow::Context;
use frontend_dex::archive::DexEntry;
use oat_writer::OutputKind;
use oatmill::{Isa, Options};

use self::build::Job;
use self::column::Column;
use self::llvm::LlvmCode;
use self::report::{References, Report};
use self::row::Row;
use super::input::Input;
use super::options::{BootImageOption, CodeOptions, MethodOption, protect_inputs, use_threads};
use super::terminal::{self, Palette, grouped, to_json};
use crate::inspect::page::file_name;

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

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        use_threads(self.jobs)?;
        let name = || self.input.display().to_string();
        if let Some(page) = &self.html {
            protect_inputs(
                page,
                self.against.iter().chain([&self.input]).chain(&self.image.files()),
            )?;
        }
        let (input, image) = (Input::open(&self.input)?, self.image.open()?);
        let mut entries = input.entries_to_inspect(image.as_ref())?;
        let image = image.unwrap_or_else(oatmill::built_in_image);
        let mut notes = Vec::new();
        let against = self.against.as_deref().map(Input::open).transpose()?;
        let given = against.as_ref().map(|against| {
            given::open(&against.bytes, &image, &mut entries, &mut notes)
                .with_context(|| against.name.clone())
        });
        let given = Vec::from_iter(given.transpose()?);
        let dex_files = entries
            .iter()
            .map(DexEntry::parse)
            .collect::<Result<Vec<_>, _>>()
            .with_context(name)?;

        let mut rows = Row::all(&dex_files);
        rows.retain(|row| self.method.matches(|| row.name.clone()));
        self.method.require_match(!rows.is_empty()).with_context(name)?;
        let tools = self.llvm.as_ref().map(|directory| Tools { directory: directory.as_deref() });
        let llvm_title = tools.as_ref().map(llvm::title).transpose()?;

        let is_chosen = self.method.method.is_some();
        let with_listings = self.html.is_some() || is_chosen;
        let debuggable = self.code.is_debuggable(&input);
        if debuggable {
            notes
                .push("Our code is debuggable, which makes it larger; see --no-debuggable.".into());
        }
        let job = Job {
            entries: &entries,
            dex_files: &dex_files,
            image: &image,
            options: Options { source_map: with_listings, debuggable, ..self.code.options(&image) },
            only: is_chosen.then_some(&rows),
        };
        let isa = given.first().map_or(Ok(job.options.isa), |source| source.file.isa())?;
        let builds = Isa::ALL.iter().map(|&isa| job.build(isa));
        let builds = builds.collect::<anyhow::Result<Vec<_>>>().with_context(name)?;
        let sources = builds.iter().map(|build| build.open(&image));
        let sources = sources.collect::<anyhow::Result<Vec<_>>>()?;

        let mut columns = Vec::new();
        for ((isa, build), sources) in Isa::ALL.iter().zip(&builds).zip(&sources) {
            columns.push(Column::of_oat(isa.name().into(), sources, &rows, Some(build.time))?);
        }
        let subject = Isa::ALL.iter().position(|&backend| backend == isa).expect("all are listed");
        let references = builds[subject].references;
        notes.push(self.note_on_references(references));
        let mut reference = None;
        if let Some(path) = &self.against {
            reference = Some(columns.len());
            let column = Column::of_oat(file_name(path), &given, &rows, None);
            columns.push(column.with_context(|| path.display().to_string())?);
        }
        if let Some((tools, title)) = tools.zip(llvm_title) {
            let has_our_code = |index| {
                rows.binary_search_by_key(&index, |row| row.index)
                    .is_ok_and(|at| columns[subject].size(&rows[at]).is_some())
            };
            let line_tables = if with_listings { LineTables::Record } else { LineTables::Omit };
            let compiler = job.compiler(isa)?;
            let code = LlvmCode::compile(&tools, &compiler, &dex_files, has_our_code, line_tables)?;
            columns.push(Column::of_llvm(title, code, &columns[subject], &rows));
            notes.push(llvm::note(isa));
        }
        if let Some(pattern) = &self.method.method {
            columns.iter_mut().for_each(|column| column.totals.file_less_dex = None);
            notes.push(format!("All figures are for the methods whose names contain `{pattern}`."));
        }

        let (input, bytecode_bytes) = (&*self.input, rows.iter().map(Row::bytecode_size).sum());
        let report = Report {
            input,
            rows,
            columns,
            bytecode_bytes,
            references,
            subject,
            reference,
            profile: self.code.profile.as_deref(),
            notes,
        };
        self.show(&report)?;
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, report: &Report<'_>) -> anyhow::Result<()> {
        if let Some(path) = &self.html {
            html::save(report, path)?;
            if OutputKind::of(path) == OutputKind::StandardOutput {
                return Ok(());
            }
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
}
