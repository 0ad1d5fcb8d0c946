//! The `oatmill` command.

mod commands;
mod inspect;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::commands::terminal;

/// An ahead-of-time compiler from dex to the OAT files of Android 4.4
#[derive(Parser)]
#[command(version, after_help = "Set OATMILL_LOG=debug or trace to follow the compiler's work.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    terminal::start_logging();
    match command().run() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::report_error(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn command() -> Command {
    #[cfg(unix)]
    if let Some(args) = commands::dex2oat::Args::of_link() {
        return Command::Dex2oat(args);
    }
    Cli::parse().command
}

/// Whether the reader of our output has had enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
