//! Runs machine code on Unicorn, until it calls the runtime.

mod arm;
mod x86;

use art_abi::layout::thread;
use art_abi::{Entrypoint, Isa};
use unicorn_engine::{Prot, Unicorn, uc_error};

use crate::Options;
use crate::memory::{JUNK, MAPPED, Memory, THREAD, TRAPS};

/// After this many blocks without a poll, the thread is asked to suspend.
const BLOCKS_BETWEEN_REQUESTS: u64 = 10_000;

type Done = Result<(), uc_error>;
type Engine = Unicorn<'static, Meter>;

/// The processor's state, which the simulator holds whenever code is not running.
#[derive(Clone, Copy)]
pub struct Registers {
    /// By hardware number, without the stack pointer, link register and pc.
    pub core: [u32; 13],
    /// d0 to d15, or the low halves of xmm0 to xmm7.
    pub fp: [u64; 16],
    /// At a call, the caller's frame: on x86 the return address has been popped.
    pub sp: u32,
    /// At a call, the return address.
    pub pc: u32,
}

pub const WIDE_JUNK: u64 = (JUNK as u64) << 32 | JUNK as u64;

/// Why code stopped running.
pub enum Exit {
    /// It called or jumped to an entrypoint.
    Call(Entrypoint),
    /// It returned to [`RETURN_TRAP`].
    Return,
    /// It called or jumped to [`ENTRY_STUB`].
    TracedCall,
    /// It returned to [`EXIT_STUB`].
    TracedReturn,
    /// It called [`NATIVE_FUNCTION`].
    NativeCall,
    /// It ran past its budget without a poll.
    Unresponsive,
    Trap(uc_error),
}

/// The return address of a call from the runtime.
pub const RETURN_TRAP: u32 = TRAPS;
/// The code of every method while a tool is on.
pub const ENTRY_STUB: u32 = TRAPS + 4;
/// The return address of each call that has come through there.
pub const EXIT_STUB: u32 = TRAPS + 8;
/// The C function of every native method.
pub const NATIVE_FUNCTION: u32 = TRAPS + 12;
/// x86 code that returns the double at `FLOAT_RESULT` as C does, on the x87 stack.
pub const RETURN_FLOAT: u32 = TRAPS + 1024;

/// The address of an entrypoint, which is the same on both processors.
pub const fn trap(entrypoint: Entrypoint) -> u32 {
    TRAPS + entrypoint.offset() as u32
}

#[derive(Default)]
struct Meter {
    blocks_since_poll: u64,
    instructions: u64,
}

/// What differs between the processors.
struct Model {
    create: fn(&Options) -> Result<Engine, uc_error>,
    /// Called once memory is mapped.
    prepare: fn(&mut Engine, &mut Memory, &Options) -> Done,
    /// An instruction that stops the emulator with the pc at the next word.
    trap: u32,
    link_register: Option<i32>,
    /// Also takes the condition flags as four bits, and what a callee should return to.
    write: fn(&mut Engine, &mut Memory, &Registers, u64, Option<u32>) -> Done,
    /// Also takes how the code left.
    read: fn(&Engine, &Memory, &mut Registers, &Exit) -> Done,
}

pub struct Cpu {
    engine: Engine,
    model: &'static Model,
    budget: u64,
    runs: u64,
}

impl Cpu {
    /// # Safety
    /// `memory` must outlive the processor.
    pub unsafe fn new(isa: Isa, memory: &mut Memory, options: &Options) -> Result<Self, uc_error> {
        let model = match isa {
            Isa::Thumb2 => &arm::MODEL,
            Isa::X86 => &x86::MODEL,
        };
        let mut engine = (model.create)(options)?;
        memory.fill(TRAPS..TRAPS + 1024, model.trap);
        let host = memory.bytes_mut(MAPPED.start, MAPPED.len() as u32).as_mut_ptr();
        // SAFETY: the range is page-aligned, and the caller keeps it alive. Code runs only while
        // `run` holds the memory's one mutable borrow.
        unsafe {
            engine.mem_map_ptr(MAPPED.start.into(), MAPPED.len() as u64, Prot::ALL, host.cast())?;
        }
        (model.prepare)(&mut engine, memory, options)?;
        let budget = BLOCKS_BETWEEN_REQUESTS + options.poll_budget;
        engine.add_block_hook(1, 0, move |engine, _, _| {
            let meter = engine.get_data_mut();
            meter.blocks_since_poll += 1;
            let blocks = meter.blocks_since_poll;
            if blocks == BLOCKS_BETWEEN_REQUESTS {
                let flags = THREAD.wrapping_add_signed(thread::FLAGS);
                engine.mem_write(flags.into(), &[1]).expect("the thread is mapped");
            } else if blocks > budget {
                engine.emu_stop().expect("the emulator is running");
            }
        })?;
        Ok(Self { engine, model, budget, runs: 0 })
    }

    /// Calls `callee` from `registers.pc`, or else continues there. Unless the exit is a call,
    /// `registers.pc` then holds the place at which the code stopped.
    pub fn run(
        &mut self,
        memory: &mut Memory,
        registers: &mut Registers,
        callee: Option<u32>,
    ) -> Exit {
        self.try_run(memory, registers, callee).unwrap_or_else(Exit::Trap)
    }

    fn try_run(
        &mut self,
        memory: &mut Memory,
        registers: &mut Registers,
        callee: Option<u32>,
    ) -> Result<Exit, uc_error> {
        // The flags differ from call to call, so that code cannot rely on them.
        self.runs += 1;
        let link = callee.map(|_| registers.pc);
        (self.model.write)(&mut self.engine, memory, registers, self.runs & 15, link)?;
        let outcome = self.engine.emu_start(callee.unwrap_or(registers.pc).into(), 0, 0, 0);
        registers.pc = self.engine.pc_read()? as u32;
        let trap = registers.pc.wrapping_sub(4);
        let exit = match (outcome, Entrypoint::at(trap.wrapping_sub(TRAPS) as i32)) {
            (Err(uc_error::EXCEPTION), Some(entrypoint)) => Exit::Call(entrypoint),
            (Err(uc_error::EXCEPTION), None) if trap == RETURN_TRAP => Exit::Return,
            (Err(uc_error::EXCEPTION), None) if trap == ENTRY_STUB => Exit::TracedCall,
            (Err(uc_error::EXCEPTION), None) if trap == EXIT_STUB => Exit::TracedReturn,
            (Err(uc_error::EXCEPTION), None) if trap == NATIVE_FUNCTION => Exit::NativeCall,
            (Ok(()), _) if self.engine.get_data().blocks_since_poll > self.budget => {
                Exit::Unresponsive
            }
            (outcome, _) => Exit::Trap(outcome.err().unwrap_or(uc_error::EXCEPTION)),
        };
        (self.model.read)(&self.engine, memory, registers, &exit)?;
        Ok(exit)
    }

    /// Notes that the thread has looked at its flags.
    pub fn polled(&mut self) {
        self.engine.get_data_mut().blocks_since_poll = 0;
    }

    pub fn link_register(&self) -> Option<u32> {
        Some(self.engine.reg_read(self.model.link_register?).ok()? as u32)
    }

    pub fn instructions(&self) -> u64 {
        self.engine.get_data().instructions
    }
}
