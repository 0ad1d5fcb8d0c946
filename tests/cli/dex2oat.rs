use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

/// Has `app.dex`, the same in `app.apk`, a system directory with an image, and a link `dex2oat`.
fn system() -> Sandbox {
    let sandbox = Sandbox::with_dex(SAMPLE);
    let mut apk = zip::ZipWriter::new(fs::File::create(sandbox.path("app.apk")).unwrap());
    apk.start_file("classes.dex", zip::write::SimpleFileOptions::default()).unwrap();
    apk.write_all(&sandbox.read("app.dex")).unwrap();
    apk.finish().unwrap();
    sandbox.write_image("system/framework/boot");
    symlink(OATMILL, sandbox.path("dex2oat")).unwrap();
    sandbox
}

/// A shell opens the descriptors, as installd and the runtime do.
fn shell(sandbox: &Sandbox, line: &str) -> std::process::Command {
    let mut command = sandbox.program("sh");
    command.args(["-c", line]);
    command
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
    assert_eq!(succeed(&mut shell(&sandbox, line)), "");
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
        succeed(&mut shell(&sandbox, &line));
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
    succeed(&mut shell(&sandbox, line));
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
fn an_image_job_goes_to_the_stock_compiler() {
    let sandbox = system();
    let job = |stock: &str| {
        let mut command = sandbox.command("dex2oat --image=boot.art --base=0x60000000");
        command.env("OATMILL_STOCK_DEX2OAT", stock);
        command
    };
    assert_eq!(succeed(&mut job("echo")), "--image=boot.art --base=0x60000000\n");
    fail(&mut job("./absent"), "cannot run ./absent");
    fail(&mut job("./dex2oat"), "cannot make a boot image");
}
