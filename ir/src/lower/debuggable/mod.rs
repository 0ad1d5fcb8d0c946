//! Makes frames that the runtime can rebuild for its interpreter, as it does when a debugger
//! attaches.
//!
//! The runtime does so when a method returns to the frame, so only calls of methods matter. It
//! then reads each dex register from a fixed slot. The frontend says what belongs there with an
//! [`Op::FrameState`](crate::Op::FrameState) before each call, and the passes see that as a use of
//! the values. A call that is inlined needs no state, and one that has a fallback needs it only
//! there.
//!
//! The collector finds roots by the same slots, and no dex register is left to name a machine
//! register by. So at every safepoint, each live reference must be in some slot too. Nothing moves,
//! so the code may go on using a copy in a register.
//!
//! | Module | Job |
//! |---|---|
//! | [`states`] | Ties each state to its calls |
//! | [`safepoints`] | Finds the references that are live at each safepoint |
//! | [`plan`] | Chooses what each slot must hold at each safepoint |
//! | [`slots`] | Follows what the slots do hold, and adds the stores and loads |

mod plan;
mod safepoints;
mod slots;
mod states;

pub(crate) use self::slots::build_dex_frame;
pub(crate) use self::states::sink_frame_states;
