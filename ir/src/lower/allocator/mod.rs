//! Thread-local allocation, on a runtime that has none.
//!
//! The runtime takes a lock, calls dlmalloc and updates five counters for every object. Here each
//! thread does that once for a batch of equal chunks, and keeps them in a free list for each size.
//! Allocating is then taking a chunk from a list, and pushing it on the collector's allocation
//! stack. The collector frees only what it has found on that stack, so it never sees the chunks
//! that wait. Whatever is unusual goes to the runtime's entrypoint, as it would without all this.
//!
//! | Module | Job |
//! |---|---|
//! | [`sites`] | Chooses the thunk that each allocating operation calls |
//! | [`state`] | The records of the process and of each thread |
//! | [`fast`] | Takes a chunk from a list, for our own code and for the thread's entrypoints |
//! | [`refill`] | Carves a batch of chunks out of the runtime's heap |
//! | [`threads`] | Gives a thread its lists, and frees those of dead threads |
//! | [`proof`] | Shows that this process's `libart.so` is laid out as [`art_abi::libart`] says |
//! | [`symbols`] | Finds that library's symbols |
//! | [`system`] | Calls the kernel and the library |
//!
//! Nothing here is a safepoint, short of a final jump to the runtime. So no collection can pass its
//! first checkpoint meanwhile, and objects are handled as plain words. `docs/runtime.md` argues
//! the barriers, and `docs/allocation.md` has the rest.

mod fast;
mod proof;
mod refill;
mod sites;
mod state;
mod symbols;
mod system;
mod threads;

pub(super) use self::threads::go_to_stock;
use crate::text::token_enum;
use crate::{Builder, Linkage, Thunk, ThunkTarget, Width};

token_enum! {
    /// A thunk of the thread-local allocator.
    pub enum Allocator {
        /// `[_, index]` or `[_, index, length]` Allocates, by any means. The index is that of a
        /// class in the caller's dex cache, with the usual bias.
        New(kind: Allocated) = "new",
        /// `[_, class]` or `[_, class, length]` Allocates without the runtime, or yields null. The
        /// class may be null.
        TryNew(kind: Allocated) = "try_new",
        /// `[index, method]` or `[index, method, length]` Stands in for the thread's entrypoint.
        Hook(kind: Allocated) = "hook",
        /// `[index, length]` Goes on with `New` on a thread that may have no lists.
        AttachThenNew(kind: Allocated) = "attach_then_new",
        /// `[list, class, length]` Goes on with `TryNew` from an empty list.
        RefillThenTry(kind: Allocated) = "refill_then_try",
        /// `[index, method, length, list]` Goes on with `Hook` from an empty list.
        RefillThenHook(kind: Allocated) = "refill_then_hook",
        /// `[list]` Fills an empty list of the thread's. Yields 0 if the runtime must allocate.
        Refill = "refill",
        /// `[]` Gives the thread its lists, or takes a step towards that. Yields 0.
        Attach = "attach",
        /// `[process]` Frees the lists of dead threads.
        Reap = "reap",
        /// `[process]` Takes the next step of the proof. Yields 0.
        Prove = "prove",
        /// `[process]` Looks every symbol up. Yields 0 if one is missing.
        FindSymbols = "find_symbols",
        /// `[address]` The aligned word that holds an address, or 0 if that cannot be read.
        Peek = "peek",
    }

    /// What is allocated.
    pub enum Allocated {
        /// An object that is no array.
        Object = "object",
        /// An array whose elements are known to have the size of this width.
        Array(width: Width) = "array",
        /// An array whose class tells the size of its elements.
        AnyArray = "any_array",
    }
}

impl From<Allocator> for Thunk {
    fn from(part: Allocator) -> Self {
        Self::Allocator(part)
    }
}

impl Allocator {
    /// How the thunk is called. Those that methods call leave word 0 free for the result.
    pub(crate) fn linkage(self) -> Linkage {
        match self {
            Self::New(_) | Self::TryNew(_) => Linkage::Dispatch,
            _ => Linkage::Runtime,
        }
    }

    /// Whether the thunk may end in the runtime.
    pub(crate) fn is_safepoint(self) -> bool {
        matches!(
            self,
            Self::New(_) | Self::AttachThenNew(_) | Self::Hook(_) | Self::RefillThenHook(_)
        )
    }

    pub(super) fn build(self, b: &mut Builder<'_>, target: &ThunkTarget) {
        match self {
            Self::New(kind) => fast::new(b, kind),
            Self::TryNew(kind) => fast::try_new(b, kind),
            Self::Hook(kind) => fast::hook(b, kind),
            Self::AttachThenNew(kind) => fast::attach_then_new(b, kind),
            Self::RefillThenTry(kind) => fast::refill_then_try(b, kind),
            Self::RefillThenHook(kind) => fast::refill_then_hook(b, kind),
            Self::Refill => refill::refill(b),
            Self::Attach => threads::attach(b, target),
            Self::Reap => threads::reap(b),
            Self::Prove => proof::prove(b, target.save_all as i32),
            Self::FindSymbols => symbols::find_symbols(b),
            Self::Peek => system::peek_body(b),
        }
    }
}
