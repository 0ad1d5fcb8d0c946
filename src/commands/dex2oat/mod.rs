//! `oatmill dex2oat`, which takes the command line of Android 4.4's own compiler, and can stand in
//! its place on a device or in a ROM build.

mod app;
mod child;
mod device;
mod flags;
mod image;
mod invocation;
mod settings;
mod stock;

pub use flags::Flags;
pub use invocation::Invocation;
