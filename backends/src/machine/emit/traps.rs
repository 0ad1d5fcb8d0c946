//! Emits checks, and the throws of those that fail.
//!
//! Each check has a throw of its own, since the runtime finds the dex pc, and so the message and
//! the handler, by the return address. It is one call: the stub is made for the registers that the
//! index and the length happen to be in.

use art_abi::Entrypoint;
use ir::{Thunk, Trap};

use super::emitter::{Emitter, Safepoint, SlowPath, number};
use crate::Stub;
use crate::machine::vcode::{Immediate, InstKind};
use crate::machine::{Allocation, Callee, Processor, Registers, Test, core};

/// About how many bytes an instruction and a slow path take.
const TYPICAL_INST_BYTES: u32 = 3;
const TYPICAL_SLOW_PATH_BYTES: u32 = 5;

impl<P: Processor> Emitter<'_, P> {
    /// Branches to a throw at the next gap if that is near enough, and else over one placed here.
    pub(super) fn check(&mut self, inst: usize, test: Test<P::Compare>, regs: &Registers) {
        let distance = TYPICAL_INST_BYTES * self.to_gap
            + TYPICAL_SLOW_PATH_BYTES * self.slow_paths.len() as u32;
        if distance <= P::trap_reach(test, regs, self.hot) {
            let throw = self.slow_path(SlowPath::Throw { inst });
            P::branch(self.out, test, regs, throw);
        } else {
            let passed = self.out.label();
            P::branch(self.out, test.negated(), regs, passed);
            self.throw(inst);
            self.out.bind(passed);
        }
    }

    pub(super) fn throw(&mut self, inst: usize) {
        let InstKind::Trap(trap, _, immediate) = self.code.insts[inst].kind else {
            unreachable!("only traps throw")
        };
        self.note_source(inst);
        if self.frame.lazy {
            P::build_frame(self.out, self.frame.shape);
        }
        let places = self.places(inst);
        let reg = |position: usize| number(places[position]);
        let stub = match (trap, immediate) {
            (Trap::Null | Trap::Fault, _) => Thunk::Runtime(Entrypoint::ThrowNullPointer).into(),
            (Trap::Zero, _) => Thunk::Runtime(Entrypoint::ThrowDivZero).into(),
            (_, Immediate::LengthInMemory { index: None }) => {
                Stub::ThrowElement { index: reg(1), array: reg(0) }
            }
            (_, Immediate::LengthInMemory { index: Some(index) }) => {
                Stub::ThrowElement { index: self.set_scratch(index, reg(0)), array: reg(0) }
            }
            (Trap::Bounds, Immediate::None) => Stub::ThrowBounds { index: reg(0), length: reg(1) },
            (Trap::Bounds, Immediate::Index(index)) => {
                Stub::ThrowBounds { index: self.set_scratch(index, reg(0)), length: reg(0) }
            }
            (Trap::Bounds, Immediate::Length(length)) => {
                Stub::ThrowBounds { index: reg(0), length: self.set_scratch(length, reg(0)) }
            }
            // The operands are the length and the array.
            (Trap::Element, Immediate::Index(index)) => {
                let array = self.in_register(places[1], Registers::NONE);
                Stub::ThrowElement { index: self.set_scratch(index, array), array }
            }
            // The index comes before those.
            (Trap::Element, _) => {
                Stub::ThrowElement { index: reg(0), array: self.in_register(places[2], reg(0)) }
            }
        };
        P::call(self.out, Callee::Stub(stub));
        self.safepoints.push((self.out.position(), Safepoint::Inst(inst)));
    }

    /// Puts a constant in a register other than `busy`.
    fn set_scratch(&mut self, constant: i32, busy: u8) -> u8 {
        let reg = scratch::<P>(busy);
        P::set(self.out, reg, constant);
        reg
    }

    /// The register of an operand. One that is spilled is loaded into a register other than `busy`.
    fn in_register(&mut self, operand: Allocation, busy: u8) -> u8 {
        if operand.slot().is_none() {
            return number(operand);
        }
        let reg = scratch::<P>(busy);
        self.copy(operand, Allocation::of(core(reg)));
        reg
    }
}

/// A caller-saved register other than `busy`. No handler expects anything in one.
fn scratch<P: Processor>(busy: u8) -> u8 {
    let [first, second, ..] = P::CONVENTION.arguments;
    if first == busy { second } else { first }
}
