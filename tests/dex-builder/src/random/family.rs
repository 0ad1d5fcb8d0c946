//! Small families of classes, for all that happens to a class only once.
//!
//! A family is a chain of three classes, and a client. Their initialisers have effects, use the
//! rest of the family, let another thread run, and may throw. Their methods make every kind of
//! call. One class may have a second definition, in a patch that comes first on the class path.
//! Three further classes are known only by an interface, so their patch may move vtable slots.
//!
//! Every method keeps an int in v0, uses v1 for a moment, and has v3 for an object and v4
//! for a loop's counter. It ends because it calls only methods of a lower rank, and because each
//! initialiser runs once.

use std::fmt::Write;

use fastrand::Rng;

use super::world::OBJECT;

/// How many classes a chain has.
const DEPTH: usize = 3;
/// How many methods the client has.
const CLIENTS: usize = 3;

/// How many classes implement a family's service. The first is much the commonest.
const SERVANTS: usize = 3;

/// The classes that all families share.
pub const SUPPORT: &str = "
.class public interface abstract LProbe;
.method public abstract probe()I
.end method
.class public LThreads;
.method public static native runOnAnotherThread(Ljava/lang/Runnable;)V
.end method
";

/// The text of one family.
pub struct Family {
    pub classes: String,
    /// The second definition of a class, or nothing.
    pub patch: String,
    /// The static method that tries the family.
    pub entry: String,
}

/// What a method may call. Each rank includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    Nothing,
    /// The static `get` and `nothing`, and the private `own`.
    Leaves,
    /// The instance methods.
    Instances,
    /// Each class's static `work`.
    Work,
    Clients,
}

/// What the two definitions of a class must agree on, for the stock compiler's code to work.
#[derive(Clone, Copy)]
struct Shape {
    overrides: bool,
    is_final: bool,
}

struct Writer {
    rng: Rng,
    index: usize,
    shapes: [Shape; DEPTH],
    text: String,
    labels: u32,
    /// The class being written, unless that is the client.
    level: Option<usize>,
    has_receiver: bool,
}

macro_rules! line {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.line(&text)
    }};
}

pub fn family(rng: &mut Rng, index: usize) -> Family {
    let shapes = std::array::from_fn(|level| Shape {
        overrides: level == 0 || rng.bool(),
        is_final: level == DEPTH - 1 && rng.bool(),
    });
    let mut writer = Writer {
        rng: rng.fork(),
        index,
        shapes,
        text: String::new(),
        labels: 0,
        level: None,
        has_receiver: false,
    };
    (0..DEPTH).for_each(|level| writer.class(level, ""));
    writer.service();
    writer.resource();
    writer.client();
    let classes = std::mem::take(&mut writer.text);
    if rng.usize(..3) == 0 {
        // A new field moves those of every subclass, so only the last class may gain one.
        let level = rng.usize(..DEPTH);
        writer.class(level, if level == DEPTH - 1 { ".field private added:I\n" } else { "" });
    }
    if rng.usize(..4) == 0 {
        writer.servant(0, &["before", "serve"]);
    }
    Family { classes, patch: writer.text, entry: format!("LClient{index};->test()V") }
}

impl Writer {
    fn name(&self, level: usize) -> String {
        format!("LFamily{}Level{level};", self.index)
    }

    fn any_class(&mut self) -> String {
        let level = self.rng.usize(..DEPTH);
        self.name(level)
    }

    fn line(&mut self, text: &str) {
        self.labels += 1;
        _ = writeln!(self.text, ".line {}\n    {text}", self.labels);
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!(":f{}", self.labels)
    }

    fn bind(&mut self, label: &str) {
        _ = writeln!(self.text, "{label}");
    }

    fn deletable(&mut self, write: impl FnOnce(&mut Self)) {
        self.text += "#{\n";
        write(self);
        self.text += "#}\n";
    }

    fn method(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.has_receiver = !head.contains("static");
        _ = writeln!(
            self.text,
            ".method {head}\n.registers {}",
            5 + usize::from(self.has_receiver)
        );
        line!(self, "const/16 v0, {}", self.rng.i32(1..1000));
        body(self);
        line!(self, "{}", if head.ends_with('V') { "return-void" } else { "return v0" });
        self.text += ".end method\n";
    }

    fn class(&mut self, level: usize, more_fields: &str) {
        let (name, shape) = (self.name(level), self.shapes[level]);
        let parent = level.checked_sub(1).map_or(OBJECT.into(), |level| self.name(level));
        let flag = if shape.is_final { "final " } else { "" };
        self.level = Some(level);
        _ = writeln!(self.text, ".class public {flag}{name}\n.super {parent}\n.implements LProbe;");
        _ = writeln!(
            self.text,
            "{more_fields}.field private own:I\n.field public static s{level}:I"
        );
        if self.rng.usize(..4) > 0 {
            self.deletable(|this| this.method("static constructor <clinit>()V", Self::initializer));
        }
        self.method("public constructor <init>()V", |this| {
            line!(this, "invoke-direct {{p0}}, {parent}-><init>()V");
            line!(this, "iput v0, p0, {name}->own:I");
        });
        self.method("public static nothing()V", |_| {});
        self.method(&format!("public static get{level}()I"), |this| {
            this.actions(0..3, Rank::Nothing)
        });
        self.method("private own()I", |this| this.actions(1..3, Rank::Nothing));
        self.method(&format!("public final fixed{level}()I"), |this| {
            this.actions(1..3, Rank::Leaves)
        });
        for method in ["value", "probe"].into_iter().filter(|_| shape.overrides) {
            self.method(&format!("public {method}()I"), |this| {
                this.actions(0..3, Rank::Leaves);
                if level > 0 && this.rng.bool() {
                    // The reference may name any class from the root down to this very one.
                    let named = this.rng.usize(..=level);
                    this.call("super {p0}", &format!("{}->{method}()I", this.name(named)));
                }
            });
        }
        self.method("public static work()I", |this| this.actions(1..4, Rank::Instances));
    }

    fn initializer(&mut self) {
        let level = self.level.expect("the client has no initialiser");
        self.deletable(|this| {
            line!(this, "invoke-static {{v0}}, LMain;->mix(I)V");
            line!(this, "sput v0, LMain;->k:I");
        });
        self.actions(0..3, Rank::Clients);
        if self.rng.usize(..3) == 0 {
            self.deletable(|this| {
                this.guarded(|this| {
                    line!(this, "new-instance v3, LClient{};", this.index);
                    line!(this, "invoke-direct {{v3}}, LClient{};-><init>()V", this.index);
                    line!(
                        this,
                        "invoke-static {{v3}}, LThreads;->runOnAnotherThread(Ljava/lang/Runnable;)V"
                    );
                });
            });
        }
        line!(self, "sput v0, {}->s{level}:I", self.name(level));
        if self.rng.usize(..5) == 0 {
            self.deletable(|this| line!(this, "div-int/lit8 v0, v0, 0"));
        }
    }

    fn service(&mut self) {
        _ = writeln!(self.text, ".class public interface abstract LService{};", self.index);
        self.text += ".method public abstract serve()I\n.end method\n";
        (0..SERVANTS).for_each(|servant| self.servant(servant, &["serve"]));
    }

    fn servant(&mut self, servant: usize, methods: &[&str]) {
        let index = self.index;
        self.level = None;
        _ = writeln!(
            self.text,
            ".class public LServant{index}No{servant};\n.implements LService{index};"
        );
        self.method("public constructor <init>()V", |this| {
            line!(this, "invoke-direct {{p0}}, {OBJECT}-><init>()V");
        });
        for method in methods {
            self.method(&format!("public {method}()I"), |this| this.actions(0..3, Rank::Leaves));
        }
    }

    /// A class with a finalizer, which counts the objects that it has seen.
    fn resource(&mut self) {
        let name = format!("LResource{};", self.index);
        self.level = None;
        _ = writeln!(
            self.text,
            ".class public {name}\n.field public static freed:I\n.field public id:I"
        );
        self.method("public constructor <init>()V", |this| {
            line!(this, "invoke-direct {{p0}}, {OBJECT}-><init>()V");
            line!(this, "iput v0, p0, {name}->id:I");
        });
        self.method("protected finalize()V", |this| {
            line!(this, "sget v0, {name}->freed:I");
            line!(this, "add-int/lit8 v0, v0, 1");
            line!(this, "sput v0, {name}->freed:I");
        });
        // The object stays in its register past its last use, so it must survive the collection.
        self.method("public static use()I", |this| {
            line!(this, "new-instance v3, {name}");
            line!(this, "invoke-direct {{v3}}, {name}-><init>()V");
            if this.rng.bool() {
                line!(this, "iget v0, v3, {name}->id:I");
            }
            if this.rng.bool() {
                line!(this, "invoke-static {{}}, Ljava/lang/System;->gc()V");
                line!(this, "sget v1, {name}->freed:I");
                this.fold();
            }
        });
    }

    fn client(&mut self) {
        let (name, resource) =
            (format!("LClient{};", self.index), format!("LResource{};", self.index));
        _ = writeln!(self.text, ".class public {name}\n.implements Ljava/lang/Runnable;");
        self.method("public constructor <init>()V", |this| {
            line!(this, "invoke-direct {{p0}}, {OBJECT}-><init>()V");
        });
        for client in 0..CLIENTS {
            self.method(&format!("public static client{client}()I"), |this| {
                this.actions(1..4, Rank::Work)
            });
        }
        let attempts = |this: &mut Self, count| {
            for _ in 0..count {
                this.deletable(|this| this.guarded(|this| this.action(Rank::Clients)));
            }
            line!(this, "invoke-static {{v0}}, LMain;->mix(I)V");
        };
        self.method("public run()V", |this| attempts(this, 4));
        self.method("public static test()V", |this| {
            this.deletable(|this| {
                this.call("static {}", &format!("{resource}->use()I"));
                line!(this, "invoke-static {{}}, Ljava/lang/System;->gc()V");
                line!(this, "sget v1, {resource}->freed:I");
                this.fold();
            });
            attempts(this, 8);
        });
    }

    /// Runs `write`, and folds what it throws into the checksum.
    fn guarded(&mut self, write: impl FnOnce(&mut Self)) {
        let [start, end, handler, done] = std::array::from_fn(|_| self.label());
        self.bind(&start);
        write(self);
        line!(self, "nop");
        self.bind(&end);
        line!(self, "goto/16 {done}");
        self.bind(&handler);
        line!(self, "move-exception v1");
        line!(self, "invoke-static {{v1}}, LMain;->mixThrown(Ljava/lang/Throwable;)V");
        self.bind(&done);
        _ = writeln!(self.text, ".catchall {{{start} .. {end}}} {handler}");
    }

    fn actions(&mut self, count: std::ops::Range<u32>, rank: Rank) {
        for _ in 0..self.rng.u32(count) {
            self.deletable(|this| this.action(rank));
        }
    }

    /// One step, or a few in a loop, where the optimiser tries hardest.
    fn action(&mut self, rank: Rank) {
        if rank < Rank::Instances || self.rng.bool() {
            return self.step(rank);
        }
        let again = self.label();
        // The count is unknown to the compiler, and small.
        line!(self, "sget v4, LMain;->recursions:I");
        self.bind(&again);
        for _ in 0..self.rng.u32(1..4) {
            self.deletable(|this| this.step(rank));
        }
        line!(self, "add-int/lit8 v4, v4, -1");
        line!(self, "if-gtz v4, {again}");
    }

    /// Folds v1 into v0.
    fn fold(&mut self) {
        line!(self, "mul-int/lit8 v0, v0, 31");
        line!(self, "add-int/2addr v0, v1");
    }

    fn call(&mut self, how: &str, method: &str) {
        line!(self, "invoke-{how}, {method}");
        line!(self, "move-result v1");
        self.fold();
    }

    fn step(&mut self, rank: Rank) {
        // A static member may be named through a subclass, which is not initialised then.
        let owner = self.rng.usize(..DEPTH);
        let through = self.rng.usize(owner..DEPTH);
        let named = self.name(through);
        let receiver = self.level.filter(|_| self.has_receiver).map(|level| self.name(level));
        match (self.rng.u32(..16), receiver) {
            (0, _) => line!(self, "sput v0, {named}->s{owner}:I"),
            (1, _) => {
                // Initialisers write this.
                line!(self, "sget v1, LMain;->k:I");
                self.fold();
            }
            (2 | 3, Some(own)) => {
                line!(self, "iget v1, p0, {own}->own:I");
                self.fold();
            }
            (4, Some(own)) if rank >= Rank::Leaves => {
                self.call("direct {p0}", &format!("{own}->own()I"))
            }
            (5, _) if rank >= Rank::Leaves => {
                line!(self, "invoke-static {{}}, {named}->nothing()V")
            }
            (6 | 7, _) if rank >= Rank::Leaves => {
                self.call("static {}", &format!("{named}->get{owner}()I"))
            }
            (2 | 8 | 9, _) if rank >= Rank::Instances => self.use_object(owner, through),
            (12 | 13, _) if rank >= Rank::Instances => self.use_service(),
            (10, _) if rank >= Rank::Work => self.call("static {}", &format!("{named}->work()I")),
            (3 | 4 | 11, _) if rank >= Rank::Clients => {
                let client = self.rng.usize(..CLIENTS);
                self.call("static {}", &format!("LClient{};->client{client}()I", self.index));
            }
            _ => {
                line!(self, "sget v1, {named}->s{owner}:I");
                self.fold();
            }
        }
    }

    /// Takes the object in v3 through the heap, after which it is only known to be a `class`.
    fn hide_class(&mut self, class: &str) {
        line!(self, "sput-object v3, LMain;->any:{OBJECT}");
        line!(self, "invoke-static {{}}, Ljava/lang/Thread;->yield()V");
        line!(self, "sget-object v3, LMain;->any:{OBJECT}");
        line!(self, "check-cast v3, {class}");
    }

    fn use_service(&mut self) {
        let servant = if self.rng.usize(..6) == 0 { self.rng.usize(1..SERVANTS) } else { 0 };
        let (class, service) =
            (format!("LServant{}No{servant};", self.index), format!("LService{};", self.index));
        line!(self, "new-instance v3, {class}");
        line!(self, "invoke-direct {{v3}}, {class}-><init>()V");
        self.hide_class(&service);
        for _ in 0..self.rng.u32(1..3) {
            self.call("interface {v3}", &format!("{service}->serve()I"));
        }
    }

    /// Makes an object at the level `exact`, and uses it as one at the level `seen`.
    fn use_object(&mut self, seen: usize, exact: usize) {
        let (class, named) = (self.name(exact), self.name(seen));
        line!(self, "new-instance v3, {class}");
        line!(self, "invoke-direct {{v3}}, {class}-><init>()V");
        if self.rng.bool() {
            self.hide_class(&named);
        }
        match self.rng.u32(..6) {
            0 => {}
            1 => {
                let tested = self.any_class();
                line!(self, "instance-of v1, v3, {tested}");
                self.fold();
            }
            2 => self.call("interface {v3}", "LProbe;->probe()I"),
            3 => self.call("virtual {v3}", &format!("{named}->fixed{seen}()I")),
            _ => self.call("virtual {v3}", &format!("{named}->value()I")),
        }
    }
}
