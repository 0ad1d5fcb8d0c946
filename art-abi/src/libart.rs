//! The private parts of `libart.so` that thread-local allocation uses.
//!
//! Unlike [`layout`](crate::layout), none of this is a contract that the stock compiler's code
//! relies on, so a device's maker may have changed it. Code proves each item before it uses it.

macro_rules! symbols {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A dynamic symbol of the library.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Symbol {
            $($(#[$doc])* $variant,)*
        }

        impl Symbol {
            /// Every symbol, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in the symbol table.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

symbols! {
    /// What a new thread has in its `AllocObject` entrypoint.
    AllocObject = "art_quick_alloc_object",
    /// What a new thread has in its `AllocArray` entrypoint.
    AllocArray = "art_quick_alloc_array",
    /// What a new thread has in its `JniMethodStart` entrypoint.
    JniMethodStart = "_ZN3art14JniMethodStartEPNS_6ThreadE",
    /// Points to the one [`runtime`].
    RuntimeInstance = "_ZN3art7Runtime9instance_E",
    /// Null unless allocations are being tracked.
    AllocationRecords = "_ZN3art3Dbg26recent_allocation_records_E",
    /// The virtual table of a [`space`].
    SpaceVtable = "_ZTVN3art2gc5space13DlMallocSpaceE",
    /// The virtual table of a mutex.
    MutexVtable = "_ZTVN3art5MutexE",
    /// `(runtime, flag)` Sets [`runtime::COUNTS_ALLOCATIONS`].
    SetStatsEnabled = "_ZN3art7Runtime15SetStatsEnabledEb",
    /// `(heap, objects, bytes)` Lowers [`heap::BYTES`].
    RecordFree = "_ZN3art2gc4Heap10RecordFreeEjj",
    /// `(heap, bytes)` Sets [`heap::FOOTPRINT`], to no more than [`heap::GROWTH_LIMIT`].
    SetIdealFootprint = "_ZN3art2gc4Heap17SetIdealFootprintEj",
    /// `(heap)` False exactly when [`heap::CONCURRENT_START`] is all ones.
    IsGcRequestPending = "_ZNK3art2gc4Heap18IsGCRequestPendingEv",
    /// `(mspace, bytes)` Moves the end of the space that objects come from, and returns the old one.
    MoreCore = "art_heap_morecore",
    /// `(space, thread, size, &chunk_size)` Takes the lock, allocates a chunk and counts it.
    SpaceAlloc = "_ZN3art2gc5space13DlMallocSpace5AllocEPNS_6ThreadEjPj",
    /// `(space, thread, object)` The reverse, which returns the chunk's size.
    SpaceFree = "_ZN3art2gc5space13DlMallocSpace4FreeEPNS_6ThreadEPNS_6mirror6ObjectE",
    /// `(mutex, thread)` Blocks, but is no safepoint.
    Lock = "_ZN3art5Mutex13ExclusiveLockEPNS_6ThreadE",
    /// `(mutex, thread)`
    Unlock = "_ZN3art5Mutex15ExclusiveUnlockEPNS_6ThreadE",
    /// `(memory, size, locked)` Makes an arena of dlmalloc's, [`chunk::MSPACE`] bytes into `memory`.
    CreateMspace = "create_mspace_with_base",
    /// `(mspace, size)`
    Malloc = "mspace_malloc",
    /// `(mspace, memory, size)` Extends a chunk into its free neighbour, or returns null.
    GrowInPlace = "mspace_realloc_in_place",
}

/// How far into a virtual table an object's first word points.
pub const VTABLE_BIAS: i32 = 8;

/// `art::Runtime`
pub mod runtime {
    /// Two flags, of which one is set in `dex2oat` and the other in the zygote.
    pub const ROLE: i32 = 0;
    /// A flag that [`heap::IS_CONCURRENT`](super::heap::IS_CONCURRENT) is a copy of.
    pub const IS_CONCURRENT: i32 = 2;
    /// The [`heap`](super::heap).
    pub const HEAP: i32 = 120;
    /// The method that marks a frame which saves every register.
    pub const SAVE_ALL_METHOD: i32 = 176;
    /// The flag that `Debug.startAllocCounting` sets.
    pub const COUNTS_ALLOCATIONS: i32 = 216;
}

/// `gc::Heap`
pub mod heap {
    /// The [`space`](super::space) that small objects come from.
    pub const SPACE: i32 = 24;
    /// A flag: the collector runs beside the program, and [`BYTES`] may pass [`FOOTPRINT`].
    pub const IS_CONCURRENT: i32 = 44;
    /// What [`BYTES`] may never pass.
    pub const GROWTH_LIMIT: i32 = 112;
    /// The size that the collector aims at.
    pub const FOOTPRINT: i32 = 116;
    /// From this size on, an allocation wakes the concurrent collector.
    pub const CONCURRENT_START: i32 = 176;
    /// The bytes in use. Updates are atomic.
    pub const BYTES: i32 = 192;
    /// The [`stack`](super::stack) of objects allocated since the last collection began.
    pub const ALLOCATION_STACK: i32 = 276;
    /// The stack that a collection swaps that with. It is empty between collections.
    pub const LIVE_STACK: i32 = 280;
}

/// `gc::space::DlMallocSpace`
pub mod space {
    /// The first address.
    pub const BEGIN: i32 = 32;
    /// The address after the last.
    pub const END: i32 = 36;
    /// The counts of bytes: those in use, and all ever allocated.
    pub const BYTES: [i32; 2] = [64, 72];
    /// Likewise of objects.
    pub const OBJECTS: [i32; 2] = [68, 76];
    /// The mutex that guards the counts and the arena. The arena's address comes next.
    pub const LOCK: i32 = 80;
    /// More than a mutex takes on any processor.
    pub const LOCK_ROOM: i32 = 64;
}

/// `gc::accounting::ObjectStack`
pub mod stack {
    /// The [`mapping`](super::mapping) that holds the entries.
    pub const MAPPING: i32 = 24;
    /// The number of entries. A thread claims one by raising this atomically.
    pub const LENGTH: i32 = 28;
    /// The address of the entries.
    pub const ENTRIES: i32 = 36;
    /// How many there is room for.
    pub const CAPACITY: i32 = 40;
    /// What the capacity is in Android's source.
    pub const USUAL_CAPACITY: i32 = 1 << 20;
}

/// `MemMap`
pub mod mapping {
    /// The first address.
    pub const BEGIN: i32 = 24;
    /// The size in bytes.
    pub const SIZE: i32 = 28;
}

/// A chunk of dlmalloc's, seen from the object that it holds.
pub mod chunk {
    /// The chunk's size, plus its flags. The next chunk's header is that size further on.
    pub const HEADER: i32 = -4;
    /// How much of the size the object cannot use.
    pub const OVERHEAD: i32 = 4;
    /// What sizes and objects' addresses are multiples of.
    pub const ALIGNMENT: i32 = 8;
    /// The least size.
    pub const SMALLEST: i32 = 16;
    /// The flag that says that the chunk before is in use.
    pub const PREVIOUS_IN_USE: i32 = 1;
    /// The flag that says that this chunk is.
    pub const IN_USE: i32 = 2;
    /// Where an arena's own state lies in its memory.
    pub const MSPACE: i32 = 8;
}
