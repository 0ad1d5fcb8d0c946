//! A finished file, and the ways to save it.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use super::StagedFile;

/// Where the bytes of a linked file go. Shared bytes count once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    /// The whole file.
    pub file: usize,
    /// The dex files.
    pub dex: usize,
    /// Everything executable: methods, their size words, thunks and padding.
    pub code: usize,
    /// The thunks among that.
    pub thunks: usize,
    /// The three kinds of table.
    pub tables: usize,
}

/// A finished OAT file, in pieces so that the dex files are not copied.
#[derive(Debug)]
pub struct LinkedOat<'a> {
    pub(super) pieces: Vec<Cow<'a, [u8]>>,
    /// Where the bytes go.
    pub sizes: Sizes,
    /// The header's checksum, which a boot image repeats.
    pub checksum: u32,
}

impl LinkedOat<'_> {
    /// Writes the file to `out`, such as a file that the caller was handed open.
    pub fn write_to(&self, mut out: impl Write) -> io::Result<()> {
        self.pieces.iter().try_for_each(|piece| out.write_all(piece))
    }

    /// The file's bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        self.pieces.concat()
    }

    /// Writes the file in full, but leaves it without a name. Stage several before committing any.
    pub fn stage(&self, path: &Path) -> io::Result<StagedFile> {
        let mut file = StagedFile::create(path)?;
        self.write_to(&mut file)?;
        Ok(file)
    }
}
