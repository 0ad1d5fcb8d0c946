//! The statements that have no branches.

use super::method::{Body, Size, Use, Var, emit};
use super::world::*;

/// The most statements that one call of a method should execute.
pub const COST_LIMIT: u32 = 2500;

impl Body<'_> {
    pub fn int_arithmetic(&mut self) {
        self.binary("I");
    }

    pub fn long_arithmetic(&mut self) {
        self.binary("J");
    }

    pub fn real_arithmetic(&mut self) {
        let ty = self.pick(&["F", "D"]);
        self.binary(ty);
    }

    fn binary(&mut self, ty: Type) {
        const OPERATIONS: [&str; 15] = [
            "add", "sub", "mul", "div", "rem", "add", "sub", "mul", "add", "and", "or", "xor",
            "shl", "shr", "ushr",
        ];
        let op = self.pick(&OPERATIONS[..if matches!(ty, "I" | "J") { 15 } else { 9 }]);
        let (is_shift, name) = (op.contains("sh"), type_name(ty));
        let a = self.value(ty);
        if ty == "I" && self.one_in(3) {
            let op = if op == "sub" { "rsub" } else { op };
            let bits = if is_shift || self.rng.bool() { 8 } else { 16 };
            let (literal, a, to) = (self.integer(bits), self.near(a, 1), self.destination(ty));
            let mnemonic = format!("{op}-int/lit{bits}").replace("rsub-int/lit16", "rsub-int");
            return self.set_near(to, &mnemonic, format_args!("{a}, {literal}"));
        }
        let right = if is_shift { "I" } else { ty };
        let favours_constant = is_shift || matches!(op, "div" | "rem");
        let b = if favours_constant && self.rng.bool() {
            self.constant(right)
        } else {
            self.value(right)
        };
        let to = self.destination(ty);
        if to == a {
            let (_, b) = (self.near(a, 0), self.near(b, 1));
            self.set_near(to, &format!("{op}-{name}/2addr"), b);
        } else {
            emit!(self, "{op}-{name} {to}, {a}, {b}");
        }
    }

    /// Applies a few constants in turn, and may combine the result with another such chain: the
    /// stuff of algebraic rules, shifted operands, rotations and range analysis.
    pub fn constant_chain(&mut self) {
        let ty = self.pick(&["I", "I", "J"]);
        let (name, source, bits) = (type_name(ty), self.value(ty), 32 * i64::from(words(ty)));
        let count = self.rng.i64(0..=bits);
        let chain = |body: &mut Self| {
            let var = body.duplicate(source, ty, Use::Write);
            for _ in 0..body.pick(&[1, 1, 2, 3]) {
                let op = body.pick(&[
                    "shl", "shl", "ushr", "ushr", "shr", "and", "and", "or", "add", "mul", "div",
                    "rem",
                ]);
                body.scoped(|body| {
                    let count = body.pick(&[count, bits - count]);
                    let operand = if op.contains("sh") {
                        body.int(count, Use::Hidden)
                    } else {
                        body.constant(ty)
                    };
                    emit!(body, "{op}-{name} {var}, {var}, {operand}");
                });
            }
            var
        };
        let (a, b) = (chain(self), if self.rng.bool() { chain(self) } else { self.value(ty) });
        let (op, to) = (self.pick(&["add", "sub", "or", "xor", "and"]), self.destination(ty));
        emit!(self, "{op}-{name} {to}, {b}, {a}");
    }

    /// An object that may never escape.
    pub fn short_lived_object(&mut self) {
        self.scoped(|body| {
            body.call_one(Callee::is_constructor);
            (0..body.rng.u32(..4)).for_each(|_| body.instance_field());
        });
    }

    pub fn unary(&mut self) {
        let (from, to) = (self.pick(&["I", "I", "J", "J", "F", "D"]), self.pick(&NUMBERS));
        let name = type_name(from);
        let mnemonic = match from {
            _ if from != to => format!("{name}-to-{}", type_name(to)),
            "I" => self
                .pick(&["neg-int", "not-int", "int-to-byte", "int-to-char", "int-to-short"])
                .into(),
            "J" => self.pick(&["neg-long", "not-long"]).into(),
            _ => format!("neg-{name}"),
        };
        let value = self.value(from);
        let (value, to) = (self.near(value, 1), self.destination(to));
        self.set_near(to, &mnemonic, value);
    }

    /// Compares two longs or reals, into a new variable.
    pub fn compare(&mut self) -> Var {
        let (mnemonic, ty) = self.pick(&[
            ("cmp-long", "J"),
            ("cmp-long", "J"),
            ("cmpl-float", "F"),
            ("cmpg-float", "F"),
            ("cmpl-double", "D"),
            ("cmpg-double", "D"),
        ]);
        let (a, b, to) = (self.value(ty), self.value(ty), self.declare("I", Use::Write));
        emit!(self, "{mnemonic} {to}, {a}, {b}");
        to
    }

    /// Copies a variable, or swaps two.
    pub fn shuffle(&mut self) {
        let ty = self.find(|_, usage| usage == Use::Write).map_or("I", |var| var.ty);
        let (from, to) = (self.value(ty), self.destination(ty));
        match self.find(|other, usage| usage == Use::Write && other == to.ty) {
            Some(other) if other != to && self.rng.bool() => self.scoped(|body| {
                let old = body.duplicate(other, other.ty, Use::Hidden);
                body.copy(other, from);
                body.copy(to, old);
            }),
            _ => self.copy(to, from),
        }
    }

    /// A value that fits a field or element of this type.
    fn storable(&mut self, ty: Type) -> Var {
        let value = self.value(widened(ty));
        if widened(ty) == ty {
            return value;
        }
        let (value, narrow) = (self.near(value, 1), self.declare("I", Use::Write));
        match ty {
            "Z" => emit!(self, "and-int/lit8 {narrow}, {value}, 1"),
            _ => self.set_near(narrow, &format!("int-to{}", suffix(ty)), value),
        }
        narrow
    }

    /// A number that is more likely than most to be a valid index.
    fn index(&mut self) -> Var {
        let counter = self.find(|ty, usage| ty == "I" && usage == Use::Read);
        match (self.rng.u32(..12), counter) {
            (0, _) => self.value("I"),
            (1..6, Some(counter)) => counter,
            (1..8, _) => {
                let index = self.rng.i64(0..4);
                self.int(index, Use::Write)
            }
            _ => {
                let (op, literal) =
                    self.pick(&[("and", 3), ("and", 3), ("and", 7), ("rem", 4), ("ushr", 30)]);
                let (value, index) = (self.value("I"), self.declare("I", Use::Write));
                emit!(self, "{op}-int/lit8 {index}, {value}, {literal}");
                index
            }
        }
    }

    pub fn any_array(&mut self) -> Var {
        let existing = self.find(|ty, usage| ty.starts_with('[') && usage != Use::Hidden);
        let ty = if self.is_plain() { "[I" } else { self.pick(&ARRAYS) };
        existing.filter(|_| !self.one_in(6)).unwrap_or_else(|| self.value(ty))
    }

    pub fn array_access(&mut self) {
        let (array, index) = (self.any_array(), self.index());
        self.access_element(array, index);
    }

    pub fn access_element(&mut self, array: Var, index: Var) {
        let element = &array.ty[1..];
        let (verb, var) = if self.rng.bool() {
            ("get", self.destination(widened(element)))
        } else {
            ("put", self.storable(element))
        };
        emit!(self, "a{verb}{} {var}, {array}, {index}", suffix(element));
    }

    pub fn length_of(&mut self, array: Var, to: Var) {
        let array = self.near(array, 1);
        self.set_near(to, "array-length", array);
    }

    pub fn array_operation(&mut self) {
        let array = self.any_array();
        match self.rng.u32(..7) {
            0 if !is_reference(&array.ty[1..]) => {
                let count = self.rng.u32(1..6);
                self.fill_array(array, count);
            }
            1 => {
                let (op, literal) = self.pick(&[("and", Self::MAX_LENGTH), ("and", 7), ("rem", 8)]);
                let (value, length) = (self.value("I"), self.declare("I", Use::Write));
                emit!(self, "{op}-int/lit8 {length}, {value}, {literal}");
                let (length, to) = (self.near(length, 1), self.destination(array.ty));
                self.set_near(to, "new-array", format_args!("{length}, {}", array.ty));
            }
            2 => {
                let ty = self.pick(&["[I", "[LBase;", OBJECTS]);
                let elements = Vec::from_iter((0..self.rng.u32(..8)).map(|_| self.value(&ty[1..])));
                self.invoke("array", ty, &elements);
                let to = self.destination(ty);
                emit!(self, "move-result-object {to}");
            }
            3 | 4 => {
                let to = if self.one_in(8) { self.any_array() } else { self.value(array.ty) };
                let arguments = [array, self.index(), to, self.index(), self.index()];
                let target = format!("Ljava/lang/System;->arraycopy({OBJECT}I{OBJECT}II)V");
                self.invoke("static", &target, &arguments);
            }
            _ => {
                let to = self.destination("I");
                self.length_of(array, to);
            }
        }
    }

    pub fn instance_field(&mut self) {
        self.access_field(false);
    }

    pub fn static_field(&mut self) {
        self.access_field(true);
    }

    fn access_field(&mut self, is_static: bool) {
        // Keeping mostly to a few fields makes loads and stores meet.
        let few = !self.one_in(3);
        let wanted = |f: &Field| {
            f.is_static() == is_static && (!few || ["i", "j", "next", "ints"].contains(&f.name))
        };
        let field = self.pick(&Vec::from_iter(fields().filter(wanted)));
        let (suffix, object) = (suffix(field.ty), (!is_static).then(|| self.value(field.owner)));
        let is_load = self.rng.bool();
        let var =
            if is_load { self.destination(widened(field.ty)) } else { self.storable(field.ty) };
        match object.map(|object| self.near(object, 1)) {
            None => emit!(self, "s{}{suffix} {var}, {field}", if is_load { "get" } else { "put" }),
            Some(object) if is_load => {
                self.set_near(var, &format!("iget{suffix}"), format_args!("{object}, {field}"));
            }
            Some(object) => {
                let var = self.near(var, 0);
                emit!(self, "iput{suffix} {var}, {object}, {field}");
            }
        }
    }

    /// A reference, and a type that it might have.
    fn type_question(&mut self) -> (Var, Type) {
        let (from, candidates): (Type, &[Type]) = match self.rng.u32(..4) {
            0 => (OBJECT, &[BASE, MID, SHAPE, STRING, OBJECT, OBJECTS, "[I", "[LBase;"]),
            1 => (SHAPE, &[BASE, MID, LEAF, OTHER]),
            _ => (BASE, &[BASE, MID, MID, LEAF, SHAPE]),
        };
        let value = self.value(from);
        // The verifier narrows a tested register, and with it the source of a move just before.
        let copy = self.duplicate(value, from, Use::Hidden);
        emit!(self, "nop");
        (copy, self.pick(candidates))
    }

    /// Tests a type, into a new variable.
    pub fn instance_of(&mut self) -> Var {
        let (value, ty) = self.type_question();
        let (value, to) = (self.near(value, 1), self.declare("I", Use::Write));
        self.set_near(to, "instance-of", format_args!("{value}, {ty}"));
        to
    }

    pub fn type_operation(&mut self) {
        match self.rng.u32(..9) {
            0..3 => _ = self.instance_of(),
            3 => {
                let (ty, to) =
                    (self.pick(&[BASE, LAZY, STRING, "[[I"]), self.declare(OBJECT, Use::Write));
                emit!(self, "const-class {to}, {ty}");
            }
            4 => {
                let (number, boxed) = (self.value("I"), self.declare(OBJECT, Use::Hidden));
                self.invoke(
                    "static",
                    "Ljava/lang/Integer;->valueOf(I)Ljava/lang/Integer;",
                    &[number],
                );
                emit!(self, "move-result-object {boxed}");
                let method =
                    self.pick(&["Integer;->intValue", "Number;->intValue", "Object;->hashCode"]);
                self.invoke("virtual", &format!("Ljava/lang/{method}()I"), &[boxed]);
                let to = self.destination("I");
                emit!(self, "move-result {to}");
            }
            _ => {
                let (value, ty) = self.type_question();
                emit!(self, "check-cast {value}, {ty}");
                let to = self.destination(ty);
                self.copy(to, value);
            }
        }
    }

    pub fn library_call(&mut self) {
        self.call_one(|callee| callee.is_library());
    }

    pub fn own_call(&mut self) {
        let (plan, weight) = (self.plan, self.weight);
        if plan.callee.kind == "virtual"
            && weight == 1
            && self.rng.bool()
            && let Some(parent) = plan.parent
        {
            let reference = format!("{parent}->{}", plan.callee.signature());
            return self.call(&Callee { kind: "super", reference, ..plan.callee.clone() });
        }
        if plan.callee.kind == "static" && weight == 1 && plan.size != Size::Tiny && self.one_in(8)
        {
            return self.recurse();
        }
        let budget = COST_LIMIT.saturating_sub(self.cost)
            / weight
            / if plan.size == Size::Tiny { 200 } else { 2 };
        let virtual_only = self.one_in(3);
        self.call_one(|c| {
            !c.is_library() && c.cost <= budget && !(virtual_only && c.kind == "static")
        });
    }

    /// Calls the method itself, while a count that all methods share lasts.
    fn recurse(&mut self) {
        let done = self.label();
        self.scoped(|body| {
            let left = body.declare("I", Use::Hidden);
            emit!(body, "sget {left}, LMain;->recursions:I");
            emit!(body, "if-lez {left}, {done}");
            emit!(body, "add-int/lit8 {left}, {left}, -1");
            emit!(body, "sput {left}, LMain;->recursions:I");
            body.call(body.plan.callee);
        });
        self.directive(done);
    }

    fn call_one(&mut self, test: impl Fn(&Callee) -> bool) {
        let callees = Vec::from_iter(self.callees.iter().filter(|callee| test(callee)));
        if let Some(callee) = self.rng.choice(callees) {
            self.call(callee);
        }
    }

    pub fn call(&mut self, callee: &Callee) {
        self.cost += self.weight * callee.cost;
        let wants_index = callee.owner == STRING && !self.one_in(4);
        let argument = |body: &mut Self, ty| {
            if ty == "I" && wants_index { body.index() } else { body.value(ty) }
        };
        let mut arguments = Vec::from_iter(callee.parameters.iter().map(|&ty| argument(self, ty)));
        match callee.kind {
            "static" => {}
            "super" => arguments.insert(0, self.scope[0].0),
            "direct" => {
                let object = self.declare(callee.owner, Use::Write);
                emit!(self, "new-instance {object}, {}", callee.owner);
                arguments.insert(0, object);
            }
            _ => arguments.insert(0, self.value(callee.owner)),
        }
        self.invoke(callee.kind, &callee.reference, &arguments);
        let is_driver = self.plan.callee.signature().starts_with("try");
        let result = match widened(callee.result) {
            "V" => arguments.first().copied().filter(|_| callee.is_constructor()),
            _ if !is_driver && self.one_in(10) => None,
            ty => {
                let to = self.destination(ty);
                emit!(self, "move-result{} {to}", suffix(ty));
                Some(to)
            }
        };
        if let Some(result) = result.filter(|_| is_driver) {
            self.observe(result);
        }
    }
}
