//! Machine code with labels, whose branches get their shortest forms at the end.
//!
//! A branch's length depends on the distance to its target, which depends on the lengths of the
//! branches between. So branches are kept apart from the bytes of the other instructions. At the end
//! each starts in its shortest form, and any that does not reach is lengthened, until all do. That is
//! *relaxation*. None ever shrinks, so it ends, usually after one or two rounds.

use art_abi::code::{Code, Relocation};

use crate::Stub;

/// A place in the code that may not be known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(pub u32);

/// A place in the code: after so many fixed bytes, and so many branches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub bytes: u32,
    jumps: u32,
}

impl Position {
    /// The place so many bytes into the fixed instruction that starts here.
    pub fn plus(self, bytes: u32) -> Self {
        Self { bytes: self.bytes + bytes, ..self }
    }
}

/// A [`Position`] in a method that [is small](Buffer::is_small), in half the room.
#[derive(Clone, Copy)]
pub(crate) struct ShortPosition {
    bytes: u16,
    jumps: u16,
}

impl From<Position> for ShortPosition {
    fn from(Position { bytes, jumps }: Position) -> Self {
        Self { bytes: bytes as u16, jumps: jumps as u16 }
    }
}

impl From<ShortPosition> for Position {
    fn from(ShortPosition { bytes, jumps }: ShortPosition) -> Self {
        Self { bytes: bytes.into(), jumps: jumps.into() }
    }
}

/// A position, with what else tells whether the code between two is plain instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cursor {
    pub position: Position,
    /// How many relocations, and how many bindings of labels, come before it.
    relocations: u32,
    bindings: u32,
}

impl Cursor {
    /// How many bytes lie between here and `end`, if they are few and would work anywhere.
    pub fn plain_bytes_until(self, end: Self) -> Option<u8> {
        let bytes = end.position.bytes - self.position.bytes;
        let is_plain = end == Self { position: self.position.plus(bytes), ..self };
        u8::try_from(bytes).ok().filter(|_| is_plain)
    }
}

/// The labels of a switch, and the registers that choose among them.
pub(crate) struct JumpTable {
    pub index: u8,
    pub scratch: u8,
    pub labels: Vec<Label>,
}

impl JumpTable {
    /// It is boxed, so that the many ordinary branches stay small.
    pub fn new(index: u8, scratch: u8, labels: Vec<Label>) -> Box<Self> {
        Box::new(Self { index, scratch, labels })
    }
}

/// An instruction, or a table, that refers to labels.
pub(crate) trait Relax {
    /// The shortest size that serves at offset `at`, given that it now has size `current`.
    fn size(&self, at: u32, current: u32, offset_of: impl Fn(Label) -> u32) -> u32;
    /// Appends the form of this size, which is at least what `size` asks for.
    fn encode(&self, size: u32, offset_of: impl Fn(Label) -> u32, out: &mut Vec<u8>);
    /// The size of the shortest form.
    fn least_size(&self) -> u32;
}

/// A branch, and its size so far.
pub(crate) struct Branch<J> {
    jump: J,
    /// How many fixed bytes come before it.
    pub at: u32,
    size: u32,
}

/// Code that is being made, whose relocations name their destinations by `T`.
pub(crate) struct Buffer<J, T = Stub> {
    /// The instructions whose size is fixed.
    pub(super) bytes: Vec<u8>,
    pub(super) jumps: Vec<Branch<J>>,
    pub(super) labels: Vec<Position>,
    /// How many times a label has been bound.
    bindings: u32,
    pub(super) relocations: Vec<(Position, T)>,
    /// The labels of the constant data that follows the code, and the data.
    blobs: Vec<(Label, Vec<u8>)>,
    /// For each `n`, how many bytes the first `n` branches take.
    growth: Vec<u32>,
    /// The end of the latest instruction that set the sign and zero flags, and its result register.
    /// If nothing has been emitted or bound since, a comparison of that with zero is needless.
    flags: Option<(Position, u8)>,
}

impl<J, T> Default for Buffer<J, T> {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            jumps: Vec::new(),
            labels: Vec::new(),
            bindings: 0,
            relocations: Vec::new(),
            blobs: Vec::new(),
            growth: Vec::new(),
            flags: None,
        }
    }
}

impl<J: Relax, T: Copy> Buffer<J, T> {
    /// Starts afresh, with labels numbered from 0 up to `labels`.
    pub fn reset(&mut self, labels: usize) {
        self.bytes.clear();
        self.jumps.clear();
        self.relocations.clear();
        self.blobs.clear();
        self.bindings = 0;
        self.flags = None;
        ir::analysis::refill(&mut self.labels, labels, Position::default());
    }

    /// Whether each of its positions is a [`ShortPosition`].
    pub fn is_small(&self) -> bool {
        u16::try_from(self.bytes.len().max(self.jumps.len())).is_ok()
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn position(&self) -> Position {
        Position { bytes: self.bytes.len() as u32, jumps: self.jumps.len() as u32 }
    }

    /// The place of the fixed instruction that starts after so many fixed bytes.
    pub fn position_of(&self, bytes: u32) -> Position {
        Position { bytes, jumps: self.jumps.partition_point(|branch| branch.at <= bytes) as u32 }
    }

    pub fn cursor(&self) -> Cursor {
        let relocations = self.relocations.len() as u32;
        Cursor { position: self.position(), relocations, bindings: self.bindings }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(Position::default());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.position();
        self.bindings += 1;
        self.flags = None;
    }

    /// A new label, bound here.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub fn add_blob(&mut self, bytes: Vec<u8>) {
        let label = self.label();
        self.blobs.push((label, bytes));
    }

    /// The label of a blob, which will be at a multiple of four.
    pub fn blob(&self, blob: ir::Blob) -> Label {
        self.blobs[blob.as_u32() as usize].0
    }

    pub fn jump(&mut self, jump: J) {
        let size = jump.least_size();
        self.jumps.push(Branch { jump, at: self.bytes.len() as u32, size });
    }

    /// Notes that what comes next is to be aimed at `stub`.
    pub fn relocate(&mut self, stub: T) {
        self.relocations.push((self.position(), stub));
    }

    /// Notes that the last instruction has set the sign and zero flags by `register`.
    pub fn note_flags(&mut self, register: u8) {
        self.flags = Some((self.position(), register));
    }

    pub fn flags_reflect(&self, register: u8) -> bool {
        self.flags == Some((self.position(), register))
    }

    /// The final offset of a position. Valid after [`Self::finish`].
    pub fn offset(&self, position: Position) -> u32 {
        position.bytes + self.growth[position.jumps as usize]
    }

    /// Lengthens branches until all reach.
    fn relax(&mut self) {
        loop {
            self.growth.clear();
            self.growth.push(0);
            let mut total = 0;
            self.growth.extend(self.jumps.iter().map(|branch| {
                total += branch.size;
                total
            }));
            // The labels of blobs are set to final offsets, as if no branch came before them.
            let mut end = self.bytes.len() as u32 + total;
            for (label, bytes) in &self.blobs {
                end = end.next_multiple_of(4);
                self.labels[label.0 as usize] = Position { bytes: end, jumps: 0 };
                end += bytes.len() as u32;
            }
            let mut changed = false;
            for index in 0..self.jumps.len() {
                let Branch { ref jump, at, size: current } = self.jumps[index];
                let offset_of = |label: Label| self.offset(self.labels[label.0 as usize]);
                let size = jump.size(at + self.growth[index], current, offset_of);
                changed |= size > current;
                self.jumps[index].size = size.max(current);
            }
            if !changed {
                return;
            }
        }
    }

    /// Relaxes the branches, and joins everything up.
    pub fn finish(&mut self, alignment: u32) -> Code<T> {
        self.relax();
        let mut bytes = Vec::with_capacity(self.offset(self.position()) as usize);
        let mut copied = 0;
        for Branch { jump, at, size } in &self.jumps {
            bytes.extend_from_slice(&self.bytes[copied..*at as usize]);
            copied = *at as usize;
            let start = bytes.len();
            jump.encode(*size, |label| self.offset(self.labels[label.0 as usize]), &mut bytes);
            assert_eq!(
                bytes.len() - start,
                *size as usize,
                "a branch has the size that it asked for"
            );
        }
        bytes.extend_from_slice(&self.bytes[copied..]);
        for (_, blob) in &self.blobs {
            bytes.resize(bytes.len().next_multiple_of(4), 0);
            bytes.extend_from_slice(blob);
        }
        let relocate = |&(at, thunk): &(Position, T)| Relocation { offset: self.offset(at), thunk };
        let relocations = self.relocations.iter().map(relocate).collect();
        Code { bytes, relocations, alignment: if self.blobs.is_empty() { alignment } else { 4 } }
    }
}
