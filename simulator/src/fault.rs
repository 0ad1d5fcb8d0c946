//! How a run ends badly.

use std::fmt;

/// A rule that the program's code, or its file, can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// The file does not load, or the program needs what the simulator lacks.
    Load,
    /// A safepoint or handler is missing from a table, or is mapped to an unsuitable instruction.
    Tables,
    /// A frame lacks its method or return address, or is not of its declared size.
    Frame,
    /// A register that calls must preserve is lost, or is not where the spill masks say.
    SpillMask,
    /// A root is not a live object.
    DeadRoot,
    /// An object was used after a collection had found no root for it.
    MissingRoot,
    /// An instance method's first argument register holds neither null nor a rooted object.
    Receiver,
    /// The register of a held lock holds neither null nor a rooted object.
    Monitor,
    /// A reference was stored without marking its holder's card.
    CardMark,
    /// The stack was not 16-aligned at a call.
    Alignment,
    /// Frames went deep into the reserve below the stack's end.
    StackReserve,
    /// A request to suspend went unanswered, or the suspend counter is wrecked.
    Poll,
    /// A method trace would lose track of the frames.
    Trace,
    /// The runtime could not rebuild a frame for its interpreter.
    Debugger,
    /// An entrypoint got an argument that it does not take, or does not exist on this processor.
    Entrypoint,
    /// Thread-local allocation has misused the library, or left the heap or its counts wrong.
    Allocator,
    /// The processor trapped, on a wild address, a bad instruction or a division.
    Trap,
}

/// A broken rule, and where it showed.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Fault {
    /// The rule.
    pub check: Check,
    /// What was found.
    pub detail: String,
    /// The compiled method, and the offset in its code.
    pub place: Option<(String, u32)>,
    /// What the program had printed.
    pub output: String,
}

impl Fault {
    fn new(check: Check, detail: impl fmt::Display) -> Self {
        Self { check, detail: detail.to_string(), place: None, output: String::new() }
    }

    pub(crate) fn load(detail: impl fmt::Display) -> Self {
        Self::new(Check::Load, detail)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.detail)?;
        match &self.place {
            Some((method, pc)) => write!(f, ", in {method} at pc {pc:#x} [{:?}]", self.check),
            None => Ok(()),
        }
    }
}

/// Why execution does not go on in order.
#[derive(Debug)]
pub enum Stop {
    /// A Java exception is on its way to a handler. No collection happens until it gets there.
    Throw(u32),
    Fault(Box<Fault>),
}

pub type Run<T> = Result<T, Stop>;

impl Check {
    /// A fault that has no place yet. The innermost compiled frame supplies one.
    pub(crate) fn fails(self, detail: impl fmt::Display) -> Stop {
        Stop::Fault(Box::new(Fault::new(self, detail)))
    }
}

impl Stop {
    /// Gives a fault its place, unless it has one.
    pub(crate) fn at(mut self, place: impl FnOnce() -> Option<(String, u32)>) -> Self {
        if let Stop::Fault(fault) = &mut self
            && fault.place.is_none()
        {
            fault.place = place();
        }
        self
    }
}
