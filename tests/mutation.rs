//! Methods drift, by seeded mutations that the verifier can still type, far from anything that a
//! Java compiler emits. Each must compile with every check on. `OATMILL_MUTANTS` sets how many
//! mutations are tried on each program.

// The shared module knows the crate by its package's name.
extern crate frontend_dex as oatmill_frontend_dex;

#[path = "../frontend-dex/tests/frontend/mutate.rs"]
mod mutate;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, fs};

use frontend_dex::dex::DexFile;
use oatmill::{Compiler, Isa, MethodError, Options};

const PROGRAMS: [&str; 6] =
    ["sem-arrays", "sem-bytecode", "sem-exceptions", "sem-objects", "sem-sync", "bench-sort"];

#[test]
fn mutated_methods_compile() {
    let tries = env::var("OATMILL_MUTANTS").map_or(3000, |count| count.parse().unwrap());
    let image = oatmill::built_in_image();
    let compilers = Isa::ALL.map(|isa| {
        Compiler::new(&image, Options { isa, check: true, ..Options::default() }).unwrap()
    });
    let (mut rng, mut compiled, mut failures) = (fastrand::Rng::with_seed(1), 0, 0);
    for program in PROGRAMS {
        let mut dex = fs::read(format!("tests/programs/{program}/classes.dex")).unwrap();
        for _ in 0..tries {
            let file = DexFile::parse(&dex).unwrap();
            let def = rng.choice(file.class_defs()).unwrap();
            let chosen = rng.choice(file.class_data(def).methods().enumerate());
            let Some((position, method)) = chosen.filter(|(_, method)| method.code_offset != 0)
            else {
                continue;
            };
            let mut mutant = dex.clone();
            mutate::method(&mut rng, &file, method.code_offset, &mut mutant);
            let file = DexFile::parse(&mutant).unwrap();
            let compile = || {
                rng.choice(&compilers).unwrap().with_unit(&file, |unit| {
                    let class = unit.world.definition(unit.world.current(), def);
                    unit.worker().compile_method(&class.methods[position], &mut ()).map(drop)
                })
            };
            let problem = match catch_unwind(AssertUnwindSafe(compile)).map(Result::unwrap) {
                Ok(Ok(())) => {
                    (compiled, dex) = (compiled + 1, mutant);
                    continue;
                }
                Ok(Err(MethodError::Untyped(..))) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "a panic".into(),
            };
            failures += 1;
            let (name, path) = (
                file.java_method(method.method).to_string(),
                format!("{}/mutant-{failures}.dex", env!("CARGO_TARGET_TMPDIR")),
            );
            eprintln!("{path}: {name}: {problem}");
            frontend_dex::edit::seal(&mut mutant);
            fs::write(path, mutant).unwrap();
            assert!(failures < 50, "too many failures to go on");
        }
    }
    assert_eq!(failures, 0);
    assert!(compiled > tries / 2, "only {compiled} mutants were typed");
}
