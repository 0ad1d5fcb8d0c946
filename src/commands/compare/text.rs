//! The comparison on a terminal.

use std::io::{self, Write};

use anstyle::Style;

use super::column::Totals;
use super::report::Report;
use super::row::{Entry, Row};
use crate::commands::terminal::{FAINT, HEADING, Palette, SOURCE, escaped, grouped};

const LABEL_WIDTH: usize = 24;
/// A listing's column grows with its longest line, up to this.
const WIDEST_LISTING: usize = 52;

pub struct Text<'a, W> {
    pub report: &'a Report<'a>,
    pub palette: Palette,
    pub out: W,
}

impl<W: Write> Text<'_, W> {
    fn titles(&self) -> Vec<String> {
        self.report.columns.iter().map(|column| escaped(&column.totals.title).to_string()).collect()
    }

    /// One figure for each column, right-aligned under its title.
    fn cells(&self, cells: impl IntoIterator<Item = String>) -> String {
        let widths = self.titles().into_iter().map(|title| title.chars().count().max(10) + 2);
        cells.into_iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect()
    }

    fn heading(&mut self, text: String) -> io::Result<()> {
        writeln!(self.out, "\n{}", self.palette.paint(HEADING, text))
    }

    pub fn summary(&mut self) -> io::Result<()> {
        let report = self.report;
        let (methods, bytes) = (grouped(report.rows.len()), grouped(report.bytecode_bytes));
        writeln!(
            self.out,
            "{}: {methods} methods, {bytes} bytes of bytecode",
            escaped(report.input.display())
        )?;
        self.heading(format!("{:LABEL_WIDTH$}{}", "", self.cells(self.titles())))?;
        self.totals("methods with code", |totals| Some(grouped(totals.methods_with_code)))?;
        self.totals("code bytes", |totals| Some(grouped(totals.code_bytes)))?;
        self.totals("  per bytecode byte", |totals| Some(format!("{:.2}", totals.expansion)))?;
        if let Some(reference) = report.reference {
            let base = report.columns[reference].totals.code_bytes.max(1) as f64;
            self.totals("  against the given file", |totals| {
                Some(format!("{:.2}", totals.code_bytes as f64 / base))
            })?;
        }
        self.totals("table bytes", |totals| totals.table_bytes.map(grouped))?;
        self.totals("file less its dex", |totals| totals.file_less_dex.map(grouped))?;
        self.totals("compile seconds", |totals| totals.seconds.map(|time| format!("{time:.3}")))?;
        self.ranking()?;

        let without_code = report.without_code();
        if !without_code.is_empty() {
            self.heading("Left to the interpreter".into())?;
        }
        for (reason, count) in without_code {
            writeln!(self.out, "{:>8}  {}", grouped(count), escaped(reason))?;
        }
        for (index, (name, feature)) in report.too_new().enumerate() {
            if index == 0 {
                self.heading("Methods with instructions that Android 4.4 lacks".into())?;
            }
            writeln!(self.out, "  {}: {feature}", escaped(name))?;
        }
        self.notes()
    }

    fn totals(&mut self, label: &str, cell: impl Fn(&Totals) -> Option<String>) -> io::Result<()> {
        let cells =
            self.report.columns.iter().map(|column| cell(&column.totals).unwrap_or("-".into()));
        writeln!(self.out, "{label:LABEL_WIDTH$}{}", self.cells(cells))
    }

    fn ranking(&mut self) -> io::Result<()> {
        let (report, titles) = (self.report, self.titles());
        let below = report.reference.map_or("bytecode", |column| &titles[column]);
        let ratio = format!("{} / {below}", titles[report.subject]);
        let [best, worst] = report.best_and_worst();
        for (heading, rows) in [
            (format!("Hottest methods, in the profile's order, with {ratio}"), report.hottest()),
            (format!("Best methods, by {ratio}"), best),
            (format!("Worst methods, by {ratio}"), worst),
        ] {
            if !rows.is_empty() {
                self.heading(heading)?;
                let header =
                    format!("{:>12}{:>12}{}", "ratio", "bytecode", self.cells(self.titles()));
                writeln!(self.out, "{}", self.palette.paint(FAINT, header))?;
            }
            for row in rows {
                let sizes = report
                    .columns
                    .iter()
                    .map(|column| column.size(row).map_or("-".into(), grouped));
                let (ratio, bytecode) =
                    (report.ratio_of(row).unwrap_or_default(), grouped(row.bytecode_size()));
                writeln!(
                    self.out,
                    "{ratio:12.2}{bytecode:>12}{}  {}",
                    self.cells(sizes),
                    escaped(&row.name)
                )?;
            }
        }
        Ok(())
    }

    fn notes(&mut self) -> io::Result<()> {
        writeln!(self.out)?;
        self.report.notes.iter().try_for_each(|note| writeln!(self.out, "{}", escaped(note)))
    }

    pub fn listings(&mut self) -> anyhow::Result<()> {
        let disassemblers = self.report.disassemblers();
        for row in &self.report.rows {
            self.side_by_side(row, &self.report.listings(row, &disassemblers)?)?;
        }
        Ok(self.notes()?)
    }

    fn side_by_side(&mut self, row: &Row<'_>, listings: &[Vec<Entry>]) -> io::Result<()> {
        self.heading(row.name.clone())?;
        let sizes =
            self.report.columns.iter().map(|column| (&*column.totals.title, column.size(row)));
        let sizes = std::iter::once(("bytecode", Some(row.bytecode_size()))).chain(sizes);
        let columns = sizes.zip(listings).map(|((title, size), entries)| {
            let title = format!("{}, {} bytes", escaped(title), grouped(size.unwrap_or(0)));
            let lines = Vec::from_iter(std::iter::once(title).chain(entries.iter().map(line)));
            let width = lines
                .iter()
                .map(|line| line.chars().count())
                .max()
                .unwrap_or(0)
                .min(WIDEST_LISTING);
            (lines.iter().flat_map(|line| wrap(line, width)).collect::<Vec<_>>(), width)
        });
        let columns: Vec<_> = columns.collect();
        for index in 0..columns.iter().map(|(lines, _)| lines.len()).max().unwrap_or(0) {
            for (position, (lines, width)) in columns.iter().enumerate() {
                let text = lines.get(index).map_or("", String::as_str);
                let style = if index == 0 {
                    HEADING
                } else if position == 0 {
                    SOURCE
                } else {
                    Style::new()
                };
                if position + 1 == columns.len() {
                    writeln!(self.out, "{}", self.palette.paint(style, text))?;
                } else {
                    let padded = format_args!("{text:width$}");
                    write!(self.out, "{} | ", self.palette.paint(style, padded))?;
                }
            }
        }
        Ok(())
    }
}

fn line(Entry { offset, text, comment, .. }: &Entry) -> String {
    let place = offset.map(|offset| format!("{offset:04x} ")).unwrap_or_default();
    let comment = comment.as_ref().map(|comment| format!(" ; {comment}")).unwrap_or_default();
    escaped(format_args!("{place}{text}{comment}")).to_string()
}

/// Breaks a line that is too long, at spaces where it can, and indents the rest.
fn wrap(line: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).subsequent_indent("       ");
    textwrap::wrap(line, options).into_iter().map(Into::into).collect()
}
