//! What verifying one dex file finds, in the shape of the JSON output.

use art_abi::ClassStatus;
use frontend_dex::archive::DexEntry;
use frontend_dex::compat::{self, Feature};
use frontend_dex::dex::{ClassDefIdx, DexFile, names};
use frontend_dex::link::{Class, DexId, Method, World};
use frontend_dex::verify::{ClassVerdicts, Failure, Severity, Verdict, Verifier};
use oatmill::Compiler;
use rayon::prelude::*;
use serde::Serialize;

use crate::commands::options::MethodOption;

/// How many instructions are shown on each side of a failure.
const NEIGHBOURS: usize = 2;
/// The most failures shown for one method. A hard one is always among them.
const MAX_FAILURES: usize = 100;

#[derive(Serialize)]
pub struct Report {
    /// The entry's name, if the input is an archive.
    pub dex: Option<String>,
    pub version: u32,
    /// Why Android 4.4 cannot load the file at all.
    pub unloadable: Option<String>,
    /// Absent if only some methods were verified.
    pub classes: Option<Counts>,
    pub findings: Vec<Finding>,
}

impl Report {
    /// Whether the device would refuse the file, or one of its classes.
    pub fn has_error(&self) -> bool {
        self.unloadable.is_some()
            || self.findings.iter().any(|finding| finding.level == Level::Error)
    }
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub verified: usize,
    pub left_to_device: usize,
    pub not_loaded: usize,
    pub rejected: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The class is rejected.
    Error,
    /// The device may reject the class.
    Warning,
    /// A class or member is missing, inaccessible or defined twice.
    Note,
}

#[derive(Serialize)]
pub struct Finding {
    pub level: Level,
    pub message: String,
    pub class: String,
    pub source_file: Option<String>,
    pub method: Option<String>,
    pub pc: Option<u32>,
    pub line: Option<u32>,
    /// The instruction at `pc` among its neighbours.
    pub code: Vec<Instruction>,
}

#[derive(Serialize)]
pub struct Instruction {
    pub pc: u32,
    pub text: String,
}

pub fn report(
    entry: &DexEntry<'_>,
    compiler: &Compiler<'_>,
    wanted: &MethodOption,
) -> anyhow::Result<Report> {
    let file = entry.parse()?;
    let (world, image) = (compiler.world_for(&file)?, compiler.image());
    world.link_current()?;
    let boot_status = |dex: DexId, def: ClassDefIdx| image.class_status(dex.index(), def.0);
    let verdicts = ClassVerdicts::new(&world, &boot_status);
    let classes: Vec<_> = world.current_classes().collect();

    let mut findings: Vec<_> = classes
        .par_iter()
        .map_init(Verifier::explaining, |verifier, class| {
            let (verdict, findings) = verify_class(&world, class, wanted, verifier);
            verdicts.record(class.def, verdict);
            findings
        })
        .flatten_iter()
        .collect();
    // The verifier has already reported the newer instructions.
    for (method, feature) in compat::newer_methods(&file) {
        let name = file.java_method(method.method).to_string();
        if !matches!(feature, Feature::Instruction { .. }) && wanted.matches(|| name.clone()) {
            let class = file.java_type(file.method(method.method).class).to_string();
            let message = format!("{feature} is newer than Android 4.4");
            findings.push(Finding {
                method: Some(name),
                ..Finding::new(Level::Warning, class, message)
            });
        }
    }

    let (mut counts, mut verifier) = (Counts::default(), Verifier::new());
    for class in classes {
        match verdicts.status(class, &mut verifier) {
            ClassStatus::Error => counts.rejected += 1,
            ClassStatus::NotReady => counts.not_loaded += 1,
            ClassStatus::RetryVerificationAtRuntime => counts.left_to_device += 1,
            ClassStatus::Verified | ClassStatus::Initialized => counts.verified += 1,
        }
    }
    Ok(Report {
        dex: entry.name.clone(),
        version: file.version(),
        unloadable: unloadable(entry, &file),
        classes: wanted.method.is_none().then_some(counts),
        findings,
    })
}

/// Why a device would refuse the file as it is. Unlike `compile`, it relabels nothing.
fn unloadable(entry: &DexEntry<'_>, file: &DexFile<'_>) -> Option<String> {
    match compat::check(file, entry.container()) {
        Err(error) => Some(error.to_string()),
        Ok(()) if file.version() == compat::VERSION => None,
        Ok(()) => Some(format!(
            "Android 4.4 cannot load this file by itself: it is dex {:03}, not {:03}; \
             it uses nothing newer, so it runs with the OAT file that `oatmill compile` makes",
            file.version(),
            compat::VERSION
        )),
    }
}

fn verify_class(
    world: &World<'_>,
    class: &Class,
    wanted: &MethodOption,
    verifier: &mut Verifier,
) -> (Verdict, Vec<Finding>) {
    let is_hidden = world.is_hidden(class);
    let problem = match class.error {
        _ if is_hidden => Some("the class is never used, since an earlier one has its name".into()),
        Some(error) => {
            Some(format!("the class does not link: {}", world.describe_error(class, error)))
        }
        None => None,
    };
    let note = |message| Finding::new(Level::Note, world.java_class(class.id).to_string(), message);
    let mut findings = Vec::from_iter(problem.filter(|_| wanted.method.is_none()).map(note));
    let mut verdict = Verdict::Verified;
    for method in &class.methods {
        if !is_hidden && wanted.matches(|| world.java_method(method.id).to_string()) {
            verdict = verdict.max(verifier.verify(world, method));
            findings.extend(explain(world, method, verifier.failures()));
        }
    }
    (verdict, findings)
}

fn explain(world: &World<'_>, method: &Method, failures: &[Failure]) -> Vec<Finding> {
    let Some((code, (last, earlier))) = world.code(method).zip(failures.split_last()) else {
        return Vec::new();
    };
    let (file, class) = (world.dex(method.dex), world.declaring_class(method.id));
    let source_file = file.class_def(class.def).source_file;
    let pcs: Vec<_> = file.disassemble(&code).map(|insn| insn.pc).collect();
    // A hard failure ends the check, so it is the last, and must survive the cut.
    let mut shown: Vec<_> = earlier.iter().take(MAX_FAILURES - 1).chain([last]).collect();
    shown.sort_by_key(|failure| failure.pc);
    let finding = |failure: &Failure| {
        let level = match failure.severity {
            Severity::Hard => Level::Error,
            Severity::Doubt => Level::Warning,
            Severity::Linkage => Level::Note,
        };
        let at = pcs.partition_point(|&pc| pc < failure.pc);
        let near = pcs.iter().take(at + 1 + NEIGHBOURS).skip(at.saturating_sub(NEIGHBOURS));
        Finding {
            source_file: source_file.map(|name| names::text(file.string(name)).to_string()),
            method: Some(world.java_method(method.id).to_string()),
            pc: Some(failure.pc),
            line: file.line_at(&code, failure.pc),
            code: near
                .map(|&pc| Instruction { pc, text: file.disassemble_at(&code, pc).to_string() })
                .collect(),
            ..Finding::new(level, world.java_class(class.id).to_string(), failure.message.clone())
        }
    };
    shown.into_iter().map(finding).collect()
}

impl Finding {
    fn new(level: Level, class: String, message: String) -> Self {
        Finding {
            level,
            message,
            class,
            source_file: None,
            method: None,
            pc: None,
            line: None,
            code: Vec::new(),
        }
    }
}
