//! What Android 4.4's runtime expects of compiled code, as data. OAT versions 007 and 008, ARM and
//! x86 all share these offsets.

pub mod code;
mod entrypoint;
pub mod fault;
pub mod file;
mod isa;
pub mod layout;
pub mod libart;
pub mod linux;
mod status;
mod trampoline;

pub use entrypoint::{Entrypoint, EntrypointKind};
pub use isa::{Convention, Isa};
pub use status::ClassStatus;
pub use trampoline::{ThreadAccess, Trampoline};
