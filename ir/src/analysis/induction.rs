//! Loop counters: parameters of a loop's header that change by a constant on every trip.
//!
//! The blocks that dominate every back edge run on each full trip, so a test of the counter or an
//! array access there bounds the loop.

use super::{Flow, Loop, Range, split_offset};
use crate::{Block, Cond, Function, Op, Region, Type, Value};

/// How many merges deep to look for what a trip does to a parameter, and the most ways into one.
const MERGES_SEARCHED: u32 = 2;
const MAX_WAYS: usize = 4;

/// A parameter of a loop's header that changes by the same constant each time round.
pub(crate) struct Induction {
    pub counter: Value,
    pub start: Value,
    pub step: i32,
    pub test: Option<ExitTest>,
    /// Whether each time round uses the counter, plus a constant, as an array index.
    pub indexes: bool,
}

/// Going round needs `counter + offset` to be related to `limit` by `cond`.
#[derive(Clone, Copy)]
pub(crate) struct ExitTest {
    /// The block that ends in the test.
    pub block: Block,
    pub cond: Cond,
    pub offset: i32,
    pub limit: Value,
}

impl Induction {
    /// The counters of a loop.
    pub fn all(func: &Function, flow: &Flow, lp: Loop) -> impl Iterator<Item = Self> {
        Self::matching(func, flow, lp, 0)
    }

    /// Those, and the parameters that some trips change by less than `step`, or not at all. Such a
    /// one never turns back, but says nothing of the number of trips.
    pub fn monotonic(func: &Function, flow: &Flow, lp: Loop) -> impl Iterator<Item = Self> {
        Self::matching(func, flow, lp, MERGES_SEARCHED)
    }

    fn matching(func: &Function, flow: &Flow, lp: Loop, merges: u32) -> impl Iterator<Item = Self> {
        let params = func[flow.loops.data[lp].header].params.len();
        (0..params).filter_map(move |position| Self::of(func, flow, lp, position, merges))
    }

    /// Describes the parameter at `position` of the loop's header, if it is a counter. With any
    /// `merges` to look through, its steps may differ.
    fn of(func: &Function, flow: &Flow, lp: Loop, position: usize, merges: u32) -> Option<Self> {
        let header = flow.loops.data[lp].header;
        let counter = func[header].params[position];
        if func[counter].ty != Type::I32 {
            return None;
        }
        let (mut start, mut steps, mut last) = (None, None::<Range>, None::<Block>);
        for (pred, arg) in flow.cfg.incoming(func, header, position) {
            let arg = func.resolve(arg);
            if !flow.loops.contains(lp, pred) {
                if start.replace(arg).is_some_and(|other| other != arg) {
                    return None;
                }
                continue;
            }
            let change = change_from(func, flow, counter, (pred, arg), merges)?;
            steps = Some(steps.map_or(change, |steps| steps.join(change)));
            last = Some(last.map_or(pred, |other| flow.cfg.common_dominator(other, pred)));
        }
        let step = match steps? {
            Range { min, max } if min != max && merges == 0 => return None,
            Range { min: 0.., max: step @ 1.. } | Range { min: step @ ..0, max: ..=0 } => step,
            _ => return None,
        };
        let step = i32::try_from(step).ok();
        let mut this = Self { counter, start: start?, step: step?, test: None, indexes: false };
        let mut block = last?;
        loop {
            this.examine(func, flow, lp, block);
            if block == header {
                return Some(this);
            }
            block = flow.cfg.dominator(block);
        }
    }

    /// Learns from a block that runs each time round.
    fn examine(&mut self, func: &Function, flow: &Flow, lp: Loop, block: Block) {
        let counter = self.counter;
        let offset_of = |value| match split_offset(func, value) {
            (Some(base), offset) if base == counter => Some(offset),
            _ => None,
        };
        for &inst in &func[block].insts {
            match func[inst].op {
                Op::Load(Region::Element, ..) | Op::Store(Region::Element, ..) => {
                    let index = func.args(inst).last().and_then(|&index| offset_of(index));
                    self.indexes |= index.is_some_and(|offset| offset.unsigned_abs() < 1 << 12);
                }
                Op::Branch(cond) => {
                    let stays =
                        |edge: usize| flow.loops.contains(lp, func[block].edges[edge].block);
                    let cond = match (stays(0), stays(1)) {
                        (true, false) => cond,
                        (false, true) => cond.negated(Type::I32),
                        _ => continue,
                    };
                    let [x, y] = func.operands(inst);
                    let test = [(cond, x, y), (cond.swapped(), y, x)].into_iter().find_map(
                        |(cond, tested, limit)| {
                            Some(ExitTest { block, cond, offset: offset_of(tested)?, limit })
                        },
                    );
                    let toward =
                        if self.step > 0 { [Cond::Lt, Cond::Le] } else { [Cond::Gt, Cond::Ge] };
                    self.test = test.filter(|test| toward.contains(&test.cond)).or(self.test);
                }
                _ => {}
            }
        }
    }

    /// Whether the counter starts at a constant from zero up, and rises without wrapping.
    pub fn is_never_negative(&self, func: &Function) -> bool {
        let stops = |test: ExitTest| test.cond == Cond::Lt && (0..=1).contains(&test.offset);
        let cannot_wrap = self.step == 1 && self.test.is_some_and(stops)
            || (1..1 << 12).contains(&self.step) && self.indexes;
        cannot_wrap
            && func.as_constant(self.start).is_some_and(|start| (0..1 << 30).contains(&start))
    }

    /// How often the loop goes round at most, if start and limit are constants.
    pub fn trips(&self, func: &Function) -> Option<u32> {
        let ExitTest { cond, offset, limit, .. } = self.test?;
        let first = func.as_constant(self.start)? + i64::from(offset);
        let (limit, step) = (func.as_constant(limit)?, i64::from(self.step));
        let distance =
            (limit - first) * step.signum() + i64::from(matches!(cond, Cond::Le | Cond::Ge));
        let trips = (distance.max(0) + step.abs() - 1) / step.abs();
        i32::try_from(first).and(i32::try_from(first + trips * step)).ok()?;
        u32::try_from(trips).ok()
    }
}

/// What `value`, which `block` passes on, may be greater than the same trip's `counter` by.
fn change_from(
    func: &Function,
    flow: &Flow,
    counter: Value,
    (mut block, value): (Block, Value),
    merges: u32,
) -> Option<Range> {
    let (Some(base), offset) = split_offset(func, func.resolve(value)) else { return None };
    let offset = i64::from(offset);
    if base == counter {
        return Some(Range { min: offset, max: offset });
    }
    let merges = merges.checked_sub(1).filter(|_| func[base].op == Op::Param)?;
    // The merge dominates `block`, and lies on the same trip if no loop's header comes first.
    let position = loop {
        if flow.loops.headed_by(block).is_some() {
            return None;
        }
        match func[block].params.iter().position(|&param| param == base) {
            Some(position) => break position,
            None => block = flow.cfg.dominator(block),
        }
    };
    let mut changes = None::<Range>;
    for (count, passed) in flow.cfg.incoming(func, block, position).enumerate() {
        let change =
            change_from(func, flow, counter, passed, merges).filter(|_| count < MAX_WAYS)?;
        changes = Some(changes.map_or(change, |changes| changes.join(change)));
    }
    changes.map(|Range { min, max }| Range { min: min + offset, max: max + offset })
}
