//! `oatmill dex2oat`, which takes the command line of Android 4.4's own compiler.

use std::env;
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::Seek;
use std::num::NonZeroUsize;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, bail, ensure};
use clap::{ArgGroup, Parser, ValueEnum};
use oat_writer::{BootImage, FileBytes, LinkedOat};
use oatmill::{Compiler, Filter, Isa, Options, Report, Stage};

use super::compile::warn_of_missing_code;
use super::options::{protect_inputs, use_threads};
use super::terminal;

/// Names the stock compiler, which makes boot images.
const STOCK_VARIABLE: &str = "OATMILL_STOCK_DEX2OAT";

/// Compile with the command line of Android 4.4's dex2oat; a link named dex2oat does the same
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub words: Vec<OsString>,
}

/// Compile with the command line of Android 4.4's dex2oat
#[derive(Parser)]
#[command(name = "dex2oat", no_binary_name = true, args_override_self = true)]
#[command(group = ArgGroup::new("input").required(true), group = ArgGroup::new("output").required(true))]
#[command(
    after_help = "A boot image job (--image=) goes to the stock dex2oat that OATMILL_STOCK_DEX2OAT names.

Example:
  oatmill dex2oat --dex-file=app.apk --dex-location=/system/app/App.apk --oat-file=App.odex --boot-image=boot.art"
)]
struct Flags {
    /// A dex, jar or apk file, of which only classes.dex is read; may be repeated
    #[arg(long, value_name = "FILE", group = "input")]
    dex_file: Vec<PathBuf>,
    /// The path on the device of each --dex-file [default: its own]
    #[arg(long, value_name = "PATH", conflicts_with = "zip_fd")]
    dex_location: Vec<String>,
    /// An open archive to read instead
    #[arg(long, value_name = "N", group = "input", requires = "zip_location", value_parser = descriptor)]
    zip_fd: Option<RawFd>,
    /// That archive's path on the device
    #[arg(long, value_name = "PATH", conflicts_with = "dex_file")]
    zip_location: Option<String>,
    /// The OAT file to make
    #[arg(long, value_name = "FILE", group = "output")]
    oat_file: Option<PathBuf>,
    /// An open file to write instead
    #[arg(long, value_name = "N", group = "output", value_parser = descriptor)]
    oat_fd: Option<RawFd>,
    /// What messages call that file
    #[arg(long, value_name = "PATH")]
    oat_location: Option<String>,
    /// A second copy of the OAT file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["oat_fd", "host"])]
    oat_symbols: Option<PathBuf>,
    /// The boot.art to compile against [default: framework/boot.art in the system directory, or
    /// else its copy in $ANDROID_DATA/dalvik-cache]
    #[arg(long, value_name = "FILE")]
    boot_image: Option<PathBuf>,
    /// Makes PREFIX/system the system directory
    #[arg(long, value_name = "PREFIX", env = "ANDROID_PRODUCT_OUT")]
    host_prefix: Option<OsString>,
    /// The system directory otherwise
    #[arg(long, value_name = "DIR", env = "ANDROID_ROOT", default_value = "/system")]
    android_root: PathBuf,
    /// arm or x86 [default: the boot image's]
    #[arg(long, value_name = "ISA", value_parser = instruction_set)]
    instruction_set: Option<Isa>,
    /// Only a Quick runtime can run our code
    #[arg(long, value_name = "NAME", value_parser = ["Quick"])]
    compiler_backend: Option<String>,
    /// An option for the runtime; all but -compiler-filter:FILTER are ignored
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    runtime_arg: Vec<String>,
    /// The number of threads [default: all cores]
    #[arg(short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print the time that each stage took
    #[arg(long)]
    dump_timing: bool,
    /// Ignored, as are --watch-dog, --no-watch-dog, --bitcode and --base
    #[arg(long)]
    host: bool,
    #[arg(long, alias = "no-watch-dog", hide = true)]
    watch_dog: bool,
    #[arg(long, alias = "base", hide = true)]
    bitcode: Option<OsString>,
}

fn descriptor(text: &str) -> anyhow::Result<RawFd> {
    Ok(text.parse::<u32>()?.try_into()?)
}

fn instruction_set(name: &str) -> anyhow::Result<Isa> {
    match name {
        "arm" => Ok(Isa::Thumb2),
        "x86" => Ok(Isa::X86),
        _ => bail!("oatmill has backends for arm and x86 only"),
    }
}

/// Opens a copy of a descriptor that the caller left open for us.
fn inherited(fd: RawFd) -> anyhow::Result<File> {
    // SAFETY: The number is not negative, and is only duplicated, which fails if it is not open.
    let borrowed = unsafe { BorrowedFd::borrow_raw(fd) };
    Ok(borrowed
        .try_clone_to_owned()
        .with_context(|| format!("cannot use file descriptor {fd}"))?
        .into())
}

impl Args {
    /// The arguments of this process, if it was started under dex2oat's name.
    pub fn of_link() -> Option<Self> {
        let mut words = env::args_os();
        let is_link = Path::new(&words.next()?).file_name()?.to_str()?.starts_with("dex2oat");
        is_link.then(|| Self { words: words.collect() })
    }

    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--image=")) {
            return Err(self.hand_over());
        }
        match Flags::try_parse_from(&self.words) {
            Ok(flags) => flags.run().map(|()| ExitCode::SUCCESS),
            // dex2oat has one status for every failure.
            Err(usage) => {
                usage.print()?;
                Ok(if usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
            }
        }
    }

    /// Becomes the stock compiler, or says why not.
    fn hand_over(&self) -> anyhow::Error {
        let Some(stock) = env::var_os(STOCK_VARIABLE) else {
            return anyhow::anyhow!(
                "oatmill compiles apps, and cannot make a boot image (--image=); \
                 set {STOCK_VARIABLE} to the stock dex2oat, which will then get such jobs"
            );
        };
        // Without the variable, a path that leads back here cannot loop.
        let cause = Command::new(&stock).args(&self.words).env_remove(STOCK_VARIABLE).exec();
        anyhow::Error::new(cause).context(format!("cannot run {}", stock.display()))
    }
}

/// An input file.
struct Source {
    name: String,
    location: String,
    bytes: FileBytes,
}

impl Flags {
    fn run(&self) -> anyhow::Result<()> {
        // Each copy of a descriptor is closed before the next is made, and they come before our own
        // files, so that nothing takes the number of one that the caller did not open.
        let zip = self.zip_fd.map(inherited).transpose()?.map(FileBytes::from_file);
        let oat_file = self.oat_fd.map(inherited).transpose()?;
        let sources = self.sources(zip)?;
        use_threads(self.jobs)?;
        let image = BootImage::open(&self.image_path())?;
        image.require_isa(self.instruction_set.unwrap_or(image.isa()))?;
        let options = Options {
            isa: image.isa(),
            filter: self.filter(),
            timings: self.dump_timing,
            ..Options::default()
        };
        let compiler = Compiler::new(&image, options)?;

        let entries = sources.iter().map(|source| {
            Ok(oatmill::dex_files(&source.bytes)
                .with_context(|| source.name.clone())?
                .swap_remove(0))
        });
        let entries = entries.collect::<anyhow::Result<Vec<_>>>()?;
        let (mut compiled, mut total) = (Vec::new(), Report::default());
        for (source, entry) in sources.iter().zip(&entries) {
            let compile = || {
                let dex = entry.parse()?;
                frontend_dex::compat::check(&dex)?;
                anyhow::Ok(compiler.compile(&dex, &|_| ())?)
            };
            let mut code = compile().with_context(|| source.name.clone())?;
            warn_of_missing_code(&code.report, &source.name);
            total += std::mem::take(&mut code.report);
            compiled.push(code);
        }
        let parts = compiled.iter().zip(&sources).zip(&entries);
        let inputs = parts
            .map(|((code, source), entry)| code.input(&source.location, entry.location_checksum));
        total.timings.measure(Stage::Write, || {
            self.save(
                &oat_writer::link(image.target(), &Vec::from_iter(inputs), compiler.backend())?,
                oat_file,
            )
        })?;
        for (stage, name) in Stage::ALL.into_iter().filter(|_| self.dump_timing) {
            terminal::report(format_args!(
                "{name:>10} {:9.1} ms",
                1e3 * total.timings[stage].as_secs_f64()
            ));
        }
        Ok(())
    }

    fn sources(&self, zip: Option<std::io::Result<FileBytes>>) -> anyhow::Result<Vec<Source>> {
        if let Some((bytes, location)) = zip.zip(self.zip_location.clone()) {
            let bytes = bytes.with_context(|| format!("cannot read {location}"))?;
            return Ok(vec![Source { name: location.clone(), location, bytes }]);
        }
        let counts = [0, self.dex_file.len()];
        ensure!(
            counts.contains(&self.dex_location.len()),
            "each --dex-file needs its own --dex-location"
        );
        let mut sources = Vec::new();
        for (index, path) in self.dex_file.iter().enumerate() {
            let name = path.display().to_string();
            if !path.exists() && self.dex_file.len() > 1 {
                log::warn!("skipping {name}, which does not exist");
                continue;
            }
            let bytes = FileBytes::open(path).with_context(|| format!("cannot read {name}"))?;
            let location = self.dex_location.get(index).unwrap_or(&name).clone();
            sources.push(Source { name, location, bytes });
        }
        ensure!(!sources.is_empty(), "none of the dex files exists");
        Ok(sources)
    }

    /// As the runtime does, this turns to the cache if the image is not where it should be.
    fn image_path(&self) -> PathBuf {
        let mut system = self.android_root.clone().into_os_string();
        if let Some(prefix) = &self.host_prefix {
            system = OsString::from_iter([prefix.as_os_str(), "/system".as_ref()]);
        }
        let path = self
            .boot_image
            .clone()
            .unwrap_or_else(|| Path::new(&system).join("framework/boot.art"));
        let cache =
            Path::new(&env::var_os("ANDROID_DATA").unwrap_or("/data".into())).join("dalvik-cache");
        let name = path.to_string_lossy().trim_start_matches('/').replace('/', "@");
        let candidates = [path.clone(), cache.join(&name), cache.join(name + "@classes.dex")];
        candidates.into_iter().find(|candidate| candidate.exists()).unwrap_or(path)
    }

    /// The last filter named. The runtime only complains of one that it does not know.
    fn filter(&self) -> Filter {
        let names = self.runtime_arg.iter().filter_map(|arg| arg.strip_prefix("-compiler-filter:"));
        let mut known = names.filter_map(|name| {
            Filter::from_str(name, false)
                .inspect_err(|_| log::warn!("ignoring the unknown filter {name}"))
                .ok()
        });
        known.next_back().unwrap_or_default()
    }

    fn save(&self, oat: &LinkedOat<'_>, open: Option<File>) -> anyhow::Result<()> {
        if let Some(file) = open {
            let name = self.oat_location.as_deref().unwrap_or("the OAT file");
            return overwrite(file, oat).with_context(|| format!("cannot write {name}"));
        }
        for path in self.oat_symbols.iter().chain(&self.oat_file) {
            protect_inputs(path, &self.dex_file)?;
            let save = || {
                let file = oat.stage(path)?;
                file.set_permissions(Permissions::from_mode(0o644))?;
                file.commit()
            };
            save().with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

/// Replaces the contents of an open file, and leaves it empty if that fails.
fn overwrite(mut file: File, oat: &LinkedOat<'_>) -> std::io::Result<()> {
    if !file.metadata()?.is_file() {
        return oat.write_to(file);
    }
    file.set_len(0)?;
    file.rewind()?;
    oat.write_to(&file).or_else(|cause| file.set_len(0).and(Err(cause)))
}
