//! The compiler's speed on one thread: each stage, each step of the optimiser and the whole, for both
//! backends; and recompiling the boot image.
//!
//! `OATMILL_CORPUS` names a folder of further inputs, and `OATMILL_BOOT_IMAGE` a `boot.art`.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use criterion::{Criterion, SamplingMode, Throughput};
use oatmill::{BootImage, Compiler, Isa, Options, Report, Stage};

/// Dex files or archives that one iteration compiles.
struct Input {
    name: String,
    files: Vec<Vec<u8>>,
}

impl Input {
    fn read(name: &str, paths: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let read = |path: PathBuf| fs::read(&path).with_context(|| path.display().to_string());
        Ok(Self { name: name.into(), files: paths.into_iter().map(read).collect::<Result<_>>()? })
    }

    /// What `oatmill compile` does, short of the disk.
    fn compile(&self, compiler: &Compiler<'_>) -> Result<Report> {
        let mut total = Report::default();
        for file in &self.files {
            for entry in total.timings.measure(Stage::Read, || oatmill::dex_files(file))? {
                let dex = total.timings.measure(Stage::Read, || entry.parse_loadable())?;
                let compiled = compiler.compile(&dex, &|_| ())?;
                black_box(total.timings.measure(Stage::Write, || {
                    let oat = compiled.link("/data/app/app.jar", entry.location_checksum);
                    oat.map(|oat| oat.to_vec())
                })?);
                total += compiled.report;
            }
        }
        Ok(total)
    }
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn inputs() -> Result<Vec<Input>> {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
    let all = list(&programs)?.into_iter().map(|folder| folder.join("classes.dex"));
    let mut inputs = vec![
        Input::read("small", [programs.join("article/classes.dex")])?,
        Input::read("large", all.filter(|path| path.exists()))?,
    ];
    if let Some(corpus) = env::var_os("OATMILL_CORPUS") {
        for path in list(corpus.as_ref())?.iter().filter(|path| path.is_file()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            inputs.push(Input::read(&name, [path.clone()])?);
        }
    }
    Ok(inputs)
}

fn measure(criterion: &mut Criterion, image: &BootImage, input: &Input, isa: Isa) -> Result<()> {
    // Reading the clock between stages costs time, so the whole is measured without.
    let compiler = |timings| Compiler::new(image, Options { isa, timings, ..Options::default() });
    let (plain, timed) = (compiler(false)?, compiler(true)?);
    let report = input.compile(&plain)?;
    let compile = |compiler| input.compile(compiler).expect("it has compiled once");

    let mut group = criterion.benchmark_group(format!("{}/{}", input.name, isa.name()));
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::ElementsAndBytes {
        elements: report.methods as u64,
        bytes: report.bytecode_bytes as u64,
    });
    group.bench_function("whole", |bencher| bencher.iter(|| compile(&plain)));
    for (stage, name) in Stage::ALL {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| compile(&timed).timings[stage]).sum());
        });
    }
    for (position, (name, _)) in report.timings.steps().enumerate() {
        let time = || compile(&timed).timings.steps().nth(position).map(|(_, time)| time);
        group.bench_function(format!("optimise/{name}"), |bencher| {
            bencher.iter_custom(|runs| (0..runs).filter_map(|_| time()).sum());
        });
    }
    group.finish();
    Ok(())
}

/// What `oatmill boot` does, short of the disk.
fn measure_boot(criterion: &mut Criterion, image: &BootImage) -> Result<()> {
    let mut group = criterion.benchmark_group(format!("boot/{}", image.isa().name()));
    for (name, debuggable) in [("debuggable", true), ("not-debuggable", false)] {
        let options = Options { isa: image.isa(), debuggable, ..Options::default() };
        let compiler = Compiler::new(image, options)?;
        let recompile = || -> Result<Report> {
            let compiled = compiler.compile_boot(&|_| ())?;
            black_box(compiled.link("/system/framework/boot.oat")?);
            Ok(compiled.report)
        };
        let methods = Throughput::Elements(recompile()?.methods as u64);
        group.sampling_mode(SamplingMode::Flat).throughput(methods);
        group.bench_function(name, |bencher| bencher.iter(|| recompile().expect("it has once")));
    }
    group.finish();
    Ok(())
}

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let image = match env::var_os("OATMILL_BOOT_IMAGE") {
        Some(path) => BootImage::open(Path::new(&path))?,
        None => oatmill::built_in_image(),
    };
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for input in inputs()? {
        let mut backends = Isa::ALL.into_iter();
        if let Err(error) =
            backends.try_for_each(|isa| measure(&mut criterion, &image, &input, isa))
        {
            eprintln!("leaving out {}: {error:#}", input.name);
        }
    }
    if let Err(error) = measure_boot(&mut criterion, &image) {
        eprintln!("leaving out boot: {error:#}");
    }
    criterion.final_summary();
    Ok(())
}
