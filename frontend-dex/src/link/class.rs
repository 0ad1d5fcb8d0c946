//! A loaded class and its members.

use std::sync::Arc;

use super::vtable::Vtable;
use super::{ClassId, DexId, MethodId};
use crate::dex::{AccessFlags, ClassDefIdx, FieldIdx, MethodIdx, TypeIdx};

/// A declared method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// Its class and its place there.
    pub id: MethodId,
    /// The dex file that defines it.
    pub dex: DexId,
    /// Its index in that file.
    pub idx: MethodIdx,
    /// Its flags.
    pub flags: AccessFlags,
    /// The offset of its code item; 0 if it is abstract or native.
    pub code_offset: u32,
    /// Its vtable slot, or its place among the direct methods or those of its interface. A slot
    /// is known only if the class links.
    pub index: u16,
    /// A hash of its name and signature, unless it is direct.
    pub(super) signature: u32,
}

/// A declared field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The class that declares it.
    pub class: ClassId,
    /// Its index in that class's dex file.
    pub idx: FieldIdx,
    /// Its flags.
    pub flags: AccessFlags,
    /// Its offset in an instance, or in the class object if it is static. It is 0, for unknown,
    /// if the runtime may swap it with a field of the same name.
    pub offset: u32,
}

/// Why the runtime could not load a class from these dex files alone. Types are in its own file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkError {
    /// This superclass or interface is not defined.
    Missing(TypeIdx),
    /// This superclass or interface does not link.
    BrokenParent(TypeIdx),
    /// This superclass or interface is in another package and not public.
    Inaccessible(TypeIdx),
    /// This superclass is final, an interface, or `Reference`.
    CannotExtend(TypeIdx),
    /// This is implemented, but is no interface.
    NotAnInterface(TypeIdx),
    /// It has no superclass.
    NoSuperclass,
    /// It overrides this final method.
    OverridesFinal(MethodId),
    /// This method implements an interface's, but is not public.
    NotPublic(MethodId),
    /// It has more than 65535 virtual methods.
    TooManyMethods,
    /// It inherits from itself, or from a class that does.
    Cycle,
    /// It is past a limit on inheritance.
    TooLarge,
}

/// A class definition. If it has an [`error`](Self::error), only what it declares is known.
#[derive(Debug)]
#[non_exhaustive]
pub struct Class {
    /// Its name in the world.
    pub id: ClassId,
    /// The dex file that defines it.
    pub dex: DexId,
    /// Its definition there.
    pub def: ClassDefIdx,
    /// Its type there.
    pub ty: TypeIdx,
    /// Its flags.
    pub flags: AccessFlags,
    /// Why it does not link.
    pub error: Option<LinkError>,
    /// Its superclass, which for an interface is `Object`.
    pub superclass: Option<ClassId>,
    /// The number of its superclasses.
    pub depth: u32,
    /// All its interfaces, inherited ones too, in the order of the runtime's iftable.
    pub interfaces: Box<[ClassId]>,
    /// The bytes in an instance, not rounded.
    pub object_size: u32,
    /// The bytes in its class object, static fields included.
    pub class_size: u32,
    /// Whether constructing an instance registers it for finalization.
    pub finalizable: bool,
    /// Whether it declares a final instance field, so that its constructors need a barrier.
    pub has_final_instance_field: bool,
    /// Whether it declares a `<clinit>`.
    pub has_initializer: bool,
    /// Whether initialising it stores constants in static fields.
    pub has_static_values: bool,
    /// Its direct and then its virtual methods.
    pub methods: Box<[Method]>,
    /// How much of its descriptor names its package.
    pub(super) package_len: usize,
    /// The interfaces that a search for a field may visit, some more than once.
    pub(super) interface_visits: usize,
    pub(super) direct_count: usize,
    pub(super) fields: Box<[Field]>,
    pub(super) static_count: usize,
    pub(super) vtable: Option<Arc<Vtable>>,
}

impl Class {
    /// Its static and private methods and constructors.
    #[inline]
    pub fn direct_methods(&self) -> &[Method] {
        &self.methods[..self.direct_count]
    }

    /// The other methods that it declares.
    #[inline]
    pub fn virtual_methods(&self) -> &[Method] {
        &self.methods[self.direct_count..]
    }

    /// The static fields that it declares, in the order of their initial values.
    #[inline]
    pub fn static_fields(&self) -> &[Field] {
        &self.fields[..self.static_count]
    }

    /// The instance fields that it declares.
    #[inline]
    pub fn instance_fields(&self) -> &[Field] {
        &self.fields[self.static_count..]
    }

    /// The method in each slot of its vtable. A miranda method appears as the interface's own.
    pub fn vtable(&self) -> impl ExactSizeIterator<Item = MethodId> {
        let length = self.vtable.as_deref().map_or(0, Vtable::len) as u16;
        (0..length).map(|index| self.vtable_entry(index).expect("it is within the table"))
    }

    /// The method in one slot of its vtable.
    pub fn vtable_entry(&self, index: u16) -> Option<MethodId> {
        self.vtable.as_ref()?.get(index)
    }

    /// Whether `new-instance` may name it.
    pub fn is_instantiable(&self) -> bool {
        !self.flags.is_interface() && !self.flags.is_abstract()
    }
}
