//! Compares the verifier with Android 4.4's own, on a dex file and on mutants of its methods.
//!
//! ```text
//! against_stock BOOT.art INPUT MUTANTS SEED DEX2OAT [ITS ARGUMENTS...]
//! ```
//!
//! It fails if it vouches for a class that dex2oat does not, or rejects one that dex2oat accepts.

#[path = "../tests/frontend/mutate.rs"]
mod mutate;

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::fs;
use std::process::{Command, ExitCode, Stdio};

use art_abi::ClassStatus;
use oat_writer::{BootImage, OatFile};
use oatmill_frontend_dex::dex::{ClassDefIdx, DexFile};
use oatmill_frontend_dex::link::{DexId, World};
use oatmill_frontend_dex::verify::{ClassVerdicts, Verifier};
use oatmill_frontend_dex::{archive, edit};

/// Mutants share a run of dex2oat, each in a class of its own.
const BATCH: usize = 32;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// Our status and dex2oat's, which is `None` if it crashed.
type Outcome = (ClassStatus, Option<ClassStatus>);

struct Judges<'a> {
    image: &'a BootImage,
    boot: &'a [DexFile<'a>],
    dex2oat: &'a [String],
    directory: tempfile::TempDir,
}

impl Judges<'_> {
    fn outcomes(&self, dex: &[u8], defs: &[ClassDefIdx]) -> Result<Vec<Outcome>> {
        let (input, output) =
            (self.directory.path().join("a.dex"), self.directory.path().join("a.oat"));
        fs::write(&input, dex)?;
        let finished = Command::new(&self.dex2oat[0])
            .args(&self.dex2oat[1..])
            .args(["-j1", "--runtime-arg", "-compiler-filter:interpret-only"])
            .arg(format!("--dex-file={}", input.display()))
            .arg(format!("--oat-file={}", output.display()))
            .stderr(Stdio::null())
            .status()?;
        let oat = finished.success().then(|| fs::read(output)).transpose()?;
        let oat = oat.as_deref().map(OatFile::parse).transpose()?;

        let world = World::new(self.boot, DexFile::parse(dex)?);
        let boot_status =
            |dex: DexId, def: ClassDefIdx| self.image.class_status(dex.index(), def.0);
        let verdicts = ClassVerdicts::new(&world, &boot_status);
        let outcome = |&def: &ClassDefIdx| {
            let ours =
                verdicts.status(world.definition(world.current(), def), &mut Verifier::new());
            let stock = oat.as_ref().and_then(|oat| oat.dex_files[0].class(def.0).ok()?.status());
            (ours, stock.map(|status| status.min(ClassStatus::Verified)))
        };
        Ok(defs.iter().map(outcome).collect())
    }

    /// Each mutant is a class, and the seed that chooses and changes one of its methods.
    fn mutants(&self, file: &DexFile<'_>, mutants: &[(ClassDefIdx, u64)]) -> Result<Vec<Outcome>> {
        let mut dex = file.bytes().to_vec();
        for &(def, seed) in mutants {
            let mut rng = fastrand::Rng::with_seed(seed);
            let offset = rng.choice(bodies(file, def)).ok_or("the class has no code")?;
            mutate::method(&mut rng, file, offset, &mut dex);
        }
        edit::seal(&mut dex);
        let defs: Vec<_> = mutants.iter().map(|mutant| mutant.0).collect();
        let mut outcomes = self.outcomes(&dex, &defs)?;
        for (outcome, mutant) in outcomes.iter_mut().zip(mutants) {
            if Some(outcome.0) != outcome.1 && mutants.len() > 1 {
                // To dex2oat a rejected class is missing, which affects its neighbours.
                *outcome = self.mutants(file, &[*mutant])?[0];
            } else if Some(outcome.0) != outcome.1 {
                println!("{outcome:?} for a mutant of {}", self.explain(&dex, mutant.0)?);
            }
        }
        Ok(outcomes)
    }

    fn explain(&self, dex: &[u8], def: ClassDefIdx) -> Result<String> {
        let world = World::new(self.boot, DexFile::parse(dex)?);
        let (class, mut verifier) =
            (world.definition(world.current(), def), Verifier::explaining());
        let failure = class.methods.iter().find_map(|method| {
            verifier.verify(&world, method);
            let failure = verifier.failures().last()?;
            Some(format!("{} {failure}", world.java_method(method.id)))
        });
        Ok(failure.unwrap_or_else(|| world.java_class(class.id).to_string()))
    }
}

fn bodies(file: &DexFile<'_>, def: ClassDefIdx) -> Vec<u32> {
    file.class_data(def).methods().map(|method| method.code_offset).filter(|&at| at != 0).collect()
}

fn is_wrong((ours, stock): Outcome) -> bool {
    match ours {
        ClassStatus::Verified => stock != Some(ours),
        ClassStatus::Error => stock == Some(ClassStatus::Verified),
        _ => false,
    }
}

fn tally(title: &str, outcomes: &[Outcome]) -> usize {
    let mut counts = BTreeMap::new();
    outcomes.iter().for_each(|outcome| *counts.entry(outcome).or_insert(0) += 1);
    for ((ours, stock), count) in counts {
        let stock = stock.map_or("a crash".into(), |status| format!("{status:?}"));
        println!("{title}: {count} are {ours:?} here and {stock} in dex2oat");
    }
    outcomes.iter().filter(|&&outcome| is_wrong(outcome)).count()
}

fn main() -> Result<ExitCode> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [image, input, count, seed, _, ..] = &args[..] else {
        return Err(
            "usage: against_stock BOOT.art INPUT MUTANTS SEED DEX2OAT [ARGUMENTS...]".into()
        );
    };
    let (image, input) = (BootImage::open(image.as_ref())?, fs::read(input)?);
    let (count, mut rng) = (count.parse::<usize>()?, fastrand::Rng::with_seed(seed.parse()?));
    let boot: Vec<_> =
        image.dex_files().flat_map(|dex| DexFile::parse_trusted(dex.bytes)).collect();
    let judges =
        Judges { image: &image, boot: &boot, dex2oat: &args[4..], directory: tempfile::tempdir()? };
    let (mut classes, mut mutants) = (Vec::new(), Vec::new());
    for entry in archive::dex_files(&input)? {
        let file = entry.parse()?;
        let defs: Vec<_> = file.class_defs().collect();
        let outcomes = judges.outcomes(file.bytes(), &defs)?;
        let parents: HashSet<_> = defs.iter().map(|&def| file.class_def(def).superclass).collect();
        let sound =
            defs.iter().zip(&outcomes).filter(|both| both.1.1 == Some(ClassStatus::Verified));
        let mut leaves: Vec<_> = sound.map(|(&def, _)| def).collect();
        leaves.retain(|&def| {
            !parents.contains(&Some(file.class_def_type(def))) && !bodies(&file, def).is_empty()
        });
        classes.extend(outcomes);
        while mutants.len() < count && !leaves.is_empty() {
            rng.shuffle(&mut leaves);
            let batch: Vec<_> = leaves.iter().take(BATCH).map(|&def| (def, rng.u64(..))).collect();
            mutants.extend(judges.mutants(&file, &batch)?);
        }
    }
    let wrong = tally("classes", &classes) + tally("mutants", &mutants);
    Ok(if wrong == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
