//! A boot OAT file with new code, and a copy of the image that points into it.
//!
//! The image's heap is kept as the stock compiler made it, and no object moves. Only its header and
//! its `ArtMethod`s refer to the OAT file, so those are all that must change.

mod image;
mod link;

pub use self::link::{BootInput, BootPair, MethodDefinition, link_boot};
