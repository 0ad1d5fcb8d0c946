//! A strict stand-in for Android 4.4's runtime, for tests.
//!
//! [`run_oat`] executes a file that was compiled against the built-in core library, and fails at
//! the first broken [`Check`]. [`interpret`] runs bytecode alone, as the reference.

mod boot_pair;
mod classes;
mod compiled;
mod cpu;
pub mod differential;
mod fault;
mod heap;
mod image;
mod interpreter;
pub mod ir_function;
mod libart;
mod memory;
mod vm;

use frontend_dex::dex::DexFile;
use oat_writer::{BootImage, OatFile};

pub use fault::{Check, Fault};
use fault::{Run, Stop};
pub use image::{BootFiles, NoThunks, build_boot_image};
pub use libart::{Allocations, Process, Structure};
use vm::Vm;

/// Interpreted calls nest on the host's stack.
const HOST_STACK: usize = 64 << 20;

/// One of the runtime's tools, which is on for the whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    /// A method trace
    Trace,
    /// A debugger that attaches again and again, which needs debuggable code
    Debugger,
}

/// What to run, and how strictly.
#[derive(Clone, Debug)]
pub struct Options {
    /// The class whose `main` runs, by its Java name.
    pub main_class: String,
    /// The arguments of `main`.
    pub arguments: Vec<String>,
    /// Whether to collect at every call to the runtime, and to make every poll such a call.
    pub collect_at_every_safepoint: bool,
    /// The tool that watches the run, if any.
    pub tool: Option<Tool>,
    /// A dex file that comes before the app on the class path, and is interpreted.
    pub patch: Option<Vec<u8>>,
    /// Whether to count the instructions executed in the OAT file, which takes time.
    pub count_instructions: bool,
    /// How many basic blocks may run while a request to suspend goes unanswered.
    pub poll_budget: u64,
    /// Whether the ARM processor has `sdiv`.
    pub hardware_divide: bool,
    /// What thread-local allocation finds.
    pub process: Process,
    /// Whether the program prints to this process's streams, instead of to the [`Outcome`].
    pub echo: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            main_class: "Main".into(),
            arguments: Vec::new(),
            collect_at_every_safepoint: false,
            tool: None,
            patch: None,
            count_instructions: false,
            poll_budget: 20_000_000,
            hardware_divide: false,
            process: Process::Usual,
            echo: false,
        }
    }
}

/// What a run did.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What it printed to `System.out`.
    pub output: String,
    /// What it printed to `System.err`, and the trace of an uncaught exception.
    pub errors: String,
    /// Whether `main` returned, instead of throwing.
    pub completed: bool,
    /// The machine instructions executed, if they were counted. The runtime's work is free.
    pub instructions: u64,
    /// How many collections there were.
    pub collections: u64,
    /// How many times the debugger handed compiled frames to the interpreter.
    pub rebuildings: u64,
    /// What thread-local allocation did.
    pub allocations: Allocations,
    /// The methods that ran without machine code, class initialisers aside. The core library's
    /// count only on a recompiled boot pair.
    pub interpreted: Vec<String>,
}

/// Runs the bytes of an OAT file.
pub fn run_oat(file: &[u8], options: &Options) -> Result<Outcome, Fault> {
    let image = BootImage::from_bytes("the built-in image", core_library::IMAGE, core_library::OAT);
    run_oat_on(&image.map_err(Fault::load)?, file, options)
}

/// Runs an OAT file on the built-in image, or on a pair that `oatmill boot` has made of it.
pub fn run_oat_on(image: &BootImage, file: &[u8], options: &Options) -> Result<Outcome, Fault> {
    let oat = OatFile::parse(file).map_err(Fault::load)?;
    let target = image.target();
    let header = oat.header;
    let is_stamped = header.image_oat_begin == target.stamped().image_oat_begin;
    let target = if is_stamped { target.stamped() } else { target };
    if (header.version, header.image_checksum, header.image_oat_begin)
        != (target.version, target.image_checksum, target.image_oat_begin)
    {
        return Err(Fault::load(
            "the file was not compiled against this image of the core library",
        ));
    }
    let isa = header.isa().ok_or_else(|| Fault::load("the file is for another processor"))?;
    let &[dex] = oat.dex_files.as_slice() else {
        return Err(Fault::load("the file does not hold exactly one dex file"));
    };
    let core = image.dex_files().next().ok_or_else(|| Fault::load("the image has no dex file"))?;
    execute(core.bytes, dex.bytes, options, |vm| {
        vm.is_stamped = is_stamped;
        if image.is_recompiled() {
            vm.install_boot_pair(image, isa)?;
        }
        vm.map_oat(isa, oat.data, dex)
    })
}

/// Runs the bytes of a dex file, with no machine code at all.
pub fn interpret(dex: &[u8], options: &Options) -> Result<Outcome, Fault> {
    execute(core_library::DEX, dex, options, |_| Ok(()))
}

fn execute<'a>(
    core: &'a [u8],
    dex: &'a [u8],
    options: &'a Options,
    prepare: impl FnOnce(&mut Vm<'a>) -> Run<()> + Send,
) -> Result<Outcome, Fault> {
    let dex = DexFile::parse(dex).map_err(Fault::load)?;
    let core = DexFile::parse_trusted(core).map_err(Fault::load)?;
    let patch = options.patch.as_deref().map(DexFile::parse).transpose().map_err(Fault::load)?;
    let class_path = Vec::from_iter(patch.into_iter().chain([dex]));
    let run = || {
        let mut vm = Vm::new(core, &class_path, options);
        let completed = vm.boot().and_then(|_| prepare(&mut vm));
        let completed =
            completed.and_then(|()| vm.run_main(&options.main_class, &options.arguments));
        match completed {
            Ok(completed) => Ok(vm.outcome(completed)),
            Err(stop) => Err(vm.fault(stop)),
        }
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(HOST_STACK).spawn_scoped(scope, run);
        thread.map_err(Fault::load)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Vm<'_> {
    fn outcome(self, completed: bool) -> Outcome {
        let interpreted = (0..self.methods.len()).map(classes::MethodId).filter(|&id| {
            let method = &self[id];
            method.interpreted
                && if method.dex == classes::CORE {
                    self.boot_code.is_some()
                } else {
                    method.dex == self.world.current()
                }
                && !method.flags.is_class_initializer()
        });
        Outcome {
            interpreted: interpreted.map(|method| self.name(method)).collect(),
            instructions: self.cpu.as_ref().map_or(0, cpu::Cpu::instructions),
            collections: self.heap.collections,
            rebuildings: self.instrumentation.rebuildings,
            allocations: self.libart.allocations,
            output: self.output,
            errors: self.errors,
            completed,
        }
    }

    fn fault(&self, stop: Stop) -> Fault {
        let fault = match stop {
            Stop::Fault(fault) => *fault,
            Stop::Throw(_) => Fault::load("an exception was thrown outside main"),
        };
        Fault { output: self.output.clone(), ..fault }
    }
}
