//! Finishes the methods that have waited for the rest of their file, to share code with it.

use backends::{Drafts, Outliner, StubId, StubTable};
use frontend_dex::dex::ClassDefIdx;
use oat_writer::EncodedMethod;
use rayon::prelude::*;

/// How many methods go in a [`Batch`]. A thread finishes one at a time, and then frees it.
pub(super) const BATCH_METHODS: usize = 128;

/// A method that waits.
#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub class: ClassDefIdx,
    /// Its position among the class's methods.
    pub position: u32,
    /// How far its bytecode moves when it is given more registers.
    pub pc_shift: u32,
}

/// Some methods that wait, and their code.
pub(super) struct Batch {
    pub methods: Vec<Waiting>,
    pub drafts: Box<dyn Drafts>,
}

/// Outlines what repeats among the methods, and hands each to `place`, on any thread.
pub(super) fn finish(
    batches: Vec<Batch>,
    stubs: &StubTable,
    place: impl Fn(Waiting, EncodedMethod<StubId>) + Sync,
) {
    let outliner = Outliner::new(batches.iter().map(|batch| &*batch.drafts));
    batches.into_par_iter().for_each(|Batch { methods, drafts }| {
        let mut methods = methods.into_iter();
        drafts.finish(&outliner, stubs, &mut |mut code| {
            let waiting = methods.next().expect("each draft has its method");
            code.shift_dex_pcs(waiting.pc_shift);
            place(waiting, EncodedMethod::new(&code).expect("a draft's tables fit"));
        });
    });
}
