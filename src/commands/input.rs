//! Reading the file that a command is given, in the same way and words for every command.

use std::path::Path;

use anyhow::Context;
use frontend_dex::archive::{self, DexEntry, InputError};
use frontend_dex::dex::DexFile;
use frontend_dex::quickened::Restoration;
use oat_writer::{BootImage, FileBytes};

use super::terminal::{self, grouped};

/// An input file, and what messages call it.
pub struct Input {
    pub name: String,
    pub bytes: FileBytes,
}

impl Input {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let bytes = FileBytes::open(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, bytes })
    }

    /// What messages call one of its dex files.
    pub fn place(&self, entry: &DexEntry<'_>) -> String {
        match &entry.name {
            Some(entry) => format!("{}: {entry}", self.name),
            None => self.name.clone(),
        }
    }

    /// Its dex files, not yet checked. There is at least one.
    pub fn dex_entries(&self) -> anyhow::Result<Vec<DexEntry<'_>>> {
        let contents = archive::contents(&self.bytes).with_context(|| self.name.clone())?;
        self.bytes.release_pages();
        contents.skipped.iter().for_each(|error| self.skip(error));
        for entry in &contents.dex_files {
            let (size, checksum) = (entry.bytes.len(), entry.location_checksum);
            log::debug!("{} has {size} bytes, and the checksum {checksum:08x}", self.place(entry));
        }
        Ok(contents.dex_files)
    }

    /// Checks each of its dex files for a device. A further one that fails is skipped, since the
    /// runtime runs the app without it.
    pub fn loadable<'e>(&self, entries: &'e [DexEntry<'e>]) -> anyhow::Result<Vec<Loadable<'e>>> {
        let mut loadable = Vec::new();
        for entry in entries {
            match entry.parse_loadable() {
                Ok(dex) => loadable.push(Loadable { entry, dex }),
                Err(error) if loadable.is_empty() => return Err(error).context(self.name.clone()),
                Err(error) => self.skip(&error),
            }
        }
        Ok(loadable)
    }

    /// Its dex files, for a command that only looks at them: they may be of any version, and one
    /// that the stock compiler has quickened is restored with the help of the user's `image`.
    pub fn entries_to_inspect(
        &self,
        image: Option<&BootImage>,
    ) -> anyhow::Result<Vec<DexEntry<'_>>> {
        let mut readable = Vec::new();
        for mut entry in self.dex_entries()? {
            match entry.parse().map(drop) {
                Ok(()) => {}
                Err(InputError::Quickened { .. }) => self.restore(&mut entry, image)?,
                Err(error) if readable.is_empty() => return Err(error).context(self.name.clone()),
                Err(error) => {
                    self.skip(&error);
                    continue;
                }
            }
            readable.push(entry);
        }
        Ok(readable)
    }

    fn restore(&self, entry: &mut DexEntry<'_>, image: Option<&BootImage>) -> anyhow::Result<()> {
        let boot = image.map(|image| {
            let files = image.dex_files().map(|dex| DexFile::parse_trusted(dex.bytes));
            files.collect::<Result<Vec<_>, _>>().map_err(oatmill::Error::BootDex)
        });
        let place = self.place(entry);
        let Restoration { restored, left } = entry.restore(boot.transpose()?.as_deref())?;
        terminal::note(format_args!(
            "{place} was quickened by the stock compiler; instructions restored: {}",
            grouped(restored)
        ));
        if left > 0 {
            let cause = match image {
                Some(_) => {
                    "their receivers are always null, or the file was made with another image"
                }
                None => "give --boot-image, the one that the file was made with",
            };
            log::warn!(
                "{place}: instructions that stay quickened, whose methods cannot be checked or \
                 compiled: {}; {cause}",
                grouped(left)
            );
        }
        Ok(())
    }

    fn skip(&self, error: &InputError) {
        log::warn!("{}: {error}; it is skipped", self.name);
    }
}

/// A dex file that Android 4.4 can load.
pub struct Loadable<'e> {
    pub entry: &'e DexEntry<'e>,
    pub dex: DexFile<'e>,
}
