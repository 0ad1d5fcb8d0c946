//! Loops, in the shapes that the optimiser looks for and in others that only resemble them.

use super::control::CONDITIONS;
use super::method::{Body, Use, Var, emit};
use super::operations::COST_LIMIT;
use super::world::*;

/// How often a statement may run in one call.
const WEIGHT_LIMIT: u32 = 300;

impl Body<'_> {
    pub fn repetition(&mut self) {
        if self.weight * Self::MAX_LENGTH > WEIGHT_LIMIT || self.cost > COST_LIMIT {
            return self.array_access();
        }
        let outer = self.weight;
        self.weight *= Self::MAX_LENGTH;
        match self.rng.u32(..15) {
            0..3 => self.scoped(|body| body.array_loop(false)),
            3..6 => self.protect(|body| body.array_loop(true)),
            6..8 => self.scoped(Self::counted_loop),
            8 => self.scoped(Self::strided_loop),
            9 => self.scoped(Self::row_loops),
            10 => self.scoped(Self::uneven_loop),
            11 | 12 => self.scoped(Self::calling_loop),
            _ => self.scoped(Self::fuelled_loop),
        }
        self.weight = outer;
    }

    /// A loop's random statements, which may `continue` or break to `done`.
    fn loop_body(&mut self, done: &str) {
        let next = self.label();
        self.exits.extend([next.clone(), done.into()]);
        self.block();
        self.exits.truncate(self.exits.len() - 2);
        self.directive(next);
    }

    /// Loops while `counter` is in `relation` to the bound, tested at either end or both.
    fn counter_loop(
        &mut self,
        counter: Var,
        (relation, step): (&str, i64),
        bound: impl Fn(&mut Self) -> Var,
        start: impl FnOnce(&mut Self),
    ) {
        let (test, top, done) = (self.label(), self.label(), self.label());
        let opposite = CONDITIONS[CONDITIONS.iter().position(|&c| c == relation).unwrap_or(0) ^ 1];
        let check = |body: &mut Self, condition, label: &str| {
            body.scoped(|body| {
                let bound = bound(body);
                body.jump_if(condition, counter, bound, label);
            });
        };
        self.directive(&test);
        let tests_first = relation == "ne" || !self.one_in(8);
        if tests_first {
            check(self, opposite, &done);
        }
        self.directive(&top);
        self.scoped(|body| {
            start(body);
            body.loop_body(&done);
        });
        emit!(self, "add-int/lit8 {counter}, {counter}, {step}");
        if tests_first && !self.one_in(4) {
            self.jump(&test)
        } else {
            check(self, relation, &top)
        }
        self.directive(done);
    }

    /// Steps through an array from a start and by a stride that the compiler cannot know. The start
    /// may be negative, which the loop's own test does not catch.
    fn strided_loop(&mut self) {
        let (array, [top, done]) = (self.any_array(), [self.label(), self.label()]);
        let array = self.duplicate(array, array.ty, Use::Read);
        let [index, stride] = [(7, -1), (3, 1)].map(|(mask, least)| {
            let (value, small) = (self.value("I"), self.declare("I", Use::Hidden));
            emit!(self, "and-int/lit8 {small}, {value}, {mask}");
            emit!(self, "add-int/lit8 {small}, {small}, {least}");
            small
        });
        let (length, exit) = (self.declare("I", Use::Hidden), self.pick(&["ge", "ge", "ge", "gt"]));
        self.directive(&top);
        self.length_of(array, length);
        self.jump_if(exit, index, length, &done);
        self.scoped(|body| body.access_element(array, index));
        emit!(self, "add-int {index}, {index}, {stride}");
        self.jump(&top);
        self.directive(done);
    }

    /// Steps through an array. If `faulty`, the range may be off by a little or by a lot, and the
    /// loop ends because an index leaves the array.
    fn array_loop(&mut self, faulty: bool) {
        let array = self.any_array();
        let array = if faulty && self.one_in(4) {
            array
        } else {
            self.duplicate(array, array.ty, Use::Read)
        };
        let astray =
            |body: &mut Self| if faulty && body.one_in(3) { body.pick(&[-2, -1, 1, 2]) } else { 0 };
        let (length, downwards) = (self.declare("I", Use::Hidden), self.one_in(3));
        self.length_of(array, length);
        let shift = astray(self) - i64::from(downwards);
        emit!(self, "add-int/lit8 {length}, {length}, {shift}");
        let mut low = astray(self);
        let mut offset = astray(self);
        if faulty && self.one_in(8) {
            // An index that is in range only because the sum wraps.
            low = i64::from(i32::MAX) - self.rng.i64(0..4);
            offset = -low;
        }
        let low =
            if faulty && self.one_in(8) { self.value("I") } else { self.int(low, Use::Hidden) };
        let (first, mut last) = if downwards { (length, low) } else { (low, length) };
        if faulty && self.one_in(6) {
            last = self.value("I");
        }
        let counter = self.duplicate(first, "I", Use::Read);
        let step = if self.one_in(4) { self.pick(&[2, 3, 127]) } else { 1 }
            * if downwards { -1 } else { 1 };
        let usual = if downwards { "ge" } else { "lt" };
        let relation = if faulty && self.one_in(3) { self.pick(&CONDITIONS[1..]) } else { usual };
        let remeasures = !downwards && self.rng.bool();
        let bound = |body: &mut Self| match remeasures {
            true => {
                let length = body.declare("I", Use::Hidden);
                body.length_of(array, length);
                length
            }
            false => last,
        };
        self.counter_loop(counter, (relation, step), bound, |body| {
            let mut index = counter;
            if offset != 0 {
                let offset = body.int(offset, Use::Hidden);
                index = body.declare("I", Use::Read);
                emit!(body, "add-int {index}, {counter}, {offset}");
            }
            body.access_element(array, index);
        });
    }

    /// Goes through an array by steps that depend on a test, as a merge does. One may go back.
    fn uneven_loop(&mut self) {
        let (array, [top, other, next, done]) = (self.any_array(), [(); 4].map(|()| self.label()));
        let array = self.duplicate(array, array.ty, Use::Read);
        let (index, fuel) = (self.int(0, Use::Hidden), self.int(7, Use::Hidden));
        let length = self.declare("I", Use::Hidden);
        let steps = [self.pick(&[1, 1, 2, i32::MAX]), self.pick(&[0, 0, 1, 3, -2])];
        let steps = steps.map(|step| self.int(step.into(), Use::Hidden));
        self.directive(&top);
        self.length_of(array, length);
        self.jump_if("ge", index, length, &done);
        emit!(self, "add-int/lit8 {fuel}, {fuel}, -1");
        emit!(self, "if-lez {fuel}, {done}");
        self.maybe_jump(&other);
        emit!(self, "add-int {index}, {index}, {}", steps[0]);
        self.jump(&next);
        self.directive(other);
        self.scoped(|body| body.access_element(array, index));
        emit!(self, "add-int {index}, {index}, {}", steps[1]);
        self.directive(next);
        self.jump(&top);
        self.directive(done);
    }

    /// Builds `inner` in a loop whose trips are not known, though they are at most `most` + 1.
    /// That is one less than a power of two.
    fn few_times(&mut self, most: i32, inner: impl FnOnce(&mut Self)) {
        let (top, value) = (self.label(), self.value("I"));
        let left = self.declare("I", Use::Hidden);
        emit!(self, "and-int/lit8 {left}, {value}, {most}");
        self.directive(&top);
        self.scoped(inner);
        emit!(self, "add-int/lit8 {left}, {left}, -1");
        emit!(self, "if-gez {left}, {top}");
    }

    /// Makes one call on every trip of an inner loop, or on some, with arguments from before it.
    fn calling_loop(&mut self) {
        self.few_times(1, |body| {
            body.few_times(3, |body| {
                let skip = body.label();
                if body.one_in(3) {
                    body.maybe_jump(&skip);
                }
                body.scoped(Self::own_call);
                body.directive(skip);
            });
        });
    }

    /// Goes through one row of a matrix, or through two for sums that are needed afterwards.
    fn row_loops(&mut self) {
        self.few_times(1, |body| {
            let sums = Vec::from_iter((0..body.rng.u32(1..3)).map(|_| body.row_loop()));
            sums.into_iter().for_each(|sum| body.observe(sum));
        });
    }

    /// Sums one row of a matrix, which it fetches on every trip and may replace.
    fn row_loop(&mut self) -> Var {
        let (matrix, other) = (self.value(MATRIX), self.value("[I"));
        let (matrix, other) =
            (self.duplicate(matrix, MATRIX, Use::Read), self.duplicate(other, "[I", Use::Read));
        let [place, count] = [-1..4, 0..7].map(|range| {
            let value = self.rng.i64(range);
            self.int(value, Use::Hidden)
        });
        let (counter, sum) = (self.int(0, Use::Hidden), self.int(0, Use::Hidden));
        let (row, element) = (self.declare("[I", Use::Hidden), self.declare("I", Use::Hidden));
        let (again, done) = (self.label(), self.label());
        self.directive(&again);
        self.jump_if("ge", counter, count, &done);
        emit!(self, "aget-object {row}, {matrix}, {place}");
        emit!(self, "aget {element}, {row}, {counter}");
        emit!(self, "add-int {sum}, {sum}, {element}");
        match self.rng.u32(..4) {
            0 => emit!(self, "aput-object {other}, {matrix}, {place}"),
            1 => emit!(self, "aput {sum}, {row}, {counter}"),
            _ => {}
        }
        emit!(self, "add-int/lit8 {counter}, {counter}, 1");
        self.jump(&again);
        self.directive(done);
        sum
    }

    /// Counts through a short range, which may touch an end of the ints.
    fn counted_loop(&mut self) {
        let (trips, step) = (self.rng.i64(0..10), self.pick(&[1, 1, 1, 2, 5, -1, -3]));
        let extreme = if step > 0 { i32::MAX } else { i32::MIN };
        let start = self.pick(&[0, 0, 1, -3, i64::from(extreme) - (trips + 1) * step]);
        let relation = self.pick(if step > 0 { &["lt", "le", "ne"] } else { &["gt", "ge", "ne"] });
        let (counter, end) =
            (self.int(start, Use::Read), self.int(start + trips * step, Use::Hidden));
        self.counter_loop(counter, (relation, step), |_| end, |_| {});
    }

    /// Loops on any condition until its fuel is spent. A second entry may make it irreducible.
    fn fuelled_loop(&mut self) {
        let [top, middle, done] = [(); 3].map(|()| self.label());
        let fuel = self.rng.i64(1..8);
        let fuel = self.int(fuel, Use::Read);
        if self.rng.bool() {
            self.maybe_jump(&middle);
        }
        self.directive(&top);
        self.loop_body(&done);
        self.directive(middle);
        self.loop_body(&done);
        emit!(self, "add-int/lit8 {fuel}, {fuel}, -1");
        emit!(self, "if-lez {fuel}, {done}");
        if self.rng.bool() {
            self.maybe_jump(&top)
        } else {
            self.jump(&top)
        }
        self.directive(done);
    }
}
