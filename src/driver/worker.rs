//! One thread's way from a method's bytecode to its machine code.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use art_abi::code::CompiledMethod;
use backends::{Codegen, NativeMethod, Step, Stub};
use frontend_dex::dex::{ClassDefIdx, MethodIdx};
use frontend_dex::edit::{self, Edit};
use frontend_dex::link::{Class, Method};
use frontend_dex::ssa::{Program, References};
use frontend_dex::verify::{Verdict, Verifier};
use ir::{Function, Pipeline};
use oat_writer::{EncodedMethod, MethodInput};

use super::report::Stopwatch;
use super::{ClassOutcome, Filter, Stage, Timings, Unit};

/// Why a method gets no code.
#[derive(Debug, thiserror::Error)]
pub enum MethodError {
    /// The verifier could not type its registers.
    #[error("at dex pc {0:#x}: {1}")]
    Untyped(u32, String),
    /// A step left the IR unsound.
    #[error("after {0}: {1}")]
    Unsound(&'static str, ir::VerifyError),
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
    /// The IR as built, with the step `ssa`, and after each of [`Pipeline::STEPS`].
    fn ir(&mut self, _step: &'static str, _func: &Function) {}

    /// The machine instructions after a step of the backend.
    fn machine(&mut self, _step: Step, _listing: &dyn Display) {}
}

impl Watch for () {}

/// Compiles methods, and reuses its memory from one to the next.
pub struct Worker<'u> {
    unit: &'u Unit<'u>,
    program: Program<'u>,
    verifier: Verifier,
    func: Function,
    pipeline: Pipeline,
    codegen: Box<dyn Codegen>,
    stopwatch: Stopwatch,
    references: References,
}

impl<'u> Worker<'u> {
    pub(super) fn new(unit: &'u Unit<'u>) -> Self {
        let (backend, options) = (&unit.compiler.backend, &unit.compiler.options);
        Self {
            unit,
            program: unit.program(),
            verifier: Verifier::new(),
            func: Function::default(),
            pipeline: Pipeline::new(backend.machine, options.passes),
            codegen: backend.codegen(),
            stopwatch: Stopwatch::new(options.timings),
            references: References::default(),
        }
    }

    pub(super) fn finish(self) -> Timings {
        self.stopwatch.timings
    }

    /// Verifies and compiles a method that is not abstract.
    pub fn compile_method(
        &mut self,
        method: &'u Method,
        watch: &mut dyn Watch,
    ) -> Result<CompiledMethod<Stub>, MethodError> {
        self.verifier.verify(self.unit.world, method);
        self.compile_verified(method, watch)
    }

    /// The way through, for the method that the verifier has seen last.
    fn compile_verified(
        &mut self,
        method: &'u Method,
        watch: &mut dyn Watch,
    ) -> Result<CompiledMethod<Stub>, MethodError> {
        let Self { unit, program, func, pipeline, stopwatch, .. } = self;
        let dex = unit.world.dex(method.dex);
        if method.flags.is_native() {
            let (is_static, is_synchronized) =
                (method.flags.is_static(), method.flags.is_synchronized());
            return Ok(self.codegen.jni_stub(NativeMethod {
                shorty: dex.method_shorty(method.idx),
                is_static,
                is_synchronized,
            }));
        }
        let analysis = self
            .verifier
            .analysis()
            .map_err(|failure| MethodError::Untyped(failure.pc, failure.message.clone()))?;
        self.references = program.translate(method, analysis, func);
        if unit.compiler.options.all_hot {
            (func.header.hot, func.header.all_sites_hot) = (true, true);
        }
        stopwatch.lap(Stage::Ssa);

        let (backend, mut unsound) = (&unit.compiler.backend, None);
        let mut observe = |step, func: &Function| {
            watch.ir(step, func);
            if backend.check && unsound.is_none() {
                unsound = ir::verify(func, ir::Stage::after(step, backend.machine))
                    .err()
                    .map(|error| (step, error));
            }
        };
        observe("ssa", func);
        pipeline.optimize(func, program, &mut observe);
        pipeline.lower(func, program, &mut observe);
        stopwatch.lap(Stage::Optimise);
        if let Some((step, error)) = unsound {
            return Err(MethodError::Unsound(step, error));
        }

        let mut compiled = self.codegen.compile(func, &pipeline.flow, &mut |step, listing| {
            watch.machine(step, listing);
            stopwatch.lap([Stage::Select, Stage::Allocate, Stage::Emit][step as usize]);
        })?;
        if let extra @ 1.. = compiled.extra_registers {
            let shift =
                edit::pc_shift(dex, method, extra).ok_or(MethodError::CannotWiden(extra))?;
            let lists =
                [&mut compiled.safepoints, &mut compiled.handlers, &mut compiled.source_map];
            lists.into_iter().flatten().for_each(|pair| pair.dex += shift);
        }
        Ok(compiled)
    }

    /// Compiles and encodes a method, and turns a compiler bug into an error.
    fn try_compile(
        &mut self,
        method: &'u Method,
    ) -> Result<(EncodedMethod<Stub>, u16), MethodError> {
        let attempt = catch_unwind(AssertUnwindSafe(|| self.compile_verified(method, &mut ())));
        let compiled = attempt.unwrap_or_else(|panic| {
            *self = Self::new(self.unit);
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(MethodError::Panic(text.unwrap_or("for no stated reason").to_owned()))
        })?;
        let encoded = EncodedMethod::new(&compiled)?;
        self.stopwatch.lap(Stage::Emit);
        Ok((encoded, compiled.extra_registers))
    }

    /// Why a method is not to be compiled, if it is not.
    fn exclusion(&self, method: &Method) -> Option<&'static str> {
        let filter = self.unit.compiler.options.filter;
        match () {
            () if method.flags.is_native() => None,
            () if method.code_offset == 0 => Some(""),
            () if filter == Filter::InterpretOnly => Some("the compiler filter is interpret-only"),
            () if filter < Filter::Everything && method.flags.is_class_initializer() => {
                Some("a class initialiser runs only once")
            }
            () => None,
        }
    }

    pub(super) fn compile_class(
        &mut self,
        def: ClassDefIdx,
        wanted: &dyn Fn(MethodIdx) -> bool,
    ) -> ClassOutcome {
        let world = self.unit.world;
        let class: &Class = world.definition(world.app(), def);
        let mut outcome = ClassOutcome {
            methods: Vec::with_capacity(class.methods.len()),
            ..ClassOutcome::default()
        };
        if world.is_hidden(class) {
            outcome.methods.resize_with(class.methods.len(), || {
                MethodInput::NoCode("another class has this name".into())
            });
            return outcome;
        }
        let mut verdict = Verdict::Verified;
        for method in &class.methods {
            verdict = verdict.max(self.verifier.verify(world, method));
            self.stopwatch.lap(Stage::Verify);
            let is_skipped = verdict == Verdict::Hard || !wanted(method.idx);
            let reason = match self.exclusion(method).or(is_skipped.then_some("")) {
                Some(reason) => reason.into(),
                None => match self.try_compile(method) {
                    Ok((encoded, extra)) => {
                        outcome.methods.push(MethodInput::Compiled(encoded));
                        outcome
                            .edits
                            .extend((extra > 0).then_some((method.id, Edit::Widen(extra))));
                        outcome.report.methods += 1;
                        outcome.report.bytecode_bytes +=
                            world.code(method).map_or(0, |code| 2 * code.units.len());
                        outcome.report.references += std::mem::take(&mut self.references);
                        continue;
                    }
                    Err(error) => {
                        outcome
                            .report
                            .failures
                            .push((world.java_method(method.id).to_string(), error.to_string()));
                        error.to_string().into()
                    }
                },
            };
            outcome.methods.push(MethodInput::NoCode(reason));
            outcome
                .edits
                .extend(edit::needs_barrier(class, method).then_some((method.id, Edit::Barrier)));
        }
        self.unit.verdicts.record(def, verdict);
        outcome
    }
}
