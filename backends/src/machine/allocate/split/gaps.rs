//! Cuts each variable's life into gaps.
//!
//! An instruction needs a variable in a register just where it *accesses* it. A *gap* is a stretch of
//! one block in which the variable is live and is not accessed. So it starts at the block's entry or
//! after an access, and ends at the block's exit or before a use. Each gap lists its *sources*, the
//! gaps that control comes from, which makes a graph of the places where there is a choice.

use std::ops::Range;

use ir::analysis::refill;
use regalloc2::{Operand, OperandConstraint, OperandKind, RegClass, VReg};

use super::groups::Groups;
use super::points::{self, Point};
use super::variables::Variables;
use crate::machine::Processor;
use crate::machine::allocate::LiveIns;
use crate::machine::allocate::temporaries::fixed;
use crate::machine::vcode::{InstKind, VCode, span};

/// Stands for no gap.
pub(super) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Entry,
    Use,
    /// The variable becomes this value.
    Def(VReg),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Exit,
    Use,
    /// The variable dies without another access.
    Death,
}

#[derive(Clone)]
pub(super) struct Gap {
    pub variable: u32,
    pub class: RegClass,
    pub block: u32,
    pub points: Range<Point>,
    pub start: Start,
    pub end: End,
    /// Among [`Gaps::sources`]. At an entry there is one for each predecessor.
    sources: Range<u32>,
}

/// The gaps on either side of an operand. One that is no access lies within the gap `before`.
#[derive(Clone, Copy)]
pub(super) struct Sides {
    pub before: u32,
    pub after: u32,
}

#[derive(Default)]
pub(super) struct Gaps {
    pub all: Vec<Gap>,
    sources: Vec<u32>,
    /// For each block, the gaps that start at its entry.
    pub entries: Vec<Range<u32>>,
    /// For each block, its other gaps.
    pub inner: Vec<Range<u32>>,
    /// For each of the code's operands.
    pub of_operands: Vec<Sides>,
    /// For each value that an edge passes to another variable, at its position among the code's lists:
    /// the gap that ends in the use of the one, and the gap that starts the other.
    pub of_args: Vec<Sides>,
    /// For each class and point, how many registers the accesses and clobbers there take.
    pub taken: [Vec<i32>; 2],
    /// For each variable, its latest gap in the block being walked.
    open: Vec<u32>,
    /// For each block, how many of its predecessors have been walked.
    preds_seen: Vec<u32>,
    /// For each block, the values that are live into it.
    live: Groups,
}

/// Whether the operand only keeps its value alive, or serves a throw, and can be anywhere.
fn is_passive<P: Processor>(kind: &InstKind<P>, operand: Operand) -> bool {
    operand.constraint() == OperandConstraint::Any
        && matches!(kind, InstKind::KeepAlive | InstKind::Trap(..))
}

impl Gaps {
    pub fn sources(&self, gap: u32) -> &[u32] {
        &self.sources[span(&self.all[gap as usize].sources)]
    }

    pub fn compute<P: Processor>(
        &mut self,
        code: &VCode<P>,
        live_ins: &LiveIns,
        variables: &Variables,
    ) {
        let no_sides = Sides { before: NONE, after: NONE };
        self.all.clear();
        self.sources.clear();
        refill(&mut self.of_operands, code.operands.len(), no_sides);
        refill(&mut self.of_args, code.lists.len(), no_sides);
        self.taken.iter_mut().for_each(|taken| refill(taken, 2 * code.insts.len(), 0));
        refill(&mut self.open, code.is_root.len(), NONE);
        refill(&mut self.preds_seen, code.blocks.len(), 0);
        self.make_entries(code, live_ins, variables);
        self.inner.clear();
        for (block, data) in (0..).zip(&code.blocks) {
            let first = self.all.len() as u32;
            for gap in self.entries[block as usize].clone() {
                self.open[self.all[gap as usize].variable as usize] = gap;
            }
            data.insts.clone().for_each(|at| self.inst(code, variables, block, at));
            self.pass_arguments(code, variables, block);
            self.leave(code, block as usize);
            self.inner.push(first..self.all.len() as u32);
        }
    }

    fn make_entries<P: Processor>(
        &mut self,
        code: &VCode<P>,
        live_ins: &LiveIns,
        variables: &Variables,
    ) {
        self.live
            .fill(code.blocks.len(), live_ins.pairs.iter().map(|&(value, block)| (block, value)));
        self.entries.clear();
        for (block, data) in (0..).zip(&code.blocks) {
            let (first, point) = (self.all.len() as u32, points::of_block(data).start);
            let from_outside =
                self.live.get(block as usize).iter().map(|&it| live_ins.values[it as usize]);
            for value in from_outside.chain(code.lists[span(&data.params)].iter().copied()) {
                let start = self.sources.len() as u32;
                self.sources.resize(self.sources.len() + data.preds.len(), NONE);
                self.all.push(Gap {
                    variable: variables.of(value),
                    class: value.class(),
                    block,
                    points: point..point,
                    start: Start::Entry,
                    end: End::Death,
                    sources: start..self.sources.len() as u32,
                });
            }
            self.entries.push(first..self.all.len() as u32);
        }
    }

    fn inst<P: Processor>(&mut self, code: &VCode<P>, variables: &Variables, block: u32, at: u32) {
        let inst = &code.insts[at as usize];
        let operands = code.operands_of(inst);
        // A result that reuses one operand may be copied into place while the others are still needed.
        let reused = operands.iter().find_map(|operand| match operand.constraint() {
            OperandConstraint::Reuse(position) => Some(operands[position].vreg()),
            _ => None,
        });
        let of_kind = |kind| {
            let all = span(&inst.operands).zip(operands.iter().copied());
            all.filter(move |(_, it)| it.kind() == kind && it.as_fixed_nonallocatable().is_none())
        };
        for (index, operand) in of_kind(OperandKind::Use) {
            let variable = variables.of(operand.vreg());
            let points =
                points::of_operand(at, operand, reused.is_some_and(|it| it != operand.vreg()));
            self.of_operands[index] = if is_passive(&inst.kind, operand) {
                self.pass_by(variable, points)
            } else {
                self.use_at(variable, points)
            };
        }
        let mut clobbers = inst.kind.clobbers();
        for (index, operand) in of_kind(OperandKind::Def) {
            let (value, points) = (operand.vreg(), points::of_operand(at, operand, false));
            self.of_operands[index].after = self.define(variables.of(value), value, block, points);
            clobbers &= !fixed(operand);
        }
        for class in [RegClass::Int, RegClass::Float].into_iter().filter(|_| !clobbers.is_empty()) {
            self.take(class, points::late(at), clobbers.count(class) as i32);
        }
    }

    fn take(&mut self, class: RegClass, points: Range<Point>, count: i32) {
        self.taken[class as usize][span(&points)].iter_mut().for_each(|taken| *taken += count);
    }

    /// The variable is needed here, but in no register.
    fn pass_by(&mut self, variable: u32, points: Range<Point>) -> Sides {
        let open = self.open[variable as usize];
        let gap = &mut self.all[open as usize];
        if gap.start == Start::Use && gap.points.start > points.start {
            // The same instruction accesses it.
            return Sides { before: self.sources(open)[0], after: open };
        }
        gap.points.end = gap.points.end.max(points.end);
        Sides { before: open, after: NONE }
    }

    fn use_at(&mut self, variable: u32, points: Range<Point>) -> Sides {
        let before = self.open[variable as usize];
        let gap = &mut self.all[before as usize];
        if gap.points.start > points.start {
            // The same instruction has another operand for it.
            let (class, more) = (gap.class, gap.points.start..points.end.max(gap.points.start));
            gap.points = more.end..more.end;
            self.take(class, more, 1);
            return Sides { before: self.sources(before)[0], after: before };
        }
        (gap.points.end, gap.end) = (points.start, End::Use);
        let (class, block, source) = (gap.class, gap.block, self.sources.len() as u32);
        self.sources.push(before);
        let sources = source..source + 1;
        let after =
            Gap { variable, class, block, points, start: Start::Use, end: End::Death, sources };
        Sides { before, after: self.open_after_access(after) }
    }

    fn define(&mut self, variable: u32, value: VReg, block: u32, points: Range<Point>) -> u32 {
        let (class, start, end) = (value.class(), Start::Def(value), End::Death);
        self.open_after_access(Gap { variable, class, block, points, start, end, sources: 0..0 })
    }

    /// Adds a gap that still has the points of the access before it.
    fn open_after_access(&mut self, mut gap: Gap) -> u32 {
        self.take(gap.class, gap.points.clone(), 1);
        gap.points.start = gap.points.end;
        let index = self.all.len() as u32;
        self.open[gap.variable as usize] = index;
        self.all.push(gap);
        index
    }

    /// Where an edge passes one variable to another, its jump uses the one and defines the other.
    fn pass_arguments<P: Processor>(&mut self, code: &VCode<P>, variables: &Variables, block: u32) {
        let data = &code.blocks[block as usize];
        let jump = data.insts.end - 1;
        let copies = || {
            let all = span(&data.args).zip(code.passed_by(block as usize));
            all.filter(|&(_, (param, arg))| variables.of(param) != variables.of(arg))
        };
        for (index, (_, arg)) in copies() {
            self.of_args[index] = self.use_at(variables.of(arg), points::early(jump));
            // Nothing can come between this use and the edge.
            let end = points::late(jump).end;
            self.all[self.of_args[index].after as usize].points = end..end;
        }
        for (index, (param, _)) in copies() {
            self.of_args[index].after =
                self.define(variables.of(param), param, block, points::late(jump));
        }
    }

    /// Makes the block's last gaps the sources of its successors' first.
    fn leave<P: Processor>(&mut self, code: &VCode<P>, block: usize) {
        let end = points::of_block(&code.blocks[block]).end;
        for succ in code.succs(block).iter().map(|succ| succ.index()) {
            for entry in span(&self.entries[succ]) {
                let Gap { variable, ref sources, .. } = self.all[entry];
                let last = self.open[variable as usize];
                self.sources[(sources.start + self.preds_seen[succ]) as usize] = last;
                let last = &mut self.all[last as usize];
                (last.points.end, last.end) = (end, End::Exit);
            }
            self.preds_seen[succ] += 1;
        }
    }
}
