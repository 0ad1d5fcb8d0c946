//! The comparison as one page that needs nothing else.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::report::{Entry, Report, Row};
use crate::commands::terminal::to_json;
use crate::inspect::Disassembler;

/// How many methods' listings are compressed together. The page inflates them when they are shown.
const CHUNK_SIZE: usize = 64;
const COMPRESSION_LEVEL: u8 = 4;

pub fn write(report: &Report<'_>, mut out: impl Write) -> anyhow::Result<()> {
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
        "input": report.input,
        "notes": report.notes,
        "bytecode_bytes": report.bytecode_bytes,
        "columns": Vec::from_iter(report.columns.iter().map(|column| &column.totals)),
        "ratio": report.ratio,
        "chunk_size": CHUNK_SIZE,
    });
    data["methods"] = report.rows.iter().map(method).collect();
    data["chunks"] = chunks.collect::<anyhow::Result<Vec<_>>>()?.into();

    let page = include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", include_str!("page.js"));
    let (before, after) = page.split_once("/*DATA*/").expect("the page has a place for its data");
    // Without a `<`, nothing in the data can end its element.
    Ok(write!(out, "{before}{}{after}", to_json(&data).replace('<', "\\u003c"))?)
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
    let json = serde_json::to_vec(&columns)?;
    Ok(BASE64.encode(miniz_oxide::deflate::compress_to_vec(&json, COMPRESSION_LEVEL)))
}

/// Listings, with a list for each part of a line. Numbers are steps from the line before, and an
/// absent one counts as -1.
#[derive(Default, Serialize)]
struct Packed {
    /// How many lines each listing has.
    lengths: Vec<usize>,
    places: Vec<i64>,
    pcs: Vec<i64>,
    /// A tab comes before any comment.
    texts: Vec<String>,
}

impl Packed {
    fn add(&mut self, entries: Vec<Entry>) {
        self.lengths.push(entries.len());
        let (mut last_place, mut last_pc) = (0, 0);
        let step = |last: &mut i64, number: Option<u32>| {
            let number = number.map_or(-1, i64::from);
            number - std::mem::replace(last, number)
        };
        for Entry(place, pc, mut text, comment) in entries {
            self.places.push(step(&mut last_place, place));
            self.pcs.push(step(&mut last_pc, pc));
            text.extend(comment.iter().flat_map(|comment| ["\t", comment]));
            self.texts.push(text);
        }
    }
}
