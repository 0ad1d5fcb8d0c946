//! Cuts a failing program down.

/// The most spans that one attempt deletes.
const MAX_STRIDE: usize = 1024;

/// Deletes statements and methods from a [`Program`](super::Program)'s text for as long as
/// `still_fails` holds. What is left terminates, but `still_fails` must reject invalid bytecode.
pub fn shrink(source: &str, mut still_fails: impl FnMut(&str) -> bool) -> String {
    let mut lines = Vec::from_iter(source.lines());
    loop {
        let before = lines.len();
        // Later spans use earlier ones, and outer spans end after inner ones, so go backwards.
        let mut end = lines.len();
        let mut stride = 16;
        while let Some(close) = lines[..end].iter().rposition(|&line| line == "#}") {
            let open = opening(&lines, close, stride);
            let candidate = [&lines[..open], &lines[close + 1..]].concat();
            if still_fails(&candidate.join("\n")) {
                (lines, end, stride) = (candidate, open, MAX_STRIDE.min(stride * 2));
            } else if open < opening(&lines, close, 1) {
                stride /= 2;
            } else {
                (end, stride) = (close, 1);
            }
        }
        if lines.len() == before {
            lines.retain(|line| !matches!(*line, "#{" | "#}"));
            return lines.join("\n");
        }
    }
}

/// The start of up to `count` adjacent spans, the last of which ends at `close`.
fn opening(lines: &[&str], close: usize, count: usize) -> usize {
    let (mut depth, mut found) = (0, 0);
    for at in (0..=close).rev() {
        depth += i32::from(lines[at] == "#}") - i32::from(lines[at] == "#{");
        found += usize::from(depth == 0);
        if depth == 0 && (found == count || at == 0 || lines[at - 1] != "#}") {
            return at;
        }
    }
    0
}
