//! Methods whose cost could grow with the square of their length.

use crate::support::*;

fn repeat(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// What `compile` says of a method with `locals` registers from v5 on. It starts with an `int` in
/// v0 and an `int[]` in v1, and ends by adding up the locals.
fn compile(locals: u32, body: &str) -> String {
    let sum = repeat(locals, |i| format!("move/16 v2, v{}\nadd-int/2addr v0, v2", i + 5));
    let sandbox = Sandbox::with_dex(&format!(
        ".class LA;\n.method static m(I[I)I\n.registers {}
         move/from16 v0, p0\nmove-object/from16 v1, p1\n{body}\n{sum}\nreturn v0\n.end method",
        locals + 8
    ));
    sandbox.messages("compile app.dex -o app.oat")
}

fn load_locals(count: u32) -> String {
    repeat(count, |i| format!("aget v0, v1, v0\nmove/16 v{}, v0", i + 5))
}

const REFUSED: &str = "int A.m(int, int[]) is left to the interpreter";

#[test]
fn a_merge_costs_only_the_registers_that_change() {
    // With a parameter for each live register at each merge, this would be far past the limit.
    let copies = repeat(1000, |i| format!("move/16 v{0}, v0\nmove/16 v{0}, v0", i + 5));
    let branches = repeat(1000, |i| format!("if-eqz v0, :l{i}\naget v0, v1, v0\n:l{i}"));
    let messages = compile(1000, &(copies + &branches));
    assert!(!messages.contains(REFUSED), "{messages}");
}

#[test]
fn many_registers_that_differ_on_many_edges_are_refused() {
    let start = repeat(1000, |i| format!("move/16 v{}, v0", i + 5));
    let exits = repeat(1000, |i| format!("aget v0, v1, v0\nmove/16 v{}, v0\nif-eqz v0, :x", i + 5));
    assert_contains(&compile(1000, &(start + &exits + ":x")), &[REFUSED, "registers in use"]);
}

#[test]
fn many_values_that_live_through_many_blocks_are_refused() {
    let branches = repeat(1000, |i| format!("if-eqz v0, :l{i}\naget v0, v1, v0\n:l{i}"));
    assert_contains(
        &compile(1000, &(load_locals(1000) + &branches)),
        &[REFUSED, "are live across"],
    );
}

#[test]
fn many_values_in_straight_code_compile() {
    let messages = compile(3000, &load_locals(3000));
    assert!(!messages.contains(REFUSED), "{messages}");
}

#[test]
fn a_gc_map_far_larger_than_its_code_is_refused() {
    let calls = repeat(10, |_| "invoke-static {}, LMissing;->f()V".into());
    let sandbox = Sandbox::with_dex(&format!(
        ".class LA;\n.method m()V\n.registers 65535\n{calls}return-void\n.end method"
    ));
    let messages = sandbox.messages("compile app.dex -o app.oat");
    assert_contains(&messages, &["void A.m() is left to the interpreter", "number of calls"]);
}
