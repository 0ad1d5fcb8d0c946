//! Traces on a terminal, in a form that `oatmill ir` reads back.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::Style;
use ir::Declarations;
use similar::{ChangeTag, TextDiff};

use super::Args;
use super::listing::Commenter;
use super::trace::{MACHINE_STEPS, Trace};
use crate::commands::terminal::{ERROR, FAINT, GOOD, HEADING, Palette, SOURCE, escaped_lines};

/// Starts the heading of a step.
pub const STEP_HEADING: &str = "// after ";
pub const NO_CHANGE: &str = ": no change";
/// Stands between the methods of two dex files, whose classes and methods are numbered apart.
pub const FILE_HEADING: &str = "// The next dex file";

pub struct Printer<'a, W> {
    args: &'a Args,
    palette: Palette,
    pub out: W,
    /// The dex file of the last method, and what has been declared of it.
    file: Option<(usize, Declarations)>,
}

impl<'a, W: Write> Printer<'a, W> {
    pub fn new(args: &'a Args, palette: Palette, out: W) -> Self {
        Self { args, palette, out, file: None }
    }

    fn paint(&mut self, style: Style, line: impl Display) -> io::Result<()> {
        writeln!(self.out, "{}", self.palette.paint(style, line))
    }

    /// A method that has failed is printed as far as it came.
    pub fn method(&mut self, trace: &Trace<'_>) -> io::Result<()> {
        let declarations = self.declarations(trace)?;
        self.paint(HEADING, format_args!("// {}", trace.name))?;
        write!(self.out, "{}", escaped_lines(declarations))?;

        let mut commenter = Commenter::new(trace.names);
        // What the next step is measured against.
        let mut previous: Option<String> = None;
        let last = trace.steps.ir.iter().rposition(|it| self.args.wants(it.step.names()));
        for snapshot in &trace.steps.ir[..last.map_or(0, |last| last + 1)] {
            let text = commenter.print(&snapshot.func);
            let is_wanted = self.args.wants(snapshot.step.names());
            if is_wanted {
                self.step(snapshot.step.name, &text, previous.as_deref())?;
            }
            if is_wanted || self.args.changed {
                previous = Some(text);
            }
        }
        for snapshot in &trace.steps.machine {
            if self.args.wants([snapshot.step]) {
                self.step(snapshot.step, &snapshot.text, None)?;
            }
        }
        let [.., emit] = MACHINE_STEPS;
        if let Ok(code) = &trace.code
            && self.args.wants([emit])
        {
            let text = String::from_iter(code.lines().into_iter().map(|line| line.text + "\n"));
            self.step(emit, &text, None)?;
        }
        if trace.steps.ir.is_empty() && trace.code.is_ok() && !self.args.wants([emit]) {
            self.paint(FAINT, "// It is native, so it has no IR.")?;
        }
        if self.args.remarks || self.args.after.is_empty() && !self.args.changed {
            for remark in trace.remarks() {
                self.paint(SOURCE, format_args!("// remark @{}: {}", remark.pc, remark.text))?;
            }
        }
        writeln!(self.out)
    }

    /// What the first function that is printed needs, if it can be read back. Text has its own.
    fn declarations(&mut self, trace: &Trace<'_>) -> io::Result<String> {
        let first = trace.steps.ir.iter().find(|snapshot| self.args.wants(snapshot.step.names()));
        let first = first.filter(|first| first.step.leaves_java() && !self.args.changed);
        let (Some(origin), Some(first)) = (&trace.origin, first) else { return Ok(String::new()) };
        if self.file.take_if(|(file, _)| *file != origin.file).is_some() {
            self.paint(HEADING, FILE_HEADING)?;
        }
        let (_, declared) = self.file.get_or_insert_with(|| (origin.file, Declarations::default()));
        Ok(declared.add(&first.func, trace.world, trace.names))
    }

    fn step(&mut self, name: &str, text: &str, previous: Option<&str>) -> io::Result<()> {
        if previous == Some(text) {
            if !self.args.changed || !self.args.after.is_empty() {
                self.paint(FAINT, format_args!("{STEP_HEADING}{name}{NO_CHANGE}"))?;
            }
            return Ok(());
        }
        self.paint(FAINT, format_args!("{STEP_HEADING}{name}"))?;
        match previous {
            Some(previous) if self.args.changed => self.differences(previous, text),
            _ => write!(self.out, "{}", escaped_lines(text)),
        }
    }

    /// The lines that differ, each under the label of its block.
    fn differences(&mut self, old: &str, new: &str) -> io::Result<()> {
        let mut label = None;
        for change in TextDiff::from_lines(old, new).iter_all_changes() {
            let line = change.value().trim_end();
            let is_label = line.starts_with("block");
            let (style, sign) = match change.tag() {
                ChangeTag::Insert => (GOOD, '+'),
                ChangeTag::Delete => (ERROR.effects(anstyle::Effects::new()), '-'),
                ChangeTag::Equal => {
                    label = if is_label { Some(line) } else { label };
                    continue;
                }
            };
            if let Some(label) = label.take().filter(|_| !is_label) {
                self.paint(FAINT, format_args!(" {label}"))?;
            }
            self.paint(style, format_args!("{sign}{line}"))?;
        }
        Ok(())
    }
}
