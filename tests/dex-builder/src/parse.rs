//! From text to classes.

use crate::Error;
use crate::opcodes::Opcode;
use crate::syntax::*;

type Parsed<T> = Result<T, String>;

pub fn classes(source: &str) -> Result<Vec<Class<'_>>, Error> {
    let mut parser = Parser { lines: source.lines(), line: 0, classes: Vec::new() };
    while let Some((word, rest)) = parser.next_line() {
        parser.declaration(word, rest).map_err(|message| Error { line: parser.line, message })?;
    }
    Ok(parser.classes)
}

struct Parser<'a> {
    lines: std::str::Lines<'a>,
    line: usize,
    classes: Vec<Class<'a>>,
}

impl<'a> Parser<'a> {
    /// The first word and the rest of the next line that has any.
    fn next_line(&mut self) -> Option<(&'a str, &'a str)> {
        loop {
            let line = self.lines.next()?;
            self.line += 1;
            let strings_end = line.rfind('"').unwrap_or(0);
            let comment = line[strings_end..].find('#').map_or(line.len(), |at| strings_end + at);
            let line = line[..comment].trim();
            if !line.is_empty() && !line.starts_with('#') {
                let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
                return Some((word, rest.trim_start()));
            }
        }
    }

    /// The next line, unless it ends the current block.
    fn block_line(&mut self) -> Parsed<Option<(&'a str, &'a str)>> {
        Ok(Some(self.next_line().ok_or("missing .end")?).filter(|line| line.0 != ".end"))
    }

    fn declaration(&mut self, word: &str, rest: &'a str) -> Parsed<()> {
        if word == ".class" {
            let (flags, descriptor) = flags_and_name(rest)?;
            let superclass = "Ljava/lang/Object;";
            self.classes.push(Class { flags, descriptor, superclass, ..Class::default() });
            return Ok(());
        }
        let mut class = self.classes.pop().ok_or("expected .class")?;
        match word {
            ".super" => class.superclass = rest,
            ".implements" => class.interfaces.push(rest),
            ".source" => class.source = Some(string(rest)?),
            ".field" => {
                let (head, value) = rest.split_once(" = ").unzip();
                let (flags, name) = flags_and_name(head.unwrap_or(rest))?;
                let (member, value) = (member(class.descriptor, name)?, value.map(operand));
                class.fields.push(Field { flags, member, value: value.transpose()? });
            }
            ".method" => class.methods.push(self.method(class.descriptor, rest)?),
            _ => return Err(format!("unknown directive {word}")),
        }
        self.classes.push(class);
        Ok(())
    }

    fn method(&mut self, class: &'a str, head: &'a str) -> Parsed<Method<'a>> {
        let (flags, name) = flags_and_name(head)?;
        let member = member(class, name)?;
        let mut method = Method { flags, member, registers: 0, items: Vec::new() };
        let mut first_argument = 0;
        while let Some((word, rest)) = self.block_line()? {
            let item = match word {
                ".registers" => {
                    method.registers = number(rest)? as u32;
                    let locals = method.registers.checked_sub(method.argument_words());
                    first_argument = locals.ok_or("fewer registers than arguments")?;
                    continue;
                }
                ".line" => Item::Line(number(rest)?),
                ".catch" | ".catchall" => {
                    catch(rest).ok_or("expected {:start .. :end} :handler")?
                }
                ".packed-switch" => {
                    let targets = self.block(|label, _| Ok(label))?;
                    Item::PackedSwitch { first_key: number(rest)?, targets }
                }
                ".sparse-switch" => {
                    let case = |key, to: &'a str| Ok((number(key)?, to.trim_start_matches("-> ")));
                    Item::SparseSwitch { cases: self.block(case)? }
                }
                ".array-data" => {
                    let rows = self.block(|first, more| {
                        let words = [first].into_iter().chain(more.split_whitespace());
                        words.map(number).collect::<Parsed<Vec<_>>>()
                    })?;
                    Item::ArrayData { width: number(rest)? as usize, elements: rows.concat() }
                }
                _ if word.starts_with(':') => Item::Label(word),
                _ => instruction(word, rest, first_argument)?,
            };
            method.items.push((self.line, item));
        }
        Ok(method)
    }

    fn block<T>(&mut self, parse: impl Fn(&'a str, &'a str) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut parsed = Vec::new();
        while let Some((word, rest)) = self.block_line()? {
            parsed.push(parse(word, rest)?);
        }
        Ok(parsed)
    }
}

fn flags_and_name(line: &str) -> Parsed<(u32, &str)> {
    let mut words = line.split_whitespace();
    let name = words.next_back().ok_or("expected a name")?;
    let flag = |word| {
        Ok(match word {
            "public" => 0x1,
            "private" => ACC_PRIVATE,
            "protected" => 0x4,
            "static" => ACC_STATIC,
            "final" => 0x10,
            "synchronized" => 0x20,
            "volatile" | "bridge" => 0x40,
            "transient" | "varargs" => 0x80,
            "native" => 0x100,
            "interface" => 0x200,
            "abstract" => 0x400,
            "synthetic" => 0x1000,
            "enum" => 0x4000,
            "constructor" => ACC_CONSTRUCTOR,
            "declared-synchronized" => 0x2_0000,
            _ => return Err(format!("unknown flag {word}")),
        })
    };
    Ok((words.map(flag).sum::<Parsed<u32>>()?, name))
}

fn member<'a>(class: &'a str, text: &'a str) -> Parsed<Member<'a>> {
    let (name, ty) = match text.find('(') {
        Some(at) if text[at..].contains(')') => text.split_at(at),
        _ => text.split_once(':').ok_or(format!("{text} is neither a field nor a method"))?,
    };
    Ok(Member { class, name, ty })
}

fn catch(line: &str) -> Option<Item<'_>> {
    let (ty, rest) = line.split_once('{')?;
    let (range, handler) = rest.split_once('}')?;
    let (start, end) = range.split_once(" .. ")?;
    let ty = Some(ty.trim()).filter(|ty| !ty.is_empty());
    Some(Item::Catch { ty, start, end, handler: handler.trim() })
}

fn instruction<'a>(mnemonic: &str, mut rest: &'a str, first_argument: u32) -> Parsed<Item<'a>> {
    let opcode =
        Opcode::named(mnemonic).ok_or_else(|| format!("unknown instruction {mnemonic}"))?;
    let register = |word: &str| {
        let base = if word.starts_with('p') { first_argument } else { 0 };
        let number = word.strip_prefix(['v', 'p']).and_then(|digits| digits.parse::<u32>().ok());
        number.map(|number| base + number).ok_or_else(|| format!("{word} is not a register"))
    };
    let mut registers = Vec::new();
    if let Some((list, tail)) = rest.strip_prefix('{').and_then(|list| list.split_once('}')) {
        if let Some((first, last)) = list.split_once(" .. ") {
            registers.extend(register(first)?..=register(last)?);
        } else {
            let words = list.split([',', ' ']).filter(|word| !word.is_empty());
            registers = words.map(register).collect::<Parsed<_>>()?;
        }
        rest = tail.trim_start_matches([',', ' ']);
    }
    while rest.starts_with(['v', 'p']) {
        let (word, tail) = rest.split_once(',').unwrap_or((rest, ""));
        registers.push(register(word)?);
        rest = tail.trim_start();
    }
    let operand = (!rest.is_empty()).then(|| operand(rest)).transpose()?;
    Ok(Item::Instruction { opcode, registers, operand })
}

fn operand(word: &str) -> Parsed<Operand<'_>> {
    Ok(match (word.chars().next(), word.split_once("->")) {
        (Some(':'), _) => Operand::Label(word),
        (Some('"'), _) => Operand::String(string(word)?),
        (Some('-' | '0'..='9'), _) => Operand::Number(number(word)?),
        (_, Some((class, name))) if name.contains('(') => Operand::Method(member(class, name)?),
        (_, Some((class, name))) => Operand::Field(member(class, name)?),
        (_, None) => Operand::Type(word),
    })
}

fn number(word: &str) -> Parsed<i64> {
    let digits = word.trim_start_matches('-').trim_end_matches(['L', 's', 't']);
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    let magnitude = magnitude.map_err(|_| format!("{word} is not a number"))? as i64;
    Ok(if word.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

fn string(quoted: &str) -> Parsed<Text> {
    let malformed = || format!("{quoted} is not a string");
    let mut rest =
        quoted.strip_prefix('"').and_then(|s| s.strip_suffix('"')).ok_or_else(malformed)?;
    let mut units = Text::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let hex = escape.get(1..5).and_then(|hex| u16::from_str_radix(hex, 16).ok());
        let (unit, length) = match (escape.bytes().next(), hex) {
            (Some(b'u'), Some(unit)) => (unit, 5),
            (Some(b'n'), _) => (b'\n'.into(), 1),
            (Some(same @ (b'"' | b'\\')), _) => (same.into(), 1),
            _ => return Err(malformed()),
        };
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    Ok(units)
}
