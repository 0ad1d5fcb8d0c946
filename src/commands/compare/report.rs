//! The figures and listings of one comparison, whatever form they are shown in.

use std::collections::BTreeMap;
use std::path::Path;

use frontend_dex::compat;
use frontend_dex::profile::Profile;
use serde::Serialize;

use super::column::{Column, ratio};
use super::row::{Entry, Row};
use crate::inspect::Disassembler;

/// Smaller methods are all overhead, and would crowd the lists of the best and the worst.
const LEAST_RANKED_BYTECODE: usize = 32;
const RANKED: usize = 5;
const HOTTEST: usize = 20;

/// How many of the bytecode's references to classes, fields and methods take a slow path.
#[derive(Clone, Copy, Default, Serialize)]
pub struct References {
    pub total: usize,
    pub unresolved: usize,
}

pub struct Report<'a> {
    pub input: &'a Path,
    /// The methods that were asked for.
    pub rows: Vec<Row<'a>>,
    pub columns: Vec<Column<'a>>,
    /// The bytecode of those methods.
    pub bytecode_bytes: usize,
    pub references: References,
    /// The column whose methods are ranked.
    pub subject: usize,
    /// The column that they are ranked against. Without one, the bytecode serves.
    pub reference: Option<usize>,
    pub profile: Option<&'a Profile>,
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
        let Self { subject, reference, .. } = *self;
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

    /// The first methods of the profile, if there is one.
    pub fn hottest(&self) -> Vec<&Row<'_>> {
        let rank = |row: &Row<'_>| self.profile?.rank(row.dex, row.encoded.method);
        let mut ranked = Vec::from_iter(self.rows.iter().filter_map(|row| Some((rank(row)?, row))));
        ranked.sort_by_key(|&(rank, _)| rank);
        ranked.into_iter().take(HOTTEST).map(|(_, row)| row).collect()
    }

    /// How many methods we left to the interpreter, for each reason.
    pub fn without_code(&self) -> BTreeMap<&str, usize> {
        let ours = &self.columns[self.subject];
        let mut counts = BTreeMap::new();
        let rows = self.rows.iter().filter(|row| ours.size(row).is_none());
        for row in rows.filter(|row| compat::newer_instruction(row.dex, &row.encoded).is_none()) {
            *counts.entry(ours.no_code_reason(row)).or_default() += 1;
        }
        counts
    }

    /// The methods with an instruction that Android 4.4 lacks, each with the first.
    pub fn too_new(&self) -> impl Iterator<Item = (&str, compat::Feature)> {
        let ours = &self.columns[self.subject];
        let rows = self.rows.iter().filter(|row| ours.size(row).is_none());
        rows.filter_map(|row| Some((&*row.name, compat::newer_instruction(row.dex, &row.encoded)?)))
    }
}
