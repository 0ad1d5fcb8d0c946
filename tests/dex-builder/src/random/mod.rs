//! Random programs that are valid and terminate, as text for [`assemble`](crate::assemble).
//!
//! A program's `Main.main` tries each generated method on a few arguments, and prints a line with
//! its name and a checksum of its results, side effects, exceptions and stack traces. It does the
//! same for each [family] of classes. Only the families need the simulator, for their other thread
//! and their patch; the other lines come out the same on Android 4.4.

mod control;
mod family;
mod loops;
mod method;
mod operations;
mod shrink;
mod world;

use fastrand::Rng;

use self::method::{Plan, Size};
pub use self::shrink::shrink;
use self::world::*;

/// A generated program.
pub struct Program {
    /// Its text, which [`split`] divides into two dex files.
    pub source: String,
    /// How many random methods it has, not counting those that call them and check them, nor
    /// those of the families.
    pub methods: usize,
}

const SMALL_STATICS: usize = 14;
const CONSTRUCTORS: usize = 4;
const VIRTUAL_SLOTS: usize = 10;
/// The first virtual methods are also those of the interface.
const INTERFACE_SLOTS: usize = 4;
const LARGE_STATICS: usize = 20;
const FAMILIES: usize = 4;

/// The line between a program's own classes and those that replace some of them.
const PATCH_MARK: &str = "\n# patch\n";

/// Divides a program's text into the app, and any patch that comes before it on the class path.
pub fn split(source: &str) -> (&str, Option<&str>) {
    source.split_once(PATCH_MARK).map_or((source, None), |(app, patch)| (app, Some(patch)))
}

/// The part of `main` that calls `test`, and prints its checksum under `name`.
fn trial(test: &str, name: &str) -> String {
    format!(
        "#{{\ninvoke-static {{}}, LMain;->reset()V\ninvoke-static {{}}, {test}\n\
         const-string v0, \"{name}\"\ninvoke-static {{v0}}, LMain;->report({STRING})V\n#}}\n"
    )
}

/// Generates the program that `seed` stands for.
pub fn program(seed: u64) -> Program {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        callees: library(),
        members: Vec::new(),
        methods: 0,
    };
    let first = generator.callees.len();
    for index in 0..SMALL_STATICS {
        let owner = generator.rng.choice([MAIN, MAIN, BASE, LAZY, HEIR, PRESET]).unwrap_or(MAIN);
        generator.add_static(owner, &format!("s{index}"), Size::Tiny);
    }
    (0..CONSTRUCTORS).for_each(|index| generator.add_constructor(index));
    (0..VIRTUAL_SLOTS).for_each(|slot| generator.add_virtual(slot));
    for index in 0..LARGE_STATICS {
        let size = [Size::Small, Size::Medium, Size::Medium, Size::Large][index % 4];
        generator.add_static(MAIN, &format!("m{index}"), size);
    }
    if generator.rng.usize(..6) == 0 {
        generator.add_static(MAIN, "huge", Size::Huge);
    }

    let mut main = String::from(".method public static main([Ljava/lang/String;)V\n.registers 2\n");
    for (index, callee) in generator.callees[first..].iter().enumerate() {
        let driver = method::driver(&mut generator.rng, &generator.callees, callee, index);
        generator.members.push((MAIN, driver));
        main += &trial(&format!("LMain;->try{index}()V"), &callee.reference);
    }
    let families = Vec::from_iter((0..FAMILIES).map(|it| family::family(&mut generator.rng, it)));
    main.extend(families.iter().map(|family| trial(&family.entry, &family.entry)));
    generator.members.push((MAIN, main + "return-void\n.end method\n"));

    let mut source = String::new();
    for (class, head) in classes() {
        source += &head;
        source.extend(generator.members.iter().filter(|m| m.0 == class).map(|m| m.1.as_str()));
    }
    source += family::SUPPORT;
    source.extend(families.iter().map(|family| deletable(&family.classes)));
    if families.iter().any(|family| !family.patch.is_empty()) {
        source += PATCH_MARK;
        source.extend(families.iter().map(|family| deletable(&family.patch)));
    }
    Program { source, methods: generator.methods }
}

/// Marks `text` as a span that the shrinker may delete.
fn deletable(text: &str) -> String {
    format!("#{{\n{text}#}}\n")
}

struct Generator {
    rng: Rng,
    /// A method calls only what came before it.
    callees: Vec<Callee>,
    /// The text of each method, with its class.
    members: Vec<(Type, String)>,
    methods: usize,
}

impl Generator {
    fn parameters(&mut self, most: usize) -> Vec<Type> {
        (0..self.rng.usize(..=most)).map(|_| any_type(&mut self.rng)).collect()
    }

    fn result(&mut self) -> Type {
        if self.rng.usize(..5) == 0 { "V" } else { any_type(&mut self.rng) }
    }

    /// Generates a body, and gives its cost.
    fn define(&mut self, plan: &Plan) -> u32 {
        let (text, cost) = method::generate(&mut self.rng, &self.callees, plan);
        self.members.push((plan.owner, text));
        self.methods += 1;
        cost
    }

    fn add_static(&mut self, owner: Type, name: &str, size: Size) {
        let parameters = self.parameters(match size {
            Size::Tiny => 3,
            Size::Huge => 16,
            _ => 8,
        });
        let mut callee = Callee::new("static", owner, name, parameters, self.result());
        callee.cost = self.define(&Plan { owner, callee: &callee, size, parent: None });
        self.callees.push(callee);
    }

    fn add_constructor(&mut self, index: usize) {
        let owner = [BASE, BASE, MID, LEAF][index];
        // The first parameter keeps the signatures apart.
        let mut parameters = vec![if index == 1 { "[I" } else { "I" }];
        parameters.extend(self.parameters(2));
        let mut callee = Callee::new("direct", owner, "<init>", parameters, "V");
        callee.cost =
            self.define(&Plan { owner, callee: &callee, size: Size::Tiny, parent: parent(owner) });
        self.callees.push(callee);
    }

    fn add_virtual(&mut self, slot: usize) {
        let (name, parameters, result) = (format!("v{slot}"), self.parameters(4), self.result());
        let mut callee = Callee::new("virtual", BASE, &name, parameters.clone(), result);
        for owner in [BASE, MID, LEAF, OTHER] {
            let required = owner == BASE || owner == OTHER && slot < INTERFACE_SLOTS;
            if required || owner != OTHER && self.rng.usize(..3) == 0 {
                let size = if self.rng.usize(..4) == 0 { Size::Small } else { Size::Tiny };
                callee.cost +=
                    self.define(&Plan { owner, callee: &callee, size, parent: parent(owner) });
            }
        }
        if slot < INTERFACE_SLOTS {
            let declaration =
                format!(".method public abstract {}\n.end method\n", callee.signature());
            self.members.push((SHAPE, declaration));
            let interface = Callee::new("interface", SHAPE, &name, parameters, result);
            self.callees.push(Callee { cost: callee.cost, ..interface });
        }
        self.callees.push(callee);
    }
}
