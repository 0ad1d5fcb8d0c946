//! Register allocation.
//!
//! regalloc2 is the allocator, and the largest cost in a compile, so it is given as little as
//! possible. About half of all virtual registers are *temporaries*, which live for a few
//! instructions of one block and cross no call. regalloc2 sees only the others, the *global* ones.
//! The temporaries then go into whatever registers are left free. `docs/performance.md` has what
//! that saves.
//!
//! | Module | Step |
//! |---|---|
//! | [`split`] | Where a hot loop is short of registers, chooses what is spilled, from [`live_ins`] |
//! | [`temporaries`] | Finds the temporaries |
//! | [`problem`] | Presents the global values to regalloc2 |
//! | [`memo`] | Recalls the solution of a short problem that has been seen before |
//! | [`apply`] | Reads the solution, and renames the callee-saved registers |
//! | [`moves`] | Drops needless moves, and finds which registers are taken at each point |
//! | [`local`] | Gives each temporary a free register. If one finds none, regalloc2 takes them all |
//! | [`check`] | With `--check`, has regalloc2's checker judge the result, temporaries included |

mod allocator;
mod apply;
mod check;
mod live_ins;
mod local;
mod memo;
mod moves;
mod problem;
mod split;
mod temporaries;

pub(super) use self::allocator::Allocator;
pub(super) use self::live_ins::LiveIns;

/// An analysis has given up, since it would take more steps than its budget allows.
pub(super) struct OverBudget;
