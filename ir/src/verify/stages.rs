//! Which operations exist when.

use super::{Problem, require};
use crate::{Cond, Function, Machine, Op, Trap, Type};

/// How far a function has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// From the frontend up to lowering.
    Java,
    /// Between the steps that lower it.
    Lowering,
    /// As the backend for a machine takes it.
    Lowered(Machine),
}

impl Stage {
    pub(super) fn admits(
        self,
        func: &Function,
        op: Op,
        operands: &[Type],
        result: Type,
    ) -> Result<(), Problem> {
        let is_thunk = func.header.thunk.is_some();
        require(!matches!(op, Op::Bail(_)), Problem::Stage("outside the inliner"))?;
        require(is_thunk || !matches!(op, Op::TailCall(_)), Problem::Stage("outside a thunk"))?;
        match self {
            Self::Java => require(!is_thunk && !is_lowered(op), Problem::Stage("before lowering")),
            Self::Lowering => require(!is_java(op), Problem::Stage("after lowering")),
            Self::Lowered(machine) => require(
                !is_java(op) && is_native(op, operands, result, machine),
                Problem::Stage("in a backend's input"),
            ),
        }
    }
}

/// Whether only lowering makes the operation.
fn is_lowered(op: Op) -> bool {
    use Op::*;
    matches!(op, Call(_) | StoreThread(_) | MarkCard | LoadSlot(_) | StoreSlot(_))
        || matches!(op, LoadLinked(_) | StoreConditional(_) | Address(_) | Check(Trap::Fault))
}

/// Whether lowering removes the operation.
fn is_java(op: Op) -> bool {
    use Op::*;
    matches!(op, Class(..) | String(_) | InstanceOf(_) | CheckCast(_) | CheckStore | New(_))
        || matches!(
            op,
            NewArray(..) | FillArray(_) | InitObject | Invoke(..) | Retry(..) | Compare(_)
        )
        || matches!(op, InvokeUnresolved(..) | GetUnresolved(_) | SetUnresolved(_))
        || matches!(op, Lock(_) | Unlock | Throw | Trust(_) | StringIfResolved(_))
        || matches!(
            op,
            Length | ClassOf | Implementer(_) | Refine(_) | Publish | TryNew(_) | TryNewArray(_)
        )
}

/// Whether backends know the operation at these types.
fn is_native(op: Op, operands: &[Type], result: Type, machine: Machine) -> bool {
    use Op::*;
    use Type::I64;
    match (op, operands.first(), result) {
        (Rem, _, Type::I32) => machine.yields_remainder,
        (Rem, ..) | (Mul | Div | And | Or | Xor | Shl | Shr | Ushr | Select(_), _, I64) => false,
        (Div, _, Type::I32) => machine.divides,
        (Convert, Some(&I64), other) | (Convert, Some(&other), I64) => {
            other.is_float() && machine.converts_longs
        }
        (Branch(cond) | Select(cond), Some(I64), _) => !matches!(cond, Cond::Eq | Cond::Ne),
        (Check(Trap::Zero), Some(I64), _) => false,
        _ => true,
    }
}
