//! Why a boot image cannot be used.

use std::io;
use std::path::PathBuf;

use art_abi::Isa;
use art_abi::file::WrongFile;

use crate::bytes::FormatError;

/// Why a boot image cannot be used, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum ImageError {
    #[error("cannot read the boot image {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.display())]
    NotImage { path: PathBuf, cause: WrongFile },
    #[error(
        "{} is a boot image of version {version}, from another Android release; \
         use one from an Android 4.4 device, which has version 005",
        path.display()
    )]
    Version { path: PathBuf, version: String },
    #[error(
        "cannot read {}, which holds the boot image's classes: {cause}; \
         copy it from the device, where it lies beside the image",
        path.display()
    )]
    MissingOat { path: PathBuf, cause: io::Error },
    #[error(
        "{} does not belong to the boot image beside it; copy both from the device again",
        path.display()
    )]
    Mismatch { path: PathBuf },
    #[error(
        "the boot image {} is for {found}, a processor that oatmill has no backend for; \
         use an ARM or x86 device's",
        path.display()
    )]
    UnsupportedProcessor { path: PathBuf, found: &'static str },
    #[error(
        "the boot image {} is for {found}, not {wanted}; \
         pass --backend={found}, or use the image of a device with the other processor",
        path.display(), found = found.name(), wanted = wanted.name()
    )]
    OtherProcessor { path: PathBuf, found: Isa, wanted: Isa },
    #[error("{}: {cause}; copy it from an Android 4.4 device again", path.display())]
    Damaged { path: PathBuf, cause: FormatError },
}
