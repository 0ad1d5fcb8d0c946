//! Visits the calls of a function, and replaces those that the policy chooses.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::decision::{InlineDecision, Refusal};
use super::intrinsics;
use super::policy::MAX_SIZE;
use super::slow_copy::{Exit, SlowCopy, find_setup};
use super::splice::Splice;
use super::template::{LEVELS, Templates};
use crate::analysis::{Callee, ClassFacts, ClassState, Flow, Frequency, TripCalls};
use crate::builder::{Rewrite, rewrite_block};
use crate::passes::Scratch;
use crate::pipeline::Context;
use crate::transform::{make_preheaders, simplify_cfg};
use crate::{
    Block, Builder, Function, Guess, InvokeKind, Machine, MethodId, Need, Op, Pass, Passes, Value,
    World,
};

/// How much cost inlining may add to one function.
const GROWTH: u32 = 1200;
/// A function with more registers than this may grow less, since each block that it gains has that
/// many values live across it.
const FEW_REGISTERS: u32 = 64;

/// A callee that makes calls and is longer than this most likely keeps one of them.
const MAX_WRAPPER: u32 = 24;

/// The most loops of one function that get a slow copy.
const MAX_COPIES: usize = 16;

pub(crate) fn inline(func: &mut Function, cx: &mut Context<'_>) {
    cx.templates.limit_memory();
    inline_levels(func, cx, LEVELS);
}

/// Inlines up to `levels` of calls, and returns how many it has looked at. With fewer than
/// [`LEVELS`], the function is itself becoming a template.
pub(super) fn inline_levels(func: &mut Function, cx: &mut Context<'_>, levels: u8) -> u8 {
    let (mut flow, blocks) = (std::mem::take(cx.flow), func.blocks.len());
    let mut inliner = Inliner::new(func, cx, levels);
    inliner.run(func, &mut flow);
    if func.blocks.len() != blocks {
        simplify_cfg(func, &mut flow);
    }
    let depth = inliner.depth;
    *cx.flow = flow;
    depth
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

impl<'a> Inliner<'a> {
    pub fn new(func: &Function, cx: &'a mut Context<'_>, levels: u8) -> Self {
        Self {
            world: cx.world,
            machine: cx.machine,
            passes: cx.passes,
            scratch: cx.scratch,
            templates: cx.templates,
            levels,
            depth: 0,
            budget: GROWTH * FEW_REGISTERS / FEW_REGISTERS.max(func.header.registers.into()),
        }
    }

    pub fn is_making_template(&self) -> bool {
        self.levels < LEVELS
    }

    /// Whether the function is a library's method that is becoming a template. Its size is then
    /// judged only as a whole.
    pub fn may_be_shared(&self, func: &Function) -> bool {
        self.is_making_template()
            && func.header.method.is_some_and(|it| self.world.method(it).other_file)
    }

    fn run(&mut self, func: &mut Function, flow: &mut Flow) {
        let has_loops = !flow.loops.data.is_empty();
        if !has_loops && !func.insts.values().any(|inst| matches!(inst.op, Op::Invoke(..))) {
            return;
        }
        // A template is only ever used where it pays.
        if self.is_making_template() {
            (func.header.hot, func.header.for_size) = (true, false);
        }
        let mut copies = self.copy_regions(func, flow);
        let loops = flow.loops.data.keys();
        let calls_in_loops: SmallVec<usize, 16> =
            loops.map(|lp| self.calls_against(func, flow.loops.blocks(lp))).collect();
        let calls = if func.header.hot { self.calls_against(func, &flow.cfg.order) } else { 0 };
        let trips = TripCalls::new(func, flow);
        let mut classes = ClassFacts::new(func, self.world, &flow.cfg);
        for &block in &flow.cfg.order {
            // A loop's setup counts as a part of its header.
            let set_up = func[block].edges.first().map(|edge| edge.block).filter(|&next| {
                let copy =
                    flow.loops.headed_by(next).and_then(|lp| copies.get(lp.index())?.as_ref());
                copy.is_some_and(|copy| copy.is_set_up_in(block))
            });
            let lp = flow.loops.innermost(set_up.unwrap_or(block));
            let on_trip = trips.through(set_up.unwrap_or(block));
            let calls = lp.map_or(calls, |lp| calls_in_loops[lp.index()].min(on_trip));
            let frequency = flow.frequency(func, set_up.unwrap_or(block));
            let discounted = frequency.among_calls(calls);
            // A function without loops has its one copy first.
            let region = lp.map(EntityRef::index).or((!has_loops).then_some(0));
            let mut copy = region.and_then(|region| copies.get_mut(region)?.as_mut());
            let first_new = func.blocks.len();
            classes.enter_past(block, None);
            let is_invoke = |&inst: &Value| matches!(func[inst].op, Op::Invoke(..));
            if copy.is_none() && !func[block].insts.iter().any(is_invoke) {
                // Most blocks have nothing to inline. Their operands are resolved at the end.
                func[block].insts.iter().for_each(|&inst| classes.learn(func, inst));
                continue;
            }
            rewrite_block(func, block, |b, inst| {
                let is_discounted = discounted != frequency && !self.makes_object(b, inst);
                let frequency = if is_discounted { discounted } else { frequency };
                let site = CallSite { call: inst, frequency, classes: &classes };
                let rewrite = self.visit(b, site, copy.as_deref_mut());
                // An inlined body establishes all that its call would have.
                classes.learn(b, inst);
                rewrite
            });
            if let Some(copy) = copy {
                copy.fast_blocks.extend((first_new..func.blocks.len()).map(Block::new));
            }
        }
        drop(classes);
        func.resolve_all();
        for copy in copies.into_iter().flatten() {
            if copy.pays(func) {
                copy.link(func, flow, &mut self.scratch.ssa);
            }
        }
    }

    /// Makes a slow copy of each region that could use one: by loop, or else of the whole function.
    fn copy_regions(&mut self, func: &mut Function, flow: &mut Flow) -> Vec<Option<SlowCopy>> {
        // An exit enters the copy past the state that describes its call to a debugger.
        if self.is_making_template() || func.header.debuggable || !self.passes.has(Pass::SlowCopies)
        {
            return Vec::new();
        }
        let is_worthwhile = |func: &Function, flow: &Flow, region: &[Block]| {
            SlowCopy::suits(func, region)
                && flow
                    .frequency(func, region[0])
                    .among_calls(self.calls_against(func, region))
                    .is_hot()
        };
        let suits_loop = |func: &Function, flow: &Flow, lp| {
            flow.loops.data[lp].height == 0 && is_worthwhile(func, flow, flow.loops.blocks(lp))
        };
        if !flow.cfg.has_cycle {
            // One fallback alone has no other to fold into.
            let mut calls = func.insts.values().filter(|inst| matches!(inst.op, Op::Invoke(..)));
            let may_pay = func.header.hot && calls.nth(1).is_some();
            if !may_pay || !is_worthwhile(func, flow, &flow.cfg.order) {
                return Vec::new();
            }
            return vec![Some(SlowCopy::of_blocks(
                func,
                &mut self.scratch.cloner,
                &flow.cfg.order,
            ))];
        }
        if !flow.loops.data.keys().any(|lp| suits_loop(func, flow, lp)) {
            return Vec::new();
        }
        make_preheaders(func, flow);
        let setups = flow.loops.data.keys().filter_map(|lp| find_setup(func, flow, lp));
        let setups: SmallVec<_, 4> = setups.collect();
        for &(preheader, position) in &setups {
            func.split_block(preheader, position);
        }
        if !setups.is_empty() {
            flow.compute(func);
        }
        // Each copy costs time by the size of the whole function.
        let suitable = flow.loops.data.keys().filter(|&lp| suits_loop(func, flow, lp));
        let suitable: SmallVec<_, 4> = suitable.take(MAX_COPIES).collect();
        let mut copies: Vec<_> = flow.loops.data.keys().map(|_| None).collect();
        for lp in suitable {
            copies[lp.index()] = SlowCopy::of_loop(func, flow, &mut self.scratch.cloner, lp);
        }
        copies
    }

    /// How a slow copy could take over the initialisation that `inst` may have to do.
    fn initialization_exit(&self, func: &Function, site: CallSite<'_>) -> Option<Exit> {
        let (Op::New(class) | Op::Class(class, Need::Initialize)) = func[site.call].op else {
            return None;
        };
        let class = class.known().filter(|_| site.frequency.is_hot())?;
        if site.classes.has_reached(class, ClassState::Initialized) {
            return None;
        }
        Some(Exit::Initialization { inst: site.call, class, need: self.world.class(class).guard() })
    }

    /// How many calls `blocks` make whatever is inlined. A for-each loop is let off one, since
    /// inlining also spares it the iterator.
    fn calls_against(&self, func: &Function, blocks: &[Block]) -> usize {
        if func.header.all_sites_hot || self.may_be_shared(func) {
            return 0;
        }
        let lasts = |&inst: &Value| match func[inst].op {
            Op::Invoke(_, _, named) => self.likely_target(func, inst, named).is_none_or(|target| {
                let info = self.world.method(target);
                // Half of a recursion's calls take its short path, which can be inlined.
                let is_recursive = func.header.method == Some(target);
                info.size > if info.calls && !is_recursive { MAX_WRAPPER } else { MAX_SIZE }
            }),
            op => op.is_call(),
        };
        let iterates = func[blocks[0]].insts.iter().any(|&inst| {
            matches!(func[inst].op, Op::Invoke(InvokeKind::Interface, _, method)
                if matches!(self.world.boot_name(method), Some([_, b"hasNext", _])))
        });
        let calls = func.usual_insts(blocks).filter(lasts).skip(iterates.into());
        calls.take(Frequency::MANY_CALLS).count()
    }

    /// Whether `inst` calls a new object's constructor, or makes a box. Either is a chain of calls
    /// that ends in a test for a finalizer, so inlining it pays however many other calls there are.
    fn makes_object(&self, func: &Function, inst: Value) -> bool {
        match func[inst].op {
            Op::Invoke(InvokeKind::Direct, ..) => matches!(func[func.args(inst)[0]].op, Op::New(_)),
            Op::Invoke(InvokeKind::Static, _, method) => {
                matches!(self.world.boot_name(method), Some([_, b"valueOf", _]))
            }
            _ => false,
        }
    }

    fn likely_target(&self, func: &Function, call: Value, named: MethodId) -> Option<MethodId> {
        let guessed = || match self.world.guess(named)? {
            Guess::SameFile(method) => Some(method),
            Guess::Classes(class, _) => self.world.dispatch(named, class),
        };
        Callee::of(func, self.world, call).map(|callee| callee.method).or_else(guessed)
    }

    /// Keeps the fate of one of the method's own calls, if anyone has asked.
    fn record(&mut self, pc: u32, method: MethodId, refusal: Option<Refusal>) {
        if !self.is_making_template()
            && let Some(decisions) = &mut self.scratch.decisions
        {
            decisions.push(InlineDecision { pc, method, refusal });
        }
    }

    fn visit(
        &mut self,
        b: &mut Builder<'_>,
        site: CallSite<'_>,
        copy: Option<&mut SlowCopy>,
    ) -> Rewrite {
        let Op::Invoke(_, _, named) = b[site.call].op else {
            if let Some(copy) = copy {
                copy.exits.extend(self.initialization_exit(b, site));
            }
            return Rewrite::Keep;
        };
        let Some(splice) = self.splice(b, site, named) else { return Rewrite::Keep };
        let has_copy = copy.is_some();
        if let (Some(copy), Some(block)) = (copy, splice.rare_fallback())
            && site.frequency.is_hot()
        {
            copy.exits.push(Exit::Fallback { call: site.call, block });
        }
        splice.finish(has_copy)
    }

    /// Puts whatever may take the place of a call there.
    fn splice<'b, 'f>(
        &mut self,
        b: &'b mut Builder<'f>,
        site: CallSite<'_>,
        named: MethodId,
    ) -> Option<Splice<'b, 'f>> {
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
            return Some(splice);
        }
        let cases = match callee {
            Some(callee) => self.plan_known(b, site, callee),
            None => self.plan_guessed(b, site, named),
        };
        self.record(pc, named, cases.as_ref().err().copied());
        let cases = cases.ok()?;
        let mut splice = Splice::new(b, site.call, self.is_making_template());
        splice.copy_cases(&cases, &mut self.scratch.cloner);
        Some(splice)
    }
}
