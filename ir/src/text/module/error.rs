//! Why a text is refused.

use crate::{ClassId, MethodId, ParseError, State, VerifyError};

/// Text that is not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModuleError {
    /// It does not parse.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// It has nothing to compile.
    #[error("the text has no function")]
    Empty,
    /// A bare carriage return has made it one line, and that a comment.
    #[error("the text has no function; a carriage return ends no line unless a line feed follows")]
    OneComment,
    /// A function breaks the IR's rules.
    #[error("the function at line {line}: {error}")]
    Invalid {
        /// Where the function starts.
        line: usize,
        /// What it breaks.
        error: VerifyError,
    },
    /// Code would have no way to find a class.
    #[error("the function at line {line}: {class} needs a type index; give it `index(n)`")]
    NoIndex {
        /// Where the function starts.
        line: usize,
        /// The class.
        class: ClassId,
    },
    /// A frame state does not describe the frame of its function.
    #[error("the function at line {line}: {state} does not fit its operands or a debuggable frame")]
    FrameState {
        /// Where the function starts.
        line: usize,
        /// The state.
        state: State,
    },
    /// A debuggable function has a call that no frame state describes.
    #[error("the function at line {line}: no `frame_state` comes before the call at @{pc}")]
    MissingFrameState {
        /// Where the function starts.
        line: usize,
        /// The call's dex pc.
        pc: u32,
    },
    /// A call's operands or result are not those of its method.
    #[error("the function at line {line}: a call does not match the types of {method}")]
    Mismatch {
        /// Where the caller starts.
        line: usize,
        /// The callee.
        method: MethodId,
    },
}
