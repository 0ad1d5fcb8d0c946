//! Choosing statements, and those that branch.

use super::method::{Body, Size, Use, Var, emit};
use super::operations::COST_LIMIT;
use super::world::*;

const CONDITIONS: [&str; 6] = ["eq", "ne", "lt", "ge", "gt", "le"];
/// How often a statement may run in one call.
const WEIGHT_LIMIT: u32 = 300;

type Statement<'b> = fn(&mut Body<'b>);

impl<'b> Body<'b> {
    pub fn statement(&mut self) {
        // Each kind with its usual share. Plain code stops before calls.
        let kinds: [(u32, Statement<'b>); 19] = [
            (10, Self::int_arithmetic),
            (6, Self::long_arithmetic),
            (4, Self::real_arithmetic),
            (5, Self::unary),
            (2, Self::shuffle),
            (7, Self::array_access),
            (9, Self::instance_field),
            (3, Self::static_field),
            (2, Self::type_operation),
            (6, Self::branch),
            (3, Self::library_call),
            (4, Self::constant_chain),
            (3, Self::tested_access),
            (8, Self::own_call),
            (3, Self::array_operation),
            (6, Self::repetition),
            (4, Self::protected),
            (3, Self::rarity),
            (2, Self::short_lived_object),
        ];
        let usable = match (self.plan.size, self.is_plain()) {
            (Size::Tiny, _) => 13 + usize::from(self.one_in(4)),
            (_, true) if self.one_in(8) => return self.deletable(Self::repetition),
            (_, true) => 13,
            _ => kinds.len(),
        };
        let shares = kinds.iter().zip(self.taste).take(usable);
        let lots =
            Vec::from_iter(shares.flat_map(|(kind, taste)| {
                std::iter::repeat_n(kind.1, (kind.0 * taste + 1) as usize)
            }));
        let write = self.pick(&lots);
        self.allowance = self.allowance.saturating_sub(1);
        self.cost += self.weight;
        if self.is_crowded() || self.one_in(4) {
            self.deletable(|body| body.scoped(write));
        } else {
            self.deletable(write);
        }
    }

    pub fn block(&mut self) {
        self.scoped(|body| {
            for _ in 0..body.rng.u32(1..6).min(body.allowance) {
                body.statement();
            }
            // What is computed here would otherwise die with the scope.
            let var = body.find(|ty, usage| usage != Use::Hidden && !is_reference(ty));
            match (var, body.total) {
                (Some(var), Some(total)) => body.add_to(total, var),
                (Some(var), None) if !body.is_plain() && body.one_in(3) => body.observe(var),
                _ => {}
            }
        });
    }

    fn jump(&mut self, label: &str) {
        emit!(self, "goto/16 {label}");
    }

    fn jump_if(&mut self, condition: &str, a: Var, b: Var, label: &str) {
        let (a, b) = (self.near(a, 0), self.near(b, 1));
        emit!(self, "if-{condition} {a}, {b}, {label}");
    }

    /// Jumps on a random condition.
    fn maybe_jump(&mut self, label: &str) {
        let (condition, equality) = (self.pick(&CONDITIONS), self.pick(&CONDITIONS[..2]));
        if self.one_in(8) {
            return self.scoped(|body| body.jump_unless_in_range(label));
        }
        self.scoped(|body| {
            let (condition, a, b) = match body.rng.u32(..10) {
                0..4 => (condition, body.value("I"), Some(body.value("I"))),
                4 => (condition, body.value("I"), None),
                5 | 6 => (condition, body.compare(), None),
                7 => (equality, body.instance_of(), None),
                8 => (equality, body.value(OBJECT), None),
                _ => (equality, body.value(BASE), Some(body.value(BASE))),
            };
            match b {
                Some(b) => body.jump_if(condition, a, b, label),
                None => emit!(body, "if-{condition}z {a}, {label}"),
            }
        });
    }

    /// Tests a value against two constants, which may leave no room between them.
    fn jump_unless_in_range(&mut self, label: &str) {
        let (value, low) = (self.value("I"), self.integer(32));
        let high = if self.one_in(4) {
            self.integer(32)
        } else {
            (low + self.rng.i64(-1..9)) as i32 as i64
        };
        let mut tests = [(["lt", "le"], low), (["gt", "ge"], high)];
        self.rng.shuffle(&mut tests);
        for (conditions, limit) in tests {
            let (condition, limit) = (self.pick(&conditions), self.int(limit, Use::Hidden));
            self.jump_if(condition, value, limit, label);
        }
    }

    /// A branch that only chooses a value.
    fn choice(&mut self) {
        let (ty, done) = (self.pick(&["I", "I", "I", "J", "F", "D", BASE, OBJECT]), self.label());
        let (a, b) = (self.value(ty), self.value(ty));
        let chosen = self.duplicate(a, ty, Use::Write);
        self.maybe_jump(&done);
        if ty == "I" && self.rng.bool() {
            let op = self.pick(&["add", "sub", "and", "or", "xor"]);
            emit!(self, "{op}-int {chosen}, {a}, {b}");
        } else {
            self.copy(chosen, b);
        }
        self.directive(done);
    }

    /// Tests the types of two objects, chooses one, and reads from it. The read is safe only
    /// behind both tests, though neither names the chosen value.
    fn merged_type_tests(&mut self) {
        let (ty, [done, chosen]) =
            (self.pick(&[BASE, MID, STRING, "[I"]), [self.label(), self.label()]);
        let (objects, to) = ([self.value(OBJECT), self.value(OBJECT)], self.int(0, Use::Write));
        self.scoped(|body| {
            let [a, b] = objects.map(|object| {
                let copy = body.duplicate(object, ty, Use::Hidden);
                // The verifier narrows a tested register, and with it the source of a move just before.
                emit!(body, "nop");
                let (tested, flag) = (body.near(copy, 1), body.declare("I", Use::Hidden));
                emit!(body, "nop");
                body.set_near(flag, "instance-of", format_args!("{tested}, {ty}"));
                emit!(body, "if-eqz {flag}, {done}");
                emit!(body, "check-cast {copy}, {ty}");
                copy
            });
            body.maybe_jump(&chosen);
            body.copy(a, b);
            body.directive(&chosen);
            match ty {
                "[I" => body.length_of(a, to),
                STRING => {
                    body.invoke("virtual", "Ljava/lang/String;->length()I", &[a]);
                    emit!(body, "move-result {to}");
                }
                _ => {
                    let object = body.near(a, 1);
                    let field = if ty == MID { "LMid;->m:I" } else { "LBase;->k:I" };
                    body.set_near(to, "iget", format_args!("{object}, {field}"));
                }
            }
        });
        self.directive(done);
    }

    fn branch(&mut self) {
        if self.one_in(3) {
            return self.choice();
        }
        if self.one_in(5) {
            return self.merged_type_tests();
        }
        let (otherwise, done) = (self.label(), self.label());
        self.maybe_jump(&otherwise);
        if self.one_in(5) {
            self.maybe_jump(&otherwise);
        }
        self.block();
        match self.rng.u32(..20) {
            0 if self.locks == 0 => self.scoped(Self::return_value),
            5..10 if !self.exits.is_empty() => {
                let exit = self.exits[self.rng.usize(..self.exits.len())].clone();
                self.jump(&exit);
            }
            4 if self.one_in(2) => self.scoped(Self::throw),
            _ => self.jump(&done),
        }
        self.directive(otherwise);
        if self.rng.bool() {
            self.block();
        }
        self.directive(done);
    }

    /// Accesses an array after tests that nearly show the index to be in range, or just do.
    fn tested_access(&mut self) {
        let (array, base, done) = (self.any_array(), self.value("I"), self.label());
        let nudged = |body: &mut Self, var: Var| {
            let (by, sum) = (
                body.pick(&[0, 0, 0, 1, -1, 2, i32::MAX, i32::MIN]),
                body.declare("I", Use::Hidden),
            );
            emit!(body, "const {sum}, {by}");
            emit!(body, "add-int {sum}, {var}, {sum}");
            sum
        };
        self.scoped(|body| {
            let (zero, length) = (body.int(0, Use::Hidden), body.declare("I", Use::Hidden));
            body.length_of(array, length);
            for (limit, conditions) in
                [(zero, ["lt", "lt", "le", "eq"]), (length, ["ge", "ge", "gt", "eq"])]
            {
                let (tested, limit) = (nudged(body, base), nudged(body, limit));
                let condition = body.pick(&conditions);
                body.jump_if(condition, tested, limit, &done);
            }
            let index = nudged(body, base);
            body.access_element(array, index);
        });
        self.directive(done);
    }

    fn throw(&mut self) {
        let class = self.pick(&["Ljava/lang/IllegalStateException;", "Ljava/lang/Error;"]);
        let thrown = self.declare(OBJECT, Use::Hidden);
        emit!(self, "new-instance {thrown}, {class}");
        self.invoke("direct", &format!("{class}-><init>()V"), &[thrown]);
        emit!(self, "throw {thrown}");
    }

    fn rarity(&mut self) {
        match self.rng.u32(..8) {
            0..4 => self.switch(),
            4..7 => self.synchronized(),
            _ if self.weight == 1 => emit!(self, "invoke-static {{}}, Ljava/lang/System;->gc()V"),
            _ => _ = self.compare(),
        }
    }

    fn switch(&mut self) {
        let (table, done, count) = (self.label(), self.label(), self.rng.usize(1..9));
        let cases = Vec::from_iter((0..self.rng.usize(1..5)).map(|_| self.label()));
        let packed = self.rng.bool();
        let first = if self.one_in(4) {
            self.integer(32).min(i64::from(i32::MAX) + 1 - count as i64)
        } else {
            self.rng.i64(-2..3)
        };
        let mut keys = Vec::from_iter(
            (0..count as i64).map(|i| if packed { first + i } else { self.integer(32) }),
        );
        keys.sort_unstable();
        keys.dedup();
        self.scoped(|body| {
            let mut value = body.value("I");
            if body.rng.bool() {
                let near_key = body.pick(&keys);
                let (key, sum) = (body.int(near_key, Use::Hidden), body.declare("I", Use::Hidden));
                emit!(body, "rem-int/lit8 {sum}, {value}, 3");
                emit!(body, "add-int {sum}, {sum}, {key}");
                value = sum;
            }
            emit!(body, "{}-switch {value}, {table}", if packed { "packed" } else { "sparse" });
        });
        self.block();
        self.jump(&done);
        self.directive(table);
        self.directive(if packed {
            format!(".packed-switch {first}")
        } else {
            ".sparse-switch".into()
        });
        for key in keys {
            let case = &cases[self.rng.usize(..cases.len())];
            self.directive(if packed { case.clone() } else { format!("{key} -> {case}") });
        }
        self.directive(if packed { ".end packed-switch" } else { ".end sparse-switch" });
        for case in cases {
            self.directive(case);
            self.block();
            if !self.one_in(3) {
                self.jump(&done);
            }
        }
        self.directive(done);
    }

    /// `try`, with a handler for `class` or for everything.
    pub fn guarded(
        &mut self,
        class: Option<&str>,
        attempt: impl FnOnce(&mut Self),
        handle: impl FnOnce(&mut Self, Var),
    ) {
        let [start, end, handler, done] = [(); 4].map(|()| self.label());
        self.directive(&start);
        self.scoped(attempt);
        let catch = class.map_or(".catchall".into(), |class| format!(".catch Ljava/lang/{class};"));
        self.directive(format_args!("{end}\n{catch} {{{start} .. {end}}} {handler}"));
        self.jump(&done);
        self.directive(handler);
        self.scoped(|body| {
            let thrown = body.declare(OBJECT, Use::Hidden);
            emit!(body, "move-exception {thrown}");
            handle(body, thrown);
        });
        self.directive(done);
    }

    fn protected(&mut self) {
        self.protect(Self::block);
    }

    fn protect(&mut self, attempt: impl FnOnce(&mut Self)) {
        let classes = [
            "RuntimeException",
            "IndexOutOfBoundsException",
            "NullPointerException",
            "ArithmeticException",
        ];
        let class = self.one_in(3).then(|| self.pick(&classes));
        self.guarded(class, attempt, |body, thrown| {
            if body.weight < 20 && !body.one_in(3) {
                body.deletable(|body| body.observe_thrown(thrown));
            }
            if body.rng.bool() {
                body.block();
            }
            if body.one_in(12) {
                emit!(body, "throw {thrown}");
            }
        });
    }

    fn synchronized(&mut self) {
        let object = self.value(OBJECT);
        let lock = self.duplicate(object, OBJECT, Use::Hidden);
        emit!(self, "monitor-enter {lock}");
        let exits = std::mem::take(&mut self.exits);
        self.locks += 1;
        self.guarded(None, Self::block, |body, thrown| {
            emit!(body, "monitor-exit {lock}");
            emit!(body, "throw {thrown}");
        });
        (self.exits, self.locks) = (exits, self.locks - 1);
        emit!(self, "monitor-exit {lock}");
    }

    fn repetition(&mut self) {
        if self.weight * Self::MAX_LENGTH > WEIGHT_LIMIT || self.cost > COST_LIMIT {
            return self.array_access();
        }
        let outer = self.weight;
        self.weight *= Self::MAX_LENGTH;
        match self.rng.u32(..12) {
            0..3 => self.scoped(|body| body.array_loop(false)),
            3..6 => self.protect(|body| body.array_loop(true)),
            6..8 => self.scoped(Self::counted_loop),
            8 => self.scoped(Self::strided_loop),
            9 => self.scoped(Self::row_loop),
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

    /// Steps along one row of a matrix, which it fetches on every trip and may replace.
    fn row_loop(&mut self) {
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
        self.observe(sum);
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
