//! The classes, fields and library methods that every random program has.

use fastrand::Rng;

/// A descriptor.
pub type Type = &'static str;

pub const OBJECT: Type = "Ljava/lang/Object;";
pub const STRING: Type = "Ljava/lang/String;";
pub const OBJECTS: Type = "[Ljava/lang/Object;";
pub const MATRIX: Type = "[[I";
pub const MAIN: Type = "LMain;";
/// An interface, of `Base` and of `Other`.
pub const SHAPE: Type = "LShape;";
pub const BASE: Type = "LBase;";
pub const MID: Type = "LMid;";
pub const LEAF: Type = "LLeaf;";
pub const OTHER: Type = "LOther;";
/// Its initialiser has side effects.
pub const LAZY: Type = "LLazy;";
/// Extends `Lazy`, and has no initialiser of its own.
pub const HEIR: Type = "LHeir;";
/// Its statics have initial values, but it has no initialiser.
pub const PRESET: Type = "LPreset;";

pub const NUMBERS: [Type; 4] = ["I", "J", "F", "D"];
pub const ARRAYS: [Type; 13] =
    ["[I", "[I", "[I", "[J", "[F", "[D", "[B", "[C", "[S", "[Z", MATRIX, "[LBase;", OBJECTS];

pub fn any_type(rng: &mut Rng) -> Type {
    const COMMON: [Type; 15] =
        ["I", "I", "I", "I", "J", "J", "F", "D", BASE, BASE, MID, SHAPE, OBJECT, STRING, "[I"];
    if rng.usize(..7) == 0 { pick(rng, &ARRAYS) } else { pick(rng, &COMMON) }
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// How mnemonics spell a numeric type.
pub fn type_name(ty: Type) -> &'static str {
    match ty {
        "I" => "int",
        "J" => "long",
        "F" => "float",
        _ => "double",
    }
}

pub fn is_reference(ty: Type) -> bool {
    ty.len() > 1
}

pub fn words(ty: Type) -> u32 {
    if matches!(ty, "J" | "D") { 2 } else { 1 }
}

/// The type that a register holding a `ty` has.
pub fn widened(ty: Type) -> Type {
    if matches!(ty, "Z" | "B" | "C" | "S") { "I" } else { ty }
}

/// What follows `aget`, `iput` and their like.
pub fn suffix(ty: Type) -> &'static str {
    match ty {
        "I" | "F" => "",
        "J" | "D" => "-wide",
        "Z" => "-boolean",
        "B" => "-byte",
        "C" => "-char",
        "S" => "-short",
        _ => "-object",
    }
}

pub fn parent(class: Type) -> Option<Type> {
    match class {
        LEAF => Some(MID),
        MID => Some(BASE),
        HEIR => Some(LAZY),
        _ => None,
    }
}

pub fn is_assignable(from: Type, to: Type) -> bool {
    from == to
        || match to {
            OBJECT => is_reference(from),
            OBJECTS => from.starts_with("[L") || from == MATRIX,
            SHAPE => from == OTHER || is_assignable(from, BASE),
            _ => parent(from).is_some_and(|parent| is_assignable(parent, to)),
        }
}

#[derive(Clone, Copy)]
pub struct Field {
    pub owner: Type,
    pub name: &'static str,
    pub ty: Type,
}

impl Field {
    pub fn is_static(self) -> bool {
        !is_assignable(self.owner, BASE)
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}->{}:{}", self.owner, self.name, self.ty)
    }
}

/// `Main` has these as statics, and `Base` in its instances. A name in `v` is volatile.
const COMMON_FIELDS: [(&str, Type); 16] = [
    ("i", "I"),
    ("k", "I"),
    ("j", "J"),
    ("f", "F"),
    ("d", "D"),
    ("z", "Z"),
    ("b", "B"),
    ("c", "C"),
    ("s", "S"),
    ("next", BASE),
    ("any", OBJECT),
    ("ints", "[I"),
    ("vi", "I"),
    ("vj", "J"),
    ("vd", "D"),
    ("vnext", BASE),
];

pub fn fields() -> impl Iterator<Item = Field> + Clone {
    let common = |owner| COMMON_FIELDS.map(|(name, ty)| (owner, name, ty));
    let others = [
        (MID, "m", "I"),
        (MID, "shape", SHAPE),
        (LAZY, "i", "I"),
        (LAZY, "any", OBJECT),
        (PRESET, "i", "I"),
        (PRESET, "j", "J"),
    ];
    let all = common(MAIN).into_iter().chain(common(BASE)).chain(others);
    all.map(|(owner, name, ty)| Field { owner, name, ty })
}

/// Something that generated code may call.
#[derive(Clone)]
pub struct Callee {
    /// What follows `invoke-`.
    pub kind: &'static str,
    pub owner: Type,
    pub reference: String,
    /// Without the receiver.
    pub parameters: Vec<Type>,
    pub result: Type,
    /// An upper bound on the statements that a call executes.
    pub cost: u32,
}

impl Callee {
    pub fn new(
        kind: &'static str,
        owner: Type,
        name: &str,
        parameters: Vec<Type>,
        result: Type,
    ) -> Self {
        let reference = format!("{owner}->{name}({}){result}", parameters.concat());
        Self { kind, owner, reference, parameters, result, cost: 1 }
    }

    pub fn signature(&self) -> &str {
        &self.reference[self.owner.len() + 2..]
    }

    pub fn is_constructor(&self) -> bool {
        self.kind == "direct"
    }

    pub fn is_library(&self) -> bool {
        self.owner.contains('/')
    }
}

/// The methods that compilers like to treat specially.
pub fn library() -> Vec<Callee> {
    let (math, integer, long) = ("Ljava/lang/Math;", "Ljava/lang/Integer;", "Ljava/lang/Long;");
    let (float, double) = ("Ljava/lang/Float;", "Ljava/lang/Double;");
    let mut callees = Vec::new();
    let mut add = |kind, owner, names: &str, parameters: &[Type], result| {
        let callee = |name| Callee::new(kind, owner, name, parameters.to_vec(), result);
        callees.extend(names.split(' ').map(callee));
    };
    for ty in NUMBERS {
        add("static", math, "abs", &[ty], ty);
        add("static", math, "min max", &[ty, ty], ty);
    }
    for (owner, ty) in [(integer, "I"), (long, "J")] {
        add(
            "static",
            owner,
            "bitCount numberOfLeadingZeros numberOfTrailingZeros signum",
            &[ty],
            "I",
        );
        add("static", owner, "reverse reverseBytes", &[ty], ty);
        add("static", owner, "rotateLeft rotateRight", &[ty, "I"], ty);
    }
    add("static", math, "sqrt", &["D"], "D");
    add("static", float, "floatToIntBits", &["F"], "I");
    add("static", float, "intBitsToFloat", &["I"], "F");
    add("static", double, "doubleToLongBits", &["D"], "J");
    add("static", double, "longBitsToDouble", &["J"], "D");
    add("virtual", STRING, "length hashCode", &[], "I");
    add("virtual", STRING, "isEmpty", &[], "Z");
    add("virtual", STRING, "charAt", &["I"], "C");
    add("virtual", STRING, "indexOf", &["C"].map(widened), "I");
    add("virtual", STRING, "indexOf", &["I", "I"], "I");
    add("virtual", STRING, "compareTo", &[STRING], "I");
    add("virtual", STRING, "substring", &["I"], STRING);
    add("virtual", STRING, "equals", &[OBJECT], "Z");
    add("virtual", OBJECT, "equals", &[OBJECT], "Z");
    add("virtual", STRING, "startsWith endsWith", &[STRING], "Z");
    let on_text = |(name, parameters, result): (_, &[Type], _)| Callee {
        owner: STRING,
        ..Callee::new("interface", "Ljava/lang/CharSequence;", name, parameters.to_vec(), result)
    };
    callees.extend([("length", &[][..], "I"), ("charAt", &["I"], "C")].map(on_text));
    callees
}

/// The method of `Main` that folds a value of this type into the checksum.
pub fn mixer(ty: Type) -> String {
    format!("LMain;->mix({})V", if is_reference(ty) { OBJECT } else { widened(ty) })
}

/// Code that folds `owner`'s fields into the checksum. References are followed only if static.
fn mix_fields(owner: Type) -> String {
    let mix = |field: Field| {
        let (suffix, registers) =
            (suffix(field.ty), ["v0", "v0, v1"][words(field.ty) as usize - 1]);
        let (load, mixer) = match field.is_static() {
            true => (format!("sget{suffix} v0"), mixer(field.ty)),
            false => {
                (format!("iget{suffix} v0, p0"), mixer(field.ty).replace("mix(L", "mixClass(L"))
            }
        };
        format!("{load}, {field}\ninvoke-static {{{registers}}}, {mixer}\n")
    };
    fields().filter(|field| field.owner == owner).map(mix).collect()
}

fn mix_array(array: Type) -> String {
    let (element, label) = (&array[1..], array.replace(['[', ';', '/'], "_"));
    let registers = ["v0", "v0, v1"][words(element) as usize - 1];
    format!(
        "instance-of v0, p0, {array}
         if-eqz v0, :not_{label}
         check-cast p0, {array}
         array-length v2, p0
         :next_{label}
         if-eqz v2, :done
         add-int/lit8 v2, v2, -1
         aget{} v0, p0, v2
         invoke-static {{{registers}}}, {}
         goto/16 :next_{label}
         :not_{label}\n",
        suffix(element),
        if array == MATRIX {
            mixer(element)
        } else {
            mixer(element).replace("mix(L", "mixClass(L")
        }
    )
}

/// Each class, with the start of its text.
pub fn classes() -> impl Iterator<Item = (Type, String)> {
    let support = include_str!("support.smali")
        .replace("# statics", &mix_fields(MAIN))
        .replace("# fields of Base", &mix_fields(BASE))
        .replace("# arrays", &ARRAYS[2..].iter().map(|array| mix_array(array)).collect::<String>());
    [MAIN, SHAPE, BASE, MID, LEAF, OTHER, LAZY, HEIR, PRESET].into_iter().map(move |class| {
        let superclass = parent(class).unwrap_or(OBJECT);
        let flags = match class {
            SHAPE => "interface abstract ",
            LEAF => "final ",
            _ => "",
        };
        let mut text = format!(".class public {flags}{class}\n.super {superclass}\n");
        if matches!(class, BASE | OTHER) {
            text += ".implements LShape;\n";
        }
        for field in fields().filter(|field| field.owner == class) {
            let volatile = if field.name.starts_with('v') { "volatile " } else { "" };
            let value = if class == PRESET { " = 1234" } else { "" };
            let storage = if field.is_static() { "static " } else { "" };
            text += &format!(".field {storage}{volatile}{}:{}{value}\n", field.name, field.ty);
        }
        match class {
            SHAPE | HEIR | PRESET => {}
            MAIN => text += &support,
            LAZY => {
                text += ".method static constructor <clinit>()V
                         .registers 1
                         const/16 v0, 77
                         sput v0, LMain;->i:I
                         sput v0, LLazy;->i:I
                         invoke-static {v0}, LMain;->mix(I)V
                         return-void
                         .end method\n";
            }
            _ => {
                text += &format!(
                    ".method public constructor <init>()V
                     .registers 1
                     invoke-direct {{p0}}, {superclass}-><init>()V
                     return-void
                     .end method\n"
                );
            }
        }
        (class, text)
    })
}
