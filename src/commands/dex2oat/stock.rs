//! The stock dex2oat, which makes boot images and takes over whatever we fail on.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, ensure};

/// Names the stock compiler. If it is set but empty, there is none.
const VARIABLE: &str = "OATMILL_STOCK_DEX2OAT";
/// What the stock compiler's name gains when we take its place.
const SUFFIX: &str = ".stock";

pub const ADVICE: &str =
    "keep the stock compiler beside it as dex2oat.stock, or name that in OATMILL_STOCK_DEX2OAT";

pub struct Stock(PathBuf);

impl Stock {
    /// Looks in the environment, beside the `link` that started us, and then in the system.
    pub fn find(link: Option<&Path>) -> Option<Self> {
        if let Some(named) = env::var_os(VARIABLE) {
            return if named.is_empty() { None } else { Some(Self(named.into())) };
        }
        // A bare name was found on the search path, and says nothing of our directory.
        let link = link.filter(|link| link.components().count() > 1).map(Path::to_owned);
        let candidates =
            link.into_iter().chain([super::device::system_directory().join("bin/dex2oat")]);
        candidates
            .map(|ours| PathBuf::from(OsString::from_iter([ours.as_os_str(), SUFFIX.as_ref()])))
            .find(|path| path.is_file())
            .map(Self)
    }

    fn command(&self, words: &[OsString]) -> Command {
        let mut command = Command::new(&self.0);
        // If the path leads back to oatmill, that one has no stock compiler, and cannot loop.
        command.args(words).env(VARIABLE, "");
        command
    }

    /// Becomes the stock compiler, or says why not.
    pub fn exec(&self, words: &[OsString]) -> anyhow::Error {
        anyhow::Error::new(self.command(words).exec()).context(format!("cannot run {self}"))
    }

    /// Runs it as a child, to its end.
    pub fn run(&self, words: &[OsString]) -> anyhow::Result<()> {
        super::child::allow_waiting();
        let status = self.command(words).status().with_context(|| format!("cannot run {self}"))?;
        ensure!(status.success(), "{self} failed ({status})");
        Ok(())
    }
}

impl fmt::Display for Stock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
