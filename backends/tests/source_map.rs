//! An instruction that is sunk to its use, or folded into it, keeps its own dex pc.

use art_abi::Isa;
use capstone::prelude::*;
use ir::{Module, Passes, Pipeline};
use oatmill_backends::{Backend, RuntimeFrames};

/// `(a[0] & 0xff) << 8 | a[1] & 0xff`. Each value has one use, so selection sinks all that it can.
const READ_SHORT: &str = "
function(a1: ref) receiver {
block0:
    v0: i32 = load(raw, i8, 12) a1 @1
    v1: i32 = and v0, 255 @2
    v2: i32 = shl v1, 8 @3
    v3: i32 = load(raw, i8, 13) a1 @4
    v4: i32 = and v3, 255 @5
    v5: i32 = or v2, v4 @6
    return v5 @7
}";

/// The mnemonic of each machine instruction, and the dex pcs that the source map gives it.
fn listing(isa: Isa) -> Vec<String> {
    let module: Module = READ_SHORT.parse().unwrap();
    let mut func = module.functions[0].clone();
    let backend = Backend::new(isa, &[], RuntimeFrames::default()).unwrap();
    let backend = Backend { source_map: true, ..backend };
    let mut pipeline = Pipeline::new(backend.machine, Passes::NONE);
    pipeline.optimize(&mut func, &module, &mut |_, _| ());
    pipeline.lower(&mut func, &module, &mut |_, _| ());
    let method = backend.codegen().compile(&func, &pipeline.flow, &mut |_, _| ()).unwrap();

    let capstone = match isa {
        Isa::Thumb2 => Capstone::new().arm().mode(arch::arm::ArchMode::Thumb).build(),
        Isa::X86 => Capstone::new().x86().mode(arch::x86::ArchMode::Mode32).build(),
    };
    let capstone = capstone.unwrap();
    let line = |inst: &capstone::Insn<'_>| {
        let pairs = method.source_map.iter().filter(|pair| pair.native == inst.address() as u32);
        pairs
            .fold(inst.mnemonic().unwrap().to_owned(), |line, pair| format!("{line} @{}", pair.dex))
    };
    capstone.disasm_all(&method.code.bytes, 0).unwrap().iter().map(line).collect()
}

#[test]
fn thumb2_credits_sunk_masks_and_a_folded_shift() {
    let expected = ["ldrsb.w @1", "ldrsb.w @4", "uxtb @5", "uxtb @2", "orrs.w @3 @6", "bx @7"];
    assert_eq!(listing(Isa::Thumb2), expected);
}

#[test]
fn x86_credits_sunk_and_folded_loads() {
    assert_eq!(listing(Isa::X86), ["movzx @1 @2", "shl @3", "movzx @4 @5", "or @6", "ret @7"]);
}
