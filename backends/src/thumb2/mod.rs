//! ARMv7 in Thumb state, with VFP.
//!
//! | Registers | Use |
//! |---|---|
//! | r0 to r3, r12 | Caller-saved. r0 has the callee's `Method*` and r1 to r3 its first argument words |
//! | r4 | Counts down to the next poll |
//! | r5 to r8, r10, r11 | Callee-saved |
//! | r9 | The current thread |
//! | lr | Scratch wherever there is a frame, so the allocator never has it |
//! | d0 to d7; d8 to d15 | Caller-saved; callee-saved. A `float` takes the even half of one |

mod abi;
mod branch;
mod emit;
mod encode;
mod inst;
mod select;
#[cfg(test)]
mod tests;

use ir::{Machine, Type};

use self::branch::Jump;
use self::inst::{Compare, Inst, Precision};
use crate::Error;
use crate::machine::{Abi, InstSet, Processor};

/// Counts down to the next poll, as in the stock compiler's code.
const COUNTDOWN: u8 = 4;
const THREAD: u8 = 9;
const IP: u8 = 12;
const SP: u8 = 13;
const LR: u8 = 14;
const PC: u8 = 15;

#[derive(Clone, Debug, Default)]
pub(crate) struct Thumb2;

fn precision(ty: Type) -> Precision {
    if ty.words() == 2 { Precision::Double } else { Precision::Single }
}

impl InstSet for Thumb2 {
    type Inst = Inst;
    type Compare = Compare;
    type Jump = Jump;
}

impl Processor for Thumb2 {
    fn machine(features: &[String]) -> Result<Machine, Error> {
        match features.iter().find(|&feature| feature != "div") {
            Some(unknown) => Err(Error::UnknownFeature(Self::ISA.name(), unknown.clone())),
            None => Ok(Machine {
                isa: Self::ISA,
                divides: !features.is_empty(),
                yields_remainder: false,
                converts_longs: false,
                steps_pointers: true,
                handles_faults: false,
                stack_margin: 0,
                text_classes: None,
            }),
        }
    }
}
