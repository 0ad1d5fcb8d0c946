//! What the runtime's `utils.cc` accepts as a string, a name and a type descriptor.

use super::names;

/// The number of UTF-16 units in `text`, if it is modified UTF-8 in the shortest form.
pub fn count_units(mut text: &[u8]) -> Option<usize> {
    // A fold has no early exit, so it is vectorised.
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

/// Whether `name` may be a member's, or one part of a class's: no punctuation, space or control.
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

pub fn is_member_name(name: &[u8]) -> bool {
    match name {
        [b'<', inner @ .., b'>'] => inner.is_empty() || is_simple_name(inner),
        _ => is_simple_name(name),
    }
}

pub fn is_descriptor(text: &[u8]) -> bool {
    let dimensions = text.iter().take_while(|&&byte| byte == b'[').count();
    dimensions <= 255
        && match &text[dimensions..] {
            b"V" => dimensions == 0,
            [letter] => b"ZBCSIJFD".contains(letter),
            [b'L', name @ .., b';'] => name.split(|&byte| byte == b'/').all(is_simple_name),
            _ => false,
        }
}
