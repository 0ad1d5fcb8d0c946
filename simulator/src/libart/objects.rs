//! Keeps the allocation stack and the arena in step with the simulator's collector.

use art_abi::ClassStatus;
use art_abi::Entrypoint;
use art_abi::layout::{class, object};
use art_abi::libart::{Symbol, chunk, heap, runtime, space, stack};

use super::Process;
use super::Structure::{Heap, Runtime, Space, Stack};
use super::arena::size_of;
use super::structures::{HEAP, RUNTIME, SPACE, address_of};
use crate::cpu::trap;
use crate::fault::{Check, Run};
use crate::heap::State;
use crate::memory::{CHUNKS, THREAD};
use crate::vm::Vm;

const CAPACITY: u32 = stack::USUAL_CAPACITY as u32;
/// What [`Process::CrowdedStack`] leaves free.
const CROWDED_ROOM: u32 = 300;

impl Vm<'_> {
    fn allocation_stack(&self) -> u32 {
        self.get_private(Heap, HEAP, heap::ALLOCATION_STACK)
    }

    fn heap_mspace(&self) -> u32 {
        self.get_private(Space, SPACE, self.mspace_offset())
    }

    /// Hands the objects that compiled code has allocated to the collector.
    pub fn adopt_new_objects(&mut self) -> Run<()> {
        let stack = self.allocation_stack();
        let length = self.get_private(Stack, stack, stack::LENGTH);
        if length == self.libart.known_entries {
            return Ok(());
        }
        if length > CAPACITY {
            return Err(Check::Allocator.fails("the allocation stack has overflowed"));
        }
        let entries = self.get_private(Stack, stack, stack::ENTRIES);
        for index in std::mem::replace(&mut self.libart.known_entries, length)..length {
            self.adopt(self.memory.get(entries + 4 * index, 0))?;
        }
        if self.heap.is_due() {
            self.set_private(Heap, HEAP, heap::CONCURRENT_START, 0);
        }
        Ok(())
    }

    fn adopt(&mut self, object: u32) -> Run<()> {
        let fault =
            |what: &str| Check::Allocator.fails(format!("the new object at {object:#x} {what}"));
        let in_use = self.memory.get(object, chunk::HEADER) & chunk::IN_USE as u32 != 0;
        if !CHUNKS.contains(&object) || !in_use || self.heap.state(object) != State::Nothing {
            return Err(fault("is in no chunk of its own"));
        }
        let class = self.class_from(self.memory.get(object, object::CLASS))?;
        let size = match self[class].component {
            Some(_) => self.element_address(object, class, self.length(object)) - object,
            None if self.memory.get(self[class].address, class::STATUS)
                == ClassStatus::Initialized as u32 =>
            {
                self[class].object_size
            }
            None => return Err(fault("is of a class that is not initialised")),
        };
        let chunk_size = size_of(&self.memory, object);
        let room = chunk_size - chunk::OVERHEAD as u32;
        if !(size..size + chunk::SMALLEST as u32).contains(&room) {
            return Err(fault(&format!("needs {size} bytes, and has {room}")));
        }
        self.heap.adopt(object..object + room);
        self.libart.object_bytes += chunk_size;
        self.libart.allocations.fast += 1;
        self.libart.allocations.fast_after_collecting += u64::from(self.heap.collections > 0);
        Ok(())
    }

    /// Pushes an object of the runtime's own on the allocation stack.
    pub fn record_allocation(&mut self, object: u32) {
        // The boot image is made before the library is loaded.
        if self.libart.arenas.is_empty() {
            return;
        }
        self.libart.allocations.slow += 1;
        self.set_private(Heap, HEAP, heap::CONCURRENT_START, u32::MAX);
        let (stack, index) = (self.allocation_stack(), self.libart.known_entries);
        if index == CAPACITY {
            self.libart.allocations.full_stacks += 1;
            return self.heap.make_due();
        }
        self.memory.set(self.get_private(Stack, stack, stack::ENTRIES) + 4 * index, 0, object);
        self.libart.known_entries += 1;
        self.set_private(Stack, stack, stack::LENGTH, index + 1);
    }

    /// Does what `DlMallocSpace::Free` does.
    pub(super) fn release_chunk(&mut self, object: u32) -> u32 {
        let arena = self.libart.arenas.get_mut(&self.heap_mspace()).expect("the heap has an arena");
        let size = arena.release(&mut self.memory, object);
        self.add_private(Space, SPACE, space::BYTES[0], -(size as i32));
        self.add_private(Space, SPACE, space::OBJECTS[0], -1);
        size
    }

    /// Ends a collection, which has found the objects in these chunks dead.
    pub fn sweep_chunks(&mut self, dead: &[u32]) -> Run<()> {
        if self.libart.arenas.is_empty() {
            return Ok(());
        }
        self.audit_chunks()?;
        for &object in dead {
            let size = self.release_chunk(object);
            self.add_private(Heap, HEAP, heap::BYTES, -(size as i32));
            self.libart.object_bytes -= size;
        }
        let bytes = self.get_private(Heap, HEAP, heap::BYTES);
        self.libart.allocations.waiting_bytes = bytes - self.libart.object_bytes;

        // A swap would spoil the proof, and some runs collect at each of its visits.
        let hook = self.memory.get(THREAD, Entrypoint::AllocObject.offset());
        if hook != trap(Entrypoint::AllocObject) || self.libart.known_entries == CAPACITY {
            self.swap_stacks();
        }
        match self.libart.process {
            Process::Counting => self.set_flag(Runtime, RUNTIME, runtime::COUNTS_ALLOCATIONS, true),
            Process::Tracking => self.memory.set(address_of(Symbol::AllocationRecords), 0, RUNTIME),
            Process::ShortLivedThreads => {
                self.libart.dead_threads += 1;
                self.reset_thread();
            }
            _ => {}
        }
        Ok(())
    }

    fn audit_chunks(&self) -> Run<()> {
        if self.libart.is_locked {
            return Err(Check::Allocator.fails("the space is locked at a safepoint"));
        }
        let walked = self.libart.arenas[&self.heap_mspace()].audit(&self.memory);
        let [chunks, bytes] = walked.map_err(|object| {
            Check::Allocator.fails(format!("the chunk at {object:#x} has a wrong header"))
        })?;
        let counted = [
            self.get_private(Space, SPACE, space::OBJECTS[0]),
            self.get_private(Space, SPACE, space::BYTES[0]),
            self.get_private(Heap, HEAP, heap::BYTES),
        ];
        if counted != [chunks, bytes, bytes] {
            let detail =
                format!("{chunks} chunks take {bytes} bytes, but the counts are {counted:?}");
            return Err(Check::Allocator.fails(detail));
        }
        Ok(())
    }

    fn swap_stacks(&mut self) {
        let (old, new) = (self.allocation_stack(), self.get_private(Heap, HEAP, heap::LIVE_STACK));
        let is_crowded = self.libart.process == Process::CrowdedStack;
        self.libart.known_entries = if is_crowded { CAPACITY - CROWDED_ROOM } else { 0 };
        self.set_private(Stack, old, stack::LENGTH, 0);
        self.set_private(Stack, new, stack::LENGTH, self.libart.known_entries);
        self.set_private(Heap, HEAP, heap::ALLOCATION_STACK, new);
        self.set_private(Heap, HEAP, heap::LIVE_STACK, old);
    }
}
