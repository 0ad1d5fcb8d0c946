//! What a backend supplies.

use std::fmt::Debug;

use art_abi::{Convention, Isa};
use ir::{Cond, Function, Machine, Op, Type, Value, Width};
use regalloc2::{Operand, PReg, RegClass, VReg};
use smallvec::SmallVec;

use super::{Buffer, Label, Mask, Relax, Selector};
use crate::{Error, FrameShape, RuntimeFrames, Stub};

pub(crate) const fn core(number: u8) -> PReg {
    PReg::new(number as usize, RegClass::Int)
}

pub(crate) const fn float(number: u8) -> PReg {
    PReg::new(number as usize, RegClass::Float)
}

/// More than any instruction has.
const MAX_OPERANDS: usize = 12;

pub(crate) type Operands = SmallVec<[Operand; 6]>;

/// The numbers of the registers that an instruction's operands have been given.
pub(crate) struct Registers {
    numbers: [u8; MAX_OPERANDS],
    count: usize,
    /// The stack offset of each operand that has no register.
    offsets: [i32; MAX_OPERANDS],
}

impl Registers {
    /// The number of an operand that may stay in its spill slot, and has.
    pub(super) const NONE: u8 = u8::MAX;

    pub fn of(numbers: &[u8]) -> Self {
        Self::new(numbers.iter().copied())
    }

    #[inline]
    pub(super) fn new(given: impl ExactSizeIterator<Item = u8>) -> Self {
        let (mut numbers, count) = ([0; MAX_OPERANDS], given.len());
        numbers[..count].iter_mut().zip(given).for_each(|(number, given)| *number = given);
        Self { numbers, count, offsets: [0; MAX_OPERANDS] }
    }

    pub(super) fn spill(&mut self, position: usize, offset: i32) {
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

/// A comparison of an instruction's first operands, and the outcome that counts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Test<C> {
    pub compare: C,
    pub cond: Cond,
    pub ty: Type,
}

impl<C> Test<C> {
    pub fn negated(self) -> Self {
        Self { cond: self.cond.negated(self.ty), ..self }
    }
}

/// What kind of instruction a backend is to select.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Family {
    /// An [`ir::Op::Select`].
    Select(Cond),
    /// Anything but arithmetic.
    Memory,
    /// Arithmetic from or to a float.
    Float,
    /// Other arithmetic that yields an `i64`.
    Long,
    Integer,
}

impl Family {
    pub fn of(func: &Function, inst: Value) -> Self {
        let from_float = || func.args(inst).first().is_some_and(|&arg| func[arg].ty.is_float());
        match func[inst].op {
            Op::Select(cond) => Self::Select(cond),
            op if !op.is_arithmetic() => Self::Memory,
            _ if func[inst].ty.is_float() || from_float() => Self::Float,
            _ if func[inst].ty == Type::I64 => Self::Long,
            _ => Self::Integer,
        }
    }
}

/// A word of memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Address {
    Stack(i32),
    Thread(i32),
    Register(u8, i32),
}

/// Where a call or a jump out of the function goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    /// To the address that memory holds.
    Indirect(Address),
    Stub(Stub),
}

/// A processor. An instruction's registers are not part of it: they come, in the order of its
/// operands, as `regs`. Moves and frame accesses must leave the condition flags alone, since the
/// allocator may put them between the halves of a 64-bit operation.
pub(crate) trait Processor: Debug + Default + Sized + 'static {
    /// An instruction that `select` chooses.
    type Inst: Copy + Debug;
    /// A way to set the condition flags.
    type Compare: Copy + Debug;
    /// A branch whose length depends on where its target is.
    type Jump: Relax;

    const ISA: Isa;
    const CONVENTION: &'static Convention = Self::ISA.convention();
    /// The allocatable registers that calls lose, best first.
    const CALLER_SAVED: Mask;
    /// Those of them that are no better than a callee-saved one.
    const AWKWARD: Mask;
    /// The callee-saved core registers, best first.
    const CALLEE_SAVED: &'static [u8];
    /// The callee-saved floating-point registers.
    const CALLEE_SAVED_FLOATS: std::ops::Range<u8>;
    /// The registers of [`ir::Linkage::Light`], the first of which is the first result register.
    const LIGHT: [u8; 2];
    /// How many core and floating-point registers a loop may spend on values that are cheap to
    /// make again.
    const LOOP_REGISTERS: [u8; 2];
    /// Whether a poll is exact only with a scratch register.
    const POLL_NEEDS_SCRATCH: bool;
    /// How many bytes a call pushes.
    const RETURN_ADDRESS_BYTES: i32;
    /// What an entry point must be a multiple of.
    const CODE_ALIGNMENT: u32;
    /// How far a call reaches.
    const CALL_REACH: u32;
    /// Whether a hot method gains enough from doing the work of [`Stub::Leave`] itself.
    const POLLS_RETURNS_IN_PLACE: bool;
    /// A comparison of two core registers.
    const COMPARE_REGISTERS: Self::Compare;

    fn machine(features: &[String]) -> Result<Machine, Error>;

    /// Whether a value that has one use should wait for it, to become part of that instruction.
    fn may_fold(func: &Function, value: Value) -> bool;
    /// Selects an instruction that is neither control flow, a call, a check nor a frame access.
    fn select(s: &mut Selector<'_, Self>, inst: Value, family: Family);
    /// Selects the making of a constant. For an `i64`, each word is an `i32` of its own.
    fn select_constant(s: &mut Selector<'_, Self>, ty: Type, bits: i64, result: VReg);
    /// Selects a comparison, whose operands go first in the instruction that tests it.
    fn select_test(
        s: &mut Selector<'_, Self>,
        cond: Cond,
        operands: [Value; 2],
    ) -> (Test<Self::Compare>, Operands);
    /// A comparison of a core register with a constant, if there is one.
    fn compare_constant(constant: i32) -> Option<Self::Compare>;
    /// A comparison of an array's length, in memory, with a constant or else a second register, if
    /// there is one. Such a processor also compares with spill slots.
    fn compare_length(_index: Option<i32>) -> Option<Self::Compare> {
        None
    }

    fn emit(out: &mut Buffer<Self::Jump>, inst: Self::Inst, regs: &Registers);
    fn copy(out: &mut Buffer<Self::Jump>, to: PReg, from: PReg);
    /// Sets a core register. The flags may change.
    fn set(out: &mut Buffer<Self::Jump>, to: u8, constant: i32);
    /// Loads a core register, or a floating-point one with a value of type `ty`.
    fn load(out: &mut Buffer<Self::Jump>, to: PReg, ty: Type, from: Address);
    fn store(out: &mut Buffer<Self::Jump>, from: PReg, ty: Type, to: Address);
    /// Sets a register to the current thread's address.
    fn thread_address(out: &mut Buffer<Self::Jump>, to: u8) {
        Self::load(out, core(to), Type::I32, Address::Thread(art_abi::layout::thread::SELF));
    }
    fn stack_address(out: &mut Buffer<Self::Jump>, to: u8, offset: i32);
    fn move_stack(out: &mut Buffer<Self::Jump>, bytes: i32);

    fn jump(out: &mut Buffer<Self::Jump>, to: Label);
    fn branch(out: &mut Buffer<Self::Jump>, test: Test<Self::Compare>, regs: &Registers, to: Label);
    /// Up to how many bytes ahead branching to a throw beats branching over one.
    fn trap_reach(test: Test<Self::Compare>, regs: &[u8], hot: bool) -> u32;
    /// Jumps through `table` by the first register, or to `default`. The second is scratch.
    fn switch(out: &mut Buffer<Self::Jump>, regs: &[u8], table: Vec<Label>, default: Label);
    fn call(out: &mut Buffer<Self::Jump>, callee: Callee);
    /// Calls the function's own entry.
    fn call_label(out: &mut Buffer<Self::Jump>, entry: Label);
    fn tail_call(out: &mut Buffer<Self::Jump>, callee: Callee);
    /// Aims the relocation that starts `code`.
    fn patch(code: &mut [u8], distance: i32);

    /// Goes to `slow` if the thread may have to suspend. Given a scratch register, it does so
    /// whenever the thread must.
    fn poll(out: &mut Buffer<Self::Jump>, scratch: Option<u8>, slow: Label);
    /// Before the frame is built: goes to `overflow` unless `extra` more bytes fit on the stack.
    fn check_stack(out: &mut Buffer<Self::Jump>, extra: u32, overflow: Label);
    /// Before the frame is built: reads the word `distance` bytes below the stack pointer.
    fn probe_stack(out: &mut Buffer<Self::Jump>, distance: i32);
    fn build_frame(out: &mut Buffer<Self::Jump>, frame: FrameShape);
    /// Does `check_stack` and `build_frame` by a call of [`Stub::Enter`].
    fn call_enter(out: &mut Buffer<Self::Jump>, frame: FrameShape);
    /// Takes the frame down and keeps the first `live` argument or result registers. Then returns,
    /// or else leaves all as a `tail_call` needs it.
    fn drop_frame(out: &mut Buffer<Self::Jump>, frame: FrameShape, live: u32, returns: bool);

    /// The body of [`Stub::Enter`].
    fn enter_stub(out: &mut Buffer<Self::Jump>, frame: FrameShape);
    /// The body of [`Stub::Leave`].
    fn leave_stub(out: &mut Buffer<Self::Jump>, frame: FrameShape, root: bool);
    /// The body of [`ir::Thunk::Suspend`].
    fn suspend_stub(out: &mut Buffer<Self::Jump>, root: bool, frames: RuntimeFrames);
    /// The body of a thunk that builds a `RefsAndArgs` frame, does
    /// [`preserved_calls`](super::preserved_calls), and restores the argument registers.
    fn preserving_stub(out: &mut Buffer<Self::Jump>, thunk: ir::Thunk, frames: RuntimeFrames);

    /// A stub that does an entrypoint's work faster, if there is one.
    fn stand_in(_slot: art_abi::Entrypoint) -> Option<Stub> {
        None
    }
    /// The body of a stub that only this processor's code asks for.
    fn own_stub(_out: &mut Buffer<Self::Jump>, stub: Stub) {
        unreachable!("no code asks for {stub}")
    }

    /// Puts what a C function has returned in the core result registers, extended from `width`.
    fn take_c_result(out: &mut Buffer<Self::Jump>, ty: Type, width: Width);
    /// Moves a float result from the core registers to where managed code expects it.
    fn give_float_result(out: &mut Buffer<Self::Jump>, ty: Type);
}
