//! Stands in for the library in `preload/`, which turns the faults of a stamped file into throws.

use art_abi::Entrypoint;
use art_abi::fault::{BARE_FRAME, FRAMED_BIAS, FRAMELESS_BIAS, PROBE_DISTANCE};

use super::Code;
use crate::cpu::Registers;
use crate::memory::{APP_OAT, JUNK, STACK};
use crate::vm::Vm;

impl<'a> Vm<'a> {
    /// If a trap stands for a check, makes `registers` those of a call, and gives the entrypoint.
    /// The emulator does not tell which address faulted, so this goes by the pc and the registers.
    pub(super) fn implicit_throw(&mut self, registers: &mut Registers) -> Option<Entrypoint> {
        let Registers { core, sp, pc, .. } = *registers;
        if !self.is_stamped || !APP_OAT.contains(&pc) {
            return None;
        }
        let pc = pc + self.isa().convention().entry_bias;
        let holds_pc = |code: &Code| pc.wrapping_sub(code.entry) < code.size;
        let throws_at = |method, bias| {
            let code = self.code_of(method).filter(|code| holds_pc(code) && core.contains(&0));
            code.is_some_and(|code| code.safepoints.contains_key(&(pc + bias - code.entry)))
        };
        if throws_at(self.memory.get(sp, 0), FRAMED_BIAS) {
            registers.pc = pc + FRAMED_BIAS;
            return Some(Entrypoint::ThrowNullPointer);
        }

        // In all other cases there is no frame yet.
        let (caller_sp, return_address) = match self.cpu.as_ref()?.link_register() {
            Some(link) => (sp, link),
            None => (sp + 4, self.memory.get(sp, 0)),
        };
        if throws_at(core[0], FRAMELESS_BIAS) {
            (registers.sp, registers.pc) = (caller_sp - BARE_FRAME, pc + FRAMELESS_BIAS);
            self.memory.fill(registers.sp..caller_sp, JUNK);
            self.memory.set(registers.sp, 0, core[0]);
            self.memory.set(caller_sp, -4, return_address);
            if !self[self.method_at[&core[0]]].flags.is_static() {
                self.memory.set(caller_sp, 4, 0);
            }
            return Some(Entrypoint::ThrowNullPointer);
        }
        let in_method = self.methods.iter().filter_map(|m| m.compiled.as_ref()).any(holds_pc);
        let entrypoint = match in_method {
            true if sp - (PROBE_DISTANCE as u32) < STACK.start => Entrypoint::ThrowStackOverflow,
            false if core[1] == 0 => Entrypoint::ThrowNullPointer,
            _ => return None,
        };
        (registers.sp, registers.pc) = (caller_sp, return_address);
        Some(entrypoint)
    }

    fn code_of(&self, method: u32) -> Option<&Code<'a>> {
        self[*self.method_at.get(&method)?].compiled.as_ref()
    }
}
