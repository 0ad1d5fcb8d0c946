//! Replaces a method's chosen sequences by calls.
//!
//! Code only shrinks, so every branch still reaches in the form that it has. Each is encoded again
//! in that form, for its new distance, and the offsets in the method's tables move down.

use art_abi::code::{Code, CompiledMethod, Relocation};

use super::choose::{RunCursor, hash_of};
use super::runs::Run;
use super::{Outliner, Runs};
use crate::machine::buffer::PlacedBranches;
use crate::machine::{Buffer, Callee, Processor};
use crate::{FrameShape, Outlined, Stub};

/// What outlining needs to know of a compiled method.
pub struct Outlinable {
    /// Their places are offsets in the code.
    runs: Box<[Run<u32>]>,
    pub(super) lengths: Box<[u8]>,
    pub(super) hash: u64,
    processor: Box<dyn Reassemble>,
}

/// The part of rewriting that depends on the processor.
trait Reassemble: Send + Sync {
    /// The bytes of a call that awaits its relocation.
    fn call(&self) -> &[u8];
    /// The code with every branch encoded afresh, given where each old offset has moved to.
    fn reencode_branches(&self, code: &[u8], moved: &Offsets) -> Vec<u8>;
}

struct Reassembler<P: Processor>(PlacedBranches<P::Jump>);

impl<P: Processor> Reassemble for Reassembler<P> {
    fn call(&self) -> &[u8] {
        P::UNLINKED_CALL
    }

    fn reencode_branches(&self, code: &[u8], moved: &Offsets) -> Vec<u8> {
        self.0.reencode(code, |offset| moved.get(offset))
    }
}

/// Some bytes of the old code that a call has replaced.
struct Replacement {
    start: u32,
    end: u32,
    /// How many bytes this and the earlier ones have saved.
    saved: u32,
}

/// Maps offsets in the old code to those in the new.
struct Offsets(Vec<Replacement>);

impl Offsets {
    /// An offset inside a replaced sequence goes to the start of its call. Only a source map has such.
    fn get(&self, offset: u32) -> u32 {
        let passed = self.0.partition_point(|replaced| replaced.end <= offset);
        let offset = self.0.get(passed).map_or(offset, |next| offset.min(next.start));
        offset - self.0[..passed].last().map_or(0, |replaced| replaced.saved)
    }
}

impl Outlinable {
    /// For the method that `buffer` has just finished as `code`, unless it has no runs.
    pub(in crate::machine) fn new<P: Processor>(
        runs: &Runs,
        buffer: &mut Buffer<P::Jump>,
        code: &Code<Stub>,
    ) -> Option<Self> {
        if runs.runs.is_empty() {
            return None;
        }
        let place = |&Run { end, insts, ends_in_call }| Run {
            end: buffer.offset(end),
            insts,
            ends_in_call,
        };
        Some(Self {
            runs: runs.runs.iter().map(place).collect(),
            lengths: runs.lengths.as_slice().into(),
            hash: hash_of(code),
            processor: Box::new(Reassembler::<P>(buffer.take_branches())),
        })
    }

    pub(super) fn runs<'a>(&'a self, code: &'a Code<Stub>) -> impl Iterator<Item = RunCursor<'a>> {
        let (mut first, call_bytes) = (0, self.processor.call().len());
        let mut relocations = code.relocations.iter();
        self.runs.iter().map(move |run| {
            let lengths = &self.lengths[first..][..run.insts.into()];
            first += lengths.len();
            let thunk = run.ends_in_call.then(|| {
                match relocations.find(|call| call.offset == run.end).map(|call| call.thunk) {
                    Some(Stub::Thunk(thunk)) => thunk,
                    _ => unreachable!("a call of a thunk has its relocation"),
                }
            });
            RunCursor { code: &code.bytes[..run.end as usize], lengths, thunk, call_bytes }
        })
    }
}

impl Outliner {
    /// Outlines the sequences of `method` that pay. `outlinable` must have come with it.
    pub fn rewrite(&self, method: &mut CompiledMethod<Stub>, outlinable: &Outlinable) {
        let (old, call) = (&method.code, outlinable.processor.call());
        let mut chosen = Vec::new();
        for run in outlinable.runs(old) {
            let first = chosen.len();
            let sites = |hash| self.uses.get(&hash).copied().unwrap_or(0);
            run.choose(sites, |sequence| chosen.push(sequence));
            chosen[first..].reverse();
        }
        if chosen.is_empty() {
            return;
        }

        let mut bytes = Vec::with_capacity(old.bytes.len());
        let mut relocations = Vec::with_capacity(old.relocations.len() + chosen.len());
        let mut old_relocations = old.relocations.iter().copied().peekable();
        let mut moved = Offsets(Vec::with_capacity(chosen.len()));
        let mut copied = 0;
        // The last round only copies what follows the last sequence.
        for sequence in chosen.iter().map(Some).chain([None]) {
            let start = sequence.map_or(old.bytes.len(), |sequence| sequence.bytes.start);
            let saved = (copied - bytes.len()) as u32;
            while let Some(kept) = old_relocations.next_if(|it| (it.offset as usize) < start) {
                relocations.push(Relocation { offset: kept.offset - saved, ..kept });
            }
            bytes.extend_from_slice(&old.bytes[copied..start]);
            let Some(sequence) = sequence else { break };

            let routine = Outlined::new(&old.bytes[sequence.bytes.clone()], sequence.thunk);
            relocations
                .push(Relocation { offset: bytes.len() as u32, thunk: Stub::Outlined(routine) });
            bytes.extend_from_slice(call);
            copied = sequence.bytes.end;
            if sequence.thunk.is_some() {
                old_relocations.next();
                copied += call.len();
            }
            let saved = (copied - bytes.len()) as u32;
            moved.0.push(Replacement { start: start as u32, end: copied as u32, saved });
        }

        method.code.bytes = outlinable.processor.reencode_branches(&bytes, &moved);
        method.code.relocations = relocations;
        let lists = [&mut method.safepoints, &mut method.handlers, &mut method.source_map];
        lists.into_iter().flatten().for_each(|pair| pair.native = moved.get(pair.native));
    }
}

/// Emits the body of an outlined routine.
pub(in crate::machine) fn routine<P: Processor>(out: &mut Buffer<P::Jump>, routine: Outlined) {
    out.put(routine.bytes());
    match routine.thunk {
        Some(thunk) => P::tail_call(out, Callee::Stub(thunk.into())),
        None => P::ret(out, FrameShape::default(), 0),
    }
}
