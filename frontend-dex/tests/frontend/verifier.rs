use art_abi::ClassStatus;
use oatmill_frontend_dex::dex::{Insn, NumType};
use oatmill_frontend_dex::verify::{Analysis, Block, ClassVerdicts, Fact, Kind, Verdict, Verifier};

use crate::support::*;

fn argument_words(method: &str) -> usize {
    let mut parameters = &method[method.find('(').unwrap() + 1..method.find(')').unwrap()];
    let mut words = usize::from(!method.contains("static"));
    while !parameters.is_empty() {
        words += 1 + usize::from(parameters.starts_with(['J', 'D']));
        let element = parameters.trim_start_matches('[');
        let end = if element.starts_with('L') { element.find(';').unwrap() } else { 0 };
        parameters = &element[end + 1..];
    }
    words
}

fn define(class: &str, method: &str, body: &str) -> String {
    let registers = 4 + argument_words(method);
    format!(".class {class}\n.method {method}\n.registers {registers}\n{body}\n.end method\n")
}

#[test]
fn each_case_gets_its_verdict() {
    let (shared, cases) = include_str!("cases.smali").split_once("\n== ").unwrap();
    let (mut source, mut headings) = (format!("{shared}\n"), Vec::new());
    for (number, case) in cases.split("\n== ").enumerate() {
        let (heading, body) = case.split_once('\n').unwrap();
        let heading: Vec<_> = heading.split(" | ").collect();
        source += &define("LThis;", heading[0], body).replace("LThis;", &format!("LCase{number};"));
        headings.push(heading);
    }
    let dex = assemble(&source);
    let (world, mut verifier) = (world(&dex), Verifier::explaining());
    for (number, heading) in headings.iter().enumerate() {
        let verdict = verifier.verify(&world, &class(&world, &format!("Case{number}")).methods[0]);
        let verdict = match (verdict, verifier.analysis()) {
            (Verdict::Soft, Err(_)) => "Untyped".into(),
            _ => format!("{verdict:?}"),
        };
        let message = verifier.failures().last().map_or("", |failure| &failure.message);
        assert_eq!(verdict, heading[1], "{heading:?}: {message}");
        assert!(message.contains(heading.get(2).unwrap_or(&"")), "{heading:?}: {message}");
    }
}

fn analyse(method: &str, body: &str, check: impl FnOnce(&Analysis)) {
    let dex = assemble(&define("LA;", method, body));
    let (world, mut verifier) = (world(&dex), Verifier::new());
    assert_eq!(verifier.verify(&world, &class(&world, "A").methods[0]), Verdict::Verified);
    check(verifier.analysis().unwrap());
}

fn kinds<const N: usize>(analysis: &Analysis, block: &Block) -> [Kind; N] {
    std::array::from_fn(|reg| analysis.kind(block, reg as u16))
}

#[test]
fn a_loop_header_has_the_kinds_of_all_its_edges() {
    let body = "const-wide/16 v0, 0\n const/4 v2, 0\n const/4 v3, 0
        :loop
        if-eqz p0, :end
        int-to-double v0, p0\n const/4 v2, 5\n move-object v3, p1
        goto :loop
        :end
        return-void
        return-void";
    analyse("static m(ILA;)V", body, |analysis| {
        use Kind::*;
        let [_, header, _, _, dead] = analysis.blocks() else { panic!("{:?}", analysis.blocks()) };
        assert_eq!(kinds(analysis, header), [Double, Dead, Const, Reference, Int, Reference]);
        assert_eq!(analysis.successors(header), [3, 2]);
        assert!(!dead.is_reachable());
    });
}

#[test]
fn array_accesses_say_what_they_move() {
    let body =
        "const/4 v0, 0\n aget v1, p0, v0\n aget-wide v2, p1, v0\n aget v1, v0, v0\n return-void";
    analyse("static m([F[J)V", body, |analysis| {
        let (float, long) = (Fact::Element(NumType::Float), Fact::Element(NumType::Long));
        assert_eq!(analysis.facts()[1..4], [float, long, Fact::NullArray]);
    });
}

#[test]
fn an_interface_type_is_no_fact() {
    let body = "check-cast p0, LA;\n check-cast p0, LA;\n return-void";
    analyse("static m(Ljava/lang/Runnable;)V", body, |analysis| {
        assert!(matches!(analysis.facts(), [Fact::None, Fact::Class(_), _]));
    });
}

#[test]
fn a_handler_of_monitor_exit_is_typed_though_the_device_ignores_it() {
    let body = "monitor-enter p0\n const/4 v1, 1
        :start
        monitor-exit p0
        :end
        return-void
        :handler
        move-exception v0\n monitor-exit p0\n throw v0
        .catchall {:start .. :end} :handler";
    analyse("static m(LA;)V", body, |analysis| {
        let [catch] = analysis.catches(&analysis.blocks()[1]) else { panic!() };
        let handler = &analysis.blocks()[catch.block as usize];
        assert_eq!(analysis.insns()[handler.insns().start], Insn::MoveException { dst: 0 });
        assert_eq!(kinds(analysis, handler), [Kind::Dead, Kind::Const]);
    });
}

#[test]
fn the_result_of_instance_of_stays_an_int() {
    let body =
        "move-object v0, p0\n instance-of p0, v0, LA;\n if-eqz p0, :end\n nop\n:end\n return-void";
    analyse("static m(Ljava/lang/Object;)V", body, |analysis| {
        assert_eq!(analysis.kind(&analysis.blocks()[1], 4), Kind::Int);
    });
}

#[test]
fn statuses_follow_superclasses() {
    let source = [
        define("LGood;", "static m()V", "return-void"),
        define("LBad;", "static m()I", "return-void"),
        define("LDoubtful;", "static m(LGone;)V", "throw p0"),
        define("LBadOrphan;\n.super LGone;", "static m()I", "return-void"),
        define("Ljava/lang/String;", "static m()I", "return-void"),
        ".class LOfBad;\n.super LBad;\n.class LOfDoubtful;\n.super LDoubtful;
         .class LOrphan;\n.super LGone;\n.class LOfError;\n.super Ljava/lang/Error;"
            .into(),
    ];
    let dex = assemble(&source.concat());
    let world = world(&dex);
    use ClassStatus::*;
    let boot_status = |dex, def| match world.name(world.definition(dex, def)) {
        b"Ljava/lang/Error;" => RetryVerificationAtRuntime,
        _ => Initialized,
    };
    let verdicts = ClassVerdicts::new(&world, &boot_status);
    for (name, expected) in [
        ("Good", Verified),
        ("Bad", Error),
        ("OfBad", Error),
        ("Doubtful", RetryVerificationAtRuntime),
        ("OfDoubtful", RetryVerificationAtRuntime),
        ("OfError", RetryVerificationAtRuntime),
        ("Orphan", NotReady),
        ("BadOrphan", Error),
        ("java.lang.String", NotReady),
    ] {
        assert_eq!(verdicts.status(class(&world, name), &mut Verifier::new()), expected, "{name}");
    }
}
