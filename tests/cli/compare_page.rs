//! The page of `compare --html`.

use serde_json::json;

use crate::browser::in_browser;
use crate::support::*;

/// [`SAMPLE`] with many more methods, a long one, and a class with a very long name.
fn large_sample() -> Sandbox {
    let filler =
        |n| format!("\n.method static filler{n}()V\n.registers 0\nreturn-void\n.end method");
    let fillers = String::from_iter((0..500).map(filler));
    let steps = "aget v0, p0, v0\n".repeat(150);
    let (package, class) = ("very/long/".repeat(8), "Lengthy".repeat(12));
    Sandbox::with_dex(&format!(
        "{SAMPLE}{fillers}
         .class public L{package}{class};
         .method public static chase([I)I
             .registers 2
             const/4 v0, 0
             {steps}
             return v0
         .end method
         .method public static absent()V
             .registers 0
             return-void
         .end method"
    ))
}

#[test]
fn the_table_searches_sorts_and_obeys_the_keys() {
    let sandbox = large_sample();
    sandbox.run("compare app.dex --html page.html");
    let steps = r##"
        await listed("chase");
        const few = all("#rows .row").length < 20;
        one("#head button").focus();
        one("#head button").click();
        const byName = texts("#rows .name").slice(0, 3);
        press("ArrowDown");
        await listed("absent");
        search("sample GET");
        const found = texts("#rows .name");
        press("Enter");
        await listed("get");
        await until(() => document.activeElement.matches(".listing"));
        press("ArrowDown");
        const first = [0, 1, 2].map((column) => mnemonics(lines(column, ".lit")));
        press("ArrowDown");
        press("ArrowRight");
        const pinned = mnemonics(all(".pinned"));
        press("Escape");
        return { few, byName, found, first, pinned, left: all(".line.lit").length };"##;
    let expected = json!({
        "few": true,
        "byName": [".absent", ".chase", ".<clinit>"],
        "found": [".get"],
        "first": [["iget"], ["ldr"], ["mov"]],
        "pinned": ["bx"],
        "left": 0,
    });
    assert_eq!(in_browser(&sandbox, "", steps), expected);
}

#[test]
fn the_address_keeps_the_method_the_search_the_order_and_the_pin() {
    let sandbox = large_sample();
    sandbox.run("compare app.dex --html page.html");
    let steps = r##"
        await listed("chase");
        search("s");
        search("sample");
        one("#head button").click();
        all("#rows .row")[1].click();
        await listed("filler0");
        line(0, "return").click();
        const link = location.hash.slice(1);
        history.go(-4);
        await listed("chase");
        return { link, search: one("#search").value, fragment: location.hash };"##;
    let visit = in_browser(&sandbox, "", steps);
    assert_eq!((&visit["search"], &visit["fragment"]), (&json!(""), &json!("")), "{visit}");
    let steps = r##"
        await until(() => one(".pinned"));
        return [one("#search").value, texts("#head button")[0], ...texts("#method, .chosen .name, .pinned")];"##;
    assert_eq!(
        in_browser(&sandbox, visit["link"].as_str().unwrap(), steps),
        json!(["sample", "method▲", ".filler0", "void Sample.filler0()", "0000 return-void"])
    );
}

#[test]
fn a_narrow_window_shows_every_listing_every_name_and_the_pinned_light() {
    let sandbox = large_sample();
    sandbox.run("compile app.dex -o other.oat");
    sandbox.run("compare app.dex --against other.oat --html page.html");
    let steps = r##"
        await listed("chase");
        const within = (node, outer) => {
            const [a, b] = [node, outer].map((each) => each.getBoundingClientRect());
            return a.top >= Math.max(0, b.top) - 1 && a.bottom <= Math.min(innerHeight, b.bottom) + 1 && a.right <= b.right;
        };
        const name = one("#rows .name");
        const nameIsWhole = name.scrollWidth <= name.clientWidth && name.getBoundingClientRect().right < name.parentNode.getBoundingClientRect().right + 1;
        lines(0)[100].click();
        point(lines(0)[101]);
        return {
            nameIsWhole,
            scrollsSideways: document.documentElement.scrollWidth > innerWidth,
            stays: lines(0, ".lit")[0] === lines(0)[100],
            inView: all(".listing").map((body) => [...body.querySelectorAll(".lit")].some((lit) => within(lit, body))),
            tellsOfSlowPath: all(".more").some((more) => !more.hidden),
        };"##;
    let expected = json!({
        "nameIsWhole": true,
        "scrollsSideways": false,
        "stays": true,
        "inView": [true, true, true, true],
        "tellsOfSlowPath": true,
    });
    assert_eq!(in_browser(&sandbox, "", steps), expected);
}

#[test]
fn figures_are_labelled_and_agree_and_guesses_are_marked() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.write("private/app.dex", sandbox.read("app.dex"));
    sandbox.run("compile app.dex -o private/other.oat");
    sandbox.run("compare private/app.dex --against private/other.oat --llvm --html page.html");
    assert!(!String::from_utf8(sandbox.read("page.html")).unwrap().contains("private"));
    let steps = r##"
        await listed("keep");
        const [titles, ...rows] = all("#totals tr").map((row) => [...row.children].map((cell) => cell.textContent));
        const figure = (row, title) => Number(row[titles.indexOf(title)].replace(/,/g, ""));
        const agree = (a, b) => Math.abs(a - b) < 0.011;
        const widths = all(".bar").map((bar) => [...bar.children].reduce((sum, part) => sum + parseFloat(part.style.width), 0));
        const sound = rows.map((row, index) => {
            const [code, share] = [figure(row, "code bytes"), figure(row, "÷ other.oat")];
            return agree(code / figure(row, "bytecode compiled"), figure(row, "code ÷ bytecode"))
                && agree(code / figure(rows[2], "code bytes"), share)
                && agree(widths[index] / widths[2], share);
        });
        point(line(0, "return-object v2"));
        const kinds = [1, 2, 3].map((column) => [...new Set(lines(column, ".lit").map((lit) => lit.matches(".guess")))]);
        point(line(0, "invoke-virtual"));
        return { sound, kinds, llvm: mnemonics(lines(4, ".lit")).includes("bl") };"##;
    let expected = json!({
        "sound": [true, true, true, true],
        "kinds": [[false], [false], [true]],
        "llvm": true,
    });
    assert_eq!(in_browser(&sandbox, "", steps), expected);
}

#[test]
fn an_instruction_lights_every_bytecode_that_it_has_folded() {
    let sandbox = Sandbox::with_dex(
        ".class public LBytes;
         .method public static pair([BI)I
             .registers 4
             aget-byte v0, p0, p1
             and-int/lit16 v0, v0, 255
             shl-int/lit8 v0, v0, 8
             or-int/2addr v0, p1
             return v0
         .end method",
    );
    sandbox.run("compare app.dex --html page.html");
    let steps = r##"
        await listed("pair");
        const bytecodeOf = (column, text) => (point(line(column, text)), mnemonics(lines(0, ".lit")));
        return [bytecodeOf(1, "lsl #8"), bytecodeOf(2, "movzx")[0]];"##;
    let expected = json!([["shl-int/lit8", "or-int/2addr"], "aget-byte"]);
    assert_eq!(in_browser(&sandbox, "", steps), expected);
}

#[test]
fn the_chart_answers_only_near_a_point() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.run("compare app.dex --html page.html");
    let steps = r##"
        await listed("keep");
        const ring = one(".mark").getBoundingClientRect();
        const near = { clientX: ring.left + ring.width / 2, clientY: ring.top + ring.height / 2 };
        all("#rows .row")[1].click();
        await listed("get");
        const canvas = one("#scatter");
        const corner = canvas.getBoundingClientRect();
        mouse("click", canvas, { clientX: corner.right - 2, clientY: corner.top + 2 });
        const afterMiss = texts(".chosen .name");
        point(canvas, near);
        const tooltip = one("#tooltip").textContent.split("\n")[0];
        mouse("click", canvas, near);
        return [afterMiss, tooltip, texts(".chosen .name")];"##;
    assert_eq!(in_browser(&sandbox, "", steps), json!([[".get"], "Sample.keep", [".keep"]]));
}

#[test]
fn text_from_the_input_stays_text() {
    let sandbox = Sandbox::with_hostile_dex();
    sandbox.run("compare app.dex --html page.html");
    let steps = r##"
        await listed("text");
        return [all("img").length, document.title, lines(0)[0].textContent];"##;
    let result = in_browser(
        &sandbox,
        "search=%3Cimg+src=x%3E&method=java.lang.String+Odd.text()&order=%3Cimg%3E&line=9-9",
        steps,
    );
    assert_eq!((&result[0], &result[1]), (&json!(0), &json!("app.dex: oatmill compare")));
    assert_contains(result[2].as_str().unwrap(), &["</script><img src=x"]);
}
