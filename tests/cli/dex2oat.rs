use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

/// Has `app.dex`, the same in `app.apk`, a system directory with an image, and a link `dex2oat`.
fn system() -> Sandbox {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.write_archive("app.apk", &[("classes.dex", &sandbox.read("app.dex"))]);
    sandbox.write_image("system/framework/boot");
    symlink(OATMILL, sandbox.path("dex2oat")).unwrap();
    sandbox
}

fn expected(sandbox: &Sandbox, flags: &str) -> Vec<u8> {
    sandbox.run(&format!("compile -o expected.oat --boot-image system/framework/boot.art {flags}"));
    sandbox.read("expected.oat")
}

#[test]
fn serves_installd() {
    let sandbox = system();
    sandbox.write("out.oat", vec![1; 100_000]);
    let line = "./dex2oat --zip-fd=5 --zip-location=/data/app/a.apk --oat-fd=6 --oat-location=out 5<app.apk 6<>out.oat";
    assert_eq!(succeed(&mut sandbox.shell(line)), "");
    assert_eq!(
        sandbox.read("out.oat"),
        expected(&sandbox, "app.apk --dex-location /data/app/a.apk")
    );
}

#[test]
fn serves_the_runtime_with_its_filter_and_cached_image() {
    let sandbox = system();
    sandbox.write_image("data/dalvik-cache/absent@boot");
    for filter in ["interpret-only", "space", "balanced", "speed", "everything"] {
        let line = format!(
            "./dex2oat --runtime-arg -Xms64m --runtime-arg -Xmx64m --runtime-arg -classpath --runtime-arg a.jar \
             --runtime-arg -compiler-filter:{filter} --host --boot-image=/absent/boot.art \
             --dex-file=app.dex --oat-fd=3 --oat-location=out 3>out.oat"
        );
        succeed(&mut sandbox.shell(&line));
        let flags = format!("app.dex --dex-location app.dex --compiler-filter {filter}");
        assert_eq!(sandbox.read("out.oat"), expected(&sandbox, &flags));
    }
}

#[test]
fn serves_a_rom_build() {
    let sandbox = system();
    let line = "umask 077; ./dex2oat --dex-file=app.apk --dex-location=/system/app/A.apk --dex-file=absent.jar \
                --dex-location=/absent.jar --dex-file=app.dex --dex-location=/b.dex --oat-file=A.odex \
                --oat-symbols=symbols.odex --host-prefix=. --android-root=/absent --instruction-set=arm \
                --compiler-backend=Quick -j2 --no-watch-dog --dump-timing";
    succeed(&mut sandbox.shell(line));
    assert_contains(
        &sandbox.run("dump A.odex"),
        &["location: /system/app/A.apk", "ldr", "location: /b.dex", "ldr"],
    );
    assert_eq!(sandbox.read("A.odex"), sandbox.read("symbols.odex"));
    assert_eq!(fs::metadata(sandbox.path("A.odex")).unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
fn every_failure_has_status_1_and_leaves_nothing() {
    let sandbox = system();
    for (flags, complaint) in [
        ("", "--dex-file"),
        ("--dex-file=app.dex --unknown", "--unknown"),
        ("--dex-file=app.dex --oat-fd=1", "cannot be used with"),
        ("--zip-fd=0", "--zip-location"),
        ("--zip-fd=77 --zip-location=a", "cannot use file descriptor 77"),
        ("--dex-file=app.dex --dex-location=a --dex-location=b", "its own --dex-location"),
        ("--dex-file=absent.dex", "cannot read absent.dex"),
        ("--dex-file=system/framework/boot.art", "boot.art: "),
        ("--dex-file=app.dex --instruction-set=mips", "arm and x86 only"),
        ("--dex-file=app.dex --instruction-set=x86", "is for thumb2, not x86"),
        ("--dex-file=app.dex --boot-image=absent.art", "cannot read the boot image absent.art"),
        ("--dex-file=app.dex --image=boot.art", "OATMILL_STOCK_DEX2OAT"),
    ] {
        sandbox.fail(&format!("dex2oat --oat-file=out.oat {flags}"), complaint);
    }
    assert!(!sandbox.path("out.oat").exists());
    assert_contains(&sandbox.run("dex2oat --help"), &["--zip-fd", "Example"]);
}

#[test]
fn finds_the_image_in_either_cache() {
    for cache in ["data", "cache"] {
        let sandbox = system();
        sandbox.write_image(&format!("{cache}/dalvik-cache/absent@framework@boot"));
        sandbox.run("dex2oat --android-root=/absent --dex-file=app.dex --oat-file=out.oat");
        assert_eq!(sandbox.read("out.oat"), expected(&sandbox, "app.dex --dex-location app.dex"));
    }
}

#[test]
fn takes_our_options_from_a_file_or_the_environment() {
    let sandbox = system();
    let line = "dex2oat --dex-file=app.dex --oat-file=out.oat --runtime-arg -compiler-filter:speed";
    let options =
        "\u{feff}# For the whole ROM\r\n--implicit-checks # why\r\n--compiler-filter=everything";
    sandbox.write("system/etc/oatmill.conf", options);
    sandbox.run(line);
    let flags = "app.dex --dex-location app.dex --implicit-checks --compiler-filter everything";
    assert_eq!(sandbox.read("out.oat"), expected(&sandbox, flags));

    succeed(sandbox.command(line).env("OATMILL_OPTIONS", "-O0"));
    assert_eq!(sandbox.read("out.oat"), expected(&sandbox, "app.dex --dex-location app.dex -O0"));
    fail(sandbox.command(line).env("OATMILL_OPTIONS", "--unknown"), "OATMILL_OPTIONS: unexpected");
}

/// Puts a shell script at `path`, in place of the stock compiler.
fn install_stock(sandbox: &Sandbox, path: &str, script: &str) {
    // Another process writes it. A test that forked while we had it open would make it unrunnable.
    sandbox.write(&format!("{path}.txt"), format!("#!/bin/sh\n{script}\n"));
    succeed(&mut sandbox.shell(&format!("cp {path}.txt {path} && chmod +x {path}")));
}

const INSTALLD: &str =
    "./dex2oat --zip-fd=5 --zip-location=/data/app/a.apk --oat-fd=6 --oat-location=out";

#[test]
fn the_stock_compiler_takes_over_only_what_we_fail_on() {
    for path in ["dex2oat.stock", "system/bin/dex2oat.stock"] {
        let sandbox = system();
        install_stock(&sandbox, path, r#"printf 'stock %s' "$1" >&6"#);
        let job = |prefix: &str, suffix: &str| {
            let line = format!("{prefix} {INSTALLD} 5<app.apk 6>out.oat {suffix}");
            (messages(&mut sandbox.shell(&line)), sandbox.read("out.oat"))
        };
        let ours = expected(&sandbox, "app.apk --dex-location /data/app/a.apk");
        assert_eq!(job("", ""), (String::new(), ours));

        for (prefix, suffix, cause) in [
            ("", "5<system/framework/boot.art", "this is a boot image"),
            ("", "--a-makers-own-flag", "--a-makers-own-flag"),
            ("OATMILL_OPTIONS=--unknown", "", "--unknown"),
            // This kills us when we have written a part of the file.
            ("ulimit -c 0; ulimit -f 2;", "", "SIGXFSZ"),
        ] {
            let (messages, oat) = job(prefix, suffix);
            assert_contains(&messages, &[cause, "dex2oat.stock takes over"]);
            assert_eq!(oat, b"stock --zip-fd=5");
        }
    }
}

#[test]
fn a_stock_compiler_that_fails_or_leads_back_to_us_is_a_failure() {
    let sandbox = system();
    for flags in ["--dex-file=absent.dex --oat-file=out.oat", "--image=boot.art"] {
        let job = |stock: &str| {
            let mut command = sandbox.command(&format!("dex2oat {flags}"));
            command.env("OATMILL_STOCK_DEX2OAT", stock);
            command
        };
        fail(&mut job("./absent"), "cannot run ./absent");
        fail(&mut job("false"), "false");
        fail(&mut job("./dex2oat"), "error: ");
    }
}

#[test]
fn an_image_is_the_stock_compilers_heap_with_our_code() {
    let sandbox = system();
    install_stock(&sandbox, "dex2oat.stock", r#"echo "$@"; cp system/framework/boot.* ."#);
    let line = "./dex2oat --image=boot.art --oat-file=boot.oat --base=0x60000000";
    let text = succeed(&mut sandbox.shell(line));
    assert_eq!(text, "--image=boot.art --oat-file=boot.oat --base=0x60000000\n");
    sandbox.run("boot system/framework/boot.art -o expected");
    for name in ["boot.art", "boot.oat"] {
        assert!(sandbox.read(name) == sandbox.read(&format!("expected/{name}")), "{name}");
    }

    let text = messages(sandbox.shell(line).env("OATMILL_OPTIONS", "--unknown"));
    assert_contains(&text, &["keeps the stock compiler's code"]);
    assert!(sandbox.read("boot.oat") == core_library::OAT);
}
