//! Visits the calls of a function, and replaces those that the policy chooses.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::decision::{InlineDecision, Refusal};
use super::intrinsics;
use super::policy::MAX_SIZE;
use super::splice::Splice;
use super::template::{LEVELS, Templates};
use crate::analysis::{Callee, ClassFacts, Flow, Frequency};
use crate::builder::{Rewrite, rewrite_block};
use crate::passes::Scratch;
use crate::pipeline::Context;
use crate::transform::simplify_cfg;
use crate::{Block, Builder, Function, Machine, MethodId, Op, Pass, Passes, Value, World};

/// How much cost inlining may add to one function.
const GROWTH: u32 = 1200;
/// A function with more registers than this may grow less, since each block that it gains has that
/// many values live across it.
const FEW_REGISTERS: u32 = 64;

pub(crate) fn inline(func: &mut Function, cx: &mut Context<'_>) {
    cx.templates.limit_memory();
    inline_levels(func, cx, LEVELS);
}

/// Inlines up to `levels` of calls, and returns how many it has looked at. With fewer than
/// [`LEVELS`], the function is itself becoming a template.
pub(super) fn inline_levels(func: &mut Function, cx: &mut Context<'_>, levels: u8) -> u8 {
    let mut inliner = Inliner {
        world: cx.world,
        machine: cx.machine,
        passes: cx.passes,
        scratch: cx.scratch,
        templates: cx.templates,
        levels,
        depth: 0,
        budget: GROWTH * FEW_REGISTERS / FEW_REGISTERS.max(func.header.registers.into()),
    };
    let blocks = func.blocks.len();
    inliner.run(func, cx.flow);
    if func.blocks.len() != blocks {
        simplify_cfg(func, cx.flow);
    }
    inliner.depth
}

pub(super) struct Inliner<'a> {
    pub world: &'a dyn World,
    pub machine: Machine,
    pub passes: Passes,
    pub scratch: &'a mut Scratch,
    pub templates: &'a mut Templates,
    pub levels: u8,
    /// How many levels of calls it has looked at.
    pub depth: u8,
    pub budget: u32,
}

/// A call, and what is known where it stands.
#[derive(Clone, Copy)]
pub(super) struct CallSite<'a> {
    pub call: Value,
    pub frequency: Frequency,
    pub classes: &'a ClassFacts<'a>,
}

impl Inliner<'_> {
    pub fn is_making_template(&self) -> bool {
        self.levels < LEVELS
    }

    fn run(&mut self, func: &mut Function, flow: &Flow) {
        let is_invoke = |func: &Function, inst: Value| matches!(func[inst].op, Op::Invoke(..));
        if !func.insts.keys().any(|inst| is_invoke(func, inst)) {
            return;
        }
        // A template is only ever used where it pays.
        func.header.hot |= self.is_making_template();
        let calls_in_loops: SmallVec<[usize; 16]> = flow
            .loops
            .data
            .keys()
            .map(|lp| self.lasting_calls(func, flow.loops.blocks(lp)))
            .collect();
        let calls = if func.header.hot { self.lasting_calls(func, &flow.cfg.order) } else { 0 };
        let mut classes = ClassFacts::new(func, self.world, &flow.cfg);
        for &block in &flow.cfg.order {
            let calls = flow.loops.innermost(block).map_or(calls, |lp| calls_in_loops[lp.index()]);
            let frequency = flow.frequency(func, block).among_calls(calls);
            classes.enter_past(block, None);
            rewrite_block(func, block, |b, call| {
                let site = CallSite { call, frequency, classes: &classes };
                let rewrite = if is_invoke(b, call) { self.visit(b, site) } else { Rewrite::Keep };
                // The inlined body establishes all that the call would have.
                classes.learn(b, call);
                rewrite
            });
        }
        func.note_resolved();
    }

    /// How many calls `blocks` make whatever is inlined.
    fn lasting_calls(&self, func: &Function, blocks: &[Block]) -> usize {
        if func.header.all_sites_hot {
            return 0;
        }
        let lasts = |&inst: &Value| match func[inst].op {
            Op::Invoke(..) => Callee::of(func, self.world, inst)
                .is_none_or(|callee| self.world.method(callee.method).size > MAX_SIZE),
            op => op.is_call(),
        };
        func.usual_insts(blocks).filter(lasts).take(Frequency::MANY_CALLS).count()
    }

    /// Keeps the fate of one of the method's own calls, if anyone has asked.
    fn record(&mut self, pc: u32, method: MethodId, refusal: Option<Refusal>) {
        if !self.is_making_template()
            && let Some(decisions) = &mut self.scratch.decisions
        {
            decisions.push(InlineDecision { pc, method, refusal });
        }
    }

    fn visit(&mut self, b: &mut Builder<'_>, site: CallSite<'_>) -> Rewrite {
        let Op::Invoke(_, _, named) = b[site.call].op else { return Rewrite::Keep };
        let (pc, callee) = (b[site.call].site.pc, Callee::of(b, self.world, site.call));
        if let Some(callee) = callee
            && self.passes.has(Pass::Intrinsics)
            && let Some(intrinsic) = self.world.boot_name(callee.method).and_then(intrinsics::find)
            && (site.frequency.is_hot() || intrinsic.is_small())
            && site.classes.trusts_callee(callee)
        {
            self.record(pc, named, None);
            let mut splice = Splice::new(b, site.call, self.is_making_template());
            let result = intrinsic.expand(&mut splice);
            splice.finish_with(result);
            return splice.finish();
        }
        let cases = match callee {
            Some(callee) => self.plan_known(b, site, callee),
            None => self.plan_guessed(b, site, named),
        };
        self.record(pc, named, cases.as_ref().err().copied());
        let Ok(cases) = cases else { return Rewrite::Keep };
        let mut splice = Splice::new(b, site.call, self.is_making_template());
        splice.copy_cases(&cases, &mut self.scratch.cloner);
        splice.finish()
    }
}
