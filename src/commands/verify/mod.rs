//! `oatmill verify`

mod findings;
mod text;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use oatmill::{Compiler, Options};

use self::findings::Report;
use super::class_path::{ClassPathOption, Library};
use super::input::Input;
use super::options::{BootImageOption, MethodOption};
use super::terminal;

/// Check bytecode as Android 4.4 does, and explain each failure
#[derive(clap::Args)]
#[command(
    after_help = "The exit status is 1 if a class is rejected, or if Android 4.4 cannot load the file.\n\n\
                        Example:\n  oatmill verify app.apk --boot-image boot.art"
)]
pub struct Args {
    /// A .dex, .jar, .apk or .zip
    input: PathBuf,
    #[command(flatten)]
    image: BootImageOption,
    #[command(flatten)]
    class_path: ClassPathOption,
    #[command(flatten)]
    method: MethodOption,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (input, image) = (Input::open(&self.input)?, self.image.open()?);
        let entries = input.entries_to_inspect(image.as_ref())?;
        let image = image.unwrap_or_else(oatmill::built_in_image);
        let libraries = self.class_path.open()?;
        let libraries = Vec::from_iter(libraries.iter().map(Library::dex));
        let compiler = Compiler::new(&image, Options::default())?.with_class_path(&libraries);
        let reports = entries
            .iter()
            .map(|entry| findings::report(entry, &compiler, &self.method))
            .collect::<anyhow::Result<Vec<_>>>()
            .with_context(|| input.name.clone())?;

        let mut out = terminal::stdout();
        if self.json {
            writeln!(out, "{}", terminal::to_json(&reports))?;
        } else {
            text::print(&mut out, &self.input, &reports, self.image.boot_image.is_some())?;
        }
        out.flush()?;
        Ok(if reports.iter().any(Report::has_error) {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}
