//! Which values are live into which blocks.
//!
//! In SSA form a value is live into just the blocks that a backward search from its uses reaches
//! before the definition. Each step of the search finds one pair, so it can stop at a budget.

use ir::analysis::refill;
use regalloc2::{OperandKind, VReg};

use super::OverBudget;
use crate::machine::Processor;
use crate::machine::vcode::{VCode, span};

const NOWHERE: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct LiveIns {
    /// Pairs of a value and a block, by value. A block's own parameters are not among them.
    pub pairs: Vec<(u32, u32)>,
    /// For each value, its block.
    pub defined_in: Vec<u32>,
    /// For each value that has a pair, its register.
    pub values: Vec<VReg>,
    /// The uses outside the defining block, as pairs of a value and a block.
    uses: Vec<(u32, u32)>,
    /// For each block, the latest value that has been found to be live into it.
    latest: Vec<u32>,
    pending: Vec<u32>,
}

impl LiveIns {
    pub fn compute<P: Processor>(
        &mut self,
        code: &VCode<P>,
        budget: usize,
    ) -> Result<(), OverBudget> {
        self.find_uses(code);
        self.pairs.clear();
        self.pending.clear();
        refill(&mut self.latest, code.blocks.len(), NOWHERE);
        for &(value, block) in &self.uses {
            self.pending.push(block);
            while let Some(block) = self.pending.pop() {
                if block == self.defined_in[value as usize] || self.latest[block as usize] == value
                {
                    continue;
                }
                if self.pairs.len() == budget {
                    return Err(OverBudget);
                }
                self.latest[block as usize] = value;
                self.pairs.push((value, block));
                self.pending.extend(code.preds(block as usize).iter().map(|it| it.raw_u32()));
            }
        }
        Ok(())
    }

    fn find_uses<P: Processor>(&mut self, code: &VCode<P>) {
        let Self { defined_in, values, uses, .. } = self;
        uses.clear();
        refill(values, code.is_root.len(), VReg::invalid());
        let mut note = |value: VReg, block| {
            values[value.vreg()] = value;
            uses.push((value.vreg() as u32, block));
        };
        refill(defined_in, code.is_root.len(), NOWHERE);
        for (block, data) in (0..).zip(&code.blocks) {
            code.lists[span(&data.params)]
                .iter()
                .for_each(|param| defined_in[param.vreg()] = block);
            for operand in code.insts[span(&data.insts)].iter().flat_map(|it| code.operands_of(it))
            {
                let value = operand.vreg().vreg();
                // A reserved register has no number.
                let Some(home) = defined_in.get_mut(value) else { continue };
                match operand.kind() {
                    OperandKind::Def => *home = block,
                    OperandKind::Use if *home != block => note(operand.vreg(), block),
                    OperandKind::Use => {}
                }
            }
            code.lists[span(&data.args)].iter().for_each(|&arg| note(arg, block));
        }
        uses.sort_unstable();
    }
}
