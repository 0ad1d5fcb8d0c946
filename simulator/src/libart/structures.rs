//! Where the library's structures lie, and what they hold at the start.

use art_abi::layout::{method, thread};
use art_abi::libart::{Symbol, VTABLE_BIAS, heap, mapping, runtime, space, stack};
use art_abi::{Entrypoint, Isa};

use super::arena::Arena;
use super::{Libart, Process, elf};
use crate::cpu::trap;
use crate::memory::{CHUNKS, LIBART, THREAD, TRAPS};
use crate::vm::{THIN_LOCK_ID, Vm};

/// A C++ class of the library's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    /// [`art_abi::libart::runtime`]
    Runtime,
    /// [`art_abi::libart::heap`]
    Heap,
    /// [`art_abi::libart::space`]
    Space,
    /// [`art_abi::libart::stack`]
    Stack,
    /// [`art_abi::libart::mapping`]
    Mapping,
}

const STACK_BYTES: u32 = 4 * stack::USUAL_CAPACITY as u32;
const ENTRIES: [u32; 2] = [LIBART.start, LIBART.start + STACK_BYTES];

/// The library's variables, and after them one object in each kibibyte.
const DATA: u32 = LIBART.start + 2 * STACK_BYTES;
pub const RUNTIME: u32 = DATA + 0x400;
pub const HEAP: u32 = DATA + 0x800;
pub const SPACE: u32 = DATA + 0xc00;
const STACKS: [u32; 2] = [DATA + 0x1000, DATA + 0x1400];
const MAPPINGS: [u32; 2] = [DATA + 0x1800, DATA + 0x1c00];
const FOREIGN_RECORD: u32 = DATA + 0x2000;
const FOREIGN_CACHE: u32 = DATA + 0x2400;
/// What `mmap2` gives out.
pub const PAGES: std::ops::Range<u32> = DATA + 0x4000..LIBART.end;

/// The traps of the library's functions follow those of the entrypoints.
const FUNCTIONS: u32 = TRAPS + 768;
/// Enough for the largest batches.
const FOOTPRINT: u32 = 4 << 20;

/// The address of a symbol.
pub fn address_of(symbol: Symbol) -> u32 {
    use Symbol::*;
    match symbol {
        AllocObject => trap(Entrypoint::AllocObject),
        AllocArray => trap(Entrypoint::AllocArray),
        JniMethodStart => trap(Entrypoint::JniMethodStart),
        RuntimeInstance | AllocationRecords | SpaceVtable | MutexVtable => {
            DATA + 16 * symbol as u32
        }
        _ => FUNCTIONS + 4 * symbol as u32,
    }
}

impl Libart {
    /// The address of a field, given its offset in Android's own library.
    pub(super) fn field(&self, structure: Structure, object: u32, offset: i32) -> u32 {
        let offset = match (self.process, structure, offset) {
            (Process::Grown(grown, at), ..) if grown == structure && offset >= at => offset + 4,
            (Process::SwappedStacks, Structure::Heap, heap::ALLOCATION_STACK) => heap::LIVE_STACK,
            (Process::SwappedStacks, Structure::Heap, heap::LIVE_STACK) => heap::ALLOCATION_STACK,
            _ => offset,
        };
        object.wrapping_add_signed(offset)
    }
}

impl Vm<'_> {
    pub(super) fn get_private(&self, structure: Structure, object: u32, offset: i32) -> u32 {
        self.memory.get(self.libart.field(structure, object, offset), 0)
    }

    pub(super) fn set_private(
        &mut self,
        structure: Structure,
        object: u32,
        offset: i32,
        value: u32,
    ) {
        self.memory.set(self.libart.field(structure, object, offset), 0, value);
    }

    pub(super) fn add_private(
        &mut self,
        structure: Structure,
        object: u32,
        offset: i32,
        amount: i32,
    ) {
        let sum = self.get_private(structure, object, offset).wrapping_add_signed(amount);
        self.set_private(structure, object, offset, sum);
    }

    pub(super) fn set_flag(&mut self, structure: Structure, object: u32, offset: i32, value: bool) {
        self.memory.store(self.libart.field(structure, object, offset), 1, value.into());
    }

    /// The offset of a space's pointer to its arena, which follows a mutex.
    pub(super) fn mspace_offset(&self) -> i32 {
        match self.isa() {
            Isa::Thumb2 => space::LOCK + 48,
            Isa::X86 => space::LOCK + 36,
        }
    }

    /// Lays the library out in memory, and gives it the first thread.
    pub fn load_libart(&mut self) {
        use Structure::*;
        let process = self.libart.process;
        if process != Process::NoHeader {
            let symbols = Symbol::ALL.iter().filter(|&&symbol| process != Process::Without(symbol));
            elf::write(
                &mut self.memory,
                symbols.map(|&symbol| (symbol.name(), address_of(symbol))),
            );
        }
        let arena = Arena::new(&mut self.memory, CHUNKS, process);
        let vtable = |symbol| address_of(symbol).wrapping_add_signed(VTABLE_BIAS);
        // With no room, a batch is one chunk, and more allocations reach the runtime's safepoint.
        let footprint = if self.options.collect_at_every_safepoint { 0 } else { FOOTPRINT };
        let fields = [
            (Runtime, RUNTIME, runtime::HEAP, HEAP),
            (Runtime, RUNTIME, runtime::SAVE_ALL_METHOD, self.callee_saves[0]),
            (Heap, HEAP, heap::SPACE, SPACE),
            (Heap, HEAP, heap::GROWTH_LIMIT, CHUNKS.len() as u32),
            (Heap, HEAP, heap::FOOTPRINT, footprint),
            (Heap, HEAP, heap::CONCURRENT_START, u32::MAX),
            (Heap, HEAP, heap::ALLOCATION_STACK, STACKS[0]),
            (Heap, HEAP, heap::LIVE_STACK, STACKS[1]),
            (Space, SPACE, 0, vtable(Symbol::SpaceVtable)),
            (Space, SPACE, space::BEGIN, CHUNKS.start),
            (Space, SPACE, space::END, CHUNKS.end),
            (Space, SPACE, space::LOCK, vtable(Symbol::MutexVtable)),
            (Space, SPACE, self.mspace_offset(), arena.mspace()),
        ];
        let stacks = (0..2).flat_map(|index| {
            [
                (Stack, STACKS[index], stack::MAPPING, MAPPINGS[index]),
                (Stack, STACKS[index], stack::ENTRIES, ENTRIES[index]),
                (Stack, STACKS[index], stack::CAPACITY, stack::USUAL_CAPACITY as u32),
                (Mapping, MAPPINGS[index], mapping::BEGIN, ENTRIES[index]),
                (Mapping, MAPPINGS[index], mapping::SIZE, STACK_BYTES),
            ]
        });
        for (structure, object, offset, value) in fields.into_iter().chain(stacks) {
            self.set_private(structure, object, offset, value);
        }
        self.libart.arenas.insert(arena.mspace(), arena);
        self.memory.set(address_of(Symbol::RuntimeInstance), 0, RUNTIME);
        self.set_flag(Runtime, RUNTIME, runtime::ROLE + 1, process == Process::Zygote);
        self.set_flag(Runtime, RUNTIME, runtime::IS_CONCURRENT, true);
        self.set_flag(Heap, HEAP, heap::IS_CONCURRENT, true);
        self.reset_thread();
        if process == Process::OtherVersion {
            self.attach_other_version();
        }
    }

    /// Gives the thread what a new one has.
    pub(super) fn reset_thread(&mut self) {
        for slot in thread::PORTABLE_ENTRYPOINTS {
            self.memory.set(THREAD, slot, TRAPS.wrapping_add_signed(slot));
        }
        for slot in [Entrypoint::AllocObject, Entrypoint::AllocArray, Entrypoint::JniMethodStart] {
            self.memory.set(THREAD, slot.offset(), trap(slot));
        }
        let id = THIN_LOCK_ID + self.libart.dead_threads / 2;
        self.memory.set(THREAD, thread::THIN_LOCK_ID, id);
    }

    /// Keeps to the rules that all versions share, and fills the rest of the cache with nonsense.
    fn attach_other_version(&mut self) {
        const VERSION: u32 = 16;
        self.memory.set(self.callee_saves[0], method::NATIVE_FUNCTION, FOREIGN_RECORD);
        self.memory.set(FOREIGN_RECORD, 0, VERSION);
        self.memory.fill(FOREIGN_CACHE - 4 * VERSION..FOREIGN_CACHE, FOREIGN_RECORD);
        self.memory.fill(FOREIGN_CACHE..FOREIGN_CACHE + 4096, crate::memory::JUNK);
        let [guard, cache] = thread::PORTABLE_ENTRYPOINTS;
        self.memory.set(THREAD, guard, address_of(Symbol::AllocationRecords));
        self.memory.set(THREAD, cache, FOREIGN_CACHE);
    }
}
