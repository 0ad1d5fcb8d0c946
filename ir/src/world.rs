//! What passes may ask about the program around a function, and about the processor.

use art_abi::Isa;

use crate::{ClassId, Function, MethodId, Need, Shape, Width};

/// A class, as seen from the dex file being compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassInfo {
    /// Its type index in that file, if it has one.
    pub index: Option<u16>,
    /// Its address, if the boot image holds it.
    pub address: Option<u32>,
    /// Its superclass.
    pub parent: Option<ClassId>,
    /// The class of its elements, if it is an array class.
    pub component: Option<ClassId>,
    /// The width of those elements, if it is known.
    pub element: Option<Width>,
    /// How to test for its instances.
    pub shape: Shape,
    /// For an interface, the place among a class's interfaces at which it most often stands.
    pub usual_position: u8,
    /// Whether the boot image holds it initialised.
    pub initialized: bool,
    /// Whether it declares a `<clinit>`.
    pub has_initializer: bool,
    /// Whether its instances need finalizing.
    pub finalizable: bool,
    /// How sure it is that the device will give its name this definition.
    pub provenance: Provenance,
}

impl ClassInfo {
    /// The lookup that shows the most of the class, for the price of one that it is initialised.
    pub(crate) fn guard(&self) -> Need {
        if self.provenance == Provenance::Guardable { Need::IfTrusted } else { Need::IfInitialized }
    }
}

/// Whether a class can be replaced on the device: by a hot patch earlier on the class path, say, or
/// by a parent loader's copy of the same library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// It cannot: the boot loader defines it, or the user has promised so.
    Fixed,
    /// It can, and code can tell: it and its superclasses come from this file or the boot loader.
    Guardable,
    /// It can, and code cannot tell.
    Unguardable,
}

/// A method, as seen from the dex file being compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodInfo {
    /// The class that declares it.
    pub class: ClassId,
    /// The class at which the search for it has started: `class` or a subtype.
    pub named_class: ClassId,
    /// Its address, if the boot image holds it.
    pub address: Option<u32>,
    /// Its position in the vtable, if it is virtual.
    pub vtable_index: u16,
    /// Whether another dex file defines it, so that the indices in its body mean nothing here.
    pub other_file: bool,
    /// Whether its code is the stock compiler's, which polls whenever it returns after a call.
    pub stock_code: bool,
    /// Whether a call may jump straight to its code, once its class is initialised. It must be
    /// linked into the same boot OAT file, and have no handlers: a method trace does not see such a
    /// call, and would unwind to them wrongly.
    pub is_linkable: bool,
    /// Whether no class can override it.
    pub is_final: bool,
    /// Whether it is native, or its bytecode makes calls.
    pub calls: bool,
    /// The length of its bytecode in code units; 0 if it has none.
    pub size: u32,
}

/// The methods that a virtual or interface call probably reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guess {
    /// Every class that this dex file defines has this one in its vtable.
    SameFile(MethodId),
    /// The receiver probably has one of these classes exactly, and more likely the first.
    Classes(ClassId, Option<ClassId>),
}

/// Answers questions about classes and methods. The frontend implements it.
pub trait World {
    /// Describes a class.
    fn class(&self, class: ClassId) -> ClassInfo;

    /// Describes a method.
    fn method(&self, method: MethodId) -> MethodInfo;

    /// The descriptor of a boot method's class, and the method's name and shorty.
    fn boot_name(&self, method: MethodId) -> Option<[&[u8]; 3]>;

    /// Whether every instance of `class` is an instance of `ancestor`.
    fn is_subtype(&self, class: ClassId, ancestor: ClassId) -> bool;

    /// What a virtual or interface call of `method` reaches on an instance of exactly `class`.
    fn dispatch(&self, method: MethodId, class: ClassId) -> Option<MethodId>;

    /// What a virtual or interface call of `method` probably reaches.
    fn guess(&self, method: MethodId) -> Option<Guess>;

    /// How many instructions of the dex file call the method with this index.
    fn call_count(&self, index: u16) -> u32;

    /// The bytes in an instance of a class, if that is known.
    fn instance_size(&self, _class: ClassId) -> Option<u32> {
        None
    }

    /// `java.lang.String`
    fn string_class(&self) -> Option<ClassId>;

    /// The address of `Object.<init>` in the boot image.
    fn object_init(&self) -> u32;

    /// Builds a method's body for inlining, unless it has none or does not verify.
    fn build(&self, method: MethodId, function: &mut Function) -> bool;
}

/// What lowering must know of the processor and the runtime that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// The processor, which determines the calling convention.
    pub isa: Isa,
    /// Whether an instruction divides 32-bit integers.
    pub divides: bool,
    /// Whether that instruction also yields the remainder.
    pub yields_remainder: bool,
    /// Whether instructions convert between longs and floats.
    pub converts_longs: bool,
    /// Whether a floating-point access takes no index, but can step its base to the next element.
    pub steps_pointers: bool,
    /// Whether a handler turns faults into null pointer and stack overflow exceptions.
    pub handles_faults: bool,
    /// How many bytes short of the stack's limit a check fails, so that it does so before any in the
    /// boot code that the method calls.
    pub stack_margin: u32,
    /// What the stand-ins for string builders allocate, unless the library's builders are unfamiliar.
    pub text_classes: Option<TextClasses>,
}

/// The boot image's addresses of the classes that hold text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextClasses {
    /// `String`
    pub string: u32,
    /// `char[]`
    pub chars: u32,
}
