//! Findings as a compiler's diagnostics.

use std::io::{self, Write};
use std::path::Path;

use super::findings::{Counts, Finding, Level, Report};
use crate::commands::terminal::{
    ERROR, FAINT, HEADING, Palette, SOURCE, WARNING, escaped, grouped,
};

pub fn print(
    out: &mut impl Write,
    input: &Path,
    reports: &[Report],
    has_image: bool,
) -> io::Result<()> {
    let palette = Palette::stdout();
    // Without a device's classes, notes are mostly about their absence.
    let (shown, hidden): (Vec<_>, Vec<_>) = reports
        .iter()
        .flat_map(|report| report.findings.iter().map(move |finding| (report, finding)))
        .partition(|(_, finding)| has_image || finding.level != Level::Note);
    for (report, finding) in shown {
        print_finding(out, palette, report, finding)?;
    }
    for report in reports {
        let name = match &report.dex {
            Some(dex) => format!("{}: {dex}", escaped(input.display())),
            None => escaped(input.display()).to_string(),
        };
        if let Some(reason) = &report.unloadable {
            writeln!(out, "{} {name}: {reason}", palette.paint(ERROR, "error:"))?;
        }
        match report.classes {
            Some(Counts { verified, left_to_device, not_loaded, rejected }) => {
                let [verified, left, not_loaded, rejected] =
                    [verified, left_to_device, not_loaded, rejected].map(grouped);
                writeln!(
                    out,
                    "{name}: classes: {verified} verified, {left} left to the device, \
                     {not_loaded} not loaded, {rejected} rejected"
                )?;
            }
            None => writeln!(out, "{name}: findings: {}", grouped(report.findings.len()))?,
        }
    }
    if !hidden.is_empty() {
        writeln!(
            out,
            "notes not shown: {}; give --boot-image to check against a device's classes",
            grouped(hidden.len())
        )?;
    }
    Ok(())
}

fn print_finding(
    out: &mut impl Write,
    palette: Palette,
    report: &Report,
    finding: &Finding,
) -> io::Result<()> {
    let class = &finding.class;
    let (style, label, outcome) = match finding.level {
        Level::Error => (ERROR, "error:", "throws VerifyError when it is first used"),
        Level::Warning => {
            (WARNING, "warning:", "is left to the device's verifier, which may reject it")
        }
        Level::Note => (SOURCE, "note:", "is left to the device, where the instruction may throw"),
    };
    writeln!(out, "{} {}", palette.paint(style, label), palette.paint(HEADING, &finding.message))?;
    write!(out, "  --> {}", finding.method.as_ref().unwrap_or(class))?;
    if let Some(pc) = finding.pc {
        write!(out, ", pc {pc:#06x}")?;
    }
    match (&finding.source_file, finding.line) {
        (Some(file), Some(line)) => write!(out, ", {file}:{line}")?,
        (None, Some(line)) => write!(out, ", line {line}")?,
        (_, None) => {}
    }
    if let Some(dex) = &report.dex {
        write!(out, ", in {dex}")?;
    }
    writeln!(out)?;
    for insn in &finding.code {
        let (style, mark) = if Some(insn.pc) == finding.pc { (style, '>') } else { (FAINT, '|') };
        writeln!(
            out,
            "   {}",
            palette.paint(style, format_args!("{mark} {:#06x}: {}", insn.pc, insn.text))
        )?;
    }
    if !finding.code.is_empty() {
        writeln!(out, "   = {class} {outcome}")?;
    }
    writeln!(out)
}
