//! Says which proof each remaining check lacks.

use super::explain::Explainer;
use crate::analysis::{Facts, exact_class};
use crate::{Cond, Op, Pass, Region, Trap, Value};

/// A later step may make a check provable, as by hoisting another above it.
const TOO_LATE: &str = "the proof that it passes came only after the step `checks`";

impl Explainer<'_> {
    pub(super) fn checks(&mut self) {
        let (func, flow) = (self.func, self.flow);
        let mut facts = Facts::default();
        facts.start(func);
        for &block in &flow.cfg.preorder {
            facts.enter(func, flow, block);
            for &inst in &func[block].insts {
                if let Some((kind, reason)) = self.missing_proof(&facts, inst) {
                    self.remark(inst, Pass::Checks, &format!("{kind} check stays"), &reason);
                }
                // One instruction checks both that an array is there and that an index is in it.
                if let (Op::Check(Trap::Element), &[_, _, array]) = (func[inst].op, func.args(inst))
                    && !facts.is_non_null(func, array)
                {
                    let reason = self.unknown(array, "is not null");
                    self.remark(inst, Pass::Checks, "a null check stays", &reason);
                }
                facts.learn(func, inst);
            }
        }
    }

    /// The kind of check that `inst` is, if it is one, and what is not known.
    fn missing_proof(&self, facts: &Facts, inst: Value) -> Option<(&'static str, String)> {
        let func = self.func;
        let unknown = |value, what: &str| self.unknown(value, what);
        Some(match (func[inst].op, func.args(inst)) {
            (Op::Check(Trap::Null), &[object]) if facts.is_non_null(func, object) => {
                ("a null", TOO_LATE.into())
            }
            (Op::Check(Trap::Null), &[object]) => ("a null", unknown(object, "is not null")),
            (Op::Check(Trap::Bounds | Trap::Element), &[index, length, ..]) => {
                let below = format!("is below the length {}", self.operand(length));
                let is_below = facts.proves(func, Cond::Lt, index, length);
                let reason = match (facts.is_non_negative(func, index), is_below) {
                    (true, true) => TOO_LATE.into(),
                    (true, false) => unknown(index, &below),
                    (false, true) => unknown(index, "is at least 0"),
                    (false, false) => unknown(index, &format!("is at least 0, or {below}")),
                };
                ("a bounds", reason)
            }
            (Op::Check(Trap::Zero), &[divisor]) => ("a zero", unknown(divisor, "is above 0")),
            (Op::CheckCast(_), &[object]) => {
                ("a cast", unknown(object, &format!("is an instance of {}", self.subject(inst))))
            }
            (Op::CheckStore, &[array, ..]) if exact_class(func, self.world, array).is_none() => {
                ("a store", unknown(array, "is not an array of some subclass"))
            }
            (Op::CheckStore, &[_, value, ..]) => ("a store", unknown(value, "fits the array")),
            _ => return None,
        })
    }

    fn unknown(&self, value: Value, what: &str) -> String {
        format!("nothing shows that {}{} {what}", self.operand(value), self.source(value))
    }

    /// Where a value comes from, as an aside, if that tells why little is known of it.
    fn source(&self, value: Value) -> String {
        let value = self.func.unrefined(value);
        let source = match self.func[value].op {
            Op::Argument(_) => "an argument".into(),
            Op::Param => "where paths join".into(),
            Op::Load(Region::Element, ..) => "read from an array".into(),
            Op::Load(Region::Field(_), ..) | Op::GetUnresolved(_) => {
                format!("read from {}", self.subject(value))
            }
            Op::Invoke(..) | Op::InvokeUnresolved(..) => {
                format!("returned by {}", self.subject(value))
            }
            _ => return String::new(),
        };
        format!(" ({source})")
    }
}
