//! Seeded mutations, which must cause no panic and break none of [`exercise`]'s checks.

use fastrand::Rng;
use oatmill_frontend_dex::dex::DexFile;
use oatmill_frontend_dex::verify::Verdict;

use crate::support::*;
use crate::{exercise, mutate};

const PROGRAMS: [&str; 4] = ["sem-exceptions", "sem-objects", "sem-switch", "sem-sync"];

#[test]
fn mutated_methods_are_judged_and_soundly_typed() {
    let (mut rng, mut seen) = (Rng::with_seed(1), [0; 3]);
    for dex in PROGRAMS.map(program) {
        let file = DexFile::parse(&dex).unwrap();
        for _ in 0..150 {
            let mut mutant = dex.clone();
            for method in file.class_defs().flat_map(|def| file.class_data(def).methods()) {
                if method.code_offset != 0 {
                    mutate::method(&mut rng, &file, method.code_offset, &mut mutant);
                }
            }
            exercise::input(&mutant).into_iter().for_each(|verdict| seen[verdict as usize] += 1);
        }
    }
    for verdict in [Verdict::Verified, Verdict::Soft, Verdict::Hard] {
        assert!(seen[verdict as usize] > 400, "{seen:?}");
    }
}

#[test]
fn mutated_files_are_refused_or_handled() {
    let (mut rng, mut accepted) = (Rng::with_seed(2), 0);
    for dex in PROGRAMS.map(program) {
        for _ in 0..500 {
            let mut mutant = dex.clone();
            let at = rng.usize(..mutant.len() - 4);
            match rng.u8(..3) {
                0 => mutant[at] ^= 1 << rng.u8(..8),
                1 => mutant[at] = rng.u8(..),
                _ => mutant[at & !3..][..4].fill(rng.choice([0, 0x7f, 0xff]).unwrap()),
            }
            accepted += usize::from(!exercise::input(&mutant).is_empty());
        }
    }
    assert!((400..1600).contains(&accepted), "{accepted} of 2000");
}
