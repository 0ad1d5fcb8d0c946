//! Checks that a function, as the frontend or a text gives it, ties each access to the type test
//! that makes it safe.
//!
//! ```text
//! check_cast(resolved(class1)) a1
//! v0: ref = refine(resolved(class1)) a1       // must follow a test that has passed
//! v1: i32 = load(field(class1), w32, 8) v0    // must not take `a1`
//! ```
//!
//! From there on the ordinary rule that a definition dominates its uses keeps the load below the
//! cast, since no pass moves a `refine` out of order.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Problem, VerifyError};
use crate::analysis::{Cfg, Location, passed_type_test};
use crate::{Block, ClassId, ClassRef, Function, InvokeKind, Op, Region, Shape, Value, World};

/// For each object, the classes that it has been tested for, and from which block on.
type Tests = FxHashMap<Value, SmallVec<(ClassRef, Block), 2>>;

/// Checks a function that [`verify`](super::verify) has accepted.
pub(crate) fn verify_guards(func: &Function, world: &dyn World) -> Result<(), VerifyError> {
    let (mut cfg, mut tests) = (Cfg::default(), Tests::default());
    // An array may be in use at a type of its own, for which a test always fails. The IR does not
    // show that type, so an array is at fault only after a cast that has no `refine` at all.
    // Nor does it show an upcast, after which one copy of an object may be cast back while another
    // is in use at the type that it always had.
    let mut may_have_own_type = FxHashSet::default();
    cfg.compute(func);
    for &block in &cfg.order {
        if let Some((object, class)) = passed_type_test(func, &cfg, block) {
            tests.entry(object).or_default().push((class, block));
            may_have_own_type.insert(object);
        }
        for (position, &inst) in func[block].insts.iter().enumerate() {
            let op = func[inst].op;
            let passed = |object: Value| {
                let all = tests.get(&object).into_iter().flatten();
                all.filter(|&&(_, start)| cfg.dominates(start, block)).map(|&(class, _)| class)
            };
            let fail = |problem| Err(VerifyError { block, op: Some(op), problem });
            match op {
                Op::CheckCast(class) => {
                    tests.entry(func.args(inst)[0]).or_default().push((class, block));
                }
                Op::Refine(class) => {
                    let [object] = func.operands(inst);
                    may_have_own_type.insert(object);
                    // It may only tell a call what the bytecode's verifier knows of an array.
                    let is_hint = class.known().is_some_and(|it| is_primitive_array(world, it))
                        && matches!(
                            func[func[block].insts[position + 1]].op,
                            Op::Invoke(InvokeKind::Static, ..)
                                | Op::InvokeUnresolved(InvokeKind::Static, _)
                        );
                    if !is_hint && !passed(object).any(|tested| tested.known() == class.known()) {
                        return fail(Problem::Untested(object));
                    }
                }
                _ => {
                    let Some((object, used_as)) = typed_use(func, world, inst) else { continue };
                    // Null has every type, and is one value however many registers hold it.
                    if func.as_constant(object).is_some() {
                        continue;
                    }
                    let tested = || passed(object).filter_map(ClassRef::known);
                    let is_interface = |class| world.class(class).shape == Shape::Interface;
                    let may_be_cast_back = may_have_own_type.contains(&object)
                        && (func.header.upcasts || tested().any(is_interface));
                    let relies_on = |tested| match used_as {
                        UsedAs::Class(class) => tested == class && !may_be_cast_back,
                        UsedAs::Array => {
                            is_primitive_array(world, tested)
                                && !may_have_own_type.contains(&object)
                        }
                    };
                    if tested().any(relies_on) {
                        return fail(Problem::Unrefined(object));
                    }
                }
            }
        }
    }
    Ok(())
}

fn is_primitive_array(world: &dyn World, class: ClassId) -> bool {
    let component = world.class(class).component.map(|component| world.class(component));
    component.is_some_and(|it| it.parent.is_none() && it.shape == Shape::Exact)
}

#[derive(Clone, Copy)]
enum UsedAs {
    Class(ClassId),
    Array,
}

/// The object whose layout `inst` relies on.
fn typed_use(func: &Function, world: &dyn World, inst: Value) -> Option<(Value, UsedAs)> {
    match func[inst].op {
        Op::Length => Some((func.args(inst)[0], UsedAs::Array)),
        Op::Invoke(InvokeKind::Virtual, _, method) => {
            Some((func.args(inst)[0], UsedAs::Class(world.method(method).class)))
        }
        _ => {
            let location = Location::of(func, inst)?;
            match location.region {
                Region::Field(class) => Some((location.base, UsedAs::Class(class))),
                Region::Element => Some((location.base, UsedAs::Array)),
                _ => None,
            }
        }
    }
}
