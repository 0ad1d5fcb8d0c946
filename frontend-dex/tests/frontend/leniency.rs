//! Files that no dexer writes, but that the runtime's `dex_file_verifier.cc` accepts.

use oatmill_frontend_dex::dex::{ClassDefIdx, DexFile, FieldIdx, InvokeKind, MethodIdx};
use oatmill_frontend_dex::link::FieldUse;
use oatmill_frontend_dex::verify::Verdict;

use crate::exercise;
use crate::support::*;

const SAMPLE: &str = r#".class public LA;
    .source "A.java"
    .field static s:I = 1
    .field static t:I = 2
    .method public static axb()V
        .registers 0
        .line 3
        return-void
    .end method
    .class public LB;
    .field static only:I = 3"#;

const PROTOS: usize = 76;
const METHODS: usize = 92;
const CLASS_DEFS: usize = 100;

fn word(dex: &[u8], at: usize) -> usize {
    u32::from_le_bytes(dex[at..at + 4].try_into().unwrap()) as usize
}

fn patched(dex: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    let mut dex = dex.to_vec();
    dex[at..][..bytes.len()].copy_from_slice(bytes);
    dex
}

#[test]
fn junk_that_the_runtime_never_reads_is_ignored() {
    let dex = assemble(SAMPLE);
    let (a, b) = (word(&dex, CLASS_DEFS), word(&dex, CLASS_DEFS) + 32);
    let file = DexFile::parse(&dex).unwrap();
    let code = file.class_data(ClassDefIdx(0)).methods().next().unwrap().code_offset as usize;
    for (what, at, bytes) in [
        ("padding after a class's type", a + 2, &b"\xde\xad"[..]),
        ("padding after its superclass", a + 10, b"\xde\xad"),
        ("padding after a return type", word(&dex, PROTOS) + 6, b"\xde\xad"),
        ("a class's high flags", b + 6, b"\x04\0"),
        ("a source file that is no string", a + 16, b"\xef\xbe\xad\xde"),
        ("debug info outside the file", code + 8, b"\xff\xff\xff\xff"),
        ("debug info in the header", code + 8, b"\x01\0\0\0"),
        ("more static values than fields", b + 28, &dex[a + 28..a + 32]),
    ] {
        let odd = patched(&dex, at, bytes);
        DexFile::parse(&odd).unwrap_or_else(|error| panic!("{what}: {error}"));
        assert_eq!(exercise::input(&odd), [Verdict::Verified], "{what}");
        let world = world(&odd);
        assert_eq!(["A", "B"].map(|name| class(&world, name).error), [None, None], "{what}");
    }
}

#[test]
fn odd_names_and_long_signatures_are_accepted() {
    let parameters = "J".repeat(300);
    let dex = assemble(&format!(
        ".class LA;\n.method static <>({parameters})V\n.registers 600\nreturn-void\n.end method"
    ));
    assert_eq!(exercise::input(&dex), [Verdict::Verified]);
}

#[test]
fn a_reference_without_a_prototype_rejects_only_the_class_that_uses_it() {
    let dex = assemble(
        ".class LA;\n.method static calls()V\n.registers 0\ninvoke-static {}, LZ;->m()V
         return-void\n.end method
         .class LB;\n.method static sound()V\n.registers 0\nreturn-void\n.end method",
    );
    let odd = patched(&dex, word(&dex, METHODS) + 2 * 8 + 2, b"\xff\xff");
    assert_eq!(exercise::input(&odd), [Verdict::Hard, Verdict::Verified]);
}

/// The runtime compares signatures by their text.
#[test]
fn equal_prototypes_name_the_same_method() {
    let dex = assemble(
        ".class public LA;\n.method public native m(LX;)V\n.end method
         .class public LB;\n.super LA;\n.method public native m(LY;)V\n.end method",
    );
    let protos = word(&dex, PROTOS);
    let odd = patched(&dex, protos + 12 + 8, &dex[protos + 8..][..4]);
    for (dex, overrides) in [(dex, false), (odd, true)] {
        let world = world(&dex);
        let slots = ["A", "B"].map(|class| method(&world, class, "m").index);
        assert_eq!(slots[0] == slots[1], overrides);
    }
}

/// An index is stored as a difference, so it can descend only by wrapping round.
#[test]
fn members_may_come_in_any_order() {
    let dex = assemble(
        ".class public LA;\n.field a:I\n.field b:I
         .method public native m()V\n.end method\n.method public native n()V\n.end method",
    );
    const BACK_ONE: [u8; 5] = [0xff, 0xff, 0xff, 0xff, 0x0f];
    const PUBLIC_NATIVE: [u8; 2] = [0x81, 0x02];
    let class_data: [&[u8]; 9] = [
        &[0, 2, 0, 2],
        &[1, 0],
        &BACK_ONE,
        &[0, 1],
        &PUBLIC_NATIVE,
        &[0],
        &BACK_ONE,
        &PUBLIC_NATIVE,
        &[0],
    ];
    let mut odd = patched(&dex, word(&dex, CLASS_DEFS) + 24, &(dex.len() as u32).to_le_bytes());
    odd.extend(class_data.concat());
    let odd = patched(&odd, 32, &(odd.len() as u32).to_le_bytes());

    let world = world(&odd);
    let a = class(&world, "A");
    let offset =
        |index| world.usable_field(a, FieldIdx(index), FieldUse::INSTANCE_LOAD).unwrap().offset;
    assert_eq!([0, 1].map(offset), [8, 12], "fields are laid out by name");
    let slot = |index| world.usable_call(a, InvokeKind::Virtual, MethodIdx(index)).unwrap().index;
    assert_eq!(slot(0), slot(1) + 1, "slots are given in the class's own order");
}
