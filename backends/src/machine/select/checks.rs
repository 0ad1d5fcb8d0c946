//! Selects null, zero and bounds checks, whether they compare or leave it to a fault.

use art_abi::layout::array;
use ir::{Cond, Function, Op, Region, Site, Trap, Type, Value, Width};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};
use smallvec::SmallVec;

use super::Selector;
use crate::machine::vcode::{Immediate, InstKind};
use crate::machine::{OpClass, Operands, Processor, Test, core};

/// A null check that the fault of an access stands for. That access may take several machine
/// instructions, and the one that faults is the first to use the object's register.
pub(super) struct ImplicitCheck {
    pub object: VReg,
    site: Site,
    /// Until which part of the access a method that has no frame yet must keep its `Method*`.
    keeps_method: OperandPos,
}

/// How a check compares.
struct Comparison<C> {
    compare: C,
    /// The outcome that throws.
    cond: Cond,
    immediate: Immediate,
    operands: SmallVec<Value, 3>,
}

/// If `check` is a bounds check that can compare with its array's length in memory, that array.
pub(super) fn measured_array<P: Processor>(func: &Function, check: Value) -> Option<Value> {
    P::COMPARE_LENGTH_IN_MEMORY?;
    let [_, length] = func.matches(check, Op::Check(Trap::Bounds))?;
    match (func[length].op, func.args(length)) {
        (Op::Load(Region::Fixed, Width::W32, array::LENGTH), &[array]) => Some(array),
        _ => None,
    }
}

impl<P: Processor> Selector<'_, P> {
    /// Selects a check. The operands of its trap are those that it compares, then any array that
    /// only the throw needs, then any `Method*` from which the throw builds the frame.
    pub(super) fn check(&mut self, inst: Value, trap: Trap) {
        let Comparison { compare, cond, immediate, operands: mut values } =
            self.comparison(inst, trap);
        values.extend(self.func.args(inst).get(2).copied());
        let mut operands: Operands =
            values.iter().map(|&value| Operand::reg_use(self.reg(value))).collect();
        if trap == Trap::Element {
            // The array may stay in its spill slot, since only the throw reads it. So may the
            // length before it, if comparisons can read memory.
            let count = 1 + usize::from(P::COMPARE_LENGTH_IN_MEMORY.is_some());
            for operand in operands.iter_mut().rev().take(count) {
                *operand = Operand::any_use(operand.vreg());
            }
        }
        if self.code.traps_keep_method {
            let register = core(P::CONVENTION.arguments[0]);
            operands.push(Operand::reg_fixed_use(self.argument_word(0), register));
        }
        let test = Test { compare, cond, ty: Type::I32 };
        self.push_kind(InstKind::Trap(trap, test, immediate), &operands);
    }

    fn comparison(&self, inst: Value, trap: Trap) -> Comparison<P::Compare> {
        let args = self.func.args(inst);
        let as_immediate = |value| {
            let constant = self.constant(value)?;
            Some((constant, P::compare_constant(constant)?))
        };
        // One unsigned comparison also catches a negative index. Where the length comes first,
        // the check fails if that is at most the index.
        let (compare, cond, immediate, operands) = match trap {
            Trap::Null | Trap::Zero => {
                (P::compare_zero(), Cond::Eq, Immediate::None, [args[0]].into())
            }
            _ if let Some(array) = measured_array::<P>(self.func, inst)
                && let Some(compare_length) = P::COMPARE_LENGTH_IN_MEMORY =>
            {
                let index = self.constant(args[0]);
                let operands =
                    if index.is_some() { [array].into() } else { [array, args[0]].into() };
                (compare_length(index), Cond::Ule, Immediate::LengthInMemory { index }, operands)
            }
            _ if self.constant(args[0]) == Some(0) => {
                (P::compare_zero(), Cond::Eq, Immediate::Index(0), [args[1]].into())
            }
            _ if let Some((index, compare)) = as_immediate(args[0]) => {
                (compare, Cond::Ule, Immediate::Index(index), [args[1]].into())
            }
            Trap::Bounds if let Some((length, compare)) = as_immediate(args[1]) => {
                (compare, Cond::Uge, Immediate::Length(length), [args[0]].into())
            }
            _ => (P::COMPARE_REGISTERS, Cond::Uge, Immediate::None, args[..2].into()),
        };
        Comparison { compare, cond, immediate, operands }
    }

    /// Selects a [`Trap::Fault`] with the access that follows it.
    pub(super) fn faulting_access(&mut self, check: Value) {
        let (func, [object]) = (self.func, self.func.operands(check));
        let (access, rest) = match self.rest {
            // The load of a length vanishes if its bounds check reads memory, and then that faults.
            [length, bounds, rest @ ..]
                if matches!(func[*length].op, Op::Load(Region::Fixed, ..))
                    && self.uses[*length].count == 0
                    && measured_array::<P>(func, *bounds) == Some(object) =>
            {
                (*bounds, rest)
            }
            rest => (rest[0], &rest[1..]),
        };
        self.rest = rest;
        self.site = func[access].site;
        // A sunk operand might use the object too, and be taken for the access.
        for &arg in func.args(access) {
            if self.is_sunk(arg) {
                self.reg(arg);
            }
        }
        // A load of two registers that faults may have changed either.
        let is_pair = func[access].ty == Type::I64;
        let keeps_method = if is_pair { OperandPos::Late } else { OperandPos::Early };
        let (object, site) = (self.reg(object), func[check].site);
        self.implicit_check = Some(ImplicitCheck { object, site, keeps_method });
        match func[access].op {
            Op::Check(trap) => self.check(access, trap),
            _ => P::select(self, access, OpClass::of(func, access)),
        }
        assert!(self.implicit_check.is_none(), "an access uses its object's register");
    }

    /// Appends the mark of an implicit check, and then the instruction that may fault.
    #[cold]
    pub(super) fn push_faulting(
        &mut self,
        check: ImplicitCheck,
        kind: InstKind<P>,
        operands: &[Operand],
    ) {
        let site = std::mem::replace(&mut self.site, check.site);
        self.push_kind(InstKind::Fault, &[]);
        self.site = site;
        let mut operands = Operands::from(operands);
        // The fault handler builds a missing frame from the `Method*`. A trap keeps that already.
        if self.code.traps_keep_method && !matches!(kind, InstKind::Trap(..)) {
            let register = OperandConstraint::FixedReg(core(P::CONVENTION.arguments[0]));
            let method = self.argument_word(0);
            operands.push(Operand::new(method, register, OperandKind::Use, check.keeps_method));
        }
        self.push_kind(kind, &operands);
    }
}
