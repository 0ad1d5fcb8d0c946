//! Shorthand for thunks that work on plain words and addresses, as C would.

use crate::{Block, Builder, Cond, Edge, Op, Region, Target, Thunk, Type, Value, Width};

/// A value, or a number that stands for an `i32` constant.
pub(super) trait Word: Copy {
    fn value(self, b: &mut Builder<'_>) -> Value;
}

impl Word for Value {
    fn value(self, _: &mut Builder<'_>) -> Value {
        self
    }
}

impl Word for i32 {
    fn value(self, b: &mut Builder<'_>) -> Value {
        b.int(self)
    }
}

macro_rules! arithmetic {
    ($($name:ident = $op:ident,)*) => {$(
        pub(super) fn $name(&mut self, a: impl Word, b: impl Word) -> Value {
            let (a, b) = (a.value(self), b.value(self));
            self.binary(Op::$op, a, b)
        }
    )*};
}

impl Builder<'_> {
    arithmetic! {
        add = Add,
        sub = Sub,
        mul = Mul,
        and = And,
        or = Or,
        shl = Shl,
        ushr = Ushr,
    }

    /// The lesser of two unsigned words.
    pub(super) fn lesser(&mut self, a: impl Word, b: impl Word) -> Value {
        let (a, b) = (a.value(self), b.value(self));
        self.select(Cond::Ult, [a, b], a, b)
    }

    /// The quotient of two words, unless it wraps. Not every processor divides integers, and a double
    /// holds the quotient closely enough to truncate to the right one.
    pub(super) fn quotient(&mut self, dividend: Value, divisor: Value) -> Value {
        let [x, y] = [dividend, divisor].map(|word| self.compute(Op::Convert, Type::F64, &[word]));
        let quotient = self.binary(Op::Div, x, y);
        self.compute(Op::Convert, Type::I32, &[quotient])
    }

    /// The thunk's first `N` argument words, from the first that its linkage passes.
    pub(super) fn words<const N: usize>(&mut self) -> [Value; N] {
        let first = self.header.thunk.map_or(0, |linkage| linkage.first_word()) as u16;
        std::array::from_fn(|index| self.argument(first + index as u16, Type::I32))
    }

    pub(super) fn read(&mut self, width: Width, base: Value, offset: i32) -> Value {
        self.ins(Op::Load(Region::Raw, width, offset), Type::I32, &[base])
    }

    pub(super) fn word(&mut self, base: Value, offset: i32) -> Value {
        self.read(Width::W32, base, offset)
    }

    /// Stores a whole value.
    pub(super) fn set(&mut self, base: Value, offset: i32, value: impl Word) {
        let value = value.value(self);
        self.effect(Op::Store(Region::Raw, Width::of(self[value].ty), offset), &[value, base]);
    }

    /// Adds to a word in memory, and yields the sum.
    pub(super) fn increase(&mut self, base: Value, offset: i32, amount: impl Word) -> Value {
        let old = self.word(base, offset);
        let new = self.add(old, amount);
        self.set(base, offset, new);
        new
    }

    /// Like [`Self::increase`], in one step as other threads see it. It orders no other access.
    pub(super) fn increase_atomically(&mut self, base: Value, offset: i32, amount: Value) {
        let (retry, []) = self.begin_loop([]);
        let old = self.ins(Op::LoadLinked(offset), Type::I32, &[base]);
        let new = self.add(old, amount);
        self.commit(base, offset, [old, new], retry);
    }

    /// Replaces the `old` value that `LoadLinked` has read by a `new` one, or leaves by `failed`.
    pub(super) fn commit(
        &mut self,
        base: Value,
        offset: i32,
        [old, new]: [Value; 2],
        failed: Block,
    ) {
        let status = self.ins(Op::StoreConditional(offset), Type::I32, &[new, base, old]);
        self.leave_if(status, Cond::Ne, 0, failed);
    }

    pub(super) fn thread_word(&mut self, offset: i32) -> Value {
        self.ins(Op::LoadThread(Width::W32, offset), Type::I32, &[])
    }

    /// Like [`Self::exit_if`], in the order in which one says it.
    pub(super) fn leave_if(&mut self, a: Value, cond: Cond, b: impl Word, edge: impl Into<Edge>) {
        let b = b.value(self);
        self.exit_if(cond, [a, b], edge);
    }

    /// Enters a loop. Yields its header, to jump back to, and its variables.
    pub(super) fn begin_loop<const N: usize>(
        &mut self,
        initial: [Value; N],
    ) -> (Block, [Value; N]) {
        let header = self.new_block();
        let variables = initial.map(|value| {
            let ty = self[value].ty;
            self.add_param(header, ty)
        });
        self.jump(header, &initial);
        self.block = header;
        (header, variables)
    }

    /// Builds `body` to run only if `a` and `b` are related.
    pub(super) fn when(
        &mut self,
        a: Value,
        cond: Cond,
        b: impl Word,
        body: impl FnOnce(&mut Self),
    ) {
        let after = self.new_block();
        self.leave_if(a, cond.negated(self[a].ty), b, after);
        body(self);
        self.jump(after, &[]);
        self.block = after;
    }

    /// Builds a cold block, which `body` must end, and stays in the current one.
    pub(super) fn aside(&mut self, body: impl FnOnce(&mut Self)) -> Block {
        let block = self.cold_block();
        let current = std::mem::replace(&mut self.block, block);
        body(self);
        self.block = current;
        block
    }

    /// Calls a thunk that yields a word. Its caller need not use that.
    pub(super) fn call_thunk(&mut self, thunk: impl Into<Thunk>, args: &[Value]) -> Value {
        self.ins(Op::Call(Target::Thunk(thunk.into())), Type::I32, args)
    }

    /// Leaves for a thunk, which returns to our caller.
    pub(super) fn go_to_thunk(&mut self, thunk: impl Into<Thunk>, args: &[Value]) {
        self.end(Op::TailCall(Target::Thunk(thunk.into())), args, &[]);
    }

    pub(super) fn finish(&mut self, result: impl Word) {
        let result = result.value(self);
        self.end(Op::Return, &[result], &[]);
    }
}
