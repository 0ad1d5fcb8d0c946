//! What each operation does besides yielding its value. Passes ask here before they drop, merge or
//! move an instruction.

use crate::{AliasSet, ClassRef, Fence, Op, Region};

impl Op {
    /// Whether the instruction may be dropped if its result is unused.
    pub fn is_removable(self) -> bool {
        use Op::*;
        match self {
            Load(region, ..) => region != Region::Atomic,
            Class(class, need) => class.is_ready() || need.may_miss(),
            InstanceOf(class) => class.is_ready(),
            Length | LengthOrZero | IdentityHash | ClassOf | Implementer(_) | Refine(_) => true,
            Param | String(_) | StringIfResolved(_) => true,
            LoadThread(..) | LoadSlot(_) | Address(_) => true,
            _ => self.is_arithmetic() || self.floats(),
        }
    }

    /// Whether a second instruction with the same operands adds nothing to a first.
    pub fn is_idempotent(self) -> bool {
        use Op::*;
        match self {
            Load(region, ..) => region.is_constant(),
            Class(_, need) => !need.may_miss(),
            Length | LengthOrZero | IdentityHash | ClassOf | Implementer(_) | Refine(_) => true,
            Check(_) | String(_) | InstanceOf(_) | CheckCast(_) | CheckStore => true,
            _ => self.is_arithmetic(),
        }
    }

    /// Whether the operation is safe on any object, so that it needs no [`Op::Refine`].
    pub fn ignores_type(self) -> bool {
        use Op::*;
        matches!(self, Check(crate::Trap::Null) | ClassOf | InstanceOf(_) | CheckCast(_))
            || matches!(self, Branch(_) | KeepAlive | InitObject | Publish)
    }

    /// What may have changed once the instruction has run, other than by a `Store` of its own:
    /// because other code has run, or because other threads' writes must become visible.
    pub fn clobbers(self) -> AliasSet {
        use Op::*;
        let runs_code = match self {
            Retry(.., writes) => return writes,
            FillArray(_) => return AliasSet::ELEMENTS,
            Fence(kind) => kind != self::Fence::Publish,
            Class(class, need) => !class.is_ready() && !need.may_miss(),
            InstanceOf(class) | New(class) | NewArray(class, _) => !class.is_ready(),
            // A cast that does not throw has met null, or an instance of a class that is loaded.
            CheckCast(class) => matches!(class, ClassRef::Unresolved(_)),
            Invoke(..) | InvokeUnresolved(..) | Call(_) | Catch => true,
            GetUnresolved(_) | SetUnresolved(_) | Lock(_) | Unlock => true,
            _ => false,
        };
        if runs_code { AliasSet::ALL } else { AliasSet::NONE }
    }

    /// Whether the instruction may reach a handler.
    pub fn can_throw(self) -> bool {
        use Op::*;
        match self {
            Check(_) | String(_) | InstanceOf(_) | CheckCast(_) | CheckStore | Throw => true,
            New(_) | NewArray(..) | FillArray(_) | InitObject | Invoke(..) | Retry(..) => true,
            InvokeUnresolved(..) | GetUnresolved(_) | SetUnresolved(_) | Unlock => true,
            Class(class, need) => !class.is_ready() && !need.may_miss(),
            Call(target) => target.is_safepoint(),
            _ => false,
        }
    }

    /// Whether the instruction becomes a call that loses the caller-saved registers.
    pub fn is_call(self) -> bool {
        use Op::*;
        match self {
            New(_) | NewArray(..) | FillArray(_) | InitObject | Invoke(..) | Retry(..) => true,
            InvokeUnresolved(..) | GetUnresolved(_) | SetUnresolved(_) => true,
            Lock(_) | Unlock | Throw | TryNew(_) | TryNewArray(_) => true,
            Call(target) => !target.linkage().is_light(),
            _ => false,
        }
    }
}
