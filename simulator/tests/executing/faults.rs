//! Implicit checks, and as much of the library in `preload/` as runs without Android.

use std::collections::BTreeSet;
use std::process::Command;

use art_abi::layout::method;
use art_abi::{Entrypoint, Isa, fault};
use frontend_dex::dex::DexFile;
use oat_writer::OatFile;
use simulator::Check;
use simulator::differential::{Build, Failure};

use crate::ISAS;

const PRELOAD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../preload");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const PROGRAM: &[u8] = include_bytes!("../../../tests/programs/sem-exceptions/classes.dex");
const EXPECTED: &str = include_str!("../../../tests/programs/sem-exceptions/expected.txt");

fn compile(isa: Isa, implicit_checks: bool) -> Vec<u8> {
    Build { implicit_checks, ..Build::new(isa) }.compile(&DexFile::parse(PROGRAM).unwrap()).unwrap()
}

/// Runs a command in the library's folder, and gives what it printed.
fn run(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(PRELOAD).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn only_a_file_with_implicit_checks_is_stale_to_the_stock_runtime() {
    let wanted = oatmill::built_in_image().target().image_oat_begin;
    for (implicit_checks, found) in [(false, wanted), (true, wanted + fault::STAMP)] {
        let file = compile(Isa::Thumb2, implicit_checks);
        assert_eq!(OatFile::parse(&file).unwrap().header.image_oat_begin, found);
    }
}

#[test]
fn the_code_really_faults() {
    for isa in ISAS {
        let mut file = compile(isa, true);
        let stamp = OatFile::parse(&file).unwrap().data_offset + 56;
        file[stamp] -= fault::STAMP as u8;
        let outcome = Build::new(isa).check_file(&file, EXPECTED);
        assert!(matches!(outcome, Err(Failure::Fault(fault)) if fault.check == Check::Trap));
    }
}

#[test]
fn the_library_has_the_compilers_constants() {
    let data_offset = OatFile::parse(&compile(Isa::X86, true)).unwrap().data_offset;
    let wanted = [
        ("STAMP", fault::STAMP as i32),
        ("PAGE", fault::PAGE),
        ("PROBE_DISTANCE", fault::PROBE_DISTANCE),
        ("FRAMED_BIAS", fault::FRAMED_BIAS as i32),
        ("FRAMELESS_BIAS", fault::FRAMELESS_BIAS as i32),
        ("BARE_FRAME", fault::BARE_FRAME as i32),
        ("THREAD_THROW_NULL_POINTER", Entrypoint::ThrowNullPointer.offset()),
        ("THREAD_THROW_STACK_OVERFLOW", Entrypoint::ThrowStackOverflow.offset()),
        ("METHOD_ACCESS_FLAGS", method::ACCESS_FLAGS),
        ("OAT_DATA_OFFSET", data_offset as i32),
    ];
    let lines = include_str!("../../../preload/abi.h").lines();
    let found = Vec::from_iter(lines.filter_map(|line| line.strip_prefix("#define ")));
    assert_eq!(found, wanted.map(|(name, value)| format!("{name} {value}")));
}

#[test]
fn the_library_finds_exactly_the_safepoints() {
    let (lister, data) = (format!("{SCRATCH}/list-safepoints"), format!("{SCRATCH}/oat-data"));
    run("cc", &["-O1", "-o", &lister, "safepoints.c", "tests/list_safepoints.c"]);
    for isa in ISAS {
        let file = compile(isa, true);
        let oat = OatFile::parse(&file).unwrap();
        let (dex, mut wanted) = (DexFile::parse(oat.dex_files[0].bytes).unwrap(), BTreeSet::new());
        for def in dex.class_defs() {
            let class = oat.dex_files[0].class(def.0).unwrap();
            for position in 0..dex.class_data(def).methods().len() as u32 {
                let method = class.method(position).unwrap();
                let pairs = method.mapping_table().unwrap().unwrap_or_default().safepoints;
                wanted.extend(pairs.iter().map(|p| (method.record.code_offset & !1) + p.native));
            }
        }
        std::fs::write(&data, oat.data).unwrap();
        let found = run(&lister, &[&data]);
        assert!(!wanted.is_empty());
        assert_eq!(BTreeSet::from_iter(found.lines().map(|line| line.parse().unwrap())), wanted);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_library_compiles_without_warnings() {
    let script =
        "cc -m32 -O2 -ffreestanding -nostdlib -shared -fPIC -Wall -Wextra -Werror *.c -o \"$0\"";
    run("sh", &["-c", script, &format!("{SCRATCH}/liboatmill-faults.so")]);
}
