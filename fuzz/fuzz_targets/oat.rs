//! An OAT file: its records, tables and notes, and the unchecked dex files in it.
#![no_main]

use std::hint::black_box;

use oat_writer::{OatFile, OatMethod};
use oatmill_frontend_dex::dex::DexFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(oat) = OatFile::parse(bytes) else { return };
    let _ = black_box(oat.notes());
    for dex in oat.dex_files.iter().take(4) {
        let Ok(file) = DexFile::parse_trusted(dex.bytes) else { continue };
        for def in file.class_defs().take(16) {
            let Ok(class) = dex.class(def.0) else { continue };
            black_box((class.status(), file.static_values(def).count()));
            for (method, position) in file.class_data(def).methods().zip(0..32) {
                black_box(file.java_method(method.method).to_string());
                if let Some(code) = file.code_item(method.code_offset) {
                    black_box(file.line_at(&code, 9));
                    file.disassemble(&code).take(32).for_each(|insn| drop(insn.to_string()));
                }
                class.method(position).into_iter().for_each(read_tables);
            }
        }
    }
});

fn read_tables(method: OatMethod<'_>) {
    let _ = black_box(method.code());
    if let Ok(Some(vmap)) = method.vmap_table() {
        black_box(vmap.core_registers(0x8de0).chain(vmap.fp_registers(u32::MAX)).count());
    }
    if let Ok(Some(map)) = method.gc_map() {
        black_box(map.entries().take(64).flat_map(|(_, roots)| roots.iter()).count());
        for pair in method.mapping_table().into_iter().flatten().flat_map(|t| t.safepoints).take(8)
        {
            black_box(map.roots_at(pair.native));
        }
    }
}
