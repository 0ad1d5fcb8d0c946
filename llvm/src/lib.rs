//! The yardstick: our lowered IR, compiled by the user's `opt` and `llc`.
//!
//! [`Translation`] writes one function as LLVM text. [`Tools`] gathers many into modules, runs the
//! two programs, and reads each function's code back from the object files. That code is measured
//! and listed, and never run.

mod object_file;
mod target;
mod text;
mod tools;

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

pub use crate::object_file::Function;
pub use crate::text::Translation;
pub use crate::tools::{LineTables, Output, Tools};

/// Why LLVM gave no code.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One of the programs is missing.
    #[error("LLVM's `{}` cannot be run: {cause}", program.display())]
    CannotRun {
        /// The name or path that was tried.
        program: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// One of the programs refused its input.
    #[error("{tool} failed ({status}):\n{message}")]
    Failed {
        /// `opt` or `llc`.
        tool: &'static str,
        /// How it ended.
        status: ExitStatus,
        /// What it printed.
        message: String,
    },
    /// `llc` is some other program.
    #[error("`llc --version` names no version of LLVM")]
    NoVersion,
    /// An object file is damaged.
    #[error("cannot read the output of llc")]
    Object(#[from] object::Error),
    /// An object file's line table is damaged.
    #[error("cannot read the line table that llc wrote")]
    LineTable(#[from] gimli::Error),
    /// An object file has no code under a function's name.
    #[error("the output of llc lacks the function {0}")]
    MissingFunction(String),
}
