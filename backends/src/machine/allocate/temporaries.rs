//! Finds the temporaries: the virtual registers that the local allocator can place.
//!
//! Every definition starts out as one, and becomes global at the first use that breaks a rule. A
//! temporary is used only in its own block, within [`MAX_LIFE`] instructions. It may start or end at a
//! *boundary* (a call, the entry or a return), which fixes its register there, but never lives across
//! one. Elsewhere its operands accept any register. An instruction with another constraint, such as a
//! result that reuses an operand, goes to regalloc2 whole, and no temporary lives across it.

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
    /// The register that a call or the caller fixed_use it in, if any.
    pub fixed_def: RegSet,
    /// The registers of the other values that the same boundary defines.
    pub other_results: RegSet,
    /// The register that its last use needs it in, if any.
    pub fixed_use: RegSet,
}

impl Temporary {
    fn new(at: u32, fixed_def: RegSet, other_results: RegSet) -> Self {
        Self { first: at, last: at, fixed_def, other_results, fixed_use: RegSet::NONE }
    }

    /// The register that would spare it a move, if any.
    pub fn hint(&self) -> RegSet {
        if self.fixed_use.is_empty() { self.fixed_def } else { self.fixed_use }
    }
}

/// For each virtual register, its facts if it is a temporary.
#[derive(Default)]
pub(super) struct Temporaries(Vec<Option<Temporary>>);

/// The register that an operand must be in, if any.
pub(super) fn fixed(operand: Operand) -> RegSet {
    match operand.constraint() {
        OperandConstraint::FixedReg(reg) => RegSet::NONE.with(reg),
        _ => RegSet::NONE,
    }
}

/// Whether the instruction takes or fixed_use values in particular registers.
pub(super) fn is_boundary<P: Processor>(kind: &InstKind<P>) -> bool {
    matches!(kind, InstKind::Call { .. } | InstKind::Arguments | InstKind::Return(_))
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

    /// Takes every value as global.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn find<P: Processor>(&mut self, code: &VCode<P>) {
        refill(&mut self.0, code.is_root.len(), None);
        for block in &code.blocks {
            // A temporary would often find no register there, and regalloc2 would run twice.
            if block.is_crowded {
                let insts = code.insts[span(&block.insts)].iter();
                insts
                    .flat_map(|it| code.operands_of(it))
                    .for_each(|it| self.make_global(it.vreg()));
                code.lists[span(&block.args)].iter().for_each(|&arg| self.make_global(arg));
                continue;
            }
            // The latest instruction that no temporary may live across.
            let mut start = block.insts.start;
            for (at, inst) in block.insts.clone().zip(&code.insts[span(&block.insts)]) {
                let (operands, earliest) =
                    (code.operands_of(inst), start.max(at.saturating_sub(MAX_LIFE)));
                if is_boundary(&inst.kind) {
                    self.cross_boundary::<P>(operands, at, earliest);
                    start = at;
                } else if !operands.iter().all(|&operand| self.note(operand, at, earliest)) {
                    operands.iter().for_each(|operand| self.make_global(operand.vreg()));
                    start = at;
                }
            }
            code.lists[span(&block.args)].iter().for_each(|&arg| self.make_global(arg));
        }
    }

    fn make_global(&mut self, value: VReg) {
        self.0.get_mut(value.vreg()).into_iter().for_each(|state| *state = None);
    }

    /// Notes an operand of instruction `at`, where only values defined since `earliest` may still be
    /// temporaries. Returns false if it has a constraint that only regalloc2 can meet.
    fn note(&mut self, operand: Operand, at: u32, earliest: u32) -> bool {
        let value = operand.vreg();
        let Some(state) = self.0.get_mut(value.vreg()) else { return true };
        if operand == Operand::reg_use(value) || operand == Operand::any_use(value) {
            match state {
                Some(temporary) if temporary.first >= earliest => temporary.last = at,
                _ => *state = None,
            }
        } else if operand == Operand::reg_def(value) || operand == Operand::any_def(value) {
            *state = Some(Temporary::new(at, RegSet::NONE, RegSet::NONE));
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
            let (is_repeated, fixed_use) = (temporary.last == at, fixed(operand));
            // Moving it into the register of another result could make a cycle of moves.
            let displaces = !(temporary.other_results & fixed_use).is_empty();
            // Its earlier uses should not get longer encodings for the sake of this one.
            let is_costly =
                temporary.last != temporary.first && !(fixed_use & P::NON_PREFERRED).is_empty();
            (temporary.last, temporary.fixed_use) = (at, fixed_use);
            if temporary.first < earliest
                || operand.pos() == OperandPos::Late
                || is_repeated
                || displaces
                || is_costly
            {
                *state = None;
            }
        }
        let all = defs.iter().fold(RegSet::NONE, |all, &def| all | fixed(def));
        for &def in defs {
            self.0[def.vreg().vreg()] = Some(Temporary::new(at, fixed(def), all & !fixed(def)));
        }
    }
}
