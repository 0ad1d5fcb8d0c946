//! One thread's way from a method's bytecode to its machine code.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use art_abi::code::CompiledMethod;
use backends::{Codegen, NativeMethod, Step, Stub, StubId};
use frontend_dex::dex::ClassDefIdx;
use frontend_dex::edit;
use frontend_dex::link::Method;
use frontend_dex::ssa::{FrameTypes, Program, References};
use frontend_dex::verify::Verifier;
use ir::{Function, Pipeline};
use oat_writer::EncodedMethod;

use super::bodies::define_shared_bodies;
use super::outlining::{BATCH_METHODS, Batch, Waiting};
use super::report::Stopwatch;
use super::{Stage, Timings, Unit};

/// Why a method gets no code.
#[derive(Debug, thiserror::Error)]
pub enum MethodError {
    /// The verifier could not type its registers.
    #[error("at dex pc {0:#x}: {1}")]
    Untyped(u32, String),
    /// It is past a limit on the size of its SSA form.
    #[error(transparent)]
    TooCostly(#[from] frontend_dex::ssa::TooCostly),
    /// A step left the IR unsound.
    #[error("after {0}: {1}")]
    Unsound(&'static str, ir::VerifyError),
    /// It is past the limit for debuggable code. A debugger can take the interpreter's frames.
    #[error(transparent)]
    NotDebuggable(#[from] frontend_dex::ssa::TooLarge),
    /// The backend failed.
    #[error(transparent)]
    Backend(#[from] backends::Error),
    /// Its roots need more registers than its bytecode can be given.
    #[error("its bytecode cannot be given {0} more registers")]
    CannotWiden(u16),
    /// Its tables do not fit their formats.
    #[error(transparent)]
    Tables(#[from] oat_writer::LinkError),
    /// The compiler has a bug.
    #[error("the compiler panicked: {0}")]
    Panic(String),
}

/// Sees a method on its way through the compiler.
pub trait Watch {
    /// The IR after each of [`ir::STEPS`].
    fn ir(&mut self, _step: &'static str, _func: &Function) {}

    /// The machine instructions after a step of the backend.
    fn machine(&mut self, _step: Step, _listing: &dyn Display) {}
}

impl Watch for () {}

/// A method that has come through the compiler.
enum Generated {
    /// A JNI stub.
    Native(CompiledMethod<Stub>),
    /// Its code is still with the code generator.
    Managed { extra_registers: u16, pc_shift: u32 },
}

/// What has been made of a method.
pub(super) struct FinishedMethod {
    /// Its code, unless that waits for the rest of the file.
    pub code: Option<EncodedMethod<StubId>>,
    /// How many registers its bytecode must gain.
    pub extra_registers: u16,
    pub references: References,
}

/// Compiles methods, and reuses its memory from one to the next.
pub struct Worker<'u> {
    pub(super) unit: &'u Unit<'u>,
    program: Program<'u>,
    pub(super) verifier: Verifier,
    func: Function,
    pipeline: Pipeline,
    codegen: Box<dyn Codegen>,
    pub(super) stopwatch: Stopwatch,
    references: References,
    /// The methods whose drafts the code generator has.
    waiting: Vec<Waiting>,
    batches: Vec<Batch>,
}

impl<'u> Worker<'u> {
    pub(super) fn new(unit: &'u Unit<'u>) -> Self {
        let (backend, options) = (unit.stubs.backend(), &unit.compiler.options);
        let mut pipeline = Pipeline::new(backend.machine, options.passes);
        pipeline.share_bodies();
        Self {
            unit,
            program: unit.program(),
            verifier: Verifier::new(),
            func: Function::default(),
            pipeline,
            codegen: backend.codegen(),
            stopwatch: Stopwatch::new(options.timings),
            references: References::default(),
            waiting: Vec::new(),
            batches: Vec::new(),
        }
    }

    /// What the IR of this worker's methods refers to.
    pub fn program(&self) -> &Program<'u> {
        &self.program
    }

    /// From now on, keeps what the inliner decides of each call.
    pub fn record_inlining(&mut self) {
        self.pipeline.record_inlining();
    }

    /// The decisions that have been kept since this was last called.
    pub fn take_inlining(&mut self) -> Vec<ir::InlineDecision> {
        self.pipeline.take_inlining()
    }

    pub(super) fn finish(mut self) -> (Vec<Batch>, Timings) {
        self.close_batch();
        (self.batches, self.stopwatch.timings)
    }

    /// Drops all but its results: the memory that its largest method has needed, and whatever a
    /// panic has left half done.
    pub(super) fn start_afresh(&mut self) {
        self.close_batch();
        let fresh = Self::new(self.unit);
        let Self { batches, stopwatch, .. } = std::mem::replace(self, fresh);
        (self.batches, self.stopwatch) = (batches, stopwatch);
    }

    fn close_batch(&mut self) {
        let (methods, drafts) = (self.waiting.split_off(0), self.codegen.take_drafts());
        self.batches.push(Batch { methods, drafts });
    }

    /// Verifies and compiles a method that is not abstract.
    pub fn compile_method(
        &mut self,
        method: &'u Method,
        watch: &mut dyn Watch,
    ) -> Result<CompiledMethod<Stub>, MethodError> {
        self.verifier.verify(self.unit.world, method);
        let generated = self.catch_bugs(method, watch)?;
        Ok(self.lay_out(generated))
    }

    fn lay_out(&mut self, generated: Generated) -> CompiledMethod<Stub> {
        match generated {
            Generated::Native(stub) => stub,
            Generated::Managed { pc_shift, .. } => {
                let mut compiled = self.codegen.finish();
                compiled.shift_dex_pcs(pc_shift);
                compiled
            }
        }
    }

    /// The way through, for the method that the verifier has seen last.
    fn compile_verified(
        &mut self,
        method: &'u Method,
        watch: &mut dyn Watch,
    ) -> Result<Generated, MethodError> {
        let Self { unit, program, func, pipeline, stopwatch, .. } = self;
        let dex = unit.world.dex(method.dex);
        if method.flags.is_native() {
            let (is_static, is_synchronized) =
                (method.flags.is_static(), method.flags.is_synchronized());
            return Ok(Generated::Native(self.codegen.jni_stub(NativeMethod {
                shorty: dex.method_shorty(method.idx),
                is_static,
                is_synchronized,
            })));
        }
        let analysis = self
            .verifier
            .analysis()
            .map_err(|failure| MethodError::Untyped(failure.pc, failure.message.clone()))?;
        let frames = match unit.world.code(method) {
            Some(code) if unit.compiler.options.debuggable => {
                let (shorty, is_static) = (dex.method_shorty(method.idx), method.flags.is_static());
                Some(FrameTypes::new(analysis, &code, shorty, is_static)?)
            }
            _ => None,
        };
        self.references = program.translate(method, analysis, frames.as_ref(), func)?;
        if unit.compiler.options.all_hot {
            (func.header.hot, func.header.all_sites_hot) = (true, true);
            (func.header.for_size, func.header.no_allocator) = (false, false);
        }
        stopwatch.lap(Stage::Ssa);

        let (backend, mut unsound) = (unit.stubs.backend(), None);
        let mut observe = |step: &'static ir::Step, func: &Function| {
            stopwatch.lap_step(step);
            watch.ir(step.name, func);
            if backend.check && unsound.is_none() {
                let verdict = step.verify(func, program, backend.machine);
                unsound = verdict.err().map(|error| (step.name, error));
            }
        };
        pipeline.optimize(func, program, &mut observe);
        pipeline.lower(func, program, &mut observe);
        if let Some((step, error)) = unsound {
            return Err(MethodError::Unsound(step, error));
        }
        define_shared_bodies(pipeline, program, &mut *self.codegen, &unit.stubs)?;

        let extra_registers =
            self.codegen.generate(func, &pipeline.flow, &mut |step, listing| {
                watch.machine(step, listing);
                stopwatch.lap([Stage::Select, Stage::Allocate, Stage::Emit][step as usize]);
            })?;
        let pc_shift = match extra_registers {
            0 => 0,
            extra => edit::pc_shift(dex, method, extra).ok_or(MethodError::CannotWiden(extra))?,
        };
        Ok(Generated::Managed { extra_registers, pc_shift })
    }

    /// Compiles a method, and turns a compiler bug into an error.
    fn catch_bugs(
        &mut self,
        method: &'u Method,
        watch: &mut dyn Watch,
    ) -> Result<Generated, MethodError> {
        let attempt = catch_unwind(AssertUnwindSafe(|| self.compile_verified(method, watch)));
        attempt.unwrap_or_else(|panic| {
            self.start_afresh();
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(MethodError::Panic(text.unwrap_or("for no stated reason").to_owned()))
        })
    }

    /// Compiles a method of the class definition `class` for linking.
    pub(super) fn try_compile(
        &mut self,
        class: ClassDefIdx,
        method: &'u Method,
    ) -> Result<FinishedMethod, MethodError> {
        let generated = self.catch_bugs(method, &mut ())?;
        let (code, extra_registers) = match generated {
            Generated::Managed { extra_registers, pc_shift }
                if self.codegen.postpone(&self.unit.stubs) =>
            {
                self.waiting.push(Waiting { class, position: method.id.position, pc_shift });
                if self.waiting.len() == BATCH_METHODS {
                    self.close_batch();
                }
                (None, extra_registers)
            }
            _ => {
                let compiled = self.unit.stubs.intern(self.lay_out(generated));
                (Some(EncodedMethod::new(&compiled)?), compiled.extra_registers)
            }
        };
        self.stopwatch.lap(Stage::Emit);
        let references = std::mem::take(&mut self.references);
        Ok(FinishedMethod { code, extra_registers, references })
    }
}
