//! Shortcuts for the entrypoints that the stock compiler's code calls most.
//!
//! That code goes to the runtime for each interface call, each store into an array of objects and,
//! on ARM, each division. A shortcut takes the entrypoint's place in the thread's table, along with the
//! allocator's hooks. It does the common cases, and leaves the rest to the code that it has replaced.
//! That code's address is kept in a slot of the same table that only MIPS code calls.

use art_abi::layout::{class, object};
use art_abi::{Entrypoint, Isa};

use crate::lower::thunks::{find_superclass, pass_on, returning, tail};
use crate::lower::{division, interfaces};
use crate::text::token_enum;
use crate::{Builder, Cond, Op, Target, Type};

token_enum! {
    /// An entrypoint that has a shortcut.
    pub enum Shortcut {
        /// `[method, receiver, ..]`
        InterfaceCall = "interface_call",
        /// `[value, array class]` The value is not null.
        CheckStore = "check_store",
        /// `[class, wanted class]`
        CheckCast = "check_cast",
        /// `[dividend, divisor]` The divisor is not 0. It yields the quotient and the remainder.
        Divide = "divide",
    }
}

impl Shortcut {
    /// Those that the stock compiler's code has a use for.
    pub(in crate::lower) fn all(isa: Isa) -> &'static [Self] {
        let all = &[Self::InterfaceCall, Self::CheckStore, Self::CheckCast, Self::Divide];
        &all[..all.len() - usize::from(isa == Isa::X86)]
    }

    /// The slot that it takes, and the one that then keeps the runtime's code, if it needs that.
    pub(crate) fn slots(self) -> (Entrypoint, Option<Entrypoint>) {
        use Entrypoint::*;
        match self {
            Self::InterfaceCall => (InvokeInterfaceTrampoline, Some(CmpgDouble)),
            Self::CheckStore => (CanPutArrayElement, Some(CmpgFloat)),
            Self::CheckCast => (CheckCast, Some(CmplDouble)),
            Self::Divide => (Idivmod, None),
        }
    }

    /// The one for an entrypoint.
    pub(crate) fn of(entrypoint: Entrypoint) -> Option<Self> {
        Self::all(Isa::Thumb2).iter().copied().find(|it| it.slots().0 == entrypoint)
    }

    pub(in crate::lower) fn build(self, b: &mut Builder<'_>) {
        let Some(stock) = self.slots().1.map(Target::Runtime) else { return divide(b) };
        let [first, second] = [0, 1].map(|word| b.argument(word, Type::Ref));
        let other = b.aside(|b| match self {
            Self::InterfaceCall => pass_on(b, stock, None),
            _ => tail(b, stock, &[first, second]),
        });
        match self {
            Self::InterfaceCall => {
                let class = b.class_of(second);
                let callee = interfaces::find(b, class, first, other);
                pass_on(b, Target::Method, Some(callee));
            }
            Self::CheckStore => {
                let (component, fine) =
                    (b.meta(second, &[class::COMPONENT_TYPE]), returning(b, None));
                // Only `Object` has no superclass.
                let parent = b.meta(component, &[class::SUPER]);
                b.exit_if_zero(Cond::Eq, parent, fine);
                let actual = b.meta(first, &[object::CLASS]);
                find_superclass(b, actual, component, fine, other);
            }
            _ => {
                let fine = returning(b, None);
                find_superclass(b, first, second, fine, other);
            }
        }
    }
}

fn divide(b: &mut Builder<'_>) {
    let [dividend, divisor] = b.words();
    division::divide(b, [dividend, divisor], |b, quotient| {
        let product = b.mul(quotient, divisor);
        let remainder = b.sub(dividend, product);
        b.compute(Op::Pair, Type::I64, &[quotient, remainder])
    });
}
