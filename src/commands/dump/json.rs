//! The dump as one JSON document, with a line for each class.

use frontend_dex::dex::names;
use oat_writer::OatDex;
use serde::Serialize;
use serde_json::json;

use super::address::Place;
use super::format::{Format, ImageFit, Position, ThunkListing};
use crate::commands::terminal::to_json;
use crate::inspect::{Class, Inspector, Listing, PackageSizes, Stats};

pub struct Json;

/// An object's text, left open at the start of a last member, which is a list called `name`.
fn open_list(object: serde_json::Value, name: &str) -> String {
    let mut text = to_json(&object);
    text.pop();
    format!("{text},\"{name}\":[\n")
}

fn separator(position: Position) -> &'static str {
    match position {
        Position::First => "",
        Position::Later => ",\n",
    }
}

fn fits(fit: Option<ImageFit>) -> Option<bool> {
    fit.map(|fit| fit == ImageFit::Fits)
}

impl Format for Json {
    fn stats(
        &self,
        stats: &Stats,
        packages: Option<&[PackageSizes]>,
        fit: Option<ImageFit>,
    ) -> String {
        #[derive(Serialize)]
        struct Document<'a> {
            fits_boot_image: Option<bool>,
            #[serde(flatten)]
            stats: &'a Stats,
            #[serde(skip_serializing_if = "Option::is_none")]
            packages: Option<&'a [PackageSizes]>,
        }
        to_json(&Document { fits_boot_image: fits(fit), stats, packages }) + "\n"
    }

    fn place(&self, _: &Inspector<'_>, place: &Place) -> String {
        to_json(place) + "\n"
    }

    fn header(&self, file: &Inspector<'_>, fit: Option<ImageFit>) -> String {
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
            "fits_boot_image": fits(fit),
        });
        open_list(members, "dex_files")
    }

    fn dex_file(&self, dex: &OatDex<'_>, position: Position) -> String {
        let members = json!({
            "location": String::from_utf8_lossy(dex.location),
            "checksum": dex.location_checksum,
            "size": dex.bytes.len(),
        });
        separator(position).to_owned() + &open_list(members, "classes")
    }

    fn class(
        &self,
        _: &Inspector<'_>,
        class: &Class<'_>,
        methods: &[Listing],
        position: Position,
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
        separator(position).to_owned() + &to_json(&entry)
    }

    fn end_of_dex_file(&self) -> &'static str {
        "\n]}"
    }

    fn thunks_and_end(&self, _: &Inspector<'_>, thunks: &[ThunkListing]) -> String {
        format!("\n],\"thunks\":{}}}\n", to_json(&thunks))
    }
}
