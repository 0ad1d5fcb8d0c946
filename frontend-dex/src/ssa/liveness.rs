//! The registers that each block may read before it writes them.
//!
//! One that the method sets only once is left out. Verified code reads it only where that setting
//! dominates, so it needs no parameter. Narrowing a register's type counts as setting it, and keeping
//! its object alive as reading it.

use ir::analysis::refill;

use super::narrowing::narrowed_registers;
use crate::dex::{CodeItem, Insn, Reg};
use crate::verify::{Analysis, BlockIdx};

/// Whether a register must keep its object alive on entry to a block.
pub(super) type IsKept<'a> = &'a dyn Fn(BlockIdx, Reg) -> bool;

#[derive(Default)]
pub(super) struct Liveness {
    /// Pairs of a block and a register that is live into it, sorted.
    pairs: Vec<(u32, Reg)>,
    /// Where each block's pairs start.
    starts: Vec<u32>,
    /// For each block, a bit for each of 64 registers: live on entry, and written.
    bits: Vec<[u64; 2]>,
}

impl Liveness {
    /// Takes 64 registers at a time, so that memory grows with what is live, and no faster.
    pub fn compute(
        &mut self,
        analysis: &Analysis,
        code: &CodeItem<'_>,
        is_kept: Option<IsKept<'_>>,
    ) {
        let (blocks, registers) = (analysis.blocks(), code.registers);
        self.pairs.clear();
        let has_edges =
            !analysis.successors(&blocks[0]).is_empty() || !analysis.catches(&blocks[0]).is_empty();
        for first in (0..if has_edges { u32::from(registers) } else { 0 }).step_by(64) {
            let varying = self.solve(analysis, code, first, is_kept);
            for (block, &[live, _]) in self.bits.iter().enumerate() {
                let mut live = live & varying;
                while live != 0 {
                    self.pairs.push((block as u32, (first + live.trailing_zeros()) as Reg));
                    live &= live - 1;
                }
            }
        }
        if registers > 64 {
            self.pairs.sort_unstable();
        }
        self.starts.clear();
        let mut position = 0;
        self.starts.extend((0..=blocks.len() as u32).map(|block| {
            while self.pairs.get(position).is_some_and(|pair| pair.0 < block) {
                position += 1;
            }
            position as u32
        }));
    }

    /// Yields the registers that are set more than once.
    fn solve(
        &mut self,
        analysis: &Analysis,
        code: &CodeItem<'_>,
        first: u32,
        is_kept: Option<IsKept<'_>>,
    ) -> u64 {
        let blocks = analysis.blocks();
        let bit = |reg: u32| 1u64.checked_shl(reg.wrapping_sub(first)).unwrap_or(0);
        let arguments = code.registers - code.ins..code.registers;
        let (mut set, mut varying) = (arguments.fold(0, |all, reg| all | bit(reg.into())), 0);
        refill(&mut self.bits, blocks.len(), [0; 2]);
        for (block, [read, written]) in
            blocks.iter().zip(&mut self.bits).filter(|(b, _)| b.is_reachable())
        {
            for position in block.insns() {
                let insn = &analysis.insns()[position];
                if matches!(insn, Insn::CheckCast { .. } | Insn::InstanceOf { .. }) {
                    let narrowed = narrowed_registers(&analysis.insns()[..=position]);
                    narrowed.into_iter().for_each(|reg| varying |= bit(reg.into()));
                }
                insn.for_each_read(|reg, _| *read |= bit(reg.into()) & !*written);
                if let Some((reg, wide)) = insn.written() {
                    let words = bit(reg.into()) | bit(u32::from(reg) + u32::from(wide));
                    (*written, varying, set) =
                        (*written | words, varying | set & words, set | words);
                }
            }
        }
        if let Some(is_kept) = is_kept {
            let registers = (first..first + 64).filter(|&reg| varying & bit(reg) != 0);
            for reg in registers {
                for (block, [read, _]) in self.bits.iter_mut().enumerate() {
                    *read |= if is_kept(block as BlockIdx, reg as Reg) { bit(reg) } else { 0 };
                }
            }
        }
        let mut changed = varying != 0;
        while std::mem::take(&mut changed) {
            for (index, block) in blocks.iter().enumerate().rev().filter(|(_, b)| b.is_reachable())
            {
                let [old, written] = self.bits[index];
                let live_in = |block: u32| self.bits[block as usize][0];
                let after =
                    analysis.successors(block).iter().fold(0, |live, &next| live | live_in(next));
                let caught = analysis
                    .catches(block)
                    .iter()
                    .fold(0, |live, catch| live | live_in(catch.block));
                let new = old | after & !written | caught;
                changed |= new != old;
                self.bits[index][0] = new;
            }
        }
        varying
    }

    pub fn live_in(&self, block: u32) -> impl Iterator<Item = Reg> + Clone {
        let span = self.starts[block as usize] as usize..self.starts[block as usize + 1] as usize;
        self.pairs[span].iter().map(|&(_, reg)| reg)
    }
}
