//! What text and JSON each must be able to write.

use std::fmt::{self, Display};

use oat_writer::{BootImage, OatDex, OatHeader};
use serde::Serialize;

use super::address::Place;
use crate::inspect::{Class, Inspector, Line, Listing, PackageSizes, Stats};

/// Each method returns a piece of the output.
pub trait Format: Sync {
    fn stats(
        &self,
        stats: &Stats,
        packages: Option<&[PackageSizes]>,
        fit: Option<ImageFit>,
    ) -> String;
    fn place(&self, file: &Inspector<'_>, place: &Place) -> String;
    fn header(&self, file: &Inspector<'_>, fit: Option<ImageFit>) -> String;
    fn dex_file(&self, dex: &OatDex<'_>, position: Position) -> String;
    fn class(
        &self,
        file: &Inspector<'_>,
        class: &Class<'_>,
        methods: &[Listing],
        position: Position,
    ) -> String;
    fn end_of_dex_file(&self) -> &'static str;
    fn thunks_and_end(&self, file: &Inspector<'_>, thunks: &[ThunkListing]) -> String;
}

/// Where a piece stands in its list.
#[derive(Clone, Copy)]
pub enum Position {
    First,
    Later,
}

impl Position {
    pub fn of(index: usize) -> Self {
        if index == 0 { Self::First } else { Self::Later }
    }
}

#[derive(Serialize)]
pub struct ThunkListing {
    pub name: String,
    pub offset: u32,
    pub size: u32,
    pub instructions: Vec<Line>,
}

/// Whether a runtime with the given boot image would accept a file, or the first reason why not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImageFit {
    Fits,
    /// The file is that image's `boot.oat`.
    OwnOatFile,
    OtherVersion,
    OtherProcessor,
    OtherImage,
}

impl ImageFit {
    pub fn of(header: &OatHeader<'_>, image: &BootImage) -> Self {
        // A file with implicit checks is made for its image too.
        let wanted = image.target().stamped();
        match header.target().map(oat_writer::Target::stamped) {
            Some(target) if target == wanted => Self::Fits,
            _ if header.checksum == wanted.image_checksum => Self::OwnOatFile,
            _ if header.version != wanted.version => Self::OtherVersion,
            _ if header.isa() != Some(wanted.isa) => Self::OtherProcessor,
            _ => Self::OtherImage,
        }
    }

    /// Whether the file and the image do not belong together.
    pub fn is_mismatch(self) -> bool {
        !matches!(self, Self::Fits | Self::OwnOatFile)
    }
}

impl Display for ImageFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self {
            Self::Fits => return f.write_str("the file was made for it"),
            Self::OwnOatFile => return f.write_str("the file is its own boot OAT file"),
            Self::OtherVersion => "another OAT version",
            Self::OtherProcessor => "another processor",
            Self::OtherImage => "another image",
        };
        write!(f, "the file was not made for it, but for {cause}")
    }
}
