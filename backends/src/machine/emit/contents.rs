//! Tracks what the core registers hold along straight code, so that a move which changes nothing is left out.
//!
//! regalloc2 drops such moves among its own. But copies, reloads and a call's arguments are
//! instructions to it, so only here do they all meet:
//!
//! ```text
//! mov r1, r0          out of a call's result
//! mov r0, r1          into a cast's operand: needless
//! ```
//!
//! The search for roots has counted the move, and so takes its source for live. That is enough,
//! since the collector never moves an object.

use crate::machine::{Allocation, RegSet};

/// What a register is known to equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Constant(i32),
    /// The word at this offset from the stack pointer.
    Stack(i32),
}

#[derive(Clone, Copy, Default)]
struct Held {
    /// Registers with one number hold one value.
    number: u32,
    source: Option<Source>,
}

#[derive(Default)]
pub(super) struct Contents {
    /// The registers whose entries count.
    known: RegSet,
    held: [Held; RegSet::CLASS_SIZE],
    numbers: u32,
}

impl Contents {
    /// Notes that these registers may have changed.
    pub fn forget(&mut self, registers: RegSet) {
        self.known &= !registers;
    }

    /// Notes that any word of the stack may have changed.
    pub fn forget_stack(&mut self) {
        self.forget_sources(|source| matches!(source, Source::Stack(_)));
    }

    fn forget_sources(&mut self, is_lost: impl Fn(Source) -> bool) {
        for position in self.known.allocations().filter_map(Allocation::position) {
            self.held[position].source.take_if(|source| is_lost(*source));
        }
    }

    fn get(&mut self, register: u8) -> &mut Held {
        let (set, held) = (RegSet::core(1 << register), &mut self.held[usize::from(register)]);
        if (self.known & set).is_empty() {
            self.numbers += 1;
            (*held, self.known) = (Held { number: self.numbers, source: None }, self.known | set);
        }
        held
    }

    /// Notes a copy between registers, and returns whether it is needed.
    pub fn copy(&mut self, to: u8, from: u8) -> bool {
        let new = *self.get(from);
        let old = self.get(to);
        let is_equal = old.number == new.number || old.source.is_some() && old.source == new.source;
        if !is_equal {
            *old = new;
        }
        !is_equal
    }

    /// Notes that a register is set or loaded, and returns whether that is needed.
    pub fn load(&mut self, to: u8, source: Source) -> bool {
        let is_needed = self.get(to).source != Some(source);
        if is_needed {
            self.forget(RegSet::core(1 << to));
            self.get(to).source = Some(source);
        }
        is_needed
    }

    /// Notes a store to the stack, and returns whether it is needed.
    pub fn store(&mut self, from: u8, offset: i32) -> bool {
        let word = Source::Stack(offset);
        let is_needed = self.get(from).source != Some(word);
        if is_needed {
            self.forget_sources(|source| source == word);
            self.get(from).source = Some(word);
        }
        is_needed
    }
}
