//! Runs the commands that inspect and compare OAT files, and `dex2oat`, as a user would.

mod compare;
#[cfg(unix)]
mod dex2oat;
mod dump;
mod page;
mod support;
