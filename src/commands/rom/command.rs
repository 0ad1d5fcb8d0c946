//! The command's arguments, and its way through a system: the boot pair first, then each archive.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{bail, ensure};
use frontend_dex::archive;
use oat_writer::FileBytes;
use oatmill::{BootImage, Options};

use super::apps::AppCompiler;
use super::summary::{Compiled, Summary};
use super::system::System;
use crate::commands::boot::{PairPaths, compile, save};
use crate::commands::options::{CodeOptions, open_image, use_threads};
use crate::commands::terminal::{self, Palette};

/// The runtime looks for `boot.art` here before it turns to its cache.
const BOOT_DIRECTORY: &str = "framework";
const BOOT_OAT: &str = "framework/boot.oat";

/// Compile a whole system: its boot class path, then every APK and every other jar
#[derive(clap::Args)]
#[command(after_help = "The exit status is 1 if any file failed. The others are still written.

Example:
  oatmill rom system --boot-image stock/boot.art -o out")]
pub struct Args {
    /// What a device has at /system
    #[arg(value_name = "SYSTEM_DIR")]
    system: PathBuf,
    /// The stock boot.art of that system, with its boot.oat beside it
    #[arg(long, value_name = "FILE")]
    boot_image: PathBuf,
    /// The directory for the new files, which get the paths that they need within /system
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    code: CodeOptions,
    /// The number of threads [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let start = Instant::now();
        use_threads(self.jobs)?;
        let system = System::open(&self.system)?;
        let paths = PairPaths::within(&self.output.join(BOOT_DIRECTORY));
        let mut summary = Summary::default();
        summary.files.push(self.compile_boot(&system, &paths)?);

        let image = &BootImage::open(&paths.image)?;
        let apps = AppCompiler { system: &system, image, code: &self.code, output: &self.output };
        let progress = terminal::progress_bar(system.archives.len() as u64, "files");
        for archive in &system.archives {
            summary.add(archive.display().to_string(), apps.compile(archive));
            progress.inc(1);
        }
        progress.finish_and_clear();
        summary.seconds = start.elapsed().as_secs_f64();

        let mut out = terminal::stdout();
        if self.json {
            writeln!(out, "{}", terminal::to_json(&summary))?;
        } else if !terminal::is_quiet() {
            summary.write_table(Palette::stdout(), &mut out)?;
        }
        out.flush()?;
        if !summary.failed.is_empty() {
            let names = Vec::from_iter(summary.failed.iter().map(|file| file.path.as_str()));
            bail!("could not compile {}", names.join(", "));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn compile_boot(&self, system: &System, paths: &PairPaths) -> anyhow::Result<Compiled> {
        let stock = open_image(&self.boot_image)?;
        paths.protect(&stock)?;
        require_same_jars(&stock, system)?;
        // Only apps can leave their checks to faults.
        let options = Options { implicit_checks: false, ..self.code.boot_options(&stock) };
        let (location, debuggable) = (System::location(Path::new(BOOT_OAT))?, options.debuggable);
        let done = save(&stock, &compile(&stock, options)?, Some(&location), paths)?;
        Ok(Compiled {
            path: BOOT_OAT.to_owned(),
            location,
            libraries: Vec::new(),
            debuggable,
            methods: done.methods,
            code_bytes: done.sizes.code,
            file_bytes: done.sizes.file,
        })
    }
}

/// The runtime trusts an image in `/system` without a look at the jars, so we look instead. A jar
/// that is missing or stripped of its code cannot disagree.
fn require_same_jars(image: &BootImage, system: &System) -> anyhow::Result<()> {
    for dex in image.dex_files() {
        let Some(path) = system.file_at(dex.location) else { continue };
        let Ok(bytes) = FileBytes::open(&path) else { continue };
        let Ok(entry) = archive::main_dex(&bytes) else { continue };
        ensure!(
            entry.location_checksum == dex.location_checksum,
            "{} was made from another {}; give the boot image of this very system",
            image.path().display(),
            dex.location
        );
    }
    Ok(())
}
