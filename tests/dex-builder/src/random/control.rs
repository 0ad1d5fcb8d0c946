//! Choosing statements, and those that branch.

use super::method::{Body, Size, Use, Var, emit};
use super::world::*;

pub const CONDITIONS: [&str; 6] = ["eq", "ne", "lt", "ge", "gt", "le"];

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

    pub fn jump(&mut self, label: &str) {
        emit!(self, "goto/16 {label}");
    }

    pub fn jump_if(&mut self, condition: &str, a: Var, b: Var, label: &str) {
        let (a, b) = (self.near(a, 0), self.near(b, 1));
        emit!(self, "if-{condition} {a}, {b}, {label}");
    }

    /// Jumps on a random condition.
    pub fn maybe_jump(&mut self, label: &str) {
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

    pub fn protect(&mut self, attempt: impl FnOnce(&mut Self)) {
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
}
