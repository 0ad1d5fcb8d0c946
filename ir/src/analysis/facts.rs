//! What holds at a point because of the checks and branches that dominate it.
//!
//! A walk down the dominator tree notes what each check, and the branch into each block, has shown
//! of a value: a range, upper bounds in terms of other values, that it is not null, a class. A log
//! undoes those notes when the walk leaves the block's subtree. After `i < n` and `n <= a.length`,
//! for example, the chain of two bounds proves `i < a.length`.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;

use super::ranges::{Range, is_length, split_offset};
use super::{Cfg, ExitTest, Flow, Induction, refill};
use crate::{Block, ClassId, ClassRef, Cond, Function, Op, Trap, Type, Value, World};

/// How many of a value's latest upper bounds a proof looks at.
const BOUNDS_SEARCHED: usize = 6;

#[derive(Clone, Copy)]
struct Known {
    min: i32,
    max: i32,
    non_null: bool,
    /// A class that the value, unless null, is an instance of.
    class: PackedOption<ClassId>,
    /// The value that holds this array's length.
    length: PackedOption<Value>,
    /// The latest upper bound's position in `Facts::bounds`, plus one.
    bound: u32,
}

const UNKNOWN: fn() -> Known = || Known {
    min: i32::MIN,
    max: i32::MAX,
    non_null: false,
    class: None.into(),
    length: None.into(),
    bound: 0,
};

/// A value plus `slack` is at most `limit`, without wrapping.
struct Bound {
    limit: Value,
    slack: i64,
    previous: u32,
}

/// Follows a walk in [`Cfg::preorder`](super::Cfg::preorder).
#[derive(Default)]
pub(crate) struct Facts {
    known: Vec<Known>,
    bounds: Vec<Bound>,
    undo: Vec<(Value, Known)>,
    scopes: Vec<(Block, usize)>,
}

/// The class of the object that `value` is, if its instruction tells.
pub(crate) fn exact_class(func: &Function, world: &dyn World, value: Value) -> Option<ClassId> {
    match func[func.unrefined(value)].op {
        Op::New(class) | Op::NewArray(class, _) => class.known(),
        // Nothing uses the result before it has been tested for null.
        Op::TryNew(class) => Some(class),
        Op::String(_) => world.string_class(),
        _ => None,
    }
}

/// The object and the class of an `InstanceOf` that must have held for control to be in `block`.
pub(crate) fn passed_type_test(
    func: &Function,
    cfg: &Cfg,
    block: Block,
) -> Option<(Value, ClassRef)> {
    let (Cond::Ne, [test, zero]) = cfg.entry_condition(func, block)? else { return None };
    match func[test].op {
        Op::InstanceOf(class) if func.as_constant(zero) == Some(0) => {
            Some((func.args(test)[0], class))
        }
        _ => None,
    }
}

impl Facts {
    pub fn start(&mut self, func: &Function) {
        refill(&mut self.known, func.insts.len(), UNKNOWN());
        self.bounds.clear();
        self.undo.clear();
        self.scopes.clear();
    }

    fn get(&self, value: Value) -> Known {
        self.known.get(value.index()).copied().unwrap_or_else(UNKNOWN)
    }

    /// Gives what is known of `value`, to change until the current block's scope ends.
    fn edit(&mut self, value: Value) -> &mut Known {
        if self.known.len() <= value.index() {
            self.known.resize(value.index() + 1, UNKNOWN());
        }
        self.undo.push((value, self.known[value.index()]));
        &mut self.known[value.index()]
    }

    /// What is known of an object, under whichever of its refinements that was learnt.
    fn object(&self, func: &Function, value: Value) -> Known {
        self.get(func.unrefined(value))
    }

    fn edit_object(&mut self, func: &Function, value: Value) -> &mut Known {
        self.edit(func.unrefined(value))
    }

    /// Forgets what does not dominate `block`, and learns from the way into it.
    pub fn enter(&mut self, func: &Function, flow: &Flow, block: Block) {
        while let Some((_, mark)) =
            self.scopes.pop_if(|(open, _)| !flow.cfg.dominates(*open, block))
        {
            for (value, known) in self.undo.drain(mark..).rev() {
                self.known[value.index()] = known;
            }
        }
        self.scopes.push((block, self.undo.len()));
        if let Some((cond, [x, y])) = flow.cfg.entry_condition(func, block) {
            self.assume(func, cond, x, y);
        }
        if let Some((object, class)) = passed_type_test(func, &flow.cfg, block) {
            let known = self.edit_object(func, object);
            (known.non_null, known.class) = (true, class.known().into());
        }
        if let Some(lp) = flow.loops.headed_by(block) {
            for induction in Induction::monotonic(func, flow, lp) {
                self.assume_monotonic(func, &induction);
            }
        }
    }

    /// A counter that cannot wrap stays on one side of its start.
    fn assume_monotonic(&mut self, func: &Function, induction: &Induction) {
        let counter = induction.counter;
        let step = i64::from(induction.step);
        let start = self.range(func, induction.start);
        let tested = induction.test.and_then(|ExitTest { cond, offset, limit, .. }| {
            let limit =
                if is_length(func, limit) { Range::LENGTH } else { self.range(func, limit) };
            let strict = i64::from(matches!(cond, Cond::Lt | Cond::Gt));
            let offset = i64::from(offset);
            // The first test does not wrap, and passing a test keeps the next from wrapping.
            Range::exact(start.min + offset, start.max + offset)?;
            let next = if step > 0 { limit.max - strict + step } else { limit.min + strict + step };
            Range::exact(next, next).and(Range::exact(next - offset, next - offset))?;
            Some(next - offset)
        });
        // A counter that indexes an array would have thrown long before it could wrap.
        let indexed = (induction.indexes && step.abs() < 1 << 12).then_some(if step > 0 {
            Range::LENGTH.max + (1 << 13)
        } else {
            -(1 << 13)
        });
        let Some(end) = tested.or(indexed) else { return };
        if step > 0 {
            self.narrow(func, counter, Range { min: start.min, max: end.max(start.max) });
        } else {
            self.narrow(func, counter, Range { min: end.min(start.min), max: start.max });
            self.assume_at_most(func, counter, 0, induction.start);
        }
    }

    /// Learns from an instruction that has run.
    pub fn learn(&mut self, func: &Function, inst: Value) {
        let args = func.args(inst);
        match func[inst].op {
            Op::Check(Trap::Null) => self.edit_object(func, args[0]).non_null = true,
            Op::Check(Trap::Bounds | Trap::Element) => {
                self.assume(func, Cond::Ult, args[0], args[1])
            }
            Op::CheckCast(class) | Op::Refine(class) if let Some(class) = class.known() => {
                self.edit_object(func, args[0]).class = class.into();
            }
            Op::NewArray(..) => {
                self.narrow(func, args[0], Range::LENGTH);
                self.edit(inst).length = args[0].into();
            }
            op if func[inst].ty == Type::I32 => {
                self.narrow(func, inst, Range::of(func, inst, |arg| self.range(func, arg)));
                if is_length(func, inst) {
                    self.edit_object(func, args[0]).length = inst.into();
                } else if op == Op::Rem && args.iter().all(|&arg| self.range(func, arg).min >= 0) {
                    self.assume_at_most(func, inst, 1, args[1]);
                }
            }
            _ => {}
        }
    }

    fn narrow(&mut self, func: &Function, value: Value, range: Range) {
        let old = self.range(func, value);
        let new = old.meet(range);
        // An empty range means unreachable code, of which nothing needs to be known.
        if new != old && new.min <= new.max {
            let known = self.edit(value);
            (known.min, known.max) = (new.min as i32, new.max as i32);
        }
    }

    fn assume(&mut self, func: &Function, cond: Cond, x: Value, y: Value) {
        let against_zero = func.as_constant(y) == Some(0);
        match (func[x].ty, cond) {
            (Type::Ref, Cond::Ne) if against_zero => self.edit_object(func, x).non_null = true,
            (Type::Ref, Cond::Eq) if self.is_non_null(func, x) => {
                self.edit_object(func, y).non_null = true;
            }
            (Type::I32, Cond::Ne) if against_zero && self.range(func, x).min == 0 => {
                self.narrow(func, x, Range { min: 1, ..Range::ANY });
            }
            (Type::I32, Cond::Eq) => self.narrow(func, x, self.range(func, y)),
            (Type::I32, Cond::Lt) => self.assume_at_most(func, x, 1, y),
            (Type::I32, Cond::Le) => self.assume_at_most(func, x, 0, y),
            (Type::I32, Cond::Gt | Cond::Ge) => self.assume(func, cond.swapped(), y, x),
            (Type::I32, Cond::Ult) if self.range(func, y).min >= 0 => {
                if let Some([array]) = func.matches(y, Op::LengthOrZero) {
                    self.edit_object(func, array).non_null = true;
                }
                self.narrow(func, x, Range { min: 0, ..Range::ANY });
                self.assume_at_most(func, x, 1, y);
            }
            _ => {}
        }
    }

    /// Learns that `x + slack <= y`.
    fn assume_at_most(&mut self, func: &Function, x: Value, slack: i64, y: Value) {
        self.narrow(func, x, Range { max: self.range(func, y).max - slack, ..Range::ANY });
        self.narrow(func, y, Range { min: self.range(func, x).min + slack, ..Range::ANY });
        let ((base, offset), (limit, limit_offset)) = (self.split(func, x), self.split(func, y));
        let (Some(base), Some(limit)) = (base, limit) else { return };
        let sum = self.range(func, x);
        self.narrow(func, base, Range { min: sum.min - offset, max: sum.max - offset });
        let previous = self.get(base).bound;
        self.bounds.push(Bound { limit, slack: slack + offset - limit_offset, previous });
        self.edit(base).bound = self.bounds.len() as u32;
    }

    /// Writes `value` as a variable, if any, plus a constant, without wrapping.
    fn split(&self, func: &Function, value: Value) -> (Option<Value>, i64) {
        let (base, offset) = split_offset(func, value);
        let offset = i64::from(offset);
        let fits = |range: Range, offset| Range::exact(range.min + offset, range.max + offset);
        let wraps = base.is_some_and(|base| {
            fits(self.range(func, base), offset)
                .or(fits(self.range(func, value), -offset))
                .is_none()
        });
        if wraps { (Some(value), 0) } else { (base, offset) }
    }

    pub fn range(&self, func: &Function, value: Value) -> Range {
        let Known { min, max, .. } = self.get(value);
        let (min, max) = func.as_constant(value).map_or((min.into(), max.into()), |c| (c, c));
        Range { min, max }
    }

    pub fn is_non_negative(&self, func: &Function, value: Value) -> bool {
        self.range(func, value).min >= 0
    }

    fn bounds(&self, value: Value) -> impl Iterator<Item = &Bound> {
        let at = |position: u32| self.bounds.get((position as usize).checked_sub(1)?);
        std::iter::successors(at(self.get(value).bound), move |bound| at(bound.previous))
            .take(BOUNDS_SEARCHED)
    }

    /// Whether `x + slack <= y` for certain.
    fn at_most(&self, func: &Function, x: Value, slack: i64, y: Value) -> bool {
        if self.range(func, x).max + slack <= self.range(func, y).min {
            return true;
        }
        let ((Some(x), x_offset), (Some(y), y_offset)) = (self.split(func, x), self.split(func, y))
        else {
            return false;
        };
        let needed = slack + x_offset - y_offset;
        let reaches = |limit: Value, slack: i64| limit == y && slack >= needed;
        reaches(x, 0)
            || self.bounds(x).any(|first| {
                reaches(first.limit, first.slack)
                    || self
                        .bounds(first.limit)
                        .any(|next| reaches(next.limit, first.slack + next.slack))
            })
    }

    /// Whether `x` and `y` are related by `cond` for certain.
    pub fn proves(&self, func: &Function, cond: Cond, x: Value, y: Value) -> bool {
        match (func[x].ty, cond) {
            (Type::Ref, Cond::Ne) => func.as_constant(y) == Some(0) && self.is_non_null(func, x),
            (Type::I32, Cond::Eq) => self.at_most(func, x, 0, y) && self.at_most(func, y, 0, x),
            (Type::I32, Cond::Ne) => self.at_most(func, x, 1, y) || self.at_most(func, y, 1, x),
            (Type::I32, Cond::Lt) => self.at_most(func, x, 1, y),
            (Type::I32, Cond::Le) => self.at_most(func, x, 0, y),
            (Type::I32, Cond::Gt | Cond::Ge) => self.proves(func, cond.swapped(), y, x),
            (Type::I32, Cond::Ult) => self.is_non_negative(func, x) && self.at_most(func, x, 1, y),
            _ => false,
        }
    }

    /// Whether `index` is within `array` for certain.
    pub fn is_within(&self, func: &Function, index: Value, array: Value) -> bool {
        let length = self.object(func, array).length.expand();
        length.is_some_and(|length| self.proves(func, Cond::Ult, index, length))
    }

    pub fn is_non_null(&self, func: &Function, value: Value) -> bool {
        let value = func.unrefined(value);
        match func[value].op {
            Op::New(_) | Op::NewArray(..) | Op::String(_) => true,
            Op::ClassOf | Op::Implementer(_) => true,
            Op::Class(_, need) if !need.may_miss() => true,
            Op::Const(address) => address != 0,
            _ => func.is_receiver(value) || self.get(value).non_null,
        }
    }

    /// Classes that `value`, unless it is null, is an instance of.
    pub fn known_classes(
        &self,
        func: &Function,
        world: &dyn World,
        value: Value,
    ) -> impl Iterator<Item = ClassId> {
        let value = func.unrefined(value);
        let own = func.header.method.filter(|_| func.is_receiver(value));
        let own = own.map(|method| world.method(method).class);
        [exact_class(func, world, value), own, self.get(value).class.expand()].into_iter().flatten()
    }

    /// Whether `value` is null or an instance of `class` for certain.
    pub fn is_a(&self, func: &Function, world: &dyn World, value: Value, class: ClassId) -> bool {
        func.as_constant(value) == Some(0)
            || self.known_classes(func, world, value).any(|known| world.is_subtype(known, class))
    }
}
