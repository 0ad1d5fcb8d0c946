//! Chooses how a call finds its method. `calls.rs` then emits it.

use super::Lowering;
use crate::analysis::{Callee, ClassState};
use crate::{Function, Guess, InvokeKind, MethodId, Op, Pass, Provenance, Routine, Thunk, Value};

/// From how many call sites on a thunk for one interface method takes no more bytes than it saves.
const SITES_FOR_LIKELY_THUNK: u32 = 6;

/// How a call finds its method.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dispatch {
    /// A thunk stands in for the boot method at this address.
    Routine(Routine, u32),
    /// A thunk has a copy of the boot method's body.
    Shared(Thunk),
    /// The method is at this address in the boot image.
    Image(u32),
    /// Likewise, and the call goes straight to its code.
    Direct(u32),
    /// It is the function itself.
    Recursive,
    /// The dex cache has it at this index.
    Cache(u16),
    /// It is in this slot of the receiver's vtable.
    Vtable(u16),
    /// It is in this slot of the vtable of the caller's superclass.
    SuperVtable(u16),
    /// It implements the interface method at this address in the boot image.
    ImageInterface { address: u32, position: u8 },
    /// It implements the interface method at this index of the dex cache.
    CachedInterface { index: u16, position: u8, likely: Option<LikelyReceiver> },
}

/// The class that most receivers of an interface call are expected to have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LikelyReceiver {
    /// Its type index.
    pub class: u16,
    /// Where its vtable has the method.
    pub slot: u8,
}

/// A resolved call, and what lowering knows of it.
pub(super) struct Call {
    pub dispatch: Dispatch,
    /// The method that it surely reaches.
    pub target: Option<MethodId>,
    /// Whether the callee's class has an initialiser that may have failed.
    pub may_meet_failed_class: bool,
    /// Whether it may reach code of the stock compiler's that checks the stack.
    pub may_enter_stock_code: bool,
}

impl Lowering<'_> {
    pub(super) fn choose_dispatch(&self, func: &Function, inst: Value) -> Call {
        let (Op::Invoke(kind, index, named) | Op::Retry(kind, index, named, _)) = func[inst].op
        else {
            unreachable!("only resolved calls have a dispatch")
        };
        let world = self.world;
        let callee = Callee::of(func, world, inst);
        let target = callee.filter(|&it| self.classes.trusts_callee(it)).map(|it| it.method);
        let info = world.method(target.unwrap_or(named));
        let routine = target.and_then(|method| self.routine(func, inst, method));
        let address = info.address.filter(|_| target.is_some());
        let is_ready = kind != InvokeKind::Static
            || self.classes.has_reached(info.class, ClassState::Initialized);
        let is_direct = info.is_linkable && is_ready;
        let dispatch = match (kind, address) {
            (_, Some(address)) if let Some(routine) = routine => {
                Dispatch::Routine(routine, address)
            }
            _ if let Some(thunk) = self.shared.and_then(|it| it.thunk_for(inst)) => {
                Dispatch::Shared(thunk)
            }
            (_, Some(address)) if is_direct && self.in_loop => Dispatch::Direct(address),
            // A thunk for one method is larger than a share in the thunk for its slot.
            (InvokeKind::Virtual, Some(_)) if world.call_count(index) <= 2 => {
                Dispatch::Vtable(info.vtable_index)
            }
            (_, Some(address)) if is_direct => Dispatch::Direct(address),
            (_, Some(address)) => Dispatch::Image(address),
            _ if target.is_some() && target == func.header.method => Dispatch::Recursive,
            (InvokeKind::Static | InvokeKind::Direct, _) => Dispatch::Cache(index),
            (InvokeKind::Super, _) => Dispatch::SuperVtable(info.vtable_index),
            (InvokeKind::Interface, _) if target.is_none() => {
                let position = world.class(info.class).usual_position;
                match info.address {
                    Some(address) => Dispatch::ImageInterface { address, position },
                    None => {
                        let likely = self.likely_receiver(func, inst, named);
                        Dispatch::CachedInterface { index, position, likely }
                    }
                }
            }
            (InvokeKind::Virtual | InvokeKind::Interface, _) => Dispatch::Vtable(info.vtable_index),
        };
        let may_meet_failed_class = !is_ready && world.class(info.class).has_initializer;
        let may_enter_stock_code = info.stock_code && (target.is_none() || info.calls);
        Call { dispatch, target, may_meet_failed_class, may_enter_stock_code }
    }

    /// Yields nothing where a thunk for the one method would not pay.
    fn likely_receiver(
        &self,
        func: &Function,
        call: Value,
        named: MethodId,
    ) -> Option<LikelyReceiver> {
        let world = self.world;
        // A fallback has just seen the guess fail.
        let Op::Invoke(_, index, _) = func[call].op else { return None };
        let is_common = world.call_count(index) >= SITES_FOR_LIKELY_THUNK && !func.header.for_size;
        if !(self.hot || is_common) || !self.passes.has(Pass::Devirtualize) {
            return None;
        }
        let Guess::Classes(class, _) = world.guess(named)? else { return None };
        let (info, target) = (world.class(class), world.method(world.dispatch(named, class)?));
        let can_be_trusted = info.provenance != Provenance::Unguardable && info.address.is_none();
        let slot = u8::try_from(target.vtable_index).ok().filter(|_| can_be_trusted)?;
        Some(LikelyReceiver { class: info.index?, slot })
    }
}
