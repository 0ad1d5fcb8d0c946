//! What `compile` says of its work, as text or as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use oatmill::{Failure, Report, Stage, Timings};
use serde::Serialize;

use crate::commands::terminal::{escaped, grouped};

#[derive(Serialize)]
pub struct Summary {
    pub backend: &'static str,
    pub debuggable: bool,
    pub files: Vec<FileSummary>,
    /// How many methods have code, in all the files.
    pub methods: usize,
    pub seconds: f64,
    /// With `--timings`, the milliseconds that each stage took.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "milliseconds")]
    pub timings: Option<Timings>,
}

/// One OAT file.
#[derive(Serialize)]
pub struct FileSummary {
    pub path: String,
    /// The dex file's name, if the input is an archive.
    pub dex: Option<String>,
    pub dex_location: String,
    pub methods: usize,
    pub code_bytes: usize,
    pub file_bytes: usize,
    pub rejected_classes: usize,
    /// The methods that should have code, and have none.
    pub interpreted: Vec<Interpreted>,
}

#[derive(Serialize)]
pub struct Interpreted {
    method: String,
    reason: String,
}

impl From<&Failure> for Interpreted {
    fn from(failure: &Failure) -> Self {
        Self { method: failure.method.clone(), reason: failure.reason.clone() }
    }
}

impl Summary {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for file in &self.files {
            writeln!(
                out,
                "{}: {} methods, {} bytes of code, {} bytes in all, for {}",
                escaped(&file.path),
                grouped(file.methods),
                grouped(file.code_bytes),
                grouped(file.file_bytes),
                escaped(&file.dex_location)
            )?;
        }
        let mode = if self.debuggable { "debuggable" } else { "not debuggable" };
        writeln!(out, "compiled {} methods in {:.3} s, {mode}", grouped(self.methods), self.seconds)
    }
}

/// Each stage's name and milliseconds.
fn stage_times(timings: &Timings) -> impl Iterator<Item = (&'static str, f64)> {
    Stage::ALL.into_iter().map(|(stage, name)| (name, 1e3 * timings[stage].as_secs_f64()))
}

fn milliseconds<S: serde::Serializer>(
    timings: &Option<Timings>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    BTreeMap::from_iter(timings.iter().flat_map(stage_times)).serialize(serializer)
}

/// A line for each stage, and then for each step of the optimiser.
pub fn timing_lines(timings: &Timings) -> impl Iterator<Item = String> {
    let steps = timings.steps().map(|(name, time)| {
        format!("{:>10} {:9.1} ms  {name}", "of which", 1e3 * time.as_secs_f64())
    });
    let mut lines: Vec<_> =
        stage_times(timings).map(|(name, time)| format!("{name:>10} {time:9.1} ms")).collect();
    let after_optimiser = Stage::Optimise as usize + 1;
    lines.splice(after_optimiser..after_optimiser, steps);
    lines.into_iter()
}

/// Names the methods and counts the classes of the dex file at `place` that got no code.
pub fn warn_of_missing_code(report: &Report, place: &str) {
    for Failure { method, reason } in &report.failures {
        log::warn!("{method} is left to the interpreter: {reason}");
    }
    if let count @ 1.. = report.rejected_classes {
        log::warn!(
            "{place}: classes that fail verification have no code ({count}); `oatmill verify` says why"
        );
    }
}
