//! The dump in oatdump's layout.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter, Write, from_fn};

use art_abi::Isa;
use frontend_dex::dex::names;
use oat_writer::{OatDex, OatHeader};

use super::address::{Place, Source};
use super::format::{Format, ImageFit, Position, ThunkListing};
use crate::commands::terminal::{FAINT, GOOD, HEADING, Palette, SOURCE, WARNING, escaped, grouped};
use crate::inspect::{
    Class, Inspector, Line, Listing, ListingBody, Origin, PackageSizes, Root, Stats,
};

const INDENT: &str = "      ";

pub struct Text {
    pub palette: Palette,
}

fn render(write: impl Fn(&mut Formatter<'_>) -> fmt::Result) -> String {
    from_fn(write).to_string()
}

fn comma_separated<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        let mut items = items.clone().enumerate();
        items.try_for_each(|(index, item)| write!(f, "{}{item}", if index > 0 { ", " } else { "" }))
    })
}

fn spill_mask(mask: u32, prefix: &str) -> impl Display {
    let bits = (0..32).filter(move |bit| mask >> bit & 1 != 0);
    let registers =
        comma_separated(bits.map(move |bit| from_fn(move |f| write!(f, "{prefix}{bit}"))));
    from_fn(move |f| match mask {
        0 => write!(f, "{mask:#010x}"),
        _ => write!(f, "{mask:#010x} ({registers})"),
    })
}

impl Format for Text {
    fn stats(
        &self,
        stats: &Stats,
        packages: Option<&[PackageSizes]>,
        fit: Option<ImageFit>,
    ) -> String {
        render(|f| {
            if let Some(fit) = fit {
                writeln!(f, "boot image: {}\n", self.verdict(fit))?;
            }
            write_stats(f, stats)?;
            packages.map_or(Ok(()), |packages| self.packages(f, stats, packages))
        })
    }

    fn place(&self, file: &Inspector<'_>, place: &Place) -> String {
        render(|f| {
            let at = format!("{:#010x} is {} bytes into", place.offset, place.native_pc);
            if let Some(name) = &place.thunk {
                writeln!(f, "{at} the thunk {}", self.palette.paint(HEADING, name))?;
                writeln!(f, "  Methods share it. The return address tells which one called.")?;
            }
            if place.methods.len() > 1 {
                writeln!(f, "{} methods share this code.", grouped(place.methods.len()))?;
            }
            for method in &place.methods {
                writeln!(f, "{at} {}", self.palette.paint(HEADING, &method.name))?;
                self.source(f, "as a return address, it follows the call for", &method.call)?;
                self.source(f, "the instruction there belongs to", &method.source)?;
            }
            writeln!(f)?;
            for line in &place.instructions {
                let is_here = (line.offset..line.end()).contains(&place.offset);
                self.line(f, file, line, if is_here { "  --> " } else { INDENT })?;
            }
            Ok(())
        })
    }

    fn header(&self, file: &Inspector<'_>, fit: Option<ImageFit>) -> String {
        let header = &file.oat.header;
        let word = |value: u32| format!("{value:#010x}");
        let mut fields = vec![
            ("MAGIC".to_owned(), format!("oat\n{}", header.version)),
            ("CHECKSUM".into(), word(header.checksum)),
            ("INSTRUCTION SET".into(), header.instruction_set_name().into()),
            ("DEX FILE COUNT".into(), header.dex_count.to_string()),
            ("EXECUTABLE OFFSET".into(), word(header.executable_offset)),
        ];
        let trampolines = OatHeader::TRAMPOLINES.iter().zip(header.trampolines);
        let trampolines = trampolines.filter(|&(_, offset)| offset != 0);
        fields.extend(trampolines.map(|(name, at)| (name.to_uppercase() + " OFFSET", word(at))));
        let location = String::from_utf8_lossy(header.image_location);
        fields.extend([
            ("IMAGE FILE LOCATION OAT CHECKSUM".into(), word(header.image_checksum)),
            ("IMAGE FILE LOCATION OAT BEGIN".into(), word(header.image_oat_begin)),
            ("IMAGE FILE LOCATION".into(), escaped(location).to_string()),
        ]);
        if let Some(fit) = fit {
            let position = if fit.is_mismatch() { 0 } else { fields.len() };
            fields.insert(position, ("GIVEN BOOT IMAGE".into(), self.verdict(fit).to_string()));
        }
        let title = |title| self.palette.paint(HEADING, title);
        fields.iter().map(|(name, value)| format!("{}:\n{value}\n\n", title(name))).collect()
    }

    fn dex_file(&self, dex: &OatDex<'_>, _: Position) -> String {
        let title = self.palette.paint(HEADING, "OAT DEX FILE:");
        let location = escaped(String::from_utf8_lossy(dex.location));
        format!("{title}\nlocation: {location}\nchecksum: {:#010x}\n", dex.location_checksum)
    }

    fn class(
        &self,
        file: &Inspector<'_>,
        class: &Class<'_>,
        methods: &[Listing],
        _: Position,
    ) -> String {
        let ty = class.dex.class_def_type(class.def);
        let name = self.palette.paint(HEADING, names::text(class.dex.descriptor(ty)));
        render(|f| {
            writeln!(
                f,
                "{}: {name} (type_idx={}) (Status{})",
                class.def.0,
                ty.0,
                class.status_name()
            )?;
            methods.iter().try_for_each(|method| self.method(f, file, method))
        })
    }

    fn end_of_dex_file(&self) -> &'static str {
        ""
    }

    fn thunks_and_end(&self, file: &Inspector<'_>, thunks: &[ThunkListing]) -> String {
        render(|f| {
            if !thunks.is_empty() {
                writeln!(f, "\n{}", self.palette.paint(HEADING, "THUNKS:"))?;
            }
            for ThunkListing { name, offset, size, instructions } in thunks {
                let name = self.palette.paint(HEADING, name);
                writeln!(f, "  {name} (offset={offset:#010x} size={size})")?;
                instructions.iter().try_for_each(|line| self.line(f, file, line, INDENT))?;
            }
            Ok(())
        })
    }
}

fn write_stats(f: &mut Formatter<'_>, stats: &Stats) -> fmt::Result {
    for (title, size) in stats.parts().into_iter().chain([("file", stats.file)]) {
        writeln!(f, "{title:20}{:>12}{:7.1}%", grouped(size), percent(size, stats.file))?;
    }
    let methods = &stats.methods;
    let [with, without] = [methods.methods_with_code, methods.methods_without_code].map(grouped);
    writeln!(f, "\nmethods: {with} with code, {without} without")?;
    let statuses = stats.class_statuses.iter();
    let statuses = statuses.map(|(status, &count)| format!("{} {status}", grouped(count)));
    writeln!(f, "classes: {}", comma_separated(statuses))?;
    let code = grouped(stats.code());
    let expansion = stats.code() as f64 / methods.compiled_bytecode.max(1) as f64;
    writeln!(f, "code:    {code} bytes, {expansion:.2} for each byte of bytecode compiled")?;
    writeln!(f, "shared:  {} bytes of code saved by de-duplication", grouped(methods.shared_code))
}

/// The first and the last dex pc that a line may belong to.
fn span(line: &Line) -> Option<(u32, u32)> {
    line.origin.map(|origin| (origin.first(), origin.last()))
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl Text {
    fn verdict(&self, fit: ImageFit) -> impl Display {
        self.palette.paint(if fit.is_mismatch() { WARNING } else { GOOD }, fit)
    }

    fn packages(
        &self,
        f: &mut Formatter<'_>,
        stats: &Stats,
        packages: &[PackageSizes],
    ) -> fmt::Result {
        let titles = ["code", "tables", "bytecode", "methods"].map(|title| format!("{title:>12}"));
        let heading = format_args!("{}   share  package", titles.concat());
        writeln!(f, "\n{}", self.palette.paint(HEADING, heading))?;
        let common = PackageSizes {
            name: "(thunks and padding)".into(),
            code: stats.thunks + stats.code_padding,
            ..PackageSizes::default()
        };
        for package in packages.iter().chain([&common]) {
            let PackageSizes { code, tables, compiled_bytecode, methods_with_code, .. } = *package;
            for figure in [code, tables, compiled_bytecode, methods_with_code] {
                write!(f, "{:>12}", grouped(figure))?;
            }
            writeln!(f, "{:7.1}%  {}", percent(code, stats.code()), escaped(&package.name))?;
        }
        Ok(())
    }

    fn source(&self, f: &mut Formatter<'_>, lead: &str, source: &Option<Source>) -> fmt::Result {
        let Some(Source { origin, bytecode, file, lines }) = source else { return Ok(()) };
        write!(f, "  {lead}")?;
        if let Origin::Inferred { .. } = origin {
            write!(f, "{} (inferred)", if bytecode.len() > 1 { " one of these" } else { "" })?;
        }
        if !lines.is_empty() {
            let file = escaped(file.as_deref().unwrap_or("Unknown Source"));
            write!(f, ", at {file}:{}", comma_separated(lines.iter()))?;
        }
        writeln!(f)?;
        bytecode.iter().try_for_each(|line| {
            let text = format_args!("{:#06x}: {}", line.pc, line.text);
            writeln!(f, "{INDENT}{}", self.palette.paint(SOURCE, text))
        })
    }

    fn method(&self, f: &mut Formatter<'_>, file: &Inspector<'_>, method: &Listing) -> fmt::Result {
        let name = self.palette.paint(HEADING, &method.name);
        writeln!(f, "  {}: {name} (dex_method_idx={})", method.position, method.dex_method_idx)?;
        if let Some(body) = &method.body {
            writeln!(f, "    DEX CODE:")?;
            for line in &body.dex_code {
                writeln!(f, "      {:#06x}: {}", line.pc, escaped(&line.text))?;
            }
        }
        writeln!(f, "    OAT DATA:")?;
        writeln!(f, "      frame_size_in_bytes: {}", method.frame_size_in_bytes)?;
        writeln!(f, "      core_spill_mask: {}", spill_mask(method.core_spill_mask, "r"))?;
        writeln!(f, "      fp_spill_mask: {}", spill_mask(method.fp_spill_mask, "fr"))?;
        writeln!(f, "      vmap_table: {}", method.vmap_table)?;
        if !method.vmap.is_empty() {
            let entries = method.vmap.iter();
            let entries = entries.map(|Root { vreg, location }| format!("v{vreg}/{location}"));
            writeln!(f, "      {}", comma_separated(entries))?;
        }
        writeln!(f, "      mapping_table: {}", method.mapping_table)?;
        writeln!(f, "      gc_map: {}", method.gc_map)?;
        writeln!(f, "    CODE: {}", method.code)?;
        if let Some(reason) = &method.no_code_reason {
            let label = self.palette.paint(WARNING, "NO CODE!");
            return writeln!(f, "      {label} ({})", escaped(reason));
        }
        method.body.iter().try_for_each(|body| self.code(f, file, body))
    }

    /// The heading of a run of machine code that belongs to the same bytecode.
    fn origin(&self, f: &mut Formatter<'_>, method: &ListingBody, run: &[Line]) -> fmt::Result {
        let Some((first, last)) = span(&run[0]) else { return Ok(()) };
        let Some(source) = method.dex_line(last) else { return Ok(()) };
        let exact = run.iter().filter(|line| matches!(line.origin, Some(Origin::Exact(_)))).count();
        let doubt = match exact {
            0 => " (inferred)",
            _ if exact < run.len() => " (partly inferred)",
            _ => "",
        };
        let text = if first == last {
            format!("// {last:#06x}: {}{doubt}", source.text)
        } else {
            format!("// {first:#06x} to {last:#06x}{doubt}")
        };
        for folded in run[0].folded_dex_pcs.iter().filter_map(|&pc| method.dex_line(pc)) {
            let text = format_args!("// {:#06x}: {}", folded.pc, folded.text);
            writeln!(f, "      {}", self.palette.paint(SOURCE, text))?;
        }
        writeln!(f, "      {}", self.palette.paint(SOURCE, text))
    }

    /// The machine code, with the bytecode and the tables' entries where they belong.
    fn code(
        &self,
        f: &mut Formatter<'_>,
        file: &Inspector<'_>,
        method: &ListingBody,
    ) -> fmt::Result {
        let safepoints: BTreeMap<_, _> =
            method.safepoints.iter().rev().map(|s| (s.native_pc, s)).collect();
        let catches: BTreeMap<_, _> =
            method.catch_entries.iter().rev().map(|c| (c.native_pc, c.dex_pc)).collect();
        let start = method.instructions.first().map_or(0, |line| line.offset);
        let is_alike =
            |a: &Line, b: &Line| span(a) == span(b) && a.folded_dex_pcs == b.folded_dex_pcs;
        let mut runs = method.instructions.chunk_by(is_alike).peekable();
        for line in &method.instructions {
            let native_pc = line.offset - start;
            if let Some(handler) = catches.get(&native_pc) {
                writeln!(f, "      catch entry dex PC: {handler:#06x}")?;
            }
            if let Some(run) = runs.next_if(|run| run[0].offset == line.offset) {
                self.origin(f, method, run)?;
            }
            self.line(f, file, line, INDENT)?;
            let mut within = safepoints.range(native_pc + 1..=native_pc + line.size);
            let Some((_, safepoint)) = within.next() else { continue };
            writeln!(f, "      suspend point dex PC: {:#06x}", safepoint.dex_pc)?;
            match safepoint.roots.as_deref() {
                None => writeln!(f, "      {}", self.palette.paint(WARNING, "NO GC MAP ENTRY!"))?,
                Some([]) => {}
                Some(roots) => {
                    let roots =
                        roots.iter().map(|root| format!("v{} ({})", root.vreg, root.location));
                    writeln!(f, "      GC map objects:  {}", comma_separated(roots))?;
                }
            }
        }
        Ok(())
    }

    fn line(
        &self,
        f: &mut Formatter<'_>,
        file: &Inspector<'_>,
        line: &Line,
        margin: &str,
    ) -> fmt::Result {
        // Encodings are spelt as each processor's manual does: Thumb's by little-endian half words.
        let (unit, width) = match file.oat.header.isa() {
            Some(Isa::Thumb2) => (2, 8),
            Some(Isa::X86) | None => (1, 22),
        };
        let bytes = &file.oat.data[line.offset as usize..][..line.size as usize];
        let mut encoding = String::with_capacity(width);
        for byte in bytes.chunks(unit).flat_map(|unit| unit.iter().rev()) {
            write!(encoding, "{byte:02x}")?;
        }
        let place = format_args!("{:#010x}: {encoding:width$}", line.offset);
        write!(f, "{margin}{}  {}", self.palette.paint(FAINT, place), line.text)?;
        match &line.comment {
            Some(comment) => writeln!(f, "  ; {}", self.palette.paint(GOOD, comment)),
            None => writeln!(f),
        }
    }
}
