//! `oatmill dump`

mod json;
mod text;

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use oat_writer::{FileBytes, OatDex, StagedFile, ThunkNote};
use rayon::prelude::*;

use super::options::{MethodOption, protect_inputs};
use super::terminal::{self, Palette};
use crate::inspect::{Class, Disassembler, Inspector, Line, Listing, Method, Stats};

/// How many classes are disassembled in parallel before their text is written.
const BATCH: usize = 128;

/// Show the classes, bytecode, tables and machine code of an OAT file, as oatdump does
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  oatmill dump app.oat --method Main.main\n  oatmill dump boot.oat --stats"
)]
#[command(group = clap::ArgGroup::new("input").required(true))]
pub struct Args {
    /// An OAT file of Android 4.4, from any compiler
    #[arg(group = "input")]
    file: Option<PathBuf>,
    /// The same, as oatdump spells it
    #[arg(long, value_name = "FILE", group = "input")]
    oat_file: Option<PathBuf>,
    /// Write to FILE instead of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also say whether the runtime would accept the file with this boot.art
    #[arg(long, value_name = "FILE")]
    boot_image: Option<PathBuf>,
    #[command(flatten)]
    method: MethodOption,
    /// Show only where the file's bytes go
    #[arg(long, conflicts_with = "method")]
    stats: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Text or JSON. Each method returns a piece of the output, and `first` says whether the piece
/// starts its list.
trait Format: Sync {
    fn stats(&self, stats: &Stats) -> String;
    fn header(&self, file: &Inspector<'_>, fits_image: Option<bool>) -> String;
    fn dex_file(&self, dex: &OatDex<'_>, first: bool) -> String;
    fn class(
        &self,
        file: &Inspector<'_>,
        class: &Class<'_>,
        methods: &[Listing],
        first: bool,
    ) -> String;
    fn end_of_dex_file(&self) -> &'static str;
    fn thunks_and_end(&self, file: &Inspector<'_>, thunks: &[(&ThunkNote, Vec<Line>)]) -> String;
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let path = self.file.as_ref().or(self.oat_file.as_ref()).context("name an OAT file")?;
        let name = || path.display().to_string();
        let bytes = FileBytes::open(path).with_context(|| format!("cannot read {}", name()))?;
        let file = Inspector::new(&bytes).with_context(name)?;
        let image = self.boot_image.as_deref().map(oat_writer::BootImage::open).transpose()?;
        // A file with implicit checks is made for its image too.
        let made_for = file.oat.header.target().map(oat_writer::Target::stamped);
        let fits_image = image.map(|image| made_for == Some(image.target().stamped()));

        let palette = if self.output.is_some() { Palette::PLAIN } else { Palette::stdout() };
        let format: &dyn Format = if self.json { &json::Json } else { &text::Text { palette } };
        let dump = |out: &mut dyn Write| {
            let mut emit =
                |text: &str| out.write_all(text.as_bytes()).context("cannot write the dump");
            match self.stats {
                true => emit(&format.stats(&Stats::of(&file, bytes.len())?))?,
                false => self.list(&file, fits_image, format, &mut emit)?,
            }
            out.flush().context("cannot write the dump")
        };
        if let Some(output) = &self.output {
            protect_inputs(output, [path])?;
            let unwritable = || format!("cannot write {}", output.display());
            let mut staged = StagedFile::create(output).with_context(unwritable)?;
            dump(&mut BufWriter::new(&mut staged)).with_context(name)?;
            staged.commit().with_context(unwritable)?;
        } else {
            dump(&mut terminal::stdout()).with_context(name)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn list(
        &self,
        file: &Inspector<'_>,
        fits_image: Option<bool>,
        format: &dyn Format,
        emit: &mut dyn FnMut(&str) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let chosen = (0..file.dex_files.len()).map(|index| self.choose(file, index));
        let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
        self.method.require_match(!chosen.iter().all(Vec::is_empty))?;
        file.check_sharing(chosen.iter().flatten().flat_map(|(_, methods)| methods))?;
        emit(&format.header(file, fits_image))?;
        let disassembler = || Disassembler::new(file.oat.header.isa());
        let mut called = BTreeSet::new();
        let dex_files = file.oat.dex_files.iter().zip(&chosen);
        let shown =
            dex_files.filter(|(_, classes)| self.method.method.is_none() || !classes.is_empty());
        for (index, (dex, classes)) in shown.enumerate() {
            emit(&format.dex_file(dex, index == 0))?;
            for batch in classes.chunks(BATCH) {
                let pieces =
                    batch.par_iter().map_init(disassembler, |disassembler, (class, methods)| {
                        let listings =
                            methods.iter().map(|method| file.listing(method, disassembler));
                        let listings = listings.collect::<Result<Vec<_>, _>>()?;
                        let lines = listings.iter().flat_map(|listing| &listing.instructions);
                        let text =
                            format.class(file, class, &listings, class.def == classes[0].0.def);
                        anyhow::Ok((text, thunks_called(file, lines).collect::<Vec<_>>()))
                    });
                for piece in pieces.collect::<Vec<_>>() {
                    let (text, thunks) = piece?;
                    emit(&text)?;
                    called.extend(thunks);
                }
            }
            emit(format.end_of_dex_file())?;
        }
        emit(&format.thunks_and_end(file, &reachable_thunks(file, called, &disassembler())?))
    }

    /// The classes of one dex file to show, each with the methods to show.
    fn choose<'a>(
        &self,
        file: &'a Inspector<'_>,
        dex_index: usize,
    ) -> anyhow::Result<Vec<(Class<'a>, Vec<Method<'a>>)>> {
        let classes = file.classes(dex_index)?.into_par_iter().map(|class| {
            let mut methods = class.methods()?;
            methods.retain(|method| self.method.matches(|| method.name()));
            Ok((self.method.method.is_none() || !methods.is_empty()).then_some((class, methods)))
        });
        classes.filter_map(Result::transpose).collect()
    }
}

fn thunks_called<'a>(
    file: &Inspector<'_>,
    lines: impl IntoIterator<Item = &'a Line>,
) -> impl Iterator<Item = u32> {
    lines.into_iter().filter_map(|line| Some(file.thunk_at(line.target?)?.offset))
}

/// The thunks at the offsets in `called`, and those that they lead to.
fn reachable_thunks<'a>(
    file: &'a Inspector<'_>,
    mut called: BTreeSet<u32>,
    disassembler: &Disassembler,
) -> anyhow::Result<Vec<(&'a ThunkNote, Vec<Line>)>> {
    let (mut pending, mut thunks) = (Vec::from_iter(called.iter().copied()), Vec::new());
    while let Some(thunk) = pending.pop().and_then(|offset| file.thunk_at(offset)) {
        let lines = file.thunk_lines(thunk, disassembler)?;
        pending.extend(thunks_called(file, &lines).filter(|&offset| called.insert(offset)));
        thunks.push((thunk, lines));
    }
    thunks.sort_by_key(|(thunk, _)| thunk.offset);
    Ok(thunks)
}
