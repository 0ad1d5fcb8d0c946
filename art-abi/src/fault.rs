//! What code compiled with implicit checks and the library in `preload/` agree on.

use crate::layout::thread;

/// Added to the boot OAT file's address in the header. No true address is odd, so a runtime takes
/// the file for stale unless the library removes this.
pub const STAMP: u32 = 1;

/// How much is sure to be unmapped at address 0, and at the bottom of a stack's reserve.
pub const PAGE: i32 = 4096;

/// How far below the stack pointer a probe reads. It reaches the stack's lowest page exactly when
/// the stack pointer has passed [`thread::STACK_END`].
pub const PROBE_DISTANCE: i32 = thread::STACK_RESERVE - PAGE;

/// The safepoint of an access that may fault lies this far past the access's start, where no call
/// returns.
pub const FRAMED_BIAS: u32 = 2;

/// Likewise, if the method has not built its frame. The handler then builds one of [`BARE_FRAME`]
/// bytes, from the return address and the `Method*`, which are where they were on entry.
pub const FRAMELESS_BIAS: u32 = 1;

/// The size of a frame that holds only the `Method*` and the return address.
pub const BARE_FRAME: u32 = 16;
