//! The structural checks: after them, every index and offset that the compiler follows is in range.
//!
//! Nothing may be refused that the runtime's `dex_file_verifier.cc` accepts, other than by a stated
//! limit, since obfuscators use every gap in it. That verifier lets pass:
//!
//! - junk in the upper half of a word that holds a type index, and in a source file's index;
//! - any offset of debug info, and any prototype index in a method reference;
//! - equal prototypes, and a class's members in any order (see [`DexFile::is_sorted`]);
//! - more static values than fields, and any number of parameters and identifiers.

use std::fmt::Display;

use super::bytes::{records, tail};
use super::map::{self, ItemKind, Section};
use super::spelling::{count_units, is_descriptor, is_member_name};
use super::{
    AccessFlags, ClassDefIdx, CodeItem, Cursor, DexFile, EncodedMethod, FieldIdx, MethodIdx,
    ProtoIdx, StaticValue, StringIdx, TypeIdx, header, names, u32_at,
};

/// Items may be shared, but visiting them all may cost no more than this many files' worth.
const MAX_SHARING: u64 = 16;
/// The runtime knows a class by a 16-bit index of its definition.
const MAX_CLASSES: u32 = 1 << 16;
/// Dex has no need of more kinds of section, and each is searched for by its kind.
const MAX_SECTIONS: usize = 32;

/// The flags that a file may set. The runtime has its own uses for the other bits.
const FIELD_FLAGS: u32 = 0x50df;
const METHOD_FLAGS: u32 = 0x3_1dff;

/// A fault in the structure of a dex file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad dex file at offset {offset:#x}: {message}")]
pub struct DexError {
    /// Where the faulty item starts.
    pub offset: usize,
    /// What is wrong with it.
    pub message: String,
}

impl DexError {
    #[cold]
    pub(crate) fn at(offset: usize, message: impl Display) -> Self {
        DexError { offset, message: message.to_string() }
    }
}

type Checked<T = ()> = Result<T, DexError>;

macro_rules! ensure {
    ($condition:expr, $offset:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(DexError::at($offset, format_args!($($message)*)));
        }
    };
}

/// Returns the file, cut to its declared size, and its version.
pub(super) fn check_header(bytes: &[u8]) -> Checked<(&[u8], u32)> {
    let length = bytes.len();
    ensure!(bytes.starts_with(header::MAGIC), 0, "it does not start with \"dex\\n\"");
    ensure!(length >= header::SIZE, length, "it ends inside its header");
    let version = match &bytes[4..8] {
        &[b'0', b'3', digit @ b'5'..=b'9', 0] => 30 + u32::from(digit - b'0'),
        other => {
            let version = other[..3].escape_ascii();
            return Err(DexError::at(
                4,
                format!("version {version} is not 035 to 039; rebuild with `d8 --min-api 19`"),
            ));
        }
    };
    let endian = u32_at(bytes, header::ENDIAN_TAG);
    ensure!(endian == 0x1234_5678, header::ENDIAN_TAG, "it is not little-endian");
    let declared = u32_at(bytes, header::HEADER_SIZE) as usize;
    ensure!(declared == header::SIZE, header::HEADER_SIZE, "the header claims {declared} bytes");
    let size = u32_at(bytes, header::FILE_SIZE) as usize;
    ensure!(size >= header::SIZE, header::FILE_SIZE, "the file claims only {size} bytes");
    ensure!(size <= length, length, "it is truncated: {length} bytes of {size}");
    Ok((&bytes[..size], version))
}

/// What is worth knowing of a valid file.
pub(super) struct Findings {
    pub is_sorted: bool,
}

pub(super) fn check(dex: &DexFile<'_>) -> Checked<Findings> {
    let mut validator = Validator {
        dex,
        sections: check_map(dex)?,
        budget: MAX_SHARING * dex.bytes().len() as u64,
        is_sorted: true,
    };
    validator.tables()?;
    validator.strings()?;
    let letters = validator.types()?;
    validator.protos(&letters)?;
    validator.members(&letters)?;
    dex.class_defs().try_for_each(|def| validator.class(def, &letters))?;
    Ok(Findings { is_sorted: validator.is_sorted })
}

/// Returns the sections, which are all of different kinds and tile the file.
fn check_map(dex: &DexFile<'_>) -> Checked<Vec<Section>> {
    let Some(listed) = dex.sections().filter(|sections| sections.len() <= MAX_SECTIONS) else {
        return Err(DexError::at(header::MAP, "the map is too long, or does not fit in the file"));
    };
    let at = u32_at(dex.bytes(), header::MAP) as usize;
    let mut sections = Vec::<Section>::new();
    for section in listed {
        let ordered = !section.range.is_empty() && section.range.end <= dex.bytes().len();
        let is_new = sections.iter().all(|earlier| earlier.kind != section.kind);
        ensure!(ordered && is_new, at, "the map's sections are out of order, or repeat a kind");
        sections.push(section);
    }
    let has = |kind, start, size| {
        let found = sections.iter().find(|section| section.kind == kind);
        found.is_some_and(|section| section.range.start == start && section.range.len() >= size)
    };
    ensure!(has(ItemKind::HEADER, 0, header::SIZE), at, "the map has no room for the header");
    let size = 4 + map::ENTRY_SIZE * sections.len();
    ensure!(has(ItemKind::MAP, at, size), at, "the map has no room for itself");
    Ok(sections)
}

struct Validator<'a> {
    dex: &'a DexFile<'a>,
    sections: Vec<Section>,
    /// How many more bytes may be visited.
    budget: u64,
    is_sorted: bool,
}

impl Validator<'_> {
    fn spend(&mut self, bytes: u64, at: usize) -> Checked {
        ensure!(bytes <= self.budget, at, "items are shared more than {MAX_SHARING} times over");
        self.budget -= bytes;
        Ok(())
    }

    fn section(&self, kind: ItemKind) -> Option<&Section> {
        self.sections.iter().find(|section| section.kind == kind)
    }

    /// Accounts for an item. It must lie in the section of its kind, with which an edit moves it.
    fn claim(&mut self, kind: ItemKind, start: usize, length: usize) -> Checked {
        let inside = self.section(kind).is_some_and(|Section { range, .. }| {
            range.contains(&start) && length <= range.end - start
        });
        ensure!(inside, start, "an item lies outside the section that the map gives its kind");
        self.spend(length as u64, start)
    }

    /// Accounts for code or class data. An edit copies those item by item, so they may lie anywhere,
    /// as they do in the files that oatmill 0.1 has edited.
    fn claim_anywhere(&mut self, kind: ItemKind, start: usize, length: usize) -> Checked {
        ensure!(self.section(kind).is_some(), start, "the map has no section for this item");
        self.spend(length as u64, start)
    }

    /// Linking hashes and compares a name at each use, a word at a time.
    fn spend_on_name(&mut self, length: u64, at: usize) -> Checked {
        self.spend(length / 8, at)
    }

    fn table_offset(&self, table: usize) -> usize {
        u32_at(self.dex.bytes(), table + 4) as usize
    }

    /// The tables are known to fit in the file. Each must also start its section.
    fn tables(&mut self) -> Checked {
        let classes = self.dex.class_def_count();
        let few = classes <= MAX_CLASSES;
        ensure!(few, header::CLASS_DEFS, "{classes} classes are over the limit of {MAX_CLASSES}");
        for (at, kind, size) in [
            (header::STRINGS, ItemKind::STRING_ID, 4),
            (header::TYPES, ItemKind::TYPE_ID, 4),
            (header::PROTOS, ItemKind::PROTO_ID, 12),
            (header::FIELDS, ItemKind::FIELD_ID, 8),
            (header::METHODS, ItemKind::METHOD_ID, 8),
            (header::CLASS_DEFS, ItemKind::CLASS_DEF, 32),
        ] {
            let (count, start) = (u32_at(self.dex.bytes(), at), self.table_offset(at));
            if count == 0 {
                continue;
            }
            ensure!(start.is_multiple_of(4), at, "a table is not aligned");
            let listed = self.section(kind).map(|section| (section.count, section.range.start));
            ensure!(listed == Some((count, start)), at, "the header and the map disagree");
            self.claim(kind, start, size * count as usize)?;
        }
        Ok(())
    }

    fn strings(&mut self) -> Checked {
        let mut previous = None;
        for i in 0..self.dex.string_count() {
            let at = self.dex.string_offset(StringIdx(i));
            let text = self.dex.string(StringIdx(i));
            let mut cursor = Cursor::new(self.dex.bytes(), at);
            let units = cursor.uleb() as usize;
            ensure!(cursor.rest().get(text.len()) == Some(&0), at, "string {i} has no end");
            self.claim(ItemKind::STRING_DATA, at, cursor.position + text.len() + 1 - at)?;
            ensure!(count_units(text) == Some(units), at, "string {i} is not modified UTF-8");
            let sorted = previous.is_none_or(|previous| names::compare(previous, text).is_lt());
            ensure!(sorted, at, "string {i} is out of order");
            previous = Some(text);
        }
        Ok(())
    }

    /// Returns the first letter of each type.
    fn types(&self) -> Checked<Vec<u8>> {
        let dex = self.dex;
        let check = |i: u32| {
            let at = self.table_offset(header::TYPES) + 4 * i as usize;
            let string = dex.descriptor_idx(TypeIdx(i));
            ensure!(string.0 < dex.string_count(), at, "type {i} names no string");
            let sorted = i == 0 || dex.descriptor_idx(TypeIdx(i - 1)) < string;
            ensure!(sorted, at, "type {i} is out of order");
            let text = dex.string(string);
            ensure!(is_descriptor(text), at, "{} is no type descriptor", names::quoted(text));
            Ok(text[0])
        };
        (0..dex.type_count()).map(check).collect()
    }

    /// Checks the list whose offset is stored at `at`.
    fn type_list(&mut self, at: usize) -> Checked {
        let bytes = self.dex.bytes();
        let offset = u32_at(bytes, at) as usize;
        if offset == 0 {
            return Ok(());
        }
        let count = u32_at(bytes, offset) as usize;
        let fits =
            offset.is_multiple_of(4) && records::<2>(tail(bytes, offset), 4, count).is_some();
        ensure!(fits, at, "the type list at {offset:#x} is unaligned or does not fit in the file");
        self.claim(ItemKind::TYPE_LIST, offset, 4 + 2 * count)
    }

    fn protos(&mut self, letters: &[u8]) -> Checked {
        let dex = self.dex;
        let letter =
            |ty: TypeIdx| letters.get(ty.index()).map(|&c| if c == b'[' { b'L' } else { c });
        for i in 0..dex.proto_count() {
            let at = self.table_offset(header::PROTOS) + 12 * i as usize;
            self.type_list(at + 8)?;
            let proto = dex.proto(ProtoIdx(i));
            ensure!(proto.shorty.0 < dex.string_count(), at, "prototype {i} has no shorty");
            let types = |i| {
                let proto = dex.proto(ProtoIdx(i));
                std::iter::once(proto.return_type).chain(proto.parameters.iter())
            };
            let shorty = dex.string(proto.shorty);
            let agrees = types(i).map(letter).eq(shorty.iter().copied().map(Some));
            let valid = agrees && !shorty[1..].contains(&b'V');
            ensure!(valid, at, "prototype {i} does not match its shorty {}", names::quoted(shorty));
            self.is_sorted &= i == 0 || types(i - 1).lt(types(i));
            self.spend_on_name(types(i).map(|ty| dex.descriptor(ty).len() as u64).sum(), at)?;
        }
        Ok(())
    }

    fn members(&mut self, letters: &[u8]) -> Checked {
        let dex = self.dex;
        let letter = |ty: TypeIdx| letters.get(ty.index()).copied();
        let mut checked = vec![false; dex.string_count() as usize];
        let mut check_name = |name: StringIdx, at| {
            ensure!(name.index() < checked.len(), at, "a member has no name");
            let text = dex.string(name);
            if !std::mem::replace(&mut checked[name.index()], true) {
                ensure!(is_member_name(text), at, "{} is no member name", names::quoted(text));
            }
            Ok(text.len() as u64)
        };
        for i in 0..dex.field_count() {
            let at = self.table_offset(header::FIELDS) + 8 * i as usize;
            let field = dex.field(FieldIdx(i));
            ensure!(letter(field.class) == Some(b'L'), at, "field {i} is in no class");
            ensure!(letter(field.ty).is_some_and(|c| c != b'V'), at, "field {i} has no type");
            self.spend_on_name(check_name(field.name, at)?, at)?;
            ensure!(i == 0 || dex.field(FieldIdx(i - 1)) < field, at, "field {i} is out of order");
        }
        for i in 0..dex.method_count() {
            let at = self.table_offset(header::METHODS) + 8 * i as usize;
            let method = dex.method(MethodIdx(i));
            let in_class = matches!(letter(method.class), Some(b'L' | b'['));
            ensure!(in_class, at, "method {i} is in no class");
            self.spend_on_name(check_name(method.name, at)?, at)?;
            let sorted = i == 0 || dex.method(MethodIdx(i - 1)) < method;
            ensure!(sorted, at, "method {i} is out of order");
        }
        Ok(())
    }

    fn class(&mut self, index: ClassDefIdx, letters: &[u8]) -> Checked {
        let dex = self.dex;
        let at = self.table_offset(header::CLASS_DEFS) + 32 * index.index();
        let def = dex.class_def(index);
        let is_class = |ty: TypeIdx| letters.get(ty.index()) == Some(&b'L');
        ensure!(is_class(def.class), at, "definition {} is of no class", index.0);
        let name = dex.java_type(def.class);
        self.type_list(at + 12)?;
        let parents = def.superclass.into_iter().chain(def.interfaces.iter()).all(is_class);
        ensure!(parents, at, "{name} extends or implements something that is no class");

        let data = dex.class_data(index);
        let (start, end) = (def.class_data_offset as usize, data.end());
        ensure!(end <= dex.bytes().len(), at, "the members of {name} do not fit in the file");
        if start != 0 {
            self.claim_anywhere(ItemKind::CLASS_DATA, start, end - start)?;
        }
        let mut previous = FieldIdx(0);
        for (field, i) in data.fields().zip(0..) {
            let own =
                field.field.0 < dex.field_count() && dex.field(field.field).class == def.class;
            ensure!(own, start, "{name} declares field {}, which is not its own", field.field.0);
            self.is_sorted &= i == data.static_fields || previous <= field.field;
            let listed = field.flags.is_static() == (i < data.static_fields);
            ensure!(listed, start, "{} is in the wrong place", dex.java_field(field.field));
            let known = field.flags.0 & !FIELD_FLAGS == 0;
            ensure!(known, start, "{} has unknown flags", dex.java_field(field.field));
            previous = field.field;
        }
        let mut previous = MethodIdx(0);
        for (method, i) in data.methods().zip(0..) {
            let id = method.method;
            let own = id.0 < dex.method_count() && dex.method(id).class == def.class;
            ensure!(own, start, "{name} declares method {}, which is not its own", id.0);
            ensure!(dex.method(id).proto.0 < dex.proto_count(), start, "a method has no prototype");
            self.is_sorted &= i == data.direct_methods || previous <= id;
            let listed = method.flags.is_direct() == (i < data.direct_methods);
            ensure!(listed, start, "{} is in the wrong place", dex.java_method(id));
            previous = id;
            self.method(method, start)?;
        }

        let mut values = dex.static_values(index);
        let valid = values.by_ref().all(|value| match value {
            StaticValue::String(string) => string.0 < dex.string_count(),
            StaticValue::Class(ty) => ty.0 < dex.type_count(),
            _ => true,
        });
        ensure!(valid && !values.cursor.overran(), at, "the static values of {name} are malformed");
        match def.static_values_offset as usize {
            0 => Ok(()),
            start => self.claim(ItemKind::ENCODED_ARRAY, start, values.cursor.position - start),
        }
    }

    fn method(&mut self, method: EncodedMethod, class_data: usize) -> Checked {
        let dex = self.dex;
        let name = dex.java_method(method.method);
        let flags = method.flags;
        ensure!(flags.0 & !METHOD_FLAGS == 0, class_data, "{name} has unknown flags");
        let locks = flags.is_synchronized() && !flags.is_native();
        ensure!(!locks, class_data, "{name} has the synchronized flag, but is not native");
        let bodiless = flags.0 & (AccessFlags::NATIVE | AccessFlags::ABSTRACT) != 0;
        let at = method.code_offset as usize;
        ensure!(bodiless || at != 0, class_data, "{name} has no code");
        ensure!(!bodiless || at == 0, class_data, "{name} is abstract or native, but has code");
        if bodiless {
            return Ok(());
        }
        let item = dex.code_item(method.code_offset).map(|code| (code, code.size()));
        let fitting =
            item.filter(|(_, size)| at.is_multiple_of(4) && *size <= dex.bytes().len() - at);
        let Some((code, size)) = fitting else {
            let message = format!("the code of {name} is unaligned or does not fit in the file");
            return Err(DexError::at(at, message));
        };
        self.claim_anywhere(ItemKind::CODE, at, size)?;
        ensure!(code.ins <= code.registers, at, "{name} has more arguments than registers");
        if code.tries().len() == 0 {
            return Ok(());
        }
        self.tries(&code, name, at)
    }

    fn tries(&self, code: &CodeItem<'_>, name: impl Display, at: usize) -> Checked {
        let dex = self.dex;
        let mut lists = Vec::new();
        for (offset, mut handlers) in code.handler_lists() {
            let valid = handlers.all(|handler| {
                handler.pc < code.unit_count() && handler.ty.is_none_or(|t| t.0 < dex.type_count())
            });
            ensure!(valid, at, "a handler of {name} has a pc or type that is out of range");
            lists.push(offset);
        }
        let mut previous_end = 0;
        for item in code.tries() {
            let placed = previous_end <= item.start && item.end <= code.unit_count();
            ensure!(placed, at, "a try range of {name} overlaps another or leaves the method");
            let handled = lists.binary_search(&item.handlers.into()).is_ok();
            ensure!(handled, at, "a try range of {name} has no handlers");
            previous_end = item.end;
        }
        Ok(())
    }
}
