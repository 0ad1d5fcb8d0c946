//! Continuing compiled frames in the interpreter.

use super::{Frame, REFERENCE};
use crate::classes::MethodId;
use crate::fault::{Run, Stop};
use crate::vm::{Activation, Vm};

/// What a dex register holds.
pub enum Slot {
    Number(u32),
    Reference(u32),
}

/// A compiled frame that is in a call, as the interpreter would have it.
pub struct Rebuilt {
    pub method: MethodId,
    /// The pc of the call.
    pub pc: u32,
    pub sp: u32,
    pub slots: Vec<Slot>,
}

impl Vm<'_> {
    /// Runs `frames` to their ends, innermost first. The first one's call has returned `result`.
    pub fn resume(&mut self, frames: Vec<Rebuilt>, result: u64) -> Run<u64> {
        for &Rebuilt { method, pc, ref slots, .. } in frames.iter().rev() {
            self.activations.push(Activation::Interpreted { method, pc });
            self.interpreter.0.extend(slots.iter().map(|slot| match *slot {
                Slot::Number(bits) => u64::from(bits),
                Slot::Reference(object) => u64::from(object) | REFERENCE,
            }));
        }
        let mut outcome = Ok(result);
        for frame in frames {
            let base = self.interpreter.0.len() - frame.slots.len();
            self.sp = frame.sp;
            outcome = self.resume_frame(&frame, base, outcome);
            self.activations.pop();
            self.interpreter.0.truncate(base);
        }
        outcome
    }

    fn resume_frame(&mut self, rebuilt: &Rebuilt, base: usize, call: Run<u64>) -> Run<u64> {
        let Rebuilt { method, pc, .. } = *rebuilt;
        let code = self[method].code.expect("a compiled frame has bytecode");
        let (pc, result) = match call {
            Ok(result) => (pc + code.decode(pc).expect("the call has run").1, result),
            Err(Stop::Throw(exception)) => {
                let handler = self.find_handler(method, pc, exception)?;
                (handler.ok_or(Stop::Throw(exception))?, exception.into())
            }
            Err(fault) => return Err(fault),
        };
        self.run_frame(&mut Frame { method, code, base, pc, result })
    }
}
