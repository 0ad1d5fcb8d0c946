//! Compiles functions of IR that come from no dex file.

use art_abi::code::CompiledMethod;
use backends::{Codegen, Stub, StubTable};
use ir::{Function, InlineDecision, Pipeline, World};

use super::bodies::define_shared_bodies;
use super::{Compiler, MethodError, Watch};

/// Compiles the functions of one world, such as an [`ir::Module`].
pub struct FunctionCompiler {
    stubs: StubTable,
    pipeline: Pipeline,
    codegen: Box<dyn Codegen>,
}

impl Compiler<'_> {
    /// Prepares to compile functions with this compiler's options.
    pub fn for_functions(&self) -> FunctionCompiler {
        let backend = *self.backend();
        let mut pipeline = Pipeline::new(backend.machine, self.options.passes);
        pipeline.record_inlining();
        pipeline.share_bodies();
        FunctionCompiler { stubs: self.stubs().clone(), pipeline, codegen: backend.codegen() }
    }
}

impl FunctionCompiler {
    /// Optimises and lowers `func` in place, and makes its code.
    pub fn compile(
        &mut self,
        func: &mut Function,
        world: &dyn World,
        watch: &mut dyn Watch,
    ) -> Result<CompiledMethod<Stub>, MethodError> {
        let Self { stubs, pipeline, codegen } = self;
        let backend = stubs.backend();
        let mut soundness = Ok(());
        let mut observe = |step: &'static ir::Step, func: &Function| {
            watch.ir(step.name, func);
            if backend.check && soundness.is_ok() {
                let verdict = step.verify(func, world, backend.machine);
                soundness = verdict.map_err(|error| MethodError::Unsound(step.name, error));
            }
        };
        pipeline.optimize(func, world, &mut observe);
        pipeline.lower(func, world, &mut observe);
        soundness?;
        define_shared_bodies(pipeline, world, &mut **codegen, stubs)?;
        Ok(codegen.compile(func, &pipeline.flow, &mut |step, text| watch.machine(step, text))?)
    }

    /// What the inliner has decided since this was last called.
    pub fn take_inlining(&mut self) -> Vec<InlineDecision> {
        self.pipeline.take_inlining()
    }
}
