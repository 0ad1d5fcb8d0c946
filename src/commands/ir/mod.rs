//! `oatmill ir`

mod html;
mod listing;
mod read;
mod sources;
mod text;
mod trace;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{bail, ensure};
use oatmill::{Compiler, Options};

use self::sources::{Tracer, as_text};
use self::text::Printer;
use self::trace::{MACHINE_STEPS, MachineListings, Trace, step_names};
use super::input::Input;
use super::options::{BootImageOption, CodeOptions, MethodOption, protect_inputs};
use super::terminal::{self, Palette, escaped};

/// A page holds every step of each method, which is much to keep in memory.
const MOST_METHODS_ON_A_PAGE: usize = 100;

/// Print methods as the compiler sees them, or compile a file of IR text
#[derive(clap::Args)]
#[command(after_help = "Examples:
  oatmill ir app.apk --method Main.main --html main.html
  oatmill ir app.apk --method Main.main --changed
  oatmill ir app.apk --method Main.main --after inline,allocate
  oatmill ir sum.ir --backend x86 --after emit")]
pub struct Args {
    /// A dex, jar, apk or zip file, or IR text
    input: PathBuf,
    #[command(flatten)]
    method: MethodOption,
    /// The steps to print the result of [default: all]
    #[arg(long, value_name = "STEP", value_delimiter = ',', value_parser = step_names())]
    after: Vec<String>,
    /// Print only the lines that each step has changed
    #[arg(long)]
    changed: bool,
    /// Print only why calls, checks and allocations remain, and any steps of --after
    #[arg(long)]
    remarks: bool,
    /// Write a self-contained page with the steps side by side, instead of printing them
    #[arg(long, value_name = "FILE", conflicts_with_all = ["after", "changed", "remarks"])]
    html: Option<PathBuf>,
    #[command(flatten)]
    image: BootImageOption,
    #[command(flatten)]
    code: CodeOptions,
}

impl Args {
    /// Whether a step that goes by these names is to be printed.
    fn wants(&self, names: impl IntoIterator<Item = &'static str>) -> bool {
        names.into_iter().any(|name| {
            if !self.after.is_empty() {
                return self.after.iter().any(|wanted| wanted == name);
            }
            // The backend's listings share no line, so they have no differences to show.
            !(self.remarks || self.changed && MACHINE_STEPS.contains(&name))
        })
    }

    fn machine_listings(&self) -> MachineListings {
        let [listed @ .., _emit] = MACHINE_STEPS;
        match self.html {
            Some(_) => MachineListings::WithDexPcs,
            None if self.wants(listed) => MachineListings::Plain,
            None => MachineListings::Skipped,
        }
    }

    pub fn run(self) -> anyhow::Result<ExitCode> {
        if let Some(page) = &self.html {
            protect_inputs(page, self.image.boot_image.iter().chain([&self.input]))?;
        }
        let (input, given_image) = (Input::open(&self.input)?, self.image.open()?);
        let built_in = oatmill::built_in_image();
        let image = given_image.as_ref().unwrap_or(&built_in);
        // A function of a text says for itself whether it is debuggable.
        let debuggable = as_text(&input).is_none() && self.code.is_debuggable(&input);
        let options =
            Options { source_map: self.html.is_some(), debuggable, ..self.code.options(image) };
        let compiler = Compiler::new(image, options.clone())?;
        let tracer = Tracer::new(&compiler, image, &options, &self.method, self.machine_listings());

        let mut printer = Printer::new(&self, Palette::stdout(), terminal::stdout());
        let (mut page, mut matched, mut status) = (html::Methods::default(), 0, ExitCode::SUCCESS);
        tracer.trace(&input, given_image.as_ref(), &mut |trace: Trace<'_>| {
            matched += 1;
            if self.html.is_some() {
                ensure!(
                    matched <= MOST_METHODS_ON_A_PAGE,
                    "a page holds at most {MOST_METHODS_ON_A_PAGE} methods; choose fewer with --method"
                );
                page.add(&trace)?;
            } else {
                printer.method(&trace)?;
            }
            if let Err(error) = &trace.code {
                printer.out.flush()?;
                terminal::report_error(format_args!("{}: {error}", escaped(&trace.name)));
                status = ExitCode::FAILURE;
            }
            Ok(())
        })?;
        printer.out.flush()?;

        match &self.method.method {
            _ if matched > 0 => {}
            Some(pattern) => {
                bail!("{} has no method with code whose name contains `{pattern}`", input.name)
            }
            None => bail!("{} has no method with code", input.name),
        }
        if let Some(path) = &self.html {
            page.save(path, &self.input, options.isa)?;
        }
        Ok(status)
    }
}
