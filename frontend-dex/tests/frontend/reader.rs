use oatmill_frontend_dex::compat::{self, Container};
use oatmill_frontend_dex::dex::*;

use crate::support::*;

const SAMPLE: &str = r#".class LA;
    .field static a:I = -2
    .field static b:J = 0x1234567890
    .field static c:Ljava/lang/String; = "\u0000\u001b[2J\u202e\ud800é"
    .method static m([[IJ)V
        .registers 300
        .line 7
        const/high16 v0, 0x7f800000
        .line 3
        :again
        rsub-int/lit8 v1, v0, -3
        shl-long/2addr v2, v0
        invoke-static/range {p0 .. p2}, LA;->m([[IJ)V
        if-gez v0, :again
        return-void
    .end method"#;

fn only_code<'a>(file: &DexFile<'a>) -> CodeItem<'a> {
    file.code_item(file.class_data(ClassDefIdx(0)).methods().next().unwrap().code_offset).unwrap()
}

#[test]
fn decodes_and_prints_instructions() {
    let dex = assemble(SAMPLE);
    let file = DexFile::parse(&dex).unwrap();
    let code = only_code(&file);
    assert_eq!(
        file.disassemble(&code).map(|insn| insn.to_string()).collect::<Vec<_>>(),
        [
            "const/high16 v0, #+2139095040",
            "rsub-int/lit8 v1, v0, #-3",
            "shl-long/2addr v2, v0",
            "invoke-static/range {v297 .. v299}, void A.m(int[][], long) // method@0",
            "if-gez v0, -6 // 0x0002",
            "return-void",
        ]
    );
    let decoded = |pc| code.decode(pc).unwrap().0;
    assert_eq!(decoded(2), Insn::BinaryLit { op: BinaryOp::Sub, dst: 1, a: 0, literal: -3 });
    assert_eq!(
        decoded(4),
        Insn::Binary { op: BinaryOp::Shl, ty: NumType::Long, dst: 2, a: 2, b: 0 }
    );
    assert_eq!(decoded(8), Insn::If { cond: Cond::Ge, a: 0, b: None, target: 2 });
    assert_eq!(code.decode(11), Err(DecodeError::Truncated));
    assert_eq!([0, 1, 2, 9].map(|pc| file.line_at(&code, pc).unwrap()), [7, 7, 3, 3]);
}

#[test]
fn names_every_opcode_as_the_assembler_does() {
    let names: Vec<_> = (0..=0xe2).map(opcode_name).collect();
    let assigned =
        names.into_iter().filter(|name| !name.contains("unused") && !name.contains("barrier"));
    let (mut ours, mut theirs) = (
        Vec::from_iter(assigned),
        Vec::from_iter(dex_builder::mnemonics().map(|name| name.to_string())),
    );
    ours.sort();
    theirs.sort();
    assert_eq!(ours, theirs);
}

#[test]
fn reads_static_values_and_escapes_text() {
    let dex = assemble(SAMPLE);
    let file = DexFile::parse(&dex).unwrap();
    let values: Vec<_> = file.static_values(ClassDefIdx(0)).collect();
    let [StaticValue::Int(-2), StaticValue::Long(0x12_3456_7890), StaticValue::String(s)] =
        values[..]
    else {
        panic!("{values:?}");
    };
    assert_eq!(names::quoted(file.string(s)).to_string(), r#""\u0000\u001b[2J\u202e\ud800é""#);
    for index in (0..file.string_count()).map(StringIdx) {
        assert_eq!(file.find_string(file.string(index)), Some(index));
    }
    assert_eq!(file.find_type(b"LB;"), None);
}

#[test]
fn a_fault_is_named_with_its_place() {
    let dex = assemble(SAMPLE);
    let word = |at: usize| u32::from_le_bytes(dex[at..at + 4].try_into().unwrap()) as usize;
    let (strings, class) = (word(60), word(100));
    let code = DexFile::parse(&dex)
        .unwrap()
        .class_data(ClassDefIdx(0))
        .methods()
        .next()
        .unwrap()
        .code_offset as usize;
    for (at, bytes, place, expected) in [
        (4, &b"041"[..], 4, "version 041"),
        (34, b"\x01", dex.len(), "truncated"),
        (56, b"\xff\xff\xff\xff", 56, "4294967295 strings"),
        (strings, b"\xff\xff\xff\x7f", 0x7fff_ffff, "string 0 has no end"),
        (word(strings) + 1, b"\xff", word(strings), "not modified UTF-8"),
        (word(strings + 4) + 1, b"~", word(strings + 8), "string 2 is out of order"),
        (class + 8, b"\xfe", class, "no class"),
        (class + 24, b"\xff\xff", class, "members of A do not fit"),
        (class + 28, b"\x3b\0", 0x3b, "outside the section"),
        (code + 2, b"\xff\xff", code, "more arguments than registers"),
        (code + 12, b"\xff\xff\xff\xff", code, "code of void A.m(int[][], long)"),
    ] {
        let mut bad = dex.clone();
        bad[at..at + bytes.len()].copy_from_slice(bytes);
        let error = DexFile::parse(&bad).unwrap_err();
        assert!(error.offset == place && error.message.contains(expected), "{expected}: {error}");
    }
    assert!((0..dex.len()).all(|length| DexFile::parse(&dex[..length]).is_err()));
}

#[test]
fn a_newer_file_is_loadable_from_an_archive_if_it_uses_nothing_newer() {
    let complaint = |dex: &[u8], container| {
        compat::check(&DexFile::parse(dex).unwrap(), container).map_err(|e| e.to_string())
    };
    let mut dex = assemble(SAMPLE);
    assert_eq!(complaint(&dex, Container::None), Ok(()));
    dex[6] = b'8';
    assert_eq!(complaint(&dex, Container::Archive), Ok(()));
    let message = complaint(&dex, Container::None).unwrap_err();
    assert!(message.contains("it is dex 038, not 035; it uses nothing newer, so put it in a jar"));
    let call = dex.windows(2).position(|unit| unit == [0x77, 3]).unwrap();
    dex[call] = 0xfd;
    let message = complaint(&dex, Container::Archive).unwrap_err();
    assert!(message.contains("invoke-custom/range at 0x0005, in void A.m("), "{message}");
    assert!(message.ends_with("`d8 --min-api 19`"));

    for (method, feature) in [
        ("public m()V", Some("default interface method")),
        ("static m()V", Some("static interface method")),
        ("static <clinit>()V", None),
    ] {
        let mut dex = assemble(&format!(
            ".class interface LI;\n.method {method}\n.registers 1\nreturn-void\n.end method"
        ));
        assert_eq!(complaint(&dex, Container::None), Ok(()), "any dex 035 is loadable");
        dex[6] = b'7';
        match (complaint(&dex, Container::Archive), feature) {
            (Err(message), Some(feature)) => assert!(message.contains(feature), "{message}"),
            (outcome, feature) => assert_eq!((outcome, feature), (Ok(()), None)),
        }
    }
}
