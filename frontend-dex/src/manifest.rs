//! What an APK's manifest says about how its code will run.

use apk_info_axml::AXML;

use crate::archive::{self, InputError};

/// Dropping a document recurses as deep as it nests. One that could overflow the stack is leaked.
const MAX_DROPPED_ELEMENTS: usize = 2000;

/// The facts of an `AndroidManifest.xml` that matter to a compiler.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// Whether a debugger may attach to the app.
    pub debuggable: bool,
    /// The shared libraries that it uses, in the order in which its class loader searches them.
    pub libraries: Vec<UsedLibrary>,
}

/// A `<uses-library>` element.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UsedLibrary {
    /// The name that the system declares the library by.
    pub name: String,
    /// Whether the system refuses to install the app without it.
    pub required: bool,
}

/// Why a manifest cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    /// It cannot be taken from its archive.
    #[error(transparent)]
    Archive(#[from] InputError),
    /// It is not in Android's binary form of XML.
    #[error("cannot read AndroidManifest.xml: {0}")]
    Malformed(String),
}

impl Manifest {
    /// Reads the manifest of an input, if that is an archive which has one.
    pub fn of(input: &[u8]) -> Result<Option<Self>, ManifestError> {
        let xml = archive::read_file(input, "AndroidManifest.xml")?;
        xml.map(|xml| Self::parse(&xml)).transpose()
    }

    fn parse(mut xml: &[u8]) -> Result<Self, ManifestError> {
        let document = AXML::new(&mut xml, None);
        let document = document.map_err(|error| ManifestError::Malformed(error.to_string()))?;
        let manifest = Self::from_document(&document);
        if document.root.descendants().nth(MAX_DROPPED_ELEMENTS).is_some() {
            std::mem::forget(document);
        }
        Ok(manifest)
    }

    fn from_document(document: &AXML) -> Self {
        // The package manager ignores any `<application>` after the first.
        let Some(application) = document.root.childrens().find(|it| it.name() == "application")
        else {
            return Self::default();
        };
        let used = application.childrens().filter(|child| child.name() == "uses-library");
        let mut libraries = Vec::from_iter(used.filter_map(|library| {
            let required = library.attr("required") != Some("false");
            Some(UsedLibrary { name: library.attr("name")?.to_owned(), required })
        }));
        // It lists the required libraries before the optional ones.
        libraries.sort_by_key(|library| !library.required);
        // The value may be a reference to a resource. Unless it is plainly false, it may be true.
        let debuggable = application.attr("debuggable").is_some_and(|value| value != "false");
        Self { debuggable, libraries }
    }
}
