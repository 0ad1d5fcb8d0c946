//! `oatmill compile`

use crate::support::{SAMPLE, Sandbox, assert_contains, messages};

/// Keeping an ignored argument alive costs nothing, so cost alone does not bound an inlined body.
#[test]
fn bodies_that_multiply_when_inlined_still_compile() {
    let parameters = "Ljava/lang/Object;".repeat(250);
    let call =
        |name: &str| format!("invoke-static/range {{v0 .. v249}}, LWide;->{name}({parameters})V\n");
    let method = |name: &str, body: String| {
        format!(".method static {name}({parameters})V\n.registers 250\n{body}\n.end method\n")
    };
    let source = [
        ".class public LWide;\n".to_owned(),
        method("ignore", "return-void".into()),
        method("inner", call("ignore").repeat(20) + "return-void"),
        method("outer", call("inner").repeat(20) + "return-void"),
        method("spin", format!(":again\n{}goto :again", call("outer"))),
    ];
    let text = Sandbox::with_dex(&source.concat()).run("compile app.dex -o app.oat");
    assert_contains(&text, &["app.oat: 4 methods"]);
}

#[test]
fn the_log_gives_the_compilers_decisions() {
    let sandbox = Sandbox::with_dex(&format!("{SAMPLE}\n.class LOrphan;\n.super LGone;"));
    let log = |level| messages(sandbox.command("compile -j1 app.dex").env("OATMILL_LOG", level));
    let (debug, trace) = (log("debug"), log("trace"));
    for decision in [
        "threads: 1",
        "Sample.<clinit>() gets no code: a class initialiser",
        "Orphan does not link: its parent Gone is missing",
    ] {
        assert_contains(&debug, &[decision]);
    }
    assert!(!debug.contains("Sample.get()") && !log("warn").contains("Orphan"));
    assert_contains(&trace, &["int Sample.get() is compiled"]);
}

/// Threads remember templates and register allocations, and take classes in no fixed order.
#[test]
fn the_output_is_the_same_for_any_number_of_threads() {
    let program = dex_builder::random::program(3).source;
    let sandbox = Sandbox::with_dex(dex_builder::random::split(&program).0);
    for mode in ["--no-debuggable", "--debuggable --all-hot"] {
        let [one, others @ ..] = [1, 2, 7].map(|threads| {
            sandbox.run(&format!("compile app.dex -o app.oat {mode} -j{threads}"));
            sandbox.read("app.oat")
        });
        assert!(others.iter().all(|other| *other == one), "{mode}");
    }
}

#[test]
fn a_small_file_has_the_allocator_only_if_it_may_allocate_repeatedly() {
    let allocate = "new-array v0, v1, [I";
    let call = |name| format!("invoke-static {{v1}}, LSmall;->{name}(I)V");
    let repeat = |body: &str| format!(":again\n{body}\nif-nez v1, :again");
    let has_allocator = |body: &str| {
        let methods = [("run", body), ("allocate", allocate), ("idle", "")].map(|(name, body)| {
            format!(".method static {name}(I)V\n.registers 2\n{body}\nreturn-void\n.end method\n")
        });
        let sandbox = Sandbox::with_dex(&format!(".class public LSmall;\n{}", methods.concat()));
        sandbox.run("compile app.dex -o default.oat");
        sandbox.run("compile app.dex -o without.oat --no-fast-allocation");
        sandbox.read("default.oat").len() > sandbox.read("without.oat").len() + 4096
    };
    for body in [allocate.to_owned(), call("allocate"), repeat(&call("idle"))] {
        assert!(!has_allocator(&body), "{body}");
    }
    let recursion = format!("{allocate}\n{}", call("run"));
    let large = format!("{allocate}\n").repeat(1024);
    for body in
        [repeat(allocate), repeat(&call("allocate")), repeat(&call("unknown")), recursion, large]
    {
        assert!(has_allocator(&body), "{body}");
    }
}
