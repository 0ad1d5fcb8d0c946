//! Reads a zip archive as leniently as the runtime's `zip_archive.cc` does.
//!
//! The runtime believes the central directory and nothing else. It reads as many records as the end
//! record counts, keeps the first of each name, and never looks at extra fields, data descriptors,
//! CRCs or the sizes in local headers. Packers break all of those on purpose, to stop other tools.

use std::borrow::Cow;

use flate2::{Decompress, FlushDecompress, Status};
use rawzip::{CompressionMethod, ZipArchive, ZipFileHeaderRecord, ZipSliceArchive};

use super::InputError;

pub(super) struct Archive<'a> {
    bytes: &'a [u8],
    zip: ZipSliceArchive<&'a [u8]>,
}

/// A record of the central directory.
pub(super) struct Entry<'z>(ZipFileHeaderRecord<'z>);

impl Entry<'_> {
    pub fn name(&self) -> &[u8] {
        self.0.file_path().as_bytes()
    }

    /// Its size when unpacked.
    pub fn size(&self) -> u64 {
        self.0.uncompressed_size_hint()
    }

    pub fn crc32(&self) -> u32 {
        self.0.crc32()
    }
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, InputError> {
        Ok(Self { bytes, zip: ZipArchive::from_slice(bytes).map_err(damaged)? })
    }

    /// The entries whose names are `wanted`, in the directory's order.
    pub fn entries(&self, wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<Entry<'_>>, InputError> {
        let count = usize::try_from(self.zip.entries_hint()).unwrap_or(usize::MAX);
        let mut entries = Vec::new();
        for record in self.zip.entries().take(count) {
            let entry = Entry(record.map_err(damaged)?);
            if wanted(entry.name()) {
                entries.push(entry);
            }
        }
        Ok(entries)
    }

    /// An entry's contents. The caller has made sure that its size is one to allocate.
    pub fn unpack(&self, entry: &Entry<'_>) -> Result<Cow<'a, [u8]>, InputError> {
        self.try_unpack(entry).map_err(|reason| InputError::Unpack {
            name: String::from_utf8_lossy(entry.name()).into_owned(),
            reason,
        })
    }

    fn try_unpack(&self, entry: &Entry<'_>) -> Result<Cow<'a, [u8]>, String> {
        if entry.0.flags().is_encrypted() {
            return Err("it is encrypted".into());
        }
        let local = self.zip.get_entry(entry.0.wayfinder()).map_err(|error| error.to_string())?;
        let size = entry.size() as usize;
        match entry.0.compression_method() {
            // The runtime copies the unpacked size, whatever the packed size says.
            CompressionMethod::STORE => {
                let (start, _) = local.compressed_data_range();
                let bytes = self.bytes[start as usize..].get(..size);
                Ok(bytes.ok_or("it runs past the end of the archive")?.into())
            }
            CompressionMethod::DEFLATE => inflate(local.data(), size).map(Cow::from),
            other => Err(format!("Android 4.4 lacks its compression method, {other}")),
        }
    }
}

fn damaged(error: rawzip::Error) -> InputError {
    InputError::Archive(error.to_string())
}

fn inflate(packed: &[u8], size: usize) -> Result<Vec<u8>, String> {
    // The spare byte shows a stream that is longer than declared.
    let mut bytes = Vec::with_capacity(size + 1);
    let has_zlib_header = false;
    let status = Decompress::new(has_zlib_header)
        .decompress_vec(packed, &mut bytes, FlushDecompress::Finish)
        .map_err(|error| error.to_string())?;
    if status != Status::StreamEnd || bytes.len() != size {
        return Err("its size is not the declared one".into());
    }
    Ok(bytes)
}
