//! Compiles one APK or jar of a system to the `.odex` that the runtime looks for beside it.

use std::fs;
use std::path::Path;

use anyhow::{Context, ensure};
use frontend_dex::archive::{self, InputError};
use frontend_dex::manifest::Manifest;
use oatmill::{BootImage, Compiler, DexFile, Options};

use super::summary::{Compiled, Outcome};
use super::system::System;
use crate::commands::class_path::Library;
use crate::commands::compile::warn_of_missing_code;
use crate::commands::input::Input;
use crate::commands::options::CodeOptions;

/// What all of a system's apps are compiled with.
pub struct AppCompiler<'a> {
    pub system: &'a System,
    /// The new pair.
    pub image: &'a BootImage,
    pub code: &'a CodeOptions,
    pub output: &'a Path,
}

impl AppCompiler<'_> {
    /// `archive` is a path within the system directory.
    pub fn compile(&self, archive: &Path) -> Outcome {
        self.try_compile(archive).unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")))
    }

    fn try_compile(&self, archive: &Path) -> anyhow::Result<Outcome> {
        let (path, location) = (self.system.path(archive), System::location(archive)?);
        if self.image.dex_files().any(|dex| dex.location == location) {
            return Ok(Outcome::Skipped("it is on the boot class path"));
        }
        if path.is_symlink() {
            return Ok(Outcome::Skipped("it is a link, and the runtime loads what it leads to"));
        }
        let input = Input::open(&path)?;
        let entry = match archive::main_dex(&input.bytes) {
            Err(InputError::NoDex { .. }) => return Ok(Outcome::Skipped("it has no classes.dex")),
            entry => entry?,
        };
        let dex = entry.parse_loadable()?;
        if defines_object(&dex) {
            return Ok(Outcome::Skipped("it is Dalvik's core library"));
        }
        let twin = archive.with_extension("apk");
        ensure!(
            twin == archive || !self.system.archives.contains(&twin),
            "its .odex would have the same name as that of {}",
            twin.display()
        );

        let manifest = Manifest::of(&input.bytes).unwrap_or_else(|error| {
            log::warn!("{location} is linked against no library: {error}");
            None
        });
        let manifest = manifest.unwrap_or_default();
        let locations = self.library_locations(&manifest, &location);
        let libraries = locations.iter().filter_map(|location| self.open_library(location));
        let libraries = libraries.collect::<anyhow::Result<Vec<_>>>()?;
        let class_path = Vec::from_iter(libraries.iter().map(Library::dex));
        let debuggable = self.code.is_debuggable(&input);
        let options = Options { debuggable, ..self.code.options(self.image) };
        let compiler = Compiler::new(self.image, options)?.with_class_path(&class_path);
        let compiled = compiler.compile(&dex, &|_| ())?;
        warn_of_missing_code(&compiled.report, &location);
        ensure!(
            !self.code.check || compiled.report.failures.is_empty(),
            "--check: methods were left to the interpreter"
        );

        let oat = compiled.link(&location, entry.location_checksum)?;
        let odex = archive.with_extension("odex");
        let output = self.output.join(&odex);
        let save = || {
            output.parent().map_or(Ok(()), fs::create_dir_all)?;
            oat.stage(&output)?.commit()
        };
        save().with_context(|| format!("cannot write {}", output.display()))?;
        Ok(Outcome::Compiled(Compiled {
            path: odex.display().to_string(),
            location: location.clone(),
            libraries: locations,
            debuggable,
            methods: compiled.report.methods,
            code_bytes: oat.sizes.code,
            file_bytes: oat.sizes.file,
        }))
    }

    /// The files that the app's class loader will search before the app.
    fn library_locations(&self, manifest: &Manifest, app: &str) -> Vec<String> {
        let mut locations = Vec::new();
        for library in &manifest.libraries {
            match self.system.library(&library.name) {
                Some(location) if !locations.iter().any(|known| known == location) => {
                    locations.push(location.to_owned());
                }
                None if library.required => {
                    log::warn!("{app} needs the library {}, which is not declared", library.name);
                }
                _ => {}
            }
        }
        locations
    }

    /// `None` if the system directory has no code for it. Its classes are then found at run time.
    fn open_library(&self, location: &str) -> Option<anyhow::Result<Library>> {
        let library = Library::open(&self.system.file_at(location)?);
        let has_no_code =
            |error: &anyhow::Error| matches!(error.downcast_ref(), Some(InputError::NoDex { .. }));
        if library.as_ref().is_err_and(has_no_code) { None } else { Some(library) }
    }
}

fn defines_object(dex: &DexFile<'_>) -> bool {
    let object = dex.find_type(b"Ljava/lang/Object;");
    dex.class_defs().any(|def| Some(dex.class_def_type(def)) == object)
}
