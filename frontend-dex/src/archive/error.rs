//! Why an input yields no dex file, and what to do about it.

use art_abi::file::WrongFile;

use crate::compat::Unloadable;
use crate::dex::DexError;

/// Why an input yields no dex files. The caller adds the input's name.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// It is some other kind of file.
    #[error(transparent)]
    WrongFile(#[from] WrongFile),
    /// It is an archive of something else.
    #[error("{cause}; {remedy}")]
    NoDex {
        /// What it holds instead.
        cause: &'static str,
        /// How to get a usable input.
        remedy: &'static str,
    },
    /// The archive's directory cannot be read.
    #[error("the archive is damaged or truncated ({0}); copy or build it again")]
    Archive(String),
    /// An entry cannot be unpacked.
    #[error("cannot unpack {name}: {reason}")]
    Unpack {
        /// The entry.
        name: String,
        /// What went wrong.
        reason: String,
    },
    /// An entry has a dex file's name, and other contents.
    #[error("{0} is not a dex file")]
    NotDex(String),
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
    #[error("{}{error}", prefix(name))]
    Dex {
        /// The entry, if the input is an archive.
        name: Option<String>,
        /// The fault.
        error: DexError,
    },
    /// A dex file is a copy that the stock compiler has rewritten.
    #[error(
        "{}this dex file was quickened by the stock compiler for one device, so its checksum no \
         longer holds; give the original .apk or .jar",
        prefix(name)
    )]
    Quickened {
        /// The entry, if the input is an archive.
        name: Option<String>,
    },
    /// A dex file is too new.
    #[error("{}{error}", prefix(name))]
    Unloadable {
        /// The entry, if the input is an archive.
        name: Option<String>,
        /// What Android 4.4 lacks.
        error: Unloadable,
    },
}

fn prefix(name: &Option<String>) -> String {
    name.as_ref().map_or(String::new(), |name| format!("{name}: "))
}

impl InputError {
    /// Explains an archive without a `classes.dex`. `has` tells whether some entry's name ends so.
    pub(super) fn no_dex(has: impl Fn(&str) -> bool) -> Self {
        const RUN_D8: &str = "convert it with `d8 --min-api 19`";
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
        Self::NoDex { cause, remedy }
    }
}
