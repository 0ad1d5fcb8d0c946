//! The comparison as one page that needs nothing else.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::report::{Report, Row};
use crate::commands::terminal::to_json;

/// How many methods' listings are compressed together. The page inflates them when they are shown.
const CHUNK_SIZE: usize = 64;
const COMPRESSION_LEVEL: u8 = 2;

pub fn write(report: &Report<'_>, mut out: impl Write) -> anyhow::Result<()> {
    let chunks = report.rows.par_chunks(CHUNK_SIZE).map_init(
        || report.disassemblers(),
        |disassemblers, rows| {
            let listings = rows.iter().map(|row| report.listings(row, disassemblers));
            let json = serde_json::to_vec(&listings.collect::<anyhow::Result<Vec<_>>>()?)?;
            Ok(BASE64.encode(miniz_oxide::deflate::compress_to_vec(&json, COMPRESSION_LEVEL)))
        },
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
