//! Removes the checks and branches whose outcome follows from those before them.
//!
//! [`Facts`] supplies the proofs. What follows from a class's definition, such as that it has no
//! finalizer, counts only where [`ClassFacts`] trusts that definition.

use super::number_values;
use crate::analysis::{ClassFacts, Facts, Location, exact_class};
use crate::builder::{Rewrite, rewrite_block};
use crate::pipeline::Context;
use crate::transform::simplify_cfg;
use crate::{Builder, ClassId, Cond, Function, Op, Pass, Region, Shape, Trap, Type, Value, World};

pub(crate) fn remove_checks(func: &mut Function, cx: &mut Context<'_>) {
    if cx.passes.has(Pass::Checks) && decide(func, cx) {
        simplify_cfg(func, cx.flow);
        number_values(func, cx);
    }
}

/// What is known at one point.
struct Knowledge<'a> {
    world: &'a dyn World,
    values: &'a mut Facts,
    classes: ClassFacts<'a>,
}

/// Returns whether any edges went.
fn decide(func: &mut Function, cx: &mut Context<'_>) -> bool {
    let (flow, world) = (&*cx.flow, cx.world);
    let classes = ClassFacts::new(func, world, &flow.cfg);
    let mut known = Knowledge { world, values: &mut cx.scratch.facts, classes };
    known.values.start(func);
    let mut decided = Vec::new();
    for &block in &flow.cfg.preorder {
        known.values.enter(func, flow, block);
        known.classes.enter(func, block);
        rewrite_block(func, block, |b, inst| {
            let rewrite = known.visit(b, inst);
            known.values.learn(b, if let Rewrite::Replace(new) = rewrite { new } else { inst });
            rewrite
        });
        let end = func.terminator(block);
        if let Op::Branch(cond) = func[end].op {
            let [x, y] = func.operands(end);
            let conds = [cond, cond.negated(func[x].ty)];
            let edge = conds.iter().position(|&cond| known.values.proves(func, cond, x, y));
            decided.extend(edge.map(|edge| (block, edge)));
        }
    }
    func.note_resolved();
    for &(block, edge) in &decided {
        func.keep_edge(block, edge);
    }
    !decided.is_empty()
}

impl Knowledge<'_> {
    fn visit(&self, b: &mut Builder<'_>, inst: Value) -> Rewrite {
        let facts = &*self.values;
        let needless = match (b[inst].op, b.args(inst)) {
            (Op::Check(Trap::Null), &[object]) => facts.is_non_null(b, object),
            (Op::LengthOrZero, &[array]) if facts.is_non_null(b, array) => {
                b[inst].op = Op::Length;
                false
            }
            (Op::Check(Trap::Bounds | Trap::Element), &[index, length, ..]) => {
                facts.proves(b, Cond::Ult, index, length)
            }
            (Op::Check(Trap::Zero), &[x]) => b[x].ty == Type::I32 && facts.range(b, x).min > 0,
            (Op::CheckCast(class), &[object]) => {
                class.known().is_some_and(|class| facts.is_a(b, self.world, object, class))
            }
            (Op::CheckStore, &[array, value, ..]) => self.can_store(b, array, value),
            (Op::InitObject, &[object]) => self
                .trusted_class(b, object)
                .is_some_and(|class| !self.world.class(class).finalizable),
            (Op::InstanceOf(class), &[object]) if let Some(known) = class.known() => {
                // A test that fails may be what loads the class.
                let answer = self.is_instance(b, object, known);
                let answer = answer.filter(|&answer| answer || class.is_ready());
                return answer.map(|answer| b.int(answer.into())).into();
            }
            (op @ (Op::Div | Op::Rem), &[x, y])
                if b[x].ty == Type::I32 && facts.is_non_negative(b, x) =>
            {
                let power = b.as_constant(y).filter(|&c| c > 0 && c.count_ones() == 1);
                let cheaper = power.map(|c| match op {
                    Op::Div => b.immediate(Op::Ushr, x, c.trailing_zeros().into()),
                    _ => b.immediate(Op::And, x, c - 1),
                });
                return cheaper.into();
            }
            _ => false,
        };
        if needless { Rewrite::Remove } else { Rewrite::Keep }
    }

    /// The exact class of `object`, if that and its superclasses are as compiled against.
    fn trusted_class(&self, func: &Function, object: Value) -> Option<ClassId> {
        let own = func.header.method.filter(|_| func.is_receiver(func.unrefined(object)));
        let own = own.map(|method| self.world.method(method).class);
        let own = own.filter(|&class| self.world.class(class).shape == Shape::Exact);
        let class = exact_class(func, self.world, object).or(own)?;
        self.classes.trusts_hierarchy(class).then_some(class)
    }

    fn is_instance(&self, func: &Function, object: Value, class: ClassId) -> Option<bool> {
        if func.as_constant(object) == Some(0) {
            return Some(false);
        }
        // A replaced interface could extend others, so only superclasses tell for certain.
        let is_class = matches!(self.world.class(class).shape, Shape::Exact | Shape::Class);
        if let Some(exact) = self.trusted_class(func, object) {
            let is_subtype = self.world.is_subtype(exact, class);
            return (is_subtype || is_class).then_some(is_subtype);
        }
        let is_sure = self.values.is_non_null(func, object)
            && self.values.known_classes(func, self.world, object).any(|known| {
                known == class
                    || self.world.is_subtype(known, class) && self.classes.trusts_hierarchy(known)
            });
        is_sure.then_some(true)
    }

    fn can_store(&self, func: &Function, array: Value, value: Value) -> bool {
        let world = self.world;
        let is_from_array = |from: Location| {
            from.region == Region::Element && func.unrefined(from.base) == func.unrefined(array)
        };
        let component = exact_class(func, world, array).and_then(|it| world.class(it).component);
        func.as_constant(value) == Some(0)
            || Location::of(func, func.unrefined(value)).is_some_and(is_from_array)
            || component.is_some_and(|class| {
                // Only `Object` has no superclass.
                world.class(class).parent.is_none() || self.values.is_a(func, world, value, class)
            })
    }
}
