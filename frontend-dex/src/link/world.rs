//! The dex files and the classes that they define.

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use super::hierarchy::Descendants;
use super::search::{RUN, TypeTables};
use super::{Class, ClassId, DexId, Field, LazyTable, Method, MethodId, Resolved};
use crate::dex::{ClassDefIdx, CodeItem, DexFile, StringIdx, TypeIdx, names};

/// The boot class path and one app dex file. A boot class sees only boot classes, and hides an
/// app class of the same name.
pub struct World<'a> {
    units: Vec<Unit<'a>>,
    /// For each run of the app's types and each boot file, the types there that sort among them.
    pub(super) spans: LazyTable<Range<u32>>,
    known: [OnceLock<Option<ClassId>>; 4],
    pub(super) descendants: OnceLock<Descendants>,
    /// How many vtable and iftable entries the app's classes have taken.
    pub(super) table_entries: AtomicUsize,
}

/// A dex file and what has been found out about it.
pub(super) struct Unit<'a> {
    pub file: DexFile<'a>,
    pub types: TypeTables,
    /// The name that makes a method a finalizer.
    pub finalize: OnceLock<Option<StringIdx>>,
    pub classes: LazyTable<Box<Class>>,

    pub fields: LazyTable<Option<Field>>,
    pub methods: LazyTable<Option<Resolved>>,
    pub proto_hashes: LazyTable<u32>,
}

impl<'a> Unit<'a> {
    fn new(file: DexFile<'a>) -> Self {
        Unit {
            file,
            types: TypeTables::new(&file),
            finalize: OnceLock::new(),
            classes: LazyTable::new(file.class_def_count()),

            fields: LazyTable::new(file.field_count()),
            methods: LazyTable::new(file.method_count()),
            proto_hashes: LazyTable::new(file.proto_count()),
        }
    }
}

impl<'a> World<'a> {
    /// The most files that a boot class path may have. Any more are not searched.
    pub const MAX_BOOT_FILES: usize = ClassId::MAX_DEX_FILES - 1;

    /// A world in which nothing is loaded yet.
    pub fn new(boot: &[DexFile<'a>], app: DexFile<'a>) -> Self {
        let boot = &boot[..boot.len().min(Self::MAX_BOOT_FILES)];
        let files = boot.iter().copied().chain([app]);
        World {
            units: files.map(Unit::new).collect(),
            spans: LazyTable::new(app.type_count().div_ceil(RUN) * boot.len() as u32),
            known: Default::default(),
            descendants: OnceLock::new(),
            table_entries: AtomicUsize::new(0),
        }
    }

    /// The app's dex file.
    #[inline]
    pub fn app(&self) -> DexId {
        DexId(self.units.len() as u8 - 1)
    }

    /// The contents of a dex file.
    #[inline]
    pub fn dex(&self, dex: DexId) -> &DexFile<'a> {
        &self.unit(dex).file
    }

    #[inline]
    pub(super) fn unit(&self, dex: DexId) -> &Unit<'a> {
        &self.units[dex.index()]
    }

    /// Whether the boot class loader defines it, as it does primitives and arrays of boot classes.
    #[inline]
    pub fn is_boot(&self, class: ClassId) -> bool {
        class.element().definition().is_none_or(|(dex, _)| dex != self.app())
    }

    /// A defined class; `None` for arrays and primitives.
    #[inline]
    pub fn class(&self, class: ClassId) -> Option<&Class> {
        let (dex, def) = class.definition()?;
        Some(self.definition(dex, def))
    }

    /// The class that a definition describes, even one that is [hidden](Self::is_hidden).
    #[inline]
    pub fn definition(&self, dex: DexId, def: ClassDefIdx) -> &Class {
        match self.unit(dex).classes.get(def.index()) {
            Some(class) => class,
            None => self.load(dex, def),
        }
    }

    /// Whether the runtime never loads this definition, since the boot class path or an earlier
    /// one in its file has the same name.
    pub fn is_hidden(&self, class: &Class) -> bool {
        self.named_by(class.dex, class.ty) != Some(class.id)
    }

    /// A method.
    #[inline]
    pub fn method(&self, method: MethodId) -> &Method {
        &self.declaring_class(method).methods[method.position as usize]
    }

    /// The class that declares a method.
    #[inline]
    pub fn declaring_class(&self, method: MethodId) -> &Class {
        self.class(method.class).expect("only defined classes declare methods")
    }

    /// A method's body.
    #[inline]
    pub fn code(&self, method: &Method) -> Option<CodeItem<'a>> {
        self.dex(method.dex).code_item(method.code_offset)
    }

    /// The index that `dex` has for a class, if it mentions it.
    pub fn type_index_in(&self, dex: DexId, class: ClassId) -> Option<TypeIdx> {
        match self.class(class) {
            Some(class) if class.dex == dex => Some(class.ty),
            Some(class) => self.dex(dex).find_type(self.name(class)),
            None => self.dex(dex).find_type(&self.descriptor(class)),
        }
    }

    /// The descriptor of a defined class.
    #[inline]
    pub fn name(&self, class: &Class) -> &'a [u8] {
        self.dex(class.dex).descriptor(class.ty)
    }

    /// The descriptor of any class.
    pub fn descriptor(&self, class: ClassId) -> Vec<u8> {
        let mut descriptor = vec![b'['; class.dimensions()];
        match self.class(class.element()) {
            Some(element) => descriptor.extend(self.name(element)),
            None => descriptor.extend(class.element().primitive_letter()),
        }
        descriptor
    }

    /// A class as in `java.lang.String[]`.
    pub fn java_class(&self, class: ClassId) -> impl Display {
        fmt::from_fn(move |f| names::java_type(&self.descriptor(class)).fmt(f))
    }

    /// A method as in `void Main.main(java.lang.String[])`.
    pub fn java_method(&self, method: MethodId) -> impl Display {
        let method = self.method(method);
        self.dex(method.dex).java_method(method.idx)
    }

    #[inline]
    fn known(&self, slot: usize, descriptor: &[u8]) -> Option<ClassId> {
        *self.known[slot].get_or_init(|| self.find_class(DexId(0), descriptor))
    }

    /// `java.lang.Object`, unless the boot class path lacks it.
    #[inline]
    pub fn object_class(&self) -> Option<ClassId> {
        self.known(0, b"Ljava/lang/Object;")
    }

    /// `java.lang.String`, likewise.
    #[inline]
    pub fn string_class(&self) -> Option<ClassId> {
        self.known(1, b"Ljava/lang/String;")
    }

    /// `java.lang.Class`, likewise.
    #[inline]
    pub fn class_class(&self) -> Option<ClassId> {
        self.known(2, b"Ljava/lang/Class;")
    }

    /// `java.lang.Throwable`, likewise.
    #[inline]
    pub fn throwable_class(&self) -> Option<ClassId> {
        self.known(3, b"Ljava/lang/Throwable;")
    }
}
