//! The instructions of dex 035, and their formats.

use std::collections::HashMap;
use std::sync::LazyLock;

/// The fields that follow an opcode byte, from the least significant bit up.
pub type Format = &'static [Field];

/// A part of an instruction, with its width in bits.
#[derive(Clone, Copy)]
pub enum Field {
    Zero(u32),
    Register(u32),
    Literal(u32),
    /// The top 16 bits of a literal of this width.
    High(u32),
    Branch(u32),
    Index(u32),
    /// A count, an index and five registers.
    List,
    /// A count, an index and a first register.
    Range,
}

impl Field {
    pub fn bits(self) -> u32 {
        match self {
            Zero(bits) | Register(bits) | Literal(bits) | Branch(bits) | Index(bits) => bits,
            High(_) => 16,
            List | Range => 40,
        }
    }
}

use Field::*;

#[derive(Clone, Copy)]
pub struct Opcode {
    pub byte: u8,
    pub format: Format,
}

impl Opcode {
    pub fn named(mnemonic: &str) -> Option<Self> {
        TABLE.get(mnemonic).copied()
    }

    pub fn units(self) -> usize {
        (8 + self.format.iter().map(|field| field.bits()).sum::<u32>()) as usize / 16
    }
}

/// The mnemonic of every instruction, in no particular order.
pub fn mnemonics() -> impl Iterator<Item = &'static str> {
    TABLE.keys().map(String::as_str)
}

static TABLE: LazyLock<HashMap<String, Opcode>> = LazyLock::new(|| {
    const A: Field = Register(8);
    const N: Field = Register(4);
    let mut table = HashMap::new();
    // Adds consecutive opcodes, named by putting each word of `words` in `pattern`.
    let mut run = |first: u8, pattern: &str, words: &str, format: Format| {
        for (byte, word) in (first..).zip(words.split(' ')) {
            table.insert(pattern.replace('*', word), Opcode { byte, format });
        }
    };
    run(0x00, "*", "nop", &[Zero(8)]);
    for (first, name) in [(0x01, "move"), (0x04, "move-wide"), (0x07, "move-object")] {
        run(first, "*", name, &[N, N]);
        run(first + 1, "*/from16", name, &[A, Register(16)]);
        run(first + 2, "*/16", name, &[Zero(8), Register(16), Register(16)]);
    }
    run(0x0a, "move-*", "result result-wide result-object exception", &[A]);
    run(0x0e, "*", "return-void", &[Zero(8)]);
    run(0x0f, "return*", " -wide -object", &[A]);
    run(0x12, "*", "const/4", &[N, Literal(4)]);
    for (first, name) in [(0x13, "const/16"), (0x16, "const-wide/16")] {
        run(first, "*", name, &[A, Literal(16)]);
    }
    for (first, name) in [(0x14, "const"), (0x17, "const-wide/32")] {
        run(first, "*", name, &[A, Literal(32)]);
    }
    run(0x15, "*", "const/high16", &[A, High(32)]);
    run(0x18, "*", "const-wide", &[A, Literal(64)]);
    run(0x19, "*", "const-wide/high16", &[A, High(64)]);
    run(0x1a, "*", "const-string", &[A, Index(16)]);
    run(0x1b, "*", "const-string/jumbo", &[A, Index(32)]);
    run(0x1c, "*", "const-class", &[A, Index(16)]);
    run(0x1d, "monitor-*", "enter exit", &[A]);
    run(0x1f, "*", "check-cast", &[A, Index(16)]);
    run(0x20, "*", "instance-of", &[N, N, Index(16)]);
    run(0x21, "*", "array-length", &[N, N]);
    run(0x22, "*", "new-instance", &[A, Index(16)]);
    run(0x23, "*", "new-array", &[N, N, Index(16)]);
    run(0x24, "*", "filled-new-array", &[List]);
    run(0x25, "*", "filled-new-array/range", &[Range]);
    run(0x26, "*", "fill-array-data", &[A, Branch(32)]);
    run(0x27, "*", "throw", &[A]);
    run(0x28, "*", "goto", &[Branch(8)]);
    run(0x29, "*", "goto/16", &[Zero(8), Branch(16)]);
    run(0x2a, "*", "goto/32", &[Zero(8), Branch(32)]);
    run(0x2b, "*-switch", "packed sparse", &[A, Branch(32)]);
    run(0x2d, "cmp*", "l-float g-float l-double g-double -long", &[A, A, A]);
    run(0x32, "if-*", "eq ne lt ge gt le", &[N, N, Branch(16)]);
    run(0x38, "if-*z", "eq ne lt ge gt le", &[A, Branch(16)]);
    let kinds = " -wide -object -boolean -byte -char -short";
    for (step, verb) in [(0, "get"), (7, "put")] {
        run(0x44 + step, &format!("a{verb}*"), kinds, &[A, A, A]);
        run(0x52 + step, &format!("i{verb}*"), kinds, &[N, N, Index(16)]);
        run(0x60 + step, &format!("s{verb}*"), kinds, &[A, Index(16)]);
    }
    run(0x6e, "invoke-*", "virtual super direct static interface", &[List]);
    run(0x74, "invoke-*/range", "virtual super direct static interface", &[Range]);
    run(0x7b, "*", "neg-int not-int neg-long not-long neg-float neg-double", &[N, N]);
    run(0x81, "int-to-*", "long float double", &[N, N]);
    run(0x84, "long-to-*", "int float double", &[N, N]);
    run(0x87, "float-to-*", "int long double", &[N, N]);
    run(0x8a, "double-to-*", "int long float", &[N, N]);
    run(0x8d, "int-to-*", "byte char short", &[N, N]);
    let (integer, real) = ("add sub mul div rem and or xor shl shr ushr", "add sub mul div rem");
    for (first, ty, operations) in [
        (0x90, "int", integer),
        (0x9b, "long", integer),
        (0xa6, "float", real),
        (0xab, "double", real),
    ] {
        run(first, &format!("*-{ty}"), operations, &[A, A, A]);
        run(first + 0x20, &format!("*-{ty}/2addr"), operations, &[N, N]);
    }
    run(0xd0, "*-int/lit16", "add", &[N, N, Literal(16)]);
    run(0xd1, "*", "rsub-int", &[N, N, Literal(16)]);
    run(0xd2, "*-int/lit16", "mul div rem and or xor", &[N, N, Literal(16)]);
    run(0xd8, "*-int/lit8", "add rsub mul div rem and or xor shl shr ushr", &[A, A, Literal(8)]);
    table
});
