//! Machine instructions on virtual registers, in the shape that regalloc2 reads.

use std::ops::Range;

use ir::{Linkage, Site, Slot, Table, Target, Trap, Type};
use regalloc2::{Block, Operand, VReg};

use super::{InstSet, Processor, RegSet, Test, core};

/// A word of the frame, or the first of a double's two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StackAddress {
    /// The low or high word of a slot.
    Slot(Slot, u8),
    /// The home of a word of the next call. Word 0 holds the function's own `Method*`.
    Outgoing(u16),
}

/// Which operand of a bounds check is a constant in the instruction, if any.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Immediate {
    None,
    Index(i32),
    Length(i32),
    /// The length stays in memory, so the operands are the array and then any index.
    Array(Option<i32>),
}

/// What a call itself puts in an argument register. The allocator is spared these: to be in a
/// particular register at many calls would cut a long-lived value into many pieces.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ArgumentSource {
    /// The call's operand at this position, wherever it is.
    Operand(u8),
    Constant(i32),
    /// The `Method*` or the receiver, from the frame.
    Frame(StackAddress),
}

#[derive(Debug)]
pub(crate) enum InstKind<P: InstSet> {
    Target(P::Inst),
    /// Defines the arguments that come in registers.
    Arguments,
    /// Copies its second operand to its first.
    Copy,
    /// Only uses its operand.
    KeepAlive,
    Load(StackAddress, Type),
    Store(StackAddress, Type),
    /// The span is that of its setups.
    Call(Target, [u32; 2]),
    /// Throws if the test holds.
    Trap(Trap, Test<P::Compare>, Immediate),
    /// Throws for null if the next instruction faults.
    Fault,
    Poll,

    /// Stands for the entry, and for the runtime's jumps to the handlers.
    Dispatch,
    Jump,
    Branch(Test<P::Compare>),
    /// The table has positions among the successors.
    Switch(Table),
    Return(Type),
    TailCall(Target),
    Unreachable,
}

pub(crate) struct MachInst<P: InstSet> {
    pub kind: InstKind<P>,
    pub operands: Range<u32>,
    pub site: Site,
}

#[derive(Default)]
pub(crate) struct MachBlock {
    pub insts: Range<u32>,
    pub succs: Range<u32>,
    pub preds: Range<u32>,
    pub params: Range<u32>,
    /// What a final `Jump` passes.
    pub args: Range<u32>,
    /// The dex pc, if the block starts a handler.
    pub handler: Option<u32>,
    pub cold: bool,
    pub in_loop: bool,
    /// If the block heads a loop, the number of blocks in it, which follow in order.
    pub loop_blocks: u32,
}

#[derive(Default)]
pub(crate) struct VCode<P: InstSet> {
    pub insts: Vec<MachInst<P>>,
    pub blocks: Vec<MachBlock>,
    pub operands: Vec<Operand>,
    pub edges: Vec<Block>,
    pub lists: Vec<VReg>,
    /// The argument registers that calls fill, and with what.
    pub setups: Vec<(u8, ArgumentSource)>,
    /// For each virtual register, whether the collector must see its value.
    pub is_root: Vec<bool>,
    /// For each `Try`, by its value's index, its handlers among `edges`.
    pub handlers: Vec<Range<u32>>,
    /// The types of the local slots.
    pub locals: Vec<Type>,
    /// The dex registers of monitors, and whether each only ever holds the receiver.
    pub monitors: Vec<(u16, bool)>,
    /// How many words calls need at the bottom of the frame.
    pub outgoing_words: u32,
    /// Whether some innermost loop makes no calls on its usual path.
    pub has_tight_loop: bool,
    /// Whether the function calls anything that returns.
    pub calls: bool,
    /// Whether its traps have the `Method*` and the receiver where they were on entry, so that
    /// they can build the frame themselves.
    pub traps_keep_arguments: bool,
}

pub(crate) fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl<P: Processor> InstKind<P> {
    /// The registers that it may change besides its results'.
    pub fn clobbers(&self) -> RegSet {
        match self {
            Self::Call(target, _) => clobbered_by::<P>(target.linkage()),
            _ => RegSet::NONE,
        }
    }

    pub fn is_safepoint(&self) -> bool {
        match self {
            Self::Call(target, _) => target.is_safepoint(),
            _ => matches!(self, Self::Trap(..) | Self::Fault | Self::Poll),
        }
    }
}

impl<P: Processor> VCode<P> {
    pub fn clear(&mut self) {
        self.insts.clear();
        self.blocks.clear();
        self.operands.clear();
        self.edges.clear();
        self.lists.clear();
        self.setups.clear();
        self.is_root.clear();
        self.handlers.clear();
        self.locals.clear();
        self.monitors.clear();
        self.outgoing_words = 0;
        self.has_tight_loop = false;
    }

    pub fn succs(&self, block: usize) -> &[Block] {
        &self.edges[span(&self.blocks[block].succs)]
    }

    pub fn preds(&self, block: usize) -> &[Block] {
        &self.edges[span(&self.blocks[block].preds)]
    }

    pub fn operands_of(&self, inst: &MachInst<P>) -> &[Operand] {
        &self.operands[span(&inst.operands)]
    }

    /// Whether the collector must see the value of an operand.
    pub fn holds_root(&self, operand: Operand) -> bool {
        self.is_root.get(operand.vreg().vreg()) == Some(&true)
    }

    pub fn terminator(&self, block: usize) -> &InstKind<P> {
        &self.insts[self.blocks[block].insts.end as usize - 1].kind
    }

    /// The blocks that an exception from `inst` may reach.
    pub fn handlers_of(&self, inst: usize) -> &[Block] {
        let handlers = self.insts[inst].site.handlers.expand();
        handlers.map_or(&[], |value| &self.edges[span(&self.handlers[value.as_u32() as usize])])
    }

    /// Derives each block's predecessors from the successors.
    pub fn link_blocks(&mut self) {
        for block in 0..self.blocks.len() {
            for edge in span(&self.blocks[block].succs) {
                self.blocks[self.edges[edge].index()].preds.end += 1;
            }
        }
        let mut next = self.edges.len() as u32;
        for block in &mut self.blocks {
            let count = block.preds.end;
            block.preds = next..next;
            next += count;
        }
        self.edges.resize(next as usize, Block::invalid());
        for block in 0..self.blocks.len() {
            for edge in span(&self.blocks[block].succs) {
                let preds = &mut self.blocks[self.edges[edge].index()].preds;
                self.edges[preds.end as usize] = Block::new(block);
                preds.end += 1;
            }
        }
    }
}

/// The registers that a call clobbers.
pub(crate) fn clobbered_by<P: Processor>(linkage: Linkage) -> RegSet {
    match linkage.is_light() {
        true => (P::CALLER_SAVED & RegSet::FLOAT)
            .with(core(P::LIGHT_CALL_REGISTERS[0]))
            .with(core(P::LIGHT_CALL_REGISTERS[1])),
        false => P::CALLER_SAVED,
    }
}
