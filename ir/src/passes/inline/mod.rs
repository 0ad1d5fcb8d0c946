//! Inlining.
//!
//! The runtime knows nothing of inlined frames, so an inlined body never throws, calls or collects.
//! Where it would, it has had no effect yet, and *bails*: it makes the real call instead, which
//! then throws with the true stack trace.
//!
//! ```text
//! int get(int i) { count++; return a[i]; }
//!
//!     if (a == null || i >= a.length) goto fallback;     // the checks come first
//!     count++; result = a[i];                            // the store has waited for them
//!     ...
//! fallback:
//!     result = get(i);
//! ```
//!
//! A *guard* leads to the same fallback. It tests what the compiler could only assume: the class of
//! the receiver, or that the callee's class is initialised and has not been replaced.
//!
//! | File | Its job |
//! |---|---|
//! | `walk.rs` | Visits the calls of a function |
//! | `policy.rs` | Decides what to inline, and behind which guard |
//! | `decision.rs` | The reasons for not inlining, which remarks give |
//! | `template.rs`, `exits.rs` | Prepare a body once, for every site |
//! | `splice.rs` | Puts a copy in the place of a call |
//! | `slow_copy.rs` | Keeps fallbacks from rejoining the fast path |
//! | `shared.rs` | Puts a library method's body in the thunk that its other calls go through |

mod decision;
mod exits;
mod intrinsics;
mod policy;
mod shared;
mod slow_copy;
mod splice;
mod template;
mod walk;

pub use self::decision::{InlineDecision, Refusal};
pub(crate) use self::shared::{SharedBodies, share_bodies};
pub(crate) use self::template::Templates;
pub(crate) use self::walk::inline;
