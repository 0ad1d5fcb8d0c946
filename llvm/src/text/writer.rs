//! The state of one function's translation, and the names of its values and types.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::num::NonZeroU64;

use art_abi::Isa;
use ir::analysis::Cfg;
use ir::{Function, Type, Value};

use super::module::{Definition, Statement};
use crate::target::Target;

/// A function as LLVM text.
pub struct Translation {
    pub(crate) definition: Definition,
    /// The dex pc of each line. They are kept apart so that methods which differ only in them
    /// still share a definition.
    dex_pcs: Vec<u32>,
}

impl Translation {
    /// Translates a method just after the step `lower`, when longs are whole and exceptions have
    /// edges.
    pub fn new(func: &Function, isa: Isa) -> Self {
        let mut cfg = Cfg::default();
        cfg.compute(func);
        let mut writer = Writer {
            func,
            target: Target::of(isa),
            body: Vec::new(),
            allocas: BTreeSet::new(),
            declarations: BTreeSet::new(),
            dex_pcs: Vec::new(),
            names: 0,
            result: type_name(Type::Void),
        };
        writer.prologue();
        for &block in &cfg.order {
            writer.block(block, &cfg);
        }

        let words = Vec::from_iter((0..=func.header.ins).map(|w| Typed::word(format!("%a{w}"))));
        let parameters = writer.arguments(&words);
        let Writer { allocas, body, declarations, dex_pcs, result, .. } = writer;
        let allocas = allocas.into_iter().map(|text| Statement::Instruction { text, line: 0 });
        let body = allocas.chain(body).collect();
        Self { definition: Definition { result, parameters, body, declarations }, dex_pcs }
    }

    /// The bytecode instruction that a line of the text came from.
    pub fn dex_pc(&self, line: NonZeroU64) -> Option<u32> {
        self.dex_pcs.get(usize::try_from(line.get() - 1).ok()?).copied()
    }
}

pub(super) fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Void => "void",
        Type::I32 | Type::Ref => "i32",
        Type::I64 => "i64",
        Type::F32 => "float",
        Type::F64 => "double",
    }
}

/// An operand with its type. It prints as both, which is how most instructions take it.
#[derive(Clone)]
pub(super) struct Typed {
    pub ty: &'static str,
    pub name: String,
}

impl Typed {
    pub fn word(name: impl Into<String>) -> Self {
        Self { ty: "i32", name: name.into() }
    }
}

impl Display for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

pub(super) fn comma_separated(items: impl IntoIterator<Item: ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

pub(super) fn types(args: &[Typed]) -> String {
    comma_separated(args.iter().map(|arg| arg.ty))
}

pub(super) struct Writer<'a> {
    pub func: &'a Function,
    pub target: &'static Target,
    body: Vec<Statement>,
    pub allocas: BTreeSet<String>,
    pub declarations: BTreeSet<String>,
    /// The dex pc of each instruction so far.
    pub dex_pcs: Vec<u32>,
    /// How many temporary names have been made.
    names: u32,
    /// The type that the function returns.
    pub result: &'static str,
}

impl Writer<'_> {
    pub fn push(&mut self, text: String) {
        self.body.push(Statement::Instruction { text, line: self.dex_pcs.len() });
    }

    pub fn label(&mut self, label: impl Display) {
        self.body.push(Statement::Label(label.to_string()));
    }

    /// Ends the current block with a jump to a new one.
    pub fn fall_into(&mut self, label: &str) {
        emit!(self, "br label %{label}");
        self.label(label);
    }

    pub fn fresh(&mut self) -> String {
        self.names += 1;
        format!("t{}", self.names)
    }

    pub fn operand(&self, value: Value) -> Typed {
        let value = self.func.resolve(value);
        let ty = self.func[value].ty;
        let name = match self.func.as_constant(value) {
            Some(bits) if ty.is_float() => {
                format!("bitcast ({} {bits} to {})", type_name(ty.as_bits()), type_name(ty))
            }
            Some(bits) => bits.to_string(),
            None => format!("%{value}"),
        };
        Typed { ty: type_name(ty), name }
    }

    /// The type of an instruction's first operand.
    pub fn operand_type(&self, inst: Value) -> Type {
        self.func.args(inst).first().map_or(Type::Void, |&arg| self.func[self.func.resolve(arg)].ty)
    }

    /// A list of parameters or arguments, with those marked that the target passes in registers.
    pub fn arguments(&self, args: &[Typed]) -> String {
        comma_separated(args.iter().enumerate().map(|(position, Typed { ty, name })| {
            if position < self.target.inreg_words && *ty == "i32" {
                format!("{ty} inreg {name}")
            } else {
                format!("{ty} {name}")
            }
        }))
    }

    /// Gives `result` the name of our own value. LLVM has no copy, so a cast to the same type serves.
    pub fn define(&mut self, value: Value, result: &str) {
        let ty = type_name(self.func[value].ty);
        emit!(self, "%{value} = bitcast {ty} {result} to {ty}");
    }
}
