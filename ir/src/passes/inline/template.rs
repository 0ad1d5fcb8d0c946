//! Prepares a method's body for inlining anywhere in the dex file, and keeps it.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::decision::Refusal;
use super::exits::{can_wait, delay_effects, is_in_image, make_exits, may_bail};
use super::policy::{MAX_COST, SHARED_COST};
use super::walk::{Inliner, inline_levels};
use crate::analysis::{Flow, Location, exact_class, refill};
use crate::passes::licm::ArrayChecks;
use crate::passes::{number_values, remove_checks, remove_dead_code};
use crate::pipeline::Context;
use crate::transform::{Source, simplify_cfg};
use crate::{
    AliasSet, Block, ClassId, Function, MethodId, Need, Op, Pass, Region, Type, Value, World,
};

/// How many levels of calls one inlined body may have absorbed.
pub(super) const LEVELS: u8 = 3;
/// How many templates a thread keeps from one function to the next.
const TEMPLATES_KEPT: usize = 1024;
/// Some instructions cost nothing, so bodies need a bound of their own.
const MAX_VALUES: usize = 2048;

/// A body without handlers or calls, in which nothing can bail after an effect.
pub(super) struct Template {
    /// It has only live blocks, each after those that dominate it.
    pub body: Function,
    /// About how many machine instructions a copy takes.
    pub cost: u32,
    /// Whether a copy may make the real call.
    pub bails: bool,
    /// Whether it has a loop, which only a [shared body](super::shared) may.
    pub loops: bool,
    /// Whether it makes the real call on a path that is not rare.
    pub is_partial: bool,
    /// Whether it calls `Object.<init>` for an object that has a finalizer.
    pub may_register_finalizer: bool,
    /// What the method may write.
    pub writes: AliasSet,
    /// The classes for which it bails until they have been recorded as initialised.
    pub awaited_classes: SmallVec<ClassId, 2>,
}

/// The result of trying to make a template.
struct Attempt {
    template: Result<Rc<Template>, Refusal>,
    /// How many levels of calls the body would absorb if it could.
    depth: u8,
}

/// The bodies prepared so far. They depend only on the world, so results do not depend on which
/// thread compiles what.
#[derive(Default)]
pub(crate) struct Templates {
    /// For each method and each number of levels that it may absorb, one more than the position
    /// among `attempts`, or else 0.
    known: SecondaryMap<MethodId, [u32; LEVELS as usize]>,
    attempts: Vec<Attempt>,
    /// How many of those have a template. The others take next to no memory.
    made: usize,
    /// Memory to prepare a body in, for each level that is not in use.
    spare: Vec<(Function, Flow)>,
}

impl Templates {
    pub(super) fn limit_memory(&mut self) {
        if self.made > TEMPLATES_KEPT {
            self.made = 0;
            self.attempts.clear();
            self.known.clear();
        }
    }
}

impl Inliner<'_> {
    /// The template of a method that the current function calls.
    pub(super) fn template(&mut self, method: MethodId) -> Result<Rc<Template>, Refusal> {
        self.depth = self.depth.max(1);
        let levels = self.levels.checked_sub(1).ok_or(Refusal::TooDeep)?;
        if self.templates.known[method][usize::from(levels)] == 0 {
            let attempt = self.attempt(method, levels);
            // Unless the level has cut it short, it is the same at every level that would not.
            let same =
                if attempt.depth > levels { levels..levels + 1 } else { attempt.depth..LEVELS };
            let Templates { known, attempts, made, .. } = &mut *self.templates;
            *made += usize::from(attempt.template.is_ok());
            attempts.push(attempt);
            same.for_each(|levels| known[method][usize::from(levels)] = attempts.len() as u32);
        }
        let position = self.templates.known[method][usize::from(levels)] as usize - 1;
        let attempt = &self.templates.attempts[position];
        self.depth = self.depth.max(attempt.depth + 1);
        attempt.template.clone()
    }

    fn attempt(&mut self, method: MethodId, levels: u8) -> Attempt {
        let (mut func, mut flow) = self.templates.spare.pop().unwrap_or_default();
        let cx = &mut Context {
            world: self.world,
            machine: self.machine,
            passes: self.passes,
            flow: &mut flow,
            scratch: self.scratch,
            templates: self.templates,
            needs_clean_up: false,
        };
        let mut attempt = Attempt { template: Err(Refusal::Unsuitable), depth: 0 };
        if cx.world.build(method, &mut func) {
            simplify_cfg(&mut func, cx.flow);
            attempt.depth = inline_levels(&mut func, cx, levels);
            let is_foreign = cx.world.method(method).other_file;
            attempt.template = Template::prepare(&mut func, cx, is_foreign).map(Rc::new);
        }
        self.templates.spare.push((func, flow));
        attempt
    }
}

impl Template {
    fn prepare(
        func: &mut Function,
        cx: &mut Context<'_>,
        is_foreign: bool,
    ) -> Result<Self, Refusal> {
        if cut_paths(func, cx, is_foreign) {
            simplify_cfg(func, cx.flow);
        }
        if cx.flow.cfg.has_cycle && !is_foreign {
            return Err(Refusal::Loops);
        }
        if !returns(func, cx.flow) {
            return Err(Refusal::NeedsFrame);
        }
        if func.insts.len() > MAX_VALUES {
            return Err(Refusal::TooManyValues);
        }
        number_values(func, cx);
        remove_checks(func, cx);
        remove_dead_code(func, cx);
        cx.flow.cfg.order.iter().for_each(|&block| merge_array_checks(func, block));
        if !returns(func, cx.flow) {
            return Err(Refusal::NeedsFrame);
        }
        if cx
            .flow
            .cfg
            .order
            .iter()
            .flat_map(|&block| &func[block].insts)
            .copied()
            .any(|it| registers_another(func, cx.world, it))
        {
            return Err(Refusal::RegistersFinalizer);
        }
        if !delay_effects(func, cx.flow, cx.world) {
            return Err(Refusal::EffectBeforeExit);
        }
        let mut template = Self::measure(func, cx.flow, cx.world);
        let limit = if is_foreign { SHARED_COST } else { MAX_COST };
        if template.cost > limit {
            return Err(Refusal::TooCostly { cost: template.cost, limit });
        }
        if template.bails {
            make_exits(func, cx.flow, cx.world);
            cx.flow.compute(func);
        }
        // A thread keeps thousands, so each gets a copy with nothing dead in it.
        template.body.reset(func.header);
        let cloner = &mut cx.scratch.cloner;
        cloner.start(func);
        cloner.map_block(Function::ENTRY, Function::ENTRY);
        cloner.clone_region(&mut template.body, Source::Other(func), &cx.flow.cfg.order);
        for inst in template.body.insts.values() {
            if let Op::Class(class, Need::IfInitialized | Need::IfTrusted) = inst.op {
                template.awaited_classes.extend(class.known());
            }
        }
        Ok(template)
    }

    /// All but the body.
    fn measure(func: &Function, flow: &Flow, world: &dyn World) -> Self {
        let mut this = Self {
            body: Function::default(),
            cost: 0,
            bails: flow.cfg.has_cycle,
            loops: flow.cfg.has_cycle,
            is_partial: false,
            may_register_finalizer: false,
            writes: AliasSet::NONE,
            awaited_classes: SmallVec::new(),
        };
        for &block in &flow.cfg.order {
            for &inst in &func[block].insts {
                let op = func[inst].op;
                let bails = may_bail(op, world);
                this.bails |= bails;
                this.may_register_finalizer |= op == Op::InitObject;
                this.is_partial |= matches!(op, Op::Bail(_)) && !func[block].cold;
                let writes = match op {
                    // The real call goes on where this body does not show, or runs other code.
                    Op::Bail(false) | Op::InitObject => AliasSet::ALL,
                    Op::Store(..) => Location::of(func, inst).expect("a store").alias_set(),
                    _ => op.clobbers(),
                };
                this.writes = this.writes | writes;
                this.cost += match op {
                    Op::Return | Op::Jump | Op::Bail(_) | Op::Publish | Op::Refine(_) => 0,
                    Op::New(_) | Op::TryNew(_) => 6,
                    Op::Store(..) if func[func.args(inst)[0]].ty == Type::Ref => 3,
                    Op::Class(..)
                    | Op::String(_)
                    | Op::StringIfResolved(_)
                    | Op::Implementer(_) => 3,
                    Op::Select(_) | Op::Div | Op::Rem => 3,
                    Op::InstanceOf(_) | Op::CheckCast(_) | Op::CheckStore | Op::Switch(_) => 5,
                    _ => 1,
                };
            }
        }
        this
    }
}

/// Whether `inst` may register the finalizer of an object other than the receiver. No site could
/// rule that out.
fn registers_another(func: &Function, world: &dyn World, inst: Value) -> bool {
    func.matches(inst, Op::InitObject).is_some_and(|[object]| {
        !func.is_receiver(func.unrefined(object))
            && exact_class(func, world, object).is_none_or(|it| world.class(it).finalizable)
    })
}

fn returns(func: &Function, flow: &Flow) -> bool {
    flow.cfg.order.iter().any(|&block| func[func.terminator(block)].op == Op::Return)
}

/// Whether the instruction means the same in any method of the dex file being compiled. A body
/// from another file cannot have this one's dex cache filled by its real call.
fn is_portable(op: Op, cx: &Context<'_>, is_foreign: bool) -> bool {
    let world = cx.world;
    let can_find = |class: crate::ClassRef, need| {
        let has_index = class.known().is_some_and(|class| world.class(class).index.is_some());
        has_index && !is_foreign || is_in_image(world, class, need)
    };
    match op {
        Op::Class(class, need) => can_find(class, need),
        Op::InstanceOf(class) | Op::CheckCast(class) => can_find(class, Need::Resolve),
        Op::New(class) => cx.passes.has(Pass::FastAllocation) && can_find(class, Need::Initialize),
        Op::TryNew(class) => can_find(crate::ClassRef::Resolved(class), Need::Initialize),
        Op::String(_) | Op::StringIfResolved(_) => !is_foreign,
        Op::Load(region, ..) => region != Region::Atomic,
        Op::Unreachable | Op::Try => false,
        _ => op.is_removable() || op.is_terminator() || may_bail(op, world) || can_wait(op),
    }
}

/// Ends each path with a `Bail` at its first instruction that cannot be inlined.
fn cut_paths(func: &mut Function, cx: &Context<'_>, is_foreign: bool) -> bool {
    let mut changed = false;
    for &block in &cx.flow.cfg.order {
        let insts = &func[block].insts;
        if let Some(&cut) = insts.iter().find(|&&i| !is_portable(func[i].op, cx, is_foreign)) {
            // What comes before matters only if it is an effect, which the real call will repeat.
            let bail = func.create(Op::Bail(false), Type::Void, &[], func[cut].site);
            refill(&mut func[block].insts, 1, bail);
            func[block].edges.clear();
            changed = true;
        }
    }
    changed
}

/// Either failure leads to the same call, so an array's two checks can be one. Its length then
/// depends on no check, and can be shared and hoisted in the caller.
fn merge_array_checks(func: &mut Function, block: Block) {
    let mut position = 0;
    while position < func[block].insts.len() {
        if let Some(checks) = ArrayChecks::at(func, &func[block].insts[position..]) {
            checks.merge(func);
            func[block].insts.remove(position);
        }
        position += 1;
    }
}
