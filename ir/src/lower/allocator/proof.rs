//! Proves, once in each process, all that the allocator assumes of `libart.so`.
//!
//! There are three kinds of evidence, and none can fault or disturb the real heap:
//!
//! - **Landmarks.** A field holds a value that we know already, such as the address of a virtual
//!   table. These are read by [`peek`].
//! - **Experiments.** One of the library's own functions runs on a blank object in scratch memory,
//!   and shows which field it reads or writes.
//! - **Watching.** Between two of our visits, the runtime's own allocation pushes an object on what
//!   we take to be the allocation stack.
//!
//! Each visit takes one step, while its allocation goes to the runtime. A failure is final.

use art_abi::layout::object;
use art_abi::libart::{Symbol, VTABLE_BIAS, chunk, heap, mapping, runtime, space, stack};
use art_abi::{Entrypoint, linux};

use super::Allocator;
use super::state::process;
use super::system::{
    PAGE_SIZE, call, map, peek, peek_byte, require_probing, system_call, unmap, with_space_locked,
};
use crate::lower::raw::Word;
use crate::{Block, Builder, Cond, Edge, Fence, Op, Thunk, Type, Value, Width};

/// How far the proof has come.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// The record is new.
    Unexamined,
    /// The symbols and the runtime are known. The zygote stays here, since its forks get a new space.
    Found,
    /// Only the allocation stack is unproven.
    Watching,
    /// Some thread is taking a step.
    Busy,
    Refused,
    Proven,
}

impl Word for Stage {
    fn value(self, b: &mut Builder<'_>) -> Value {
        b.int(self as i32)
    }
}

/// A page for blank objects, then an arena's.
const SCRATCH_PAGES: i32 = 2;
/// A collection spoils the watching, and may last for thousands of allocations. So the proof looks
/// at the first few visits of each period, and gives up only after many periods.
const WATCHED_VISITS: i32 = 8;
const VISITS_IN_PERIOD: i32 = 1024;
const MOST_VISITS: i32 = 1024 * VISITS_IN_PERIOD;

/// One step under construction.
struct Step<'a, 'f> {
    b: &'a mut Builder<'f>,
    process: Value,
    save_all: i32,
    /// Where a failed requirement leads.
    refused: Block,
}

/// The body of [`Allocator::Prove`].
pub(super) fn prove(b: &mut Builder<'_>, save_all: i32) {
    let [process] = b.words();
    let later = b.aside(|b| b.finish(0));
    let runtime = b.word(process, process::RUNTIME);
    b.when(runtime, Cond::Ne, 0, |b| {
        let role = b.read(Width::U16, runtime, runtime::ROLE);
        b.leave_if(role, Cond::Ne, 0, later);
    });
    // The stage is also the lock, for which nobody waits.
    let stage = b.ins(Op::LoadLinked(process::STAGE), Type::I32, &[process]);
    b.leave_if(stage, Cond::Uge, Stage::Busy, later);
    let busy = Stage::Busy.value(b);
    b.commit(process, process::STAGE, [stage, busy], later);
    b.effect(Op::Fence(Fence::Acquire), &[]);

    let (done, found, watching) = (b.new_block(), b.new_block(), b.new_block());
    let next_stage = b.add_param(done, Type::I32);
    let refused = b.aside(|b| advance(b, done, Stage::Refused));
    b.leave_if(stage, Cond::Eq, Stage::Found, found);
    b.leave_if(stage, Cond::Eq, Stage::Watching, watching);
    let mut step = Step { b, process, save_all, refused };
    step.find_runtime();
    advance(step.b, done, Stage::Found);

    step.b.block = found;
    step.check_layout();
    advance(step.b, done, Stage::Watching);

    step.b.block = watching;
    let same = Stage::Watching.value(step.b);
    let undecided = step.b.edge(done, &[same]);
    step.watch(undecided);
    advance(b, done, Stage::Proven);

    b.block = done;
    b.effect(Op::Fence(Fence::Release), &[]);
    b.set(process, process::STAGE, next_stage);
    b.finish(0);
}

fn advance(b: &mut Builder<'_>, done: Block, stage: Stage) {
    let stage = stage.value(b);
    b.jump(done, &[stage]);
}

impl Step<'_, '_> {
    fn require(&mut self, actual: Value, expected: impl Word) {
        self.b.leave_if(actual, Cond::Ne, expected, self.refused);
    }

    /// Requires a field of an object that may not exist to hold `expected`.
    fn require_field(&mut self, base: Value, offset: i32, expected: impl Word) {
        let actual = peek(self.b, base, offset);
        self.require(actual, expected);
    }

    fn symbol(&mut self, symbol: Symbol) -> Value {
        self.b.word(self.process, process::symbol(symbol))
    }

    fn call(&mut self, function: Symbol, first: Value, rest: &[i32]) -> Value {
        let args: Vec<_> = [first].into_iter().chain(rest.iter().map(|&n| self.b.int(n))).collect();
        call(self.b, self.process, function, &args)
    }

    fn find_runtime(&mut self) {
        require_probing(self.b, self.refused);
        let found = self.b.call_thunk(Allocator::FindSymbols, &[self.process]);
        self.require(found, 1);
        // This shows that we have found the right library, at the right address.
        let entrypoint = self.b.thread_word(Entrypoint::AllocObject.offset());
        let expected = self.symbol(Symbol::AllocObject);
        self.require(entrypoint, expected);

        let instance = self.symbol(Symbol::RuntimeInstance);
        let runtime = peek(self.b, instance, 0);
        self.require_field(runtime, runtime::SAVE_ALL_METHOD, self.save_all);
        self.b.set(self.process, process::RUNTIME, runtime);
    }

    fn check_layout(&mut self) {
        let runtime = self.b.word(self.process, process::RUNTIME);
        let heap = peek(self.b, runtime, runtime::HEAP);
        let space = peek(self.b, heap, heap::SPACE);
        self.b.set(self.process, process::HEAP, heap);
        self.b.set(self.process, process::SPACE, space);
        for (offset, vtable) in [(0, Symbol::SpaceVtable), (space::LOCK, Symbol::MutexVtable)] {
            let vtable = self.symbol(vtable);
            let expected = self.b.add(vtable, VTABLE_BIAS);
            self.require_field(space, offset, expected);
        }
        // The runtime's flag lies right after those of its role, so this places them too.
        let original = peek_byte(self.b, runtime, runtime::IS_CONCURRENT);
        self.b.leave_if(original, Cond::Ugt, 1, self.refused);
        let copy = peek_byte(self.b, heap, heap::IS_CONCURRENT);
        self.require(copy, original);
        let mspace_field = self.find_mspace(space);

        let thread = self.b.call_thunk(Thunk::ThreadAddress, &[]);
        self.with_scratch(|step, scratch| {
            step.experiment_on_heap(scratch);
            step.experiment_on_space(scratch, mspace_field, thread);
        });

        // Only now is the lock known well enough to take. It keeps the end still.
        let process = self.process;
        let [real_end, our_end] = with_space_locked(self.b, process, thread, |b| {
            let args = [b.word(process, process::MSPACE), b.int(0)];
            [call(b, process, Symbol::MoreCore, &args), peek(b, space, space::END)]
        });
        self.require(our_end, real_end);
        let id = system_call(self.b, linux::GETPID, &[]);
        self.b.set(process, process::ID, id);
    }

    /// Yields the offset at which the space points to its arena. That depends on the size of a
    /// mutex, which differs between processors.
    fn find_mspace(&mut self, space: Value) -> Value {
        let b = &mut *self.b;
        let begin = peek(b, space, space::BEGIN);
        let (mspace, first) = (b.add(begin, chunk::MSPACE), b.int(space::LOCK));
        b.set(self.process, process::MSPACE, mspace);
        let (step, [offset]) = b.begin_loop([first]);
        b.leave_if(offset, Cond::Gt, space::LOCK + space::LOCK_ROOM, self.refused);
        let (word, next) = (peek(b, space, offset), b.add(offset, 4));
        let again = b.edge(step, &[next]);
        b.leave_if(word, Cond::Ne, mspace, again);
        offset
    }

    fn with_scratch(&mut self, body: impl FnOnce(&mut Step<'_, '_>, Value)) {
        let (scratch, outer) = (map(self.b, SCRATCH_PAGES, self.refused), self.refused);
        self.refused = self.b.aside(|b| {
            unmap(b, scratch, SCRATCH_PAGES);
            b.jump(outer, &[]);
        });
        body(self, scratch);
        self.refused = outer;
        unmap(self.b, scratch, SCRATCH_PAGES);
    }

    /// Treats `blank` as a runtime, and then as a heap.
    fn experiment_on_heap(&mut self, blank: Value) {
        self.b.set(blank, runtime::COUNTS_ALLOCATIONS, 1);
        self.call(Symbol::SetStatsEnabled, blank, &[0]);
        self.require_field(blank, runtime::COUNTS_ALLOCATIONS, 0);

        self.b.set(blank, heap::GROWTH_LIMIT, 1);
        self.call(Symbol::SetIdealFootprint, blank, &[2]);
        self.require_field(blank, heap::FOOTPRINT, 1);

        self.b.set(blank, heap::CONCURRENT_START, -1);
        let pending = self.call(Symbol::IsGcRequestPending, blank, &[]);
        let pending = self.b.and(pending, 0xff);
        self.require(pending, 0);

        // The real runtime may be counting what is freed, so the second call undoes the first.
        self.call(Symbol::RecordFree, blank, &[0, -1]);
        let bytes = self.b.word(blank, heap::BYTES);
        self.call(Symbol::RecordFree, blank, &[0, 1]);
        self.require(bytes, 1);
    }

    /// Allocates from a blank space with an arena of its own, and looks at the counts and the chunk.
    fn experiment_on_space(&mut self, scratch: Value, mspace_field: Value, thread: Value) {
        const CHUNK: i32 = 24;
        const FLAGS: i32 = chunk::IN_USE | chunk::PREVIOUS_IN_USE;
        let (blank, arena) = (self.b.add(scratch, PAGE_SIZE / 2), self.b.add(scratch, PAGE_SIZE));
        let mspace = self.call(Symbol::CreateMspace, arena, &[PAGE_SIZE, 0]);
        let expected = self.b.add(arena, chunk::MSPACE);
        self.require(mspace, expected);
        let field = self.b.add(blank, mspace_field);
        self.b.set(field, 0, mspace);

        let size = self.b.int(CHUNK - chunk::OVERHEAD);
        let object =
            call(self.b, self.process, Symbol::SpaceAlloc, &[blank, thread, size, scratch]);
        space::BYTES.into_iter().for_each(|count| self.require_field(blank, count, CHUNK));
        space::OBJECTS.into_iter().for_each(|count| self.require_field(blank, count, 1));
        self.require_field(object, chunk::HEADER, CHUNK | FLAGS);

        let size = self.b.int(2 * CHUNK - chunk::OVERHEAD);
        call(self.b, self.process, Symbol::GrowInPlace, &[mspace, object, size]);
        self.require_field(object, chunk::HEADER, (2 * CHUNK) | FLAGS);
        let free_header = peek(self.b, object, 2 * CHUNK + chunk::HEADER);
        let flags = self.b.and(free_header, FLAGS);
        self.require(flags, chunk::PREVIOUS_IN_USE);
    }

    /// Goes on only if the runtime has pushed an object on the stack since the last visit.
    fn watch(&mut self, undecided: Edge) {
        let process = self.process;
        let visits = self.b.increase(process, process::VISITS, 1);
        self.b.leave_if(visits, Cond::Uge, MOST_VISITS, self.refused);
        let in_period = self.b.and(visits, VISITS_IN_PERIOD - 1);
        self.b.leave_if(in_period, Cond::Uge, WATCHED_VISITS, undecided);

        let heap = self.b.word(process, process::HEAP);
        let stack = peek(self.b, heap, heap::ALLOCATION_STACK);
        let [entries, capacity, length, mapping] =
            [stack::ENTRIES, stack::CAPACITY, stack::LENGTH, stack::MAPPING]
                .map(|field| peek(self.b, stack, field));
        self.b.leave_if(capacity, Cond::Lt, stack::USUAL_CAPACITY, self.refused);
        let size = self.b.shl(capacity, 2);
        self.require_field(mapping, mapping::BEGIN, entries);
        self.require_field(mapping, mapping::SIZE, size);

        let b = &mut *self.b;
        let old_stack = b.word(process, process::WATCHED_STACK);
        let old_length = b.word(process, process::WATCHED_LENGTH);
        b.set(process, process::WATCHED_STACK, stack);
        b.set(process, process::WATCHED_LENGTH, length);
        b.leave_if(stack, Cond::Ne, old_stack, undecided);
        b.leave_if(length, Cond::Le, old_length, undecided);
        let other = peek(b, heap, heap::LIVE_STACK);
        let other_length = peek(b, other, stack::LENGTH);
        b.leave_if(other_length, Cond::Ne, 0, undecided);

        // The class of any object's class is `java.lang.Class`.
        let offset = b.shl(old_length, 2);
        let objects = [peek(b, entries, offset), b.int(self.save_all)];
        let [pushed, known] = objects.map(|object| {
            let class = peek(b, object, object::CLASS);
            peek(b, class, object::CLASS)
        });
        b.leave_if(pushed, Cond::Ne, known, undecided);
    }
}
