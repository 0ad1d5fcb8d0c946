//! Where each dex file's OAT file goes, and where the device will load the dex file from.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use frontend_dex::compat::Container;
use oat_writer::OutputKind;

use crate::commands::input::Loadable;

/// The two names of one dex file's result.
pub struct Names {
    /// The OAT file.
    pub path: PathBuf,
    /// The dex file's path on the device.
    pub location: String,
}

/// `app.oat` in the current directory, for `dir/app.apk`.
pub fn default_output(input: &Path) -> PathBuf {
    Path::new(input.file_name().unwrap_or_default()).with_extension("oat")
}

/// The names for each of `files`, whose first few have the `locations` that the user gave.
pub fn choose(
    input: &Path,
    files: &[Loadable<'_>],
    output: &Path,
    locations: &[String],
) -> anyhow::Result<Vec<Names>> {
    let (name, count, kind) = (input.display(), files.len(), OutputKind::of(output));
    ensure!(
        locations.len() <= count,
        "{name} has {count} dex files, but --dex-location is given {} times",
        locations.len()
    );
    ensure!(
        count == 1 || matches!(kind, OutputKind::File | OutputKind::Device),
        "{name} has {count} dex files, and each needs an OAT file of its own; \
         {} can take only one, so name a regular file",
        output.display()
    );
    let first_location = locations
        .first()
        .cloned()
        .unwrap_or_else(|| default_location(input, files[0].entry.container()));
    let further = files.iter().enumerate().skip(1).map(|(index, file)| {
        let part = file.entry.name.as_deref().unwrap_or_default().trim_end_matches(".dex");
        // The support library's loader unpacks each further dex file into an archive of its own.
        let unpacked = || format!("{first_location}.{part}.zip");
        Names {
            path: if kind == OutputKind::File { beside(output, part) } else { output.into() },
            location: locations.get(index).cloned().unwrap_or_else(unpacked),
        }
    });
    let first = Names { path: output.into(), location: first_location.clone() };
    Ok([first].into_iter().chain(further).collect())
}

/// The runtime goes by the location's extension, so that follows the content and not the name.
fn default_location(input: &Path, container: Container) -> String {
    let name = input.file_name().unwrap_or_default().to_string_lossy();
    let fitting: &[&str] = match container {
        Container::Archive => &[".jar", ".apk", ".zip"],
        Container::None => &[".dex"],
    };
    if fitting.iter().any(|extension| name.ends_with(extension)) {
        format!("/data/app/{name}")
    } else {
        format!("/data/app/{name}{}", fitting[0])
    }
}

/// `app.classes2.oat` for `app.oat` and `classes2`.
fn beside(output: &Path, part: &str) -> PathBuf {
    let mut extension = OsString::from(part);
    if let Some(last) = output.extension() {
        extension.push(".");
        extension.push(last);
    }
    output.with_extension(extension)
}

/// The files beside the first of `written` that are named like a further dex file's, and that this
/// run did not write.
pub fn stale_siblings(written: &[Names]) -> Vec<PathBuf> {
    let output = &written[0].path;
    if OutputKind::of(output) != OutputKind::File {
        return Vec::new();
    }
    let is_sibling = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut parts = name.split('.').filter(|part| {
            part.strip_prefix("classes").is_some_and(|number| number.parse::<u32>().is_ok())
        });
        parts.any(|part| beside(output, part) == path)
    };
    let directory = output.with_file_name(".").read_dir().into_iter().flatten().flatten();
    let mut stale: Vec<_> = directory
        .map(|entry| output.with_file_name(entry.file_name()))
        .filter(|path| is_sibling(path) && written.iter().all(|names| names.path != *path))
        .collect();
    stale.sort();
    stale
}
