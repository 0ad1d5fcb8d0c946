//! What a method trace and a debugger do to compiled code.
//!
//! As in the runtime, each method's code pointer then leads to an entry stub, which replaces the
//! return address with that of an exit stub. For a debugger, the exit stub rebuilds the compiled
//! frames above it for the interpreter. The runtime would then interpret for good. Here the
//! interpreter goes on calling compiled code, so that one run rebuilds frames at many places.

use std::rc::Rc;

use frontend_dex::ssa::{FrameTypes, RegisterType};
use frontend_dex::verify::Verifier;
use rustc_hash::FxHashMap;

use super::{Call, Frame};
use crate::Tool;
use crate::classes::MethodId;
use crate::cpu::{ENTRY_STUB, EXIT_STUB, RETURN_TRAP, Registers};
use crate::fault::{Check, Run};
use crate::heap::State;
use crate::interpreter::arithmetic::wide;
use crate::interpreter::{Rebuilt, Slot};
use crate::vm::Vm;

/// What a register holds that the runtime's verifier has no type for.
const UNDEFINED: u32 = 0xebad_de09;
/// The numbers of returns between one rebuilding and the next, which are used in turn.
const INTERVALS: [u32; 7] = [1, 3, 2, 7, 4, 23, 11];

/// A call whose return address the entry stub has replaced.
#[derive(Clone, Copy)]
struct Entered {
    method: MethodId,
    return_address: u32,
}

#[derive(Default)]
pub struct Instrumentation {
    /// The latest such call from each stack pointer.
    calls: FxHashMap<u32, Entered>,
    types: FxHashMap<usize, Rc<FrameTypes>>,
    returns_since_rebuilding: u32,
    pub rebuildings: u64,
}

impl Vm<'_> {
    /// What a method's code pointer holds once its class is initialised, given its real code.
    pub fn code_pointer(&self, code: u32) -> u32 {
        if self.options.tool.is_some() { ENTRY_STUB } else { code }
    }

    /// The entry stub. Gives the code to go on to.
    pub(super) fn enter_method(&mut self, registers: &mut Registers) -> Run<u32> {
        let method = self.method_from(registers.core[0])?;
        let return_address = std::mem::replace(&mut registers.pc, EXIT_STUB);
        self.instrumentation.calls.insert(registers.sp, Entered { method, return_address });
        Ok(self[method].entry())
    }

    /// The real return address of a call from the frame at `sp`.
    pub(super) fn return_address(&self, found: u32, sp: u32) -> u32 {
        let entered = self.instrumentation.calls.get(&sp).filter(|_| found == EXIT_STUB);
        entered.map_or(found, |entered| entered.return_address)
    }

    /// The exit stub. Gives the registers to go on with.
    pub(super) fn leave_method(&mut self, call: Call) -> Run<Registers> {
        let Some(&entered) = self.instrumentation.calls.get(&call.registers.sp) else {
            return Err(Check::Frame.fails("the stack pointer differs on return"));
        };
        let result = self.result_of(entered.method, &call.registers)?;
        let mut registers = Registers { pc: entered.return_address, ..call.registers };
        if self.options.tool == Some(Tool::Debugger) && registers.pc != RETURN_TRAP {
            let call = Call { registers, ..call };
            let caller = self.frames(&call).next().expect("the caller is compiled")?;
            self.rebuild(&caller)?;
            if self.is_time_to_rebuild() {
                let frames = self.frames(&call).collect::<Run<Vec<_>>>()?;
                let frames = frames.iter().map(|frame| self.rebuild(frame)).collect::<Run<_>>()?;
                let result = self.resume(frames, result)?;
                registers = call.entry;
                self.set_result(&mut registers, result);
                return Ok(registers);
            }
        }
        self.set_result(&mut registers, result);
        Ok(registers)
    }

    /// Leaves nothing in the caller-saved registers but `result`, wherever its type would put it.
    fn set_result(&self, registers: &mut Registers, result: u64) {
        self.clobber(registers);
        let [low, high] = self.isa().convention().results.map(usize::from);
        (registers.core[low], registers.core[high]) = (result as u32, (result >> 32) as u32);
        registers.fp[0] = wide(registers.core[low], registers.core[high]);
    }

    fn is_time_to_rebuild(&mut self) -> bool {
        let this = &mut self.instrumentation;
        this.returns_since_rebuilding += 1;
        let is_due =
            this.returns_since_rebuilding == INTERVALS[this.rebuildings as usize % INTERVALS.len()];
        if is_due {
            this.returns_since_rebuilding = 0;
            this.rebuildings += 1;
        }
        is_due
    }

    /// Reads a frame as the runtime does, and checks what would become roots.
    fn rebuild(&mut self, frame: &Frame) -> Run<Rebuilt> {
        let types = self.frame_types(frame.method)?;
        let Some(registers) = types.at(frame.dex_pc) else {
            let detail = "a call of a method is not mapped to an invoke";
            return Err(self.frame_fault(frame, Check::Debugger, detail));
        };
        let mut slots = Vec::with_capacity(registers.len());
        for (vreg, register) in (0..).zip(registers) {
            slots.push(match register.ty {
                RegisterType::Undefined => Slot::Number(UNDEFINED),
                RegisterType::Constant(_, bits) => Slot::Number(bits as u32),
                RegisterType::Number(_) => Slot::Number(self.vreg(frame, vreg)?),
                RegisterType::Reference(_) => {
                    let object = self.vreg(frame, vreg)?;
                    if object != 0 && self.heap.state(object) == State::Nothing {
                        let detail = format!("v{vreg} holds {object:#x}, which is no live object");
                        return Err(self.frame_fault(frame, Check::Debugger, detail));
                    }
                    Slot::Reference(object)
                }
            });
        }
        Ok(Rebuilt { method: frame.method, pc: frame.dex_pc, sp: frame.registers.sp, slots })
    }

    fn frame_types(&mut self, id: MethodId) -> Run<Rc<FrameTypes>> {
        if let Some(types) = self.instrumentation.types.get(&id.0) {
            return Ok(types.clone());
        }
        let method = &self[id];
        let class = self.world.class(self[method.class].linked).expect("the class is defined");
        let linked = class.methods.iter().find(|linked| linked.idx == method.dex_index);
        let mut verifier = Verifier::new();
        verifier.verify(&self.world, linked.expect("a class lists its methods"));
        let analysis = verifier.analysis().map_err(|failure| Check::Load.fails(failure))?;
        let code = method.code.expect("a compiled frame has bytecode");
        let types = FrameTypes::new(analysis, &code, method.shorty, method.flags.is_static());
        let types = Rc::new(types.map_err(|error| Check::Load.fails(error))?);
        self.instrumentation.types.insert(id.0, types.clone());
        Ok(types)
    }
}
