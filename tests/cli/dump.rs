//! `dump` and `extract`

use std::process::Stdio;

use crate::support::*;

fn compiled(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.run(&format!("compile app.dex -o app.oat {flags}"));
    sandbox
}

#[test]
fn shows_what_oatdump_shows_and_why_code_is_missing() {
    for (backend, name, call) in [("thumb2", "Thumb2", "bl "), ("x86", "X86", "call ")] {
        let text = compiled(&format!("--backend {backend}")).run("dump app.oat");
        let parts = [
            "MAGIC:\noat\n008",
            name,
            "location: /data/app/app.dex",
            "0: LSample; (type_idx=",
            "(StatusVerified)",
            "void Sample.<clinit>()",
            "NO CODE! (a class initialiser",
            "Sample.keep(",
            "0x0000: invoke-virtual {v1}, void Sample.hook()",
            "core_spill_mask: 0x",
            "// 0x0000: invoke-virtual",
            call,
            "; virtual(",
            "suspend point dex PC: 0x0000",
            "GC map objects:  v",
            "catch entry dex PC: 0x0004",
            "THUNKS:",
            "pThrowNullPointer",
        ];
        assert_contains(&text, &parts);
        assert_contains(&text, &["void Sample.hook()", "NO CODE! (abstract)"]);
        assert!(!text.contains('\u{1b}'));
    }
}

#[test]
fn a_pattern_chooses_methods_and_a_source_map_interleaves_all_bytecode() {
    let sandbox = compiled("--source-map");
    let text = sandbox.run("dump app.oat --method Sample.get");
    assert_contains(&text, &["CODE: (offset", "// 0x0000: iget", "ldr ", "// 0x0002: return"]);
    assert!(!text.contains("Sample.keep") && !text.contains("THUNKS"));
    sandbox.fail("dump app.oat --method absent", "no method's name contains `absent`");
}

#[test]
fn json_accounts_for_every_byte() {
    let sandbox = Sandbox::with_program("sem-switch");
    for backend in ["thumb2", "x86"] {
        sandbox.run(&format!("compile app.dex -o app.oat --backend {backend}"));
        let (dump, stats) = (sandbox.json("dump app.oat"), sandbox.json("dump app.oat --stats"));
        let number = |value: &serde_json::Value| value.as_u64().unwrap();
        let mut bodies = std::collections::BTreeMap::new();
        for method in
            list(&dump["dex_files"][0]["classes"]).iter().flat_map(|c| list(&c["methods"]))
        {
            let size: u64 =
                list(&method["instructions"]).iter().map(|line| number(&line["size"])).sum();
            assert_eq!(size, method["code"]["size"]);
            bodies.insert(number(&method["code"]["offset"]), size);
        }
        assert_eq!(bodies.values().sum::<u64>(), stats["method_code"]);
        assert_eq!(
            list(&dump["thunks"]).iter().map(|t| number(&t["size"])).sum::<u64>(),
            stats["thunks"]
        );
        assert_eq!(sandbox.read("app.oat").len(), stats["file"]);
        assert_eq!(sandbox.read("app.dex").len(), stats["dex_files"]);
        assert!((500..1000).contains(&number(&stats["headers_and_padding"])), "{stats}");
    }
    assert_contains(&sandbox.run("dump app.oat --stats"), &["method code", "GC maps", "100.0%"]);
}

#[test]
fn takes_oatdumps_flags() {
    let sandbox = compiled("");
    assert_eq!(sandbox.run("dump --oat-file=app.oat --output=dump.txt"), "");
    assert_eq!(sandbox.read("dump.txt"), sandbox.run("dump app.oat").as_bytes());
    sandbox.write_image("boot");
    assert_eq!(sandbox.json("dump app.oat --boot-image=boot.art")["fits_boot_image"], true);
    assert_eq!(sandbox.json("dump boot.oat --boot-image=boot.art")["fits_boot_image"], false);
}

#[test]
fn colour_comes_only_when_asked_for() {
    let sandbox = compiled("");
    assert!(
        succeed(sandbox.command("dump app.oat").env("CLICOLOR_FORCE", "1")).contains("\u{1b}[1m")
    );
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let sandbox = Sandbox::with_program("sem-integer");
    sandbox.run("compile app.dex -o app.oat");
    for line in ["dump app.oat", "dump app.oat --json", "compare app.dex --method Main"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{line}");
    }
}

#[test]
fn text_from_the_file_stays_text() {
    let sandbox = Sandbox::with_hostile_dex();
    let location = format!("/../../{}.jar", HOSTILE.replace('/', ""));
    succeed(sandbox.command("compile app.dex -o app.oat --dex-location").arg(location));
    for line in ["dump app.oat", "dump app.oat --json", "extract app.oat -o out"] {
        assert_harmless(&sandbox.run(line));
    }
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
}

#[test]
fn other_and_damaged_files_are_refused() {
    let sandbox = compiled("");
    let oat = sandbox.read("app.oat");
    sandbox.write("short.oat", &oat[..oat.len() / 2]);
    sandbox.write("dump.txt", "earlier");
    for command in ["dump --output dump.txt", "extract -o out"] {
        sandbox.fail(&format!("{command} absent.oat"), "cannot read absent.oat");
        sandbox.fail(&format!("{command} app.dex"), "app.dex: not an OAT file");
        sandbox
            .fail(&format!("{command} short.oat"), "short.oat: not an OAT file: its ELF structure");
    }
    assert_eq!(sandbox.read("dump.txt"), b"earlier");

    // Every 61st word in turn becomes a wild offset or count.
    for at in (0..oat.len() - 4).step_by(61) {
        let mut damaged = oat.clone();
        damaged[at..][..4].copy_from_slice(&[0xf0, 0xff, 0xff, 0xff]);
        sandbox.write("damaged.oat", damaged);
        for line in ["dump damaged.oat", "dump damaged.oat --stats"] {
            let output = sandbox.command(line).output().unwrap();
            assert!(matches!(output.status.code(), Some(0 | 1)), "{at}: {output:?}");
        }
    }
}

#[test]
fn extract_says_which_dex_files_were_edited() {
    let sandbox = compiled("");
    assert_contains(&sandbox.run("extract app.oat -o out"), &["out/app.dex", "unchanged"]);
    assert_eq!(sandbox.read("out/app.dex"), sandbox.read("app.dex"));

    // An interpreted constructor of a class with a final field gains a barrier.
    let sandbox = Sandbox::with_dex(
        ".class public LFinal;
         .field final value:I
         .method public constructor <init>()V
             .registers 1
             invoke-direct {p0}, Ljava/lang/Object;-><init>()V
             return-void
         .end method",
    );
    sandbox.run("compile app.dex -o app.oat --compiler-filter interpret-only");
    assert_contains(&sandbox.run("extract app.oat -o out"), &["edited by the compiler"]);
    sandbox.fail("extract app.oat -o .", "app.dex exists, and differs");
    assert_ne!(sandbox.read("out/app.dex"), sandbox.read("app.dex"));
    sandbox.run("extract app.oat -o . --force");
    assert_eq!(sandbox.read("out/app.dex"), sandbox.read("app.dex"));
}

#[test]
fn no_command_replaces_its_input() {
    let sandbox = compiled("");
    sandbox.write_image("boot");
    for line in [
        "compile app.dex -o ./app.dex",
        "compile app.dex -o boot.oat --boot-image boot.art",
        "dump app.oat --output app.oat",
        "compare app.dex --against app.oat --html app.oat",
        "dex2oat --dex-file=app.dex --oat-file=app.dex --boot-image=boot.art",
    ] {
        sandbox.fail(line, "is an input");
    }
}

#[test]
fn a_file_that_would_expand_without_bound_is_refused() {
    let method = |n| format!(".method static m{n}()V\n.registers 0\nreturn-void\n.end method\n");
    let sandbox =
        Sandbox::with_dex(&format!(".class LMany;\n{}", String::from_iter((0..300).map(method))));
    sandbox.run("compile app.dex -o app.oat");
    let mut file = sandbox.read("app.oat");
    let oat = oat_writer::OatFile::parse(&file).unwrap();
    let (data, size) = (oat.data_offset, oat.data.len() as u32);
    let records = data + oat.dex_files[0].class(0).unwrap().offset + 4;
    // Every method's code becomes the whole file, with the header's checksum for its size.
    file[data + 8..][..4].copy_from_slice(&(size - 12).to_le_bytes());
    for record in file[records..].chunks_mut(oat_writer::MethodRecord::SIZE).take(300) {
        record[..4].copy_from_slice(&13u32.to_le_bytes());
    }
    sandbox.write("app.oat", file);
    sandbox.fail("dump app.oat", "more than 64 times its size");
}
