//! Links compiled methods into an app's OAT file, or into a boot image and its OAT file.

mod app;
mod boot;
mod classes;
mod contents;
mod elf;
mod graph;
mod input;
mod linked;
mod method;
mod output;
mod packing;
mod text;

pub use self::app::link;
pub use self::boot::{BootInput, BootPair, MethodDefinition, link_boot};
pub use self::input::{ClassInput, DexInput, MethodInput};
pub use self::linked::{LinkedOat, Sizes};
pub use self::method::EncodedMethod;
pub use self::output::{OutputKind, StagedFile};

/// No 32-bit process could map more, and below it no offset overflows.
const SIZE_LIMIT: usize = 1 << 30;

/// Why compiled code does not fit the format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    /// A method's roots do not fit a GC map.
    #[error("a GC map holds at most 65535 safepoints and 65528 registers")]
    GcMapTooLarge,
    /// A method is too large to call a thunk.
    #[error("a method of {size} bytes cannot reach its thunks")]
    OutOfReach {
        /// The size of its code.
        size: usize,
    },
    /// The file could not be loaded.
    #[error("the OAT file would be larger than 1 GiB")]
    FileTooLarge,
    /// The runtime rejects a file with such a location.
    #[error("a dex location cannot be empty")]
    EmptyLocation,
    /// The runtime opens the path as it stands, from any directory.
    #[error("the location of the boot OAT file must be an absolute path, not `{0}`")]
    RelativeOatLocation(String),
    /// The boot image does not describe the dex files that came with it.
    #[error("the boot image is damaged")]
    Image(#[from] crate::FormatError),
}
