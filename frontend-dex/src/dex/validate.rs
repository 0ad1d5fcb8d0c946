//! The structural checks: after them, every index and offset that the compiler follows is in range.

use std::fmt::Display;
use std::ops::Range;

use super::bytes::records;
use super::{
    AccessFlags, ClassDefIdx, Cursor, DexFile, EncodedMethod, FieldIdx, MethodIdx, ProtoIdx,
    StaticValue, StringIdx, TypeIdx, header, names, u32_at,
};

/// Items may be shared, but visiting them all may cost no more than this many files' worth.
const MAX_SHARING: usize = 16;
/// Instructions and identifiers hold these indices in 16 bits.
const MAX_IDS: u32 = 1 << 16;

/// No call can pass more.
const MAX_PARAMETERS: usize = 255;

/// The flags that a file may set. The runtime has its own uses for the other bits.
const CLASS_FLAGS: u32 = 0xffff;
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

pub(super) fn check(dex: &DexFile<'_>) -> Checked {
    let start = u32_at(dex.bytes(), header::CLASS_DEFS + 4) as usize;
    let class_defs = start..start + 32 * dex.class_def_count() as usize;
    let mut validator = Validator { dex, class_defs, budget: MAX_SHARING * dex.bytes().len() };
    validator.counts()?;
    validator.strings()?;
    let kinds = validator.types()?;
    validator.protos(&kinds)?;
    validator.members(&kinds)?;
    dex.class_defs().try_for_each(|def| validator.class(def, &kinds))
}

struct Validator<'a> {
    dex: &'a DexFile<'a>,
    class_defs: Range<usize>,
    budget: usize,
}

impl Validator<'_> {
    fn spend(&mut self, bytes: usize, at: usize) -> Checked {
        ensure!(bytes <= self.budget, at, "items are shared more than {MAX_SHARING} times over");
        self.budget -= bytes;
        Ok(())
    }

    /// Accounts for an item, which must keep clear of what an edit rewrites.
    fn claim(&mut self, start: usize, length: usize) -> Checked {
        let Range { start: first, end } = self.class_defs;
        let clear = start >= header::SIZE && start.max(first) >= end.min(start + length);
        ensure!(
            clear || length == 0,
            start,
            "an item overlaps the header or the class definitions"
        );
        self.spend(length, start)
    }

    /// Linking hashes and compares a name at each use, a word at a time.
    fn spend_on_name(&mut self, length: usize, at: usize) -> Checked {
        self.spend(length / 8, at)
    }

    fn table_offset(&self, table: usize) -> usize {
        u32_at(self.dex.bytes(), table + 4) as usize
    }

    fn counts(&mut self) -> Checked {
        let dex = self.dex;
        for (count, at, what) in [
            (dex.type_count(), header::TYPES, "types"),
            (dex.proto_count(), header::PROTOS, "prototypes"),
            (dex.field_count(), header::FIELDS, "fields"),
            (dex.method_count(), header::METHODS, "methods"),
            (dex.class_def_count(), header::CLASS_DEFS, "classes"),
        ] {
            ensure!(count <= MAX_IDS, at, "{count} {what} are more than the limit of {MAX_IDS}");
            ensure!(self.table_offset(at).is_multiple_of(4), at, "the {what} are not aligned");
        }
        for (at, size) in [
            (header::STRINGS, 4),
            (header::TYPES, 4),
            (header::PROTOS, 12),
            (header::FIELDS, 8),
            (header::METHODS, 8),
        ] {
            self.claim(self.table_offset(at), size * u32_at(dex.bytes(), at) as usize)?;
        }
        let apart = self.class_defs.is_empty() || self.class_defs.start >= header::SIZE;
        ensure!(apart, header::CLASS_DEFS, "the class definitions overlap the header");
        let map = u32_at(dex.bytes(), header::MAP) as usize;
        ensure!(dex.sections().is_some(), header::MAP, "the map does not fit in the file");
        self.claim(map, 4)
    }

    fn strings(&mut self) -> Checked {
        let mut previous = None;
        for i in 0..self.dex.string_count() {
            let at = self.dex.string_offset(StringIdx(i));
            let text = self.dex.string(StringIdx(i));
            let mut cursor = Cursor::new(self.dex.bytes(), at);
            let units = cursor.uleb() as usize;
            ensure!(cursor.rest().get(text.len()) == Some(&0), at, "string {i} has no end");
            self.claim(at, cursor.position + text.len() + 1 - at)?;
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
        let fits = offset.is_multiple_of(4) && records::<2>(bytes, offset + 4, count).is_some();
        ensure!(fits, at, "the type list at {offset:#x} is unaligned or does not fit in the file");
        self.claim(offset, 4 + 2 * count)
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
            let count = proto.parameters.len();
            ensure!(
                count <= MAX_PARAMETERS,
                at,
                "{count} parameters are more than {MAX_PARAMETERS}"
            );
            let types = |i| {
                let proto = dex.proto(ProtoIdx(i));
                std::iter::once(proto.return_type).chain(proto.parameters.iter())
            };
            let shorty = dex.string(proto.shorty);
            let agrees = types(i).map(letter).eq(shorty.iter().copied().map(Some));
            let valid = agrees && !shorty[1..].contains(&b'V');
            ensure!(valid, at, "prototype {i} does not match its shorty {}", names::quoted(shorty));
            ensure!(i == 0 || types(i - 1).lt(types(i)), at, "prototype {i} is out of order");
            self.spend_on_name(types(i).map(|ty| dex.descriptor(ty).len()).sum(), at)?;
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
            Ok(text.len())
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
            ensure!(method.proto.0 < dex.proto_count(), at, "method {i} has no prototype");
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
        ensure!(def.flags.0 & !CLASS_FLAGS == 0, at, "{name} has unknown flags");
        self.type_list(at + 12)?;
        let parents = def.superclass.into_iter().chain(def.interfaces.iter()).all(is_class);
        ensure!(parents, at, "{name} extends or implements something that is no class");
        let source = def.source_file.is_none_or(|string| string.0 < dex.string_count());
        ensure!(source, at, "the source file of {name} is no string");

        let data = dex.class_data(index);
        let (start, end) = (def.class_data_offset as usize, data.end());
        ensure!(end <= dex.bytes().len(), at, "the members of {name} do not fit in the file");
        self.claim(start, if start == 0 { 0 } else { end - start })?;
        let mut previous = FieldIdx(0);
        for (field, i) in data.fields().zip(0..) {
            let own =
                field.field.0 < dex.field_count() && dex.field(field.field).class == def.class;
            ensure!(own, start, "{name} declares field {}, which is not its own", field.field.0);
            let sorted = i == data.static_fields || previous <= field.field;
            let listed = field.flags.is_static() == (i < data.static_fields) && sorted;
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
            let sorted = i == data.direct_methods || previous <= id;
            let listed = method.flags.is_direct() == (i < data.direct_methods) && sorted;
            ensure!(listed, start, "{} is in the wrong place", dex.java_method(id));
            previous = id;
            self.method(method, start)?;
        }

        let mut values = dex.static_values(index);
        let valid = values.by_ref().zip(0..).all(|(value, i)| match value {
            _ if i >= data.static_fields => false,
            StaticValue::String(string) => string.0 < dex.string_count(),
            StaticValue::Class(ty) => ty.0 < dex.type_count(),
            _ => true,
        });
        ensure!(valid && !values.cursor.overran(), at, "the static values of {name} are malformed");
        match def.static_values_offset as usize {
            0 => Ok(()),
            start => self.claim(start, values.cursor.position - start),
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
            item.filter(|(_, size)| at.is_multiple_of(4) && at + size <= dex.bytes().len());
        let Some((code, size)) = fitting else {
            let message = format!("the code of {name} is unaligned or does not fit in the file");
            return Err(DexError::at(at, message));
        };
        self.claim(at, size)?;
        ensure!(code.ins <= code.registers, at, "{name} has more arguments than registers");
        let debug_info = (code.debug_info_offset as usize) < dex.bytes().len();
        ensure!(debug_info, at, "the line numbers of {name} lie outside the file");
        if code.tries().len() == 0 {
            return Ok(());
        }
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

/// The number of UTF-16 units in `text`, if it is modified UTF-8 in the shortest form.
fn count_units(mut text: &[u8]) -> Option<usize> {
    if text.iter().fold(true, |plain, &byte| plain & (byte as i8 > 0)) {
        return Some(text.len());
    }
    for units in 0.. {
        text = match text {
            [] => return Some(units),
            [1..=0x7f, rest @ ..]
            | [0xc0, 0x80, rest @ ..]
            | [0xc2..=0xdf, 0x80..=0xbf, rest @ ..]
            | [0xe0, 0xa0..=0xbf, 0x80..=0xbf, rest @ ..]
            | [0xe1..=0xef, 0x80..=0xbf, 0x80..=0xbf, rest @ ..] => rest,
            _ => break,
        };
    }
    None
}

fn is_simple_name(name: &[u8]) -> bool {
    static PLAIN: [bool; 256] = {
        let (mut plain, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            plain[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'$' | b'-' | b'_');
            byte += 1;
        }
        plain
    };
    let plain = |byte: u8| PLAIN[usize::from(byte)];
    if name.iter().all(|&byte| plain(byte)) {
        return !name.is_empty();
    }
    char::decode_utf16(names::utf16(name)).all(|decoded| match decoded.map(u32::from) {
        Ok(c @ 0..0x80) => plain(c as u8),
        Ok(0x80..=0xa0 | 0x2000..=0x200f | 0x2028..=0x202f | 0xfff0..=0xffff) | Err(_) => false,
        Ok(_) => true,
    })
}

fn is_member_name(name: &[u8]) -> bool {
    match name {
        [b'<', inner @ .., b'>'] => is_simple_name(inner),
        _ => is_simple_name(name),
    }
}

fn is_descriptor(text: &[u8]) -> bool {
    let dimensions = text.iter().take_while(|&&byte| byte == b'[').count();
    dimensions <= 255
        && match &text[dimensions..] {
            b"V" => dimensions == 0,
            [letter] => b"ZBCSIJFD".contains(letter),
            [b'L', name @ .., b';'] => name.split(|&byte| byte == b'/').all(is_simple_name),
            _ => false,
        }
}
