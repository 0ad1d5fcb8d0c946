//! The code of one dex file, and linking it into an OAT file.

use backends::{StubId, StubTable};
use frontend_dex::edit;
use oat_writer::{ClassInput, DexInput, LinkedOat, Target};

use super::{Error, Report};

/// The code of one dex file, ready to link.
pub struct CompiledDex<'d> {
    /// What was done.
    pub report: Report,
    /// Each class's status and methods, in the order of their definitions.
    pub classes: Vec<ClassInput<StubId>>,
    pub(super) dex: edit::Edited<'d>,
    pub(super) stubs: StubTable,
    pub(super) target: Target,
}

impl CompiledDex<'_> {
    /// Makes the OAT file for a device that will load the dex file from `location`.
    pub fn link<'a>(
        &'a self,
        location: &'a str,
        location_checksum: u32,
    ) -> Result<LinkedOat<'a>, Error> {
        Ok(oat_writer::link(self.target, &[self.input(location, location_checksum)], &self.stubs)?)
    }

    /// Its part of an OAT file that holds several dex files.
    pub fn input<'a>(&'a self, location: &'a str, location_checksum: u32) -> DexInput<'a, StubId> {
        DexInput { location, location_checksum, pieces: self.dex.pieces(), classes: &self.classes }
    }
}
