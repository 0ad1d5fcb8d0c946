//! One method's registers, variables and values.
//!
//! A variable keeps its type until its scope ends, and then its register is free for another
//! type. The comments `#{` and `#}` enclose what the shrinker may delete without endangering
//! termination.

use std::fmt::{self, Display, Write};

use fastrand::Rng;

use super::world::*;

/// Low registers through which to reach instructions with four-bit operands.
const SCRATCH: u32 = 6;
/// With this many registers in use, no more outlive their statements.
const CROWDED: u32 = 130;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// Worth inlining: no loops, handlers or allocation.
    Tiny,
    Small,
    Medium,
    Large,
    /// Has a frame and branches beyond the reach of short encodings.
    Huge,
}

pub struct Plan<'p> {
    pub owner: Type,
    pub callee: &'p Callee,
    pub size: Size,
    /// The superclass, if it is one of the program's.
    pub parent: Option<Type>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Var {
    pub ty: Type,
    register: u32,
    is_parameter: bool,
}

impl Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_parameter { 'p' } else { 'v' }, self.register)
    }
}

/// What random statements may do with a variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Hidden,
    Read,
    Write,
}

pub struct Body<'b> {
    pub rng: Rng,
    pub callees: &'b [Callee],
    pub plan: &'b Plan<'b>,
    text: String,
    pub scope: Vec<(Var, Use)>,
    /// Whether every register fits in four bits, so that no scratch registers are needed.
    compact: bool,
    locals: u32,
    counter: u32,
    /// How many more statements to generate.
    pub allowance: u32,
    /// An upper bound on how often the current statement runs in one call.
    pub weight: u32,
    pub cost: u32,
    /// Where `break` and `continue` may go. A monitor hides the outer ones.
    pub exits: Vec<String>,
    pub locks: u32,
    /// Each method leans to some kinds of statement.
    pub taste: [u32; 19],
    /// If set, loops avoid calls and allocation, and sum what they would observe into this.
    pub total: Option<Var>,
}

/// Formats and appends an instruction.
macro_rules! emit {
    ($body:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        $body.instruction(&instruction)
    }};
}
pub(super) use emit;

/// The text of a random method, and its cost.
pub fn generate(rng: &mut Rng, callees: &[Callee], plan: &Plan) -> (String, u32) {
    write_method(rng, callees, plan, |body| {
        let callee = plan.callee;
        if callee.is_constructor() {
            let this = body.scope[0].0;
            body.invoke(
                "direct",
                &format!("{}-><init>()V", plan.parent.unwrap_or(OBJECT)),
                &[this],
            );
        }
        let (statements, pressure) = match plan.size {
            Size::Tiny => (1..4, 0),
            Size::Small => (3..9, 0),
            Size::Medium => (10..30, body.rng.usize(..6)),
            Size::Large => (30..70, body.rng.usize(..28)),
            Size::Huge => (200..400, 62),
        };
        body.allowance = body.rng.u32(statements);
        if plan.size != Size::Tiny && body.rng.bool() {
            body.total = Some(body.int(0, Use::Hidden));
        }
        let favourite = any_type(&mut body.rng);
        for _ in 0..pressure {
            let ty = if body.rng.bool() { favourite } else { any_type(&mut body.rng) };
            body.deletable(|body| body.unknown_value(ty));
        }
        // Without handlers, an early exception often leaves the rest of a long method untried.
        let resilient = body.allowance > 12 && !body.one_in(3);
        while body.allowance > 0 {
            if resilient && body.rng.bool() {
                body.deletable(|body| body.guarded(None, Body::block, |_, _| {}));
            } else {
                body.statement();
            }
        }
        if let Some(total) = body.total {
            for (var, usage) in body.scope.clone() {
                if usage != Use::Hidden {
                    body.add_to(total, var);
                }
            }
            body.observe(total);
        } else if plan.size != Size::Tiny {
            body.observe_scope();
        }
        body.return_value();
    })
}

/// The text of `Main.try{index}`, which calls `callee` a few times.
pub fn driver(rng: &mut Rng, callees: &[Callee], callee: &Callee, index: usize) -> String {
    let own = Callee::new("static", MAIN, &format!("try{index}"), Vec::new(), "V");
    let plan = Plan { owner: MAIN, callee: &own, size: Size::Medium, parent: None };
    let round = |body: &mut Body| {
        // Arguments that are not observed afterwards have only the callee to keep them alive.
        let types =
            callee.parameters.iter().chain((callee.kind != "static").then_some(&callee.owner));
        let mut arguments = Vec::from_iter(types.map(|ty| body.plain_value(ty)));
        if body.rng.bool() {
            arguments.clear();
        }
        body.guarded(None, |body| body.call(callee), |body, thrown| body.observe_thrown(thrown));
        arguments.into_iter().for_each(|var| body.observe(var));
    };
    let fill = |body: &mut Body| {
        let rounds = if callee.cost < 10 { 2 } else { 3 };
        (0..rounds).for_each(|_| body.deletable(|body| body.scoped(round)));
        emit!(body, "return-void");
    };
    write_method(rng, callees, &plan, fill).0
}

fn write_method(
    rng: &mut Rng,
    callees: &[Callee],
    plan: &Plan,
    fill: impl Fn(&mut Body),
) -> (String, u32) {
    let (callee, rng) = (plan.callee, rng.fork());
    let (mut scope, mut arguments) = (Vec::new(), 0);
    let receiver = (callee.kind != "static").then_some((plan.owner, Use::Read));
    for (ty, usage) in
        receiver.into_iter().chain(callee.parameters.iter().map(|&ty| (ty, Use::Write)))
    {
        scope.push((Var { ty, register: arguments, is_parameter: true }, usage));
        arguments += words(ty);
    }
    let attempt = |compact| {
        let mut rng = rng.clone();
        let mut body = Body {
            taste: std::array::from_fn(|_| pick(&mut rng, &[0, 1, 1, 2, 4])),
            rng,
            callees,
            plan,
            text: String::new(),
            scope: scope.clone(),
            compact,
            locals: if compact { 0 } else { SCRATCH },
            counter: 0,
            allowance: 0,
            weight: 1,
            cost: 1,
            exits: Vec::new(),
            locks: 0,
            total: None,
        };
        fill(&mut body);
        body
    };
    let body = Some(attempt(true)).filter(|body| body.locals + arguments <= 16);
    let body = body.unwrap_or_else(|| attempt(false));
    let flags = match callee.kind {
        "static" => "static ",
        "direct" => "constructor ",
        _ => "",
    };
    let (signature, registers) = (callee.signature(), body.locals + arguments);
    let head = format!(".method public {flags}{signature}\n.registers {registers}");
    (format!("#{{\n{head}\n{}.end method\n#}}\n", body.text), body.cost)
}

impl Body<'_> {
    /// Every instruction has a line of its own, so that stack traces tell them apart.
    pub fn instruction(&mut self, instruction: &str) {
        self.counter += 1;
        _ = writeln!(self.text, ".line {}\n    {instruction}", self.counter);
    }

    pub fn directive(&mut self, text: impl Display) {
        _ = writeln!(self.text, "{text}");
    }

    pub fn label(&mut self) -> String {
        self.counter += 1;
        format!(":l{}", self.counter)
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    pub fn deletable<T>(&mut self, write: impl FnOnce(&mut Self) -> T) {
        self.directive("#{");
        write(self);
        self.directive("#}");
    }

    /// Forgets the variables that `write` declares.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) {
        let outer = self.scope.len();
        write(self);
        self.scope.truncate(outer);
    }

    fn next_register(&self) -> u32 {
        let last = self.scope.last().map(|entry| entry.0).filter(|var| !var.is_parameter);
        last.map_or(if self.compact { 0 } else { SCRATCH }, |var| var.register + words(var.ty))
    }

    /// Whether calls and allocation should be rare here.
    pub fn is_plain(&self) -> bool {
        self.plan.size == Size::Tiny || self.total.is_some() && self.weight > 1
    }

    pub fn is_crowded(&self) -> bool {
        self.next_register() > CROWDED
    }

    /// A new variable, which the caller must set before it asks for any value.
    pub fn declare(&mut self, ty: Type, usage: Use) -> Var {
        let var = Var { ty, register: self.next_register(), is_parameter: false };
        self.locals = self.locals.max(var.register + words(ty));
        self.scope.push((var, usage));
        var
    }

    /// A variable that passes the test. Recent ones are likelier, which makes expression trees.
    pub fn find(&mut self, test: impl Fn(Type, Use) -> bool) -> Option<Var> {
        let found = Vec::from_iter(self.scope.iter().filter(|(var, usage)| test(var.ty, *usage)));
        if self.rng.u32(..3) == 0 { found.last().copied() } else { self.rng.choice(found) }
            .map(|entry| entry.0)
    }

    /// Somewhere to put a `ty`.
    pub fn destination(&mut self, ty: Type) -> Var {
        let existing = self.find(|var, usage| usage == Use::Write && is_assignable(ty, var));
        existing.filter(|_| !self.one_in(3)).unwrap_or_else(|| self.declare(ty, Use::Write))
    }

    /// A variable that holds a `ty`.
    pub fn value(&mut self, ty: Type) -> Var {
        let existing = self.find(|var, usage| usage != Use::Hidden && is_assignable(var, ty));
        let odds = if is_reference(ty) { 20 } else { 5 };
        existing.filter(|_| !self.one_in(odds)).unwrap_or_else(|| self.new_value(ty))
    }

    pub fn copy(&mut self, to: Var, from: Var) {
        emit!(self, "move{}/from16 {to}, {from}", suffix(from.ty));
    }

    /// A new variable that starts as a copy.
    pub fn duplicate(&mut self, from: Var, ty: Type, usage: Use) -> Var {
        let var = self.declare(ty, usage);
        self.copy(var, from);
        var
    }

    /// The variable if it fits in four bits, or else scratch register `slot`, of three.
    fn low(&self, var: Var, slot: u32) -> Var {
        let fits = self.compact || !var.is_parameter && var.register < 15;
        if fits { var } else { Var { register: 2 * slot, is_parameter: false, ..var } }
    }

    /// The variable's value, in a register that fits in four bits.
    pub fn near(&mut self, var: Var, slot: u32) -> Var {
        let low = self.low(var, slot);
        if low != var {
            self.copy(low, var);
        }
        low
    }

    /// Sets `to` with an instruction whose destination has four bits.
    pub fn set_near(&mut self, to: Var, mnemonic: &str, operands: impl Display) {
        let low = self.low(to, 0);
        emit!(self, "{mnemonic} {low}, {operands}");
        if low != to {
            self.copy(to, low);
        }
    }

    /// Emits `invoke-kind`, or `filled-new-array` for the kind "array".
    pub fn invoke(&mut self, kind: &str, target: &str, arguments: &[Var]) {
        let mnemonic =
            if kind == "array" { "filled-new-array".into() } else { format!("invoke-{kind}") };
        let halves = |var: &Var| {
            let var = *var;
            (0..words(var.ty)).map(move |half| Var { register: var.register + half, ..var })
        };
        let registers = Vec::from_iter(arguments.iter().flat_map(halves));
        if registers.len() <= 5 && arguments.iter().all(|&var| self.low(var, 0) == var) {
            let list = Vec::from_iter(registers.iter().map(Var::to_string)).join(", ");
            return emit!(self, "{mnemonic} {{{list}}}, {target}");
        }
        self.scoped(|body| {
            let first = body.next_register();
            arguments.iter().for_each(|&var| _ = body.duplicate(var, var.ty, Use::Hidden));
            let last = body.next_register() - 1;
            emit!(body, "{mnemonic}/range {{v{first} .. v{last}}}, {target}");
        });
    }

    /// A number that is often at an edge of some kind.
    pub fn integer(&mut self, bits: u32) -> i64 {
        let power = 1i64 << self.rng.u32(..bits);
        let value = match self.rng.u32(..10) {
            0..3 => self.rng.i64(-1..6),
            3 => self
                .pick(&[7, 10, 31, 32, 33, 63, 64, 255, 256, 1000, 4095, 4096, 0xffff, 0xff00ff]),
            4 => self.rng.i64(-130..300),
            5 => power,
            6 => power.wrapping_add(self.rng.i64(-1..2)).wrapping_mul(self.pick(&[1, -1])),
            7 => (1i64 << (bits - 1)).wrapping_add(self.rng.i64(-2..2)),
            8 => self.rng.i64(..) << self.rng.u32(..bits),
            _ => self.rng.i64(..),
        };
        value << (64 - bits) >> (64 - bits)
    }

    fn real(&mut self) -> f64 {
        let edges = [0.0, 1.0, 0.5, 2.0, 0.1, 1e-40, 5e-324, 3e38, 1e308, f64::INFINITY, f64::NAN];
        let value = match self.rng.u32(..5) {
            0 => self.pick(&edges),
            1 => {
                self.pick(&[2f64.powi(31), 2f64.powi(63), 2f64.powi(24)])
                    + self.rng.i32(-1..2) as f64
            }
            2 => self.integer(64) as f64,
            _ => f64::from(self.rng.i32(-400..400)) / 16.0,
        };
        if self.one_in(3) { -value } else { value }
    }

    pub fn int(&mut self, value: i64, usage: Use) -> Var {
        let var = self.declare("I", usage);
        emit!(self, "const {var}, {value}");
        var
    }

    pub fn constant(&mut self, ty: Type) -> Var {
        let bits = match ty {
            "I" => self.integer(32),
            "J" => self.integer(64),
            "F" => (self.real() as f32).to_bits().into(),
            "D" => self.real().to_bits() as i64,
            _ => 0,
        };
        let var = self.declare(ty, Use::Write);
        emit!(self, "const{} {var}, {bits}", if words(ty) == 2 { "-wide" } else { "" });
        var
    }

    fn new_value(&mut self, ty: Type) -> Var {
        if !self.is_plain() || !is_reference(ty) || ty == STRING {
            return self.plain_value(ty);
        }
        self.load_static(ty).unwrap_or_else(|| self.plain_value(ty))
    }

    fn load_static(&mut self, ty: Type) -> Option<Var> {
        let suitable =
            Vec::from_iter(fields().filter(|f| f.owner == MAIN && is_assignable(f.ty, ty)));
        let field = self.rng.choice(suitable)?;
        let var = self.declare(ty, Use::Write);
        emit!(self, "sget{} {var}, {field}", suffix(ty));
        Some(var)
    }

    /// A new variable whose value the compiler cannot know.
    fn unknown_value(&mut self, ty: Type) -> Var {
        let var = self.plain_value(ty);
        if let Some(field) = fields().find(|f| f.owner == MAIN && f.ty == ty && !is_reference(ty)) {
            emit!(self, "sput{} {var}, {field}", suffix(ty));
            emit!(self, "invoke-static {{}}, Ljava/lang/Thread;->yield()V");
            emit!(self, "sget{} {var}, {field}", suffix(ty));
        }
        var
    }

    /// A new variable, made without any chance of an exception.
    pub fn plain_value(&mut self, ty: Type) -> Var {
        if !is_reference(ty) || self.one_in(40) {
            return self.constant(ty);
        }
        let exact = match ty {
            OBJECT => self.pick(&[BASE, MID, LEAF, OTHER, STRING, "[I", "[LBase;"]),
            OBJECTS => self.pick(&[OBJECTS, "[LBase;", "[LMid;"]),
            "[LBase;" => self.pick(&["[LBase;", "[LBase;", "[LMid;"]),
            SHAPE => self.pick(&[BASE, MID, LEAF, OTHER]),
            BASE => self.pick(&[BASE, MID, LEAF]),
            MID => self.pick(&[MID, LEAF]),
            _ => ty,
        };
        let var = self.declare(ty, Use::Hidden);
        let made = Var { ty: exact, ..var };
        self.scoped(|body| match exact {
            STRING => {
                let text = body.pick(&[
                    "",
                    "a",
                    "abc",
                    "abd",
                    "abcabcabc",
                    "\\u0000\\uffff\\ud83d\\ude00b",
                ]);
                emit!(body, "const-string {var}, \"{text}\"");
            }
            _ if exact.starts_with('[') => body.new_array(made),
            _ => {
                emit!(body, "new-instance {var}, {exact}");
                body.invoke("direct", &format!("{exact}-><init>()V"), &[var]);
                if exact != OTHER && !body.one_in(10) {
                    let number = body.constant("I");
                    body.invoke("static", "LMain;->fill(LBase;I)LBase;", &[var, number]);
                }
            }
        });
        self.scope.pop();
        self.declare(ty, Use::Write)
    }

    /// No array is longer than this.
    pub const MAX_LENGTH: u32 = 15;

    fn new_array(&mut self, var: Var) {
        let length = if self.one_in(8) { self.rng.u32(..4) } else { self.rng.u32(4..10) };
        let count = self.int(length.into(), Use::Hidden);
        let count = self.near(count, 1);
        self.set_near(var, "new-array", format_args!("{count}, {}", var.ty));
        if !is_reference(&var.ty[1..]) {
            self.fill_array(var, length);
        } else if var.ty == MATRIX {
            for index in 0..length {
                self.scoped(|body| {
                    let (row, index) =
                        (body.plain_value("[I"), body.int(index.into(), Use::Hidden));
                    emit!(body, "aput-object {row}, {var}, {index}");
                });
            }
        } else if length > 2 {
            let (element, index) = (self.plain_value(MID), self.rng.i64(0..3));
            let index = self.int(index, Use::Hidden);
            emit!(self, "aput-object {element}, {var}, {index}");
        }
    }

    pub fn fill_array(&mut self, array: Var, count: u32) {
        let (data, done) = (self.label(), self.label());
        let (width, bits) = match array.ty {
            "[Z" | "[B" => (1, 8),
            "[C" | "[S" => (2, 16),
            "[I" | "[F" => (4, 32),
            _ => (8, 64),
        };
        emit!(self, "fill-array-data {array}, {data}");
        self.directive(format_args!("goto {done}\n{data}\n.array-data {width}"));
        for _ in 0..count {
            let element = match array.ty {
                "[Z" => self.rng.i64(0..2),
                "[F" => (self.real() as f32).to_bits().cast_signed().into(),
                "[D" => self.real().to_bits() as i64,
                _ => self.integer(bits),
            };
            self.directive(element);
        }
        self.directive(format_args!(".end array-data\n{done}"));
    }

    /// Adds a number to `total`, without a call.
    pub fn add_to(&mut self, total: Var, var: Var) {
        if is_reference(var.ty) {
            return;
        }
        self.deletable(|body| {
            body.scoped(|body| {
                let word = body.duplicate(var, var.ty, Use::Hidden);
                if var.ty == "J" {
                    let count = body.pick(&[0, 16, 32]);
                    let count = body.int(count, Use::Hidden);
                    emit!(body, "shr-long {word}, {word}, {count}");
                }
                let int = Var { ty: "I", ..word };
                if var.ty != "I" {
                    let from = body.near(word, 1);
                    body.set_near(int, &format!("{}-to-int", type_name(var.ty)), from);
                }
                emit!(body, "add-int {total}, {total}, {int}");
            });
        });
    }

    /// Folds a variable into the checksum.
    pub fn observe(&mut self, var: Var) {
        self.cost += self.weight * if is_reference(var.ty) { 10 } else { 1 };
        self.deletable(|body| body.invoke("static", &mixer(var.ty), &[var]));
    }

    pub fn observe_thrown(&mut self, thrown: Var) {
        self.cost += self.weight * 20;
        self.invoke("static", "LMain;->mixThrown(Ljava/lang/Throwable;)V", &[thrown]);
    }

    /// Observes most variables. The others may turn out dead.
    pub fn observe_scope(&mut self) {
        for (var, usage) in self.scope.clone() {
            if usage != Use::Hidden && !self.one_in(6) {
                self.observe(var);
            }
        }
    }

    pub fn return_value(&mut self) {
        match self.plan.callee.result {
            "V" => emit!(self, "return-void"),
            ty => {
                let value = self.value(ty);
                emit!(self, "return{} {value}", suffix(ty));
            }
        }
    }
}
