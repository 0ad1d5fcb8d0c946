//! Registers, prologues, epilogues, polls, and the shared routines that manage frames.

use std::ops::Range;

use art_abi::layout::thread;
use art_abi::{Entrypoint, Isa, Trampoline};
use ir::{Thunk, Type, Width};
use regalloc2::RegClass;

use super::branch::{B, E, Jump, NE};
use super::encode::Arg::{Imm, Reg};
use super::encode::{Out, Packed, X87, at, in_thread};
use super::inst::{Alu, Goal, Scalar};
use super::{EAX, EBP, EBX, ECX, EDI, EDX, ESI, ESP, X86};
use crate::machine::{Abi, Access, Address, Callee, Emit, Label, RegSet, preserved_calls};
use crate::{FrameShape, RuntimeFrames, Stub};

/// The size of each of the runtime's own frames.
const RUNTIME_FRAME: i32 = 32;

impl Abi for X86 {
    const ISA: Isa = Isa::X86;
    const CALLER_SAVED: RegSet =
        RegSet::NONE.with_range(RegClass::Int, 0..4).with_range(RegClass::Float, 0..8);
    const NON_PREFERRED: RegSet = RegSet::NONE;
    const CALLEE_SAVED: &'static [u8] = &[ESI, EDI, EBP];
    const CALLEE_SAVED_FLOATS: Range<u8> = 0..0;
    const LIGHT_CALL_REGISTERS: [u8; 2] = [EAX, EBX];
    const RETURN_ADDRESS_BYTES: i32 = 4;

    fn thread_address(out: &mut Out, to: u8) {
        out.mov(Reg(to), in_thread(thread::SELF));
    }

    fn poll(out: &mut Out, slow: Label) {
        test_thread_flags(out);
        out.jump(Jump::If(NE, slow));
    }

    fn pass_poll(out: &mut Out, passed: Label) {
        test_thread_flags(out);
        out.jump(Jump::If(E, passed));
    }

    fn check_stack(out: &mut Out, extra: u32, overflow: Label) {
        if extra == 0 {
            out.alu(Alu::Cmp, Reg(ESP), in_thread(thread::STACK_END));
        } else {
            // Every register holds an argument or is the caller's, so one is borrowed.
            out.push(Reg(EAX));
            out.lea(EAX, at(ESP, -(extra as i32)));
            out.alu(Alu::Cmp, Reg(EAX), in_thread(thread::STACK_END));
            out.pop(EAX);
        }
        out.jump(Jump::If(B, overflow));
    }

    fn probe_stack(out: &mut Out, distance: i32) {
        out.test(at(ESP, -distance), Reg(EAX));
    }

    fn build_frame(out: &mut Out, frame: FrameShape) {
        if frame.receiver {
            out.mov(at(ESP, 8), Reg(ECX));
        }
        push_all(out, frame.core);
        // Pushes of the `Method*` fill a small frame in fewer bytes than a subtraction.
        let spare = frame.spare_words();
        let pushes = if spare <= 3 { spare } else { frame.walkable.into() };
        out.move_stack(-4 * (spare - pushes) as i32);
        (0..pushes).for_each(|_| out.push(Reg(EAX)));
    }

    fn call_enter(out: &mut Out, _: FrameShape, enter: Stub) {
        Self::call(out, Callee::Stub(enter));
    }

    fn drop_frame(out: &mut Out, frame: FrameShape) {
        out.move_stack(4 * frame.spare_words() as i32);
        pop_all(out, frame.core);
    }

    fn ret(out: &mut Out, frame: FrameShape, _: u32) {
        if frame.size != 0 {
            drop_frame_for_return(out, frame);
        }
        out.ret();
    }

    fn enter_stub(out: &mut Out, frame: FrameShape) {
        let size = frame.size as i32;
        if frame.receiver {
            out.mov(at(ESP, 12), Reg(ECX));
        }
        // The stub's own return address lies where the frame goes, so it is copied below that.
        out.move_stack(8 - size);
        out.push(at(ESP, size - 8));
        out.mov(at(ESP, 4), Reg(EAX));
        for (reg, below) in registers(frame.core).rev().zip(1..) {
            out.mov(at(ESP, size - 4 * below), Reg(reg));
        }
    }

    fn abandon_frame(out: &mut Out, size: u32) {
        // The stub's return address goes, and the method's own stays.
        out.move_stack(size as i32);
    }

    fn suspend_stub(out: &mut Out, roots: u32, frames: RuntimeFrames) {
        /// Room for the reference table, and the C argument.
        const CALL_BYTES: i32 = 32;
        const FLOAT_BYTES: i32 = 8 * 8;
        let arguments = 1 << EAX | 1 << ECX | 1 << EDX | 1 << EBX;
        let floats = |out: &mut Out, op| {
            (0..8).for_each(|reg| out.scalar(op, Type::F64, reg, at(ESP, 8 * i32::from(reg))));
        };
        test_thread_flags(out);
        out.unless(E, |out| {
            // Build the runtime's `SaveAll` frame, and make it the start of stack walks.
            push_all(out, Self::CONVENTION.callee_saved);
            out.move_stack(-12);
            out.push(Imm(frames.save_all as i32));
            out.mov(in_thread(thread::TOP_FRAME), Reg(ESP));
            out.mov(in_thread(thread::TOP_PC), Imm(0));
            // That frame has no room for the caller-saved registers.
            push_all(out, arguments);
            out.move_stack(-FLOAT_BYTES);
            floats(out, Scalar::Store);
            // A reference table shows the roots to the collector. Padding keeps the stack aligned.
            out.move_stack(4 * (roots.count_ones() as i32 + 3) - CALL_BYTES);
            push_all(out, roots);
            out.push(in_thread(thread::TOP_SIRT));
            out.push(Imm(roots.count_ones() as i32));
            out.mov(in_thread(thread::TOP_SIRT), Reg(ESP));
            out.push(in_thread(thread::SELF));
            Self::call(out, Callee::Entrypoint(Entrypoint::CheckSuspend));

            out.mov(Reg(EAX), at(ESP, 8));
            out.mov(in_thread(thread::TOP_SIRT), Reg(EAX));
            out.move_stack(CALL_BYTES);
            floats(out, Scalar::Load);
            out.move_stack(FLOAT_BYTES);
            pop_all(out, arguments);
            out.move_stack(RUNTIME_FRAME - 4);
        });
        out.ret();
    }

    fn preserving_stub(out: &mut Out, thunk: Thunk, frames: RuntimeFrames) {
        let saved = 1 << ECX | 1 << EDX | 1 << EBX | Self::CONVENTION.callee_saved;
        push_all(out, saved);
        out.push(Imm(frames.refs_and_args as i32));
        // The caller has given up `ebx`, so its place in the frame is spare.
        preserved_calls::<Self>(out, thunk, RUNTIME_FRAME, Address::Stack(12));
        out.pop(ECX);
        pop_all(out, saved);
        out.ret();
    }

    fn trampoline(out: &mut Out, trampoline: Trampoline) {
        // C code leaves `fs` alone, so every caller has the thread there.
        Self::tail_call(out, Callee::Indirect(Address::Thread(trampoline.thread_offset())));
    }

    /// The kernel takes the number in `eax`, and the arguments in `ebx`, `ecx`, `edx`, `esi`, `edi`
    /// and `ebp`.
    fn system_call_stub(out: &mut Out, number: u8) {
        push_all(out, Self::CONVENTION.callee_saved);
        out.mov(Reg(ESI), Reg(EBX));
        out.mov(Reg(EBX), Reg(EAX));
        for (register, value) in [(EDI, 0), (EBP, 0), (EAX, number.into())] {
            out.constant(register, value, Goal::Size);
        }
        out.system_call();
        pop_all(out, Self::CONVENTION.callee_saved);
        out.ret();
    }

    fn take_c_result(out: &mut Out, ty: Type, width: Width) {
        if ty.is_float() {
            // C returns floats on the x87 stack.
            out.move_stack(-8);
            out.x87(X87::Pop(ty), at(ESP, 0));
            out.pop(EAX);
            out.pop(EDX);
        } else {
            out.load(width, EAX, Reg(EAX));
        }
    }

    fn give_float_result(out: &mut Out, ty: Type) {
        out.move_word(Access::Load, 0, Reg(EAX));
        if ty == Type::F64 {
            out.move_word(Access::Load, 1, Reg(EDX));
            out.packed(Packed::Unpack, 0, 1);
        }
    }
}

/// The registers of a mask, in the order of their places in a frame.
fn registers(mask: u32) -> impl DoubleEndedIterator<Item = u8> {
    (EAX..=EDI).filter(move |reg| mask >> reg & 1 != 0)
}

fn push_all(out: &mut Out, mask: u32) {
    registers(mask).rev().for_each(|reg| out.push(Reg(reg)));
}

fn pop_all(out: &mut Out, mask: u32) {
    registers(mask).for_each(|reg| out.pop(reg));
}

fn test_thread_flags(out: &mut Out) {
    out.compare_half_with_zero(in_thread(thread::FLAGS));
}

fn drop_frame_for_return(out: &mut Out, frame: FrameShape) {
    if frame.spare_words() == 1 {
        // `ecx` holds no result, and a pop is shorter than an addition.
        out.pop(ECX);
        pop_all(out, frame.core);
    } else {
        X86::drop_frame(out, frame);
    }
}
