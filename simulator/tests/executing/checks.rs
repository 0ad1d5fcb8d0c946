//! Each of the simulator's checks, shown to fail on a good file with one thing damaged.

use art_abi::code::{Code, CompiledMethod, Frame, PcPair};
use art_abi::{ClassStatus, Isa};
use oat_writer::{BootImage, ClassInput, DexInput, EncodedMethod, MethodInput, OatFile, Target};
use simulator::{Check, Fault, NoThunks, Options, Outcome};

use crate::ISAS;
use crate::pieces::*;

/// Only `work` gets machine code.
const SOURCE: &str = "
.class public LMain;
.field next:LMain;
.method constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method
.method public static main([Ljava/lang/String;)V
    .registers 2
    new-instance v0, LMain;
    invoke-direct {v0}, LMain;-><init>()V
    invoke-virtual {v0}, LMain;->work()LMain;
    move-result-object v0
    instance-of v0, v0, LMain;
    sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(Z)V
    return-void
.end method
.method work()LMain;
    .registers 3
    new-instance v0, LMain;                  # 0
    monitor-enter v0                         # 2
    :try
    new-instance v1, LMain;                  # 3
    iput-object v1, v0, LMain;->next:LMain;  # 5
    div-int/lit8 v1, v1, 0                   # 7
    :handler
    .catchall {:try .. :handler} :handler
    monitor-exit v0                          # 9
    iget-object v0, v0, LMain;->next:LMain;
    return-object v0
.end method";

const HANDLER_PC: u32 = 9;
// The roots: the locked object, a register that holds no reference, and the receiver.
const V0: u8 = 1;
const V1: u8 = 2;
const V2: u8 = 4;

/// A piece, and the dex pc and roots of the call that ends it.
type Step = (Piece, Option<(u32, u8)>);

/// The makings of `work`.
struct Work {
    steps: Vec<Step>,
    frame: Frame,
    register_names: Vec<Option<u16>>,
    has_handler: bool,
    /// A word of the method's record to clear, counting from its code offset.
    cleared_word: Option<usize>,
}

impl Work {
    fn good(isa: Isa) -> Self {
        Self {
            steps: vec![
                (PROLOGUE, None),
                (STORE_RECEIVER, None),
                (ALLOCATE, Some((0, V2))),
                (KEEP_AND_LOCK, Some((2, V0 | V2))),
                (ALLOCATE, Some((3, V0 | V2))),
                (STORE_FIELD, None),
                (MARK_CARD, None),
                (POLL, Some((5, V0 | V2))),
                (SHORT_LOOP, None),
                (DIVIDE_BY_ZERO, Some((7, V0 | V2))),
                (UNLOCK, Some((HANDLER_PC, V0 | V2))),
                (RETURN_FIELD, None),
            ],
            frame: Frame {
                size: 32,
                core_mask: 0b110_0000 | isa.convention().return_address_bit,
                fp_mask: 0,
            },
            register_names: vec![Some(0), None],
            has_handler: true,
            cleared_word: None,
        }
    }

    fn step(&mut self, piece: Piece) -> &mut Step {
        self.steps.iter_mut().find(|step| step.0 == piece).unwrap()
    }

    fn remove(&mut self, piece: Piece) {
        self.steps.retain(|step| step.0 != piece);
    }

    fn change_roots(&mut self, change: impl Fn(u8) -> u8) {
        self.steps
            .iter_mut()
            .flat_map(|step| &mut step.1)
            .for_each(|(_, roots)| *roots = change(*roots));
    }

    fn link(&self, isa: Isa) -> Vec<u8> {
        let mut method = CompiledMethod {
            code: Code { bytes: Vec::new(), relocations: Vec::new(), alignment: 4 },
            frame: self.frame,
            safepoints: Vec::new(),
            handlers: Vec::new(),
            register_names: self.register_names.clone(),
            roots: Vec::new(),
            extra_registers: 0,
            source_map: Vec::new(),
        };
        for &(piece, safepoint) in &self.steps {
            let here = |code: &Code<_>, dex| PcPair { native: code.bytes.len() as u32, dex };
            if piece == UNLOCK && self.has_handler {
                method.handlers.push(here(&method.code, HANDLER_PC));
            }
            method.code.bytes.extend(piece.bytes(isa));
            if let Some((dex, roots)) = safepoint {
                method.safepoints.push(here(&method.code, dex));
                method.roots.push(roots);
            }
        }
        let none = || MethodInput::Omitted;
        let methods =
            vec![none(), none(), MethodInput::Compiled(EncodedMethod::new(&method).unwrap())];
        let classes = &[ClassInput { status: ClassStatus::Verified, methods }];
        let bytes = &dex_builder::assemble(SOURCE).unwrap();
        let dex =
            DexInput { location: "/app.dex", location_checksum: 0, pieces: vec![bytes], classes };
        let image = BootImage::from_bytes("", core_library::IMAGE, core_library::OAT).unwrap();
        let target = Target { isa, ..image.target() };
        let mut file = oat_writer::link(target, &[dex], &NoThunks).unwrap().to_vec();
        if let Some(word) = self.cleared_word {
            let oat = OatFile::parse(&file).unwrap();
            let records = oat.data_offset + oat.dex_files[0].class(0).unwrap().offset + 4;
            file[records + 2 * 28 + 4 * word..][..4].fill(0);
        }
        file
    }

    fn run(&self, isa: Isa) -> Result<Outcome, Fault> {
        let options = Options {
            collect_at_every_safepoint: true,
            count_instructions: true,
            poll_budget: 1000,
            ..Options::default()
        };
        simulator::run_oat(&self.link(isa), &options)
    }
}

#[track_caller]
fn assert_fails(check: Check, damage: impl Fn(&mut Work)) {
    for isa in ISAS {
        let mut work = Work::good(isa);
        damage(&mut work);
        let fault = work.run(isa).expect_err("the damage went unnoticed");
        assert_eq!(fault.check, check, "{isa:?}: {fault}");
        assert!(fault.to_string().contains("in Main Main.work() at pc 0x"), "{isa:?}: {fault}");
    }
}

#[test]
fn the_good_file_runs_and_is_counted() {
    for (isa, instructions) in [(Isa::Thumb2, 230), (Isa::X86, 228)] {
        let outcome = Work::good(isa).run(isa).unwrap();
        assert_eq!((outcome.output.as_str(), outcome.instructions), ("true\n", instructions));
        assert_eq!(
            outcome.interpreted,
            ["void Main.<init>()", "void Main.main(java.lang.String[])"]
        );
    }
}

#[test]
fn a_fault_gives_the_pc() {
    let mut work = Work::good(Isa::Thumb2);
    work.step(KEEP_AND_LOCK).1 = None;
    assert_eq!(
        work.run(Isa::Thumb2).unwrap_err().to_string(),
        "the mapping table lacks this safepoint, in Main Main.work() at pc 0x1a [Tables]"
    );
}

#[test]
fn a_missing_table_or_entry() {
    assert_fails(Check::Tables, |work| work.step(POLL).1 = None);
    assert_fails(Check::Tables, |work| work.has_handler = false);
    for table in 4..7 {
        assert_fails(Check::Tables, |work| work.cleared_word = Some(table));
    }
}

#[test]
fn a_wrong_frame_size() {
    assert_fails(Check::Frame, |work| {
        work.frame.size += 16;
        // With null for the receiver, no slot is read before the walk goes astray.
        work.register_names = vec![Some(0), Some(2)];
        work.steps.insert(2, (SHORT_LOOP, None));
    });
}

#[test]
fn a_wrong_spill_mask() {
    assert_fails(Check::SpillMask, |work| work.frame.core_mask ^= 0b1100_0000);
    assert_fails(Check::SpillMask, |work| work.step(SHORT_LOOP).0 = CLOBBER_UNSAVED);
    assert_fails(Check::SpillMask, |work| work.steps.insert(11, (CLOBBER_UNSAVED, None)));
}

#[test]
fn a_dead_root() {
    assert_fails(Check::DeadRoot, |work| {
        work.register_names[1] = Some(1);
        work.change_roots(|roots| roots | V1);
    });
}

#[test]
fn a_missing_root() {
    assert_fails(Check::MissingRoot, |work| work.step(KEEP_AND_LOCK).1 = Some((2, V2)));
}

#[test]
fn junk_where_the_receiver_should_be() {
    assert_fails(Check::Receiver, |work| {
        work.remove(STORE_RECEIVER);
        work.change_roots(|roots| roots & !V2);
    });
}

#[test]
fn an_unrooted_lock() {
    assert_fails(Check::Monitor, |work| work.step(DIVIDE_BY_ZERO).1 = Some((7, V2)));
}

#[test]
fn a_missing_card_mark() {
    assert_fails(Check::CardMark, |work| work.remove(MARK_CARD));
    assert_fails(Check::CardMark, |work| work.steps.swap(6, 7));
}

#[test]
fn a_misaligned_stack() {
    assert_fails(Check::Alignment, |work| work.step(SHORT_LOOP).0 = MISALIGN);
}

#[test]
fn frames_in_the_stacks_reserve() {
    assert_fails(Check::StackReserve, |work| work.step(SHORT_LOOP).0 = ENTER_RESERVE);
}

#[test]
fn a_loop_that_never_polls() {
    assert_fails(Check::Poll, |work| work.step(SHORT_LOOP).0 = ENDLESS_LOOP);
}

#[test]
fn wild_addresses() {
    assert_fails(Check::Trap, |work| work.step(SHORT_LOOP).0 = LOAD_FROM_SCRATCH);
    assert_fails(Check::Trap, |work| work.step(SHORT_LOOP).0 = LOAD_FROM_NULL);
}

#[test]
fn a_wrong_argument() {
    assert_fails(Check::Entrypoint, |work| work.steps.insert(9, (KEEP_AND_LOCK, Some((2, V2)))));
}

#[test]
fn the_stack_ends_in_a_guard() {
    for isa in ISAS {
        let mut work = Work::good(isa);
        work.step(SHORT_LOOP).0 = ENDLESS_PUSH;
        let fault = simulator::run_oat(&work.link(isa), &Options::default()).unwrap_err();
        assert_eq!(fault.check, Check::StackReserve, "{fault}");
    }
}
