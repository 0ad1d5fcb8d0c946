use serde_json::json;

use crate::support::*;

#[test]
fn totals_are_those_of_the_files_that_compile_writes() {
    let sandbox = Sandbox::with_program("bench-sort");
    sandbox.run("compile app.dex -o slow.oat -O0 --backend x86");
    let report = sandbox.json("compare app.dex --against slow.oat --html page.html");
    for (column, backend) in [(0, "thumb2"), (1, "x86")] {
        let summary = sandbox.run(&format!(
            "compile app.dex -o app.oat --backend {backend} --dex-location /data/app/app.apk"
        ));
        let column = &report["columns"][column];
        assert_eq!(column["title"], backend);
        assert_contains(
            &summary.replace(',', ""),
            &[&format!(" {} bytes of code", column["code_bytes"])],
        );
        let stats = sandbox.json("dump app.oat --stats");
        assert_eq!(
            column["file_less_dex"],
            stats["file"].as_u64().unwrap() - stats["dex_files"].as_u64().unwrap()
        );
    }
    let ratio = |name: &serde_json::Value| {
        let method =
            list(&report["methods"]).iter().find(|method| method["name"] == *name).unwrap();
        method["code_bytes"][1].as_f64().unwrap() / method["code_bytes"][2].as_f64().unwrap()
    };
    assert!(ratio(&report["best"][0]) < ratio(&report["worst"][0]));
    let parts = [
        "thumb2",
        "x86",
        "slow.oat",
        "compile seconds",
        "Best methods, by x86 / slow.oat",
        "Worst",
    ];
    assert_contains(&sandbox.run("compare app.dex --against slow.oat"), &parts);
}

#[test]
fn a_method_is_listed_in_parallel_columns() {
    let text = Sandbox::with_dex(SAMPLE).run("compare app.dex --method Sample.get");
    let lines: Vec<_> = text.lines().skip(1).collect();
    assert_eq!(lines[0], "int Sample.get()");
    assert_contains(lines[1], &["bytecode, 6 bytes", " | thumb2, 4 bytes", " | x86, 4 bytes"]);
    assert_contains(
        lines[2],
        &["0000 iget v0, v1", "| 0000 ldr     r0, [r1, #8]", "| 0000 mov     eax"],
    );
}

#[test]
fn unresolved_references_are_counted() {
    let sandbox = Sandbox::with_dex(
        ".class public LUser;
         .field static own:I
         .method public static use()V
             .registers 1
             sget v0, LUser;->own:I
             invoke-static {v0}, LMissing;->take(I)V
             return-void
         .end method",
    );
    assert_eq!(
        sandbox.json("compare app.dex")["references"],
        json!({ "total": 2, "unresolved": 1 })
    );
    assert_contains(
        &sandbox.run("compare app.dex"),
        &["1 of 2 references (50.0%)", "--boot-image"],
    );
}

#[test]
fn newer_dex_is_measured_and_its_new_instructions_are_listed() {
    let source = format!(
        "{SAMPLE}
         .method public static lambda()V
             .registers 1
             const-wide/32 v0, 0x12345678
             return-void
         .end method"
    );
    let mut dex = dex_builder::assemble(&source).unwrap();
    let at = dex.windows(6).position(|bytes| bytes == b"\x17\0\x78\x56\x34\x12").unwrap();
    dex[at..][..6].copy_from_slice(b"\xfc\0\0\0\0\0");
    dex[4..7].copy_from_slice(b"038");
    frontend_dex::edit::seal(&mut dex);
    let sandbox = Sandbox::new();
    sandbox.write("app.dex", dex);
    assert_contains(
        &sandbox.run("compare app.dex"),
        &["4.4 lacks", "void Sample.lambda(): invoke-custom at 0x0000"],
    );
    assert_eq!(sandbox.json("compare app.dex")["columns"][0]["methods_with_code"], 2);
}

#[test]
fn a_file_of_another_input_is_refused() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.write_image("boot");
    sandbox.fail("compare app.dex --against boot.oat", "boot.oat: it was not made from this input");
    sandbox.fail("compare app.dex --against app.dex", "not an OAT file");
    sandbox.fail("compare app.dex --method absent", "no method's name contains");
}

#[test]
fn a_given_file_may_hold_more_dex_files_than_the_input() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.write_image("boot");
    sandbox.write("other.dex", std::fs::read("tests/programs/article/classes.dex").unwrap());
    sandbox.run(
        "dex2oat --dex-file=other.dex --dex-file=app.dex --oat-file=both.oat --boot-image=boot.art",
    );
    let report = sandbox.json("compare app.dex --against both.oat");
    for method in list(&report["methods"]) {
        assert_eq!(method["code_bytes"][0], method["code_bytes"][2], "{method}");
    }
    assert_eq!(report["columns"][2]["methods_with_code"], 2);
    assert_contains(&report["notes"].to_string(), &["1 of its 2 dex files"]);
}

#[test]
fn with_a_pattern_every_total_is_for_the_chosen_methods() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.run("compile app.dex -o app.oat");
    let report = sandbox.json("compare app.dex --against app.oat --llvm --method Sample.get");
    assert_eq!(report["bytecode_bytes"], 6);
    for column in list(&report["columns"]) {
        assert_eq!(column["compiled_bytecode_bytes"], 6, "{column}");
        assert_eq!(column["methods_with_code"], 1, "{column}");
    }
    // The getter calls no thunk, so none is charged to us or to LLVM.
    assert_eq!([0, 3].map(|column| &report["columns"][column]["code_bytes"]), [8, 8]);
}

#[test]
fn text_from_the_input_stays_text() {
    let sandbox = Sandbox::with_hostile_dex();
    assert_harmless(&sandbox.run("compare app.dex --method text"));
    assert_harmless(&sandbox.run("compare app.dex --method text --json"));
}

#[test]
fn llvm_takes_every_operation() {
    for (program, backend) in [
        ("sem-bytecode", "thumb2"),
        ("sem-bytecode", "x86"),
        ("sem-sync", "thumb2"),
        ("sem-exceptions", "x86"),
    ] {
        let report = Sandbox::with_program(program)
            .json(&format!("compare app.dex --llvm --backend {backend}"));
        let [ours, _, llvm] = list(&report["columns"]) else { panic!("{report}") };
        assert_eq!(ours["methods_with_code"], llvm["methods_with_code"]);
        assert_contains(&report["notes"].to_string(), &["no GC maps"]);
        let subject = &report["columns"][usize::from(backend == "x86")];
        let [thunks, outlined] =
            ["thunk_bytes", "outlined_bytes"].map(|it| subject[it].as_u64().unwrap());
        assert_eq!(llvm["thunk_bytes"], thunks - outlined);
        assert!(outlined > 0 || program != "sem-bytecode", "{subject}");
    }
}

#[test]
fn llvm_is_listed_beside_us_or_missed_clearly() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    let method = &sandbox.json("compare app.dex --llvm --method Sample.get")["methods"][0];
    assert_eq!(method["code"][2][0]["text"], "ldr     r0, [r1, #8]");
    let dex_pcs = Vec::from_iter(list(&method["code"][2]).iter().map(|line| &line["dex_pc"]));
    assert_eq!(dex_pcs, [0, 2]);
    sandbox.fail("compare app.dex --llvm=nowhere", "LLVM's `nowhere/llc` cannot be run");
}
