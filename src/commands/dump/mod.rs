//! `oatmill dump`

mod address;
mod format;
mod image;
mod json;
mod text;
mod walk;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use oat_writer::{BootImage, FileBytes, ImageHeader, StagedFile};

use self::address::{Base, Place};
use self::format::{Format, ImageFit};
use self::image::ImageDump;
use self::walk::Walk;
use super::options::{MethodOption, protect_inputs};
use super::terminal::{self, Palette};
use crate::inspect::{Inspector, PackageSizes, Stats};

/// Show the classes, bytecode, tables and machine code of an OAT file, as oatdump does, or what a
/// boot image holds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  oatmill dump app.oat --method Main.main
  oatmill dump boot.oat --stats --by-package=2
  oatmill dump boot.art --method java.lang.String
  oatmill dump app.oat --address 0001a2f4 --relative-to text")]
#[command(group = clap::ArgGroup::new("input").required(true))]
pub struct Args {
    /// An OAT file of Android 4.4, from any compiler, or a boot.art
    #[arg(group = "input")]
    file: Option<PathBuf>,
    /// The same, as oatdump spells it
    #[arg(long, value_name = "FILE", group = "input")]
    oat_file: Option<PathBuf>,
    /// Write to FILE instead of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Say whether the file was made for this boot.art, and name the boot methods that it calls
    #[arg(long, value_name = "FILE")]
    boot_image: Option<PathBuf>,
    #[command(flatten)]
    method: MethodOption,
    /// Show only where the file's bytes go
    #[arg(long, conflicts_with = "method")]
    stats: bool,
    /// With --stats, also give each package's bytes; DEPTH cuts the names to that many parts
    #[arg(long, value_name = "DEPTH", requires = "stats", num_args = 0..=1, require_equals = true)]
    by_package: Option<Option<NonZeroUsize>>,
    /// Show only the method and the bytecode at this hexadecimal offset
    #[arg(long, value_name = "OFFSET", value_parser = address::parse)]
    #[arg(conflicts_with_all = ["method", "stats", "no_instructions"])]
    address: Option<u32>,
    /// What --address counts from
    #[arg(long, value_name = "BASE", value_enum, default_value_t, requires = "address")]
    relative_to: Base,
    /// Leave out bytecode, machine code and safepoints
    #[arg(long, conflicts_with = "stats")]
    no_instructions: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let path = self.file.as_ref().or(self.oat_file.as_ref()).context("name an OAT file")?;
        let name = || path.display().to_string();
        let bytes = FileBytes::open(path).with_context(|| format!("cannot read {}", name()))?;
        if bytes.starts_with(ImageHeader::MAGIC) {
            return self.dump_image(path).map(|()| ExitCode::SUCCESS);
        }
        let file = Inspector::new(&bytes).with_context(name)?;
        let image = self.boot_image.as_deref().map(BootImage::open).transpose()?;
        let fit = image.as_ref().map(|image| ImageFit::of(&file.oat.header, image));
        let image = image.unwrap_or_else(oatmill::built_in_image);
        let file = file.with_image(&image);
        self.with_output(path, |out| self.write(&file, bytes.len(), fit, out).with_context(name))?;
        Ok(ExitCode::SUCCESS)
    }

    fn dump_image(&self, path: &Path) -> anyhow::Result<()> {
        let oat = BootImage::oat_path(path);
        ensure!(
            self.address.is_none() && self.by_package.is_none() && self.boot_image.is_none(),
            "--address, --by-package and --boot-image are for OAT files, such as {}",
            oat.display()
        );
        let image = BootImage::open(path)?;
        let dump =
            ImageDump::new(&image, &self.method).with_context(|| path.display().to_string())?;
        let dump = if self.stats { dump.without_classes() } else { dump };
        if let Some(output) = &self.output {
            protect_inputs(output, [&oat])?;
        }
        self.with_output(path, |out| {
            if self.json {
                writeln!(out, "{}", terminal::to_json(&dump))?;
            } else {
                dump.write_text(self.palette(), out)?;
            }
            Ok(out.flush()?)
        })
    }

    /// Has `write` fill the file of `--output`, or else standard output.
    fn with_output(
        &self,
        input: &Path,
        write: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(output) = &self.output else { return write(&mut terminal::stdout()) };
        protect_inputs(output, self.boot_image.iter().chain([&input.to_owned()]))?;
        let unwritable = || format!("cannot write {}", output.display());
        let mut staged = StagedFile::create(output).with_context(unwritable)?;
        write(&mut BufWriter::new(&mut staged))?;
        staged.commit().with_context(unwritable)
    }

    fn palette(&self) -> Palette {
        if self.output.is_some() { Palette::PLAIN } else { Palette::stdout() }
    }

    fn write(
        &self,
        file: &Inspector<'_>,
        file_size: usize,
        fit: Option<ImageFit>,
        out: &mut dyn Write,
    ) -> anyhow::Result<()> {
        let palette = self.palette();
        let format: &dyn Format = if self.json { &json::Json } else { &text::Text { palette } };
        let mut write = || {
            if self.stats {
                let stats = Stats::of(file, file_size)?;
                let depth = self.by_package.map(|depth| depth.map_or(usize::MAX, usize::from));
                let packages = depth.map(|depth| PackageSizes::of(file, depth)).transpose()?;
                write!(out, "{}", format.stats(&stats, packages.as_deref(), fit))?;
            } else if let Some(address) = self.address {
                let place = Place::find(file, address, self.relative_to)?;
                write!(out, "{}", format.place(file, &place))?;
            } else {
                let with_instructions = !self.no_instructions;
                Walk { file, format, method: &self.method, with_instructions }.write(fit, out)?;
            }
            anyhow::Ok(out.flush()?)
        };
        write().map_err(|error| {
            if error.is::<io::Error>() { error.context("cannot write the dump") } else { error }
        })
    }
}
