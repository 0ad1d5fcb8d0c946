//! What the pages of `compare` and `ir` share: the frame of a file that needs nothing else, the
//! packing of its data, and the styles and script for listings whose lines light each other.

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use oat_writer::StagedFile;
use serde::Serialize;

const COMPRESSION_LEVEL: u8 = 4;

/// One page's own parts.
pub struct Page {
    pub body: &'static str,
    pub style: &'static str,
    /// They run in order, after the shared script has set `data`.
    pub scripts: &'static [&'static str],
}

impl Page {
    /// Writes the page whole, or not at all.
    pub fn save(&self, path: &Path, data: &impl Serialize) -> anyhow::Result<()> {
        // Without a `<`, nothing in the data can end its element.
        let data = serde_json::to_string(data)?.replace('<', "\\u003c");
        let html = format!(
            include_str!("frame.html"),
            style = [include_str!("shared.css"), self.style].concat(),
            body = self.body,
            data = data,
            script = include_str!("shared.js").to_owned() + &self.scripts.concat(),
        );
        let save = || {
            let mut file = StagedFile::create(path)?;
            file.write_all(html.as_bytes())?;
            anyhow::Ok(file.commit()?)
        };
        save().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Compresses data that the page's `unpack` will inflate when it is shown.
pub fn pack(data: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_vec(data)?;
    Ok(BASE64.encode(miniz_oxide::deflate::compress_to_vec(&json, COMPRESSION_LEVEL)))
}

/// A file as a page names it. Pages are shared, so the author's directories stay out of them.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
