//! Answers the passes' questions from a module's declarations.

use super::{Method, Module};
use crate::{ClassId, ClassInfo, Function, Guess, MethodId, MethodInfo, Op, World};

impl World for Module {
    fn class(&self, class: ClassId) -> ClassInfo {
        self.classes[&class].info
    }

    fn method(&self, method: MethodId) -> MethodInfo {
        self.methods[&method].info
    }

    fn boot_name(&self, method: MethodId) -> Option<[&[u8]; 3]> {
        Some(self.methods[&method].name.as_ref()?.each_ref().map(|part| part.as_bytes()))
    }

    fn is_subtype(&self, class: ClassId, ancestor: ClassId) -> bool {
        class == ancestor || self.classes[&class].ancestors.binary_search(&ancestor).is_ok()
    }

    fn dispatch(&self, method: MethodId, class: ClassId) -> Option<MethodId> {
        let Method { root, is_open, .. } = self.methods[&method];
        let stated = self.dispatches.get(&(method, class)).copied();
        if stated.is_some() || is_open {
            return stated;
        }
        std::iter::successors(Some(class), |&class| self.class(class).parent)
            .find_map(|class| self.implementations.get(&(class, root)).copied())
    }

    fn guess(&self, method: MethodId) -> Option<Guess> {
        self.methods[&method].guess
    }

    fn call_count(&self, index: u16) -> u32 {
        self.call_counts.get(&index).copied().unwrap_or(0)
    }

    fn string_class(&self) -> Option<ClassId> {
        self.string_class
    }

    fn object_init(&self) -> u32 {
        self.object_init
    }

    fn build(&self, method: MethodId, function: &mut Function) -> bool {
        let Some(body) = self.methods[&method].body else { return false };
        function.clone_from(&self.functions[body]);
        // An inlined body has no frame of its own to describe.
        let Function { header, blocks, insts, .. } = function;
        header.debuggable = false;
        for block in blocks.values_mut() {
            block.insts.retain(|&inst| !matches!(insts[inst].op, Op::FrameState(_)));
        }
        true
    }
}
