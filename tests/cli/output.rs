//! Where `compile` puts its files, and what it says of them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

/// Has `app.dex`, its code in `expected.oat`, and two copies of it in `two.apk`.
fn compiled() -> Sandbox {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.run("compile app.dex -o expected.oat");
    let dex = sandbox.read("app.dex");
    sandbox.write_archive("two.apk", &[("classes.dex", &dex), ("classes2.dex", &dex)]);
    sandbox
}

#[test]
fn a_dangling_link_is_followed_and_the_umask_holds() {
    let sandbox = compiled();
    fs::create_dir(sandbox.path("dir")).unwrap();
    symlink("dir/middle", sandbox.path("link")).unwrap();
    symlink("real.oat", sandbox.path("dir/middle")).unwrap();
    succeed(&mut sandbox.shell("umask 027; $OATMILL compile app.dex -o link"));
    assert!(sandbox.path("link").is_symlink());
    assert_eq!(sandbox.read("dir/real.oat"), sandbox.read("expected.oat"));
    assert_eq!(sandbox.path("link").metadata().unwrap().permissions().mode() & 0o777, 0o640);

    symlink("loop", sandbox.path("loop")).unwrap();
    sandbox.fail("compile app.dex -o loop", "too many levels");
}

#[test]
fn standard_output_gets_the_file_and_nothing_else() {
    let sandbox = compiled();
    for line in
        ["-o - > out", "-o - | cat > out", "-o /dev/stdout > out", "-o /dev/stdout | cat > out"]
    {
        succeed(&mut sandbox.shell(&format!("$OATMILL compile app.dex 2> summary {line}")));
        assert!(sandbox.read("out") == sandbox.read("expected.oat"), "{line}");
        assert_contains(&String::from_utf8(sandbox.read("summary")).unwrap(), &["2 methods"]);
    }
    assert!(!sandbox.path("-").exists());
}

#[test]
fn several_dex_files_make_nothing_beside_a_device_or_a_stream() {
    let sandbox = compiled();
    symlink("/dev/null", sandbox.path("null")).unwrap();
    assert_contains(&sandbox.run("compile two.apk -o null"), &["null: 2", "null: 2"]);
    assert!(!sandbox.path("null.classes2").exists());
    sandbox.fail("compile two.apk -o -", "each needs an OAT file of its own");
}

#[test]
fn the_longest_names_can_be_written_and_replaced() {
    let sandbox = compiled();
    for length in [247, 248, 255, 255] {
        let name = "n".repeat(length);
        sandbox.run(&format!("compile app.dex -o {name}"));
        assert_eq!(sandbox.read(&name), sandbox.read("expected.oat"));
    }
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 6);
}

#[test]
fn a_file_left_from_an_earlier_input_is_pointed_out() {
    let sandbox = compiled();
    for output in ["app.oat", "./bare"] {
        for _ in 0..2 {
            assert!(!sandbox.messages(&format!("compile two.apk -o {output}")).contains("warning"));
        }
        let messages = sandbox.messages(&format!("compile app.dex -o {output}"));
        assert_contains(&messages, &["warning: ", ".classes2", "is left from an earlier input"]);
    }
    assert!(sandbox.path("app.classes2.oat").exists());
}

#[test]
fn the_output_and_the_backend_have_defaults() {
    let sandbox = compiled();
    sandbox.write("dir/other.dex", sandbox.read("app.dex"));
    sandbox.write("input.oat", sandbox.read("app.dex"));
    assert_eq!(sandbox.json("compile dir/other.dex")["backend"], "thumb2");
    assert!(sandbox.path("other.oat").exists());
    sandbox.fail("compile input.oat", "input.oat is an input");

    // The OAT header's fourth word names the processor.
    sandbox.write_image("boot");
    let mut oat = sandbox.read("boot.oat");
    let header = oat.windows(4).position(|magic| magic == b"oat\n").unwrap();
    oat[header + 12] = 3;
    sandbox.write("boot.oat", oat);
    assert_eq!(sandbox.json("compile app.dex --boot-image boot.art")["backend"], "x86");
    sandbox.fail("compile app.dex --boot-image boot.art --backend thumb2", "is for x86");
}

#[test]
fn the_summary_can_be_json_or_nothing() {
    let sandbox = compiled();
    let json = sandbox.json("compile two.apk --timings");
    let second = &list(&json["files"])[1];
    assert_eq!((&json["methods"], &second["path"]), (&4.into(), &"two.classes2.oat".into()));
    assert_eq!(second["dex_location"], "/data/app/two.apk.classes2.zip");
    assert_eq!(second["file_bytes"], sandbox.read("two.classes2.oat").len());
    assert!(json["timings"]["write"].is_f64());

    for line in ["-q compile app.dex", "compile app.dex --quiet", "extract app.oat -o out -q"] {
        let output = sandbox.command(line).output().unwrap();
        assert!(output.status.success() && output.stdout.is_empty() && output.stderr.is_empty());
    }
    sandbox.fail("compile -q absent.dex", "cannot read absent.dex");
}

#[test]
fn the_command_line_describes_itself() {
    let sandbox = Sandbox::new();
    assert_contains(&sandbox.run("help dex2oat"), &["--zip-fd", "--image", "OATMILL_OPTIONS"]);
    for shell in ["bash", "zsh", "fish"] {
        assert_contains(&sandbox.run(&format!("completions {shell}")), &["dex-location"]);
    }
    succeed(&mut sandbox.shell("$OATMILL completions bash | bash -n"));
    assert_contains(&sandbox.run("man"), &[".TH oatmill 1", "OATMILL COMPILE", "boot\\-image"]);
}
