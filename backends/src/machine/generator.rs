//! Takes one function after another through the steps of code generation.

use art_abi::code::{Code, CompiledMethod};
use ir::Function;
use ir::analysis::Flow;

use super::allocate::Allocator;
use super::emit::{self, Emitter, Tables};
use super::layout::BlockLayout;
use super::listing::Listing;
use super::outline::{Drafts, Pool, Runs};
use super::runtime::frame::FrameLayout;
use super::runtime::roots::Roots;
use super::runtime::{jni, stubs};
use super::vcode::VCode;
use super::{Buffer, NativeMethod, Processor, Selector, limits, select};
use crate::{Backend, Codegen, Error, Observer, Step, Stub, StubTable};

/// One thread's code generator. Most methods are tiny, so each step's tables are kept from one
/// function to the next and only cleared.
pub(crate) struct Generator<P: Processor> {
    backend: Backend,
    code: VCode<P>,
    selection: select::Tables,
    allocator: Allocator<P>,
    roots: Roots,
    frame: FrameLayout,
    blocks: BlockLayout,
    buffer: Buffer<P::Jump>,
    runs: Runs,
    tables: Tables,
    drafts: Pool<P>,
    /// The latest thunk that had a body in IR.
    thunk: (Function, Flow),
}

impl<P: Processor> Generator<P> {
    pub fn new(backend: Backend) -> Self {
        Self {
            backend,
            code: VCode::default(),
            selection: select::Tables::default(),
            allocator: Allocator::new(),
            roots: Roots::default(),
            frame: FrameLayout::default(),
            blocks: BlockLayout::default(),
            buffer: Buffer::default(),
            runs: Runs::default(),
            tables: Tables::default(),
            drafts: Pool::new(),
            thunk: Default::default(),
        }
    }
}

impl<P: Processor> Codegen for Generator<P> {
    fn generate(
        &mut self,
        func: &Function,
        flow: &Flow,
        observe: Observer<'_>,
    ) -> Result<u16, Error> {
        let Self {
            backend, code, selection, allocator, roots, frame, blocks, buffer, runs, ..
        } = self;
        Selector::run(func, flow, selection, code, backend.source_map);
        observe(Step::Select, &Listing { code, allocation: None });
        limits::check_before_allocation(code)?;
        let allocation = allocator.run(code, func.header.thunk, backend)?;
        observe(Step::Allocate, &Listing { code, allocation: Some(allocation) });
        roots.compute(func, code, allocation)?;
        frame.compute(func, code, allocation, roots)?;
        blocks.compute(code, allocation);
        let input = emit::Input { func, code, allocated: allocation, roots, frame, blocks };
        Emitter::new(input, buffer, runs, backend).run(&mut self.tables)?;
        observe(Step::Emit, &"");
        Ok(frame.extra_registers)
    }

    fn finish(&mut self) -> CompiledMethod<Stub> {
        self.tables.finish(&mut self.buffer, P::INSTRUCTION_ALIGNMENT)
    }

    fn postpone(&mut self, stubs: &StubTable) -> bool {
        self.drafts.add(&mut self.buffer, &self.tables, &self.runs, stubs)
    }

    fn take_drafts(&mut self) -> Box<dyn Drafts> {
        Box::new(self.drafts.take())
    }

    fn jni_stub(&mut self, method: NativeMethod<'_>) -> CompiledMethod<Stub> {
        jni::generate::<P>(&mut self.buffer, method)
    }

    fn stub(&mut self, stub: Stub) -> Code<Stub> {
        let Backend { machine, frames, natives, .. } = self.backend;
        let target = ir::ThunkTarget { machine, save_all: frames.save_all, natives };
        // Most thunks have a body in IR. The rest work on particular registers.
        if let Stub::Thunk(thunk) = stub
            && ir::lower_thunk(thunk, &target, &mut self.thunk.0, &mut self.thunk.1)
        {
            let body = std::mem::take(&mut self.thunk);
            let compiled = self.compile(&body.0, &body.1, &mut |_, _| ());
            self.thunk = body;
            return compiled.expect("thunks compile").code;
        }
        stubs::generate::<P>(
            &mut self.buffer,
            stub,
            self.backend.frames,
            self.backend.machine.stack_margin,
        )
    }
}
