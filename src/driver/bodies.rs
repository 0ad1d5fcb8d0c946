//! Compiles the [shared bodies](ir::Thunk::Body) of library methods.

use backends::{Codegen, StubTable};
use ir::{Pipeline, World};

use super::MethodError;

/// Gives `stubs` the code of the bodies that the function just lowered is the first to call.
pub(super) fn define_shared_bodies(
    pipeline: &mut Pipeline,
    world: &dyn World,
    codegen: &mut dyn Codegen,
    stubs: &StubTable,
) -> Result<(), MethodError> {
    let backend = stubs.backend();
    while let Some((thunk, body, flow)) = pipeline.take_shared_body(world) {
        let mut compile = || {
            if backend.check {
                let stage = ir::Stage::Lowered(backend.machine);
                ir::verify(&body, stage).map_err(|error| MethodError::Unsound("lower", error))?;
            }
            Ok::<_, MethodError>(codegen.compile(&body, &flow, &mut |_, _| ())?.code)
        };
        // Starting anew keeps the next caller from counting on a body that has no code.
        stubs.define(thunk.into(), compile().inspect_err(|_| pipeline.share_bodies())?);
    }
    Ok(())
}
