//! Removes the allocator's needless moves. It stores a value whenever that leaves a register, even
//! if the slot has it already, and sometimes loads it for no other purpose.

use ir::analysis::refill;
use regalloc2::{Allocation, Function, Inst, OperandKind, PReg};

use super::Processor;
use super::allocated::{Allocated, Step};
use super::vcode::{Kind, VCode};

const NO_SLOT: u16 = u16::MAX;

/// For each register, a spill slot that holds the same value.
type Copies = [u16; 32];

fn number(reg: PReg) -> usize {
    16 * reg.class() as usize + reg.hw_enc()
}

#[derive(Default)]
pub(super) struct MoveFilter {
    entries: Vec<Option<Copies>>,
    live_in: Vec<u32>,
    needless: Vec<bool>,
}

impl MoveFilter {
    pub fn run<P: Processor>(&mut self, code: &VCode<P>, allocated: &mut Allocated) {
        refill(&mut self.needless, allocated.all_steps().len(), false);
        refill(&mut self.entries, code.blocks.len(), None);
        self.entries[0] = Some([NO_SLOT; 32]);
        while self.find_repeats(code, allocated) {}
        refill(&mut self.live_in, code.blocks.len(), 0);
        allocated.remove(&self.needless);
        refill(&mut self.needless, allocated.all_steps().len(), false);
        while self.find_unused(code, allocated) {}
        allocated.remove(&self.needless);
    }

    /// Marks the moves between a register and a slot that agree already. Returns whether a block
    /// must be visited again.
    fn find_repeats<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated) -> bool {
        let mut again = false;
        for block in 0..code.blocks.len() {
            let Some(mut copies) = self.entries[block] else { continue };
            for (edit, &step) in allocated.positions(block).zip(allocated.steps(block)) {
                match step {
                    Step::Move { from, to } => {
                        self.needless[edit] = follow_move(&mut copies, from, to)
                    }
                    Step::Inst(inst) => {
                        let inst = inst as usize;
                        for written in written(code, allocated, inst) {
                            forget(&mut copies, written);
                        }
                    }
                }
            }
            for succ in code.succs(block) {
                let entry = &mut self.entries[succ.index()];
                let agreed = entry.map_or(copies, |old| {
                    std::array::from_fn(|r| if old[r] == copies[r] { old[r] } else { NO_SLOT })
                });
                again |= entry.replace(agreed) != Some(agreed) && succ.index() <= block;
            }
        }
        again
    }

    /// Marks the moves into registers that nothing reads. Returns whether a block must be visited
    /// again.
    fn find_unused<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated) -> bool {
        let bit = |allocation: Allocation| allocation.as_reg().map_or(0, |reg| 1u32 << number(reg));
        let mut again = false;
        for block in (0..code.blocks.len()).rev() {
            let mut live =
                code.succs(block).iter().fold(0, |live, succ| live | self.live_in[succ.index()]);
            for (edit, &step) in allocated.positions(block).zip(allocated.steps(block)).rev() {
                match step {
                    Step::Move { from, to } => {
                        self.needless[edit] = to.is_reg() && live & bit(to) == 0;
                        if !self.needless[edit] {
                            live = live & !bit(to) | bit(from);
                        }
                    }
                    Step::Inst(inst) => {
                        let inst = inst as usize;
                        live &= !written(code, allocated, inst)
                            .fold(0, |all, written| all | bit(written));
                        let operands = code
                            .inst_operands(Inst::new(inst))
                            .iter()
                            .zip(allocated.operands(inst));
                        live |= operands
                            .filter(|(o, _)| o.kind() == OperandKind::Use)
                            .fold(0, |all, (_, at)| all | bit(at));
                    }
                }
            }
            let has_later_pred = code
                .block_preds(regalloc2::Block::new(block))
                .iter()
                .any(|pred| pred.index() >= block);
            again |= std::mem::replace(&mut self.live_in[block], live) != live && has_later_pred;
        }
        again
    }
}

/// What an instruction writes or loses.
fn written<P: Processor>(
    code: &VCode<P>,
    allocated: &Allocated,
    inst: usize,
) -> impl Iterator<Item = Allocation> {
    let operands = code.inst_operands(Inst::new(inst)).iter().zip(allocated.operands(inst));
    let defs = operands.filter(|(operand, _)| operand.kind() == OperandKind::Def).map(|(_, at)| at);
    let is_call = matches!(code.insts[inst].kind, Kind::Call(..));
    defs.chain(
        is_call
            .then(|| code.inst_clobbers(Inst::new(inst)))
            .into_iter()
            .flatten()
            .map(Allocation::reg),
    )
}

fn forget(copies: &mut Copies, written: Allocation) {
    match written.as_reg() {
        Some(reg) => copies[number(reg)] = NO_SLOT,
        None => copies
            .iter_mut()
            .filter(|slot| usize::from(**slot) == written.index())
            .for_each(|slot| *slot = NO_SLOT),
    }
}

/// Returns whether the move changes nothing.
fn follow_move(copies: &mut Copies, from: Allocation, to: Allocation) -> bool {
    let slot_of = |at: Allocation| {
        at.as_reg()
            .map_or_else(|| u16::try_from(at.index()).unwrap_or(NO_SLOT), |reg| copies[number(reg)])
    };
    let (source, target) = (slot_of(from), slot_of(to));
    if source == target && source != NO_SLOT {
        return true;
    }
    match (from.as_reg(), to.as_reg()) {
        (_, Some(to)) => copies[number(to)] = source,
        (Some(from), None) => {
            forget(copies, to);
            copies[number(from)] = target;
        }
        (None, None) => forget(copies, to),
    }
    false
}
