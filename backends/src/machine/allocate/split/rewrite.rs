//! Writes the plan out as code for regalloc2.
//!
//! That code has the original's blocks and instructions, and an instruction for each load and store.
//! Slots do not appear in it: a load just defines a new value, and a store just uses one.

use ir::analysis::refill;
use regalloc2::{Operand, OperandConstraint, OperandKind, VReg};
use smallvec::SmallVec;

use super::gaps::{End, Gap, Gaps, NONE, Sides, Start};
use super::names::Names;
use super::plan::Plan;
use super::points;
use crate::machine::vcode::{InstKind, MachBlock, MachInst, VCode, span};
use crate::machine::{Operands, Processor};

/// What an instruction of the new code stands for.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// The original's instruction with this index.
    Inst(u32),
    /// A load from the slot of a variable.
    Load(u32),
    Store(u32),
    /// A move from its second operand to its first.
    Copy,
}

/// Where an operand of the original is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// Wherever the operand of the new code with this index is.
    Operand(u32),
    /// In the slot of a variable.
    Slot(u32),
}

#[derive(Default)]
pub(super) struct SplitCode<P: Processor> {
    pub code: VCode<P>,
    /// For each instruction of `code`.
    pub origins: Vec<Origin>,
    /// For each operand of the original.
    pub places: Vec<Place>,
    names: Names,
    /// For each block, how many of its predecessors have been written.
    preds_seen: Vec<u32>,
}

impl<P: Processor> SplitCode<P> {
    pub fn write(&mut self, original: &VCode<P>, gaps: &Gaps, plan: &Plan) {
        self.code.clear();
        self.code.edges.clone_from(&original.edges);
        self.origins.clear();
        refill(&mut self.places, original.operands.len(), Place::Slot(NONE));
        refill(&mut self.preds_seen, original.blocks.len(), 0);
        self.names.compute(&original.blocks, original.is_root.len(), gaps, &plan.in_register);
        let mut writer = Writer { original, gaps, plan, out: self };
        (0..original.blocks.len()).for_each(|block| writer.block(block));
        // Roots are found in the original.
        self.code.is_root.resize(self.names.count(), false);
    }
}

struct Writer<'a, P: Processor> {
    original: &'a VCode<P>,
    gaps: &'a Gaps,
    plan: &'a Plan,
    out: &'a mut SplitCode<P>,
}

impl<'a, P: Processor> Writer<'a, P> {
    fn gap(&self, gap: u32) -> &'a Gap {
        &self.gaps.all[gap as usize]
    }

    fn name_at_end(&mut self, gap: u32) -> VReg {
        self.out.names.at_end(self.gaps, &self.plan.in_register, gap)
    }

    /// Whether the variable needs no register once it has come to a gap.
    fn gives_up_register(&self, gap: u32) -> bool {
        let is_over = |gap: &Gap| gap.end == End::Death && gap.points.is_empty();
        !self.plan.in_register[gap as usize] || is_over(self.gap(gap))
    }

    /// Whether the slot must be brought up to date at the access that starts a gap.
    fn starts_with_store(&self, gap: u32) -> bool {
        let in_slot = |gap: &u32| self.plan.in_slot[*gap as usize];
        in_slot(&gap) && !self.gaps.sources(gap).first().is_some_and(in_slot)
    }

    fn push(&mut self, origin: Origin, kind: InstKind<P>, operands: &[Operand]) {
        let code = &mut self.out.code;
        let start = code.operands.len() as u32;
        code.operands.extend_from_slice(operands);
        let operands = start..code.operands.len() as u32;
        code.insts.push(MachInst { kind, operands, site: ir::Site::default(), folded_pcs: 0..0 });
        self.out.origins.push(origin);
    }

    /// Loads the variable at the end of a gap, unless it has a register there.
    fn load(&mut self, gap: u32) {
        if !self.plan.in_register[gap as usize] {
            let result = Operand::reg_def(self.name_at_end(gap));
            self.push(Origin::Load(self.gap(gap).variable), InstKind::Copy, &[result]);
        }
    }

    /// Stores the value that the variable starts a gap with.
    fn store(&mut self, gap: u32) {
        let value = Operand::reg_use(self.out.names.at_start[gap as usize]);
        self.push(Origin::Store(self.gap(gap).variable), InstKind::Copy, &[value]);
    }

    fn block(&mut self, block: usize) {
        let (data, code) = (&self.original.blocks[block], &self.out.code);
        let (first_inst, first_param) = (code.insts.len() as u32, code.lists.len() as u32);
        // What an edge from a branch needs goes at its far end, and otherwise before its jump.
        let follows_branch = matches!(self.original.preds(block), [pred]
            if self.original.succs(pred.index()).len() > 1);
        for gap in self.gaps.entries[block].clone() {
            if self.out.names.is_param[gap as usize] {
                self.out.code.lists.push(self.out.names.at_start[gap as usize]);
            } else if follows_branch && self.starts_with_store(gap) {
                self.store(self.gaps.sources(gap)[0]);
            }
        }
        let (first_arg, last) = (self.out.code.lists.len() as u32, data.insts.end - 1);
        (data.insts.start..last).for_each(|at| self.inst(at));
        if let &[succ] = self.original.succs(block) {
            self.edge(data, succ.index());
        }
        self.inst(last);
        let code = &mut self.out.code;
        code.blocks.push(MachBlock {
            insts: first_inst..code.insts.len() as u32,
            params: first_param..first_arg,
            args: first_arg..code.lists.len() as u32,
            is_crowded: data.loop_depth > 0 && !data.cold,
            ..data.clone()
        });
    }

    /// Does before a jump what its edge needs. Loads come first, since a store may overwrite the slot
    /// of a value that is passed to another variable.
    fn edge(&mut self, block: &MachBlock, succ: usize) {
        let (gaps, plan, position) = (self.gaps, self.plan, self.out.preds_seen[succ] as usize);
        self.out.preds_seen[succ] += 1;
        let links = || gaps.entries[succ].clone().map(|gap| (gaps.sources(gap)[position], gap));
        let passed = gaps.of_args[span(&block.args)].iter().map(|sides| sides.before);
        let mut loads: SmallVec<u32, 8> = passed.filter(|&gap| gap != NONE).collect();
        loads.sort_unstable();
        loads.dedup();
        loads.into_iter().for_each(|gap| self.load(gap));
        for (source, gap) in links().filter(|&(_, gap)| plan.in_register[gap as usize]) {
            self.load(source);
            if self.out.names.is_param[gap as usize] {
                let name = self.name_at_end(source);
                self.out.code.lists.push(name);
            }
        }
        for (source, gap) in links() {
            let starts_at_jump = self.gap(source).start != Start::Entry
                && self.gap(source).points.start == points::of_block(block).end;
            if plan.in_slot[gap as usize] && !plan.in_slot[source as usize]
                || starts_at_jump && self.starts_with_store(source)
            {
                self.store(source);
            }
        }
    }

    fn inst(&mut self, at: u32) {
        let inst = &self.original.insts[at as usize];
        let sides = &self.gaps.of_operands[span(&inst.operands)];
        let operands = self.original.operands_of(inst);
        // The operands that are in registers, each with its position among the original's.
        let (mut kept, mut positions) = (Operands::new(), SmallVec::<usize, 8>::new());
        let mut stored_results = SmallVec::<u32, 4>::new();
        for (position, (&operand, &Sides { before, after })) in
            operands.iter().zip(sides).enumerate()
        {
            let may_be_in_slot = operand.constraint() == OperandConstraint::Any;
            let name = match operand.kind() {
                _ if operand.as_fixed_nonallocatable().is_some() => Some(operand.vreg()),
                OperandKind::Use => self.prepare_use(sides, position, may_be_in_slot),
                OperandKind::Def if !self.starts_with_store(after) => Some(operand.vreg()),
                OperandKind::Def if may_be_in_slot && self.gives_up_register(after) => None,
                OperandKind::Def => {
                    stored_results.push(after);
                    Some(operand.vreg())
                }
            };
            let Some(name) = name else {
                let variable = self.gap(before.min(after)).variable;
                self.out.places[inst.operands.start as usize + position] = Place::Slot(variable);
                continue;
            };
            kept.push(Operand::new(name, operand.constraint(), operand.kind(), operand.pos()));
            positions.push(position);
        }
        let copies_after = self.loosen(&mut kept);
        for (index, (operand, position)) in kept.iter_mut().zip(&positions).enumerate() {
            if let OperandConstraint::Reuse(reused) = operand.constraint() {
                let reused = positions.binary_search(&reused).expect("it is in a register");
                *operand = Operand::reg_reuse_def(operand.vreg(), reused);
            }
            let place = Place::Operand((self.out.code.operands.len() + index) as u32);
            self.out.places[inst.operands.start as usize + position] = place;
        }
        self.push(Origin::Inst(at), inst.kind.clone(), &kept);
        copies_after.iter().for_each(|copy| self.push(Origin::Copy, InstKind::Copy, copy));
        stored_results.into_iter().for_each(|gap| self.store(gap));
    }

    /// Does what must come before the use at `position`, and yields its name unless it reads the slot.
    fn prepare_use(
        &mut self,
        all: &[Sides],
        position: usize,
        may_be_in_slot: bool,
    ) -> Option<VReg> {
        let Sides { before, after } = all[position];
        let mut accesses =
            (0..all.len()).filter(|&it| all[it].before == before && all[it].after != NONE);
        let (first, is_alone) = (accesses.next(), accesses.next().is_none());
        if !self.plan.in_register[before as usize]
            && (after == NONE || may_be_in_slot && is_alone && self.gives_up_register(after))
        {
            return None;
        }
        if first == Some(position) {
            self.load(before);
            // The store comes first, since a result may take the register.
            if self.starts_with_store(after) {
                self.store(after);
            }
        }
        Some(self.name_at_end(before))
    }

    /// Gives each operand that must be in one particular register a value of its own, if it would
    /// otherwise tie down a long live range. Copies the uses, and yields the copies of the results.
    fn loosen(&mut self, operands: &mut [Operand]) -> SmallVec<[Operand; 2], 4> {
        let mut copies_after = SmallVec::new();
        for operand in operands {
            let (long, constraint, kind) = (operand.vreg(), operand.constraint(), operand.kind());
            if !matches!(constraint, OperandConstraint::FixedReg(_))
                || self.out.names.crosses_edge.get(long.vreg()) != Some(&true)
            {
                continue;
            }
            let short = self.out.names.fresh(long.class());
            *operand = Operand::new(short, constraint, kind, operand.pos());
            let copy = |to, from| [Operand::reg_def(to), Operand::reg_use(from)];
            match kind {
                OperandKind::Use => self.push(Origin::Copy, InstKind::Copy, &copy(short, long)),
                OperandKind::Def => copies_after.push(copy(long, short)),
            }
        }
        copies_after
    }
}
