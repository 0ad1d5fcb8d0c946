//! `--classpath`: the libraries that an app's class loader searches before the app.

use std::path::{Path, PathBuf};

use anyhow::Context;
use frontend_dex::archive;
use oatmill::DexFile;

use super::input::Input;

/// `--classpath`
#[derive(clap::Args)]
pub struct ClassPathOption {
    /// Libraries that the input's class loader searches first, separated by ':'. The device must
    /// have these very files
    #[arg(long, value_name = "FILES", value_delimiter = ':')]
    pub classpath: Vec<PathBuf>,
}

impl ClassPathOption {
    pub fn open(&self) -> anyhow::Result<Vec<Library>> {
        self.classpath.iter().map(|path| Library::open(path)).collect()
    }
}

/// The one dex file that the runtime takes from a library.
pub struct Library(Vec<u8>);

impl Library {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let input = Input::open(path)?;
        let entry = archive::main_dex(&input.bytes).with_context(|| input.name.clone())?;
        entry.parse_loadable().with_context(|| input.name.clone())?;
        Ok(Self(entry.bytes.into_owned()))
    }

    pub fn dex(&self) -> DexFile<'_> {
        DexFile::parse_trusted(&self.0).expect("opening it has checked it")
    }
}
