//! The machine layer: everything in code generation that processors have in common.
//!
//! [`Generator`] takes a lowered function through these steps, in order:
//!
//! | Module | Step |
//! |---|---|
//! | [`select`] | Walks the IR, and has the processor choose instructions on virtual registers ([`vcode`]) |
//! | [`allocate`] | Gives each operand a register or a spill slot, and adds moves ([`allocated`]) |
//! | [`runtime`] | Finds the collector's roots, and lays out the frame as the runtime requires |
//! | [`layout`] | Orders the blocks |
//! | [`emit`] | Has the processor encode each instruction into a [`buffer`], which relaxes branches |
//!
//! Once a whole file is compiled, [`outline`] shares what its methods repeat.
//!
//! A processor supplies the traits of [`processor`]. Nothing here names a particular one.

mod allocate;
mod allocated;
mod buffer;
mod emit;
mod generator;
mod layout;
mod limits;
mod listing;
#[cfg(test)]
pub(crate) mod oracle;
mod outline;
mod processor;
mod registers;
mod runtime;
mod select;
mod vcode;

pub(crate) use self::buffer::{Buffer, JumpTable, Label, Relax};
pub(crate) use self::generator::Generator;
pub use self::limits::Limit;
pub use self::outline::{Drafts, Outliner};
pub(crate) use self::processor::{
    Abi, Access, Address, Callee, CompareLength, Emit, InstSet, OpClass, Operands, Processor,
    Registers, Select, Test, Transfer,
};
pub(crate) use self::registers::{Allocation, RegSet, core, float};
pub use self::runtime::jni::NativeMethod;
pub(crate) use self::runtime::stubs::{preserved_calls, trampoline};
pub(crate) use self::select::{Derived, Selector, Word};
