//! Decides in which gaps a variable has a register, and in which its slot is up to date.
//!
//! **Loads.** A gap without a register costs a load where it leads to a use, or to a gap that has
//! one. The gaps of a loop that lead into one another form a *web*. Inner loops choose first, and in a
//! loop the webs that save most for the room that they take. A web that meets points where no register
//! is left gets what remains by a minimum cut, which puts the loads on the rarest edges.
//!
//! **Stores.** A variable that is ever without a register must be stored on the way there from each
//! definition. A second cut finds the rarest places for that. It may keep the variable in spare
//! registers for longer, as until a cold path branches off.

use ir::analysis::refill;

use super::gaps::{End, Gap, Gaps, Start};
use super::groups::Groups;
use super::min_cut::{MinCut, UNBOUNDED};
use super::partition::Partition;
use super::room::Room;
use crate::machine::allocate::OverBudget;
use crate::machine::vcode::MachBlock;

#[derive(Default)]
pub(super) struct Plan {
    /// For each gap, whether the variable has a register throughout.
    pub in_register: Vec<bool>,
    /// For each gap, whether the variable's slot holds it throughout.
    pub in_slot: Vec<bool>,
    /// For each variable, whether it meets a crowded point. The others always have a register.
    is_contested: Vec<bool>,
    /// The gaps of those that do.
    contested: Vec<u32>,
    webs: Partition,
    /// Some of those gaps, each after the number of its group.
    keyed: Vec<(u32, u32)>,
    groups: Groups,
    /// For each gap of the group being decided, its node in the cut.
    nodes: Vec<u32>,
    cut: MinCut,
}

/// What the plan is made from.
pub(super) struct Input<'a> {
    pub blocks: &'a [MachBlock],
    pub variables: usize,
    pub gaps: &'a Gaps,
    pub room: &'a mut Room,
}

impl<'a> Input<'a> {
    fn gap(&self, gap: u32) -> &'a Gap {
        &self.gaps.all[gap as usize]
    }

    fn block(&self, gap: u32) -> &'a MachBlock {
        &self.blocks[self.gap(gap).block as usize]
    }

    /// What an instruction in a gap costs.
    fn weight(&self, gap: u32) -> i64 {
        self.block(gap).weight.into()
    }

    /// The gaps that lead into one from other blocks.
    fn incoming(&self, gap: u32) -> &'a [u32] {
        if self.gap(gap).start == Start::Entry { self.gaps.sources(gap) } else { &[] }
    }
}

impl Plan {
    /// `budget` bounds the steps of all the cuts together.
    pub fn compute(&mut self, input: &mut Input<'_>, budget: usize) -> Result<(), OverBudget> {
        let gaps = &input.gaps.all;
        refill(&mut self.is_contested, input.variables, false);
        for gap in gaps.iter().filter(|gap| input.room.length(gap) > 0) {
            self.is_contested[gap.variable as usize] = true;
        }
        self.in_register.clear();
        self.in_register.extend(gaps.iter().map(|gap| !self.is_contested[gap.variable as usize]));
        self.contested.clear();
        self.contested.extend((0..gaps.len() as u32).filter(|&it| !self.in_register[it as usize]));
        // Straight after an access, the variable is in a register anyway.
        for (gap, in_register) in gaps.iter().zip(&mut self.in_register) {
            *in_register |= gap.start != Start::Entry && gap.points.is_empty();
        }
        refill(&mut self.in_slot, gaps.len(), false);
        refill(&mut self.nodes, gaps.len(), 0);
        self.webs.reset(gaps.len());
        self.cut.budget = budget;

        let deepest = input.blocks.iter().map(|block| block.loop_depth).max().unwrap_or(0);
        (0..=deepest).rev().for_each(|depth| self.place_loads(input, depth));
        self.place_stores(input);
        if self.cut.budget == 0 { Err(OverBudget) } else { Ok(()) }
    }

    /// Visits the groups in `keyed` whose priority is above zero, the highest first.
    fn for_each_group(
        &mut self,
        input: &mut Input<'_>,
        count: usize,
        priority: fn(&Self, &Input<'_>, &[u32]) -> f32,
        mut visit: impl FnMut(&mut Self, &mut Input<'_>, &[u32]),
    ) {
        let mut groups = std::mem::take(&mut self.groups);
        groups.fill(count, self.keyed.iter().copied());
        let ranked = groups.iter().map(|group| (priority(self, input, group), group));
        let mut ranked: Vec<_> = ranked.filter(|&(priority, _)| priority > 0.0).collect();
        ranked.sort_by(|(first, _), (second, _)| second.total_cmp(first));
        for (_, group) in ranked {
            self.cut.reset(group.len());
            (0..).zip(group).for_each(|(node, &gap)| self.nodes[gap as usize] = node);
            visit(self, input, group);
        }
        self.groups = groups;
    }

    fn give_register(&mut self, input: &mut Input<'_>, gap: u32) {
        if !std::mem::replace(&mut self.in_register[gap as usize], true) {
            input.room.claim(input.gap(gap));
        }
    }

    /// Gives registers to the webs of the loops at one depth, which take in the loops within.
    fn place_loads(&mut self, input: &mut Input<'_>, depth: u8) {
        let is_inside = |gap: u32| input.block(gap).loop_depth >= depth;
        self.keyed.clear();
        for &gap in self.contested.iter().filter(|&&gap| is_inside(gap)) {
            let incoming = input.incoming(gap).iter().filter(|&&source| is_inside(source));
            incoming.for_each(|&source| self.webs.join(source, gap));
            self.keyed.push((gap, gap));
        }
        self.keyed.iter_mut().for_each(|(web, _)| *web = self.webs.find(*web));
        self.for_each_group(input, input.gaps.all.len(), Self::density, |this, input, web| {
            this.load_web(input, web, depth)
        });
    }

    /// The loads and stores that a register would save a web, for each crowded point on its way.
    fn density(&self, input: &Input<'_>, web: &[u32]) -> f32 {
        let (mut loads, mut stores, mut length) = (0, 0, 1);
        for &index in web {
            let (gap, weight) = (input.gap(index), input.weight(index));
            if self.in_register[index as usize] {
                // An inner loop's choice may need a load before it.
                let lacking =
                    input.incoming(index).iter().filter(|&&it| !self.in_register[it as usize]);
                loads += lacking.map(|&source| input.weight(source)).sum::<i64>();
            } else {
                loads += weight * i64::from(gap.end == End::Use);
                stores += weight * i64::from(matches!(gap.start, Start::Def(_)));
                length += weight * input.room.length(gap) as i64;
            }
        }
        if loads == 0 { 0.0 } else { (loads + stores) as f32 / length as f32 }
    }

    /// The source side of the cut gets a register.
    fn load_web(&mut self, input: &mut Input<'_>, web: &[u32], depth: u8) {
        for (node, &gap) in (0..).zip(web) {
            if self.in_register[gap as usize] {
                self.cut.supply(node, UNBOUNDED);
            } else if !input.room.fits(input.gap(gap)) {
                self.cut.drain(node, UNBOUNDED);
                continue;
            } else if input.gap(gap).end == End::Use {
                self.cut.supply(node, input.weight(gap));
            }
            for &source in input.incoming(gap) {
                // After a branch, a load would be just as well placed further on.
                let from = input.block(source);
                let load = if from.succs.len() == 1 { from.weight.into() } else { UNBOUNDED };
                if from.loop_depth >= depth {
                    self.cut.arc(node, self.nodes[source as usize], load);
                } else {
                    self.cut.drain(node, load);
                }
            }
        }
        self.cut.solve();
        for (node, &gap) in (0..).zip(web) {
            if self.cut.is_source_side(node) {
                self.give_register(input, gap);
            }
        }
    }

    fn place_stores(&mut self, input: &mut Input<'_>) {
        self.keyed.clear();
        self.keyed.extend(self.contested.iter().map(|&gap| (input.gap(gap).variable, gap)));
        self.for_each_group(input, input.variables, Self::cost_of_stores, Self::store_variable);
    }

    /// What it would cost to store a variable at each definition, if it lacks a register anywhere.
    fn cost_of_stores(&self, input: &Input<'_>, variable: &[u32]) -> f32 {
        if variable.iter().all(|&gap| self.in_register[gap as usize]) {
            return 0.0;
        }
        let defs = variable.iter().filter(|&&gap| matches!(input.gap(gap).start, Start::Def(_)));
        defs.map(|&gap| input.weight(gap)).sum::<i64>() as f32
    }

    /// The source side of the cut is where the slot is up to date. The rest gets a register.
    fn store_variable(&mut self, input: &mut Input<'_>, variable: &[u32]) {
        for (node, &index) in (0..).zip(variable) {
            let (gap, lacks_register) = (input.gap(index), !self.in_register[index as usize]);
            if lacks_register && !input.room.fits(gap) {
                self.cut.supply(node, UNBOUNDED);
            }
            if let Start::Def(_) = gap.start {
                self.cut.drain(node, input.weight(index));
            }
            for &source in input.gaps.sources(index) {
                let from = self.nodes[source as usize];
                self.cut.arc(node, from, input.weight(index).min(input.weight(source)));
                // A block cannot start with a register that one way into it lacks.
                if lacks_register && gap.start == Start::Entry && !self.in_register[source as usize]
                {
                    self.cut.arc(from, node, UNBOUNDED);
                }
            }
        }
        self.cut.solve();
        for (node, &gap) in (0..).zip(variable) {
            self.in_slot[gap as usize] = self.cut.is_source_side(node);
            if !self.in_slot[gap as usize] {
                self.give_register(input, gap);
            }
        }
    }
}
