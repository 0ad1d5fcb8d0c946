//! A processor's registers and frames, as the runtime expects them.

use std::ops::Range;

use art_abi::{Convention, Isa, Trampoline};
use ir::{Thunk, Type, Width};

use super::InstSet;
use crate::machine::{Buffer, Label, RegSet};
use crate::{FrameShape, RuntimeFrames, Stub};

/// The registers that the allocator may use, and the code that builds frames and polls.
pub(crate) trait Abi: InstSet {
    const ISA: Isa;
    const CONVENTION: &'static Convention = Self::ISA.convention();
    /// The allocatable registers that a call clobbers.
    const CALLER_SAVED: RegSet;
    /// Those of them that need longer encodings, and so are no better than callee-saved ones.
    const NON_PREFERRED: RegSet;
    /// The callee-saved core registers, best first.
    const CALLEE_SAVED: &'static [u8];
    /// The callee-saved floating-point registers.
    const CALLEE_SAVED_FLOATS: Range<u8>;
    /// The only core registers that a call with [`ir::Linkage::Light`] clobbers. They pass its
    /// operands, and the first must be the first result register.
    const LIGHT_CALL_REGISTERS: [u8; 2];
    /// How many bytes a call pushes.
    const RETURN_ADDRESS_BYTES: i32;

    /// Sets a register to the current thread's address.
    fn thread_address(out: &mut Buffer<Self::Jump>, to: u8);
    /// Goes to `slow` if the thread may have to suspend. It may look only once in many polls, but
    /// then a poll that is repeated at once goes there too.
    fn poll(out: &mut Buffer<Self::Jump>, slow: Label);
    /// The same poll the other way round: it goes to `passed` unless the thread may have to suspend.
    fn pass_poll(out: &mut Buffer<Self::Jump>, passed: Label);
    /// Goes to `overflow` unless `extra` more bytes fit on the stack.
    fn check_stack(out: &mut Buffer<Self::Jump>, extra: u32, overflow: Label);
    /// Before the frame is built: reads the word `distance` bytes below the stack pointer.
    fn probe_stack(out: &mut Buffer<Self::Jump>, distance: i32);
    /// Builds the frame from the registers as they were on entry, and changes none of them.
    fn build_frame(out: &mut Buffer<Self::Jump>, frame: FrameShape);
    /// Calls a [`Stub::Enter`], in place of `check_stack` and `build_frame`.
    fn call_enter(out: &mut Buffer<Self::Jump>, frame: FrameShape, enter: Stub);
    /// Takes the frame down before a tail call, and keeps the argument registers.
    fn drop_frame(out: &mut Buffer<Self::Jump>, frame: FrameShape);
    /// Takes the frame down, if it has a size, and returns so many words in core registers.
    fn ret(out: &mut Buffer<Self::Jump>, frame: FrameShape, result_words: u32);

    /// The start of [`Stub::Enter`], which builds what `call_enter` has left of the frame.
    fn enter_stub(out: &mut Buffer<Self::Jump>, frame: FrameShape);

    /// In a stub: drops the frame of its caller, which has changed no callee-saved register, as if
    /// that method had never been entered.
    fn abandon_frame(out: &mut Buffer<Self::Jump>, size: u32);

    /// The body of [`Thunk::Suspend`]: if the thread must suspend, it does so from a `SaveAll`
    /// frame, and restores every register. `roots` has a bit for each of up to three argument
    /// registers that the collector must see.
    fn suspend_stub(out: &mut Buffer<Self::Jump>, roots: u32, frames: RuntimeFrames);
    /// The body of a thunk that builds a `RefsAndArgs` frame, does
    /// [`preserved_calls`](crate::machine::preserved_calls), and restores the argument registers.
    fn preserving_stub(out: &mut Buffer<Self::Jump>, thunk: Thunk, frames: RuntimeFrames);

    /// The body of one of a boot OAT file's trampolines. It keeps every argument.
    fn trampoline(out: &mut Buffer<Self::Jump>, trampoline: Trampoline);
    /// The body of [`Thunk::SystemCall`].
    fn system_call_stub(out: &mut Buffer<Self::Jump>, number: u8);

    /// Puts what a C function has returned in the core result registers, extended from `width`.
    fn take_c_result(out: &mut Buffer<Self::Jump>, ty: Type, width: Width);
    /// Moves a float result from the core registers to where managed code expects it.
    fn give_float_result(out: &mut Buffer<Self::Jump>, ty: Type);
}
