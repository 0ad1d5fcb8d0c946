//! Loop versioning: tests before a loop that none of its checks can fail, and then runs it without.
//!
//! If a test fails, a cold copy of the loop runs instead. It keeps the checks, and so throws on the
//! right trip, with all earlier effects done.
//!
//! ```text
//! for (i = s; i < n; i++)              if (s + k <= n - 1 + k && n - 1 + k < a.length)  // unsigned
//!     sum += a[i + k];                     the loop without checks
//!                                      else
//!                                          the loop as it was
//! ```
//!
//! Once `a[i]` is known to exist, the row of a matrix can leave the loop, and then the checks of
//! `a[i][j]` can go too. So hoisting and further tests take turns, and all lead to the one copy.
//!
//! Only checks that run on every trip count. Any other may be there for a case that the program
//! expects, and the tests would then fail in a loop that never throws.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::hoist;
use crate::analysis::{ExitTest, Flow, Frequency, Induction, Loop, Range, is_length, split_offset};
use crate::pipeline::Context;
use crate::transform::{Cloner, Source, merge_versions, simplify_cfg};
use crate::{Block, Builder, Cond, Function, Op, Pass, Region, Site, Trap, Type, Value};

/// The most loops of one function to version. Each costs time by the size of the whole function.
const MAX_LOOPS: usize = 12;
/// How many dimensions of an array can lose their checks.
const ROUNDS: usize = 3;
/// A copy pays if it has no more instructions than this for each check that goes.
const SIZE_PER_CHECK: usize = 12;
/// How many operations deep to look for the range of an index.
const RANGE_DEPTH: u32 = 3;
/// An index with a larger range than this is unlikely to be meant to fill it.
const MAX_TABLE: i64 = 0xff;

pub(crate) fn version_loops(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.flow.cfg.has_cycle || !cx.passes.has(Pass::Versioning) {
        return;
    }
    let plans = make_plans(func, cx.flow, |plan| plan.pays(func));
    if plans.is_empty() {
        return;
    }
    let copies: Vec<_> =
        plans.iter().map(|plan| plan.copy_loop(func, &mut cx.scratch.cloner)).collect();
    cx.flow.cfg.find_edges(func);
    for (plan, copy) in plans.iter().zip(&copies) {
        merge_versions(func, &cx.flow.cfg, &mut cx.scratch.ssa, &copy.pairs, &plan.blocks);
    }
    let entry_of = |plan: &Plan| {
        let position = plans.iter().position(|first| first.blocks[0] == plan.blocks[0])?;
        Some(copies[position].entry)
    };
    let mut awaits_rows = plans.iter().any(|plan| plan.row_checks > 0);
    for _ in 1..ROUNDS {
        if !awaits_rows {
            break;
        }
        // Simplifying would take the copies' entries away.
        cx.flow.compute(func);
        hoist(func, cx);
        let further = make_plans(func, cx.flow, |plan| entry_of(plan).is_some());
        awaits_rows = further.iter().any(|plan| plan.row_checks > 0);
        for plan in further {
            plan.replace_checks(func, entry_of(&plan).expect("it has a copy"));
        }
    }
    simplify_cfg(func, cx.flow);
    // What waited for a check may now leave the loop.
    hoist(func, cx);
}

/// The `wanted` plans, of those that remove any check.
fn make_plans(func: &Function, flow: &Flow, wanted: impl Fn(&Plan) -> bool) -> Vec<Plan> {
    let homes = func.homes(&flow.cfg.order);
    let plans = flow.loops.data.keys().filter_map(|lp| Survey::new(func, flow, &homes, lp)?.plan());
    plans.filter(|plan| !plan.checks.is_empty() && wanted(plan)).take(MAX_LOOPS).collect()
}

/// What makes some checks of a loop needless. Its values are all known before the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    NonNull(Value),
    /// The index, a variable if any plus a constant, is below the length.
    Within {
        index: (Option<Value>, i32),
        length: Value,
    },
    /// On every trip, `counter + base` plus each of the offsets is below the length.
    Sweep {
        start: Value,
        rises: bool,
        base: Option<Value>,
        offsets: [i32; 2],
        length: Value,
    },
}

/// The counter whose test ends the loop.
#[derive(Clone, Copy)]
struct Trips {
    start: Value,
    step: i32,
    test: ExitTest,
}

struct Plan {
    preheader: Block,
    /// The loop, with its header first.
    blocks: Vec<Block>,
    trips: Option<Trips>,
    conditions: SmallVec<Condition, 4>,
    checks: SmallVec<Value, 8>,
    /// How many further checks are of rows that may then leave the loop.
    row_checks: usize,
}

/// A loop as it was, with all its checks.
struct SlowLoop {
    /// The block that enters it.
    entry: Block,
    /// Each value of the loop with its copy, for SSA form to be rebuilt.
    pairs: Vec<[Value; 2]>,
}

/// Looks at an innermost loop without calls, which another loop or a hot method enters.
struct Survey<'a> {
    func: &'a Function,
    flow: &'a Flow,
    homes: &'a [Option<Block>],
    lp: Loop,
}

impl<'a> Survey<'a> {
    fn new(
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
        let home = self.homes.get(value.index()).copied().flatten();
        !home.is_some_and(|block| self.flow.loops.contains(self.lp, block))
    }

    fn plan(&self) -> Option<Plan> {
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
            row_checks: 0,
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
                    plan.add(inst, condition);
                } else if let Op::Check(_) = func[inst].op {
                    let is_of_row =
                        func.args(inst).iter().any(|&arg| self.is_of_fixed_row(arg, ROUNDS));
                    plan.row_checks += usize::from(is_of_row);
                }
            }
        }
        Some(plan)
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

impl Condition {
    /// The one condition that implies both, if they are about the same part of the same array.
    fn merged(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Within { index: (None, a), length }, Self::Within { index: (None, b), .. })
                if other == Self::Within { index: (None, b), length } =>
            {
                let largest = (a as u32).max(b as u32) as i32;
                Some(Self::Within { index: (None, largest), length })
            }
            (
                Self::Sweep { start, rises, base, offsets: a, length },
                Self::Sweep { offsets, .. },
            ) if other == Self::Sweep { start, rises, base, offsets, length } => {
                let offsets = [a[0].min(offsets[0]), a[1].max(offsets[1])];
                Some(Self::Sweep { start, rises, base, offsets, length })
            }
            _ => None,
        }
    }
}

impl Plan {
    fn add(&mut self, check: Value, condition: Condition) {
        self.checks.push(check);
        for known in &mut self.conditions {
            if let Some(merged) = known.merged(condition) {
                return *known = merged;
            }
        }
        self.conditions.push(condition);
    }

    /// Whether the checks that go are worth a copy of the loop.
    fn pays(&self, func: &Function) -> bool {
        let size: usize = self.blocks.iter().map(|&block| func[block].insts.len()).sum();
        size <= SIZE_PER_CHECK * (self.checks.len() + self.row_checks)
    }

    /// Copies the loop, and then carries out the plan.
    fn copy_loop(&self, func: &mut Function, cloner: &mut Cloner) -> SlowLoop {
        cloner.start(func);
        cloner.clone_region(func, Source::Same, &self.blocks);
        let mut pairs = cloner.pairs(func, &self.blocks);
        pairs.retain(|&[value, _]| func[value].ty != Type::Void);
        self.blocks.iter().for_each(|&block| func[cloner.block(block)].cold = true);

        let (args, site) = self.entry(func);
        let b = &mut Builder { block: self.preheader, func, site };
        b.block = b.cold_block();
        let entry = b.block;
        b.jump(cloner.block(self.blocks[0]), &args);
        self.replace_checks(func, entry);
        SlowLoop { entry, pairs }
    }

    /// What the preheader passes to the loop, and where.
    fn entry(&self, func: &Function) -> (SmallVec<Value, 8>, Site) {
        let site = Site { pc: func[func.terminator(self.preheader)].site.pc, ..Site::default() };
        (func.list(func[self.preheader].edges[0].args).into(), site)
    }

    /// Takes the checks out of the loop, and leaves for `slow` before it unless they would pass.
    fn replace_checks(&self, func: &mut Function, slow: Block) {
        for &block in &self.blocks {
            func[block].insts.retain(|inst| !self.checks.contains(inst));
        }
        let (args, site) = self.entry(func);
        func[self.preheader].insts.pop();
        func[self.preheader].edges.clear();
        let (b, mut span) = (&mut Builder { block: self.preheader, func, site }, None);
        for &condition in &self.conditions {
            self.test(b, condition, &mut span, slow);
        }
        b.jump(self.blocks[0], &args);
    }

    /// Leaves for `slow` unless the condition holds.
    fn test(
        &self,
        b: &mut Builder<'_>,
        condition: Condition,
        span: &mut Option<Value>,
        slow: Block,
    ) {
        match condition {
            Condition::NonNull(object) => b.exit_if_zero(Cond::Eq, object, slow),
            Condition::Within { index: (variable, offset), length } => {
                let variable = variable.unwrap_or_else(|| b.int(0));
                let index = b.immediate(Op::Add, variable, offset.into());
                b.exit_if(Cond::Uge, [index, length], slow);
            }
            Condition::Sweep { start, rises, base, offsets, length } => {
                let trips = self.trips.expect("a sweep has a counter");
                let span = *span.get_or_insert_with(|| trips.span(b, slow));
                let first = base.map_or(start, |base| b.binary(Op::Add, start, base));
                let last = b.binary(if rises { Op::Add } else { Op::Sub }, first, span);
                let [least, most] = if rises { [first, last] } else { [last, first] };
                let least = b.immediate(Op::Add, least, offsets[0].into());
                let most = b.immediate(Op::Add, most, offsets[1].into());
                // Had the indices wrapped on the way, the least would be the greater.
                if b.as_constant(least) != Some(0) {
                    b.exit_if(Cond::Ugt, [least, most], slow);
                }
                b.exit_if(Cond::Uge, [most, length], slow);
            }
        }
    }
}

impl Trips {
    /// Yields how far the counter gets from its start on the last trip that passes the test. Leaves
    /// for `slow` if the counter could wrap past the limit, or that distance is not an `int` from
    /// zero up. So no index gets round all 32 bits, and a loop without trips is slow too.
    fn span(self, b: &mut Builder<'_>, slow: Block) -> Value {
        let Self { start, step, test: ExitTest { cond, offset, limit, .. } } = self;
        let (stride, is_strict) = (step.abs(), matches!(cond, Cond::Lt | Cond::Gt));
        let overshoot = stride - i32::from(is_strict);
        let is_far_from_wrapping = is_length(b, limit)
            || b.as_constant(limit).is_some_and(|limit| limit.abs() <= Range::LENGTH.max);
        if overshoot > 0 && !is_far_from_wrapping {
            let (beyond, edge) = match step > 0 {
                true => (Cond::Gt, b.int(i32::MAX - overshoot)),
                false => (Cond::Lt, b.int(i32::MIN + overshoot)),
            };
            b.exit_if(beyond, [limit, edge], slow);
        }
        let first = b.immediate(Op::Add, start, offset.into());
        let [from, to] = if step > 0 { [first, limit] } else { [limit, first] };
        let distance = b.binary(Op::Sub, to, from);
        let distance = b.immediate(Op::Sub, distance, is_strict.into());
        b.exit_if_zero(Cond::Lt, distance, slow);
        b.immediate(Op::And, distance, (-stride).into())
    }
}
