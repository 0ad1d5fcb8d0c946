//! Shared stand-ins for boot methods that are native, or cost more to reach than to do.
//!
//! Each does the common cases, and makes the real call for the rest and for anything that throws.
//! None is a safepoint before that call, so a routine may treat an object as a plain address.
//!
//! | Module | Job |
//! |---|---|
//! | [`names`] | Says which method each routine stands in for |
//! | [`strings`], [`builders`], [`arrays`], [`math`], [`atomics`] | The routines |
//! | [`memory`] | The loops that copy and fill, which they share |
//! | [`loops`] | Counted loops, and the bound on the time between polls |
//! | [`natives`] | Lets the stock compiler's boot code use some routines too |
//! | [`shortcuts`] | Spares that code its commonest calls of the runtime |

mod arrays;
mod atomics;
mod builders;
mod loops;
mod math;
mod memory;
mod names;
mod natives;
mod shortcuts;
mod strings;

pub(super) use self::arrays::{element_shift, header_gap};
pub use self::atomics::{Access, Amount, Variable};
pub use self::builders::BuilderMethod;
pub use self::math::Rounding;
pub(super) use self::memory::{fill, move_units};
pub use self::natives::{Native, Natives};
pub use self::shortcuts::Shortcut;
use super::thunks::{call_boot, check_receiver};
use crate::text::token_enum;
use crate::{Builder, Machine, Type, Width};

token_enum! {
    /// A boot method that a thunk stands in for.
    pub enum Routine {
        /// `System.arraycopy`
        ArrayCopy = "array_copy",
        /// The same, where one of the arrays is known to have elements of this size.
        ArrayCopyOf(width: Width) = "array_copy_of",
        /// `Arrays.fill` of a whole array or of a range, with a value of this type and size.
        Fill(ty: Type, width: Width, range: bool) = "fill",
        /// `Object.clone`, which it does for arrays.
        Clone = "clone",
        /// `String.indexOf(int)`, or with a start.
        IndexOf(from: bool) = "index_of",
        /// `String.compareTo(String)`
        CompareTo = "compare_to",
        /// `String.equals`
        Equals = "equals",
        /// `String.hashCode`
        Hash = "hash",
        /// `String.getChars`
        GetChars = "get_chars",
        /// A method of `StringBuilder`, or of `StringBuffer`, which `locks`.
        Build(method: BuilderMethod, locks: bool) = "build",
        /// `Math.floor`, `ceil` or `rint`.
        Integral(rounding: Rounding) = "integral",
        /// `Math.round` of a value of this type.
        Round(ty: Type) = "round",
        /// A method of `Unsafe` or of an atomic class, on a value of this type.
        Atomic(variable: Variable, access: Access, ty: Type) = "atomic",
    }
}

impl Routine {
    /// Builds the thunk for the method at `address`.
    pub(super) fn build(self, b: &mut Builder<'_>, address: u32, machine: Machine) {
        use Routine::*;
        let real = b.aside(|b| call_boot(b, address));
        let is_static =
            matches!(self, ArrayCopy | ArrayCopyOf(_) | Fill(..) | Integral(_) | Round(_));
        if !is_static {
            check_receiver(b, true);
        }
        match self {
            ArrayCopy => arrays::array_copy(b, None, real),
            ArrayCopyOf(width) => arrays::array_copy(b, Some(width), real),
            Fill(ty, width, range) => arrays::fill(b, ty, width, range, real),
            Clone => arrays::clone_array(b, real),
            IndexOf(from) => strings::index_of(b, from, real),
            CompareTo => strings::compare_to(b, real),
            Equals => strings::equals(b, real),
            Hash => strings::hash(b, real),
            GetChars => strings::get_chars(b, real),
            Build(method, locks) => {
                let classes = machine.text_classes.expect("the routine is chosen only with them");
                method.build(b, classes, locks, real);
            }
            Integral(rounding) => math::integral(b, rounding, machine.isa),
            Round(ty) => math::round(b, ty, real),
            Atomic(variable, access, ty) => atomics::access(b, variable, access, ty, real),
        }
    }
}
