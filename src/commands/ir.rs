//! `oatmill ir`

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use art_abi::code::{CompiledMethod, PcPair};
use backends::{Step, Stub};
use ir::{Function, Module, Pipeline};
use oatmill::{Compiler, Isa, Options, Watch};

use super::input::Input;
use super::options::{BootImageOption, CodeOptions, MethodOption};
use super::terminal::{self, FAINT, HEADING, Palette, escaped_lines};
use crate::inspect::Disassembler;

/// The backend's steps, in the order of [`Step`].
const MACHINE_STEPS: [&str; 3] = ["select", "allocate", "emit"];

/// Print methods as the compiler sees them, or compile a file of IR text
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  oatmill ir app.apk --method Main.main --after inline,allocate\n  oatmill ir sum.ir --backend x86 --after emit"
)]
pub struct Args {
    /// A dex, jar, apk or zip file, or IR text
    input: PathBuf,
    #[command(flatten)]
    method: MethodOption,
    /// The steps to print the result of [default: all]
    #[arg(long, value_name = "STEP", value_delimiter = ',', value_parser = steps().collect::<Vec<_>>())]
    after: Vec<String>,
    #[command(flatten)]
    image: BootImageOption,
    #[command(flatten)]
    code: CodeOptions,
}

fn steps() -> impl Iterator<Item = &'static str> {
    ir::STEPS.iter().flat_map(ir::Step::names).chain(MACHINE_STEPS)
}

/// The text of one method after each step that is wanted.
struct Trace<'a> {
    wanted: &'a [String],
    texts: Vec<(&'static str, String)>,
}

impl Trace<'_> {
    fn note(&mut self, step: &'static str, text: impl FnOnce() -> String) {
        if self.wanted.is_empty()
            || self.wanted.iter().any(|wanted| ir::Step::canonical(wanted) == step)
        {
            self.texts.push((step, text()));
        }
    }

    fn write(&self, out: &mut impl Write, name: &str) -> io::Result<()> {
        let palette = Palette::stdout();
        writeln!(out, "{}", palette.paint(HEADING, format_args!("// {name}")))?;
        let mut previous = "";
        for (step, text) in &self.texts {
            let is_same = std::mem::replace(&mut previous, text) == text;
            let remark = if is_same { ": no change" } else { "" };
            writeln!(out, "{}", palette.paint(FAINT, format_args!("// after {step}{remark}")))?;
            write!(out, "{}", escaped_lines(if is_same { "" } else { text }))?;
        }
        for step in self.wanted.iter().filter(|&step| self.texts.iter().all(|(ran, _)| ran != step))
        {
            writeln!(out, "{}", palette.paint(FAINT, format_args!("// {step} did not run")))?;
        }
        writeln!(out)
    }
}

impl Watch for Trace<'_> {
    fn ir(&mut self, step: &'static str, func: &Function) {
        self.note(step, || func.to_string());
    }

    fn machine(&mut self, step: Step, listing: &dyn Display) {
        if step != Step::Emit {
            self.note(MACHINE_STEPS[step as usize], || listing.to_string());
        }
    }
}

/// Prints methods, and counts them.
struct Printer<'a> {
    args: &'a Args,
    isa: Isa,
    out: io::BufWriter<io::StdoutLock<'static>>,
    disassembler: Disassembler,
    matched: usize,
    failed: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (input, given_image) = (Input::open(&self.input)?, self.image.open()?);
        let (name, built_in) = (&input.name, oatmill::built_in_image());
        let image = given_image.as_ref().unwrap_or(&built_in);
        let options = self.code.options(image);
        let compiler = Compiler::new(image, options.clone())?;
        let (isa, out) = (options.isa, terminal::stdout());
        let disassembler = Disassembler::new(Some(isa));
        let mut printer =
            Printer { args: &self, isa, out, disassembler, matched: 0, failed: false };
        // Every dex file and archive has a zero byte, and no text has.
        match str::from_utf8(&input.bytes).ok().filter(|text| !text.contains('\0')) {
            Some(text) => printer.module(
                &text.parse().with_context(|| name.to_string())?,
                &compiler,
                &options,
            )?,
            None => {
                for entry in input.entries_to_inspect(given_image.as_ref())? {
                    let dex = entry.parse().with_context(|| name.to_string())?;
                    compiler
                        .with_unit(&dex, |unit| printer.unit(unit))
                        .with_context(|| name.to_string())??;
                }
            }
        }
        printer.out.flush()?;
        match &self.method.method {
            Some(pattern) if printer.matched == 0 => {
                bail!("{name} has no method with code whose name contains `{pattern}`")
            }
            _ => Ok(if printer.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }),
        }
    }
}

impl Printer<'_> {
    /// Prints a method if it is wanted. One that fails is printed as far as it came.
    fn method(
        &mut self,
        name: String,
        compile: impl FnOnce(&mut Trace<'_>) -> anyhow::Result<CompiledMethod<Stub>>,
    ) -> io::Result<()> {
        if !self.args.method.matches(|| name.clone()) {
            return Ok(());
        }
        self.matched += 1;
        let mut trace = Trace { wanted: &self.args.after, texts: Vec::new() };
        let result = compile(&mut trace);
        if let Ok(compiled) = &result {
            trace.note(MACHINE_STEPS[Step::Emit as usize], || self.disassembly(compiled));
        }
        trace.write(&mut self.out, &name)?;
        if let Err(error) = result {
            self.out.flush()?;
            terminal::report_error(format_args!("{}: {error}", terminal::escaped(&name)));
            self.failed = true;
        }
        Ok(())
    }

    fn unit<'u>(&mut self, unit: &'u oatmill::Unit<'u>) -> io::Result<()> {
        let (world, mut worker) = (unit.world, unit.worker());
        let classes = world.current_classes();
        let methods =
            classes.filter(|class| !world.is_hidden(class)).flat_map(|class| &class.methods);
        for method in methods.filter(|method| method.code_offset != 0 || method.flags.is_native()) {
            self.method(world.java_method(method.id).to_string(), |trace| {
                Ok(worker.compile_method(method, trace)?)
            })?;
        }
        Ok(())
    }

    fn module(
        &mut self,
        module: &Module,
        compiler: &Compiler<'_>,
        options: &Options,
    ) -> io::Result<()> {
        let backend = compiler.backend();
        let (mut pipeline, mut codegen) =
            (Pipeline::new(backend.machine, options.passes), backend.codegen());
        for (index, func) in module.functions.iter().enumerate() {
            let method = func.header.method.map(|method| format!(", {method}"));
            self.method(format!("function {index}{}", method.unwrap_or_default()), |trace| {
                let (mut func, mut soundness) = (func.clone(), Ok(()));
                let mut observe = |step: &'static ir::Step, func: &Function| {
                    trace.ir(step.name, func);
                    if options.check && soundness.is_ok() {
                        let verdict = step.verify(func, module, backend.machine);
                        soundness = verdict
                            .map_err(|error| oatmill::MethodError::Unsound(step.name, error));
                    }
                };
                pipeline.optimize(&mut func, module, &mut observe);
                pipeline.lower(&mut func, module, &mut observe);
                soundness?;
                Ok(codegen.compile(&func, &pipeline.flow, &mut |step, listing| {
                    trace.machine(step, listing)
                })?)
            })?;
        }
        Ok(())
    }

    /// The code, with the names of thunks, and each safepoint's dex pc and roots.
    fn disassembly(&self, method: &CompiledMethod<Stub>) -> String {
        let find =
            |pairs: &[PcPair], native| pairs.binary_search_by_key(&native, |pair| pair.native).ok();
        let labels = method.handlers.iter().map(|handler| handler.native).collect();
        let (code, frame) = (&method.code, method.frame);
        let width = method.roots.len().checked_div(method.safepoints.len()).unwrap_or(0);
        let mut text = format!("{} bytes, frame {}\n", code.bytes.len(), frame.size);
        for line in self.disassembler.lines(&code.bytes, self.isa.convention().entry_bias, labels) {
            let mut remarks = Vec::from_iter(line.comment);
            if let Some(index) = find(&method.handlers, line.offset) {
                remarks.push(format!("handler @{}", method.handlers[index].dex));
            }
            if let Some(index) = find(&method.safepoints, line.offset + line.size) {
                let is_root =
                    |&reg: &usize| method.roots[index * width + reg / 8] >> (reg % 8) & 1 != 0;
                remarks.push(format!("@{}", method.safepoints[index].dex));
                remarks.extend((0..8 * width).filter(is_root).map(|reg| format!("v{reg}")));
            }
            let instruction =
                match code.relocations.binary_search_by_key(&line.offset, |r| r.offset) {
                    Ok(index) => {
                        let mnemonic = line.text.split(' ').next().unwrap_or_default();
                        format!("{mnemonic:7} {}", code.relocations[index].thunk)
                    }
                    Err(_) => line.text,
                };
            let separator = if remarks.is_empty() { "" } else { " ; " };
            let _ = writeln!(
                text,
                "{:#6x}  {instruction}{separator}{}",
                line.offset,
                remarks.join(" ")
            );
        }
        text
    }
}
