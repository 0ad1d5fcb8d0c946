//! A processor's part in emission.

use art_abi::Entrypoint;
use art_abi::code::SHORT_JUMP_SIZE;
use ir::Type;
use regalloc2::PReg;

use super::{InstSet, Test};
use crate::Stub;
use crate::machine::{Buffer, Label};

/// Encodes the instructions that selection chose, and the few that the machine layer needs for
/// its own moves, branches and calls. Registers go by their hardware numbers.
///
/// `copy`, `load` and `store` must leave the condition flags alone, since the allocator may put a
/// move between the two halves of a 64-bit sum.
pub(crate) trait Emit: InstSet {
    /// What the address of any instruction must be a multiple of.
    const INSTRUCTION_ALIGNMENT: u32;
    /// How many bytes away a call of a [`Stub`] can reach.
    const CALL_REACH: u32;
    /// A call of a [`Stub`], before it is patched.
    const UNLINKED_CALL: &'static [u8];
    /// Likewise a jump, which has the same size.
    const UNLINKED_JUMP: &'static [u8];
    /// How many bytes of its caller's stack a routine without a frame can reach with the same
    /// instructions as the caller, and without disturbing its own return address.
    const OUTLINED_STACK_REACH: u32;

    /// Encodes a selected instruction.
    fn emit(out: &mut Buffer<Self::Jump>, inst: Self::Inst, regs: &Registers);
    /// Copies a register to another of its class.
    fn copy(out: &mut Buffer<Self::Jump>, to: PReg, from: PReg);
    /// Sets a core register. The flags may change.
    fn set(out: &mut Buffer<Self::Jump>, to: u8, constant: i32);
    /// Loads a core register, or a floating-point one with a value of type `ty`.
    fn load(out: &mut Buffer<Self::Jump>, to: PReg, ty: Type, from: Address);
    /// The reverse of `load`.
    fn store(out: &mut Buffer<Self::Jump>, from: PReg, ty: Type, to: Address);
    /// Sets a register to the stack pointer plus `offset`.
    fn stack_address(out: &mut Buffer<Self::Jump>, to: u8, offset: i32);
    /// Sets the stack pointer to a register plus a small `offset`. That register may change.
    fn set_stack(out: &mut Buffer<Self::Jump>, from: u8, offset: i32);
    /// Adds to the stack pointer.
    fn move_stack(out: &mut Buffer<Self::Jump>, bytes: i32);

    fn jump(out: &mut Buffer<Self::Jump>, to: Label);
    /// Goes to `to` if the test holds.
    fn branch(out: &mut Buffer<Self::Jump>, test: Test<Self::Compare>, regs: &Registers, to: Label);
    /// How far ahead, in bytes, a failed check's throw may be placed. Further away the branch
    /// would need a longer form, and it is smaller to branch over a throw that is in line.
    fn trap_reach(test: Test<Self::Compare>, regs: &[u8], hot: bool) -> u32;
    /// Jumps through `table` by the first register, or to `default`. The second is scratch.
    fn switch(out: &mut Buffer<Self::Jump>, regs: &[u8], table: Vec<Label>, default: Label);
    fn call(out: &mut Buffer<Self::Jump>, callee: Callee);
    /// Calls the function's own entry.
    fn call_label(out: &mut Buffer<Self::Jump>, entry: Label);
    /// Jumps to `callee`, which returns to our caller.
    fn tail_call(out: &mut Buffer<Self::Jump>, callee: Callee);
    /// Sets a register to the entry point of a stub, by a relocation.
    fn stub_address(out: &mut Buffer<Self::Jump>, to: u8, stub: Stub);
    /// Aims the relocation that starts `code` at the address `distance` bytes from its start.
    fn patch(code: &mut [u8], distance: i32);

    /// The shortest jump over the `gap` bytes that follow it, if that reaches.
    fn short_jump(gap: usize) -> Option<[u8; SHORT_JUMP_SIZE]>;
}

/// A word of memory, at an offset from something.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Address {
    /// From the stack pointer.
    Stack(i32),
    /// From the runtime's record of the current thread.
    Thread(i32),
    /// From a core register.
    Register(u8, i32),
}

impl Address {
    /// Where the thread's table holds the address of an entrypoint.
    pub fn of(entrypoint: Entrypoint) -> Self {
        Self::Thread(entrypoint.offset())
    }
}

/// Where a call, or a jump out of the function, goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    /// To a routine of the runtime. A processor may go to a faster one of its own instead.
    Entrypoint(Entrypoint),
    /// To the address that memory holds.
    Indirect(Address),
    /// To a routine in the same file, by a relocation.
    Stub(Stub),
}

/// Which way a value goes between a register and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Store,
    Load,
}

/// Whether an instruction that transfers control leaves a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    Jump,
    Call,
}

/// More than any instruction has.
const MAX_OPERANDS: usize = 12;

/// The numbers of the registers that an instruction's operands have been given, in order.
pub(crate) struct Registers {
    numbers: [u8; MAX_OPERANDS],
    count: usize,
    /// The stack offset of each operand that has no register.
    offsets: [i32; MAX_OPERANDS],
}

impl Registers {
    /// The number of an operand that has been left in its spill slot.
    pub const NONE: u8 = u8::MAX;

    pub fn of(numbers: &[u8]) -> Self {
        Self::new(numbers.iter().copied())
    }

    #[inline]
    pub fn new(given: impl ExactSizeIterator<Item = u8>) -> Self {
        let (mut numbers, count) = ([0; MAX_OPERANDS], given.len());
        numbers[..count].iter_mut().zip(given).for_each(|(number, given)| *number = given);
        Self { numbers, count, offsets: [0; MAX_OPERANDS] }
    }

    /// Records where on the stack an operand without a register is.
    pub fn spill(&mut self, position: usize, offset: i32) {
        self.offsets[position] = offset;
    }

    /// Where on the stack an operand is, if it has no register.
    pub fn spilled(&self, position: usize) -> Option<i32> {
        (self[position] == Self::NONE).then(|| self.offsets[position])
    }
}

impl std::ops::Deref for Registers {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.numbers[..self.count]
    }
}
