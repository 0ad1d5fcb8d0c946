//! One dex file, linked against the boot image.

use art_abi::ClassStatus;
use frontend_dex::dex::{ClassDefIdx, DexFile, TypeIdx};
use frontend_dex::link::{DexId, World};
use frontend_dex::ssa::{Image, Program, Survey};
use frontend_dex::verify::{ClassVerdicts, Verifier};
use oat_writer::BootImage;

use super::report::Stopwatch;
use super::{Compiler, Error, Filter, Stage, Timings, Worker};

/// What the threads that compile one dex file share.
pub struct Unit<'u> {
    /// The file's classes, and the boot class path's.
    pub world: &'u World<'u>,
    pub(super) compiler: &'u Compiler<'u>,
    pub(super) verdicts: &'u ClassVerdicts<'u>,
    pub(super) timings: Timings,
    image: &'u ImageObjects<'u>,
    survey: &'u Survey,
}

struct ImageObjects<'i>(&'i BootImage);

impl Image for ImageObjects<'_> {
    fn class(&self, dex: DexId, ty: TypeIdx) -> Option<(u32, bool)> {
        self.0.class(dex.index(), ty.0).map(|class| (class.address, class.initialized))
    }

    fn method(&self, class: u32, is_direct: bool, position: u32) -> Option<u32> {
        if is_direct {
            self.0.direct_method(class, position)
        } else {
            self.0.virtual_method(class, position)
        }
    }
}

impl Compiler<'_> {
    /// Links a dex file's classes, for `work` to compile any of their methods.
    pub fn with_unit<T>(
        &self,
        dex: &DexFile<'_>,
        work: impl FnOnce(&Unit<'_>) -> T,
    ) -> Result<T, Error> {
        let mut stopwatch = Stopwatch::new(self.options.timings);
        let world = World::new(&self.boot, *dex);
        world.link_app()?;
        let survey = Survey::new(&world);
        let survey =
            if self.options.filter == Filter::Space { survey.without_heat() } else { survey };
        let boot_status =
            |dex: DexId, def: ClassDefIdx| self.image.class_status(dex.index(), def.0);
        let (verdicts, image) =
            (ClassVerdicts::new(&world, &boot_status), ImageObjects(self.image));
        Program::new(&world, &image, &survey, &verdicts)
            .ok_or(Error::IncompleteImage("java.lang.Object"))?;
        stopwatch.lap(Stage::Link);
        let (world, verdicts, image, survey) = (&world, &verdicts, &image, &survey);
        Ok(work(&Unit {
            world,
            compiler: self,
            verdicts,
            timings: stopwatch.timings,
            image,
            survey,
        }))
    }
}

impl<'u> Unit<'u> {
    /// What one thread needs to compile methods.
    pub fn worker(&'u self) -> Worker<'u> {
        Worker::new(self)
    }

    pub(super) fn program(&self) -> Program<'u> {
        Program::new(self.world, self.image, self.survey, self.verdicts)
            .expect("`with_unit` has tried it")
    }

    /// The status of each class, which is quick once all have been compiled.
    pub(super) fn statuses(&self) -> impl Iterator<Item = ClassStatus> {
        let (app, mut verifier) = (self.world.app(), Verifier::new());
        let classes =
            self.world.dex(app).class_defs().map(move |def| self.world.definition(app, def));
        classes.map(move |class| self.verdicts.status(class, &mut verifier))
    }
}
