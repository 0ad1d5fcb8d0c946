//! Marks the machine instruction whose fault stands for a null check.

use cranelift_entity::EntityRef;
use ir::{Op, Region, Site, Type, Value};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};

use super::{Selector, measured_array};
use crate::machine::vcode::InstKind;
use crate::machine::{OpClass, Operands, Processor, core};

/// A check that waits for the first instruction to use its object.
pub(super) struct Guard {
    pub object: VReg,
    site: Site,
    /// Until when a method that has no frame yet must keep its `Method*`.
    keeps_method: OperandPos,
}

impl<P: Processor> Selector<'_, P> {
    /// Selects a [`ir::Trap::Fault`] with the access that starts `rest`, and yields what is left.
    pub(super) fn faulting_access<'r>(&mut self, check: Value, rest: &'r [Value]) -> &'r [Value] {
        let (func, [object]) = (self.func, self.func.operands(check));
        let (access, rest) = match rest {
            // A bounds check that reads the length from memory is the only access.
            [length, bounds, rest @ ..]
                if matches!(func[*length].op, Op::Load(Region::Fixed, ..))
                    && self.tables.values[length.index()].uses == 0
                    && measured_array::<P>(func, *bounds) == Some(object) =>
            {
                (*bounds, rest)
            }
            _ => (rest[0], &rest[1..]),
        };
        self.site = func[access].site;
        for &arg in func.args(access) {
            if self.is_sunk(arg) {
                self.reg(arg);
            }
        }
        // A load of two registers that faults may have changed either.
        let is_pair = func[access].ty == Type::I64;
        let keeps_method = if is_pair { OperandPos::Late } else { OperandPos::Early };
        self.guard = Some(Guard { object: self.reg(object), site: func[check].site, keeps_method });
        match func[access].op {
            Op::Check(trap) => self.check(access, trap),
            _ => P::select(self, access, OpClass::of(func, access)),
        }
        assert!(self.guard.is_none(), "an access uses its object's register");
        rest
    }

    /// Appends the mark, and then the instruction that `guard` has waited for.
    #[cold]
    pub(super) fn push_guarded(&mut self, guard: Guard, kind: InstKind<P>, operands: &[Operand]) {
        let site = std::mem::replace(&mut self.site, guard.site);
        self.push_kind(InstKind::Fault, &[]);
        self.site = site;
        let mut operands = Operands::from_slice(operands);
        if self.code.traps_keep_arguments && !matches!(kind, InstKind::Trap(..)) {
            let register = OperandConstraint::FixedReg(core(P::CONVENTION.arguments[0]));
            let method = self.argument_word(0);
            operands.push(Operand::new(method, register, OperandKind::Use, guard.keeps_method));
        }
        self.push_kind(kind, &operands);
    }
}
