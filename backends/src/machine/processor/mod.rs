//! What a processor supplies to the machine layer.
//!
//! It is split as in Cranelift: [`Select`] chooses instructions, [`Emit`] encodes them, and [`Abi`]
//! knows the registers and the frames. [`InstSet`] names the types that the three share.

mod abi;
mod emit;
mod select;

use std::fmt::Debug;

use ir::Machine;

pub(crate) use self::abi::Abi;
pub(crate) use self::emit::{Access, Address, Callee, Emit, Registers, Transfer};
pub(crate) use self::select::{CompareLength, OpClass, Operands, Select, Test};
use super::Relax;
use crate::Error;

/// A processor's instructions.
///
/// An instruction holds no registers. The machine layer keeps its operands in a list, which is
/// what the allocator works on, and gives [`Emit`] their registers in the same order.
pub(crate) trait InstSet: Clone + Debug + Default + Sized + 'static {
    /// An instruction that selection chooses.
    type Inst: Copy + Debug + PartialEq;
    /// A way to set the condition flags.
    type Compare: Copy + Debug;
    /// A branch whose length depends on where its target is.
    type Jump: Relax + Send + Sync;
}

/// A whole backend.
pub(crate) trait Processor: Select + Emit + Abi {
    /// What lowering must know of the processor, given the names of its optional features.
    fn machine(features: &[String]) -> Result<Machine, Error>;
}
