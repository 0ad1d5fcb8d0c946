//! Parsed classes, whose references are still names.

use crate::opcodes::Opcode;

pub const ACC_PRIVATE: u32 = 0x2;
pub const ACC_STATIC: u32 = 0x8;
pub const ACC_CONSTRUCTOR: u32 = 0x1_0000;

#[derive(Default)]
pub struct Class<'a> {
    pub flags: u32,
    pub descriptor: &'a str,
    pub superclass: &'a str,
    pub interfaces: Vec<&'a str>,
    pub source: Option<Text>,
    pub fields: Vec<Field<'a>>,
    pub methods: Vec<Method<'a>>,
}

/// UTF-16, whose order is that of a dex file's strings.
pub type Text = Vec<u16>;

pub fn text(name: &str) -> Text {
    name.encode_utf16().collect()
}

/// A field with its type, or a method with its signature.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Member<'a> {
    pub class: &'a str,
    pub name: &'a str,
    pub ty: &'a str,
}

impl<'a> Member<'a> {
    /// A method's return type and parameter types.
    pub fn prototype(&self) -> (&'a str, Vec<&'a str>) {
        let (mut rest, result) = self.ty[1..].split_once(')').unwrap_or_default();
        let mut parameters = Vec::new();
        while let Some(start) = rest.find(|c| c != '[') {
            let class_end = rest.find(';').filter(|_| rest[start..].starts_with('L'));
            let (parameter, tail) = rest.split_at(class_end.unwrap_or(start) + 1);
            parameters.push(parameter);
            rest = tail;
        }
        (result, parameters)
    }
}

pub struct Field<'a> {
    pub flags: u32,
    pub member: Member<'a>,
    /// A number or a string.
    pub value: Option<Operand<'a>>,
}

pub struct Method<'a> {
    pub flags: u32,
    pub member: Member<'a>,
    pub registers: u32,
    /// Each with its line in the source.
    pub items: Vec<(usize, Item<'a>)>,
}

impl Method<'_> {
    pub fn is_direct(&self) -> bool {
        self.flags & (ACC_PRIVATE | ACC_STATIC | ACC_CONSTRUCTOR) != 0
    }

    pub fn argument_words(&self) -> u32 {
        let words = |ty: &&str| if matches!(*ty, "J" | "D") { 2 } else { 1 };
        self.member.prototype().1.iter().map(words).sum::<u32>()
            + u32::from(self.flags & ACC_STATIC == 0)
    }
}

pub enum Item<'a> {
    Label(&'a str),
    Line(i64),
    Catch { ty: Option<&'a str>, start: &'a str, end: &'a str, handler: &'a str },
    Instruction { opcode: Opcode, registers: Vec<u32>, operand: Option<Operand<'a>> },
    PackedSwitch { first_key: i64, targets: Vec<&'a str> },
    SparseSwitch { cases: Vec<(i64, &'a str)> },
    ArrayData { width: usize, elements: Vec<i64> },
}

/// What follows an instruction's registers.
pub enum Operand<'a> {
    Number(i64),
    Label(&'a str),
    String(Text),
    Type(&'a str),
    Field(Member<'a>),
    Method(Member<'a>),
}
