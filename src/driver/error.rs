//! Why a whole compilation can fail. A single method that fails is left to the interpreter.

use frontend_dex::dex::DexError;
use frontend_dex::link::{HierarchyError, TooManyFiles};
use oat_writer::LinkError;

/// Why a dex file could not be compiled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The options name no backend that exists.
    #[error(transparent)]
    Backend(#[from] backends::Error),
    /// The boot image is not whole.
    #[error("the boot image lacks {0}; copy it from the device again")]
    IncompleteImage(&'static str),
    /// A dex file of the boot class path cannot be read.
    #[error("the boot image's OAT file holds a damaged dex file")]
    BootDex(#[source] DexError),
    /// The boot image's code is ours already, and its dex files are no longer the originals.
    #[error("oatmill has already recompiled this boot image; start from the stock pair")]
    AlreadyRecompiled,
    /// Boot code cannot be made with these options.
    #[error("boot code cannot {0}")]
    NotForBoot(&'static str),
    /// It is not known which of two boot classes of one name the runtime loads.
    #[error(
        "the boot class path defines {0} twice, and the image lists its files in another order"
    )]
    AmbiguousBootClass(String),
    /// A boot method that the runtime cannot interpret has no code.
    #[error("the runtime needs code for {0}, and it has none")]
    NeedsCode(&'static str),
    /// The class paths are too long.
    #[error(transparent)]
    TooManyFiles(#[from] TooManyFiles),
    /// The classes inherit in a cycle, or past a limit.
    #[error(transparent)]
    Hierarchy(#[from] HierarchyError),
    /// The output would not fit its format.
    #[error(transparent)]
    Link(#[from] LinkError),
}
