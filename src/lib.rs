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
pub use ir::{Pass, Passes};
pub use oat_writer::BootImage;

pub use crate::driver::{
    CompiledDex, Compiler, Error, Filter, MethodError, Options, Report, Stage, Timings, Unit,
    Watch, Worker, built_in_image,
};
