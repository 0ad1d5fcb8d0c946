//! The stand-ins for library methods that no Java program can test by itself.

use frontend_dex::dex::DexFile;
use oatmill::Passes;
use simulator::Options;
use simulator::differential::Build;

use crate::boot::{compile, recompiled};
use crate::programs::programs;

fn assemble_main(classes: &str, body: &str) -> Vec<u8> {
    let source = format!(
        "{classes}
         .class public LMain;
         .method public static main([Ljava/lang/String;)V
             .registers 16
             {body}
             return-void
         .end method"
    );
    dex_builder::assemble(&source).unwrap()
}

/// Each kind of access to the first element of an array, with a collection after each.
#[test]
fn unsafe_accesses_agree_with_the_interpreter() {
    let print = |ty: &str, result: &str, registers: &str| {
        format!(
            "move-result{result} v12
             invoke-static {{}}, Ljava/lang/System;->gc()V
             sget-object v11, Ljava/lang/System;->out:Ljava/io/PrintStream;
             invoke-virtual {{v11, {registers}}}, Ljava/io/PrintStream;->println({ty})V\n"
        )
    };
    let mut body = "invoke-static {}, Lsun/misc/Unsafe;->getUnsafe()Lsun/misc/Unsafe;
                    move-result-object v0\n"
        .to_owned();
    for (name, ty, words) in
        [("Int", "I", 1), ("Long", "J", 2), ("Object", "Ljava/lang/Object;", 1)]
    {
        let (result, printed) = match name {
            "Int" => ("", "v12"),
            "Long" => ("-wide", "v12, v13"),
            _ => ("-object", "v12"),
        };
        let value = |register: u32, number: u32| match name {
            "Int" => format!("const v{register}, {number}\n"),
            "Long" => format!("const-wide v{register}, {}\n", u64::from(number) * 0x1_0000_0003),
            _ => format!(
                "const v{register}, {number}
                 invoke-static {{v{register}}}, Ljava/lang/Integer;->toString(I)Ljava/lang/String;
                 move-result-object v{register}\n"
            ),
        };
        let call = |method: String, operands: u32, returns: &str| {
            let (last, types) = (3 + operands * words, ty.repeat(operands as usize));
            format!(
                "invoke-virtual/range {{v0 .. v{last}}}, Lsun/misc/Unsafe;->{method}(Ljava/lang/Object;J{types}){returns}\n"
            )
        };
        let show = |suffix| call(format!("get{name}{suffix}"), 0, ty) + &print(ty, result, printed);
        body += &format!(
            "const/4 v1, 1\nnew-array v1, v1, [{ty}\nconst-wide/16 v2, {}\n",
            8 + 4 * words
        );
        for (number, put) in (1..).zip([
            format!("put{name}"),
            format!("putOrdered{name}"),
            format!("put{name}Volatile"),
        ]) {
            body += &(value(4, number) + &call(put, 1, "V") + &show("") + &show("Volatile"));
        }
        // The second exchange expects what the first has replaced.
        for number in [7, 8] {
            body += &(value(4 + words, number) + &call(format!("compareAndSwap{name}"), 2, "Z"));
            body += &(print("Z", "", "v12") + &show(""));
        }
    }
    let dex = assemble_main("", &body);
    let expected = simulator::interpret(&dex, &Options::default()).unwrap();
    assert!(expected.output.starts_with("1\n1\n2\n2\n3\n3\ntrue\n7\nfalse\n7\n"), "{expected:?}");
    for build in crate::ISAS.map(|isa| Build { collect: true, ..Build::new(isa) }) {
        if let Err(failure) = build.check(&DexFile::parse(&dex).unwrap(), &expected.output) {
            panic!("{build}: {failure}");
        }
    }
}

/// Unoptimised boot code calls every native through its stub, as the stock compiler's does.
#[test]
fn boot_code_gets_round_jni() {
    let sheep = ".class LSheep;
                 .implements Ljava/lang/Cloneable;
                 .method constructor <init>()V
                     .registers 1
                     invoke-direct {p0}, Ljava/lang/Object;-><init>()V
                     return-void
                 .end method
                 .method twin()V
                     .registers 1
                     invoke-super {p0}, Ljava/lang/Object;->clone()Ljava/lang/Object;
                     return-void
                 .end method";
    let cloning = "const/16 v1, 1000
                   :again
                   new-instance v0, LSheep;
                   invoke-direct {v0}, LSheep;-><init>()V
                   invoke-virtual {v0}, LSheep;->twin()V
                   add-int/lit8 v1, v1, -1
                   if-nez v1, :again";
    for isa in crate::ISAS {
        let options = oatmill::Options { isa, ..Default::default() };
        let image = recompiled(&oatmill::Options { passes: Passes::NONE, ..options.clone() });
        let run = |dex: &[u8]| {
            let file = compile(&image, &options, dex);
            simulator::run_oat_on(&image, &file, &Options::default()).unwrap()
        };
        let allocations = run(&assemble_main(sheep, cloning)).allocations;
        assert!(allocations.fast > 1900, "{isa:?}: {allocations:?}");
        let program = &programs("sem-library-routines")[0];
        assert_eq!(run(&program.dex).output, program.expected, "{isa:?}");
    }
}
