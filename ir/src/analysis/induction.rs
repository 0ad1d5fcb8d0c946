//! Loop counters.

use super::{Flow, Loop, split_offset};
use crate::{Block, Cond, Function, Op, Region, Type, Value};

/// A parameter of a loop's header that changes by the same constant each time round.
pub(crate) struct Induction {
    pub start: Value,
    pub step: i32,
    /// `(cond, offset, limit)`: going round needs `counter + offset` to be so related to `limit`.
    pub test: Option<(Cond, i32, Value)>,
    /// Whether each time round uses the counter, plus a constant, as an array index.
    pub indexes: bool,
}

impl Induction {
    /// Describes the parameter at `position` of the loop's header, if it is a counter.
    pub fn of(func: &Function, flow: &Flow, lp: Loop, position: usize) -> Option<Self> {
        let header = flow.loops.data[lp].header;
        let counter = Some(func[header].params[position]).filter(|&p| func[p].ty == Type::I32)?;
        let (mut start, mut step, mut last) = (None, None, None::<Block>);
        for (pred, arg) in flow.cfg.incoming(func, header, position) {
            let arg = func.resolve(arg);
            if !flow.loops.contains(lp, pred) {
                start.replace(arg).is_none_or(|other| other == arg).then_some(())?;
                continue;
            }
            let (base, change) = split_offset(func, arg);
            let same = step.replace(change).is_none_or(|other| other == change);
            (base == Some(counter) && change != 0 && same).then_some(())?;
            last = Some(last.map_or(pred, |other| flow.cfg.common_dominator(other, pred)));
        }
        let mut this = Self { start: start?, step: step?, test: None, indexes: false };
        let mut block = last?;
        loop {
            this.examine(func, flow, lp, counter, block);
            if block == header {
                return Some(this);
            }
            block = flow.cfg.dominator(block);
        }
    }

    /// Learns from a block that runs each time round.
    fn examine(&mut self, func: &Function, flow: &Flow, lp: Loop, counter: Value, block: Block) {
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
                    let test = offset_of(x).map(|offset| (cond, offset, y));
                    let test = test.or_else(|| Some((cond.swapped(), offset_of(y)?, x)));
                    let toward =
                        if self.step > 0 { [Cond::Lt, Cond::Le] } else { [Cond::Gt, Cond::Ge] };
                    self.test = test.filter(|test| toward.contains(&test.0)).or(self.test);
                }
                _ => {}
            }
        }
    }

    /// How often the loop goes round at most, if start and limit are constants.
    pub fn trips(&self, func: &Function) -> Option<u32> {
        let (cond, offset, limit) = self.test?;
        let first = func.as_constant(self.start)? + i64::from(offset);
        let (limit, step) = (func.as_constant(limit)?, i64::from(self.step));
        let distance =
            (limit - first) * step.signum() + i64::from(matches!(cond, Cond::Le | Cond::Ge));
        let trips = (distance.max(0) + step.abs() - 1) / step.abs();
        i32::try_from(first).and(i32::try_from(first + trips * step)).ok()?;
        u32::try_from(trips).ok()
    }
}
