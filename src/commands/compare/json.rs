//! The comparison for scripts.

use serde_json::{Value, json};

use super::report::Report;
use super::row::{Entry, Row};
use crate::inspect::Origin;

/// `with_listings` adds each method's bytecode and code.
pub fn document(report: &Report<'_>, with_listings: bool) -> anyhow::Result<Value> {
    let disassemblers = report.disassemblers();
    let method = |row: &Row<'_>| {
        let sizes = Vec::from_iter(report.columns.iter().map(|column| column.size(row)));
        let mut method =
            json!({ "name": row.name, "bytecode_bytes": row.bytecode_size(), "code_bytes": sizes });
        if with_listings {
            let listings = report.listings(row, &disassemblers)?.into_iter();
            let mut listings = listings.map(|lines| Value::from_iter(lines.into_iter().map(line)));
            method["bytecode"] = listings.next().into();
            method["code"] = listings.collect();
        }
        anyhow::Ok(method)
    };
    let [best, worst] =
        report.best_and_worst().map(|rows| Vec::from_iter(rows.iter().map(|row| &row.name)));
    let too_new = report
        .too_new()
        .map(|(name, feature)| json!({ "name": name, "uses": feature.to_string() }));
    let mut document = json!({
        "input": report.input.to_string_lossy(),
        "notes": report.notes,
        "bytecode_bytes": report.bytecode_bytes,
        "references": report.references,
        "columns": Vec::from_iter(report.columns.iter().map(|column| &column.totals)),
        "best": best,
        "worst": worst,
        "hottest": Vec::from_iter(report.hottest().iter().map(|row| &row.name)),
        "without_code": report.without_code(),
        "too_new": Value::from_iter(too_new),
    });
    document["methods"] = report.rows.iter().map(method).collect::<anyhow::Result<_>>()?;
    Ok(document)
}

fn line(Entry { offset, origin, folded_dex_pcs, text, comment }: Entry) -> Value {
    let dex_pc = origin.map(Origin::last);
    let mut line = json!({ "offset": offset, "dex_pc": dex_pc, "text": text, "comment": comment });
    if let Some(Origin::Inferred { first, .. }) = origin {
        line["inferred_from"] = first.into();
    }
    if !folded_dex_pcs.is_empty() {
        line["folded_dex_pcs"] = folded_dex_pcs.into();
    }
    line
}
