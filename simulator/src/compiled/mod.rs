//! Entering compiled code, serving its calls, and delivering exceptions to it.

mod entrypoints;
mod faults;
mod frames;
mod helpers;
mod instrumentation;
mod jni;
pub mod locks;
mod trampolines;

use art_abi::code::{Frame as Shape, PcPair};
use art_abi::layout::thread;
use art_abi::{Entrypoint, Isa};
use frontend_dex::dex::Insn;
use oat_writer::tables::GcMap;
use oat_writer::{FormatError, OatMethod};
use rustc_hash::FxHashMap;

pub use self::frames::Frame;
pub use self::instrumentation::Instrumentation;
use crate::classes::MethodId;
use crate::cpu::{Exit, RETURN_TRAP, Registers, WIDE_JUNK};
use crate::fault::{Check, Run, Stop};
use crate::interpreter::arithmetic::wide;
use crate::memory::{FREED, JUNK, STACK, STACK_END, THREAD};
use crate::vm::{Activation, Vm};

// Thumb2's reserved registers.
const SUSPEND_COUNTER: usize = 4;
const THREAD_REGISTER: usize = 9;
const SUSPEND_INTERVAL: u32 = thread::SUSPEND_INTERVAL as u32;

/// How much of the stack's reserve compiled frames may take. The runtime needs the rest.
const RESERVE_ALLOWANCE: u32 = 4096;
/// How much of the stack below a caller the runtime overwrites.
const RUNTIME_FRAME: u32 = 256;

/// A method's machine code and decoded tables.
pub struct Code<'a> {
    pub entry: u32,
    pub size: u32,
    pub frame: Shape,
    /// Dex pcs by native offset.
    safepoints: FxHashMap<u32, u32>,
    handlers: Vec<PcPair>,
    /// Dex registers, each with its machine register.
    vmap: Option<Vec<(u16, u8)>>,
    gc_map: Option<GcMap<'a>>,
}

impl<'a> Code<'a> {
    /// Reads a method of the OAT data that is mapped at `base`.
    pub fn load(base: u32, method: &OatMethod<'a>) -> Result<Option<Self>, FormatError> {
        let Some(code) = method.code()? else { return Ok(None) };
        let (frame, mapping) = (method.record.frame, method.mapping_table()?.unwrap_or_default());
        Ok(Some(Self {
            entry: base + method.record.code_offset,
            size: code.len() as u32,
            frame,
            // The first of two equal offsets wins.
            safepoints: mapping
                .safepoints
                .iter()
                .rev()
                .map(|pair| (pair.native, pair.dex))
                .collect(),
            handlers: mapping.handlers,
            vmap: method.vmap_table()?.map(|vmap| vmap.core_registers(frame.core_mask).collect()),
            gc_map: method.gc_map()?,
        }))
    }
}

/// Compiled frames that have called the runtime.
#[derive(Clone, Copy)]
pub struct Call {
    /// The registers with which the runtime entered the outermost.
    entry: Registers,
    /// The registers with which the innermost called.
    registers: Registers,
}

/// How an entrypoint hands back control.
enum Reply {
    Nothing,
    Word(u32),
    Wide(u64),
    /// A float or double, which x86 returns in `xmm0`.
    Real(u64),
    /// The low and high words of a value, in these registers.
    In([u8; 2], u64),
    /// Passes the call on to a method's code, with the arguments as they are.
    Jump {
        method: MethodId,
        code: u32,
    },
}

impl Reply {
    /// The result of a method whose shorty starts with `letter`.
    fn typed(letter: u8, bits: u64) -> Self {
        match letter {
            b'V' => Self::Nothing,
            b'J' => Self::Wide(bits),
            b'D' => Self::Real(bits),
            b'F' => Self::Real(wide(bits as u32, JUNK)),
            _ => Self::Word(bits as u32),
        }
    }
}

impl Vm<'_> {
    /// Calls compiled code, as the runtime's invoke stub does.
    pub fn call_compiled(&mut self, method: MethodId, code: u32, arguments: &[u32]) -> Run<u64> {
        let sp = (self.sp - RUNTIME_FRAME - 4 * arguments.len() as u32) & !15;
        if sp < STACK_END {
            return Err(self.throw_stack_overflow());
        }
        // Every callee-saved register gets a value of its own, which is no object.
        let core = std::array::from_fn(|number| 0xca11_0000 + number as u32);
        let fp = std::array::from_fn(|number| wide(0xf10a_0000 + number as u32, !number as u32));
        let mut entry = Registers { core, fp, sp, pc: RETURN_TRAP };
        self.clobber(&mut entry);
        if self.has_reserved_registers() {
            entry.core[THREAD_REGISTER] = THREAD;
            entry.core[SUSPEND_COUNTER] = SUSPEND_INTERVAL;
        }
        entry.core[0] = self[method].address;
        self.memory.set(sp, 0, 0);
        for (index, &word) in (1..).zip(arguments) {
            if index < 4 {
                entry.core[index] = word;
            }
            self.memory.set(sp, 4 * index as i32, if index < 4 { JUNK } else { word });
        }

        let outer_sp = self.sp;
        let returned = self.run_compiled(entry, self.code_pointer(code));
        self.sp = outer_sp;
        let returned = returned.map_err(|stop| stop.at(|| Some((self.name(method), 0))))?;
        self.result_of(method, &returned)
    }

    /// What `method` has returned in these registers.
    fn result_of(&self, method: MethodId, returned: &Registers) -> Run<u64> {
        let convention = self.isa().convention();
        let [low, high] = convention.results.map(|number| returned.core[usize::from(number)]);
        Ok(match self[method].shorty[0] {
            b'V' => 0,
            b'D' if convention.float_result_in_fpu => returned.fp[0],
            b'F' if convention.float_result_in_fpu => (returned.fp[0] as u32).into(),
            b'J' | b'D' => wide(low, high),
            b'L' if low != 0 => self.class_of(low).map(|_| low.into())?,
            _ => low.into(),
        })
    }

    fn run_compiled(&mut self, entry: Registers, code: u32) -> Run<Registers> {
        let (mut registers, mut callee) = (entry, Some(code));
        loop {
            let cpu = self.cpu.as_mut().expect("only an OAT file has code");
            let exit = cpu.run(&mut self.memory, &mut registers, callee);
            self.adopt_new_objects()?;
            let outcome = match exit {
                Exit::Return if registers.sp != entry.sp => {
                    Err(Check::Frame.fails("the stack pointer differs on return"))
                }
                Exit::Return => {
                    self.check_reserved_registers(&registers, 1)?;
                    return self.check_preserved(&entry, &registers).map(|()| registers);
                }
                Exit::Call(entrypoint) => self.serve(entrypoint, Call { entry, registers }),
                Exit::TracedCall => {
                    self.enter_method(&mut registers).map(|code| (registers, Some(code)))
                }
                Exit::TracedReturn => {
                    self.leave_method(Call { entry, registers }).map(|it| (it, None))
                }
                Exit::NativeCall => self.native_function(Call { entry, registers }),
                Exit::Unresponsive => {
                    Err(Check::Poll.fails("a request to suspend went unanswered"))
                }
                Exit::Trap(_) if let Some(call) = self.foreign_call_at(registers.pc) => {
                    self.serve_foreign(call, registers).map(|registers| (registers, None))
                }
                Exit::Trap(error) => match self.implicit_throw(&mut registers) {
                    Some(entrypoint) => self.serve(entrypoint, Call { entry, registers }),
                    None => Err(trap_fault(&registers, error)),
                },
            };
            (registers, callee) = outcome.map_err(|stop| stop.at(|| self.locate(&registers)))?;
        }
    }

    /// Checks the stack at a call out of compiled code, and takes what lies below.
    fn begin_call(&mut self, registers: &Registers) -> Run<()> {
        if !registers.sp.is_multiple_of(16) {
            return Err(Check::Alignment.fails(format!("sp is {:#x} at a call", registers.sp)));
        }
        if registers.sp < STACK_END - RESERVE_ALLOWANCE {
            let depth = STACK_END - registers.sp;
            return Err(
                Check::StackReserve.fails(format!("sp is {depth} bytes past the stack's end"))
            );
        }
        self.memory.fill(registers.sp - RUNTIME_FRAME..registers.sp, JUNK);
        self.sp = registers.sp;
        Ok(())
    }

    /// Serves one call. Gives the registers to go on with, and any callee to pass the call on to.
    fn serve(&mut self, entrypoint: Entrypoint, call: Call) -> Run<(Registers, Option<u32>)> {
        let mut registers = call.registers;
        self.begin_call(&registers)?;
        let polling = entrypoint == Entrypoint::TestSuspend;
        if entrypoint == Entrypoint::CheckSuspend {
            return self.check_suspend(call).map(|registers| (registers, None));
        }
        self.check_reserved_registers(&registers, u32::from(!polling))?;
        if let Some(registers) = self.jni_transition(entrypoint, call) {
            return Ok((registers?, None));
        }

        let reply = match self.helper(entrypoint, &registers)? {
            Some(reply) => reply,
            None => match self.enter_runtime(entrypoint, call) {
                Err(Stop::Throw(exception)) => return Ok((self.deliver(exception, &call)?, None)),
                reply => reply?,
            },
        };
        self.clobber(&mut registers);
        if self.has_reserved_registers() && polling {
            registers.core[SUSPEND_COUNTER] = SUSPEND_INTERVAL;
        }
        let convention = self.isa().convention();
        let (places, value) = match reply {
            Reply::Nothing => return Ok((registers, None)),
            Reply::Jump { method, code } => {
                registers.core[..4].copy_from_slice(&call.registers.core[..4]);
                registers.core[0] = self[method].address;
                return Ok((registers, Some(code)));
            }
            Reply::Real(bits) if convention.float_result_in_fpu => {
                registers.fp[0] = bits;
                return Ok((registers, None));
            }
            Reply::Word(word) => (convention.results, wide(word, JUNK)),
            Reply::Wide(bits) | Reply::Real(bits) => (convention.results, bits),
            Reply::In(places, bits) => (places, bits),
        };
        registers.core[usize::from(places[0])] = value as u32;
        registers.core[usize::from(places[1])] = (value >> 32) as u32;
        Ok((registers, None))
    }

    fn enter_runtime(&mut self, entrypoint: Entrypoint, call: Call) -> Run<Reply> {
        self.activations.push(Activation::Compiled(Box::new(call)));
        let reply = self.entrypoint(entrypoint, &call);
        self.activations.pop();
        reply
    }

    /// `pCheckSuspend` is a C function. It saves no registers for a walk, which starts from the
    /// frame that its caller has put in the thread.
    fn check_suspend(&mut self, call: Call) -> Run<Registers> {
        let mut registers = call.registers;
        let argument = match self.isa() {
            Isa::Thumb2 => registers.core[0],
            Isa::X86 => self.memory.get(registers.sp, 0),
        };
        if argument != THREAD {
            return Err(Check::Entrypoint.fails("pCheckSuspend was not given the thread"));
        }
        let [sp, pc] =
            [thread::TOP_FRAME, thread::TOP_PC].map(|field| self.memory.get(THREAD, field));
        let top = Registers { core: [JUNK; 13], fp: [WIDE_JUNK; 16], sp, pc };
        self.enter_runtime(Entrypoint::TestSuspend, Call { registers: top, ..call })?;
        self.memory.set(THREAD, thread::TOP_FRAME, JUNK);
        self.clobber_as_c(&mut registers);
        Ok(registers)
    }

    /// Finds the frame that catches `exception`, and gives the registers for its handler.
    fn deliver(&mut self, exception: u32, call: &Call) -> Run<Registers> {
        let frames = self.frames(call).collect::<Run<Vec<_>>>()?;
        let mut caught = None;
        for frame in frames {
            if let Some(handler) = self.find_handler(frame.method, frame.dex_pc, exception)? {
                caught = Some((frame, handler));
                break;
            }
        }
        let floor = caught.as_ref().map_or(call.entry.sp, |(frame, _)| frame.registers.sp);
        if (1..floor).contains(&self.memory.get(THREAD, thread::TOP_SIRT)) {
            return Err(Check::Frame.fails("an exception leaves a SIRT dangling"));
        }
        let (frame, handler) = caught.ok_or(Stop::Throw(exception))?;
        if self.options.tool.is_some() && !frame.is_traced {
            let detail = "a method that catches was not entered by its code pointer";
            return Err(self.frame_fault(&frame, Check::Trace, detail));
        }
        let method = &self[frame.method];
        let code = method.compiled.as_ref().expect("the frame is compiled");
        let Some(landing) = code.handlers.iter().find(|pair| pair.dex == handler) else {
            let detail = format!("the mapping table lacks the handler at dex pc {handler:#x}");
            return Err(self.frame_fault(&frame, Check::Tables, detail));
        };
        let mut registers = Registers { pc: code.entry + landing.native, ..frame.registers };
        let pending = matches!(method.instruction(handler), Some(Insn::MoveException { .. }));
        self.memory.set(THREAD, thread::EXCEPTION, if pending { exception } else { 0 });
        self.clobber(&mut registers);
        for number in self.isa().convention().results {
            registers.core[usize::from(number)] = 0;
        }
        Ok(registers)
    }

    /// Overwrites the caller-saved registers.
    fn clobber(&self, registers: &mut Registers) {
        registers.core[..4].fill(JUNK);
        registers.core[12] = JUNK;
        registers.fp[..8].fill(WIDE_JUNK);
    }

    fn clobber_as_c(&self, registers: &mut Registers) {
        let before = registers.core;
        self.clobber(registers);
        match self.isa() {
            Isa::Thumb2 => {}
            // Unlike managed code, C preserves ebx.
            Isa::X86 => registers.core[3] = before[3],
        }
    }

    /// Whether registers hold the thread and the suspend counter.
    fn has_reserved_registers(&self) -> bool {
        match self.isa() {
            Isa::Thumb2 => true,
            Isa::X86 => false,
        }
    }

    fn check_reserved_registers(&self, registers: &Registers, least_count: u32) -> Run<()> {
        let count = registers.core[SUSPEND_COUNTER];
        if !self.has_reserved_registers() {
            Ok(())
        } else if registers.core[THREAD_REGISTER] != THREAD {
            Err(Check::SpillMask.fails("r9 does not hold the thread"))
        } else if !(least_count..=SUSPEND_INTERVAL).contains(&count) {
            Err(Check::Poll.fails(format!("the suspend counter in r4 is {count:#x}")))
        } else {
            Ok(())
        }
    }

    /// The method that holds the pc or, if that is in a thunk, the nearest return address.
    fn locate(&self, registers: &Registers) -> Option<(String, u32)> {
        let link = self.cpu.as_ref().and_then(|cpu| cpu.link_register());
        let stack = (0..256).map(|slot| self.memory.get(registers.sp, 4 * slot));
        [registers.pc].into_iter().chain(link).chain(stack).find_map(|pc| {
            (0..self.methods.len()).map(MethodId).find_map(|method| {
                let code = self[method].compiled.as_ref()?;
                let offset = (pc & !(code.entry & 1)).wrapping_sub(code.entry & !1);
                (offset <= code.size).then(|| (self.name(method), offset))
            })
        })
    }
}

fn trap_fault(registers: &Registers, error: impl std::fmt::Debug) -> Stop {
    let Registers { core, sp, pc, .. } = registers;
    let (check, cause) = if *sp < STACK.start + RUNTIME_FRAME && *sp > STACK.start - (1 << 20) {
        (Check::StackReserve, "the stack ran out")
    } else if core.contains(&FREED) {
        (Check::MissingRoot, "a freed object was read")
    } else {
        (Check::Trap, "the processor trapped")
    };
    check.fails(format!("{cause} ({error:?} at {pc:#x}; sp {sp:#x}; registers {core:x?})"))
}
