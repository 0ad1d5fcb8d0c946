//! The `oatmill` command.

// Some of the shared helpers serve only the commands that are left out.
#![cfg_attr(not(feature = "inspect"), allow(dead_code))]

mod commands;
#[cfg(feature = "inspect")]
mod inspect;

use std::io;
use std::process::ExitCode;

use clap::FromArgMatches;

use crate::commands::{Cli, terminal};

fn main() -> ExitCode {
    #[cfg(unix)]
    if let Some(invocation) = commands::dex2oat::Invocation::of_process() {
        return invocation.run();
    }
    let matches = commands::interface().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|usage| usage.exit());
    match cli.run() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::report_error(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Whether the reader of our output has had enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
