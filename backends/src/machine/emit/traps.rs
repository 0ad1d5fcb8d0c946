//! Emits the throw of a check that has failed.

use super::{Emitter, Safepoint, number};
use crate::Stub;
use crate::machine::Allocation;
use crate::machine::vcode::{Immediate, InstKind};
use crate::machine::{Callee, Processor, core};
use art_abi::Entrypoint;
use ir::{Thunk, Trap};

impl<P: Processor> Emitter<'_, P> {
    pub(super) fn throw(&mut self, inst: usize) {
        let InstKind::Trap(trap, _, immediate) = self.code.insts[inst].kind else {
            unreachable!("only traps throw")
        };
        self.note_source(inst);
        if self.frame.lazy {
            P::build_frame(self.out, self.frame.shape);
        }
        let mut operands = self.places(inst).iter().copied();
        let mut next = || operands.next().expect("a trap has its operands");
        let runtime = |entrypoint| Stub::Thunk(Thunk::Runtime(entrypoint));
        let stub = match (trap, immediate) {
            (Trap::Null | Trap::Fault, _) => runtime(Entrypoint::ThrowNullPointer),
            (Trap::Zero, _) => runtime(Entrypoint::ThrowDivZero),
            (_, Immediate::Array(index)) => {
                let array = number(next());
                let index =
                    index.map_or_else(|| number(next()), |index| self.set_spare(index, array));
                Stub::ThrowElement { index, array }
            }
            (Trap::Bounds, Immediate::None) => {
                Stub::ThrowBounds { index: number(next()), length: number(next()) }
            }
            (Trap::Bounds, Immediate::Index(index)) => {
                let length = number(next());
                Stub::ThrowBounds { index: self.set_spare(index, length), length }
            }
            (Trap::Bounds, Immediate::Length(length)) => {
                let index = number(next());
                Stub::ThrowBounds { index, length: self.set_spare(length, index) }
            }
            (Trap::Element, _) => {
                let index = matches!(immediate, Immediate::None).then(|| number(next()));
                let (_length, array) = (next(), next());
                let array = array.register().map_or_else(
                    || {
                        let spare = spare::<P>(index.unwrap_or(u8::MAX));
                        self.copy(array, Allocation::of(core(spare)));
                        spare
                    },
                    |reg| reg.hw_enc() as u8,
                );
                let index = match immediate {
                    Immediate::Index(index) => self.set_spare(index, array),
                    _ => index.expect("the index is in a register"),
                };
                Stub::ThrowElement { index, array }
            }
        };
        P::call(self.out, Callee::Stub(stub));
        self.safepoints.push((self.out.position(), Safepoint::Inst(inst)));
    }

    /// Puts a constant in a register other than `busy`.
    pub(super) fn set_spare(&mut self, constant: i32, busy: u8) -> u8 {
        let reg = spare::<P>(busy);
        P::set(self.out, reg, constant);
        reg
    }
}

/// A register other than `busy` that a throw need not keep.
fn spare<P: Processor>(busy: u8) -> u8 {
    P::CONVENTION.arguments[usize::from(P::CONVENTION.arguments[0] == busy)]
}
