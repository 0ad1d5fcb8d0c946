//! The limits that keep time and memory in proportion to a method's size.
//!
//! Register allocation costs as much as there are values live into blocks, and the GC map as much
//! as there are roots at safepoints. Both can grow with the square of the size, as when thousands
//! of locals live through thousands of branches. So each may be only a multiple of the number of
//! instructions. That makes the cost of a whole file linear too, however many threads share it.
//! No method that people write comes near. `docs/input.md` states the limits.

use super::Processor;
use super::allocate::LiveIns;
use super::vcode::VCode;
use crate::Error;

/// The most machine instructions in one method.
const MAX_INSTS: usize = 100_000;
/// How much of each quadratic quantity any method may have, and how much more for each instruction.
const BASE_BUDGET: usize = 1024;
const BUDGET_PER_INST: usize = 32;

/// How many more live values any method may have. They leave nothing in the output, and this spares
/// ordinary methods the count.
const FREE_LIVE_VALUES: usize = 1 << 16;

/// What a method has too much of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    /// Instructions.
    #[error("it needs more than {MAX_INSTS} machine instructions")]
    Instructions,
    /// Values that are live into blocks.
    #[error("too many of its values are live across too many branches")]
    LiveValues,
    /// Roots at safepoints, or bytes of the GC map.
    #[error("it has too many references or registers for its number of calls")]
    Roots,
}

/// The most that `code` may have of each quadratic quantity.
pub(super) fn budget<P: Processor>(code: &VCode<P>) -> usize {
    BASE_BUDGET + BUDGET_PER_INST * code.insts.len()
}

/// Refuses code that would take too long to allocate registers for.
pub(super) fn check_before_allocation<P: Processor>(code: &VCode<P>) -> Result<(), Error> {
    if code.insts.len() > MAX_INSTS {
        return Err(Error::TooLarge(Limit::Instructions));
    }
    let budget = FREE_LIVE_VALUES + budget(code);
    let could_exceed = code.is_root.len().saturating_mul(code.blocks.len()) > budget;
    if code.lists.len() > budget
        || could_exceed && LiveIns::default().compute(code, budget).is_err()
    {
        return Err(Error::TooLarge(Limit::LiveValues));
    }
    Ok(())
}
