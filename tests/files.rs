//! Runs `oatmill ir` on the files under `tests/files`.
//!
//! A line `// oatmill ir OPTIONS` applies to the functions that follow it, and the lines that start
//! with `//>` after each function are what the command must print. `BLESS=1` rewrites them.
//! The simulator's tests check the lines that start with `// run`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const EXPECTED: &str = "//>";

fn oatmill_ir<'a>(input: &Path, options: impl IntoIterator<Item = &'a str>) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_oatmill"));
    command.env_remove("CLICOLOR_FORCE").args(["ir", "--check"]).arg(input).args(options);
    command.output().unwrap()
}

/// What the command prints for each function, without the headings.
fn listings(input: &Path, options: &str) -> Vec<String> {
    let output = oatmill_ir(input, options.split_whitespace());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let expected = |listing: &str| {
        let lines = listing.lines().skip(1).filter(|line| !line.starts_with("// after"));
        lines.map(|line| format!("{EXPECTED} {line}\n")).collect()
    };
    text.split_terminator("\n\n").map(expected).collect()
}

fn with_results(path: &Path, text: &str) -> String {
    let (mut result, mut current, mut functions) = (String::new(), Vec::new(), 0..);
    for line in text.lines().filter(|line| !line.starts_with(EXPECTED)) {
        result += line;
        result += "\n";
        if let Some(options) = line.strip_prefix("// oatmill ir ") {
            current = listings(path, options);
        } else if line == "}" {
            result += current.get(functions.next().unwrap()).map_or("", String::as_str);
        }
    }
    result
}

fn files() -> Vec<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    list("tests/files".into()).flat_map(list).collect()
}

#[test]
fn files_hold_what_the_compiler_prints() {
    let mut differences = Vec::new();
    for path in files() {
        // Whatever a file is about, it compiles in every way.
        for options in [
            "",
            "-O0",
            "--cpu-features=div",
            "--backend=x86",
            "--backend=x86 -O0",
            "--implicit-checks",
        ] {
            listings(&path, options);
        }
        let old = fs::read_to_string(&path).unwrap();
        let new = with_results(&path, &old);
        let tests_something = new.contains(EXPECTED) || new.contains("\n// run ");
        assert!(tests_something, "{} tests nothing", path.display());
        if new != old && std::env::var_os("BLESS").is_some() {
            fs::write(&path, new).unwrap();
        } else if new != old {
            let same = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
            let got = new.lines().nth(same).unwrap_or_default();
            differences.push(format!("{}:{}: got `{got}`", path.display(), same + 1));
        }
    }
    assert!(
        differences.is_empty(),
        "{}\nIf that is right, run with BLESS=1.",
        differences.join("\n")
    );
}

#[test]
fn every_pass_has_a_file() {
    let files = files();
    // Outlining takes a whole file, so its tests are the backends'.
    for pass in oatmill::Pass::ALL.iter().filter(|&&pass| pass != oatmill::Pass::Outline) {
        assert!(files.iter().any(|path| path.ends_with(format!("{pass}.ir"))), "{pass}");
    }
}

#[test]
fn a_dex_method_prints_after_each_step_in_a_form_that_parses() {
    let input = Path::new("tests/programs/article/classes.dex");
    let text = String::from_utf8(oatmill_ir(input, ["--method", "access$000"]).stdout).unwrap();
    for step in ["ssa", "gvn", "lower", "select", "allocate", "emit"] {
        assert!(text.contains(&format!("// after {step}")), "{text}");
    }
    let text = oatmill_ir(input, ["--method", "access$000", "--after", "lower"]).stdout;
    let func: ir::Function = str::from_utf8(&text).unwrap().parse().unwrap();
    assert_eq!(ir::verify(&func, ir::Stage::Lowering), Ok(()));
}

#[test]
fn errors_name_the_file_and_the_place() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("bad.ir");
    fs::write(&path, "function() {\nblock0:\n    return v1\n}\n").unwrap();
    for (output, message) in [
        (oatmill_ir(&path, []), "bad.ir: line 3: v1 is not defined"),
        (oatmill_ir("examples/sum.ir".as_ref(), ["--method=Gone"]), "sum.ir has no method"),
    ] {
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stderr).unwrap().contains(message));
    }
}
