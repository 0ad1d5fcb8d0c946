//! Small programs that were once miscompiled.

use frontend_dex::dex::DexFile;
use simulator::differential::Build;

/// Runs `body` twice in a loop, where calls are inlined, and prints the int that it leaves in v0.
#[track_caller]
fn assert_prints(classes: &str, body: &str, expected: &str) {
    let source = format!(
        "{classes}
         .class public LMain;
         .method public static main([Ljava/lang/String;)V
             .registers 9
             const/4 v7, 2
             :again
             {body}
             sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
             invoke-virtual {{v1, v0}}, Ljava/io/PrintStream;->println(I)V
             add-int/lit8 v7, v7, -1
             if-nez v7, :again
             return-void
         .end method"
    );
    let dex = dex_builder::assemble(&source).unwrap();
    for build in crate::ISAS.map(|isa| Build { collect: true, ..Build::new(isa) }) {
        if let Err(failure) = build.check(&DexFile::parse(&dex).unwrap(), expected) {
            panic!("{build}: {failure}");
        }
    }
}

/// It has no initialiser, yet initialising it does something.
const PRESET: &str = "
.class LPreset;
.field static value:I = 5
.method constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method
.method static exchange(I)I
    .registers 2
    sget v0, LPreset;->value:I
    sput p0, LPreset;->value:I
    return v0
.end method
.method final get()I
    .registers 1
    sget p0, LPreset;->value:I
    return p0
.end method";

#[test]
fn an_inlined_call_sees_static_values() {
    assert_prints(PRESET, "invoke-static {v7}, LPreset;->exchange(I)I \n move-result v0", "5\n2\n");
}

#[test]
fn a_removed_allocation_still_stores_static_values() {
    let body = "new-instance v0, LPreset;
                invoke-direct {v0}, LPreset;-><init>()V
                invoke-virtual {v0}, LPreset;->get()I
                move-result v0";
    assert_prints(PRESET, body, "5\n5\n");
}
