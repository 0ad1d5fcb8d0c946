//! Makes dex 035 files for tests, from a subset of smali's syntax.
//!
//! ```
//! let dex = dex_builder::assemble(
//!     ".class public LMain;
//!      .method static twice(I)I
//!          .registers 2
//!          mul-int/lit8 v0, p0, 2
//!          return v0
//!      .end method",
//! )?;
//! assert!(dex.starts_with(b"dex\n035\0"));
//! # Ok::<(), dex_builder::Error>(())
//! ```
//!
//! One text holds any number of classes. The directives are `.class`, `.super` (by default
//! `Object`), `.implements`, `.source`, `.field`, `.method`, `.registers`, `.line`, `.catch`,
//! `.catchall`, `.packed-switch`, `.sparse-switch` and `.array-data`. Numbers are integers, so a
//! float is written as its bits. Each mnemonic gives exactly its opcode, and nothing is verified
//! beyond the operands fitting their fields, so invalid bytecode can be written too.

mod code;
mod opcodes;
mod parse;
mod pool;
pub mod random;
mod syntax;
mod write;

pub use opcodes::mnemonics;

/// A line that cannot be assembled.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    /// The line's number, from 1.
    pub line: usize,
    /// What is wrong with it.
    pub message: String,
}

/// Assembles `source` into a dex file.
pub fn assemble(source: &str) -> Result<Vec<u8>, Error> {
    write::file(&parse::classes(source)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn method(body: &str) -> Result<Vec<u8>, Error> {
        assemble(&format!(".class LA;\n.method static m(J)V\n.registers 300\n{body}\n.end method"))
    }

    #[test]
    fn encodes_operands_and_payloads() {
        let dex = method(
            "const/4 v1, -2
             move-wide/from16 v2, p0
             packed-switch v1, :table
             :end
             return-void
             :table
             .packed-switch 7
             :end
             .end packed-switch",
        );
        let units: [u16; 14] = [0xe112, 0x205, 298, 0x12b, 5, 0, 0xe, 0, 0x100, 1, 7, 0, 3, 0];
        let code: Vec<u8> = units.iter().flat_map(|unit| unit.to_le_bytes()).collect();
        assert!(dex.unwrap().windows(code.len()).any(|window| window == code));
    }

    #[test]
    fn names_the_faulty_line() {
        for (body, message) in [
            ("const/4 v0, 8", "line 4: 8 does not fit in 4 bits"),
            ("move v16, v0", "line 4: 16 does not fit in 4 bits"),
            ("goto :nowhere", "line 4: no label :nowhere"),
            ("nop\nfrob v0", "line 5: unknown instruction frob"),
        ] {
            assert_eq!(method(body).unwrap_err().to_string(), message);
        }
    }
}
