//! The comparison as one page that needs nothing else.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::report::Report;
use super::row::{Entry, Row};
use crate::inspect::page::{Page, file_name, pack};
use crate::inspect::{Disassembler, Origin};

const PAGE: Page = Page {
    body: include_str!("page/body.html"),
    style: include_str!("page/style.css"),
    scripts: &[
        include_str!("page/model.js"),
        include_str!("page/charts.js"),
        include_str!("page/table.js"),
        include_str!("page/main.js"),
    ],
};

/// How many methods' listings are compressed together. The page inflates them when they are shown.
const CHUNK_SIZE: usize = 64;

pub fn save(report: &Report<'_>, path: &Path) -> anyhow::Result<()> {
    let chunks = report.rows.par_chunks(CHUNK_SIZE);
    let chunks = chunks.map_init(
        || report.disassemblers(),
        |disassemblers, rows| chunk(report, rows, disassemblers),
    );
    let method = |row: &Row<'_>| {
        let sizes = report.columns.iter().map(|column| column.size(row).into());
        Value::from_iter([json!(row.name), json!(row.bytecode_size())].into_iter().chain(sizes))
    };
    let mut data = json!({
        "input": file_name(report.input),
        "notes": report.notes,
        "bytecode_bytes": report.bytecode_bytes,
        "columns": Vec::from_iter(report.columns.iter().map(|column| &column.totals)),
        "subject": report.subject,
        "reference": report.reference,
        "chunk_size": CHUNK_SIZE,
    });
    data["methods"] = report.rows.iter().map(method).collect();
    data["chunks"] = chunks.collect::<anyhow::Result<Vec<_>>>()?.into();
    PAGE.save(path, &data)
}

/// For the bytecode and then each column, the listings of `rows`. Like things lie together, so that
/// they compress well.
fn chunk(
    report: &Report<'_>,
    rows: &[Row<'_>],
    disassemblers: &[Disassembler],
) -> anyhow::Result<String> {
    let mut columns = Vec::new();
    columns.resize_with(1 + report.columns.len(), Packed::default);
    for row in rows {
        for (column, entries) in columns.iter_mut().zip(report.listings(row, disassemblers)?) {
            column.add(entries);
        }
    }
    Ok(pack(&columns)?)
}

/// Listings, with a list for each part of a line. Offsets and pcs are steps from the line before.
#[derive(Default, Serialize)]
struct Packed {
    /// How many lines each listing has.
    lengths: Vec<usize>,
    offsets: Vec<i64>,
    pcs: Vec<i64>,
    /// How far before its pc an inferred origin starts.
    spans: Vec<i64>,
    /// For the few lines that have folded others, by their positions here.
    folded: BTreeMap<usize, Vec<u32>>,
    /// A tab comes before any comment.
    texts: Vec<String>,
}

impl Packed {
    fn add(&mut self, entries: Vec<Entry>) {
        let or_absent = |number: Option<u32>| number.map_or(-1, i64::from);
        let step = |last: &mut i64, number: i64| number - std::mem::replace(last, number);
        self.lengths.push(entries.len());
        let (mut last_offset, mut last_pc) = (0, 0);
        for Entry { offset, origin, folded_dex_pcs, mut text, comment } in entries {
            self.offsets.push(step(&mut last_offset, or_absent(offset)));
            self.pcs.push(step(&mut last_pc, or_absent(origin.map(Origin::last))));
            self.spans.push(or_absent(match origin {
                Some(Origin::Inferred { first, last }) => Some(last - first),
                Some(Origin::Exact(_)) | None => None,
            }));
            if !folded_dex_pcs.is_empty() {
                self.folded.insert(self.texts.len(), folded_dex_pcs);
            }
            text.extend(comment.iter().flat_map(|comment| ["\t", comment]));
            self.texts.push(text);
        }
    }
}
