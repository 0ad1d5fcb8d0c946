//! Gathers a function's remarks, and has the wording that they share.

use crate::analysis::Flow;
use crate::text::{Entity, Names};
use crate::{Function, InlineDecision, Op, Pass, Passes, Value, World};

/// One thing that the compiler has decided.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    /// The bytecode instruction that it is about.
    pub pc: u32,
    /// A sentence, in which values have the numbers of the function that was explained.
    pub text: String,
}

/// Explains a function that has been optimised, and has no polls yet, in the bytecode's order.
pub fn explain(
    func: &Function,
    decisions: &[InlineDecision],
    world: &dyn World,
    passes: Passes,
    names: Names<'_>,
) -> Vec<Remark> {
    let mut flow = Flow::default();
    flow.compute(func);
    let mut explainer = Explainer { func, flow: &flow, world, passes, names, remarks: Vec::new() };
    explainer.calls(decisions);
    explainer.checks();
    explainer.allocations();
    let mut remarks = explainer.remarks;
    remarks.sort();
    remarks.dedup();
    remarks
}

pub(super) struct Explainer<'a> {
    pub func: &'a Function,
    pub flow: &'a Flow,
    pub world: &'a dyn World,
    passes: Passes,
    names: Names<'a>,
    remarks: Vec<Remark>,
}

impl Explainer<'_> {
    fn calls(&mut self, decisions: &[InlineDecision]) {
        for &InlineDecision { pc, method, refusal } in decisions {
            let name = (self.names)(Entity::Method(method)).unwrap_or_else(|| method.to_string());
            let text = match refusal {
                Some(refusal) => format!("{name} is not inlined: {refusal}"),
                None => format!("{name} is inlined"),
            };
            self.remarks.push(Remark { pc, text });
        }
        for inst in self.func.usual_insts(&self.flow.cfg.order) {
            if let Op::InvokeUnresolved(..) = self.func[inst].op {
                let name = self.subject(inst);
                let text = format!("{name} is not inlined: it does not resolve at compile time");
                self.remarks.push(Remark { pc: self.func[inst].site.pc, text });
            }
        }
    }

    /// Says that `pass` has left `inst`, which is `what`, for a reason.
    pub fn remark(&mut self, inst: Value, pass: Pass, what: &str, reason: &str) {
        let text = if self.passes.has(pass) {
            format!("{what}: {reason}")
        } else {
            format!("{what}: the pass `{pass}` is switched off")
        };
        self.remarks.push(Remark { pc: self.func[inst].site.pc, text });
    }

    /// The class, method or field that an instruction is about, or else its operation.
    pub fn subject(&self, inst: Value) -> String {
        let name = Entity::of(self.func, inst).and_then(self.names);
        name.unwrap_or_else(|| format!("`{}`", self.func[inst].op))
    }

    /// A value as the text form spells it.
    pub fn operand(&self, value: Value) -> String {
        match self.func[value].op {
            Op::Const(bits) => bits.to_string(),
            Op::Argument(word) => format!("a{word}"),
            _ => value.to_string(),
        }
    }
}
