//! The dex files and the classes that they define.

use std::fmt::{self, Display};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use super::hierarchy::Descendants;
use super::search::TypeTables;
use super::{Class, ClassId, DexId, Field, LazyTable, Method, MethodId, Resolved};
use crate::dex::{ClassDefIdx, CodeItem, DexFile, StringIdx, TypeIdx, names};

/// The dex files of two class loaders: the boot loader's, and then the app's class path.
///
/// A name means its first definition in that order, except that boot classes see only boot classes.
/// One file at a time is the *current* one, whose code is being made. It may belong to either
/// loader, so "defined by the boot loader" and "in the current file" are separate questions. How
/// classes link does not depend on which file is current.
pub struct World<'a> {
    files: Vec<LinkedFile<'a>>,
    /// How many of `files` are the boot loader's.
    boot_count: u8,
    current: DexId,
    well_known: WellKnown,
}

/// The boot classes that the bytecode's own rules mention.
#[derive(Default)]
struct WellKnown {
    object: OnceLock<Option<ClassId>>,
    string: OnceLock<Option<ClassId>>,
    class: OnceLock<Option<ClassId>>,
    throwable: OnceLock<Option<ClassId>>,
}

/// A dex file and what has been found out about it.
pub(super) struct LinkedFile<'a> {
    pub file: DexFile<'a>,
    pub types: TypeTables,
    /// The name that makes a method a finalizer.
    pub finalize: OnceLock<Option<StringIdx>>,
    pub classes: LazyTable<Box<Class>>,
    pub fields: LazyTable<Option<Field>>,
    pub methods: LazyTable<Option<Resolved>>,
    pub proto_hashes: LazyTable<u32>,
    pub descendants: OnceLock<Descendants>,
    /// How many vtable and iftable entries its classes have taken.
    pub table_entries: AtomicUsize,
}

impl<'a> LinkedFile<'a> {
    fn new(file: DexFile<'a>, file_count: usize) -> Self {
        LinkedFile {
            file,
            types: TypeTables::new(&file, file_count),
            finalize: OnceLock::new(),
            classes: LazyTable::new(file.class_def_count()),
            fields: LazyTable::new(file.field_count()),
            methods: LazyTable::new(file.method_count()),
            proto_hashes: LazyTable::new(file.proto_count()),
            descendants: OnceLock::new(),
            table_entries: AtomicUsize::new(0),
        }
    }
}

/// More dex files than a [`DexId`] can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the boot class path and the class path have {0} dex files together; the limit is {limit}",
    limit = World::MAX_FILES
)]
pub struct TooManyFiles(pub usize);

impl<'a> World<'a> {
    /// The most files that the two loaders may have together.
    pub const MAX_FILES: usize = ClassId::MAX_DEX_FILES;

    /// A world of one app file, which is current. Boot files past the limit are not searched.
    pub fn new(boot: &[DexFile<'a>], app: DexFile<'a>) -> Self {
        let boot = &boot[..boot.len().min(Self::MAX_FILES - 1)];
        Self::with_class_path(boot, &[app]).expect("the files are within the limit")
    }

    /// A world in which nothing is loaded yet, and the last file is current.
    pub fn with_class_path(
        boot: &[DexFile<'a>],
        class_path: &[DexFile<'a>],
    ) -> Result<Self, TooManyFiles> {
        let count = boot.len() + class_path.len();
        if count > Self::MAX_FILES {
            return Err(TooManyFiles(count));
        }
        let files = boot.iter().chain(class_path);
        Ok(World {
            files: files.map(|&file| LinkedFile::new(file, count)).collect(),
            boot_count: boot.len() as u8,
            current: DexId(count.saturating_sub(1) as u8),
            well_known: WellKnown::default(),
        })
    }

    /// The file whose code is being made.
    #[inline]
    pub fn current(&self) -> DexId {
        self.current
    }

    /// Turns to another file. What has been loaded stays loaded.
    pub fn set_current(&mut self, dex: DexId) {
        assert!(dex.index() < self.files.len(), "the file is in the world");
        self.current = dex;
    }

    /// Every file, in search order.
    pub fn dex_ids(&self) -> impl ExactSizeIterator<Item = DexId> + use<> {
        (0..self.files.len() as u8).map(DexId)
    }

    /// The files that code in `from` can see, in search order.
    pub(super) fn visible_from(&self, from: DexId) -> impl Iterator<Item = DexId> + use<> {
        let count = if self.is_boot_file(from) { self.boot_count } else { self.files.len() as u8 };
        (0..count).map(DexId)
    }

    /// The contents of a dex file.
    #[inline]
    pub fn dex(&self, dex: DexId) -> &DexFile<'a> {
        &self.linked(dex).file
    }

    #[inline]
    pub(super) fn linked(&self, dex: DexId) -> &LinkedFile<'a> {
        &self.files[dex.index()]
    }

    /// Whether a file is on the boot class path.
    #[inline]
    pub fn is_boot_file(&self, dex: DexId) -> bool {
        dex.0 < self.boot_count
    }

    /// Whether the boot class loader defines it, as it does primitives and arrays of boot classes.
    #[inline]
    pub fn is_boot(&self, class: ClassId) -> bool {
        class.element().definition().is_none_or(|(dex, _)| self.is_boot_file(dex))
    }

    /// Whether the current file defines it, or the elements of its arrays.
    #[inline]
    pub fn is_in_current_file(&self, class: ClassId) -> bool {
        class.element().definition().is_some_and(|(dex, _)| dex == self.current)
    }

    /// Every definition in the current file, in order, [hidden](Self::is_hidden) ones included.
    pub fn current_classes(&self) -> impl ExactSizeIterator<Item = &Class> {
        self.dex(self.current).class_defs().map(|def| self.definition(self.current, def))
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
        match self.linked(dex).classes.get(def.index()) {
            Some(class) => class,
            None => self.load(dex, def),
        }
    }

    /// Whether the runtime never loads this definition, since an earlier one has the same name.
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
    fn boot_class(&self, slot: &OnceLock<Option<ClassId>>, descriptor: &[u8]) -> Option<ClassId> {
        *slot.get_or_init(|| self.find_class(DexId(0), descriptor))
    }

    /// `java.lang.Object`, unless the boot class path lacks it.
    #[inline]
    pub fn object_class(&self) -> Option<ClassId> {
        self.boot_class(&self.well_known.object, b"Ljava/lang/Object;")
    }

    /// `java.lang.String`, likewise.
    #[inline]
    pub fn string_class(&self) -> Option<ClassId> {
        self.boot_class(&self.well_known.string, b"Ljava/lang/String;")
    }

    /// `java.lang.Class`, likewise.
    #[inline]
    pub fn class_class(&self) -> Option<ClassId> {
        self.boot_class(&self.well_known.class, b"Ljava/lang/Class;")
    }

    /// `java.lang.Throwable`, likewise.
    #[inline]
    pub fn throwable_class(&self) -> Option<ClassId> {
        self.boot_class(&self.well_known.throwable, b"Ljava/lang/Throwable;")
    }
}
