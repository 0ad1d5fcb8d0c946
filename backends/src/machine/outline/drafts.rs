//! Holds the methods that wait for the rest of their file.
//!
//! Most methods wait, so they take most of a compile's memory. Hundreds of them share one set of
//! vectors, which have no slack and no header for each method.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use art_abi::code::{CompiledMethod, Frame, GC_MAP_CAPACITY};

use super::choose::RunCursor;
use super::rewrite::Rewriter;
use super::runs::{Ending, Run};
use super::{Outliner, Runs};
use crate::machine::buffer::{Branch, Position, ShortPosition};
use crate::machine::emit::{Mark, Tables};
use crate::machine::{Buffer, Processor};
use crate::stable_hash::StableHasher;
use crate::{StubId, StubTable};

/// Compiled methods whose code may still shrink.
pub trait Drafts: Send + Sync {
    /// What [`Outliner::new`] reads of them.
    fn texts(&self) -> &Texts;

    /// Outlines the sequences that pay, and hands over each method in its turn.
    fn finish(
        self: Box<Self>,
        outliner: &Outliner,
        stubs: &StubTable,
        take: &mut dyn FnMut(CompiledMethod<StubId>),
    );
}

/// A list for each method, in one vector.
pub(super) struct Lists<T> {
    items: Vec<T>,
    ends: Vec<u32>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ends: Vec::new() }
    }
}

impl<T> Lists<T> {
    fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.ends.push(self.items.len() as u32);
    }

    fn range(&self, method: usize) -> Range<usize> {
        let start = method.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        start as usize..self.ends[method] as usize
    }

    pub fn get(&self, method: usize) -> &[T] {
        &self.items[self.range(method)]
    }

    /// Moves the lists to vectors of just their size, and keeps the memory here.
    fn take(&mut self) -> Self {
        Self { items: self.items.split_off(0), ends: self.ends.split_off(0) }
    }
}

type Marks = Lists<(ShortPosition, u32)>;

impl Marks {
    fn push_marks(&mut self, marks: &[Mark]) {
        self.push(marks.iter().map(|&(at, pc)| (at.into(), pc)));
    }

    fn load_marks(&self, method: usize, marks: &mut Vec<Mark>) {
        marks.clear();
        marks.extend(self.get(method).iter().map(|&(at, pc)| (at.into(), pc)));
    }
}

/// The part of some drafts that is the same on every processor, and in which sequences are found.
#[derive(Default)]
pub struct Texts {
    /// For each method, what equal ones have in common.
    pub(super) hashes: Vec<u64>,
    pub(super) bytes: Lists<u8>,
    runs: Lists<Run>,
    /// For each run that ends in a call, the hash of its thunk.
    callees: Lists<u32>,
    lengths: Lists<u8>,
    /// The size of a call.
    call_bytes: usize,
}

impl Texts {
    pub(super) fn inst_count(&self) -> usize {
        self.lengths.items.len()
    }

    pub(super) fn runs(&self, method: usize) -> impl Iterator<Item = RunCursor<'_>> {
        let (bytes, mut lengths) = (self.bytes.get(method), self.lengths.get(method));
        let mut callees = self.callees.get(method).iter().copied().peekable();
        self.runs.get(method).iter().map(move |run| RunCursor {
            code: &bytes[..run.end as usize],
            lengths: lengths.split_off(..usize::from(run.insts)).expect("each has its length"),
            ending: run.ending,
            callee: callees.next_if(|_| run.ending == Ending::Call).unwrap_or(0),
            call_bytes: self.call_bytes,
        })
    }
}

/// The [`Tables`] of each method.
#[derive(Default)]
struct TableLists {
    /// The frame, and the extra registers.
    frames: Vec<(Frame, u16)>,
    safepoints: Marks,
    handlers: Marks,
    source_maps: Marks,
    register_names: Lists<Option<u16>>,
    roots: Lists<u8>,
}

impl TableLists {
    fn push(&mut self, tables: &Tables) {
        self.frames.push((tables.frame, tables.extra_registers));
        self.safepoints.push_marks(&tables.safepoints);
        self.handlers.push_marks(&tables.handlers);
        self.source_maps.push_marks(&tables.source_map);
        self.register_names.push(tables.register_names.iter().copied());
        self.roots.push(tables.roots.iter().copied());
    }

    fn load(&self, method: usize, tables: &mut Tables) {
        (tables.frame, tables.extra_registers) = self.frames[method];
        self.safepoints.load_marks(method, &mut tables.safepoints);
        self.handlers.load_marks(method, &mut tables.handlers);
        self.source_maps.load_marks(method, &mut tables.source_map);
        self.register_names.get(method).clone_into(&mut tables.register_names);
        self.roots.get(method).clone_into(&mut tables.roots);
    }

    fn take(&mut self) -> Self {
        Self {
            frames: self.frames.split_off(0),
            safepoints: self.safepoints.take(),
            handlers: self.handlers.take(),
            source_maps: self.source_maps.take(),
            register_names: self.register_names.take(),
            roots: self.roots.take(),
        }
    }
}

/// The drafts of one processor: what was in each method's [`Buffer`] and [`Tables`].
pub(crate) struct Pool<P: Processor> {
    texts: Texts,
    jumps: Lists<Branch<P::Jump>>,
    labels: Lists<ShortPosition>,
    relocations: Lists<(ShortPosition, StubId)>,
    tables: TableLists,
}

impl<P: Processor> Pool<P> {
    pub fn new() -> Self {
        let (texts, jumps, labels, relocations, tables) = Default::default();
        Self { texts, jumps, labels, relocations, tables }
    }

    /// Adds a method, unless it has no runs, is huge, or its tables might not fit their formats.
    pub fn add(
        &mut self,
        out: &mut Buffer<P::Jump>,
        tables: &Tables,
        runs: &Runs,
        stubs: &StubTable,
    ) -> bool {
        let bitmap_bits = 8 * tables.roots.len() / tables.safepoints.len().max(1);
        if runs.runs.is_empty()
            || !out.is_small()
            || tables.safepoints.len().max(bitmap_bits) > GC_MAP_CAPACITY
        {
            return false;
        }
        let (texts, mut stubs) = (&mut self.texts, stubs.lock());
        let method = texts.hashes.len();
        self.relocations
            .push(out.relocations.iter().map(|&(at, stub)| (at.into(), stubs.intern(stub))));
        let mut calls = self.relocations.get(method).iter();
        texts.callees.push(runs.runs.iter().filter(|run| run.ending == Ending::Call).map(|run| {
            let call = calls.find(|&&(at, _)| Position::from(at).bytes == run.end);
            stubs.hash(call.expect("a call of a thunk has its relocation").1) as u32
        }));
        let mut hasher = StableHasher::default();
        self.relocations.get(method).iter().for_each(|&(_, id)| hasher.write_u64(stubs.hash(id)));
        drop(stubs);
        (&out.bytes, &runs.runs, &runs.lengths).hash(&mut hasher);
        texts.hashes.push(hasher.finish());
        texts.bytes.push(out.bytes.iter().copied());
        texts.runs.push(runs.runs.iter().copied());
        texts.lengths.push(runs.lengths.iter().copied());

        self.labels.push(out.labels.iter().filter(|_| !out.jumps.is_empty()).map(|&at| at.into()));
        self.jumps.push(out.jumps.drain(..));
        self.tables.push(tables);
        true
    }

    /// Moves the methods to a pool without slack.
    pub fn take(&mut self) -> Self {
        let texts = &mut self.texts;
        Self {
            texts: Texts {
                hashes: texts.hashes.split_off(0),
                bytes: texts.bytes.take(),
                runs: texts.runs.take(),
                callees: texts.callees.take(),
                lengths: texts.lengths.take(),
                call_bytes: P::UNLINKED_CALL.len(),
            },
            jumps: self.jumps.take(),
            labels: self.labels.take(),
            relocations: self.relocations.take(),
            tables: self.tables.take(),
        }
    }
}

impl<P: Processor> Drafts for Pool<P> {
    fn texts(&self) -> &Texts {
        &self.texts
    }

    fn finish(
        mut self: Box<Self>,
        outliner: &Outliner,
        stubs: &StubTable,
        take: &mut dyn FnMut(CompiledMethod<StubId>),
    ) {
        let mut jumps = std::mem::take(&mut self.jumps.items).into_iter();
        let (mut rewriter, mut out, mut tables) =
            (Rewriter::default(), Buffer::default(), Tables::default());
        for method in 0..self.texts.hashes.len() {
            out.reset(0);
            out.jumps.extend(jumps.by_ref().take(self.jumps.range(method).len()));
            out.labels.extend(self.labels.get(method).iter().copied().map(Position::from));
            self.tables.load(method, &mut tables);

            rewriter.choose(outliner, self.texts.runs(method));
            let (bytes, relocations) = (self.texts.bytes.get(method), self.relocations.get(method));
            rewriter.copy::<P>(bytes, relocations, stubs, &mut out);
            rewriter.move_places(&mut out, &mut tables);
            take(tables.finish(&mut out, P::INSTRUCTION_ALIGNMENT));
        }
    }
}
