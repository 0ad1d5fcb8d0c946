//! Compiles the chosen methods of a dex file or an IR text, and hands on the trace of each.

use anyhow::Context;
use art_abi::code::CompiledMethod;
use backends::Stub;
use frontend_dex::edit;
use ir::{Module, Passes};
use oat_writer::BootImage;
use oatmill::{Compiler, Options, Unit};

use super::listing::{CodeLister, Emitted};
use super::read::modules_in;
use super::trace::{DexOrigin, MachineListings, Recorder, Trace};
use crate::commands::input::Input;
use crate::commands::options::MethodOption;
use crate::inspect::DexLine;

type Sink<'s> = &'s mut dyn FnMut(Trace<'_>) -> anyhow::Result<()>;

/// Every dex file and archive has a zero byte, and no text has.
pub fn as_text(input: &Input) -> Option<&str> {
    str::from_utf8(&input.bytes).ok().filter(|text| !text.contains('\0'))
}

pub struct Tracer<'a> {
    compiler: &'a Compiler<'a>,
    passes: Passes,
    method: &'a MethodOption,
    listings: MachineListings,
    lister: CodeLister<'a>,
}

impl<'a> Tracer<'a> {
    pub fn new(
        compiler: &'a Compiler<'a>,
        image: &'a BootImage,
        options: &Options,
        method: &'a MethodOption,
        listings: MachineListings,
    ) -> Self {
        Self {
            compiler,
            passes: options.passes,
            method,
            listings,
            lister: CodeLister::new(options.isa, image),
        }
    }

    pub fn trace(
        &self,
        input: &Input,
        given_image: Option<&BootImage>,
        sink: Sink<'_>,
    ) -> anyhow::Result<()> {
        let name = || input.name.clone();
        if let Some(text) = as_text(input) {
            for module in modules_in(text).with_context(name)? {
                self.module(&module, sink)?;
            }
            return Ok(());
        }
        for (file, entry) in input.entries_to_inspect(given_image)?.iter().enumerate() {
            let dex = entry.parse().with_context(name)?;
            self.compiler
                .with_unit(&dex, |unit| self.unit(file, unit, sink))
                .with_context(name)??;
        }
        Ok(())
    }

    fn unit<'u>(&self, file: usize, unit: &'u Unit<'u>, sink: Sink<'_>) -> anyhow::Result<()> {
        let (world, mut worker) = (unit.world, unit.worker());
        worker.record_inlining();
        let classes = world.current_classes().filter(|class| !world.is_hidden(class));
        for method in classes.flat_map(|class| &class.methods) {
            let name = world.java_method(method.id).to_string();
            let has_code = method.code_offset != 0 || method.flags.is_native();
            if !has_code || !self.method.matches(|| name.clone()) {
                continue;
            }
            let (dex, mut steps) = (world.dex(method.dex), Recorder::new(self.listings));
            let code = worker.compile_method(method, &mut steps).map(|code| {
                let added_units = match code.extra_registers {
                    0 => 0,
                    extra => edit::pc_shift(dex, method, extra).unwrap_or(0),
                };
                self.emitted(code, added_units)
            });
            let origin = Some(DexOrigin { file, bytecode: DexLine::all(dex, world.code(method)) });
            let inlining = worker.take_inlining();
            let (program, passes) = (worker.program(), self.passes);
            let names = &|entity| program.java_name(entity);
            sink(Trace { name, origin, world: program, names, passes, steps, inlining, code })?;
        }
        Ok(())
    }

    fn module(&self, module: &Module, sink: Sink<'_>) -> anyhow::Result<()> {
        let mut compiler = self.compiler.for_functions();
        for (index, func) in module.functions.iter().enumerate() {
            let method = func.header.method.map(|method| format!(", {method}"));
            let name = format!("function {index}{}", method.unwrap_or_default());
            if !self.method.matches(|| name.clone()) {
                continue;
            }
            let (mut steps, passes) = (Recorder::new(self.listings), self.passes);
            let code = compiler.compile(&mut func.clone(), module, &mut steps);
            let code = code.map(|code| self.emitted(code, 0));
            let (inlining, names) = (compiler.take_inlining(), &|_| None);
            sink(Trace {
                name,
                origin: None,
                world: module,
                names,
                passes,
                steps,
                inlining,
                code,
            })?;
        }
        Ok(())
    }

    fn emitted(&self, method: CompiledMethod<Stub>, added_units: u32) -> Emitted<'_> {
        Emitted { method, added_units, lister: &self.lister }
    }
}
