//! Decides which registers each block needs a parameter for.
//!
//! Where paths meet, a register needs one only if all of these hold:
//!
//! 1. It is live: some path from the block reads it before writing it.
//! 2. The method sets it more than once. Verified code reads any other only where its one setting
//!    dominates.
//! 3. It may be written on the way from the block's immediate dominator. Otherwise every path
//!    brings the value that it had there.
//!
//! Narrowing a register's type counts as setting it, and keeping its object alive as reading it.
//!
//! The first two leave few parameters in most methods, and the IR's own clean-up drops the needless
//! ones. But their number can be locals times branches, so where it exceeds the number of
//! instructions the third is worked out too. That gives pruned SSA form.
//!
//! All three are solved for 64 registers at a time, with one word for each block. So memory grows
//! with the parameters that are found, and no faster.

use ir::analysis::{Cfg, refill};
use ir::{Function, Header, Op, Site, Type};

use super::narrowing::narrowed_registers;
use crate::dex::{CodeItem, Insn, Reg};
use crate::verify::{Analysis, BlockIdx};

/// The most instructions in a method. The stock compiler rejects one with more code units than this.
const MAX_INSNS: usize = 1 << 16;
/// How many steps the search may take for each instruction, and how many values edges may pass.
const STEPS_PER_INSN: usize = 1000;
const ARGUMENTS_PER_INSN: usize = 32;
/// How many IR values each instruction may give rise to, and how many there may be in all.
const VALUES_PER_INSN: usize = 16;
const MAX_VALUES: usize = 4 * MAX_INSNS;
/// How many more of each any method may have.
const ALLOWANCE: usize = 1 << 16;

/// Why a method's SSA form is not built. `docs/input.md` states these limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooCostly {
    /// It is too long.
    #[error("it has more than {MAX_INSNS} instructions")]
    Instructions,
    /// Time or memory would grow faster than its length.
    #[error("it has too many registers in use for its number of branches and handlers")]
    Merges,
}

/// Whether a register must keep its object alive on entry to a block.
pub(super) type IsKept<'a> = &'a dyn Fn(BlockIdx, Reg) -> bool;

/// Refuses a translation that has outgrown its bytecode, as when many exits each release many objects.
pub(super) fn check_growth(func: &Function, analysis: &Analysis) -> Result<(), TooCostly> {
    let limit = MAX_VALUES.min(ALLOWANCE + VALUES_PER_INSN * analysis.insns().len());
    if func.insts.len() > limit { Err(TooCostly::Merges) } else { Ok(()) }
}

/// What is left of a limit.
struct Budget(usize);

impl Budget {
    fn spend(&mut self, amount: usize) -> Result<(), TooCostly> {
        self.0 = self.0.checked_sub(amount).ok_or(TooCostly::Merges)?;
        Ok(())
    }
}

/// One block's facts about 64 registers, a bit each.
#[derive(Clone, Copy, Default)]
struct Bits {
    live_in: u64,
    written: u64,
    /// Written on some path from the end of the block's immediate dominator to its start.
    changed: u64,
}

/// The whole method's facts about 64 registers, a bit each.
struct Writes {
    /// Set more than once, or narrowed.
    varying: u64,
    narrowed: u64,
}

/// How control gets to a block.
#[derive(Clone, Copy, Default)]
struct Entries {
    /// The ordinary edges. The method's entry counts as one.
    edges: u32,
    /// The instructions that can throw to it.
    throws: u32,
}

#[derive(Default)]
pub(super) struct Params {
    entries: Vec<Entries>,
    /// Pairs of a block and a register that it needs a parameter for, sorted.
    pairs: Vec<(BlockIdx, Reg)>,
    /// Where each block's pairs start.
    starts: Vec<u32>,
    bits: Vec<Bits>,
    dominators: Dominators,
}

impl Params {
    pub fn compute(
        &mut self,
        analysis: &Analysis,
        code: &CodeItem<'_>,
        is_kept: Option<IsKept<'_>>,
    ) -> Result<(), TooCostly> {
        let insns = analysis.insns().len();
        if insns > MAX_INSNS {
            return Err(TooCostly::Instructions);
        }
        let mut steps = Budget(ALLOWANCE + STEPS_PER_INSN * insns);
        let mut arguments = Budget(ALLOWANCE + ARGUMENTS_PER_INSN * insns);
        let edges = self.count_entries(analysis, &mut arguments)?;
        if is_kept.is_some() {
            // Each block will ask about each register.
            steps.spend(analysis.blocks().len() * usize::from(code.registers))?;
        }
        self.pairs.clear();
        self.dominators.are_known = false;
        let has_merges = self.entries.iter().any(|entries| entries.meet());
        let groups = if has_merges { usize::from(code.registers).div_ceil(64) } else { 0 };
        for first in (0..groups as u32).map(|group| 64 * group) {
            steps.spend(insns)?;
            let Writes { varying, narrowed } = self.scan(analysis, code, first);
            if varying == 0 {
                continue;
            }
            if let Some(is_kept) = is_kept {
                self.read_kept(varying, first, is_kept);
            }
            while self.spread_liveness(analysis) {
                steps.spend(edges)?;
            }
            let count = self.wanted(varying).map(|(_, regs)| regs.count_ones() as usize).sum();
            if usize::saturating_mul(count, groups) > insns {
                self.dominators.find_changes(analysis, &mut self.bits, &mut steps)?;
                // Narrowing may happen on an edge, which belongs to no block.
                self.bits.iter_mut().for_each(|bits| bits.changed |= narrowed);
            }
            let mut pairs = std::mem::take(&mut self.pairs);
            for (block, mut regs) in self.wanted(varying) {
                let Entries { edges, throws } = self.entries[block as usize];
                arguments.spend(regs.count_ones() as usize * (edges + throws) as usize)?;
                while regs != 0 {
                    pairs.push((block, (first + regs.trailing_zeros()) as Reg));
                    regs &= regs - 1;
                }
            }
            self.pairs = pairs;
        }
        if groups > 1 {
            self.pairs.sort_unstable();
        }
        self.index_pairs();
        Ok(())
    }

    /// Returns about how many edges there are.
    fn count_entries(
        &mut self,
        analysis: &Analysis,
        budget: &mut Budget,
    ) -> Result<usize, TooCostly> {
        refill(&mut self.entries, analysis.blocks().len(), Entries::default());
        self.entries[0].edges = 1;
        let mut total = analysis.blocks().len();
        for block in analysis.blocks().iter().filter(|block| block.is_reachable()) {
            let (successors, catches) = (analysis.successors(block), analysis.catches(block));
            successors.iter().for_each(|&next| self.entries[next as usize].edges += 1);
            if !catches.is_empty() {
                let insns = &analysis.insns()[block.insns()];
                let throws = insns.iter().filter(|insn| insn.can_throw()).count();
                budget.spend(throws * catches.len())?;
                for catch in catches {
                    self.entries[catch.block as usize].throws += throws as u32;
                }
            }
            total += successors.len() + catches.len();
        }
        Ok(total)
    }

    /// Finds what each block reads and writes of the 64 registers from `first`.
    fn scan(&mut self, analysis: &Analysis, code: &CodeItem<'_>, first: u32) -> Writes {
        let blocks = analysis.blocks();
        let bit = |reg: u32| 1u64.checked_shl(reg.wrapping_sub(first)).unwrap_or(0);
        let arguments = code.registers - code.ins..code.registers;
        let (mut set, mut varying) = (arguments.fold(0, |all, reg| all | bit(reg.into())), 0);
        let mut narrowed = 0;
        // Until the dominators say otherwise, anything may have changed.
        refill(&mut self.bits, blocks.len(), Bits { changed: u64::MAX, ..Bits::default() });
        for (block, bits) in blocks.iter().zip(&mut self.bits).filter(|(b, _)| b.is_reachable()) {
            for position in block.insns() {
                let insn = &analysis.insns()[position];
                if matches!(insn, Insn::CheckCast { .. } | Insn::InstanceOf { .. }) {
                    let registers = narrowed_registers(&analysis.insns()[..=position]);
                    registers.into_iter().for_each(|reg| narrowed |= bit(reg.into()));
                }
                insn.for_each_read(|reg, _| bits.live_in |= bit(reg.into()) & !bits.written);
                if let Some((reg, wide)) = insn.written() {
                    let words = bit(reg.into()) | bit(u32::from(reg) + u32::from(wide));
                    varying |= set & words;
                    set |= words;
                    bits.written |= words;
                }
            }
        }
        Writes { varying: varying | narrowed, narrowed }
    }

    /// Makes each of the `varying` registers live wherever it keeps an object alive.
    fn read_kept(&mut self, varying: u64, first: u32, is_kept: IsKept<'_>) {
        for bit in (0..64).filter(|bit| varying >> bit & 1 != 0) {
            for (block, bits) in (0..).zip(&mut self.bits) {
                bits.live_in |= u64::from(is_kept(block, (first + bit) as Reg)) << bit;
            }
        }
    }

    /// One backward round of liveness. Returns whether anything has changed.
    fn spread_liveness(&mut self, analysis: &Analysis) -> bool {
        let mut has_grown = false;
        let blocks = analysis.blocks().iter().enumerate();
        for (index, block) in blocks.rev().filter(|(_, block)| block.is_reachable()) {
            let live_in = |block: BlockIdx| self.bits[block as usize].live_in;
            let after = analysis.successors(block).iter().fold(0, |all, &next| all | live_in(next));
            // A handler may be reached before any of the block's writes.
            let caught = analysis.catches(block).iter().fold(0, |all, to| all | live_in(to.block));
            let bits = &mut self.bits[index];
            let live_in = bits.live_in | after & !bits.written | caught;
            has_grown |= live_in != bits.live_in;
            bits.live_in = live_in;
        }
        has_grown
    }

    /// Each block where paths meet, and which of the `varying` registers need a parameter there.
    fn wanted(&self, varying: u64) -> impl Iterator<Item = (BlockIdx, u64)> {
        let blocks = (0..).zip(&self.bits).zip(&self.entries).filter(|(_, entries)| entries.meet());
        blocks.map(move |((block, bits), _)| (block, bits.live_in & varying & bits.changed))
    }

    fn index_pairs(&mut self) {
        self.starts.clear();
        let mut position = 0;
        self.starts.extend((0..=self.entries.len() as u32).map(|block| {
            while self.pairs.get(position).is_some_and(|pair| pair.0 < block) {
                position += 1;
            }
            position as u32
        }));
    }

    /// Whether just one edge leads to the code of a block. All its exception edges count as one,
    /// since they go through its landing.
    pub fn has_one_way_in(&self, block: BlockIdx) -> bool {
        let Entries { edges, throws } = self.entries[block as usize];
        edges + throws.min(1) == 1
    }

    /// The registers that may come to a block with different values, ascending.
    pub fn of(&self, block: BlockIdx) -> impl Iterator<Item = Reg> {
        let span = self.starts[block as usize] as usize..self.starts[block as usize + 1] as usize;
        self.pairs[span].iter().map(|&(_, reg)| reg)
    }
}

impl Entries {
    /// Whether registers may arrive with different values.
    fn meet(self) -> bool {
        self.edges > 1 || self.throws > 0
    }
}

/// The dominator tree of the bytecode's blocks.
#[derive(Default)]
struct Dominators {
    are_known: bool,
    /// A function with the bytecode's edges and no instructions, for the IR's analysis to work on.
    /// Its entry is an extra block, so the others' numbers are one higher.
    skeleton: Function,
    cfg: Cfg,
    /// For each block, the latest one whose search has passed it.
    visited_by: Vec<u32>,
}

impl Dominators {
    fn compute(&mut self, analysis: &Analysis) {
        let func = &mut self.skeleton;
        func.reset(Header::default());
        let terminator = func.create(Op::Jump, Type::Void, &[], Site::default());
        let edge_to = |block: BlockIdx| ir::Edge::from(ir::Block::from_u32(block + 1));
        func[Function::ENTRY].insts.push(terminator);
        func[Function::ENTRY].edges.push(edge_to(0));
        for block in analysis.blocks() {
            let node = func.add_block();
            func[node].insts.push(terminator);
            if block.is_reachable() {
                let handlers = analysis.catches(block).iter().map(|catch| catch.block);
                let targets = analysis.successors(block).iter().copied().chain(handlers);
                func[node].edges.extend(targets.map(edge_to));
            }
        }
        self.cfg.compute(func);
        self.are_known = true;
    }

    /// Sets [`Bits::changed`].
    ///
    /// Every path from a block's immediate dominator ends in one of its predecessors. It passes all
    /// the blocks between those two in the dominator tree, and whatever else it passes is on the
    /// way to one of them, and so is in that one's own `changed`. Loops take further rounds.
    fn find_changes(
        &mut self,
        analysis: &Analysis,
        bits: &mut [Bits],
        steps: &mut Budget,
    ) -> Result<(), TooCostly> {
        if !self.are_known {
            self.compute(analysis);
        }
        let index = |node: ir::Block| node.as_u32() as usize - 1;
        bits.iter_mut().for_each(|bits| bits.changed = 0);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            refill(&mut self.visited_by, bits.len(), 0);
            for &node in &self.cfg.order[1..] {
                let (dominator, mut changed) = (self.cfg.dominator(node), 0);
                for &(pred, edge) in self.cfg.preds(node) {
                    steps.spend(1)?;
                    if pred == Function::ENTRY {
                        continue;
                    }
                    // An exception leaves from the middle of a block, even if that is the dominator.
                    if edge as usize >= analysis.successors(&analysis.blocks()[index(pred)]).len() {
                        changed |= bits[index(pred)].written;
                    }
                    let mut passed = pred;
                    while passed != dominator && self.visited_by[index(passed)] != node.as_u32() {
                        steps.spend(1)?;
                        self.visited_by[index(passed)] = node.as_u32();
                        changed |= bits[index(passed)].written | bits[index(passed)].changed;
                        passed = self.cfg.dominator(passed);
                    }
                }
                has_grown |= changed != bits[index(node)].changed;
                bits[index(node)].changed = changed;
            }
        }
        Ok(())
    }
}
