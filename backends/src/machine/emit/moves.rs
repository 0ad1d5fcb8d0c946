//! Emits copies, constants and the frame's loads and stores, unless they would change nothing.

use ir::Type;
use regalloc2::{PReg, RegClass};

use super::contents::Source;
use super::emitter::{Emitter, Touches};
use crate::machine::{Address, Allocation, Processor};

fn core_number(reg: PReg) -> Option<u8> {
    (reg.class() == RegClass::Int).then_some(reg.hw_enc() as u8)
}

impl<P: Processor> Emitter<'_, P> {
    /// Moves between registers and spill slots.
    pub(super) fn move_between(&mut self, from: Allocation, to: Allocation) {
        // The whole register moves, whatever it holds.
        let ty = |reg: PReg| if reg.class() == RegClass::Int { Type::I32 } else { Type::F64 };
        let offset = |slot: Allocation| self.frame.spill_offset(slot.slot().expect("a slot"));
        match (from.register(), to.register()) {
            (Some(from), Some(to)) => self.copy(to, from),
            (Some(from), None) => self.store(from, ty(from), offset(to)),
            (None, Some(to)) => self.load(to, ty(to), offset(from)),
            (None, None) => unreachable!("the allocator moves between slots through a register"),
        }
    }

    pub(super) fn copy(&mut self, to: PReg, from: PReg) {
        let numbers = core_number(to).zip(core_number(from));
        if numbers.is_none_or(|(to, from)| self.contents.copy(to, from)) {
            self.movable(Touches::NoStack, |this| P::copy(this.out, to, from));
        }
    }

    pub(super) fn set(&mut self, to: u8, constant: i32) {
        if self.contents.load(to, Source::Constant(constant)) {
            self.movable(Touches::NoStack, |this| P::set(this.out, to, constant));
        }
    }

    pub(super) fn load(&mut self, to: PReg, ty: Type, offset: i32) {
        if core_number(to).is_none_or(|to| self.contents.load(to, Source::Stack(offset))) {
            self.movable(Touches::Stack, |this| P::load(this.out, to, ty, Address::Stack(offset)));
        }
    }

    pub(super) fn store(&mut self, from: PReg, ty: Type, offset: i32) {
        match core_number(from) {
            Some(from) if !self.contents.store(from, offset) => return,
            Some(_) => {}
            None => self.contents.forget_stack(),
        }
        self.movable(Touches::Stack, |this| P::store(this.out, from, ty, Address::Stack(offset)));
    }
}
