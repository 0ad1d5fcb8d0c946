//! Remembers the solutions of short problems.
//!
//! Most methods are tiny, and once their temporaries are left out and their registers renumbered they
//! come in few shapes. On those regalloc2 spends most of its time setting up. The key is the whole
//! problem and regalloc2 is deterministic, so what a thread remembers cannot change the output.

use regalloc2::{Edit, Function, Output, ProgPoint};
use rustc_hash::FxHashMap;

use super::problem::Problem;

/// Longer problems rarely repeat.
const MAX_INSTS: usize = 24;
const CAPACITY: usize = 512;

/// What is needed of regalloc2's output.
#[derive(Clone, Copy)]
pub(super) struct Solution<'a> {
    pub places: &'a [regalloc2::Allocation],
    pub edits: &'a [(ProgPoint, Edit)],
    pub spill_words: usize,
}

impl<'a> From<&'a Output> for Solution<'a> {
    fn from(output: &'a Output) -> Self {
        Self { places: &output.allocs, edits: &output.edits, spill_words: output.num_spillslots }
    }
}

struct StoredSolution {
    places: Box<[regalloc2::Allocation]>,
    edits: Box<[(ProgPoint, Edit)]>,
    spill_words: usize,
}

#[derive(Default)]
pub(super) struct Memo {
    known: FxHashMap<Problem, StoredSolution>,
}

impl Memo {
    pub fn recall(&self, problem: &Problem) -> Option<Solution<'_>> {
        if problem.num_insts() > MAX_INSTS {
            return None;
        }
        let StoredSolution { places, edits, spill_words } = self.known.get(problem)?;
        Some(Solution { places, edits, spill_words: *spill_words })
    }

    pub fn remember(&mut self, problem: &Problem, solution: Solution<'_>) {
        if problem.num_insts() > MAX_INSTS {
            return;
        }
        // The common shapes come back at once, so nothing cleverer than starting afresh pays.
        if self.known.len() == CAPACITY {
            self.known.clear();
        }
        let Solution { places, edits, spill_words } = solution;
        let stored = StoredSolution { places: places.into(), edits: edits.into(), spill_words };
        self.known.insert(problem.clone(), stored);
    }
}
