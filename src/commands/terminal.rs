//! Output for people: colour only on a terminal, and no control codes from the input.

use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, StdoutLock, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use log::LevelFilter;

/// Titles and names.
pub const HEADING: Style = Style::new().bold();
/// Offsets, encodings and other detail.
pub const FAINT: Style = Style::new().dimmed();
/// Bytecode among machine code.
pub const SOURCE: Style = AnsiColor::Cyan.on_default();
/// Something that went well.
pub const GOOD: Style = AnsiColor::Green.on_default();
/// Something that deserves a look.
pub const WARNING: Style = AnsiColor::Yellow.on_default();
/// A failure.
pub const ERROR: Style = AnsiColor::Red.on_default().bold();

/// Buffered standard output. Flush it at the end, so that a write error is seen.
pub fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Applies styles, or not, as suits one stream.
#[derive(Clone, Copy)]
pub struct Palette {
    colour: bool,
}

impl Palette {
    /// For a file or a string.
    pub const PLAIN: Self = Self { colour: false };

    /// For standard output. `NO_COLOR` and `CLICOLOR_FORCE` apply.
    pub fn stdout() -> Self {
        Self { colour: AutoStream::choice(&io::stdout()) != ColorChoice::Never }
    }

    /// For standard error.
    pub fn stderr() -> Self {
        Self { colour: AutoStream::choice(&io::stderr()) != ColorChoice::Never }
    }

    /// Shows `text` in `style`. The text is [`escaped`].
    pub fn paint(self, style: Style, text: impl Display) -> impl Display {
        let style = if self.colour { style } else { Style::new() };
        fmt::from_fn(move |f| write!(f, "{style}{}{style:#}", escaped(&text)))
    }
}

/// Shows `text` on one line, with whatever could steer a terminal spelt out.
pub fn escaped(text: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(Escaper { out: f, keep_newlines: false }, "{text}"))
}

/// Like [`escaped`], for text of several lines.
pub fn escaped_lines(text: impl Display) -> impl Display {
    fmt::from_fn(move |f| write!(Escaper { out: f, keep_newlines: true }, "{text}"))
}

/// Whether a terminal would act on `c`, or reorder the text around it.
pub fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

struct Escaper<'a, 'b> {
    out: &'a mut fmt::Formatter<'b>,
    keep_newlines: bool,
}

impl fmt::Write for Escaper<'_, '_> {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return self.out.write_str(text);
        }
        let unsafe_char = |c| steers_terminal(c) && !(self.keep_newlines && c == '\n');
        while let Some((at, c)) = text.char_indices().find(|&(_, c)| unsafe_char(c)) {
            write!(self.out, "{}{}", &text[..at], c.escape_default())?;
            text = &text[at + c.len_utf8()..];
        }
        self.out.write_str(text)
    }
}

/// Compact JSON, in which whatever could steer a terminal is escaped too.
pub fn to_json(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value).expect("our keys are all strings");
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    json.chars().fold(String::new(), |mut out, c| {
        if steers_terminal(c) {
            out += &format!("\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
        out
    })
}

/// A number as in `1,234,567`.
pub fn grouped(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// Prints a line on standard error. If that is closed, there is nobody left to tell.
pub fn report(message: impl Display) {
    let _ = io::stderr().write_all(format!("{}\n", escaped_lines(message)).as_bytes());
}

/// Prints `error: message` on standard error.
pub fn report_error(message: impl Display) {
    let label = Palette::stderr().paint(ERROR, "error:");
    let _ = writeln!(io::stderr(), "{label} {}", escaped_lines(message));
}

/// Prints `note: message` on standard error, unless the user asked for quiet.
pub fn note(message: impl Display) {
    if !is_quiet() {
        report(format_args!("note: {message}"));
    }
}

static QUIET: AtomicBool = AtomicBool::new(false);

/// Whether to print only errors, and the results that were asked for.
pub fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
}

/// A bar that counts `things`. It is drawn only on a terminal, and not among the lines of a log.
pub fn progress_bar(length: u64, things: &str) -> ProgressBar {
    if is_quiet() || log::max_level() > LevelFilter::Warn {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{pos}}/{{len}} {things}"));
    ProgressBar::new(length).with_style(style.expect("the template is sound"))
}

/// How much a command says besides its results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    /// Only errors.
    Quiet,
    /// Also warnings, notes, progress and a summary.
    Normal,
}

/// Sets up the messages on standard error.
pub fn start(verbosity: Verbosity) {
    QUIET.store(verbosity == Verbosity::Quiet, Ordering::Relaxed);
    let logger = logger(if is_quiet() { LevelFilter::Error } else { LevelFilter::Warn });
    log::set_max_level(logger.filter());
    log::set_boxed_logger(Box::new(logger)).expect("no logger is set yet");
}

/// Shows what `OATMILL_LOG` asks for on standard error, or else what is as grave as `level`.
pub fn logger(level: LevelFilter) -> env_logger::Logger {
    env_logger::Builder::new()
        .filter_level(level)
        .parse_env("OATMILL_LOG")
        .format(|out, record| {
            let (style, label) = match record.level() {
                log::Level::Error => (ERROR, "error"),
                log::Level::Warn => (WARNING, "warning"),
                _ => (FAINT, record.target()),
            };
            let label = Palette::stderr().paint(style, label);
            writeln!(out, "{label}: {}", escaped_lines(record.args()))
        })
        .build()
}
