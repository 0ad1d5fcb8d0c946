//! What code in a given class may use, and so may be compiled without the runtime's checks.

use super::{Class, ClassId, Field, Method, World};
use crate::dex::{AccessFlags, FieldIdx, InvokeKind, MethodIdx, TypeIdx};

/// A call that is known to link.
#[derive(Clone, Copy, Debug)]
pub struct Call<'w> {
    /// The method that the reference resolves to, and that its dex cache slot will hold.
    pub method: &'w Method,
    /// Its vtable slot, or its place among the direct methods or those of its interface.
    pub index: u16,
    /// What runs, if that does not depend on the receiver. Only for `invoke-super` can it differ
    /// from `method`. It may be abstract.
    pub target: Option<&'w Method>,
}

/// What an instruction does with a field.
#[derive(Clone, Copy, Debug)]
pub struct FieldUse {
    /// Whether it names no object.
    pub is_static: bool,
    /// Whether it writes.
    pub is_store: bool,
}

impl FieldUse {
    /// What `iget` does.
    pub const INSTANCE_LOAD: Self = Self { is_static: false, is_store: false };
}

impl World<'_> {
    /// Whether two classes share a run-time package: its name, and their loader.
    pub(super) fn same_package(&self, a: &Class, b: &Class) -> bool {
        self.is_boot_file(a.dex) == self.is_boot_file(b.dex)
            && self.name(a)[..a.package_len] == self.name(b)[..b.package_len]
    }

    /// Whether code in `referrer` may name `class`.
    #[inline]
    pub fn can_access(&self, referrer: &Class, class: ClassId) -> bool {
        class == referrer.id
            || self
                .class(class.element())
                .is_none_or(|class| class.flags.is_public() || self.same_package(referrer, class))
    }

    /// Whether code in `referrer` may use a member of `owner` that has these flags.
    #[inline]
    pub fn can_access_member(&self, referrer: &Class, owner: ClassId, flags: AccessFlags) -> bool {
        flags.is_public()
            || owner == referrer.id
            || !flags.is_private()
                && (flags.is_protected() && self.is_subclass(referrer.id, owner)
                    || self.class(owner).is_some_and(|owner| self.same_package(referrer, owner)))
    }

    /// The class that a type in `referrer`'s file names, if it links and is accessible.
    #[inline]
    pub fn usable_type(&self, referrer: &Class, ty: TypeIdx) -> Option<ClassId> {
        let (class, flags) = self.type_resolver(referrer.dex).get(ty)?;
        (flags.is_public() || self.can_access(referrer, class)).then_some(class)
    }

    /// A public member of an inaccessible class may be reached through an accessible subclass.
    #[inline]
    fn can_use(
        &self,
        referrer: &Class,
        owner: ClassId,
        flags: AccessFlags,
        named: TypeIdx,
    ) -> bool {
        self.can_access_member(referrer, owner, flags)
            && (self.can_access(referrer, owner)
                || flags.is_public() && self.usable_type(referrer, named).is_some())
    }

    /// The field that an instruction in `referrer` may load or store directly at its offset.
    #[inline]
    pub fn usable_field(
        &self,
        referrer: &Class,
        idx: FieldIdx,
        FieldUse { is_static, is_store }: FieldUse,
    ) -> Option<Field> {
        let field = self.resolve_field(referrer.dex, idx)?;
        let named = self.dex(referrer.dex).field(idx).class;
        let usable = field.offset != 0
            && field.flags.is_static() == is_static
            && !(is_store && field.flags.is_final() && field.class != referrer.id)
            && self.can_use(referrer, field.class, field.flags, named);
        usable.then_some(field)
    }

    /// The call that an instruction in `referrer` may make without an access-check trampoline.
    pub fn usable_call(
        &self,
        referrer: &Class,
        kind: InvokeKind,
        idx: MethodIdx,
    ) -> Option<Call<'_>> {
        let resolved = self.resolve_method(referrer.dex, idx, kind)?;
        let (method, flags) = (self.method(resolved.id), resolved.flags);
        let named = self.dex(referrer.dex).method(idx).class;
        if !self.can_use(referrer, method.id.class, flags, named) {
            return None;
        }
        let named = self.resolve_type(referrer.dex, named)?;
        let named_flags = self.flags(named);
        let is_virtual = !flags.is_direct() && !named_flags.is_interface();
        let target = match kind {
            InvokeKind::Static if flags.is_static() => Some(method),
            InvokeKind::Direct if flags.is_direct() && !flags.is_static() => Some(method),
            InvokeKind::Interface if !flags.is_direct() && named_flags.is_interface() => None,
            InvokeKind::Virtual if is_virtual => {
                (flags.is_final() || self.flags(method.id.class).is_final()).then_some(method)
            }
            InvokeKind::Super if is_virtual && self.is_subclass(referrer.id, named) => {
                Some(self.method(self.class(referrer.superclass?)?.vtable_entry(resolved.index)?))
            }
            _ => return None,
        };
        Some(Call { method, index: resolved.index, target })
    }
}
