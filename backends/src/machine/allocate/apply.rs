//! Turns regalloc2's solution into allocations and moves for the whole code.

use ir::Trap;
use regalloc2::{Edit, InstPosition};
use smallvec::SmallVec;

use super::memo::Solution;
use super::problem::Origins;
use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::vcode::{InstKind, VCode};
use crate::machine::{Allocation, Processor, core, float};

pub(super) fn apply<P: Processor>(
    code: &VCode<P>,
    origins: &Origins,
    solution: Solution<'_>,
    allocated: &mut Allocated,
) {
    let renamed = rename_callee_saved(code, origins, solution, allocated);
    let rename = |allocation: regalloc2::Allocation| {
        let allocation = Allocation::from(allocation);
        allocation
            .position()
            .and_then(|position| renamed[position])
            .map_or(allocation, Allocation::of)
    };
    allocated.start(code, solution.spill_words);
    for (&(inst, operand), &place) in origins.operands.iter().zip(solution.places) {
        allocated.place(code, inst, operand, rename(place));
    }
    // A move goes before the first instruction of a group. The edits are in order.
    let mut edits = solution.edits.iter().map(|&(at, Edit::Move { from, to })| {
        let group = at.inst().index() + usize::from(at.pos() == InstPosition::After);
        (origins.insts[group], InstOrMove::Move { from: rename(from), to: rename(to) })
    });
    let mut edit = edits.next();
    for block in &code.blocks {
        for inst in block.insts.clone() {
            while let Some((_, step)) = edit.filter(|&(before, _)| before == inst) {
                allocated.push(step);
                edit = edits.next();
            }
            allocated.push(InstOrMove::Inst(inst));
        }
        allocated.end_block();
    }
}

/// Returns the new name of each callee-saved register in use, and records which are to be saved.
///
/// They are interchangeable, and regalloc2 picks among them at random. Renaming gives the busiest
/// the shortest encodings, and makes those in use a prefix of the list, so that frames come in few
/// shapes and share their prologues.
fn rename_callee_saved<P: Processor>(
    code: &VCode<P>,
    origins: &Origins,
    solution: Solution<'_>,
    allocated: &mut Allocated,
) -> [Option<regalloc2::PReg>; Allocation::REGISTERS] {
    let mut uses = [0u64; Allocation::REGISTERS];
    let mut count = |allocation: regalloc2::Allocation, weight| {
        Allocation::from(allocation).position().into_iter().for_each(|at| uses[at] += weight);
    };
    // A move is as short with any register, so operands weigh more.
    solution.places.iter().for_each(|&place| count(place, 4));
    // Where a register's encodings are short, a test for null takes one instruction less.
    for block in code.blocks.iter().filter(|block| block.hot) {
        let first = origins.operands.partition_point(|&(inst, _)| inst < block.insts.start);
        let operands = origins.operands[first..].iter().zip(&solution.places[first..]);
        for (&(inst, _), &place) in operands.take_while(|(it, _)| it.0 < block.insts.end) {
            if let InstKind::Trap(Trap::Null, ..) = code.insts[inst as usize].kind {
                count(place, block.weight.into());
            }
        }
    }
    for &(_, Edit::Move { from, to }) in solution.edits {
        count(from, 1);
        count(to, 1);
    }
    let position = |reg| Allocation::of(reg).position().expect("a register");
    let mut busiest = SmallVec::<usize, 8>::new();
    busiest
        .extend(P::CALLEE_SAVED.iter().map(|&reg| position(core(reg))).filter(|&at| uses[at] > 0));
    busiest.sort_by_key(|&at| std::cmp::Reverse(uses[at]));
    let mut renamed = [None; Allocation::REGISTERS];
    (allocated.saved_core, allocated.saved_floats) = (0, 0);
    for (&old, &new) in busiest.iter().zip(P::CALLEE_SAVED) {
        renamed[old] = Some(core(new));
        allocated.saved_core |= 1 << new;
    }
    for old in P::CALLEE_SAVED_FLOATS.map(|reg| position(float(reg))).filter(|&at| uses[at] > 0) {
        renamed[old] = Some(float(P::CALLEE_SAVED_FLOATS.start + allocated.saved_floats));
        allocated.saved_floats += 1;
    }
    renamed
}
