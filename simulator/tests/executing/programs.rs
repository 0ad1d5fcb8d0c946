//! The programs of `tests/programs`, against the JVM's output.

use std::path::Path;

use frontend_dex::dex::DexFile;
use oat_writer::OatFile;
use oatmill::{Filter, Isa, Passes};
use simulator::differential::{Build, Failure};
use simulator::{Check, Options, Tool};

pub struct Program {
    pub name: String,
    pub dex: Vec<u8>,
    pub expected: String,
}

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/programs");

pub fn programs(prefix: &str) -> Vec<Program> {
    let names = std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name());
    let names =
        names.map(|name| name.into_string().unwrap()).filter(|name| name.starts_with(prefix));
    let programs = Vec::from_iter(names.map(|name| {
        let folder = Path::new(FOLDER).join(&name);
        let dex = std::fs::read(folder.join("classes.dex")).unwrap();
        Program {
            name,
            dex,
            expected: std::fs::read_to_string(folder.join("expected.txt")).unwrap(),
        }
    }));
    assert!(!programs.is_empty(), "no program starts with {prefix}");
    programs
}

/// Reports every failing program, not just the first.
fn check_all(prefixes: &[&str], check: impl Fn(&DexFile, &str) -> Result<(), Failure>) {
    let failures = prefixes.iter().flat_map(|prefix| programs(prefix)).filter_map(|program| {
        let failure = check(&DexFile::parse(&program.dex).unwrap(), &program.expected).err()?;
        Some(format!("{}: {failure}\n", program.name))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "{failures}");
}

fn semantics(build: Build) {
    check_all(&["sem-", "article"], |dex, expected| {
        let file = build.compile(dex)?;
        [false, true]
            .into_iter()
            .try_for_each(|collect| Build { collect, ..build }.check_file(&file, expected))
    });
}

fn benchmarks(build: Build) {
    check_all(&["bench-"], |dex, expected| build.check(dex, expected));
}

macro_rules! on_each_backend {
    ($($module:ident => $isa:expr),*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn semantics_optimised() {
                semantics(Build::new($isa));
            }

            #[test]
            fn semantics_all_hot() {
                semantics(Build { all_hot: true, ..Build::new($isa) });
            }

            #[test]
            fn semantics_while_tracing() {
                semantics(Build { tool: Some(Tool::Trace), ..Build::new($isa) });
            }

            #[test]
            fn semantics_under_a_debugger() {
                let build = Build { debuggable: true, ..Build::new($isa) };
                semantics(Build { tool: Some(Tool::Debugger), ..build });
                semantics(Build { all_hot: true, ..build });
            }

            #[test]
            fn semantics_unoptimised() {
                semantics(Build { passes: Passes::NONE, ..Build::new($isa) });
            }

            #[test]
            fn semantics_with_compiled_initialisers() {
                semantics(Build { filter: Filter::Everything, ..Build::new($isa) });
            }

            #[test]
            fn semantics_with_implicit_checks() {
                for passes in [Passes::ALL, Passes::NONE] {
                    semantics(Build { implicit_checks: true, passes, ..Build::new($isa) });
                }
            }

            #[test]
            fn benchmarks_optimised() {
                benchmarks(Build::new($isa));
            }

            #[test]
            fn random_programs() {
                crate::random::check_seeds($isa, 0..12);
            }
        }
    )*};
}

on_each_backend!(thumb2 => Isa::Thumb2, x86 => Isa::X86);

#[test]
fn semantics_with_hardware_divide() {
    let build = Build { hardware_divide: true, ..Build::new(Isa::Thumb2) };
    check_all(&["sem-integer", "sem-bytecode"], |dex, expected| build.check(dex, expected));
}

#[test]
fn the_reference_interpreter_agrees() {
    for Program { name, dex, expected } in programs("sem-") {
        assert_eq!(
            simulator::interpret(&dex, &Options::default()).unwrap().output,
            expected,
            "{name}"
        );
    }
}

fn assembly(name: &str) -> String {
    std::fs::read_to_string(Path::new(FOLDER).join(name).join("Main.smali")).unwrap()
}

#[test]
fn the_assembled_programs_are_current() {
    for name in ["sem-bytecode", "sem-linkage"] {
        let current = dex_builder::assemble(&assembly(name)).unwrap() == programs(name)[0].dex;
        assert!(current, "remake {name}/classes.dex with `oatmill-sim assemble`");
    }
}

#[test]
fn the_bytecode_program_has_every_opcode() {
    let source = assembly("sem-bytecode");
    let used = Vec::from_iter(source.lines().filter_map(|line| line.split_whitespace().next()));
    let missing = Vec::from_iter(dex_builder::mnemonics().filter(|name| !used.contains(name)));
    assert_eq!((dex_builder::mnemonics().count(), missing), (218, vec![]));
}

/// The checks bite on the compiler's own output too.
#[test]
fn compiled_code_fails_without_its_roots() {
    let program = &programs("sem-pressure")[0];
    for build in crate::ISAS.map(|isa| Build { collect: true, ..Build::new(isa) }) {
        let mut file = build.compile(&DexFile::parse(&program.dex).unwrap()).unwrap();
        let oat = OatFile::parse(&file).unwrap();
        let (oat_dex, mut bitmaps) = (oat.dex_files[0], Vec::new());
        let dex = DexFile::parse(oat_dex.bytes).unwrap();
        for def in dex.class_defs() {
            let class = oat_dex.class(def.0).unwrap();
            for position in 0..dex.class_data(def).methods().len() as u32 {
                let map = class.method(position).unwrap().gc_map().unwrap();
                for (_, roots) in map.iter().flat_map(|map| map.entries()) {
                    let start = roots.0.as_ptr().addr() - file.as_ptr().addr();
                    bitmaps.push(start..start + roots.0.len());
                }
            }
        }
        bitmaps.into_iter().for_each(|bitmap| file[bitmap].fill(0));
        let Err(Failure::Fault(fault)) = build.check_file(&file, &program.expected) else {
            panic!("{build}: the damage went unnoticed");
        };
        assert!(matches!(fault.check, Check::MissingRoot | Check::Receiver), "{build}: {fault}");
    }
}
