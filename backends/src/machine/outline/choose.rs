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

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Drafts;
use super::runs::Ending;
use crate::Outlined;
use crate::stable_hash::StableHasher;

/// What a routine costs besides its instructions: a return, or the short jump that the linker finds.
const ROUTINE_OVERHEAD: usize = 2;
/// Worth is measured in such fractions of a byte.
const SCALE: usize = 64;

/// Knows how many sites of a file would use each sequence.
pub struct Outliner {
    uses: FxHashMap<u64, u32>,
}

/// Some whole instructions of a run.
pub(super) struct Sequence {
    /// Where they are in the method.
    pub bytes: Range<usize>,
    insts: usize,
    pub ending: Ending,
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
    pub fn new<'d>(drafts: impl Iterator<Item = &'d dyn Drafts> + Clone) -> Self {
        let texts = drafts.map(Drafts::texts);
        let insts: usize = texts.clone().map(|texts| texts.inst_count()).sum();
        // The linker keeps one copy of equal methods, so they count once.
        let mut seen = FxHashSet::default();
        let methods = texts.flat_map(|texts| (0..texts.hashes.len()).map(move |at| (texts, at)));
        let methods: Vec<_> =
            methods.filter(|&(texts, at)| seen.insert(texts.hashes[at])).collect();

        let mut counts = ApproximateCounts(vec![0; (2 * insts).next_power_of_two()]);
        for &(texts, method) in &methods {
            for mut run in texts.runs(method) {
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
        for &(texts, method) in &methods {
            let count = |hash| counts.0[counts.slot(hash)].into();
            for run in texts.runs(method) {
                run.choose(count, |sequence| *uses.entry(sequence.hash).or_default() += 1);
            }
        }
        uses.retain(|_, &mut sites| sites > 1);
        uses.shrink_to_fit();
        Self { uses }
    }

    pub(super) fn sites(&self, hash: u64) -> u32 {
        self.uses.get(&hash).copied().unwrap_or(0)
    }
}

/// What is left of a run that is being read backwards.
pub(super) struct RunCursor<'a> {
    /// The method's code, up to the end of what is left.
    pub code: &'a [u8],
    pub lengths: &'a [u8],
    pub ending: Ending,
    /// The hash of the thunk, if it ends in a call.
    pub callee: u32,
    /// The size of a call.
    pub call_bytes: usize,
}

impl RunCursor<'_> {
    /// Moves back over the call if there is one, and else over one instruction.
    fn step_back(&mut self) {
        if std::mem::replace(&mut self.ending, Ending::Open) != Ending::Call {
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
        let (end, ending) = (self.code.len(), self.ending);
        let mut hasher = StableHasher::default();
        hasher.write_u32(if ending == Ending::Call { self.callee } else { 0 });
        let mut start = end;
        for (insts, &length) in (1..).zip(self.lengths.iter().rev()) {
            let inst = &self.code[start - usize::from(length)..start];
            start -= inst.len();
            if end - start > Outlined::MAX_BYTES {
                return;
            }
            hasher.write_u32(
                inst.iter().fold(1, |word, &byte| word.rotate_left(8) ^ u32::from(byte)),
            );
            if end - start >= ending.min_bytes() {
                visit(Sequence { bytes: start..end, insts, ending, hash: hasher.finish() });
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
                let added_call = if sequence.ending == Ending::Call { 0 } else { self.call_bytes };
                let worth = (SCALE * (sequence.bytes.len() - added_call)).saturating_sub(cost);
                if worth > best_worth {
                    (best, best_worth) = (Some(sequence), worth);
                }
            });
            match best {
                Some(sequence) => {
                    self.ending = Ending::Open;
                    self.drop_insts(sequence.insts);
                    visit(sequence);
                }
                None => self.step_back(),
            }
        }
    }
}
