use oatmill_ir::{Function, Module, Pass};

const EVERYTHING: &str = "\
function method7(a1: ref, a2: i64, a4: f32) receiver ins(6) registers(9) hot checks_stack polls_on_entry {
    table0 = 1 0 1
    blob0 = 00ff10
block0:
    v9 = try block4, block2(a2) @3
block4:
    v3: i32 = invoke(virtual, 3, method1) a1, null, ref(0x60001000), a4, a4:i32 @3 in v9
    call(thunk(resolve(ResolveString))) -7, -9223372036854775808L
    store(field(class2), w64, -8) -0.0d, a1
    call(own) 1.5f, 1e-7f, f32(0xffc00001), f64(0xfff0000000000000), 1e300d
    switch(table0) v3, block1(v3, 0), block1(1, 2) @70000
block1(v0: i32, v1: i32):
    branch(ult) v0, v1, block3, block1(v1, v0)
block3:
    return in v9
block2(v5: i64) cold:
    v6: ref = catch @9
    throw v6
    unreachable
}
";

#[test]
fn printing_undoes_parsing() {
    assert_eq!(EVERYTHING.parse::<Function>().unwrap().to_string(), EVERYTHING);
}

#[test]
fn every_prefix_is_refused_without_a_panic() {
    for end in 0..EVERYTHING.len() - 1 {
        assert!(EVERYTHING[..end].parse::<Function>().is_err());
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let body = |line: &str| format!("function() {{\nblock0:\n{line}\n}}");
    let callee = "class0:\nmethod0: class0\nfunction method0(a1: i32) {\nblock0:\nreturn a1\n}\n";
    let calling = |line| format!("{callee}{}", body(&format!("{line}\nreturn")));
    let mismatch = "the function at line 7: a call does not match the types of method0";
    let operands = "an operand such as `v1`, `a1`, `5`, `5L`, `1.5f`, `1.5d` or `null`";
    for (text, message) in [
        (body("return v1"), "line 3: v1 is not defined"),
        (body("return a1"), "line 3: a1 is not defined"),
        (body("jump block1"), "line 3: block1 is not defined"),
        (body("block0:"), "line 3: block0 is already defined"),
        (body("table1 = 0"), "line 3: table0 is not defined"),
        (body("blob0 = 123"), "line 3: expected bytes in hex, found \"123\""),
        (body("v4000000000 = try"), "line 3: the number of v4000000000 is too large"),
        (body("block4000000000:"), "line 3: the number of block4000000000 is too large"),
        (body("return 4294967296"), &format!("line 3: expected {operands}, found \"4294967296\"")),
        (body("mul_wide(\x1b[2J"), "line 3: expected `true` or `false`, found \"\\u{1b}[2J\""),
        (body("v0: ref = new(resolved(class1))\nreturn"), "line 1: class1 is not defined"),
        (body("invoke(static, 0, method1)\nreturn"), "line 1: method1 is not defined"),
        ("class0: parent(class0)".into(), "line 1: class0 is not defined"),
        ("function() {".into(), "line 1: expected `}`, found \"the end of the text\""),
        (calling("v0: i32 = invoke(static, 0, method0) 1L"), mismatch),
        (calling("v0: i32 = invoke(static, 0, method0) 1.0f"), mismatch),
        (calling("v0: f32 = invoke(static, 0, method0) 1"), mismatch),
    ] {
        assert_eq!(text.parse::<Module>().err().expect(&text).to_string(), message);
    }
}

#[test]
fn passes_parse_by_name() {
    for &pass in Pass::ALL {
        assert_eq!(pass.to_string().parse(), Ok(pass));
    }
    assert!("fold ".parse::<Pass>().unwrap_err().to_string().contains("unroll, gvn, fold"));
}
