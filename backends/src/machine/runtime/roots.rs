//! Finds the registers and slots that hold a live reference at each safepoint.
//!
//! This is liveness over the allocated code: a location is a root if what it holds is later used
//! as a reference. The allocator need know nothing of it.

use std::ops::Range;

use ir::analysis::refill;
use ir::{Function, Op, Slot, Type};
use regalloc2::OperandKind;

use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::vcode::{InstKind, StackAddress, VCode, span};
use crate::machine::{Allocation, Processor, RegSet};

/// Where a word can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Register(u8),
    Spill(u32),
    Local(u32),
    Incoming(u16),
}

#[derive(Default)]
pub(crate) struct Roots {
    /// For each instruction that is a safepoint, its roots among `locations`.
    at: Vec<Range<u32>>,
    /// The roots of all safepoints.
    pub locations: Vec<Location>,
    /// The roots on the stack just after the prologue.
    on_entry: Vec<Location>,
    /// The first numbers of the local slots and of the incoming words. Spill slots come first.
    locals: usize,
    incoming: usize,
    /// The registers that are live at the start of each block, and its live words among `words`.
    /// Few of those are, of many in all.
    live_in: Vec<(RegSet, Range<u32>)>,
    words: Vec<u32>,
    was_read: Vec<bool>,
    live_registers: RegSet,
    live_words: SparseSet,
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

/// The argument words that hold references, other than the `Method*`.
pub(crate) fn reference_arguments(func: &Function) -> impl Iterator<Item = u16> {
    func.arguments().filter_map(|value| match (func[value].op, func[value].ty) {
        (Op::Argument(word @ 1..), Type::Ref) => Some(word),
        _ => None,
    })
}

impl Roots {
    pub fn compute<P: Processor>(
        &mut self,
        func: &Function,
        code: &VCode<P>,
        allocated: &Allocated,
    ) {
        self.on_entry.clear();
        let on_stack = |&word: &u16| usize::from(word) >= P::CONVENTION.arguments.len();
        self.on_entry.extend(reference_arguments(func).filter(on_stack).map(Location::Incoming));
        refill(&mut self.at, code.insts.len(), 0..0);
        self.locations.clear();
        if !code.calls || !code.is_root.contains(&true) {
            return;
        }
        self.locals = allocated.spill_words;
        self.incoming = self.locals + code.locals.len();
        refill(&mut self.live_in, code.blocks.len(), (RegSet::NONE, 0..0));
        self.words.clear();
        // The sets only grow. A round is the last unless one grew after it had been read.
        loop {
            self.locations.clear();
            refill(&mut self.was_read, code.blocks.len(), false);
            let mut stale = false;
            for block in (0..code.blocks.len()).rev() {
                self.walk(code, allocated, block);
                let (registers, words) = &mut self.live_in[block];
                let mut grew = std::mem::replace(registers, self.live_registers) != *registers;
                if self.live_words.members.len() != words.len() {
                    let start = self.words.len() as u32;
                    self.words.extend_from_slice(&self.live_words.members);
                    (*words, grew) = (start..self.words.len() as u32, true);
                }
                stale |= grew && self.was_read[block];
            }
            if !stale {
                return;
            }
        }
    }

    fn merge(&mut self, blocks: &[regalloc2::Block]) {
        for block in blocks {
            self.was_read[block.index()] = true;
            let (registers, words) = &self.live_in[block.index()];
            self.live_registers |= *registers;
            self.words[span(words)].iter().for_each(|&word| self.live_words.insert(word as usize));
        }
    }

    fn insert(&mut self, place: Allocation) {
        self.live_registers |= place.as_set();
        if let Some(slot) = place.slot() {
            self.live_words.insert(slot);
        }
    }

    /// Returns whether the place was live.
    fn remove(&mut self, place: Allocation) -> bool {
        let was_live = self.live_registers.contains(place);
        self.live_registers &= !place.as_set();
        was_live || place.slot().is_some_and(|slot| self.live_words.remove(slot))
    }

    /// Goes backwards through a block, and leaves what is live at its start.
    fn walk<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated, block: usize) {
        self.live_registers = RegSet::NONE;
        self.live_words.members.clear();
        if !matches!(code.terminator(block), InstKind::Dispatch) {
            self.merge(code.succs(block));
        }
        for &step in allocated.steps(block).iter().rev() {
            match step {
                InstOrMove::Inst(inst) => self.inst(code, allocated, inst as usize),
                InstOrMove::Move { from, to } if self.remove(to) => self.insert(from),
                InstOrMove::Move { .. } => {}
            }
        }
    }

    fn inst<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated, index: usize) {
        let (inst, effects) = (&code.insts[index], allocated.effects[index]);
        let operands = |kind| {
            let all = code.operands_of(inst).iter().zip(allocated.operands(inst));
            all.filter(move |(operand, _)| operand.kind() == kind)
        };
        let defines_live = !(self.live_registers & effects.written).is_empty();
        self.live_registers &= !effects.written;
        if effects.spills {
            operands(OperandKind::Def).for_each(|(_, &place)| _ = self.remove(place));
        }
        match inst.kind {
            InstKind::Load(StackAddress::Slot(slot, _), _) if defines_live => {
                self.number(slot).into_iter().for_each(|word| self.live_words.insert(word));
            }
            InstKind::Store(StackAddress::Slot(slot, _), _)
                if self.number(slot).is_some_and(|word| self.live_words.remove(word)) =>
            {
                self.live_registers |= effects.read & RegSet::CORE;
            }
            ref kind if kind.is_safepoint() => {
                let returns = matches!(kind, InstKind::Poll)
                    || matches!(kind, InstKind::Call(t, _) if t.collects());
                let handlers = code.handlers_of(index);
                self.merge(handlers);
                if returns || !handlers.is_empty() {
                    self.record(index, returns);
                }
            }
            _ => {}
        }
        self.live_registers |= effects.roots;
        if effects.spills {
            let roots =
                operands(OperandKind::Use).filter(|(operand, _)| code.holds_root(**operand));
            roots.for_each(|(_, &place)| self.insert(place));
        }
    }

    fn number(&self, slot: Slot) -> Option<usize> {
        match slot {
            Slot::Local(index) => Some(self.locals + index as usize),
            Slot::Incoming(word) => Some(self.incoming + usize::from(word)),
            Slot::Monitor(_) => None,
        }
    }

    /// Where nothing returns after a collection, only what a handler needs counts.
    fn record(&mut self, inst: usize, returns: bool) {
        let start = self.locations.len() as u32;
        if returns {
            let registers = self.live_registers.allocations().filter_map(Allocation::position);
            self.locations.extend(registers.map(|number| Location::Register(number as u8)));
        }
        for &word in &self.live_words.members {
            self.locations.push(match word as usize {
                word if word >= self.incoming => Location::Incoming((word - self.incoming) as u16),
                word if word >= self.locals => Location::Local((word - self.locals) as u32),
                _ if returns => Location::Spill(word),
                _ => continue,
            });
        }
        self.at[inst] = start..self.locations.len() as u32;
    }

    pub fn on_entry(&self) -> &[Location] {
        &self.on_entry
    }

    pub fn at(&self, inst: usize) -> &[Location] {
        &self.locations[span(&self.at[inst])]
    }
}
