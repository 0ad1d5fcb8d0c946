//! Writes lowered functions as LLVM text.
//!
//! References are plain words, and pointers use the typed syntax, which old and new LLVMs both
//! read. Calls go to the same thunks as ours do, by the processor's C convention.

/// Writes an instruction that has no result.
macro_rules! emit {
    ($writer:ident, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.push(text);
    }};
}

/// Writes an instruction, and yields the name of its result.
macro_rules! temp {
    ($writer:ident, $($format:tt)*) => {{
        let (instruction, name) = (format!($($format)*), $writer.fresh());
        emit!($writer, "%{name} = {instruction}");
        format!("%{name}")
    }};
}

mod arithmetic;
mod control;
mod instructions;
mod module;
mod runtime;
mod writer;

pub use self::module::{Definition, function_name, module};
pub use self::runtime::SIGNATURE_SEPARATOR;
pub use self::writer::Translation;
