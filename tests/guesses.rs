//! What the compiler guesses of a dex file without a profile: its hot methods, and its receivers.

use std::process::Command;

/// An interface, and a class with a method of the same name that has nothing to do with it.
const CLASSES: &str = "
.class public interface abstract LShape;
.method public abstract area()I
.end method
.class public LField;
.method public area()I
    .registers 2
    const/4 v0, 1
    return v0
.end method
";

fn shape(name: &str, area: i32) -> String {
    format!(
        ".class public L{name};
         .implements LShape;
         .method public constructor <init>()V
             .registers 1
             invoke-direct {{p0}}, Ljava/lang/Object;-><init>()V
             return-void
         .end method
         .method public area()I
             .registers 2
             const/16 v0, {area}
             return v0
         .end method
        "
    )
}

/// A method's IR after inlining, in a file that makes a `Square` in so many places.
fn inlined(method: &str, squares: usize) -> String {
    let make =
        |name| format!("new-instance v0, L{name};\ninvoke-direct {{v0}}, L{name};-><init>()V\n");
    let main = format!(
        ".class public LMain;
         .method static make()V
             .registers 1
             {}{}{}return-void
         .end method
         .method static find(LShape;)I
             .registers 2
             :again
             invoke-interface {{p0}}, LShape;->area()I
             move-result v0
             if-eqz v0, :again
             return v0
         .end method
        ",
        make("Square").repeat(squares),
        make("Circle"),
        make("Line"),
    );
    let source = [CLASSES, &shape("Square", 1234), &shape("Circle", 3), &shape("Line", 0), &main];
    let file = tempfile::NamedTempFile::with_suffix(".dex").unwrap();
    std::fs::write(&file, dex_builder::assemble(&source.concat()).unwrap()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_oatmill"));
    let output = command
        .arg("ir")
        .arg(file.path())
        .args(["--after=inline", "--method", method])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_call_in_a_loop_heats_only_the_methods_that_it_can_reach() {
    assert!(inlined("Circle.area", 1).contains(" hot {"));
    assert!(!inlined("Field.area", 1).contains(" hot {"));
}

#[test]
fn the_class_that_is_made_far_more_often_is_the_likely_one() {
    assert!(inlined("Main.find", 4).contains("1234"));
    assert!(!inlined("Main.find", 3).contains("1234"));
}
