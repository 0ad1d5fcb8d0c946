//! `oatmill boot`

use std::fs;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, ensure};
use oat_writer::{BootImage, BootPair, FileBytes, OatFile, Sizes, StagedFile};
use oatmill::{CompiledBoot, Compiler, Options};

use super::compile::warn_of_missing_code;
use super::options::{CodeOptions, open_image, protect_inputs, use_threads};
use super::terminal::{self, escaped, grouped};

/// Recompile the boot class path: make a new boot.art and boot.oat from a device's stock pair
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  oatmill boot stock/boot.art -o new --oat-location /system/framework/boot.oat"
)]
pub struct Args {
    /// The stock boot.art, with its boot.oat beside it
    image: PathBuf,
    /// The directory for the new boot.art and boot.oat
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The path at which the device will have the new boot.oat [default: the stock one's]
    #[arg(long, value_name = "PATH")]
    oat_location: Option<String>,
    #[command(flatten)]
    code: CodeOptions,
    /// The number of threads [default: all cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let start = Instant::now();
        use_threads(self.jobs)?;
        let image = open_image(&self.image)?;
        let paths = PairPaths::within(&self.output);
        paths.protect(&image)?;
        let options = self.code.boot_options(&image);
        let compiled = compile(&image, options.clone())?;
        let done = save(&image, &compiled, self.oat_location.as_deref(), &paths)?;
        if terminal::is_quiet() {
            return Ok(ExitCode::SUCCESS);
        }

        let mut out = terminal::stdout();
        writeln!(
            out,
            "{}: {} methods, {} bytes of code and tables (was {}), {} bytes in all (was {})",
            escaped(paths.oat.display()),
            grouped(done.methods),
            grouped(done.sizes.code + done.sizes.tables),
            grouped(done.stock_code),
            grouped(done.sizes.file),
            grouped(done.stock_file),
        )?;
        let location = escaped(&done.oat_location);
        writeln!(out, "{}: loads its code from {location}", escaped(paths.image.display()))?;
        if options.debuggable {
            let sample = |debuggable| {
                Compiler::new(&image, Options { debuggable, ..options.clone() })?.sample_boot_size()
            };
            let saved = (1.0 - sample(false)? as f64 / sample(true)? as f64).max(0.0);
            let kilobytes = grouped((saved * done.sizes.code as f64 / 1e3) as usize);
            writeln!(
                out,
                "debuggable: --no-debuggable would save about {:.0}% of the code ({kilobytes} kB), \
                 but attaching a debugger could then crash any app",
                1e2 * saved
            )?;
        } else {
            writeln!(out, "not debuggable: attaching a debugger can crash any app")?;
        }
        writeln!(out, "compiled the boot class path in {:.3} s", start.elapsed().as_secs_f64())?;
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Where the two files of a pair go.
pub(super) struct PairPaths {
    pub image: PathBuf,
    pub oat: PathBuf,
}

impl PairPaths {
    pub fn within(directory: &Path) -> Self {
        Self { image: directory.join("boot.art"), oat: directory.join("boot.oat") }
    }

    /// Fails if saving here would replace either file of `stock`.
    pub fn protect(&self, stock: &BootImage) -> anyhow::Result<()> {
        let inputs = [stock.path().to_owned(), BootImage::oat_path(stock.path())];
        [&self.image, &self.oat].into_iter().try_for_each(|path| protect_inputs(path, &inputs))
    }
}

/// What recompiling a pair came to. Sizes are in bytes, and those of the OAT file.
pub(super) struct Recompiled {
    pub methods: usize,
    pub sizes: Sizes,
    /// With the tables, which the stock compiler puts among its code.
    pub stock_code: usize,
    pub stock_file: usize,
    pub oat_location: String,
}

/// Compiles a stock pair's classes, and shows progress.
pub(super) fn compile(image: &BootImage, options: Options) -> anyhow::Result<CompiledBoot<'_>> {
    let name = || image.path().display().to_string();
    image.require_isa(options.isa)?;
    let must_compile_all = options.check;
    let compiler = Compiler::new(image, options).with_context(name)?;
    let progress = terminal::progress_bar(compiler.boot_class_count() as u64, "boot classes");
    let compiled = compiler.compile_boot(&|done| progress.inc(done as u64));
    progress.finish_and_clear();
    let compiled = compiled.with_context(name)?;
    warn_of_missing_code(&compiled.report, &name());
    ensure!(
        !must_compile_all || compiled.report.failures.is_empty(),
        "--check: boot methods would be left to the interpreter"
    );
    Ok(compiled)
}

/// Links and writes the new pair. Without an `oat_location`, that of the stock `image` stays.
pub(super) fn save(
    image: &BootImage,
    compiled: &CompiledBoot<'_>,
    oat_location: Option<&str>,
    paths: &PairPaths,
) -> anyhow::Result<Recompiled> {
    let name = || image.path().display().to_string();
    let oat_location = oat_location.map(str::to_owned).or_else(|| image.oat_location());
    let oat_location = oat_location
        .with_context(|| format!("{} is damaged: it does not name its OAT file", name()))?;
    let pair = compiled.link(&oat_location).with_context(name)?;
    write_pair(&pair, paths)?;

    let stock = OatFile::parse(image.oat_bytes())?;
    Ok(Recompiled {
        methods: compiled.report.methods,
        sizes: pair.oat.sizes,
        stock_code: stock.data.len().saturating_sub(stock.header.executable_offset as usize),
        stock_file: image.oat_bytes().len(),
        oat_location,
    })
}

/// Replaces a stock pair with ours, or else leaves it as it is.
pub(super) fn recompile_in_place(image: &Path, oat: &Path, options: Options) -> anyhow::Result<()> {
    let read = |path: &Path| {
        FileBytes::open(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let stock = BootImage::from_bytes(&image.to_string_lossy(), read(image)?, read(oat)?)?;
    let paths = PairPaths { image: image.into(), oat: oat.into() };
    save(&stock, &compile(&stock, options)?, None, &paths).map(drop)
}

/// Puts both files in place, or neither. Each appears by a rename, so running processes keep the
/// old ones. The OAT file comes first, since a runtime starts from the image.
fn write_pair(pair: &BootPair<'_>, paths: &PairPaths) -> anyhow::Result<()> {
    let cannot_write = |path: &Path| format!("cannot write {}", path.display());
    if let Some(directory) = paths.image.parent() {
        fs::create_dir_all(directory).with_context(|| cannot_write(directory))?;
    }
    let image = stage(&paths.image, &pair.image).with_context(|| cannot_write(&paths.image))?;
    let oat = pair.oat.stage(&paths.oat).with_context(|| cannot_write(&paths.oat))?;
    let earlier_oat = paths.oat.is_file().then(|| FileBytes::open(&paths.oat)).transpose();
    let earlier_oat = earlier_oat.with_context(|| cannot_write(&paths.oat))?;
    oat.commit().with_context(|| cannot_write(&paths.oat))?;
    let Err(cause) = image.commit() else { return Ok(()) };
    let undone = match earlier_oat {
        Some(bytes) => stage(&paths.oat, &bytes).and_then(StagedFile::commit),
        None => fs::remove_file(&paths.oat),
    };
    if let Err(error) = undone {
        log::warn!("{} no longer matches its image: {error}", paths.oat.display());
    }
    Err(cause).with_context(|| cannot_write(&paths.image))
}

fn stage(path: &Path, bytes: &[u8]) -> io::Result<StagedFile> {
    let mut file = StagedFile::create(path)?;
    file.write_all(bytes)?;
    Ok(file)
}
