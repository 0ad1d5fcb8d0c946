//! The subcommands, a file each, and the options and terminal output that they share.

mod boot;
mod compare;
mod compile;
#[cfg(unix)]
pub mod dex2oat;
mod dump;
mod extract;
mod ir;
mod options;
pub mod terminal;
mod verify;

use std::process::ExitCode;

/// A subcommand and its arguments.
#[derive(clap::Subcommand)]
pub enum Command {
    Compile(compile::Args),
    Boot(boot::Args),
    Compare(compare::Args),
    #[cfg(unix)]
    Dex2oat(dex2oat::Args),
    Dump(dump::Args),
    Extract(extract::Args),
    Ir(ir::Args),
    Verify(verify::Args),
}

impl Command {
    /// Does the work. An error is reported by the caller, with exit status 1.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Compile(args) => args.run(),
            Self::Boot(args) => args.run(),
            Self::Compare(args) => args.run(),
            #[cfg(unix)]
            Self::Dex2oat(args) => args.run(),
            Self::Dump(args) => args.run(),
            Self::Extract(args) => args.run(),
            Self::Ir(args) => args.run(),
            Self::Verify(args) => args.run(),
        }
    }
}
