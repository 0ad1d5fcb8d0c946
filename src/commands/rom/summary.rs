//! What `rom` says of its work, as a table or as JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::commands::terminal::{ERROR, HEADING, Palette, escaped, grouped};

/// What became of one APK or jar.
pub enum Outcome {
    Compiled(Compiled),
    /// It needs no OAT file, for this reason.
    Skipped(&'static str),
    Failed(String),
}

/// An OAT file that was written.
#[derive(Serialize)]
pub struct Compiled {
    /// Its path within the output.
    pub path: String,
    /// What the device will load: the archive, or the boot OAT file itself.
    pub location: String,
    /// The shared libraries that the manifest uses.
    pub libraries: Vec<String>,
    pub debuggable: bool,
    pub methods: usize,
    pub code_bytes: usize,
    pub file_bytes: usize,
}

/// An archive that got no OAT file.
#[derive(Serialize)]
pub struct PassedOver {
    /// Its path within the system directory.
    pub path: String,
    pub reason: String,
}

#[derive(Default, Serialize)]
pub struct Summary {
    /// The boot OAT file first.
    pub files: Vec<Compiled>,
    pub skipped: Vec<PassedOver>,
    pub failed: Vec<PassedOver>,
    pub seconds: f64,
}

impl Summary {
    pub fn add(&mut self, path: String, outcome: Outcome) {
        match outcome {
            Outcome::Compiled(file) => self.files.push(file),
            Outcome::Skipped(reason) => {
                log::debug!("{path} is skipped: {reason}");
                self.skipped.push(PassedOver { path, reason: reason.to_owned() });
            }
            Outcome::Failed(reason) => self.failed.push(PassedOver { path, reason }),
        }
    }

    pub fn write_table(&self, palette: Palette, out: &mut dyn Write) -> io::Result<()> {
        let row = |[methods, code, file]: [String; 3], name: &str| {
            format!("{methods:>9} {code:>12} {file:>12}  {name}")
        };
        let heading = row(["methods", "code bytes", "file bytes"].map(String::from), "file");
        writeln!(out, "{}", palette.paint(HEADING, heading))?;
        let mut totals = [0; 3];
        for file in &self.files {
            let figures = [file.methods, file.code_bytes, file.file_bytes];
            totals.iter_mut().zip(figures).for_each(|(total, figure)| *total += figure);
            let mode = if file.debuggable { " (debuggable)" } else { "" };
            writeln!(out, "{}{mode}", escaped(row(figures.map(grouped), &file.path)))?;
        }
        writeln!(out, "{}", palette.paint(HEADING, row(totals.map(grouped), "total")))?;
        for PassedOver { path, reason } in &self.failed {
            let label = palette.paint(ERROR, "failed");
            writeln!(out, "{label} {}: {}", escaped(path), escaped(reason))?;
        }
        writeln!(
            out,
            "{} compiled, {} passed over, {} failed, in {:.3} s",
            grouped(self.files.len()),
            grouped(self.skipped.len()),
            grouped(self.failed.len()),
            self.seconds
        )
    }
}
