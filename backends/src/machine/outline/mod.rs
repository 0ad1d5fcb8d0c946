//! Outlining: instruction sequences that repeat across a file's cold code become shared routines.
//!
//! It works on encoded instructions, where equal sequences are equal bytes. There are two kinds:
//!
//! ```text
//! movw r0, #1234          bl tail         tail:  movw r0, #1234
//! mov  r1, r5        =>                          mov  r1, r5
//! bl   cached                                    b    cached
//!
//! ldr  r0, [r9, #8]       bl body         body:  ldr  r0, [r9, #8]
//! lsrs r1, r5, #7    =>                          lsrs r1, r5, #7
//! strb r0, [r0, r1]                              strb r0, [r0, r1]
//!                                                bx   lr
//! ```
//!
//! The first ends in a call of a thunk, which becomes a jump. The thunk still returns to the
//! method, so the site keeps its one safepoint, and pays for one more instruction. The second has
//! no safepoint, and pays for two. The runtime never sees either routine on the stack.
//!
//! | Module | Step |
//! |---|---|
//! | [`runs`] | While a method is emitted, records which of its instructions could move |
//! | [`drafts`] | Keeps the method, with its branches still open, until the whole file is compiled |
//! | [`choose`] | Then counts the sequences, and picks those that pay |
//! | [`rewrite`] | Replaces them by calls, and lays the method out |

mod choose;
mod drafts;
mod rewrite;
mod runs;

pub use self::choose::Outliner;
pub use self::drafts::Drafts;
pub(super) use self::drafts::Pool;
pub(super) use self::rewrite::routine;
pub(super) use self::runs::Runs;
