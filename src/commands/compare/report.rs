//! The figures and listings of one comparison, whatever form they are shown in.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::ensure;
use art_abi::Isa;
use frontend_dex::compat;
use frontend_dex::dex::{CodeItem, DexFile, EncodedMethod};
use serde::Serialize;

use super::llvm::LlvmCode;
use crate::inspect::{Disassembler, Inspector, Line, Method, Stats};

/// Smaller methods are all overhead, and would crowd the lists of the best and the worst.
const LEAST_RANKED_BYTECODE: usize = 32;
const RANKED: usize = 5;

/// A method of the input.
pub struct Row<'a> {
    /// Its place among all the input's encoded methods.
    pub index: usize,
    pub name: String,
    pub dex: &'a DexFile<'a>,
    pub bytecode: Option<CodeItem<'a>>,
    pub encoded: EncodedMethod,
}

impl<'a> Row<'a> {
    /// Every method that is not abstract.
    pub fn all(dex_files: &'a [DexFile<'a>]) -> Vec<Self> {
        let methods = dex_files.iter().flat_map(|dex| {
            dex.class_defs()
                .flat_map(|def| dex.class_data(def).methods())
                .map(move |method| (dex, method))
        });
        let concrete = methods.enumerate().filter(|(_, (_, method))| !method.flags.is_abstract());
        let row = |(index, (dex, encoded)): (usize, (&'a DexFile<'a>, EncodedMethod))| {
            let name = dex.java_method(encoded.method).to_string();
            Self { index, name, dex, bytecode: dex.code_item(encoded.code_offset), encoded }
        };
        concrete.map(row).collect()
    }

    pub fn bytecode_size(&self) -> usize {
        self.bytecode.map_or(0, |code| 2 * code.units.len())
    }

    pub fn bytecode_lines(&self) -> Vec<Entry> {
        let lines = self.bytecode.iter().flat_map(|code| self.dex.disassemble(code));
        lines.map(|line| Entry(Some(line.pc), Some(line.pc), line.to_string(), None)).collect()
    }
}

/// A line of a listing: its place, the input's dex pc that it belongs to, its text and a comment.
pub struct Entry(pub Option<u32>, pub Option<u32>, pub String, pub Option<String>);

/// One compiler's totals.
#[derive(Serialize)]
pub struct Totals {
    pub title: String,
    pub methods_with_code: usize,
    /// Everything executable. Shared code counts once.
    pub code_bytes: usize,
    /// Code bytes for each byte of the bytecode that was compiled.
    pub expansion: f64,
    pub table_bytes: Option<usize>,
    pub file_less_dex: Option<usize>,
    pub seconds: Option<f64>,
}

/// One compiler's work.
pub struct Column<'a> {
    pub totals: Totals,
    pub isa: Isa,
    /// The thunks' part of the code.
    thunk_bytes: usize,
    code: Code<'a>,
}

enum Code<'a> {
    /// Every encoded method, with its file and its size.
    Oat(Vec<(&'a Inspector<'a>, Method<'a>, Option<usize>)>),
    Llvm(LlvmCode),
}

impl<'a> Column<'a> {
    /// `files` each come with their size, as they would be written for a device.
    pub fn of_oat(
        title: String,
        files: &'a [(Inspector<'a>, usize)],
        time: Option<Duration>,
    ) -> anyhow::Result<Self> {
        let (mut methods, mut stats) = (Vec::new(), Vec::new());
        for (file, size) in files {
            stats.push(Stats::of(file, *size)?);
            for method in file.methods()? {
                methods.push((file, method, method.oat.code()?.map(<[u8]>::len)));
            }
        }
        let sum = |part: fn(&Stats) -> usize| stats.iter().map(part).sum::<usize>();
        let totals = Totals {
            title,
            methods_with_code: sum(|stats| stats.methods_with_code),
            code_bytes: sum(Stats::code),
            expansion: ratio(sum(Stats::code), sum(|stats| stats.compiled_bytecode)),
            table_bytes: Some(sum(|stats| {
                stats.mapping_tables + stats.vmap_tables + stats.gc_maps
            })),
            file_less_dex: Some(sum(|stats| stats.file.saturating_sub(stats.dex_files))),
            seconds: time.map(|time| time.as_secs_f64()),
        };
        let (isa, thunk_bytes) = (files[0].0.isa()?, sum(|stats| stats.thunks));
        Ok(Self { totals, isa, thunk_bytes, code: Code::Oat(methods) })
    }

    /// LLVM's code needs the thunks of `ours` and a size word for each method, so those count too.
    pub fn of_llvm(title: String, code: LlvmCode, ours: &Self, rows: &[Row<'_>]) -> Self {
        let output = &code.output;
        let bodies: usize = output.distinct.iter().map(|function| 4 + function.code.len()).sum();
        let code_bytes = bodies + output.data_bytes + ours.thunk_bytes;
        let compiled = rows.iter().filter(|row| code.function(row.index).is_some());
        let totals = Totals {
            title,
            methods_with_code: compiled.clone().count(),
            code_bytes,
            expansion: ratio(code_bytes, compiled.map(Row::bytecode_size).sum()),
            table_bytes: None,
            file_less_dex: None,
            seconds: Some(output.time.as_secs_f64()),
        };
        Self { totals, isa: code.isa, thunk_bytes: ours.thunk_bytes, code: Code::Llvm(code) }
    }

    /// Fails unless the column has the same methods as `other`.
    pub fn checked_against(self, other: &Self) -> anyhow::Result<Self> {
        if let (Code::Oat(these), Code::Oat(those)) = (&self.code, &other.code) {
            let indices = |methods: &[(_, Method<'_>, _)]| {
                Vec::from_iter(methods.iter().map(|m| m.1.encoded.method))
            };
            ensure!(indices(these) == indices(those), "its methods are not those of the input");
        }
        Ok(self)
    }

    pub fn size(&self, row: &Row<'_>) -> Option<usize> {
        match &self.code {
            Code::Oat(methods) => methods[row.index].2,
            Code::Llvm(code) => Some(code.function(row.index)?.code.len()),
        }
    }

    pub fn no_code_reason(&self, row: &Row<'_>) -> &str {
        match &self.code {
            Code::Oat(methods) => methods[row.index].0.no_code_reason(&methods[row.index].1),
            Code::Llvm(_) => "oatmill made no IR for it",
        }
    }

    pub fn listing(
        &self,
        row: &Row<'_>,
        disassembler: &Disassembler,
    ) -> anyhow::Result<Vec<Entry>> {
        let (lines, shift) = match &self.code {
            Code::Oat(methods) => {
                let (file, method, _) = &methods[row.index];
                // A method that gained registers starts with moves that the input lacks.
                let shift = method.bytecode_size().saturating_sub(row.bytecode_size()) / 2;
                (file.instructions(method, disassembler)?, shift as u32)
            }
            Code::Llvm(code) => (code.lines(row.index, disassembler), 0),
        };
        let Some((start, end)) = lines.first().zip(lines.last()).map(|(a, z)| (a.offset, z.offset))
        else {
            return Ok(vec![Entry(
                None,
                None,
                "no code".into(),
                Some(self.no_code_reason(row).into()),
            )]);
        };
        let entry = |Line { offset, mut text, mut comment, target, dex_pc, .. }| {
            // Branches show their place in the method, and calls the name of their thunk.
            if let Some(target) = target {
                text.truncate(text.rfind(' ').map_or(0, |space| space + 1));
                match comment.take() {
                    Some(name) => text += &name,
                    None if (start..=end).contains(&target) => {
                        text += &format!("{:04x}", target - start)
                    }
                    None => text += &format!("{target:#x}"),
                }
            }
            Entry(Some(offset - start), dex_pc.and_then(|pc| pc.checked_sub(shift)), text, comment)
        };
        Ok(lines.into_iter().map(entry).collect())
    }
}

fn ratio(above: usize, below: usize) -> f64 {
    if below == 0 { 0.0 } else { above as f64 / below as f64 }
}

/// How many of the bytecode's references to classes, fields and methods take a slow path.
#[derive(Clone, Copy, Default, Serialize)]
pub struct References {
    pub total: usize,
    pub unresolved: usize,
}

pub struct Report<'a> {
    pub input: String,
    /// The methods that were asked for.
    pub rows: Vec<Row<'a>>,
    pub columns: Vec<Column<'a>>,
    /// The bytecode of the whole input.
    pub bytecode_bytes: usize,
    pub references: References,
    /// Methods are ranked by their size in one column, over that in another or else the bytecode's.
    pub ratio: (usize, Option<usize>),
    /// What the reader must know to judge the figures.
    pub notes: Vec<String>,
}

impl Report<'_> {
    pub fn disassemblers(&self) -> Vec<Disassembler> {
        self.columns.iter().map(|column| Disassembler::new(Some(column.isa))).collect()
    }

    /// A method's bytecode, and then its code in each column.
    pub fn listings(
        &self,
        row: &Row<'_>,
        disassemblers: &[Disassembler],
    ) -> anyhow::Result<Vec<Vec<Entry>>> {
        let code = self.columns.iter().zip(disassemblers).map(|(column, d)| column.listing(row, d));
        std::iter::once(Ok(row.bytecode_lines())).chain(code).collect()
    }

    pub fn ratio_of(&self, row: &Row<'_>) -> Option<f64> {
        let (subject, reference) = self.ratio;
        let below =
            reference.map_or(Some(row.bytecode_size()), |column| self.columns[column].size(row))?;
        Some(ratio(self.columns[subject].size(row)?, below))
    }

    /// The methods with the lowest ratios, and those with the highest.
    pub fn best_and_worst(&self) -> [Vec<&Row<'_>>; 2] {
        let rows = self.rows.iter().filter(|row| row.bytecode_size() >= LEAST_RANKED_BYTECODE);
        let mut ranked: Vec<_> = rows.filter_map(|row| Some((self.ratio_of(row)?, row))).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (better, worse) = ranked.split_at(ranked.len() / 2);
        let row = |&(_, row)| row;
        [
            better.iter().take(RANKED).map(row).collect(),
            worse.iter().rev().take(RANKED).map(row).collect(),
        ]
    }

    /// How many methods we left to the interpreter, for each reason.
    pub fn without_code(&self) -> BTreeMap<&str, usize> {
        let ours = &self.columns[self.ratio.0];
        let mut counts = BTreeMap::new();
        let rows = self.rows.iter().filter(|row| ours.size(row).is_none());
        for row in rows.filter(|row| compat::newer_instruction(row.dex, &row.encoded).is_none()) {
            *counts.entry(ours.no_code_reason(row)).or_default() += 1;
        }
        counts
    }

    /// The methods with an instruction that Android 4.4 lacks, each with the first.
    pub fn too_new(&self) -> impl Iterator<Item = (&str, compat::Feature)> {
        let ours = &self.columns[self.ratio.0];
        let rows = self.rows.iter().filter(|row| ours.size(row).is_none());
        rows.filter_map(|row| Some((&*row.name, compat::newer_instruction(row.dex, &row.encoded)?)))
    }
}
