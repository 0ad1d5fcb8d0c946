//! The names of the routines that a file's methods share.

use std::fmt;

use art_abi::code::Code;
use ir::Thunk;

use crate::X86Stub;

/// What a prologue builds and an epilogue takes down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameShape {
    /// The size in bytes, return address included.
    pub size: u32,
    /// The saved core registers, a bit each.
    pub core: u32,
    /// How many of the callee-saved floating-point registers are saved, from the first.
    pub floats: u8,
    /// Whether the runtime may walk the frame, so that it must hold the `Method*`.
    pub walkable: bool,
    /// Whether the prologue stores the receiver in its home, where the runtime reads it.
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

/// The slots that a shared prologue fills. Counts, unlike sets, leave few enough variants to share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameSetup {
    /// It stores the argument registers up to this word in their homes.
    pub last_stored_word: u8,
    /// It sets this many of the highest local dex registers to null.
    pub nulls: u8,
}

/// The poll that bounds the time spent in recursion.
///
/// It comes just after the prologue, and not on return, because a thread may suspend only while the
/// method has its frame. A method trace replaces the return address of every method, and when the
/// trace stops the runtime aborts unless it finds that method's frame under the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryPoll {
    /// The argument registers that hold roots, a bit each.
    pub roots: u32,
}

/// The name under which code asks the linker for a shared routine. The name determines the code.
///
/// An [`ir::Thunk`] is one that the IR can call. The others exist only after register allocation,
/// since they are made for particular registers or a particular frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stub {
    /// One that the IR calls.
    Thunk(Thunk),
    /// Builds its caller's frame, or the rest of it, and goes on to [`Stub::CheckEntry`].
    Enter {
        /// The frame.
        frame: FrameShape,
        /// What it stores in the frame.
        setup: FrameSetup,
        /// The poll that follows, if the method needs one.
        poll: Option<EntryPoll>,
    },
    /// Checks the stack for a method that has just built its frame.
    CheckEntry {
        /// The frame's size.
        size: u32,
        /// The poll that follows, if the method needs one.
        poll: Option<EntryPoll>,
    },
    /// Like [`Thunk::Suspend`], for the slow path of this poll.
    SuspendOnEntry(EntryPoll),
    /// Throws if this register is null.
    CheckNull(u8),
    /// Goes on to [`Stub::ThrowBounds`] unless the index is below the length.
    CheckBounds {
        /// The register that holds the index.
        index: u8,
        /// The register that holds the array's length.
        length: u8,
    },
    /// Throws for an index that is out of bounds.
    ThrowBounds {
        /// The register that holds the index.
        index: u8,
        /// The register that holds the array's length.
        length: u8,
    },
    /// Throws for a null array, or else for an index that is out of its bounds.
    ThrowElement {
        /// The register that holds the index.
        index: u8,
        /// The register that holds the array.
        array: u8,
    },
    /// Instructions that many methods would otherwise repeat.
    Outlined(Outlined),
    /// One that belongs to a single processor.
    Isa(IsaStub),
}

/// Some machine code that has been moved out of methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Outlined {
    bytes: [u8; Self::MAX_BYTES],
    length: u8,
    pub(crate) exit: OutlinedExit,
}

/// How an [`Outlined`] routine ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum OutlinedExit {
    /// It returns to the method.
    Return,
    /// It jumps to a thunk, which returns there.
    Thunk(Thunk),
    /// It ends with the method's own return, so the method jumps to it.
    Epilogue,
}

impl Outlined {
    /// Longer sequences seldom repeat.
    pub(crate) const MAX_BYTES: usize = 27;

    pub(crate) fn new(code: &[u8], exit: OutlinedExit) -> Self {
        let mut bytes = [0; Self::MAX_BYTES];
        bytes[..code.len()].copy_from_slice(code);
        Self { bytes, length: code.len() as u8, exit }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

/// A shared routine that a processor's folder both calls and generates. The machine layer only
/// passes it along, and a processor need have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IsaStub {
    /// One of x86's.
    X86(X86Stub),
}

impl IsaStub {
    pub(crate) fn generate(self) -> Code<Stub> {
        match self {
            Self::X86(stub) => stub.generate(),
        }
    }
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
            Self::Enter { frame, poll: None, .. } => write!(f, "enter({})", frame.size),
            Self::Enter { frame, poll: Some(_), .. } => write!(f, "enter_and_poll({})", frame.size),
            Self::CheckEntry { size, .. } => write!(f, "check_entry({size})"),
            Self::SuspendOnEntry(_) => f.write_str("suspend_on_entry"),
            Self::CheckNull(_) => f.write_str("check_null"),
            Self::CheckBounds { .. } => f.write_str("check_bounds"),
            Self::ThrowBounds { .. } => f.write_str("bounds"),
            Self::ThrowElement { .. } => f.write_str("element"),
            Self::Outlined(routine) => match routine.exit {
                OutlinedExit::Return => f.write_str("outlined"),
                OutlinedExit::Epilogue => f.write_str("outlined_return"),
                OutlinedExit::Thunk(thunk) => write!(f, "outlined_{}", Self::Thunk(thunk)),
            },
            Self::Isa(IsaStub::X86(stub)) => stub.fmt(f),
        }
    }
}
