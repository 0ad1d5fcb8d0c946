//! The driver: links a dex file's classes, compiles them in parallel, and links the code.

mod options;
mod report;
mod unit;
mod worker;

use std::sync::atomic::{AtomicUsize, Ordering};

use art_abi::ClassStatus;
use backends::{Backend, RuntimeFrames, Stub};
use frontend_dex::dex::{ClassDefIdx, DexError, DexFile, MethodIdx};
use frontend_dex::edit;
use frontend_dex::link::HierarchyError;
use oat_writer::{
    BootImage, CalleeSave, ClassInput, DexInput, LinkError, LinkedOat, MethodInput, Target,
};

pub use self::options::{Filter, Options};
pub use self::report::{Report, Stage, Timings};
pub use self::unit::Unit;
pub use self::worker::{MethodError, Watch, Worker};

/// With fewer classes than this, waking other threads costs more than they save.
const PARALLEL_CLASSES: usize = 4;

/// Why a dex file could not be compiled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The options name no backend that exists.
    #[error(transparent)]
    Backend(#[from] backends::Error),
    /// The boot image is not whole.
    #[error("the boot image lacks {0}; copy it from the device again")]
    IncompleteImage(&'static str),
    /// A dex file of the boot class path cannot be read.
    #[error("the boot image's OAT file holds a damaged dex file")]
    BootDex(#[source] DexError),
    /// The classes inherit in a cycle, or past a limit.
    #[error(transparent)]
    Hierarchy(#[from] HierarchyError),
    /// The output would not fit its format.
    #[error(transparent)]
    Link(#[from] LinkError),
}

/// The small core library that stands in for a device's boot image. It serves every processor.
pub fn built_in_image() -> BootImage {
    BootImage::from_bytes("the built-in core library", core_library::IMAGE, core_library::OAT)
        .expect("the built-in image is sound")
}

/// Compiles dex files against one boot image, whose processor it does not check.
pub struct Compiler<'i> {
    image: &'i BootImage,
    boot: Vec<DexFile<'i>>,
    backend: Backend,
    options: Options,
}

/// The code of one dex file, ready to link.
pub struct CompiledDex<'d> {
    /// What was done.
    pub report: Report,
    /// Each class's status and methods, in the order of their definitions.
    pub classes: Vec<ClassInput<Stub>>,
    dex: edit::Edited<'d>,
    backend: Backend,
    target: Target,
}

impl<'i> Compiler<'i> {
    /// Prepares to compile.
    pub fn new(image: &'i BootImage, options: Options) -> Result<Self, Error> {
        let frame = |kind| {
            image.callee_save_method(kind).ok_or(Error::IncompleteImage("the runtime's methods"))
        };
        let frames = RuntimeFrames {
            save_all: frame(CalleeSave::All)?,
            refs_and_args: frame(CalleeSave::RefsAndArgs)?,
        };
        let mut backend = Backend::new(options.isa, &options.cpu_features, frames)?;
        backend.machine.handles_faults = options.implicit_checks;
        let backend = Backend { check: options.check, source_map: options.source_map, ..backend };
        let boot = image.dex_files().map(|dex| DexFile::parse_trusted(dex.bytes));
        Ok(Self {
            image,
            boot: boot.collect::<Result<_, _>>().map_err(Error::BootDex)?,
            backend,
            options,
        })
    }

    /// The backend that the options chose.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// Compiles a dex file on the current thread pool. `progress` hears of each class done.
    pub fn compile<'d>(
        &self,
        dex: &DexFile<'d>,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<CompiledDex<'d>, Error> {
        self.compile_some(dex, &|_| true, progress)
    }

    /// Like [`Self::compile`], but gives code only to the `wanted` methods.
    pub fn compile_some<'d>(
        &self,
        dex: &DexFile<'d>,
        wanted: &(dyn Fn(MethodIdx) -> bool + Sync),
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<CompiledDex<'d>, Error> {
        let (report, classes, edits) = self.with_unit(dex, |unit| {
            let (count, next) = (dex.class_def_count() as usize, AtomicUsize::new(0));
            let work = || {
                let mut worker = unit.worker();
                let claim =
                    || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&def| def < count);
                let compile = |def: usize| {
                    let class = worker.compile_class(ClassDefIdx(def as _), wanted);
                    progress(1);
                    (def, class)
                };
                let classes: Vec<_> = std::iter::from_fn(claim).map(compile).collect();
                (classes, worker.finish())
            };
            let shares =
                if count < PARALLEL_CLASSES { vec![work()] } else { rayon::broadcast(|_| work()) };

            let mut report = Report { timings: unit.timings, ..Report::default() };
            let mut outcomes = Vec::with_capacity(count);
            for (share, timings) in shares {
                outcomes.extend(share);
                report.timings += timings;
            }
            outcomes.sort_unstable_by_key(|&(def, _)| def);
            let (mut classes, mut edits) = (Vec::with_capacity(count), Vec::new());
            for ((_, mut class), status) in outcomes.into_iter().zip(unit.statuses()) {
                if status == ClassStatus::Error {
                    class.reject();
                }
                report += class.report;
                edits.extend(class.edits);
                classes.push(ClassInput { status, methods: class.methods });
            }
            (report, classes, edits)
        })?;
        let target = Target { isa: self.options.isa, ..self.image.target() };
        let target = if self.options.implicit_checks { target.stamped() } else { target };
        let dex = edit::apply(dex, &edits);
        Ok(CompiledDex { report, classes, dex, backend: self.backend, target })
    }
}

impl CompiledDex<'_> {
    /// Makes the OAT file for a device that will load the dex file from `location`.
    pub fn link<'a>(
        &'a self,
        location: &'a str,
        location_checksum: u32,
    ) -> Result<LinkedOat<'a>, Error> {
        Ok(oat_writer::link(
            self.target,
            &[self.input(location, location_checksum)],
            &self.backend,
        )?)
    }

    /// Its part of an OAT file that holds several dex files.
    pub fn input<'a>(&'a self, location: &'a str, location_checksum: u32) -> DexInput<'a, Stub> {
        DexInput {
            location,
            location_checksum,
            pieces: self.dex.pieces().into(),
            classes: &self.classes,
        }
    }
}

/// The methods of one class, and what compiling them has left to do.
#[derive(Default)]
struct ClassOutcome {
    methods: Vec<MethodInput<Stub>>,
    edits: Vec<(frontend_dex::link::MethodId, edit::Edit)>,
    report: Report,
}

impl ClassOutcome {
    /// Drops the code of a class that must never run.
    fn reject(&mut self) {
        self.methods.fill_with(|| MethodInput::NoCode("the class fails verification".into()));
        self.edits.clear();
        self.report = Report { rejected_classes: 1, ..Report::default() };
    }
}
