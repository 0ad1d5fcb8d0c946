//! The OAT files and boot images of Android 4.4. This crate knows nothing of instructions.
//!
//! - To write a file, turn each compiled method into an [`EncodedMethod`] on the thread that made
//!   it, [`link`] them all, and save the [`LinkedOat`].
//! - [`link_boot`] does the same for the boot class path, and patches a copy of its image to match.
//! - [`OatFile`] reads any OAT 007 or 008 in place, and [`tables`] decodes its methods' tables.
//! - [`BootImage`] answers a compiler's questions about the system that the code will run on.

mod bytes;
mod format;
mod image;
mod notes;
mod read;
pub mod tables;
mod write;

pub use bytes::{FileBytes, FormatError};
pub use format::{ImageHeader, MethodRecord, OatHeader, Target, Version};
pub use image::{
    BootDex, BootImage, CalleeSave, HeapClass, HeapMethod, ImageClass, ImageError, ImageHeap,
};
pub use notes::{MethodPlace, Notes, ThunkNote};
pub use read::{OatClass, OatDex, OatFile, OatMethod};
pub use write::{
    BootInput, BootPair, ClassInput, DexInput, EncodedMethod, LinkError, LinkedOat,
    MethodDefinition, MethodInput, OutputKind, Sizes, StagedFile, link, link_boot,
};
