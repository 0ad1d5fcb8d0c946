//! From lowered IR to machine code. `machine` does all that processors have in common, and each
//! processor's folder supplies its registers, instruction selection and encoding.

mod machine;
mod stable_hash;
mod stub;
mod stub_table;
mod thumb2;
mod x86;

use art_abi::Isa;
use art_abi::code::{Code, CompiledMethod};
use ir::analysis::Flow;
use ir::{Function, Machine};
use target_lexicon::{Architecture, Triple};

pub use crate::machine::{Drafts, Limit, NativeMethod, Outliner};
use crate::machine::{Generator, Processor};
pub use crate::stub::{EntryPoll, FrameSetup, FrameShape, IsaStub, Outlined, Stub};
pub use crate::stub_table::{StubId, StubTable};
pub use crate::x86::X86Stub;

/// Why no code could be generated.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No backend has this name.
    #[error("no backend for `{0}`; use {names}, or a target triple for one of them", names = Isa::ALL.map(Isa::name).join(", "))]
    UnknownTarget(String),
    /// The backend does not know this feature.
    #[error("the {0} backend has no feature `{1}`")]
    UnknownFeature(&'static str, String),
    /// regalloc2 failed.
    #[error("register allocation failed: {0}")]
    Allocation(#[from] regalloc2::RegAllocError),
    /// regalloc2's checker found a fault.
    #[error("the register allocation is wrong: {0}")]
    Checker(String),
    /// The method has more roots at once than bytecode can have registers.
    #[error("the method needs more than 65,535 registers to name its roots")]
    TooManyRoots,
    /// The method is past a limit that bounds the time and memory of a compile.
    #[error(transparent)]
    TooLarge(Limit),
}

/// The processor that a name or a target triple stands for.
pub fn parse_isa(name: &str) -> Result<Isa, Error> {
    let architecture = name.parse::<Triple>().map(|triple| triple.architecture);
    let is_architecture = |isa| match isa {
        Isa::Thumb2 => matches!(architecture, Ok(Architecture::Arm(_))),
        Isa::X86 => matches!(architecture, Ok(Architecture::X86_32(_))),
    };
    let found = Isa::ALL.into_iter().find(|&isa| isa.name() == name || is_architecture(isa));
    found.ok_or_else(|| Error::UnknownTarget(name.to_owned()))
}

/// The boot image's addresses of the methods that mark the runtime's own frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuntimeFrames {
    /// The frame that saves every register.
    pub save_all: u32,
    /// The frame that saves the callee-saved and the argument registers.
    pub refs_and_args: u32,
}

/// A processor, and the choices that hold for a whole file.
#[derive(Clone, Copy, Debug)]
pub struct Backend {
    /// What lowering must know.
    pub machine: Machine,
    /// What thunks must know.
    pub frames: RuntimeFrames,
    /// The native methods that have a way round JNI for the stock compiler's boot code.
    pub natives: ir::Natives,
    /// Whether to run regalloc2's checker.
    pub check: bool,
    /// Whether to record where each bytecode instruction's code starts.
    pub source_map: bool,
    /// Whether to record what [`Outliner`] needs.
    pub outlines: bool,
    /// Whether to choose what hot loops spill, instead of leaving that to regalloc2.
    pub splits: bool,
}

/// The steps of code generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Instruction selection.
    Select,
    /// Register allocation.
    Allocate,
    /// Roots, the frame and encoding.
    Emit,
}

/// Sees the end of each step, and the machine instructions as text.
pub type Observer<'a> = &'a mut dyn FnMut(Step, &dyn std::fmt::Display);

/// One thread's code generator, with the memory that it reuses.
pub trait Codegen {
    /// Makes the instructions of a lowered function, and yields how many registers its bytecode
    /// must gain. Either [`Self::finish`] or [`Self::postpone`] takes them from there.
    fn generate(
        &mut self,
        func: &Function,
        flow: &Flow,
        observe: Observer<'_>,
    ) -> Result<u16, Error>;

    /// Lays out the function just generated.
    fn finish(&mut self) -> CompiledMethod<Stub>;

    /// Adds the function just generated to the drafts, if it has code that could be shared.
    fn postpone(&mut self, stubs: &StubTable) -> bool;

    /// The functions that have been postponed since this was last called.
    fn take_drafts(&mut self) -> Box<dyn Drafts>;

    /// Compiles a lowered function by itself.
    fn compile(
        &mut self,
        func: &Function,
        flow: &Flow,
        observe: Observer<'_>,
    ) -> Result<CompiledMethod<Stub>, Error> {
        self.generate(func, flow, observe)?;
        Ok(self.finish())
    }

    /// Makes the code that takes a call from managed code to a native method's C function.
    fn jni_stub(&mut self, method: NativeMethod<'_>) -> CompiledMethod<Stub>;

    /// Makes a shared routine.
    fn stub(&mut self, stub: Stub) -> Code<Stub>;
}

/// Evaluates `$body` with `$processor` as the type for `$isa`.
macro_rules! with_processor {
    ($isa:expr, $processor:ident => $body:expr) => {
        match $isa {
            art_abi::Isa::Thumb2 => {
                type $processor = $crate::thumb2::Thumb2;
                $body
            }
            art_abi::Isa::X86 => {
                type $processor = $crate::x86::X86;
                $body
            }
        }
    };
}
pub(crate) use with_processor;

impl Backend {
    /// The backend for `isa`, with the named optional features of the processor.
    pub fn new(isa: Isa, features: &[String], frames: RuntimeFrames) -> Result<Self, Error> {
        let machine = with_processor!(isa, P => P::machine(features))?;
        let natives = ir::Natives::default();
        Ok(Self {
            machine,
            frames,
            natives,
            check: false,
            source_map: false,
            outlines: false,
            splits: true,
        })
    }

    /// A code generator for one thread.
    pub fn codegen(&self) -> Box<dyn Codegen> {
        with_processor!(self.machine.isa, P => Box::new(Generator::<P>::new(*self)))
    }
}
