//! The column for LLVM: hands it the methods' IR, and lists the code that comes back.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use art_abi::Isa;
use frontend_dex::dex::DexFile;
use llvm::{Function, LineTables, Output, Tools, Translation};
use oatmill::{Compiler, Watch};
use rayon::prelude::*;

use crate::inspect::{Disassembler, Line, LineKind, Origin};

/// LLVM's code for some of the input's methods.
pub struct LlvmCode {
    pub isa: Isa,
    pub output: Output,
    /// By a method's place among the input's: its text, and its position in `output.distinct`.
    methods: BTreeMap<usize, (Translation, usize)>,
}

/// Checks that LLVM can be run, and returns the title of its column.
pub fn title(tools: &Tools<'_>) -> anyhow::Result<String> {
    tools.version().map_err(|error| {
        anyhow!(
            "{error}; install LLVM 13 or later, or name its programs' directory with --llvm=DIR"
        )
    })
}

/// What the reader must know to judge the column.
pub fn note(isa: Isa) -> String {
    format!(
        "LLVM is a yardstick: its {} code has no GC maps and is put in no OAT file. \
         It starts from our optimised IR, and its time is that of opt and llc alone.",
        isa.name()
    )
}

impl LlvmCode {
    /// `wanted` is given a method's place among all the encoded methods of the dex files.
    pub fn compile(
        tools: &Tools<'_>,
        compiler: &Compiler<'_>,
        dex_files: &[DexFile<'_>],
        wanted: impl Fn(usize) -> bool + Sync,
        line_tables: LineTables,
    ) -> anyhow::Result<Self> {
        let isa = compiler.backend().machine.isa;
        let translations = translate(compiler, isa, dex_files, wanted)?;
        let output = tools.compile(isa, translations.iter().flatten(), line_tables)?;
        let translated = (0..).zip(translations).filter_map(|(place, text)| Some((place, text?)));
        let methods = translated.zip(&output.positions);
        let methods = methods.map(|((place, text), &position)| (place, (text, position))).collect();
        Ok(Self { isa, output, methods })
    }

    pub fn function(&self, place: usize) -> Option<&Function> {
        self.methods.get(&place).map(|&(_, position)| &self.output.distinct[position])
    }

    pub fn lines(&self, place: usize, disassembler: &Disassembler) -> Vec<Line> {
        let Some((translation, position)) = self.methods.get(&place) else { return Vec::new() };
        let function = &self.output.distinct[*position];
        let entry = self.isa.convention().entry_bias;
        let mut lines = disassembler.lines(&function.code, entry, BTreeSet::new());
        for line in &mut lines {
            if let Some(callee) = function.callee(line.offset..line.offset + line.size) {
                line.comment = Some(callee.into());
            }
            if line.kind != LineKind::Data {
                let dex_pc =
                    function.line_at(line.offset).and_then(|line| translation.dex_pc(line));
                line.origin = dex_pc.map(Origin::Exact);
            }
        }
        lines
    }
}

/// Keeps a method's IR from just after lowering, when longs are whole and exceptions have edges.
struct Capture {
    isa: Isa,
    translation: Option<Translation>,
}

impl Watch for Capture {
    fn ir(&mut self, step: &'static str, func: &ir::Function) {
        if step == "lower" {
            self.translation = Some(Translation::new(func, self.isa));
        }
    }
}

/// Has an entry for each encoded method of the dex files. `wanted` is given a method's place.
fn translate(
    compiler: &Compiler<'_>,
    isa: Isa,
    dex_files: &[DexFile<'_>],
    wanted: impl Fn(usize) -> bool + Sync,
) -> anyhow::Result<Vec<Option<Translation>>> {
    let mut translations = Vec::new();
    for dex in dex_files {
        compiler.with_unit(dex, |unit| {
            let classes =
                dex.class_defs().map(|def| unit.world.definition(unit.world.current(), def));
            let methods: Vec<_> =
                (translations.len()..).zip(classes.flat_map(|class| &class.methods)).collect();
            let translated = methods.par_iter().map_init(
                || unit.worker(),
                |worker, &(place, method)| {
                    let mut capture = Capture { isa, translation: None };
                    if !wanted(place) {
                        return None;
                    }
                    worker.compile_method(method, &mut capture).ok()?;
                    capture.translation
                },
            );
            translations.par_extend(translated);
        })?;
    }
    Ok(translations)
}
