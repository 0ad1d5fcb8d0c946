//! Turns allocated code into bytes, safepoints and relocations.

mod calls;
mod prologue;
mod traps;

use art_abi::code::{CompiledMethod, PcPair};
use art_abi::layout::method;
use art_abi::{Entrypoint, fault};
use ir::{Function, Slot, Target, Thunk, Type};
use regalloc2::PReg;

use super::allocated::{Allocated, InstOrMove};
use super::buffer::Position;
use super::layout::BlockLayout;
use super::runtime::frame::FrameLayout;
use super::runtime::roots::Roots;
use super::vcode::{InstKind, StackAddress, VCode};
use super::{Address, Allocation, Buffer, Callee, Label, Processor, RegSet, Registers};
use crate::{EntryPoll, Stub};

/// About how many bytes an instruction takes.
const TYPICAL_BYTES: u32 = 3;

/// Code that rarely runs, and waits for a gap in the code that does.
enum SlowPath {
    Trap(usize),
    Poll(usize, Label),
    Overflow,
    EntryPoll(EntryPoll, Label),
}

/// What a return address in the tables belongs to.
#[derive(Clone, Copy)]
enum Safepoint {
    /// The poll after the prologue.
    Entry,
    Inst(usize),
}

pub(super) struct Emitter<'a, P: Processor> {
    func: &'a Function,
    code: &'a VCode<P>,
    allocated: &'a Allocated,
    roots: &'a Roots,
    frame: &'a FrameLayout,
    blocks: &'a BlockLayout,
    out: &'a mut Buffer<P::Jump>,
    entry: Label,
    has_handlers: bool,
    slow_paths: Vec<(Label, SlowPath)>,
    safepoints: Vec<(Position, Safepoint)>,
    source_map: Option<Vec<(Position, u32)>>,
    /// Whether speed outweighs size in the current block.
    hot: bool,
    /// About how many instructions there are until the next gap.
    to_gap: u32,
}

fn number(allocation: Allocation) -> u8 {
    allocation.register().map_or(Registers::NONE, |reg| reg.hw_enc() as u8)
}

impl<'a, P: Processor> Emitter<'a, P> {
    pub fn new(
        func: &'a Function,
        code: &'a VCode<P>,
        allocated: &'a Allocated,
        roots: &'a Roots,
        frame: &'a FrameLayout,
        blocks: &'a BlockLayout,
        out: &'a mut Buffer<P::Jump>,
    ) -> Self {
        out.reset(code.blocks.len());
        func.blobs.values().for_each(|blob| out.add_blob(blob.clone()));
        let entry = out.here();
        let (slow_paths, safepoints, source_map, hot, to_gap) = Default::default();
        Self {
            func,
            code,
            allocated,
            roots,
            frame,
            blocks,
            out,
            entry,
            has_handlers: code.blocks.iter().any(|block| block.handler.is_some()),
            slow_paths,
            safepoints,
            source_map,
            hot,
            to_gap,
        }
    }

    pub fn run(mut self, source_map: bool) -> CompiledMethod<Stub> {
        self.source_map = source_map.then(Vec::new);
        self.prologue();
        let mut handlers = Vec::new();
        for (position, &block) in self.blocks.order.iter().enumerate() {
            let data = &self.code.blocks[block as usize];
            self.out.bind(Label(block));
            handlers.extend(data.handler.map(|pc| (self.out.position(), pc)));
            self.hot = !data.cold && (data.in_loop || self.func.header.hot);
            let steps = self.allocated.steps(block as usize);
            self.to_gap = self.blocks.to_gap[position] + steps.len() as u32;
            for &step in steps {
                self.to_gap -= 1;
                match step {
                    InstOrMove::Inst(inst) => self.inst(
                        inst as usize,
                        block as usize,
                        self.blocks.order.get(position + 1).copied(),
                    ),
                    InstOrMove::Move { from, to } => self.copy(from, to),
                }
            }
            if !self.blocks.falls_through(self.code, position) {
                self.emit_slow_paths();
            }
        }
        self.finish(&handlers)
    }

    fn finish(self, handlers: &[(Position, u32)]) -> CompiledMethod<Stub> {
        let code = self.out.finish(P::CODE_ALIGNMENT);
        let pair = |&(at, dex): &(Position, u32)| PcPair { native: self.out.offset(at), dex };
        let roots_at = |safepoint| match safepoint {
            Safepoint::Entry => self.roots.on_entry(),
            Safepoint::Inst(inst) => self.roots.at(inst),
        };
        let dex_pc = |safepoint| match safepoint {
            Safepoint::Entry => 0,
            Safepoint::Inst(inst) => self.code.insts[inst].site.pc,
        };
        let roots = self.frame.bitmaps::<P>(self.safepoints.iter().map(|&(_, it)| roots_at(it)));
        let saved = (0..RegSet::CLASS_SIZE)
            .filter(|reg| self.frame.shape.walkable && self.frame.shape.core >> reg & 1 != 0);
        CompiledMethod {
            code,
            frame: self.frame.declared::<P>(),
            safepoints: self
                .safepoints
                .iter()
                .map(|&(at, safepoint)| pair(&(at, dex_pc(safepoint))))
                .collect(),
            handlers: handlers.iter().map(pair).collect(),
            register_names: saved.map(|reg| self.frame.register_names[reg]).collect(),
            roots,
            extra_registers: self.frame.extra_registers,
            source_map: self.source_map.iter().flatten().map(pair).collect(),
        }
    }

    fn slow_path(&mut self, aside: SlowPath) -> Label {
        let label = self.out.label();
        self.slow_paths.push((label, aside));
        label
    }

    fn emit_slow_paths(&mut self) {
        for (label, aside) in std::mem::take(&mut self.slow_paths) {
            self.out.bind(label);
            match aside {
                SlowPath::Trap(inst) => self.throw(inst),
                SlowPath::Poll(inst, back) => {
                    self.note_source(inst);
                    self.call(inst, Target::Thunk(Thunk::Suspend(false)));
                    P::jump(self.out, back);
                }
                SlowPath::Overflow => P::tail_call(
                    self.out,
                    Callee::Stub(Thunk::Runtime(Entrypoint::ThrowStackOverflow).into()),
                ),
                SlowPath::EntryPoll(poll, back) => self.suspend_on_entry(poll, back),
            }
        }
    }

    fn copy(&mut self, from: Allocation, to: Allocation) {
        let ty =
            |reg: PReg| if reg.class() == regalloc2::RegClass::Int { Type::I32 } else { Type::F64 };
        let slot = |allocation: Allocation| {
            Address::Stack(self.frame.spill_offset(allocation.slot().expect("a slot")))
        };
        match (from.register(), to.register()) {
            (Some(from), Some(to)) => P::copy(self.out, to, from),
            (Some(from), None) => P::store(self.out, from, ty(from), slot(to)),
            (None, Some(to)) => P::load(self.out, to, ty(to), slot(from)),
            (None, None) => unreachable!("the allocator moves between slots through a register"),
        }
    }

    fn note_source(&mut self, inst: usize) {
        let pc = self.code.insts[inst].site.pc;
        if let Some(map) =
            self.source_map.as_mut().filter(|map| map.last().is_none_or(|last| last.1 != pc))
        {
            map.pop_if(|last| last.0 == self.out.position());
            map.push((self.out.position(), pc));
        }
    }

    fn places(&self, inst: usize) -> &'a [Allocation] {
        self.allocated.operands(&self.code.insts[inst])
    }

    fn address(&self, place: StackAddress) -> Address {
        Address::Stack(self.frame.offset(place, P::RETURN_ADDRESS_BYTES))
    }

    fn inst(&mut self, inst: usize, block: usize, next: Option<u32>) {
        self.note_source(inst);
        if inst > 0 && matches!(self.code.insts[inst - 1].kind, InstKind::Fault) {
            let bias = if self.frame.lazy { fault::FRAMELESS_BIAS } else { fault::FRAMED_BIAS };
            self.safepoints.push((self.out.position().plus(bias), Safepoint::Inst(inst - 1)));
        }
        let places = self.places(inst);
        let mut regs = Registers::new(places.iter().copied().map(number));
        if self.allocated.effects[inst].spills {
            for (position, place) in places.iter().enumerate() {
                if let Some(slot) = place.slot() {
                    regs.spill(position, self.frame.spill_offset(slot));
                }
            }
        }
        let first = || places[0].register().expect("a register");
        let succ = |index: usize| self.blocks.target(self.code.succs(block)[index]);
        match self.code.insts[inst].kind {
            InstKind::Target(inst) => P::emit(self.out, inst, &regs),
            InstKind::Copy if places[0] != places[1] => self.copy(places[1], places[0]),
            InstKind::Copy
            | InstKind::Arguments
            | InstKind::KeepAlive
            | InstKind::Fault
            | InstKind::Dispatch
            | InstKind::Unreachable => {}
            InstKind::Load(place, ty) => P::load(self.out, first(), ty, self.address(place)),
            InstKind::Store(StackAddress::Slot(Slot::Monitor(register), _), _)
                if !self.frame.monitors.contains(&register.into()) => {}
            InstKind::Store(place, ty) => P::store(self.out, first(), ty, self.address(place)),
            InstKind::Call(target, [first, end]) => {
                self.set_up(inst, &self.code.setups[first as usize..end as usize]);
                self.call(inst, target);
            }
            InstKind::Trap(_, test, _) => {
                let distance = TYPICAL_BYTES * self.to_gap + 5 * self.slow_paths.len() as u32;
                if distance <= P::trap_reach(test, &regs, self.hot) {
                    let throw = self.slow_path(SlowPath::Trap(inst));
                    P::branch(self.out, test, &regs, throw);
                } else {
                    let passed = self.out.label();
                    P::branch(self.out, test.negated(), &regs, passed);
                    self.throw(inst);
                    self.out.bind(passed);
                }
            }
            InstKind::Poll => {
                let back = self.out.label();
                let slow = self.slow_path(SlowPath::Poll(inst, back));
                P::poll(self.out, regs.first().copied(), slow);
                self.out.bind(back);
            }
            InstKind::Jump => self.jump(succ(0), next),
            InstKind::Branch(test) => {
                let (taken, other) = (succ(0), succ(1));
                // Without a block to fall into, the conditional branch goes to the likelier one.
                let is_rarer = |a: u32, b: u32| {
                    let [a, b] = [a, b].map(|block| &self.code.blocks[block as usize]);
                    (a.cold, !a.in_loop) > (b.cold, !b.in_loop)
                };
                let flips = Some(taken) == next || Some(other) != next && is_rarer(taken, other);
                let (test, taken, other) =
                    if flips { (test.negated(), other, taken) } else { (test, taken, other) };
                P::branch(self.out, test, &regs, Label(taken));
                self.jump(other, next);
            }
            InstKind::Switch(table) => {
                let table = self.func.tables[table]
                    .iter()
                    .map(|&edge| Label(succ(edge as usize)))
                    .collect();
                P::switch(self.out, &regs, table, Label(succ(0)));
            }
            InstKind::Return(ty) => self.epilogue(ty),
            InstKind::TailCall(target) => {
                if self.frame.exists {
                    P::drop_frame(self.out, self.frame.shape);
                }
                P::tail_call(self.out, callee::<P>(target));
            }
        }
    }

    fn jump(&mut self, target: u32, next: Option<u32>) {
        if Some(target) == next {
            return;
        }
        // A bare return is no longer than the jump to it, or is worth its length.
        let is_short = !self.frame.exists || self.frame.lazy || self.hot;
        match *self.code.terminator(target as usize) {
            InstKind::Return(ty)
                if is_short && self.allocated.steps(target as usize).len() == 1 =>
            {
                self.epilogue(ty)
            }
            _ => P::jump(self.out, Label(target)),
        }
    }
}

fn callee<P: Processor>(target: Target) -> Callee {
    match target {
        Target::Method | Target::Own => {
            Callee::Indirect(Address::Register(P::CONVENTION.arguments[0], method::CODE))
        }
        Target::Runtime(slot) => Callee::Entrypoint(slot),
        Target::Thunk(thunk) => Callee::Stub(thunk.into()),
    }
}
