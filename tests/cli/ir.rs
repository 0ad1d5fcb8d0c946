//! `ir`, on a terminal and as a page.

use serde_json::json;

use crate::browser::in_browser;
use crate::support::*;

/// A loop with an inlined getter, a check that stays, a call that stays and an object that escapes.
const COUNTER: &str = "
.class public final Lapp/Counter;
.field step:I
.method public constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method
.method private step()I
    .registers 2
    iget v0, p0, Lapp/Counter;->step:I
    return v0
.end method
.method static native show(Ljava/lang/Object;Ljava/lang/String;)V
.end method
.method public total([II)I
    .registers 7
    const/4 v0, 0
    const/4 v1, 0
    :loop
    if-ge v1, p2, :done
    aget v2, p1, v1
    invoke-direct {p0}, Lapp/Counter;->step()I
    move-result v3
    mul-int/2addr v2, v3
    add-int/2addr v0, v2
    add-int/lit8 v1, v1, 1
    goto :loop
    :done
    new-instance v1, Lapp/Counter;
    invoke-direct {v1}, Lapp/Counter;-><init>()V
    const-string v2, \"done\"
    invoke-static {v1, v2}, Lapp/Counter;->show(Ljava/lang/Object;Ljava/lang/String;)V
    return v0
.end method";

#[test]
fn comments_name_things_in_javas_words() {
    let sandbox = Sandbox::with_dex(COUNTER);
    let inlined = sandbox.run("ir app.dex --method total --after inline");
    assert_contains(&inlined, &["// after inline", "load(field", "// int app.Counter.step\n"]);
    assert_contains(&inlined, &["= new(", "// app.Counter\n", "= string(", "// \"done\"\n"]);
    let lowered = sandbox.run("ir app.dex --method total --after lower");
    let call = lowered.lines().find(|line| line.contains("// void app.Counter.show("));
    assert_contains(call.expect("the call keeps its name"), &["call("]);
}

#[test]
fn remarks_say_why_calls_checks_and_objects_remain() {
    let sandbox = Sandbox::with_dex(COUNTER);
    let remarks = sandbox.run("ir app.dex --method total --remarks");
    let parts = [
        "@4: a bounds check stays: nothing shows that v",
        "is below the length",
        "@6: int app.Counter.step() is inlined",
        "a new app.Counter, is allocated: it is passed to",
        "java.lang.String) is not inlined: ",
    ];
    assert_contains(&remarks, &parts);
    assert_contains(&remarks, &["@4: a null check stays: nothing shows that a2 (an argument)"]);
    assert!(!remarks.contains("block0"), "{remarks}");
    let unoptimised = sandbox.run("ir app.dex --method total --remarks -O0");
    assert_contains(&unoptimised, &["`checks` is switched off", "step() is not inlined: the pass"]);
}

#[test]
fn changed_prints_only_the_differences() {
    let sandbox = Sandbox::with_dex(COUNTER);
    let text = sandbox.run("ir app.dex --method total --changed --after inline");
    let removed = text.lines().find(|line| line.starts_with('-') && line.contains("step()"));
    assert_contains(removed.expect("the call goes"), &["invoke(direct"]);
    assert!(
        text.lines().any(|line| line.starts_with('+') && line.contains("load(field")),
        "{text}"
    );
    assert!(!text.contains("check(bounds)"), "{text}");
    let [all, changed] = ["", "--changed"]
        .map(|flag| sandbox.run(&format!("ir app.dex --method total {flag}")).lines().count());
    assert!(2 * changed < all, "{changed} of {all}");
}

#[test]
fn what_is_printed_from_a_dex_file_reads_back() {
    for program in ["article", "sem-bytecode", "sem-exceptions"] {
        let sandbox = Sandbox::with_program(program);
        for options in ["", "--after ssa --debuggable", "--after licm --all-hot"] {
            let printed = sandbox.run(&format!("ir app.dex {options}"));
            sandbox.write("app.ir", &printed);
            let again = sandbox.run("ir app.ir --after ssa");
            let functions = again.matches("\nfunction ").count();
            let first_step = if options.contains("licm") { "licm" } else { "ssa" };
            assert_eq!(functions, printed.matches(&format!("// after {first_step}\n")).count());
        }
    }
}

#[test]
fn with_its_callees_a_method_reads_back_to_the_same_code() {
    let sandbox = Sandbox::with_dex(COUNTER);
    for mode in ["", "--debuggable"] {
        sandbox.write("app.ir", sandbox.run(&format!("ir app.dex --after ssa {mode}")));
        // Safepoints' pcs move if the bytecode must gain registers, which text cannot.
        let code = |input| {
            let text = sandbox.run(&format!("ir {input} --after emit {mode}"));
            let lines = text.rsplit_once("// after emit").unwrap().1.lines();
            Vec::from_iter(lines.map(|line| line.split(';').next().unwrap().to_owned()))
        };
        assert_eq!(code("app.ir"), code("app.dex"));
    }
}

#[test]
fn the_dex_files_of_an_archive_read_back_apart() {
    let sandbox = Sandbox::new();
    let mut archive = zip::ZipWriter::new(std::fs::File::create(sandbox.path("app.apk")).unwrap());
    for (name, source) in [("classes.dex", COUNTER), ("classes2.dex", SAMPLE)] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, &dex_builder::assemble(source).unwrap()).unwrap();
    }
    archive.finish().unwrap();
    sandbox.write("app.ir", sandbox.run("ir app.apk"));
    assert_eq!(sandbox.run("ir app.ir --after ssa").matches("\nfunction ").count(), 6);
}

#[test]
fn text_that_is_no_module_is_refused_with_what_was_expected() {
    let sandbox = Sandbox::with_dex(COUNTER);
    let body = |line: &str| format!("function(a1: ref) {{\nblock0:\n    {line}\n    return\n}}\n");
    for (text, complaint) in [
        (String::new(), "no function"),
        (format!("// A comment\r{}", body("").replace('\n', "\r")), "carriage return"),
        (body("chek(null) a1"), "expected an operation, one of `const`, "),
        (body("check(nul) a1"), "line 3: expected one of `null`, `bounds`, "),
        (body("v0: i32 = load(fixed, w32 8) a1"), "line 3: expected `,`, found \"8) a1\""),
        (
            body("invoke_unresolved(static, 0) @3").replacen('{', "debuggable {", 1),
            "no `frame_state` comes before the call at @3",
        ),
        (
            format!("class1: no_index\n{}", body("v0: ref = new(resolved(class1))")),
            "needs a type index",
        ),
        ("class1: parnt(class0)".into(), "`parent`, `implements`"),
        (sandbox.run("ir app.dex --after lower"), "--after ssa"),
    ] {
        sandbox.write("bad.ir", text);
        sandbox.fail("ir bad.ir", complaint);
    }
}

#[test]
fn the_page_folds_marks_draws_and_follows_a_value() {
    let sandbox = Sandbox::with_dex(COUNTER);
    assert_eq!(sandbox.run("ir app.dex --method total --html page.html"), "");
    let steps = r##"
        await listed("total");
        const position = (name) => texts("#steps button").indexOf(name);
        const isFolded = (name) => all(".column")[position(name)].matches(".folded");
        const marked = (change, text) => lines(position("inline"), change).some((it) => it.textContent.includes(text));
        const frequencies = [...new Set(texts("#graph text").filter((text) => text.startsWith("×")))];
        line(position("ssa"), "= mul").querySelector("[data-word]").click();
        const lit = (name) => lines(position(name), ".lit:not(.near)").map((it) => it.textContent);
        const followed = ["bytecode", "lower", "emit"].map((name) => lit(name).some((text) => /mul|mla/.test(text)));
        const uses = lines(position("ssa"), ".near").map((it) => it.textContent.includes("= add"));
        const block = all("#graph .chosen").length;
        const link = location.hash.slice(1);
        all("#remarks button").find((it) => it.textContent.includes("bounds")).click();
        return {
            folded: ["inline", "unroll"].map(isFolded),
            marks: [marked(".removed", "Counter.step()"), marked(".added", "load(field")],
            frequencies: frequencies.length > 1,
            loops: all("#graph .edge.back").length,
            followed, uses, block,
            remark: mnemonics(lines(0, ".lit")),
            linked: link.includes("-v"),
            scrollsSideways: document.documentElement.scrollWidth > innerWidth,
        };"##;
    let expected = json!({
        "folded": [false, true],
        "marks": [true, true],
        "frequencies": true,
        "loops": 1,
        "followed": [true, true, true],
        "uses": [true],
        "block": 1,
        "remark": ["aget"],
        "linked": true,
        "scrollsSideways": false,
    });
    assert_eq!(in_browser(&sandbox, "", steps), expected);
}

#[test]
fn text_from_the_input_stays_text() {
    let sandbox = Sandbox::with_hostile_dex();
    assert_harmless(&sandbox.run("ir app.dex"));
    sandbox.run("ir app.dex --html page.html");
    let steps = r##"
        await listed("text");
        return [all("img").length, document.title, line(1, "string(").textContent];"##;
    let result = in_browser(&sandbox, "", steps);
    assert_eq!((&result[0], &result[1]), (&json!(0), &json!("app.dex: oatmill ir")));
    assert_contains(result[2].as_str().unwrap(), &["</script><img src=x"]);
    sandbox.fail("ir app.dex --html app.dex", "is an input");
}
