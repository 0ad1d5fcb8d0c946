//! `oatmill compile`

use crate::support::{Sandbox, assert_contains};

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
