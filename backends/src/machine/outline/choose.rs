//! Chooses the sequences to outline.
//!
//! A sequence that `n` sites share is worth to each of them the bytes that it saves there, less an
//! `n`th of the routine's own size. Each run is read backwards, and at each instruction the
//! sequence that ends there and is worth most is taken, if any is worth something.
//!
//! But `n` depends on those very choices, since sequences overlap. So there are three passes. The
//! first counts every sequence wherever it occurs, which overestimates. The second chooses by those
//! counts, and counts only what it has chosen. The rewriting chooses again by that.
//!
//! Sequences are counted by their hashes. A collision can only make a choice unprofitable, never
//! wrong, because a routine is named by the bytes that it replaces.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use art_abi::code::Code;
use ir::Thunk;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet, FxHasher};

use super::Outlinable;
use super::runs::MIN_RETURNING_BYTES;
use crate::{Outlined, Stub};

/// What a routine costs besides its instructions: its exit, and a little for its name in the notes.
const ROUTINE_OVERHEAD: usize = 6;
/// Worth is measured in such fractions of a byte.
const SCALE: usize = 64;

/// Knows how many sites of a file would use each sequence.
pub struct Outliner {
    pub(super) uses: FxHashMap<u64, u32>,
}

/// Some whole instructions of a run.
pub(super) struct Sequence {
    /// Where they are in the method.
    pub bytes: Range<usize>,
    insts: usize,
    /// The call that follows them and goes with them, if any.
    pub thunk: Option<Thunk>,
    hash: u64,
}

/// The first pass's counts. Most sequences occur once, so they are not worth a map's entry each.
struct ApproximateCounts(Vec<u8>);

impl ApproximateCounts {
    fn slot(&self, hash: u64) -> usize {
        hash as usize & (self.0.len() - 1)
    }
}

impl Outliner {
    /// Counts the sequences of all the methods that will be linked together. Their order does not
    /// matter.
    pub fn new<'m>(methods: impl Iterator<Item = (&'m Code<Stub>, &'m Outlinable)>) -> Self {
        // The linker keeps one copy of equal methods, so they count once.
        let mut seen = FxHashSet::default();
        let methods: Vec<_> = methods.filter(|(_, method)| seen.insert(method.hash)).collect();

        let insts: usize = methods.iter().map(|(_, method)| method.lengths.len()).sum();
        let mut counts = ApproximateCounts(vec![0; (2 * insts).next_power_of_two()]);
        for &(code, method) in &methods {
            for mut run in method.runs(code) {
                while !run.lengths.is_empty() {
                    run.for_each_suffix(|sequence| {
                        let slot = counts.slot(sequence.hash);
                        counts.0[slot] = counts.0[slot].saturating_add(1);
                    });
                    run.step_back();
                }
            }
        }

        let mut uses = FxHashMap::default();
        for &(code, method) in &methods {
            let count = |hash| counts.0[counts.slot(hash)].into();
            for run in method.runs(code) {
                run.choose(count, |sequence| *uses.entry(sequence.hash).or_default() += 1);
            }
        }
        uses.retain(|_, &mut sites| sites > 1);
        Self { uses }
    }
}

/// What is left of a run that is being read backwards.
pub(super) struct RunCursor<'a> {
    /// The method's code, up to the end of what is left.
    pub code: &'a [u8],
    pub lengths: &'a [u8],
    /// The call that follows, until the cursor has moved.
    pub thunk: Option<Thunk>,
    /// The size of a call.
    pub call_bytes: usize,
}

impl RunCursor<'_> {
    /// Moves back over the call if there is one, and else over one instruction.
    fn step_back(&mut self) {
        if self.thunk.take().is_none() {
            self.drop_insts(1);
        }
    }

    fn drop_insts(&mut self, count: usize) {
        let (rest, dropped) = self.lengths.split_at(self.lengths.len() - count);
        let bytes: usize = dropped.iter().map(|&length| usize::from(length)).sum();
        (self.lengths, self.code) = (rest, &self.code[..self.code.len() - bytes]);
    }

    /// Visits the sequences that end here, shortest first.
    #[inline]
    fn for_each_suffix(&self, mut visit: impl FnMut(Sequence)) {
        let (end, thunk) = (self.code.len(), self.thunk);
        let (mut start, mut hasher) = (end, FxHasher::default());
        thunk.hash(&mut hasher);
        for (insts, &length) in (1..).zip(self.lengths.iter().rev()) {
            let inst = &self.code[start - usize::from(length)..start];
            start -= inst.len();
            if end - start > Outlined::MAX_BYTES {
                return;
            }
            hasher.write(inst);
            if thunk.is_some() || end - start >= MIN_RETURNING_BYTES {
                visit(Sequence { bytes: start..end, insts, thunk, hash: hasher.finish() });
            }
        }
    }

    /// Visits the sequences to outline, last first, given how many sites use each.
    pub fn choose(mut self, sites: impl Fn(u64) -> u32, mut visit: impl FnMut(Sequence)) {
        while !self.lengths.is_empty() {
            let (mut best, mut best_worth) = (None, 0);
            self.for_each_suffix(|sequence| {
                let Some(cost) = (SCALE * (sequence.bytes.len() + ROUTINE_OVERHEAD))
                    .checked_div(sites(sequence.hash) as usize)
                else {
                    return;
                };
                // A sequence that ends in a call needs no further one.
                let added_call = if sequence.thunk.is_some() { 0 } else { self.call_bytes };
                let worth = (SCALE * (sequence.bytes.len() - added_call)).saturating_sub(cost);
                if worth > best_worth {
                    (best, best_worth) = (Some(sequence), worth);
                }
            });
            match best {
                Some(sequence) => {
                    self.thunk = None;
                    self.drop_insts(sequence.insts);
                    visit(sequence);
                }
                None => self.step_back(),
            }
        }
    }
}

/// What equal methods have in common.
pub(super) fn hash_of(code: &Code<Stub>) -> u64 {
    FxBuildHasher.hash_one(code)
}
