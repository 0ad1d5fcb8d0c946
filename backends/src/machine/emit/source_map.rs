//! Records which bytecode each machine instruction comes from.

use crate::machine::buffer::Position;

/// Each place where the dex pc changes, and the new pc.
///
/// An instruction that has folded others in has several entries at its position: theirs, and then
/// its own, which holds until the next position.
#[derive(Default)]
pub(super) struct SourceMap {
    pub entries: Vec<(Position, u32)>,
}

impl SourceMap {
    pub fn start_instruction(&mut self, at: Position, folded: &[u32], pc: u32) {
        // Entries that are here already belong to instructions that have turned out to be empty.
        while self.entries.pop_if(|last| last.0 == at).is_some() {}
        let others = folded.iter().filter(|&&other| other != pc);
        self.entries.extend(others.map(|&other| (at, other)));
        if self.entries.last().is_none_or(|last| last.1 != pc) {
            self.entries.push((at, pc));
        }
    }
}
