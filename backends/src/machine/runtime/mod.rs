//! What the Android runtime demands of generated code, on every processor.
//!
//! The runtime walks the stack to collect garbage and to deliver exceptions. It may do so at any
//! *safepoint*, which is the return address of a call into it or into another method. There it
//! expects one frame shape for the whole method, and finds each live reference (a *root*) by the
//! number of a dex register. `docs/runtime.md` has the contract.
//!
//! | Module | Job |
//! |---|---|
//! | [`roots`] | Finds which registers and slots hold roots at each safepoint |
//! | [`frame`] | Lays out the frame, and gives each root a dex register's number |
//! | [`jni`] | Makes the stubs through which managed code calls C |
//! | [`stubs`] | Makes the shared routines that cannot be written in IR |
//! | [`foreign`] | Makes those through which thunks call C |

mod foreign;
pub(super) mod frame;
pub(super) mod jni;
pub(super) mod roots;
pub(super) mod stubs;
