//! The command's arguments, and its way from the input to the files.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use frontend_dex::link::{Class, World};
use oat_writer::{OutputKind, StagedFile};
use oatmill::{BootImage, CompiledDex, Compiler, DexFile, Options, Report, Stage};

use super::names::{self, Names};
use super::summary::{FileSummary, Summary, timing_lines, warn_of_missing_code};
use crate::commands::class_path::{ClassPathOption, Library};
use crate::commands::input::{Input, Loadable};
use crate::commands::options::{BootImageOption, CodeOptions, protect_inputs, use_threads};
use crate::commands::terminal;

/// Compile a dex, jar, apk or zip file to an OAT file
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  oatmill compile app.apk -o app.oat --boot-image boot.art --dex-location /data/app/app.apk"
)]
pub struct Args {
    /// The code to compile
    input: PathBuf,
    /// The OAT file, or - for standard output; each further dex file gets one beside it, as in
    /// app.classes2.oat [default: the input's name with .oat, in the current directory]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    image: BootImageOption,
    #[command(flatten)]
    class_path: ClassPathOption,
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
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

/// An OAT file that is written, but has no name yet.
struct Staged {
    file: StagedFile,
    summary: FileSummary,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let start = Instant::now();
        use_threads(self.jobs)?;
        let output = self.output.clone().unwrap_or_else(|| names::default_output(&self.input));
        let is_stdout = OutputKind::of(&output) == OutputKind::StandardOutput;
        ensure!(
            !is_stdout || !io::stdout().is_terminal(),
            "an OAT file is not for a terminal; redirect standard output, or name a file with -o"
        );
        let (input, mut total) = (Input::open(&self.input)?, Report::default());
        let entries = total.timings.measure(Stage::Read, || input.dex_entries())?;
        let files = total.timings.measure(Stage::Read, || input.loadable(&entries))?;
        let names = names::choose(&self.input, &files, &output, &self.dex_location)?;
        for Names { path, .. } in &names {
            let inputs = self.class_path.classpath.iter().chain([&self.input]);
            protect_inputs(path, self.image.files().iter().chain(inputs))?;
        }

        if let Some(profile) = &self.code.profile
            && !files.iter().any(|file| profile.names_any(&file.dex))
        {
            log::warn!(
                "the profile names no method of {}, so all are compiled for size",
                input.name
            );
        }

        let image = self.open_image()?;
        let options = Options {
            debuggable: self.code.is_debuggable(&input),
            source_map: self.source_map,
            timings: self.timings,
            ..self.code.options(&image)
        };
        let (backend, debuggable) = (options.isa.name(), options.debuggable);
        let libraries = total.timings.measure(Stage::Read, || self.class_path.open())?;
        let libraries = Vec::from_iter(libraries.iter().map(Library::dex));
        let compiler = Compiler::new(&image, options)?.with_class_path(&libraries);
        let mut staged = Vec::new();
        for (index, (file, names)) in files.iter().zip(&names).enumerate() {
            let place = input.place(file.entry);
            let compiled = compile(&compiler, &file.dex, &place).with_context(|| place.clone())?;
            staged.push(total.timings.measure(Stage::Write, || stage(&compiled, file, names))?);
            total += compiled.report;
            // Exiting frees the last file's methods sooner than one thread could.
            if index + 1 == files.len() {
                std::mem::forget(compiled.classes);
            }
        }

        let mut written = Vec::new();
        for Staged { file, summary } in staged {
            file.commit().with_context(|| format!("cannot write {}", summary.path))?;
            written.push(summary);
        }
        for path in names::stale_siblings(&names) {
            log::warn!(
                "{} is left from an earlier input, and is no part of this one",
                path.display()
            );
        }
        let summary = Summary {
            backend,
            debuggable,
            files: written,
            methods: total.methods,
            seconds: start.elapsed().as_secs_f64(),
            timings: self.timings.then_some(total.timings),
        };
        if is_stdout {
            self.print(&summary, &mut io::stderr())?;
        } else {
            self.print(&summary, &mut terminal::stdout())?;
        }
        if self.code.check && !total.failures.is_empty() {
            bail!("--check: methods were left to the interpreter ({})", total.failures.len());
        }
        Ok(ExitCode::SUCCESS)
    }

    fn open_image(&self) -> anyhow::Result<BootImage> {
        let Some(image) = self.image.open()? else {
            terminal::note(
                "without --boot-image this is only a trial; a device needs a file made with its own image",
            );
            return Ok(oatmill::built_in_image());
        };
        image.require_isa(self.code.isa(&image))?;
        Ok(image)
    }

    fn print(&self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        if self.json {
            writeln!(out, "{}", terminal::to_json(summary))?;
        } else {
            if !terminal::is_quiet() {
                summary.write_text(out)?;
            }
            summary
                .timings
                .iter()
                .flat_map(timing_lines)
                .try_for_each(|line| writeln!(out, "{line}"))?;
        }
        out.flush()
    }
}

fn compile<'d>(
    compiler: &Compiler<'_>,
    dex: &DexFile<'d>,
    place: &str,
) -> anyhow::Result<CompiledDex<'d>> {
    if let Some(location) = compiler.boot_file(dex) {
        bail!(
            "this is {location} of the boot class path, whose classes hide an app's of the same \
             name, so it would get no code; recompile the boot class path with `oatmill boot`"
        );
    }
    let progress = terminal::progress_bar(dex.class_def_count().into(), "classes");
    let compiled = compiler.compile(dex, &|done| progress.inc(done as u64))?;
    progress.finish_and_clear();
    warn_of_missing_code(&compiled.report, place);
    if compiled.report.methods == 0 && is_all_hidden(&compiler.world_for(dex)?) {
        log::warn!(
            "{place} gets no code, since the boot class path has every one of its classes; \
             `oatmill boot` recompiles those"
        );
    }
    Ok(compiled)
}

fn is_all_hidden(world: &World<'_>) -> bool {
    let is_boots = |class: &Class| {
        world.find_class(world.current(), world.name(class)).is_some_and(|id| world.is_boot(id))
    };
    let mut classes = world.current_classes();
    classes.len() > 0 && classes.all(is_boots)
}

fn stage(compiled: &CompiledDex<'_>, file: &Loadable<'_>, names: &Names) -> anyhow::Result<Staged> {
    let Names { path, location } = names;
    let unwritable = || format!("cannot write {}", path.display());
    let oat = compiled.link(location, file.entry.location_checksum).with_context(unwritable)?;
    let summary = FileSummary {
        path: path.display().to_string(),
        dex: file.entry.name.clone(),
        dex_location: location.clone(),
        methods: compiled.report.methods,
        code_bytes: oat.sizes.code,
        file_bytes: oat.sizes.file,
        rejected_classes: compiled.report.rejected_classes,
        interpreted: compiled.report.failures.iter().map(Into::into).collect(),
    };
    Ok(Staged { file: oat.stage(path).with_context(unwritable)?, summary })
}
