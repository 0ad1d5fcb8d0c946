//! The adapter for regalloc2: a function as it sees it, with only the global values.
//!
//! An instruction that has no global operand and clobbers nothing is left out, and a run of calls
//! without such operands becomes one. So regalloc2's "instructions" are [`Group`]s of ours. Values are
//! renumbered in order of appearance, which makes equal problems compare equal for the memo.
//!
//! Temporaries are allocated afterwards, in what is left. So that something is, the registers that
//! they will want are declared as clobbered. That is only a hint: it affects how good the code is, and
//! never whether it is right.

use std::ops::Range;

use ir::analysis::refill;
use regalloc2::{Block, Inst, InstRange, Operand, OperandKind, PRegSet, RegClass, VReg};

use super::temporaries::{Temporaries, fixed};
use crate::machine::vcode::{InstKind, VCode, span};
use crate::machine::{Processor, RegSet, core};

/// With more virtual registers than this, the global ones may well take every register.
const HIGH_PRESSURE_VREGS: usize = 150;

/// Which registers regalloc2 may choose from.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum RegisterChoice {
    #[default]
    Method,
    Thunk,
    /// For a thunk that must keep most of the caller-saved registers.
    LightThunk,
}

/// One instruction for regalloc2: one with global operands, a run of calls without, or a block's
/// last.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group {
    first_operand: u32,
    last_operand: u32,
    clobbers: RegSet,
    end: End,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum End {
    None,
    Branch,
    Return,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ProblemBlock {
    groups: Range<u32>,
    succs: Range<u32>,
    preds: Range<u32>,
    params: Range<u32>,
    args: Range<u32>,
    cold: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    groups: Vec<Group>,
    operands: Vec<Operand>,
    blocks: Vec<ProblemBlock>,
    edges: Vec<Block>,
    lists: Vec<VReg>,
    values: usize,
    pub registers: RegisterChoice,
}

/// How a [`Problem`] relates to the code.
#[derive(Default)]
pub(super) struct Origins {
    /// For each group, its first instruction.
    pub insts: Vec<u32>,
    /// For each operand, its instruction and its position among the code's operands.
    pub operands: Vec<(u32, u32)>,
    /// For each instruction, the registers that the temporaries which outlive it would like.
    pub hinted: Vec<RegSet>,
    /// For each of the code's virtual registers, its number in the problem.
    numbers: Vec<u32>,
}

impl Problem {
    pub fn build<P: Processor>(
        &mut self,
        code: &VCode<P>,
        temporaries: &Temporaries,
        origins: &mut Origins,
    ) {
        self.groups.clear();
        self.operands.clear();
        self.blocks.clear();
        self.lists.clear();
        self.edges.clone_from(&code.edges);
        self.values = 0;
        origins.insts.clear();
        origins.operands.clear();
        refill(&mut origins.hinted, code.insts.len(), RegSet::NONE);
        refill(&mut origins.numbers, code.is_root.len(), u32::MAX);
        let mut builder = ProblemBuilder { problem: self, origins, classes: RegSet::NONE };
        for block in &code.blocks {
            let first = builder.problem.groups.len() as u32;
            let params = builder.list(&code.lists[span(&block.params)]);
            builder.insts(code, temporaries, block.insts.clone());
            let last = builder.problem.groups.last_mut().expect("a block has a terminator");
            last.end = if block.succs.is_empty() { End::Return } else { End::Branch };
            let args = builder.list(&code.lists[span(&block.args)]);
            builder.problem.blocks.push(ProblemBlock {
                groups: first..builder.problem.groups.len() as u32,
                succs: block.succs.clone(),
                preds: block.preds.clone(),
                params,
                args,
                cold: block.cold,
            });
        }
        // regalloc2 pays for each register named, so leave out a class that it does not allocate.
        let classes = builder.classes;
        self.groups.iter_mut().for_each(|group| group.clobbers &= classes);
    }
}

struct ProblemBuilder<'a> {
    problem: &'a mut Problem,
    origins: &'a mut Origins,
    /// All the registers of the classes that have a global value.
    classes: RegSet,
}

impl ProblemBuilder<'_> {
    fn renumber(&mut self, value: VReg) -> VReg {
        let number = &mut self.origins.numbers[value.vreg()];
        if *number == u32::MAX {
            *number = self.problem.values as u32;
            self.problem.values += 1;
            self.classes |= RegSet::class(value.class());
        }
        VReg::new(*number as usize, value.class())
    }

    fn list(&mut self, values: &[VReg]) -> Range<u32> {
        let start = self.problem.lists.len() as u32;
        for &value in values {
            let value = self.renumber(value);
            self.problem.lists.push(value);
        }
        start..self.problem.lists.len() as u32
    }

    /// Adds the groups of a block's instructions.
    fn insts<P: Processor>(
        &mut self,
        code: &VCode<P>,
        temporaries: &Temporaries,
        insts: Range<u32>,
    ) {
        // Under high pressure, temporaries without a hint need registers kept for them too: a
        // non-preferred one, and where two overlap a second.
        let reserve = P::NON_PREFERRED.with(core(P::CONVENTION.results[0]));
        let reserve = if code.is_root.len() > HIGH_PRESSURE_VREGS { reserve } else { RegSet::NONE };
        // The hints of the live temporaries, and the reserve that the next group must clobber.
        let (mut hinted, mut reserved) = (RegSet::NONE, RegSet::NONE);
        // Whether the last group has no operands, so that more clobbers can join it.
        let mut in_run = false;
        // The last use of any temporary so far.
        let mut busy_until = 0;
        for (at, inst) in insts.clone().zip(&code.insts[span(&insts)]) {
            let first_operand = self.problem.operands.len() as u32;
            let (mut new_hints, mut fixed_defs) = (RegSet::NONE, RegSet::NONE);
            for (position, &operand) in inst.operands.clone().zip(code.operands_of(inst)) {
                match temporaries.get(operand.vreg()) {
                    Some(temporary) if temporary.last == at => hinted &= !temporary.hint(),
                    Some(temporary) if temporary.first == at => {
                        new_hints |= temporary.hint();
                        reserved |=
                            if busy_until > at { reserve } else { reserve & P::NON_PREFERRED };
                        busy_until = busy_until.max(temporary.last);
                    }
                    Some(_) => {}
                    None if operand.as_fixed_nonallocatable().is_some() => {}
                    None => {
                        let (value, kind) = (self.renumber(operand.vreg()), operand.kind());
                        let renumbered =
                            Operand::new(value, operand.constraint(), kind, operand.pos());
                        self.problem.operands.push(renumbered);
                        self.origins.operands.push((at, position));
                        fixed_defs |=
                            if kind == OperandKind::Def { fixed(renumbered) } else { RegSet::NONE };
                    }
                }
            }
            hinted |= new_hints;
            self.origins.hinted[at as usize] = hinted;
            let (last_operand, clobbers) =
                (self.problem.operands.len() as u32, inst.kind.clobbers());
            let has_no_operands = first_operand == last_operand;
            if has_no_operands && clobbers.is_empty() && at + 1 != insts.end {
                continue;
            }
            match self.problem.groups.last_mut() {
                // regalloc2 puts an edge's moves just before the jump's group. If that began with a
                // call, the call would undo them.
                Some(run) if in_run && has_no_operands && !matches!(inst.kind, InstKind::Jump) => {
                    run.clobbers |= clobbers
                }
                _ => {
                    // regalloc2 forbids clobbering the register of a fixed result.
                    let clobbers =
                        (clobbers | hinted | std::mem::take(&mut reserved)) & !fixed_defs;
                    self.problem.groups.push(Group {
                        first_operand,
                        last_operand,
                        clobbers,
                        end: End::None,
                    });
                    self.origins.insts.push(at);
                }
            }
            in_run = has_no_operands;
        }
    }
}

impl regalloc2::Function for Problem {
    fn num_insts(&self) -> usize {
        self.groups.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let groups = span(&self.blocks[block.index()].groups);
        InstRange::new(Inst::new(groups.start), Inst::new(groups.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.edges[span(&self.blocks[block.index()].succs)]
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.edges[span(&self.blocks[block.index()].preds)]
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.lists[span(&self.blocks[block.index()].params)]
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.groups[inst.index()].end == End::Return
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.groups[inst.index()].end == End::Branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.lists[span(&self.blocks[block.index()].args)]
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        let group = &self.groups[inst.index()];
        &self.operands[group.first_operand as usize..group.last_operand as usize]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.groups[inst.index()].clobbers.into()
    }

    fn num_vregs(&self) -> usize {
        self.values
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Int { 1 } else { 2 }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.blocks[block.index()].cold
    }
}
