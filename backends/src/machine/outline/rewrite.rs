//! Replaces a method's chosen sequences by calls.
//!
//! A sequence has no branch and no label in it, so this only cuts bytes out of the instructions of
//! fixed size. Branches get their forms afterwards, and so gain from the shorter distances.

use super::Outliner;
use super::choose::{RunCursor, Sequence};
use super::runs::Ending;
use crate::machine::buffer::{Position, ShortPosition};
use crate::machine::emit::Tables;
use crate::machine::{Buffer, Callee, Processor};
use crate::stub::OutlinedExit;
use crate::{FrameShape, Outlined, Stub, StubId, StubTable};

/// Some bytes of the old code that a call has replaced.
struct Replacement {
    start: u32,
    end: u32,
    /// How many bytes this and the earlier ones have saved.
    saved: u32,
}

/// Rewrites one method after another.
#[derive(Default)]
pub(super) struct Rewriter {
    chosen: Vec<Sequence>,
    replacements: Vec<Replacement>,
}

impl Rewriter {
    /// Finds the sequences that pay, in order.
    pub fn choose<'a>(&mut self, outliner: &Outliner, runs: impl Iterator<Item = RunCursor<'a>>) {
        self.chosen.clear();
        for run in runs {
            let first = self.chosen.len();
            run.choose(|hash| outliner.sites(hash), |sequence| self.chosen.push(sequence));
            self.chosen[first..].reverse();
        }
    }

    /// Copies the fixed instructions and their relocations, with calls for the chosen sequences.
    /// `out` has the method's branches already.
    pub fn copy<P: Processor>(
        &mut self,
        old: &[u8],
        relocations: &[(ShortPosition, StubId)],
        stubs: &StubTable,
        out: &mut Buffer<P::Jump, StubId>,
    ) {
        let mut relocations = relocations.iter().map(|&(at, id)| (at.into(), id)).peekable();
        let mut stubs = stubs.lock();
        let mut copied = 0;
        self.replacements.clear();
        for sequence in &self.chosen {
            let start = sequence.bytes.start as u32;
            let is_before = |(at, _): &(Position, _)| at.bytes < start;
            out.relocations.extend(std::iter::from_fn(|| relocations.next_if(is_before)));
            let exit = match sequence.ending {
                Ending::Open => OutlinedExit::Return,
                Ending::Return => OutlinedExit::Epilogue,
                Ending::Call => match relocations.next().map(|(_, id)| stubs.stub(id)) {
                    Some(Stub::Thunk(thunk)) => OutlinedExit::Thunk(thunk),
                    other => unreachable!("a run does not end in a call of {other:?}"),
                },
            };
            let routine = Stub::Outlined(Outlined::new(&old[sequence.bytes.clone()], exit));
            out.relocations.push((out.position_of(start), stubs.intern(routine)));
            out.put(&old[copied..sequence.bytes.start]);
            out.put(if exit == OutlinedExit::Epilogue {
                P::UNLINKED_JUMP
            } else {
                P::UNLINKED_CALL
            });
            copied = sequence.bytes.end
                + usize::from(sequence.ending == Ending::Call) * P::UNLINKED_CALL.len();
            let saved = (copied - out.bytes.len()) as u32;
            self.replacements.push(Replacement { start, end: copied as u32, saved });
        }
        out.relocations.extend(relocations);
        out.put(&old[copied..]);
    }

    /// Moves every place in the old code to where it is in the new.
    pub fn move_places<J>(&self, out: &mut Buffer<J, StubId>, tables: &mut Tables) {
        if self.replacements.is_empty() {
            return;
        }
        self.move_offsets(out.jumps.iter_mut().map(|branch| &mut branch.at));
        self.move_offsets(out.labels.iter_mut().map(|at| &mut at.bytes));
        self.move_offsets(out.relocations.iter_mut().map(|(at, _)| &mut at.bytes));
        for marks in [&mut tables.safepoints, &mut tables.handlers, &mut tables.source_map] {
            self.move_offsets(marks.iter_mut().map(|(at, _)| &mut at.bytes));
        }
    }

    /// An offset inside a replaced sequence goes to the start of its call. Only a source map has such.
    fn move_offsets<'a>(&self, offsets: impl Iterator<Item = &'a mut u32>) {
        for offset in offsets {
            let passed = self.replacements.partition_point(|replaced| replaced.end <= *offset);
            let (before, after) = self.replacements.split_at(passed);
            *offset = after.first().map_or(*offset, |next| next.start.min(*offset))
                - before.last().map_or(0, |replaced| replaced.saved);
        }
    }
}

/// Emits the body of an outlined routine.
pub(in crate::machine) fn routine<P: Processor>(out: &mut Buffer<P::Jump>, routine: Outlined) {
    out.put(routine.bytes());
    match routine.exit {
        OutlinedExit::Thunk(thunk) => P::tail_call(out, Callee::Stub(thunk.into())),
        OutlinedExit::Return => P::ret(out, FrameShape::default(), 0),
        OutlinedExit::Epilogue => {}
    }
}
