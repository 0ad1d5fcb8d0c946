//! Where the runtime puts fields.

use smallvec::SmallVec;

use super::Field;
use crate::dex::DexFile;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Reference,
    Wide,
    Word,
}

/// Gives `fields` their offsets from `start`, and returns the end.
///
/// References come first, then 64-bit fields, then the rest at a word each. If the references end
/// on an odd word, the first of the rest fills the gap before the 64-bit fields. Each group is in order
/// of name, which is that of the fields' indices.
pub(super) fn lay_out(file: &DexFile<'_>, fields: &mut [Field], start: u32) -> u32 {
    let group = |field: &Field| match file.type_letter(file.field(field.idx).ty) {
        b'L' | b'[' => Group::Reference,
        b'J' | b'D' => Group::Wide,
        _ => Group::Word,
    };
    let groups: SmallVec<Group, 64> = fields.iter().map(group).collect();
    let mut by_name: SmallVec<usize, 64> = (0..fields.len()).collect();
    if !file.is_sorted() {
        by_name.sort_by_key(|&i| fields[i].idx);
    }
    let (groups, by_name) = (&groups, &by_name);
    let members = |wanted| by_name.iter().copied().filter(move |&i| groups[i] == wanted);

    let mut place = |at: u32, i: usize| {
        fields[i].offset = at;
        at.wrapping_add(if groups[i] == Group::Wide { 8 } else { 4 })
    };
    let mut next = members(Group::Reference).fold(start, &mut place);
    let mut words = members(Group::Word);
    if !next.is_multiple_of(8) && groups.iter().any(|&group| group != Group::Reference) {
        next = words.next().map_or(next.wrapping_add(4), |i| place(next, i));
    }
    next = members(Group::Wide).chain(words).fold(next, place);

    // The runtime's sort is not stable, so namesakes within a group may come in any order.
    let mut last = [None; 3];
    for &i in by_name {
        let name = file.field(fields[i].idx).name;
        if let Some((other, other_name)) = last[groups[i] as usize].replace((i, name))
            && other_name == name
        {
            (fields[other].offset, fields[i].offset) = (0, 0);
        }
    }
    next
}
