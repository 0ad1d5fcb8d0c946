//! Runs the commands as a user would.

mod boot;
mod browser;
mod compare;
mod compare_page;
mod compile;
#[cfg(unix)]
mod debuggable;
#[cfg(unix)]
mod dex2oat;
mod dump;
mod input;
#[cfg(unix)]
mod install;
mod ir;
mod limits;
mod manifest;
#[cfg(unix)]
mod output;
mod profile;
mod rom;
mod support;
