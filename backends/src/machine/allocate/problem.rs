//! What regalloc2 sees of a function: the lasting values, and the calls that they must survive.

use std::ops::Range;

use ir::analysis::refill;
use regalloc2::{Block, Inst, InstRange, Operand, OperandKind, PRegSet, RegClass, VReg};

use super::temporaries::{Temporaries, fixed};
use crate::machine::vcode::{InstKind, VCode, span};
use crate::machine::{Processor, RegSet, core};

/// With more values than this, the lasting ones may well take every register.
const CROWDED: usize = 150;

/// One instruction for regalloc2: one with lasting operands, a run of calls without, or a block's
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
struct Node {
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
    blocks: Vec<Node>,
    edges: Vec<Block>,
    lists: Vec<VReg>,
    values: usize,
    /// Which registers there are, among the allocator's choices.
    pub environment: usize,
}

/// How a [`Problem`] relates to the code.
#[derive(Default)]
pub(super) struct Origins {
    /// For each group, its first instruction.
    pub insts: Vec<u32>,
    /// For each operand, its instruction and its position among the code's operands.
    pub operands: Vec<(u32, u32)>,
    /// For each instruction, the registers that the temporaries which outlive it wish for.
    pub wishes: Vec<RegSet>,
    numbers: Vec<u32>,
}

impl Problem {
    pub fn pose<P: Processor>(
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
        refill(&mut origins.wishes, code.insts.len(), RegSet::NONE);
        refill(&mut origins.numbers, code.is_root.len(), u32::MAX);
        let mut builder = ProblemBuilder { problem: self, origins, classes: RegSet::NONE };
        for block in &code.blocks {
            let first = builder.problem.groups.len() as u32;
            let params = builder.list(&code.lists[span(&block.params)]);
            builder.insts(code, temporaries, block.insts.clone());
            let last = builder.problem.groups.last_mut().expect("a block has a terminator");
            last.end = if block.succs.is_empty() { End::Return } else { End::Branch };
            let args = builder.list(&code.lists[span(&block.args)]);
            builder.problem.blocks.push(Node {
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

    /// Poses a block's instructions. Clobbers keep most lasting values out of the registers that
    /// temporaries wish for, and leave those a few in a crowded function.
    fn insts<P: Processor>(
        &mut self,
        code: &VCode<P>,
        temporaries: &Temporaries,
        insts: Range<u32>,
    ) {
        let spares = P::NON_PREFERRED.with(core(P::CONVENTION.results[0]));
        let spares = if code.is_root.len() > CROWDED { spares } else { RegSet::NONE };
        let (mut wishes, mut crowd, mut in_run) = (RegSet::NONE, RegSet::NONE, false);
        let mut busy_until = 0;
        for (at, inst) in insts.clone().zip(&code.insts[span(&insts)]) {
            let first_operand = self.problem.operands.len() as u32;
            let (mut granted, mut demanded) = (RegSet::NONE, RegSet::NONE);
            for (position, &operand) in inst.operands.clone().zip(code.operands_of(inst)) {
                match temporaries.get(operand.vreg()) {
                    Some(temporary) if temporary.last == at => wishes &= !temporary.wish(),
                    Some(temporary) if temporary.first == at => {
                        granted |= temporary.wish();
                        crowd |= if busy_until > at { spares } else { spares & P::NON_PREFERRED };
                        busy_until = busy_until.max(temporary.last);
                    }
                    Some(_) => {}
                    None if operand.as_fixed_nonallocatable().is_some() => {}
                    None => {
                        let (value, kind) = (self.renumber(operand.vreg()), operand.kind());
                        let posed = Operand::new(value, operand.constraint(), kind, operand.pos());
                        self.problem.operands.push(posed);
                        self.origins.operands.push((at, position));
                        demanded |=
                            if kind == OperandKind::Def { fixed(posed) } else { RegSet::NONE };
                    }
                }
            }
            wishes |= granted;
            self.origins.wishes[at as usize] = wishes;
            let (last_operand, lost) = (self.problem.operands.len() as u32, inst.kind.clobbers());
            let is_bare = first_operand == last_operand;
            if is_bare && lost.is_empty() && at + 1 != insts.end {
                continue;
            }
            match self.problem.groups.last_mut() {
                // The moves for an edge come just before its jump.
                Some(run) if in_run && is_bare && !matches!(inst.kind, InstKind::Jump) => {
                    run.clobbers |= lost
                }
                _ => {
                    let clobbers = (lost | wishes | std::mem::take(&mut crowd)) & !demanded;
                    self.problem.groups.push(Group {
                        first_operand,
                        last_operand,
                        clobbers,
                        end: End::None,
                    });
                    self.origins.insts.push(at);
                }
            }
            in_run = is_bare;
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
