//! Recompiling the boot class path. Each of its files in turn is the current one of a single world.

use backends::{StubId, StubTable};
use frontend_dex::dex::DexFile;
use frontend_dex::link::World;
use oat_writer::{BootImage, BootInput, BootPair, MethodDefinition, MethodInput};

use super::{CompiledDex, Compiler, Error, Filter, Progress, Report, Wanted};

/// One method in so many is enough to estimate the size of all.
const SAMPLE_STRIDE: u32 = 32;

/// The code of the boot class path, ready to link.
pub struct CompiledBoot<'i> {
    /// What was done, in all the files together.
    pub report: Report,
    image: &'i BootImage,
    files: Vec<CompiledDex<'i>>,
    stubs: StubTable,
}

impl<'i> Compiler<'i> {
    /// How many classes the boot class path defines, as a measure for progress.
    pub fn boot_class_count(&self) -> usize {
        self.boot.iter().map(|dex| dex.class_def_count() as usize).sum()
    }

    /// Compiles the image's own dex files on the current thread pool. The image must be the stock
    /// compiler's.
    pub fn compile_boot(&self, progress: Progress<'_>) -> Result<CompiledBoot<'i>, Error> {
        self.compile_boot_methods(&|_| true, progress)
    }

    /// The bytes of code in a sample of the boot methods. A sample gains less from outlining than
    /// the whole would, so compare this only with another compiler's for the same image.
    pub fn sample_boot_size(&self) -> Result<usize, Error> {
        let sample = self.compile_boot_methods(&|method| method.0 % SAMPLE_STRIDE == 0, &|_| ())?;
        let classes = sample.files.iter().flat_map(|file| &file.classes);
        let size = |method: &MethodInput<StubId>| match method {
            MethodInput::Compiled(code) => code.code_size(),
            _ => 0,
        };
        Ok(classes.flat_map(|class| &class.methods).map(size).sum())
    }

    fn compile_boot_methods(
        &self,
        wanted: Wanted<'_>,
        progress: Progress<'_>,
    ) -> Result<CompiledBoot<'i>, Error> {
        if self.image.is_recompiled() {
            return Err(Error::AlreadyRecompiled);
        }
        if self.options.implicit_checks {
            return Err(Error::NotForBoot(
                "have implicit checks: programs that do not preload their library run it too",
            ));
        }
        if self.options.filter == Filter::InterpretOnly {
            return Err(Error::NotForBoot("be interpret-only: the runtime needs some of it"));
        }
        // An app needs only the declarations of boot classes. Their bytecode must be validated.
        let boot = self.image.dex_files().map(|dex| DexFile::parse(dex.bytes));
        let boot = boot.collect::<Result<Vec<_>, _>>().map_err(Error::BootDex)?;
        if (0..boot.len()).any(|dex| self.image.dex_cache(dex).is_none()) {
            return Err(Error::IncompleteImage("the cache of one of its dex files"));
        }
        let mut world = World::with_class_path(&boot, &[])?;
        let (mut files, mut report) = (Vec::new(), Report::default());
        for (id, dex) in world.dex_ids().zip(&boot) {
            world.set_current(id);
            if !self.image.is_searched_in_order()
                && let Some(class) = world.current_classes().find(|class| world.is_hidden(class))
            {
                return Err(Error::AmbiguousBootClass(world.java_class(class.id).to_string()));
            }
            let mut compiled = self.compile_current(&world, dex, wanted, progress)?;
            require_proxy_constructor(&world, &compiled)?;
            report += std::mem::take(&mut compiled.report);
            files.push(compiled);
        }
        Ok(CompiledBoot { report, image: self.image, files, stubs: self.stubs_for(&world) })
    }
}

/// The runtime copies this constructor into each proxy class, where it could not be interpreted.
fn require_proxy_constructor(world: &World<'_>, compiled: &CompiledDex<'_>) -> Result<(), Error> {
    let proxy = world.find_class(world.current(), b"Ljava/lang/reflect/Proxy;");
    let proxy = proxy.filter(|&id| world.is_in_current_file(id)).and_then(|id| world.class(id));
    let Some(proxy) = proxy else { return Ok(()) };
    for (method, code) in proxy.methods.iter().zip(&compiled.classes[proxy.def.index()].methods) {
        let is_constructor = method.flags.is_constructor() && !method.flags.is_static();
        if is_constructor && matches!(code, MethodInput::NoCode(_)) {
            return Err(Error::NeedsCode("the constructor of java.lang.reflect.Proxy"));
        }
    }
    Ok(())
}

impl CompiledBoot<'_> {
    /// Makes the new pair, for a device that will have the OAT file at `oat_location`.
    pub fn link(&self, oat_location: &str) -> Result<BootPair<'_>, Error> {
        let inputs = (self.files.iter().zip(self.image.dex_files()))
            .map(|(compiled, dex)| compiled.input(dex.location, dex.location_checksum));
        let dex_files = &Vec::from_iter(inputs);
        let definitions = dex_files.iter().map(|dex| method_definitions(&dex.pieces.concat()));
        let definitions = definitions.collect::<Result<Vec<_>, _>>()?;
        let definition = &|dex: usize, method: u32| *definitions.get(dex)?.get(method as usize)?;
        let input = BootInput { image: self.image, oat_location, dex_files, definition };
        Ok(oat_writer::link_boot(&input, &self.stubs)?)
    }
}

/// By method index, where a dex file defines each method. The file must be the edited one, since
/// editing moves bytecode.
fn method_definitions(dex: &[u8]) -> Result<Vec<Option<MethodDefinition>>, Error> {
    let dex = DexFile::parse_trusted(dex).map_err(Error::BootDex)?;
    let mut definitions = vec![None; dex.method_count() as usize];
    for def in dex.class_defs() {
        for (position, method) in (0..).zip(dex.class_data(def).methods()) {
            let found = MethodDefinition { class: def.0, position, code_item: method.code_offset };
            // Of two definitions of a class, the runtime loads the first.
            definitions[method.method.index()].get_or_insert(found);
        }
    }
    Ok(definitions)
}
