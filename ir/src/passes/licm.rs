//! Loop-invariant code motion: moves what does not change to the loop's preheader.
//!
//! An instruction whose operands all come from outside the loop may move in two cases.
//!
//! - It is safe to *speculate*: it cannot throw or fault, and would yield the same on every trip.
//!   For a load, [`Facts`] must show that the object is not null and the index is in range. The
//!   object's type needs no proof. A load that relies on a type test takes that test's `refine`,
//!   which is never speculated, so such a load is not invariant in a loop that holds the test.
//! - It stands at the top of the header, so that entering the loop runs it anyway. It may then throw
//!   or run an initialiser, provided that it passes nothing that could tell.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use crate::analysis::{
    ClassFacts, ClassState, Facts, Flow, Location, Loop, Writes, awaited_values,
};
use crate::pipeline::Context;
use crate::transform::make_preheaders;
use crate::{AliasSet, Block, ClassRef, Function, Op, Pass, Region, Trap, Type, Value};

pub(crate) fn hoist(func: &mut Function, cx: &mut Context<'_>) {
    hoist_with(func, cx, Refinements::Present);
}

/// Lowering drops the refinements, after which nothing shows what a load of a field relies on.
pub(crate) fn hoist_lowered(func: &mut Function, cx: &mut Context<'_>) {
    hoist_with(func, cx, Refinements::Dropped);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Refinements {
    Present,
    Dropped,
}

fn hoist_with(func: &mut Function, cx: &mut Context<'_>, refinements: Refinements) {
    let loops = &cx.flow.loops;
    if !cx.passes.has(Pass::Licm) || loops.data.keys().all(|lp| loops.makes_calls(func, lp)) {
        return;
    }
    make_preheaders(func, cx.flow);
    let flow = &*cx.flow;
    let homes = func.homes(&flow.cfg.order);
    let classes = ClassFacts::new(func, cx.world, &flow.cfg);
    let mut hoister = Hoister { flow, facts: &mut cx.scratch.facts, classes, homes, refinements };
    hoister.facts.start(func);
    // Outer loops come first in this order, so a value leaves all the loops that it can at once.
    for &block in &flow.cfg.preorder {
        hoister.facts.enter(func, flow, block);
        hoister.classes.enter(func, block);
        func[block].insts.iter().for_each(|&inst| hoister.learn(func, inst));
        if let Some(lp) = func[block].edges.first().and_then(|it| flow.loops.headed_by(it.block))
            && flow.loops.preheader(func, &flow.cfg, lp) == Some(block)
            && !flow.loops.makes_calls(func, lp)
        {
            hoister.hoist_from(func, lp, block);
        }
    }
}

/// The null check, length and bounds check of one array access.
pub(super) struct ArrayChecks {
    array: Value,
    length: Value,
    bounds: Value,
}

impl ArrayChecks {
    /// Recognises them at the start of `insts`.
    pub fn at(func: &Function, insts: &[Value]) -> Option<Self> {
        let &[null, length, bounds, ..] = insts else { return None };
        let [checked] = func.matches(null, Op::Check(Trap::Null))?;
        let [array] = func.matches(length, Op::Length)?;
        let [_, limit] = func.matches(bounds, Op::Check(Trap::Bounds))?;
        let is_one_access = limit == length
            && func.unrefined(array) == func.unrefined(checked)
            && func[null].site == func[bounds].site;
        is_one_access.then_some(Self { array, length, bounds })
    }

    /// Makes them one check, against a length that can be loaded early. The null check must go.
    pub fn merge(&self, func: &mut Function) {
        func[self.length].op = Op::LengthOrZero;
        let index = func.args(self.bounds)[0];
        func.redefine(self.bounds, Op::Check(Trap::Element), &[index, self.length, self.array]);
    }
}

struct Hoister<'a> {
    flow: &'a Flow,
    /// What holds at the end of the preheader.
    facts: &'a mut Facts,
    classes: ClassFacts<'a>,
    /// The block of each value that has one.
    homes: Vec<Option<Block>>,
    refinements: Refinements,
}

/// What decides whether a loop's loads would all yield the same.
struct Memory {
    writes: Writes,
    /// The loads that must see other threads' writes; all of them, if `None`.
    awaited: Option<FxHashSet<Value>>,
}

impl Hoister<'_> {
    fn learn(&mut self, func: &Function, inst: Value) {
        self.facts.learn(func, inst);
        self.classes.learn(func, inst);
    }

    fn is_invariant(&self, lp: Loop, value: Value) -> bool {
        self.flow.loops.is_invariant(lp, &self.homes, value)
    }

    fn hoist_from(&mut self, func: &mut Function, lp: Loop, preheader: Block) {
        let blocks = self.flow.loops.blocks(lp);
        let awaited = match self.refinements {
            Refinements::Present => awaited_values(func, self.flow, lp),
            Refinements::Dropped => None,
        };
        let mut memory = Memory { writes: Writes::of(func, blocks), awaited };
        for &block in blocks {
            if func[block].cold {
                continue;
            }
            let mut insts = std::mem::take(&mut func[block].insts);
            // What stays in the loop above the current instruction: no effect, and no load either.
            let (mut is_quiet, mut is_blind) = (block == blocks[0], block == blocks[0]);
            let (mut kept, mut lost_clobber) = (0, false);
            for position in 0..insts.len() {
                let (inst, op) = (insts[position], func[insts[position]].op);
                if let Some(checks) = ArrayChecks::at(func, &insts[position..])
                    && !is_quiet
                    && self.is_invariant(lp, checks.array)
                {
                    checks.merge(func);
                    continue;
                }
                let clobbers = op.clobbers() != AliasSet::NONE;
                let is_certain = if clobbers { is_blind } else { is_quiet };
                let moves = func.args(inst).iter().all(|&arg| self.is_invariant(lp, arg))
                    && (self.may_speculate(func, &memory, inst)
                        || is_certain && op.is_idempotent() && func[inst].site.handlers.is_none());
                if moves {
                    func.insert_last(preheader, inst);
                    self.homes[inst.index()] = Some(preheader);
                    self.learn(func, inst);
                    lost_clobber |= clobbers;
                } else {
                    is_quiet &= op.is_removable();
                    is_blind &= op.is_arithmetic();
                    insts[kept] = inst;
                    kept += 1;
                }
            }
            insts.truncate(kept);
            func[block].insts = insts;
            if lost_clobber {
                memory.writes = Writes::of(func, blocks);
            }
        }
    }

    /// Whether `inst` gives the same result before the loop, and does no harm there.
    fn may_speculate(&self, func: &Function, memory: &Memory, inst: Value) -> bool {
        let is_typed = self.refinements == Refinements::Present;
        match func[inst].op {
            Op::Div | Op::Rem if !func[inst].ty.is_float() => {
                func.as_constant(func.args(inst)[1]).is_some_and(|divisor| divisor != 0)
            }
            // Nothing is gained by keeping a comparison's three-way result.
            Op::Compare(_) => false,
            Op::LengthOrZero => is_typed,
            Op::Length | Op::ClassOf | Op::Implementer(_) => {
                self.facts.is_non_null(func, func.args(inst)[0])
            }
            Op::Class(ClassRef::Ready(class), need) => {
                self.classes.has_reached(class, ClassState::needed_by(need))
            }
            // A lookup that has missed stays so until other code has run.
            Op::Class(_, need) if need.may_miss() => !memory.writes.runs_code(),
            Op::StringIfResolved(_) => !memory.writes.runs_code(),
            Op::Load(Region::Meta, ..) => is_own_method_or_part(func, func.args(inst)[0]),
            Op::Load(region, ..) if is_typed => {
                let location = Location::of(func, inst).expect("a load has one");
                let is_within = |index| self.facts.is_within(func, index, location.base);
                let is_unchanged = region.is_constant()
                    || region.is_heap()
                        && !memory.writes.may_change(&location)
                        && memory.awaited.as_ref().is_some_and(|all| !all.contains(&inst));
                self.facts.is_non_null(func, location.base)
                    && location.index.is_none_or(is_within)
                    && is_unchanged
            }
            // An address that is taken from a reference must not outlast a safepoint.
            Op::Bitcast => func[func.args(inst)[0]].ty != Type::Ref,
            op => op.is_arithmetic(),
        }
    }
}

/// Whether `value` is the function's own `Method*`, or one of the objects that it refers to.
fn is_own_method_or_part(func: &Function, value: Value) -> bool {
    match func[value].op {
        Op::Load(Region::Meta, ..) => func[func.args(value)[0]].op == Op::Argument(0),
        op => op == Op::Argument(0),
    }
}
