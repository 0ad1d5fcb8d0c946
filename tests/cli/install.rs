//! `tools/install-device` and `tools/remove-device`, against the stand-in for adb beside this file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::*;

const STOCK: &str = "needs libart-compiler.so";
const CACHED: [&str; 4] = [
    "data/dalvik-cache/system@framework@boot.art",
    "data/dalvik-cache/system@framework@boot.oat",
    "data/dalvik-cache/data@app@a.apk@classes.dex",
    "cache/dalvik-cache/system@app@B.apk@classes.dex",
];

/// The sandbox is the device. `one` and `two` are small builds of oatmill for it.
fn device(root: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, contents) in
        [("root", root), ("sdk", "19"), ("log", ""), ("system/bin/dex2oat", STOCK)]
    {
        sandbox.write(name, contents);
    }
    sandbox.write("data/data/app/notes.dex", "the user's");
    fs::create_dir_all(sandbox.path("data/local/tmp")).unwrap();
    fill_cache(&sandbox);
    for build in ["one", "two"] {
        sandbox.write(build, format!("#!/bin/sh\n# {build}\nexec '{OATMILL}' dex2oat \"$@\"\n"));
    }
    sandbox
}

fn fill_cache(sandbox: &Sandbox) {
    CACHED.into_iter().for_each(|name| sandbox.write(name, "code"));
}

fn cached(sandbox: &Sandbox) -> usize {
    CACHED.into_iter().filter(|name| sandbox.path(name).exists()).count()
}

fn tool(sandbox: &Sandbox, line: &str) -> Command {
    let (root, mut words) = (env!("CARGO_MANIFEST_DIR"), line.split(' '));
    let mut command = sandbox.program(format!("{root}/tools/{}", words.next().unwrap()));
    command.args(words).env("ADB", format!("{root}/tests/cli/adb")).env("DEVICE", sandbox.path(""));
    command
}

/// Each file of `/system/bin` and `/data/local/tmp`, as `name: contents`.
fn binaries(sandbox: &Sandbox) -> Vec<String> {
    let directories = ["system/bin", "data/local/tmp"].map(|name| sandbox.path(name).read_dir());
    let mut files =
        Vec::from_iter(directories.into_iter().flatten().flatten().flatten().map(|file| {
            format!("{}: {}", file.file_name().display(), fs::read_to_string(file.path()).unwrap())
        }));
    files.sort();
    files
}

fn installed(sandbox: &Sandbox, build: &str, stock: &str) -> [String; 2] {
    let build = String::from_utf8(sandbox.read(build)).unwrap();
    [format!("dex2oat.stock: {stock}"), format!("dex2oat: {build}")]
}

#[test]
fn installing_and_removing_can_each_be_done_twice() {
    for root in ["adbd", "su"] {
        let sandbox = device(root);
        succeed(&mut tool(&sandbox, "install-device one"));
        assert_eq!(binaries(&sandbox), installed(&sandbox, "one", STOCK));
        for name in ["system/bin/dex2oat", "system/bin/dex2oat.stock"] {
            assert_eq!(sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o755);
        }
        assert_eq!((cached(&sandbox), sandbox.read("log")), (0, b"remount\nreboot\n".into()));

        fill_cache(&sandbox);
        assert_contains(&succeed(&mut tool(&sandbox, "install-device one")), &["already"]);
        assert_eq!(binaries(&sandbox), installed(&sandbox, "one", STOCK));
        assert_eq!((cached(&sandbox), sandbox.read("log")), (4, b"remount\nreboot\n".into()));

        succeed(&mut tool(&sandbox, "install-device --no-reboot two"));
        assert_eq!(binaries(&sandbox), installed(&sandbox, "two", STOCK));
        assert!(cached(&sandbox) == 0 && sandbox.read("log").ends_with(b"remount\n"));

        for (says, left) in [("is removed", 0), ("is not installed", 4)] {
            fill_cache(&sandbox);
            assert_contains(&succeed(&mut tool(&sandbox, "remove-device")), &[says]);
            assert_eq!(
                (binaries(&sandbox), cached(&sandbox)),
                (vec![format!("dex2oat: {STOCK}")], left)
            );
        }
        assert_eq!(sandbox.read("data/data/app/notes.dex"), b"the user's");
    }
}

#[test]
fn the_compiler_of_a_system_update_is_the_one_that_is_kept() {
    let (sandbox, newer) = (device("adbd"), format!("newer, and {STOCK}"));
    succeed(&mut tool(&sandbox, "install-device one"));
    sandbox.write("system/bin/dex2oat", &newer);
    succeed(&mut tool(&sandbox, "install-device one"));
    assert_eq!(binaries(&sandbox), installed(&sandbox, "one", &newer));

    sandbox.write("system/bin/dex2oat", STOCK);
    succeed(&mut tool(&sandbox, "remove-device"));
    assert_eq!(binaries(&sandbox), [format!("dex2oat: {STOCK}")]);
}

#[test]
fn a_damaged_oatmill_is_never_taken_for_the_stock_compiler() {
    let sandbox = device("adbd");
    succeed(&mut tool(&sandbox, "install-device one"));
    sandbox.write("system/bin/dex2oat", "damaged");
    succeed(&mut tool(&sandbox, "install-device one"));
    assert_eq!(binaries(&sandbox), installed(&sandbox, "one", STOCK));

    fs::remove_file(sandbox.path("system/bin/dex2oat.stock")).unwrap();
    for line in ["install-device two", "remove-device"] {
        fail(&mut tool(&sandbox, line), "restore it from the ROM");
    }
}

#[test]
fn an_unfit_device_or_binary_changes_nothing() {
    for (file, contents, complaint) in [
        ("root", "none", "needs root"),
        ("sdk", "21", "API level 21"),
        ("one", "#!/bin/sh\nexit 1", "not an oatmill that runs on this device"),
    ] {
        let sandbox = device("adbd");
        sandbox.write(file, contents);
        fail(&mut tool(&sandbox, "install-device one"), complaint);
        assert_eq!(binaries(&sandbox), [format!("dex2oat: {STOCK}")]);
        assert_eq!((cached(&sandbox), sandbox.read("log")), (4, Vec::new()));
    }
}
