//! The kinds of file that lie around an Android system, told apart by their first bytes.
//!
//! Every reader reports a file of the wrong kind with [`WrongFile`], so that all commands call it
//! by the same name.

use std::fmt;

/// What a file is, going by its magic number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// It has no bytes.
    Empty,
    /// A dex file of any version.
    Dex,
    /// A zip archive, such as an APK or a jar.
    Archive,
    /// A 32-bit ELF file, which every OAT file of Android 4.4 is.
    Elf32,
    /// A 64-bit ELF file.
    Elf64,
    /// A `boot.art`.
    BootImage,
    /// A dex file that Dalvik has optimised.
    DalvikOdex,
    /// The compact dex of Android 9.
    CompactDex,
    /// The container for dex files of Android 8.
    Vdex,
    /// A Java `.class` file.
    JavaClass,
    /// Anything else.
    Unknown,
}

impl FileKind {
    /// The kind of the file that starts with `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [] => Self::Empty,
            [b'd', b'e', b'x', b'\n', ..] => Self::Dex,
            [b'P', b'K', ..] => Self::Archive,
            [0x7f, b'E', b'L', b'F', 2, ..] => Self::Elf64,
            [0x7f, b'E', b'L', b'F', ..] => Self::Elf32,
            [b'a', b'r', b't', b'\n', ..] => Self::BootImage,
            [b'd', b'e', b'y', b'\n', ..] => Self::DalvikOdex,
            [b'c', b'd', b'e', b'x', ..] => Self::CompactDex,
            [b'v', b'd', b'e', b'x', ..] => Self::Vdex,
            [0xca, 0xfe, 0xba, 0xbe, ..] => Self::JavaClass,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "an empty file",
            Self::Dex => "a dex file",
            Self::Archive => "a zip archive, such as an APK or a jar",
            Self::Elf32 => "a 32-bit ELF file, such as an OAT file or ART's odex",
            Self::Elf64 => "a 64-bit ELF file, such as an OAT file of Android 5 or later",
            Self::BootImage => "a boot image",
            Self::DalvikOdex => "Dalvik's odex, whose bytecode is rewritten for one device",
            Self::CompactDex => "a compact dex file of Android 9 or later",
            Self::Vdex => "a vdex file of Android 8 or later",
            Self::JavaClass => "a Java .class file",
            Self::Unknown => "a file of an unknown kind",
        })
    }
}

/// What a reader was looking for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// A dex file, or an archive of them.
    Bytecode,
    /// An OAT file of Android 4.4.
    Oat,
    /// A boot image.
    BootImage,
}

/// A file of one kind was given where another is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongFile {
    /// What the file is.
    pub found: FileKind,
    /// What it should have been.
    pub wanted: Wanted,
}

impl WrongFile {
    /// How to get the right file, given the one that the user has.
    fn remedy(self) -> &'static str {
        use FileKind::*;
        match (self.wanted, self.found) {
            (Wanted::Bytecode, Elf32) => {
                "give the original .apk or .jar, or take its dex out with `oatmill extract`"
            }
            (Wanted::Bytecode, DalvikOdex) => {
                "give the original .apk or .jar, or restore its dex with `baksmali deodex` and `smali`"
            }
            (Wanted::Bytecode, Elf64 | CompactDex | Vdex) => "give the original .apk, .jar or .dex",
            (Wanted::Bytecode, BootImage) => "name it with --boot-image",
            (Wanted::Bytecode, JavaClass) => "convert it with `d8 --min-api 19`",
            (Wanted::Bytecode, _) => "give a .dex, .jar, .apk or .zip",
            (Wanted::Oat, Dex | Archive) => "make one from it with `oatmill compile`",
            (Wanted::Oat, BootImage) => "give the boot.oat that lies beside it",
            (Wanted::Oat, _) => "give a file that oatmill, or Android 4.4's dex2oat, has made",
            (Wanted::BootImage, _) => "name the device's boot.art, with its boot.oat beside it",
        }
    }
}

impl fmt::Display for WrongFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wanted = match self.wanted {
            Wanted::Bytecode => "a dex file or an archive",
            Wanted::Oat => "an OAT file of Android 4.4",
            Wanted::BootImage => "a boot image",
        };
        write!(f, "this is {}, not {wanted}; {}", self.found, self.remedy())
    }
}

impl std::error::Error for WrongFile {}
