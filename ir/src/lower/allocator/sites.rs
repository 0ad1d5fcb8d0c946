//! Lowers the operations that allocate.

use art_abi::Entrypoint;

use super::{Allocated, Allocator};
use crate::lower::classes::cache_index;
use crate::lower::{Lowering, call};
use crate::{Builder, ClassId, ClassRef, Need, Op, Pass, Thunk, Type, Value};

impl Lowering<'_> {
    /// Lowers `New` or `NewArray`.
    pub(in crate::lower) fn allocate(&self, b: &mut Builder<'_>, inst: Value) -> Value {
        use Entrypoint::*;
        let (class, [trusting, checking]) = match b[inst].op {
            Op::NewArray(class, false) => (class, [AllocArray, AllocArrayWithAccessCheck]),
            Op::NewArray(class, true) => {
                (class, [CheckAndAllocArray, CheckAndAllocArrayWithAccessCheck])
            }
            Op::New(class) => (class, [AllocObject, AllocObjectWithAccessCheck]),
            op => unreachable!("{op} allocates nothing"),
        };
        let is_fast = self.passes.has(Pass::FastAllocation) && trusting != CheckAndAllocArray;
        let (thunk, index) = match class {
            ClassRef::Unresolved(index) => (Thunk::Allocate(checking), b.int(index.into())),
            // Escape analysis has moved it here from boot code, whose dex file names the class.
            ClassRef::Ready(known) if self.world.class(known).index.is_none() => {
                (Thunk::AllocateInstance, self.class(b, class, Need::Resolve))
            }
            ClassRef::Resolved(class) | ClassRef::Ready(class) if is_fast => {
                let kind = self.allocated(b, inst, class);
                (Allocator::New(kind).into(), cache_index(b, self.type_index(class)))
            }
            ClassRef::Resolved(class) | ClassRef::Ready(class) => {
                (Thunk::Allocate(trusting), b.int(self.type_index(class) as i32))
            }
        };
        call_with_length(b, inst, thunk, index)
    }

    /// Lowers `TryNew` or `TryNewArray`.
    pub(in crate::lower) fn try_allocate(
        &self,
        b: &mut Builder<'_>,
        inst: Value,
        class: ClassId,
    ) -> Value {
        if !self.passes.has(Pass::FastAllocation) {
            return b.zero_like(inst);
        }
        let thunk = Allocator::TryNew(self.allocated(b, inst, class));
        let class = self.class(b, ClassRef::Resolved(class), Need::IfResolved);
        call_with_length(b, inst, thunk.into(), class)
    }

    fn allocated(&self, b: &Builder<'_>, inst: Value, class: ClassId) -> Allocated {
        if b.args(inst).is_empty() {
            return Allocated::Object;
        }
        let width = self.world.class(class).element;
        width.map_or(Allocated::AnyArray, |width| Allocated::Array(width.unsigned()))
    }
}

/// Calls `thunk` with `first`, and then the length if `inst` has one.
fn call_with_length(b: &mut Builder<'_>, inst: Value, thunk: Thunk, first: Value) -> Value {
    match *b.args(inst) {
        [length] => call(b, thunk, Type::Ref, &[first, length]),
        _ => call(b, thunk, Type::Ref, &[first]),
    }
}
