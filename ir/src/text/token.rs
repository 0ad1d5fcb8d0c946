//! How the parts of an instruction are spelt, stated once for printing and parsing.

use std::fmt;

use art_abi::Entrypoint;

use super::Entity;
use crate::{Blob, Block, ClassId, MethodId, State, Table, Value};

/// Reads words and punctuation from what is left of a line.
#[derive(Clone, Copy)]
pub(crate) struct Lexer<'a>(pub &'a str);

/// What could have stood where reading has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    Punctuation(char),
    /// Described in words, such as "a number".
    Kind(&'static str),
    OneOf(&'static [&'static str]),
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Punctuation(punctuation) => write!(f, "`{punctuation}`"),
            Self::Kind(kind) => f.write_str(kind),
            Self::OneOf(spellings) => write!(f, "one of `{}`", spellings.join("`, `")),
        }
    }
}

impl<'a> Lexer<'a> {
    /// Takes a name or a number, which is empty at punctuation.
    pub fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.0 = rest;
        word
    }

    /// Takes a word only if `parse` accepts it.
    pub fn parse_word<T>(
        &mut self,
        expected: Expected,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Expected> {
        let mut after = *self;
        let value = parse(after.word()).ok_or(expected)?;
        *self = after;
        Ok(value)
    }

    /// Takes `punctuation` if it comes next.
    pub fn eat(&mut self, punctuation: char) -> Result<(), Expected> {
        let rest = self.0.trim_start().strip_prefix(punctuation);
        self.0 = rest.ok_or(Expected::Punctuation(punctuation))?;
        Ok(())
    }
}

/// Something whose `read` undoes its `write`.
pub(crate) trait Token: Sized {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    /// On failure, the lexer stands at what is wrong.
    fn read(lexer: &mut Lexer<'_>) -> Result<Self, Expected>;

    /// Visits the classes and methods within it.
    fn for_each_entity(&self, _visit: &mut dyn FnMut(Entity)) {}
}

macro_rules! word_tokens {
    ($($ty:ty: $kind:literal => $read:expr $(, as $entity:path)?;)*) => {$(
        impl Token for $ty {
            fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{self}")
            }

            fn read(lexer: &mut Lexer<'_>) -> Result<Self, Expected> {
                lexer.parse_word(Expected::Kind($kind), $read)
            }

            $(fn for_each_entity(&self, visit: &mut dyn FnMut(Entity)) {
                visit($entity(*self));
            })?
        }
    )*};
}

/// Reads a number in decimal, or in hexadecimal after `0x`.
pub(super) fn number<T: TryFrom<i128>>(word: &str) -> Option<T> {
    let hex = word.strip_prefix("0x").map(|digits| i128::from_str_radix(digits, 16));
    hex.unwrap_or_else(|| word.parse()).ok()?.try_into().ok()
}

/// An entity's number. The greatest is reserved, to stand for none.
fn index(word: &str, prefix: &str) -> Option<u32> {
    number(word.strip_prefix(prefix)?).filter(|&index| index != u32::MAX)
}

word_tokens! {
    bool: "`true` or `false`" => |word| word.parse().ok();
    u8: "a number up to 255" => number;
    u16: "a number up to 65535" => number;
    u32: "an unsigned 32-bit number" => number;
    i32: "a 32-bit number" => number;
    i64: "a 64-bit number" => number;
    Value: "a value such as `v1`" => |word| index(word, "v").map(Value::from_u32);
    Block: "a block such as `block1`" => |word| index(word, "block").map(Block::from_u32);
    Table: "a table such as `table0`" => |word| index(word, "table").map(Table::from_u32);
    Blob: "a blob such as `blob0`" => |word| index(word, "blob").map(Blob::from_u32);
    State: "a frame state such as `state0`" => |word| index(word, "state").map(State::from_u32);
    ClassId: "a class such as `class1`" => |word| index(word, "class").map(ClassId::from_u32), as Entity::Class;
    MethodId: "a method such as `method1`" => |word| index(word, "method").map(MethodId::from_u32), as Entity::Method;
}

impl Token for Entrypoint {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }

    fn read(lexer: &mut Lexer<'_>) -> Result<Self, Expected> {
        lexer.parse_word(Expected::Kind("an entrypoint such as `AllocObject`"), |name| {
            Self::ALL.iter().copied().find(|entrypoint| entrypoint.name() == name)
        })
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

            fn read(lexer: &mut $crate::text::Lexer<'_>) -> Result<Self, $crate::text::Expected> {
                let start = *lexer;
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
                        Ok(Self::$variant $(($first $(, $field)*))?)
                    })*
                    _ => {
                        *lexer = start;
                        Err($crate::text::Expected::OneOf(&[$($text),*]))
                    }
                }
            }

            fn for_each_entity(&self, _visit: &mut dyn FnMut($crate::text::Entity)) {
                match self {$(
                    Self::$variant $(($first $(, $field)*))? => {$(
                        $crate::text::Token::for_each_entity($first, _visit);
                        $($crate::text::Token::for_each_entity($field, _visit);)*
                    )?}
                )*}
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
