//! The hot methods, and finding them in a dex file.

use rustc_hash::FxHashMap;

use super::{text, trace};
use crate::dex::{DexFile, MethodIdx, names};

/// Why a file is no profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProfileError {
    /// It is some other kind of file.
    #[error(
        "this is neither a baseline profile's text nor a method trace; \
         `profgen dumpProfile` makes text of a binary profile"
    )]
    WrongKind,
    /// A line of the text, counting from 1, is no rule.
    #[error("line {0} is not a rule such as HLcom/example/Main;->run(I)V")]
    Rule(usize),
    /// A method trace is not whole.
    #[error("the method trace is truncated or damaged")]
    Trace,
}

/// The hot methods, by names such as `LMain;->run(I)V`. A method's *rank* is its place among them.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    exact: FxHashMap<String, usize>,
    /// The names that have wildcards, with their ranks.
    patterns: Vec<(String, usize)>,
}

impl Profile {
    /// Reads either kind of profile, which is told by its content.
    pub fn parse(bytes: &[u8]) -> Result<Self, ProfileError> {
        let hot = if bytes.starts_with(trace::MAGIC) {
            trace::hot_methods(bytes).ok_or(ProfileError::Trace)?
        } else {
            text::hot_methods(bytes)?
        };
        let mut profile = Self::default();
        for (rank, name) in hot.into_iter().enumerate() {
            if name.contains(['*', '?']) {
                profile.patterns.push((name, rank));
            } else {
                profile.exact.entry(name).or_insert(rank);
            }
        }
        Ok(profile)
    }

    /// A method's place in the profile, if it is hot.
    pub fn rank(&self, dex: &DexFile<'_>, method: MethodIdx) -> Option<usize> {
        let name = rule_name(dex, method);
        let matching = || self.patterns.iter().find(|(pattern, _)| matches(pattern, &name));
        self.exact.get(&name).copied().or_else(|| matching().map(|&(_, rank)| rank))
    }

    /// Whether any method that `dex` defines is hot.
    pub fn names_any(&self, dex: &DexFile<'_>) -> bool {
        let mut methods = dex.class_defs().flat_map(|def| dex.class_data(def).methods());
        methods.any(|method| self.rank(dex, method.method).is_some())
    }
}

fn rule_name(dex: &DexFile<'_>, method: MethodIdx) -> String {
    let proto = dex.method_proto(method);
    let mut name =
        [dex.descriptor(dex.method(method).class), b"->", dex.method_name(method), b"("].concat();
    name.extend(proto.parameters.iter().flat_map(|ty| dex.descriptor(ty)));
    name.push(b')');
    name.extend(dex.descriptor(proto.return_type));
    String::from_utf8(name).unwrap_or_else(|modified| names::text(modified.as_bytes()).to_string())
}

/// Whether `name` fits a rule's pattern. `**` is any text, `*` any without a slash, and `?` any one
/// character but a slash.
///
/// `reached[i]` says whether the pattern so far can match the first `i` characters. Each piece of the
/// pattern updates that in one sweep, so no pattern takes exponential time.
fn matches(pattern: &str, name: &str) -> bool {
    let literal = pattern.find(['*', '?']).unwrap_or(pattern.len());
    let Some(name) = name.strip_prefix(&pattern[..literal]) else { return false };
    let name = Vec::from_iter(name.chars());
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    let mut pieces = pattern[literal..].chars().peekable();
    while let Some(piece) = pieces.next() {
        if piece == '*' {
            let crosses_slashes = pieces.next_if_eq(&'*').is_some();
            for (i, &c) in name.iter().enumerate() {
                reached[i + 1] |= reached[i] && (crosses_slashes || c != '/');
            }
        } else {
            for (i, &c) in name.iter().enumerate().rev() {
                reached[i + 1] = reached[i] && (c == piece || piece == '?' && c != '/');
            }
            reached[0] = false;
        }
    }
    reached[name.len()]
}
