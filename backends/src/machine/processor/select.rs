//! A processor's part in instruction selection.

use ir::{Cond, Function, Op, Type, Value};
use regalloc2::{Operand, VReg};
use smallvec::SmallVec;

use super::InstSet;
use crate::machine::Selector;

/// The operands of one instruction.
pub(crate) type Operands = SmallVec<Operand, 6>;

/// Makes a comparison of the length of the array in the first operand with a constant index, or
/// with the second operand if there is no constant.
pub(crate) type CompareLength<C> = fn(index: Option<i32>) -> C;

/// Chooses instructions for arithmetic, memory accesses and comparisons. The machine layer selects
/// control flow, calls, checks and frame accesses itself.
pub(crate) trait Select: InstSet {
    /// How many core and floating-point registers a loop may spend on constants and addresses that
    /// are made once before it.
    const LOOP_REGISTERS: [u8; 2];
    /// A comparison of two core registers.
    const COMPARE_REGISTERS: Self::Compare;
    /// For a processor whose comparisons can read memory, and so spill slots too: how a bounds
    /// check compares with an array's length without loading it.
    const COMPARE_LENGTH_IN_MEMORY: Option<CompareLength<Self::Compare>> = None;

    /// Whether a value with one use should be sunk to it, in case that instruction can fold it in.
    fn may_sink(func: &Function, value: Value) -> bool;
    /// Selects an instruction that is neither control flow, a call, a check nor a frame access.
    fn select(s: &mut Selector<'_, Self>, inst: Value, class: OpClass);
    /// Selects the making of a constant. For an `i64`, each word is an `i32` of its own.
    fn select_constant(s: &mut Selector<'_, Self>, ty: Type, bits: i64, result: VReg);
    /// Selects a comparison, whose operands go first in the instruction that tests it.
    fn select_test(
        s: &mut Selector<'_, Self>,
        cond: Cond,
        operands: [Value; 2],
    ) -> (Test<Self::Compare>, Operands);
    /// A comparison of a core register with a constant, if one instruction can make it.
    fn compare_constant(constant: i32) -> Option<Self::Compare>;
    /// A comparison of a core register with zero.
    fn compare_zero() -> Self::Compare {
        Self::compare_constant(0).expect("every processor compares with zero")
    }
}

/// A comparison of an instruction's first operands, and the outcome that is tested for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The group that an operation belongs to. A backend has a function for each.
#[derive(Clone, Copy, Debug)]
pub(crate) enum OpClass {
    /// An [`ir::Op::Select`].
    Select(Cond),
    /// Anything but arithmetic.
    Memory,
    /// Arithmetic from or to a float.
    Float,
    /// Other arithmetic that yields an `i64`.
    Long,
    /// The remaining arithmetic.
    Integer,
}

impl OpClass {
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
