//! Reads IR text, which may be what `oatmill ir` has printed.

use anyhow::ensure;
use ir::{Module, STEPS};

use super::text::{FILE_HEADING, NO_CHANGE, STEP_HEADING};
use super::trace::step_names;

/// The modules in a text. What `oatmill ir` has printed holds one for each dex file, and each method
/// after several steps, of which only the first is input. Other lines become blank, so that errors
/// have the right line numbers.
pub fn modules_in(text: &str) -> anyhow::Result<Vec<Module>> {
    let is_input = |name| STEPS.iter().any(|step| step.name == name && step.leaves_java());
    let mut headings = text.lines().filter_map(step_of_heading).peekable();
    let Some(&first) = headings.peek() else { return Ok(vec![text.parse()?]) };
    let input_step = headings.find(|&step| is_input(step));
    ensure!(
        input_step.is_some(),
        "what the step `{first}` leaves cannot be read back; print the methods with --after ssa"
    );
    let is_optimized = input_step != Some(STEPS[0].name);
    let parse =
        |text: &str| if is_optimized { Module::parse_optimized(text) } else { text.parse() };

    let (mut modules, mut module) = (Vec::new(), String::new());
    let (mut has_body, mut is_skipping) = (false, false);
    for (number, line) in text.lines().enumerate() {
        if line == FILE_HEADING {
            modules.push(parse(&module)?);
            module = "\n".repeat(number);
        }
        if line.is_empty() {
            // The method has ended.
            (has_body, is_skipping) = (false, false);
        } else if let Some(step) = step_of_heading(line) {
            is_skipping = has_body || !is_input(step);
            has_body = true;
        }
        module.extend([if is_skipping { "" } else { line }, "\n"]);
    }
    modules.push(parse(&module)?);
    Ok(modules)
}

fn step_of_heading(line: &str) -> Option<&'static str> {
    let rest = line.strip_prefix(STEP_HEADING)?;
    let name = rest.strip_suffix(NO_CHANGE).unwrap_or(rest);
    step_names().into_iter().find(|&step| step == name)
}
