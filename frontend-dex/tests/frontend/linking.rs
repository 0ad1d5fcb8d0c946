use oatmill_frontend_dex::dex::{FieldIdx, InvokeKind, MethodIdx};
use oatmill_frontend_dex::link::{Class, ClassId, FieldUse, HierarchyError, World};

use crate::support::*;

fn offsets(world: &World<'_>, name: &str) -> Vec<u32> {
    let class = class(world, name);
    class.static_fields().iter().chain(class.instance_fields()).map(|field| field.offset).collect()
}

fn native(method: &str) -> String {
    format!(".method native {method}\n.end method\n")
}

/// The slots after `Object`'s.
fn vtable(world: &World<'_>, class: &Class) -> Vec<String> {
    let inherited = world.class(world.object_class().unwrap()).unwrap().vtable().len();
    class.vtable().skip(inherited).map(|id| world.java_method(id).to_string()).collect()
}

#[test]
fn fields_go_by_group_and_name() {
    let dex = assemble(
        ".class LA;\n.field a:J\n.field b:B\n.field c:I\n.field d:LA;\n.field static s:D\n.field static t:[I
         .class LB;\n.super LA;\n.field w:J
         .class LTwins;\n.field x:I\n.field x:S\n.field y:I",
    );
    let world = world(&dex);
    assert_eq!(offsets(&world, "A"), [112, 104, 16, 12, 24, 8]);
    assert_eq!((class(&world, "A").object_size, class(&world, "A").class_size), (28, 120));
    assert_eq!(offsets(&world, "B"), [32]);
    assert_eq!(offsets(&world, "Twins"), [0, 0, 16]);
}

#[test]
fn a_package_private_method_is_overridden_only_within_its_package() {
    let (hidden, open) = (native("m()V"), native("public m()V"));
    let dex = assemble(&format!(
        ".class public Lp/A;\n{hidden}.class public Lq/B;\n.super Lp/A;\n{open}
         .class public Lp/C;\n.super Lq/B;\n{open}"
    ));
    let world = world(&dex);
    assert_eq!(vtable(&world, class(&world, "q.B")), ["void p.A.m()", "void q.B.m()"]);
    assert_eq!(vtable(&world, class(&world, "p.C")), ["void p.C.m()", "void q.B.m()"]);
}

#[test]
fn mirandas_take_slots_that_subclasses_override() {
    let dex = assemble(&format!(
        ".class interface abstract LI;\n.method public abstract i()V\n.end method
         .class interface abstract LJ;\n.implements LI;\n.method public abstract j()V\n.end method
         .class abstract LA;\n.implements LJ;\n{}.class LB;\n.super LA;\n{}",
        native("z()V"),
        native("public i()V")
    ));
    let world = world(&dex);
    let [i, j, a, b] = ["I", "J", "A", "B"].map(|name| class(&world, name));
    assert_eq!(*b.interfaces, [j.id, i.id]);
    assert_eq!(vtable(&world, a), ["void A.z()", "void J.j()", "void I.i()"]);
    assert_eq!(vtable(&world, b), ["void A.z()", "void J.j()", "void B.i()"]);
    assert_eq!(world.dispatch(b.id, &i.methods[0]), Some(&b.methods[0]));
    assert_eq!(world.dispatch(world.string_class().unwrap(), &i.methods[0]), None);
    assert_eq!(world.descendants(i.id), [a.id, b.id]);
    assert_eq!(world.descendants(a.id), [b.id]);
}

#[test]
fn each_link_error_is_explained() {
    let parents = format!(
        ".class final LFinal;\n.class Lp/Hidden;\n.class LOrphan;\n.super LGone;\n.class LPlain;\n{}",
        native("final m()V")
    );
    for (rest, expected) in [
        (".super LGone;".into(), "its parent Gone is missing"),
        (".super LOrphan;".into(), "its parent Orphan does not link"),
        (".super Lp/Hidden;".into(), "its parent p.Hidden is not accessible"),
        (".super LFinal;".into(), "Final cannot be extended"),
        (".implements LPlain;".into(), "Plain is not an interface"),
        (format!(".super LPlain;\n{}", native("m()V")), "it overrides the final void Plain.m()"),
        (
            format!(".implements Ljava/lang/Runnable;\n{}", native("run()V")),
            "an interface needs void X.run() to be public",
        ),
    ] {
        let dex = assemble(&format!("{parents}.class LX;\n{rest}"));
        let world = world(&dex);
        let x = class(&world, "X");
        assert_eq!(world.describe_error(x, x.error.unwrap()).to_string(), expected);
        assert_eq!(
            (world.find_class(world.current(), b"[LX;"), world.link_current()),
            (None, Ok(()))
        );
    }
}

#[test]
fn cycles_are_refused() {
    for source in [
        ".class LA;\n.super LA;",
        ".class LA;\n.super LB;\n.class LB;\n.super LC;\n.class LC;\n.super LB;",
        ".class interface LA;\n.implements LB;\n.class interface LB;\n.implements LGone;\n.implements LA;",
    ] {
        assert!(matches!(world(&assemble(source)).link_current(), Err(HierarchyError::Cycle(_))));
    }
}

#[test]
fn any_finalize_method_marks_a_class_and_its_subclasses() {
    let dex = assemble(&format!(
        ".class LA;\n{}.class LB;\n.super LA;\n.class LC;\n{}",
        native("finalize(I)I"),
        native("m()V")
    ));
    let world = world(&dex);
    assert_eq!(["A", "B", "C"].map(|name| class(&world, name).finalizable), [true, true, false]);
}

#[test]
fn arrays_are_assignable_and_joined_by_their_elements() {
    let dex = assemble(".class LA;\n.class LB;\n.super LA;\n.class final LC;\n.super LA;");
    let world = world(&dex);
    let find = |name: &str| world.find_class(world.current(), name.as_bytes()).unwrap();
    let objects = find("[Ljava/lang/Object;");
    assert!(world.is_assignable(find("[[LB;"), find("[[LA;")));
    assert!(world.is_assignable(find("[[I"), objects));
    assert!(world.is_assignable(find("[I"), find("Ljava/lang/Cloneable;")));
    assert!(!world.is_assignable(find("[I"), objects));
    assert!(!world.is_assignable(find("[LA;"), find("[LB;")));
    assert_eq!(world.join(find("[LB;"), find("[LC;")), Some(find("[LA;")));
    assert_eq!(world.join(find("[[I"), find("[[J")), Some(objects));
    assert_eq!(world.join(find("[I"), find("LA;")), world.object_class());
    assert_eq!(["[I", "[LC;", "[LA;"].map(|name| world.is_exact(find(name))), [true, true, false]);
    assert_eq!(find("[I").component(), Some(ClassId::primitive(b'I')));
}

#[test]
fn fast_paths_need_access_and_the_right_kind() {
    let dex = assemble(&format!(
        ".class public Lp/A;\n.field private a:I\n.field protected b:I\n.field public final c:I\n{0}{1}
         .class public Lq/B;\n.super Lp/A;\n{0}.class public Lq/C;\n.super Lq/B;\n.class Lq/D;",
        native("public m()V"),
        native("public final n()V")
    ));
    let world = world(&dex);
    let [a, c, d] = ["p.A", "q.C", "q.D"].map(|name| class(&world, name));
    let usable = |from, is_static, is_store| {
        [0, 1, 2].map(|i| {
            world.usable_field(from, FieldIdx(i), FieldUse { is_static, is_store }).is_some()
        })
    };
    assert_eq!(usable(a, false, true), [true, true, true]);
    assert_eq!(usable(c, false, true), [false, true, false]);
    assert_eq!(usable(d, false, false), [false, false, true]);
    assert_eq!(usable(a, true, false), [false; 3]);

    let target =
        |from, kind, i| world.usable_call(from, kind, MethodIdx(i)).map(|call| call.target);
    assert_eq!(target(d, InvokeKind::Virtual, 0), Some(None));
    assert_eq!(target(d, InvokeKind::Virtual, 1), Some(Some(method(&world, "p.A", "n"))));
    assert_eq!(target(c, InvokeKind::Super, 0), Some(Some(method(&world, "q.B", "m"))));
    for kind in [InvokeKind::Super, InvokeKind::Static, InvokeKind::Direct, InvokeKind::Interface] {
        assert_eq!(target(d, kind, 0), None);
    }
}
