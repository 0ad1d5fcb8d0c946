//! The bytecode verifier, whose analysis also types the SSA values.
//!
//! It follows Android 4.4's verifier, leniencies included, since the runtime trusts a class that is
//! marked verified. Where that verifier accepts code that has no sound typing, this one leaves the
//! verdict to the device and offers no [`Analysis`].
//!
//! A method goes through two phases. `scan` decodes it and finds its blocks. `flow` then interprets
//! it abstractly: each register holds a type from the lattice in `types`, the types at a block's
//! entry are the join of those on the edges into it, and a block is checked again whenever they
//! change. `transfer`, `members` and `arrays` hold the rule for each instruction.

mod analysis;
mod arrays;
mod checker;
mod classes;
mod flow;
mod lines;
mod members;
mod restore;
mod scan;
mod transfer;
mod types;

pub use analysis::{Analysis, Block, BlockIdx, Catch, Fact, Kind};
pub use classes::{BootStatus, ClassVerdicts};
pub(crate) use lines::{Line, Lines};

use std::collections::BTreeMap;

use self::restore::Original;
use crate::link::{Method, World};

/// What verification concludes. A class's verdict is the greatest of its methods'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The runtime may trust it.
    #[default]
    Verified,
    /// The device must verify it again.
    Soft,
    /// The class must not run.
    Hard,
}

/// What a failure means on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// It depends on classes that are missing or inaccessible here. If they are so on the device
    /// too, the instruction throws.
    Linkage,
    /// The code is suspect, and the device's verifier decides whether the class runs.
    Doubt,
    /// The class is rejected.
    Hard,
}

/// One thing that is wrong with a method.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at {pc:#06x}: {message}")]
pub struct Failure {
    /// The instruction.
    pub pc: u32,
    /// What follows from it.
    pub severity: Severity,
    /// What was found and what was needed.
    pub message: String,
}

/// Verifies one method at a time, reusing its memory. Keep one for each thread.
#[derive(Default)]
pub struct Verifier {
    analysis: Analysis,
    scratch: checker::Scratch,
    /// Whether to fill `failures`.
    explain: bool,
    failures: Vec<Failure>,
    untyped: Option<Box<Failure>>,
}

impl Verifier {
    /// A verifier that describes only why a method cannot be compiled.
    pub fn new() -> Self {
        Self::default()
    }

    /// A verifier that also lists all [`failures`](Self::failures).
    pub fn explaining() -> Self {
        Verifier { explain: true, ..Self::default() }
    }

    /// Verifies a method of the app or of the boot class path. One without code passes.
    pub fn verify(&mut self, world: &World<'_>, method: &Method) -> Verdict {
        checker::run(self, world, method, None)
    }

    /// The original of each quickened instruction in a method, by pc, as far as they can be found.
    pub(crate) fn restore(
        &mut self,
        world: &World<'_>,
        method: &Method,
    ) -> BTreeMap<u32, Original> {
        let mut originals = BTreeMap::new();
        checker::run(self, world, method, Some(&mut originals));
        originals
    }

    /// What is known of the last method, or why it cannot be compiled. That is always so after
    /// [`Verdict::Hard`], and otherwise only for code that no Java compiler emits.
    pub fn analysis(&self) -> Result<&Analysis, &Failure> {
        self.untyped.as_deref().map_or(Ok(&self.analysis), Err)
    }

    /// The failures behind the last verdict, if this verifier is [`explaining`](Self::explaining):
    /// at most one soft failure for each instruction, and then perhaps a hard one.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }
}
