//! The driver: links a dex file's classes, compiles them in parallel, and links the code.
//!
//! A [`Compiler`] serves one boot image. For each dex file it makes a [`Unit`], which all threads
//! share, and each thread makes a [`Worker`], which takes methods from bytecode to machine code.

mod bodies;
mod boot;
mod builders;
mod class;
mod compiled;
mod compiler;
mod error;
mod function;
mod natives;
mod options;
mod outlining;
mod report;
mod unit;
mod worker;

pub use self::boot::CompiledBoot;
pub use self::compiled::CompiledDex;
pub use self::compiler::{Compiler, Progress, Wanted, built_in_image};
pub use self::error::Error;
pub use self::function::FunctionCompiler;
pub use self::options::{Filter, Options};
pub use self::report::{Failure, Report, Stage, Timings};
pub use self::unit::Unit;
pub use self::worker::{MethodError, Watch, Worker};
