//! Remembers the solutions of short problems. Most methods pose one of few, while regalloc2 spends
//! as long on setting out as on solving them.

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

type Stored = (Box<[regalloc2::Allocation]>, Box<[(ProgPoint, Edit)]>, usize);

#[derive(Default)]
pub(super) struct Memo {
    known: FxHashMap<Problem, Stored>,
}

impl Memo {
    pub fn recall(&self, problem: &Problem) -> Option<Solution<'_>> {
        (problem.num_insts() <= MAX_INSTS).then_some(())?;
        let (places, edits, spill_words) = self.known.get(problem)?;
        Some(Solution { places, edits, spill_words: *spill_words })
    }

    pub fn remember(&mut self, problem: &Problem, solution: Solution<'_>) {
        if problem.num_insts() <= MAX_INSTS {
            if self.known.len() == CAPACITY {
                self.known.clear();
            }
            let stored = (solution.places.into(), solution.edits.into(), solution.spill_words);
            self.known.insert(problem.clone(), stored);
        }
    }
}
