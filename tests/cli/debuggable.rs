//! `--debuggable`, and the manifest that decides its default.

use crate::manifest::{Manifest, Value, archive};
use crate::support::{Sandbox, assert_contains};

/// Has `app.apk`, whose manifest has these attributes on its `<application>`.
fn with_apk(attributes: &[(&str, Value<'_>)]) -> Sandbox {
    let sandbox = Sandbox::with_program("sem-args");
    let mut manifest = Manifest::default();
    manifest.open("manifest", &[]).open("application", attributes);
    let manifest = manifest.close("application").close("manifest").to_bytes();
    let dex = sandbox.read("app.dex");
    sandbox.write("app.apk", archive(&[("AndroidManifest.xml", &manifest), ("classes.dex", &dex)]));
    sandbox
}

#[test]
fn the_manifest_decides_unless_a_flag_does() {
    let cases: [(&[_], _); 3] = [
        (&[("debuggable", Value::Boolean(true))], "yes.oat"),
        (&[("debuggable", Value::Boolean(false))], "no.oat"),
        (&[], "no.oat"),
    ];
    for (attributes, expected) in cases {
        let sandbox = with_apk(attributes);
        assert_contains(
            &sandbox.run("compile app.apk -o yes.oat --debuggable"),
            &["s, debuggable"],
        );
        assert_contains(
            &sandbox.run("compile app.apk -o no.oat --no-debuggable"),
            &["not debuggable"],
        );
        assert_ne!(sandbox.read("yes.oat"), sandbox.read("no.oat"));

        let summary = sandbox.json("compile app.apk -o default.oat");
        assert_eq!(summary["debuggable"], expected == "yes.oat");
        assert_eq!(sandbox.read("default.oat"), sandbox.read(expected));

        sandbox.write_image("boot");
        sandbox.run(
            "dex2oat --dex-file=app.apk --dex-location=/data/app/app.apk --oat-file=drop-in.oat \
             --boot-image=boot.art",
        );
        assert_eq!(sandbox.read("drop-in.oat"), sandbox.read(expected));
    }
}

#[test]
fn an_unreadable_manifest_may_be_debuggable() {
    let sandbox = Sandbox::with_program("article");
    let dex = sandbox.read("app.dex");
    sandbox.write("app.apk", archive(&[("AndroidManifest.xml", b"junk"), ("classes.dex", &dex)]));
    assert_eq!(sandbox.json("compile app.apk")["debuggable"], true);
}

/// The method is past the limit for debuggable code.
#[test]
fn a_method_without_code_fails_only_a_check() {
    let calls = "invoke-static {}, LBig;->big()V\n".repeat(100);
    let sandbox = Sandbox::with_dex(&format!(
        ".class public LBig;\n.method static big()V\n.registers 60000\n{calls}return-void\n.end method"
    ));
    let summary = sandbox.json("compile app.dex --debuggable");
    let reason = summary["files"][0]["interpreted"][0]["reason"].as_str().unwrap();
    assert_contains(reason, &["too large to be debuggable"]);
    sandbox.fail("compile app.dex --debuggable --check", "left to the interpreter");
    sandbox.run("compile app.dex --check");
}
