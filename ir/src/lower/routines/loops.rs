//! Counted loops for routines.
//!
//! A routine cannot be suspended, and the loop that calls it may look at the thread's flags only
//! once in a thousand trips. So every loop here takes its length as a [`Bounded`], which only
//! [`bound`] can make: that leaves long work to the real method, which does poll.

use art_abi::layout::thread;

use crate::{Block, Builder, Cond, Op, Type, Value, Width};

/// A thousand runs over this many elements still take no time.
const SHORT: i32 = 512;
/// One run over this many elements takes about a millisecond.
const LONGEST: i32 = 1 << 17;

/// A number of elements that is small enough to go through without a poll.
#[derive(Clone, Copy)]
pub(super) struct Bounded(Value);

impl Bounded {
    pub fn value(self) -> Value {
        self.0
    }

    /// The argument of a thunk that only routines call, and only with what they have bounded.
    pub fn passed(argument: Value) -> Self {
        Self(argument)
    }

    /// A count that follows from this one, and is no more than twice as large.
    pub fn map(self, derive: impl FnOnce(Value) -> Value) -> Self {
        Self(derive(self.0))
    }
}

/// Goes on if `count` is short, or if it is not too long and nobody waits for the thread. Otherwise
/// leaves for `real`.
pub(super) fn bound(b: &mut Builder<'_>, count: Value, real: Block) -> Bounded {
    let go_on = b.new_block();
    let long = b.aside(|b| {
        b.leave_if(count, Cond::Ugt, LONGEST, real);
        let flags = b.ins(Op::LoadThread(Width::U16, thread::FLAGS), Type::I32, &[]);
        b.leave_if(flags, Cond::Ne, 0, real);
        b.jump(go_on, &[]);
    });
    b.leave_if(count, Cond::Ugt, SHORT, long);
    b.jump(go_on, &[]);
    b.block = go_on;
    Bounded(count)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

/// The indices from `start` up to `end`, `step` apart. Their difference is a multiple of that.
#[derive(Clone, Copy)]
pub(super) struct Indices {
    pub start: Value,
    pub end: Bounded,
    pub step: i32,
}

impl Indices {
    /// Every index below `end`.
    pub fn below(b: &mut Builder<'_>, end: Bounded) -> Self {
        Self { start: b.int(0), end, step: 1 }
    }

    /// Builds `body` to run for each index. The test is at the bottom, so a trip takes one branch.
    pub fn each(
        self,
        b: &mut Builder<'_>,
        direction: Direction,
        body: impl FnOnce(&mut Builder<'_>, Value),
    ) {
        let (Self { start, end: Bounded(end), step }, done) = (self, b.new_block());
        b.leave_if(end, Cond::Le, start, done);
        let (first, last) = if direction == Direction::Up { (start, end) } else { (end, start) };
        let (header, [position]) = b.begin_loop([first]);
        let next = if direction == Direction::Up {
            body(b, position);
            b.add(position, step)
        } else {
            let index = b.sub(position, step);
            body(b, index);
            index
        };
        let again = b.edge(header, &[next]);
        b.leave_if(next, Cond::Ne, last, again);
        b.jump(done, &[]);
        b.block = done;
    }

    /// Yields what `body` makes of `initial` and each index in turn, going up.
    pub fn fold(
        self,
        b: &mut Builder<'_>,
        initial: Value,
        body: impl FnOnce(&mut Builder<'_>, Value, Value) -> Value,
    ) -> Value {
        let (Self { start, end: Bounded(end), step }, done) = (self, b.new_block());
        let (header, [index, so_far]) = b.begin_loop([start, initial]);
        b.leave_if(index, Cond::Ge, end, done);
        let (so_far_next, next) = (body(b, so_far, index), b.add(index, step));
        b.jump(header, &[next, so_far_next]);
        b.block = done;
        so_far
    }
}
