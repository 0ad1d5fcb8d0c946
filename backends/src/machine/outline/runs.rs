//! Records the *runs* of a method: consecutive instructions that could be moved out of it.
//!
//! An instruction can move if it is the same wherever it stands, so no branch and no call. Nothing
//! may jump into a run, so a label starts a new one. The emitter decides the rest: it offers only
//! cold code, and nothing that a call would disturb.

use crate::machine::buffer::Cursor;

#[derive(Clone, Copy, Hash)]
pub(super) struct Run {
    /// The end of its last instruction, among the method's fixed bytes.
    pub end: u32,
    /// How many instructions it has. Their lengths follow the previous run's in [`Runs::lengths`].
    pub insts: u8,
    pub ending: Ending,
}

/// How a run, or a sequence within one, ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Ending {
    /// Control goes on to the next instruction.
    Open,
    /// A call of a thunk follows, and can go with it.
    Call,
    /// Its last instruction returns from the method.
    Return,
}

impl Ending {
    /// The fewest bytes for which the further instructions are worth their time.
    pub fn min_bytes(self) -> usize {
        match self {
            Self::Open => 8,
            Self::Call => 1,
            Self::Return => 6,
        }
    }
}

#[derive(Default)]
pub(crate) struct Runs {
    pub(super) runs: Vec<Run>,
    pub(super) lengths: Vec<u8>,
    /// The end of the run that is still growing, if there is one.
    open: Option<Cursor>,
    open_insts: u8,
}

impl Runs {
    pub fn clear(&mut self) {
        self.runs.clear();
        self.lengths.clear();
        (self.open, self.open_insts) = (None, 0);
    }

    /// Offers the code between two points as one instruction, which is never split.
    #[inline]
    pub fn add_inst(&mut self, start: Cursor, end: Cursor) {
        let Some(length @ 1..) = start.plain_bytes_until(end) else { return };
        if self.open != Some(start) || self.open_insts == u8::MAX {
            self.close();
        }
        self.lengths.push(length);
        self.open = Some(end);
        self.open_insts += 1;
    }

    /// Notes that a call of a thunk starts at `start`.
    pub fn add_call(&mut self, start: Cursor) {
        self.close_with(if self.open == Some(start) { Ending::Call } else { Ending::Open });
    }

    /// Notes that the instruction which ends at `end` is the method's epilogue.
    pub fn add_return(&mut self, end: Cursor) {
        self.close_with(if self.open == Some(end) { Ending::Return } else { Ending::Open });
    }

    pub fn close(&mut self) {
        self.close_with(Ending::Open);
    }

    /// Ends the open run, and drops it if nothing in it could be outlined.
    fn close_with(&mut self, ending: Ending) {
        let Some(end) = self.open.take() else { return };
        let insts = std::mem::take(&mut self.open_insts);
        let first = self.lengths.len() - usize::from(insts);
        let bytes: usize = self.lengths[first..].iter().map(|&length| usize::from(length)).sum();
        if bytes >= ending.min_bytes() {
            self.runs.push(Run { end: end.position.bytes, insts, ending });
        } else {
            self.lengths.truncate(first);
        }
    }
}
