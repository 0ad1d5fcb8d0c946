//! One dex file, linked against the boot image.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use art_abi::ClassStatus;
use backends::{StubId, StubTable};
use frontend_dex::dex::{ClassDefIdx, StringIdx, TypeIdx};
use frontend_dex::edit::Edit;
use frontend_dex::link::{Class, DexId, MethodId, World};
use frontend_dex::ssa::{ClassPath, Image, Program, Survey};
use frontend_dex::verify::{ClassVerdicts, Verifier};
use oat_writer::{BootImage, ClassInput, MethodInput};

use super::class::ClassOutcome;
use super::outlining::Batch;
use super::report::Stopwatch;
use super::{Compiler, Error, Filter, Progress, Report, Stage, Timings, Wanted, Worker, outlining};

/// With fewer classes than this, waking other threads costs more than they save.
const PARALLEL_CLASSES: u32 = 4;
/// With more code units than this, a method may need megabytes.
const LARGE_METHOD: usize = 2048;
/// After so many classes, the pages of the boot image are given back.
const CLASSES_PER_RELEASE: u32 = 256;
/// The same for the last so many, when a compile takes the most memory.
const LAST_CLASSES_PER_RELEASE: u32 = 32;

/// What the threads that compile one dex file share.
pub struct Unit<'u> {
    /// The classes of the file, which is the current one, and of all that it sees.
    pub world: &'u World<'u>,
    pub(super) compiler: &'u Compiler<'u>,
    pub(super) stubs: StubTable,
    pub(super) verdicts: &'u ClassVerdicts<'u>,
    timings: Timings,
    image: &'u ImageObjects<'u>,
    survey: &'u Survey,
}

struct ImageObjects<'i> {
    image: &'i BootImage,
    has_stock_code: bool,
}

impl Image for ImageObjects<'_> {
    fn class(&self, dex: DexId, ty: TypeIdx) -> Option<(u32, bool)> {
        self.image.class(dex.index(), ty.0).map(|class| (class.address, class.initialized))
    }

    fn string(&self, dex: DexId, string: StringIdx) -> Option<u32> {
        self.image.interned_string(dex.index(), string.0)
    }

    fn has_stock_code(&self) -> bool {
        self.has_stock_code
    }

    fn method(&self, class: u32, is_direct: bool, position: u32) -> Option<u32> {
        if is_direct {
            self.image.direct_method(class, position)
        } else {
            self.image.virtual_method(class, position)
        }
    }
}

/// What was made of a dex file's classes.
pub(super) struct UnitOutcome {
    pub classes: Vec<ClassInput<StubId>>,
    /// What the embedded copy of the file needs.
    pub edits: Vec<(MethodId, Edit)>,
    pub report: Report,
}

/// What one thread has compiled.
struct Share {
    classes: Vec<ClassOutcome>,
    batches: Vec<Batch>,
    timings: Timings,
}

impl<'u> Unit<'u> {
    /// Links the classes of the world's current file, for `work` to compile.
    pub(super) fn with<T>(
        compiler: &Compiler<'_>,
        world: &World<'_>,
        work: impl FnOnce(&Unit<'_>) -> T,
    ) -> Result<T, Error> {
        let mut stopwatch = Stopwatch::new(compiler.options.timings);
        world.link_current()?;
        compiler.image.release_pages();
        let survey = Survey::new(world);
        let survey = &match &compiler.options.profile {
            Some(profile) => survey.with_profile(profile, world.dex(world.current())),
            None if compiler.options.filter == Filter::Space => survey.without_heat(),
            None => survey,
        };
        let boot_status =
            |dex: DexId, def: ClassDefIdx| compiler.image.class_status(dex.index(), def.0);
        let verdicts = &ClassVerdicts::new(world, &boot_status);
        let image = &ImageObjects {
            image: compiler.image,
            has_stock_code: !compiler.image.is_recompiled() && !world.is_boot_file(world.current()),
        };
        Program::new(world, image, survey, ClassPath::Open)
            .ok_or(Error::IncompleteImage("java.lang.Object"))?;
        stopwatch.lap(Stage::Link);
        Ok(work(&Unit {
            world,
            compiler,
            stubs: compiler.stubs_for(world),
            verdicts,
            timings: stopwatch.timings,
            image,
            survey,
        }))
    }

    /// What one thread needs to compile methods.
    pub fn worker(&'u self) -> Worker<'u> {
        Worker::new(self)
    }

    pub(super) fn program(&self) -> Program<'u> {
        let class_path =
            if self.compiler.options.closed_world { ClassPath::Closed } else { ClassPath::Open };
        Program::new(self.world, self.image, self.survey, class_path)
            .expect("`Unit::with` has tried it")
    }

    /// Compiles every class on the current thread pool. Threads take classes from a shared counter,
    /// and the results are put back in order, so nothing depends on who took which.
    ///
    /// A thread keeps the memory that its largest method has needed. So the first one takes all the
    /// classes with a large method, or else a small file could need that much for every thread.
    /// It frees that memory before the finished methods pile up.
    pub(super) fn compile(&'u self, wanted: Wanted<'_>, progress: Progress<'_>) -> UnitOutcome {
        let (count, next) =
            (self.world.dex(self.world.current()).class_def_count(), AtomicU32::new(0));
        let large = Vec::from_iter((0..count).filter(|&def| self.has_large_method(def)));
        let work = |is_first: bool| {
            let (mut worker, mut classes) = (self.worker(), Vec::new());
            let mut compile = |worker: &mut Worker<'u>, def| {
                classes.push(worker.compile_class(ClassDefIdx(def), wanted));
                progress(1);
                let is_late = count - def <= CLASSES_PER_RELEASE;
                let period = if is_late { LAST_CLASSES_PER_RELEASE } else { CLASSES_PER_RELEASE };
                if (def + 1).is_multiple_of(period) {
                    self.compiler.image.release_pages();
                }
            };
            if is_first && !large.is_empty() {
                large.iter().for_each(|&def| compile(&mut worker, def));
                worker.start_afresh();
            }
            let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for def in claimed.take_while(|&def| def < count) {
                if large.binary_search(&def).is_err() {
                    compile(&mut worker, def);
                }
            }
            let (batches, timings) = worker.finish();
            Share { classes, batches, timings }
        };
        let shares = if count < PARALLEL_CLASSES {
            vec![work(true)]
        } else {
            rayon::broadcast(|thread| work(thread.index() == 0))
        };

        self.compiler.image.release_pages();

        let mut report = Report { timings: self.timings, ..Report::default() };
        let (mut outcomes, mut batches) = (Vec::with_capacity(count as usize), Vec::new());
        for share in shares {
            outcomes.extend(share.classes);
            batches.extend(share.batches);
            report.timings += share.timings;
        }
        outcomes.sort_unstable_by_key(|outcome| outcome.def);
        let shared = Mutex::new(&mut outcomes);
        let mut stopwatch = Stopwatch::new(self.compiler.options.timings);
        outlining::finish(batches, &self.stubs, |method, code| {
            let mut outcomes = shared.lock().expect("storing does not panic");
            outcomes[method.class.index()].methods[method.position as usize] =
                MethodInput::Compiled(code);
        });
        stopwatch.lap(Stage::Outline);
        report.timings += stopwatch.timings;

        let (mut classes, mut edits) = (Vec::with_capacity(outcomes.len()), Vec::new());
        let mut verifier = Verifier::new();
        for (mut outcome, class) in outcomes.into_iter().zip(self.world.current_classes()) {
            let status = self.status(class, &mut verifier);
            report +=
                if status == ClassStatus::Error { outcome.reject() } else { outcome.accept() };
            edits.extend(outcome.edits);
            classes.push(ClassInput { status, methods: outcome.methods });
        }
        UnitOutcome { classes, edits, report }
    }

    fn has_large_method(&self, def: u32) -> bool {
        let class = self.world.definition(self.world.current(), ClassDefIdx(def));
        let mut bodies = class.methods.iter().filter_map(|method| self.world.code(method));
        bodies.any(|code| code.units.len() > LARGE_METHOD)
    }

    /// The status for a class's record. A boot class keeps the one that its image was made with.
    fn status(&self, class: &Class, verifier: &mut Verifier) -> ClassStatus {
        if self.world.is_boot(class.id) {
            return self.compiler.image.class_status(class.dex.index(), class.def.0);
        }
        self.verdicts.status(class, verifier)
    }
}
