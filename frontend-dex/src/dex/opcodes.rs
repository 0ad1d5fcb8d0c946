//! Each opcode's name and encoding.

/// How operands are laid out, by the names in the Dalvik specification: the length in code units,
/// the number of registers, and a letter for what else there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub(super) enum Format {
    F10x, F12x, F11n, F11x, F10t,
    F20t, F22x, F21t, F21s, F21h, F21c, F23x, F22b, F22t, F22s, F22c,
    F30t, F32x, F31i, F31t, F31c, F35c, F3rc,
    F45cc, F4rcc, F51l,
}

impl Format {
    #[inline]
    pub fn of(opcode: u8) -> Format {
        static FORMATS: [Format; 256] = {
            let (mut formats, mut opcode) = ([Format::F10x; 256], 0);
            while opcode < formats.len() {
                formats[opcode] = Format::classify(opcode as u8);
                opcode += 1;
            }
            formats
        };
        FORMATS[usize::from(opcode)]
    }

    /// The length in code units, of anything but a payload.
    pub const fn width(self) -> u8 {
        use Format::*;
        match self {
            F10x | F12x | F11n | F11x | F10t => 1,
            F20t | F22x | F21t | F21s | F21h | F21c | F23x | F22b | F22t | F22s | F22c => 2,
            F30t | F32x | F31i | F31t | F31c | F35c | F3rc => 3,
            F45cc | F4rcc => 4,
            F51l => 5,
        }
    }

    pub const fn classify(opcode: u8) -> Format {
        use Format::*;
        match opcode {
            0x01 | 0x04 | 0x07 | 0x21 | 0x7b..=0x8f | 0xb0..=0xcf => F12x,
            0x02 | 0x05 | 0x08 => F22x,
            0x03 | 0x06 | 0x09 => F32x,
            0x0a..=0x0d | 0x0f..=0x11 | 0x1d | 0x1e | 0x27 => F11x,
            0x12 => F11n,
            0x13 | 0x16 => F21s,
            0x14 | 0x17 => F31i,
            0x15 | 0x19 => F21h,
            0x18 => F51l,
            0x1a | 0x1c | 0x1f | 0x22 | 0x60..=0x6d | 0xfe | 0xff => F21c,
            0x1b => F31c,
            0x20 | 0x23 | 0x52..=0x5f | 0xe3..=0xe8 => F22c,
            0x24 | 0x6e..=0x72 | 0xe9 | 0xfc => F35c,
            0x25 | 0x74..=0x78 | 0xea | 0xfd => F3rc,
            0x26 | 0x2b | 0x2c => F31t,
            0x28 => F10t,
            0x29 => F20t,
            0x2a => F30t,
            0x2d..=0x31 | 0x44..=0x51 | 0x90..=0xaf => F23x,
            0x32..=0x37 => F22t,
            0x38..=0x3d => F21t,
            0xd0..=0xd7 => F22s,
            0xd8..=0xe2 => F22b,
            0xfa => F45cc,
            0xfb => F4rcc,
            _ => F10x,
        }
    }
}

/// An opcode's mnemonic, with Android 4.4's meaning of the quickened ones.
pub fn opcode_name(opcode: u8) -> &'static str {
    NAMES[usize::from(opcode)]
}

#[rustfmt::skip]
static NAMES: [&str; 256] = [
    "nop", "move", "move/from16", "move/16",
    "move-wide", "move-wide/from16", "move-wide/16", "move-object",
    "move-object/from16", "move-object/16", "move-result", "move-result-wide",
    "move-result-object", "move-exception", "return-void", "return",
    "return-wide", "return-object", "const/4", "const/16",
    "const", "const/high16", "const-wide/16", "const-wide/32",
    "const-wide", "const-wide/high16", "const-string", "const-string/jumbo",
    "const-class", "monitor-enter", "monitor-exit", "check-cast",
    "instance-of", "array-length", "new-instance", "new-array",
    "filled-new-array", "filled-new-array/range", "fill-array-data", "throw",
    "goto", "goto/16", "goto/32", "packed-switch",
    "sparse-switch", "cmpl-float", "cmpg-float", "cmpl-double",
    "cmpg-double", "cmp-long", "if-eq", "if-ne",
    "if-lt", "if-ge", "if-gt", "if-le",
    "if-eqz", "if-nez", "if-ltz", "if-gez",
    "if-gtz", "if-lez", "unused-3e", "unused-3f",
    "unused-40", "unused-41", "unused-42", "unused-43",
    "aget", "aget-wide", "aget-object", "aget-boolean",
    "aget-byte", "aget-char", "aget-short", "aput",
    "aput-wide", "aput-object", "aput-boolean", "aput-byte",
    "aput-char", "aput-short", "iget", "iget-wide",
    "iget-object", "iget-boolean", "iget-byte", "iget-char",
    "iget-short", "iput", "iput-wide", "iput-object",
    "iput-boolean", "iput-byte", "iput-char", "iput-short",
    "sget", "sget-wide", "sget-object", "sget-boolean",
    "sget-byte", "sget-char", "sget-short", "sput",
    "sput-wide", "sput-object", "sput-boolean", "sput-byte",
    "sput-char", "sput-short", "invoke-virtual", "invoke-super",
    "invoke-direct", "invoke-static", "invoke-interface", "return-void-barrier",
    "invoke-virtual/range", "invoke-super/range", "invoke-direct/range", "invoke-static/range",
    "invoke-interface/range", "unused-79", "unused-7a", "neg-int",
    "not-int", "neg-long", "not-long", "neg-float",
    "neg-double", "int-to-long", "int-to-float", "int-to-double",
    "long-to-int", "long-to-float", "long-to-double", "float-to-int",
    "float-to-long", "float-to-double", "double-to-int", "double-to-long",
    "double-to-float", "int-to-byte", "int-to-char", "int-to-short",
    "add-int", "sub-int", "mul-int", "div-int",
    "rem-int", "and-int", "or-int", "xor-int",
    "shl-int", "shr-int", "ushr-int", "add-long",
    "sub-long", "mul-long", "div-long", "rem-long",
    "and-long", "or-long", "xor-long", "shl-long",
    "shr-long", "ushr-long", "add-float", "sub-float",
    "mul-float", "div-float", "rem-float", "add-double",
    "sub-double", "mul-double", "div-double", "rem-double",
    "add-int/2addr", "sub-int/2addr", "mul-int/2addr", "div-int/2addr",
    "rem-int/2addr", "and-int/2addr", "or-int/2addr", "xor-int/2addr",
    "shl-int/2addr", "shr-int/2addr", "ushr-int/2addr", "add-long/2addr",
    "sub-long/2addr", "mul-long/2addr", "div-long/2addr", "rem-long/2addr",
    "and-long/2addr", "or-long/2addr", "xor-long/2addr", "shl-long/2addr",
    "shr-long/2addr", "ushr-long/2addr", "add-float/2addr", "sub-float/2addr",
    "mul-float/2addr", "div-float/2addr", "rem-float/2addr", "add-double/2addr",
    "sub-double/2addr", "mul-double/2addr", "div-double/2addr", "rem-double/2addr",
    "add-int/lit16", "rsub-int", "mul-int/lit16", "div-int/lit16",
    "rem-int/lit16", "and-int/lit16", "or-int/lit16", "xor-int/lit16",
    "add-int/lit8", "rsub-int/lit8", "mul-int/lit8", "div-int/lit8",
    "rem-int/lit8", "and-int/lit8", "or-int/lit8", "xor-int/lit8",
    "shl-int/lit8", "shr-int/lit8", "ushr-int/lit8", "iget-quick",
    "iget-wide-quick", "iget-object-quick", "iput-quick", "iput-wide-quick",
    "iput-object-quick", "invoke-virtual-quick", "invoke-virtual/range-quick", "unused-eb",
    "unused-ec", "unused-ed", "unused-ee", "unused-ef",
    "unused-f0", "unused-f1", "unused-f2", "unused-f3",
    "unused-f4", "unused-f5", "unused-f6", "unused-f7",
    "unused-f8", "unused-f9", "invoke-polymorphic", "invoke-polymorphic/range",
    "invoke-custom", "invoke-custom/range", "const-method-handle", "const-method-type",
];
