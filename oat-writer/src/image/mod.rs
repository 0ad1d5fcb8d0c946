//! A boot image and its OAT file: the classes that every app on one system shares.

mod error;
mod heap;
mod open;

pub use self::error::ImageError;
pub(crate) use self::heap::OBJECT_ALIGNMENT;
pub use self::heap::{HeapClass, HeapMethod, ImageHeap};
pub use self::open::{BootDex, BootImage, CalleeSave, ImageClass};
