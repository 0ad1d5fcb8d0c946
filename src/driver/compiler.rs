//! The compiler's entry points for apps.

use backends::{Backend, RuntimeFrames, StubTable};
use frontend_dex::dex::{DexFile, MethodIdx, StringIdx};
use frontend_dex::edit;
use frontend_dex::link::{DexId, World};
use oat_writer::{BootImage, CalleeSave, Target, Version};

use super::{CompiledDex, Error, Options, Unit};

/// The stock compiler's code of OAT 007 crashes if it is what finds a stack overflow, unless
/// its caller is the same method. With this much room left to it, our checks find it first.
const STOCK_007_STACK_MARGIN: u32 = 4096;

/// Hears of each further number of classes that are done, from any thread.
pub type Progress<'p> = &'p (dyn Fn(usize) + Sync);

/// Says which methods of a dex file get code.
pub type Wanted<'w> = &'w (dyn Fn(MethodIdx) -> bool + Sync);

/// The small core library that stands in for a device's boot image. It serves every processor.
pub fn built_in_image() -> BootImage {
    BootImage::from_bytes("the built-in core library", core_library::IMAGE, core_library::OAT)
        .expect("the built-in image is sound")
}

/// Compiles dex files against one boot image, whose processor it does not check.
pub struct Compiler<'i> {
    pub(super) image: &'i BootImage,
    pub(super) boot: Vec<DexFile<'i>>,
    class_path: Vec<DexFile<'i>>,
    stubs: StubTable,
    pub(super) options: Options,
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
        if image.target().version == Version::V007 && !image.is_recompiled() {
            backend.machine.stack_margin = STOCK_007_STACK_MARGIN;
        }
        let boot = image.dex_files().map(|dex| DexFile::parse_trusted(dex.bytes));
        let boot: Vec<_> = boot.collect::<Result<_, _>>().map_err(Error::BootDex)?;
        if options.passes.has(ir::Pass::Intrinsics) {
            backend.natives = super::natives::find(image, &boot);
            backend.machine.text_classes =
                boot.first().and_then(|it| super::builders::find(image, it));
        }
        let backend = Backend {
            check: options.check,
            source_map: options.source_map,
            outlines: options.passes.has(ir::Pass::Outline),
            splits: options.passes.has(ir::Pass::SplitRanges),
            ..backend
        };
        Ok(Self { image, boot, class_path: Vec::new(), stubs: StubTable::new(backend), options })
    }

    /// The boot image that it compiles against.
    pub fn image(&self) -> &'i BootImage {
        self.image
    }

    /// The backend that the options chose.
    pub fn backend(&self) -> &Backend {
        self.stubs.backend()
    }

    /// The shared routines of the apps that it compiles, for the linker.
    pub fn stubs(&self) -> &StubTable {
        &self.stubs
    }

    /// What ties the files that it compiles to their system.
    pub fn target(&self) -> Target {
        let target = Target { isa: self.options.isa, ..self.image.target() };
        if self.options.implicit_checks { target.stamped() } else { target }
    }

    /// Links what is compiled against libraries that its class loader will search first. The code
    /// is right only with these very files, since it holds the layout of their classes.
    #[must_use]
    pub fn with_class_path(self, libraries: &[DexFile<'i>]) -> Self {
        Self { class_path: libraries.to_vec(), ..self }
    }

    /// Compiles a dex file on the current thread pool.
    pub fn compile<'d>(
        &self,
        dex: &DexFile<'d>,
        progress: Progress<'_>,
    ) -> Result<CompiledDex<'d>, Error> {
        self.compile_current(&self.world_for(dex)?, dex, &|_| true, progress)
    }

    /// Compiles dex files that one class loader will search in this order, so that they see each
    /// other.
    pub fn compile_together<'d>(
        &self,
        files: &[DexFile<'d>],
        progress: Progress<'_>,
    ) -> Result<Vec<CompiledDex<'d>>, Error> {
        let mut world = World::with_class_path(&self.boot, &[&self.class_path, files].concat())?;
        let ids = world.dex_ids().skip(self.boot.len() + self.class_path.len());
        let compile = |(id, dex)| {
            world.set_current(id);
            self.compile_current(&world, dex, &|_| true, progress)
        };
        ids.zip(files).map(compile).collect()
    }

    /// For inspection: gives code only to the `wanted` methods, and compiles a
    /// [boot file](Self::boot_file) as part of the boot class path.
    pub fn compile_some<'d>(
        &self,
        dex: &DexFile<'d>,
        wanted: Wanted<'_>,
        progress: Progress<'_>,
    ) -> Result<CompiledDex<'d>, Error> {
        self.compile_current(&self.world_to_inspect(dex)?, dex, wanted, progress)
    }

    /// For inspection: links a dex file's classes, for `work` to compile any of their methods. A
    /// [boot file](Self::boot_file) is linked as part of the boot class path.
    pub fn with_unit<T>(
        &self,
        dex: &DexFile<'_>,
        work: impl FnOnce(&Unit<'_>) -> T,
    ) -> Result<T, Error> {
        Unit::with(self, &self.world_to_inspect(dex)?, work)
    }

    /// The location of the boot class path's file that `dex` is a copy of, if it is one. As an app
    /// it gets no code, since the boot classes hide all of its own.
    pub fn boot_file(&self, dex: &DexFile<'_>) -> Option<&'i str> {
        Some(self.image.dex_files().nth(self.boot_position(dex)?)?.location)
    }

    fn boot_position(&self, dex: &DexFile<'_>) -> Option<usize> {
        self.boot.iter().position(|boot| has_same_indices(boot, dex))
    }

    /// The classes that an app's dex file sees, with that file current. It comes after the class
    /// path, unless it is on it.
    pub fn world_for<'w>(&'w self, dex: &DexFile<'w>) -> Result<World<'w>, Error> {
        let mut class_path: Vec<DexFile<'w>> = self.class_path.clone();
        let listed = class_path.iter().position(|library| library.bytes() == dex.bytes());
        let position = listed.unwrap_or_else(|| {
            class_path.push(*dex);
            class_path.len() - 1
        });
        let mut world = World::with_class_path(&self.boot, &class_path)?;
        world.set_current(DexId((self.boot.len() + position) as u8));
        Ok(world)
    }

    fn world_to_inspect<'w>(&'w self, dex: &DexFile<'w>) -> Result<World<'w>, Error> {
        let Some(position) = self.boot_position(dex) else { return self.world_for(dex) };
        let mut boot: Vec<DexFile<'w>> = self.boot.clone();
        boot[position] = *dex;
        let mut world = World::with_class_path(&boot, &[])?;
        world.set_current(DexId(position as u8));
        Ok(world)
    }

    /// The stubs for the world's current file. Boot code of ours calls none of the stock
    /// compiler's, and so needs no margin on its stack.
    pub(super) fn stubs_for(&self, world: &World<'_>) -> StubTable {
        let mut backend = *self.backend();
        if world.is_boot_file(world.current()) {
            backend.machine.stack_margin = 0;
        }
        self.stubs.with_backend(backend)
    }

    /// Compiles the world's current file, which is `dex`.
    pub(super) fn compile_current<'d>(
        &self,
        world: &World<'_>,
        dex: &DexFile<'d>,
        wanted: Wanted<'_>,
        progress: Progress<'_>,
    ) -> Result<CompiledDex<'d>, Error> {
        let outcome = Unit::with(self, world, |unit| unit.compile(wanted, progress))?;
        Ok(CompiledDex {
            report: outcome.report,
            classes: outcome.classes,
            dex: edit::apply(dex, &outcome.edits),
            stubs: self.stubs_for(world),
            target: self.target(),
        })
    }
}

/// Whether two files number their strings, types and classes alike. Their bytes may still differ,
/// since a compiler edits the copy that it embeds.
fn has_same_indices(a: &DexFile<'_>, b: &DexFile<'_>) -> bool {
    let counts = |dex: &DexFile<'_>| {
        [dex.string_count(), dex.type_count(), dex.method_count(), dex.class_def_count()]
    };
    counts(a) == counts(b)
        && a.class_defs().all(|def| a.class_def_type(def) == b.class_def_type(def))
        && (0..a.string_count()).map(StringIdx).all(|index| a.string(index) == b.string(index))
}
