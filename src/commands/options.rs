//! Options that mean the same in every command that takes them.
#![allow(dead_code)]

use std::path::PathBuf;

use oat_writer::{BootImage, ImageError};

/// `--boot-image`
#[derive(clap::Args)]
pub struct BootImageOption {
    /// The device's boot.art, with its boot.oat beside it [default: a built-in core library]
    #[arg(long, value_name = "FILE")]
    pub boot_image: Option<PathBuf>,
}

impl BootImageOption {
    /// Opens the image, if the user named one.
    pub fn open(&self) -> Result<Option<BootImage>, ImageError> {
        self.boot_image.as_deref().map(BootImage::open).transpose()
    }
}

/// `--method`
#[derive(clap::Args)]
pub struct MethodOption {
    /// Only the methods whose Java name contains PATTERN, such as Main.main
    #[arg(long, value_name = "PATTERN")]
    pub method: Option<String>,
}

impl MethodOption {
    /// Whether a method such as `void Main.main(java.lang.String[])` is wanted. The name is built
    /// only if there is a pattern.
    pub fn matches(&self, java_name: impl FnOnce() -> String) -> bool {
        self.method.as_deref().is_none_or(|pattern| java_name().contains(pattern))
    }
}
