//! The yardstick: our lowered IR, compiled by the user's `opt` and `llc`.

mod text;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use art_abi::Isa;
use frontend_dex::dex::DexFile;
use oatmill::{Compiler, Watch};
use object::read::elf::ElfFile32;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};
use rayon::prelude::*;

use self::text::Definition;
use crate::inspect::{Disassembler, Line};

/// How many functions each run of the tools gets. Runs go on in parallel, as our own work does.
const MODULE_SIZE: usize = 400;

/// What LLVM made of one function.
pub struct Function {
    pub code: Vec<u8>,
    /// The callee of each call, by the offset of its relocation.
    callees: BTreeMap<u32, String>,
}

/// What LLVM made of a list of functions.
pub struct Output {
    pub isa: Isa,
    /// Each distinct function once.
    pub distinct: Vec<Function>,
    /// For each function given, its place in `distinct`.
    pub places: Vec<Option<usize>>,
    /// Jump tables and other constants outside the functions.
    pub data_bytes: usize,
    pub time: Duration,
}

/// Keeps a method's IR from just after lowering, when longs are whole and exceptions have edges.
struct Capture {
    isa: Isa,
    definition: Option<Definition>,
}

impl Watch for Capture {
    fn ir(&mut self, step: &'static str, func: &ir::Function) {
        if step == "lower" {
            self.definition = Some(Definition::new(func, self.isa));
        }
    }
}

/// Has an entry for each encoded method of the dex files. `wanted` is given a method's place.
pub fn translate(
    compiler: &Compiler<'_>,
    isa: Isa,
    dex_files: &[DexFile<'_>],
    wanted: impl Fn(usize) -> bool + Sync,
) -> anyhow::Result<Vec<Option<Definition>>> {
    let mut definitions = Vec::new();
    for dex in dex_files {
        compiler.with_unit(dex, |unit| {
            let classes = dex.class_defs().map(|def| unit.world.definition(unit.world.app(), def));
            let methods: Vec<_> =
                (definitions.len()..).zip(classes.flat_map(|class| &class.methods)).collect();
            let translated = methods.par_iter().map_init(
                || unit.worker(),
                |worker, &(place, method)| {
                    let mut capture = Capture { isa, definition: None };
                    wanted(place).then(|| worker.compile_method(method, &mut capture).ok())??;
                    capture.definition
                },
            );
            definitions.par_extend(translated);
        })?;
    }
    Ok(definitions)
}

/// The programs `opt` and `llc`.
pub struct Tools<'a> {
    /// Where they are, if not on the path.
    pub directory: Option<&'a Path>,
}

impl Tools<'_> {
    /// Returns LLVM's name and version, such as `LLVM 14.0.6`.
    pub fn version(&self) -> anyhow::Result<String> {
        let banner = self.run("llc", &["--version"], &[])?;
        self.run("opt", &["--version"], &[])?;
        let banner = String::from_utf8_lossy(&banner);
        let version =
            banner.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next());
        Ok(format!("LLVM {}", version.context("`llc --version` names no version of LLVM")?))
    }

    pub fn compile(&self, isa: Isa, definitions: &[Option<Definition>]) -> anyhow::Result<Output> {
        let (mut seen, mut distinct) = (HashMap::new(), Vec::new());
        let mut place_of = |definition| {
            *seen.entry(definition).or_insert_with(|| {
                distinct.push(definition);
                distinct.len() - 1
            })
        };
        let places = definitions.iter().map(|entry| entry.as_ref().map(&mut place_of)).collect();
        let start = Instant::now();
        let objects =
            distinct.par_chunks(MODULE_SIZE).with_max_len(1).map(|chunk| self.module(isa, chunk));
        let objects = objects.collect::<anyhow::Result<Vec<_>>>()?;
        let mut output =
            Output { isa, distinct: Vec::new(), places, data_bytes: 0, time: start.elapsed() };
        for (object, chunk) in objects.iter().zip(distinct.chunks(MODULE_SIZE)) {
            output.add_object(object, chunk.len()).context("cannot read the output of llc")?;
        }
        Ok(output)
    }

    fn module(&self, isa: Isa, definitions: &[&Definition]) -> anyhow::Result<Vec<u8>> {
        let declarations: BTreeSet<_> = definitions.iter().flat_map(|d| &d.declarations).collect();
        let mut text: String =
            (0..).zip(definitions).map(|(n, d)| d.named(format!("f{n}"))).collect();
        text.extend(declarations.into_iter().flat_map(|line| [line, "\n"]));
        text += text::EPILOGUE;
        let [triple, features] = match isa {
            Isa::Thumb2 => {
                ["-mtriple=thumbv7-none-linux-androideabi", "-mattr=+vfp3d16,-neon,+reserve-r9"]
            }
            Isa::X86 => ["-mtriple=i686-none-linux-android", "-mattr=+sse2,+cmov"],
        };
        let bitcode = self.run("opt", &["-O2", triple, features], text.as_bytes())?;
        self.run(
            "llc",
            &["-O2", triple, features, "-relocation-model=static", "-filetype=obj"],
            &bitcode,
        )
    }

    fn run(&self, tool: &str, args: &[&str], input: &[u8]) -> anyhow::Result<Vec<u8>> {
        let program = self.directory.unwrap_or(Path::new("")).join(tool);
        let mut command = Command::new(&program);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|cause| {
            anyhow!(
                "--llvm needs LLVM's `{}`, which cannot be run: {cause}; \
                 install LLVM 13 or later, or name its programs' directory with --llvm=DIR",
                program.display()
            )
        })?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let output = std::thread::scope(|scope| {
            // If the tool stops reading, its exit status says why.
            scope.spawn(move || stdin.write_all(input).is_ok());
            child.wait_with_output()
        })?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{tool} failed ({}):\n{}",
            output.status,
            complaint.trim_end()
        );
        Ok(output.stdout)
    }
}

impl Output {
    fn add_object(&mut self, object: &[u8], count: usize) -> anyhow::Result<()> {
        let file = ElfFile32::<LittleEndian>::parse(object)?;
        let constants = file
            .sections()
            .filter(|section| section.name().is_ok_and(|name| name.starts_with(".rodata")));
        self.data_bytes += constants.map(|section| section.size() as usize).sum::<usize>();

        let mut callees = BTreeMap::new();
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            for (offset, relocation) in section.relocations() {
                if let RelocationTarget::Symbol(index) = relocation.target() {
                    let name = file.symbol_by_index(index)?.name()?;
                    callees.insert(
                        (section.index().0, offset),
                        name.split('|').next().unwrap_or(name),
                    );
                }
            }
        }
        let symbols: HashMap<_, _> =
            file.symbols().filter_map(|s| Some((s.name().ok()?, s))).collect();
        for number in 0..count {
            let symbol = symbols.get(&*format!("f{number}")).context("a function is missing")?;
            let section =
                file.section_by_index(symbol.section_index().context("a function is undefined")?)?;
            let start = symbol.address() & !u64::from(self.isa.convention().entry_bias);
            let code =
                section.data_range(start, symbol.size())?.context("a function has no code")?;
            let within = callees
                .range((section.index().0, start)..(section.index().0, start + symbol.size()));
            let callees = within
                .map(|(&(_, offset), &name)| ((offset - start) as u32, name.into()))
                .collect();
            self.distinct.push(Function { code: code.into(), callees });
        }
        Ok(())
    }
}

impl Function {
    pub fn lines(&self, isa: Isa, disassembler: &Disassembler) -> Vec<Line> {
        let mut lines =
            disassembler.lines(&self.code, isa.convention().entry_bias, BTreeSet::new());
        for line in &mut lines {
            if let Some((_, callee)) =
                self.callees.range(line.offset..line.offset + line.size).next()
            {
                line.comment = Some(callee.clone());
            }
        }
        lines
    }
}
