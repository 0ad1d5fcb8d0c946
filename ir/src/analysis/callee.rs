//! Which method a call reaches. The inliner and lowering both ask here.

use super::exact_class;
use crate::{ClassId, Function, InvokeKind, MethodId, Op, Value, World};

/// The one method that a call can reach, if no class has been replaced.
#[derive(Clone, Copy)]
pub(crate) struct Callee {
    pub method: MethodId,
    /// The class at which the runtime's search starts. The answer holds if the classes from there
    /// up to the method's own are trusted.
    pub searched_from: ClassId,
}

impl Callee {
    /// Yields `None` if the method depends on the receiver, or `call` is no resolved call.
    pub fn of(func: &Function, world: &dyn World, call: Value) -> Option<Self> {
        let (Op::Invoke(kind, _, method) | Op::Retry(kind, _, method, _)) = func[call].op else {
            return None;
        };
        let info = world.method(method);
        let is_fixed = match kind {
            InvokeKind::Static | InvokeKind::Direct | InvokeKind::Super => true,
            InvokeKind::Virtual => info.is_final,
            InvokeKind::Interface => false,
        };
        if is_fixed {
            return Some(Self { method, searched_from: info.named_class });
        }
        let class = exact_class(func, world, func.args(call)[0])?;
        Some(Self { method: world.dispatch(method, class)?, searched_from: class })
    }
}
