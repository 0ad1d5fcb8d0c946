//! Finds the registers and slots that hold a live reference at each safepoint.
//!
//! This is liveness over the allocated code: a location is a root if what it holds is later used
//! as a reference. The allocator need know nothing of it.

use std::ops::Range;

use ir::Slot;
use ir::analysis::refill;
use regalloc2::{Allocation, Function, Inst, OperandKind, RegClass};

use super::Processor;
use super::allocated::{Allocated, Step};
use super::vcode::{Kind, Place, VCode, span};

/// Where a word can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Register(u8),
    Spill(u32),
    Local(u32),
    Incoming(u16),
}

const REGISTERS: usize = 16;

#[derive(Default)]
pub(crate) struct Roots {
    /// For each instruction that is a safepoint, its roots among `locations`.
    at: Vec<Range<u32>>,
    /// The roots of all safepoints.
    pub locations: Vec<Location>,
    /// The first bits of the local slots and of the incoming words.
    locals: usize,
    incoming: usize,
    /// The live locations at the start of each block, among `bits`. Few are, of many in all.
    live_in: Vec<Range<u32>>,
    bits: Vec<u32>,
    was_read: Vec<bool>,
    live: SparseSet,
}

/// A set of small numbers that is as quick to list and to empty as it is small.
#[derive(Default)]
struct SparseSet {
    members: Vec<u32>,
    positions: Vec<u32>,
}

impl SparseSet {
    fn position(&self, bit: usize) -> Option<usize> {
        let position = *self.positions.get(bit)? as usize;
        (self.members.get(position) == Some(&(bit as u32))).then_some(position)
    }

    fn insert(&mut self, bit: usize) {
        if self.position(bit).is_none() {
            self.positions.resize(self.positions.len().max(bit + 1), 0);
            self.positions[bit] = self.members.len() as u32;
            self.members.push(bit as u32);
        }
    }

    fn remove(&mut self, bit: usize) -> bool {
        let Some(position) = self.position(bit) else { return false };
        self.members.swap_remove(position);
        if let Some(&moved) = self.members.get(position) {
            self.positions[moved as usize] = position as u32;
        }
        true
    }
}

fn bit_of(allocation: Allocation) -> Option<usize> {
    match allocation.as_reg() {
        Some(reg) => (reg.class() == RegClass::Int).then_some(reg.hw_enc()),
        None => Some(REGISTERS + allocation.as_stack()?.index()),
    }
}

impl Roots {
    pub fn compute<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated) {
        refill(&mut self.at, code.insts.len(), 0..0);
        self.locations.clear();
        if !code.calls || !code.is_root.contains(&true) {
            return;
        }
        self.locals = REGISTERS + allocated.spill_words;
        self.incoming = self.locals + code.locals.len();
        refill(&mut self.live_in, code.blocks.len(), 0..0);
        self.bits.clear();
        // The sets only grow. A round is the last unless one grew after it had been read.
        loop {
            self.locations.clear();
            refill(&mut self.was_read, code.blocks.len(), false);
            let mut stale = false;
            for block in (0..code.blocks.len()).rev() {
                self.walk(code, allocated, block);
                if self.live.members.len() != self.live_in[block].len() {
                    let start = self.bits.len() as u32;
                    self.bits.extend_from_slice(&self.live.members);
                    self.live_in[block] = start..self.bits.len() as u32;
                    stale |= self.was_read[block];
                }
            }
            if !stale {
                return;
            }
        }
    }

    fn merge(&mut self, blocks: &[regalloc2::Block]) {
        for block in blocks {
            self.was_read[block.index()] = true;
            for &bit in &self.bits[span(&self.live_in[block.index()])] {
                self.live.insert(bit as usize);
            }
        }
    }

    /// Goes backwards through a block, and leaves its live-in set in `live`.
    fn walk<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated, block: usize) {
        self.live.members.clear();
        if !matches!(code.terminator(block), Kind::Dispatch) {
            self.merge(code.succs(block));
        }
        for &step in allocated.steps(block).iter().rev() {
            let inst = match step {
                Step::Inst(inst) => inst as usize,
                Step::Move { from, to } => {
                    if bit_of(to).is_some_and(|to| self.live.remove(to)) {
                        self.live.insert(bit_of(from).expect("a reference is no float"));
                    }
                    continue;
                }
            };
            let operands = code.inst_operands(Inst::new(inst)).iter().zip(allocated.operands(inst));
            let is_root = |operand: &regalloc2::Operand| {
                operand.as_fixed_nonallocatable().is_none() && code.is_root[operand.vreg().vreg()]
            };
            let mut defines_live = false;
            for (_, allocation) in
                operands.clone().filter(|(operand, _)| operand.kind() == OperandKind::Def)
            {
                defines_live |= bit_of(allocation).is_some_and(|bit| self.live.remove(bit));
            }
            match &code.insts[inst].kind {
                &Kind::Load(Place::Slot(slot, _), _) if defines_live => {
                    if let Some(bit) = self.slot_bit(slot) {
                        self.live.insert(bit);
                    }
                }
                &Kind::Store(Place::Slot(slot, _), _) => {
                    let is_live = self.slot_bit(slot).is_some_and(|bit| self.live.remove(bit));
                    if let Some(stored) =
                        allocated.operands(inst).next().and_then(bit_of).filter(|_| is_live)
                    {
                        self.live.insert(stored);
                    }
                }
                kind if kind.is_safepoint() => {
                    let returns = matches!(kind, Kind::Poll)
                        || matches!(kind, Kind::Call(t, _) if t.collects());
                    self.merge(code.handlers_of(inst));
                    self.record(code, inst, returns);
                }
                _ => {}
            }
            for (_, allocation) in
                operands.filter(|(o, _)| o.kind() == OperandKind::Use && is_root(o))
            {
                self.live.insert(bit_of(allocation).expect("a reference is no float"));
            }
        }
    }

    fn slot_bit(&self, slot: Slot) -> Option<usize> {
        match slot {
            Slot::Local(index) => Some(self.locals + index as usize),
            Slot::Incoming(word) => Some(self.incoming + usize::from(word)),
            Slot::Monitor(_) => None,
        }
    }

    /// Where nothing returns after a collection, only what a handler needs counts.
    fn record<P: Processor>(&mut self, code: &VCode<P>, inst: usize, returns: bool) {
        let start = self.locations.len() as u32;
        let is_caught = !code.handlers_of(inst).is_empty();
        for &bit in &self.live.members {
            let location = match bit as usize {
                bit if bit < REGISTERS => Location::Register(bit as u8),
                bit if bit < self.locals => Location::Spill((bit - REGISTERS) as u32),
                bit if bit < self.incoming => Location::Local((bit - self.locals) as u32),
                bit => Location::Incoming((bit - self.incoming) as u16),
            };
            if returns || is_caught && bit as usize >= self.locals {
                self.locations.push(location);
            }
        }
        self.at[inst] = start..self.locations.len() as u32;
    }

    pub fn at(&self, inst: usize) -> &[Location] {
        &self.locations[span(&self.at[inst])]
    }
}
