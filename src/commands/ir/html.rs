//! Traces as one page that needs nothing else.

use std::collections::BTreeMap;
use std::path::Path;

use art_abi::Isa;
use ir::Function;
use ir::analysis::Flow;
use serde::Serialize;
use serde_json::json;
use similar::{ChangeTag, TextDiff};

use super::listing::{Commenter, StepLine};
use super::trace::{MACHINE_STEPS, Trace};
use crate::inspect::page::{Page, file_name, pack};

const PAGE: Page = Page {
    body: include_str!("page/body.html"),
    style: include_str!("page/style.css"),
    scripts: &[
        include_str!("page/graph.js"),
        include_str!("page/follow.js"),
        include_str!("page/main.js"),
    ],
};

/// The methods of a page, each packed by itself.
#[derive(Default)]
pub struct Methods {
    names: Vec<String>,
    chunks: Vec<String>,
}

/// One listing.
#[derive(Serialize)]
struct Column {
    name: &'static str,
    kind: Kind,
    /// If so, the page takes the lines and the blocks of the column before.
    unchanged: bool,
    lines: Vec<MarkedLine>,
    blocks: Option<Vec<GraphNode>>,
    /// The values of the column before that others have replaced, with those.
    replaced: BTreeMap<String, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Bytecode,
    Ir,
    Machine,
}

#[derive(Serialize)]
struct MarkedLine {
    #[serde(flatten)]
    line: StepLine,
    change: Option<Change>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Change {
    Added,
    Removed,
}

#[derive(Serialize)]
struct GraphNode {
    name: String,
    frequency: u32,
    successors: Vec<String>,
}

impl Methods {
    pub fn add(&mut self, trace: &Trace<'_>) -> anyhow::Result<()> {
        let bytecode = trace.origin.iter().flat_map(|origin| &origin.bytecode);
        let bytecode = bytecode.map(|line| StepLine::new(&line.text, Some(line.pc)));
        let mut columns = Vec::new();
        if trace.origin.is_some() {
            columns.push(Column::new("bytecode", Kind::Bytecode, bytecode));
        }
        columns.extend(ir_columns(trace));
        for snapshot in &trace.steps.machine {
            let lines = snapshot.text.lines();
            let lines = lines.map(|text| StepLine::new(text, dex_pc(text)));
            columns.push(Column::new(snapshot.step, Kind::Machine, lines));
        }
        let [.., emit] = MACHINE_STEPS;
        columns
            .extend(trace.code.iter().map(|code| Column::new(emit, Kind::Machine, code.lines())));

        let remarks = trace.remarks().into_iter().map(|it| json!({ "pc": it.pc, "text": it.text }));
        let error = trace.code.as_ref().err().map(ToString::to_string);
        let method =
            json!({ "steps": columns, "remarks": Vec::from_iter(remarks), "error": error });
        self.chunks.push(pack(&method)?);
        self.names.push(trace.name.clone());
        Ok(())
    }

    pub fn save(self, path: &Path, input: &Path, isa: Isa) -> anyhow::Result<()> {
        let data = json!({
            "input": file_name(input),
            "backend": isa.name(),
            "methods": self.names,
            "chunks": self.chunks,
        });
        PAGE.save(path, &data)
    }
}

impl Column {
    fn new(name: &'static str, kind: Kind, lines: impl IntoIterator<Item = StepLine>) -> Self {
        let lines = lines.into_iter().map(|line| MarkedLine { line, change: None }).collect();
        Self { name, kind, unchanged: false, lines, blocks: None, replaced: BTreeMap::new() }
    }
}

fn ir_columns(trace: &Trace<'_>) -> Vec<Column> {
    let (mut columns, mut commenter) = (Vec::new(), Commenter::new(trace.names));
    let mut previous: Option<(&Function, String)> = None;
    for snapshot in &trace.steps.ir {
        let (func, text) = (&snapshot.func, commenter.print(&snapshot.func));
        let mut column = Column::new(snapshot.step.name, Kind::Ir, []);
        column.unchanged = previous.as_ref().is_some_and(|(_, old_text)| *old_text == text);
        if !column.unchanged {
            let (old, old_text) = previous.as_ref().map_or((func, &text), |(old, it)| (*old, it));
            column.lines = marked_lines(old_text, &text);
            column.blocks = Some(graph(func));
            column.replaced = replacements(old, func);
        }
        columns.push(column);
        previous = Some((func, text));
    }
    columns
}

fn marked_lines(old: &str, new: &str) -> Vec<MarkedLine> {
    let diff = TextDiff::from_lines(old, new);
    let lines = diff.iter_all_changes().map(|difference| {
        let text = difference.value().trim_end();
        // An instruction's text leaves out a pc of 0.
        let is_data = ["    table", "    blob", "    state"].iter().any(|it| text.starts_with(it));
        let is_instruction = text.starts_with(' ') && !is_data;
        let pc = dex_pc(text).or(is_instruction.then_some(0));
        let change = match difference.tag() {
            ChangeTag::Equal => None,
            ChangeTag::Insert => Some(Change::Added),
            ChangeTag::Delete => Some(Change::Removed),
        };
        MarkedLine { line: StepLine::new(text, pc), change }
    });
    lines.collect()
}

/// The number after a line's `@`, unless that is in its comment.
fn dex_pc(line: &str) -> Option<u32> {
    let (_, site) = line.split("//").next()?.rsplit_once(" @")?;
    site.split(' ').next()?.parse().ok()
}

fn graph(func: &Function) -> Vec<GraphNode> {
    let mut flow = Flow::default();
    flow.compute(func);
    let node = |&block| GraphNode {
        name: ir::Block::to_string(&block),
        frequency: flow.frequency(func, block).runs(),
        successors: func[block].edges.iter().map(|edge| edge.block.to_string()).collect(),
    };
    flow.cfg.order.iter().map(node).collect()
}

fn replacements(old: &Function, new: &Function) -> BTreeMap<String, String> {
    let values = old.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts));
    let replacement = |&value| {
        let name = match new[new.resolve(value)].op {
            _ if new.resolve(value) == value => return None,
            ir::Op::Argument(word) => format!("a{word}"),
            ir::Op::Const(_) => return None,
            _ => new.resolve(value).to_string(),
        };
        Some((ir::Value::to_string(&value), name))
    };
    values.filter_map(replacement).collect()
}
