//! The text form of the IR.

mod declare;
mod facts;
mod module;
mod names;
mod parse;
mod print;
mod token;

pub use declare::Declarations;
use facts::Attribute;
pub use module::{Module, ModuleError};
pub use names::{Entity, Names};
pub use parse::ParseError;
pub(crate) use token::{Expected, Lexer, Token, token_enum};
