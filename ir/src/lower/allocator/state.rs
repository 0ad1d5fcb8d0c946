//! The allocator's own records, each a page from the kernel.
//!
//! Files from several versions of the compiler can share a process, so three things never change:
//!
//! - [`ANCHOR`] holds 0 or the address of a record that starts with its version. Only that version
//!   may touch the rest of the record, or any thread's slots.
//! - A thread's [`GUARD`] slot points to a word that is 0 only if its [`CACHE`] slot holds a cache.
//! - A cache has a [gate](cache::gate) for each version. Only its own version's is ever open.
//!
//! Code of another version thus finds its gate shut, and calls the thread's entrypoints. Those lead
//! to the fast path of the version that came first.

use art_abi::layout::{method, thread};
use art_abi::libart::{Symbol, chunk};

/// Any change to the records, or to what their fields mean, takes the next number.
pub(super) const VERSION: i32 = 1;
/// How many versions there can be.
pub(super) const VERSIONS: i32 = 16;

/// The one word that every file can find and that the runtime never uses: in the boot image's
/// `SaveAll` method, the field that only native methods need.
pub(super) const ANCHOR: i32 = method::NATIVE_FUNCTION;

/// At first this slot points to code, which is never 0. We point it at the runtime's record of
/// tracked allocations, so that one test sees both that the thread has a cache and that nothing is
/// tracked.
pub(super) const GUARD: i32 = thread::PORTABLE_ENTRYPOINTS[0];
/// The thread's [`cache`], once it has one.
pub(super) const CACHE: i32 = thread::PORTABLE_ENTRYPOINTS[1];

/// The size of the largest object that has a list.
pub(super) const LARGEST: i32 = 512 - chunk::OVERHEAD;

/// What all threads share. From [`CACHES`](process::CACHES) on, the space's lock guards the fields.
pub(super) mod process {
    use super::Symbol;

    pub const VERSION: i32 = 0;
    /// How far the proof has come, as a `proof::Stage`. The proof fills the fields that follow.
    pub const STAGE: i32 = 4;
    /// The id of the process in which the proof succeeded.
    pub const ID: i32 = 8;
    pub const RUNTIME: i32 = 12;
    pub const HEAP: i32 = 16;
    pub const SPACE: i32 = 20;
    pub const MSPACE: i32 = 24;
    /// How often the proof has come to watch the allocation stack, and what it last saw.
    pub const VISITS: i32 = 28;
    pub const WATCHED_STACK: i32 = 32;
    pub const WATCHED_LENGTH: i32 = 36;
    /// The library's hash, string and symbol tables, in that order.
    pub const ELF_TABLES: i32 = 40;
    /// The first of all caches, and their number.
    pub const CACHES: i32 = 52;
    pub const CACHE_COUNT: i32 = 56;
    /// The length of the allocation stack at the last refill. Only a collection lowers it.
    pub const STACK_LENGTH: i32 = 60;
    /// The address of each symbol.
    pub const SYMBOLS: i32 = 64;

    pub const fn symbol(symbol: Symbol) -> i32 {
        SYMBOLS + 4 * symbol as i32
    }
}

/// One thread's lists. The cache's address plus a size in bytes is the [`list`] for that size.
pub(super) mod cache {
    /// How far into its page the cache's address is.
    pub const IN_PAGE: i32 = 4 * super::VERSIONS;
    /// The next of all caches.
    pub const NEXT: i32 = 3072;
    pub const PROCESS: i32 = 3076;
    /// The owner: its `Thread*`, its id in the runtime, and its id in the kernel.
    pub const THREAD: i32 = 3080;
    pub const THIN_LOCK_ID: i32 = 3084;
    pub const KERNEL_ID: i32 = 3088;

    /// Holds the address of a byte, and is open while that is 0. An open gate's byte is the
    /// runtime's flag for counting allocations.
    pub const fn gate(version: i32) -> i32 {
        -4 * version
    }
}

/// The free chunks for objects of one size, which is a multiple of 4.
pub(super) mod list {
    /// The first chunk, or 0. A chunk is all zeros, but for its [`LINK`] to the next.
    pub const HEAD: i32 = 0;
    /// How many chunks the last refill asked for.
    pub const BATCH: i32 = 1024;
    /// Where the heap points to its allocation stack. A copy in each list saves the fast path a
    /// register.
    pub const STACK: i32 = 2048;

    /// The class takes the link's place.
    pub const LINK: i32 = art_abi::layout::object::CLASS;
}
