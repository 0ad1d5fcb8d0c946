//! Modified UTF-8, and Java-style names. Everything printed here is safe to send to a terminal.

use std::cmp::Ordering;
use std::fmt::{self, Display, Write};

use super::{DexFile, FieldIdx, MethodIdx, TypeIdx};

/// The most bytes of parameter types that a method's name shows, since a damaged list can name a
/// long type thousands of times.
const MAX_SIGNATURE: usize = 4096;

/// The UTF-16 units that a dex string stands for.
pub fn utf16(text: &[u8]) -> impl Iterator<Item = u16> + Clone {
    let mut bytes = text.iter().map(|&byte| u16::from(byte));
    std::iter::from_fn(move || {
        let first = bytes.next()?;
        let mut more = || bytes.next().unwrap_or(0) & 0x3f;
        Some(match first {
            0..0x80 => first,
            0x80..0xe0 => (first & 0x1f) << 6 | more(),
            _ => first << 12 | more() << 6 | more(),
        })
    })
}

/// The order of a dex file's strings, which is that of their UTF-16 units.
#[inline]
pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    // Bytes sort the same way, except that NUL is spelt C0 80.
    let rank = |byte: u8| if byte == 0xc0 { 0 } else { byte };
    match a.iter().zip(b).find(|(x, y)| x != y) {
        Some((&x, &y)) => rank(x).cmp(&rank(y)),
        None => a.len().cmp(&b.len()),
    }
}

/// A dex string, with `\n` or `\u001b` for whatever could steer a terminal or reorder a line.
pub fn text(text: &[u8]) -> impl Display {
    fmt::from_fn(move |f| escape(f, text, Quoting::Bare))
}

/// A dex string as a Java literal.
pub fn quoted(text: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        escape(f, text, Quoting::Literal)?;
        f.write_char('"')
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    Bare,
    /// Between quotes, where a quote or a backslash needs an escape too.
    Literal,
}

fn escape(f: &mut fmt::Formatter<'_>, text: &[u8], quoting: Quoting) -> fmt::Result {
    char::decode_utf16(utf16(text)).try_for_each(|decoded| match decoded {
        Ok('\n') => f.write_str("\\n"),
        Ok('\r') => f.write_str("\\r"),
        Ok('\t') => f.write_str("\\t"),
        Ok(c @ ('"' | '\\')) if quoting == Quoting::Literal => write!(f, "\\{c}"),
        Ok(c) if !c.is_control() && !steers_layout(c) => f.write_char(c),
        Ok(c) => write!(f, "\\u{:04x}", u32::from(c)),
        Err(error) => write!(f, "\\u{:04x}", error.unpaired_surrogate()),
    })
}

fn steers_layout(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A descriptor as Java spells it: `[Ljava/lang/String;` gives `java.lang.String[]`.
pub fn java_type(descriptor: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        let dimensions = descriptor.iter().take_while(|&&byte| byte == b'[').count();
        match &descriptor[dimensions..] {
            b"Z" => f.write_str("boolean"),
            b"B" => f.write_str("byte"),
            b"C" => f.write_str("char"),
            b"S" => f.write_str("short"),
            b"I" => f.write_str("int"),
            b"J" => f.write_str("long"),
            b"F" => f.write_str("float"),
            b"D" => f.write_str("double"),
            b"V" => f.write_str("void"),
            [b'L', name @ .., b';'] => {
                separated(f, ".", name.split(|&byte| byte == b'/').map(text))
            }
            other => escape(f, other, Quoting::Bare),
        }?;
        (0..dimensions).try_for_each(|_| f.write_str("[]"))
    })
}

pub(super) fn separated(
    f: &mut fmt::Formatter<'_>,
    separator: &str,
    items: impl Iterator<Item = impl Display>,
) -> fmt::Result {
    items
        .enumerate()
        .try_for_each(|(i, item)| write!(f, "{}{item}", if i == 0 { "" } else { separator }))
}

impl DexFile<'_> {
    /// A type as in `java.lang.String[]`.
    pub fn java_type(&self, ty: TypeIdx) -> impl Display {
        fmt::from_fn(move |f| java_type(self.descriptor(ty)).fmt(f))
    }

    /// A field as in `int Main.count`.
    pub fn java_field(&self, field: FieldIdx) -> impl Display {
        fmt::from_fn(move |f| {
            let field = self.field(field);
            let (ty, class) = (self.java_type(field.ty), self.java_type(field.class));
            write!(f, "{ty} {class}.{}", text(self.string(field.name)))
        })
    }

    /// A method as in `void Main.main(java.lang.String[])`.
    pub fn java_method(&self, method: MethodIdx) -> impl Display {
        fmt::from_fn(move |f| {
            let proto = self.method_proto(method);
            let result = self.java_type(proto.return_type);
            let class = self.java_type(self.method(method).class);
            write!(f, "{result} {class}.{}(", text(self.method_name(method)))?;
            let mut length = 0;
            let shown = proto.parameters.iter().map(|ty| self.descriptor(ty)).take_while(|name| {
                length += name.len().max(1);
                length <= MAX_SIGNATURE
            });
            separated(f, ", ", shown.map(java_type))?;
            f.write_str(if length > MAX_SIGNATURE { " ...)" } else { ")" })
        })
    }
}
