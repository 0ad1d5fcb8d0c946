//! Runs `opt` and `llc`.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use art_abi::Isa;
use rayon::prelude::*;

use crate::object_file::{Function, ObjectFile};
use crate::target::Target;
use crate::text::{self, Definition};
use crate::{Error, Translation};

/// How many functions each run of the tools gets. Runs go on in parallel, as our own work does.
const MODULE_SIZE: usize = 400;

/// Whether LLVM is asked which instruction of the IR each piece of its code came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineTables {
    /// It is not, which is a little quicker.
    Omit,
    /// It is, so that [`Function::line_at`] can answer.
    Record,
}

/// What LLVM made of a list of functions.
pub struct Output {
    /// Each distinct function once.
    pub distinct: Vec<Function>,
    /// For each function given, its position in `distinct`.
    pub positions: Vec<usize>,
    /// Jump tables and other constants outside the functions.
    pub data_bytes: usize,
    /// The wall time of the two programs.
    pub time: Duration,
}

/// The programs `opt` and `llc`.
pub struct Tools<'a> {
    /// Where they are, if not on the path.
    pub directory: Option<&'a Path>,
}

impl Tools<'_> {
    /// Checks that both programs run, and returns a title such as `LLVM 14.0.6`.
    pub fn version(&self) -> Result<String, Error> {
        let banner = self.run("llc", &["--version"], &[])?;
        self.run("opt", &["--version"], &[])?;
        let banner = String::from_utf8_lossy(&banner);
        let (_, rest) = banner.split_once("LLVM version ").ok_or(Error::NoVersion)?;
        Ok(format!("LLVM {}", rest.split_whitespace().next().ok_or(Error::NoVersion)?))
    }

    /// Compiles functions that were translated for `isa`. Equal ones are compiled once, as our own
    /// linker stores equal code once.
    pub fn compile<'t>(
        &self,
        isa: Isa,
        translations: impl IntoIterator<Item = &'t Translation>,
        line_tables: LineTables,
    ) -> Result<Output, Error> {
        let mut seen = HashMap::new();
        let mut definitions = Vec::new();
        let mut positions = Vec::new();
        for Translation { definition, .. } in translations {
            positions.push(*seen.entry(definition).or_insert_with(|| {
                definitions.push(definition);
                definitions.len() - 1
            }));
        }

        let start = Instant::now();
        let modules = definitions.par_chunks(MODULE_SIZE).with_max_len(1);
        let objects = modules.map(|module| self.compile_module(isa, module, line_tables));
        let objects = objects.collect::<Result<Vec<_>, _>>()?;
        let time = start.elapsed();

        let mut output = Output { distinct: Vec::new(), positions, data_bytes: 0, time };
        for (bytes, module) in objects.iter().zip(definitions.chunks(MODULE_SIZE)) {
            let object = ObjectFile::parse(bytes, isa)?;
            output.data_bytes += object.data_bytes();
            for number in 0..module.len() {
                output.distinct.push(object.function(&text::function_name(number))?);
            }
        }
        Ok(output)
    }

    /// Returns an object file.
    fn compile_module(
        &self,
        isa: Isa,
        definitions: &[&Definition],
        line_tables: LineTables,
    ) -> Result<Vec<u8>, Error> {
        let target = Target::of(isa);
        let triple = format!("-mtriple={}", target.triple);
        let features = format!("-mattr={}", target.features);
        let text = text::module(definitions, target, line_tables).to_string();
        let bitcode = self.run("opt", &["-O2", &triple, &features], text.as_bytes())?;
        let args = ["-O2", &triple, &features, "-relocation-model=static", "-filetype=obj"];
        self.run("llc", &args, &bitcode)
    }

    fn run(&self, tool: &'static str, args: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        let program = self.directory.map_or_else(|| tool.into(), |directory| directory.join(tool));
        let cannot_run = |cause| Error::CannotRun { program: program.clone(), cause };
        let mut command = Command::new(&program);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(cannot_run)?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let output = std::thread::scope(|scope| {
            // If the tool stops reading, its exit status says why.
            scope.spawn(move || stdin.write_all(input).is_ok());
            child.wait_with_output().map_err(cannot_run)
        })?;
        if !output.status.success() {
            let message = String::from_utf8_lossy(&output.stderr).trim_end().into();
            return Err(Error::Failed { tool, status: output.status, message });
        }
        Ok(output.stdout)
    }
}
