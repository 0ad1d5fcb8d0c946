//! A dex file or an archive, through the reader, the linker, the verifier and the editor.
#![no_main]

#[path = "../../frontend-dex/tests/frontend/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::input(bytes);
});
