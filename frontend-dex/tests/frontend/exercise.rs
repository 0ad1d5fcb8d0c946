//! Takes any bytes through the whole frontend, and checks what must hold whatever they are. The
//! fuzzer shares this file.

use std::io::{self, Write};

use oatmill_frontend_dex::dex::{DexFile, Insn};
use oatmill_frontend_dex::edit::{self, Edit};
use oatmill_frontend_dex::link::{Class, FieldUse, World};
use oatmill_frontend_dex::verify::{Analysis, Block, Kind, Verdict, Verifier};
use oatmill_frontend_dex::{archive, compat};

/// Returns the verdict on each method, or nothing if the input is refused.
pub fn input(bytes: &[u8]) -> Vec<Verdict> {
    // Few mutations would get past the checksum.
    if let Ok(file) = DexFile::parse(bytes) {
        return dex(file);
    }
    let entries = archive::dex_files(bytes).unwrap_or_default();
    entries.iter().flat_map(|entry| entry.parse()).flat_map(dex).collect()
}

fn dex(file: DexFile<'_>) -> Vec<Verdict> {
    let boot = [DexFile::parse_trusted(core_library::DEX).unwrap()];
    let world = World::new(&boot, file);
    let _ = compat::check(&file, compat::Container::Archive);
    let mut verifier = Verifier::explaining();
    let (mut verdicts, mut edits, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    for class in file.class_defs().map(|def| world.definition(world.current(), def)) {
        for method in &class.methods {
            let Some(code) = world.code(method) else { continue };
            for insn in file.disassemble(&code).take(100) {
                write!(io::sink(), "{:?}", (insn.to_string(), file.line_at(&code, insn.pc)))
                    .unwrap();
            }
            let verdict = verifier.verify(&world, method);
            verdicts.push(verdict);
            assert_eq!(verdict == Verdict::Verified, verifier.failures().is_empty());
            let Ok(analysis) = verifier.analysis() else { continue };
            assert_ne!(verdict, Verdict::Hard);
            check_definitions(analysis, code.registers);
            resolve_members(&world, class, analysis);
            if edit::pc_shift(&file, method, 3).is_some() {
                edits.push((method.id, Edit::Widen(3)));
                expected.push(verdict);
            }
        }
    }

    let edited = edit::apply(&file, &edits).pieces().concat();
    let world = World::new(&boot, DexFile::parse(&edited).expect("an edited file is valid"));
    for (&(id, _), before) in edits.iter().zip(expected) {
        let after = verifier.verify(&world, world.method(id));
        assert!(after <= before, "widening {}: {:?}", world.java_method(id), verifier.failures());
    }
    verdicts
}

/// Asks what the SSA builder asks.
pub fn resolve_members(world: &World<'_>, class: &Class, analysis: &Analysis) {
    for insn in analysis.insns() {
        match *insn {
            Insn::Invoke { kind, method, .. } => {
                if let Some(call) = world.usable_call(class, kind, method) {
                    world.dispatch(class.id, call.method);
                }
            }
            Insn::FieldGet { object, field, .. } => {
                let usable = world.usable_field(
                    class,
                    field,
                    FieldUse { is_static: object.is_none(), is_store: false },
                );
                assert!(usable.is_none_or(|field| field.offset.is_multiple_of(4)));
            }
            _ => {}
        }
    }
}

/// Checks, apart from the verifier's own reasoning, that each register is written before it is
/// read, and that no block's entry claims a register which some edge into it lacks.
fn check_definitions(analysis: &Analysis, registers: u16) {
    if registers > 300 {
        return;
    }
    let on_entry = |block: &Block| {
        let mut defined = vec![false; registers.into()];
        for reg in 0..registers {
            let words = match analysis.kind(block, reg) {
                Kind::Dead => 0,
                Kind::Long | Kind::Double | Kind::ConstWide => 2,
                _ => 1,
            };
            defined[reg.into()..][..words].fill(true);
        }
        defined
    };
    let follow = |defined: &[bool], target: u32| {
        let target = &analysis.blocks()[target as usize];
        assert!(target.is_reachable());
        assert!(on_entry(target).iter().zip(defined).all(|(claimed, has)| claimed <= has));
    };
    for block in analysis.blocks().iter().filter(|block| block.is_reachable()) {
        let mut defined = on_entry(block);
        for insn in &analysis.insns()[block.insns()] {
            insn.for_each_read(|reg, wide| {
                assert!(
                    defined[reg.into()..][..1 + usize::from(wide)].iter().all(|&d| d),
                    "{insn:?}"
                );
            });
            if insn.can_throw() {
                analysis.catches(block).iter().for_each(|catch| follow(&defined, catch.block));
            }
            if let Some((reg, wide)) = insn.written() {
                defined[reg.into()..][..1 + usize::from(wide)].fill(true);
            }
        }
        analysis.successors(block).iter().for_each(|&target| follow(&defined, target));
    }
}
