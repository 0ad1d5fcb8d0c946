//! oatmill's own options, which dex2oat's callers have no way to pass.

use std::path::Path;
use std::{env, fs, io};

use anyhow::Context;
use clap::{Parser, ValueEnum};
use oatmill::Filter;

use super::invocation::usage_error;
use crate::commands::options::CodeOptions;

const VARIABLE: &str = "OATMILL_OPTIONS";
/// Within the system directory.
const FILE: &str = "etc/oatmill.conf";

#[derive(Parser)]
#[command(name = VARIABLE, no_binary_name = true, args_override_self = true)]
#[command(disable_help_flag = true)]
struct Settings {
    #[command(flatten)]
    code: CodeOptions,
}

/// The options in the environment, or else in the `system` directory's file. They override the
/// `filter` that the caller asked for.
pub fn read(system: &Path, filter: Filter) -> anyhow::Result<CodeOptions> {
    let (source, text) = match env::var_os(VARIABLE) {
        Some(text) => (VARIABLE.to_owned(), text.to_string_lossy().into_owned()),
        None => {
            let path = system.join(FILE);
            let text = match fs::read_to_string(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
                other => other.with_context(|| format!("cannot read {}", path.display()))?,
            };
            (path.display().to_string(), text)
        }
    };
    // Windows editors start a file with a byte order mark.
    let lines = text.trim_start_matches('\u{feff}').lines();
    let words =
        lines.flat_map(|line| line.split_whitespace().take_while(|word| !word.starts_with('#')));
    let words = Vec::from_iter(words);
    log::debug!("the options from {source} are {words:?}");

    let filter = filter.to_possible_value().expect("every filter has a name");
    let settings =
        Settings::try_parse_from(["--compiler-filter", filter.get_name()].into_iter().chain(words));
    Ok(settings.map_err(|usage| usage_error(&usage)).context(source)?.code)
}
