//! Walks compiled frames as the runtime does, by their methods' sizes, masks and tables alone.

use std::fmt::Display;

use art_abi::Isa;
use art_abi::code::Frame as Shape;
use oat_writer::tables::Roots;

use super::{Call, Code};
use crate::classes::MethodId;
use crate::cpu::{EXIT_STUB, RETURN_TRAP, Registers};
use crate::fault::{Check, Run, Stop};
use crate::heap::State;
use crate::memory::{Memory, STACK};
use crate::vm::Vm;

/// A compiled method at a safepoint.
pub struct Frame<'a> {
    pub method: MethodId,
    /// The return address, from the entry point.
    pub native_pc: u32,
    pub dex_pc: u32,
    pub roots: Roots<'a>,
    /// The frame's base, and the registers that its callee would hand back.
    pub registers: Registers,
    /// Whether it returns to the exit stub of a trace or a debugger.
    pub is_traced: bool,
}

/// The frames that the image's three callee-save methods stand for.
pub fn runtime_frames(isa: Isa) -> [Shape; 3] {
    let shape = |size, core_mask, fp_mask| Shape { size, core_mask, fp_mask };
    let references = isa.convention().callee_saved | isa.convention().return_address_bit;
    match isa {
        Isa::Thumb2 => {
            [shape(176, 0x4ff0, u32::MAX), shape(32, references, 0), shape(48, references | 0xe, 0)]
        }
        Isa::X86 => [0, 0, 0xe].map(|arguments| shape(32, references | arguments, 0)),
    }
}

fn bits(mask: u32) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(mask), |&mask| Some(mask & mask.wrapping_sub(1)));
    rest.take_while(|&mask| mask != 0).map(|mask| mask.trailing_zeros() as usize)
}

/// Moves from a frame to its caller's.
fn pop(memory: &Memory, registers: &mut Registers, shape: Shape) {
    let saved = shape.core_mask.count_ones() + shape.fp_mask.count_ones();
    registers.sp = registers.sp.wrapping_add(shape.size);
    let mut slots = (-(saved as i32)..).map(|slot| memory.get(registers.sp, 4 * slot));
    for (single, value) in bits(shape.fp_mask).zip(&mut slots) {
        let (double, shift) = (&mut registers.fp[single / 2], 32 * (single % 2));
        *double = *double & !(0xffff_ffff << shift) | u64::from(value) << shift;
    }
    for (number, value) in bits(shape.core_mask).zip(slots) {
        if let Some(register) = registers.core.get_mut(number) {
            *register = value;
        }
    }
    registers.pc = memory.get(registers.sp, -4);
}

/// The frames of one [`Call`], innermost first.
pub struct Frames<'v, 'a> {
    vm: &'v Vm<'a>,
    call: &'v Call,
    registers: Registers,
    /// The latest frame, which is to blame if the next cannot be found.
    latest: Option<(MethodId, u32)>,
    ended: bool,
}

impl<'a> Frames<'_, 'a> {
    fn advance(&mut self) -> Run<Option<Frame<'a>>> {
        let vm = self.vm;
        loop {
            self.registers.pc = vm.return_address(self.registers.pc, self.registers.sp);
            let Registers { sp, pc, .. } = self.registers;
            let owner = vm.memory.get(sp, 0);
            if sp == self.call.entry.sp && pc == RETURN_TRAP && owner == 0 {
                return vm.check_preserved(&self.call.entry, &self.registers).map(|()| None);
            }
            let on_stack = (STACK.start..self.call.entry.sp).contains(&sp);
            let kind = vm.callee_saves.iter().position(|&method| method == owner && on_stack);
            if let Some(kind) = kind {
                pop(&vm.memory, &mut self.registers, runtime_frames(vm.isa())[kind]);
                if self.registers.pc == EXIT_STUB {
                    return Err(Check::Trace.fails("a traced method waits without its frame"));
                }
                continue;
            }
            let method = vm.method_at.get(&owner).filter(|_| on_stack);
            let Some((&method, code)) = method.and_then(|m| Some((m, vm[*m].compiled.as_ref()?)))
            else {
                let detail = format!("the frame at {sp:#x} holds {owner:#x} for its method");
                return Err(Check::Frame.fails(detail));
            };
            // A JNI stub has no tables. Its references are in a SIRT.
            let is_native = vm[method].flags.is_native();
            let native_pc = if is_native { 0 } else { pc.wrapping_sub(code.entry) };
            if native_pc > code.size {
                let detail = format!("the return address {pc:#x} is not in {}", vm.name(method));
                return Err(Check::Frame.fails(detail));
            }
            self.latest = Some((method, native_pc));
            let (dex_pc, roots) =
                if is_native { (0, Roots::default()) } else { code.safepoint(native_pc)? };
            let registers = self.registers;
            pop(&vm.memory, &mut self.registers, code.frame);
            let is_traced = self.registers.pc == EXIT_STUB;
            return Ok(Some(Frame { method, native_pc, dex_pc, roots, registers, is_traced }));
        }
    }
}

impl<'a> Iterator for Frames<'_, 'a> {
    type Item = Run<Frame<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let item = self.advance().transpose();
        self.ended = !matches!(item, Some(Ok(_)));
        let place = || self.latest.map(|(method, pc)| (self.vm.name(method), pc));
        item.map(|item| item.map_err(|stop| stop.at(place)))
    }
}

impl<'a> Code<'a> {
    fn safepoint(&self, native_pc: u32) -> Run<(u32, Roots<'a>)> {
        let missing = |table| Check::Tables.fails(format!("the {table} lacks this safepoint"));
        let &dex_pc = self.safepoints.get(&native_pc).ok_or_else(|| missing("mapping table"))?;
        let roots = match self.gc_map {
            Some(map) if map.bitmap_width() == 0 => Some(Roots::default()),
            map => map.and_then(|map| map.roots_at(native_pc)),
        };
        let Shape { size, core_mask, fp_mask } = self.frame;
        if size % 16 != 0 || size <= 4 * (core_mask.count_ones() + fp_mask.count_ones()) {
            return Err(Check::Frame.fails(format!("{size} bytes cannot be this frame's size")));
        }
        Ok((dex_pc, roots.ok_or_else(|| missing("GC map"))?))
    }
}

impl<'a> Vm<'a> {
    pub fn frames<'v>(&'v self, call: &'v Call) -> Frames<'v, 'a> {
        Frames { vm: self, call, registers: call.registers, latest: None, ended: false }
    }

    pub fn frame_fault(&self, frame: &Frame, check: Check, detail: impl Display) -> Stop {
        check.fails(detail).at(|| Some((self.name(frame.method), frame.native_pc)))
    }

    /// Fails unless the callee-saved registers are as they were on entry.
    pub(super) fn check_preserved(&self, entry: &Registers, now: &Registers) -> Run<()> {
        let mut core = bits(self.isa().convention().callee_saved);
        let mut fp = match self.isa() {
            Isa::Thumb2 => 8..16,
            Isa::X86 => 0..0,
        };
        let lost = match core.find(|&n| entry.core[n] != now.core[n]) {
            Some(number) => Some(("core", number)),
            None => fp.find(|&n| entry.fp[n] != now.fp[n]).map(|number| ("double", number)),
        };
        lost.map_or(Ok(()), |(kind, number)| {
            Err(Check::SpillMask.fails(format!("the caller's {kind} register {number} is lost")))
        })
    }

    pub fn register_count(&self, frame: &Frame) -> u16 {
        self[frame.method].code.map_or(0, |code| code.registers)
    }

    /// Reads a dex register: from the machine register that the vmap names, or else from its slot.
    pub fn vreg(&self, frame: &Frame, vreg: u16) -> Run<u32> {
        let method = &self[frame.method];
        let (code, item) =
            method.compiled.as_ref().zip(method.code).expect("only bytecode has vregs");
        let no_vmap = || self.frame_fault(frame, Check::Tables, "there is no vmap table");
        let named = code.vmap.as_ref().ok_or_else(no_vmap)?.iter().find(|name| name.0 == vreg);
        if let Some(&(_, number)) = named {
            if self.isa().convention().callee_saved >> number & 1 == 0 {
                let detail =
                    format!("the vmap puts v{vreg} in register {number}, which calls lose");
                return Err(self.frame_fault(frame, Check::Tables, detail));
            }
            return Ok(frame.registers.core[usize::from(number)]);
        }
        Ok(self.memory.get(frame.registers.sp, code.frame.slot(vreg, item.registers - item.ins)))
    }

    /// Checks the registers that the runtime reads whatever the GC map says. Each must hold null,
    /// or an object whose state is `kept`.
    pub fn check_exposed_vregs(&self, frame: &Frame, kept: impl Fn(State) -> bool) -> Run<()> {
        let method = &self[frame.method];
        let receiver = method.code.filter(|_| !method.flags.is_static());
        let receiver = receiver.map(|code| (Check::Receiver, code.registers - code.ins));
        let locks = method.locks_held_at(frame.dex_pc).iter().map(|&vreg| (Check::Monitor, vreg));
        for (check, vreg) in receiver.into_iter().chain(locks) {
            let value = self.vreg(frame, vreg)?;
            let state = self.heap.state(value);
            if value != 0 && (state == State::Nothing || !kept(state)) {
                let detail = format!("v{vreg} holds {value:#x}, which is no rooted object");
                return Err(self.frame_fault(frame, check, detail));
            }
        }
        Ok(())
    }
}
