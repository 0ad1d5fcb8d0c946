//! The `oatmill-sim` command.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use simulator::Options;

/// Runs compiled code without Android, and more strictly.
#[derive(Parser)]
#[command(name = "oatmill-sim")]
enum Command {
    /// Runs a program
    Run {
        /// An OAT file, or a dex file to interpret
        app: PathBuf,
        main_class: String,
        arguments: Vec<String>,
        /// Print the number of machine instructions executed
        #[arg(long)]
        count: bool,
        /// Collect at every safepoint
        #[arg(long)]
        collect: bool,
    },
    /// Writes the random program with this seed, as a dex file and as text beside it
    Generate { seed: u64, output: PathBuf },
    /// Turns text in a subset of smali into a dex file
    Assemble { source: PathBuf, output: PathBuf },
    /// Writes the built-in boot image's two files
    BootImage { directory: PathBuf },
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn main() -> Result<ExitCode> {
    match Command::parse() {
        Command::Run { app, main_class, arguments, count, collect } => {
            let bytes =
                std::fs::read(&app).with_context(|| format!("cannot read {}", app.display()))?;
            let options = Options {
                main_class,
                arguments,
                count_instructions: count,
                collect_at_every_safepoint: collect,
                echo: true,
                ..Options::default()
            };
            let run =
                if bytes.starts_with(b"dex") { simulator::interpret } else { simulator::run_oat };
            let outcome = run(&bytes, &options)?;
            if count {
                eprintln!("{} instructions", outcome.instructions);
            }
            Ok(ExitCode::from(u8::from(!outcome.completed)))
        }
        Command::Generate { seed, output } => {
            let source = dex_builder::random::program(seed).source;
            write(&output.with_extension("smali"), source.as_bytes())?;
            write(&output, &dex_builder::assemble(&source)?)?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Assemble { source, output } => {
            write(&output, &dex_builder::assemble(&std::fs::read_to_string(source)?)?)?;
            Ok(ExitCode::SUCCESS)
        }
        Command::BootImage { directory } => {
            let files = simulator::build_boot_image()?;
            write(&directory.join("boot.art"), &files.image)?;
            write(&directory.join("boot.oat"), &files.oat)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
