//! A dex file through the whole compiler, for both processors, with every check on.
#![no_main]

use std::sync::LazyLock;

use oatmill::{BootImage, Compiler, Filter, Isa, Options};
use oatmill_frontend_dex::dex::DexFile;

static IMAGE: LazyLock<BootImage> = LazyLock::new(oatmill::built_in_image);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = DexFile::parse(bytes) else { return };
    // The checksum is ignored, so it is free to choose the processor.
    let isa = Isa::ALL[file.checksum() as usize % Isa::ALL.len()];
    let options = Options { isa, filter: Filter::Everything, check: true, ..Options::default() };
    let compiler = Compiler::new(&IMAGE, options).unwrap();
    let Ok(compiled) = compiler.compile(&file, &|_| ()) else { return };
    for oatmill::Failure { method, reason } in &compiled.report.failures {
        assert!(reason.starts_with("at dex pc"), "{method}: {reason}");
    }
    let oat = compiled.link("/data/app/app.jar", 0).unwrap().to_vec();
    oat_writer::OatFile::parse(&oat).unwrap();
});
