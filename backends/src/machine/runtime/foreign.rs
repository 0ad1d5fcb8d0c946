//! The stubs through which thunks reach code that is not managed, and it reaches them.

use ir::{Thunk, Type};

use crate::FrameShape;
use crate::machine::{Address, Buffer, Callee, Processor, core};

/// Room for four C arguments, such that the stack stays a multiple of 16 past a return address.
const C_ARGUMENT_AREA: i32 = 32;

/// The body of [`Thunk::CallC`]. C preserves every register that managed code does.
pub(super) fn call_c<P: Processor>(out: &mut Buffer<P::Jump>, count: usize) {
    let registers = P::CONVENTION.arguments;
    let on_stack = count > P::CONVENTION.c_argument_registers;
    let area = if on_stack { C_ARGUMENT_AREA - P::RETURN_ADDRESS_BYTES } else { 0 };
    if on_stack {
        P::move_stack(out, -area);
        for (offset, &register) in (0..).step_by(4).zip(&registers[..count]) {
            P::store(out, core(register), Type::I32, Address::Stack(offset));
        }
    }
    let pointer = registers.get(count).copied().unwrap_or_else(|| {
        let (scratch, home) = (P::LIGHT_CALL_REGISTERS[1], 4 * count as i32);
        let home = Address::Stack(area + P::RETURN_ADDRESS_BYTES + home);
        P::load(out, core(scratch), Type::I32, home);
        scratch
    });
    let function = Callee::Indirect(Address::Register(pointer, 0));
    if on_stack {
        P::call(out, function);
        P::move_stack(out, area);
        return_word::<P>(out);
    } else {
        P::tail_call(out, function);
    }
}

/// The body of [`Thunk::JumpThrough`].
pub(super) fn jump_through<P: Processor>(out: &mut Buffer<P::Jump>, count: usize) {
    let pointer = P::CONVENTION.arguments[count];
    P::tail_call(out, Callee::Indirect(Address::Register(pointer, 0)));
}

/// The body of [`Thunk::LeaveNative`]. Every JNI stub saves all the callee-saved core registers, and
/// no others, at the end of its frame.
pub(super) fn leave_native<P: Processor>(out: &mut Buffer<P::Jump>) {
    let [_, end, ..] = P::CONVENTION.arguments;
    let saved = FrameShape { core: P::CONVENTION.callee_saved, ..FrameShape::default() };
    let size = 4 * saved.saved_words();
    P::set_stack(out, end, -(size as i32));
    P::ret(out, FrameShape { size, ..saved }, 1);
}

/// The body of [`Thunk::ThreadAddress`].
pub(super) fn thread_address<P: Processor>(out: &mut Buffer<P::Jump>) {
    P::thread_address(out, P::CONVENTION.results[0]);
    return_word::<P>(out);
}

/// The body of [`Thunk::HookAddress`].
pub(super) fn address_of<P: Processor>(out: &mut Buffer<P::Jump>, thunk: Thunk) {
    P::stub_address(out, P::CONVENTION.results[0], thunk.into());
    return_word::<P>(out);
}

fn return_word<P: Processor>(out: &mut Buffer<P::Jump>) {
    P::ret(out, FrameShape::default(), 1);
}
