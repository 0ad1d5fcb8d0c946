//! How classes are related.

use rustc_hash::FxHashMap;

use super::{Class, ClassId, Method, World};
use crate::dex::AccessFlags;

/// For each class its direct subclasses, and for each interface its implementors, in one file.
pub(super) type Descendants = FxHashMap<ClassId, Vec<ClassId>>;

impl World<'_> {
    /// The flags of any class. Arrays and primitives are final and abstract.
    #[inline]
    pub fn flags(&self, class: ClassId) -> AccessFlags {
        let element = self.class(class.element()).map_or(AccessFlags::PUBLIC, |c| c.flags.0);
        match class.definition() {
            Some(_) => AccessFlags(element),
            None => AccessFlags(
                element & !AccessFlags::INTERFACE | AccessFlags::FINAL | AccessFlags::ABSTRACT,
            ),
        }
    }

    /// Whether no other class is assignable to it: it is final, or an array of such a type.
    pub fn is_exact(&self, class: ClassId) -> bool {
        let flags = self.flags(class.element());
        flags.is_final() && !flags.is_interface()
    }

    /// The class whose methods it has: itself, or `Object` for an array.
    #[inline]
    pub(crate) fn members_of(&self, class: ClassId) -> Option<&Class> {
        self.class(if class.is_array() { self.object_class()? } else { class })
    }

    /// A class and then its superclasses. For an array, just `Object`.
    #[inline]
    pub fn ancestry(&self, class: ClassId) -> impl Iterator<Item = &Class> {
        std::iter::successors(self.members_of(class), |class| self.class(class.superclass?))
    }

    /// Whether `ancestor` is `class` or one of its superclasses.
    #[inline]
    pub fn is_subclass(&self, class: ClassId, ancestor: ClassId) -> bool {
        class == ancestor || self.ancestry(class).any(|class| class.id == ancestor)
    }

    /// Whether an instance of `from` is also an instance of `to`.
    pub fn is_assignable(&self, mut from: ClassId, mut to: ClassId) -> bool {
        while let (Some(a), Some(b)) = (from.component(), to.component()) {
            (from, to) = (a, b);
        }
        let Some(target) = self.class(to) else { return from == to };
        if !target.flags.is_interface() {
            return self.is_subclass(from, to);
        }
        match self.class(from) {
            Some(source) => from == to || source.interfaces.contains(&to),
            None => {
                from.is_array()
                    && self.is_boot(to)
                    && matches!(
                        self.name(target),
                        b"Ljava/lang/Cloneable;" | b"Ljava/io/Serializable;"
                    )
            }
        }
    }

    /// The nearest class to which both can be assigned. It is an interface only if one of them is.
    pub fn join(&self, mut a: ClassId, mut b: ClassId) -> Option<ClassId> {
        if self.is_assignable(b, a) {
            return Some(a);
        } else if self.is_assignable(a, b) {
            return Some(b);
        }
        let inner = |class: ClassId| class.component().filter(|c| c.primitive_letter().is_none());
        let mut dimensions = 0;
        while let (Some(x), Some(y)) = (inner(a), inner(b)) {
            (a, b, dimensions) = (x, y, dimensions + 1);
        }
        let (mut a, mut b) = (self.members_of(a)?, self.members_of(b)?);
        while a.id != b.id {
            let deeper = if a.depth > b.depth { &mut a } else { &mut b };
            *deeper = self.class(deeper.superclass?)?;
        }
        (0..dimensions).try_fold(a.id, |class, _| class.array())
    }

    /// What runs when `method`, which is virtual or an interface's, is called on an instance of
    /// exactly `receiver`. It may be abstract. `None` if `receiver` has no such method.
    pub fn dispatch<'s>(&'s self, receiver: ClassId, method: &'s Method) -> Option<&'s Method> {
        let class = self.members_of(receiver)?;
        if method.flags.is_direct() || !self.is_assignable(class.id, method.id.class) {
            None
        } else if self.flags(method.id.class).is_interface() {
            self.implementation(class, class.vtable.as_ref()?, method)
        } else {
            Some(self.method(class.vtable_entry(method.index)?))
        }
    }

    /// The current file's classes that extend a class with none of the file's own between, or that
    /// in any way implement an interface. Abstract ones are included, and other files may add more.
    pub fn descendants(&self, parent: ClassId) -> &[ClassId] {
        let index = self.linked(self.current()).descendants.get_or_init(|| {
            let mut index = Descendants::default();
            for class in self.current_classes() {
                if !class.flags.is_interface() && !self.is_hidden(class) {
                    // The chain may leave the file and come back, as between the two framework jars.
                    let in_file = self.ancestry(class.id).skip(1).find(|up| up.dex == class.dex);
                    let distant =
                        in_file.map(|up| up.id).filter(|&id| Some(id) != class.superclass);
                    for &parent in class.superclass.iter().chain(&distant).chain(&class.interfaces)
                    {
                        index.entry(parent).or_default().push(class.id);
                    }
                }
            }
            index
        });
        index.get(&parent).map_or(&[], Vec::as_slice)
    }
}
