//! Uses a page in Chromium, which must be on the path.

use serde_json::Value;

use crate::support::*;

/// Opens the sandbox's `page.html` at `fragment`, in a window of 800 by 800 pixels. Runs `steps`
/// in it, with the helpers of `browser.js`, and returns what they return.
pub fn in_browser(sandbox: &Sandbox, fragment: &str, steps: &str) -> Value {
    let page = String::from_utf8(sandbox.read("page.html")).unwrap();
    let script = include_str!("browser.js").replace("/*STEPS*/", steps);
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
        "--window-size=800,800",
    ]);
    // Chromium's own sandbox refuses root.
    chromium.args((succeed(sandbox.program("id").arg("-u")) == "0\n").then_some("--no-sandbox"));
    let url = format!("file://{}#{fragment}", sandbox.path("test.html").display());
    let dom = succeed(chromium.args(["--virtual-time-budget=600000", "--dump-dom", &url]));
    let result = dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let units = result.expect("the steps finish").0.split(',').map(|unit| unit.parse().unwrap());
    serde_json::from_str(&String::from_utf16(&Vec::from_iter(units)).unwrap()).unwrap()
}
