//! Decides who does a job: we, the stock compiler, or one after the other.
//!
//! A failure of ours must never leave an app without code, or a phone unable to boot. So where the
//! stock compiler is at hand, our work runs in a child process, and this one only waits. However
//! the child ends, by an error, a crash, a hang or the kernel's want of memory, this process is
//! small and intact, and gives the job to the stock compiler.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;

use super::stock::{self, Stock};
use super::{Flags, app, child, device, image};

/// A command line that is meant for dex2oat.
pub struct Invocation {
    /// The link that started us, if one did.
    link: Option<PathBuf>,
    words: Vec<OsString>,
}

impl Invocation {
    /// This process's arguments, if it was started as `oatmill dex2oat` or under dex2oat's name.
    pub fn of_process() -> Option<Self> {
        let mut words = env::args_os();
        let program = PathBuf::from(words.next()?);
        if program.file_name()?.as_bytes().starts_with(b"dex2oat") {
            return Some(Self { link: Some(program), words: words.collect() });
        }
        // The drop-in is quiet anyway.
        if words.find(|word| word != "-q" && word != "--quiet")? != "dex2oat" {
            return None;
        }
        Some(Self { link: None, words: words.collect() })
    }

    /// Does the job. dex2oat has one status for every failure.
    pub fn run(self) -> ExitCode {
        device::start_logging();
        let stock = Stock::find(self.link.as_deref());
        let outcome = match (self.value_of("--image="), stock) {
            (None, stock) => self.compile_app(stock),
            (Some(image), Some(stock)) => image::make(image.as_ref(), &self, &stock),
            (Some(_), None) => Err(anyhow::anyhow!(
                "oatmill cannot make a boot image (--image=) by itself; {}",
                stock::ADVICE
            )),
        };
        match outcome {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                log::error!("{error:#}");
                ExitCode::FAILURE
            }
        }
    }

    pub(super) fn words(&self) -> &[OsString] {
        &self.words
    }

    /// The last value of a flag, found even on a command line that we cannot parse.
    pub(super) fn value_of(&self, prefix: &str) -> Option<&OsStr> {
        let mut words = self.words.iter().rev();
        words
            .find_map(|word| word.as_bytes().strip_prefix(prefix.as_bytes()))
            .map(OsStr::from_bytes)
    }

    fn compile_app(&self, stock: Option<Stock>) -> anyhow::Result<()> {
        let flags = match Flags::try_parse_from(&self.words) {
            Err(help) if !help.use_stderr() => return Ok(help.print()?),
            Err(usage) => Err(usage_error(&usage)),
            Ok(flags) => Ok(flags),
        };
        let Some(stock) = stock else { return app::compile(&flags?) };
        let oat_fd = flags.as_ref().ok().and_then(|flags| flags.oat_fd);
        let Err(failure) = child::run(|| app::compile(&flags?)) else { return Ok(()) };
        log::warn!("oatmill {failure}, so {stock} takes over");
        // The stock compiler expects an empty file, and ours may have been cut short.
        if let Some(mut file) = oat_fd.and_then(|fd| app::inherited(fd).ok()) {
            app::empty(&mut file).context("cannot empty the OAT file")?;
        }
        Err(stock.exec(&self.words))
    }
}

/// Clap's message, without the label that the log adds too.
pub(super) fn usage_error(usage: &clap::Error) -> anyhow::Error {
    anyhow::anyhow!("{}", usage.to_string().trim_start_matches("error: ").trim_end())
}
