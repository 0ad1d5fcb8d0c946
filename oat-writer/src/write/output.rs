//! Puts a file in place all at once, or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// A file that has no name until it is committed. Dropping it, or the end of the process, leaves
/// nothing behind and an earlier file untouched.
#[derive(Debug)]
pub struct StagedFile(Destination);

#[derive(Debug)]
enum Destination {
    Regular(AtomicWriteFile),
    /// A device or a pipe, which must be written to and never replaced.
    Special(File),
}

impl StagedFile {
    /// Starts a file that will appear at `path`, or at what a symbolic link there points to.
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self(match fs::metadata(path) {
            Ok(existing) if existing.is_file() => {
                Destination::Regular(AtomicWriteFile::open(fs::canonicalize(path)?)?)
            }
            Ok(_) => Destination::Special(File::options().write(true).open(path)?),
            Err(_) => Destination::Regular(AtomicWriteFile::open(path)?),
        }))
    }

    /// Sets who may use the file. A device or a pipe stays as it is.
    pub fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        match &self.0 {
            Destination::Regular(file) => file.set_permissions(permissions),
            Destination::Special(_) => Ok(()),
        }
    }

    /// Gives the file its name.
    pub fn commit(self) -> io::Result<()> {
        match self.0 {
            Destination::Regular(file) => file.commit(),
            Destination::Special(_) => Ok(()),
        }
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Destination::Regular(file) => file.write(bytes),
            Destination::Special(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
