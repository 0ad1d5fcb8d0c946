//! Prepares a method's body for inlining anywhere in the dex file.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::Inliner;
use super::body::Body;
use crate::analysis::{Flow, Location, refill};
use crate::passes::Simplifier;
use crate::passes::licm::ArrayChecks;
use crate::{Block, ClassRef, Fence, Function, MethodId, Need, Op, Region, Value, World};

/// Some instructions cost nothing, so bodies need a bound of their own.
const MAX_VALUES: usize = 2048;

/// A body without loops, handlers or calls, in which nothing can bail after an effect.
pub(super) struct Template {
    pub body: Body,
    /// About how many machine instructions a copy takes.
    pub cost: u32,
    /// Whether a copy may make the real call.
    pub bails: bool,
    /// The kinds of location that the method may write, unless the body shows only part of it.
    pub writes: Option<u32>,
    /// Whether it makes the real call on a path that is not rare.
    pub partial: bool,
    /// The argument words that the body never uses, other than a receiver.
    pub ignored: SmallVec<[u16; 4]>,
}

/// The reusable memory for preparing templates.
#[derive(Default)]
pub(super) struct Workshop {
    simplifier: Simplifier,
    spare: Vec<(Function, Flow)>,
}

/// Whether a copy of the instruction tests something, and makes the real call on failure.
pub(super) fn may_bail(op: Op) -> bool {
    matches!(op, Op::Check(_) | Op::CheckCast(_) | Op::CheckStore | Op::Bail(_))
        || matches!(op, Op::Class(_, Need::Initialize))
}

/// Whether the instruction has an effect that can wait until the body's checks have passed.
fn can_wait(op: Op) -> bool {
    matches!(op, Op::Store(region, ..) if region.is_heap())
        || matches!(op, Op::InitObject | Op::Fence(Fence::Publish))
}

/// Whether the instruction means the same in any method of the dex file being compiled.
fn is_portable(op: Op, world: &dyn World, other_file: bool) -> bool {
    match op {
        Op::Class(class, _) | Op::InstanceOf(class) | Op::CheckCast(class) => {
            let ClassRef::Resolved(class) = class else { return false };
            let info = world.class(class);
            let ready = info.initialized || !matches!(op, Op::Class(_, Need::Initialize));
            info.index.is_some() && !other_file || info.address.is_some() && ready
        }
        Op::String(_) => !other_file,
        Op::KeepAlive => true,
        Op::Load(region, ..) => region != Region::Atomic,
        Op::Unreachable | Op::Try => false,
        _ => op.is_removable() || op.is_terminator() || may_bail(op) || can_wait(op),
    }
}

impl Template {
    pub fn prepare(inliner: &mut Inliner<'_>, method: MethodId) -> Option<Self> {
        let (mut func, mut flow) = inliner.templates.workshop.spare.pop().unwrap_or_default();
        let template = Self::prepare_in(inliner, method, &mut func, &mut flow);
        inliner.templates.workshop.spare.push((func, flow));
        template
    }

    fn prepare_in(
        inliner: &mut Inliner<'_>,
        method: MethodId,
        func: &mut Function,
        flow: &mut Flow,
    ) -> Option<Self> {
        let (world, passes) = (inliner.world, inliner.passes);
        world.build(method, func).then_some(())?;
        crate::passes::prune(func, flow);
        if world.method(method).calls && inliner.run(func, flow) {
            crate::passes::prune(func, flow);
        }
        if cut_paths(func, flow, world, world.method(method).other_file) {
            crate::passes::prune(func, flow);
        }
        let returns = |func: &Function, flow: &Flow| {
            flow.cfg.order.iter().any(|&block| func[func.terminator(block)].op == Op::Return)
        };
        (!flow.cfg.has_cycle && returns(func, flow) && func.insts.len() <= MAX_VALUES)
            .then_some(())?;
        let simplifier = &mut inliner.templates.workshop.simplifier;
        simplifier.number(func, flow, passes);
        simplifier.remove_checks(func, flow, world, passes);
        simplifier.dce.run(func, flow);
        flow.cfg.order.iter().for_each(|&block| merge_array_checks(func, block));
        (returns(func, flow) && delay_effects(func, flow)).then(|| Self::measure(func, flow))?
    }

    fn measure(func: &Function, flow: &Flow) -> Option<Self> {
        let (mut cost, mut bails, mut writes, mut partial) = (0, false, Some(0), false);
        let mut ignored: SmallVec<[u16; 4]> =
            (1 + u16::from(func.header.has_receiver)..=func.header.ins).collect();
        let mut throws = vec![false; func.insts.len()];
        // Another thread may change what was loaded, and the real call then take another path.
        let mut racy = vec![false; func.insts.len()];
        let mut racy_path = false;
        for &block in &flow.cfg.order {
            func.for_each_use(block, |used| {
                if let Op::Argument(word) = func[used].op {
                    ignored.retain(|other| *other != word);
                }
            });
            func[block].params.iter().for_each(|param| racy[param.index()] = true);
            for &inst in &func[block].insts {
                let op = func[inst].op;
                let is_racy = matches!(op, Op::Load(region, ..) if !region.is_constant())
                    || matches!(op, Op::Class(_, need) if need > Need::Initialize)
                    || func.args(inst).iter().any(|arg| racy[arg.index()]);
                racy[inst.index()] = is_racy;
                racy_path |= is_racy && op.is_terminator();
                throws[inst.index()] = !is_racy
                    && !racy_path
                    && matches!(op, Op::Check(_) | Op::CheckCast(_) | Op::Bail(true));
                bails |= may_bail(op);
                let is_partial =
                    matches!(op, Op::Bail(false) | Op::Class(_, Need::Initialize) | Op::InitObject);
                let stored =
                    Location::of(func, inst).filter(|_| can_wait(op)).map_or(0, |at| at.kind_bit());
                writes = writes.filter(|_| !is_partial).map(|writes| writes | stored);
                partial |= matches!(op, Op::Bail(_)) && !func[block].cold;
                cost += match op {
                    Op::Return | Op::Jump | Op::Bail(_) | Op::Fence(_) | Op::KeepAlive => 0,
                    Op::Store(..) if func[func.args(inst)[0]].ty == crate::Type::Ref => 3,
                    Op::Class(..) | Op::String(_) | Op::Select(_) | Op::Div | Op::Rem => 3,
                    Op::InstanceOf(_) | Op::CheckCast(_) | Op::CheckStore | Op::Switch(_) => 5,
                    _ => 1,
                };
            }
        }
        let body = Body::pack(func, &flow.cfg, &throws)?;
        Some(Self { body, cost, bails, writes, partial, ignored })
    }
}

/// Ends each path with a `Bail` at its first instruction that cannot be inlined.
fn cut_paths(func: &mut Function, flow: &Flow, world: &dyn World, other_file: bool) -> bool {
    let mut changed = false;
    for &block in &flow.cfg.order {
        let insts = &func[block].insts;
        if let Some(cut) = insts.iter().position(|&i| !is_portable(func[i].op, world, other_file)) {
            // What comes before matters only if it is an effect, which the real call will repeat.
            let bail = func.create(Op::Bail(false), crate::Type::Void, &[], func[insts[cut]].site);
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

/// Moves stores down past everything that may bail. Returns whether that was possible.
fn delay_effects(func: &mut Function, flow: &Flow) -> bool {
    if !flow.cfg.order.iter().flat_map(|&block| &func[block].insts).any(|&i| can_wait(func[i].op)) {
        return true;
    }
    let mut waiting = vec![SmallVec::<[Value; 4]>::new(); func.blocks.len()];
    let mut committed = vec![false; func.blocks.len()];
    for &block in &flow.cfg.order {
        let mut pending = std::mem::take(&mut waiting[block.index()]);
        let mut done = committed[block.index()];
        for inst in std::mem::take(&mut func[block].insts) {
            let op = func[inst].op;
            if can_wait(op) {
                pending.push(inst);
                continue;
            }
            let must_commit = match Location::of(func, inst) {
                Some(load) => pending
                    .iter()
                    .filter_map(|&store| Location::of(func, store))
                    .any(|store| store.may_overlap(&load, func)),
                None => {
                    let merges = |edge: &crate::Edge| {
                        flow.cfg.preds(edge.block).len() > 1
                            && !matches!(func[func[edge.block].insts[0]].op, Op::Bail(_))
                    };
                    op == Op::Return || op.is_terminator() && func[block].edges.iter().any(merges)
                }
            };
            if must_commit {
                done |= !pending.is_empty();
                for effect in pending.drain(..) {
                    // Each path gets its own copy.
                    let copy = func.insts.push(func[effect]);
                    func[block].insts.push(copy);
                }
            }
            if done && may_bail(op) {
                return false;
            }
            func[block].insts.push(inst);
        }
        for edge in &func[block].edges {
            waiting[edge.block.index()].clone_from(&pending);
            committed[edge.block.index()] |= done;
        }
    }
    true
}
