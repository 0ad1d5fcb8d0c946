//! Byte offsets within the runtime's structures, and the constants that their fields hold.

/// `art::Thread`
pub mod thread {
    /// Sixteen bits, non-zero when the thread should suspend.
    pub const FLAGS: i32 = 0;
    /// The biased card table, whose low byte is the dirty value.
    pub const CARD_TABLE: i32 = 8;
    /// The pending exception.
    pub const EXCEPTION: i32 = 12;
    /// The lowest address that checked frames may use.
    pub const STACK_END: i32 = 16;
    /// The frame at which a stack walk starts.
    pub const TOP_FRAME: i32 = 28;
    /// The pc within that frame.
    pub const TOP_PC: i32 = 32;
    /// The `JNIEnv*`.
    pub const JNI_ENV: i32 = 36;
    /// The thread's own address, on x86 only.
    pub const SELF: i32 = 40;
    /// The `java.lang.Thread`.
    pub const PEER: i32 = 44;
    /// What the thread writes into the lock words that it owns.
    pub const THIN_LOCK_ID: i32 = 72;
    /// The kernel's number for the thread.
    pub const TID: i32 = 76;
    /// The newest table of references on the stack.
    pub const TOP_SIRT: i32 = 116;
    /// Two entrypoints that only the Portable back end's code calls.
    pub const PORTABLE_ENTRYPOINTS: [i32; 2] = [328, 332];
    /// Usable bytes below [`STACK_END`].
    pub const STACK_RESERVE: i32 = 16 * 1024;
    /// A card covers 2 to this power bytes.
    pub const CARD_SHIFT: i32 = 7;
    /// What a dirty card holds.
    pub const CARD_DIRTY: i32 = 0x70;
    /// What the runtime reloads Thumb2's suspend counter with.
    pub const SUSPEND_INTERVAL: i32 = 1000;
}

/// `mirror::Object`
pub mod object {
    /// The class.
    pub const CLASS: i32 = 0;
    /// The lock word.
    pub const LOCK: i32 = 4;
    /// Where a subclass's fields start.
    pub const SIZE: i32 = 8;
    /// The position of the owner's id in a thin lock word.
    pub const LOCK_OWNER_SHIFT: i32 = 3;
}

/// `mirror::Array`
pub mod array {
    /// The number of elements.
    pub const LENGTH: i32 = 8;
    /// Elements of up to four bytes.
    pub const DATA: i32 = 12;
    /// Elements of eight bytes.
    pub const WIDE_DATA: i32 = 16;

    /// Element `index` of an array of references.
    pub const fn element(index: u32) -> i32 {
        DATA + 4 * index as i32
    }
}

/// `mirror::String`
pub mod string {
    /// The `char[]`.
    pub const VALUE: i32 = 8;
    /// The length.
    pub const COUNT: i32 = 12;
    /// The cached hash code, or 0.
    pub const HASH: i32 = 16;
    /// The index of the first character in the array.
    pub const OFFSET: i32 = 20;
}

/// `java.lang.AbstractStringBuilder`
pub mod string_builder {
    /// The `char[]`.
    pub const VALUE: i32 = 8;
    /// The length.
    pub const COUNT: i32 = 12;
    /// Whether a string uses the array too.
    pub const SHARED: i32 = 16;
    /// The size of an instance.
    pub const SIZE: u32 = 20;
}

/// `mirror::Class`
pub mod class {
    /// The class loader, null for a boot class.
    pub const LOADER: i32 = 8;
    /// An array class's element class, else null.
    pub const COMPONENT_TYPE: i32 = 12;
    /// The cache of the defining dex file.
    pub const DEX_CACHE: i32 = 16;
    /// Static and private methods and constructors.
    pub const DIRECT_METHODS: i32 = 20;
    /// The declared instance fields.
    pub const INSTANCE_FIELDS: i32 = 24;
    /// Every implemented interface, each followed by its methods' implementations; may be null.
    pub const IFTABLE: i32 = 28;
    /// The cached name.
    pub const NAME: i32 = 32;
    /// The declared static fields.
    pub const STATIC_FIELDS: i32 = 36;
    /// The superclass.
    pub const SUPER: i32 = 40;
    /// The declared virtual methods, then the mirandas.
    pub const VIRTUAL_METHODS: i32 = 48;
    /// The virtual method table.
    pub const VTABLE: i32 = 52;
    /// The dex access flags, and the runtime's own.
    pub const ACCESS_FLAGS: i32 = 56;
    /// The size of the class object.
    pub const CLASS_SIZE: i32 = 60;
    /// The [`TID`](super::thread::TID) of the thread that began to initialise the class.
    pub const INITIALIZING_THREAD: i32 = 64;
    /// The index of the definition in its dex file.
    pub const CLASS_DEF_INDEX: i32 = 68;
    /// The index of the type in its dex file.
    pub const TYPE_INDEX: i32 = 72;
    /// The size of an instance.
    pub const OBJECT_SIZE: i32 = 84;
    /// Non-zero for a primitive class.
    pub const PRIMITIVE_TYPE: i32 = 88;
    /// A [`ClassStatus`](crate::ClassStatus).
    pub const STATUS: i32 = 100;
    /// The status of a class whose initialiser is running.
    pub const STATUS_INITIALIZING: i32 = 8;
    /// The first static field.
    pub const STATICS: i32 = 104;
    /// The access flag of an interface.
    pub const ACC_INTERFACE: i32 = 0x200;
    /// The access flag of a class whose instances need finalizing.
    pub const ACC_FINALIZABLE: i32 = i32::MIN;
}

/// `mirror::ArtMethod`
pub mod method {
    /// The class that declares the method.
    pub const DECLARING_CLASS: i32 = 8;
    /// Initialised classes, by type index.
    pub const STATIC_STORAGE: i32 = 12;
    /// Methods by index; the resolution method where unresolved.
    pub const RESOLVED_METHODS: i32 = 16;
    /// Classes, by type index.
    pub const RESOLVED_TYPES: i32 = 20;
    /// Strings, by index.
    pub const STRINGS: i32 = 24;
    /// The dex access flags.
    pub const ACCESS_FLAGS: i32 = 28;
    /// The offset of the bytecode in its dex file.
    pub const CODE_ITEM: i32 = 32;
    /// The saved core registers.
    pub const CORE_MASK: i32 = 36;
    /// The entry point.
    pub const CODE: i32 = 40;
    /// What the interpreter calls the method through.
    pub const INTERPRETER_ENTRY: i32 = 44;
    /// The saved floating-point registers.
    pub const FP_MASK: i32 = 48;
    /// The size of the frame.
    pub const FRAME_SIZE: i32 = 52;
    /// The native GC map.
    pub const GC_MAP: i32 = 56;
    /// The mapping table.
    pub const MAPPING_TABLE: i32 = 60;
    /// The index of the method in its dex file.
    pub const DEX_INDEX: i32 = 64;
    /// The index in the vtable, or among its class's direct or interface methods.
    pub const INDEX: i32 = 68;
    /// The C function of a native method.
    pub const NATIVE_FUNCTION: i32 = 72;
    /// The vmap table.
    pub const VMAP_TABLE: i32 = 76;
    /// The size of the object.
    pub const SIZE: i32 = 80;
    /// The access flag of a static method.
    pub const ACC_STATIC: u32 = 0x8;
    /// The access flag of a native method.
    pub const ACC_NATIVE: u32 = 0x100;
    /// The access flag of an abstract or miranda method.
    pub const ACC_ABSTRACT: u32 = 0x400;
    /// The access flag of a constructor or a class initialiser.
    pub const ACC_CONSTRUCTOR: u32 = 0x1_0000;
}

/// `mirror::DexCache`
pub mod dex_cache {
    /// Initialised classes, by type index.
    pub const STATIC_STORAGE: i32 = 12;
    /// The dex file's location.
    pub const LOCATION: i32 = 16;
    /// Fields, by index.
    pub const FIELDS: i32 = 20;
    /// Methods, by index.
    pub const METHODS: i32 = 24;
    /// Classes, by type index.
    pub const TYPES: i32 = 28;
    /// Strings, by index.
    pub const STRINGS: i32 = 32;
}

/// `ImageHeader::ImageRoot`: positions in a boot image's array of roots.
pub mod root {
    /// The method that unresolved dex cache slots hold.
    pub const RESOLUTION_METHOD: u32 = 0;
    /// The path of the image's OAT file, a string.
    pub const OAT_LOCATION: u32 = 4;
    /// The array of the boot class path's dex caches.
    pub const DEX_CACHES: u32 = 5;
}

/// `StackIndirectReferenceTable`, which roots references from a native frame.
pub mod sirt {
    /// The number of references.
    pub const COUNT: i32 = 0;
    /// The next older table.
    pub const LINK: i32 = 4;
    /// The first reference.
    pub const REFERENCES: i32 = 8;
}
