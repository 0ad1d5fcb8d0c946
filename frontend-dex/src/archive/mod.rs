//! Finds the dex files in an input, which is told by its content.

mod entry;
mod error;
mod unpack;
mod zip;

pub use entry::DexEntry;
pub use error::InputError;
pub use unpack::{
    Contents, MAX_DEX_BYTES, MAX_DEX_FILES, MAX_TOTAL_BYTES, contents, dex_files, main_dex,
    read_file,
};
