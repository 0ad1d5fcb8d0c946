//! What the verifier leaves for the SSA builder.

use std::ops::Range;

use super::lines::{Line, Lines};
use super::types::Ty;
use crate::dex::{Insn, NumType, Reg, TypeIdx};
use crate::link::ClassId;

/// A place in [`Analysis::blocks`], which are in order of pc. Block 0 is the entry, and may be a
/// branch target too.
pub type BlockIdx = u32;

/// What a register holds on every path to some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Nothing that may be read, or the upper half of a wide value.
    Dead,
    /// Zero, which may be used as an int, a float or null.
    Zero,
    /// Some constant, which may be used as an int or a float.
    Const,
    /// Some constant, which may be used as a long or a double.
    ConstWide,
    /// An int, or something narrower.
    Int,
    /// A float.
    Float,
    /// A long.
    Long,
    /// A double.
    Double,
    /// A reference, perhaps null or not yet constructed.
    Reference,
}

/// What an instruction's opcode leaves open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fact {
    /// Nothing more is known.
    #[default]
    None,
    /// An array instruction's array is null, so it always throws. What follows is still typed, as
    /// if a load had yielded zero.
    NullArray,
    /// The type of a primitive array's elements; those narrower than an int count as ints.
    Element(NumType),
    /// A call's first argument, the operand of `check-cast` or `instance-of`, or the array of
    /// `aget-object` or `aput-object` is null or an instance of this class, which is never an interface.
    Class(ClassId),
    /// Like `Class`, for an `aput-object` whose value would fit an array of that very class.
    Fits(ClassId),
}

/// An exception edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Catch {
    /// What it catches; `None` is everything.
    pub ty: Option<TypeIdx>,
    /// The handler's pc.
    pub pc: u32,
    /// The handler's block.
    pub block: BlockIdx,
}

/// Instructions that are entered only at the first, and that share their handlers. An instruction
/// that can throw does not end its block, and a `MoveResult` may start the block after its call.
#[derive(Clone, Debug)]
pub struct Block {
    pub(super) insns: Range<u32>,
    pub(super) successors: Range<u32>,
    pub(super) catches: Range<u32>,
    /// The registers on entry, once control has got here.
    pub(super) entry: Option<Line>,
    /// The number of monitors that are held on entry.
    pub(super) locks: u8,
    /// Whether control can arrive other than from the instruction before.
    pub(super) is_target: bool,
}

pub(super) fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Block {
    /// Its place in [`Analysis::insns`].
    #[inline]
    pub fn insns(&self) -> Range<usize> {
        widen(&self.insns)
    }

    /// Whether control can get here. Nothing is known of a block otherwise.
    #[inline]
    pub fn is_reachable(&self) -> bool {
        self.entry.is_some()
    }
}

/// A method's instructions, control flow and types. In a reachable block every operand is in range
/// and of the kind that its instruction needs, and call arguments agree with the callee's shorty.
#[derive(Default)]
pub struct Analysis {
    pub(super) insns: Vec<Insn>,
    pub(super) pcs: Vec<u32>,
    pub(super) facts: Vec<Fact>,
    pub(super) blocks: Vec<Block>,
    pub(super) successors: Vec<BlockIdx>,
    pub(super) catches: Vec<Catch>,
    pub(super) lines: Lines<Ty>,
}

impl Analysis {
    pub(super) fn clear(&mut self) {
        self.insns.clear();
        self.pcs.clear();
        self.facts.clear();
        self.blocks.clear();
        self.successors.clear();
        self.catches.clear();
    }

    /// Every instruction and payload, in order.
    #[inline]
    pub fn insns(&self) -> &[Insn] {
        &self.insns
    }

    /// The pc of each instruction.
    #[inline]
    pub fn pcs(&self) -> &[u32] {
        &self.pcs
    }

    /// The fact about each instruction.
    #[inline]
    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    /// The basic blocks.
    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Where control goes without an exception: the branch's target, or one block for each case of
    /// the switch in its table's order, and then the next block if control falls through.
    #[inline]
    pub fn successors(&self, block: &Block) -> &[BlockIdx] {
        &self.successors[widen(&block.successors)]
    }

    /// The handlers, in the order tried, of each instruction in `block` that
    /// [can throw](Insn::can_throw). They see the registers as they were before that instruction.
    /// The list is empty if none can.
    #[inline]
    pub fn catches(&self, block: &Block) -> &[Catch] {
        &self.catches[widen(&block.catches)]
    }

    /// Whether `reg` holds a reference on entry to `block`, and if so of what class, if that is known.
    #[inline]
    pub fn reference_type(&self, block: &Block, reg: Reg) -> Option<Option<ClassId>> {
        match self.lines.get(block.entry?, reg) {
            Ty::Ref(class) | Ty::Exact(class) => Some(Some(class)),
            Ty::Unresolved(_) | Ty::Unknown | Ty::Fresh(_) | Ty::FreshThis => Some(None),
            _ => None,
        }
    }

    /// What `reg` holds on entry to `block`.
    #[inline]
    pub fn kind(&self, block: &Block, reg: Reg) -> Kind {
        let Some(line) = block.entry else { return Kind::Dead };
        match self.lines.get(line, reg) {
            Ty::Zero => Kind::Zero,
            Ty::Const(_) => Kind::Const,
            Ty::Int(_) => Kind::Int,
            Ty::Float => Kind::Float,
            ty if ty.is_reference() => Kind::Reference,
            low => match (low, self.lines.get(line, reg.saturating_add(1))) {
                (Ty::ConstLow, Ty::ConstHigh) => Kind::ConstWide,
                (Ty::LongLow, Ty::LongHigh) => Kind::Long,
                (Ty::DoubleLow, Ty::DoubleHigh) => Kind::Double,
                _ => Kind::Dead,
            },
        }
    }
}
