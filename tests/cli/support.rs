use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const OATMILL: &str = env!("CARGO_BIN_EXE_oatmill");

/// A method with a handler, a root and a call, a getter, and two methods without code.
pub const SAMPLE: &str = "
.class public abstract LSample;
.field count:I
.method static constructor <clinit>()V
    .registers 0
    return-void
.end method
.method public abstract hook()V
.end method
.method public get()I
    .registers 2
    iget v0, p0, LSample;->count:I
    return v0
.end method
.method public static keep(LSample;Ljava/lang/Object;)Ljava/lang/Object;
    .registers 3
    :start
    invoke-virtual {p0}, LSample;->hook()V
    :end
    return-object p1
    :caught
    move-exception v0
    return-object v0
    .catchall {:start .. :end} :caught
.end method";

/// Text that would run a script in a page, clear a terminal, and reverse a line.
pub const HOSTILE: &str =
    "</script><img src=x onerror=document.title='run'>\u{1b}[2J\u{9b}\u{202e}";

/// An empty directory to run commands in.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Has `app.dex`, assembled from `source`.
    pub fn with_dex(source: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("app.dex", dex_builder::assemble(source).unwrap());
        sandbox
    }

    /// Has `app.dex`, from one of the test programs.
    pub fn with_program(name: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("app.dex", fs::read(format!("tests/programs/{name}/classes.dex")).unwrap());
        sandbox
    }

    /// Has `app.dex`, with [`HOSTILE`] as a string constant.
    pub fn with_hostile_dex() -> Self {
        Self::with_dex(&format!(
            ".class public LOdd;
             .method public static text()Ljava/lang/String;
                 .registers 1
                 const-string v0, \"{HOSTILE}\"
                 return-object v0
             .end method"
        ))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn write_archive(&self, name: &str, entries: &[(&str, &[u8])]) {
        let mut archive = zip::ZipWriter::new(fs::File::create(self.path(name)).unwrap());
        for (name, bytes) in entries {
            archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(bytes).unwrap();
        }
        archive.finish().unwrap();
    }

    /// Writes the built-in core library out as `STEM.art` and `STEM.oat`.
    pub fn write_image(&self, stem: &str) {
        self.write(&format!("{stem}.art"), core_library::IMAGE);
        self.write(&format!("{stem}.oat"), core_library::OAT);
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in [
            "ANDROID_PRODUCT_OUT",
            "OATMILL_STOCK_DEX2OAT",
            "OATMILL_OPTIONS",
            "OATMILL_LOG",
            "NO_COLOR",
            "CLICOLOR_FORCE",
        ] {
            command.env_remove(name);
        }
        command.env("ANDROID_ROOT", self.path("system")).env("ANDROID_DATA", self.path("data"));
        command.env("ANDROID_CACHE", self.path("cache")).current_dir(&self.0);
        command
    }

    /// `oatmill` with the words of `line`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(OATMILL);
        command.args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> String {
        succeed(&mut self.command(line))
    }

    /// A shell that runs `line`, in which `$OATMILL` is the compiler.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", line]).env("OATMILL", OATMILL);
        command
    }

    /// What a command that succeeds prints on standard error.
    pub fn messages(&self, line: &str) -> String {
        messages(&mut self.command(line))
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    pub fn fail(&self, line: &str, complaint: &str) {
        fail(&mut self.command(line), complaint);
    }
}

/// Returns standard output.
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// Returns standard error.
pub fn messages(command: &mut Command) -> String {
    let Output { status, stderr, .. } = command.output().unwrap();
    let text = String::from_utf8(stderr).unwrap();
    assert!(status.success(), "{command:?}: {status}: {text}");
    text
}

pub fn fail(command: &mut Command, complaint: &str) {
    let output = command.output().unwrap();
    assert_contains(&String::from_utf8_lossy(&output.stderr), &[complaint]);
    assert_eq!(output.status.code(), Some(1), "{command:?}");
}

/// The `parts` must come in order.
#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { panic!("no `{part}` in:\n{text}") };
        rest = after;
    }
}

#[track_caller]
pub fn assert_harmless(text: &str) {
    assert!(
        text.contains("onerror") && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
        "{text:?}"
    );
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}
