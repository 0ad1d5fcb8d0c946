//! A method's steps as text: the IR with Java's names in comments, and the final machine code.

use std::collections::HashMap;

use art_abi::Isa;
use art_abi::code::{CompiledMethod, PcPair};
use backends::Stub;
use ir::{Entity, Function, Names, Op, Value};
use oat_writer::BootImage;
use oat_writer::tables::Roots;
use serde::Serialize;

use crate::inspect::{Disassembler, ImageNames, Line, Origin, attribute_exactly};

/// A line of a step, and the bytecode instruction that it belongs to.
#[derive(Serialize)]
pub struct StepLine {
    pub text: String,
    pub pc: Option<u32>,
    /// The further ones whose work it does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub folded: Vec<u32>,
}

impl StepLine {
    pub fn new(text: impl Into<String>, pc: Option<u32>) -> Self {
        Self { text: text.into(), pc, folded: Vec::new() }
    }
}

/// Prints a method's IR after one step and then the next.
pub struct Commenter<'a> {
    names: Names<'a>,
    /// What each instruction was about in the last step.
    comments: HashMap<Value, String>,
}

impl<'a> Commenter<'a> {
    pub fn new(names: Names<'a>) -> Self {
        Self { names, comments: HashMap::new() }
    }

    /// Must see every step in turn. Lowering turns an instruction that names something into a call
    /// that does not, so the call takes over the comment of what it replaces.
    pub fn print(&mut self, func: &Function) -> String {
        let mut earlier = Vec::from_iter(self.comments.drain());
        earlier.sort_unstable();
        for (value, comment) in earlier {
            let value = func.resolve(value);
            if let Op::Call(_) = func[value].op {
                self.comments.entry(value).or_insert(comment);
            }
        }
        for &inst in func.blocks.values().flat_map(|block| &block.insts) {
            if let Some(name) = Entity::of(func, inst).and_then(self.names) {
                self.comments.insert(inst, name);
            }
        }
        func.with_comments(&|inst| self.comments.get(&inst).cloned()).to_string()
    }
}

/// What listing machine code needs.
pub struct CodeLister<'a> {
    isa: Isa,
    disassembler: Disassembler,
    image: Option<ImageNames<'a>>,
}

impl<'a> CodeLister<'a> {
    pub fn new(isa: Isa, image: &'a BootImage) -> Self {
        Self { isa, disassembler: Disassembler::new(Some(isa)), image: ImageNames::new(image) }
    }
}

/// A method's code, before it is linked.
pub struct Emitted<'a> {
    pub method: CompiledMethod<Stub>,
    /// The code units that its bytecode gains at the start, by which its tables' pcs have moved.
    pub added_units: u32,
    pub lister: &'a CodeLister<'a>,
}

impl Emitted<'_> {
    /// The code, with the names of thunks, and each safepoint's dex pc and roots.
    pub fn lines(&self) -> Vec<StepLine> {
        let (method, lister) = (&self.method, self.lister);
        let labels = method.handlers.iter().map(|handler| handler.native).collect();
        let entry = lister.isa.convention().entry_bias;
        let mut lines = lister.disassembler.lines(&method.code.bytes, entry, labels);
        attribute_exactly(&mut lines, 0, &method.source_map);
        lines.iter_mut().for_each(|line| line.forget_bytecode_prefix(self.added_units));
        let text = format!("{} bytes, frame {}", method.code.bytes.len(), method.frame.size);
        let heading = StepLine::new(text, None);
        [heading].into_iter().chain(lines.iter().map(|line| self.line(line))).collect()
    }

    fn line(&self, line: &Line) -> StepLine {
        let method = &self.method;
        let relocations = &method.code.relocations;
        let mut text = match relocations.binary_search_by_key(&line.offset, |it| it.offset) {
            Ok(index) => format!("{:7} {}", line.mnemonic(), self.name(relocations[index].thunk)),
            Err(_) => line.text.clone(),
        };
        let find =
            |pairs: &[PcPair], native| pairs.binary_search_by_key(&native, |pair| pair.native).ok();
        let mut notes = Vec::from_iter(line.comment.clone());
        if let Some(index) = find(&method.handlers, line.offset) {
            notes.push(format!("handler @{}", method.handlers[index].dex));
        }
        if let Some(index) = find(&method.safepoints, line.end()) {
            notes.push(format!("@{}", method.safepoints[index].dex));
            let width = method.roots.len() / method.safepoints.len();
            let roots = Roots(&method.roots[index * width..][..width]);
            notes.extend(roots.iter().map(|register| format!("v{register}")));
        }
        if !notes.is_empty() {
            text = format!("{text} ; {}", notes.join(" "));
        }
        StepLine {
            text: format!("{:#6x}  {text}", line.offset),
            pc: line.origin.map(Origin::last),
            folded: line.folded_dex_pcs.clone(),
        }
    }

    fn name(&self, thunk: Stub) -> String {
        let name = thunk.to_string();
        self.lister.image.as_ref().and_then(|image| image.thunk_name(&name)).unwrap_or(name)
    }
}
