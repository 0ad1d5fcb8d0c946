//! The dump in oatdump's layout.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter, from_fn};

use art_abi::Isa;
use frontend_dex::dex::names;
use oat_writer::{OatDex, OatHeader, ThunkNote};

use super::Format;
use crate::commands::terminal::{FAINT, GOOD, HEADING, Palette, SOURCE, WARNING, escaped, grouped};
use crate::inspect::{Class, Inspector, Line, Listing, Root, Stats};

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
    fn stats(&self, stats: &Stats) -> String {
        render(|f| {
            for (title, size) in stats.parts().into_iter().chain([("file", stats.file)]) {
                let percent = 100.0 * size as f64 / stats.file as f64;
                writeln!(f, "{title:20}{:>12}{percent:7.1}%", grouped(size))?;
            }
            let [with, without, code, shared] = [
                stats.methods_with_code,
                stats.methods_without_code,
                stats.code(),
                stats.shared_code,
            ]
            .map(grouped);
            writeln!(f, "\nmethods: {with} with code, {without} without")?;
            let statuses = stats.class_statuses.iter();
            let statuses = statuses.map(|(status, &count)| format!("{} {status}", grouped(count)));
            writeln!(f, "classes: {}", comma_separated(statuses))?;
            let expansion = stats.code() as f64 / stats.compiled_bytecode.max(1) as f64;
            writeln!(
                f,
                "code:    {code} bytes, {expansion:.2} for each byte of bytecode compiled"
            )?;
            writeln!(f, "shared:  {shared} bytes of code saved by de-duplication")
        })
    }

    fn header(&self, file: &Inspector<'_>, fits_image: Option<bool>) -> String {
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
        fields.extend(fits_image.map(|fits| {
            let verdict = match fits {
                true => self.palette.paint(GOOD, "the file was made for it"),
                false => self.palette.paint(WARNING, "the file was not made for it"),
            };
            ("GIVEN BOOT IMAGE".into(), verdict.to_string())
        }));
        let title = |title| self.palette.paint(HEADING, title);
        fields.iter().map(|(name, value)| format!("{}:\n{value}\n\n", title(name))).collect()
    }

    fn dex_file(&self, dex: &OatDex<'_>, _: bool) -> String {
        let title = self.palette.paint(HEADING, "OAT DEX FILE:");
        let location = escaped(String::from_utf8_lossy(dex.location));
        format!("{title}\nlocation: {location}\nchecksum: {:#010x}\n", dex.location_checksum)
    }

    fn class(
        &self,
        file: &Inspector<'_>,
        class: &Class<'_>,
        methods: &[Listing],
        _: bool,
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

    fn thunks_and_end(&self, file: &Inspector<'_>, thunks: &[(&ThunkNote, Vec<Line>)]) -> String {
        render(|f| {
            if !thunks.is_empty() {
                writeln!(f, "\n{}", self.palette.paint(HEADING, "THUNKS:"))?;
            }
            for (ThunkNote { offset, size, name }, lines) in thunks {
                let name = self.palette.paint(HEADING, name);
                writeln!(f, "  {name} (offset={offset:#010x} size={size})")?;
                lines.iter().try_for_each(|line| self.line(f, file, line, true))?;
            }
            Ok(())
        })
    }
}

impl Text {
    fn method(&self, f: &mut Formatter<'_>, file: &Inspector<'_>, method: &Listing) -> fmt::Result {
        let name = self.palette.paint(HEADING, &method.name);
        writeln!(f, "  {}: {name} (dex_method_idx={})", method.position, method.dex_method_idx)?;
        writeln!(f, "    DEX CODE:")?;
        for line in &method.dex_code {
            writeln!(f, "      {:#06x}: {}", line.pc, escaped(&line.text))?;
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
        match &method.no_code_reason {
            Some(reason) => {
                writeln!(
                    f,
                    "      {} ({})",
                    self.palette.paint(WARNING, "NO CODE!"),
                    escaped(reason)
                )
            }
            None => self.code(f, file, method),
        }
    }

    /// The machine code, with the bytecode and the tables' entries where they belong.
    fn code(&self, f: &mut Formatter<'_>, file: &Inspector<'_>, method: &Listing) -> fmt::Result {
        let safepoints: BTreeMap<_, _> =
            method.safepoints.iter().rev().map(|s| (s.native_pc, s)).collect();
        let catches: BTreeMap<_, _> =
            method.catch_entries.iter().rev().map(|c| (c.native_pc, c.dex_pc)).collect();
        let (start, thumb) = (method.code.offset & !1, method.code.offset & 1 == 1);
        let mut dex_pc = None;
        for line in &method.instructions {
            let native_pc = line.offset - start;
            if let Some(handler) = catches.get(&native_pc) {
                writeln!(f, "      catch entry dex PC: {handler:#06x}")?;
            }
            if line.dex_pc != std::mem::replace(&mut dex_pc, line.dex_pc)
                && let Some(source) = line.dex_pc.and_then(|pc| method.dex_line(pc))
            {
                let source = format_args!("// {:#06x}: {}", source.pc, source.text);
                writeln!(f, "      {}", self.palette.paint(SOURCE, source))?;
            }
            self.line(f, file, line, thumb)?;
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
        thumb: bool,
    ) -> fmt::Result {
        let (unit, width) = match file.oat.header.isa() {
            Some(Isa::Thumb2) => (if thumb { 2 } else { 4 }, 8),
            _ => (1, 22),
        };
        let bytes = &file.oat.data[line.offset as usize..][..line.size as usize];
        let mut encoding = String::with_capacity(width);
        for byte in bytes.chunks(unit).flat_map(|unit| unit.iter().rev()) {
            encoding.extend(
                [byte >> 4, byte & 15].iter().flat_map(|&d| char::from_digit(d.into(), 16)),
            );
        }
        encoding.extend(std::iter::repeat_n(' ', width.saturating_sub(encoding.len())));
        let place = format_args!("{:#010x}: {encoding}", line.offset);
        write!(f, "      {}  {}", self.palette.paint(FAINT, place), line.text)?;
        match &line.comment {
            Some(comment) => writeln!(f, "  ; {}", self.palette.paint(GOOD, comment)),
            None => writeln!(f),
        }
    }
}
