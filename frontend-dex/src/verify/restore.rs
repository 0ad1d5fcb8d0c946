//! Finds the original form of quickened instructions, while their method is verified.
//!
//! A quickened instruction has lost its reference, and keeps only a field's offset or a method's
//! vtable slot. The class of its receiver gives those a meaning. We look for a reference in the
//! file that names that class, or else the nearest superclass, and that resolves to the same offset
//! or slot. The instruction is then checked as if it had that reference, which types its result for
//! the instructions after it. A block is visited again whenever its types widen, so the last answer
//! for an instruction holds on every path to it.
//!
//! The reference may name a subclass of the original's class, but always reaches the same member.

use super::checker::Checker;
use crate::dex::{FieldIdx, Insn, InvokeKind, MethodIdx, Reg, TypeIdx};

/// What a quickened instruction was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Original {
    pub opcode: u8,
    /// Its field or method reference.
    pub index: u16,
}

impl Checker<'_> {
    /// The instruction with this index, in its original form if that has been found.
    pub fn insn(&self, at: usize) -> Insn {
        let pc = self.pcs[at];
        match self.originals.as_ref().and_then(|originals| originals.get(&pc)) {
            Some(original) => self.code.decode_as(pc, original.opcode, original.index),
            None => self.scope.insns[at],
        }
    }

    /// Finds the original of the current instruction, if it is quickened. Gives `None` if the types
    /// so far do not tell, as when the receiver is still null on a loop's first turn.
    #[cold]
    pub fn restore_current(&mut self) -> Option<Insn> {
        let pc = self.pcs[self.at];
        if let Some(quickened) = self.code.quickened(pc) {
            let original = self.find_original(pc, quickened);
            let originals = self.originals.as_mut()?;
            originals.remove(&pc);
            originals.insert(pc, original?);
        }
        Some(self.insn(self.at))
    }

    fn find_original(&mut self, pc: u32, quickened: Insn) -> Option<Original> {
        match quickened {
            Insn::FieldGet { object: Some(object), field: FieldIdx(offset), .. }
            | Insn::FieldPut { object: Some(object), field: FieldIdx(offset), .. } => {
                let field = self.find_field(object, offset)?;
                let kind = self.scope.declared(self.scope.file.field(field).ty).value_kind();
                let opcode = self.code.unquickened_opcode(pc, Some(kind));
                Some(Original { opcode, index: field.0.try_into().ok()? })
            }
            Insn::Invoke { method: MethodIdx(slot), args, .. } => {
                let method = self.find_method(args.iter().next()?, slot)?;
                let opcode = self.code.unquickened_opcode(pc, None);
                Some(Original { opcode, index: method.0.try_into().ok()? })
            }
            _ => None,
        }
    }

    fn find_field(&mut self, object: Reg, offset: u32) -> Option<FieldIdx> {
        let (scope, types) = (self.scope, self.receiver_types(object));
        types.into_iter().flat_map(|ty| scope.file.fields_of(ty)).find(|&idx| {
            self.steps += 1;
            let field = scope.world.resolve_field(scope.class.dex, idx);
            field.is_some_and(|field| !field.flags.is_static() && field.offset == offset)
        })
    }

    fn find_method(&mut self, object: Reg, slot: u32) -> Option<MethodIdx> {
        let (scope, types) = (self.scope, self.receiver_types(object));
        types.into_iter().flat_map(|ty| scope.file.methods_of(ty)).find(|&idx| {
            self.steps += 1;
            let call = scope.world.usable_call(scope.class, InvokeKind::Virtual, idx);
            call.is_some_and(|call| u32::from(call.index) == slot)
        })
    }

    /// The file's types for the class of the reference in `object` and its superclasses, nearest
    /// first. Any reference is an `Object`, even one whose class is unknown.
    fn receiver_types(&self, object: Reg) -> Vec<TypeIdx> {
        let (world, dex) = (self.scope.world, self.scope.class.dex);
        let class = self.scope.class_of(self.get(object));
        let ancestors = class.into_iter().flat_map(|class| world.ancestry(class));
        let classes = class
            .filter(|class| class.is_array())
            .into_iter()
            .chain(ancestors.map(|ancestor| ancestor.id))
            .chain(world.object_class());
        classes.filter_map(|class| world.type_index_in(dex, class)).collect()
    }
}
