//! Loading a class: its parents first, then its members, tables and layout.

use std::fmt::{self, Display};
use std::sync::atomic::Ordering;

use art_abi::layout;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{Class, ClassId, DexId, Field, LinkError, Method, MethodId, World, fields};
use crate::dex::{ClassDef, ClassDefIdx, ProtoIdx, TypeIdx};

/// The most superclasses, and the most interfaces, that one class may have.
const MAX_ANCESTORS: usize = 1000;
/// The most interfaces, if each is counted once for every `implements` that leads to it.
const MAX_INTERFACE_VISITS: usize = 10 * MAX_ANCESTORS;
/// The most vtable and iftable entries that one file's classes may have together.
const MAX_TABLE_ENTRIES: usize = 1 << 25;

/// A dex file whose inheritance is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HierarchyError {
    /// This class inherits from itself, or from one that does.
    #[error("cyclic inheritance among the superclasses and interfaces of {0}")]
    Cycle(String),
    /// Its classes inherit more, all together, than can be held in memory.
    #[error(
        "its classes are past the limit of {MAX_TABLE_ENTRIES} inherited methods and interfaces"
    )]
    TooLarge,
}

fn parents<'a>(def: &ClassDef<'a>) -> impl Iterator<Item = TypeIdx> + use<'a> {
    def.superclass.into_iter().chain(def.interfaces.iter())
}

impl World<'_> {
    /// Loads all the current file's classes in parallel.
    ///
    /// A cycle is refused, since loading one aborts the runtime. A class that is past a limit for one
    /// class merely fails to link here, and is left to the device. Past the file's limit, which
    /// classes fail would depend on timing, so the file is refused.
    pub fn link_current(&self) -> Result<(), HierarchyError> {
        let current = self.current();
        let defs = (0..self.dex(current).class_def_count()).into_par_iter().with_min_len(64);
        let cyclic = defs
            .map(|def| self.definition(current, ClassDefIdx(def)))
            .find_first(|class| class.error == Some(LinkError::Cycle) && !self.is_hidden(class));
        if let Some(class) = cyclic {
            return Err(HierarchyError::Cycle(self.java_class(class.id).to_string()));
        }
        if self.linked(current).table_entries.load(Ordering::Relaxed) > MAX_TABLE_ENTRIES {
            return Err(HierarchyError::TooLarge);
        }
        Ok(())
    }

    /// Says why `class` does not link, as in "its parent Base is missing".
    pub fn describe_error(&self, class: &Class, error: LinkError) -> impl Display {
        use LinkError::*;
        let file = self.dex(class.dex);
        fmt::from_fn(move |f| match error {
            Missing(ty) => write!(f, "its parent {} is missing", file.java_type(ty)),
            BrokenParent(ty) => write!(f, "its parent {} does not link", file.java_type(ty)),
            Inaccessible(ty) => write!(f, "its parent {} is not accessible", file.java_type(ty)),
            CannotExtend(ty) => write!(f, "{} cannot be extended", file.java_type(ty)),
            NotAnInterface(ty) => write!(f, "{} is not an interface", file.java_type(ty)),
            NoSuperclass => f.write_str("it has no superclass"),
            OverridesFinal(id) => write!(f, "it overrides the final {}", self.java_method(id)),
            NotPublic(id) => write!(f, "an interface needs {} to be public", self.java_method(id)),
            TooManyMethods => f.write_str("it has more than 65535 virtual methods"),
            Cycle => f.write_str("its inheritance is cyclic"),
            TooLarge => f.write_str("it is past a limit on inheritance"),
        })
    }

    fn loaded(&self, class: ClassId) -> Option<&Class> {
        let (dex, def) = class.definition()?;
        self.linked(dex).classes.get(def.index()).map(|class| &**class)
    }

    /// Loads a class and every ancestor that is not loaded yet, parents first.
    ///
    /// This is a depth-first search with a stack of its own, since the input decides how deep
    /// inheritance goes. No class is entered twice, so a parent that is still not loaded when its
    /// child is built is waiting on the stack: the two are in a cycle.
    #[cold]
    pub(super) fn load(&self, dex: DexId, def: ClassDefIdx) -> &Class {
        let frame = |dex, def| (dex, def, parents(&self.dex(dex).class_def(def)));
        let mut current = frame(dex, def);
        let mut waiting = Vec::new();
        let mut entered = FxHashSet::default();
        loop {
            let (dex, def, ref mut parents) = current;
            let unloaded = parents
                .filter_map(|ty| self.named_by(dex, ty))
                .filter(|&parent| self.loaded(parent).is_none() && entered.insert(parent))
                .find_map(ClassId::definition);
            if let Some((dex, def)) = unloaded {
                waiting.push(std::mem::replace(&mut current, frame(dex, def)));
                continue;
            }
            let class = self.linked(dex).classes.get_or(def.index(), || self.build(dex, def));
            match waiting.pop() {
                Some(child) => current = child,
                None => return class.expect("the definition is in its file"),
            }
        }
    }

    fn build(&self, dex: DexId, index: ClassDefIdx) -> Box<Class> {
        let file = self.dex(dex);
        let (def, data) = (file.class_def(index), file.class_data(index));
        let id = ClassId::defined(dex, index);
        let fields = data.fields().map(|field| Field {
            class: id,
            idx: field.field,
            flags: field.flags,
            offset: 0,
        });
        let methods = data.methods().zip(0..u32::MAX).map(|(method, position)| Method {
            id: MethodId { class: id, position },
            dex,
            idx: method.method,
            flags: method.flags,
            code_offset: method.code_offset,
            index: position.checked_sub(data.direct_methods).unwrap_or(position) as u16,
            signature: if position < data.direct_methods {
                0
            } else {
                self.signature_hash(dex, method.method)
            },
        });
        let mut class = Box::new(Class {
            id,
            dex,
            def: index,
            ty: def.class,
            flags: def.flags,
            error: None,
            package_len: file
                .descriptor(def.class)
                .iter()
                .rposition(|&byte| byte == b'/')
                .unwrap_or(0),
            interface_visits: 0,
            superclass: None,
            depth: 0,
            interfaces: Box::default(),
            object_size: 0,
            class_size: 0,
            finalizable: false,
            has_final_instance_field: false,
            has_initializer: false,
            has_static_values: def.static_values_offset != 0,
            methods: methods.collect(),
            direct_count: data.direct_methods as usize,
            fields: fields.collect(),
            static_count: data.static_fields as usize,
            vtable: None,
        });
        class.has_final_instance_field = class.instance_fields().iter().any(|f| f.flags.is_final());
        class.has_initializer = class.direct_methods().iter().any(|method| {
            method.flags.is_class_initializer() || file.method_name(method.idx) == b"<clinit>"
        });
        class.error = self.link(&mut class, &def).err();
        class
    }

    /// A superclass or interface, which by now is loaded unless it is waiting for this class.
    fn parent(&self, child: &Class, ty: TypeIdx) -> Result<&Class, LinkError> {
        let id = self.named_by(child.dex, ty).ok_or(LinkError::Missing(ty))?;
        let parent = self.loaded(id).ok_or(LinkError::Cycle)?;
        match parent.error {
            Some(error @ (LinkError::Cycle | LinkError::TooLarge)) => Err(error),
            Some(_) => Err(LinkError::BrokenParent(ty)),
            None if parent.flags.is_public() || self.same_package(child, parent) => Ok(parent),
            None => Err(LinkError::Inaccessible(ty)),
        }
    }

    fn link(&self, class: &mut Class, def: &ClassDef<'_>) -> Result<(), LinkError> {
        // A cycle outranks other faults, or else the verdict would depend on where loading began.
        if parents(def).any(|ty| self.parent(class, ty).err() == Some(LinkError::Cycle)) {
            return Err(LinkError::Cycle);
        }
        let in_app = !self.is_boot_file(class.dex);
        let superclass = match def.superclass {
            None if !in_app && self.name(class) == b"Ljava/lang/Object;" => None,
            None => return Err(LinkError::NoSuperclass),
            Some(ty) => {
                let parent = self.parent(class, ty)?;
                let sealed = in_app && self.name(parent) == b"Ljava/lang/ref/Reference;";
                if parent.flags.is_final() || parent.flags.is_interface() || sealed {
                    return Err(LinkError::CannotExtend(ty));
                }
                Some(parent)
            }
        };
        let depth = superclass.map_or(0, |parent| parent.depth + 1);
        if depth as usize > MAX_ANCESTORS {
            return Err(LinkError::TooLarge);
        }
        let interfaces = self.gather_interfaces(class, def, superclass)?;
        if !class.flags.is_interface() {
            class.vtable = Some(self.build_vtable(class, superclass, &interfaces)?);
        } else if class.virtual_methods().len() > usize::from(u16::MAX) {
            return Err(LinkError::TooManyMethods);
        }

        let file = self.dex(class.dex);
        let (statics, instance) = class.fields.split_at_mut(class.static_count);
        class.class_size = fields::lay_out(file, statics, layout::class::STATICS as u32);
        class.object_size =
            fields::lay_out(file, instance, superclass.map_or(0, |s| s.object_size));
        class.finalizable = superclass.is_some_and(|s| s.finalizable) || self.has_finalizer(class);
        class.superclass = superclass.map(|parent| parent.id);
        class.depth = depth;
        class.interfaces = interfaces.into();
        Ok(())
    }

    fn gather_interfaces(
        &self,
        class: &mut Class,
        def: &ClassDef<'_>,
        superclass: Option<&Class>,
    ) -> Result<Vec<ClassId>, LinkError> {
        let mut all = superclass.map_or(Vec::new(), |parent| parent.interfaces.to_vec());
        self.take_entries(class, all.len())?;
        class.interface_visits = superclass.map_or(0, |parent| parent.interface_visits);
        for ty in def.interfaces.iter() {
            let interface = self.parent(class, ty)?;
            if !interface.flags.is_interface() {
                return Err(LinkError::NotAnInterface(ty));
            }
            self.take_entries(class, 1 + interface.interfaces.len())?;
            for id in [interface.id].iter().chain(&interface.interfaces) {
                if !all.contains(id) {
                    all.push(*id);
                }
            }
            class.interface_visits += 1 + interface.interfaces.len();
            if all.len() > MAX_ANCESTORS || class.interface_visits > MAX_INTERFACE_VISITS {
                return Err(LinkError::TooLarge);
            }
        }
        Ok(all)
    }

    /// Inherited tables can grow as the square of the input, so each file has a budget for them.
    pub(super) fn take_entries(&self, class: &Class, count: usize) -> Result<(), LinkError> {
        let taken = &self.linked(class.dex).table_entries;
        // Counting stops at the limit, so that it cannot wrap.
        let add = |before| (before <= MAX_TABLE_ENTRIES).then_some(before + count);
        if count > 0 && taken.try_update(Ordering::Relaxed, Ordering::Relaxed, add).is_err() {
            return Err(LinkError::TooLarge);
        }
        Ok(())
    }

    /// The runtime takes any method named `finalize` for a finalizer, if the file has a `()V`.
    fn has_finalizer(&self, class: &Class) -> bool {
        let linked = self.linked(class.dex);
        let has_void_prototype = || {
            (0..linked.file.proto_count()).map(|i| linked.file.proto(ProtoIdx(i))).any(|proto| {
                proto.parameters.is_empty() && linked.file.type_letter(proto.return_type) == b'V'
            })
        };
        let find = || linked.file.find_string(b"finalize").filter(|_| has_void_prototype());
        let Some(name) = *linked.finalize.get_or_init(find) else { return false };
        class.methods.iter().any(|method| linked.file.method(method.idx).name == name)
            && (!self.is_boot_file(class.dex)
                || !matches!(self.name(class), b"Ljava/lang/Object;" | b"Ljava/lang/Enum;"))
    }
}
