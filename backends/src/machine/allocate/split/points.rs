//! Positions in the code, at which registers are counted.
//!
//! An instruction has two: it reads its operands at the early one, and writes its results and
//! clobbers registers at the late one.

use std::ops::Range;

use regalloc2::{Operand, OperandKind, OperandPos};

use crate::machine::vcode::MachBlock;

pub(super) type Point = u32;

pub(super) fn early(inst: u32) -> Range<Point> {
    2 * inst..2 * inst + 1
}

pub(super) fn late(inst: u32) -> Range<Point> {
    2 * inst + 1..2 * inst + 2
}

pub(super) fn of_block(block: &MachBlock) -> Range<Point> {
    2 * block.insts.start..2 * block.insts.end
}

/// Where an operand takes a register. One that is `held` stays while the results are written.
pub(super) fn of_operand(inst: u32, operand: Operand, held: bool) -> Range<Point> {
    match (operand.kind(), operand.pos()) {
        (OperandKind::Use, OperandPos::Early) if !held => early(inst),
        (OperandKind::Def, OperandPos::Late) => late(inst),
        _ => early(inst).start..late(inst).end,
    }
}
