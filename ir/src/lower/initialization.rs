//! The thunks that initialise classes, and keep the dex cache's table of static storage.
//!
//! Only a dex file's own compiled code reads that table or has the runtime write it, and each class
//! loader has a table of its own. These thunks hold it to one rule:
//!
//! > A class is in the table only if its initialiser has *finished*; and, where the class could have
//! > been replaced, only if it and its superclasses come from this dex file or the boot loader.
//!
//! One load and a test for null thus tell that a static field may be read, and that a body of the
//! class may run inlined. The runtime's `pInitializeStaticStorage` would break the rule, since it
//! also enters a class that the calling thread is still initialising, and knows nothing of
//! replacement. So it is called only where neither can be the case.

use art_abi::layout::{class, method, thread};
use art_abi::{ClassStatus, Entrypoint};

use super::thunks::{cache_argument, cache_slot, referrer, returning, tail, unbiased_index};
use crate::{Block, Builder, Cond, Fence, Op, Region, Target, Thunk, Type, Value, Width};

pub(super) fn initialize(b: &mut Builder<'_>, vets: bool) {
    let (class, miss) = (cache_argument(b, method::STATIC_STORAGE, 1), b.cold_block());
    b.exit_if_zero(Cond::Eq, class, miss);
    b.end(Op::Return, &[class], &[]);
    b.block = miss;
    let index = unbiased_index(b);
    tail(b, Target::Thunk(Thunk::ResolveThenInitialize(vets)), &[index]);
}

pub(super) fn run_initializer(b: &mut Builder<'_>, vets: bool) {
    let index = b.argument(0, Type::I32);
    let [referrer, class] = [1, 2].map(|word| b.argument(word, Type::Ref));
    let (done, not_ours) = (returning(b, None), b.new_block());
    let status = b.load(Region::Raw, Type::I32, class, class::STATUS);
    let running = b.int(class::STATUS_INITIALIZING);
    b.exit_if(Cond::Ne, [status, running], not_ours);
    // Another thread stores its number before the status, so a stale one is never this thread's.
    let owner = b.load(Region::Raw, Type::I32, class, class::INITIALIZING_THREAD);
    let this_thread = b.ins(Op::LoadThread(Width::W32, thread::TID), Type::I32, &[]);
    b.exit_if(Cond::Eq, [owner, this_thread], done);
    b.jump(not_ours, &[]);

    b.block = not_ours;
    let replaced = b.cold_block();
    if vets {
        exit_if_replaced(b, class, referrer, replaced);
    }
    tail(b, Target::Runtime(Entrypoint::InitializeStaticStorage), &[index, referrer]);

    // Allocating is the one other way to have the runtime initialise a class by its index. No
    // constructor runs, so the instance is plain garbage.
    b.block = replaced;
    let allocate = b.new_block();
    exit_unless_initialized(b, class, allocate);
    b.jump(done, &[]);
    b.block = allocate;
    tail(b, Target::Runtime(Entrypoint::AllocObject), &[index, referrer]);
}

/// Enters the class with the biased `index` if it qualifies, and goes on to `done`.
pub(super) fn trust(b: &mut Builder<'_>, index: Value, vets: bool, done: Block) {
    let known = cache_slot(b, method::STATIC_STORAGE, index);
    b.exit_if_zero(Cond::Ne, known, done);
    let class = cache_slot(b, method::RESOLVED_TYPES, index);
    b.exit_if_zero(Cond::Eq, class, done);
    exit_unless_initialized(b, class, done);
    let referrer = referrer(b);
    if vets {
        exit_if_replaced(b, class, referrer, done);
    }
    // Classes are never collected, so the store needs no card mark.
    let table = b.meta(referrer, &[method::STATIC_STORAGE]);
    b.effect(Op::Store(Region::Cache, Width::W32, 0), &[class, table, index]);
    b.jump(done, &[]);
}

/// What goes on from here sees the initialiser's stores, and so does whoever sees its own.
fn exit_unless_initialized(b: &mut Builder<'_>, class: Value, exit: Block) {
    let status = b.load(Region::Raw, Type::I32, class, class::STATUS);
    let initialized = b.int(ClassStatus::Initialized as i32);
    b.exit_if(Cond::Ne, [status, initialized], exit);
    b.effect(Op::Fence(Fence::Full), &[]);
}

/// Leaves unless each class from `class` up to the first boot class has the referrer's dex cache.
fn exit_if_replaced(b: &mut Builder<'_>, class: Value, referrer: Value, exit: Block) {
    let own = b.meta(referrer, &[method::DECLARING_CLASS, class::DEX_CACHE]);
    let search = b.new_block();
    let current = b.add_param(search, Type::Ref);
    b.jump(search, &[class]);
    b.block = search;
    let cache = b.meta(current, &[class::DEX_CACHE]);
    b.exit_if(Cond::Ne, [cache, own], exit);
    let parent = b.meta(current, &[class::SUPER]);
    let (loader, again) = (b.meta(parent, &[class::LOADER]), b.edge(search, &[parent]));
    b.exit_if_zero(Cond::Ne, loader, again);
}
