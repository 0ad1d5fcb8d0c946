//! How the parts of an instruction are spelt, stated once for printing and parsing.

use std::fmt;

use art_abi::Entrypoint;

use crate::{Blob, Block, ClassId, MethodId, State, Table, Value};

/// Reads words and punctuation from one line.
pub(crate) struct Lexer<'a>(pub &'a str);

impl<'a> Lexer<'a> {
    /// Takes a name or a number, which is empty at punctuation.
    pub fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.0 = rest;
        word
    }

    /// Takes `punctuation` if it comes next.
    pub fn eat(&mut self, punctuation: char) -> Option<()> {
        self.0 = self.0.trim_start().strip_prefix(punctuation)?;
        Some(())
    }
}

/// Something whose `read` undoes its `write`.
pub(crate) trait Token: Sized {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
    fn read(lexer: &mut Lexer<'_>) -> Option<Self>;
}

macro_rules! word_tokens {
    ($($ty:ty => $read:expr,)*) => {$(
        impl Token for $ty {
            fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{self}")
            }

            fn read(lexer: &mut Lexer<'_>) -> Option<Self> {
                $read(lexer.word())
            }
        }
    )*};
}

/// Reads a number in decimal, or in hexadecimal after `0x`.
pub(super) fn number<T: TryFrom<i128>>(word: &str) -> Option<T> {
    let hex = word.strip_prefix("0x").map(|digits| i128::from_str_radix(digits, 16));
    hex.unwrap_or_else(|| word.parse()).ok()?.try_into().ok()
}

fn index(word: &str, prefix: &str) -> Option<u32> {
    number(word.strip_prefix(prefix)?).filter(|&index| index != u32::MAX)
}

word_tokens! {
    bool => |word: &str| word.parse().ok(),
    u8 => number,
    u16 => number,
    u32 => number,
    i32 => number,
    i64 => number,
    Value => |word| index(word, "v").map(Value::from_u32),
    Block => |word| index(word, "block").map(Block::from_u32),
    Table => |word| index(word, "table").map(Table::from_u32),
    Blob => |word| index(word, "blob").map(Blob::from_u32),
    State => |word| index(word, "state").map(State::from_u32),
    ClassId => |word| index(word, "class").map(ClassId::from_u32),
    MethodId => |word| index(word, "method").map(MethodId::from_u32),
}

impl Token for Entrypoint {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }

    fn read(lexer: &mut Lexer<'_>) -> Option<Self> {
        let name = lexer.word();
        Self::ALL.iter().copied().find(|entrypoint| entrypoint.name() == name)
    }
}

/// Declares an enum whose variants are spelt `name` or `name(field, field)`.
macro_rules! token_enum {
    ($(
        $(#[$meta:meta])*
        pub enum $name:ident {$(
            $(#[$variant_meta:meta])*
            $variant:ident $(($first:ident: $first_ty:ty $(, $field:ident: $ty:ty)*))? = $text:literal,
        )*}
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {$(
            $(#[$variant_meta])*
            #[doc = concat!("\n\n`", $text, $("(", stringify!($first $(, $field)*), ")",)? "`")]
            $variant $(($first_ty $(, $ty)*))?,
        )*}

        impl $crate::text::Token for $name {
            fn write(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {$(
                    Self::$variant $(($first $(, $field)*))? => {
                        f.write_str($text)?;
                        $(
                            f.write_str("(")?;
                            $crate::text::Token::write($first, f)?;
                            $(
                                f.write_str(", ")?;
                                $crate::text::Token::write($field, f)?;
                            )*
                            f.write_str(")")?;
                        )?
                    }
                )*}
                Ok(())
            }

            fn read(lexer: &mut $crate::text::Lexer<'_>) -> Option<Self> {
                match lexer.word() {
                    $($text => {
                        $(
                            lexer.eat('(')?;
                            let $first = <$first_ty as $crate::text::Token>::read(lexer)?;
                            $(
                                lexer.eat(',')?;
                                let $field = <$ty as $crate::text::Token>::read(lexer)?;
                            )*
                            lexer.eat(')')?;
                        )?
                        Some(Self::$variant $(($first $(, $field)*))?)
                    })*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                $crate::text::Token::write(self, f)
            }
        }
    )*};
}
pub(crate) use token_enum;
