//! Which bytecode a line of machine code belongs to.
//!
//! A source map says so for every line. Without one, the mapping table gives the dex pc of each
//! call and each handler's entry, and the rest is inferred from those:
//!
//! 1. A slow path is a run of code that a branch leads to, and that ends by calling the runtime to
//!    throw or to suspend. The run and the branch belong where that call does.
//! 2. Compilers mostly keep to the bytecode's order. So a line between two that are placed belongs
//!    to one of the bytecode instructions between theirs. Where the two are out of order, blocks
//!    have been moved, and nothing is inferred.

use std::collections::{BTreeMap, BTreeSet};

use art_abi::code::PcPair;
use oat_writer::tables::MappingTable;
use serde::Serialize;
use serde::ser::SerializeMap;

use super::{Line, LineKind};

/// No instruction folds more. A damaged map could claim any number.
const MOST_FOLDED: usize = 16;

/// The bytecode that a line belongs to, by dex pcs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The compiler has recorded it.
    Exact(u32),
    /// Probably one of the instructions from `first` to `last`.
    Inferred { first: u32, last: u32 },
}

impl Origin {
    pub fn first(self) -> u32 {
        match self {
            Self::Exact(first) | Self::Inferred { first, .. } => first,
        }
    }

    pub fn last(self) -> u32 {
        match self {
            Self::Exact(last) | Self::Inferred { last, .. } => last,
        }
    }

    /// The same place in bytecode that lacks the first `units` code units, unless it is among them.
    pub(super) fn without_prefix(self, units: u32) -> Option<Self> {
        let last = self.last().checked_sub(units)?;
        Some(match self {
            Self::Exact(_) => Self::Exact(last),
            Self::Inferred { first, .. } => {
                Self::Inferred { first: first.saturating_sub(units), last }
            }
        })
    }

    fn guess(pc: u32) -> Self {
        Self::Inferred { first: pc, last: pc }
    }
}

impl Serialize for Origin {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("dex_pc", &self.last())?;
        if let Self::Inferred { first, .. } = self {
            map.serialize_entry("inferred_from", first)?;
        }
        map.end()
    }
}

/// Places the lines of a method whose code starts at `start` by its source map.
pub fn attribute_exactly(lines: &mut [Line], start: u32, map: &[PcPair]) {
    for line in lines.iter_mut().filter(|line| line.kind != LineKind::Data) {
        let before = map.partition_point(|pair| pair.native <= line.offset - start);
        // The pairs of the instructions that one has folded come before its own, at the same place.
        let mut places = map[before.saturating_sub(1 + MOST_FOLDED)..before]
            .chunk_by(|a, b| a.native == b.native);
        if let Some([folded @ .., own]) = places.next_back() {
            line.origin = Some(Origin::Exact(own.dex));
            line.folded_dex_pcs = folded.iter().map(|pair| pair.dex).collect();
        }
    }
}

/// Places the lines by the mapping table. The bytecode's last instruction is at `last_pc`.
pub fn attribute_by_safepoints(
    lines: &mut [Line],
    start: u32,
    mapping: &MappingTable,
    last_pc: u32,
) {
    let by_native = |pairs: &[PcPair]| BTreeMap::from_iter(pairs.iter().map(|p| (p.native, p.dex)));
    let (safepoints, handlers) = (by_native(&mapping.safepoints), by_native(&mapping.handlers));
    for line in lines.iter_mut() {
        let native = line.offset - start;
        let safepoint = safepoints.range(native + 1..=native + line.size).next();
        let known = safepoint.map(|(_, dex_pc)| dex_pc).or(handlers.get(&native));
        line.origin = known.map(|&dex_pc| Origin::Exact(dex_pc));
    }
    let body_length = place_slow_paths(lines);
    fill_gaps(&mut lines[..body_length], last_pc);
}

/// Returns how many lines come before the slow paths that end the method.
fn place_slow_paths(lines: &mut [Line]) -> usize {
    let labels = BTreeSet::from_iter(lines.iter().filter_map(|line| line.target));
    let mut dex_pcs = BTreeMap::new();
    let (mut body_length, mut seen) = (0, 0);
    for run in lines.chunk_by_mut(|_, next| !labels.contains(&next.offset)) {
        seen += run.len();
        if let Some(dex_pc) = slow_path_pc(run) {
            dex_pcs.insert(run[0].offset, dex_pc);
            for line in run.iter_mut().filter(|line| line.kind != LineKind::Data) {
                line.origin.get_or_insert(Origin::guess(dex_pc));
            }
        } else {
            body_length = seen;
        }
    }
    for line in lines.iter_mut().filter(|line| line.origin.is_none()) {
        line.origin = line.target.and_then(|to| dex_pcs.get(&to)).map(|&pc| Origin::guess(pc));
    }
    body_length
}

/// The dex pc that a run of code throws or suspends for, if that is all that it does.
fn slow_path_pc(run: &[Line]) -> Option<u32> {
    let exit = run.iter().position(|line| line.kind != LineKind::Plain)?;
    // After the call come at most the way back, and the method's data.
    if run[exit + 1..].iter().skip(1).any(|line| line.kind != LineKind::Data) {
        return None;
    }
    match (run[..=exit].iter().rev().find_map(|line| line.comment.as_deref())?, run[exit].origin) {
        // The prologue's check throws without a frame, and so without a safepoint.
        ("pThrowStackOverflow", _) => Some(0),
        (name, Some(Origin::Exact(pc))) if name.starts_with("pThrow") || name == "pTestSuspend" => {
            Some(pc)
        }
        _ => None,
    }
}

fn fill_gaps(lines: &mut [Line], last_pc: u32) {
    let mut first = 0;
    for run in lines.split_inclusive_mut(|line| line.origin.is_some()) {
        let last = run.last().and_then(|line| line.origin).map_or(last_pc, Origin::last);
        if first <= last {
            for line in run.iter_mut().filter(|line| line.kind != LineKind::Data) {
                line.origin.get_or_insert(Origin::Inferred { first, last });
            }
        }
        first = last;
    }
}

#[cfg(test)]
mod tests {
    use art_abi::Isa;

    use super::*;
    use crate::inspect::Disassembler;

    #[test]
    fn a_check_belongs_where_its_slow_path_does_and_the_rest_lies_between() {
        // ldr r0, [r1]; cbz r0, slow; ldr r0, [r0]; bx lr; slow: ldr lr, [r9, #0x270]; blx lr
        let code = b"\x08\x68\x08\xb1\x00\x68\x70\x47\xd9\xf8\x70\xe2\xf0\x47";
        let mut lines = Disassembler::new(Some(Isa::Thumb2)).lines(code, 0x101, BTreeSet::new());
        let safepoints = vec![PcPair { native: 14, dex: 2 }];
        let mapping = MappingTable { safepoints, ..MappingTable::default() };
        attribute_by_safepoints(&mut lines, 0x100, &mapping, 5);
        let between = |first, last| Origin::Inferred { first, last };
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| line.origin.unwrap())),
            [
                between(0, 2),
                between(2, 2),
                between(2, 5),
                between(2, 5),
                between(2, 2),
                Origin::Exact(2)
            ]
        );
    }
}
