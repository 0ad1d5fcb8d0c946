//! A boot image followed by its OAT file, and the loading of boot classes, which are unchecked.
#![no_main]

use std::hint::black_box;

use oat_writer::{BootImage, CalleeSave};
use oatmill_frontend_dex::dex::DexFile;
use oatmill_frontend_dex::link::{DexId, World};
use oatmill_frontend_dex::verify::Verifier;

#[path = "../../frontend-dex/tests/frontend/exercise.rs"]
#[expect(dead_code, reason = "the rest is for the dex target")]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let split = bytes.windows(4).position(|word| word == b"\x7fELF").unwrap_or(0);
    let (art, oat) = bytes.split_at(split);
    let Ok(image) = BootImage::from_bytes("fuzz", art.to_vec(), oat.to_vec()) else { return };
    black_box(image.callee_save_method(CalleeSave::All));
    let boot: Vec<_> =
        image.dex_files().flat_map(|dex| DexFile::parse_trusted(dex.bytes)).collect();
    let Some(first) = boot.first() else { return };
    let world = World::new(&boot, DexFile::parse_trusted(core_library::DEX).unwrap());
    let mut verifier = Verifier::new();
    for def in first.class_defs().take(100) {
        let class = world.definition(DexId(0), def);
        black_box(image.class_status(0, def.0));
        if let Some(object) = image.class(0, class.ty.0) {
            black_box(image.direct_method(object.address, 0));
            black_box(image.virtual_method(object.address, 1));
        }
        for method in class.methods.iter().take(8) {
            verifier.verify(&world, method);
            if let Ok(analysis) = verifier.analysis() {
                exercise::resolve_members(&world, class, analysis);
            }
        }
    }
});
