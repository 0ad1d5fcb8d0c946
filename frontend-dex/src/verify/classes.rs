//! From the verdicts on methods to the statuses of classes.

use art_abi::ClassStatus;

use super::{Verdict, Verifier};
use crate::dex::ClassDefIdx;
use crate::link::{Class, DexId, LazyTable, World};

/// Gives the status that the boot OAT file records for a boot class.
pub type BootStatus<'w> = &'w (dyn Fn(DexId, ClassDefIdx) -> ClassStatus + Sync);

/// The verdicts on the app loader's classes, which all threads share. Each is found when first
/// needed, unless it was recorded before.
pub struct ClassVerdicts<'w> {
    world: &'w World<'w>,
    boot_status: BootStatus<'w>,
    /// For each file of the world, by class definition.
    verdicts: Vec<LazyTable<Verdict>>,
}

impl<'w> ClassVerdicts<'w> {
    /// No verdicts yet.
    pub fn new(world: &'w World<'w>, boot_status: BootStatus<'w>) -> Self {
        let verdicts = world.dex_ids().map(|dex| LazyTable::new(world.dex(dex).class_def_count()));
        ClassVerdicts { world, boot_status, verdicts: verdicts.collect() }
    }

    /// Saves verifying a class of the current file again: `verdict` is the worst of its methods'.
    pub fn record(&self, def: ClassDefIdx, verdict: Verdict) {
        self.verdicts[self.world.current().index()].get_or(def.index(), || verdict);
    }

    fn verdict(&self, class: &Class, verifier: &mut Verifier) -> Verdict {
        let verify = || {
            let verdicts = class.methods.iter().map(|method| verifier.verify(self.world, method));
            verdicts.max().unwrap_or_default()
        };
        let verdict = self.verdicts[class.dex.index()].get_or(class.def.index(), verify);
        *verdict.expect("the definition is in its file")
    }

    /// The status for a class's OAT record. A class with [`ClassStatus::Error`] needs no code, nor
    /// does a [hidden](World::is_hidden) one. This may overwrite the analysis in `verifier`.
    pub fn status(&self, class: &Class, verifier: &mut Verifier) -> ClassStatus {
        if self.world.is_hidden(class) {
            return ClassStatus::NotReady;
        }
        let mut worst = Verdict::Verified;
        for ancestor in self.world.ancestry(class.id) {
            if !self.world.is_boot_file(ancestor.dex) {
                worst = worst.max(self.verdict(ancestor, verifier));
                continue;
            }
            // A boot class's status already covers its superclasses.
            if (self.boot_status)(ancestor.dex, ancestor.def) < ClassStatus::Verified {
                worst = worst.max(Verdict::Soft);
            }
            break;
        }
        match worst {
            Verdict::Hard => ClassStatus::Error,
            _ if class.error.is_some() => ClassStatus::NotReady,
            Verdict::Soft => ClassStatus::RetryVerificationAtRuntime,
            Verdict::Verified => ClassStatus::Verified,
        }
    }

    /// Whether the device is sure to accept a class of the app or the boot class path, so that its
    /// code may run before it is initialised. This may overwrite the analysis in `verifier`.
    pub fn verifies(&self, class: &Class, verifier: &mut Verifier) -> bool {
        self.status(class, verifier) == ClassStatus::Verified
    }
}
