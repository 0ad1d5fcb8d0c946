//! APKs with a manifest in Android's binary form of XML.

use std::io::{Cursor, Write};

const NAMESPACE: &str = "http://schemas.android.com/apk/res/android";
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Text(&'a str),
    Boolean(bool),
}

/// A manifest being written, tag by tag.
#[derive(Default)]
pub struct Manifest {
    strings: Vec<String>,
    nodes: Vec<u8>,
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn chunk(kind: u32, header_size: u32, contents: &[u8]) -> Vec<u8> {
    [&bytes(&[kind | header_size << 16, 8 + contents.len() as u32]), contents].concat()
}

impl Manifest {
    fn string(&mut self, text: &str) -> u32 {
        let known = self.strings.iter().position(|known| known == text);
        known.unwrap_or_else(|| {
            self.strings.push(text.to_owned());
            self.strings.len() - 1
        }) as u32
    }

    pub fn open(&mut self, tag: &str, attributes: &[(&str, Value<'_>)]) -> &mut Self {
        let (start_and_size, count) = (20 | 20 << 16, attributes.len() as u32);
        let mut words = vec![1, NONE, NONE, self.string(tag), start_and_size, count, 0];
        for &(name, value) in attributes {
            let (raw, kind, data) = match value {
                Value::Text(text) => (self.string(text), 0x03, self.string(text)),
                Value::Boolean(value) => (NONE, 0x12, if value { u32::MAX } else { 0 }),
            };
            words.extend([self.string(NAMESPACE), self.string(name), raw, 8 | kind << 24, data]);
        }
        self.nodes.extend(chunk(0x102, 16, &bytes(&words)));
        self
    }

    pub fn close(&mut self, tag: &str) -> &mut Self {
        let words = [1, NONE, NONE, self.string(tag)];
        self.nodes.extend(chunk(0x103, 16, &bytes(&words)));
        self
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut offsets, mut text) = (Vec::new(), Vec::new());
        for string in &self.strings {
            offsets.push(text.len() as u32);
            let units = [string.len() as u16].into_iter().chain(string.encode_utf16()).chain([0]);
            text.extend(units.flat_map(u16::to_le_bytes));
        }
        text.resize(text.len().next_multiple_of(4), 0);
        let count = offsets.len() as u32;
        let pool = [bytes(&[count, 0, 0, 28 + 4 * count, 0]), bytes(&offsets), text].concat();
        chunk(3, 8, &[chunk(1, 28, &pool), chunk(0x180, 8, &[]), self.nodes.clone()].concat())
    }
}

/// A zip archive of these entries.
pub fn archive(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in entries {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
