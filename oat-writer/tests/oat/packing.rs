//! Thunks that jump to each other, in an instruction set of single bytes that can be run.

use art_abi::code::{Code, CompiledMethod, Relocation, SHORT_JUMP_SIZE, Thunks};
use oatmill_oat_writer::*;

use crate::support::*;

/// Any other byte is an instruction that is only seen to run.
const RETURN: u8 = 0xff;
const JUMP: u8 = 0xfe;
const SHORT_JUMP: u8 = 0xfd;
const UNLINKED_JUMP: [u8; 5] = [JUMP, 0, 0, 0, 0];
/// How many instructions to follow, since some thunks go round in a circle.
const STEPS: usize = 40;

/// For each thunk, its instructions, and the thunk that it ends by jumping to.
struct Program(Vec<(Vec<u8>, Option<usize>)>);

fn assemble(body: &[u8], next: Option<usize>) -> Code<usize> {
    let end: &[u8] = if next.is_some() { &UNLINKED_JUMP } else { &[RETURN] };
    let relocation = next.map(|thunk| Relocation { offset: body.len() as u32, thunk });
    Code {
        bytes: [body, end].concat(),
        relocations: relocation.into_iter().collect(),
        alignment: 1,
    }
}

impl Thunks for Program {
    type Name = usize;

    fn label(&self, name: usize) -> impl std::fmt::Display {
        name
    }

    fn reach(&self) -> u32 {
        1 << 24
    }

    fn generator(&self) -> impl FnMut(usize) -> Code<usize> {
        |name| assemble(&self.0[name].0, self.0[name].1)
    }

    fn patch(&self, code: &mut [u8], distance: i32) {
        code[1..5].copy_from_slice(&distance.to_le_bytes());
    }

    fn is_jump(&self, code: &[u8]) -> bool {
        code == UNLINKED_JUMP
    }

    fn short_jump(&self, gap: usize) -> Option<[u8; SHORT_JUMP_SIZE]> {
        (gap < 32).then_some([SHORT_JUMP, gap as u8])
    }
}

impl Program {
    /// Most thunks jump to one of the first few. Their few letters make many end alike.
    fn random(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut thunk = |index: usize| {
            let body: Vec<u8> =
                (0..rng.usize(usize::from(index < 200)..5)).map(|_| rng.u8(..3)).collect();
            let among = if rng.usize(..4) == 0 { 200 } else { 4 };
            (body, (index > 2).then(|| rng.usize(..among)))
        };
        Self((0..300).map(&mut thunk).collect())
    }

    fn expected(&self, first: usize) -> Vec<u8> {
        let thunks = std::iter::successors(Some(first), |&thunk| self.0[thunk].1);
        thunks.flat_map(|thunk| &self.0[thunk].0).copied().take(STEPS).collect()
    }
}

fn run(data: &[u8], mut at: usize) -> Vec<u8> {
    let mut seen = Vec::new();
    while seen.len() < STEPS {
        at = match data[at..] {
            [RETURN, ..] => break,
            [JUMP, a, b, c, d, ..] => {
                at.strict_add_signed(i32::from_le_bytes([a, b, c, d]) as isize)
            }
            [SHORT_JUMP, gap, ..] => at + SHORT_JUMP_SIZE + usize::from(gap),
            _ => {
                seen.push(data[at]);
                at + 1
            }
        };
    }
    seen
}

#[test]
fn packed_thunks_do_the_same_in_less_room() {
    for seed in 0..20 {
        let program = Program::random(seed);
        let caller = |thunk| {
            let method = method(0, &[]).rename(|name| name as usize);
            let method = CompiledMethod { code: assemble(&[], Some(thunk)), ..method };
            MethodInput::Compiled(EncodedMethod::new(&method).unwrap())
        };
        let methods = (0..program.0.len()).map(caller).collect();
        let classes = [ClassInput { status: art_abi::ClassStatus::Verified, methods }];
        let dex = dex(1);
        let input =
            DexInput { location: "a", location_checksum: 0, pieces: vec![&dex], classes: &classes };
        let linked = link(TARGET, &[input], &program).unwrap();

        let bytes = linked.to_vec();
        let oat = OatFile::parse(&bytes).unwrap();
        for thunk in 0..program.0.len() {
            let start = read_method(&bytes, 0, thunk as u32).code_start();
            assert_eq!(run(oat.data, start as usize), program.expected(thunk), "seed {seed}");
        }
        let alone: usize =
            program.0.iter().map(|(body, next)| assemble(body, *next).bytes.len()).sum();
        assert!(
            4 * linked.sizes.thunks < 3 * alone,
            "seed {seed}: {} of {alone}",
            linked.sizes.thunks
        );
    }
}
