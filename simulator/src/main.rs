//! The `oatmill-sim` command.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use oatmill::{Isa, Passes};
use simulator::differential::{Build, Reference};
use simulator::ir_function::{self, Datum, Ending};
use simulator::{Options, Tool};

const PROGRAMS_PER_REPORT: u64 = 50;

/// Runs compiled code without Android, and more strictly.
#[derive(Parser)]
#[command(name = "oatmill-sim")]
enum Command {
    /// Run a program, and exit with 1 if it throws or breaks a rule
    #[command(after_help = "Example:\n  oatmill-sim run app.jar Main --backend=x86 --count")]
    Run(Run),
    /// Call a function of an IR file, and print its result or what it throws
    #[command(after_help = "Example:\n  oatmill-sim call examples/sum.ir '[1, 2, 3]'")]
    Call(Call),
    /// Compare compiled code with the interpreter, on random programs
    #[command(after_help = "Example:\n  oatmill-sim fuzz --methods 100000")]
    Fuzz(Fuzz),
    /// Write the random program that a seed stands for, as dex and as text beside it
    Generate { seed: u64, output: PathBuf },
    /// Turn text in a subset of smali into a dex file
    Assemble { source: PathBuf, output: PathBuf },
    /// Write the built-in boot image's two files
    BootImage { directory: PathBuf },
}

#[derive(clap::Args)]
struct Run {
    /// A dex, jar, apk or zip file to compile, or an OAT file made without a boot image
    app: PathBuf,
    /// The class whose main method runs
    main_class: String,
    /// The arguments of that method
    arguments: Vec<String>,
    /// The processor to compile for: thumb2, x86, or a target triple
    #[arg(long, default_value = "thumb2", value_parser = backends::parse_isa)]
    backend: Isa,
    /// 0 switches every pass off
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2)]
    level: u8,
    /// Let Thumb2 code use sdiv
    #[arg(long)]
    hardware_divide: bool,
    /// Leave null and stack checks to faults
    #[arg(long)]
    implicit_checks: bool,
    /// Treat every method and call site as hot
    #[arg(long)]
    all_hot: bool,
    /// Make frames that a debugger can take over
    #[arg(long)]
    debuggable: bool,
    /// Run under one of the runtime's tools
    #[arg(long)]
    tool: Option<Tool>,
    /// A dex file to put before the app on the class path
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Run the bytecode, and compile nothing
    #[arg(long)]
    interpret: bool,
    /// Print how many machine instructions ran
    #[arg(long)]
    count: bool,
    /// Collect at every safepoint
    #[arg(long)]
    collect: bool,
}

#[derive(clap::Args)]
struct Call {
    /// A file of IR text
    file: PathBuf,
    /// Such as 5, 5L, 1.5f, 1.5d, null, or an int array as [1, 2]; put -- before -5L or -1.5f
    #[arg(allow_negative_numbers = true)]
    arguments: Vec<Datum>,
    /// Which of the file's functions, counting from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    function: usize,
    /// The processor to compile for: thumb2, x86, or a target triple
    #[arg(long, default_value = "thumb2", value_parser = backends::parse_isa)]
    backend: Isa,
    /// 0 switches every pass off
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2)]
    level: u8,
}

#[derive(clap::Args)]
struct Fuzz {
    /// How many random methods to try
    #[arg(long, default_value_t = 100_000)]
    methods: usize,
    /// The first program's seed; the others follow it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The processors
    #[arg(long, default_value = "thumb2,x86", value_delimiter = ',', value_parser = backends::parse_isa)]
    backend: Vec<Isa>,
    /// Try each program in only one of its optimised builds, to get through more of them
    #[arg(long)]
    sample: bool,
    /// Shrink the first failing program, save it in this directory as dex and as text, and stop
    #[arg(long, value_name = "DIRECTORY")]
    save: Option<PathBuf>,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn write_program(dex: &Path, source: &str) -> Result<()> {
    write(&dex.with_extension("smali"), source.as_bytes())?;
    let (app, patch) = dex_builder::random::split(source);
    if let Some(patch) = patch {
        write(&dex.with_extension("patch.dex"), &dex_builder::assemble(patch)?)?;
    }
    write(dex, &dex_builder::assemble(app)?)
}

impl Run {
    fn run(self) -> Result<bool> {
        let input = read(&self.app)?;
        let hardware_divide = self.hardware_divide;
        let options = Options {
            main_class: self.main_class,
            arguments: self.arguments,
            collect_at_every_safepoint: self.collect,
            count_instructions: self.count,
            hardware_divide,
            tool: self.tool,
            patch: self.patch.as_deref().map(read).transpose()?,
            echo: true,
            ..Options::default()
        };
        let outcome = if input.starts_with(b"\x7fELF") {
            simulator::run_oat(&input, &options)?
        } else {
            let name = || self.app.display().to_string();
            let entries = oatmill::dex_files(&input).with_context(name)?;
            ensure!(entries.len() == 1, "{} has more than one dex file", name());
            let dex = entries[0].parse().with_context(name)?;
            if self.interpret {
                return Ok(simulator::interpret(dex.bytes(), &options)?.completed);
            }
            let passes = if self.level == 0 { Passes::NONE } else { Passes::ALL };
            let build = Build {
                passes,
                hardware_divide,
                implicit_checks: self.implicit_checks,
                all_hot: self.all_hot,
                debuggable: self.debuggable,
                ..Build::new(self.backend)
            };
            simulator::run_oat(&build.compile(&dex)?, &options)?
        };
        for method in &outcome.interpreted {
            eprintln!("warning: {method} ran without machine code");
        }
        if self.count {
            eprintln!("{} instructions", outcome.instructions);
        }
        Ok(outcome.completed)
    }
}

impl Call {
    fn run(self) -> Result<bool> {
        let name = || self.file.display().to_string();
        let text = String::from_utf8(read(&self.file)?).with_context(name)?;
        let module: oatmill::ir::Module = text.parse().with_context(name)?;
        let func = module.functions.get(self.function);
        let func = func.with_context(|| format!("{} has no function {}", name(), self.function))?;
        let passes = if self.level == 0 { Passes::NONE } else { Passes::ALL };
        let build = Build { passes, ..Build::new(self.backend) };
        let ending = ir_function::call(&module, func, &self.arguments, build)?;
        match &ending {
            Ending::Returned(result) => result.iter().for_each(|result| println!("{result}")),
            Ending::Threw(_) => println!("{ending}"),
        }
        Ok(matches!(ending, Ending::Returned(_)))
    }
}

impl Fuzz {
    fn run(self) -> Result<bool> {
        let (mut seed, mut methods, mut builds, mut failures) = (self.seed, 0, 0, 0);
        while methods < self.methods {
            let program = dex_builder::random::program(seed);
            let reference =
                Reference::of(&program.source).with_context(|| format!("seed {seed}"))?;
            // The first build is the one without passes.
            let (skipped, taken) =
                if self.sample { (1 + seed / 3 % 3, 1) } else { (0, usize::MAX) };
            let chosen = |&isa| Build::for_seed(isa, seed).skip(skipped as usize).take(taken);
            for build in self.backend.iter().flat_map(chosen) {
                builds += 1;
                let Err(failure) = reference.check(build) else { continue };
                println!("seed {seed}, {build}: {failure}");
                failures += 1;
                if let Some(directory) = &self.save {
                    std::fs::create_dir_all(directory)?;
                    let path = directory.join(format!("seed-{seed}.dex"));
                    write_program(&path, &build.shrink(&program.source, &failure))?;
                    println!("saved {}", path.display());
                    return Ok(false);
                }
            }
            (seed, methods) = (seed.wrapping_add(1), methods + program.methods);
            let programs = seed.wrapping_sub(self.seed);
            if programs.is_multiple_of(PROGRAMS_PER_REPORT) || methods >= self.methods {
                println!(
                    "{methods} methods in {programs} programs: {failures} of {builds} builds failed"
                );
            }
        }
        Ok(failures == 0)
    }
}

fn main() -> ExitCode {
    let passed = execute(Command::parse()).inspect_err(|error| eprintln!("error: {error:#}"));
    if passed.is_ok_and(|passed| passed) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn execute(command: Command) -> Result<bool> {
    match command {
        Command::Run(run) => return run.run(),
        Command::Call(call) => return call.run(),
        Command::Fuzz(fuzz) => return fuzz.run(),
        Command::Generate { seed, output } => {
            write_program(&output, &dex_builder::random::program(seed).source)?;
        }
        Command::Assemble { source, output } => {
            let dex = dex_builder::assemble(&String::from_utf8_lossy(&read(&source)?));
            write(&output, &dex.with_context(|| source.display().to_string())?)?;
        }
        Command::BootImage { directory } => {
            let files = simulator::build_boot_image()?;
            write(&directory.join("boot.art"), &files.image)?;
            write(&directory.join("boot.oat"), &files.oat)?;
        }
    }
    Ok(true)
}
