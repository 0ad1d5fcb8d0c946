//! Inputs at the format's limits. Work that grows too fast exhausts a budget, and fails these.

use std::fmt::Write;

use oatmill_frontend_dex::link::LinkError;
use oatmill_frontend_dex::verify::{Kind, Verifier};

use crate::support::*;

fn repeat(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn every_register_may_be_written_in_a_block_of_its_own() {
    let mut source =
        String::from(".class LA;\n.method static m(I)V\n.registers 65535\nmove/16 v0, p0\n");
    source += &repeat(65533, |i| format!("move/16 v{}, v0\n", i + 1));
    source += ":loop\n";
    for reg in 2..65534 {
        let (start, end) = (format!(":s{reg}"), format!(":e{reg}"));
        write!(source, "{start}\nnew-instance v1, LA;\nmove-object/16 v{reg}, v1\n").unwrap();
        writeln!(source, "invoke-direct {{v1}}, Ljava/lang/Object;-><init>()V\n{end}\nif-eqz v0, :n{reg}\n:n{reg}").unwrap();
        if reg % 4 == 0 {
            writeln!(source, ".catchall {{{start} .. {end}}} :out").unwrap();
        }
    }
    source += "if-eqz v0, :done\ngoto/32 :loop\n:done\nreturn-void\n:out\nreturn-void\n.end method";
    let dex = assemble(&source);
    let (world, mut verifier) = (world(&dex), Verifier::new());
    verifier.verify(&world, method(&world, "A", "m"));
    let analysis = verifier.analysis().unwrap();
    let [.., done, out] = analysis.blocks() else { panic!() };
    assert!((1..65534).all(|reg| analysis.kind(done, reg) == Kind::Reference));
    assert_eq!(
        [0, 40000, 65534].map(|reg| analysis.kind(out, reg)),
        [Kind::Int, Kind::Dead, Kind::Int]
    );
}

#[test]
fn types_that_settle_too_slowly_are_left_to_the_device() {
    // Each turn of the loop carries the int one register further.
    let source = format!(
        ".class LA;\n.method static m(I)V\n.registers 20002\nconst/4 v0, 0\n{}:loop\n{}
         move/16 v20000, p0\ngoto/32 :loop\n.end method",
        repeat(20000, |i| format!("move/16 v{}, v0\n", i + 1)),
        repeat(20000, |i| format!("move/16 v{i}, v{}\n", i + 1)),
    );
    let dex = assemble(&source);
    let (world, mut verifier) = (world(&dex), Verifier::new());
    verifier.verify(&world, method(&world, "A", "m"));
    assert!(verifier.analysis().err().unwrap().message.contains("too long to settle"));
}

#[test]
fn a_class_may_fill_the_method_table() {
    let methods = repeat(32760, |i| format!(".method public native m{i}()V\n.end method\n"));
    let dex = assemble(&format!(".class LA;\n{methods}.class LB;\n.super LA;\n{methods}"));
    let world = world(&dex);
    let b = class(&world, "B");
    assert_eq!(b.vtable().filter(|id| id.class == b.id).count(), 32760);
    assert_eq!(b.vtable().len(), class(&world, "A").vtable().len());
}

#[test]
fn inheritance_has_limits() {
    let chain = |depth| {
        let classes = repeat(depth, |i| format!(".class LC{i};\n.super LC{};\n", i + 1));
        assemble(&format!("{classes}.class LC{depth};"))
    };
    for (depth, error) in [(999, None), (20000, Some(LinkError::TooLarge))] {
        let dex = chain(depth);
        let world = world(&dex);
        assert_eq!((world.link_current(), class(&world, "C0").error), (Ok(()), error));
    }
}
