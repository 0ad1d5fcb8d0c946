//! The emitter's state, and its walk over blocks and instructions.

use art_abi::{Entrypoint, fault};
use ir::{Function, Slot, Target, Thunk};

use super::Tables;
use super::contents::Contents;
use super::source_map::SourceMap;
use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::buffer::Position;
use crate::machine::layout::BlockLayout;
use crate::machine::outline::Runs;
use crate::machine::runtime::frame::FrameLayout;
use crate::machine::runtime::roots::Roots;
use crate::machine::vcode::{InstKind, StackAddress, VCode, span};
use crate::machine::{Allocation, Buffer, Callee, Label, Processor, RegSet, Registers};
use crate::{Backend, Error, Stub};

/// Code that rarely runs, and waits for a gap in the code that does.
pub(super) enum SlowPath {
    /// The throw of a check.
    Throw {
        inst: usize,
    },
    /// The throw that an array's null check shares with its bounds check.
    ThrowElement {
        null: usize,
        bounds: usize,
    },
    /// The call of a poll or a check of the stack, where the test in line has found work to do.
    Call {
        inst: usize,
        thunk: Thunk,
        back: Label,
    },
    /// The same, for the poll after the prologue.
    Entry {
        stub: Stub,
        back: Label,
    },
    StackOverflow,
}

/// What a return address in the tables belongs to.
#[derive(Clone, Copy)]
pub(super) enum Safepoint {
    /// The poll after the prologue.
    Entry,
    Inst(usize),
}

/// Whether an instruction reads or writes the frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Touches {
    Stack,
    NoStack,
}

impl Touches {
    fn stack_if(condition: bool) -> Self {
        if condition { Self::Stack } else { Self::NoStack }
    }
}

/// The results of the earlier steps.
pub(in crate::machine) struct Input<'a, P: Processor> {
    pub func: &'a Function,
    pub code: &'a VCode<P>,
    pub allocated: &'a Allocated,
    pub roots: &'a Roots,
    pub frame: &'a FrameLayout,
    pub blocks: &'a BlockLayout,
}

pub(in crate::machine) struct Emitter<'a, P: Processor> {
    pub(super) func: &'a Function,
    pub(super) code: &'a VCode<P>,
    pub(super) allocated: &'a Allocated,
    pub(super) roots: &'a Roots,
    pub(super) frame: &'a FrameLayout,
    pub(super) blocks: &'a BlockLayout,
    /// Its first labels are those of the blocks.
    pub(super) out: &'a mut Buffer<P::Jump>,
    pub(super) entry: Label,
    pub(super) main_epilogue: Label,
    pub(super) runs: &'a mut Runs,
    /// Whether the function's cold code may be outlined, and whether it may be where it uses the stack.
    outlines: bool,
    outlines_stack_accesses: bool,
    /// The entry of each handler so far, and its dex pc.
    handlers: Vec<(Position, u32)>,
    pub(super) has_handlers: bool,
    pub(super) slow_paths: Vec<(Label, SlowPath)>,
    pub(super) safepoints: Vec<(Position, Safepoint)>,
    source_map: Option<SourceMap>,
    pub(super) contents: Contents,
    /// For each block that starts with a poll, where its slow path is and where that ends.
    pub(super) leading_polls: Vec<(u32, [Label; 2])>,
    /// The current block, and the one that follows it in the code.
    pub(super) block: usize,
    pub(super) next_block: Option<u32>,
    /// What the current block has done so far.
    pub(super) earlier_steps: &'a [InstOrMove],
    /// Whether speed outweighs size in the current block.
    pub(super) hot: bool,
    /// About how many instructions there are until the next gap.
    pub(super) to_gap: u32,
}

/// The hardware number of an operand's register, or [`Registers::NONE`].
pub(super) fn number(allocation: Allocation) -> u8 {
    allocation.register().map_or(Registers::NONE, |reg| reg.hw_enc() as u8)
}

impl<'a, P: Processor> Emitter<'a, P> {
    pub fn new(
        input: Input<'a, P>,
        out: &'a mut Buffer<P::Jump>,
        runs: &'a mut Runs,
        backend: &Backend,
    ) -> Self {
        let Input { func, code, allocated, roots, frame, blocks } = input;
        out.reset(code.blocks.len());
        func.blobs.values().for_each(|blob| out.add_blob(blob.clone()));
        runs.clear();
        // A call needs the return address to be saved. A draft has no room for constant data.
        let has_frame = frame.exists && !frame.lazy;
        let outlines =
            backend.outlines && has_frame && func.header.thunk.is_none() && func.blobs.is_empty();
        let stack_bytes = frame.shape.size + 4 * u32::from(func.header.ins);
        Self {
            func,
            code,
            allocated,
            roots,
            frame,
            blocks,
            entry: out.here(),
            main_epilogue: out.label(),
            out,
            runs,
            outlines,
            outlines_stack_accesses: stack_bytes <= P::OUTLINED_STACK_REACH,
            handlers: Vec::new(),
            has_handlers: code.blocks.iter().any(|block| block.handler.is_some()),
            slow_paths: Vec::new(),
            safepoints: Vec::with_capacity(code.insts.len() / 2),
            source_map: backend.source_map.then(SourceMap::default),
            contents: Contents::default(),
            leading_polls: Vec::new(),
            block: 0,
            next_block: None,
            earlier_steps: &[],
            hot: false,
            to_gap: 0,
        }
    }

    /// Fills the buffer, and `tables`.
    pub fn run(mut self, tables: &mut Tables) -> Result<(), Error> {
        self.prologue();
        for position in 0..self.blocks.order.len() {
            self.emit_block(position);
            if !self.blocks.falls_through(self.code, position) {
                self.emit_slow_paths();
            }
        }
        self.runs.close();
        self.fill(tables)
    }

    fn emit_block(&mut self, position: usize) {
        let block = self.blocks.order[position];
        let data = &self.code.blocks[block as usize];
        self.out.bind(Label(block));
        self.handlers.extend(data.handler.map(|pc| (self.out.position(), pc)));
        if !self.blocks.is_only_fallen_into(self.code, position) {
            self.contents.forget(RegSet::CORE);
        }
        self.block = block as usize;
        self.next_block = self.blocks.order.get(position + 1).copied();
        self.hot = data.hot;
        let steps = self.allocated.steps(self.block);
        self.to_gap = self.blocks.to_gap[position] + steps.len() as u32;
        for (position, &step) in steps.iter().enumerate() {
            self.to_gap -= 1;
            self.earlier_steps = &steps[..position];
            match step {
                InstOrMove::Inst(inst) => self.inst(inst as usize),
                InstOrMove::Move { from, to } => self.move_between(from, to),
            }
        }
    }

    fn fill(self, tables: &mut Tables) -> Result<(), Error> {
        let roots_at = |&(_, safepoint): &(Position, Safepoint)| match safepoint {
            Safepoint::Entry => self.roots.on_entry(),
            Safepoint::Inst(inst) => self.roots.at(inst),
        };
        let with_dex_pc = |&(at, safepoint): &(Position, Safepoint)| match safepoint {
            Safepoint::Entry => (at, 0),
            Safepoint::Inst(inst) => (at, self.code.insts[inst].site.pc),
        };
        self.frame.bitmaps(self.code, self.safepoints.iter().map(roots_at), &mut tables.roots)?;
        tables.safepoints.clear();
        tables.safepoints.extend(self.safepoints.iter().map(with_dex_pc));
        tables.register_names.clear();
        tables.register_names.extend(self.frame.saved_register_names());
        tables.frame = self.frame.declared::<P>();
        tables.extra_registers = self.frame.extra_registers;
        tables.handlers = self.handlers;
        tables.source_map = self.source_map.unwrap_or_default().entries;
        Ok(())
    }

    /// Whether speed hardly counts in the current block, so that even a check is worth a call.
    pub(super) fn is_compact(&self) -> bool {
        self.code.blocks[self.block].cold || self.func.header.for_size
    }

    /// Queues a slow path, and returns the label that it will have.
    pub(super) fn slow_path(&mut self, path: SlowPath) -> Label {
        let label = self.out.label();
        self.slow_paths.push((label, path));
        label
    }

    fn emit_slow_paths(&mut self) {
        let mut paths = std::mem::take(&mut self.slow_paths);
        for (label, path) in paths.drain(..) {
            self.out.bind(label);
            self.contents.forget(RegSet::CORE);
            match path {
                SlowPath::Throw { inst } => self.throw(inst),
                SlowPath::ThrowElement { null, bounds } => self.throw_element(null, bounds),
                SlowPath::Call { inst, thunk, back } => {
                    self.note_source(inst);
                    self.call(inst, Target::Thunk(thunk));
                    P::jump(self.out, back);
                }
                SlowPath::Entry { stub, back } => self.entry_slow_path(stub, back),
                SlowPath::StackOverflow => {
                    let throw = Thunk::Runtime(Entrypoint::ThrowStackOverflow);
                    P::tail_call(self.out, Callee::Stub(throw.into()));
                }
            }
        }
        self.slow_paths = paths;
    }

    /// Emits one instruction, and offers it for outlining.
    #[inline]
    pub(super) fn movable(&mut self, operands: Touches, emit: impl FnOnce(&mut Self)) {
        let start = self.out.cursor();
        emit(self);
        if self.outlines
            && !self.hot
            && (operands == Touches::NoStack || self.outlines_stack_accesses)
        {
            self.runs.add_inst(start, self.out.cursor());
        }
    }

    pub(super) fn note_source(&mut self, inst: usize) {
        if let Some(map) = &mut self.source_map {
            let inst = &self.code.insts[inst];
            let folded = &self.code.folded_pcs[span(&inst.folded_pcs)];
            map.start_instruction(self.out.position(), folded, inst.site.pc);
        }
    }

    /// Where an instruction's operands are.
    pub(super) fn places(&self, inst: usize) -> &'a [Allocation] {
        self.allocated.operands(&self.code.insts[inst])
    }

    /// How far above the stack pointer `address` is.
    pub(super) fn offset(&self, address: StackAddress) -> i32 {
        self.frame.offset(address, P::RETURN_ADDRESS_BYTES)
    }

    /// An instruction's operands, in the form that the processor takes.
    #[inline]
    fn registers(&self, inst: usize) -> Registers {
        let places = self.places(inst);
        let mut regs = Registers::new(places.iter().copied().map(number));
        if self.allocated.effects[inst].spills {
            for (position, place) in places.iter().enumerate() {
                if let Some(slot) = place.slot() {
                    regs.spill(position, self.frame.spill_offset(slot));
                }
            }
        }
        regs
    }

    /// Forgets what an instruction of the processor's has overwritten.
    fn note_results(&mut self, inst: usize) {
        let effects = self.allocated.effects[inst];
        self.contents.forget(effects.written);
        if effects.spills {
            self.contents.forget_stack();
        }
    }

    fn inst(&mut self, inst: usize) {
        self.note_source(inst);
        let may_fault = inst > 0 && matches!(self.code.insts[inst - 1].kind, InstKind::Fault);
        if may_fault {
            // The fault handler makes up a return address, just inside the faulting instruction.
            // How far inside tells it whether it must build the frame.
            let bias = if self.frame.lazy { fault::FRAMELESS_BIAS } else { fault::FRAMED_BIAS };
            self.safepoints.push((self.out.position().plus(bias), Safepoint::Inst(inst - 1)));
        }
        let places = self.places(inst);
        let first = || places[0].register().expect("a register");
        match self.code.insts[inst].kind {
            InstKind::Target(selected) => {
                let (regs, spills) = (self.registers(inst), self.allocated.effects[inst].spills);
                if may_fault {
                    P::emit(self.out, selected, &regs);
                } else {
                    self.movable(Touches::stack_if(spills), |this| {
                        P::emit(this.out, selected, &regs)
                    });
                }
                self.note_results(inst);
            }
            InstKind::Copy if places[0] != places[1] => self.move_between(places[1], places[0]),
            InstKind::Copy
            | InstKind::Arguments
            | InstKind::KeepAlive
            | InstKind::KeepArgument(_)
            | InstKind::Fault
            | InstKind::Dispatch
            | InstKind::Unreachable => {}
            InstKind::Load(from, ty) => self.load(first(), ty, self.offset(from)),
            // A lock on the receiver may have its object in the right place already.
            InstKind::Store(StackAddress::Slot(Slot::Monitor(register), _), _)
                if !self.frame.monitors.contains(&register.into()) => {}
            InstKind::Store(to, ty) => self.store(first(), ty, self.offset(to)),
            InstKind::Call { target: Target::Thunk(Thunk::CheckStack(polls)), .. } if self.hot => {
                self.check_stack(inst, polls)
            }
            InstKind::Call { target, ref moves } => {
                self.move_arguments(inst, &self.code.argument_moves[span(moves)]);
                self.call(inst, target);
            }
            InstKind::Trap(_, test, _) => self.check(inst, test, &self.registers(inst)),
            InstKind::Poll => self.poll(inst),
            InstKind::Jump => self.jump(self.successor(0)),
            InstKind::Branch(test) => {
                self.branch(test, &self.registers(inst));
                self.note_results(inst);
            }
            InstKind::Switch(table) => self.switch(table, &self.registers(inst)),
            InstKind::Return(ty) => self.ret(ty),
            InstKind::TailCall(target) => self.tail_call(target),
        }
    }
}
