//! The dex side of the compiler, which knows nothing of processors or OAT files.
//!
//! [`archive`] finds the dex files in an input, and [`dex`] reads one without copying it.
//! [`link`] lays its classes out against the boot class path, and [`verify`] checks and
//! types its methods. [`compat`] finds what Android 4.4 lacks, and [`edit`] makes the copy of the
//! file that an OAT file embeds. [`quickened`] undoes the stock compiler's edits.
//! [`ssa`] turns verified methods into IR.

pub mod archive;
pub mod compat;
pub mod dex;
pub mod edit;
pub mod link;
pub mod manifest;
pub mod profile;
pub mod quickened;
pub mod ssa;
pub mod verify;
