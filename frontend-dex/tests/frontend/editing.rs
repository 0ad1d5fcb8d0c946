use oatmill_frontend_dex::archive;
use oatmill_frontend_dex::dex::{Category, Insn};
use oatmill_frontend_dex::edit::{self, Edit};
use oatmill_frontend_dex::verify::{Verdict, Verifier};

use crate::support::*;

#[test]
fn widening_moves_code_handlers_and_lines_together() {
    let dex = program("sem-exceptions");
    let before = world(&dex);
    let file = before.dex(before.current());
    let classes = file.class_defs().map(|def| before.definition(before.current(), def));
    let methods: Vec<_> =
        classes.flat_map(|class| &class.methods).filter(|m| m.code_offset != 0).collect();
    let edits: Vec<_> = methods.iter().map(|method| (method.id, Edit::Widen(300))).collect();
    let edited = edit::apply(file, &edits).pieces().concat();
    archive::dex_files(&edited).unwrap()[0].parse().unwrap();
    assert!(edit::was_edited(&edited, file.checksum()) && !edit::was_edited(&dex, file.checksum()));

    let after = world(&edited);
    let mut verifier = Verifier::new();
    for method in methods {
        let shift = edit::pc_shift(file, method, 300).unwrap();
        let widened = after.method(method.id);
        let (old, new) = (before.code(method).unwrap(), after.code(widened).unwrap());
        assert_eq!((new.registers, new.ins), (old.registers + 300, old.ins));
        assert_eq!(&new.units[shift as usize..], old.units);
        for (pc, _) in old.insns() {
            assert_eq!(
                after.dex(after.current()).line_at(&new, pc + shift),
                file.line_at(&old, pc)
            );
            let old = old.try_at(pc).into_iter().flat_map(|item| old.handlers(item.handlers));
            let new =
                new.try_at(pc + shift).into_iter().flat_map(|item| new.handlers(item.handlers));
            assert!(old.map(|h| (h.ty, h.pc + shift)).eq(new.map(|h| (h.ty, h.pc))));
        }
        assert_eq!(verifier.verify(&after, widened), verifier.verify(&before, method));
    }
}

const FINAL_FIELD: &str = ".class LA;\n.field final x:J
    .method constructor <init>(JF)V\n.registers 5
        invoke-direct {p0}, Ljava/lang/Object;-><init>()V
        iput-wide p1, p0, LA;->x:J
        return-void
    .end method
    .method static m()V\n.registers 0\nreturn-void\n.end method";

#[test]
fn arguments_are_copied_down_in_order() {
    let dex = assemble(FINAL_FIELD);
    let before = world(&dex);
    let (file, init) = (before.dex(before.current()), method(&before, "A", "<init>"));
    assert_eq!(edit::pc_shift(file, init, 1), Some(10));
    assert_eq!(edit::pc_shift(file, init, 65531), None);
    assert_eq!(edit::pc_shift(file, method(&before, "A", "m"), 1), Some(0));

    let edited = edit::apply(file, &[(init.id, Edit::Widen(1))]).pieces().concat();
    let after = world(&edited);
    let code = after.code(after.method(init.id)).unwrap();
    let copy = |kind, dst| Insn::Move { kind, dst, src: dst + 1 };
    let prefix =
        [copy(Category::Object, 1), copy(Category::Wide, 2), copy(Category::Single, 4), Insn::Nop];
    assert!(code.insns().take(4).map(|(_, insn)| insn).eq(prefix));
}

#[test]
fn an_interpreted_constructor_gets_its_barrier() {
    let dex = assemble(FINAL_FIELD);
    let before = world(&dex);
    let (file, a) = (before.dex(before.current()), class(&before, "A"));
    assert!(a.methods.iter().map(|method| edit::needs_barrier(a, method)).eq([true, false]));
    assert_eq!(edit::apply(file, &[]).pieces().concat(), dex);

    let edited = edit::apply(file, &[(a.methods[0].id, Edit::Barrier)]).pieces().concat();
    let after = world(&edited);
    for (method, last) in
        class(&after, "A").methods.iter().zip([Insn::ReturnVoidBarrier, Insn::ReturnVoid])
    {
        assert_eq!(after.code(method).unwrap().insns().last().unwrap().1, last);
        assert_eq!(Verifier::new().verify(&after, method), Verdict::Verified);
    }
}

/// What `dexdump` shows of a file's annotations and static values, once its verifier has passed it.
fn dexdump(dex: &[u8]) -> Vec<String> {
    let file = tempfile::NamedTempFile::with_suffix(".dex").unwrap();
    std::fs::write(&file, dex).unwrap();
    let mut command = std::process::Command::new("dexdump");
    let output = command.arg("-a").arg(file.path()).output().expect("tools/test installs dexdump");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout);
    let shown = text.lines().filter(|line| line.contains("VISIBILITY") || line.contains("value "));
    shown.map(str::to_owned).collect()
}

/// `dx` puts the code before the debug info, and our assembler after it.
#[test]
fn an_edited_file_has_a_true_map() {
    let ours = assemble(
        ".class public LA;\n.field static s:Ljava/lang/String; = \"text\"
         .method public static m(J)V\n.registers 2\n.line 1\nreturn-void\n.end method
         .method public static n(J)V\n.registers 2\n.line 2\nreturn-void\n.end method",
    );
    for dex in [program("sem-exceptions"), ours] {
        let world = world(&dex);
        let file = world.dex(world.current());
        let classes = file.class_defs().map(|def| world.definition(world.current(), def));
        let methods = classes.flat_map(|class| &class.methods).filter(|m| m.code_offset != 0);
        let edits = Vec::from_iter(methods.step_by(2).map(|method| (method.id, Edit::Widen(1))));
        let expected = dexdump(&dex);
        assert!(!expected.is_empty());
        assert_eq!(dexdump(&edit::apply(file, &edits).pieces().concat()), expected);
    }
}
