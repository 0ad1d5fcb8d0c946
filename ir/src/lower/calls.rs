//! Invocations, and the slow paths for what could not be resolved.

use art_abi::Entrypoint;
use art_abi::layout::{array, class, method};
use smallvec::SmallVec;

use super::classes::cache_index;
use super::dispatch::{Call, Dispatch};
use super::floats::REGISTER_WORDS;
use super::inline_cache::InlineCache;
use super::recursion::CallSite;
use super::{Lowering, call};
use crate::{
    Builder, CallCheck, InvokeKind, MethodId, Op, Pass, Region, Target, Thunk, Trap, Type, Value,
};

/// From how many call sites on a thunk for one callee saves bytes.
const SITES_FOR_OWN_THUNK: u32 = 5;

/// Each costs time by the size of the whole function.
const MAX_INLINE_CACHES: usize = 16;

type Args = SmallVec<Value, 8>;

/// The method at `index` in the vtable of `class`.
pub(super) fn vtable_entry(b: &mut Builder<'_>, class: Value, index: u16) -> Value {
    b.meta(class, &[class::VTABLE, array::element(index.into())])
}

/// What the dex cache of `referrer` holds for a method index.
pub(super) fn cached_method(b: &mut Builder<'_>, referrer: Value, index: u16) -> Value {
    let methods = b.meta(referrer, &[method::RESOLVED_METHODS]);
    b.load(Region::Cache, Type::Ref, methods, array::element(index.into()))
}

/// The class that declares the method in a slot of the object's vtable.
pub(super) fn implementer(b: &mut Builder<'_>, object: Value, slot: u16) -> Value {
    let class = b.class_of(object);
    let method = vtable_entry(b, class, slot);
    b.meta(method, &[method::DECLARING_CLASS])
}

/// Takes back the null check of the receiver, if it is the last thing before the call. A thunk can
/// do it at the same safepoint.
fn take_null_check(b: &mut Builder<'_>, args: &[Value]) -> bool {
    let is_check = |b: &Builder<'_>, last: Value| {
        matches!(b[last].op, Op::Check(Trap::Null))
            && b[last].site == b.site
            && args.starts_with(b.args(last))
    };
    let found = b.func[b.block].insts.last().is_some_and(|&last| is_check(b, last));
    if found {
        b.func[b.block].insts.pop();
    }
    found
}

impl Lowering<'_> {
    pub(super) fn invoke(&mut self, b: &mut Builder<'_>, inst: Value) -> Value {
        let call = self.choose_dispatch(b, inst);
        let is_interface = matches!(
            call.dispatch,
            Dispatch::ImageInterface { .. } | Dispatch::CachedInterface { .. }
        );
        let may_cache = is_interface
            && self.in_loop
            && self.passes.has(Pass::InlineCaches)
            && self.inline_caches.len() < MAX_INLINE_CACHES;
        let Some(before_loop) = self.before_loop.filter(|_| may_cache) else {
            return self.dispatch(b, inst, &call);
        };
        let wanted = |b: &mut Builder<'_>| match call.dispatch {
            Dispatch::ImageInterface { address, .. } => b.image_object(address),
            Dispatch::CachedInterface { index, .. } => {
                let own = b.argument(0, Type::Ref);
                cached_method(b, own, index)
            }
            _ => unreachable!("it is an interface call"),
        };
        let ordinary = |b: &mut Builder<'_>| self.dispatch(b, inst, &call);
        let (cache, result) = InlineCache::build(b, before_loop, inst, wanted, ordinary);
        self.inline_caches.push(cache);
        result
    }

    fn dispatch(&mut self, b: &mut Builder<'_>, inst: Value, call: &Call) -> Value {
        let mut args = Args::from(b.args(inst));
        let (target, first) = match self.method_in_place(b, call, &args) {
            Some(method) => match call.dispatch {
                Dispatch::Recursive => (Target::Own, Some(method)),
                Dispatch::Direct(address) => (Target::Thunk(Thunk::Enter(address)), Some(method)),
                _ => (Target::Method, Some(method)),
            },
            None => {
                let (thunk, first) = self.thunk_for(b, call, &args);
                (Target::Thunk(thunk), first)
            }
        };
        if let Some(first) = first {
            args.insert(0, first);
        }
        let result = b.ins(Op::Call(target), b[inst].ty, &args);
        self.note_call(b, result, call.target, call.may_enter_stock_code);
        if let Dispatch::CachedInterface { .. } = call.dispatch {
            keep_alive(b, &args);
        }
        result
    }

    /// Notes a call of `target`, or of an unknown method, that has just been appended.
    fn note_call(
        &mut self,
        b: &Builder<'_>,
        call: Value,
        target: Option<MethodId>,
        may_enter_stock_code: bool,
    ) {
        let (block, origin) = (b.block, self.origin);
        self.call_sites.push(CallSite { call, block, origin, target, may_enter_stock_code });
    }

    /// Finds the callee's `Method*` without a thunk, where that is worth its size.
    fn method_in_place(&self, b: &mut Builder<'_>, call: &Call, args: &[Value]) -> Option<Value> {
        let own = b.argument(0, Type::Ref);
        match call.dispatch {
            Dispatch::Recursive => Some(own),
            _ if !self.in_loop || call.may_meet_failed_class => None,
            Dispatch::Direct(address) => Some(b.image_object(address)),
            Dispatch::Cache(index) => Some(cached_method(b, own, index)),
            Dispatch::Vtable(slot) => {
                let class = b.class_of(args[0]);
                Some(vtable_entry(b, class, slot))
            }
            _ => None,
        }
    }

    /// The thunk that makes the call, and the word that it takes in the place of a `Method*`.
    fn thunk_for(
        &self,
        b: &mut Builder<'_>,
        call: &Call,
        args: &[Value],
    ) -> (Thunk, Option<Value>) {
        let check = if call.may_meet_failed_class {
            CallCheck::Class
        } else if !matches!(call.dispatch, Dispatch::SuperVtable(_)) && take_null_check(b, args) {
            CallCheck::Receiver
        } else {
            CallCheck::None
        };
        let words = 1 + args.iter().map(|&arg| b[arg].ty.words()).sum::<u32>();
        let words = words.min(REGISTER_WORDS) as u8;
        match call.dispatch {
            Dispatch::Routine(routine, address) => (Thunk::Routine(routine, address), None),
            Dispatch::Shared(thunk) => (thunk, None),
            Dispatch::Image(address) => (Thunk::Boot(address, check), None),
            Dispatch::Direct(address) => (Thunk::Direct(address, check), None),
            Dispatch::Cache(index) if self.world.call_count(index) >= SITES_FOR_OWN_THUNK => {
                (Thunk::CachedAt(index, check), None)
            }
            Dispatch::Cache(index) => (Thunk::Cached(check), Some(cache_index(b, index.into()))),
            Dispatch::Vtable(slot) if check == CallCheck::None && !b.func.header.for_size => {
                (Thunk::UncheckedVirtual(slot), None)
            }
            Dispatch::Vtable(slot) => (Thunk::Virtual(slot), None),
            Dispatch::SuperVtable(slot) => (Thunk::Super(slot), None),
            Dispatch::ImageInterface { address, position } => {
                (Thunk::BootInterface(address, position, words), None)
            }
            Dispatch::CachedInterface { index, position, likely: Some(it) } => {
                (Thunk::LikelyInterface(index, it.class, it.slot, position, words), None)
            }
            Dispatch::CachedInterface { index, position, likely: None } => {
                (Thunk::CachedInterface(position, words), Some(cache_index(b, index.into())))
            }
            Dispatch::Recursive => unreachable!("recursion is always in place"),
        }
    }

    pub(super) fn invoke_unresolved(
        &mut self,
        b: &mut Builder<'_>,
        inst: Value,
        kind: InvokeKind,
        index: u16,
    ) -> Value {
        use Entrypoint::*;
        let thunk = match kind {
            InvokeKind::Static => Thunk::Runtime(InvokeStaticTrampolineWithAccessCheck),
            InvokeKind::Direct => Thunk::Runtime(InvokeDirectTrampolineWithAccessCheck),
            InvokeKind::Virtual => Thunk::Runtime(InvokeVirtualTrampolineWithAccessCheck),
            InvokeKind::Interface => Thunk::Runtime(InvokeInterfaceTrampolineWithAccessCheck),
            InvokeKind::Super => Thunk::UnresolvedSuper,
        };
        let mut args = Args::from(b.args(inst));
        args.insert(0, b.int(index.into()));
        let result = call(b, thunk, b[inst].ty, &args);
        self.note_call(b, result, None, true);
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
