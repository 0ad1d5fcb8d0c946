//! `oatmill rom`, and `--classpath`.

use serde_json::Value;

use crate::manifest::Value::{Boolean, Text};
use crate::manifest::{Manifest, archive};
use crate::support::{Sandbox, assert_contains, list};

const LIBRARY: &str = "
.class public LBase;
.field public first:I
.field public second:I";

/// It reads a field of the library's class, whose offset is 12.
const APP: &str = "
.class public LApp;
.super LBase;
.method public get()I
    .registers 2
    iget v0, p0, LApp;->second:I
    return v0
.end method";

fn jar(source: &str) -> Vec<u8> {
    archive(&[("classes.dex", &dex_builder::assemble(source).unwrap())])
}

/// An APK of [`APP`] that uses these libraries, each of them required or not.
fn apk(libraries: &[(&str, bool)]) -> Vec<u8> {
    let mut manifest = Manifest::default();
    manifest.open("manifest", &[]).open("application", &[]);
    for &(name, required) in libraries {
        manifest.open("uses-library", &[("name", Text(name)), ("required", Boolean(required))]);
        manifest.close("uses-library");
    }
    let manifest = manifest.close("application").close("manifest").to_bytes();
    let dex = dex_builder::assemble(APP).unwrap();
    archive(&[("AndroidManifest.xml", &manifest), ("classes.dex", &dex)])
}

fn system() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_image("stock/boot");
    sandbox.write("system/framework/base.jar", jar(LIBRARY));
    sandbox
        .write("system/framework/other.jar", jar(".class public LBase;\n.field public second:I"));
    sandbox.write(
        "system/etc/permissions/platform.xml",
        r#"<permissions>
            <library name="base" file="/system/framework/base.jar"/>
            <!-- <library name="base" file="/system/framework/other.jar"/> -->
            <library name="other" file="/system/framework/other.jar"/>
        </permissions>"#,
    );
    sandbox.write(
        "system/app/Linked.apk",
        apk(&[("other", false), ("absent", false), ("base", true)]),
    );
    sandbox.write("system/priv-app/Alone.apk", apk(&[]));
    sandbox.write("system/framework/framework-res.apk", archive(&[("resources.arsc", b"")]));
    sandbox
}

const ROM: &str = "rom system --boot-image stock/boot.art -o out";

fn paths(files: &Value) -> Vec<&str> {
    list(files).iter().map(|file| file["path"].as_str().unwrap()).collect()
}

#[test]
fn each_file_goes_where_the_runtime_looks_for_it() {
    let sandbox = system();
    let summary = sandbox.json(ROM);
    let odex =
        ["app/Linked.odex", "framework/base.odex", "framework/other.odex", "priv-app/Alone.odex"];
    assert_eq!(paths(&summary["files"]), [&["framework/boot.oat"], &odex[..]].concat());
    assert_eq!(paths(&summary["skipped"]), ["framework/framework-res.apk"]);
    let image = sandbox.json("dump out/framework/boot.art --stats");
    assert_eq!(image["oat_location"], "/system/framework/boot.oat");

    let dump = sandbox.run("dump out/app/Linked.odex --boot-image out/framework/boot.art");
    let checksum = format!("{:#010x}", image["oat_checksum"].as_u64().unwrap());
    assert_contains(&dump, &[&checksum, "/system/app/Linked.apk"]);
    assert_eq!(summary["files"][1]["file_bytes"], sandbox.read("out/app/Linked.odex").len());
    assert_contains(
        &sandbox.run(ROM),
        &["framework/boot.oat", "total", "5 compiled, 1 passed over, 0 failed"],
    );
}

#[test]
fn an_app_is_linked_against_the_libraries_of_its_manifest() {
    let sandbox = system();
    let libraries = &sandbox.json(ROM)["files"][1]["libraries"];
    assert_eq!(list(libraries), ["/system/framework/base.jar", "/system/framework/other.jar"]);
    assert_contains(&sandbox.run("dump out/app/Linked.odex"), &["Verified", "[r1, #0xc]"]);
    assert_contains(&sandbox.run("dump out/priv-app/Alone.odex"), &["NotReady"]);
}

#[test]
fn boot_code_is_debuggable_and_an_app_if_its_manifest_says_so() {
    let (sandbox, mut manifest) = (system(), Manifest::default());
    manifest.open("manifest", &[]).open("application", &[("debuggable", Boolean(true))]);
    let manifest = manifest.close("application").close("manifest").to_bytes();
    let dex = dex_builder::assemble(APP).unwrap();
    let apk = archive(&[("AndroidManifest.xml", &manifest), ("classes.dex", &dex)]);
    sandbox.write("system/app/Debug.apk", apk);
    let debuggable = |flags: &str| {
        let summary = sandbox.json(&format!("{ROM} {flags}"));
        let files = list(&summary["files"]).iter().filter(|file| file["debuggable"] == true);
        Vec::from_iter(files.map(|file| file["path"].clone()))
    };
    assert_eq!(debuggable(""), ["framework/boot.oat", "app/Debug.odex"]);
    assert!(debuggable("--no-debuggable").is_empty());
}

#[test]
fn it_goes_on_after_a_failure() {
    let sandbox = system();
    sandbox.write("system/app/Broken.apk", archive(&[("classes.dex", b"dex\n035\0")]));
    sandbox.write("system/app/Linked.jar", jar(LIBRARY));
    let output = sandbox.command(&format!("{ROM} --json")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(paths(&summary["failed"]), ["app/Broken.apk", "app/Linked.jar"]);
    assert!(sandbox.path("out/priv-app/Alone.odex").exists());
    assert!(!sandbox.path("out/app/Broken.odex").exists());
}

#[test]
fn the_image_must_be_the_systems_own() {
    let sandbox = system();
    sandbox.fail("rom system/app --boot-image stock/boot.art -o out", "not an Android system");
    sandbox.write("system/framework/core.jar", jar(LIBRARY));
    sandbox.fail(ROM, "made from another /system/framework/core.jar");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn the_first_library_on_the_class_path_wins() {
    let sandbox = system();
    let (base, other) = ("system/framework/base.jar", "system/framework/other.jar");
    for (class_path, load) in [([base, other], "[r1, #0xc]"), ([other, base], "[r1, #8]")] {
        let class_path = class_path.join(":");
        sandbox.run(&format!("compile system/app/Linked.apk -o app.oat --classpath {class_path}"));
        assert_contains(&sandbox.run("dump app.oat"), &["Verified", load]);
    }
    // A file that is on the class path takes its place there, and does not hide itself.
    let line = format!("compile system/app/Linked.apk --classpath system/app/Linked.apk:{base}");
    assert_eq!(sandbox.json(&line)["methods"], 1);
    sandbox.fail(
        &format!("compile system/app/Linked.apk -o {base} --classpath {base}"),
        "is an input",
    );
}

#[test]
fn verify_sees_the_class_path() {
    let sandbox = system();
    assert_contains(&sandbox.run("verify system/app/Linked.apk"), &["1 not loaded"]);
    let report = sandbox.run("verify system/app/Linked.apk --classpath system/framework/base.jar");
    assert_contains(&report, &["1 verified"]);
}

#[test]
fn a_deeply_nested_manifest_is_no_harm() {
    let (sandbox, mut manifest) = (system(), Manifest::default());
    (0..150_000).for_each(|_| _ = manifest.open("a", &[]));
    (0..150_000).for_each(|_| _ = manifest.close("a"));
    let (manifest, dex) = (manifest.to_bytes(), dex_builder::assemble(APP).unwrap());
    sandbox.write(
        "system/app/Deep.apk",
        archive(&[("AndroidManifest.xml", &manifest), ("classes.dex", &dex)]),
    );
    assert_contains(&sandbox.run(ROM), &["app/Deep.odex"]);
}
