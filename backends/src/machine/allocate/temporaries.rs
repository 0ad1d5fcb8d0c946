//! Finds the temporaries, which regalloc2 is spared: the values that live within a few
//! instructions of one block, with no call between. All others are lasting.

use ir::analysis::refill;
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};

use crate::machine::vcode::{InstKind, VCode, span};
use crate::machine::{Processor, RegSet};

/// How many instructions a temporary may live for, which bounds the search for its register.
const MAX_LIFE: u32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Temporary {
    /// The instructions that define it and that last use it.
    pub first: u32,
    pub last: u32,
    /// The register that a call or the caller leaves it in, if any.
    pub arrives: RegSet,
    /// The registers in which other values arrive with it.
    pub companions: RegSet,
    /// The register that its last use needs it in, if any.
    pub leaves: RegSet,
}

impl Temporary {
    /// The register that would spare it a move, if any.
    pub fn wish(&self) -> RegSet {
        if self.leaves.is_empty() { self.arrives } else { self.leaves }
    }
}

#[derive(Default)]
pub(super) struct Temporaries(Vec<Option<Temporary>>);

/// The register that an operand must be in, if any.
pub(super) fn fixed(operand: Operand) -> RegSet {
    match operand.constraint() {
        OperandConstraint::FixedReg(reg) => RegSet::NONE.with(reg),
        _ => RegSet::NONE,
    }
}

/// Whether the instruction takes or leaves values in particular registers.
pub(super) fn is_boundary<P: Processor>(kind: &InstKind<P>) -> bool {
    matches!(kind, InstKind::Call(..) | InstKind::Arguments | InstKind::Return(_))
}

/// The uses of a boundary, and then its results.
pub(super) fn split(operands: &[Operand]) -> (&[Operand], &[Operand]) {
    operands.split_at(operands.iter().take_while(|o| o.kind() == OperandKind::Use).count())
}

impl Temporaries {
    pub fn get(&self, value: VReg) -> Option<&Temporary> {
        self.0.get(value.vreg())?.as_ref()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes every value as lasting.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn find<P: Processor>(&mut self, code: &VCode<P>) {
        refill(&mut self.0, code.is_root.len(), None);
        for block in &code.blocks {
            // No temporary that is defined before this instruction lives on.
            let mut start = block.insts.start;
            for (at, inst) in block.insts.clone().zip(&code.insts[span(&block.insts)]) {
                let (operands, earliest) =
                    (code.operands_of(inst), start.max(at.saturating_sub(MAX_LIFE)));
                if is_boundary(&inst.kind) {
                    self.cross_boundary::<P>(operands, at, earliest);
                    start = at;
                } else if !operands.iter().all(|&operand| self.note(operand, at, earliest)) {
                    operands.iter().for_each(|operand| self.make_lasting(operand.vreg()));
                    start = at;
                }
            }
            code.lists[span(&block.args)].iter().for_each(|&arg| self.make_lasting(arg));
        }
    }

    fn make_lasting(&mut self, value: VReg) {
        self.0.get_mut(value.vreg()).into_iter().for_each(|state| *state = None);
    }

    /// Returns false if the operand has a constraint that only regalloc2 can meet.
    fn note(&mut self, operand: Operand, at: u32, earliest: u32) -> bool {
        let value = operand.vreg();
        let Some(state) = self.0.get_mut(value.vreg()) else { return true };
        if operand == Operand::reg_use(value) || operand == Operand::any_use(value) {
            match state {
                Some(temporary) if temporary.first >= earliest => temporary.last = at,
                _ => *state = None,
            }
        } else if operand == Operand::reg_def(value) || operand == Operand::any_def(value) {
            let [arrives, companions, leaves] = [RegSet::NONE; 3];
            *state = Some(Temporary { first: at, last: at, arrives, companions, leaves });
        } else {
            return false;
        }
        true
    }

    fn cross_boundary<P: Processor>(&mut self, operands: &[Operand], at: u32, earliest: u32) {
        let (uses, defs) = split(operands);
        for &operand in uses {
            let state = &mut self.0[operand.vreg().vreg()];
            let Some(temporary) = state else { continue };
            let (is_repeated, leaves) = (temporary.last == at, fixed(operand));
            // Moving it to where a companion arrives could make a cycle of moves.
            let displaces = !(temporary.companions & leaves).is_empty();
            // Its earlier uses should not have to take an awkward register.
            let is_awkward =
                temporary.last != temporary.first && !(leaves & P::NON_PREFERRED).is_empty();
            (temporary.last, temporary.leaves) = (at, leaves);
            if temporary.first < earliest
                || operand.pos() == OperandPos::Late
                || is_repeated
                || displaces
                || is_awkward
            {
                *state = None;
            }
        }
        let all = defs.iter().fold(RegSet::NONE, |all, &def| all | fixed(def));
        for &def in defs {
            let (arrives, leaves) = (fixed(def), RegSet::NONE);
            let companions = all & !arrives;
            self.0[def.vreg().vreg()] =
                Some(Temporary { first: at, last: at, arrives, companions, leaves });
        }
    }
}
