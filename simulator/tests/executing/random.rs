//! The quick run of random programs. `oatmill-sim fuzz` is the long one.

use std::ops::Range;

use dex_builder::random::{program, shrink};
use oatmill::Isa;
use simulator::differential::{Build, Failure, Reference};

pub fn check_seeds(isa: Isa, seeds: Range<u64>) {
    for seed in seeds {
        let reference = Reference::of(&program(seed).source).unwrap();
        for build in Build::for_seed(isa, seed) {
            if let Err(failure) = reference.check(build) {
                panic!("seed {seed}, {build}: {failure}");
            }
        }
    }
}

#[test]
fn a_seed_determines_its_program() {
    assert_eq!(program(7).source, program(7).source);
    assert_ne!(program(7).source, program(8).source);
}

#[test]
fn a_wrong_operation_shows_and_is_named() {
    let source = program(1).source;
    let wrong = Reference::of(&source.replace(" sub-int ", " add-int ")).unwrap();
    let reference = Reference { output: Reference::of(&source).unwrap().output, ..wrong };
    let failure = reference.check(Build::new(Isa::Thumb2)).unwrap_err();
    assert!(
        matches!(&failure, Failure::Output { found, .. } if found.contains(";->")),
        "{failure}"
    );
}

#[test]
fn shrinking_keeps_only_what_matters() {
    let source = program(1).source;
    let shrunk =
        shrink(&source, |text| text.contains("monitor-enter") && text.contains("sparse-switch v"));
    assert!(shrunk.contains("monitor-enter") && shrunk.contains("sparse-switch v"));
    assert!(shrunk.matches(".line").count() < 100, "{shrunk}");
}
