//! Lays out the file.

use std::collections::HashMap;

use crate::Error;
use crate::code::Body;
use crate::pool::{Pool, shorty};
use crate::syntax::*;

const HEADER_SIZE: u32 = 0x70;
const NO_INDEX: u32 = u32::MAX;

/// A buffer that takes the format's encodings.
#[derive(Default)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn extend(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn u16(&mut self, value: u32) -> &mut Self {
        self.extend(&(value as u16).to_le_bytes())
    }

    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.extend(&value.to_le_bytes())
    }

    pub fn uleb(&mut self, value: u32) -> &mut Self {
        match value >> 7 {
            0 => self.extend(&[value as u8]),
            rest => self.extend(&[value as u8 | 0x80]).uleb(rest),
        }
    }

    pub fn sleb(&mut self, value: i64) -> &mut Self {
        match value {
            -64..64 => self.extend(&[value as u8 & 0x7f]),
            _ => self.extend(&[value as u8 | 0x80]).sleb(value >> 7),
        }
    }

    pub fn align(&mut self) {
        self.0.resize(self.0.len().next_multiple_of(4), 0);
    }
}

/// The kinds of item in the data section.
#[derive(Clone, Copy)]
enum Kind {
    MapList = 0x1000,
    TypeList = 0x1001,
    ClassData = 0x2000,
    Code = 0x2001,
    StringData = 0x2002,
    DebugInfo = 0x2003,
    EncodedArray = 0x2005,
}

/// The file so far, and its map: each section's kind, item count and offset.
struct File {
    bytes: Bytes,
    map: Vec<[u32; 3]>,
}

impl File {
    /// Appends an item and returns its offset. Items of one kind must be added together.
    fn add(&mut self, kind: Kind, item: &Bytes) -> u32 {
        if matches!(kind, Kind::MapList | Kind::TypeList | Kind::Code) {
            self.bytes.align();
        }
        let offset = self.bytes.len();
        match self.map.last_mut() {
            Some([last, count, _]) if *last == kind as u32 => *count += 1,
            _ => self.map.push([kind as u32, 1, offset]),
        }
        self.bytes.extend(&item.0);
        offset
    }

    fn add_type_list(&mut self, pool: &Pool, types: &[&str]) -> u32 {
        let mut list = Bytes::default();
        list.u32(types.len() as u32);
        for ty in types {
            list.u16(pool.types.index(ty));
        }
        if types.is_empty() { 0 } else { self.add(Kind::TypeList, &list) }
    }
}

pub fn file(classes: &[Class]) -> Result<Vec<u8>, Error> {
    let pool = Pool::of(classes);
    let classes = supertypes_first(classes);
    let tables = [
        (pool.strings.items.len(), 4),
        (pool.types.items.len(), 4),
        (pool.prototypes.items.len(), 12),
        (pool.fields.items.len(), 8),
        (pool.methods.items.len(), 8),
        (classes.len(), 32),
    ];
    let (mut map, mut table_places, mut data) = (vec![[0, 1, 0]], Bytes::default(), HEADER_SIZE);
    for (kind, (count, size)) in (1..).zip(tables) {
        let count = count as u32;
        table_places.u32(count).u32(if count == 0 { 0 } else { data });
        map.extend((count > 0).then_some([kind, count, data]));
        data += count * size;
    }
    let mut file = File { bytes: Bytes(vec![0; data as usize]), map };
    let mut ids = identifiers(&mut file, &pool);
    class_definitions(&mut file, &mut ids, &pool, &classes)?;

    let map_offset = file.add(Kind::MapList, &Bytes::default());
    file.bytes.u32(file.map.len() as u32);
    for &word in file.map.as_flattened() {
        file.bytes.u32(word);
    }
    let (size, mut head) = (file.bytes.len(), Bytes::default());
    head.extend(b"dex\n035\0").extend(&[0; 24]).u32(size).u32(HEADER_SIZE).u32(0x1234_5678);
    head.u32(0).u32(0).u32(map_offset).extend(&table_places.0).u32(size - data).u32(data);
    let mut dex = file.bytes.0;
    dex[..data as usize].copy_from_slice(&head.extend(&ids.0).0);
    let signature = sha1_smol::Sha1::from(&dex[32..]).digest().bytes();
    dex[12..32].copy_from_slice(&signature);
    let checksum = adler2::adler32_slice(&dex[12..]);
    dex[8..12].copy_from_slice(&checksum.to_le_bytes());
    Ok(dex)
}

/// The order that the format demands. Classes in a cycle keep some order.
fn supertypes_first<'c, 'a>(classes: &'c [Class<'a>]) -> Vec<&'c Class<'a>> {
    type Unplaced<'c, 'a> = HashMap<&'a str, &'c Class<'a>>;
    fn place<'c, 'a>(name: &str, rest: &mut Unplaced<'c, 'a>, order: &mut Vec<&'c Class<'a>>) {
        if let Some(class) = rest.remove(name) {
            for supertype in class.interfaces.iter().chain([&class.superclass]) {
                place(supertype, rest, order);
            }
            order.push(class);
        }
    }
    let mut rest = classes.iter().map(|class| (class.descriptor, class)).collect();
    let mut order = Vec::new();
    classes.iter().for_each(|class| place(class.descriptor, &mut rest, &mut order));
    order
}

/// The five identifier tables, whose data goes into `file`.
fn identifiers(file: &mut File, pool: &Pool) -> Bytes {
    let mut ids = Bytes::default();
    let name = |name| pool.strings.index(&text(name));
    for string in &pool.strings.items {
        let mut data = Bytes::default();
        data.uleb(string.len() as u32);
        for &unit in string {
            let tail = |shift: u16| 0x80 | (unit >> shift) as u8 & 0x3f;
            match unit {
                1..0x80 => data.extend(&[unit as u8]),
                0 | 0x80..0x800 => data.extend(&[0xc0 | (unit >> 6) as u8, tail(0)]),
                _ => data.extend(&[0xe0 | (unit >> 12) as u8, tail(6), tail(0)]),
            };
        }
        ids.u32(file.add(Kind::StringData, data.extend(&[0])));
    }
    for ty in &pool.types.items {
        ids.u32(name(ty));
    }
    for prototype in &pool.prototypes.items {
        ids.u32(pool.strings.index(&shorty(prototype))).u32(pool.types.index(&prototype.0));
        ids.u32(file.add_type_list(pool, &prototype.1));
    }
    for field in &pool.fields.items {
        ids.u16(pool.types.index(&field.class)).u16(pool.types.index(&field.ty));
        ids.u32(name(field.name));
    }
    for method in &pool.methods.items {
        ids.u16(pool.types.index(&method.class)).u16(pool.prototypes.index(&method.prototype()));
        ids.u32(name(method.name));
    }
    ids
}

fn class_definitions<'a>(
    file: &mut File,
    ids: &mut Bytes,
    pool: &Pool<'a>,
    classes: &[&Class<'a>],
) -> Result<(), Error> {
    let interfaces =
        Vec::from_iter(classes.iter().map(|c| file.add_type_list(pool, &c.interfaces)));
    let mut bodies = Vec::new();
    for method in classes.iter().flat_map(|class| &class.methods).filter(|m| !m.items.is_empty()) {
        let body = Body::lay_out(method);
        let debug_info = body.debug_info().map_or(0, |info| file.add(Kind::DebugInfo, &info));
        bodies.push((method.member, body, debug_info));
    }
    let mut code = HashMap::new();
    for (member, body, debug_info) in bodies {
        code.insert(member, file.add(Kind::Code, &body.code_item(pool, debug_info)?));
    }
    let mut add_each = |kind, item: &dyn Fn(&Class<'a>) -> Option<Bytes>| {
        Vec::from_iter(classes.iter().map(|c| item(c).map_or(0, |item| file.add(kind, &item))))
    };
    let values = add_each(Kind::EncodedArray, &|class| static_values(pool, class));
    let members = add_each(Kind::ClassData, &|class| class_data(pool, class, &code));
    for (index, class) in classes.iter().enumerate() {
        ids.u32(pool.types.index(&class.descriptor)).u32(class.flags);
        ids.u32(pool.types.index(&class.superclass)).u32(interfaces[index]);
        ids.u32(class.source.as_ref().map_or(NO_INDEX, |name| pool.strings.index(name)));
        ids.u32(0).u32(members[index]).u32(values[index]);
    }
    Ok(())
}

fn static_values<'a>(pool: &Pool<'a>, class: &Class<'a>) -> Option<Bytes> {
    let mut fields = Vec::from_iter(class.fields.iter().filter(|f| f.flags & ACC_STATIC != 0));
    fields.sort_by_key(|field| pool.fields.index(&field.member));
    fields.truncate(fields.iter().rposition(|field| field.value.is_some())? + 1);
    let mut out = Bytes::default();
    out.uleb(fields.len() as u32);
    for field in fields {
        let bits = match &field.value {
            Some(Operand::Number(number)) => *number,
            other => other.as_ref().and_then(|name| pool.index(name)).unwrap_or(0).into(),
        };
        let (tag, size) = match (field.member.ty, &field.value) {
            ("Z", _) => (0x1f | (bits as u8) << 5, 0),
            ("B", _) => (0x00, 1),
            ("S", _) => (0x02, 2),
            ("C", _) => (0x03, 2),
            ("I", _) => (0x04, 4),
            ("J", _) => (0x06, 8),
            ("F", _) => (0x10, 4),
            ("D", _) => (0x11, 8),
            (_, Some(Operand::String(_))) => (0x17, 4),
            (_, Some(Operand::Type(_))) => (0x18, 4),
            _ => (0x1e, 0),
        };
        out.extend(&[tag | u8::saturating_sub(size, 1) << 5]);
        out.extend(&bits.to_le_bytes()[..size.into()]);
    }
    Some(out)
}

fn class_data<'a>(
    pool: &Pool<'a>,
    class: &Class<'a>,
    code: &HashMap<Member<'a>, u32>,
) -> Option<Bytes> {
    // Static fields, instance fields, direct methods, virtual methods.
    let mut groups: [Vec<_>; 4] = Default::default();
    for field in &class.fields {
        let group = usize::from(field.flags & ACC_STATIC == 0);
        groups[group].push((pool.fields.index(&field.member), field.flags, None));
    }
    for method in &class.methods {
        let code = Some(code.get(&method.member).copied().unwrap_or(0));
        let group = 3 - usize::from(method.is_direct());
        groups[group].push((pool.methods.index(&method.member), method.flags, code));
    }
    let mut out = Bytes::default();
    for group in &mut groups {
        group.sort_unstable();
        out.uleb(group.len() as u32);
    }
    for group in &groups {
        let mut previous = 0;
        for &(index, flags, code) in group {
            out.uleb(index - std::mem::replace(&mut previous, index)).uleb(flags);
            if let Some(offset) = code {
                out.uleb(offset);
            }
        }
    }
    groups.iter().any(|group| !group.is_empty()).then_some(out)
}
