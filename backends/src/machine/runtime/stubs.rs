//! The shared routines that cannot be written in IR, because they work on particular registers or
//! build a frame by hand. Here is the part of them that all processors have in common.

use art_abi::code::Code;
use art_abi::layout::array;
use art_abi::{Entrypoint, Trampoline};
use ir::{Cond, Thunk, Type};

use super::foreign;
use super::frame::declare;
use crate::machine::{Address, Buffer, Callee, Label, Processor, Registers, Test, core, outline};
use crate::{FrameShape, RuntimeFrames, Stub};

pub(crate) fn generate<P: Processor>(
    out: &mut Buffer<P::Jump>,
    stub: Stub,
    frames: RuntimeFrames,
    stack_margin: u32,
) -> Code<Stub> {
    out.reset(0);
    match stub {
        Stub::Enter { frame, setup, poll } => {
            P::enter_stub(out, frame);
            let (declared, locals) = (declare::<P>(frame), setup.nulls.into());
            let address = |register| P::RETURN_ADDRESS_BYTES + declared.slot(register, locals);
            let words = 1 + u16::from(frame.receiver)..=setup.last_stored_word.into();
            let homes = words.map(|word| (word, address(locals + word - 1)));
            fill_slots::<P>(out, homes, (0..locals).map(address));
            P::tail_call(out, Callee::Stub(Stub::CheckEntry { size: frame.size, poll }));
        }
        // A small frame fits in the stack's reserve, so it may come before its check.
        Stub::CheckEntry { size, poll } => {
            check_stack::<P>(out, stack_margin, poll.map(Stub::SuspendOnEntry), Some(size))
        }
        Stub::Thunk(Thunk::Suspend(holds_root)) => {
            P::suspend_stub(out, u32::from(holds_root) << P::CONVENTION.results[0], frames)
        }
        Stub::Thunk(Thunk::Poll) => resume::<P>(out, Some(Thunk::Suspend(false).into())),
        Stub::Thunk(Thunk::CheckStack(polls)) => {
            check_stack::<P>(out, stack_margin, polls.then_some(Thunk::Suspend(false).into()), None)
        }
        Stub::SuspendOnEntry(poll) => P::suspend_stub(out, poll.roots, frames),
        Stub::Thunk(Thunk::SystemCall(number)) => P::system_call_stub(out, number),
        Stub::Thunk(Thunk::CallC(count)) => foreign::call_c::<P>(out, count.into()),
        Stub::Thunk(Thunk::JumpThrough(count)) => foreign::jump_through::<P>(out, count.into()),
        Stub::Thunk(Thunk::LeaveNative) => foreign::leave_native::<P>(out),
        Stub::Thunk(Thunk::ThreadAddress) => foreign::thread_address::<P>(out),
        Stub::Thunk(Thunk::HookAddress(entrypoint)) => {
            foreign::address_of::<P>(out, Thunk::hook(entrypoint));
        }
        Stub::Thunk(thunk) => P::preserving_stub(out, thunk, frames),
        Stub::Outlined(routine) => outline::routine::<P>(out, routine),
        Stub::Isa(stub) => return stub.generate(),
        Stub::CheckNull(object) => {
            let test = Test { compare: P::compare_zero(), cond: Cond::Eq, ty: Type::I32 };
            return_unless::<P>(
                out,
                test,
                &[object],
                Thunk::Runtime(Entrypoint::ThrowNullPointer).into(),
            );
        }
        Stub::CheckBounds { index, length } => {
            let test = Test { compare: P::COMPARE_REGISTERS, cond: Cond::Uge, ty: Type::I32 };
            return_unless::<P>(out, test, &[index, length], Stub::ThrowBounds { index, length });
        }
        Stub::ThrowBounds { index, length } => {
            set_arguments::<P>(out, [index, length]);
            P::tail_call(out, Callee::Entrypoint(Entrypoint::ThrowArrayBounds));
        }
        Stub::ThrowElement { index, array } if P::CONVENTION.arguments[..2] != [index, array] => {
            set_arguments::<P>(out, [index, array]);
            let [index, array, ..] = P::CONVENTION.arguments;
            P::tail_call(out, Callee::Stub(Stub::ThrowElement { index, array }));
        }
        Stub::ThrowElement { array, .. } => {
            let null = out.label();
            branch_on_zero::<P>(out, Cond::Eq, array, null);
            P::load(out, core(array), Type::I32, Address::Register(array, array::LENGTH));
            P::tail_call(out, Callee::Entrypoint(Entrypoint::ThrowArrayBounds));
            out.bind(null);
            P::tail_call(out, Callee::Entrypoint(Entrypoint::ThrowNullPointer));
        }
    }
    out.finish(P::INSTRUCTION_ALIGNMENT)
}

pub(crate) fn trampoline<P: Processor>(trampoline: Trampoline) -> Vec<u8> {
    let mut out = Buffer::default();
    out.reset(0);
    P::trampoline(&mut out, trampoline);
    out.finish(P::INSTRUCTION_ALIGNMENT).bytes
}

/// Ends a prologue: stores each argument word at its offset from the stack pointer, and null at
/// the others.
pub(crate) fn fill_slots<P: Processor>(
    out: &mut Buffer<P::Jump>,
    arguments: impl Iterator<Item = (u16, i32)>,
    nulls: impl Iterator<Item = i32>,
) {
    let registers = P::CONVENTION.arguments;
    for (word, offset) in arguments {
        P::store(out, core(registers[usize::from(word)]), Type::I32, Address::Stack(offset));
    }
    // A method that has such slots reads its `Method*` from the frame, so that register is free.
    let null = registers[0];
    for (index, offset) in nulls.enumerate() {
        if index == 0 {
            P::set(out, null, 0);
        }
        P::store(out, core(null), Type::Ref, Address::Stack(offset));
    }
}

/// Throws if the stack is nearly full, and otherwise [resumes](resume). A method that is just being
/// entered first loses its `new_frame`, of this size, so that the throw is on behalf of its caller.
fn check_stack<P: Processor>(
    out: &mut Buffer<P::Jump>,
    margin: u32,
    suspend: Option<Stub>,
    new_frame: Option<u32>,
) {
    let overflow = out.label();
    P::check_stack(out, margin, overflow);
    resume::<P>(out, suspend);
    out.bind(overflow);
    if let Some(size) = new_frame {
        P::abandon_frame(out, size);
    }
    P::tail_call(out, Callee::Entrypoint(Entrypoint::ThrowStackOverflow));
}

/// Returns to the method, through a poll if there is a stub to `suspend` by.
fn resume<P: Processor>(out: &mut Buffer<P::Jump>, suspend: Option<Stub>) {
    let Some(suspend) = suspend else { return P::ret(out, FrameShape::default(), 0) };
    let slow = out.label();
    P::poll(out, slow);
    P::ret(out, FrameShape::default(), 0);
    out.bind(slow);
    P::tail_call(out, Callee::Stub(suspend));
}

/// Returns, or else goes to `throw` if the test holds.
fn return_unless<P: Processor>(
    out: &mut Buffer<P::Jump>,
    test: Test<P::Compare>,
    regs: &[u8],
    throw: Stub,
) {
    let failed = out.label();
    P::branch(out, test, &Registers::of(regs), failed);
    P::ret(out, FrameShape::default(), 0);
    out.bind(failed);
    P::tail_call(out, Callee::Stub(throw));
}

pub(super) fn branch_on_zero<P: Processor>(
    out: &mut Buffer<P::Jump>,
    cond: Cond,
    reg: u8,
    to: Label,
) {
    let compare = P::compare_zero();
    P::branch(out, Test { compare, cond, ty: Type::I32 }, &Registers::of(&[reg]), to);
}

pub(super) fn copy<P: Processor>(out: &mut Buffer<P::Jump>, to: u8, from: u8) {
    if to != from {
        P::copy(out, core(to), core(from));
    }
}

/// Moves two registers to the first two argument registers at once. The third may change.
fn set_arguments<P: Processor>(out: &mut Buffer<P::Jump>, [first, second]: [u8; 2]) {
    let [a0, a1, a2, _] = P::CONVENTION.arguments;
    // As pairs of a destination and a source. Only a swap needs the third register.
    let moves: &[(u8, u8)] = match (first == a1, second == a0) {
        (true, true) => &[(a2, second), (a0, first), (a1, a2)],
        (false, true) => &[(a1, second), (a0, first)],
        _ => &[(a0, first), (a1, second)],
    };
    moves.iter().for_each(|&(to, from)| copy::<P>(out, to, from));
}

/// Makes the calls of a preserving thunk, from its runtime frame of `size` bytes. The word at
/// `spare` is free.
pub(crate) fn preserved_calls<P: Processor>(
    out: &mut Buffer<P::Jump>,
    thunk: Thunk,
    size: i32,
    spare: Address,
) {
    let [a0, a1, a2, _] = P::CONVENTION.arguments;
    // The caller's `Method*` is just above this frame.
    let referrer =
        |out: &mut Buffer<P::Jump>, to| P::load(out, core(to), Type::Ref, Address::Stack(size));
    let last = match thunk {
        Thunk::Preserving(Entrypoint::ResolveString) => {
            copy::<P>(out, a1, a0);
            referrer(out, a0);
            Entrypoint::ResolveString
        }
        Thunk::Preserving(
            last @ (Entrypoint::CheckCast
            | Entrypoint::InstanceofNonTrivial
            | Entrypoint::CanPutArrayElement),
        ) => {
            copy::<P>(out, a1, P::LIGHT_CALL_REGISTERS[1]);
            last
        }
        Thunk::Preserving(last) => {
            referrer(out, a1);
            last
        }
        Thunk::ResolveThenTest(throws) => {
            P::store(out, core(P::LIGHT_CALL_REGISTERS[1]), Type::Ref, spare);
            referrer(out, a1);
            P::call(out, Callee::Entrypoint(Entrypoint::InitializeType));
            // The two entrypoints take their classes in opposite orders.
            if throws {
                copy::<P>(out, a1, a0);
            }
            P::load(out, core(if throws { a0 } else { a1 }), Type::Ref, spare);
            if throws { Entrypoint::CheckCast } else { Entrypoint::InstanceofNonTrivial }
        }
        Thunk::ResolveThenInitialize(vets) => {
            // The spare word keeps the index across the first call, and the class across the second.
            P::store(out, core(a0), Type::I32, spare);
            referrer(out, a1);
            P::call(out, Callee::Entrypoint(Entrypoint::InitializeType));
            copy::<P>(out, a2, a0);
            P::load(out, core(a0), Type::I32, spare);
            P::store(out, core(a2), Type::Ref, spare);
            referrer(out, a1);
            P::call(out, Callee::Stub(Stub::Thunk(Thunk::RunInitializer(vets))));
            return P::load(out, core(a0), Type::Ref, spare);
        }
        _ => unreachable!("{thunk} has a body in IR"),
    };
    P::call(out, Callee::Entrypoint(last));
}
