//! Fills an empty list with a batch of chunks.
//!
//! We ask dlmalloc for one chunk, which it takes from the smallest hole that fits. If the chunk's
//! neighbour is free, we extend into that, and split the result by writing a header for each piece.
//! That repeats until the batch is full. Taking each batch from one fresh block would be simpler,
//! but would never reuse the holes between survivors, and the heap would grow severalfold.
//!
//! The whole batch counts as allocated from then on. The collector takes an object's size from its
//! chunk's header, so the counts come right as it frees the objects one by one.

use art_abi::libart::{Symbol, chunk, heap, space, stack};

use super::Allocator;
use super::state::{CACHE, cache, list, process};
use super::system::{call, with_space_locked};
use crate::{Block, Builder, Cond, Op, Type, Value, Width};

/// The most bytes in a batch, give or take a chunk.
const LARGEST_BATCH: i32 = 4096;
/// A batch takes at most the heap's footprint, shifted right by this, over the number of threads.
/// That keeps the chunks that wait, in every list of every thread, to a small share of the heap.
const FOOTPRINT_SHARE_SHIFT: i32 = 9;
/// Batches may take the heap past its footprint by that, shifted right by this. Beyond that the
/// runtime allocates, at a pace with which the collector can keep up.
const OVERSHOOT_SHIFT: i32 = 3;
/// How many bytes a trip of the clearing loop clears.
const CLEARING_STRIDE: i32 = 64;

/// The body of [`Allocator::Refill`].
pub(super) fn refill(b: &mut Builder<'_>) {
    let [list] = b.words();
    let cache = b.thread_word(CACHE);
    let (size, process) = (b.sub(list, cache), b.word(cache, cache::PROCESS));
    let heap = b.word(process, process::HEAP);
    let rounded = b.add(size, chunk::OVERHEAD + chunk::ALIGNMENT - 1);
    let (rounded, smallest) = (b.and(rounded, -chunk::ALIGNMENT), b.int(chunk::SMALLEST));
    let chunk_size = b.select(Cond::Lt, [rounded, smallest], smallest, rounded);
    let wanted = batch_size(b, process, list, chunk_size);
    let declined = b.aside(|b| b.finish(0));
    let wanted_bytes = b.mul(wanted, chunk_size);
    check_limits(b, process, wanted_bytes, declined);
    b.set(list, list::BATCH, wanted);

    let thread = b.word(cache, cache::THREAD);
    let (bytes, stack_growth) = with_space_locked(b, process, thread, |b| {
        let batch = fill(b, process, list, chunk_size, wanted);
        let space = b.word(process, process::SPACE);
        for (fields, amount) in [(space::BYTES, batch.bytes), (space::OBJECTS, batch.chunks)] {
            for field in fields {
                b.increase(space, field, amount);
            }
        }
        let stack = b.word(heap, heap::ALLOCATION_STACK);
        let (length, before) =
            (b.word(stack, stack::LENGTH), b.word(process, process::STACK_LENGTH));
        b.set(process, process::STACK_LENGTH, length);
        (batch.bytes, b.sub(length, before))
    });
    b.increase_atomically(heap, heap::BYTES, bytes);
    b.when(stack_growth, Cond::Lt, 0, |b| {
        b.call_thunk(Allocator::Reap, &[process]);
    });
    b.finish(bytes);
}

/// How many chunks to ask for. Batches double, so a size that is rarely used wastes little.
fn batch_size(b: &mut Builder<'_>, process: Value, list: Value, chunk_size: Value) -> Value {
    let (heap, threads) = (b.word(process, process::HEAP), b.word(process, process::CACHE_COUNT));
    let footprint = b.word(heap, heap::FOOTPRINT);
    let share = b.ushr(footprint, FOOTPRINT_SHARE_SHIFT);
    let share = b.quotient(share, threads);
    let most_bytes = b.lesser(share, LARGEST_BATCH);
    let most = b.quotient(most_bytes, chunk_size);
    let last = b.word(list, list::BATCH);
    let doubled = b.shl(last, 1);
    let count = b.lesser(doubled, most);
    b.add(count, 1)
}

/// Leaves for `declined` where the runtime would do more than allocate: wake the collector, collect,
/// or throw. It does so when our caller goes to it for this one object.
fn check_limits(b: &mut Builder<'_>, process: Value, wanted_bytes: Value, declined: Block) {
    let heap = b.word(process, process::HEAP);
    let (before, start) = (b.word(heap, heap::BYTES), b.word(heap, heap::CONCURRENT_START));
    b.leave_if(before, Cond::Uge, start, declined);
    let (after, limit) = (b.add(before, wanted_bytes), b.word(heap, heap::GROWTH_LIMIT));
    b.leave_if(after, Cond::Ugt, limit, declined);
    let footprint = b.word(heap, heap::FOOTPRINT);
    b.when(after, Cond::Ugt, footprint, |b| {
        let is_concurrent = b.read(Width::U8, heap, heap::IS_CONCURRENT);
        b.leave_if(is_concurrent, Cond::Eq, 0, declined);
        let overshoot = b.sub(after, footprint);
        let allowed = b.ushr(footprint, OVERSHOOT_SHIFT);
        b.leave_if(overshoot, Cond::Ugt, allowed, declined);
    });
}

struct Batch {
    chunks: Value,
    bytes: Value,
}

/// Puts up to `wanted` chunks in the list, in the order in which dlmalloc gives them.
fn fill(b: &mut Builder<'_>, process: Value, list: Value, size: Value, wanted: Value) -> Batch {
    let done = b.new_block();
    let [lacking, bytes] = [(); 2].map(|()| b.add_param(done, Type::I32));
    let (head, none) = (b.add(list, list::HEAD - list::LINK), b.int(0));
    let (next_run, [previous, left, total]) = b.begin_loop([head, wanted, none]);
    let args = [b.word(process, process::MSPACE), b.sub(size, chunk::OVERHEAD)];
    let first = call(b, process, Symbol::Malloc, &args);
    let exhausted = b.edge(done, &[left, total]);
    b.leave_if(first, Cond::Eq, 0, exhausted);
    b.set(previous, list::LINK, first);

    let others = b.sub(left, 1);
    let run = take_run(b, process, first, size, others);
    let next = [run.last, b.sub(others, run.added), b.add(total, run.bytes)];
    let again = b.edge(next_run, &next);
    b.leave_if(next[1], Cond::Ne, 0, again);
    b.jump(done, &next[1..]);
    b.block = done;
    Batch { chunks: b.sub(wanted, lacking), bytes }
}

/// Adjacent chunks, cleared and linked.
struct Run {
    last: Value,
    /// How many follow the first.
    added: Value,
    bytes: Value,
}

/// Makes a run of the fresh chunk `first`, and of as many as `most` more from its neighbour.
fn take_run(b: &mut Builder<'_>, process: Value, first: Value, size: Value, most: Value) -> Run {
    let (alone, done) = (b.new_block(), b.new_block());
    let [last, added, bytes] = [(); 3].map(|()| b.add_param(done, Type::I32));
    let own_size = size_in(b, first);
    let neighbour = b.add(first, own_size);
    let header = b.word(neighbour, chunk::HEADER);
    let in_use = b.and(header, chunk::IN_USE);
    b.leave_if(in_use, Cond::Ne, 0, alone);
    let room = b.and(header, -chunk::ALIGNMENT);
    let fitting = b.quotient(room, size);
    let count = b.lesser(fitting, most);
    b.leave_if(count, Cond::Eq, 0, alone);
    let extension = b.mul(count, size);
    let request = b.add(own_size, extension);
    let args = [b.word(process, process::MSPACE), first, b.sub(request, chunk::OVERHEAD)];
    let grown = call(b, process, Symbol::GrowInPlace, &args);
    b.leave_if(grown, Cond::Eq, 0, alone);

    let (whole, last_piece) = (size_in(b, first), b.add(first, extension));
    clear_long(b, first, whole);
    split(b, [first, last_piece], size, whole);
    b.jump(done, &[last_piece, count, whole]);

    b.block = alone;
    let end = b.sub(neighbour, chunk::ALIGNMENT);
    clear_short(b, first, end);
    let none = b.int(0);
    b.jump(done, &[first, none, own_size]);
    b.block = done;
    Run { last, added, bytes }
}

/// The size of the chunk that holds `object`.
fn size_in(b: &mut Builder<'_>, object: Value) -> Value {
    let header = b.word(object, chunk::HEADER);
    b.and(header, -chunk::ALIGNMENT)
}

/// Clears from `start` up to and including the word at `end`, which is further by a multiple of 8.
/// That is the shape of a chunk's room.
fn clear_short(b: &mut Builder<'_>, start: Value, end: Value) {
    let (zeros, done) = (b.constant(Type::F64, 0), b.new_block());
    b.set(end, 0, 0);
    let (step, [at]) = b.begin_loop([start]);
    b.leave_if(at, Cond::Eq, end, done);
    b.set(at, 0, zeros);
    let next = b.add(at, 8);
    b.jump(step, &[next]);
    b.block = done;
}

/// Clears the room of a chunk of `size` bytes.
fn clear_long(b: &mut Builder<'_>, object: Value, size: Value) {
    let (zeros, rest) = (b.constant(Type::F64, 0), b.new_block());
    let pairs = b.sub(size, chunk::ALIGNMENT);
    let strides = b.and(pairs, -CLEARING_STRIDE);
    let (strides_end, end) = (b.add(object, strides), b.add(object, pairs));
    let (step, [at]) = b.begin_loop([object]);
    b.leave_if(at, Cond::Eq, strides_end, rest);
    (0..CLEARING_STRIDE).step_by(8).for_each(|offset| b.set(at, offset, zeros));
    let next = b.add(at, CLEARING_STRIDE);
    b.jump(step, &[next]);
    b.block = rest;
    clear_short(b, strides_end, end);
}

/// Splits a cleared chunk of `whole` bytes into linked pieces of `size` bytes, from `first` to a
/// later `last`. That one keeps any slack that dlmalloc has added.
fn split(b: &mut Builder<'_>, [first, last]: [Value; 2], size: Value, whole: Value) {
    const FLAGS: i32 = chunk::IN_USE | chunk::PREVIOUS_IN_USE;
    const { assert!(chunk::HEADER + 4 == list::LINK) };
    // The collector changes this flag when it frees the chunk before, which is why we hold the lock.
    let old_header = b.word(first, chunk::HEADER);
    let first_flags = b.and(old_header, FLAGS);
    let header = b.or(size, FLAGS);

    let (step, [piece]) = b.begin_loop([first]);
    let next = b.add(piece, size);
    let header_and_link = b.compute(Op::Pair, Type::I64, &[header, next]);
    b.set(piece, chunk::HEADER, header_and_link);
    let again = b.edge(step, &[next]);
    b.leave_if(next, Cond::Ne, last, again);

    let first_header = b.or(size, first_flags);
    b.set(first, chunk::HEADER, first_header);
    let before_last = b.sub(last, first);
    let last_size = b.sub(whole, before_last);
    let last_header = b.or(last_size, FLAGS);
    b.set(last, chunk::HEADER, last_header);
}
