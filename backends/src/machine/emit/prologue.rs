//! Emits prologues and epilogues.
//!
//! A prologue checks the stack if it must, builds the frame, fills any slots that need it, and polls if
//! the method could recurse. A method that is not hot has [`Stub::Enter`] do that work. A small leaf
//! has no prologue at all: each of its throws builds the frame.

use art_abi::fault;
use ir::{Linkage, Type};

use super::emitter::{Emitter, Safepoint, SlowPath, Touches};
use crate::machine::runtime::stubs::fill_slots;
use crate::machine::{Callee, Label, Processor};
use crate::{EntryPoll, FrameSetup, FrameShape, Stub};

/// Frames up to this size fit in the stack's reserve without being counted.
const SMALL_FRAME: u32 = 512;
/// A shared prologue may clear this many slots, and two for each that needs it.
const WASTED_STORES: u32 = 8;

impl<P: Processor> Emitter<'_, P> {
    pub(super) fn prologue(&mut self) {
        let (shape, header) = (self.frame.shape, &self.func.header);
        if !self.frame.exists || self.frame.lazy {
            return;
        }
        let (poll, is_small) = (self.entry_poll(), shape.size <= SMALL_FRAME);
        if header.checks_stack && is_small && !self.code.blocks[self.blocks.order[0] as usize].hot {
            return self.shared_prologue(poll);
        }
        // A small frame may come first, and then its check and its poll share a slow path.
        let checks_with_poll =
            header.checks_stack && is_small && !header.probes_stack && poll.is_some();
        if header.probes_stack && is_small {
            P::probe_stack(self.out, fault::PROBE_DISTANCE);
        } else if header.checks_stack && !checks_with_poll || !is_small {
            let overflow = self.slow_path(SlowPath::StackOverflow);
            let extra = if is_small { 0 } else { shape.size };
            P::check_stack(self.out, extra + header.stack_margin, overflow);
        }
        P::build_frame(self.out, shape);
        self.finish_prologue(poll, checks_with_poll);
    }

    fn shared_prologue(&mut self, poll: Option<EntryPoll>) {
        let (frame, setup) = (self.frame.shape, self.shared_setup());
        // A poll must wait until the slots are filled.
        let shared_poll = poll.filter(|_| setup.is_some());
        let enter = Stub::Enter { frame, setup: setup.unwrap_or_default(), poll: shared_poll };
        P::call_enter(self.out, frame, enter);
        if shared_poll.is_some() {
            self.safepoints.push((self.out.position(), Safepoint::Entry));
        }
        if setup.is_none() {
            self.finish_prologue(poll, false);
        }
    }

    /// Fills the slots, and polls.
    fn finish_prologue(&mut self, poll: Option<EntryPoll>, checks_stack: bool) {
        let frame = self.frame;
        if frame.shape.walkable && frame.nulls.is_empty() {
            let [method, receiver, ..] = P::CONVENTION.arguments;
            self.contents.store(method, 0);
            if frame.shape.receiver {
                self.contents.store(receiver, frame.home_offset(1));
            }
        }
        let homes = self.code.stored_words.iter().map(|&word| (word, frame.home_offset(word)));
        fill_slots::<P>(self.out, homes, frame.nulls.iter().map(|&it| frame.named_offset(it)));
        let Some(poll) = poll else { return };
        let stub = match checks_stack {
            true => Stub::CheckEntry { size: frame.shape.size, poll: Some(poll) },
            false => Stub::SuspendOnEntry(poll),
        };
        let back = self.out.label();
        let slow = self.slow_path(SlowPath::Entry { stub, back });
        if checks_stack {
            P::check_stack(self.out, self.func.header.stack_margin, slow);
        }
        P::poll(self.out, slow);
        self.out.bind(back);
    }

    /// How a shared prologue can fill the slots, unless it would waste many stores on others.
    fn shared_setup(&self) -> Option<FrameSetup> {
        let span = self.frame.nulls.first().map_or(0, |lowest| self.frame.locals - lowest);
        if span > WASTED_STORES + 2 * self.frame.nulls.len() as u32 {
            return None;
        }
        let last_stored_word = self.code.stored_words.last().map_or(0, |&word| word as u8);
        Some(FrameSetup { last_stored_word, nulls: span.try_into().ok()? })
    }

    fn entry_poll(&self) -> Option<EntryPoll> {
        if !self.func.header.polls_on_entry || !self.frame.shape.walkable {
            return None;
        }
        // The receiver is in its home by now, and the GC map has the arguments on the stack.
        let first = 1 + u16::from(self.func.header.has_receiver);
        let words =
            self.func.reference_arguments().map(|(word, _)| word).filter(|&word| word >= first);
        let registers = words.filter_map(|word| P::CONVENTION.arguments.get(usize::from(word)));
        Some(EntryPoll { roots: registers.fold(0, |roots, reg| roots | 1 << reg) })
    }

    /// The slow path of an entry poll that the method makes itself.
    pub(super) fn entry_slow_path(&mut self, stub: Stub, back: Label) {
        P::call(self.out, Callee::Stub(stub));
        self.safepoints.push((self.out.position(), Safepoint::Entry));
        P::jump(self.out, back);
    }

    pub(super) fn epilogue(&mut self, result: Type) {
        let live = if result.is_float() { 0 } else { result.words() };
        if !self.frame.exists || self.frame.lazy {
            return P::ret(self.out, FrameShape::default(), live);
        }
        // A return may pop spare words into argument registers, which a light thunk must keep.
        if self.func.header.thunk.is_some_and(Linkage::is_light)
            && self.frame.shape.spare_words() > 0
        {
            P::drop_frame(self.out, self.frame.shape);
            return P::ret(self.out, FrameShape::default(), live);
        }
        // A jump to an outlined epilogue leaves the stack pointer alone.
        self.movable(Touches::NoStack, |this| P::ret(this.out, this.frame.shape, live));
        self.runs.add_return(self.out.cursor());
    }
}
