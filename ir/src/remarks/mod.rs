//! Remarks, which tell a user why a call, a check or an allocation is still there.
//!
//! Only the inliner's reasons are recorded as it works. The others are worked out afterwards from
//! the optimised function, by the analyses that the passes use. So remarks cost nothing unless they
//! are asked for.

mod allocations;
mod checks;
mod explain;

pub use explain::{Remark, explain};
