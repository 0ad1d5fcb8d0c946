//! The dump as one JSON document, with a line for each class.

use frontend_dex::dex::names;
use oat_writer::{OatDex, ThunkNote};
use serde::Serialize;
use serde_json::json;

use super::Format;
use crate::commands::terminal::to_json;
use crate::inspect::{Class, Inspector, Line, Listing, Stats};

pub struct Json;

/// An object's text, left open at the start of a last member, which is a list called `name`.
fn open_list(object: serde_json::Value, name: &str) -> String {
    let mut text = to_json(&object);
    text.pop();
    format!("{text},\"{name}\":[\n")
}

fn separator(first: bool) -> &'static str {
    if first { "" } else { ",\n" }
}

impl Format for Json {
    fn stats(&self, stats: &Stats) -> String {
        to_json(stats) + "\n"
    }

    fn header(&self, file: &Inspector<'_>, fits_image: Option<bool>) -> String {
        let header = &file.oat.header;
        let members = json!({
            "version": header.version.to_string(),
            "checksum": header.checksum,
            "instruction_set": header.instruction_set_name(),
            "executable_offset": header.executable_offset,
            "trampoline_offsets": header.trampolines,
            "image_checksum": header.image_checksum,
            "image_oat_begin": header.image_oat_begin,
            "image_location": String::from_utf8_lossy(header.image_location),
            "fits_boot_image": fits_image,
        });
        open_list(members, "dex_files")
    }

    fn dex_file(&self, dex: &OatDex<'_>, first: bool) -> String {
        let members = json!({
            "location": String::from_utf8_lossy(dex.location),
            "checksum": dex.location_checksum,
            "size": dex.bytes.len(),
        });
        separator(first).to_owned() + &open_list(members, "classes")
    }

    fn class(
        &self,
        _: &Inspector<'_>,
        class: &Class<'_>,
        methods: &[Listing],
        first: bool,
    ) -> String {
        #[derive(Serialize)]
        struct Entry<'a> {
            index: u32,
            descriptor: String,
            type_idx: u32,
            status: String,
            methods: &'a [Listing],
        }
        let ty = class.dex.class_def_type(class.def);
        let descriptor = names::text(class.dex.descriptor(ty)).to_string();
        let (index, status) = (class.def.0, class.status_name());
        let entry = Entry { index, descriptor, type_idx: ty.0, status, methods };
        separator(first).to_owned() + &to_json(&entry)
    }

    fn end_of_dex_file(&self) -> &'static str {
        "\n]}"
    }

    fn thunks_and_end(&self, _: &Inspector<'_>, thunks: &[(&ThunkNote, Vec<Line>)]) -> String {
        let entries = thunks.iter().map(|(ThunkNote { offset, size, name }, lines)| {
            json!({ "name": name, "offset": offset, "size": size, "instructions": lines })
        });
        format!("\n],\"thunks\":{}}}\n", to_json(&entries.collect::<Vec<_>>()))
    }
}
