//! A small `java.lang`, and a boot image of it in Android 4.4's formats.
//!
//! The compiler uses the image when it is given no device's, for either processor. Files made that
//! way run only in the simulator. The sources are in `java/`, and `rebuild.sh` remakes the three
//! files here.

/// The library's bytecode.
pub const DEX: &[u8] = include_bytes!("../core.dex");

/// The image of its classes, `boot.art`.
pub const IMAGE: &[u8] = include_bytes!("../boot.art");

/// The image's OAT file, which holds [`DEX`] and no code. Its header names Thumb2, but nothing in
/// either file depends on the processor.
pub const OAT: &[u8] = include_bytes!("../boot.oat");
