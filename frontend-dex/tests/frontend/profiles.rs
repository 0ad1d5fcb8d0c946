use oatmill_frontend_dex::dex::{DexFile, MethodIdx};
use oatmill_frontend_dex::profile::{Profile, ProfileError};

use crate::support::*;

/// The ranks of `p.A.get(int)`, `p.A.run()` and `p.q.B.run()`.
fn ranks(profile: &[u8]) -> Result<[Option<usize>; 3], ProfileError> {
    let dex = assemble(
        ".class Lp/A;\n.method native get(I)Lp/A;\n.end method\n.method native run()V\n.end method
         .class Lp/q/B;\n.method native run()V\n.end method",
    );
    let (dex, profile) = (DexFile::parse(&dex).unwrap(), Profile::parse(profile)?);
    Ok([0, 1, 2].map(|index| profile.rank(&dex, MethodIdx(index))))
}

#[test]
fn text_names_hot_methods_exactly_or_by_pattern() {
    for (text, expected) in [
        ("", [None; 3]),
        (
            "\u{feff}# why\r\nHSPLp/q/B;->run()V\r\n\r\nLp/A;\r\nLp/A;->get(I)Lp/A; # 7",
            [Some(1), None, Some(0)],
        ),
        ("SPLp/A;->run()V\rHLp/A;->get(I)Lp/A;+]Lp/A;Lp/A;\r[Lp/A;", [Some(0), None, None]),
        ("HLp/*;->**(**)**", [Some(0), Some(0), None]),
        ("HLp/**;->r?n()V", [None, Some(0), Some(0)]),
        ("HLp/A;->get(J)Lp/A;", [None; 3]),
    ] {
        assert_eq!(ranks(text.as_bytes()), Ok(expected), "{text}");
    }
    assert_eq!(ranks(b"HLp/A;->run()V\nvoid p.A.run()"), Err(ProfileError::Rule(2)));
    assert_eq!(ranks(b"HLp/A;->run"), Err(ProfileError::Rule(1)));
    assert_eq!(ranks(b"pro\x00010\0"), Err(ProfileError::WrongKind));
}

#[test]
fn a_trace_ranks_methods_by_their_calls() {
    let mut trace = b"*version\n2\nvm=art\n*threads\n1\tmain\n*methods\n\
        0x6000a0\tp.A\tget\t(I)Lp/A;\tA.java\n0x6000b0\tp.A\trun\t()V\tA.java\n\
        0x6000c0\tp.q.B\trun\t()V\tB.java\n*end\n"
        .to_vec();
    assert_eq!(ranks(&trace), Err(ProfileError::Trace));
    trace.extend(b"SLOW\x02\0\x20\0\0\0\0\0\0\0\0\0\x0a\0");
    trace.extend([0; 14]);
    let (enter, exit) = (0, 1);
    for (word, count) in [
        (0x6000a0 + enter, 50),
        (0x6000b0 + enter, 1),
        (0x6000b0 + exit, 500),
        (0x6000c0 + enter, 200),
    ] {
        trace.extend([&[1, 0][..], &u32::to_le_bytes(word), &[0; 4]].concat().repeat(count));
    }
    assert_eq!(ranks(&trace), Ok([Some(1), None, Some(0)]));
}
