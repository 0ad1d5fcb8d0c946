//! Holds the encoders to Capstone, a disassembler that shares nothing with them.

use capstone::Capstone;
use fastrand::Rng;

use super::{Buffer, Label, Relax};

/// How many sets of operands each form gets.
const ROUNDS: u64 = 1500;

pub(crate) struct Oracle {
    capstone: Capstone,
    pub rng: Rng,
}

/// Words, numbers and punctuation, without what only differs in spelling.
fn tokens(text: &str) -> Vec<String> {
    let spaced = text.replace(".w ", " ").replace("- ", "-").replace("*1", "").replace("r13", "sp");
    let spaced = spaced.replace(['#', '+', ','], " ").replace('[', " [ ").replace(']', " ] ");
    let number = |word: &str| {
        let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
        let hex = digits.strip_prefix("0x").map(|digits| i64::from_str_radix(digits, 16));
        Some(((sign * hex.unwrap_or_else(|| digits.parse()).ok()?) as i32).to_string())
    };
    let words = spaced.split_whitespace().map(|word| number(word).unwrap_or_else(|| word.into()));
    let mut words: Vec<String> = words.collect();
    // An offset of 0 may be left out.
    if let Some(zero) = words.windows(3).position(|w| w[0] != "[" && w[1] == "0" && w[2] == "]") {
        words.remove(zero + 1);
    }
    words
}

impl Oracle {
    /// Runs `round` many times, each with a seed of its own.
    pub fn run(capstone: Capstone, round: impl Fn(&mut Self)) {
        let mut this = Self { capstone, rng: Rng::with_seed(0) };
        for seed in 0..ROUNDS {
            this.rng.seed(seed);
            round(&mut this);
        }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A number of any size, and often at the edge of one.
    pub fn number(&mut self) -> i32 {
        let edge = (1i32 << self.rng.u32(..32)).wrapping_add(self.rng.i32(-1..=1));
        let any = self.rng.i32(..) >> self.rng.u32(..32);
        self.pick(&[edge, edge.wrapping_neg(), any])
    }

    /// Checks that `bytes`, at address `at`, are wholly one of the `expected` texts, which have
    /// semicolons between instructions.
    #[track_caller]
    pub fn check_bytes(&self, bytes: &[u8], at: usize, expected: &[String]) {
        let insts = self.capstone.disasm_all(bytes, at as u64).expect("Capstone runs");
        let line = |inst: &capstone::Insn<'_>| {
            format!("{} {}", inst.mnemonic().unwrap_or(""), inst.op_str().unwrap_or(""))
        };
        let text = insts.iter().map(line).collect::<Vec<_>>().join(" ; ");
        let is_whole = insts.iter().map(|inst| inst.len()).sum::<usize>() == bytes.len();
        assert!(
            is_whole && expected.iter().any(|expected| tokens(expected) == tokens(&text)),
            "{bytes:02x?} is `{text}`, not {expected:?}"
        );
    }

    /// Like [`Self::check_bytes`] for what `emit` writes. Yields its size.
    #[track_caller]
    pub fn check<J: Relax>(&self, emit: impl FnOnce(&mut Buffer<J>), expected: &[String]) -> usize {
        let mut out: Buffer<_> = Buffer::default();
        emit(&mut out);
        let bytes = out.finish(1).bytes;
        self.check_bytes(&bytes, 0, expected);
        bytes.len()
    }
}

/// A jump over `gap` bytes, once relaxed: its bytes, its address, and that of its target.
pub(crate) fn relaxed<J: Relax>(
    jump: impl FnOnce(Label) -> J,
    gap: usize,
    backwards: bool,
) -> (Vec<u8>, usize, usize) {
    let mut out: Buffer<_> = Buffer::default();
    let label = out.here();
    out.put(&vec![0; if backwards { gap } else { 0 }]);
    out.jump(jump(label));
    if backwards {
        return (out.finish(1).bytes.split_off(gap), gap, 0);
    }
    out.put(&vec![0; gap]);
    out.bind(label);
    let mut bytes = out.finish(1).bytes;
    let end = bytes.len();
    bytes.truncate(end - gap);
    (bytes, 0, end)
}

/// Checks a call of an encoder against format strings, any of which may be right.
macro_rules! encodes {
    ($oracle:expr, $method:ident $args:tt => $($text:literal)|+) => {
        $oracle.check(|out: &mut Out| out.$method $args, &[$(format!($text)),+])
    };
}
pub(crate) use encodes;
