//! Finds, for each remaining allocation, the use that best shows why the object must exist.

use rustc_hash::FxHashMap;

use super::explain::Explainer;
use crate::{Op, Pass, Region, Value};

/// How well a use explains an allocation, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// The method itself reads or writes the object.
    Access,
    /// Only a path that seldom runs, or a join of paths, needs it.
    Indirect,
    /// Other code gets to see it.
    Escape,
}

impl Explainer<'_> {
    pub(super) fn allocations(&mut self) {
        let (func, order) = (self.func, &self.flow.cfg.order);
        let is_allocation = |value: Value| matches!(func[value].op, Op::New(_) | Op::NewArray(..));
        let mut reasons = FxHashMap::<Value, (Weight, String)>::default();
        let mut note = |used: Value, reason: &dyn Fn() -> (Weight, String)| {
            let object = func.unrefined(used);
            if !is_allocation(object) {
                return;
            }
            let reason = reason();
            if reasons.get(&object).is_none_or(|(best, _)| *best < reason.0) {
                reasons.insert(object, reason);
            }
        };
        for &block in order {
            for &inst in &func[block].insts {
                for (position, &used) in func.args(inst).iter().enumerate() {
                    note(used, &|| self.describe_use(inst, position));
                }
            }
            for edge in &func[block].edges {
                let joins =
                    || (Weight::Indirect, format!("it meets other values in {}", edge.block));
                func.list(edge.args).iter().for_each(|&used| note(used, &joins));
            }
        }

        for &block in order {
            let place = if func[block].cold { " on a rare path" } else { "" };
            for &inst in func[block].insts.iter().filter(|&&inst| is_allocation(inst)) {
                let what = format!("{inst}, a new {}, is allocated{place}", self.subject(inst));
                let reason = reasons.get(&inst).map(|(_, reason)| reason.as_str());
                self.remark(inst, Pass::Escape, &what, reason.unwrap_or("allocating it may throw"));
            }
        }
    }

    /// What `inst` does with the object that is its operand at `position`.
    fn describe_use(&self, inst: Value, position: usize) -> (Weight, String) {
        let subject = self.subject(inst);
        let (weight, what) = match self.func[inst].op {
            Op::Invoke(..) | Op::InvokeUnresolved(..) => {
                (Weight::Escape, format!("it is passed to {subject}"))
            }
            Op::Return => (Weight::Escape, "it is returned".into()),
            Op::Throw => (Weight::Escape, "it is thrown".into()),
            Op::Lock(_) => (Weight::Escape, "it is locked".into()),
            Op::Store(Region::Element, ..) if position == 0 => {
                (Weight::Escape, "it is stored in an array".into())
            }
            Op::Store(..) | Op::SetUnresolved(_) if position == 0 => {
                (Weight::Escape, format!("it is stored in {subject}"))
            }
            Op::InitObject => (Weight::Indirect, "it may get a finalizer".into()),
            Op::Retry(..) => (
                Weight::Indirect,
                format!("it is passed to the fallback for the inlined {subject}"),
            ),
            op => (Weight::Access, format!("it is still used by `{op}`")),
        };
        (weight, format!("{what} at @{}", self.func[inst].site.pc))
    }
}
