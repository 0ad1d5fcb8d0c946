//! What all processors have in common: virtual code, register allocation, roots, frames, block
//! layout, branch relaxation and JNI stubs.

mod allocate;
mod allocated;
mod buffer;
mod emit;
mod frame;
mod jni;
mod layout;
mod listing;
#[cfg(test)]
pub(crate) mod oracle;
mod processor;
mod roots;
mod select;
mod spot;
mod stubs;
mod vcode;

use art_abi::code::{Code, CompiledMethod};
use ir::Function;
use ir::analysis::Flow;

use self::allocate::Allocator;
pub(crate) use self::buffer::{Buffer, Label, Relax};
use self::emit::Emitter;
pub(crate) use self::emit::entrypoint;
use self::frame::FrameLayout;
pub use self::jni::NativeMethod;
use self::layout::BlockLayout;
use self::listing::Listing;
pub(crate) use self::processor::{
    Address, Callee, Family, Operands, Processor, Registers, Test, core, float,
};
use self::roots::Roots;
pub(crate) use self::select::{Selector, Word};
pub(crate) use self::spot::{Mask, Spot};
pub(crate) use self::stubs::{branch_on_zero, preserved_calls};
use self::vcode::VCode;
use crate::{Backend, Codegen, Error, Observer, Step, Stub};

pub(crate) struct Generator<P: Processor> {
    backend: Backend,
    code: VCode<P>,
    selection: select::Tables,
    allocator: Allocator,
    roots: Roots,
    frame: FrameLayout,
    blocks: BlockLayout,
    buffer: Buffer<P::Jump>,
}

impl<P: Processor> Generator<P> {
    pub fn new(backend: Backend) -> Self {
        let (code, selection, roots, frame, blocks, buffer) = Default::default();
        Self {
            backend,
            code,
            selection,
            allocator: Allocator::new::<P>(),
            roots,
            frame,
            blocks,
            buffer,
        }
    }
}

impl<P: Processor> Codegen for Generator<P> {
    fn compile(
        &mut self,
        func: &Function,
        flow: &Flow,
        observe: Observer<'_>,
    ) -> Result<CompiledMethod<Stub>, Error> {
        let Self { backend, code, selection, allocator, roots, frame, blocks, buffer } = self;
        Selector::run(func, flow, selection, code);
        observe(Step::Select, &Listing { code, allocation: None });
        let allocation = allocator.run(code, func.header.thunk, backend.check)?;
        observe(Step::Allocate, &Listing { code, allocation: Some(allocation) });
        roots.compute(code, allocation);
        frame.compute(&func.header, code, allocation, roots)?;
        blocks.compute(code, allocation);
        let method = Emitter::new(func, code, allocation, roots, frame, blocks, buffer)
            .run(backend.source_map);
        observe(Step::Emit, &"");
        Ok(method)
    }

    fn jni_stub(&mut self, method: NativeMethod<'_>) -> CompiledMethod<Stub> {
        jni::generate::<P>(&mut self.buffer, method)
    }

    fn stub(&mut self, stub: Stub) -> Code<Stub> {
        let (mut func, mut flow) = Default::default();
        if matches!(stub, Stub::Thunk(thunk) if ir::lower_thunk(thunk, &mut func, &mut flow)) {
            return self.compile(&func, &flow, &mut |_, _| ()).expect("thunks compile").code;
        }
        stubs::generate::<P>(&mut self.buffer, stub, self.backend.frames)
    }
}
