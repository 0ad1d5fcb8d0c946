//! The selector's state, and its handling of one instruction.

use ir::analysis::{BlockWeights, Flow, Loop, refill};
use ir::{Block, Function, Op, Region, Site, Slot, Type, Value};
use regalloc2::Operand;

use super::checks::ImplicitCheck;
use super::remat::Remat;
use super::uses::UseAnalysis;
use super::values::{ValueRegs, Word, is_alias};
use crate::machine::vcode::{InstKind, MachInst, Monitor, StackAddress, VCode};
use crate::machine::{InstSet, OpClass, Processor};

/// How many sunk values may feed one another. It bounds the recursion when they are selected.
const MAX_SINK_DEPTH: u8 = 3;

/// The selector's memory, which is kept from one function to the next.
#[derive(Default)]
pub(crate) struct Tables {
    uses: UseAnalysis,
    weights: BlockWeights,
    remat: Remat,
    regs: Vec<ValueRegs>,
    block_numbers: Vec<u32>,
}

/// Selects one function. A processor's folder adds its own methods to this type.
pub(crate) struct Selector<'a, P: InstSet> {
    pub func: &'a Function,
    pub(super) flow: &'a Flow,
    pub(super) code: &'a mut VCode<P>,
    pub(super) uses: &'a UseAnalysis,
    pub(super) weights: &'a BlockWeights,
    pub(super) remat: &'a mut Remat,
    /// For each value, what has been selected of it so far.
    pub(super) regs: &'a mut [ValueRegs],
    /// For each block, the number of its machine block.
    pub(super) block_numbers: &'a mut Vec<u32>,
    pub(super) block: Block,
    /// The latest innermost loop, if it makes no calls on its usual path.
    pub(super) tight_loop: Option<Loop>,
    /// The site that new instructions get.
    pub(super) site: Site,
    /// The value that the processor is selecting.
    pub(super) selecting: Option<Value>,
    /// The instructions of the block that follow the current one.
    pub(super) rest: &'a [Value],
    /// The call epoch in which the current instruction reads its operands.
    pub(super) epoch: u32,
    /// A null check that waits for the access which will stand for it.
    pub(super) implicit_check: Option<ImplicitCheck>,
    /// Whether to record the dex pcs of folded instructions.
    source_map: bool,
}

impl<'a, P: Processor> Selector<'a, P> {
    /// Fills `code` with the instructions of `func`.
    pub(in crate::machine) fn run(
        func: &'a Function,
        flow: &'a Flow,
        tables: &'a mut Tables,
        code: &'a mut VCode<P>,
        source_map: bool,
    ) {
        let Tables { uses, weights, remat, regs, block_numbers } = tables;
        uses.compute::<P>(func, flow);
        weights.compute(func, flow);
        remat.clear();
        refill(regs, func.insts.len(), ValueRegs::default());
        code.clear();
        code.stored_words.extend(func.dex_frame.iter().flat_map(|frame| &frame.stored_on_entry));
        code.calls = uses.makes_calls;
        code.traps_keep_method = uses.is_small_leaf;
        let mut this = Self {
            func,
            flow,
            code,
            uses,
            weights,
            remat,
            regs,
            block_numbers,
            block: Function::ENTRY,
            tight_loop: None,
            site: Site::default(),
            selecting: None,
            rest: &[],
            epoch: 0,
            implicit_check: None,
            source_map,
        };
        this.select_blocks();
    }

    /// Selects an instruction that does not end its block, or sinks it.
    pub(super) fn select_inst(&mut self, inst: Value) {
        let func = self.func;
        self.site = func[inst].site;
        // A call's result belongs to the epoch that it starts, and its operands to the one before.
        self.epoch = self.uses[inst].epoch - u32::from(func[inst].op.is_call());
        match func[inst].op {
            _ if is_alias(func, inst) => {}
            // An array's length, which every bounds check reads from memory for itself.
            Op::Load(Region::Fixed, ..) if self.uses[inst].count == 0 => {}
            Op::Call(target) => self.call(inst, target),
            Op::Catch if func.dex_frame.is_some() => {
                self.call(inst, ir::Target::Thunk(ir::Thunk::TakeException))
            }
            Op::Catch => self.call(inst, ir::Target::Thunk(ir::Thunk::Catch)),
            Op::Check(trap) => self.check(inst, trap),
            Op::Poll => {
                self.push_kind(InstKind::Poll, &[]);
                self.remat.forget_recent();
            }
            Op::KeepAlive => self.keep_alive(func.args(inst)[0]),
            Op::IdentityHash => {
                let object = Operand::reg_use(self.reg(func.args(inst)[0]));
                let number = Operand::reg_def(self.result(inst));
                self.push_kind(InstKind::Copy, &[number, object]);
            }
            Op::LoadSlot(slot) => self.load_slot(inst, slot),
            Op::StoreSlot(slot) => self.store_slot(func.args(inst)[0], slot),
            _ => match self.sink_depth(inst) {
                Some(depth) => self.regs[inst.as_u32() as usize].sink_depth = depth,
                None => self.select_value(inst),
            },
        }
    }

    /// Has the processor select `value`. A sunk one keeps its own dex pc, not its user's.
    pub(super) fn select_value(&mut self, value: Value) {
        let outer = self.selecting.replace(value);
        let outer_pc = std::mem::replace(&mut self.site.pc, self.func[value].site.pc);
        P::select(self, value, OpClass::of(self.func, value));
        self.note_folded(value);
        (self.selecting, self.site.pc) = (outer, outer_pc);
    }

    /// If `inst` should be sunk to its use, the length of the chain of sunk values that it ends.
    fn sink_depth(&self, inst: Value) -> Option<u8> {
        let uses = &self.uses[inst];
        if uses.count != 1 || uses.is_pinned || !P::may_sink(self.func, inst) {
            return None;
        }
        let operands = self.func.args(inst).iter();
        let depth = 1 + operands.map(|&arg| self.regs_of(arg).sink_depth).max().unwrap_or(0);
        // A load must not pass a store, and nor must anything that takes one along.
        let may_move = !(uses.crosses_effect && self.includes_load(inst));
        (may_move && depth <= MAX_SINK_DEPTH).then_some(depth)
    }

    /// Whether `inst`, or a sunk value that feeds it, reads memory.
    fn includes_load(&self, inst: Value) -> bool {
        matches!(self.func[inst].op, Op::Load(..))
            || self.func.args(inst).iter().any(|&arg| self.is_sunk(arg) && self.includes_load(arg))
    }

    /// Credits the last instruction with the bytecode that `user` has folded in. Those are its
    /// operands that are still sunk now that it has been selected.
    #[inline]
    pub(super) fn note_folded(&mut self, user: Value) {
        if self.source_map {
            let start = self.code.folded_pcs.len() as u32;
            self.list_folded(user);
            if let Some(last) = self.code.insts.last_mut()
                && self.code.folded_pcs.len() as u32 > start
            {
                last.folded_pcs = start..self.code.folded_pcs.len() as u32;
            }
        }
    }

    fn list_folded(&mut self, user: Value) {
        for &arg in self.func.args(user) {
            if self.is_sunk(arg) {
                self.list_folded(arg);
                self.code.folded_pcs.push(self.func[arg].site.pc);
            }
        }
    }

    fn load_slot(&mut self, inst: Value, slot: Slot) {
        self.note_slot(slot, self.func[inst].ty);
        for word in self.words(inst) {
            let result = Operand::reg_def(self.result(word));
            let address = StackAddress::Slot(slot, word.1);
            self.push_kind(InstKind::Load(address, self.type_of(word)), &[result]);
        }
    }

    fn store_slot(&mut self, value: Value, slot: Slot) {
        self.note_slot(slot, self.func[value].ty);
        if let Slot::Monitor(register) = slot {
            self.code.monitors.push(Monitor { register, is_receiver: self.is_receiver(value) });
        }
        for word in self.words(value) {
            self.store(word, StackAddress::Slot(slot, word.1));
        }
    }

    /// Records the type of a local slot, for the frame's layout.
    fn note_slot(&mut self, slot: Slot, ty: Type) {
        if let Slot::Local(index) = slot {
            let locals = &mut self.code.locals;
            locals.resize(locals.len().max(index as usize + 1), Type::Void);
            locals[index as usize] = ty;
        }
    }

    pub(super) fn store(&mut self, word: Word, address: StackAddress) {
        let value = Operand::reg_use(self.reg(word));
        self.push_kind(InstKind::Store(address, self.type_of(word)), &[value]);
    }

    /// Keeps `object` a root up to here, wherever the allocator has it.
    pub(super) fn keep_alive(&mut self, object: Value) {
        if !self.is_root(object) {
            return;
        }
        match self.func[object].op {
            Op::Argument(word) if self.is_rematerialized(object.into()) => {
                self.push_kind(InstKind::KeepArgument(word), &[]);
            }
            _ => {
                let object = Operand::any_use(self.reg(object));
                self.push_kind(InstKind::KeepAlive, &[object]);
            }
        }
    }

    /// Yields the block's next instruction if it `suits`. The caller must then define its result.
    pub fn absorb_next(&mut self, suits: impl FnOnce(&Function, Value) -> bool) -> Option<Value> {
        self.rest.first().filter(|&&next| suits(self.func, next))?;
        self.rest.split_off_first().copied()
    }

    /// Whether speed outweighs size in the current block.
    pub fn is_hot(&self) -> bool {
        self.code.blocks.last().is_some_and(|block| block.hot)
    }

    /// Appends one of the processor's instructions.
    pub fn push(&mut self, inst: P::Inst, operands: &[Operand]) {
        self.push_kind(InstKind::Target(inst), operands);
    }

    pub(super) fn push_kind(&mut self, kind: InstKind<P>, operands: &[Operand]) {
        let uses = |reg| operands.iter().any(|operand| operand.vreg() == reg);
        if let Some(check) = self.implicit_check.take_if(|check| uses(check.object)) {
            return self.push_faulting(check, kind, operands);
        }
        let start = self.code.operands.len() as u32;
        // Lists are too short for a call of `memcpy` to pay.
        operands.iter().for_each(|&operand| self.code.operands.push(operand));
        let operands = start..start + operands.len() as u32;
        self.code.insts.push(MachInst { kind, operands, site: self.site, folded_pcs: 0..0 });
        self.remat.tick();
    }
}
