//! Turns everything in a body that could throw or call the runtime into a branch to a `Bail`, and
//! moves the body's effects below the last such branch.

use art_abi::layout::{class, thread};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::splice::Outcome;
use crate::analysis::{Flow, Location};
use crate::builder::{Rewrite, rewrite_block};
use crate::{
    Block, Builder, ClassRef, Cond, Function, Need, Op, Shape, Trap, Type, Value, Width, World,
};

/// Whether the instruction tests something, and on failure leads to the real call.
pub(super) fn may_bail(op: Op, world: &dyn World) -> bool {
    match op {
        Op::Check(_) | Op::CheckCast(_) | Op::CheckStore | Op::String(_) | Op::Bail(_) => true,
        Op::New(_) => true,
        Op::InstanceOf(class) => !is_in_image(world, class, Need::Resolve),
        Op::Class(class, need) => !need.may_miss() && !is_in_image(world, class, need),
        _ => false,
    }
}

/// Whether the boot image holds the class, as ready as `need` asks. Any method can then use it.
pub(super) fn is_in_image(world: &dyn World, class: ClassRef, need: Need) -> bool {
    class.known().map(|class| world.class(class)).is_some_and(|info| {
        info.address.is_some()
            && (info.initialized || matches!(need, Need::Resolve | Need::IfResolved))
    })
}

/// Whether the instruction has an effect that can wait until the body's checks have passed.
pub(super) fn can_wait(op: Op) -> bool {
    matches!(op, Op::Store(region, ..) if region.is_heap())
        || matches!(op, Op::InitObject | Op::Publish)
}

/// Whether the instruction only builds an object that the body has made. A bail leaves that behind
/// as garbage, so this is no effect.
fn builds_new_object(func: &Function, inst: Value) -> bool {
    let object = match func[inst].op {
        Op::Store(..) => func.args(inst)[1],
        Op::Publish => func.args(inst)[0],
        _ => return false,
    };
    matches!(func[func.unrefined(object)].op, Op::New(_) | Op::TryNew(_))
}

/// Moves effects down past everything that may bail. Returns whether that was possible.
///
/// Effects are carried along each path until they must happen: before a load that could see them, a
/// merge or a return. Each path gets its own copies. After that point the path may not bail.
pub(super) fn delay_effects(func: &mut Function, flow: &Flow, world: &dyn World) -> bool {
    if !flow.cfg.order.iter().flat_map(|&block| &func[block].insts).any(|&i| can_wait(func[i].op)) {
        return true;
    }
    let mut waiting = vec![SmallVec::<Value, 4>::new(); func.blocks.len()];
    let mut committed = vec![false; func.blocks.len()];
    // Once a new object may have been stored somewhere, its own stores must stay in their order.
    let mut may_be_seen = false;
    for &block in &flow.cfg.order {
        let mut pending = std::mem::take(&mut waiting[block.index()]);
        let mut has_committed = committed[block.index()];
        for inst in std::mem::take(&mut func[block].insts) {
            let op = func[inst].op;
            if can_wait(op) && builds_new_object(func, inst) && !may_be_seen {
                func[block].insts.push(inst);
                continue;
            }
            if can_wait(op) {
                may_be_seen |= func[func.args(inst)[0]].ty == Type::Ref;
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
                has_committed |= !pending.is_empty();
                for effect in pending.drain(..) {
                    let copy = func.insts.push(func[effect]);
                    func[block].insts.push(copy);
                }
            }
            if has_committed && may_bail(op, world) {
                return false;
            }
            func[block].insts.push(inst);
        }
        for edge in &func[block].edges {
            // Going round a loop may bail, for want of a poll.
            if has_committed && flow.cfg.retreats(block, edge.block) {
                return false;
            }
            waiting[edge.block.index()].clone_from(&pending);
            committed[edge.block.index()] |= has_committed;
        }
    }
    true
}

/// Spells out each instruction that [may bail](may_bail). Leaves `flow` out of date.
pub(super) fn make_exits(func: &mut Function, flow: &Flow, world: &dyn World) {
    let is_sure_to_throw = find_sure_throws(func, flow);
    let mut exits = Exits { world, blocks: [None; 2] };
    for &block in &flow.cfg.order {
        let mut must_poll = flow.cfg.is_cycle_entry(block);
        rewrite_block(func, block, |b, inst| {
            if std::mem::take(&mut must_poll) {
                exits.poll(b);
            }
            let is_sure = is_sure_to_throw[inst.index()];
            match b[inst].op {
                Op::Bail(_) => {
                    b[inst].op = Op::Bail(is_sure);
                    Rewrite::Keep
                }
                op if may_bail(op, world) => exits.expand(b, inst, Outcome::from_throws(is_sure)),
                _ => Rewrite::Keep,
            }
        });
    }
    func.note_resolved();
}

/// For each check, whether its failure means that the real call throws. That is so unless the way
/// there depends on memory, which another thread may change before the real call looks.
fn find_sure_throws(func: &Function, flow: &Flow) -> Vec<bool> {
    let (mut is_sure, mut is_racy) = (vec![false; func.insts.len()], vec![false; func.insts.len()]);
    let mut is_path_racy = false;
    for &block in &flow.cfg.order {
        func[block].params.iter().for_each(|param| is_racy[param.index()] = true);
        for &inst in &func[block].insts {
            let op = func[inst].op;
            let racy = matches!(op, Op::Load(region, ..) if !region.is_constant())
                || matches!(op, Op::Class(_, need) if need.may_miss())
                || matches!(op, Op::StringIfResolved(_) | Op::TryNew(_))
                || func.args(inst).iter().any(|arg| is_racy[arg.index()]);
            is_racy[inst.index()] = racy;
            is_path_racy |= racy && op.is_terminator();
            is_sure[inst.index()] = !racy
                && !is_path_racy
                && matches!(op, Op::Check(_) | Op::CheckCast(_) | Op::Bail(true));
        }
    }
    is_sure
}

struct Exits<'a> {
    world: &'a dyn World,
    /// For each [`Outcome`], the block that bails.
    blocks: [Option<Block>; 2],
}

impl Exits<'_> {
    fn block(&mut self, b: &mut Builder<'_>, outcome: Outcome) -> Block {
        *self.blocks[outcome as usize].get_or_insert_with(|| {
            let (current, block) = (b.block, b.cold_block());
            b.block = block;
            b.end(Op::Bail(outcome == Outcome::Throws), &[], &[]);
            b.block = current;
            block
        })
    }

    /// Bails if anyone waits for the thread. The real call then starts again, and does poll.
    fn poll(&mut self, b: &mut Builder<'_>) {
        let flags = b.ins(Op::LoadThread(Width::U16, thread::FLAGS), Type::I32, &[]);
        let exit = self.block(b, Outcome::MayReturn);
        b.exit_if_zero(Cond::Ne, flags, exit);
    }

    /// Tries a lookup or an allocation, and bails if it needs the runtime.
    fn peek(&mut self, b: &mut Builder<'_>, lookup: Op) -> Value {
        let (found, exit) = (b.ins(lookup, Type::Ref, &[]), self.block(b, Outcome::MayReturn));
        b.exit_if_zero(Cond::Eq, found, exit);
        found
    }

    /// Allocates without the runtime. The class has a test of its own, which stays if the object
    /// turns out not to be needed.
    fn allocate(&mut self, b: &mut Builder<'_>, class: ClassRef) -> Value {
        let known = class.known().expect("a portable body names only known classes");
        if !is_in_image(self.world, class, Need::Initialize) {
            let need = self.world.class(known).guard();
            self.peek(b, Op::Class(ClassRef::Resolved(known), need));
        }
        self.peek(b, Op::TryNew(known))
    }

    /// Tests an object's type without a call of the runtime.
    fn instance_of(&mut self, b: &mut Builder<'_>, class: ClassRef, object: Value) -> Value {
        let known = class.known().expect("a portable body names only known classes");
        if !is_in_image(self.world, class, Need::Resolve) {
            self.peek(b, Op::Class(ClassRef::Resolved(known), Need::IfResolved));
        }
        b.ins(Op::InstanceOf(ClassRef::Ready(known)), Type::I32, &[object])
    }

    /// Most objects that are cast have the very class, and then its lookup has not missed.
    fn cast(&mut self, b: &mut Builder<'_>, class: ClassRef, object: Value, exit: Block) {
        let known = class.known().expect("a portable body names only known classes");
        let passed = b.new_block();
        b.exit_if_zero(Cond::Eq, object, passed);
        let info = self.world.class(known);
        if info.shape != Shape::Interface {
            let expected =
                b.ins(Op::Class(ClassRef::Resolved(known), Need::IfResolved), Type::Ref, &[]);
            let actual = b.ins(Op::ClassOf, Type::Ref, &[object]);
            let other = if info.shape == Shape::Exact { exit } else { b.cold_block() };
            b.end(Op::Branch(Cond::Ne), &[actual, expected], &[other.into(), passed.into()]);
            b.block = other;
        }
        if info.shape != Shape::Exact {
            let is_instance = self.instance_of(b, class, object);
            b.exit_if_zero(Cond::Eq, is_instance, exit);
            b.jump(passed, &[]);
        }
        b.block = passed;
    }

    fn expand(&mut self, b: &mut Builder<'_>, inst: Value, outcome: Outcome) -> Rewrite {
        let args = SmallVec::<Value, 3>::from(b.args(inst));
        match b[inst].op {
            Op::String(index) => {
                return Rewrite::Replace(self.peek(b, Op::StringIfResolved(index)));
            }
            Op::Class(class, need) => {
                let class = class.known().map_or(class, ClassRef::Resolved);
                let need =
                    if need == Need::Resolve { Need::IfResolved } else { Need::IfInitialized };
                return Rewrite::Replace(self.peek(b, Op::Class(class, need)));
            }
            Op::New(class) => return Rewrite::Replace(self.allocate(b, class)),
            Op::InstanceOf(class) => return Rewrite::Replace(self.instance_of(b, class, args[0])),
            _ => {}
        }
        let exit = self.block(b, outcome);
        match b[inst].op {
            Op::Check(Trap::Bounds | Trap::Element) => {
                b.exit_if(Cond::Uge, [args[0], args[1]], exit);
            }
            Op::Check(_) => b.exit_if_zero(Cond::Eq, args[0], exit),
            Op::CheckCast(class) => self.cast(b, class, args[0], exit),
            _ => check_store(b, &args, exit),
        }
        Rewrite::Remove
    }
}

/// Leaves for `exit` unless an array plainly can hold a value.
fn check_store(b: &mut Builder<'_>, args: &[Value], exit: Block) {
    let (value, passed) = (args[1], b.new_block());
    let array_class = b.ins(Op::ClassOf, Type::Ref, &args[..1]);
    if let Some(&sufficient) = args.get(2) {
        b.exit_if(Cond::Eq, [array_class, sufficient], passed);
    }
    // Null will do, or any array of `Object`, or one of the value's very class.
    b.exit_if_zero(Cond::Eq, value, passed);
    let component = b.meta(array_class, &[class::COMPONENT_TYPE]);
    if args.len() == 2 {
        let parent = b.meta(component, &[class::SUPER]);
        b.exit_if_zero(Cond::Eq, parent, passed);
    }
    let actual = b.ins(Op::ClassOf, Type::Ref, &[value]);
    b.exit_if(Cond::Ne, [actual, component], exit);
    b.jump(passed, &[]);
    b.block = passed;
}
