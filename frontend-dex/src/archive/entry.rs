//! One dex file of an input.

use std::borrow::Cow;

use super::InputError;
use crate::compat::{self, Container};
use crate::dex::{DexError, DexFile, header};
use crate::quickened::{self, Restoration};

/// One dex file of an input.
#[derive(Clone, Debug)]
pub struct DexEntry<'a> {
    /// Its name in the archive, such as `classes2.dex`; `None` if the input is the dex file.
    pub name: Option<String>,
    /// Its contents.
    pub bytes: Cow<'a, [u8]>,
    /// What the runtime knows it by: the archive's CRC-32, or else the header's checksum.
    pub location_checksum: u32,
    /// Whether it is a quickened copy, whose header is still that of its original.
    is_restored: bool,
}

impl<'a> DexEntry<'a> {
    pub(super) fn new(name: Option<String>, bytes: Cow<'a, [u8]>, location_checksum: u32) -> Self {
        Self { name, bytes, location_checksum, is_restored: false }
    }

    /// What the runtime would find the dex file in.
    pub fn container(&self) -> Container {
        if self.name.is_some() { Container::Archive } else { Container::None }
    }

    /// Opens the dex file, checking its size, structure and checksum.
    pub fn parse(&self) -> Result<DexFile<'_>, InputError> {
        // A fault in the structure says more than a wrong checksum does, so it comes first.
        let dex = self.parse_structure().map_err(|error| self.damaged(error))?;
        let (stored, actual) = (dex.checksum(), header::compute_checksum(&self.bytes, &[]));
        if stored == actual || self.is_restored {
            return Ok(dex);
        }
        if quickened::has_traces(&dex) {
            return Err(InputError::Quickened { name: self.name.clone() });
        }
        let message = format!(
            "the checksum is {stored:08x} but the contents give {actual:08x}, \
             so it was damaged or patched"
        );
        Err(self.damaged(DexError::at(header::CHECKSUM, message)))
    }

    /// Like [`Self::parse`], but also refuses a file that Android 4.4 cannot be made to load.
    pub fn parse_loadable(&self) -> Result<DexFile<'_>, InputError> {
        let dex = self.parse()?;
        compat::check(&dex, self.container())
            .map_err(|error| InputError::Unloadable { name: self.name.clone(), error })?;
        Ok(dex)
    }

    /// Makes a file that [`Self::parse`] calls quickened readable. `boot` is the boot class path
    /// that it was quickened against, if that is at hand.
    pub fn restore(&mut self, boot: Option<&[DexFile<'_>]>) -> Result<Restoration, InputError> {
        let dex = self.parse_structure().map_err(|error| self.damaged(error))?;
        let (bytes, restoration) = quickened::restore(&dex, boot);
        self.bytes = bytes.into();
        self.is_restored = true;
        Ok(restoration)
    }

    fn parse_structure(&self) -> Result<DexFile<'_>, DexError> {
        let size = DexFile::parse_trusted(&self.bytes)?.bytes().len();
        if size != self.bytes.len() {
            let extra = self.bytes.len() - size;
            return Err(DexError::at(size, format!("{extra} bytes follow its declared end")));
        }
        DexFile::parse(&self.bytes)
    }

    fn damaged(&self, error: DexError) -> InputError {
        InputError::Dex { name: self.name.clone(), error }
    }
}
