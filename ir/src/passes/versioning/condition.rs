//! What must hold before a loop for it to need no check, and the tests of that.

use crate::analysis::{ExitTest, Range, is_length};
use crate::{Block, Builder, Cond, Op, Value};

/// What makes some checks of a loop needless. Its values are all known before the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    NonNull(Value),
    Equal([Value; 2]),
    /// The index, a variable if any plus a constant, is below the length.
    Within {
        index: (Option<Value>, i32),
        length: Value,
    },
    /// On every trip, `counter + base` plus each of the offsets is below the length.
    Sweep {
        start: Value,
        rises: bool,
        base: Option<Value>,
        offsets: [i32; 2],
        length: Value,
    },
}

/// The counter whose test ends the loop.
#[derive(Clone, Copy)]
pub(super) struct Trips {
    pub start: Value,
    pub step: i32,
    pub test: ExitTest,
}

impl Condition {
    /// The one condition that implies both, if they are about the same part of the same array.
    pub fn merged(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Within { index: (None, a), length }, Self::Within { index: (None, b), .. })
                if other == Self::Within { index: (None, b), length } =>
            {
                let largest = (a as u32).max(b as u32) as i32;
                Some(Self::Within { index: (None, largest), length })
            }
            (
                Self::Sweep { start, rises, base, offsets: a, length },
                Self::Sweep { offsets, .. },
            ) if other == Self::Sweep { start, rises, base, offsets, length } => {
                let offsets = [a[0].min(offsets[0]), a[1].max(offsets[1])];
                Some(Self::Sweep { start, rises, base, offsets, length })
            }
            _ => None,
        }
    }

    /// Leaves for `slow` unless the condition holds. All tests before a loop share one `span`.
    pub fn test(
        self,
        b: &mut Builder<'_>,
        trips: Option<Trips>,
        span: &mut Option<Value>,
        slow: Block,
    ) {
        match self {
            Self::NonNull(object) => b.exit_if_zero(Cond::Eq, object, slow),
            Self::Equal(objects) => b.exit_if(Cond::Ne, objects, slow),
            Self::Within { index: (variable, offset), length } => {
                let variable = variable.unwrap_or_else(|| b.int(0));
                let index = b.immediate(Op::Add, variable, offset.into());
                b.exit_if(Cond::Uge, [index, length], slow);
            }
            Self::Sweep { start, rises, base, offsets, length } => {
                let trips = trips.expect("a sweep has a counter");
                let span = *span.get_or_insert_with(|| trips.span(b, slow));
                let first = base.map_or(start, |base| b.binary(Op::Add, start, base));
                let last = b.binary(if rises { Op::Add } else { Op::Sub }, first, span);
                let [least, most] = if rises { [first, last] } else { [last, first] };
                let least = b.immediate(Op::Add, least, offsets[0].into());
                let most = b.immediate(Op::Add, most, offsets[1].into());
                // Had the indices wrapped on the way, the least would be the greater.
                if b.as_constant(least) != Some(0) {
                    b.exit_if(Cond::Ugt, [least, most], slow);
                }
                b.exit_if(Cond::Uge, [most, length], slow);
            }
        }
    }
}

impl Trips {
    /// Yields how far the counter gets from its start on the last trip that passes the test. Leaves
    /// for `slow` if the counter could wrap past the limit, or that distance is not an `int` from
    /// zero up. So no index gets round all 32 bits, and a loop without trips is slow too.
    fn span(self, b: &mut Builder<'_>, slow: Block) -> Value {
        let Self { start, step, test: ExitTest { cond, offset, limit, .. } } = self;
        let (stride, is_strict) = (step.abs(), matches!(cond, Cond::Lt | Cond::Gt));
        let overshoot = stride - i32::from(is_strict);
        let is_far_from_wrapping = is_length(b, limit)
            || b.as_constant(limit).is_some_and(|limit| limit.abs() <= Range::LENGTH.max);
        if overshoot > 0 && !is_far_from_wrapping {
            let (beyond, edge) = match step > 0 {
                true => (Cond::Gt, b.int(i32::MAX - overshoot)),
                false => (Cond::Lt, b.int(i32::MIN + overshoot)),
            };
            b.exit_if(beyond, [limit, edge], slow);
        }
        let first = b.immediate(Op::Add, start, offset.into());
        let [from, to] = if step > 0 { [first, limit] } else { [limit, first] };
        let distance = b.binary(Op::Sub, to, from);
        let distance = b.immediate(Op::Sub, distance, is_strict.into());
        b.exit_if_zero(Cond::Lt, distance, slow);
        b.immediate(Op::And, distance, (-stride).into())
    }
}
