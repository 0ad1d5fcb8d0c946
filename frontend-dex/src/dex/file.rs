//! The file and its tables of identifiers.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;

use super::bytes::{records, tail};
use super::{
    AccessFlags, ClassDefIdx, Cursor, DexError, FieldIdx, MethodIdx, ProtoIdx, StringIdx, TypeIdx,
    header, names, u16_at, u32_at, validate,
};

/// The superclass of a class that has none.
const NO_TYPE: TypeIdx = TypeIdx(0xffff);

/// A view of one dex file. Strings are modified UTF-8 without their terminator; [`names`] prints
/// them.
#[derive(Clone, Copy)]
pub struct DexFile<'a> {
    bytes: &'a [u8],
    version: u32,
    is_sorted: bool,
    strings: &'a [[u8; 4]],
    types: &'a [[u8; 4]],
    protos: &'a [[u8; 12]],
    fields: &'a [[u8; 8]],
    methods: &'a [[u8; 8]],
    class_defs: &'a [[u8; 32]],
}

/// A reference to a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldRef {
    /// The class in which the search starts.
    pub class: TypeIdx,
    /// The field's name.
    pub name: StringIdx,
    /// The field's type.
    pub ty: TypeIdx,
}

/// A reference to a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MethodRef {
    /// The class in which the search starts.
    pub class: TypeIdx,
    /// The method's name.
    pub name: StringIdx,
    /// The method's signature.
    pub proto: ProtoIdx,
}

/// A method signature.
#[derive(Clone, Copy, Debug)]
pub struct Proto<'a> {
    /// One letter for the result, then one for each parameter; `L` is any reference.
    pub shorty: StringIdx,
    /// The result's type.
    pub return_type: TypeIdx,
    /// The parameters' types, without the receiver.
    pub parameters: TypeList<'a>,
}

/// A list of types.
#[derive(Clone, Copy, Debug, Default)]
pub struct TypeList<'a>(&'a [[u8; 2]]);

impl<'a> TypeList<'a> {
    /// The number of types.
    #[inline]
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The types in order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = TypeIdx> + Clone + use<'a> {
        self.0.iter().map(|&b| TypeIdx(u16::from_le_bytes(b).into()))
    }
}

/// The definition of a class.
#[derive(Clone, Copy, Debug)]
pub struct ClassDef<'a> {
    /// The type being defined.
    pub class: TypeIdx,
    /// Its flags.
    pub flags: AccessFlags,
    /// Its superclass; only `Object` may lack one.
    pub superclass: Option<TypeIdx>,
    /// The interfaces that it names.
    pub interfaces: TypeList<'a>,
    /// The name of its source file.
    pub source_file: Option<StringIdx>,
    /// The offset of its members, or 0.
    pub class_data_offset: u32,
    /// The offset of its static fields' initial values, or 0.
    pub static_values_offset: u32,
}

#[inline]
fn entry<const N: usize>(table: &[[u8; N]], index: usize) -> &[u8; N] {
    table.get(index).unwrap_or(&[0; N])
}

/// The runtime reads a type index as 16 bits, even where the format gives it a whole word.
#[inline]
fn narrow_type(record: &[u8], at: usize) -> TypeIdx {
    TypeIdx(u16_at(record, at).into())
}

fn table<'a, const N: usize>(
    bytes: &'a [u8],
    at: usize,
    what: &str,
) -> Result<&'a [[u8; N]], DexError> {
    let (count, offset) = (u32_at(bytes, at), u32_at(bytes, at + 4));
    records(bytes, offset as usize, count as usize).ok_or_else(|| {
        DexError::at(at, format!("{count} {what} at {offset:#x} do not fit in the file"))
    })
}

impl<'a> DexFile<'a> {
    /// Opens a file and checks its structure, but not its checksum or its bytecode.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DexError> {
        let dex = Self::parse_trusted(bytes)?;
        let validate::Findings { is_sorted } = validate::check(&dex)?;
        Ok(DexFile { is_sorted, ..dex })
    }

    /// Opens a file in constant time, checking only its header. `bytes` may go on past its end.
    pub fn parse_trusted(bytes: &'a [u8]) -> Result<Self, DexError> {
        let (bytes, version) = validate::check_header(bytes)?;
        Ok(DexFile {
            bytes,
            version,
            is_sorted: true,
            strings: table(bytes, header::STRINGS, "strings")?,
            types: table(bytes, header::TYPES, "types")?,
            protos: table(bytes, header::PROTOS, "prototypes")?,
            fields: table(bytes, header::FIELDS, "fields")?,
            methods: table(bytes, header::METHODS, "methods")?,
            class_defs: table(bytes, header::CLASS_DEFS, "classes")?,
        })
    }

    /// The whole file.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The format's version, such as 35.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The checksum in the header.
    pub fn checksum(&self) -> u32 {
        header::stored_checksum(self.bytes)
    }

    /// Whether equal prototypes have one index, and the prototypes and each class's members are in
    /// the format's order, so that members can be found by binary search. Dexers write them so, but
    /// the runtime does not insist. A file that was not checked is taken to be sorted.
    #[inline]
    pub fn is_sorted(&self) -> bool {
        self.is_sorted
    }

    /// The number of strings.
    #[inline]
    pub fn string_count(&self) -> u32 {
        self.strings.len() as u32
    }

    /// The number of types.
    #[inline]
    pub fn type_count(&self) -> u32 {
        self.types.len() as u32
    }

    /// The number of prototypes.
    #[inline]
    pub fn proto_count(&self) -> u32 {
        self.protos.len() as u32
    }

    /// The number of field references.
    #[inline]
    pub fn field_count(&self) -> u32 {
        self.fields.len() as u32
    }

    /// The number of method references.
    #[inline]
    pub fn method_count(&self) -> u32 {
        self.methods.len() as u32
    }

    /// The number of class definitions.
    #[inline]
    pub fn class_def_count(&self) -> u32 {
        self.class_defs.len() as u32
    }

    #[inline]
    pub(super) fn string_offset(&self, string: StringIdx) -> usize {
        u32::from_le_bytes(*entry(self.strings, string.index())) as usize
    }

    /// A string's bytes.
    #[inline]
    pub fn string(&self, string: StringIdx) -> &'a [u8] {
        let mut cursor = Cursor::new(self.bytes, self.string_offset(string));
        // Each UTF-16 unit takes at least a byte, so for ASCII the search ends where it starts.
        let units = cursor.uleb() as usize;
        let data = cursor.rest();
        match tail(data, units).iter().position(|&byte| byte == 0) {
            Some(extra) => &data[..units + extra],
            None => &[],
        }
    }

    /// The string that describes a type.
    #[inline]
    pub fn descriptor_idx(&self, ty: TypeIdx) -> StringIdx {
        StringIdx(u32::from_le_bytes(*entry(self.types, ty.index())))
    }

    /// A type's descriptor, such as `I` or `[Ljava/lang/String;`.
    #[inline]
    pub fn descriptor(&self, ty: TypeIdx) -> &'a [u8] {
        self.string(self.descriptor_idx(ty))
    }

    /// The first letter of a type's descriptor.
    #[inline]
    pub fn type_letter(&self, ty: TypeIdx) -> u8 {
        let mut cursor = Cursor::new(self.bytes, self.string_offset(self.descriptor_idx(ty)));
        cursor.uleb();
        cursor.byte()
    }

    #[inline]
    fn type_list(&self, offset: u32) -> TypeList<'a> {
        if offset == 0 {
            return TypeList::default();
        }
        let count = u32_at(self.bytes, offset as usize) as usize;
        TypeList(records(tail(self.bytes, offset as usize), 4, count).unwrap_or_default())
    }

    /// A prototype.
    #[inline]
    pub fn proto(&self, proto: ProtoIdx) -> Proto<'a> {
        let record = entry(self.protos, proto.index());
        Proto {
            shorty: StringIdx(u32_at(record, 0)),
            return_type: narrow_type(record, 4),
            parameters: self.type_list(u32_at(record, 8)),
        }
    }

    /// A field reference.
    #[inline]
    pub fn field(&self, field: FieldIdx) -> FieldRef {
        let record = entry(self.fields, field.index());
        FieldRef {
            class: narrow_type(record, 0),
            ty: narrow_type(record, 2),
            name: StringIdx(u32_at(record, 4)),
        }
    }

    /// A method reference.
    #[inline]
    pub fn method(&self, method: MethodIdx) -> MethodRef {
        let record = entry(self.methods, method.index());
        MethodRef {
            class: narrow_type(record, 0),
            proto: ProtoIdx(u16_at(record, 2).into()),
            name: StringIdx(u32_at(record, 4)),
        }
    }

    /// A method's plain name, such as `<init>`.
    #[inline]
    pub fn method_name(&self, method: MethodIdx) -> &'a [u8] {
        self.string(self.method(method).name)
    }

    /// A method's signature.
    #[inline]
    pub fn method_proto(&self, method: MethodIdx) -> Proto<'a> {
        self.proto(self.method(method).proto)
    }

    /// One letter for a method's result, then one for each parameter; `L` is any reference.
    #[inline]
    pub fn method_shorty(&self, method: MethodIdx) -> &'a [u8] {
        self.string(self.method_proto(method).shorty)
    }

    /// The type that a class definition defines.
    #[inline]
    pub fn class_def_type(&self, def: ClassDefIdx) -> TypeIdx {
        narrow_type(entry(self.class_defs, def.index()), 0)
    }

    /// A class definition.
    #[inline]
    pub fn class_def(&self, def: ClassDefIdx) -> ClassDef<'a> {
        let record = entry(self.class_defs, def.index());
        ClassDef {
            class: self.class_def_type(def),
            flags: AccessFlags(u16_at(record, 4).into()),
            superclass: Some(narrow_type(record, 8)).filter(|&ty| ty != NO_TYPE),
            interfaces: self.type_list(u32_at(record, 12)),
            source_file: Some(StringIdx(u32_at(record, 16)))
                .filter(|name| name.0 < self.string_count()),
            class_data_offset: u32_at(record, 24),
            static_values_offset: u32_at(record, 28),
        }
    }

    /// The indices of all class definitions.
    pub fn class_defs(&self) -> impl ExactSizeIterator<Item = ClassDefIdx> + use<> {
        (0..self.class_def_count()).map(ClassDefIdx)
    }

    /// The references to fields that start their search in `class`.
    pub fn fields_of(&self, class: TypeIdx) -> impl Iterator<Item = FieldIdx> + use<> {
        members_of(self.fields, class).map(FieldIdx)
    }

    /// The references to methods that start their search in `class`.
    pub fn methods_of(&self, class: TypeIdx) -> impl Iterator<Item = MethodIdx> + use<> {
        members_of(self.methods, class).map(MethodIdx)
    }

    /// Finds a string by binary search.
    pub fn find_string(&self, text: &[u8]) -> Option<StringIdx> {
        search(0..self.string_count(), |i| names::compare(self.string(StringIdx(i)), text))
            .ok()
            .map(StringIdx)
    }

    /// Finds a type by binary search.
    pub fn find_type(&self, descriptor: &[u8]) -> Option<TypeIdx> {
        self.search_types(0..self.type_count(), descriptor).ok().map(TypeIdx)
    }

    /// The index of a type within `range`, or else where it would be.
    pub(crate) fn search_types(&self, range: Range<u32>, descriptor: &[u8]) -> Result<u32, u32> {
        search(range, |i| names::compare(self.descriptor(TypeIdx(i)), descriptor))
    }
}

/// Field and method references both start with their class, and are sorted by it.
fn members_of(table: &[[u8; 8]], class: TypeIdx) -> Range<u32> {
    let start = table.partition_point(|record| narrow_type(record, 0) < class);
    let end = table.partition_point(|record| narrow_type(record, 0) <= class);
    start as u32..end as u32
}

fn search(range: Range<u32>, compare: impl Fn(u32) -> Ordering) -> Result<u32, u32> {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low + (high - low) / 2;
        match compare(middle) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return Ok(middle),
            Ordering::Greater => high = middle,
        }
    }
    Err(low)
}

impl fmt::Debug for DexFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "dex {:03} of {} bytes", self.version, self.bytes.len())
    }
}
