//! Prologues, epilogues, polls, and the shared routines that manage frames.

use art_abi::Entrypoint;
use art_abi::layout::{sirt, thread};
use ir::{Cond, Thunk, Type, Width};

use super::branch::{EQ, GT, Jump, LO, NE};
use super::encode::Out;
use super::inst::{Alu, Flags, Offset, Rhs};
use super::{COUNTDOWN, IP, LR, PC, SP, THREAD, Thumb2};
use crate::machine::{
    Address, Callee, Label, Processor, branch_on_zero, core, entrypoint, preserved_calls,
};
use crate::{FrameShape, RuntimeFrames, Stub};

const FIRST_SAVED_FLOAT: u8 = Thumb2::CALLEE_SAVED_FLOATS.start;
const ARGUMENTS: u32 = 0b1111;

fn load(out: &mut Out, to: u8, from: Address) {
    Thumb2::load(out, core(to), Type::I32, from);
}

fn store(out: &mut Out, from: u8, to: Address) {
    Thumb2::store(out, core(from), Type::I32, to);
}

fn load_flags(out: &mut Out, to: u8) {
    out.access(true, Width::U16, [to, THREAD, 0], Offset::Imm(thread::FLAGS));
}

fn count_down(out: &mut Out) {
    out.alu(Alu::Sub, [COUNTDOWN, COUNTDOWN, 0], Rhs::Imm(1), Flags::Set);
}

pub(super) fn poll(out: &mut Out, scratch: Option<u8>, slow: Label) {
    if let Some(scratch) = scratch {
        load_flags(out, scratch);
        branch_on_zero::<Thumb2>(out, Cond::Ne, scratch, slow);
    } else {
        count_down(out);
        out.jump(Jump::If(EQ, slow));
    }
}

pub(super) fn check_stack(out: &mut Out, extra: u32, overflow: Label) {
    load(out, IP, Address::Thread(thread::STACK_END));
    if extra > 0 {
        out.alu(
            Alu::Add,
            [IP, IP, 0],
            Rhs::Imm(extra.next_multiple_of(1 << extra.ilog2().saturating_sub(6))),
            Flags::Any,
        );
    }
    out.compare(Alu::Sub, SP, IP, Rhs::PLAIN);
    out.jump(Jump::If(LO, overflow));
}

/// Builds a frame whose return address is in `link`.
pub(super) fn build(out: &mut Out, frame: FrameShape, link: u8) {
    let (saved, spare) = (u32::from(frame.core) | 1 << link, frame.spare_words());
    if frame.floats == 0 && spare <= 4 {
        // The argument registers fill the rest, the `Method*` at the bottom.
        out.push(saved | ((1 << spare) - 1));
    } else {
        out.push(saved);
        out.transfer_floats(false, FIRST_SAVED_FLOAT, frame.floats);
        out.add_sp(SP, -4 * spare as i32);
        if frame.walkable {
            store(out, 0, Address::Stack(0));
        }
    }
    if frame.receiver {
        store(out, 1, Address::Stack(frame.size as i32 + 4));
    }
}

/// Drops what lies below the saved core registers, and yields the registers to pop. Argument
/// registers that are not `live` may stand for dropped words.
fn drop_spare(out: &mut Out, frame: FrameShape, live: u32) -> u32 {
    let spare = frame.spare_words();
    if frame.floats == 0 && spare + live <= 4 {
        return u32::from(frame.core) | (ARGUMENTS << (4 - spare) & ARGUMENTS);
    }
    out.add_sp(SP, 4 * spare as i32);
    out.transfer_floats(true, FIRST_SAVED_FLOAT, frame.floats);
    frame.core.into()
}

pub(super) fn drop(out: &mut Out, frame: FrameShape, live: u32, returns: bool) {
    if frame.size == 0 {
        return out.branch_register(LR, false);
    }
    let saved = drop_spare(out, frame, live);
    out.pop(saved | 1 << if returns { PC } else { LR });
}

pub(super) fn call_enter(out: &mut Out, frame: FrameShape) {
    out.copy(IP, LR);
    Thumb2::call(out, Callee::Stub(Stub::Enter(frame)));
}

pub(super) fn enter_stub(out: &mut Out, frame: FrameShape) {
    let overflow = out.label();
    build(out, frame, IP);
    check_stack(out, 0, overflow);
    out.branch_register(LR, false);
    out.bind(overflow);
    load(out, LR, Address::Stack(frame.size as i32 - 4));
    out.add_sp(SP, frame.size as i32);
    Thumb2::tail_call(out, entrypoint(Entrypoint::ThrowStackOverflow));
}

/// A method's own poll may have brought the countdown to zero already.
pub(super) fn leave_stub(out: &mut Out, frame: FrameShape, root: bool) {
    let saved = drop_spare(out, frame, 2);
    count_down(out);
    out.if_then(GT, false);
    out.pop(saved | 1 << PC);
    out.pop(saved | 1 << LR);
    Thumb2::tail_call(out, Callee::Stub(Thunk::Suspend(root).into()));
}

pub(super) fn suspend_stub(out: &mut Out, root: bool, frames: RuntimeFrames) {
    /// The rest of a `SaveAll` frame, under r4 to r11, the link register and all floats.
    const PADDING: i32 = 12;
    /// Three words for a reference table, under r0 to r3 and r12.
    const TABLE: i32 = 12;
    let slow = out.label();
    load_flags(out, COUNTDOWN);
    out.jump(Jump::IfZero(NE, COUNTDOWN, slow));
    out.constant(COUNTDOWN, thread::SUSPEND_INTERVAL as u32);
    out.branch_register(LR, false);

    out.bind(slow);
    out.push(0xff0 | 1 << LR);
    out.transfer_floats(false, 0, 16);
    out.add_sp(SP, -PADDING);
    out.constant(COUNTDOWN, frames.save_all);
    store(out, COUNTDOWN, Address::Stack(0));
    out.add_sp(COUNTDOWN, 0);
    store(out, COUNTDOWN, Address::Thread(thread::TOP_FRAME));
    out.push(ARGUMENTS | 1 << IP);
    out.constant(1, 0);
    store(out, 1, Address::Thread(thread::TOP_PC));
    out.add_sp(SP, -TABLE);
    load(out, COUNTDOWN, Address::Thread(thread::TOP_SIRT));
    if root {
        out.constant(1, 1);
        store(out, 1, Address::Stack(sirt::COUNT));
        store(out, COUNTDOWN, Address::Stack(sirt::LINK));
        store(out, 0, Address::Stack(sirt::REFERENCES));
        out.add_sp(1, 0);
        store(out, 1, Address::Thread(thread::TOP_SIRT));
    }
    out.copy(0, THREAD);
    Thumb2::call(out, entrypoint(Entrypoint::CheckSuspend));
    store(out, COUNTDOWN, Address::Thread(thread::TOP_SIRT));
    out.add_sp(SP, TABLE);
    out.pop(ARGUMENTS | 1 << IP);
    out.add_sp(SP, PADDING);
    out.transfer_floats(true, 0, 16);
    out.pop(0xff0 | 1 << LR);
    out.constant(COUNTDOWN, thread::SUSPEND_INTERVAL as u32);
    out.branch_register(LR, false);
}

pub(super) fn preserving_stub(out: &mut Out, thunk: Thunk, frames: RuntimeFrames) {
    let saved = 0b1110 | Thumb2::CONVENTION.callee_saved;
    out.push(saved | 1 << LR);
    out.constant(2, frames.refs_and_args);
    out.push(0b1100);
    preserved_calls::<Thumb2>(out, thunk, 48, Address::Stack(4));
    out.add_sp(SP, 8);
    out.pop(saved | 1 << PC);
}
