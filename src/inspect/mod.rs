//! Turns an OAT file, from any compiler, into listings and figures for `dump` and `compare`, and
//! holds what the pages of `compare` and `ir` share.

mod callees;
mod disassemble;
mod file;
mod listing;
mod origin;
pub mod page;
mod stats;

pub use self::callees::ImageNames;
pub use self::disassemble::{Disassembler, Line, LineKind};
pub use self::file::{Class, Inspector, Method};
pub use self::listing::{DexLine, Listing, ListingBody, Root};
pub use self::origin::{Origin, attribute_exactly};
pub use self::stats::{MethodSizes, PackageSizes, Stats};
