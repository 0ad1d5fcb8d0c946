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
            "; virtual(Sample.hook)",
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
fn a_file_that_does_not_fit_the_image_says_so_first() {
    let sandbox = compiled("--backend x86");
    sandbox.write_image("boot");
    let misfit = "the file was not made for it, but for another processor";
    let stats = sandbox.run("dump app.oat --stats --boot-image boot.art");
    assert!(stats.starts_with(&format!("boot image: {misfit}")), "{stats}");
    let dump = sandbox.run("dump app.oat --boot-image boot.art");
    assert!(dump.starts_with(&format!("GIVEN BOOT IMAGE:\n{misfit}")), "{dump}");
    assert_eq!(
        sandbox.json("dump app.oat --stats --boot-image boot.art")["fits_boot_image"],
        false
    );
}

#[test]
fn calls_to_the_boot_image_are_named() {
    let sandbox = Sandbox::with_dex(
        ".class public LChild;
         .super Ljava/lang/Thread;
         .method public static find()Ljava/lang/Thread;
             .registers 1
             invoke-static {}, LChild;->currentThread()Ljava/lang/Thread;
             move-result-object v0
             return-object v0
         .end method",
    );
    sandbox.run("compile app.dex -o app.oat -O0");
    // The image knows which class declares the method. The bytecode knows only which one it names.
    let name = "(Thread.currentThread)";
    assert_contains(&sandbox.run("dump app.oat"), &["bl ", name, "THUNKS:", name]);
    let mut file = sandbox.read("app.oat");
    let oat = oat_writer::OatFile::parse(&file).unwrap();
    let checksum = oat.header.image_checksum.to_le_bytes();
    let at = oat.data_offset + oat.data.windows(4).position(|word| word == checksum).unwrap();
    file[at] ^= 1;
    sandbox.write("app.oat", file);
    let name = "(Child.currentThread)";
    assert_contains(&sandbox.run("dump app.oat"), &["bl ", name, "THUNKS:", name]);
}

#[test]
fn an_address_leads_to_its_method_and_bytecode() {
    let number = |value: &serde_json::Value| value.as_u64().unwrap();
    for backend in ["thumb2", "x86"] {
        let sandbox = compiled(&format!("--backend {backend}"));
        let dump = sandbox.json("dump app.oat --method Sample.keep");
        let method = &dump["dex_files"][0]["classes"][0]["methods"][0];
        let mut lines = list(&method["instructions"]).iter();
        let call = lines.find(|line| line["comment"] == "virtual(Sample.hook)").unwrap();
        let after = number(&call["offset"]) + number(&call["size"]);
        let text = sandbox.run(&format!("dump app.oat --address {after:#x}"));
        assert_contains(&text, &["Sample.keep(", "return address", "invoke-virtual", "-->"]);
        let in_text = after - number(&dump["executable_offset"]);
        assert_eq!(
            sandbox.run(&format!("dump app.oat --address {in_text:08x} --relative-to text")),
            text
        );

        let place = sandbox.json(&format!("dump app.oat --address {:x}", number(&call["target"])));
        assert_contains(place["thunk"].as_str().unwrap(), &["virtual"]);
        sandbox.fail("dump app.oat --address 10", "no code lies at 0x10");
    }
}

#[test]
fn packages_add_up_to_the_file() {
    let class = |(n, name)| {
        format!(
            ".class L{name};\n.method static f()I\n.registers 1\nconst/4 v0, {n}\nreturn v0\n.end method\n"
        )
    };
    let classes = ["a/b/One", "a/b/Two", "a/c/Three"].into_iter().enumerate().map(class);
    let sandbox = Sandbox::with_dex(&format!("{}{SAMPLE}", String::from_iter(classes)));
    sandbox.run("compile app.dex -o app.oat");
    let stats = sandbox.json("dump app.oat --stats --by-package");
    let packages = list(&stats["packages"]);
    let names = Vec::from_iter(packages.iter().map(|package| &package["name"]));
    assert_eq!(names, ["(default package)", "a.b", "a.c"]);
    let number = |value: &serde_json::Value| value.as_u64().unwrap();
    assert_eq!(
        packages.iter().map(|package| number(&package["code"])).sum::<u64>(),
        number(&stats["method_code"]) + number(&stats["size_words"])
    );
    assert_contains(
        &sandbox.run("dump app.oat --stats --by-package=1"),
        &["package", " 3 ", "%  a\n"],
    );
}

#[test]
fn instructions_can_be_left_out() {
    let dump = compiled("").json("dump app.oat --method Sample.keep --no-instructions");
    let method = dump["dex_files"][0]["classes"][0]["methods"][0].as_object().unwrap();
    assert!(method["code"]["size"].as_u64().unwrap() > 0);
    assert!(!method.contains_key("instructions") && !method.contains_key("dex_code"));
}

#[test]
fn array_data_is_listed_as_data() {
    let sandbox = Sandbox::with_dex(&format!(
        ".class LTable;
         .method static fill([I)V
             .registers 1
             fill-array-data p0, :data
             return-void
             :data
             .array-data 4
             {}
             .end array-data
         .end method",
        "0x47704770\n".repeat(40)
    ));
    for backend in ["thumb2", "x86"] {
        sandbox.run(&format!("compile app.dex -o app.oat --backend {backend}"));
        assert_eq!(sandbox.run("dump app.oat").matches(".word   0x47704770").count(), 40);
    }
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
        sandbox.fail(&format!("{command} app.dex"), "app.dex: this is a dex file, not an OAT file");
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
