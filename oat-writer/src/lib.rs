//! The OAT files and boot images of Android 4.4. This crate knows nothing of instructions.
//!
//! - To write a file, turn each compiled method into an [`EncodedMethod`] on the thread that made
//!   it, [`link`] them all, and save the [`LinkedOat`].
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
pub use image::{BootDex, BootImage, CalleeSave, ImageClass, ImageError};
pub use notes::{MethodPlace, Notes, ThunkNote};
pub use read::{OatClass, OatDex, OatFile, OatMethod};
pub use write::{
    ClassInput, DexInput, EncodedMethod, LinkError, LinkedOat, MethodInput, Sizes, StagedFile, link,
};
