//! Machine instructions on virtual registers: what selection makes and the later steps read.
//!
//! The code is in SSA form with block parameters, as regalloc2 requires. Everything of variable
//! length lies in a few shared vectors and is named by a range, so a function allocates nothing
//! once those have grown.

use std::ops::Range;

use ir::{Linkage, Site, Slot, Table, Target, Trap, Type};
use regalloc2::{Block, Operand, VReg};

use super::{InstSet, Processor, RegSet, Test, core};

/// A place in the frame, whose offset is not known until the frame is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StackAddress {
    /// The low (0) or high (1) word of a slot.
    Slot(Slot, u8),
    /// The home of an argument word of the next call.
    Outgoing(u16),
}

impl StackAddress {
    /// The function's own `Method*`, which is at the bottom of its frame.
    pub const METHOD: Self = Self::Outgoing(0);
    /// The receiver's home, which the prologue fills.
    pub const RECEIVER: Self = Self::Slot(Slot::Incoming(1), 0);
}

/// Which of a bounds check's index and length is not an operand. Its throw needs both.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Immediate {
    None,
    Index(i32),
    Length(i32),
    /// The operands are the array, and then the index unless that is a constant.
    LengthInMemory {
        index: Option<i32>,
    },
}

/// An argument register that a call fills itself, unknown to the allocator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ArgumentMove {
    pub register: u8,
    pub source: ArgumentSource,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ArgumentSource {
    /// The call's operand at this position, wherever it is.
    Operand(u8),
    Constant(i32),
    /// The `Method*` or the receiver.
    Frame(StackAddress),
}

/// What an instruction does. All but `Target` are the machine layer's own.
#[derive(Clone, Debug)]
pub(crate) enum InstKind<P: InstSet> {
    /// One of the processor's instructions.
    Target(P::Inst),
    /// Defines the arguments that come in registers.
    Arguments,
    /// Copies its second operand to its first.
    Copy,
    /// Does nothing, but uses its operand, which so stays a root.
    KeepAlive,
    /// The same, for the argument in the home of this word.
    KeepArgument(u16),
    Load(StackAddress, Type),
    Store(StackAddress, Type),
    /// Its operands are its uses and then its results.
    Call {
        target: Target,
        /// Among [`VCode::argument_moves`].
        moves: Range<u32>,
    },
    /// Throws if the test holds.
    Trap(Trap, Test<P::Compare>, Immediate),
    /// Marks the next instruction as one whose fault throws for null.
    Fault,
    /// Lets the thread be suspended. Its one optional operand is a scratch register.
    Poll,

    /// Leads to the entry and to every handler, for the allocator's sake. It is not emitted.
    Dispatch,
    Jump,
    /// Goes to the first successor if the test holds, and else to the second.
    Branch(Test<P::Compare>),
    /// The table holds positions among the successors.
    Switch(Table),
    Return(Type),
    TailCall(Target),
    Unreachable,
}

pub(crate) struct MachInst<P: InstSet> {
    pub kind: InstKind<P>,
    /// Among [`VCode::operands`].
    pub operands: Range<u32>,
    pub site: Site,
    /// Among [`VCode::folded_pcs`].
    pub folded_pcs: Range<u32>,
}

#[derive(Clone, Default)]
pub(crate) struct MachBlock {
    pub insts: Range<u32>,
    /// Among [`VCode::edges`], as are `preds`.
    pub succs: Range<u32>,
    pub preds: Range<u32>,
    /// Among [`VCode::lists`], as are `args`.
    pub params: Range<u32>,
    /// What a final `Jump` passes.
    pub args: Range<u32>,
    /// The dex pc, if the block starts a handler.
    pub handler: Option<u32>,
    pub cold: bool,
    /// Whether speed outweighs size.
    pub hot: bool,
    /// How many loops it is in.
    pub loop_depth: u8,
    /// What one more instruction in it costs, in time and in size.
    pub weight: u32,
    /// Whether the values that live through it may well leave no register free, as on the usual path of
    /// an innermost loop that makes no calls there.
    pub is_crowded: bool,
    /// If the block heads a loop, the number of blocks in it, which follow in order.
    pub loop_blocks: u32,
}

/// A `monitor-enter`. While the lock is held, a thread dump reads the object from its dex register.
#[derive(Clone, Copy)]
pub(crate) struct Monitor {
    pub register: u16,
    pub is_receiver: bool,
}

/// A function's machine code.
#[derive(Default)]
pub(crate) struct VCode<P: InstSet> {
    pub insts: Vec<MachInst<P>>,
    pub blocks: Vec<MachBlock>,
    pub operands: Vec<Operand>,
    pub edges: Vec<Block>,
    pub lists: Vec<VReg>,
    pub argument_moves: Vec<ArgumentMove>,
    /// The dex pcs of IR instructions that others have folded in, if a source map is wanted.
    pub folded_pcs: Vec<u32>,
    /// For each virtual register, whether the collector must see its value.
    pub is_root: Vec<bool>,
    /// For each `Try`, by its value's index, its handlers among `edges`.
    pub handlers: Vec<Range<u32>>,
    /// The types of the local slots.
    pub locals: Vec<Type>,
    pub monitors: Vec<Monitor>,
    /// The argument words that the prologue stores in their homes, besides a receiver, ascending.
    pub stored_words: Vec<u16>,
    /// How many words calls need at the bottom of the frame.
    pub outgoing_words: u32,
    /// Whether the function calls anything that returns.
    pub calls: bool,
    /// Whether its traps have the `Method*` where it was on entry, so that they can
    /// build the frame themselves.
    pub traps_keep_method: bool,
}

/// A stored range, as one to index with.
pub(crate) fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl<P: Processor> InstKind<P> {
    /// The registers that it may change besides its results'.
    pub fn clobbers(&self) -> RegSet {
        match self {
            Self::Call { target, .. } => clobbered_by::<P>(target.linkage()),
            _ => RegSet::NONE,
        }
    }

    /// Whether it only keeps a value alive, and makes no code.
    pub fn is_only_a_use(&self) -> bool {
        matches!(self, Self::KeepAlive | Self::KeepArgument(_))
    }

    pub fn is_safepoint(&self) -> bool {
        match self {
            Self::Call { target, .. } => target.is_safepoint(),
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
        self.argument_moves.clear();
        self.folded_pcs.clear();
        self.is_root.clear();
        self.handlers.clear();
        self.locals.clear();
        self.monitors.clear();
        self.stored_words.clear();
        self.outgoing_words = 0;
    }

    pub fn succs(&self, block: usize) -> &[Block] {
        &self.edges[span(&self.blocks[block].succs)]
    }

    pub fn preds(&self, block: usize) -> &[Block] {
        &self.edges[span(&self.blocks[block].preds)]
    }

    /// The parameters of the block that `block` jumps to, each with the value that it passes.
    pub fn passed_by(&self, block: usize) -> impl Iterator<Item = (VReg, VReg)> {
        let params =
            self.succs(block).first().map_or(0..0, |succ| span(&self.blocks[succ.index()].params));
        let args = &self.lists[span(&self.blocks[block].args)];
        self.lists[params].iter().copied().zip(args.iter().copied())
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

    /// Moves the newest instructions, from `first` on, to just before the terminator of `block`.
    pub fn move_to_end_of(&mut self, block: usize, first: usize) {
        let count = self.insts.len() - first;
        let (block, later) = self.blocks[block..].split_first_mut().expect("the block is selected");
        self.insts[block.insts.end as usize - 1..].rotate_right(count);
        block.insts.end += count as u32;
        for block in later {
            block.insts = block.insts.start + count as u32..block.insts.end + count as u32;
        }
    }

    /// Derives each block's predecessors from the successors, by a counting sort of the edges.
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
    if linkage.is_light() {
        let [first, second] = P::LIGHT_CALL_REGISTERS;
        (P::CALLER_SAVED & RegSet::FLOAT).with(core(first)).with(core(second))
    } else {
        P::CALLER_SAVED
    }
}
