//! Inlining. The runtime knows nothing of inlined frames, so an inlined body never throws or
//! calls: where it would, it has had no effect yet, and makes the real call instead.

mod body;
mod heat;
mod intrinsics;
mod splice;
mod template;

use std::rc::Rc;

use art_abi::layout::{class, method};
use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use self::heat::{Heat, MAX_COST};
use self::splice::Splice;
use self::template::Template;
use crate::analysis::{Flow, exact_class};
use crate::builder::{Rewrite, rewrite_block};
use crate::{
    Builder, ClassId, ClassRef, Cond, Function, Guess, InvokeKind, MethodId, Need, Op, Pass,
    Passes, Type, Value, World,
};

/// How many levels of calls one inlined body may have absorbed.
const LEVELS: u8 = 3;
/// How many outcomes a thread keeps from one function to the next.
const OUTCOMES_KEPT: usize = 4096;
/// How much cost inlining may add to one function.
const GROWTH: u32 = 1200;

/// The bodies prepared so far. They depend only on the world, so results do not depend on which
/// thread compiles what.
#[derive(Default)]
pub(crate) struct Templates {
    /// For each method and each number of levels that it may absorb, one more than the position
    /// of the outcome, or else 0.
    known: SecondaryMap<MethodId, [u32; LEVELS as usize]>,
    /// Each template, if the body makes one, and how many levels it would absorb if it could.
    outcomes: Vec<(Option<Rc<Template>>, u8)>,
    workshop: template::Workshop,
}

pub(crate) struct Inliner<'a> {
    world: &'a dyn World,
    passes: Passes,
    templates: &'a mut Templates,
    /// Below `LEVELS`, the function is itself becoming a template.
    level: u8,
    /// How many levels of calls it has looked at.
    depth: u8,
    budget: u32,
}

/// Whether code in `func` may take `class` as initialised.
pub(crate) fn is_ready(func: &Function, world: &dyn World, class: ClassId) -> bool {
    is_own_or_inherited(func, world, class) || world.initializes_silently(class)
}

fn is_own_or_inherited(func: &Function, world: &dyn World, class: ClassId) -> bool {
    let own = func.header.method.map(|method| world.method(method).class);
    std::iter::successors(own, |&class| world.class(class).parent).any(|own| own == class)
}

impl<'a> Inliner<'a> {
    pub fn new(world: &'a dyn World, passes: Passes, templates: &'a mut Templates) -> Self {
        if templates.outcomes.len() > OUTCOMES_KEPT {
            templates.outcomes.clear();
            templates.known.clear();
        }
        Self { world, passes, templates, level: LEVELS, depth: 0, budget: GROWTH }
    }

    /// Returns whether any blocks were added, in which case `flow` is out of date.
    pub fn run(&mut self, func: &mut Function, flow: &Flow) -> bool {
        let blocks = func.blocks.len();
        let loops = flow.loops.data.keys();
        let inside: SmallVec<[Heat; 16]> =
            loops.map(|lp| self.heat_of(func, flow.loops.blocks(lp))).collect();
        let is_hot = func.header.hot || self.level < LEVELS;
        let outside =
            if is_hot { self.heat_of(func, &flow.cfg.order).min(Heat::Hot) } else { Heat::Cold };
        let mut changed = false;
        for &block in &flow.cfg.order {
            let calls =
                || func[block].insts.iter().any(|&inst| matches!(func[inst].op, Op::Invoke(..)));
            if !changed && !calls() {
                continue;
            }
            let heat = flow.loops.innermost(block).map_or(outside, |lp| inside[lp.index()]);
            let heat = if func.header.all_sites_hot { Heat::Loop } else { heat };
            let heat = if func[block].cold { Heat::Cold } else { heat };
            rewrite_block(func, block, |b, inst| {
                let rewrite = self.visit(b, inst, heat).unwrap_or(Rewrite::Keep);
                changed |= rewrite != Rewrite::Keep;
                rewrite
            });
        }
        func.note_resolved();
        func.blocks.len() != blocks
    }

    fn visit(&mut self, b: &mut Builder<'_>, call: Value, heat: Heat) -> Option<Rewrite> {
        let Op::Invoke(kind, _, method) = b[call].op else { return None };
        let Some(target) = self.target(b, call, kind, method) else {
            return self.guess(b, call, heat, method);
        };
        if self.passes.has(Pass::Intrinsics)
            && let Some(intrinsic) = self.world.boot_name(target).and_then(intrinsics::find)
            && (heat > Heat::Cold || intrinsic.is_small())
        {
            let mut splice = Splice::new(b, call, self.level < LEVELS);
            let result = intrinsic.expand(&mut splice);
            splice.finish_with(result);
            return Some(splice.finish());
        }
        let template = self.choose(b, call, target, heat)?;
        let class = self.world.method(target).class;
        if kind == InvokeKind::Static && !is_ready(b, self.world, class) {
            let info = self.world.class(class);
            (heat > Heat::Cold && info.index.is_some()).then_some(())?;
            b.ins(Op::Class(ClassRef::Resolved(class), Need::Initialize), Type::Ref, &[]);
        }
        let mut splice = Splice::new(b, call, self.level < LEVELS);
        splice.writes = template.writes;
        splice.copy(&template, self.world);
        Some(splice.finish())
    }

    /// The one method that the call can reach.
    fn target(
        &self,
        func: &Function,
        call: Value,
        kind: InvokeKind,
        method: MethodId,
    ) -> Option<MethodId> {
        let world = self.world;
        match kind {
            InvokeKind::Static | InvokeKind::Direct => Some(method),
            InvokeKind::Super => crate::lower::super_target(func, world, method),
            InvokeKind::Virtual if world.method(method).is_final => Some(method),
            _ => world.dispatch(method, exact_class(func, world, func.args(call)[0])?),
        }
    }

    /// The body of `target`, if it is worth inlining here.
    fn choose(
        &mut self,
        func: &Function,
        call: Value,
        target: MethodId,
        heat: Heat,
    ) -> Option<Rc<Template>> {
        let is_constructor = matches!(func[call].op, Op::Invoke(InvokeKind::Direct, ..))
            && matches!(func[func.args(call)[0]].op, Op::New(_));
        let recurses = func.header.method == Some(target);
        let (size, cost) = heat.limits(func.args(call).len() + usize::from(is_constructor));
        let is_short = (1..=size).contains(&self.world.method(target).size);
        (is_short && self.passes.has(Pass::Inline)).then_some(())?;
        self.depth = self.depth.max(1);
        let template = self.template(target, self.level.checked_sub(1)?)?;
        let worthwhile = match heat {
            Heat::Cold => !template.bails,
            Heat::Hot => !template.partial || recurses != (self.level < LEVELS),
            Heat::Loop => true,
        };
        // Where the real call may follow anyway, only a short way round it pays.
        let cost = if template.partial { cost.min(24) } else { cost };
        (worthwhile && template.cost <= cost).then_some(())?;
        self.budget = self.budget.checked_sub(template.cost.saturating_sub(2))?;
        Some(template)
    }

    fn template(&mut self, method: MethodId, level: u8) -> Option<Rc<Template>> {
        if self.templates.known[method][usize::from(level)] == 0 {
            let (world, passes) = (self.world, self.passes);
            let mut nested = Inliner {
                world,
                passes,
                templates: self.templates,
                level,
                depth: 0,
                budget: GROWTH,
            };
            let template = Template::prepare(&mut nested, method).filter(|it| it.cost <= MAX_COST);
            let depth = nested.depth;
            self.templates.outcomes.push((template.map(Rc::new), depth));
            // Unless the level has cut it short, it is the same at every level that would not.
            let levels = if depth > level { level..level + 1 } else { depth..LEVELS };
            let known = &mut self.templates.known[method];
            levels
                .for_each(|level| known[usize::from(level)] = self.templates.outcomes.len() as u32);
        }
        let position = self.templates.known[method][usize::from(level)] as usize - 1;
        let (template, depth) = &self.templates.outcomes[position];
        self.depth = self.depth.max(depth + 1);
        template.clone()
    }

    /// Inlines the likely targets of a call, each behind a test of the receiver.
    fn guess(
        &mut self,
        b: &mut Builder<'_>,
        call: Value,
        heat: Heat,
        method: MethodId,
    ) -> Option<Rewrite> {
        (heat > Heat::Cold && self.passes.has(Pass::Devirtualize)).then_some(())?;
        let mut cases = SmallVec::<[_; 2]>::new();
        match self.world.guess(method)? {
            Guess::SameFile(target) => cases.push((None, self.choose(b, call, target, heat)?)),
            Guess::Classes(first, second) => {
                for class in [first].into_iter().chain(second) {
                    let target = self.world.dispatch(method, class)?;
                    cases.push((Some(class), self.choose(b, call, target, heat)?));
                }
            }
        }
        let receiver = b.args(call)[0];
        let actual = b.class_of(receiver);
        let mut splice = Splice::new(b, call, self.level < LEVELS);
        for (position, (expected, template)) in cases.iter().enumerate() {
            let is_last = position + 1 == cases.len();
            let miss = if is_last { splice.fallback(false) } else { splice.b.new_block() };
            let b = &mut *splice.b;
            let operands = match *expected {
                Some(class) => [
                    actual,
                    b.ins(Op::Class(ClassRef::Resolved(class), Need::IfResolved), Type::Ref, &[]),
                ],
                None => {
                    let own = b.argument(0, Type::Ref);
                    let own = b.meta(own, &[method::DECLARING_CLASS, class::DEX_CACHE]);
                    [b.meta(actual, &[class::DEX_CACHE]), own]
                }
            };
            b.exit_if(Cond::Ne, operands, miss);
            splice.copy(template, self.world);
            splice.b.block = miss;
        }
        Some(splice.finish())
    }
}
