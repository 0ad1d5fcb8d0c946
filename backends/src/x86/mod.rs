//! 32-bit x86 with SSE2.
//!
//! | Registers | Use |
//! |---|---|
//! | eax, ecx, edx, ebx | Caller-saved. eax has the callee's `Method*` and the others its first argument words |
//! | esi, edi, ebp | Callee-saved |
//! | xmm0 to xmm7 | Caller-saved. Floats are passed in core registers, but returned in xmm0 |
//! | fs | Its segment starts at the current thread |

mod abi;
mod branch;
mod emit;
mod encode;
mod inst;
mod select;
mod stubs;
#[cfg(test)]
mod tests;

use ir::Machine;

use self::branch::Jump;
use self::inst::{Compare, Inst};
pub use self::stubs::X86Stub;
use crate::Error;
use crate::machine::{Abi, InstSet, Processor};

const EAX: u8 = 0;
const ECX: u8 = 1;
const EDX: u8 = 2;
const EBX: u8 = 3;
const ESP: u8 = 4;
const EBP: u8 = 5;
const ESI: u8 = 6;
const EDI: u8 = 7;

#[derive(Clone, Debug, Default)]
pub(crate) struct X86;

impl InstSet for X86 {
    type Inst = Inst;
    type Compare = Compare;
    type Jump = Jump;
}

impl Processor for X86 {
    fn machine(features: &[String]) -> Result<Machine, Error> {
        match features.first() {
            Some(unknown) => Err(Error::UnknownFeature(Self::ISA.name(), unknown.clone())),
            None => Ok(Machine {
                isa: Self::ISA,
                divides: true,
                yields_remainder: true,
                converts_longs: true,
                steps_pointers: false,
                handles_faults: false,
                stack_margin: 0,
                text_classes: None,
            }),
        }
    }
}
