//! Options that mean the same in every command that takes them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PathBufValueParser, TypedValueParser};
use frontend_dex::manifest::Manifest;
use frontend_dex::profile::Profile;
use oat_writer::{BootImage, FileBytes, ImageError};
use oatmill::{Filter, Isa, Options, Pass, Passes};

use super::input::Input;

/// More threads than this only cost memory.
const MAX_THREADS: usize = 256;

/// `--boot-image`
#[derive(clap::Args)]
pub struct BootImageOption {
    /// The device's boot.art, with its boot.oat beside it [default: a built-in core library]
    #[arg(long, value_name = "FILE")]
    pub boot_image: Option<PathBuf>,
}

impl BootImageOption {
    /// Opens the image, if the user named one.
    pub fn open(&self) -> Result<Option<BootImage>, ImageError> {
        self.boot_image.as_deref().map(open_image).transpose()
    }

    /// The image and its OAT file, if the user named one.
    pub fn files(&self) -> Vec<PathBuf> {
        self.boot_image.iter().flat_map(|path| [path.clone(), BootImage::oat_path(path)]).collect()
    }
}

/// Opens a boot image, and logs what it is.
pub fn open_image(path: &Path) -> Result<BootImage, ImageError> {
    let image = BootImage::open(path)?;
    let class_path = Vec::from_iter(image.dex_files().map(|dex| dex.location)).join(":");
    log::debug!(
        "{} is for {}, with the class path {class_path}",
        path.display(),
        image.isa().name()
    );
    Ok(image)
}

/// `--method`
#[derive(clap::Args)]
pub struct MethodOption {
    /// Only the methods whose Java name contains PATTERN, such as Main.main
    #[arg(long, value_name = "PATTERN")]
    pub method: Option<String>,
}

impl MethodOption {
    /// Whether a method such as `void Main.main(java.lang.String[])` is wanted. The name is built
    /// only if there is a pattern.
    pub fn matches(&self, java_name: impl FnOnce() -> String) -> bool {
        self.method.as_deref().is_none_or(|pattern| java_name().contains(pattern))
    }

    /// Fails if there is a pattern, and nothing was `found` for it.
    pub fn require_match(&self, found: bool) -> anyhow::Result<()> {
        match &self.method {
            Some(pattern) if !found => anyhow::bail!("no method's name contains `{pattern}`"),
            _ => Ok(()),
        }
    }
}

/// The options that decide what code is generated.
#[derive(clap::Args)]
pub struct CodeOptions {
    /// The processor: thumb2, x86, or a target triple [default: the boot image's, or else thumb2]
    #[arg(long, value_parser = backends::parse_isa)]
    backend: Option<Isa>,
    /// Optional features of the processor: div, for thumb2's hardware divide
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    cpu_features: Vec<String>,
    /// Leave null and stack checks to hardware faults; only a runtime that has preloaded
    /// oatmill's library accepts the file
    #[arg(long)]
    implicit_checks: bool,
    /// Which methods get code
    #[arg(long, value_name = "FILTER", value_enum, default_value_t)]
    compiler_filter: Filter,
    /// A baseline profile's text or a method trace, which names the hot methods; the others are
    /// compiled for size
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(read_profile))]
    pub profile: Option<Arc<Profile>>,
    /// 0 switches every pass off
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=3))]
    level: u8,
    /// Switch passes off by name
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    disable_pass: Vec<Pass>,
    /// Switch passes on by name, after -O0
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    enable_pass: Vec<Pass>,
    /// Leave every allocation to the runtime, which is several times slower
    #[arg(long)]
    no_fast_allocation: bool,
    /// Promise that no class is replaced on the device, as by a hot patch, and drop the guards
    #[arg(long)]
    closed_world: bool,
    /// Make code that a debugger can attach to at any time [default: for an APK whose manifest says
    /// android:debuggable, and for the boot class path]
    #[arg(long, overrides_with_all = ["debuggable", "no_debuggable"])]
    debuggable: bool,
    /// Make smaller and faster code, which crashes if a debugger attaches while it is on the stack
    #[arg(long, overrides_with_all = ["debuggable", "no_debuggable"])]
    no_debuggable: bool,
    /// Treat every method and call site as hot, so that code that runs once tests the optimiser
    #[arg(long)]
    all_hot: bool,
    /// Check the IR after each step, and the register allocation; fail if a method gets no code
    #[arg(long)]
    pub check: bool,
}

fn read_profile(path: PathBuf) -> anyhow::Result<Arc<Profile>> {
    Ok(Arc::new(Profile::parse(&FileBytes::open(&path)?)?))
}

impl CodeOptions {
    /// The processor to compile for against `image`.
    pub fn isa(&self, image: &BootImage) -> Isa {
        self.backend.unwrap_or(image.isa())
    }

    /// Whether the code is to be debuggable, if the user has said.
    pub fn debuggable(&self) -> Option<bool> {
        (self.debuggable || self.no_debuggable).then_some(self.debuggable)
    }

    /// Whether the code of `input` is to be debuggable: as the user has said, or else its manifest.
    pub fn is_debuggable(&self, input: &Input) -> bool {
        self.debuggable().unwrap_or_else(|| match Manifest::of(&input.bytes) {
            Ok(manifest) => manifest.is_some_and(|manifest| manifest.debuggable),
            Err(error) => {
                log::warn!("{} may be debuggable, and is compiled so: {error}", input.name);
                true
            }
        })
    }

    /// The options for the boot class path. Any app may be debugged, with boot frames on its stack.
    pub fn boot_options(&self, image: &BootImage) -> Options {
        Options { debuggable: self.debuggable().unwrap_or(true), ..self.options(image) }
    }

    /// The compiler's options, with the rest at their defaults.
    pub fn options(&self, image: &BootImage) -> Options {
        let passes = if self.level == 0 { Passes::NONE } else { Passes::ALL };
        let passes = self.enable_pass.iter().fold(passes, |passes, &pass| passes.with(pass, true));
        let slow_allocation = self.no_fast_allocation.then_some(&Pass::FastAllocation);
        let disabled = self.disable_pass.iter().chain(slow_allocation);
        Options {
            isa: self.isa(image),
            cpu_features: self.cpu_features.clone(),
            implicit_checks: self.implicit_checks,
            passes: disabled.fold(passes, |passes, &pass| passes.with(pass, false)),
            filter: self.compiler_filter,
            profile: self.profile.clone(),
            all_hot: self.all_hot,
            debuggable: self.debuggable,
            closed_world: self.closed_world,
            check: self.check,
            ..Options::default()
        }
    }
}

/// Sets how many threads work. The calling thread is one of them.
pub fn use_threads(jobs: Option<NonZeroUsize>) -> Result<(), rayon::ThreadPoolBuildError> {
    let threads = jobs.map_or(0, |jobs| jobs.get().min(MAX_THREADS));
    rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread().build_global()?;
    log::debug!("threads: {}", rayon::current_num_threads());
    Ok(())
}

/// Fails if writing `output` would replace one of the files that the command reads.
pub fn protect_inputs<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> anyhow::Result<()> {
    let Ok(existing) = output.canonicalize() else { return Ok(()) };
    let clash =
        inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == existing));
    anyhow::ensure!(!clash, "{} is an input; choose another output", output.display());
    Ok(())
}
