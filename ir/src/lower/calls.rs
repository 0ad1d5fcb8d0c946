//! Invocations, and the slow paths for what could not be resolved.

use art_abi::Entrypoint;
use art_abi::layout::{array, class, method};
use smallvec::SmallVec;

use super::classes::cache_index;
use super::{Lowering, call, routines};
use crate::{
    Builder, Function, InvokeKind, MethodId, Op, Pass, Region, Target, Thunk, Trap, Type, Value,
    World,
};

/// From how many call sites on a thunk for one callee saves bytes.
const SITES_FOR_OWN_THUNK: u32 = 5;

type Args = SmallVec<[Value; 8]>;

/// The method that `invoke-super` of `method` reaches from `func`.
pub(crate) fn super_target(
    func: &Function,
    world: &dyn World,
    method: MethodId,
) -> Option<MethodId> {
    world.dispatch(method, world.class(world.method(func.header.method?).class).parent?)
}

/// The method at `index` in the vtable of `class`.
pub(super) fn vtable_entry(b: &mut Builder<'_>, class: Value, index: u16) -> Value {
    b.meta(class, &[class::VTABLE, array::element(index.into())])
}

/// What the dex cache of `referrer` holds for a method index.
pub(super) fn cached_method(b: &mut Builder<'_>, referrer: Value, index: u16) -> Value {
    let methods = b.meta(referrer, &[method::RESOLVED_METHODS]);
    b.load(Region::Cache, Type::Ref, methods, array::element(index.into()))
}

impl Lowering<'_> {
    pub(super) fn invoke(
        &mut self,
        b: &mut Builder<'_>,
        inst: Value,
        kind: InvokeKind,
        index: u16,
        named: MethodId,
    ) -> Value {
        let world = self.world;
        let (ty, mut args) = (b[inst].ty, Args::from(b.args(inst)));
        let known = match kind {
            InvokeKind::Static | InvokeKind::Direct => Some(named),
            InvokeKind::Super => super_target(b, world, named),
            InvokeKind::Virtual => Some(named).filter(|&named| world.method(named).is_final),
            InvokeKind::Interface => None,
        };
        let info = world.method(known.unwrap_or(named));
        // The stock compiler's code checks the stack and polls for itself.
        let safe = known.is_some() && info.size > 0 && (info.stock_code || !info.calls);
        self.recursive_calls += u32::from(!safe || !self.passes.has(Pass::Polls));

        // A thunk can do the receiver's null check, at the same safepoint.
        let last = b.func[b.block].insts.last().copied();
        let checks = last.is_some_and(|last| {
            b[last].op == Op::Check(Trap::Null)
                && b[last].site == b.site
                && args.starts_with(b.args(last))
        });
        let routine = known.filter(|_| self.passes.has(Pass::Intrinsics));
        let routine = routine.and_then(|method| routines::find(world.boot_name(method)?));
        let own = b.argument(0, Type::Ref);
        let thunk = |thunk| Target::Thunk(thunk);
        let is_virtual = kind == InvokeKind::Virtual;
        let (target, first) = match (info.address, routine) {
            (Some(address), Some(routine)) => (thunk(Thunk::Routine(routine, address)), None),
            (Some(address), _) if kind == InvokeKind::Interface => {
                (thunk(Thunk::BootInterface(address)), None)
            }
            _ if kind == InvokeKind::Interface => {
                (thunk(Thunk::CachedInterface), Some(cache_index(b, index.into())))
            }
            (Some(address), _)
                if known.is_some() && (!is_virtual || world.call_count(index) > 2) =>
            {
                (thunk(Thunk::Boot(address, checks)), None)
            }
            _ if known.is_some() && known == b.header.method => (Target::Own, Some(own)),
            _ if is_virtual && self.in_loop => {
                let class = b.class_of(args[0]);
                (Target::Method, Some(vtable_entry(b, class, info.vtable_index)))
            }
            _ if is_virtual => (thunk(Thunk::Virtual(info.vtable_index)), None),
            // The dex cache's slot is for the named method, which a superclass may override.
            _ if known != Some(named) => {
                let parent = b.meta(own, &[method::DECLARING_CLASS, class::SUPER]);
                (Target::Method, Some(vtable_entry(b, parent, info.vtable_index)))
            }
            _ if self.in_loop => (Target::Method, Some(cached_method(b, own, index))),
            _ if world.call_count(index) >= SITES_FOR_OWN_THUNK => {
                (thunk(Thunk::CachedAt(index, checks)), None)
            }
            _ => (thunk(Thunk::Cached(checks)), Some(cache_index(b, index.into()))),
        };
        if checks && matches!(target, Target::Thunk(_)) {
            b.func[b.block].insts.pop();
        }
        args.insert_many(0, first);
        let result = b.ins(Op::Call(target), ty, &args);
        if target == thunk(Thunk::CachedInterface) {
            keep_alive(b, &args);
        }
        result
    }

    pub(super) fn invoke_unresolved(
        &mut self,
        b: &mut Builder<'_>,
        inst: Value,
        kind: InvokeKind,
        index: u16,
    ) -> Value {
        let trampoline = match kind {
            InvokeKind::Static => Entrypoint::InvokeStaticTrampolineWithAccessCheck,
            InvokeKind::Direct => Entrypoint::InvokeDirectTrampolineWithAccessCheck,
            InvokeKind::Virtual => Entrypoint::InvokeVirtualTrampolineWithAccessCheck,
            InvokeKind::Super => Entrypoint::InvokeSuperTrampolineWithAccessCheck,
            InvokeKind::Interface => Entrypoint::InvokeInterfaceTrampolineWithAccessCheck,
        };
        self.recursive_calls += 1;
        let mut args = Args::from(b.args(inst));
        args.insert(0, b.int(index.into()));
        let result = call(b, Thunk::Runtime(trampoline), b[inst].ty, &args);
        keep_alive(b, &args);
        result
    }
}

/// Roots the arguments of a call that may collect before it has rooted them itself.
fn keep_alive(b: &mut Builder<'_>, args: &[Value]) {
    for &arg in args {
        if b[arg].ty == Type::Ref && b.as_constant(arg).is_none() && !b.is_receiver(arg) {
            b.effect(Op::KeepAlive, &[arg]);
        }
    }
}

/// Has the runtime read or write a field.
pub(super) fn access_field(b: &mut Builder<'_>, inst: Value, index: u16) -> Value {
    use Entrypoint::*;
    let (writes, result) = (matches!(b[inst].op, Op::SetUnresolved(_)), b[inst].ty);
    let mut args = Args::from(b.args(inst));
    let ty = if writes { b[args[0]].ty } else { result };
    let is_static = args.len() == usize::from(writes);
    let entrypoints = match ty.as_bits() {
        Type::Ref => [[GetObjInstance, GetObjStatic], [SetObjInstance, SetObjStatic]],
        Type::I64 => [[Get64Instance, Get64Static], [Set64Instance, Set64Static]],
        _ => [[Get32Instance, Get32Static], [Set32Instance, Set32Static]],
    };
    args.push(b.int(index.into()));
    args.reverse();
    let entrypoint = entrypoints[usize::from(writes)][usize::from(is_static)];
    // Floats come back in core registers on every processor.
    let bits = call(b, Thunk::Runtime(entrypoint), result.as_bits(), &args);
    keep_alive(b, &args);
    b.bitcast(bits, result)
}
