//! Builds the runtime's objects for the classes that the frontend has linked.

use std::rc::Rc;

use art_abi::layout::{array, class, dex_cache, method, object};
use art_abi::{ClassStatus, Entrypoint};
use frontend_dex::dex::AccessFlags;
use frontend_dex::link::{self, DexId};

use super::{CORE, Class, ClassId, DexCache, Method, MethodId, Status, word_is_reference};
use crate::compiled::Code;
use crate::cpu::{NATIVE_FUNCTION, trap};
use crate::fault::{Check, Run};
use crate::heap::Lifetime;
use crate::vm::{OAT_BASE, Vm};

const OBJECT: &str = "Ljava/lang/Object;";
const ART_METHOD: &str = "Ljava/lang/reflect/ArtMethod;";
const OBJECTS: &str = "[Ljava/lang/Object;";
const ART_METHODS: &str = "[Ljava/lang/reflect/ArtMethod;";
/// The primitive types, in the order of their numbers in `Class.primitiveType`, from 1.
const PRIMITIVES: &[u8] = b"ZBCSIJFDV";

impl<'a> Vm<'a> {
    /// The class that the app means by `descriptor`, if it links.
    pub fn find_class(&mut self, descriptor: &[u8]) -> Run<Option<ClassId>> {
        let linked = self.world.find_class(self.world.current(), descriptor);
        linked.map(|linked| self.load(linked)).transpose()
    }

    pub fn core_class(&mut self, descriptor: &str) -> Run<ClassId> {
        let class = self.declare_core(descriptor)?;
        self.load(self[class].linked)
    }

    pub fn array_of(&mut self, component: ClassId) -> Run<ClassId> {
        match self[component].linked.array() {
            Some(linked) => self.load(linked),
            None => Err(self.throw("IllegalArgumentException", "too many dimensions")),
        }
    }

    /// Describing a class takes objects of other classes, `Class` among them. So classes are first
    /// declared, which gives them addresses, and then filled in, supertypes first.
    pub fn load(&mut self, linked: link::ClassId) -> Run<ClassId> {
        let class = self.declare(linked)?;
        while self.filled_classes < self.classes.len() {
            self.filled_classes += 1;
            self.fill(ClassId(self.filled_classes - 1))?;
        }
        Ok(class)
    }

    fn declare_core(&mut self, descriptor: &str) -> Run<ClassId> {
        let linked = self.world.find_class(CORE, descriptor.as_bytes());
        self.declare(
            linked.ok_or_else(|| Check::Load.fails(format!("the library lacks {descriptor}")))?,
        )
    }

    fn declare(&mut self, linked: link::ClassId) -> Run<ClassId> {
        if let Some(&class) = self.class_for.get(&linked) {
            return Ok(class);
        }
        let component = linked.component().map(|component| self.declare(component)).transpose()?;
        let defined = self.world.class(linked);
        let (finalizable, object_size, class_size) = defined
            .map_or((false, 0, class::STATICS as u32), |c| {
                (c.finalizable, c.object_size, c.class_size)
            });
        let (superclass, interfaces) = match defined.map(|c| (c.superclass, c.interfaces.to_vec()))
        {
            Some((superclass, interfaces)) => (
                superclass.map(|linked| self.declare(linked)).transpose()?,
                interfaces.into_iter().map(|linked| self.declare(linked)).collect::<Run<_>>()?,
            ),
            None if component.is_none() => (None, Vec::new()),
            None => {
                let markers = ["Ljava/lang/Cloneable;", "Ljava/io/Serializable;"];
                let superclass = self.declare_core(OBJECT)?;
                (
                    Some(superclass),
                    markers.map(|name| self.declare_core(name)).into_iter().collect::<Run<_>>()?,
                )
            }
        };
        let (id, address) = (
            ClassId(self.classes.len()),
            self.allocate_raw(class_size.into(), Lifetime::Immortal)?,
        );
        self.classes.push(Class {
            address,
            linked,
            descriptor: self.world.descriptor(linked).into(),
            definition: linked.definition(),
            flags: self.world.flags(linked),
            is_boot: self.world.is_boot(linked),
            finalizable,
            status: if linked.definition().is_some() {
                Status::Resolved
            } else {
                Status::Initialized
            },
            initializing_thread: 0,
            rejected: false,
            superclass,
            component,
            interfaces: interfaces.into_iter().map(|interface| (interface, Vec::new())).collect(),
            methods: Vec::new(),
            vtable: Vec::new(),
            object_size,
            references: Rc::default(),
            static_references: Rc::default(),
        });
        self.class_for.insert(linked, id);
        self.class_at.insert(address, id);
        self.memory.set(address, class::CLASS_SIZE, class_size);
        Ok(id)
    }

    fn fill(&mut self, id: ClassId) -> Run<()> {
        if self[id].definition.is_some() {
            self.list_references(id);
            self.load_methods(id)?;
        }
        self.link_methods(id);
        let class_class = self.declare_core("Ljava/lang/Class;")?;
        let (direct, virtuals): (Vec<_>, Vec<_>) =
            self[id].methods.iter().partition(|&&method| self[method].flags.is_direct());
        let mut iftable = Vec::new();
        for (interface, methods) in self[id].interfaces.clone() {
            iftable.extend([self[interface].address, self.method_array(&methods)?]);
        }
        let tables = [
            (class::DIRECT_METHODS, self.method_array(&direct)?),
            (class::VIRTUAL_METHODS, self.method_array(&virtuals)?),
            (class::VTABLE, self.method_array(&self[id].vtable.clone())?),
            (class::IFTABLE, if iftable.is_empty() { 0 } else { self.table(OBJECTS, &iftable)? }),
        ];
        let this = &self[id];
        let address_of = |class: Option<ClassId>| class.map_or(0, |class| self[class].address);
        let primitive = PRIMITIVES.iter().position(|&letter| *this.descriptor == [letter]);
        let finalizable = if this.finalizable { class::ACC_FINALIZABLE as u32 } else { 0 };
        let (cache, def, ty) = this.definition.map_or((0, 0xffff, 0xffff), |(dex, def)| {
            (self.caches[dex.index()].address, def.0, self.world.dex(dex).class_def_type(def).0)
        });
        let words = [
            (object::CLASS, self[class_class].address),
            (class::LOADER, if this.is_boot { 0 } else { self.class_loader }),
            (class::COMPONENT_TYPE, address_of(this.component)),
            (class::DEX_CACHE, cache),
            (class::SUPER, address_of(this.superclass)),
            (class::ACCESS_FLAGS, this.flags.0 | finalizable),
            (class::CLASS_DEF_INDEX, def),
            (class::TYPE_INDEX, ty),
            (class::OBJECT_SIZE, this.object_size),
            (class::PRIMITIVE_TYPE, primitive.map_or(0, |index| index as u32 + 1)),
            (class::STATUS, this.status as u32),
        ];
        self.set_words(self[id].address, words.into_iter().chain(tables));
        Ok(())
    }

    fn set_words(&mut self, object: u32, words: impl IntoIterator<Item = (i32, u32)>) {
        words.into_iter().for_each(|(offset, word)| self.memory.set(object, offset, word));
    }

    fn list_references(&mut self, id: ClassId) {
        let linked = self.world.class(self[id].linked).expect("the class is defined");
        let dex = self.world.dex(linked.dex);
        let offsets = |fields: &[link::Field]| {
            let references = fields
                .iter()
                .filter(|f| matches!(dex.type_letter(dex.field(f.idx).ty), b'L' | b'['));
            // Offset 0 is the object's class, which is immortal.
            Vec::from_iter(
                references.map(|field| field.offset as i32).filter(|&offset| offset != 0),
            )
        };
        let (mut own, statics) =
            (offsets(linked.instance_fields()), offsets(linked.static_fields()));
        own.extend(self[id].superclass.iter().flat_map(|&parent| self[parent].references.iter()));
        if !statics.is_empty() {
            self.add_holder(self[id].address);
        }
        (self[id].references, self[id].static_references) = (own.into(), statics.into());
    }

    fn load_methods(&mut self, id: ClassId) -> Run<()> {
        let (dex, def) = self[id].definition.expect("the class is defined");
        let damaged = |error| Check::Load.fails(error);
        let (oat, base) = match self.boot_code {
            Some(boot) if dex == CORE => (Some(boot.dex), boot.base),
            _ => (self.oat.filter(|_| dex == self.world.current()), OAT_BASE),
        };
        let oat_class = oat.map(|oat| oat.class(def.0));
        let oat_class = oat_class.transpose().map_err(damaged)?;
        if let Some(oat_class) = oat_class {
            let status = oat_class.status().ok_or_else(|| Check::Load.fails("bad class status"))?;
            self[id].rejected = status == ClassStatus::Error;
        }
        let file = *self.world.dex(dex);
        for declared in self.world.definition(dex, def).methods.clone() {
            let record =
                oat_class.map(|class| Code::load(base, &class.method(declared.id.position)?));
            let (flags, shorty) = (declared.flags, file.method_shorty(declared.idx));
            let method = Method {
                address: self.new_art_method()?,
                class: id,
                dex,
                dex_index: declared.idx,
                index: declared.index.into(),
                name: file.method_name(declared.idx),
                shorty,
                flags,
                word_is_reference: word_is_reference(shorty, flags.is_static()),
                code: file.code_item(declared.code_offset),
                // The library's native methods are called too often to go through stubs.
                compiled: record
                    .transpose()
                    .map_err(damaged)?
                    .flatten()
                    .filter(|_| !flags.is_native() || dex != CORE),
                native: None,
                interpreted: false,
                decoded: Default::default(),
                locks: Default::default(),
            };
            self.describe_method(&method, declared.code_offset);
            let method_id = MethodId(self.methods.len());
            self.method_at.insert(method.address, method_id);
            self.methods.push(method);
            self[id].methods.push(method_id);
        }
        Ok(())
    }

    fn describe_method(&mut self, this: &Method, code_offset: u32) {
        let cache = |offset| self.memory.get(self.caches[this.dex.index()].address, offset);
        let frame = this.compiled.as_ref().map(|code| code.frame).unwrap_or_default();
        let awaits_class =
            this.flags.0 & (AccessFlags::STATIC | AccessFlags::CONSTRUCTOR) == AccessFlags::STATIC;
        let code = if awaits_class {
            trap(Entrypoint::QuickResolutionTrampoline)
        } else {
            self.code_pointer(this.entry())
        };
        let words = [
            (method::DECLARING_CLASS, self[this.class].address),
            (method::STATIC_STORAGE, cache(dex_cache::STATIC_STORAGE)),
            (method::RESOLVED_METHODS, cache(dex_cache::METHODS)),
            (method::RESOLVED_TYPES, cache(dex_cache::TYPES)),
            (method::STRINGS, cache(dex_cache::STRINGS)),
            (method::ACCESS_FLAGS, this.flags.0),
            (method::CODE_ITEM, code_offset),
            (method::CODE, code),
            (method::CORE_MASK, frame.core_mask),
            (method::FP_MASK, frame.fp_mask),
            (method::FRAME_SIZE, frame.size),
            (method::DEX_INDEX, this.dex_index.0),
            (method::INDEX, this.index as u32),
        ];
        self.set_words(this.address, words);
        if this.flags.is_native() && this.dex != CORE {
            self.memory.set(this.address, method::NATIVE_FUNCTION, NATIVE_FUNCTION);
        }
    }

    /// Fills the vtable and the interfaces' tables. A miranda method is the interface's own.
    fn link_methods(&mut self, id: ClassId) {
        let Some(linked) = self.world.ancestry(self[id].linked).next() else { return };
        if linked.flags.is_interface() {
            return;
        }
        let loaded = |method: link::MethodId| {
            self[self.class_for[&method.class]].methods[method.position as usize]
        };
        let vtable = linked.vtable().map(loaded).collect();
        let implement = |&(interface, _): &(ClassId, _)| {
            let methods =
                self.world.class(self[interface].linked).map_or(&[][..], |c| c.virtual_methods());
            let target = |method| self.world.dispatch(linked.id, method).unwrap_or(method).id;
            (interface, methods.iter().map(target).map(loaded).collect())
        };
        (self[id].vtable, self[id].interfaces) =
            (vtable, self[id].interfaces.iter().map(implement).collect());
    }

    /// An immortal array of references to immortal objects.
    fn table(&mut self, descriptor: &str, elements: &[u32]) -> Run<u32> {
        let class = self.declare_core(descriptor)?;
        let table = self.new_array(class, elements.len() as i32, Lifetime::Immortal)?;
        self.set_words(table, (0..).map(array::element).zip(elements.iter().copied()));
        Ok(table)
    }

    pub fn object_table(&mut self, elements: &[u32]) -> Run<u32> {
        self.table(OBJECTS, elements)
    }

    /// As in the runtime, null stands for an empty one.
    fn method_array(&mut self, methods: &[MethodId]) -> Run<u32> {
        let addresses = Vec::from_iter(methods.iter().map(|&method| self[method].address));
        if methods.is_empty() { Ok(0) } else { self.table(ART_METHODS, &addresses) }
    }

    pub fn new_immortal(&mut self, descriptor: &str) -> Run<u32> {
        let class = self.declare_core(descriptor)?;
        self.allocate(class, self[class].object_size.into(), Lifetime::Immortal)
    }

    fn new_art_method(&mut self) -> Run<u32> {
        self.new_immortal(ART_METHOD)
    }

    /// A method that belongs to no class.
    pub fn new_runtime_method(&mut self, code: u32) -> Run<u32> {
        let address = self.new_art_method()?;
        self.set_words(address, [(method::DEX_INDEX, u32::MAX), (method::CODE, code)]);
        Ok(address)
    }

    /// Adds the empty cache of the next dex file.
    pub fn add_dex_cache(&mut self, location: &str) -> Run<()> {
        let dex = *self.world.dex(DexId(self.caches.len() as u8));
        let [types, methods, strings] =
            [dex.type_count(), dex.method_count(), dex.string_count()].map(|n| n as usize);
        let address = self.new_immortal("Ljava/lang/DexCache;")?;
        let tables = [
            (dex_cache::STATIC_STORAGE, self.table(OBJECTS, &vec![0; types])?),
            (dex_cache::METHODS, self.table(ART_METHODS, &vec![self.resolution_method; methods])?),
            (dex_cache::TYPES, self.table("[Ljava/lang/Class;", &vec![0; types])?),
            (dex_cache::STRINGS, self.table("[Ljava/lang/String;", &vec![0; strings])?),
        ];
        self.set_words(address, tables);
        self.caches.push(DexCache {
            address,
            types: vec![None; types],
            methods: vec![[None; 2]; methods],
        });
        let location = self.intern(location.encode_utf16().collect())?;
        self.memory.set(address, dex_cache::LOCATION, location);
        Ok(())
    }
}
