//! What a phone has in place of a terminal, a home directory and a steady number of cores.

use std::fs::{self, File};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::{env, thread};

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::commands::terminal;

/// The kernel's log device, which `logcat` reads. Later releases have a daemon instead.
const LOG_DEVICE: &str = "/dev/log/main";
const LOG_TAG: &str = "oatmill";
/// The device cuts an entry at 4,076 bytes, and would lose its terminator.
const MAX_MESSAGE: usize = 4000;

/// `/system`, unless the environment says otherwise.
pub fn system_directory() -> PathBuf {
    env::var_os("ANDROID_ROOT").unwrap_or("/system".into()).into()
}

/// Logs as every command does, and also to Android's log, since a device discards standard error.
pub fn start_logging() {
    let terminal = terminal::logger(LevelFilter::Warn);
    log::set_max_level(terminal.filter().max(LevelFilter::Info));
    log::set_boxed_logger(Box::new(DeviceLogger { terminal })).expect("no logger is set yet");
}

struct DeviceLogger {
    terminal: env_logger::Logger,
}

impl Log for DeviceLogger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= Level::Info || self.terminal.enabled(metadata)
    }

    fn log(&self, record: &Record<'_>) {
        self.terminal.log(record);
        // The device is not kept open, or it could take the number of a descriptor that the
        // command line names and the caller forgot to open.
        if self.enabled(record.metadata())
            && let Ok(mut device) = File::options().write(true).open(LOG_DEVICE)
        {
            let message = terminal::escaped_lines(record.args()).to_string();
            // There is nowhere left to report a failure.
            let _ = device.write_all(&log_entry(record.level(), &message));
        }
    }

    fn flush(&self) {}
}

/// What one write to the log device holds: a priority, then the tag and the message as C strings.
fn log_entry(level: Level, message: &str) -> Vec<u8> {
    let priority = match level {
        Level::Trace => 2,
        Level::Debug => 3,
        Level::Info => 4,
        Level::Warn => 5,
        Level::Error => 6,
    };
    let message = &message[..message.floor_char_boundary(MAX_MESSAGE)];
    [&[priority], LOG_TAG.as_bytes(), b"\0", message.as_bytes(), b"\0"].concat()
}

/// How many threads to use. A phone switches idle cores off, and on again when there is work for
/// them, so those count too.
pub fn core_count() -> NonZeroUsize {
    let available = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let count =
        |set| count_cores(&fs::read_to_string(format!("/sys/devices/system/cpu/{set}")).ok()?);
    match (count("present"), count("online")) {
        (Some(present), Some(online)) => available.saturating_add(present.saturating_sub(online)),
        _ => available,
    }
}

/// The number of cores in one of the kernel's lists, such as `0,2-3`.
fn count_cores(list: &str) -> Option<usize> {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)? + 1)
    };
    list.trim().split(',').map(length).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_entry_is_whole_however_long_its_message() {
        assert_eq!(log_entry(Level::Warn, "no code"), b"\x05oatmill\0no code\0");
        let long = log_entry(Level::Error, &"€".repeat(2000));
        assert!(long.len() <= 4076 && long.ends_with("€\0".as_bytes()));
    }

    #[test]
    fn counts_the_kernels_lists_of_cores() {
        let counts = ["0\n", "0-3\n", "0,2-3,7\n", "\n", "3-0"].map(count_cores);
        assert_eq!(counts, [Some(1), Some(4), Some(4), None, None]);
    }
}
