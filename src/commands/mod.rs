//! The subcommands, a file each, and the options and terminal output that they share.

mod boot;
mod class_path;
#[cfg(feature = "inspect")]
mod compare;
mod compile;
#[cfg(unix)]
pub mod dex2oat;
#[cfg(feature = "inspect")]
mod dump;
mod extract;
mod input;
#[cfg(feature = "inspect")]
mod ir;
#[cfg(feature = "inspect")]
mod manual;
mod options;
mod rom;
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
    Rom(rom::Args),
    #[cfg(feature = "inspect")]
    Compare(compare::Args),
    #[cfg(feature = "inspect")]
    Dump(dump::Args),
    Extract(extract::Args),
    #[cfg(feature = "inspect")]
    Ir(ir::Args),
    Verify(verify::Args),
    #[cfg(feature = "inspect")]
    Completions(manual::Completions),
    #[cfg(feature = "inspect")]
    Man(manual::ManPage),
}

impl Cli {
    /// Does the work. An error is reported by the caller, with exit status 1.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        terminal::start(if self.quiet { Verbosity::Quiet } else { Verbosity::Normal });
        match self.command {
            Command::Compile(args) => args.run(),
            Command::Boot(args) => args.run(),
            Command::Rom(args) => args.run(),
            #[cfg(feature = "inspect")]
            Command::Compare(args) => args.run(),
            #[cfg(feature = "inspect")]
            Command::Dump(args) => args.run(),
            Command::Extract(args) => args.run(),
            #[cfg(feature = "inspect")]
            Command::Ir(args) => args.run(),
            Command::Verify(args) => args.run(),
            #[cfg(feature = "inspect")]
            Command::Completions(args) => args.run(),
            #[cfg(feature = "inspect")]
            Command::Man(args) => args.run(),
        }
    }
}
