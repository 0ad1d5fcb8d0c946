//! Runs the functions of the compiler's file tests that state their results.
//!
//! A line such as `// run 5; [1, 2] == 8` belongs to the function before it. It holds for both
//! processors, with and without optimisation.

use std::fs;
use std::path::Path;

use oatmill::ir::Module;
use oatmill::{Isa, Passes};
use simulator::differential::Build;
use simulator::ir_function::{Datum, Error, call};

/// Checks each `// run` line of a text, and returns how many there were.
fn check_runs(text: &str) -> Result<usize, String> {
    let module: Module = text.parse().unwrap();
    let (mut functions, mut runs) = (0, 0);
    for (number, line) in (1..).zip(text.lines()) {
        functions += usize::from(line == "}");
        let Some(run) = line.strip_prefix("// run ") else { continue };
        let split = ["== ", "throws ", "returns"].iter().find_map(|word| run.find(word));
        let (arguments, expected) = run.split_at(split.expect("a run states how it ends"));
        let arguments = arguments.trim().split_terminator(';').map(|it| it.parse().unwrap());
        let arguments: Vec<Datum> = arguments.collect();
        for isa in Isa::ALL {
            for passes in [Passes::NONE, Passes::ALL] {
                let build = Build { passes, ..Build::new(isa) };
                let ending = call(&module, &module.functions[functions - 1], &arguments, build);
                let found = ending.map_or_else(|error| error.to_string(), |it| it.to_string());
                if found != expected {
                    return Err(format!("line {number}, {build}: {found}"));
                }
            }
        }
        runs += 1;
    }
    Ok(runs)
}

#[test]
fn functions_give_the_results_that_their_files_state() {
    let list = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut runs = 0;
    for path in list("../tests/files".as_ref()).flat_map(|folder| list(&folder)) {
        let text = fs::read_to_string(&path).unwrap();
        runs += check_runs(&text).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
    assert!(runs > 0);
}

#[test]
fn a_wrong_result_wrong_arguments_and_a_missing_program_are_noticed() {
    let negate = "function(a1: i32) {\nblock0:\n    v0: i32 = neg a1\n    return v0\n}\n";
    let error = check_runs(&format!("{negate}// run 5 == 5\n")).unwrap_err();
    assert!(error.starts_with("line 6") && error.ends_with("== -5"), "{error}");

    let run = |text: &str, arguments: &[Datum]| {
        let module: Module = text.parse().unwrap();
        call(&module, &module.functions[0], arguments, Build::new(Isa::Thumb2))
    };
    assert!(matches!(run(negate, &[Datum::Long(5)]), Err(Error::Signature(1))));
    assert!(matches!(run(negate, &[Datum::Null]), Err(Error::Signature(1))));
    let literal = "function() {\nblock0:\n    v0: ref = string(7)\n    return v0\n}\n";
    assert!(matches!(run(literal, &[]), Err(Error::NeedsProgram(_))));
}
