//! Instruction selection: from lowered IR to machine instructions on virtual registers.
//!
//! The [`Selector`] walks the blocks in order, and each block forwards. It selects control flow,
//! calls and checks itself, and hands everything else to the processor, which asks it for the
//! registers of operands ([`Selector::reg`]). That request is where two things happen lazily:
//!
//! - **Sinking.** A value with one use may be left unselected until that use. The user can then
//!   *fold* it, as `add r0, r1, r2, lsl #2` does a shift. If the user asks for its register
//!   instead, it is selected there and then. [`uses`] decides when that is safe.
//! - **Rematerialisation.** Constants and stack arguments have no place in the IR. They are made
//!   where they are needed, and shared only by uses that are close together ([`remat`]).
//!
//! An `i64` lives in two registers, so most functions here take a [`Word`] and not a value.

mod calls;
mod checks;
mod control;
mod remat;
mod selector;
mod uses;
mod values;

pub(crate) use self::remat::Derived;
pub(crate) use self::selector::{Selector, Tables};
pub(crate) use self::values::Word;
