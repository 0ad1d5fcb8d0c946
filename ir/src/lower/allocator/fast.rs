//! The fast path, and the three ways into it.
//!
//! | Thunk | Caller | Without a cache | With an empty list | Otherwise |
//! |---|---|---|---|---|
//! | `New` | Our code | Attaches, then the entrypoint | The entrypoint | The entrypoint |
//! | `Hook` | The entrypoint's callers | | Refills | The runtime |
//! | `TryNew` | Our inlined code | Attaches, then null | Refills | Null |
//!
//! The fast path makes no call, so that it needs no frame. What must call is a thunk of its own.

use art_abi::layout::{array, class, method, object};
use art_abi::libart::{chunk, stack};
use art_abi::{ClassStatus, Entrypoint};

use super::state::{CACHE, GUARD, LARGEST, VERSION, cache, list};
use super::threads::go_to_stock;
use super::{Allocated, Allocator};
use crate::lower::classes::CACHE_BIAS;
use crate::lower::routines::{element_shift, header_gap};
use crate::{Block, Builder, Cond, Fence, Op, Region, Slot, Thunk, Type, Value, Width};

/// What to allocate. Only an array has a use for its length.
#[derive(Clone, Copy)]
struct Request {
    kind: Allocated,
    class: Value,
    length: Value,
}

impl Allocated {
    fn entrypoint(self) -> Entrypoint {
        if self == Self::Object { Entrypoint::AllocObject } else { Entrypoint::AllocArray }
    }

    /// The arguments, less the last if this is no array: that is the length.
    fn passing(self, args: &[Value]) -> &[Value] {
        &args[..args.len() - usize::from(self == Self::Object)]
    }
}

/// The body of [`Allocator::New`].
pub(super) fn new(b: &mut Builder<'_>, kind: Allocated) {
    let [index, length] = b.words();
    let detached =
        b.aside(|b| b.go_to_thunk(Allocator::AttachThenNew(kind), kind.passing(&[index, length])));
    let declined = b.aside(|b| go_to_entrypoint(b, kind, index, length));
    let cache = open_cache(b, detached, declined);
    let referrer = b.ins(Op::LoadSlot(Slot::Incoming(0)), Type::I32, &[]);
    let class = cached_class(b, referrer, index, 0);
    let object = allocate(b, cache, Request { kind, class, length }, declined, |_, _| declined);
    b.finish(object);
}

/// The body of [`Allocator::AttachThenNew`].
pub(super) fn attach_then_new(b: &mut Builder<'_>, kind: Allocated) {
    let [index, length] = b.words();
    b.call_thunk(Allocator::Attach, &[]);
    go_to_entrypoint(b, kind, index, length);
}

fn go_to_entrypoint(b: &mut Builder<'_>, kind: Allocated, biased_index: Value, length: Value) {
    let index = b.sub(biased_index, CACHE_BIAS);
    b.go_to_thunk(Thunk::Allocate(kind.entrypoint()), kind.passing(&[index, length]));
}

/// The body of [`Allocator::TryNew`].
pub(super) fn try_new(b: &mut Builder<'_>, kind: Allocated) {
    let [class, length] = b.words();
    let detached = b.aside(|b| b.go_to_thunk(Allocator::Attach, &[]));
    let declined = b.aside(|b| b.finish(0));
    let cache = open_cache(b, detached, declined);
    let object = allocate(b, cache, Request { kind, class, length }, declined, |b, list| {
        b.aside(|b| {
            b.go_to_thunk(Allocator::RefillThenTry(kind), kind.passing(&[list, class, length]))
        })
    });
    b.finish(object);
}

/// The body of [`Allocator::RefillThenTry`].
pub(super) fn refill_then_try(b: &mut Builder<'_>, kind: Allocated) {
    let [list, class, length] = b.words();
    let declined = b.aside(|b| b.finish(0));
    let filled = b.call_thunk(Allocator::Refill, &[list]);
    b.leave_if(filled, Cond::Eq, 0, declined);
    b.go_to_thunk(Allocator::TryNew(kind), kind.passing(&[class, length]));
}

/// The body of [`Allocator::Hook`].
pub(super) fn hook(b: &mut Builder<'_>, kind: Allocated) {
    let args @ [index, referrer, length] = b.words();
    let declined = b.aside(|b| go_to_stock(b, kind.entrypoint(), kind.passing(&args)));
    let cache = open_cache(b, declined, declined);
    let class = cached_class(b, referrer, index, array::DATA);
    let object = allocate(b, cache, Request { kind, class, length }, declined, |b, list| {
        b.aside(|b| {
            b.go_to_thunk(Allocator::RefillThenHook(kind), &[index, referrer, length, list])
        })
    });
    b.finish(object);
}

/// The body of [`Allocator::RefillThenHook`].
pub(super) fn refill_then_hook(b: &mut Builder<'_>, kind: Allocated) {
    let [index, referrer, length, list] = b.words();
    let declined =
        b.aside(|b| go_to_stock(b, kind.entrypoint(), kind.passing(&[index, referrer, length])));
    let filled = b.call_thunk(Allocator::Refill, &[list]);
    b.leave_if(filled, Cond::Eq, 0, declined);
    b.go_to_thunk(Allocator::Hook(kind), kind.passing(&[index, referrer, length]));
}

/// Yields the thread's cache. Leaves for `unguarded` if it may have none or allocations are being
/// tracked, and for `shut` if it is another version's or they are being counted.
fn open_cache(b: &mut Builder<'_>, unguarded: Block, shut: Block) -> Value {
    let guard = b.thread_word(GUARD);
    let guard = b.word(guard, 0);
    b.leave_if(guard, Cond::Ne, 0, unguarded);
    let cache = b.thread_word(CACHE);
    let gate = b.word(cache, cache::gate(VERSION));
    let gate = b.read(Width::U8, gate, 0);
    b.leave_if(gate, Cond::Ne, 0, shut);
    cache
}

fn cached_class(b: &mut Builder<'_>, referrer: Value, index: Value, offset: i32) -> Value {
    let types = b.word(referrer, method::RESOLVED_TYPES);
    b.ins(Op::Load(Region::Raw, Width::W32, offset), Type::I32, &[types, index])
}

/// The fast path. It yields an object, or leaves for `declined`, or for the block that `when_empty`
/// makes from the list that has no chunk.
fn allocate(
    b: &mut Builder<'_>,
    cache: Value,
    request: Request,
    declined: Block,
    when_empty: impl FnOnce(&mut Builder<'_>, Value) -> Block,
) -> Value {
    let Request { kind, class, length } = request;
    let size = checked_size(b, request, declined);
    let list = b.add(cache, size);
    let (object, empty) = (b.word(list, list::HEAD), when_empty(b, list));
    b.leave_if(object, Cond::Eq, 0, empty);
    let next = b.word(object, list::LINK);
    b.set(list, list::HEAD, next);
    b.set(object, object::CLASS, class);
    if kind != Allocated::Object {
        b.set(object, array::LENGTH, length);
    }

    let undo = b.aside(|b| {
        put_back(b, object, request);
        b.jump(declined, &[]);
    });
    let field = b.word(list, list::STACK);
    let stack = b.word(field, 0);
    let old_length = b.ins(Op::LoadLinked(stack::LENGTH), Type::I32, &[stack]);
    b.leave_if(old_length, Cond::Uge, stack::USUAL_CAPACITY, undo);
    let new_length = b.add(old_length, 1);
    b.commit(stack, stack::LENGTH, [old_length, new_length], undo);
    let entries = b.word(stack, stack::ENTRIES);
    b.effect(Op::Store(Region::Raw, Width::W32, -4), &[object, entries, new_length]);

    // Whoever sees the object must see its header. And having seen that a class is initialised, we
    // must see all that its initialiser wrote.
    let fence = if kind == Allocated::Object { Fence::AcquireRelease } else { Fence::Publish };
    b.effect(Op::Fence(fence), &[]);
    object
}

/// Yields the size whose list serves a request, or leaves for `declined` if only the runtime can.
fn checked_size(b: &mut Builder<'_>, request: Request, declined: Block) -> Value {
    let Request { kind, class, length } = request;
    b.leave_if(class, Cond::Eq, 0, declined);
    match kind {
        Allocated::Object => {
            let status = b.word(class, class::STATUS);
            b.leave_if(status, Cond::Ne, ClassStatus::Initialized as i32, declined);
        }
        Allocated::Array(width) => {
            b.leave_if(
                length,
                Cond::Ugt,
                (LARGEST - width.array_data()) >> width.shift(),
                declined,
            );
            return size(b, request);
        }
        // This keeps the size from overflowing.
        Allocated::AnyArray => b.leave_if(length, Cond::Ugt, LARGEST, declined),
    }
    let size = size(b, request);
    b.leave_if(size, Cond::Ugt, LARGEST, declined);
    size
}

/// An object's size comes from its class as it is on the device, which may not be the class that we
/// compiled against. An array's is rounded up to fill its chunk, so that arrays use fewer lists.
fn size(b: &mut Builder<'_>, Request { kind, class, length }: Request) -> Value {
    const ROUNDING: i32 = chunk::ALIGNMENT - 1 - chunk::OVERHEAD;
    let padded = match kind {
        Allocated::Object => return b.word(class, class::OBJECT_SIZE),
        Allocated::Array(width) => {
            let data = b.shl(length, i32::from(width.shift()));
            b.add(data, width.array_data() + ROUNDING)
        }
        Allocated::AnyArray => {
            let component = b.word(class, class::COMPONENT_TYPE);
            let shift = element_shift(b, component);
            let gap = header_gap(b, shift);
            let data = b.shl(length, shift);
            let after_header = b.add(data, gap);
            b.add(after_header, array::DATA + ROUNDING)
        }
    };
    let aligned = b.and(padded, -chunk::ALIGNMENT);
    b.add(aligned, chunk::ALIGNMENT - chunk::OVERHEAD)
}

/// Returns an object that nothing has seen to its list. It finds the class and the list afresh, so
/// that the fast path need not keep them in registers.
fn put_back(b: &mut Builder<'_>, object: Value, request: Request) {
    let class = b.word(object, object::CLASS);
    let (size, cache) = (size(b, Request { class, ..request }), b.thread_word(CACHE));
    let list = b.add(cache, size);
    let head = b.word(list, list::HEAD);
    b.set(object, list::LINK, head);
    b.set(list, list::HEAD, object);
    if request.kind != Allocated::Object {
        b.set(object, array::LENGTH, 0);
    }
}
