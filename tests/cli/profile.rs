//! `--profile`

use crate::support::*;

fn code(sandbox: &Sandbox, flags: &str) -> Vec<u8> {
    sandbox.run(&format!("compile app.dex {flags}"));
    sandbox.read("app.oat")
}

#[test]
fn what_a_profile_does_not_name_is_compiled_for_size() {
    let sandbox = Sandbox::with_program("bench-recursion");
    sandbox.write("other.txt", "HLOther;->run()V");
    sandbox.write("all.txt", "HL**;->**(**)**");
    let small = code(&sandbox, "--compiler-filter space");
    assert!(code(&sandbox, "--profile other.txt") == small);
    assert!(code(&sandbox, "--profile all.txt") != small);
    let messages = sandbox.messages("compile app.dex --profile other.txt");
    assert_contains(&messages, &["warning: the profile names no method"]);

    let wrong = sandbox.command("compile app.dex --profile app.dex").output().unwrap();
    assert_contains(&String::from_utf8_lossy(&wrong.stderr), &["neither a baseline profile"]);
    assert!(!wrong.status.success());
}

#[test]
fn compare_lists_the_hot_methods_in_the_profiles_order() {
    let sandbox = Sandbox::with_dex(SAMPLE);
    sandbox.write("hot.txt", "HLSample;->keep(**)**\nHLSample;->get()I");
    let line = "compare app.dex --profile hot.txt";
    assert_contains(&sandbox.run(line), &["Hottest", "Sample.keep", "Sample.get"]);
    assert_eq!(sandbox.json(line)["hottest"][1], "int Sample.get()");
}
