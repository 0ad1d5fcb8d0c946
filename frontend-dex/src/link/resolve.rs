//! From a reference to the field or method that it names, whoever asks.

use std::cmp::Ordering;

use super::{Class, DexId, Field, Method, MethodId, World};
use crate::dex::{AccessFlags, DexFile, FieldIdx, InvokeKind, MethodIdx, TypeIdx, names};

/// The method that a reference names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resolved {
    pub id: MethodId,
    pub flags: AccessFlags,
    /// As [`Method::index`], except that a miranda method has its slot in the class named.
    pub index: u16,
}

impl From<&Method> for Resolved {
    fn from(method: &Method) -> Self {
        Resolved { id: method.id, flags: method.flags, index: method.index }
    }
}

/// The first of some `members` of a class in `home` that `order` finds equal.
fn first_equal<'m, T>(
    home: &DexFile<'_>,
    members: &'m [T],
    order: impl Fn(&T) -> Ordering,
) -> Option<&'m T> {
    if !home.is_sorted() {
        return members.iter().find(|member| order(member).is_eq());
    }
    let index = members.partition_point(|member| order(member).is_lt());
    members.get(index).filter(|member| order(member).is_eq())
}

fn order_types(a: &DexFile<'_>, x: TypeIdx, b: &DexFile<'_>, y: TypeIdx) -> Ordering {
    names::compare(a.descriptor(x), b.descriptor(y))
}

impl World<'_> {
    /// Compares by name and signature, which is the order of a class's methods.
    #[inline]
    pub(super) fn order_methods(&self, method: &Method, dex: DexId, other: MethodIdx) -> Ordering {
        let (a, b) = (self.dex(method.dex), self.dex(dex));
        let (x, y) = (a.method(method.idx), b.method(other));
        if method.dex == dex && a.is_sorted() {
            return (x.name, x.proto).cmp(&(y.name, y.proto));
        }
        names::compare(a.string(x.name), b.string(y.name)).then_with(|| {
            let (x, y) = (a.proto(x.proto), b.proto(y.proto));
            let mut pairs = [(x.return_type, y.return_type)]
                .into_iter()
                .chain(x.parameters.iter().zip(y.parameters.iter()));
            pairs
                .find_map(|(x, y)| Some(order_types(a, x, b, y)).filter(|order| order.is_ne()))
                .unwrap_or(x.parameters.len().cmp(&y.parameters.len()))
        })
    }

    /// The method that a call of this kind would find. Where the two disagree, the result is the
    /// method that makes the call an error, or `None`.
    #[inline]
    pub(crate) fn resolve_method(
        &self,
        dex: DexId,
        idx: MethodIdx,
        kind: InvokeKind,
    ) -> Option<Resolved> {
        let linked = self.linked(dex);
        let named = || self.members_of(self.resolve_type(dex, linked.file.method(idx).class)?);
        let found =
            (*linked.methods.get_or(idx.index(), || self.find_method(named()?, dex, idx))?)?;
        if matches!(kind, InvokeKind::Static | InvokeKind::Direct) && !found.flags.is_direct() {
            let class = named()?;
            if class.dex != dex || class.id != found.id.class {
                return self.find_direct(class, dex, idx);
            }
        }
        Some(found)
    }

    fn declared(&self, methods: &[Method], dex: DexId, idx: MethodIdx) -> Option<Resolved> {
        let home = self.dex(methods.first()?.dex);
        first_equal(home, methods, |method| self.order_methods(method, dex, idx))
            .map(Resolved::from)
    }

    fn find_method(&self, class: &Class, dex: DexId, idx: MethodIdx) -> Option<Resolved> {
        if class.dex == dex {
            let own = |methods| {
                first_equal(self.dex(dex), methods, |method: &Method| method.idx.cmp(&idx))
            };
            if let Some(method) =
                own(class.direct_methods()).or_else(|| own(class.virtual_methods()))
            {
                return Some(method.into());
            }
        }
        self.find_dispatched(class, dex, idx).or_else(|| self.find_direct(class, dex, idx))
    }

    fn find_direct(&self, class: &Class, dex: DexId, idx: MethodIdx) -> Option<Resolved> {
        self.ancestry(class.id).find_map(|class| self.declared(class.direct_methods(), dex, idx))
    }

    fn find_dispatched(&self, class: &Class, dex: DexId, idx: MethodIdx) -> Option<Resolved> {
        let Some(vtable) = &class.vtable else {
            let inherited = class.interfaces.iter().filter_map(|&id| self.class(id));
            let mut interfaces = [class].into_iter().chain(inherited);
            return interfaces.find_map(|class| self.declared(class.virtual_methods(), dex, idx));
        };
        // Package-private methods can give a signature several slots. The nearest class's wins.
        vtable
            .candidates(self.signature_hash(dex, idx))
            .map(|(index, id)| Resolved { index, ..self.method(id).into() })
            .filter(|found| self.order_methods(self.method(found.id), dex, idx).is_eq())
            .max_by_key(|found| self.declaring_class(found.id).depth)
    }

    /// The field that a reference names, static or not, and accessible or not.
    #[inline]
    pub fn resolve_field(&self, dex: DexId, idx: FieldIdx) -> Option<Field> {
        *self.linked(dex).fields.get_or(idx.index(), || self.find_field(dex, idx))?
    }

    fn find_field(&self, dex: DexId, idx: FieldIdx) -> Option<Field> {
        let file = self.dex(dex);
        let wanted = file.field(idx);
        let declared = |class: &Class, fields: &[Field]| {
            let home = self.dex(class.dex);
            let order = |field: &Field| match home.field(field.idx) {
                own if class.dex == dex => (own.name, own.ty).cmp(&(wanted.name, wanted.ty)),
                own => names::compare(home.string(own.name), file.string(wanted.name))
                    .then_with(|| order_types(home, own.ty, file, wanted.ty)),
            };
            first_equal(home, fields, order).copied()
        };
        self.ancestry(self.resolve_type(dex, wanted.class)?).find_map(|class| {
            let in_interfaces = || {
                let named = self.dex(class.dex).class_def(class.def).interfaces.iter();
                named
                    .filter_map(|ty| self.class(self.resolve_type(class.dex, ty)?))
                    .flat_map(|direct| [&direct.id].into_iter().chain(&direct.interfaces))
                    .filter_map(|&id| self.class(id))
                    .find_map(|interface| declared(interface, interface.static_fields()))
            };
            declared(class, class.instance_fields())
                .or_else(|| declared(class, class.static_fields()))
                .or_else(in_interfaces)
        })
    }
}
