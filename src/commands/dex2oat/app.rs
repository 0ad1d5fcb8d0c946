//! Compiles an app as the flags ask.

use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::time::Instant;

use anyhow::{Context, ensure};
use frontend_dex::archive::{self, DexEntry};
use oat_writer::{BootImage, FileBytes, LinkedOat};
use oatmill::{Compiler, Options, Report, Stage};

use super::{Flags, device, settings};
use crate::commands::compile::{timing_lines, warn_of_missing_code};
use crate::commands::input::Input;
use crate::commands::options::{open_image, protect_inputs, use_threads};
use crate::commands::terminal;

/// An input file, and its path on the device.
struct Source {
    input: Input,
    location: String,
}

pub fn compile(flags: &Flags) -> anyhow::Result<()> {
    let start = Instant::now();
    // Each copy of a descriptor is closed before the next is made, and they come before our own
    // files, so that nothing takes the number of one that the caller did not open.
    let zip = flags.zip_fd.map(inherited).transpose()?.map(FileBytes::from_file);
    let oat_file = flags.oat_fd.map(inherited).transpose()?;
    let sources = sources(flags, zip)?;
    use_threads(Some(flags.jobs.unwrap_or_else(device::core_count)))?;
    let image_path = flags.image_path();
    let image = open_image(&image_path)?;
    let code = settings::read(&flags.system_directory(), flags.filter())?;
    for isa in flags.instruction_set.into_iter().chain([code.isa(&image)]) {
        image.require_isa(isa)?;
    }
    let debuggable = sources.iter().any(|source| code.is_debuggable(&source.input));
    let options = Options { debuggable, timings: flags.dump_timing, ..code.options(&image) };
    let compiler = Compiler::new(&image, options)?;

    let mut total = Report::default();
    let entries = total.timings.measure(Stage::Read, || main_dex_files(&sources))?;
    let files = sources
        .iter()
        .zip(&entries)
        .map(|(source, entry)| entry.parse_loadable().with_context(|| source.input.name.clone()));
    let files = total.timings.measure(Stage::Read, || files.collect::<anyhow::Result<Vec<_>>>())?;
    let mut compiled = compiler.compile_together(&files, &|_| ())?;
    for (source, code) in sources.iter().zip(&mut compiled) {
        warn_of_missing_code(&code.report, &source.input.name);
        total += std::mem::take(&mut code.report);
    }
    ensure!(
        !code.check || total.failures.is_empty(),
        "--check: methods were left to the interpreter"
    );

    let image_files = [BootImage::oat_path(&image_path), image_path];
    for path in flags.oat_symbols.iter().chain(&flags.oat_file) {
        protect_inputs(path, flags.dex_file.iter().chain(&image_files))?;
    }
    let parts = compiled.iter().zip(&sources).zip(&entries);
    let inputs = Vec::from_iter(
        parts.map(|((code, source), entry)| code.input(&source.location, entry.location_checksum)),
    );
    total.timings.measure(Stage::Write, || {
        save(flags, &oat_writer::link(compiler.target(), &inputs, compiler.stubs())?, oat_file)
    })?;
    let (location, seconds) = (&sources[0].location, start.elapsed().as_secs_f64());
    log::info!("compiled {} methods of {location} in {seconds:.3} s", total.methods);
    if flags.dump_timing {
        timing_lines(&total.timings).for_each(terminal::report);
    }
    // Exiting frees the methods sooner than one thread could.
    std::mem::forget(compiled);
    Ok(())
}

/// Opens a copy of a descriptor that the caller left open for us.
pub fn inherited(fd: RawFd) -> anyhow::Result<File> {
    // SAFETY: The number is not negative, and is only duplicated, which fails if it is not open.
    let borrowed = unsafe { BorrowedFd::borrow_raw(fd) };
    Ok(borrowed
        .try_clone_to_owned()
        .with_context(|| format!("cannot use file descriptor {fd}"))?
        .into())
}

fn sources(flags: &Flags, zip: Option<io::Result<FileBytes>>) -> anyhow::Result<Vec<Source>> {
    if let Some((bytes, location)) = zip.zip(flags.zip_location.clone()) {
        let bytes = bytes.with_context(|| format!("cannot read {location}"))?;
        return Ok(vec![Source { input: Input { name: location.clone(), bytes }, location }]);
    }
    ensure!(
        flags.dex_location.is_empty() || flags.dex_location.len() == flags.dex_file.len(),
        "each --dex-file needs its own --dex-location"
    );
    let mut sources = Vec::new();
    for (index, path) in flags.dex_file.iter().enumerate() {
        if !path.exists() && flags.dex_file.len() > 1 {
            log::warn!("skipping {}, which does not exist", path.display());
            continue;
        }
        let input = Input::open(path)?;
        let location = flags.dex_location.get(index).unwrap_or(&input.name).clone();
        sources.push(Source { input, location });
    }
    ensure!(!sources.is_empty(), "none of the dex files exists");
    Ok(sources)
}

fn main_dex_files(sources: &[Source]) -> anyhow::Result<Vec<DexEntry<'_>>> {
    let inputs = sources.iter().map(|source| &source.input);
    inputs
        .map(|input| archive::main_dex(&input.bytes).with_context(|| input.name.clone()))
        .collect()
}

fn save(flags: &Flags, oat: &LinkedOat<'_>, open: Option<File>) -> anyhow::Result<()> {
    if let Some(mut file) = open {
        let name = flags.oat_location.as_deref().unwrap_or("the OAT file");
        let written = empty(&mut file).and_then(|()| oat.write_to(&file));
        let cleaned = written.or_else(|cause| empty(&mut file).and(Err(cause)));
        return cleaned.with_context(|| format!("cannot write {name}"));
    }
    for path in flags.oat_symbols.iter().chain(&flags.oat_file) {
        let save = || {
            let file = oat.stage(path)?;
            file.set_permissions(Permissions::from_mode(0o644))?;
            file.commit()
        };
        save().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Discards an open file's contents, if it is a regular file.
pub fn empty(file: &mut File) -> io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_len(0)?;
        file.rewind()?;
    }
    Ok(())
}
