//! Puts a file in place all at once, or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use atomic_write_file::AtomicWriteFile;

/// `AtomicWriteFile` adds eight bytes to a name for its temporary one, and a name may have 255.
const MAX_ATOMIC_NAME: usize = 255 - 8;
/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// What lies at the path of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    /// A regular file, or nothing yet.
    File,
    /// This process's standard output, named `-` or by a path such as `/dev/stdout`.
    StandardOutput,
    /// A character device such as `/dev/null`, which takes any number of files.
    Device,
    /// A pipe, or anything else that is written to and never replaced.
    Stream,
}

impl OutputKind {
    /// Looks at `path`, following symbolic links.
    pub fn of(path: &Path) -> Self {
        if path == Path::new("-") {
            return Self::StandardOutput;
        }
        fs::metadata(path).map_or(Self::File, |existing| Self::of_existing(&existing))
    }

    #[cfg(unix)]
    fn of_existing(existing: &fs::Metadata) -> Self {
        use std::io::IsTerminal;
        use std::os::fd::AsFd;
        use std::os::unix::fs::{FileTypeExt, MetadataExt};

        let stdout = io::stdout().as_fd().try_clone_to_owned().map(File::from);
        let is_stdout = stdout
            .and_then(|file| file.metadata())
            .is_ok_and(|stdout| (stdout.dev(), stdout.ino()) == (existing.dev(), existing.ino()));
        let is_device = existing.file_type().is_char_device();
        // `/dev/null` stays a device when standard output goes there too.
        if is_stdout && (!is_device || io::stdout().is_terminal()) {
            Self::StandardOutput
        } else if is_device {
            Self::Device
        } else if existing.is_file() {
            Self::File
        } else {
            Self::Stream
        }
    }

    #[cfg(not(unix))]
    fn of_existing(existing: &fs::Metadata) -> Self {
        if existing.is_file() { Self::File } else { Self::Stream }
    }
}

/// A file that has no name until it is committed. Dropping it, or the end of the process, leaves
/// nothing behind and an earlier file untouched. A device or a stream is written to at once.
#[derive(Debug)]
pub struct StagedFile(Destination);

#[derive(Debug)]
enum Destination {
    Regular(AtomicWriteFile),
    /// A file whose name is too long to stage. It is committed under a short one, then renamed.
    LongNamed {
        file: AtomicWriteFile,
        short: PathBuf,
        path: PathBuf,
    },
    Special(File),
    StandardOutput(io::Stdout),
}

impl StagedFile {
    /// Starts a file that will appear at `path`, or at what a symbolic link there points to.
    /// The path `-` is standard output.
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self(match OutputKind::of(path) {
            OutputKind::File => stage(follow_links(path)?)?,
            OutputKind::StandardOutput => Destination::StandardOutput(io::stdout()),
            OutputKind::Device | OutputKind::Stream => {
                Destination::Special(File::options().write(true).open(path)?)
            }
        }))
    }

    /// Sets who may use the file. A device or a stream stays as it is.
    pub fn set_permissions(&self, permissions: Permissions) -> io::Result<()> {
        match &self.0 {
            Destination::Regular(file) | Destination::LongNamed { file, .. } => {
                file.set_permissions(permissions)
            }
            Destination::Special(_) | Destination::StandardOutput(_) => Ok(()),
        }
    }

    /// Gives the file its name.
    pub fn commit(self) -> io::Result<()> {
        match self.0 {
            Destination::Regular(file) => file.commit(),
            Destination::LongNamed { file, short, path } => {
                file.commit()?;
                fs::rename(&short, path).or_else(|cause| fs::remove_file(short).and(Err(cause)))
            }
            Destination::Special(_) => Ok(()),
            Destination::StandardOutput(mut stdout) => stdout.flush(),
        }
    }
}

/// Where a chain of symbolic links ends. Unlike with `canonicalize`, nothing need be there.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name(path.read_link()?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn stage(path: PathBuf) -> io::Result<Destination> {
    static STAGED: AtomicUsize = AtomicUsize::new(0);

    if path.file_name().unwrap_or_default().len() <= MAX_ATOMIC_NAME {
        return Ok(Destination::Regular(AtomicWriteFile::open(path)?));
    }
    let number = STAGED.fetch_add(1, Ordering::Relaxed);
    let short = path.with_file_name(format!(".oatmill-{}-{number}", std::process::id()));
    let file = AtomicWriteFile::open(&short)?;
    if let Ok(earlier) = fs::metadata(&path) {
        file.set_permissions(earlier.permissions())?;
    }
    Ok(Destination::LongNamed { file, short, path })
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Destination::Regular(file) | Destination::LongNamed { file, .. } => file.write(bytes),
            Destination::Special(file) => file.write(bytes),
            Destination::StandardOutput(stdout) => stdout.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
