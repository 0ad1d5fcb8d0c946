//! The dex side of the compiler, which knows nothing of processors or OAT files.
//!
//! [`archive`] finds the dex files in an input, and [`dex`] reads one without copying it.
//! [`link`] lays its classes out against the boot class path.

pub mod archive;
pub mod dex;
pub mod link;
