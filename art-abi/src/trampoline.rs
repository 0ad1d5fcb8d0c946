//! The routines of a boot OAT file through which the image's methods reach the runtime.

use crate::Entrypoint;

/// A jump through the thread's table of functions. An image cannot hold addresses in `libart.so`,
/// which moves, so it holds those of these. The order is that of the OAT header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trampoline {
    /// The interpreter calls a method that has no code.
    InterpreterToInterpreter,
    /// The interpreter calls a method's code.
    InterpreterToCode,
    /// Looks up the C function of a native method.
    JniLookup,
    /// Unused by a Quick runtime.
    PortableResolution,
    /// Unused by a Quick runtime.
    PortableToInterpreter,
    /// Resolves the method called, and initialises its class.
    Resolution,
    /// Compiled code calls a method that has none.
    CodeToInterpreter,
}

/// Where a trampoline finds the thread, on a processor whose C code reserves no register for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadAccess {
    /// It is the first argument.
    Argument,
    /// The first argument is a `JNIEnv*`, which holds it at this offset.
    InJniEnv(i32),
    /// It is where compiled code keeps it.
    Managed,
}

impl Trampoline {
    /// Every trampoline, in order.
    pub const ALL: [Self; 7] = [
        Self::InterpreterToInterpreter,
        Self::InterpreterToCode,
        Self::JniLookup,
        Self::PortableResolution,
        Self::PortableToInterpreter,
        Self::Resolution,
        Self::CodeToInterpreter,
    ];

    /// The offset in the thread of the function that it jumps to.
    pub const fn thread_offset(self) -> i32 {
        match self {
            Self::InterpreterToInterpreter => 316,
            Self::InterpreterToCode => 320,
            Self::JniLookup => 324,
            Self::PortableResolution => 328,
            Self::PortableToInterpreter => 332,
            Self::Resolution => Entrypoint::QuickResolutionTrampoline.offset(),
            Self::CodeToInterpreter => Entrypoint::QuickToInterpreterBridge.offset(),
        }
    }

    /// How it finds the thread. The first three are called from C.
    pub const fn thread_access(self) -> ThreadAccess {
        match self {
            Self::InterpreterToInterpreter | Self::InterpreterToCode => ThreadAccess::Argument,
            Self::JniLookup => ThreadAccess::InJniEnv(4),
            _ => ThreadAccess::Managed,
        }
    }
}
