//! `oatmill compile`

mod command;
mod names;
mod summary;

pub use command::Args;
pub use summary::{timing_lines, warn_of_missing_code};
