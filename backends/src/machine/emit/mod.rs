//! Emission: turns allocated code into bytes, safepoints and relocations.
//!
//! The [`Emitter`] goes through the blocks in their final order. Code that rarely runs, such as the
//! throw of a failed check, is queued as a *slow path*. The queue is emptied at the next *gap*: a
//! place that control cannot fall into, after a return or a jump. That keeps slow paths out of the
//! way, and yet near enough for short branches.

mod calls;
mod contents;
mod control;
mod emitter;
mod moves;
mod polls;
mod prologue;
mod source_map;
mod tables;
mod traps;

pub(super) use self::emitter::{Emitter, Input};
pub(super) use self::tables::{Mark, Tables};
