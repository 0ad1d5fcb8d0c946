//! `oatmill rom`

mod apps;
mod command;
mod summary;
mod system;

pub use command::Args;
