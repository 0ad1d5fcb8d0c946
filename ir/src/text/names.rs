//! The parts of a program that instructions refer to, so that text can name them in Java's words.

use super::Token;
use crate::{ClassId, ClassRef, Function, MethodId, Op, Region, Value};

/// Something that has a name in the source program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entity {
    /// A class that the world knows.
    Class(ClassId),
    /// A method that the world knows.
    Method(MethodId),
    /// The field at an offset in the instances of a class.
    InstanceField(ClassId, i32),
    /// The field at an offset in a class object.
    StaticField(ClassId, i32),
    /// An index into the strings of the dex file being compiled.
    String(u32),
    /// An index into its types.
    UnresolvedClass(u16),
    /// An index into its methods.
    UnresolvedMethod(u16),
    /// An index into its fields.
    UnresolvedField(u16),
}

/// Gives an entity its Java name, if it has one. A name holds no line break.
pub type Names<'a> = &'a dyn Fn(Entity) -> Option<String>;

impl Entity {
    /// What an instruction is about.
    pub fn of(func: &Function, inst: Value) -> Option<Self> {
        let field = |class, offset, base: usize| {
            let base = func.resolve(*func.args(inst).get(base)?);
            Some(match func[base].op {
                Op::Class(..) => Self::StaticField(class, offset),
                _ => Self::InstanceField(class, offset),
            })
        };
        match func[inst].op {
            Op::Load(Region::Field(class), _, offset) => field(class, offset, 0),
            Op::Store(Region::Field(class), _, offset) => field(class, offset, 1),
            Op::String(index) | Op::StringIfResolved(index) => Some(Self::String(index)),
            Op::InvokeUnresolved(_, index) => Some(Self::UnresolvedMethod(index)),
            Op::GetUnresolved(index) | Op::SetUnresolved(index) => {
                Some(Self::UnresolvedField(index))
            }
            op if let Some(ClassRef::Unresolved(index)) = op.class() => {
                Some(Self::UnresolvedClass(index))
            }
            op => {
                let mut first = None;
                op.for_each_entity(&mut |entity| first = first.or(Some(entity)));
                first
            }
        }
    }
}
