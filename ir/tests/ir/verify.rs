use art_abi::Isa;
use oatmill_ir::{Block, Function, Machine, Problem, Stage, Type, Value, verify};

const LOWERED: Stage = Stage::Lowered(Machine {
    isa: Isa::Thumb2,
    divides: false,
    yields_remainder: false,
    converts_longs: false,
    steps_pointers: false,
    handles_faults: false,
    stack_margin: 0,
    text_classes: None,
});

/// Parses a body whose lines end in semicolons.
fn function(body: &str) -> Function {
    let lines = body.replace(';', "\n");
    format!("function(a1: i32, a2: ref, a3: i64) {{\nblock0:\n{lines}\n}}").parse().unwrap()
}

fn problem(body: &str, stage: Stage) -> Option<Problem> {
    verify(&function(body), stage).err().map(|error| error.problem)
}

#[test]
fn each_rule_can_fail() {
    use Problem::*;
    let (v, block) = (Value::from_u32, Block::from_u32);
    let handler = "block2:; v1: ref = catch; return";
    let types = |operands: &[Type], result| Types { operands: operands.into(), result };
    for (body, expected) in [
        ("jump block0", Entry),
        ("v0: i32 = neg a1", Terminator),
        ("return; return", Terminator),
        ("branch(eq) a1, 0, block1; block1:; return", EdgeCount),
        ("jump block1; block1:", EmptyBlock(block(1))),
        ("jump block1(a2); block1(v0: i32):; return", EdgeArguments(block(1))),
        ("jump block1; block1(v0: i32):; return", EdgeArguments(block(1))),
        ("v0: i32 = param; return", Misplaced(v(0))),
        ("v0: i32 = const(1); return", Misplaced(v(0))),
        ("v0: ref = catch; return", Misplaced(v(0))),
        ("v0: i32 = neg v0; return", NotDominated(v(0))),
        (
            "branch(eq) a1, 0, block1, block2; block1:; v0: i32 = neg a1; jump block2; \
             block2:; return v0",
            NotDominated(v(0)),
        ),
        ("return a5:i32", Argument(5)),
        ("return a0:i32", Argument(0)),
        ("v0: i64 = neg a3; return a4:i32", Argument(4)),
        ("v0: i32 = add a1, a3; return", types(&[Type::I32, Type::I64], Type::I32)),
        ("v0: i64 = load(fixed, w32, 8) a2; return", types(&[Type::Ref], Type::I64)),
        ("v0: i32 = load(raw, w32, 8) a1; return", types(&[Type::I32], Type::I32)),
        ("invoke(virtual, 0, method0); return", types(&[], Type::Void)),
        ("v0: i32 = extend(7) a1; return", Immediate),
        ("fill_array(blob0) a2; return", Immediate),
        ("table0 = 1; switch(table0) a1, block1; block1:; return", Immediate),
        ("lock(4) a2; return", Immediate),
        ("v0: f64 = load(raw, w64, 6) a2; return", Immediate),
        (
            "branch(eq) a1, 0, block1, block2; block1:; return; block2:; return 1",
            ReturnType(Type::I32),
        ),
        (&format!("jump block2; {handler}"), Catch),
        ("v0 = try block1, block1; block1:; return", Catch),
        (
            &format!("check(null) a2 in v0; v0 = try block1, block2; block1:; return; {handler}"),
            Handlers,
        ),
        (&format!("v0 = try block1, block2; block1:; return in v0; {handler}"), Handlers),
        ("throw a2; return", AfterThrow),
        ("mark_card a2; return", Stage("before lowering")),
        ("bail(false)", Stage("outside the inliner")),
    ] {
        assert_eq!(problem(body, self::Stage::Java), Some(expected), "{body}");
    }
}

#[test]
fn backends_get_only_what_they_know() {
    for body in [
        "v0: ref = string(1); return",
        "v0: i64 = and a3, a3; return",
        "v0: i32 = div a1, a1; return",
        "v0: f32 = convert a3; return",
        "check(zero) a3; return",
        "branch(eq) a1, 0, block1, block1; block1:; return",
    ] {
        assert_eq!(problem(body, Stage::Java), None, "{body}");
        assert!(problem(body, LOWERED).is_some(), "{body}");
    }
    assert_eq!(problem("v0: i32 = load(raw, w32, 8) a1; mark_card a2; return", LOWERED), None);
}

#[test]
fn a_replaced_value_may_not_stay() {
    let mut func = function("v0: i32 = neg a1; v1: i32 = neg a1; return v1");
    func.replace(Value::from_u32(1), Value::from_u32(0));
    let error = verify(&func, Stage::Java).unwrap_err();
    assert_eq!(error.to_string(), "block0: v1 has been replaced");
}

#[test]
fn an_access_must_depend_on_the_test_that_makes_it_safe() {
    let problem = |body: &str| {
        let text = format!("class0:\nfunction(a1: ref) {{\nblock0:\n{body}\nreturn v1\n}}");
        match text.parse::<oatmill_ir::Module>() {
            Err(oatmill_ir::ModuleError::Invalid { error, .. }) => Some(error.problem),
            other => other.map(|_| None).unwrap(),
        }
    };
    let (cast, refine) =
        ("check_cast(resolved(class0)) a1", "v0: ref = refine(resolved(class0)) a1");
    let load = |base| format!("v1: i32 = load(field(class0), w32, 8) {base}");
    assert_eq!(problem(&format!("{cast}\n{refine}\n{}", load("v0"))), None);
    let unrefined = problem(&format!("{cast}\n{refine}\n{}", load("a1")));
    assert!(matches!(unrefined, Some(Problem::Unrefined(_))), "{unrefined:?}");
    let untested = problem(&format!("{refine}\n{cast}\n{}", load("v0")));
    assert!(matches!(untested, Some(Problem::Untested(_))), "{untested:?}");
}

#[test]
fn an_object_keeps_its_own_type_while_a_copy_is_cast_up_and_back() {
    let is_accepted = |attributes: &str, refine: &str| {
        let text = format!(
            "class0:\nfunction(a1: ref) {attributes} {{\nblock0:\n\
             check_cast(resolved(class0)) a1\n{refine}\n\
             v1: i32 = load(field(class0), w32, 8) a1\nreturn v1\n}}"
        );
        text.parse::<oatmill_ir::Module>().is_ok()
    };
    let refine = "v0: ref = refine(resolved(class0)) a1";
    assert!(is_accepted("upcasts", refine));
    assert!(!is_accepted("upcasts", ""));
    assert!(!is_accepted("", refine));
}

#[test]
fn an_array_keeps_its_own_type_after_a_cast_that_a_static_call_follows() {
    let text = "class0: shape(exact)\nclass1: component(class0)\nmethod0: class0\n\
                function(a1: ref) {\nblock0:\ncheck_cast(resolved(class1)) a1\n\
                v0: ref = refine(resolved(class1)) a1\ninvoke(static, 0, method0)\n\
                v1: i32 = length a1\nreturn v1\n}";
    text.parse::<oatmill_ir::Module>().unwrap();
}
