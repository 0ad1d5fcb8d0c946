//! Reads functions from text, a line at a time. Values and blocks keep their numbers.

use std::str::FromStr;

use cranelift_entity::EntityRef;

use super::print::{Signature, implied_ins};
use super::token::number;
use super::{Attribute, Expected, Lexer, Token};
use crate::{
    Blob, Block, DeadReference, FrameState, Function, Header, MethodId, Op, Site, State, Table,
    Type, Value,
};

/// How many numbers of values and blocks a text may skip, besides one for each of its bytes.
const SPARE_NUMBERS: usize = 1 << 18;

const OPERANDS: &str = "an operand such as `v1`, `a1`, `5`, `5L`, `1.5f`, `1.5d` or `null`";

/// Text that is not IR. Lines count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// Something else stands where the grammar needs `wanted`.
    #[error("line {line}: expected {wanted}, found {found:?}")]
    Expected {
        /// Where.
        line: usize,
        /// What may come next.
        wanted: String,
        /// The start of what does.
        found: String,
    },
    /// A name is used, and not defined.
    #[error("line {line}: {name} is not defined")]
    Undefined {
        /// Where.
        line: usize,
        /// The name.
        name: String,
    },
    /// A name is defined twice.
    #[error("line {line}: {name} is already defined")]
    Redefined {
        /// Where.
        line: usize,
        /// The name.
        name: String,
    },
    /// A name's number is out of proportion to the text.
    #[error("line {line}: the number of {name} is too large")]
    TooLarge {
        /// Where.
        line: usize,
        /// The name.
        name: String,
    },
}

pub(super) type Result<T> = std::result::Result<T, ParseError>;

/// What is left of a line.
pub(super) struct Line<'a> {
    pub number: usize,
    pub lexer: Lexer<'a>,
}

impl Line<'_> {
    /// Takes what `read` accepts, or else nothing.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Lexer<'_>) -> Option<T>) -> Option<T> {
        let mut lexer = self.lexer;
        let result = read(&mut lexer)?;
        self.lexer = lexer;
        Some(result)
    }

    pub fn maybe<T: Token>(&mut self) -> Option<T> {
        self.attempt(|lexer| T::read(lexer).ok())
    }

    pub fn starts_with(&self, keyword: &str) -> bool {
        { self.lexer }.word() == keyword
    }

    /// Takes `keyword` if it comes next.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let is_next = self.starts_with(keyword);
        if is_next {
            self.lexer.word();
        }
        is_next
    }

    pub fn eat(&mut self, punctuation: char) -> bool {
        self.lexer.eat(punctuation).is_ok()
    }

    /// `wanted` describes the whole token. An error within it tells what is wrong there instead.
    pub fn expect<T: Token>(&mut self, wanted: &'static str) -> Result<T> {
        let start = self.lexer.0.len();
        T::read(&mut self.lexer).map_err(|expected| match expected {
            _ if self.lexer.0.len() < start => self.expected(expected),
            Expected::OneOf(_) => self.expected(format_args!("{wanted}, {expected}")),
            _ => self.expected(wanted),
        })
    }

    pub fn expect_with<T>(
        &mut self,
        read: fn(&mut Lexer<'_>) -> std::result::Result<T, Expected>,
    ) -> Result<T> {
        read(&mut self.lexer).map_err(|expected| self.expected(expected))
    }

    pub fn punctuation(&mut self, punctuation: char) -> Result<()> {
        self.lexer.eat(punctuation).map_err(|expected| self.expected(expected))
    }

    pub fn is_done(&self) -> bool {
        self.lexer.0.trim().is_empty()
    }

    pub fn finish(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    pub fn expected(&self, wanted: impl ToString) -> ParseError {
        let found = self.lexer.0.trim().chars().take(40).collect();
        ParseError::Expected { line: self.number, wanted: wanted.to_string(), found }
    }

    pub fn undefined(&self, name: impl ToString) -> ParseError {
        ParseError::Undefined { line: self.number, name: name.to_string() }
    }

    pub fn redefined(&self, name: impl ToString) -> ParseError {
        ParseError::Redefined { line: self.number, name: name.to_string() }
    }

    pub fn too_large(&self, name: impl ToString) -> ParseError {
        ParseError::TooLarge { line: self.number, name: name.to_string() }
    }

    /// Reads items, with commas between them, up to a closing parenthesis.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(')') {
            return Ok(());
        }
        item(self)?;
        while self.eat(',') {
            item(self)?;
        }
        self.punctuation(')')
    }

    fn typed(&mut self) -> Result<Type> {
        self.punctuation(':')?;
        self.expect("a type")
    }
}

/// The lines that hold more than a comment.
pub(super) struct Source<'a> {
    lines: std::str::Lines<'a>,
    number: usize,
    /// How many more values and blocks may be made by naming them.
    budget: usize,
}

impl<'a> Iterator for Source<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        self.lines.find_map(|text| {
            self.number += 1;
            let code = text.split_once("//").map_or(text, |(code, _)| code);
            Some(Line { number: self.number, lexer: Lexer(code) }).filter(|line| !line.is_done())
        })
    }
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { lines: text.lines(), number: 0, budget: SPARE_NUMBERS + text.len() }
    }

    fn require(&mut self, wanted: &'static str) -> Result<Line<'a>> {
        let (wanted, found) = (wanted.into(), "the end of the text".into());
        self.next().ok_or(ParseError::Expected { line: self.number.max(1), wanted, found })
    }

    /// Reads the function whose first line is `first`.
    pub fn function(&mut self, mut first: Line<'_>) -> Result<Function> {
        let mut parser = Parser::default();
        parser.header(&mut first)?;
        let mut body = Vec::new();
        loop {
            let mut line = self.require("`}`")?;
            if line.eat('}') {
                line.finish()?;
                break;
            }
            parser.declare(&line, &mut self.budget)?;
            body.push(line);
        }
        for line in &mut body {
            parser.line(line)?;
            line.finish()?;
        }
        Ok(parser.func)
    }
}

impl FromStr for Function {
    type Err = ParseError;

    /// Reads one function, and does not verify it.
    fn from_str(text: &str) -> Result<Self> {
        let mut source = Source::new(text);
        let first = source.require("`function`")?;
        let func = source.function(first)?;
        source.next().map_or(Ok(func), |line| Err(line.expected("the end of the text")))
    }
}

#[derive(Default)]
struct Parser {
    func: Function,
    signature: Signature,
    /// Which numbers the text defines.
    values: Vec<bool>,
    blocks: Vec<bool>,
    current: Option<Block>,
}

fn argument_word(lexer: &mut Lexer<'_>) -> Option<u16> {
    lexer.word().strip_prefix('a')?.parse().ok()
}

/// Notes in `defined` that the text defines `name`.
fn define<E: EntityRef + ToString>(
    defined: &mut Vec<bool>,
    name: E,
    line: &Line<'_>,
    budget: &mut usize,
) -> Result<()> {
    let growth = name.index().saturating_add(1).saturating_sub(defined.len());
    *budget = budget.checked_sub(growth).ok_or_else(|| line.too_large(name))?;
    defined.resize(defined.len() + growth, false);
    let known = std::mem::replace(&mut defined[name.index()], true);
    if known { Err(line.redefined(name)) } else { Ok(()) }
}

fn lookup<E: EntityRef + ToString>(defined: &[bool], name: E, line: &Line<'_>) -> Result<E> {
    if defined.get(name.index()) == Some(&true) { Ok(name) } else { Err(line.undefined(name)) }
}

impl Parser {
    fn header(&mut self, line: &mut Line<'_>) -> Result<()> {
        if !line.keyword("function") {
            return Err(line.expected("`function`, `dispatch`, or a class or method to declare"));
        }
        let method = line.maybe::<MethodId>();
        line.punctuation('(')?;
        line.list(|line| {
            let word = line.attempt(argument_word).ok_or_else(|| line.expected("an argument"))?;
            let earlier = self.signature.insert(word, line.typed()?);
            earlier.map_or(Ok(()), |_| Err(line.redefined(format!("a{word}"))))
        })?;
        let mut header = Header { method, ins: implied_ins(&self.signature), ..Header::default() };
        let mut registers = None;
        while !line.eat('{') {
            match line.expect("`{` or an attribute")? {
                Attribute::Thunk(linkage) => header.thunk = Some(linkage),
                Attribute::Receiver => header.has_receiver = true,
                Attribute::Ins(words) => header.ins = words,
                Attribute::Registers(count) => registers = Some(count),
                Attribute::Hot => header.hot = true,
                Attribute::ForSize => header.for_size = true,
                Attribute::Upcasts => header.upcasts = true,
                Attribute::AllSitesHot => header.all_sites_hot = true,
                Attribute::NoAllocator => header.no_allocator = true,
                Attribute::Debuggable => header.debuggable = true,
                Attribute::ChecksStack => header.checks_stack = true,
                Attribute::StackMargin(bytes) => header.stack_margin = bytes.min(1 << 16),
                Attribute::ProbesStack => header.probes_stack = true,
                Attribute::PollsOnEntry => header.polls_on_entry = true,
            }
        }
        self.func.reset(Header { registers: registers.unwrap_or(header.ins), ..header });
        line.finish()
    }

    /// Makes the values and the block that a line defines, so that earlier lines may name them.
    fn declare(&mut self, line: &Line<'_>, budget: &mut usize) -> Result<()> {
        let line = &mut Line { number: line.number, lexer: line.lexer };
        if let Some(value) = line.maybe::<Value>() {
            define(&mut self.values, value, line, budget)?;
        } else if let Some(block) = line.maybe::<Block>() {
            define(&mut self.blocks, block, line, budget)?;
            if line.eat('(') {
                line.list(|line| {
                    let param: Value = line.expect("a parameter")?;
                    define(&mut self.values, param, line, budget)?;
                    line.typed().map(drop)
                })?;
            }
        }
        while self.func.insts.len() < self.values.len() {
            self.func.create(Op::Param, Type::Void, &[], Site::default());
        }
        while self.func.blocks.len() < self.blocks.len() {
            self.func.add_block();
        }
        Ok(())
    }

    fn line(&mut self, line: &mut Line<'_>) -> Result<()> {
        if let Some(block) = line.maybe() {
            self.label(line, block)
        } else if let Some(table) = line.maybe::<Table>() {
            Self::in_order(line, table, self.func.tables.next_key())?;
            self.func.tables.push(std::iter::from_fn(|| line.maybe::<u32>()).collect());
            Ok(())
        } else if let Some(state) = line.maybe::<State>() {
            Self::in_order(line, state, self.func.frame_states.next_key())?;
            self.frame_state(line)
        } else if let Some(blob) = line.maybe::<Blob>() {
            Self::in_order(line, blob, self.func.blobs.next_key())?;
            let bytes = line.attempt(hex_bytes).ok_or_else(|| line.expected("bytes in hex"))?;
            self.func.blobs.push(bytes);
            Ok(())
        } else {
            let block = self.current.ok_or_else(|| line.expected("a block"))?;
            self.instruction(line, block)
        }
    }

    fn frame_state(&mut self, line: &mut Line<'_>) -> Result<()> {
        let live = std::iter::from_fn(|| line.maybe::<u16>()).collect();
        let mut state = FrameState { live, ..FrameState::default() };
        if line.keyword("dead") {
            while let Some(register) = line.maybe() {
                let mut value = None;
                if line.eat('(') {
                    value = Some(self.operand(line)?);
                    line.punctuation(')')?;
                }
                state.dead.push(DeadReference { register, value });
            }
        }
        self.func.frame_states.push(state);
        Ok(())
    }

    /// Tables, frame states and blobs are numbered from 0, without gaps.
    fn in_order<E: Ord + ToString>(line: &mut Line<'_>, name: E, next: E) -> Result<()> {
        match name.cmp(&next) {
            std::cmp::Ordering::Less => Err(line.redefined(name)),
            std::cmp::Ordering::Equal => line.punctuation('='),
            std::cmp::Ordering::Greater => Err(line.undefined(next)),
        }
    }

    fn label(&mut self, line: &mut Line<'_>, block: Block) -> Result<()> {
        self.current = Some(block);
        if line.eat('(') {
            line.list(|line| {
                let param: Value = line.expect("a parameter")?;
                self.func[param].ty = line.typed()?;
                self.func[block].params.push(param);
                Ok(())
            })?;
        }
        self.func[block].cold = line.keyword("cold");
        line.punctuation(':')
    }

    fn instruction(&mut self, line: &mut Line<'_>, block: Block) -> Result<()> {
        let (name, mut ty) = (line.maybe::<Value>(), Type::Void);
        if name.is_some() {
            if line.eat(':') {
                ty = line.expect("a type")?;
            }
            line.punctuation('=')?;
        }
        let op: Op = line.expect("an operation")?;
        let mut args = Vec::new();
        let mut more =
            !line.is_done() && !line.starts_with("in") && { line.lexer }.eat('@').is_err();
        while more {
            if op.is_terminator()
                && let Some(target) = line.maybe()
            {
                self.edge(line, block, target)?;
            } else {
                args.push(self.operand(line)?);
            }
            more = line.eat(',');
        }
        let mut site = Site::default();
        if line.eat('@') {
            site.pc = line.expect("a dex pc")?;
        }
        if line.keyword("in") {
            site.handlers = lookup::<Value>(&self.values, line.expect("a `try`")?, line)?.into();
        }
        let value = name.unwrap_or_else(|| self.func.create(op, ty, &[], site));
        self.func.redefine(value, op, &args);
        (self.func[value].ty, self.func[value].site) = (ty, site);
        self.func[block].insts.push(value);
        Ok(())
    }

    fn edge(&mut self, line: &mut Line<'_>, from: Block, to: Block) -> Result<()> {
        let mut args = Vec::new();
        if line.eat('(') {
            line.list(|line| self.operand(line).map(|arg| args.push(arg)))?;
        }
        let edge = self.func.edge(lookup(&self.blocks, to, line)?, &args);
        self.func[from].edges.push(edge);
        Ok(())
    }

    fn operand(&mut self, line: &mut Line<'_>) -> Result<Value> {
        if let Some(value) = line.maybe() {
            return lookup(&self.values, value, line);
        }
        if let Some(word) = line.attempt(argument_word) {
            let ty = match self.signature.get(&word) {
                _ if line.eat(':') => line.expect("a type")?,
                Some(&ty) => ty,
                None => return Err(line.undefined(format!("a{word}"))),
            };
            return Ok(self.func.float(Op::Argument(word), ty));
        }
        let constant = line.attempt(literal).or_else(|| line.attempt(raw_bits));
        let (ty, bits) = constant.ok_or_else(|| line.expected(OPERANDS))?;
        Ok(self.func.constant(ty, bits))
    }
}

/// `null`, `1`, `1L`, `1.0f` or `1.0d`.
fn literal(lexer: &mut Lexer<'_>) -> Option<(Type, i64)> {
    let word = lexer.word();
    if word == "null" {
        return Some((Type::Ref, 0));
    }
    // A hexadecimal number may end in `d` or `f`, so integers come first.
    if let Some(int) = number::<i32>(word).or_else(|| number::<u32>(word).map(|bits| bits as i32)) {
        return Some((Type::I32, int.into()));
    }
    match word.split_at_checked(word.len().checked_sub(1)?)? {
        (digits, "L") => Some((Type::I64, number(digits)?)),
        (digits, "f") => Some((Type::F32, digits.parse::<f32>().ok()?.to_bits().into())),
        (digits, "d") => Some((Type::F64, digits.parse::<f64>().ok()?.to_bits() as i64)),
        _ => None,
    }
}

/// `f32(0x7fc00000)`
fn raw_bits(lexer: &mut Lexer<'_>) -> Option<(Type, i64)> {
    let ty = Type::read(lexer).ok().filter(|ty| matches!(ty, Type::F32 | Type::F64 | Type::Ref))?;
    lexer.eat('(').ok()?;
    let bits = number::<u64>(lexer.word()).filter(|&bits| ty == Type::F64 || bits >> 32 == 0)?;
    lexer.eat(')').ok()?;
    Some((ty, bits as i64))
}

fn hex_bytes(lexer: &mut Lexer<'_>) -> Option<Vec<u8>> {
    let digits = lexer.word();
    let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}
