//! Uses the page of `compare --html` in Chromium, which must be on the path.

use serde_json::{Value, json};

use crate::support::*;

/// Runs `steps` in the page made from `app.dex`, and returns what they return.
fn in_browser(sandbox: &Sandbox, steps: &str) -> Value {
    sandbox.run("compare app.dex --html page.html");
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    let script = include_str!("page.js").replace("/*STEPS*/", steps);
    sandbox
        .write("test.html", page.replace("</body>", &format!("<script>{script}</script></body>")));

    let mut chromium = sandbox.program("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    chromium.args([
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--user-data-dir=profile",
    ]);
    // Chromium's own sandbox refuses root.
    chromium.args((succeed(sandbox.program("id").arg("-u")) == "0\n").then_some("--no-sandbox"));
    let url = format!("file://{}", sandbox.path("test.html").display());
    let dom = succeed(chromium.args(["--virtual-time-budget=600000", "--dump-dom", &url]));
    let result = dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let units = result.expect("the steps finish").0.split(',').map(|unit| unit.parse().unwrap());
    serde_json::from_str(&String::from_utf16(&Vec::from_iter(units)).unwrap()).unwrap()
}

#[test]
fn the_table_searches_and_sorts_and_bytecode_lights_its_code() {
    let many = (0..500)
        .map(|n| format!("\n.method static filler{n}()V\n.registers 0\nreturn-void\n.end method"));
    let steps = r##"
        await listed("keep");
        const drawn = all("#rows .row").length;
        all("#head button")[0].click();
        const byName = names()[0];
        search("sample GET");
        const found = names();
        all("#rows .row")[0].click();
        await listed("get");
        all(".listing > div")[0].dispatchEvent(new MouseEvent("mouseover", { bubbles: true }));
        const lit = all(".lit").slice(0, 2).map((line) => line.textContent.split(/ +/)[1]);
        return { few: drawn < 20, bars: all(".bar").length, byName, found, lit };"##;
    let expected = json!({
        "few": true,
        "bars": 3,
        "byName": "int Sample.get()",
        "found": ["int Sample.get()"],
        "lit": ["iget", "ldr"],
    });
    assert_eq!(
        in_browser(&Sandbox::with_dex(&(SAMPLE.to_owned() + &String::from_iter(many))), steps),
        expected
    );
}

#[test]
fn text_from_the_input_stays_text() {
    let steps = r##"
        await listed("text");
        return [all("img").length, document.title, all(".listing > div")[0].textContent];"##;
    let result = in_browser(&Sandbox::with_hostile_dex(), steps);
    assert_eq!((&result[0], &result[1]), (&json!(0), &json!("app.dex: oatmill compare")));
    assert_contains(result[2].as_str().unwrap(), &["</script><img src=x"]);
}
