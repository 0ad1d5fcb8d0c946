//! The subcommands, a file each, and the options and terminal output that they share.

mod extract;
mod options;
pub mod terminal;

use std::process::ExitCode;

/// A subcommand and its arguments.
#[derive(clap::Subcommand)]
pub enum Command {
    Extract(extract::Args),
}

impl Command {
    /// Does the work. An error is reported by the caller, with exit status 1.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Extract(args) => args.run(),
        }
    }
}
