//! `oatmill verify`

mod findings;
mod text;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use frontend_dex::archive;
use oat_writer::FileBytes;

use super::options::{BootImageOption, MethodOption};
use super::terminal;

/// Check bytecode as Android 4.4 does, and explain each failure
#[derive(clap::Args)]
#[command(after_help = "The exit status is 1 if a class is rejected.\n\n\
                        Example:\n  oatmill verify app.apk --boot-image boot.art")]
pub struct Args {
    /// A .dex, .jar, .apk or .zip
    input: PathBuf,
    #[command(flatten)]
    image: BootImageOption,
    #[command(flatten)]
    method: MethodOption,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let name = self.input.display();
        let bytes = FileBytes::open(&self.input).with_context(|| format!("cannot read {name}"))?;
        let image = self.image.open()?.unwrap_or_else(oatmill::built_in_image);
        let reports = archive::dex_files(&bytes)
            .with_context(|| name.to_string())?
            .iter()
            .map(|entry| findings::report(entry, &image, &self.method))
            .collect::<anyhow::Result<Vec<_>>>()
            .with_context(|| name.to_string())?;

        let mut out = terminal::stdout();
        match self.json {
            true => writeln!(out, "{}", terminal::to_json(&reports))?,
            false => text::print(&mut out, &self.input, &reports, self.image.boot_image.is_some())?,
        }
        out.flush()?;
        let mut findings = reports.iter().flat_map(|report| &report.findings);
        let rejected = findings.any(|finding| finding.level == findings::Level::Error);
        Ok(if rejected { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}
