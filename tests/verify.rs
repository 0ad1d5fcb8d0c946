//! `oatmill verify`, as a user runs it.

use std::fs;
use std::process::Command;

const SOURCE: &str = r#".class LMain;
    .source "Main.java"
    .method static twice(Ljava/lang/String;)I
        .registers 2
        .line 12
        const-string v0, "\u001b[2J"
        add-int v0, v0, p0
        return v0
    .end method
    .method static fine(LGone;)V
        .registers 1
        throw p0
    .end method
    .class LOther;"#;

/// The exit status, and what was printed to either stream.
fn verify(input: &[u8], options: &[&str]) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("app"), input).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_oatmill"));
    command
        .current_dir(&directory)
        .env_remove("CLICOLOR_FORCE")
        .args(["verify", "app"])
        .args(options);
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn explains_a_hard_failure() {
    let expected = r#"error: v0 holds java.lang.String, but add-int needs int
  --> int Main.twice(java.lang.String), pc 0x0002, Main.java:12
   | 0x0000: const-string v0, "\u001b[2J" // string@0
   > 0x0002: add-int v0, v0, v1
   | 0x0004: return v0
   = Main throws VerifyError when it is first used

app: classes: 1 verified, 0 left to the device, 0 not loaded, 1 rejected
notes not shown: 1; give --boot-image to check against a device's classes
"#;
    assert_eq!(verify(&dex_builder::assemble(SOURCE).unwrap(), &[]), (1, expected.into()));
}

#[test]
fn a_soft_failure_is_no_error() {
    let (status, json) =
        verify(&dex_builder::assemble(SOURCE).unwrap(), &["--method=Main.fine", "--json"]);
    let reports: serde_json::Value = serde_json::from_str(&json).unwrap();
    let [finding] = &reports[0]["findings"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!(
        (status, finding["level"].as_str(), finding["pc"].as_u64()),
        (0, Some("note"), Some(0))
    );
    assert_eq!(finding["code"][0]["text"], "throw v0");
}

#[test]
fn bad_input_is_named() {
    let dex = dex_builder::assemble(".class LA;\n.super LA;").unwrap();
    for (input, expected) in [
        (&dex[..], "error: app: cyclic inheritance among the superclasses and interfaces of A"),
        (&dex[..120], "error: app: bad dex file at offset 0x78: it is truncated"),
        (b"text", "error: app: this is a file of an unknown kind, not a dex file or an archive"),
    ] {
        let (status, message) = verify(input, &[]);
        assert!(status == 1 && message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_file_that_cannot_be_loaded_is_an_error() {
    let mut dex = dex_builder::assemble(".class LA;").unwrap();
    assert_eq!(verify(&dex, &[]).0, 0);
    dex[6] = b'7';
    let (status, text) = verify(&dex, &[]);
    assert!(status == 1 && text.starts_with("error: app: Android 4.4 cannot load"), "{text}");
}

#[test]
fn a_missing_parent_does_not_hide_the_classs_package() {
    let source = ".class Lp/Orphan;\n.super LGone;
        .method static m()V\n.registers 1
            sget v0, Lp/Peer;->shared:I
            invoke-static {}, Lp/Peer;->help()V
            sget v0, Lp/Peer;->own:I
            sget v0, Lq/Far;->inherited:I
            return-void
        .end method
        .class Lp/Peer;\n.field static shared:I\n.field private static own:I
        .method static native help()V\n.end method
        .class public Lq/Far;\n.field protected static inherited:I";
    let (_, json) = verify(&dex_builder::assemble(source).unwrap(), &["--json"]);
    let reports: serde_json::Value = serde_json::from_str(&json).unwrap();
    let findings = reports[0]["findings"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(findings.iter().map(|finding| finding["message"].as_str().unwrap())),
        [
            "the class does not link: its parent Gone is missing",
            "int p.Peer.own is not accessible from here",
            "int q.Far.inherited is protected, and this class's superclasses are not all known",
        ]
    );
}
