//! What a debugger, a trace, a patch and another thread see of optimised code.

use frontend_dex::dex::DexFile;
use simulator::differential::Build;
use simulator::{Check, Options, Tool};

use crate::ISAS;
use crate::programs::programs;

/// A program whose `main` prints what the static method `callee` returns for 3.
fn calling(callee: &str, classes: &str) -> Vec<u8> {
    let main = format!(
        ".class public LMain;
         .method public static main([Ljava/lang/String;)V
             .registers 3
             const/4 v0, 3
             invoke-static {{v0}}, {callee}(I)I
             move-result v0
             sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
             invoke-virtual {{v1, v0}}, Ljava/io/PrintStream;->println(I)V
             return-void
         .end method"
    );
    dex_builder::assemble(&format!("{classes}\n{main}")).unwrap()
}

#[track_caller]
fn assert_prints(dex: &[u8], patch: Option<&[u8]>, tool: Option<Tool>, expected: &str) {
    for build in ISAS.map(|isa| Build { all_hot: true, tool, ..Build::new(isa) }) {
        let file = build.compile(&DexFile::parse(dex).unwrap()).unwrap();
        if let Err(failure) = build.check_patched(&file, patch.map(Vec::from), expected) {
            panic!("{build}: {failure}");
        }
    }
}

#[test]
fn only_debuggable_frames_survive_a_debugger() {
    let program = &programs("sem-pressure")[0];
    let dex = DexFile::parse(&program.dex).unwrap();
    let attached = Options { tool: Some(Tool::Debugger), ..Options::default() };
    for isa in ISAS {
        let run = |debuggable| {
            let file = Build { debuggable, ..Build::new(isa) }.compile(&dex).unwrap();
            simulator::run_oat(&file, &attached)
        };
        let outcome = run(true).unwrap();
        assert_eq!(outcome.output, program.expected);
        assert!(outcome.rebuildings > 0, "no frame went to the interpreter");

        let Err(fault) = run(false) else { panic!("ordinary frames passed for debuggable ones") };
        assert_eq!(fault.check, Check::Debugger, "{fault}");
    }
}

#[test]
fn a_trace_follows_a_throw_through_recursion() {
    let classes = "
        .class LRecursive;
        .method static descend(I)I
            .registers 3
            div-int v0, p0, p0
            sub-int v0, p0, v0
            :try
            invoke-static {v0}, LRecursive;->descend(I)I
            move-result v0
            :end
            add-int/lit8 v0, v0, 10
            return v0
            :caught
            return p0
            .catchall {:try .. :end} :caught
        .end method";
    assert_prints(&calling("LRecursive;->descend", classes), None, Some(Tool::Trace), "21\n");
}

#[test]
fn a_patch_replaces_a_method_that_was_inlined() {
    let adding = |addend: i32| {
        format!(
            ".class public LLibrary;
             .method public static add(I)I
                 .registers 1
                 add-int/lit8 p0, p0, {addend}
                 return p0
             .end method"
        )
    };
    // The first call resolves the method, and the later ones may take the inlined path.
    let client = "
        .class LClient;
        .method static repeat(I)I
            .registers 2
            const/4 v0, 0
            :again
            invoke-static {v0}, LLibrary;->add(I)I
            move-result v0
            add-int/lit8 p0, p0, -1
            if-nez p0, :again
            return v0
        .end method";
    let dex = calling("LClient;->repeat", &(adding(1) + client));
    assert_prints(&dex, None, None, "3\n");
    assert_prints(&dex, Some(&dex_builder::assemble(&adding(100)).unwrap()), None, "300\n");
}

/// The initialiser has called the method already, so the dex cache holds it.
#[test]
fn another_thread_waits_for_an_initialiser() {
    let classes = "
        .class public LThreads;
        .method public static native runOnAnotherThread(Ljava/lang/Runnable;)V
        .end method
        .class LOther;
        .implements Ljava/lang/Runnable;
        .field static seen:I
        .method constructor <init>()V
            .registers 1
            invoke-direct {p0}, Ljava/lang/Object;-><init>()V
            return-void
        .end method
        .method public run()V
            .registers 2
            :try
            invoke-static {}, LSlow;->five()I
            move-result v0
            :end
            goto :done
            :would_wait
            const/4 v0, -1
            :done
            sput v0, LOther;->seen:I
            return-void
            .catch Ljava/lang/InternalError; {:try .. :end} :would_wait
        .end method
        .class LSlow;
        .method static constructor <clinit>()V
            .registers 1
            new-instance v0, LOther;
            invoke-direct {v0}, LOther;-><init>()V
            invoke-virtual {v0}, LOther;->run()V
            invoke-static {v0}, LThreads;->runOnAnotherThread(Ljava/lang/Runnable;)V
            return-void
        .end method
        .method static five()I
            .registers 1
            const/4 v0, 5
            return v0
        .end method
        .method static seen(I)I
            .registers 1
            sget p0, LOther;->seen:I
            return p0
        .end method";
    assert_prints(&calling("LSlow;->seen", classes), None, None, "-1\n");
}
