//! The text of a baseline profile: a rule on each line, such as `HSPLMain;->run(I)V`.
//!
//! The flags say that a method is hot (`H`), runs at start-up (`S`), or runs after it (`P`). A rule
//! that names only a class asks for it to be loaded early, which Android 4.4 cannot do.

use super::ProfileError;

/// The methods that have the flag `H`, or none, in the order of the file.
pub(super) fn hot_methods(bytes: &[u8]) -> Result<Vec<String>, ProfileError> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or(ProfileError::WrongKind)?.trim_start_matches('\u{feff}');
    let mut hot = Vec::new();
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        // A comment follows `#`, and the classes that its calls have met follow `+`.
        let rule = line.split(['#', '+']).next().unwrap_or_default().trim();
        if rule.is_empty() {
            continue;
        }
        let name = rule.trim_start_matches(['H', 'S', 'P']);
        let flags = &rule[..rule.len() - name.len()];
        if !name.starts_with(['L', '[']) || name.contains(char::is_whitespace) {
            return Err(ProfileError::Rule(number));
        }
        match name.split_once(";->") {
            None if name.starts_with('[') || name.ends_with(';') => {}
            Some((_, method)) if method.contains('(') && method.contains(')') => {
                if flags.is_empty() || flags.contains('H') {
                    hot.push(name.to_owned());
                }
            }
            _ => return Err(ProfileError::Rule(number)),
        }
    }
    Ok(hot)
}
