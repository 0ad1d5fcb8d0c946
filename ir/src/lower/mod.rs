//! Lowering: spells out Java's meaning in the runtime's ABI, once for every processor.

mod allocator;
mod arithmetic;
mod calls;
mod classes;
mod debuggable;
mod dispatch;
mod division;
mod expand;
mod faults;
mod finish;
mod floats;
mod handler_stores;
mod handlers;
mod initialization;
mod inline_cache;
mod interfaces;
mod narrow;
mod neighbours;
mod polls;
mod raw;
mod recursion;
mod returns;
mod routines;
mod sink;
mod stepping;
mod thunks;
mod wide;

pub use self::allocator::{Allocated, Allocator};
pub(crate) use self::debuggable::{build_dex_frame, sink_frame_states};
pub(crate) use self::expand::expand;
use self::expand::{Lowering, call};
pub(crate) use self::finish::{clean_up, finish_edges, finish_thunk, split_wide};
pub(crate) use self::floats::REGISTER_WORDS;
pub(crate) use self::polls::insert_polls;
pub use self::routines::{Access, Amount, Native, Natives, Rounding, Routine, Shortcut, Variable};
pub(crate) use self::thunks::build_thunk;
