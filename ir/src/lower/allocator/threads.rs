//! The life of a thread's cache.
//!
//! Nothing tells us that a thread has ended, so others clean up after it. The runtime gives a new
//! thread the lowest free id, and the cache that bears that id can only be an orphan: the thread
//! adopts it. And after each collection, some thread asks the kernel which owners are gone, and
//! frees their chunks.

use art_abi::layout::thread;
use art_abi::libart::{Symbol, heap, runtime};
use art_abi::{Entrypoint, linux};

use super::Allocator;
use super::proof::Stage;
use super::state::{ANCHOR, CACHE, GUARD, LARGEST, VERSION, VERSIONS, cache, list, process};
use super::system::{call, map, system_call, unmap, with_space_locked};
use crate::{Block, Builder, Cond, Fence, Op, Shortcut, Thunk, ThunkTarget, Type, Value};

/// Each entrypoint that we replace, and what it must hold until then.
const HOOKS: [(Entrypoint, Symbol); 3] = [
    (Entrypoint::AllocObject, Symbol::AllocObject),
    (Entrypoint::AllocArray, Symbol::AllocArray),
    (Entrypoint::JniMethodStart, Symbol::JniMethodStart),
];

/// Leaves a hook for the code that it has replaced, with up to three arguments.
pub(in crate::lower) fn go_to_stock(b: &mut Builder<'_>, entrypoint: Entrypoint, args: &[Value]) {
    let (_, stock) = HOOKS.into_iter().find(|hook| hook.0 == entrypoint).expect("it has a hook");
    let cache = b.thread_word(CACHE);
    let process = b.word(cache, cache::PROCESS);
    let pointer = b.add(process, process::symbol(stock));
    b.go_to_thunk(Thunk::JumpThrough(args.len() as u8), &[args, &[pointer]].concat());
}

/// The body of [`Allocator::Attach`].
pub(super) fn attach(b: &mut Builder<'_>, target: &ThunkTarget) {
    let hooks_natives = target.natives.iter().any(Option::is_some);
    let hooks = &HOOKS[..HOOKS.len() - usize::from(!hooks_natives)];
    let done = b.aside(|b| b.finish(0));
    let anchor = b.int(target.save_all as i32 + ANCHOR);
    let process = b.word(anchor, 0);
    let first = b.aside(|b| create_process(b, anchor, done));
    b.leave_if(process, Cond::Eq, 0, first);
    let version = b.word(process, process::VERSION);
    b.leave_if(version, Cond::Ne, VERSION, done);
    let stage = b.word(process, process::STAGE);
    b.leave_if(stage, Cond::Eq, Stage::Refused, done);
    let unproven = b.aside(|b| b.go_to_thunk(Allocator::Prove, &[process]));
    b.leave_if(stage, Cond::Ne, Stage::Proven, unproven);
    b.effect(Op::Fence(Fence::Acquire), &[]);

    // If an entrypoint is not the runtime's, it is ours already or somebody else's to keep.
    for &(entrypoint, stock) in hooks {
        let (held, stock) =
            (b.thread_word(entrypoint.offset()), b.word(process, process::symbol(stock)));
        b.leave_if(held, Cond::Ne, stock, done);
    }
    let thread = b.call_thunk(Thunk::ThreadAddress, &[]);
    let cache = with_space_locked(b, process, thread, |b| claim_cache(b, process));
    b.leave_if(cache, Cond::Eq, 0, done);
    b.set(cache, cache::THREAD, thread);
    b.effect(Op::StoreThread(CACHE), &[cache]);
    let records = b.word(process, process::symbol(Symbol::AllocationRecords));
    b.effect(Op::StoreThread(GUARD), &[records]);
    let shortcuts = Shortcut::all(target.machine.isa).iter().map(|it| it.slots());
    for (entrypoint, keeper) in hooks.iter().map(|hook| (hook.0, None)).chain(shortcuts) {
        if let Some(keeper) = keeper {
            let stock = b.thread_word(entrypoint.offset());
            b.effect(Op::StoreThread(keeper.offset()), &[stock]);
        }
        let hook = b.call_thunk(Thunk::HookAddress(entrypoint), &[]);
        b.effect(Op::StoreThread(entrypoint.offset()), &[hook]);
    }
    b.jump(done, &[]);
}

/// Makes the process's record, unless another thread is quicker.
fn create_process(b: &mut Builder<'_>, anchor: Value, done: Block) {
    let process = map(b, 1, done);
    b.set(process, process::VERSION, VERSION);
    b.set(process, process::STAGE, Stage::Unexamined);
    b.effect(Op::Fence(Fence::Publish), &[]);
    let lost = b.aside(|b| {
        unmap(b, process, 1);
        b.jump(done, &[]);
    });
    let old = b.ins(Op::LoadLinked(0), Type::I32, &[anchor]);
    b.leave_if(old, Cond::Ne, 0, lost);
    b.commit(anchor, 0, [old, process], lost);
    b.jump(done, &[]);
}

/// Yields an adopted or a new cache, or 0 if there is no memory. The space must be locked.
fn claim_cache(b: &mut Builder<'_>, process: Value) -> Value {
    let (claim, create, done) = (b.new_block(), b.new_block(), b.new_block());
    let (claimed, result) = (b.add_param(claim, Type::I32), b.add_param(done, Type::I32));
    let (own_id, first) = (b.thread_word(thread::THIN_LOCK_ID), b.word(process, process::CACHES));
    let (next_cache, [cache]) = b.begin_loop([first]);
    b.leave_if(cache, Cond::Eq, 0, create);
    let (id, adopt) = (b.word(cache, cache::THIN_LOCK_ID), b.edge(claim, &[cache]));
    b.leave_if(id, Cond::Eq, own_id, adopt);
    let next = b.word(cache, cache::NEXT);
    b.jump(next_cache, &[next]);

    b.block = create;
    let no_memory = b.aside(|b| {
        let none = b.int(0);
        b.jump(done, &[none]);
    });
    let cache = create_cache(b, process, no_memory);
    b.set(cache, cache::THIN_LOCK_ID, own_id);
    b.set(cache, cache::NEXT, first);
    b.set(process, process::CACHES, cache);
    b.increase(process, process::CACHE_COUNT, 1);
    b.jump(claim, &[cache]);

    b.block = claim;
    let kernel_id = system_call(b, linux::GETTID, &[]);
    b.set(claimed, cache::KERNEL_ID, kernel_id);
    b.jump(done, &[claimed]);
    b.block = done;
    result
}

fn create_cache(b: &mut Builder<'_>, process: Value, no_memory: Block) -> Value {
    let page = map(b, 1, no_memory);
    let cache = b.add(page, cache::IN_PAGE);
    b.set(cache, cache::PROCESS, process);
    // No version is 0, so the first byte of ours keeps a gate shut.
    let shut = b.add(process, process::VERSION);
    for_each_word(b, cache, [cache::gate(VERSIONS), cache::gate(1)], |b, gate| {
        b.set(gate, 0, shut)
    });
    let runtime = b.word(process, process::RUNTIME);
    let counting = b.add(runtime, runtime::COUNTS_ALLOCATIONS);
    b.set(cache, cache::gate(VERSION), counting);
    let heap = b.word(process, process::HEAP);
    let stack = b.add(heap, heap::ALLOCATION_STACK);
    for_each_word(b, cache, [0, LARGEST], |b, list| b.set(list, list::STACK, stack));
    cache
}

/// Builds `body` to run on the address of each word from one offset to another, both included.
fn for_each_word(
    b: &mut Builder<'_>,
    base: Value,
    offsets: [i32; 2],
    body: impl FnOnce(&mut Builder<'_>, Value),
) {
    let [first, last] = offsets.map(|offset| b.add(base, offset));
    let (step, [address]) = b.begin_loop([first]);
    body(b, address);
    let next = b.add(address, 4);
    let again = b.edge(step, &[next]);
    b.leave_if(next, Cond::Ule, last, again);
}

/// The body of [`Allocator::Reap`].
pub(super) fn reap(b: &mut Builder<'_>) {
    let [process] = b.words();
    let done = b.aside(|b| b.finish(0));
    // After a fork, the thread that lives on has a new id in the kernel, and would seem dead.
    let (id, proven_in) = (system_call(b, linux::GETPID, &[]), b.word(process, process::ID));
    b.leave_if(id, Cond::Ne, proven_in, done);
    let thread = b.call_thunk(Thunk::ThreadAddress, &[]);
    let orphans = with_space_locked(b, process, thread, |b| unlink_orphans(b, process));

    let (next_orphan, [orphan]) = b.begin_loop([orphans]);
    b.leave_if(orphan, Cond::Eq, 0, done);
    for_each_word(b, orphan, [0, LARGEST], |b, list| free_list(b, process, thread, list));
    let (next, page) = (b.word(orphan, cache::NEXT), b.sub(orphan, cache::IN_PAGE));
    unmap(b, page, 1);
    b.jump(next_orphan, &[next]);
}

/// Moves the caches of dead threads to a list of their own, and yields that.
fn unlink_orphans(b: &mut Builder<'_>, process: Value) -> Value {
    let (first_link, none, end) = (b.add(process, process::CACHES), b.int(0), b.new_block());
    let (step, [link, orphans]) = b.begin_loop([first_link, none]);
    let cache = b.word(link, 0);
    b.leave_if(cache, Cond::Eq, 0, end);
    let owner = b.word(cache, cache::KERNEL_ID);
    let answer = system_call(b, linux::SCHED_GETSCHEDULER, &[owner]);
    let next_link = b.add(cache, cache::NEXT);
    let is_alive = b.edge(step, &[next_link, orphans]);
    b.leave_if(answer, Cond::Ne, linux::ESRCH, is_alive);
    let next = b.word(next_link, 0);
    b.set(link, 0, next);
    b.set(next_link, 0, orphans);
    b.increase(process, process::CACHE_COUNT, -1);
    b.jump(step, &[link, cache]);
    b.block = end;
    orphans
}

fn free_list(b: &mut Builder<'_>, process: Value, thread: Value, list: Value) {
    let (head, end) = (b.word(list, list::HEAD), b.new_block());
    let (step, [chunk]) = b.begin_loop([head]);
    b.leave_if(chunk, Cond::Eq, 0, end);
    let (next, space) = (b.word(chunk, list::LINK), b.word(process, process::SPACE));
    let freed = call(b, process, Symbol::SpaceFree, &[space, thread, chunk]);
    let (heap, change) = (b.word(process, process::HEAP), b.sub(0, freed));
    b.increase_atomically(heap, heap::BYTES, change);
    b.jump(step, &[next]);
    b.block = end;
}
