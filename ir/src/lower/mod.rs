//! Lowering: spells out Java's meaning in the runtime's ABI, once for every processor.

mod arithmetic;
mod calls;
mod classes;
mod division;
mod faults;
mod floats;
mod handlers;
mod narrow;
mod polls;
mod routines;
mod thunks;
mod wide;

use art_abi::Entrypoint;
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

pub(crate) use self::calls::super_target;
pub(crate) use self::faults::check_by_faults;
pub(crate) use self::floats::pass_floats_as_bits;
pub(crate) use self::handlers::isolate_handlers;
pub(crate) use self::narrow::unsign_loads;
pub(crate) use self::polls::insert_polls;
pub(crate) use self::thunks::build_thunk;
pub(crate) use self::wide::split_wide;
use crate::analysis::{FEW_CALLS, Flow};
use crate::builder::{Rewrite, rewrite_block};
use crate::{
    Builder, Function, Machine, Op, Pass, Passes, Region, Slot, Target, Thunk, Type, Value, World,
};

struct Lowering<'a> {
    world: &'a dyn World,
    machine: Machine,
    passes: Passes,
    /// Whether the current block is in a loop with few calls, where sequences are expanded in place.
    in_loop: bool,
    /// Whether speed outweighs size in the current block.
    hot: bool,
    /// How many calls could lead back to this function.
    recursive_calls: u32,
    /// An object whose card must be marked before the next safepoint.
    unmarked: Option<Value>,
}

/// Replaces every operation that a backend does not know. Returns whether any loop was expanded
/// in place.
pub(crate) fn expand(
    func: &mut Function,
    flow: &mut Flow,
    world: &dyn World,
    machine: Machine,
    passes: Passes,
) -> bool {
    let blocks = func.blocks.len();
    let has_few_calls = |lp| {
        let mut calls = func.usual_insts(flow.loops.blocks(lp)).filter(|&it| func[it].op.is_call());
        calls.nth(FEW_CALLS).is_none()
    };
    let in_place: SmallVec<[bool; 16]> = flow.loops.data.keys().map(has_few_calls).collect();
    let mut this = Lowering {
        world,
        machine,
        passes,
        in_loop: false,
        hot: false,
        recursive_calls: 0,
        unmarked: None,
    };
    for &block in &flow.cfg.order {
        let (lp, is_usual) = (flow.loops.innermost(block), !func[block].cold);
        let is_tight = func.header.all_sites_hot || lp.is_some_and(|lp| in_place[lp.index()]);
        this.in_loop = is_usual && is_tight;
        this.hot = is_usual && (lp.is_some() || func.header.hot);
        rewrite_block(func, block, |b, inst| this.visit(b, inst));
    }
    func.note_resolved();
    func.header.checks_stack |= this.recursive_calls > 0;
    // With one such call, the stack's depth bounds the time that recursion takes.
    func.header.polls_on_entry |= this.recursive_calls > u32::from(passes.has(Pass::Polls));
    if func.blocks.len() != blocks {
        crate::passes::prune(func, flow);
    }
    in_place.contains(&true)
}

impl Lowering<'_> {
    fn visit(&mut self, b: &mut Builder<'_>, inst: Value) -> Rewrite {
        let (op, ty) = (b[inst].op, b[inst].ty);
        if !op.is_arithmetic() && !matches!(op, Op::Load(..) | Op::Store(..) | Op::Fence(_)) {
            self.mark_card(b);
        }
        let arg = |index: usize| b.args(inst)[index];
        let result = match op {
            Op::Store(region, ..) => return self.store(b, inst, region),
            _ if op.is_arithmetic() => return self.arithmetic(b, inst).into(),
            Op::Class(class, need) => self.class(b, class, need),
            Op::String(index) => self.string(b, index),
            Op::InstanceOf(class) => self.type_test(b, class, arg(0), false),
            Op::CheckCast(class) => self.type_test(b, class, arg(0), true),
            Op::CheckStore => call(b, Thunk::CheckStore, ty, &b.operands::<2>(inst)),
            Op::New(_) | Op::NewArray(..) => self.allocate(b, inst),
            Op::Invoke(kind, index, method) | Op::Retry(kind, index, method, _) => {
                self.invoke(b, inst, kind, index, method)
            }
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
        if region != Region::Raw && b[value].ty == Type::Ref && b.as_constant(value) != Some(0) {
            if self.unmarked != Some(object) {
                self.mark_card(b);
            }
            self.unmarked = Some(object);
        }
        Rewrite::Keep
    }

    fn mark_card(&mut self, b: &mut Builder<'_>) {
        if let Some(object) = self.unmarked.take() {
            b.effect(Op::MarkCard, &[object]);
        }
    }
}

fn call(b: &mut Builder<'_>, thunk: Thunk, ty: Type, args: &[Value]) -> Value {
    b.ins(Op::Call(Target::Thunk(thunk)), ty, args)
}

/// Gives each edge from a block with several exits to one with parameters or several entries a
/// block of its own, for the register allocator's moves.
pub(crate) fn split_critical_edges(func: &mut Function, flow: &mut Flow) {
    let blocks = func.blocks.len();
    for &block in &flow.cfg.order {
        // No register crosses an exception edge.
        if matches!(func[func.terminator(block)].op, Op::Jump | Op::Try) {
            continue;
        }
        for index in 0..func[block].edges.len() {
            let target = func[block].edges[index].block;
            if flow.cfg.preds(target).len() > 1 || !func[target].params.is_empty() {
                func.split_edge(block, index);
            }
        }
    }
    if func.blocks.len() != blocks {
        flow.compute_order(func);
    }
}
