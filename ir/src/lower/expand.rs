//! Replaces each operation that a backend does not know: by a call of a thunk where size matters
//! most, and by the thunk's common case in place where speed does.

use art_abi::Entrypoint;
use smallvec::SmallVec;

use super::inline_cache::InlineCache;
use super::recursion::{self, CallSite};
use super::{calls, floats};
use crate::analysis::{ClassFacts, Frequency, TripCalls};
use crate::builder::{Rewrite, rewrite_block};
use crate::passes::{SharedBodies, share_bodies};
use crate::pipeline::Context;
use crate::transform::simplify_cfg;
use crate::{
    Block, Builder, ClassId, Fence, Function, Machine, Op, Passes, Region, Slot, Target, Thunk,
    Type, Value, World,
};

pub(super) struct Lowering<'a> {
    pub world: &'a dyn World,
    pub machine: Machine,
    pub passes: Passes,
    pub classes: ClassFacts<'a>,
    pub shared: Option<&'a SharedBodies>,
    /// Whether the current block is in a loop with few calls, where sequences are expanded in place.
    pub in_loop: bool,
    /// The block that dominates the current block's innermost loop, if it has one.
    pub before_loop: Option<Block>,
    pub inline_caches: Vec<InlineCache>,
    /// Whether speed outweighs size in the current block.
    pub hot: bool,
    /// The block being lowered.
    pub origin: Block,
    pub call_sites: SmallVec<CallSite, 16>,
    /// The object that the block has refined last, and to which class.
    pub refined: Option<(Value, ClassId)>,
    /// An object whose card must be marked before the next safepoint.
    unmarked: Option<Value>,
    /// An object that needs a fence before anything else can refer to it.
    unpublished: Option<Value>,
    /// Whether a refinement has gone, which may leave a parameter with only one value.
    has_unrefined: bool,
}

pub(crate) fn expand(func: &mut Function, cx: &mut Context<'_>) {
    share_bodies(func, cx);
    let (flow, blocks) = (&*cx.flow, func.blocks.len());
    let calls = TripCalls::new(func, flow);
    let mut this = Lowering {
        world: cx.world,
        machine: cx.machine,
        passes: cx.passes,
        classes: ClassFacts::new(func, cx.world, &flow.cfg),
        shared: cx.scratch.shared.as_ref(),
        in_loop: false,
        before_loop: None,
        inline_caches: Vec::new(),
        hot: false,
        origin: Function::ENTRY,
        call_sites: SmallVec::new(),
        refined: None,
        unmarked: None,
        unpublished: None,
        has_unrefined: false,
    };
    // Guards are read before lowering takes them apart.
    let guards: SmallVec<_, 16> =
        flow.cfg.order.iter().map(|&it| this.classes.guard(func, it)).collect();
    let mut returns = SmallVec::<Block, 4>::new();
    for (&block, guard) in flow.cfg.order.iter().zip(guards) {
        (this.origin, this.refined) = (block, None);
        returns.extend(matches!(func[func.terminator(block)].op, Op::Return).then_some(block));
        let frequency = flow.frequency(func, block);
        let lp = flow.loops.innermost(block);
        let calls = calls.through(block);
        this.before_loop = lp.map(|lp| flow.cfg.dominator(flow.loops.data[lp].header));
        this.hot = frequency.is_hot();
        this.in_loop = frequency.among_calls(calls) >= Frequency::LOOP;
        cx.needs_clean_up |= this.hot && calls == 0 || this.in_loop;
        this.classes.enter_past(block, guard);
        rewrite_block(func, block, |b, inst| {
            let rewrite = this.visit(b, inst);
            this.classes.learn(b, inst);
            rewrite
        });
    }
    func.note_resolved();
    recursion::protect(func, cx, &this.call_sites, &returns);
    let needs_simplifying = func.blocks.len() != blocks || this.has_unrefined && blocks > 1;
    let inline_caches = std::mem::take(&mut this.inline_caches);
    drop(this);
    if !inline_caches.is_empty() {
        cx.flow.cfg.find_edges(func);
        inline_caches.iter().for_each(|it| it.connect(func, &cx.flow.cfg, &mut cx.scratch.ssa));
    }
    if needs_simplifying {
        simplify_cfg(func, cx.flow);
    }
    floats::pass_floats_as_bits(func, cx.flow, cx.machine);
}

impl Lowering<'_> {
    fn visit(&mut self, b: &mut Builder<'_>, inst: Value) -> Rewrite {
        let (op, ty) = (b[inst].op, b[inst].ty);
        let is_plain_access =
            matches!(op, Op::Load(..) | Op::Store(..) | Op::Length | Op::Refine(_));
        if !op.is_arithmetic() && !is_plain_access && !matches!(op, Op::Publish) {
            self.publish(b);
            if !matches!(op, Op::Fence(_)) {
                self.mark_card(b);
            }
        }
        let arg = |index: usize| b.args(inst)[index];
        let result = match op {
            Op::Store(region, ..) => return self.store(b, inst, region),
            _ if op.is_arithmetic() => return self.arithmetic(b, inst).into(),
            Op::Refine(class) => {
                self.has_unrefined = true;
                self.refined = class.known().map(|class| (arg(0), class));
                arg(0)
            }
            // The constructors of a class and its superclasses can share one fence.
            Op::Publish => {
                let object = arg(0);
                if self.unpublished != Some(object) {
                    self.publish(b);
                }
                self.unpublished = Some(object);
                return Rewrite::Remove;
            }
            Op::Length => b.length(arg(0)),
            Op::ClassOf => b.class_of(arg(0)),
            Op::Implementer(slot) => calls::implementer(b, arg(0), slot),
            Op::Class(class, need) => self.class(b, class, need),
            Op::Trust(class) => self.trust(b, class),
            Op::String(index) => self.string(b, index),
            Op::StringIfResolved(index) => self.string_if_resolved(b, index),
            Op::InstanceOf(class) => self.type_test(b, class, arg(0), false),
            Op::CheckCast(class) => self.type_test(b, class, arg(0), true),
            Op::CheckStore => self.check_store(b, inst),
            Op::New(_) | Op::NewArray(..) => self.allocate(b, inst),
            Op::TryNew(class) | Op::TryNewArray(class) => self.try_allocate(b, inst, class),
            Op::Invoke(..) | Op::Retry(..) => self.invoke(b, inst),
            Op::InvokeUnresolved(kind, index) => self.invoke_unresolved(b, inst, kind, index),
            Op::GetUnresolved(index) | Op::SetUnresolved(index) => {
                calls::access_field(b, inst, index)
            }
            Op::InitObject => call(b, Thunk::InitObject(self.world.object_init()), ty, &[arg(0)]),
            Op::Throw => call(b, Thunk::Runtime(Entrypoint::DeliverException), ty, &[arg(0)]),
            Op::Unlock => call(b, Thunk::Unlock, ty, &[arg(0)]),
            Op::Lock(register) => {
                let object = arg(0);
                b.effect(Op::StoreSlot(Slot::Monitor(register)), &[object]);
                call(b, Thunk::Lock, ty, &[object])
            }
            Op::FillArray(payload) => {
                let args = [arg(0), b.ins(Op::Address(payload), Type::I32, &[])];
                call(b, Thunk::Runtime(Entrypoint::HandleFillArrayData), ty, &args)
            }
            _ => return Rewrite::Keep,
        };
        Rewrite::Replace(result)
    }

    /// Consecutive stores of references into one object share a card mark.
    fn store(&mut self, b: &mut Builder<'_>, inst: Value, region: Region) -> Rewrite {
        let [value, object] = b.operands(inst);
        if b[value].ty == Type::Ref && self.unpublished != Some(object) {
            self.publish(b);
        }
        // A constant is null or an object of the boot image, which is never collected.
        if region != Region::Raw && b[value].ty == Type::Ref && b.as_constant(value).is_none() {
            if self.unmarked != Some(object) {
                self.mark_card(b);
            }
            self.unmarked = Some(object);
        }
        Rewrite::Keep
    }

    fn publish(&mut self, b: &mut Builder<'_>) {
        if self.unpublished.take().is_some() {
            b.effect(Op::Fence(Fence::Publish), &[]);
        }
    }

    fn mark_card(&mut self, b: &mut Builder<'_>) {
        if let Some(object) = self.unmarked.take() {
            b.effect(Op::MarkCard, &[object]);
        }
    }
}

pub(super) fn call(b: &mut Builder<'_>, thunk: Thunk, ty: Type, args: &[Value]) -> Value {
    b.ins(Op::Call(Target::Thunk(thunk)), ty, args)
}
