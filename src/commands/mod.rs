//! The subcommands, a file each, and the options and terminal output that they share.

mod boot;
mod compare;
mod compile;
#[cfg(unix)]
pub mod dex2oat;
mod dump;
mod extract;
mod input;
mod ir;
mod manual;
mod options;
pub mod terminal;
mod verify;

use std::process::ExitCode;

use clap::CommandFactory;

use self::terminal::Verbosity;

/// An ahead-of-time compiler from dex to the OAT files of Android 4.4
#[derive(clap::Parser)]
#[command(version, after_help = "Set OATMILL_LOG=debug or trace to follow the compiler's work.")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print no summary, progress, notes or warnings
    #[arg(short, long, global = true, display_order = 100)]
    quiet: bool,
}

/// The whole command line. `dex2oat` is in it for the help, and parses its own arguments.
pub fn interface() -> clap::Command {
    let interface = Cli::command();
    #[cfg(unix)]
    let interface = interface.subcommand(dex2oat::Flags::command());
    interface
}

/// A subcommand and its arguments.
#[derive(clap::Subcommand)]
enum Command {
    Compile(compile::Args),
    Boot(boot::Args),
    Compare(compare::Args),
    Dump(dump::Args),
    Extract(extract::Args),
    Ir(ir::Args),
    Verify(verify::Args),
    Completions(manual::Completions),
    Man(manual::ManPage),
}

impl Cli {
    /// Does the work. An error is reported by the caller, with exit status 1.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        terminal::start(if self.quiet { Verbosity::Quiet } else { Verbosity::Normal });
        match self.command {
            Command::Compile(args) => args.run(),
            Command::Boot(args) => args.run(),
            Command::Compare(args) => args.run(),
            Command::Dump(args) => args.run(),
            Command::Extract(args) => args.run(),
            Command::Ir(args) => args.run(),
            Command::Verify(args) => args.run(),
            Command::Completions(args) => args.run(),
            Command::Man(args) => args.run(),
        }
    }
}
