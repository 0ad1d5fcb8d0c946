//! How much the speed of a call site matters.

use super::Inliner;
use crate::analysis::FEW_CALLS;
use crate::{Block, Function, Op, Value};

/// The longest bytecode worth looking at anywhere, and the dearest template worth inlining.
const MAX_SIZE: u32 = 160;
pub(super) const MAX_COST: u32 = 80;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Heat {
    Cold,
    Hot,
    Loop,
}

impl Heat {
    /// The longest bytecode worth looking at, and the dearest template worth inlining.
    pub fn limits(self, arguments: usize) -> (u32, u32) {
        match self {
            Self::Cold => (12, 1 + arguments as u32),
            Self::Hot => (64, 24),
            Self::Loop => (MAX_SIZE, MAX_COST),
        }
    }
}

impl Inliner<'_> {
    /// The most heat that `blocks` deserve. Code that makes many calls whatever is inlined spends
    /// its time in those, and inlining would only make it larger and slower to compile.
    pub(super) fn heat_of(&self, func: &Function, blocks: &[Block]) -> Heat {
        let stays = |&inst: &Value| match func[inst].op {
            Op::Invoke(kind, _, method) => self
                .target(func, inst, kind, method)
                .is_none_or(|target| self.world.method(target).size > MAX_SIZE),
            op => op.is_call(),
        };
        match func.usual_insts(blocks).filter(stays).take(2 * FEW_CALLS + 1).count() {
            ..=FEW_CALLS => Heat::Loop,
            calls if calls <= 2 * FEW_CALLS => Heat::Hot,
            _ => Heat::Cold,
        }
    }
}
