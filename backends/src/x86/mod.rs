//! 32-bit x86 with SSE2. The `fs` segment starts at the thread.

mod branch;
mod emit;
mod encode;
mod frame;
mod inst;
mod select;
mod stubs;
#[cfg(test)]
mod tests;

use art_abi::layout::array;
use art_abi::{Entrypoint, Isa};
use ir::{Cond, Function, Machine, Thunk, Type, Value, Width};
use regalloc2::{PReg, RegClass, VReg};

use self::branch::{Jump, long_branch};
use self::encode::Arg::{self, Reg};
use self::encode::{Out, Packed, X87, at, in_thread};
use self::inst::{Compare, Inst, Mode, Scalar};
use crate::machine::{
    Address, Callee, Family, Label, Mask, Operands, Processor, Registers, Selector, Test, core,
    float,
};
use crate::{Error, FrameShape, RuntimeFrames, Stub};

const EAX: u8 = 0;
const ECX: u8 = 1;
const EDX: u8 = 2;
const EBX: u8 = 3;
const ESP: u8 = 4;
const EBP: u8 = 5;
const ESI: u8 = 6;
const EDI: u8 = 7;

#[derive(Debug, Default)]
pub(crate) struct X86;

impl From<Address> for Arg {
    fn from(address: Address) -> Self {
        match address {
            Address::Stack(offset) => at(ESP, offset),
            Address::Thread(offset) => in_thread(offset),
            Address::Register(base, offset) => at(base, offset),
        }
    }
}

fn transfer(out: &mut Out, callee: Callee, links: bool) {
    match callee {
        Callee::Indirect(address) => out.branch_indirect(links, address.into()),
        Callee::Stub(stub) => {
            out.relocate(stub);
            out.put(&long_branch(0, links));
        }
    }
}

impl Processor for X86 {
    type Inst = Inst;
    type Compare = Compare;
    type Jump = Jump;

    const ISA: Isa = Isa::X86;
    const CALLER_SAVED: Mask = {
        let mut set = Mask::NONE;
        let mut number = 0;
        while number < 8 {
            set = set.with(core(number / 2)).with(float(number));
            number += 1;
        }
        set
    };
    const AWKWARD: Mask = Mask::NONE;
    const CALLEE_SAVED: &'static [u8] = &[ESI, EDI, EBP];
    const CALLEE_SAVED_FLOATS: std::ops::Range<u8> = 0..0;
    const LIGHT: [u8; 2] = [EAX, EBX];
    const LOOP_REGISTERS: [u8; 2] = [0, 4];
    const POLL_NEEDS_SCRATCH: bool = false;
    const RETURN_ADDRESS_BYTES: i32 = 4;
    /// The runtime drops the lowest bit of an entry point, as it must for Thumb.
    const CODE_ALIGNMENT: u32 = 2;
    const CALL_REACH: u32 = i32::MAX as u32 - 8;
    const POLLS_RETURNS_IN_PLACE: bool = false;
    const COMPARE_REGISTERS: Compare = Compare::Cmp(Mode::Operand, Mode::Operand);

    fn machine(features: &[String]) -> Result<Machine, Error> {
        match features.first() {
            Some(unknown) => Err(Error::UnknownFeature(Self::ISA.name(), unknown.clone())),
            None => Ok(Machine {
                isa: Self::ISA,
                divides: true,
                converts_longs: true,
                handles_faults: false,
            }),
        }
    }

    fn may_fold(func: &Function, value: Value) -> bool {
        select::may_fold(func, value)
    }

    fn select(s: &mut Selector<'_, Self>, inst: Value, family: Family) {
        match family {
            Family::Select(cond) => s.select(inst, cond),
            Family::Memory => s.memory(inst),
            Family::Float => s.float(inst),
            Family::Long => s.long(inst),
            Family::Integer => s.integer(inst),
        }
    }

    fn select_constant(s: &mut Selector<'_, Self>, ty: Type, bits: i64, result: VReg) {
        s.make_constant(ty, bits, result);
    }

    fn select_test(
        s: &mut Selector<'_, Self>,
        cond: Cond,
        operands: [Value; 2],
    ) -> (Test<Compare>, Operands) {
        s.test(cond, operands)
    }

    fn compare_constant(constant: i32) -> Option<Compare> {
        Some(Compare::Cmp(Mode::Operand, Mode::Imm(constant)))
    }

    fn compare_length(index: Option<i32>) -> Option<Compare> {
        Some(Compare::Cmp(Mode::Base(array::LENGTH), index.map_or(Mode::Operand, Mode::Imm)))
    }

    fn emit(out: &mut Out, inst: Inst, regs: &Registers) {
        emit::emit(out, inst, regs);
    }

    fn copy(out: &mut Out, to: PReg, from: PReg) {
        let [d, s] = [to, from].map(|reg| reg.hw_enc() as u8);
        match to.class() {
            RegClass::Int => out.mov(Reg(d), Reg(s)),
            _ => out.packed(Packed::Move, d, s),
        }
    }

    fn set(out: &mut Out, to: u8, constant: i32) {
        out.constant(to, constant, false);
    }

    fn load(out: &mut Out, to: PReg, ty: Type, from: Address) {
        match to.class() {
            RegClass::Int => out.mov(Reg(to.hw_enc() as u8), from.into()),
            _ => out.scalar(Scalar::Load, ty, to.hw_enc() as u8, from.into()),
        }
    }

    fn store(out: &mut Out, from: PReg, ty: Type, to: Address) {
        match from.class() {
            RegClass::Int => out.mov(to.into(), Reg(from.hw_enc() as u8)),
            _ => out.scalar(Scalar::Store, ty, from.hw_enc() as u8, to.into()),
        }
    }

    fn stack_address(out: &mut Out, to: u8, offset: i32) {
        out.lea(to, at(ESP, offset));
    }

    fn move_stack(out: &mut Out, bytes: i32) {
        out.move_stack(bytes);
    }

    fn jump(out: &mut Out, to: Label) {
        out.jump(Jump::Always(to));
    }

    fn branch(out: &mut Out, test: Test<Compare>, regs: &Registers, to: Label) {
        emit::branch(out, test, regs, to);
    }

    fn trap_reach(_: Test<Compare>, _: &[u8], hot: bool) -> u32 {
        if hot { u32::MAX } else { 96 }
    }

    fn switch(out: &mut Out, regs: &[u8], table: Vec<Label>, default: Label) {
        emit::switch(out, [regs[0], regs[1]], table, default);
    }

    fn call(out: &mut Out, callee: Callee) {
        transfer(out, callee, true);
    }

    fn call_label(out: &mut Out, entry: Label) {
        out.jump(Jump::Call(entry));
    }

    fn tail_call(out: &mut Out, callee: Callee) {
        transfer(out, callee, false);
    }

    fn patch(code: &mut [u8], distance: i32) {
        code[1..5].copy_from_slice(&long_branch(distance, false)[1..]);
    }

    fn poll(out: &mut Out, _: Option<u8>, slow: Label) {
        frame::poll(out, slow);
    }

    fn check_stack(out: &mut Out, extra: u32, overflow: Label) {
        frame::check_stack(out, extra, overflow);
    }

    fn probe_stack(out: &mut Out, distance: i32) {
        out.test(at(ESP, -distance), Reg(EAX));
    }

    fn build_frame(out: &mut Out, frame: FrameShape) {
        frame::build(out, frame);
    }

    fn call_enter(out: &mut Out, frame: FrameShape) {
        Self::call(out, Callee::Stub(Stub::Enter(frame)));
    }

    fn drop_frame(out: &mut Out, frame: FrameShape, live: u32, returns: bool) {
        frame::drop(out, frame, live);
        if returns {
            out.ret();
        }
    }

    fn enter_stub(out: &mut Out, frame: FrameShape) {
        frame::enter_stub(out, frame);
    }

    fn leave_stub(out: &mut Out, frame: FrameShape, root: bool) {
        frame::leave_stub(out, frame, root);
    }

    fn suspend_stub(out: &mut Out, root: bool, frames: RuntimeFrames) {
        frame::suspend_stub(out, root, frames);
    }

    fn preserving_stub(out: &mut Out, thunk: Thunk, frames: RuntimeFrames) {
        frame::preserving_stub(out, thunk, frames);
    }

    fn stand_in(slot: Entrypoint) -> Option<Stub> {
        (slot == Entrypoint::Memcpy).then_some(Stub::CopyBytes)
    }

    fn own_stub(out: &mut Out, stub: Stub) {
        match stub {
            Stub::MarkCard(object) => stubs::mark_card(out, object),
            _ => stubs::copy_bytes(out),
        }
    }

    fn take_c_result(out: &mut Out, ty: Type, width: Width) {
        if ty.is_float() {
            out.move_stack(-8);
            out.x87(X87::Pop(ty), at(ESP, 0));
            out.pop(EAX);
            out.pop(EDX);
        } else {
            out.load(width, EAX, Reg(EAX));
        }
    }

    fn give_float_result(out: &mut Out, ty: Type) {
        out.transfer(false, 0, Reg(EAX));
        if ty == Type::F64 {
            out.transfer(false, 1, Reg(EDX));
            out.packed(Packed::Unpack, 0, 1);
        }
    }
}
