//! Prologues, epilogues, polls, and the shared routines that manage frames.

use art_abi::Entrypoint;
use art_abi::layout::thread;
use ir::{Thunk, Type};

use super::branch::{B, E, Jump, NE};
use super::encode::Arg::{Imm, Reg};
use super::encode::{Out, at, in_thread};
use super::inst::{Alu, Scalar};
use super::{EAX, EBX, ECX, EDX, ESP, X86};
use crate::machine::{Address, Callee, Label, Processor, entrypoint, preserved_calls};
use crate::{FrameShape, RuntimeFrames};

/// The size of each of the runtime's own frames.
const RUNTIME_FRAME: i32 = 32;

/// The registers of a mask, in the order of their places in a frame.
fn registers(mask: u32) -> impl DoubleEndedIterator<Item = u8> {
    (0..8).filter(move |reg| mask >> reg & 1 != 0)
}

fn push_all(out: &mut Out, mask: u32) {
    registers(mask).rev().for_each(|reg| out.push(Reg(reg)));
}

fn pop_all(out: &mut Out, mask: u32) {
    registers(mask).for_each(|reg| out.pop(reg));
}

fn test_flags(out: &mut Out) {
    out.compare_half_with_zero(in_thread(thread::FLAGS));
}

pub(super) fn poll(out: &mut Out, slow: Label) {
    test_flags(out);
    out.jump(Jump::If(NE, slow));
}

pub(super) fn check_stack(out: &mut Out, extra: u32, overflow: Label) {
    if extra == 0 {
        out.alu(Alu::Cmp, Reg(ESP), in_thread(thread::STACK_END));
    } else {
        // No register is free.
        out.push(Reg(EAX));
        out.lea(EAX, at(ESP, -(extra as i32)));
        out.alu(Alu::Cmp, Reg(EAX), in_thread(thread::STACK_END));
        out.pop(EAX);
    }
    out.jump(Jump::If(B, overflow));
}

pub(super) fn build(out: &mut Out, frame: FrameShape) {
    if frame.receiver {
        out.mov(at(ESP, 8), Reg(ECX));
    }
    push_all(out, frame.core.into());
    // Pushes of the `Method*` fill a small frame in fewer bytes than a subtraction.
    let spare = frame.spare_words();
    let pushes = if spare <= 3 { spare } else { frame.walkable.into() };
    out.move_stack(-4 * (spare - pushes) as i32);
    (0..pushes).for_each(|_| out.push(Reg(EAX)));
}

pub(super) fn drop(out: &mut Out, frame: FrameShape, live: u32) {
    if frame.size == 0 {
        return;
    }
    match frame.spare_words() {
        1 if live <= 2 => out.pop(ECX),
        spare => out.move_stack(4 * spare as i32),
    }
    pop_all(out, frame.core.into());
}

/// The stub's own return address lies where the frame goes, so it moves below.
pub(super) fn enter_stub(out: &mut Out, frame: FrameShape) {
    let (overflow, size) = (out.label(), frame.size as i32);
    check_stack(out, 0, overflow);
    if frame.receiver {
        out.mov(at(ESP, 12), Reg(ECX));
    }
    out.move_stack(8 - size);
    out.push(at(ESP, size - 8));
    out.mov(at(ESP, 4), Reg(EAX));
    for (reg, below) in registers(frame.core.into()).rev().zip(1..) {
        out.mov(at(ESP, size - 4 * below), Reg(reg));
    }
    out.ret();
    out.bind(overflow);
    out.move_stack(4);
    X86::tail_call(out, entrypoint(Entrypoint::ThrowStackOverflow));
}

pub(super) fn leave_stub(out: &mut Out, frame: FrameShape, root: bool) {
    drop(out, frame, 2);
    test_flags(out);
    out.unless(NE, Out::ret);
    X86::tail_call(out, Callee::Stub(Thunk::Suspend(root).into()));
}

/// Under a `SaveAll` frame come the other registers, a reference table, and the C argument.
pub(super) fn suspend_stub(out: &mut Out, root: bool, frames: RuntimeFrames) {
    const FLOATS: i32 = 8 * 8;
    let arguments = 1 << EAX | 1 << ECX | 1 << EDX | 1 << EBX;
    let floats = |out: &mut Out, op| {
        (0..8).for_each(|reg| out.scalar(op, Type::F64, reg, at(ESP, 8 * i32::from(reg))));
    };
    test_flags(out);
    out.unless(E, |out| {
        push_all(out, X86::CONVENTION.callee_saved);
        out.move_stack(-12);
        out.push(Imm(frames.save_all as i32));
        out.mov(in_thread(thread::TOP_FRAME), Reg(ESP));
        out.mov(in_thread(thread::TOP_PC), Imm(0));
        push_all(out, arguments);
        out.move_stack(-FLOATS);
        floats(out, Scalar::Store);
        out.push(Reg(EAX));
        out.push(in_thread(thread::TOP_SIRT));
        out.push(Imm(root.into()));
        out.mov(in_thread(thread::TOP_SIRT), Reg(ESP));
        out.push(in_thread(thread::SELF));
        X86::call(out, entrypoint(Entrypoint::CheckSuspend));
        out.mov(Reg(EAX), at(ESP, 8));
        out.mov(in_thread(thread::TOP_SIRT), Reg(EAX));
        out.move_stack(16);
        floats(out, Scalar::Load);
        out.move_stack(FLOATS);
        pop_all(out, arguments);
        out.move_stack(RUNTIME_FRAME - 4);
    });
    out.ret();
}

pub(super) fn preserving_stub(out: &mut Out, thunk: Thunk, frames: RuntimeFrames) {
    let saved = 1 << ECX | 1 << EDX | 1 << EBX | X86::CONVENTION.callee_saved;
    push_all(out, saved);
    out.push(Imm(frames.refs_and_args as i32));
    // The caller has given up `ebx`, so its place is spare.
    preserved_calls::<X86>(out, thunk, RUNTIME_FRAME, Address::Stack(12));
    out.pop(ECX);
    pop_all(out, saved);
    out.ret();
}
