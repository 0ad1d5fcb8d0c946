//! Emits prologues and epilogues.
//!
//! A prologue checks the stack if it must, builds the frame, clears the monitors' slots, and polls if
//! the method could recurse. A method that is not hot has [`Stub::Enter`] do that work. A small leaf
//! has no prologue at all: each of its throws builds the frame.

use art_abi::fault;
use ir::Type;

use super::emitter::{Emitter, Safepoint, SlowPath};
use crate::machine::runtime::roots::reference_arguments;
use crate::machine::{Address, Callee, Label, Processor, core};
use crate::{EntryPoll, FrameShape, Stub};

/// Frames up to this size fit in the stack's reserve without being counted.
const SMALL_FRAME: u32 = 512;

impl<P: Processor> Emitter<'_, P> {
    pub(super) fn prologue(&mut self) {
        let (shape, header) = (self.frame.shape, &self.func.header);
        if !self.frame.exists || self.frame.lazy {
            return;
        }
        let mut poll = self.entry_poll();
        if header.checks_stack && !header.hot && shape.size <= SMALL_FRAME {
            // The monitors' slots are roots at every safepoint, so a poll waits until they are null.
            let poll = poll.take_if(|_| self.frame.monitors.is_empty());
            P::call_enter(self.out, Stub::Enter { frame: shape, poll });
            if poll.is_some() {
                self.safepoints.push((self.out.position(), Safepoint::Entry));
            }
        } else {
            if header.probes_stack && shape.size <= SMALL_FRAME {
                P::probe_stack(self.out, fault::PROBE_DISTANCE);
            } else if header.checks_stack || shape.size > SMALL_FRAME {
                let overflow = self.slow_path(SlowPath::StackOverflow);
                let extra = if shape.size > SMALL_FRAME { shape.size } else { 0 };
                P::check_stack(self.out, extra + header.stack_margin, overflow);
            }
            P::build_frame(self.out, shape);
        }
        self.clear_monitors();
        if let Some(poll) = poll {
            let back = self.out.label();
            let slow = self.slow_path(SlowPath::SuspendOnEntry { poll, back });
            P::poll(self.out, None, slow);
            self.out.bind(back);
        }
    }

    /// A monitor's slot is a root at every safepoint, so it must not hold junk.
    fn clear_monitors(&mut self) {
        if self.frame.monitors.is_empty() {
            return;
        }
        // A method that locks reads its `Method*` from the frame, so that register is free.
        let null = P::CONVENTION.arguments[0];
        P::set(self.out, null, 0);
        for &name in &self.frame.monitors {
            P::store(
                self.out,
                core(null),
                Type::Ref,
                Address::Stack(self.frame.named_offset(name)),
            );
        }
    }

    fn entry_poll(&self) -> Option<EntryPoll> {
        if !self.func.header.polls_on_entry || !self.frame.shape.walkable {
            return None;
        }
        // The receiver is in its home by now, and the GC map has the arguments on the stack.
        let first = 1 + u16::from(self.func.header.has_receiver);
        let words = reference_arguments(self.func).filter(|&word| word >= first);
        let registers = words.filter_map(|word| P::CONVENTION.arguments.get(usize::from(word)));
        Some(EntryPoll { roots: registers.fold(0, |roots, reg| roots | 1 << reg) })
    }

    /// The slow path of an entry poll that the method makes itself.
    pub(super) fn suspend_on_entry(&mut self, poll: EntryPoll, back: Label) {
        P::call(self.out, Callee::Stub(Stub::SuspendOnEntry(poll)));
        self.safepoints.push((self.out.position(), Safepoint::Entry));
        P::jump(self.out, back);
    }

    pub(super) fn epilogue(&mut self, result: Type) {
        let live = if result.is_float() { 0 } else { result.words() };
        if !self.frame.exists || self.frame.lazy {
            return P::ret(self.out, FrameShape::default(), live);
        }
        P::ret(self.out, self.frame.shape, live);
    }
}
