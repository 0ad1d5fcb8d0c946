//! Joins values into variables.
//!
//! A block's parameter and the values passed to it are best kept in one place, so that the edges need
//! no code even where that place is a slot. They may share it unless two are live at once. The
//! busiest edges choose first.

use std::ops::Range;

use ir::analysis::refill;
use regalloc2::VReg;
use smallvec::SmallVec;

use super::partition::Partition;
use super::points::{self, Point};
use crate::machine::Processor;
use crate::machine::allocate::LiveIns;
use crate::machine::vcode::{VCode, span};

/// Variables with more ranges than this are not joined, which keeps the time linear.
const MAX_RANGES: usize = 1024;

/// Disjoint and ascending.
type Ranges = SmallVec<Range<Point>, 2>;

#[derive(Default)]
pub(super) struct Variables {
    partition: Partition,
    /// For each value, the one that stands for its variable.
    of: Vec<u32>,
    /// Where each value that an edge names is live; empty for the others.
    ranges: Vec<Ranges>,
    is_passed: Vec<bool>,
    /// Each value that an edge passes: the weight of the edge, the parameter and the value.
    passes: Vec<(u32, u32, u32)>,
}

impl Variables {
    pub fn of(&self, value: VReg) -> u32 {
        self.of[value.vreg()]
    }

    pub fn compute<P: Processor>(&mut self, code: &VCode<P>, live_ins: &LiveIns) {
        let count = code.is_root.len();
        self.partition.reset(count);
        self.passes.clear();
        refill(&mut self.is_passed, count, false);
        for (block, data) in code.blocks.iter().enumerate() {
            for (param, arg) in code.passed_by(block) {
                self.passes.push((data.weight, param.vreg() as u32, arg.vreg() as u32));
                (self.is_passed[param.vreg()], self.is_passed[arg.vreg()]) = (true, true);
            }
        }
        self.find_ranges(code, live_ins);
        self.passes.sort_by_key(|&(weight, ..)| std::cmp::Reverse(weight));
        for &(_, param, arg) in &self.passes {
            let [param, arg] = [param, arg].map(|value| self.partition.find(value));
            let [first, second] = [param, arg].map(|value| &self.ranges[value as usize]);
            if param != arg
                && let Some(both) = disjoint_union(first, second)
            {
                self.ranges[param as usize] = both;
                self.partition.join(param, arg);
            }
        }
        self.of.clear();
        self.of.extend((0..count as u32).map(|value| self.partition.find(value)));
    }

    fn find_ranges<P: Processor>(&mut self, code: &VCode<P>, live_ins: &LiveIns) {
        let Self { ranges, is_passed, .. } = self;
        refill(ranges, code.is_root.len(), Ranges::new());
        let is_passed = |value: VReg| is_passed.get(value.vreg()) == Some(&true);
        let bounds = |block: usize| points::of_block(&code.blocks[block]);
        // First, pieces that may overlap. Each use reaches back to its block's start, or to the
        // definition if that is in the block.
        for (block, data) in code.blocks.iter().enumerate() {
            let mut reach = |value: VReg, points: Range<Point>| {
                let (ranges, start) = (&mut ranges[value.vreg()], bounds(block).start);
                match ranges.last_mut().filter(|last| last.start >= start) {
                    Some(last) => last.end = last.end.max(points.end),
                    None if live_ins.defined_in[value.vreg()] == block as u32 => {
                        ranges.push(points)
                    }
                    None => ranges.push(start..points.end),
                }
            };
            let first = points::early(data.insts.start);
            code.lists[span(&data.params)].iter().for_each(|&param| reach(param, first.clone()));
            for at in data.insts.clone() {
                let operands = code.operands_of(&code.insts[at as usize]).iter();
                for &operand in operands.filter(|it| is_passed(it.vreg())) {
                    reach(operand.vreg(), points::of_operand(at, operand, false));
                }
            }
            let last = points::early(data.insts.end - 1);
            code.lists[span(&data.args)].iter().for_each(|&arg| reach(arg, last.clone()));
        }
        for &(value, block) in &live_ins.pairs {
            let ranges = &mut ranges[value as usize];
            let Some(defined_at) = ranges.first().map(|range| range.start) else { continue };
            let preds = code.preds(block as usize).iter().map(|pred| bounds(pred.index()));
            ranges.extend(preds.map(|pred| pred.start.max(defined_at)..pred.end));
        }
        for ranges in ranges.iter_mut().filter(|ranges| ranges.len() > 1) {
            ranges.sort_unstable_by_key(|range| range.start);
            merge_touching(ranges);
        }
    }
}

fn merge_touching(ranges: &mut Ranges) {
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
}

fn disjoint_union(first: &Ranges, second: &Ranges) -> Option<Ranges> {
    if first.len() + second.len() > MAX_RANGES {
        return None;
    }
    let mut both: Ranges = first.iter().chain(second).cloned().collect();
    both.sort_by_key(|range| range.start);
    both.array_windows().all(|[last, next]| last.end <= next.start).then(|| {
        merge_touching(&mut both);
        both
    })
}
