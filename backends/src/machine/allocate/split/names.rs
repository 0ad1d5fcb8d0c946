//! Puts the plan back in SSA form.
//!
//! A variable's *name* in a gap is the value that is in its register there. A definition or a load
//! makes a name, and the gaps that follow inherit it. Where different names meet, the block gets a
//! parameter. A loop's header at first assumes that its back edges bring the name that it has on
//! entry, and the walk repeats until nothing changes.

use ir::analysis::refill;
use regalloc2::{RegClass, VReg};

use super::gaps::{Gaps, Start};
use super::points;
use crate::machine::vcode::{MachBlock, span};

#[derive(Default)]
pub(super) struct Names {
    /// For each gap, the name that the variable starts it with.
    pub at_start: Vec<VReg>,
    /// For each gap, whether that name is a parameter of its block.
    pub is_param: Vec<bool>,
    /// For each gap without a register, the value that a load at its end defines.
    loaded: Vec<VReg>,
    /// For each value, whether it is in its register on an edge.
    pub crosses_edge: Vec<bool>,
}

impl Names {
    pub fn compute(
        &mut self,
        blocks: &[MachBlock],
        values: usize,
        gaps: &Gaps,
        in_register: &[bool],
    ) {
        refill(&mut self.at_start, gaps.all.len(), VReg::invalid());
        refill(&mut self.loaded, gaps.all.len(), VReg::invalid());
        refill(&mut self.is_param, gaps.all.len(), false);
        refill(&mut self.crosses_edge, values, false);
        while self.walk(blocks, gaps, in_register) {}
        for gap in gaps.entries.iter().cloned().flatten().filter(|&it| in_register[it as usize]) {
            self.crosses_edge[self.at_start[gap as usize].vreg()] = true;
            for &source in gaps.sources(gap) {
                let name = self.at_end(gaps, in_register, source);
                self.crosses_edge[name.vreg()] = true;
            }
        }
    }

    /// How many values there are.
    pub fn count(&self) -> usize {
        self.crosses_edge.len()
    }

    pub fn fresh(&mut self, class: RegClass) -> VReg {
        self.crosses_edge.push(false);
        VReg::new(self.count() - 1, class)
    }

    /// The variable's name at the end of a gap, after a load if it needs one.
    pub fn at_end(&mut self, gaps: &Gaps, in_register: &[bool], gap: u32) -> VReg {
        let gap = gap as usize;
        if in_register[gap] {
            return self.at_start[gap];
        }
        if self.loaded[gap] == VReg::invalid() {
            self.loaded[gap] = self.fresh(gaps.all[gap].class);
        }
        self.loaded[gap]
    }

    /// Returns whether any name has changed.
    fn walk(&mut self, blocks: &[MachBlock], gaps: &Gaps, in_register: &[bool]) -> bool {
        let mut changed = false;
        for ((block, entries), inner) in blocks.iter().zip(&gaps.entries).zip(&gaps.inner) {
            for index in entries.clone().chain(inner.clone()) {
                let gap = &gaps.all[index as usize];
                let name = match gap.start {
                    // An edge that passes one variable to another passes its name.
                    Start::Def(value) if gap.points.start == points::of_block(block).end => {
                        let passed =
                            gaps.of_args[span(&block.args)].iter().find(|it| it.after == index);
                        passed.map_or(value, |sides| self.at_end(gaps, in_register, sides.before))
                    }
                    Start::Def(value) => value,
                    Start::Use => self.at_end(gaps, in_register, gaps.sources(index)[0]),
                    Start::Entry
                        if in_register[index as usize] && !self.is_param[index as usize] =>
                    {
                        self.merge(gaps, in_register, index)
                    }
                    Start::Entry => continue,
                };
                changed |= std::mem::replace(&mut self.at_start[index as usize], name) != name;
            }
        }
        changed
    }

    /// The name that all the ways into a gap bring, or else a new parameter.
    fn merge(&mut self, gaps: &Gaps, in_register: &[bool], index: u32) -> VReg {
        let (gap, earlier) = (&gaps.all[index as usize], self.at_start[index as usize]);
        let mut agreed = VReg::invalid();
        for &source in gaps.sources(index) {
            let name = self.at_end(gaps, in_register, source);
            // What this gap has sent round a loop tells nothing new.
            let is_echo = name == earlier && gaps.all[source as usize].block >= gap.block;
            if agreed == VReg::invalid() {
                agreed = name;
            } else if name != agreed && name != VReg::invalid() && !is_echo {
                self.is_param[index as usize] = true;
                return self.fresh(gap.class);
            }
        }
        agreed
    }
}
