//! The names of the routines that a file's methods share.

use std::fmt;

use ir::Thunk;

/// What a prologue builds and an epilogue takes down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameShape {
    /// The size in bytes, return address included.
    pub size: u32,
    /// The saved core registers, a bit each.
    pub core: u16,
    /// How many of the callee-saved floating-point registers are saved, from the first.
    pub floats: u8,
    /// Whether the frame can be walked, so that it must hold the `Method*`.
    pub walkable: bool,
    /// Whether the receiver goes to its home.
    pub receiver: bool,
}

impl FrameShape {
    /// How many words the saved registers and the return address take.
    pub(crate) fn saved_words(self) -> u32 {
        self.core.count_ones() + 2 * u32::from(self.floats) + 1
    }

    /// How many words lie below those.
    pub(crate) fn spare_words(self) -> u32 {
        self.size / 4 - self.saved_words()
    }
}

/// A shared routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stub {
    /// One that the IR calls.
    Thunk(Thunk),
    /// Builds its caller's frame, and checks the stack.
    Enter(FrameShape),
    /// Takes a frame down, polls and returns. The result is a reference if the flag is set.
    Leave(FrameShape, bool),
    /// Throws for the index and the length in these registers.
    ThrowBounds(u8, u8),
    /// Throws for the index and the array, which may be null, in these registers.
    ThrowElement(u8, u8),
    /// Dirties the card of the object in this register, and changes no register.
    MarkCard(u8),
    /// Stands in for the entrypoint `Memcpy`.
    CopyBytes,
}

impl From<Thunk> for Stub {
    fn from(thunk: Thunk) -> Self {
        Self::Thunk(thunk)
    }
}

impl fmt::Display for Stub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Thunk(Thunk::Runtime(entrypoint)) => write!(f, "p{}", entrypoint.name()),
            Self::Thunk(thunk) => write!(f, "{thunk}"),
            Self::Enter(frame) => write!(f, "enter({})", frame.size),
            Self::Leave(frame, _) => write!(f, "leave({})", frame.size),
            Self::ThrowBounds(..) => f.write_str("bounds"),
            Self::MarkCard(_) => f.write_str("mark_card"),
            Self::CopyBytes => f.write_str("copy_bytes"),
            Self::ThrowElement(..) => f.write_str("element"),
        }
    }
}
