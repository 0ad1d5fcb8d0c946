//! Whatever text the IR's verifier accepts must compile, and stay sound on the way.

use std::fs;
use std::panic::catch_unwind;

use art_abi::Isa;
use fastrand::Rng;
use ir::{Function, Module, Passes, Pipeline};
use oatmill_backends::{Backend, Error, RuntimeFrames};

/// Each function of the file tests, after the declarations and callees of its file.
fn samples() -> Vec<Vec<String>> {
    let list = |folder: std::path::PathBuf| {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
    };
    let mut paths: Vec<_> = list("../tests/files".into()).flat_map(list).collect();
    paths.sort();
    let mut samples = Vec::new();
    for path in paths {
        let (mut shared, mut function) = (Vec::new(), Vec::<String>::new());
        for line in fs::read_to_string(path).unwrap().lines().filter(|line| !line.starts_with("//"))
        {
            if line.starts_with("function") || !function.is_empty() {
                &mut function
            } else {
                &mut shared
            }
            .push(line.into());
            if line == "}" {
                samples.push([&shared[..], &function].concat());
                shared.extend(
                    function.iter().filter(|_| function[0].starts_with("function method")).cloned(),
                );
                function.clear();
            }
        }
    }
    samples
}

fn pieces(line: &str) -> Vec<&str> {
    line.split_inclusive([' ', '(', ')', ',', ':']).collect()
}

/// Removes, repeats or borrows a line, or replaces a word with one that plays a like part.
fn mutate(rng: &mut Rng, lines: &mut Vec<String>, samples: &[Vec<String>]) {
    let donor = if rng.bool() { &lines[..] } else { &samples[rng.usize(..samples.len())] };
    let (other, at) = (donor[rng.usize(..donor.len())].clone(), rng.usize(..lines.len()));
    match rng.u8(..8) {
        0 => drop(lines.remove(at)),
        1 | 2 => lines.insert(at, other),
        _ => {
            let mut words = pieces(&lines[at]);
            let Some(position) = rng.choice(0..words.len()) else { return };
            let end = words[position].trim_end_matches([' ', '(', ')', ',', ':']).len();
            let edges =
                ["0", "-1", "255", "4096", "65535", "-70000", "268435455", "-2147483648", "null"];
            let choices = if rng.u8(..4) == 0 { edges.to_vec() } else { pieces(&other) };
            let new =
                rng.choice(choices).unwrap_or_default().trim_end_matches([' ', '(', ')', ',', ':']);
            let word = format!("{new}{}", &words[position][end..]);
            words[position] = &word;
            lines[at] = words.concat();
        }
    }
}

fn compile(module: &Module, isa: Isa, passes: Passes, handles_faults: bool) {
    let mut backend = Backend::new(isa, &[], RuntimeFrames::default()).unwrap();
    (backend.check, backend.machine.handles_faults) = (true, handles_faults);
    let mut func = module.functions.last().cloned().unwrap();
    let mut pipeline = Pipeline::new(backend.machine, passes);
    let mut verify = |step: &ir::Step, func: &Function| {
        step.verify(func, module, backend.machine).expect(step.name);
    };
    pipeline.optimize(&mut func, module, &mut verify);
    pipeline.lower(&mut func, module, &mut verify);
    let compiled = backend.codegen().compile(&func, &pipeline.flow, &mut |_, _| ());
    assert!(
        matches!(compiled, Ok(_) | Err(Error::TooManyRoots | Error::TooLarge(_))),
        "{compiled:?}"
    );
}

#[test]
fn mutated_text_is_refused_or_compiles() {
    let rounds = std::env::var("ROUNDS").map_or(60_000, |rounds| rounds.parse().unwrap());
    let (samples, mut rng) = (samples(), Rng::with_seed(1));
    let (mut accepted, mut failures) = (0, Vec::new());
    let mut lines = Vec::new();
    for round in 0..rounds {
        // Mutations that were accepted pile up for a while.
        if round % 200 == 0 {
            lines = samples[rng.usize(..samples.len())].clone();
        }
        let mut mutant = lines.clone();
        mutate(&mut rng, &mut mutant, &samples);
        let text = mutant.join("\n");
        let Some(module) = text.parse::<Module>().ok().filter(|_| mutant != lines) else {
            continue;
        };
        let (isa, passes) =
            (Isa::ALL[rng.usize(..2)], [Passes::ALL, Passes::NONE][rng.usize(..3) / 2]);
        if catch_unwind(|| compile(&module, isa, passes, round % 4 == 0)).is_ok() {
            (lines, accepted) = (mutant, accepted + 1);
        } else {
            failures.push(format!("{isa:?} {passes:?}\n{text}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    assert!(accepted > rounds / 50, "only {accepted} mutants were accepted");
}
