//! Runs the commands as a user would.

mod compare;
mod compile;
#[cfg(unix)]
mod dex2oat;
mod dump;
mod page;
mod support;
