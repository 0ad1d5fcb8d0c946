//! An ahead-of-time compiler from dex to the OAT files of Android 4.4.
//!
//! ```
//! use oatmill::{Compiler, Options};
//!
//! let input = std::fs::read("tests/programs/article/classes.dex")?;
//! let image = oatmill::built_in_image();
//! let compiler = Compiler::new(&image, Options::default())?;
//! for entry in oatmill::dex_files(&input)? {
//!     let compiled = compiler.compile(&entry.parse()?, &|_| ())?;
//!     let oat = compiled.link("/data/app/app.jar", entry.location_checksum)?.to_vec();
//!     assert!(oat.starts_with(b"\x7fELF"));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod driver;

pub use art_abi::Isa;
pub use frontend_dex::archive::dex_files;
pub use frontend_dex::dex::DexFile;
pub use ir::{Pass, Passes};
pub use oat_writer::{BootImage, BootPair, LinkedOat};
// The parts of the compiler, whose types this interface mentions. A user needs no other dependency.
pub use {art_abi, backends, frontend_dex, ir, oat_writer};

pub use crate::driver::{
    CompiledBoot, CompiledDex, Compiler, Error, Failure, Filter, FunctionCompiler, MethodError,
    Options, Progress, Report, Stage, Timings, Unit, Wanted, Watch, Worker, built_in_image,
};
