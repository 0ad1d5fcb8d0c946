//! A boot image, with the built-in library's OAT file, through `oatmill boot`.
#![no_main]

use oatmill::{BootImage, Compiler, Options, Passes};

libfuzzer_sys::fuzz_target!(|art: &[u8]| {
    let Ok(image) = BootImage::from_bytes("fuzz", art.to_vec(), core_library::OAT) else { return };
    if image.heap().is_err() {
        return;
    }
    // The optimiser has a target of its own, and would only slow this one down.
    let options = Options { passes: Passes::NONE, ..Options::default() };
    let Ok(compiler) = Compiler::new(&image, options) else { return };
    let Ok(compiled) = compiler.compile_boot(&|_| ()) else { return };
    let Ok(pair) = compiled.link("/data/boot.oat") else { return };
    let new = BootImage::from_bytes("new", pair.image, pair.oat.to_vec());
    assert!(new.ok().is_none_or(|new| new.is_recompiled()));
});
