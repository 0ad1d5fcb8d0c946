//! Finds the dex files in an input, which is told by its content.

use std::borrow::Cow;
use std::io::{Cursor, Read};

use zip::ZipArchive;
use zip::result::ZipError;

use crate::dex::{DexError, DexFile, header};

/// The most bytes that one dex file may have.
pub const MAX_DEX_BYTES: u64 = 256 << 20;
/// The most bytes that all the dex files of an archive may have.
pub const MAX_TOTAL_BYTES: u64 = 1 << 30;
/// Real dex deflates about threefold. An archive may hold this many times its own size of it...
const MAX_EXPANSION: u64 = 100;
/// ...or this many bytes, however small it is.
const FREE_BYTES: u64 = 32 << 20;
/// The most dex files that an archive may have.
pub const MAX_DEX_FILES: usize = 1000;

/// One dex file of an input.
#[derive(Clone, Debug)]
pub struct DexEntry<'a> {
    /// Its name in the archive, such as `classes2.dex`; `None` if the input is the dex file.
    pub name: Option<String>,
    /// Its contents.
    pub bytes: Cow<'a, [u8]>,
    /// What the runtime knows it by: the archive's CRC-32, or else the header's checksum.
    pub location_checksum: u32,
}

/// Why an input yields no dex files. The caller adds the input's name.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// It is some other kind of file.
    #[error("{cause}; {remedy}")]
    WrongKind {
        /// What it is instead.
        cause: &'static str,
        /// How to get a usable input.
        remedy: &'static str,
    },
    /// The archive's directory cannot be read.
    #[error("the archive is damaged or truncated ({0}); copy or build it again")]
    Archive(ZipError),
    /// An entry cannot be unpacked.
    #[error("cannot unpack {name}: {error}")]
    Unpack {
        /// The entry.
        name: String,
        /// What went wrong.
        error: ZipError,
    },
    /// It is past a limit.
    #[error("{what} is {size}, over the limit of {limit}")]
    TooLarge {
        /// What was measured.
        what: String,
        /// The measure.
        size: u64,
        /// The most that is allowed.
        limit: u64,
    },
    /// A dex file is malformed.
    #[error("{}{error}", name.as_ref().map_or(String::new(), |name| format!("{name}: ")))]
    Dex {
        /// The entry, if the input is an archive.
        name: Option<String>,
        /// The fault.
        error: DexError,
    },
}

impl DexEntry<'_> {
    /// Opens the dex file, checking its size, checksum and structure.
    pub fn parse(&self) -> Result<DexFile<'_>, InputError> {
        let checked = || {
            let size = DexFile::parse_trusted(&self.bytes)?.bytes().len();
            if size != self.bytes.len() {
                let extra = self.bytes.len() - size;
                return Err(DexError::at(size, format!("{extra} bytes follow its declared end")));
            }
            // A fault in the structure says more than a wrong checksum does.
            let dex = DexFile::parse(&self.bytes)?;
            let (stored, actual) = (dex.checksum(), header::compute_checksum(&self.bytes, &[]));
            if stored != actual {
                let message = format!(
                    "the checksum is {stored:08x} but the contents give {actual:08x}, \
                     so it was damaged or patched"
                );
                return Err(DexError::at(header::CHECKSUM, message));
            }
            Ok(dex)
        };
        checked().map_err(|error| InputError::Dex { name: self.name.clone(), error })
    }
}

/// The input itself if it is a dex file, or else every `classesN.dex` in it, in order of N.
pub fn dex_files(input: &[u8]) -> Result<Vec<DexEntry<'_>>, InputError> {
    if input.starts_with(header::MAGIC) {
        within("the size in bytes", input.len() as u64, MAX_DEX_BYTES)?;
        let location_checksum = header::stored_checksum(input);
        return Ok(vec![DexEntry { name: None, bytes: input.into(), location_checksum }]);
    }
    match ZipArchive::new(Cursor::new(input)) {
        Ok(archive) => unpack_all(archive, input.len() as u64),
        Err(error) if input.starts_with(b"PK") => Err(InputError::Archive(error)),
        Err(_) => Err(explain_file(input)),
    }
}

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

fn within(what: &str, size: u64, limit: u64) -> Result<(), InputError> {
    if size > limit {
        return Err(InputError::TooLarge { what: what.into(), size, limit });
    }
    Ok(())
}

/// The N of `classesN.dex`, spelt as Android spells it.
fn dex_number(name: &str) -> Option<u32> {
    match name.strip_prefix("classes")?.strip_suffix(".dex")? {
        "" => Some(1),
        digits => digits.parse().ok().filter(|&n: &u32| n > 1 && n.to_string() == digits),
    }
}

fn unpack_all(
    mut archive: Archive<'_>,
    archive_size: u64,
) -> Result<Vec<DexEntry<'static>>, InputError> {
    let mut found: Vec<_> = entry_names(&archive)
        .filter_map(|name| Some((dex_number(&name)?, name.into_owned())))
        .collect();
    found.sort_unstable();
    if found.is_empty() {
        return Err(explain_archive(&archive));
    }
    within("the number of dex files", found.len() as u64, MAX_DEX_FILES as u64)?;
    let failed = |name: &str, error| InputError::Unpack { name: name.into(), error };
    let mut total = 0;
    for (_, name) in &found {
        let size = archive.by_name(name).map_err(|error| failed(name, error))?.size();
        within(&format!("the size in bytes of {name}"), size, MAX_DEX_BYTES)?;
        total += size;
    }
    let limit = (MAX_EXPANSION * archive_size).clamp(FREE_BYTES, MAX_TOTAL_BYTES);
    within("the unpacked size in bytes of its dex files", total, limit)?;
    found
        .iter()
        .map(|(_, name)| unpack(&mut archive, name).map_err(|error| failed(name, error)))
        .collect()
}

fn entry_names<'a>(archive: &'a Archive<'_>) -> impl Iterator<Item = Cow<'a, str>> {
    archive.file_names().flatten()
}

fn unpack(archive: &mut Archive<'_>, name: &str) -> Result<DexEntry<'static>, ZipError> {
    let entry = archive.by_name(name)?;
    let (size, location_checksum) = (entry.size(), entry.crc32());
    let mut bytes = Vec::with_capacity(size as usize);
    entry.take(size + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 != size {
        return Err(ZipError::InvalidArchive("its size is not the declared one".into()));
    }
    Ok(DexEntry { name: Some(name.into()), bytes: bytes.into(), location_checksum })
}

const RUN_D8: &str = "convert it with `d8 --min-api 19`";
const USE_ORIGINAL: &str = "give the original .apk, .jar or .dex";

fn explain_file(input: &[u8]) -> InputError {
    let (cause, remedy) = match input {
        [] => ("the file is empty", "give a .dex, .jar, .apk or .zip"),
        [b'd', b'e', b'y', b'\n', ..] => (
            "this is an odex, whose bytecode Dalvik has rewritten for one device",
            "give the original .apk or .jar, or restore its dex with `baksmali deodex` and `smali`",
        ),
        [b'c', b'd', b'e', b'x', ..] => {
            ("this is compact dex, which Android 4.4 lacks", USE_ORIGINAL)
        }
        [b'v', b'd', b'e', b'x', ..] => ("this is a vdex file of a later Android", USE_ORIGINAL),
        [0x7f, b'E', b'L', b'F', ..] => (
            "this is an ELF file, such as an OAT file or ART's odex",
            "give the original .apk or .jar, or take its dex out with `oatmill extract`",
        ),
        [b'a', b'r', b't', b'\n', ..] => ("this is a boot image", "name it with --boot-image"),
        [0xca, 0xfe, 0xba, 0xbe, ..] => ("this is a Java .class file", RUN_D8),
        _ => ("this is neither a dex file nor a zip archive", "give a .dex, .jar, .apk or .zip"),
    };
    InputError::WrongKind { cause, remedy }
}

fn explain_archive(archive: &Archive<'_>) -> InputError {
    let has = |suffix| entry_names(archive).any(|name| name.ends_with(suffix));
    let (cause, remedy) = if has("BundleConfig.pb") || has("manifest/AndroidManifest.xml") {
        (
            "this is an app bundle, which devices do not load",
            "make an APK of it with `bundletool build-apks --mode=universal`",
        )
    } else if has(".class") {
        ("this jar holds Java .class files and no classes.dex", RUN_D8)
    } else if has("classes.jar") {
        ("this is an Android library, whose code is in classes.jar", RUN_D8)
    } else if has("AndroidManifest.xml") {
        (
            "this APK has no classes.dex: it holds only resources, or its code was moved to an odex",
            "give the base APK, as it was before it was installed or built into a ROM",
        )
    } else if has(".apk") {
        ("this archive holds APKs and no classes.dex", "unpack it and give the base APK")
    } else if has(".dex") {
        (
            "this archive has no classes.dex at its top, where Android looks",
            "unpack it and give the dex file",
        )
    } else {
        ("this archive has no classes.dex", "give a .jar or .apk made by `d8 --min-api 19`")
    };
    InputError::WrongKind { cause, remedy }
}
