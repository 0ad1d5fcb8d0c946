//! Type tests that narrow a register's type.
//!
//! After a `check-cast`, and on the edge where an `instance-of` has held, the verifier lets code use
//! the register at the tested type. The register gets a new value there, a `refine`, so that those
//! uses depend on the test.

use ir::{ClassRef, Cond, Edge, Op, Shape, Type, Value, World};
use smallvec::SmallVec;

use super::blocks::Translator;
use super::program::ir_class;
use crate::dex::{Category, Insn, Reg};
use crate::verify::{BlockIdx, Fact};

/// The registers that the test at the end of `insns` may narrow. Like the verifier, this takes an
/// `instance-of` to speak of a register that the object has just been copied from, too.
pub(super) fn narrowed_registers(insns: &[Insn]) -> SmallVec<Reg, 2> {
    match *insns {
        [.., Insn::Move { kind: Category::Object, dst, src }, Insn::InstanceOf { object, .. }]
            if dst == object =>
        {
            [object, src].into()
        }
        [.., Insn::InstanceOf { object, .. } | Insn::CheckCast { object, .. }] => [object].into(),
        _ => SmallVec::new(),
    }
}

impl Translator<'_, '_> {
    /// Whether the verifier already knows that the tested object is null or of the class.
    /// The test is then left out, and the header notes if it would have widened the type.
    pub(super) fn omit_if_implied(&mut self, fact: Fact, class: ClassRef) -> bool {
        let (Fact::Class(known), Some(class)) = (fact, class.known()) else { return false };
        let is_implied = self.program.is_subtype(ir_class(known), class);
        self.b.header.upcasts |= is_implied && ir_class(known) != class;
        is_implied
    }

    /// Nothing is ever read from an object on the strength of an interface.
    fn needs_refining(&self, class: ClassRef) -> bool {
        class.known().is_none_or(|class| self.program.class(class).shape != Shape::Interface)
    }

    /// Gives `registers`, which hold one object that has passed a test for `class`, its refinement.
    pub(super) fn refine(&mut self, registers: &[Reg], class: ClassRef) {
        let object = self.peek(registers[0]);
        if self.b[object].ty == Type::Ref && self.needs_refining(class) {
            let refined = self.b.ins(Op::Refine(class), Type::Ref, &[object]);
            registers.iter().for_each(|&reg| self.write(reg, refined));
        }
    }

    /// The edges of a branch. If it tests an `instance-of`, the edge on which that held leads
    /// through a block that refines the object.
    pub(super) fn edges_of_test(
        &mut self,
        cond: Cond,
        [tested, other]: [Value; 2],
        targets: [BlockIdx; 2],
    ) -> [Edge; 2] {
        let (class, object) = match self.b[tested].op {
            Op::InstanceOf(class)
                if matches!(cond, Cond::Eq | Cond::Ne)
                    && self.b.as_constant(other) == Some(0)
                    && self.needs_refining(class) =>
            {
                (class, self.b.args(tested)[0])
            }
            _ => return targets.map(|target| self.edge(target)),
        };
        let mut registers = narrowed_registers(self.earlier_insns());
        registers.retain(|&reg| self.peek(reg) == object);
        if registers.is_empty() {
            return targets.map(|target| self.edge(target));
        }
        let (here, held) = (self.b.block, self.b.add_block());
        let position = usize::from(cond == Cond::Eq);
        let mut edges = [self.edge(targets[1 - position]); 2];
        edges[position] = held.into();
        self.b.block = held;
        self.refine(&registers, class);
        self.jump(targets[position]);
        self.b.block = here;
        edges
    }
}
