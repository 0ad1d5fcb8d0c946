//! The text form of the IR.

mod print;
mod token;

pub(crate) use token::{Lexer, Token, token_enum};
