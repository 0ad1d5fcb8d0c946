//! What every command makes of odd and wrong inputs.

use crate::support::*;

fn newer(mut dex: Vec<u8>) -> Vec<u8> {
    dex[4..7].copy_from_slice(b"038");
    dex
}

#[test]
fn every_command_calls_a_wrong_file_by_the_same_name() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.write_image("boot");
    sandbox.write_archive("app.apk", &[("classes.dex", &sandbox.read("app.dex"))]);
    sandbox.write("a.vdex", b"vdex019\0");
    sandbox.write("a.odex", b"dey\n036\0");
    sandbox.write("arm64.oat", b"\x7fELF\x02\x01\x01\0");
    let of_bytecode = [
        "compile",
        "verify",
        "compare",
        "ir",
        "dex2oat --oat-file=out.oat --boot-image=boot.art --dex-file",
    ];
    let of_oat = ["dump", "extract -o out", "compare app.dex --against"];
    let of_image = ["boot -o out", "compile app.dex --boot-image"];
    let everything = [&of_bytecode[..], &of_oat, &of_image];
    for (file, kind, commands) in [
        ("a.vdex", "a vdex file of Android 8", &everything[..]),
        ("a.odex", "Dalvik's odex", &everything),
        ("arm64.oat", "a 64-bit ELF file", &everything),
        ("app.apk", "a zip archive", &[&of_oat, &of_image]),
        ("boot.oat", "a 32-bit ELF file", &[&of_bytecode, &of_image]),
        ("boot.art", "a boot image, not", &[&of_bytecode, &["extract -o out"]]),
    ] {
        for command in commands.concat() {
            sandbox.fail(&format!("{command} {file}"), &format!("{file}: this is {kind}"));
        }
    }
}

#[test]
fn a_further_dex_file_that_is_unusable_is_named_and_skipped() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    let dex = sandbox.read("app.dex");
    let entries: [(&str, &[u8]); 4] = [
        ("classes.dex", &dex),
        ("classes2.dex", b"payload"),
        ("classes3.dex", &dex[..200]),
        ("classes4.dex", &dex),
    ];
    sandbox.write_archive("app.apk", &entries);
    for command in ["compile", "verify", "compare", "ir"] {
        assert_contains(
            &sandbox.messages(&format!("{command} app.apk")),
            &[
                "warning: app.apk: classes2.dex is not a dex file",
                "classes3.dex: bad dex",
                "skipped",
            ],
        );
    }
    let made = ["app.oat", "app.classes3.oat", "app.classes4.oat"];
    assert_eq!(made.map(|name| sandbox.path(name).exists()), [true, false, true]);
}

#[test]
fn a_newer_dex_in_an_archive_is_embedded_as_035() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    let dex = sandbox.read("app.dex");
    sandbox.write("new.dex", newer(dex.clone()));
    sandbox.write_archive("new.jar", &[("classes.dex", &newer(dex.clone()))]);
    sandbox.fail("compile new.dex", "put it in a jar");
    sandbox.run("compile new.jar");
    sandbox.run("extract new.oat -o out");
    assert_eq!(sandbox.read("out/new.dex"), dex);
}

#[test]
fn any_dex_035_compiles() {
    let parameters = "JI".repeat(150);
    let sandbox = Sandbox::with_dex(&format!(
        ".class public interface abstract LBodies;
         .method static <clinit>()V\n.registers 0\nreturn-void\n.end method
         .method public static helper()V\n.registers 0\nreturn-void\n.end method
         .method public fallback()V\n.registers 1\nreturn-void\n.end method
         .class LMany;
         .method static last({parameters})I\n.registers 451\nmove/from16 v0, v450\nreturn v0\n.end method
         .method static native stub({parameters})V\n.end method"
    ));
    for backend in ["thumb2", "x86"] {
        let text = sandbox.run(&format!("compile app.dex --check --backend {backend}"));
        assert_contains(&text, &["app.oat: 5 methods"]);
    }
}

#[test]
fn a_quickened_file_is_read_but_not_compiled() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.write_image("boot");
    let mut dex = sandbox.read("app.dex");
    let iget = dex.windows(4).position(|code| code == [0x52, 0x10, 0, 0]).unwrap();
    dex[iget..iget + 4].copy_from_slice(&[0xe3, 0x10, 8, 0]);
    sandbox.write("quick.dex", dex);

    sandbox.fail("compile quick.dex", "quickened by the stock compiler");
    assert_contains(
        &sandbox.messages("verify quick.dex"),
        &["stay quickened", "give --boot-image"],
    );
    for (command, expected) in [
        ("verify", "1 verified"),
        ("compare --method Sample.get", "iget v0, v1, int Sample.count"),
        ("ir --method Sample.get", "load"),
    ] {
        let text = sandbox.run(&format!("{command} quick.dex --boot-image boot.art"));
        assert_contains(&text, &[expected]);
    }
}

#[test]
fn a_boot_jar_is_sent_to_the_boot_command() {
    let sandbox = Sandbox::new();
    sandbox.write_image("boot");
    sandbox.write_archive("core.jar", &[("classes.dex", core_library::DEX)]);
    sandbox.fail("compile core.jar --boot-image boot.art", "with `oatmill boot`");
    assert!(!sandbox.path("core.oat").exists());

    let shadowed = Sandbox::with_dex(".class public Ljava/lang/String;");
    assert_contains(&shadowed.messages("compile app.dex"), &["gets no code", "`oatmill boot`"]);
}
