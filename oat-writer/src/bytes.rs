//! Access to untrusted bytes, where every failure names its place.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use art_abi::file::WrongFile;
use memmap2::Mmap;

/// Why some bytes are not a usable OAT file or boot image.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// The file is of another kind altogether.
    #[error(transparent)]
    WrongFile(WrongFile),
    /// The file is an ELF file, but holds no OAT data that can be found.
    #[error("not an OAT file: {0}")]
    NotOat(String),
    /// The file belongs to another Android release.
    #[error("OAT version {0} is not Android 4.4's, which is 007 or 008")]
    Version(String),
    /// A structure does not fit in the file.
    #[error("the {what} at offset {offset:#x} runs past the end of the data")]
    Truncated {
        /// The structure.
        what: &'static str,
        /// Where it starts. In an OAT file this counts from the OAT header.
        offset: usize,
    },
    /// A structure holds something impossible.
    #[error("the {what} at offset {offset:#x} is invalid")]
    Invalid {
        /// The structure.
        what: &'static str,
        /// Where it starts. In an OAT file this counts from the OAT header.
        offset: usize,
    },
}

/// The contents of a file, mapped where it is a regular one.
#[derive(Debug)]
pub struct FileBytes(Storage);

#[derive(Debug)]
enum Storage {
    Mapped(Mmap),
    Memory(Cow<'static, [u8]>),
}

impl FileBytes {
    /// The most that is read from a pipe or a device. A 32-bit machine is taken for a phone.
    const STREAM_LIMIT: u64 = if cfg!(target_pointer_width = "32") { 64 << 20 } else { 512 << 20 };

    /// Opens the file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::from_file(File::open(path)?)
    }

    /// Takes the contents of an open file, and closes it.
    pub fn from_file(file: File) -> io::Result<Self> {
        if file.metadata()?.is_file() {
            // SAFETY: The mapping is only read, with bounds checks. Like a linker, we rely on
            // inputs not being rewritten in place while we run.
            return Ok(Self(Storage::Mapped(unsafe { Mmap::map(&file) }?)));
        }
        let mut bytes = Vec::new();
        if file.take(Self::STREAM_LIMIT).read_to_end(&mut bytes)? as u64 == Self::STREAM_LIMIT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(bytes.into())
    }

    /// Gives back the pages that reading has mapped. They return if they are read again.
    ///
    /// The kernel maps 64 KB around each byte that is read, so scattered lookups soon count the
    /// whole of a large file as this process's memory.
    pub fn release_pages(&self) {
        #[cfg(unix)]
        if let Storage::Mapped(map) = &self.0 {
            // SAFETY: The mapping is shared and never written, so its contents stay the same.
            // Should the advice fail, the pages just stay.
            _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

impl From<&'static [u8]> for FileBytes {
    fn from(bytes: &'static [u8]) -> Self {
        Self(Storage::Memory(bytes.into()))
    }
}

impl From<Vec<u8>> for FileBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Storage::Memory(bytes.into()))
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Mapped(map) => map,
            Storage::Memory(bytes) => bytes,
        }
    }
}

/// Reads one structure from front to back.
#[derive(Clone, Debug)]
pub(crate) struct Cursor<'a> {
    data: &'a [u8],
    what: &'static str,
    start: usize,
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(data: &'a [u8], start: usize, what: &'static str) -> Self {
        Self { data, what, start, position: start }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn consumed(&self) -> usize {
        self.position - self.start
    }

    pub fn invalid(&self) -> FormatError {
        FormatError::Invalid { what: self.what, offset: self.start }
    }

    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8], FormatError> {
        let bytes = self.data.get(self.position..).and_then(|rest| rest.get(..count));
        let bytes = bytes.ok_or(FormatError::Truncated { what: self.what, offset: self.start })?;
        self.position += count;
        Ok(bytes)
    }

    /// Reads a little-endian number of at most four bytes.
    pub fn number(&mut self, width: usize) -> Result<u32, FormatError> {
        Ok(self.bytes(width)?.iter().rfold(0, |high, &low| high << 8 | u32::from(low)))
    }

    pub fn word(&mut self) -> Result<u32, FormatError> {
        self.number(4)
    }

    pub fn words<const N: usize>(&mut self) -> Result<[u32; N], FormatError> {
        let (words, _) = self.bytes(4 * N)?.as_chunks();
        Ok(std::array::from_fn(|index| u32::from_le_bytes(words[index])))
    }

    pub fn uleb(&mut self) -> Result<u32, FormatError> {
        let mut value = 0;
        for shift in (0..32).step_by(7) {
            let byte = self.number(1)?;
            value |= (byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(self.invalid())
    }
}

pub(crate) fn put_words(out: &mut Vec<u8>, words: &[u32]) {
    out.extend(words.iter().flat_map(|word| word.to_le_bytes()));
}

pub(crate) fn put_uleb(out: &mut Vec<u8>, mut value: u32) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// The printable form of a version field such as `007\0`.
pub(crate) fn version_text(field: &[u8]) -> String {
    field.strip_suffix(b"\0").unwrap_or(field).escape_ascii().to_string()
}
