//! Emits checks, and the throws of those that fail.
//!
//! Each check has a throw of its own, since the runtime finds the dex pc, and so the message and
//! the handler, by the return address. It is one call: the stub is made for the registers that the
//! index and the length happen to be in. Only the two checks of one array access share a throw.
//!
//! Where speed hardly counts, the comparison is the stub's too.

use art_abi::Entrypoint;
use ir::{Thunk, Trap, Type};

use super::emitter::{Emitter, Safepoint, SlowPath, number};
use crate::machine::allocated::InstOrMove;
use crate::machine::vcode::{Immediate, InstKind, MachInst};
use crate::machine::{Address, Allocation, Callee, Processor, Registers, Test, core};
use crate::{FrameShape, Stub};

/// About how many bytes an instruction and a slow path take.
const TYPICAL_INST_BYTES: u32 = 3;
const TYPICAL_SLOW_PATH_BYTES: u32 = 5;

/// Where the index of a bounds check is.
enum Index {
    In(Allocation),
    Constant(i32),
}

impl<P: Processor> Emitter<'_, P> {
    /// Branches to a throw at the next gap if that is near enough, and else over one placed here.
    pub(super) fn check(&mut self, inst: usize, test: Test<P::Compare>, regs: &Registers) {
        if let Some(null) = self.null_check_to_share(inst) {
            let (label, path) = self.slow_paths.last_mut().expect("the null check has one");
            *path = SlowPath::ThrowElement { null, bounds: inst };
            return P::branch(self.out, test, regs, *label);
        }
        if let Some(stub) = self.whole_check(inst).filter(|_| self.is_compact() && !self.frame.lazy)
        {
            return self.finish_throw(inst, stub);
        }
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

    /// The stub that does all of a check, if there is one and it saves bytes.
    fn whole_check(&self, inst: usize) -> Option<Stub> {
        let (insts, places) = (&self.code.insts, self.places(inst));
        match insts[inst].kind {
            InstKind::Trap(Trap::Bounds, _, Immediate::None) => {
                Some(Stub::CheckBounds { index: number(places[0]), length: number(places[1]) })
            }
            InstKind::Trap(Trap::Null, ..) => {
                // A bounds check that has no such stub would rather share this one's throw.
                let needs_throw = |next: &MachInst<P>| matches!(next.kind, InstKind::Trap(Trap::Bounds, _, immediate) if !matches!(immediate, Immediate::None));
                let is_shared = insts[inst + 1..].iter().take(2).any(needs_throw);
                (!is_shared).then(|| Stub::CheckNull(number(places[0])))
            }
            _ => None,
        }
    }

    /// The null check of the array whose bounds `inst` checks, if its throw is still to come, and
    /// finds the array and the index in the same registers either way.
    fn null_check_to_share(&self, inst: usize) -> Option<usize> {
        let (insts, &(_, SlowPath::Throw { inst: null })) =
            (&self.code.insts, self.slow_paths.last()?)
        else {
            return None;
        };
        let (InstKind::Trap(Trap::Null, ..), InstKind::Trap(Trap::Bounds, _, immediate)) =
            (&insts[null].kind, &insts[inst].kind)
        else {
            return None;
        };
        let (array, places) = (self.places(null)[0], self.places(inst));
        let is_null_check = |step| step == InstOrMove::Inst(null as u32);
        // Nothing comes between but the load of this array's length, into a register of its own.
        let is_loaded = |length: Allocation| match *self.earlier_steps {
            [.., first, InstOrMove::Inst(load)] if is_null_check(first) => {
                let effects = self.allocated.effects[load as usize];
                (effects.read, effects.written) == (array.as_set(), length.as_set())
                    && length != array
            }
            _ => false,
        };
        let is_its_array = match immediate {
            Immediate::None => is_loaded(places[1]) && places[0] != places[1],
            Immediate::Index(_) => is_loaded(places[0]),
            Immediate::LengthInMemory { .. } => {
                self.earlier_steps.last().is_some_and(|&last| is_null_check(last))
                    && places[0] == array
            }
            Immediate::Length(_) => false,
        };
        (is_its_array && insts[null].site == insts[inst].site).then_some(null)
    }

    /// The index that a bounds check compares.
    fn index_of(&self, inst: usize) -> Index {
        match self.code.insts[inst].kind {
            InstKind::Trap(.., Immediate::Index(index))
            | InstKind::Trap(.., Immediate::LengthInMemory { index: Some(index) }) => {
                Index::Constant(index)
            }
            InstKind::Trap(.., Immediate::LengthInMemory { .. }) => Index::In(self.places(inst)[1]),
            _ => Index::In(self.places(inst)[0]),
        }
    }

    /// Emits the throw that a null check and a bounds check share.
    pub(super) fn throw_element(&mut self, null: usize, bounds: usize) {
        self.start_throw(bounds);
        let stub = self.element_stub(bounds, self.places(null)[0]);
        self.finish_throw(bounds, stub);
    }

    fn element_stub(&mut self, inst: usize, array: Allocation) -> Stub {
        match self.index_of(inst) {
            Index::In(index) => {
                let index = number(index);
                Stub::ThrowElement { index, array: self.in_register(array, index) }
            }
            Index::Constant(index) => {
                let array = self.in_register(array, Registers::NONE);
                Stub::ThrowElement { index: self.set_scratch(index, array), array }
            }
        }
    }

    fn start_throw(&mut self, inst: usize) {
        self.note_source(inst);
        if !self.frame.lazy {
            return;
        }
        P::build_frame(self.out, FrameShape { receiver: false, ..self.frame.shape });
        // The receiver may be gone, and the runtime only needs some object in its home to mark.
        if self.frame.shape.receiver {
            let home = Address::Stack(self.frame.home_offset(1));
            P::store(self.out, core(P::CONVENTION.arguments[0]), Type::I32, home);
        }
    }

    fn finish_throw(&mut self, inst: usize, stub: Stub) {
        P::call(self.out, Callee::Stub(stub));
        self.safepoints.push((self.out.position(), Safepoint::Inst(inst)));
    }

    pub(super) fn throw(&mut self, inst: usize) {
        let InstKind::Trap(trap, _, immediate) = self.code.insts[inst].kind else {
            unreachable!("only traps throw")
        };
        self.start_throw(inst);
        let places = self.places(inst);
        let reg = |position: usize| number(places[position]);
        let stub = match (trap, immediate) {
            (Trap::Null | Trap::Fault, _) => Thunk::Runtime(Entrypoint::ThrowNullPointer).into(),
            (Trap::Zero, _) => Thunk::Runtime(Entrypoint::ThrowDivZero).into(),
            (_, Immediate::LengthInMemory { .. }) => self.element_stub(inst, places[0]),
            (Trap::Bounds, Immediate::None) => Stub::ThrowBounds { index: reg(0), length: reg(1) },
            (Trap::Bounds, Immediate::Index(index)) => {
                Stub::ThrowBounds { index: self.set_scratch(index, reg(0)), length: reg(0) }
            }
            (Trap::Bounds, Immediate::Length(length)) => {
                Stub::ThrowBounds { index: reg(0), length: self.set_scratch(length, reg(0)) }
            }
            // The operands are the length and the array.
            (Trap::Element, Immediate::Index(_)) => self.element_stub(inst, places[1]),
            // The index comes before those.
            (Trap::Element, _) => self.element_stub(inst, places[2]),
        };
        self.finish_throw(inst, stub);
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
        let offset = self.frame.spill_offset(operand.slot().expect("it has no register"));
        P::load(self.out, core(reg), Type::I32, Address::Stack(offset));
        reg
    }
}

/// A caller-saved register other than `busy`. No handler expects anything in one.
fn scratch<P: Processor>(busy: u8) -> u8 {
    let [first, second, ..] = P::CONVENTION.arguments;
    if first == busy { second } else { first }
}
