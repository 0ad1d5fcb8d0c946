//! Goes through a file's classes in order, and has a [`Format`] write each.

use std::collections::BTreeMap;
use std::io::Write;

use oat_writer::ThunkNote;
use rayon::prelude::*;

use super::format::{Format, ImageFit, Position, ThunkListing};
use crate::commands::options::MethodOption;
use crate::inspect::{Class, Disassembler, Inspector, Line, Method};

/// How many classes are disassembled in parallel before their text is written.
const BATCH: usize = 128;

/// What to list, and how.
pub struct Walk<'a> {
    pub file: &'a Inspector<'a>,
    pub format: &'a dyn Format,
    pub method: &'a MethodOption,
    pub with_instructions: bool,
}

/// A class, with those of its methods that are to be shown.
struct Chosen<'a> {
    class: Class<'a>,
    methods: Vec<Method<'a>>,
}

/// The thunks that some code calls, by offset, each with what one of the calls says of it.
type Called = BTreeMap<u32, Option<String>>;

impl<'a> Walk<'a> {
    pub fn write(&self, fit: Option<ImageFit>, out: &mut dyn Write) -> anyhow::Result<()> {
        let (file, format) = (self.file, self.format);
        let chosen = (0..file.dex_files.len()).map(|index| self.choose(index));
        let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
        self.method.require_match(!chosen.iter().all(Vec::is_empty))?;
        file.check_sharing(chosen.iter().flatten().flat_map(|chosen| &chosen.methods))?;

        write!(out, "{}", format.header(file, fit))?;
        let mut called = Called::new();
        let dex_files = file.oat.dex_files.iter().zip(&chosen);
        let shown = dex_files.filter(|(_, classes)| self.shows_all() || !classes.is_empty());
        for (index, (dex, classes)) in shown.enumerate() {
            write!(out, "{}", format.dex_file(dex, Position::of(index)))?;
            for (start, batch) in (0..).step_by(BATCH).zip(classes.chunks(BATCH)) {
                let pieces = batch.par_iter().enumerate().map_init(
                    || self.disassembler(),
                    |disassembler, (index, chosen)| {
                        self.class(chosen, Position::of(start + index), disassembler)
                    },
                );
                for piece in pieces.collect::<Vec<_>>() {
                    let (text, thunks) = piece?;
                    write!(out, "{text}")?;
                    called.extend(thunks);
                }
            }
            write!(out, "{}", format.end_of_dex_file())?;
        }
        Ok(write!(out, "{}", format.thunks_and_end(file, &self.reachable_thunks(called)?))?)
    }

    fn shows_all(&self) -> bool {
        self.method.method.is_none()
    }

    fn disassembler(&self) -> Disassembler {
        Disassembler::new(self.file.oat.header.isa())
    }

    /// The classes of one dex file to show.
    fn choose(&self, dex_index: usize) -> anyhow::Result<Vec<Chosen<'a>>> {
        let classes = self.file.classes(dex_index)?.into_par_iter().map(|class| {
            let mut methods = class.methods()?;
            methods.retain(|method| self.method.matches(|| method.name()));
            Ok(Chosen { class, methods })
        });
        let mut classes = classes.collect::<anyhow::Result<Vec<_>>>()?;
        classes.retain(|chosen| self.shows_all() || !chosen.methods.is_empty());
        Ok(classes)
    }

    fn class(
        &self,
        Chosen { class, methods }: &Chosen<'_>,
        position: Position,
        disassembler: &Disassembler,
    ) -> anyhow::Result<(String, Called)> {
        let disassembler = self.with_instructions.then_some(disassembler);
        let listings = methods.iter().map(|method| self.file.listing(method, disassembler));
        let listings = listings.collect::<Result<Vec<_>, _>>()?;
        let bodies = listings.iter().flat_map(|listing| &listing.body);
        let called = self.called_by(bodies.flat_map(|body| &body.instructions));
        Ok((self.format.class(self.file, class, &listings, position), called))
    }

    fn called_by<'l>(&self, lines: impl IntoIterator<Item = &'l Line>) -> Called {
        let call =
            |line: &Line| Some((self.file.thunk_at(line.target?)?.offset, line.comment.clone()));
        lines.into_iter().filter_map(call).collect()
    }

    /// The thunks in `called`, and those that they lead to. A whole file's listing also has those
    /// that only the runtime calls, through an entrypoint.
    fn reachable_thunks(&self, called: Called) -> anyhow::Result<Vec<ThunkListing>> {
        let (file, disassembler) = (self.file, self.disassembler());
        let mut pending = Vec::from_iter(called);
        let mut listings = BTreeMap::new();
        let mut others = file.thunks().iter().filter(|_| self.shows_all());
        while let Some((offset, callers_word)) =
            pending.pop().or_else(|| Some((others.next()?.offset, None)))
        {
            let Some(thunk @ &ThunkNote { size, .. }) = file.thunk_at(offset) else { continue };
            if listings.contains_key(&offset) {
                continue;
            }
            let name = match callers_word {
                Some(name) if file.is_anonymous(thunk) => name,
                _ => file.thunk_name(thunk),
            };
            let instructions = file.thunk_lines(thunk, &disassembler)?;
            pending.extend(self.called_by(&instructions));
            listings.insert(offset, ThunkListing { name, offset, size, instructions });
        }
        Ok(listings.into_values().collect())
    }
}
