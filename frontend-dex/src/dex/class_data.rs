//! The fields and methods that a class declares.

use super::{AccessFlags, ClassDefIdx, Cursor, DexFile, FieldIdx, MethodIdx};

/// A declared field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedField {
    /// Its class, name and type.
    pub field: FieldIdx,
    /// Its flags.
    pub flags: AccessFlags,
}

/// A declared method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedMethod {
    /// Its class, name and signature.
    pub method: MethodIdx,
    /// Its flags.
    pub flags: AccessFlags,
    /// The argument for [`DexFile::code_item`]; 0 if it is abstract or native.
    pub code_offset: u32,
}

/// A class's members, which are decoded as they are visited.
#[derive(Clone, Copy, Debug)]
pub struct ClassData<'a> {
    /// The number of static fields.
    pub static_fields: u32,
    /// The number of instance fields.
    pub instance_fields: u32,
    /// The number of static and private methods and constructors.
    pub direct_methods: u32,
    /// The number of other methods.
    pub virtual_methods: u32,
    start: Cursor<'a>,
}

impl<'a> DexFile<'a> {
    /// The members of a class.
    pub fn class_data(&self, def: ClassDefIdx) -> ClassData<'a> {
        let offset = self.class_def(def).class_data_offset as usize;
        // A class without data reads as four counts of zero.
        let mut cursor = Cursor::new(if offset == 0 { &[0; 4] } else { self.bytes() }, offset);
        let mut count = || {
            let count = cursor.uleb();
            cursor.clamp(count)
        };
        ClassData {
            static_fields: count(),
            instance_fields: count(),
            direct_methods: count(),
            virtual_methods: count(),
            start: cursor,
        }
    }
}

impl<'a> ClassData<'a> {
    /// The static fields, then the instance fields.
    pub fn fields(self) -> impl ExactSizeIterator<Item = EncodedField> + use<'a> {
        let (mut cursor, mut index) = (self.start, 0u32);
        (0..self.static_fields.saturating_add(self.instance_fields)).map(move |i| {
            index = if i == self.static_fields { 0 } else { index }.wrapping_add(cursor.uleb());
            EncodedField { field: FieldIdx(index), flags: AccessFlags(cursor.uleb()) }
        })
    }

    /// The direct methods, then the virtual methods: the order of an OAT file's records.
    pub fn methods(self) -> impl ExactSizeIterator<Item = EncodedMethod> + use<'a> {
        let (mut cursor, mut index) = (self.after_fields(), 0u32);
        (0..self.direct_methods.saturating_add(self.virtual_methods)).map(move |i| {
            index = if i == self.direct_methods { 0 } else { index }.wrapping_add(cursor.uleb());
            let flags = AccessFlags(cursor.uleb());
            EncodedMethod { method: MethodIdx(index), flags, code_offset: cursor.uleb() }
        })
    }

    /// A cursor at the first method. A field has two numbers, and a method three.
    pub(crate) fn after_fields(self) -> Cursor<'a> {
        let mut cursor = self.start;
        cursor.skip_ulebs(2 * self.fields().len() as u64);
        cursor
    }

    /// The offset just past the members.
    pub(super) fn end(self) -> usize {
        let mut cursor = self.after_fields();
        cursor.skip_ulebs(3 * (u64::from(self.direct_methods) + u64::from(self.virtual_methods)));
        cursor.position
    }
}
