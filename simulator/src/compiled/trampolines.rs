//! The entrypoints that take a managed call, and find or run its target.

use art_abi::layout::{array, method};
use frontend_dex::dex::{Insn, InvokeKind, MethodIdx};

use super::{Call, Frame, Reply};
use crate::classes::{MethodId, word_is_reference};
use crate::fault::{Check, Run};
use crate::interpreter::Words;
use crate::memory::JUNK;
use crate::vm::Vm;

impl<'a> Vm<'a> {
    fn argument(&self, call: &Call, index: usize) -> u32 {
        match index {
            0..3 => call.registers.core[index + 1],
            _ => self.memory.get(call.registers.sp, 4 + 4 * index as i32),
        }
    }

    /// Runs `work` with a call's reference arguments rooted.
    fn rooting<T>(
        &mut self,
        call: &Call,
        references: &[bool],
        work: impl FnOnce(&mut Self) -> Run<T>,
    ) -> Run<T> {
        let outer = self.handles.len();
        for index in (0..references.len()).filter(|&index| references[index]) {
            let argument = self.argument(call, index);
            if argument != 0 {
                self.class_of(argument)?;
                self.handles.push(argument);
            }
        }
        let result = self.safepoint().and_then(|()| work(self));
        self.handles.truncate(outer);
        result
    }

    pub(super) fn interpreter_bridge(&mut self, call: &Call) -> Run<Reply> {
        let method = self.method_from(call.registers.core[0])?;
        let references = self[method].word_is_reference.clone();
        let words: Words = (0..references.len()).map(|index| self.argument(call, index)).collect();
        if !self[method].flags.is_static() {
            self.check_receiver(method, words[0])?;
        }
        self.answer_suspend_request();
        let result = self.rooting(call, &references, |vm| {
            // A callee may overwrite its arguments' homes.
            let homes = call.registers.sp + 4;
            vm.memory.fill(homes..homes + 4 * words.len() as u32, JUNK);
            vm.invoke(method, &words)
        })?;
        Ok(Reply::typed(self[method].shorty[0], result))
    }

    fn check_receiver(&self, method: MethodId, receiver: u32) -> Run<()> {
        if receiver != 0 && self.is_assignable(self.class_of(receiver)?, self[method].class) {
            return Ok(());
        }
        Err(Check::Entrypoint.fails(format!("{} was called on {receiver:#x}", self.name(method))))
    }

    /// The invoke at which a frame stands.
    fn call_site(&self, frame: &Frame) -> Run<(InvokeKind, MethodIdx)> {
        match self[frame.method].instruction(frame.dex_pc) {
            Some(Insn::Invoke { kind, method, .. }) => Ok((kind, method)),
            other => Err(Check::Tables.fails(format!("an unresolved call is mapped to {other:?}"))),
        }
    }

    /// Resolves a method on the caller's behalf, and fills its slot in the dex cache.
    fn resolve_for_code(
        &mut self,
        caller: MethodId,
        index: MethodIdx,
        kind: InvokeKind,
    ) -> Run<MethodId> {
        let resolved = self.resolve_method(caller, index, kind)?;
        let cache = self.memory.get(self[caller].address, method::RESOLVED_METHODS);
        self.memory.set(cache, array::element(index.0), self[resolved].address);
        Ok(resolved)
    }

    pub(super) fn resolution_trampoline(
        &mut self,
        call: &Call,
        caller: Option<Frame<'a>>,
    ) -> Run<Reply> {
        let finish = |vm: &mut Self, method: MethodId| {
            // The real trampoline initialises the class of an instance method too. That differs from
            // the interpreter for any compiler's code, but only on a first call, so none can rely on it.
            if vm[method].flags.is_static() {
                vm.initialize(vm[method].class)?;
            }
            Ok(Reply::Jump { method, code: vm.code_pointer(vm[method].entry()) })
        };
        let [called, receiver, ..] = call.registers.core;
        if called != self.resolution_method {
            let method = self.method_from(called)?;
            let references = self[method].word_is_reference.clone();
            return self.rooting(call, &references, |vm| finish(vm, method));
        }
        let caller = self.direct_caller(call, caller)?;
        let (kind, index) = self.call_site(&caller)?;
        let shorty = self.dex_of(caller.method).method_shorty(index);
        self.rooting(call, &word_is_reference(shorty, kind == InvokeKind::Static), |vm| {
            let resolved = vm.resolve_for_code(caller.method, index, kind)?;
            // The real trampoline does not refine a super call.
            let kind = if kind == InvokeKind::Super { InvokeKind::Direct } else { kind };
            let method = vm.dispatch(caller.method, resolved, kind, receiver)?;
            finish(vm, method)
        })
    }

    pub(super) fn interface_trampoline(
        &mut self,
        call: &Call,
        caller: Option<Frame<'a>>,
    ) -> Run<Reply> {
        let [called, receiver, ..] = call.registers.core;
        let caller = self.direct_caller(call, caller)?;
        let resolved = if called == self.resolution_method {
            self.safepoint()?;
            let (_, index) = self.call_site(&caller)?;
            self.resolve_for_code(caller.method, index, InvokeKind::Interface)?
        } else {
            self.method_from(called)?
        };
        let method = self.dispatch(caller.method, resolved, InvokeKind::Interface, receiver)?;
        Ok(self.jump_to(method))
    }

    pub(super) fn checked_invoke(&mut self, call: &Call, kind: InvokeKind) -> Run<Reply> {
        let [index, receiver, ..] = call.registers.core;
        let caller = self.method_at_sp(call)?;
        self.safepoint()?;
        self.resolve_for_code(caller, MethodIdx(index), kind)?;
        let method = self.find_callee(caller, MethodIdx(index), kind, receiver)?;
        Ok(self.jump_to(method))
    }

    fn jump_to(&self, method: MethodId) -> Reply {
        Reply::Jump { method, code: self.memory.get(self[method].address, method::CODE) }
    }
}
