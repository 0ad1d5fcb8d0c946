//! One compiler's work: its totals, and its size and listing for each method.

use std::time::Duration;

use anyhow::ensure;
use art_abi::Isa;
use serde::Serialize;

use super::llvm::LlvmCode;
use super::row::{Entry, Row};
use crate::inspect::{Disassembler, Inspector, Line, Method, MethodSizes, Stats};

/// The word before each method's code that holds its size.
const SIZE_WORD: usize = 4;

/// One compiler's totals, for the methods that are compared.
#[derive(Default, Serialize)]
pub struct Totals {
    pub title: String,
    pub methods_with_code: usize,
    /// The bytecode of those methods.
    pub compiled_bytecode_bytes: usize,
    /// Everything executable. Shared code counts once.
    pub code_bytes: usize,
    /// The part of that which is in routines that all methods share.
    pub thunk_bytes: usize,
    /// The part of the thunks that is code outlined from the methods.
    pub outlined_bytes: usize,
    /// How much more it would be if methods with equal code did not share it.
    pub deduplicated_bytes: usize,
    /// Code bytes for each byte of the bytecode that was compiled.
    pub expansion: f64,
    pub table_bytes: Option<usize>,
    /// Known only where whole files are compared.
    pub file_less_dex: Option<usize>,
    pub seconds: Option<f64>,
}

/// An OAT file, and the dex files in it that are compared.
pub struct Source<'a> {
    pub file: Inspector<'a>,
    /// Its size as it would be written for a device.
    pub size: usize,
    /// In the order of the input.
    pub dex_indices: Vec<usize>,
}

pub struct Column<'a> {
    pub totals: Totals,
    pub isa: Isa,
    code: Code<'a>,
}

enum Code<'a> {
    /// Every encoded method of the input.
    Oat(Vec<OatCode<'a>>),
    Llvm(LlvmCode),
}

struct OatCode<'a> {
    file: &'a Inspector<'a>,
    method: Method<'a>,
    size: Option<usize>,
}

impl<'a> Column<'a> {
    pub fn of_oat(
        title: String,
        sources: &'a [Source<'a>],
        rows: &[Row<'_>],
        time: Option<Duration>,
    ) -> anyhow::Result<Self> {
        let mut methods = Vec::new();
        for Source { file, dex_indices, .. } in sources {
            for method in file.methods_of(dex_indices.iter().copied())? {
                methods.push(OatCode { file, method, size: method.oat.code()?.map(<[u8]>::len) });
            }
        }
        let has = |row: &Row<'_>| {
            methods.get(row.index).is_some_and(|it| it.method.encoded.method == row.encoded.method)
        };
        ensure!(rows.iter().all(has), "its methods are not those of the input");

        let seconds = time.map(|time| time.as_secs_f64());
        let mut totals = Totals { title, seconds, file_less_dex: Some(0), ..Totals::default() };
        for source in sources {
            let chosen = rows.iter().map(|row| &methods[row.index]);
            let own = chosen.filter(|code| std::ptr::eq(code.file, &source.file));
            totals.add(source, &MethodSizes::of(own.map(|code| &code.method))?)?;
        }
        // The file's own copy of the bytecode may have been widened.
        let compiled = rows.iter().filter(|row| methods[row.index].size.is_some());
        totals.compiled_bytecode_bytes = compiled.map(Row::bytecode_size).sum();
        totals.expansion = ratio(totals.code_bytes, totals.compiled_bytecode_bytes);
        Ok(Self { totals, isa: sources[0].file.isa()?, code: Code::Oat(methods) })
    }

    /// LLVM's code needs the thunks of `ours` and a size word for each method, so those count too.
    pub fn of_llvm(title: String, code: LlvmCode, ours: &Self, rows: &[Row<'_>]) -> Self {
        let output = &code.output;
        // What we have outlined is still within LLVM's methods.
        let thunk_bytes = ours.totals.thunk_bytes - ours.totals.outlined_bytes;
        let bodies: usize = output.distinct.iter().map(|function| function.code.len()).sum();
        let code_bytes =
            bodies + SIZE_WORD * output.distinct.len() + output.data_bytes + thunk_bytes;
        let compiled = rows.iter().filter_map(|row| Some((row, code.function(row.index)?)));
        let bytecode = compiled.clone().map(|(row, _)| row.bytecode_size()).sum();
        let unshared: usize = compiled.clone().map(|(_, function)| function.code.len()).sum();
        let totals = Totals {
            title,
            methods_with_code: compiled.count(),
            compiled_bytecode_bytes: bytecode,
            code_bytes,
            thunk_bytes,
            deduplicated_bytes: unshared - bodies,
            expansion: ratio(code_bytes, bytecode),
            seconds: Some(output.time.as_secs_f64()),
            ..Totals::default()
        };
        Self { totals, isa: code.isa, code: Code::Llvm(code) }
    }

    pub fn size(&self, row: &Row<'_>) -> Option<usize> {
        match &self.code {
            Code::Oat(methods) => methods[row.index].size,
            Code::Llvm(code) => Some(code.function(row.index)?.code.len()),
        }
    }

    pub fn no_code_reason(&self, row: &Row<'_>) -> &str {
        match &self.code {
            Code::Oat(methods) => {
                let OatCode { file, method, .. } = &methods[row.index];
                file.no_code_reason(method)
            }
            Code::Llvm(_) => "oatmill made no IR for it",
        }
    }

    pub fn listing(
        &self,
        row: &Row<'_>,
        disassembler: &Disassembler,
    ) -> anyhow::Result<Vec<Entry>> {
        let (lines, added_units) = match &self.code {
            Code::Oat(methods) => {
                let OatCode { file, method, .. } = &methods[row.index];
                let added_units = method.bytecode_size().saturating_sub(row.bytecode_size()) / 2;
                (file.instructions(method, disassembler)?, added_units as u32)
            }
            Code::Llvm(code) => (code.lines(row.index, disassembler), 0),
        };
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else {
            let comment = Some(self.no_code_reason(row).into());
            return Ok(vec![Entry { text: "no code".into(), comment, ..Entry::default() }]);
        };
        let (start, end) = (first.offset, last.end());
        let entry = |mut line: Line| {
            // Branches show their place in the method, and calls the name of what they reach.
            if let Some(target) = line.target {
                match line.comment.take() {
                    Some(name) => line.name_target(name),
                    None if (start..end).contains(&target) => {
                        line.name_target(format_args!("{:04x}", target - start))
                    }
                    None => line.name_target(format_args!("{target:#x}")),
                }
            }
            line.forget_bytecode_prefix(added_units);
            Entry {
                offset: Some(line.offset - start),
                origin: line.origin,
                folded_dex_pcs: line.folded_dex_pcs,
                text: line.text,
                comment: line.comment,
            }
        };
        Ok(lines.into_iter().map(entry).collect())
    }
}

impl Totals {
    /// Adds the `chosen` methods of a file. Thunks and padding belong to no method, so the chosen
    /// ones get the same share of those as they have of the methods' own code.
    fn add(&mut self, source: &Source<'_>, chosen: &MethodSizes) -> anyhow::Result<()> {
        let whole = Stats::of(&source.file, source.size)?;
        let share = ratio(chosen.code(), whole.methods.code());
        let outlined = source.file.thunks().iter().filter(|it| it.name.starts_with("outlined"));
        let outlined = outlined.map(|thunk| thunk.size as usize).sum();
        let [thunks, outlined, padding] = [whole.thunks, outlined, whole.code_padding]
            .map(|bytes| (bytes as f64 * share) as usize);
        self.outlined_bytes += outlined;
        self.methods_with_code += chosen.methods_with_code;
        self.code_bytes += chosen.code() + thunks + padding;
        self.thunk_bytes += thunks;
        self.deduplicated_bytes += chosen.shared_code;
        *self.table_bytes.get_or_insert(0) += chosen.tables();
        let is_whole = source.dex_indices.len() == source.file.dex_files.len();
        self.file_less_dex = match self.file_less_dex {
            Some(sum) if is_whole => Some(sum + whole.file.saturating_sub(whole.dex_files)),
            _ => None,
        };
        Ok(())
    }
}

pub fn ratio(above: usize, below: usize) -> f64 {
    if below == 0 { 0.0 } else { above as f64 / below as f64 }
}
