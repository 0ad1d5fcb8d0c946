//! A text of several functions, with the classes and methods that they name.

mod check;
mod error;
mod read;
mod world;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

pub use self::error::ModuleError;
use crate::{ClassId, ClassInfo, Function, Guess, MethodId, MethodInfo, ParseError, Type, Value};

/// The descriptor of a boot method's class, its name and its shorty.
type BootName = [String; 3];

struct Class {
    info: ClassInfo,
    /// Its superclasses and interfaces.
    ancestors: Vec<ClassId>,
}

struct Method {
    info: MethodInfo,
    /// The first method of the chain that it overrides, or itself.
    root: MethodId,
    /// Whether classes may override it without a word, so that only `dispatch` lines tell.
    is_open: bool,
    guess: Option<Guess>,
    name: Option<BootName>,
    /// Its position among the functions.
    body: Option<usize>,
    /// The types that its body reads its argument words at, and returns.
    arguments: Vec<(u16, Type)>,
    result: Option<Type>,
}

/// Verified functions read from text, and the [`World`] that their declarations describe.
#[derive(Default)]
pub struct Module {
    /// The functions, in the order of the text.
    pub functions: Vec<Function>,
    classes: FxHashMap<ClassId, Class>,
    methods: FxHashMap<MethodId, Method>,
    /// What each class declares for the root of a chain of overrides.
    implementations: FxHashMap<(ClassId, MethodId), MethodId>,
    /// For each such root, the methods that its calls may reach.
    kin: FxHashMap<MethodId, BTreeSet<MethodId>>,
    /// What the `dispatch` lines say.
    dispatches: FxHashMap<(MethodId, ClassId), MethodId>,
    call_counts: FxHashMap<u16, u32>,
    string_class: Option<ClassId>,
    object_init: u32,
}

fn undefined(line: usize, name: impl ToString) -> ParseError {
    ParseError::Undefined { line, name: name.to_string() }
}

fn instructions(func: &Function) -> impl Iterator<Item = Value> {
    func.blocks.values().flat_map(|block| block.insts.iter().copied())
}
