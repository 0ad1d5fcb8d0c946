//! A model of what thread-local allocation uses: `libart.so`'s symbols, its private structures,
//! dlmalloc, and a few system calls.
//!
//! Compiled code carves chunks out of an arena of their own, beside the simulator's heap. Whenever
//! the processor stops, the objects that it has pushed on the allocation stack are checked and
//! handed to the collector. Each collection audits the arena's headers against the runtime's counts.

mod arena;
mod calls;
mod elf;
mod objects;
mod structures;

use art_abi::libart::Symbol;
use rustc_hash::FxHashMap;

use self::arena::Arena;
pub use self::structures::Structure;

/// What compiled code finds in its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Process {
    /// An app on Android's own library.
    #[default]
    Usual,
    /// The allocation stack is nearly full after each collection.
    CrowdedStack,
    /// At each collection the thread ends, and the program goes on in another. Only every second
    /// one has its forerunner's id. The program must take no locks.
    ShortLivedThreads,
    /// The zygote.
    Zygote,
    /// Allocations are counted from the first collection on.
    Counting,
    /// Allocations are tracked from the first collection on.
    Tracking,
    /// A file of another version of the compiler has given the thread its lists.
    OtherVersion,
    /// The library has no ELF header.
    NoHeader,
    /// The library lacks a symbol.
    Without(Symbol),
    /// A maker has added a word to a structure, at this offset.
    Grown(Structure, i32),
    /// The library's chunks end in a footer, as a hardened dlmalloc's do.
    Footers,
    /// The heap's two stacks have changed places.
    SwappedStacks,
}

/// What thread-local allocation did in a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allocations {
    /// The objects that compiled code allocated by itself.
    pub fast: u64,
    /// Those of them that came after the first collection.
    pub fast_after_collecting: u64,
    /// The objects that the runtime allocated.
    pub slow: u64,
    /// How often it found the allocation stack full.
    pub full_stacks: u64,
    /// The bytes that waited in lists at the last collection.
    pub waiting_bytes: u32,
    /// The pages that compiled code has mapped, and not unmapped.
    pub pages: usize,
}

/// The state that is not in the guest's memory.
#[derive(Default)]
pub struct Libart {
    process: Process,
    pub allocations: Allocations,
    /// By the address of their state: the heap's, and any that the code has made.
    arenas: FxHashMap<u32, Arena>,
    /// The size of each mapping that the code has made, by its address.
    mappings: FxHashMap<u32, u32>,
    mapped_bytes: u32,
    /// How many entries of the allocation stack the collector knows of.
    known_entries: u32,
    /// The bytes in the chunks of those objects that are alive.
    object_bytes: u32,
    is_locked: bool,
    refills: u32,
    /// How many threads have ended.
    dead_threads: u32,
}

impl Libart {
    pub fn new(process: Process) -> Self {
        Self { process, ..Self::default() }
    }
}
