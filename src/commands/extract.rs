//! `oatmill extract`

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use frontend_dex::edit::was_edited;
use oat_writer::{FileBytes, OatDex, OatFile, StagedFile};

use super::input::Input;
use super::terminal::{self, GOOD, Palette, WARNING, escaped};

/// Write out the dex files embedded in an OAT file, and say which the compiler had edited
#[derive(clap::Args)]
#[command(after_help = "Example:\n  oatmill extract boot.oat -o framework")]
pub struct Args {
    /// An OAT file of Android 4.4, from any compiler
    file: PathBuf,
    /// The directory to write to; it is created if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace files of the same name that have other contents
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        ensure!(
            self.output != Path::new("-"),
            "-o names a directory, and cannot be standard output"
        );
        let input = Input::open(&self.file)?;
        let oat = OatFile::parse(&input.bytes).with_context(|| input.name.clone())?;
        fs::create_dir_all(&self.output)
            .with_context(|| format!("cannot create {}", self.output.display()))?;

        let mut taken = HashSet::new();
        let paths: Vec<_> =
            oat.dex_files.iter().map(|dex| self.output.join(file_name(dex, &mut taken))).collect();
        // An edited dex file has the name of its original, which may well lie there.
        for (dex, path) in oat.dex_files.iter().zip(&paths).filter(|_| !self.force) {
            let differs =
                path.is_file() && !FileBytes::open(path).is_ok_and(|old| *old == *dex.bytes);
            ensure!(!differs, "{} exists, and differs; --force replaces it", path.display());
        }
        for (dex, path) in oat.dex_files.iter().zip(&paths) {
            save(path, dex.bytes).with_context(|| format!("cannot write {}", path.display()))?;
        }

        if terminal::is_quiet() {
            return Ok(ExitCode::SUCCESS);
        }
        let (mut out, palette) = (terminal::stdout(), Palette::stdout());
        for (dex, path) in oat.dex_files.iter().zip(&paths) {
            let state = if was_edited(dex.bytes, dex.location_checksum) {
                palette.paint(WARNING, "edited by the compiler")
            } else {
                palette.paint(GOOD, "unchanged")
            };
            let (path, size) = (escaped(path.display()), dex.bytes.len());
            let location = escaped(String::from_utf8_lossy(dex.location));
            writeln!(out, "{path}: {size} bytes from {location}, {state}")?;
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

fn save(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut file = StagedFile::create(path)?;
    file.write_all(bytes)?;
    file.commit()
}

/// A distinct name for the dex file. The location is input, so only tame characters are kept.
fn file_name(dex: &OatDex<'_>, taken: &mut HashSet<String>) -> String {
    let location = String::from_utf8_lossy(dex.location);
    let stem = Path::new(&*location).file_stem().and_then(|stem| stem.to_str());
    let tame = |c: char| if c.is_alphanumeric() || "-.".contains(c) { c } else { '_' };
    let stem: String = stem.unwrap_or("classes").chars().map(tame).take(60).collect();
    let mut name = format!("{stem}.dex");
    let mut number = taken.len();
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{stem}-{number}.dex");
    }
    name
}
