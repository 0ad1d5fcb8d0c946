//! Registers, prologues, epilogues, polls, and the shared routines that manage frames.

use std::ops::Range;

use art_abi::layout::{sirt, thread};
use art_abi::{Entrypoint, Isa, ThreadAccess, Trampoline};
use ir::{Thunk, Type, Width};
use regalloc2::RegClass;

use super::branch::{GT, Jump, LE, LO, NE};
use super::encode::Out;
use super::inst::{Alu, Flags, Offset, Rhs, Unary};
use super::{COUNTDOWN, IP, LR, PC, SP, THREAD, Thumb2};
use crate::machine::{
    Abi, Access, Address, Callee, Emit, Label, RegSet, Transfer, core, preserved_calls,
};
use crate::{FrameShape, RuntimeFrames, Stub};

const FIRST_SAVED_FLOAT: u8 = Thumb2::CALLEE_SAVED_FLOATS.start;
/// r0 to r3, as the mask of a `push` or a `pop`.
const ARGUMENTS: u32 = 0b1111;
const ARGUMENT_COUNT: u32 = ARGUMENTS.count_ones();

impl Abi for Thumb2 {
    const ISA: Isa = Isa::Thumb2;
    const CALLER_SAVED: RegSet =
        Self::NON_PREFERRED.with_range(RegClass::Int, 0..4).with_range(RegClass::Float, 0..8);
    const NON_PREFERRED: RegSet = RegSet::NONE.with(core(IP));
    const CALLEE_SAVED: &'static [u8] = &[5, 6, 7, 8, 10, 11];
    const CALLEE_SAVED_FLOATS: Range<u8> = 8..16;
    const LIGHT_CALL_REGISTERS: [u8; 2] = [0, IP];
    const RETURN_ADDRESS_BYTES: i32 = 0;

    fn thread_address(out: &mut Out, to: u8) {
        out.copy(to, THREAD);
    }

    fn poll(out: &mut Out, slow: Label) {
        count_down(out);
        out.jump(Jump::If(LE, slow));
    }

    fn pass_poll(out: &mut Out, passed: Label) {
        count_down(out);
        out.jump(Jump::If(GT, passed));
    }

    fn check_stack(out: &mut Out, extra: u32, overflow: Label) {
        load(out, IP, Address::Thread(thread::STACK_END));
        if extra > 0 {
            // Rounded up to seven significant bits, it fits an immediate.
            let rounded = extra.next_multiple_of(1 << extra.ilog2().saturating_sub(6));
            out.alu(Alu::Add, [IP, IP, 0], Rhs::Imm(rounded), Flags::Any);
        }
        out.compare(Alu::Sub, SP, IP, Rhs::PLAIN);
        out.jump(Jump::If(LO, overflow));
    }

    fn probe_stack(out: &mut Out, distance: i32) {
        out.add_sp(IP, -distance);
        load(out, IP, Address::Register(IP, 0));
    }

    fn build_frame(out: &mut Out, frame: FrameShape) {
        push_registers(out, frame, LR);
        complete_frame(out, frame);
    }

    fn call_enter(out: &mut Out, frame: FrameShape, enter: Stub) {
        // The call overwrites the link register, so the method's own return address moves.
        if has_narrow_push(frame) {
            push_registers(out, frame, LR);
        } else {
            out.copy(IP, LR);
        }
        Self::call(out, Callee::Stub(enter));
    }

    fn drop_frame(out: &mut Out, frame: FrameShape) {
        let saved = drop_spare_words(out, frame, ARGUMENT_COUNT);
        out.pop(saved | 1 << LR);
    }

    fn ret(out: &mut Out, frame: FrameShape, result_words: u32) {
        if frame.size == 0 {
            return out.branch_register(LR, Transfer::Jump);
        }
        let saved = drop_spare_words(out, frame, result_words);
        out.pop(saved | 1 << PC);
    }

    fn enter_stub(out: &mut Out, frame: FrameShape) {
        if !has_narrow_push(frame) {
            push_registers(out, frame, IP);
        }
        complete_frame(out, frame);
    }

    fn abandon_frame(out: &mut Out, size: u32) {
        load(out, LR, Address::Stack(size as i32 - 4));
        out.add_sp(SP, size as i32);
    }

    fn suspend_stub(out: &mut Out, roots: u32, frames: RuntimeFrames) {
        /// What a `SaveAll` frame holds first: r4 to r11, and the link register.
        const SAVE_ALL: u32 = 0xff0 | 1 << LR;
        /// The rest of that frame, under those and all the floats.
        const PADDING: i32 = 12;
        /// Room for a reference table, with padding, under r0 to r3 and r12.
        const TABLE: i32 = 28;
        // The countdown starts afresh either way, so its register is scratch here.
        let slow = out.label();
        load_thread_flags(out, COUNTDOWN);
        out.jump(Jump::IfZero(NE, COUNTDOWN, slow));
        out.constant(COUNTDOWN, thread::SUSPEND_INTERVAL as u32);
        out.branch_register(LR, Transfer::Jump);

        // Build the runtime's frame, and make it the start of stack walks.
        out.bind(slow);
        out.push(SAVE_ALL);
        out.transfer_floats(Access::Store, 0, 16);
        out.add_sp(SP, -PADDING);
        out.constant(COUNTDOWN, frames.save_all);
        store(out, COUNTDOWN, Address::Stack(0));
        out.add_sp(COUNTDOWN, 0);
        store(out, COUNTDOWN, Address::Thread(thread::TOP_FRAME));
        out.push(ARGUMENTS | 1 << IP);
        out.constant(IP, 0);
        store(out, IP, Address::Thread(thread::TOP_PC));
        out.add_sp(SP, -TABLE);
        load(out, COUNTDOWN, Address::Thread(thread::TOP_SIRT));
        if roots != 0 {
            let registers = (0..ARGUMENT_COUNT as u8).filter(|reg| roots >> reg & 1 != 0);
            for (reg, index) in registers.zip(0..) {
                store(out, reg, Address::Stack(sirt::REFERENCES + 4 * index));
            }
            out.constant(1, roots.count_ones());
            store(out, 1, Address::Stack(sirt::COUNT));
            store(out, COUNTDOWN, Address::Stack(sirt::LINK));
            out.add_sp(1, 0);
            store(out, 1, Address::Thread(thread::TOP_SIRT));
        }
        out.copy(0, THREAD);
        Self::call(out, Callee::Entrypoint(Entrypoint::CheckSuspend));

        store(out, COUNTDOWN, Address::Thread(thread::TOP_SIRT));
        out.add_sp(SP, TABLE);
        out.pop(ARGUMENTS | 1 << IP);
        out.add_sp(SP, PADDING);
        out.transfer_floats(Access::Load, 0, 16);
        out.pop(SAVE_ALL);
        out.constant(COUNTDOWN, thread::SUSPEND_INTERVAL as u32);
        out.branch_register(LR, Transfer::Jump);
    }

    fn preserving_stub(out: &mut Out, thunk: Thunk, frames: RuntimeFrames) {
        /// The size of a `RefsAndArgs` frame.
        const FRAME: i32 = 48;
        let saved = ARGUMENTS & !1 | Self::CONVENTION.callee_saved;
        out.push(saved | 1 << LR);
        // The frame's last two words are the runtime's method, from r2, and a spare one.
        out.constant(2, frames.refs_and_args);
        out.push(1 << 2 | 1 << 3);
        preserved_calls::<Self>(out, thunk, FRAME, Address::Stack(4));
        out.add_sp(SP, 8);
        out.pop(saved | 1 << PC);
    }

    fn trampoline(out: &mut Out, trampoline: Trampoline) {
        let first_argument = Self::CONVENTION.arguments[0];
        let thread = match trampoline.thread_access() {
            ThreadAccess::Argument => first_argument,
            ThreadAccess::InJniEnv(offset) => {
                Self::load(out, core(IP), Type::I32, Address::Register(first_argument, offset));
                IP
            }
            ThreadAccess::Managed => THREAD,
        };
        let function = Address::Register(thread, trampoline.thread_offset());
        Self::tail_call(out, Callee::Indirect(function));
    }

    fn system_call_stub(out: &mut Out, number: u8) {
        const LAST_ARGUMENTS: [u8; 2] = [4, 5];
        const NUMBER: u8 = 7;
        let saved = 1 << LAST_ARGUMENTS[0] | 1 << LAST_ARGUMENTS[1] | 1 << NUMBER;
        out.push(saved | 1 << LR);
        LAST_ARGUMENTS.into_iter().for_each(|register| out.constant(register, 0));
        out.constant(NUMBER, number.into());
        out.supervisor_call();
        out.pop(saved | 1 << PC);
    }

    fn take_c_result(out: &mut Out, _: Type, width: Width) {
        let extension = match width {
            Width::I8 => Unary::Sxtb,
            Width::U8 => Unary::Uxtb,
            Width::I16 => Unary::Sxth,
            Width::U16 => Unary::Uxth,
            Width::W32 | Width::W64 => return,
        };
        out.unary(extension, 0, 0);
    }

    /// Managed code takes floats in core registers too.
    fn give_float_result(_: &mut Out, _: Type) {}
}

fn load(out: &mut Out, to: u8, from: Address) {
    Thumb2::load(out, core(to), Type::I32, from);
}

fn store(out: &mut Out, from: u8, to: Address) {
    Thumb2::store(out, core(from), Type::I32, to);
}

fn load_thread_flags(out: &mut Out, to: u8) {
    out.access(Access::Load, Width::U16, [to, THREAD, 0], Offset::Imm(thread::FLAGS));
}

fn count_down(out: &mut Out) {
    out.alu(Alu::Sub, [COUNTDOWN, COUNTDOWN, 0], Rhs::Imm(1), Flags::Set);
}

fn has_narrow_push(frame: FrameShape) -> bool {
    frame.core < 1 << 8
}

/// Whether one `push` builds the frame. Argument registers then fill the spare words, and r0 puts
/// the `Method*` at the bottom, where it belongs.
fn is_one_push(frame: FrameShape) -> bool {
    frame.floats == 0 && frame.spare_words() <= ARGUMENT_COUNT
}

/// Starts a frame whose return address is in `link`.
fn push_registers(out: &mut Out, frame: FrameShape, link: u8) {
    let fillers = if is_one_push(frame) { (1 << frame.spare_words()) - 1 } else { 0 };
    out.push(frame.core | 1 << link | fillers);
}

fn complete_frame(out: &mut Out, frame: FrameShape) {
    if !is_one_push(frame) {
        let spare = frame.spare_words();
        out.transfer_floats(Access::Store, FIRST_SAVED_FLOAT, frame.floats);
        match u8::try_from(4 * spare) {
            Ok(bytes) if frame.walkable => out.store_below_stack(0, bytes),
            _ => {
                out.add_sp(SP, -4 * spare as i32);
                if frame.walkable {
                    store(out, 0, Address::Stack(0));
                }
            }
        }
    }
    if frame.receiver {
        store(out, 1, Address::Stack(frame.size as i32 + 4));
    }
}

/// Drops what lies below the saved core registers, and returns the registers to pop. A few words
/// can be popped into the argument registers instead, apart from the first `live` ones.
fn drop_spare_words(out: &mut Out, frame: FrameShape, live: u32) -> u32 {
    let spare = frame.spare_words();
    if frame.floats == 0 && spare + live <= ARGUMENT_COUNT {
        return frame.core | (ARGUMENTS << (ARGUMENT_COUNT - spare) & ARGUMENTS);
    }
    out.add_sp(SP, 4 * spare as i32);
    out.transfer_floats(Access::Load, FIRST_SAVED_FLOAT, frame.floats);
    frame.core
}
