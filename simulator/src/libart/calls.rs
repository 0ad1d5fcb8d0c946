//! Serves the calls that compiled code makes to the library and to the kernel.

use art_abi::libart::{Symbol, heap, runtime, space};
use art_abi::{Isa, linux};

use super::Structure::{Heap, Runtime, Space};
use super::arena::{Arena, size_of};
use super::structures::{HEAP, PAGES, SPACE, address_of};
use crate::cpu::{Registers, WIDE_JUNK};
use crate::fault::{Check, Run};
use crate::memory::{CHUNKS, JUNK, THREAD, access};
use crate::vm::Vm;

const PROCESS_ID: u32 = 100;

/// What the processor has stopped for.
#[derive(Clone, Copy)]
pub enum Foreign {
    Function(Symbol),
    SystemCall,
}

impl Vm<'_> {
    /// The call, if any, whose trap lies just before `pc`.
    pub fn foreign_call_at(&self, pc: u32) -> Option<Foreign> {
        let system_call: &[u8] = match self.isa() {
            Isa::Thumb2 => &[0x00, 0xdf],
            Isa::X86 => &[0xcd, 0x80],
        };
        match Symbol::ALL.iter().find(|&&symbol| address_of(symbol) + 4 == pc) {
            Some(&symbol) => Some(Foreign::Function(symbol)),
            None if self.memory.bytes(pc.wrapping_sub(2), 2) == system_call => {
                Some(Foreign::SystemCall)
            }
            None => None,
        }
    }

    /// Gives the registers to go on with.
    pub fn serve_foreign(&mut self, call: Foreign, mut registers: Registers) -> Run<Registers> {
        let [r0, r1, r2, r3, _, _, r6, r7, ..] = registers.core;
        registers.core[0] = match (call, self.isa()) {
            (Foreign::SystemCall, Isa::Thumb2) => {
                registers.pc |= 1;
                self.system_call(r7, [r0, r1, r2, r3])?
            }
            (Foreign::SystemCall, Isa::X86) => self.system_call(r0, [r3, r1, r2, r6])?,
            (Foreign::Function(function), isa) => {
                let arguments = match isa {
                    Isa::Thumb2 => {
                        let link = self.cpu.as_ref().and_then(|cpu| cpu.link_register());
                        registers.pc = link.expect("ARM has a link register");
                        registers.core[3] = JUNK;
                        [r0, r1, r2, r3]
                    }
                    Isa::X86 => {
                        registers.pc = self.memory.get(registers.sp, 0);
                        registers.sp += 4;
                        [0, 4, 8, 12].map(|offset| self.memory.get(registers.sp, offset))
                    }
                };
                if !registers.sp.is_multiple_of(16) {
                    return Err(
                        Check::Alignment.fails(format!("sp is {:#x} at a call of C", registers.sp))
                    );
                }
                self.memory.fill(registers.sp - 256..registers.sp, JUNK);
                [1, 2, 12].into_iter().for_each(|number| registers.core[number] = JUNK);
                registers.fp[..8].fill(WIDE_JUNK);
                self.function(function, arguments)?
            }
        };
        Ok(registers)
    }

    fn system_call(&mut self, number: u32, [a0, a1, a2, a3]: [u32; 4]) -> Run<u32> {
        let libart = &mut self.libart;
        let own_id = PROCESS_ID + libart.dead_threads;
        let anonymous = [0, linux::READ_WRITE, linux::PRIVATE_ANONYMOUS].map(|arg| arg as u32);
        Ok(match u8::try_from(number) {
            Ok(linux::GETPID) => PROCESS_ID,
            Ok(linux::GETTID) => own_id,
            Ok(linux::SCHED_GETSCHEDULER) if a0 == own_id => 0,
            Ok(linux::SCHED_GETSCHEDULER) => linux::ESRCH as u32,
            Ok(linux::RT_SIGPROCMASK) if a0 > 2 && a3 == linux::SIGNAL_SET_SIZE as u32 => {
                match a1 {
                    0 => 0,
                    _ if access(a1).is_some() && access(a1.wrapping_add(a3 - 1)).is_some() => {
                        linux::EINVAL as u32
                    }
                    _ => linux::EFAULT as u32,
                }
            }
            Ok(linux::MMAP2)
                if [a0, a2, a3] == anonymous && libart.mapped_bytes + a1 <= PAGES.len() as u32 =>
            {
                let address = PAGES.start + libart.mapped_bytes;
                libart.mapped_bytes += a1;
                libart.mappings.insert(address, a1);
                libart.allocations.pages += a1 as usize / 4096;
                address
            }
            Ok(linux::MUNMAP) if libart.mappings.remove(&a0) == Some(a1) => {
                libart.allocations.pages -= a1 as usize / 4096;
                self.memory.fill(a0..a0 + a1, JUNK);
                0
            }
            _ => {
                let detail = format!("system call {number} with {:x?}", [a0, a1, a2, a3]);
                return Err(Check::Allocator.fails(detail));
            }
        })
    }

    /// A function with no result yields junk, and one with a `bool` sets only the lowest byte.
    fn function(&mut self, function: Symbol, [this, a1, a2, a3]: [u32; 4]) -> Run<u32> {
        let misuse = |what: &str| Check::Allocator.fails(format!("{}: {what}", function.name()));
        match function {
            Symbol::SetStatsEnabled => {
                self.set_flag(Runtime, this, runtime::COUNTS_ALLOCATIONS, a1 != 0)
            }
            Symbol::RecordFree => {
                self.add_private(Heap, this, heap::BYTES, (a2 as i32).wrapping_neg())
            }
            Symbol::SetIdealFootprint => {
                let limit = self.get_private(Heap, this, heap::GROWTH_LIMIT);
                self.set_private(Heap, this, heap::FOOTPRINT, a1.min(limit));
            }
            Symbol::IsGcRequestPending => {
                let start = self.get_private(Heap, this, heap::CONCURRENT_START);
                return Ok(JUNK << 8 | u32::from(start != u32::MAX));
            }
            Symbol::MoreCore if a1 == 0 => return Ok(CHUNKS.end),
            Symbol::Lock | Symbol::Unlock => {
                let locks = function == Symbol::Lock;
                if [this, a1] != [self.libart.field(Space, SPACE, space::LOCK), THREAD] {
                    return Err(misuse("not the space's lock, or not this thread"));
                }
                if std::mem::replace(&mut self.libart.is_locked, locks) == locks {
                    return Err(misuse("twice in a row"));
                }
                if locks {
                    self.note_refill();
                }
            }
            Symbol::CreateMspace => {
                let arena = Arena::new(&mut self.memory, this..this + a1, self.libart.process);
                return Ok(self.libart.arenas.entry(arena.mspace()).or_insert(arena).mspace());
            }
            Symbol::Malloc | Symbol::GrowInPlace => {
                if CHUNKS.contains(&this) && !self.libart.is_locked {
                    return Err(misuse("the space is not locked"));
                }
                let arena = self.libart.arenas.get_mut(&this).ok_or_else(|| misuse("no arena"))?;
                let object = match function {
                    Symbol::Malloc => arena.allocate(&mut self.memory, a1),
                    _ => arena.grow(&mut self.memory, a1, a2),
                };
                return Ok(object.unwrap_or(0));
            }
            Symbol::SpaceAlloc if this != SPACE && a1 == THREAD => {
                let mspace = self.get_private(Space, this, self.mspace_offset());
                let arena =
                    self.libart.arenas.get_mut(&mspace).ok_or_else(|| misuse("no arena"))?;
                let object =
                    arena.allocate(&mut self.memory, a2).ok_or_else(|| misuse("no room"))?;
                let size = size_of(&self.memory, object);
                self.memory.set(a3, 0, size);
                for (bytes, objects) in space::BYTES.into_iter().zip(space::OBJECTS) {
                    self.add_private(Space, this, bytes, size as i32);
                    self.add_private(Space, this, objects, 1);
                }
                return Ok(object);
            }
            Symbol::SpaceFree if [this, a1] == [SPACE, THREAD] && !self.libart.is_locked => {
                return Ok(self.release_chunk(a2));
            }
            _ => return Err(misuse("wrong arguments")),
        }
        Ok(JUNK)
    }

    /// Where every safepoint collects, about a third of all refills make the next one be declined.
    /// So each site goes both ways, soon.
    fn note_refill(&mut self) {
        self.libart.refills += 1;
        if self.options.collect_at_every_safepoint
            && self.libart.refills.count_ones().is_multiple_of(3)
        {
            self.set_private(Heap, HEAP, heap::CONCURRENT_START, 0);
        }
    }
}
