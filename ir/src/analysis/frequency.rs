//! How often blocks run. Every choice between size and speed reads this one estimate.

use std::fmt;

use super::Loops;
use crate::{Block, Function};

/// How many times a block runs, where the entry of an ordinary method runs once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frequency(u32);

impl Frequency {
    /// A handler, a throw, or the slow path of a guard.
    pub const RARE: Self = Self(0);
    /// Code that is compiled for size.
    pub const ONCE: Self = Self(1);
    /// The straight code of a hot method.
    pub const HOT: Self = Self(8);
    /// The body of a loop.
    pub const LOOP: Self = Self(64);
    /// The body of a loop in a loop.
    pub const NESTED_LOOP: Self = Self(Self::LOOP.0 * Self::TRIPS);

    /// How many times an inner loop is taken to go round.
    const TRIPS: u32 = 8;
    /// Code with this many calls spends its time in them.
    pub(crate) const MANY_CALLS: usize = 2;

    pub(super) fn estimate(func: &Function, loops: &Loops, block: Block) -> Self {
        let header = &func.header;
        if func[block].cold {
            return Self::RARE;
        }
        if header.for_size {
            return Self::ONCE;
        }
        match loops.around(block).count() as u32 + u32::from(header.all_sites_hot) {
            0 if header.hot || header.thunk.is_some() => Self::HOT,
            0 => Self::ONCE,
            depth => Self(Self::LOOP.0.saturating_mul(Self::TRIPS.saturating_pow(depth - 1))),
        }
    }

    /// The estimate as a number.
    pub fn runs(self) -> u32 {
        self.0
    }

    /// Whether speed outweighs size.
    pub fn is_hot(self) -> bool {
        self >= Self::HOT
    }

    /// What the frequency is worth in code that also makes this many calls. Such code spends its
    /// time in the callees, so making it larger gains less.
    pub fn among_calls(self, calls: usize) -> Self {
        if calls >= Self::MANY_CALLS { self.min(Self::ONCE) } else { self }
    }
}

impl fmt::Display for Frequency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
