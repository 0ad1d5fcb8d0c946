//! Finds the checks and guards of a loop that could be tested before it.

use smallvec::SmallVec;

use super::ROUNDS;
use super::condition::{Condition, Trips};
use super::plan::{Guard, Plan};
use crate::analysis::{Flow, Frequency, Induction, Loop, Range, split_offset};
use crate::{Block, Cond, Function, Op, Region, Trap, Type, Value};

/// How many operations deep to look for the range of an index.
const RANGE_DEPTH: u32 = 3;
/// An index with a larger range than this is unlikely to be meant to fill it.
const MAX_TABLE: i64 = 0xff;

/// Looks at an innermost loop without calls, which another loop or a hot method enters.
pub(super) struct Survey<'a> {
    func: &'a Function,
    flow: &'a Flow,
    homes: &'a [Option<Block>],
    lp: Loop,
}

impl<'a> Survey<'a> {
    pub fn new(
        func: &'a Function,
        flow: &'a Flow,
        homes: &'a [Option<Block>],
        lp: Loop,
    ) -> Option<Self> {
        let data = &flow.loops.data[lp];
        let catches = |&block: &Block| func[func.terminator(block)].op == Op::Try;
        let suits = data.height == 0
            && (func.header.hot && !func[data.header].cold
                || flow.frequency(func, data.header) >= Frequency::NESTED_LOOP)
            && !flow.loops.makes_calls(func, lp)
            && !flow.loops.blocks(lp).iter().any(catches);
        suits.then_some(Self { func, flow, homes, lp })
    }

    fn is_invariant(&self, value: Value) -> bool {
        self.flow.loops.is_invariant(self.lp, self.homes, value)
    }

    pub fn plan(&self) -> Option<Plan> {
        let Self { func, flow, lp, .. } = *self;
        let blocks = flow.loops.blocks(lp);
        let counters: SmallVec<Induction, 2> = Induction::all(func, flow, lp).collect();
        let trips = counters.iter().find_map(|&Induction { start, step, test, .. }| {
            let test = test.filter(|test| self.is_invariant(test.limit))?;
            let is_small_power = step.unsigned_abs().is_power_of_two() && step.unsigned_abs() <= 64;
            is_small_power.then_some(Trips { start, step, test })
        });
        let mut plan = Plan {
            preheader: flow.loops.preheader(func, &flow.cfg, lp)?,
            blocks: blocks.to_vec(),
            trips,
            conditions: SmallVec::new(),
            checks: SmallVec::new(),
            guards: SmallVec::new(),
            later_checks: 0,
        };
        let latches = flow.cfg.preds(blocks[0]).iter().map(|&(pred, _)| pred);
        let latches = latches.filter(|&pred| flow.loops.contains(lp, pred));
        let last = latches.reduce(|a, b| flow.cfg.common_dominator(a, b))?;
        for &block in blocks.iter().filter(|&&block| flow.cfg.dominates(block, last)) {
            // Before the test, a counter has gone one step further.
            let step =
                trips.filter(|it| !flow.cfg.dominates(block, it.test.block)).map(|it| it.step);
            let in_step =
                |it: &&Induction| Some(it.step.unsigned_abs()) == step.map(i32::unsigned_abs);
            for &inst in &func[block].insts {
                if let Some(condition) = self.condition(inst, counters.iter().filter(in_step)) {
                    plan.checks.push(inst);
                    plan.require(condition);
                } else if let Op::Check(_) = func[inst].op {
                    let is_of_row =
                        func.args(inst).iter().any(|&arg| self.is_of_fixed_row(arg, ROUNDS));
                    plan.later_checks += usize::from(is_of_row);
                }
            }
        }
        for &block in blocks.iter().filter(|&&block| !func[block].cold) {
            self.add_guard(&mut plan, block, flow.cfg.dominates(block, last));
        }
        Some(plan)
    }

    /// Adds the guard that ends `block` to the plan, if there is one that suits.
    fn add_guard(&self, plan: &mut Plan, block: Block, runs_on_every_trip: bool) -> Option<()> {
        let func = self.func;
        let branch = func.terminator(block);
        let Op::Branch(cond @ (Cond::Eq | Cond::Ne)) = func[branch].op else { return None };
        let [x, y] = func.operands(branch);
        let (lookup, other) = if matches!(func[x].op, Op::Class(..)) { (x, y) } else { (y, x) };
        let Op::Class(class, need) = func[lookup].op else { return None };
        let object =
            matches!(func[other].op, Op::ClassOf | Op::Implementer(_)).then(|| func.args(other)[0]);
        let (condition, passes_if) = match object {
            Some(_) => (Condition::Equal([other, lookup]), Cond::Eq),
            None if func.as_constant(other) == Some(0) => (Condition::NonNull(lookup), Cond::Ne),
            None => return None,
        };
        let passing = usize::from(cond != passes_if);
        let [body, fallback] = [passing, 1 - passing].map(|edge| func[block].edges[edge].block);
        let is_of_receiver = object.is_some_and(|it| func.is_receiver(func.unrefined(it)));
        let is_likely = runs_on_every_trip || is_of_receiver && !need.may_miss();
        let stays = self.flow.loops.contains(self.lp, body) && !func[body].cold;
        if !is_likely || !stays || !func[fallback].cold || !self.is_invariant(lookup) {
            return None;
        }
        if !self.is_invariant(other) {
            // It waits for the object's null check.
            plan.later_checks += usize::from(object.is_some_and(|it| self.is_invariant(it)));
            return None;
        }
        let is_refine = |&inst: &Value| {
            matches!((func[inst].op, func.args(inst)), (Op::Refine(shown), &[refined])
                if shown.known().is_some() && shown.known() == class.known()
                    && self.is_invariant(refined)
                    && object.is_some_and(|it| func.unrefined(it) == func.unrefined(refined)))
        };
        let first = (self.flow.cfg.preds(body).len() == 1).then(|| func[body].insts[0]);
        plan.guards.push(Guard { block, passing, refine: first.filter(is_refine) });
        plan.require(condition);
        Some(())
    }

    /// Whether `value` is a row that each trip takes from one place in a matrix, or such a row's length.
    fn is_of_fixed_row(&self, value: Value, dimensions: usize) -> bool {
        let func = self.func;
        match (func[value].op, func.args(value)) {
            _ if dimensions == 0 || self.is_invariant(value) => false,
            (Op::Length | Op::LengthOrZero, &[row]) => self.is_of_fixed_row(row, dimensions),
            (Op::Load(Region::Element, ..), &[matrix, index]) => {
                func[value].ty == Type::Ref
                    && self.is_invariant(index)
                    && (self.is_invariant(matrix) || self.is_of_fixed_row(matrix, dimensions - 1))
            }
            _ => false,
        }
    }

    /// What would make `inst` needless, if it is a check.
    fn condition<'c>(
        &self,
        inst: Value,
        mut counters: impl Iterator<Item = &'c Induction>,
    ) -> Option<Condition> {
        let func = self.func;
        match (func[inst].op, func.args(inst)) {
            (Op::Check(Trap::Null), &[object]) => {
                self.is_invariant(object).then_some(Condition::NonNull(object))
            }
            (Op::Check(Trap::Bounds | Trap::Element), &[index, length, ..])
                if self.is_invariant(length) =>
            {
                let (variable, offset) = split_offset(func, index);
                if variable.is_none_or(|variable| self.is_invariant(variable)) {
                    return Some(Condition::Within { index: (variable, offset), length });
                }
                let sweep = counters.find_map(|counter| {
                    let (base, offset) = self.relative_to(index, counter.counter)?;
                    let (start, rises) = (counter.start, counter.step > 0);
                    Some(Condition::Sweep { start, rises, base, offsets: [offset; 2], length })
                });
                sweep.or_else(|| {
                    let Range { min, max } = range(func, index, RANGE_DEPTH);
                    let index = (None, max as i32);
                    (min >= 0 && max <= MAX_TABLE).then_some(Condition::Within { index, length })
                })
            }
            _ => None,
        }
    }

    /// Writes `index` as the counter, plus an invariant if any, plus a small constant.
    fn relative_to(&self, index: Value, counter: Value) -> Option<(Option<Value>, i32)> {
        let (variable, offset) = split_offset(self.func, index);
        let (base, offset) = match self.func.matches(variable?, Op::Add) {
            _ if variable == Some(counter) => (None, offset),
            Some([x, y]) => [(x, y), (y, x)].into_iter().find_map(|(moving, base)| {
                let (moving, further) = split_offset(self.func, moving);
                (moving == Some(counter) && self.is_invariant(base))
                    .then_some((Some(base), offset.wrapping_add(further)))
            })?,
            None => return None,
        };
        i16::try_from(offset).is_ok().then_some((base, offset))
    }
}

fn range(func: &Function, value: Value, depth: u32) -> Range {
    match depth.checked_sub(1) {
        Some(depth) => Range::of(func, value, |arg| range(func, arg, depth)),
        None => Range::of(func, value, |_| Range::ANY),
    }
}
