//! The text form of the IR.

mod module;
mod parse;
mod print;
mod token;

pub use module::{Module, ModuleError};
pub use parse::ParseError;
pub(crate) use token::{Lexer, Token, token_enum};

use crate::Linkage;

token_enum! {
    /// A field of a function's header that differs from its default.
    pub enum Attribute {
        Thunk(linkage: Linkage) = "thunk",
        Receiver = "receiver",
        Ins(words: u16) = "ins",
        Registers(count: u16) = "registers",
        Hot = "hot",
        ChecksStack = "checks_stack",
        StackMargin(bytes: u32) = "stack_margin",
        ProbesStack = "probes_stack",
        PollsOnEntry = "polls_on_entry",
    }
}
