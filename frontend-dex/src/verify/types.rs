//! The lattice of register types.
//!
//! Constants lie lowest, since dex does not say what they are: zero may become an int, a float or
//! null, and any other an int or a float. Integers widen towards `int`, and references towards their
//! nearest common superclass. Whatever has no common type joins to `Conflict`, which is an error only
//! if it is used. A long or double takes two registers, typed as its low and its high half.

use std::fmt::{self, Display};

use crate::dex::{DexFile, Insn, NumType, TypeIdx, ValueKind, names};
use crate::link::{Class, ClassId, TypeResolver, World};

/// The narrow types in which an integer is known to fit, as a set of bits. A type's constant includes
/// the bits of all that are wider, so the join of two is their intersection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fits(u32);

impl Fits {
    pub const INT: Fits = Fits(0);
    pub const CHAR: Fits = Fits(0b0001);
    pub const SHORT: Fits = Fits(0b0010);
    pub const BYTE: Fits = Fits(0b0110);
    pub const BOOLEAN: Fits = Fits(0b1111);

    fn within(self, other: Fits) -> bool {
        self.0 & other.0 == other.0
    }

    /// The narrowest Java type that it fits.
    fn narrowest(self) -> Fits {
        let mut types = [Fits::BOOLEAN, Fits::BYTE, Fits::SHORT, Fits::CHAR].into_iter();
        types.find(|&ty| self.within(ty)).unwrap_or(Fits::INT)
    }

    fn java_name(self) -> &'static str {
        match self.narrowest() {
            Fits::BOOLEAN => "boolean",
            Fits::BYTE => "byte",
            Fits::SHORT => "short",
            Fits::CHAR => "char",
            _ => "int",
        }
    }
}

/// A type that does not resolve: one of the file's types, less some of its array dimensions. Both
/// are packed into one word, to keep [`Ty`] small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Name(u32);

impl Name {
    const DIMENSION_BITS: u32 = 8;

    fn of(ty: TypeIdx) -> Self {
        Name(ty.0 << Self::DIMENSION_BITS)
    }

    fn ty(self) -> TypeIdx {
        TypeIdx(self.0 >> Self::DIMENSION_BITS)
    }

    fn dimensions_removed(self) -> usize {
        (self.0 % (1 << Self::DIMENSION_BITS)) as usize
    }

    fn component(self) -> Self {
        Name(self.0 + 1)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Ty {
    /// Never written.
    #[default]
    Undefined,
    /// Different things on different paths; also `void`.
    Conflict,
    Zero,
    Const(Fits),
    Int(Fits),
    Float,
    ConstLow,
    ConstHigh,
    LongLow,
    LongHigh,
    DoubleLow,
    DoubleHigh,
    Ref(ClassId),
    /// An instance of exactly this class.
    Exact(ClassId),
    Unresolved(Name),
    /// One of several references, of which some do not resolve.
    Unknown,
    /// The unconstructed result of the instruction with this index.
    Fresh(u32),
    /// A constructor's receiver, before it has called another constructor.
    FreshThis,
}

impl Ty {
    pub const INT: Ty = Ty::Int(Fits::INT);
    pub const BOOLEAN: Ty = Ty::Int(Fits::BOOLEAN);

    #[inline]
    pub fn constant(value: i32) -> Ty {
        let fits = |fits: bool, ty: Fits| if fits { ty.0 } else { 0 };
        match value {
            0 => Ty::Zero,
            1 => Ty::Const(Fits::BOOLEAN),
            _ => Ty::Const(Fits(
                fits(i8::try_from(value).is_ok(), Fits::BYTE)
                    | fits(i16::try_from(value).is_ok(), Fits::SHORT)
                    | fits(u16::try_from(value).is_ok(), Fits::CHAR),
            )),
        }
    }

    #[inline]
    pub fn number(ty: NumType) -> Ty {
        match ty {
            NumType::Int => Ty::INT,
            NumType::Long => Ty::LongLow,
            NumType::Float => Ty::Float,
            NumType::Double => Ty::DoubleLow,
        }
    }

    #[inline]
    pub fn of_class(class: ClassId) -> Ty {
        match class.primitive_letter() {
            None => Ty::Ref(class),
            Some(b'Z') => Ty::BOOLEAN,
            Some(b'B') => Ty::Int(Fits::BYTE),
            Some(b'C') => Ty::Int(Fits::CHAR),
            Some(b'S') => Ty::Int(Fits::SHORT),
            Some(b'I') => Ty::INT,
            Some(b'F') => Ty::Float,
            Some(b'J') => Ty::LongLow,
            Some(b'D') => Ty::DoubleLow,
            Some(_) => Ty::Conflict,
        }
    }

    /// Which field and array instructions handle this declared type.
    #[inline]
    pub fn value_kind(self) -> ValueKind {
        match self {
            Ty::Int(Fits::BOOLEAN) => ValueKind::Boolean,
            Ty::Int(Fits::BYTE) => ValueKind::Byte,
            Ty::Int(Fits::CHAR) => ValueKind::Char,
            Ty::Int(Fits::SHORT) => ValueKind::Short,
            Ty::Int(_) | Ty::Float => ValueKind::Single,
            Ty::LongLow | Ty::DoubleLow => ValueKind::Wide,
            _ => ValueKind::Object,
        }
    }

    /// What may be stored in a place of this declared type: any int will do for a narrow one.
    #[inline]
    pub fn widened(self) -> Ty {
        if let Ty::Int(_) = self { Ty::INT } else { self }
    }

    #[inline]
    fn fits(self) -> Option<Fits> {
        match self {
            Ty::Zero => Some(Fits::BOOLEAN),
            Ty::Const(fits) | Ty::Int(fits) => Some(fits),
            _ => None,
        }
    }

    #[inline]
    pub fn is_integral(self) -> bool {
        self.fits().is_some()
    }

    #[inline]
    pub fn is_boolean(self) -> bool {
        self.fits() == Some(Fits::BOOLEAN)
    }

    #[inline]
    pub fn is_single(self) -> bool {
        matches!(self, Ty::Zero | Ty::Const(_) | Ty::Int(_) | Ty::Float)
    }

    /// Whether it is a reference, other than the constant null.
    #[inline]
    pub fn is_reference(self) -> bool {
        use Ty::*;
        matches!(self, Ref(_) | Exact(_) | Unresolved(_) | Unknown | Fresh(_) | FreshThis)
    }

    #[inline]
    pub fn is_reference_or_null(self) -> bool {
        self.is_reference() || self == Ty::Zero
    }

    #[inline]
    pub fn is_fresh(self) -> bool {
        matches!(self, Ty::Fresh(_) | Ty::FreshThis)
    }

    /// What the next register holds, if this is the start of a wide value.
    #[inline]
    pub fn high_half(self) -> Option<Ty> {
        match self {
            Ty::ConstLow => Some(Ty::ConstHigh),
            Ty::LongLow => Some(Ty::LongHigh),
            Ty::DoubleLow => Some(Ty::DoubleHigh),
            _ => None,
        }
    }

    /// Whether a value of this type may be used as the primitive type `needed`.
    #[inline]
    pub fn is_usable_as(self, needed: Ty) -> bool {
        match needed {
            Ty::Int(range) => self.fits().is_some_and(|fits| fits.within(range)),
            Ty::Float => matches!(self, Ty::Float | Ty::Zero | Ty::Const(_)),
            _ => self == needed || self == Ty::ConstLow,
        }
    }
}

/// What gives meaning to the reference types of one method.
pub(super) struct Scope<'w> {
    pub world: &'w World<'w>,
    pub file: &'w DexFile<'w>,
    pub class: &'w Class,
    pub types: TypeResolver<'w>,
    pub insns: &'w [Insn],
}

impl Scope<'_> {
    #[inline(always)]
    pub fn declared(&self, ty: TypeIdx) -> Ty {
        match self.types.get(ty) {
            Some((class, _)) => Ty::of_class(class),
            None => Ty::Unresolved(Name::of(ty)),
        }
    }

    /// The type that an unconstructed object will have; any other is returned as it is.
    #[inline]
    pub fn constructed(&self, ty: Ty) -> Ty {
        match ty {
            Ty::FreshThis => self.this(),
            Ty::Fresh(site) => match self.insns[site as usize] {
                Insn::NewInstance { ty, .. } => match self.declared(ty) {
                    Ty::Ref(class) => Ty::Exact(class),
                    unresolved => unresolved,
                },
                _ => unreachable!("only new-instance makes fresh objects"),
            },
            _ => ty,
        }
    }

    pub fn this(&self) -> Ty {
        match self.class.error {
            None => Ty::Ref(self.class.id),
            Some(_) => Ty::Unresolved(Name::of(self.class.ty)),
        }
    }

    /// The class of a reference, unless it does not resolve.
    #[inline]
    pub fn class_of(&self, ty: Ty) -> Option<ClassId> {
        match self.constructed(ty) {
            Ty::Ref(class) | Ty::Exact(class) => Some(class),
            _ => None,
        }
    }

    pub fn is_unresolved(&self, ty: Ty) -> bool {
        ty.is_reference() && self.class_of(ty).is_none()
    }

    fn spelling(&self, name: Name) -> &[u8] {
        &self.file.descriptor(name.ty())[name.dimensions_removed()..]
    }

    /// The type of an array's elements; `None` if `ty` is not known to be an array.
    #[inline]
    pub fn component(&self, ty: Ty) -> Option<Ty> {
        match ty {
            Ty::Ref(class) | Ty::Exact(class) => class.component().map(Ty::of_class),
            Ty::Unresolved(name) => {
                // Equal descriptors must give equal names, so prefer the file's own index.
                let inner = self.file.find_type(self.spelling(name).strip_prefix(b"[")?);
                Some(Ty::Unresolved(inner.map_or(name.component(), Name::of)))
            }
            _ => None,
        }
    }

    /// Whether the reference `from` may be used as the declared type `to`. Anything passes as an
    /// interface, since calls through interfaces are checked as they run.
    #[inline]
    pub fn is_assignable(&self, from: Ty, to: Ty) -> bool {
        from == to || from == Ty::Zero || self.is_subtype(from, to)
    }

    fn is_subtype(&self, from: Ty, to: Ty) -> bool {
        let (Ty::Ref(to), world) = (to, self.world) else { return false };
        let object = world.object_class();
        if Some(to) == object || world.flags(to).is_interface() {
            return true;
        }
        match self.class_of(from) {
            Some(from) => world.is_assignable(from, to),
            None => to.is_array() && to.component() == object && self.component(from).is_some(),
        }
    }

    /// The type of a register where a path on which it is `a` meets one on which it is `b`.
    pub fn join(&self, a: Ty, b: Ty) -> Ty {
        use Ty::*;
        if let (Some(x), Some(y)) = (a.fits(), b.fits()) {
            let both = Fits(x.0 & y.0);
            let constant = !matches!((a, b), (Int(_), _) | (_, Int(_)));
            return if constant { Const(both) } else { Int(both.narrowest()) };
        }
        match (a, b) {
            (Zero | Const(_), Float) | (Float, Zero | Const(_)) => Float,
            (ConstLow, ty @ (LongLow | DoubleLow)) | (ty @ (LongLow | DoubleLow), ConstLow) => ty,
            (ConstHigh, ty @ (LongHigh | DoubleHigh))
            | (ty @ (LongHigh | DoubleHigh), ConstHigh) => ty,
            (Zero, ty) | (ty, Zero) if ty.is_reference() => ty,
            _ if a.is_reference() && b.is_reference() => self.join_references(a, b),
            _ => Conflict,
        }
    }

    fn join_references(&self, a: Ty, b: Ty) -> Ty {
        let object = self.world.object_class().map(Ty::Ref);
        if let Some(object) = object.filter(|&object| a == object || b == object) {
            return object;
        }
        match (self.class_of(a), self.class_of(b)) {
            (Some(_), Some(_)) if a.is_fresh() || b.is_fresh() => Ty::Conflict,
            (Some(a), Some(b)) => self.world.join(a, b).map_or(Ty::Unknown, Ty::Ref),
            _ => Ty::Unknown,
        }
    }

    /// A type in words, to follow "holds" or "needs".
    pub fn describe(&self, ty: Ty) -> impl Display {
        fmt::from_fn(move |f| {
            f.write_str(match ty {
                Ty::Undefined => "nothing yet",
                Ty::Conflict => {
                    "no one type (paths that meet before here disagree, or leave it unset)"
                }
                Ty::Zero => "zero or null",
                Ty::Const(fits) => return write!(f, "a constant {}", fits.java_name()),
                Ty::Int(fits) => fits.java_name(),
                Ty::Float => "float",
                Ty::ConstLow => "a 64-bit constant",
                Ty::LongLow => "long",
                Ty::DoubleLow => "double",
                Ty::ConstHigh => "the upper half of a 64-bit constant",
                Ty::LongHigh => "the upper half of a long",
                Ty::DoubleHigh => "the upper half of a double",
                Ty::Ref(class) | Ty::Exact(class) => return self.world.java_class(class).fmt(f),
                Ty::Unresolved(name) => {
                    return write!(f, "{} (unresolved)", names::java_type(self.spelling(name)));
                }
                Ty::Unknown => "one of several classes, some of them unresolved",
                Ty::Fresh(_) | Ty::FreshThis => {
                    let class = self.describe(self.constructed(ty)).to_string();
                    return write!(f, "an unconstructed {class}");
                }
            })
        })
    }
}
