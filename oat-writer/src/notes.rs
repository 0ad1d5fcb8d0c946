//! What we record for people who read a file, in an ELF section that the runtime never loads.
//!
//! The section is deflated text, with these lines:
//! - `t GAP SIZE NAME` for each thunk, where the gap counts from the previous one's end;
//! - `m DEX CLASS POSITION REASON` for each method without code;
//! - `s DEX CLASS POSITION NATIVE:DEX...` for each method that came with a source map.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use art_abi::code::PcPair;
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;

use crate::bytes::FormatError;

/// A routine that methods share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThunkNote {
    /// Where its code starts, without a Thumb bit.
    pub offset: u32,
    /// The size of its code.
    pub size: u32,
    /// What it does.
    pub name: String,
}

/// Identifies a method's record in an OAT file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MethodPlace {
    /// The index of the dex file.
    pub dex: u32,
    /// The index of the class definition.
    pub class: u32,
    /// The position among the class's direct and then virtual methods.
    pub position: u32,
}

/// The notes of one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// The thunks, by ascending offset.
    pub thunks: Vec<ThunkNote>,
    /// Why methods have no code.
    pub reasons: BTreeMap<MethodPlace, String>,
    /// Where the code of each bytecode instruction starts, for the methods that recorded it.
    pub source_maps: BTreeMap<MethodPlace, Vec<PcPair>>,
}

impl Notes {
    pub(crate) const SECTION: &str = ".oatmill";
    const SIZE_LIMIT: usize = 1 << 26;

    pub(crate) fn decode(section: &[u8]) -> Result<Self, FormatError> {
        if section.is_empty() {
            return Ok(Self::default());
        }
        let text = decompress_to_vec_with_limit(section, Self::SIZE_LIMIT).ok();
        let notes = text.and_then(|text| Self::parse(str::from_utf8(&text).ok()?));
        notes.ok_or(FormatError::Invalid { what: "text of the .oatmill section", offset: 0 })
    }

    fn parse(text: &str) -> Option<Self> {
        let mut notes = Self::default();
        let mut end = 0u32;
        for line in text.split_terminator('\n') {
            let (kind, mut rest) = line.split_once(' ')?;
            let mut number = || {
                let (word, after) = rest.split_once(' ')?;
                rest = after;
                word.parse::<u32>().ok()
            };
            if kind == "t" {
                let (offset, size) = (end.checked_add(number()?)?, number()?);
                end = offset.checked_add(size)?;
                notes.thunks.push(ThunkNote { offset, size, name: rest.into() });
                continue;
            }
            let place = MethodPlace { dex: number()?, class: number()?, position: number()? };
            if kind == "s" {
                let pairs = rest.split_terminator(' ').map(|pair| {
                    let (native, dex) = pair.split_once(':')?;
                    Some(PcPair { native: native.parse().ok()?, dex: dex.parse().ok()? })
                });
                notes.source_maps.insert(place, pairs.collect::<Option<_>>()?);
            } else {
                notes.reasons.insert(place, rest.into());
            }
        }
        Some(notes)
    }
}

/// Builds the section.
#[derive(Default)]
pub(crate) struct NotesWriter {
    text: String,
    thunks_end: u32,
}

impl NotesWriter {
    /// A quick level, since nothing else runs by the time that the notes are made.
    const COMPRESSION_LEVEL: u8 = 3;

    /// Thunks must come by ascending offset.
    pub fn thunk(&mut self, offset: u32, size: u32, name: impl Display) {
        let gap = offset - self.thunks_end;
        self.line(format_args!("t {gap} {size} {name}"));
        self.thunks_end = offset + size;
    }

    pub fn reason(&mut self, MethodPlace { dex, class, position }: MethodPlace, reason: &str) {
        self.line(format_args!("m {dex} {class} {position} {}", reason.replace('\n', " ")));
    }

    pub fn source_map(
        &mut self,
        MethodPlace { dex, class, position }: MethodPlace,
        map: &[PcPair],
    ) {
        let pairs = fmt::from_fn(|f| {
            map.iter().try_for_each(|pair| write!(f, "{}:{} ", pair.native, pair.dex))
        });
        self.line(format_args!("s {dex} {class} {position} {pairs}"));
    }

    fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{line}").expect("a String takes any text");
    }

    pub fn finish(self) -> Vec<u8> {
        if self.text.is_empty() {
            return Vec::new();
        }
        compress_to_vec(self.text.as_bytes(), Self::COMPRESSION_LEVEL)
    }
}
