//! Reading what the stock compiler's `dex_to_dex_compiler.cc` leaves behind.

use oatmill_frontend_dex::archive::{self, InputError};
use oatmill_frontend_dex::dex::{CodeItem, DexFile, Insn, InvokeKind, ValueKind};
use oatmill_frontend_dex::link::FieldUse;
use oatmill_frontend_dex::quickened::Restoration;

use crate::support::*;

/// Quickens every field access and virtual call as the stock compiler would, and counts them.
fn quicken(dex: &[u8]) -> (Vec<u8>, usize) {
    let (world, mut out, mut count) = (world(dex), dex.to_vec(), 0);
    let classes = world.current_classes();
    for (class, method) in classes.flat_map(|class| class.methods.iter().map(move |m| (class, m))) {
        let Some(code) = world.code(method) else { continue };
        for (pc, insn) in code.insns() {
            let at = method.code_offset as usize + CodeItem::HEADER_SIZE + 2 * pc as usize;
            let offset = |field| {
                Some(world.usable_field(class, field, FieldUse::INSTANCE_LOAD)?.offset as u16)
            };
            let (opcode, operand) = match insn {
                Insn::FieldGet { object: Some(_), field, .. } if dex[at] <= 0x54 => {
                    (dex[at] - 0x52 + 0xe3, offset(field))
                }
                Insn::FieldPut { object: Some(_), field, kind, .. } => match kind {
                    ValueKind::Wide => (0xe7, offset(field)),
                    ValueKind::Object => (0xe8, offset(field)),
                    _ => (0xe6, offset(field)),
                },
                Insn::Invoke { kind: kind @ InvokeKind::Virtual, method, .. } => {
                    let slot = world.usable_call(class, kind, method).map(|call| call.index);
                    (if dex[at] == 0x6e { 0xe9 } else { 0xea }, slot)
                }
                _ => continue,
            };
            if let Some(operand) = operand {
                out[at] = opcode;
                out[at + 2..at + 4].copy_from_slice(&operand.to_le_bytes());
                count += 1;
            }
        }
    }
    (out, count)
}

fn restore(quickened: &[u8], boot: Option<&[DexFile<'_>]>) -> (Vec<u8>, Restoration) {
    let mut entry = archive::main_dex(quickened).unwrap();
    assert!(matches!(entry.parse(), Err(InputError::Quickened { .. })));
    let restoration = entry.restore(boot).unwrap();
    (entry.parse().unwrap().bytes().to_vec(), restoration)
}

fn core() -> [DexFile<'static>; 1] {
    [DexFile::parse_trusted(core_library::DEX).unwrap()]
}

/// `node` is null on the loop's first turn, and each result is the next instruction's receiver.
const LOOP: &str = ".class public LNode;
    .field next:LNode;\n.field flag:Z\n.field count:J
    .method public native self()LNode;\n.end method
    .method static walk(LNode;)V
        .registers 5
        const/4 v0, 0
        :again
        if-eqz v0, :skip
        iget-object v1, v0, LNode;->next:LNode;
        invoke-virtual/range {v1 .. v1}, LNode;->self()LNode;
        move-result-object v1
        iget-wide v2, v1, LNode;->count:J
        const/4 v2, 1
        iput-boolean v2, v1, LNode;->flag:Z
        :skip
        move-object v0, p0
        goto :again
    .end method";

#[test]
fn the_original_instructions_come_back() {
    let dex = assemble(LOOP);
    let (quickened, _) = quicken(&dex);
    assert_eq!(restore(&quickened, Some(&core())), (dex, Restoration { restored: 4, left: 0 }));
    assert_eq!(restore(&quickened, None), (quickened, Restoration { restored: 0, left: 4 }));
}

/// A reference may come back naming a subclass, but it must reach the same offset or slot.
#[test]
fn a_whole_program_is_restored_to_the_same_members() {
    let (quickened, count) = quicken(&program("bench-trees"));
    let (restored, restoration) = restore(&quickened, Some(&core()));
    assert!(count > 10 && restoration == Restoration { restored: count, left: 0 });
    assert_eq!(quicken(&restored), (quickened, count));
}

#[test]
fn a_barrier_or_a_removed_cast_alone_marks_a_file_as_quickened() {
    let dex = assemble(
        ".class LA;\n.method constructor <init>()V\n.registers 1
         check-cast p0, LA;\nreturn-void\n.end method",
    );
    let world = world(&dex);
    let code = method(&world, "A", "<init>").code_offset as usize + CodeItem::HEADER_SIZE;
    let (mut barrier, mut uncast) = (dex.clone(), dex.clone());
    barrier[code + 4] = 0x73;
    uncast[code..code + 4].fill(0);
    assert_eq!(restore(&barrier, None), (dex.clone(), Restoration { restored: 1, left: 0 }));
    assert_eq!(restore(&uncast, None), (uncast, Restoration::default()));
}
