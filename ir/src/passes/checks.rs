//! Removes the checks and branches whose outcome follows from those before them.

use crate::analysis::{Facts, Flow, Location, exact_class};
use crate::builder::{Rewrite, rewrite_block};
use crate::{Builder, ClassRef, Cond, Function, Op, Region, Trap, Type, Value, Width, World};

/// Returns whether any edges went.
pub(crate) fn remove_checks(
    func: &mut Function,
    flow: &Flow,
    facts: &mut Facts,
    world: &dyn World,
) -> bool {
    facts.start(func);
    let mut decided = Vec::new();
    for &block in &flow.cfg.preorder {
        facts.enter(func, flow, block);
        rewrite_block(func, block, |b, inst| {
            let rewrite = visit(b, facts, world, inst);
            facts.learn(b, if let Rewrite::Replace(new) = rewrite { new } else { inst });
            rewrite
        });
        let end = func.terminator(block);
        if let Op::Branch(cond) = func[end].op {
            let [x, y] = func.operands(end);
            let conds = [cond, cond.negated(func[x].ty)];
            let edge = conds.iter().position(|&cond| facts.proves(func, cond, x, y));
            decided.extend(edge.map(|edge| (block, edge)));
        }
    }
    func.note_resolved();
    for &(block, edge) in &decided {
        func.keep_edge(block, edge);
    }
    !decided.is_empty()
}

fn visit(b: &mut Builder<'_>, facts: &Facts, world: &dyn World, inst: Value) -> Rewrite {
    let needless = match (b[inst].op, b.args(inst)) {
        (Op::Check(Trap::Null), &[object]) => facts.is_non_null(b, object),
        (Op::LengthOrZero, &[array]) if facts.is_non_null(b, array) => {
            b[inst].op = Op::Load(Region::Fixed, Width::W32, art_abi::layout::array::LENGTH);
            false
        }
        (Op::Check(Trap::Bounds | Trap::Element), &[index, length, ..]) => {
            facts.proves(b, Cond::Ult, index, length)
        }
        (Op::Check(Trap::Zero), &[x]) => b[x].ty == Type::I32 && facts.range(b, x).min > 0,
        (Op::CheckCast(ClassRef::Resolved(class)), &[object]) => {
            facts.is_a(b, world, object, class)
        }
        (Op::CheckStore, &[array, value]) => can_store(b, facts, world, array, value),
        (Op::InitObject, &[object]) => {
            let own =
                b.header.method.filter(|_| b.is_receiver(object)).map(|m| world.method(m).class);
            let own = own.filter(|&class| world.class(class).shape == crate::Shape::Exact);
            exact_class(b, world, object)
                .or(own)
                .is_some_and(|class| !world.class(class).finalizable)
        }
        (Op::InstanceOf(ClassRef::Resolved(class)), &[object]) => {
            let answer = match exact_class(b, world, object) {
                Some(exact) => Some(world.is_subtype(exact, class)),
                None if b.as_constant(object) == Some(0) => Some(false),
                None => (facts.is_non_null(b, object) && facts.is_a(b, world, object, class))
                    .then_some(true),
            };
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

fn can_store(
    func: &Function,
    facts: &Facts,
    world: &dyn World,
    array: Value,
    value: Value,
) -> bool {
    let component = exact_class(func, world, array).and_then(|class| world.class(class).component);
    func.as_constant(value) == Some(0)
        || Location::of(func, value)
            .is_some_and(|from| from.region == Region::Element && from.base == array)
        || component.is_some_and(|class| {
            world.class(class).parent.is_none() || facts.is_a(func, world, value, class)
        })
}
