//! JNI stubs. The simulator's C function hands its arguments to a method of the program.

use std::fmt::Write;

use frontend_dex::dex::DexFile;
use simulator::differential::Build;

const OBJECT: &str = "Ljava/lang/Object;";
const RESULTS: [&str; 10] = ["V", "Z", "B", "C", "S", "I", "J", "F", "D", OBJECT];
/// Wide values at each alignment, in registers and on the stack. `L` is an object and `0` null.
const PARAMETERS: [&str; 9] =
    ["", "J", "IJ", "L0", "FDL", "IIJL", "DIDLF", "0JIJL0D", "LIIIIIIJFL"];

/// How a value is made, moved and printed.
struct Kind {
    descriptor: &'static str,
    suffix: &'static str,
    printed_as: &'static str,
    words: usize,
}

fn kind(letter: char) -> Kind {
    let (descriptor, suffix, printed_as, words) = match letter {
        'J' => ("J", "-wide", "J", 2),
        'D' => ("D", "-wide", "D", 2),
        'F' => ("F", "", "F", 1),
        'L' | '0' => (OBJECT, "-object", OBJECT, 1),
        _ => ("I", "", "I", 1),
    };
    Kind { descriptor, suffix, printed_as, words }
}

/// Code that puts a value in `register`, and how Java prints that value.
fn make(letter: char, register: usize) -> (String, String) {
    let n = register as i64 + 1;
    let constant = |suffix, bits: i64| format!("const{suffix} v{register}, {bits}\n");
    match letter {
        'Z' => (constant("", 1), "1".into()),
        'B' | 'S' => (constant("", -n), (-n).to_string()),
        'C' => (constant("", 0xff00 + n), (0xff00 + n).to_string()),
        'J' => (constant("-wide", n << 40 | n), (n << 40 | n).to_string()),
        'F' => (constant("", (n as f32).to_bits().into()), format!("{n}.0")),
        'D' => (constant("-wide", (n as f64 + 0.1).to_bits() as i64), format!("{n}.1")),
        '0' => (constant("", 0), "null".into()),
        // A fresh string, which only the stub's table keeps alive.
        'L' => {
            let code = format!(
                "const v{register}, {n}
                 invoke-static/range {{v{register} .. v{register}}}, Ljava/lang/Integer;->toString(I)Ljava/lang/String;
                 move-result-object v{register}\n"
            );
            (code, n.to_string())
        }
        _ => (constant("", 1000 * n), (1000 * n).to_string()),
    }
}

fn print(letter: char, register: &str) -> String {
    let Kind { suffix, printed_as, words, .. } = kind(letter);
    format!(
        "move{suffix}/from16 v1, {register}
         sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
         invoke-virtual/range {{v0 .. v{words}}}, Ljava/io/PrintStream;->println({printed_as})V\n"
    )
}

#[derive(Default)]
struct Program {
    methods: String,
    main: String,
    expected: String,
    calls: usize,
}

impl Program {
    /// Adds a native method, its implementation, and a call. Every fifth one throws.
    fn add(&mut self, flags: &str, parameters: &str, result: &str) {
        self.calls += 1;
        let (id, is_static, throws) =
            (self.calls, flags.contains("static"), self.calls.is_multiple_of(5));
        let types: String = parameters.chars().map(|letter| kind(letter).descriptor).collect();
        let signature = format!("f{id}({types}){result}");
        let (mut call, mut body) = (String::new(), String::new());

        let first = 4 + usize::from(is_static);
        let mut next = 5;
        for letter in parameters.chars() {
            let (code, text) = make(letter, next);
            call += &code;
            body += &print(letter, &format!("p{}", next - first));
            self.expected += &(text + "\n");
            next += kind(letter).words;
        }
        let holder = if is_static { "const-class v0, LMain;" } else { "move-object/from16 v0, p0" };
        let holds_lock = format!(
            "invoke-static {{v0}}, Ljava/lang/Thread;->holdsLock({OBJECT})Z\nmove-result v0\n{}",
            print('I', "v0")
        );
        body += &format!("{holder}\n{holds_lock}");
        self.expected += if flags.contains("synchronized") { "1\n" } else { "0\n" };

        let invoke = if is_static { "static" } else { "virtual" };
        call += &if next == first {
            format!(":try{id}\ninvoke-static {{}}, LMain;->{signature}\n:end{id}\n")
        } else {
            let range = format!("v{first} .. v{}", next - 1);
            format!(":try{id}\ninvoke-{invoke}/range {{{range}}}, LMain;->{signature}\n:end{id}\n")
        };
        let letter = result.chars().next().expect("a descriptor");
        if throws {
            body += "const/4 v0, 0\nthrow v0\n";
            self.expected += "thrown\n";
        } else if letter == 'V' {
            body += "return-void\n";
        } else {
            let ((code, text), suffix) = (make(letter, 2), kind(letter).suffix);
            body += &format!("{code}return{suffix} v2\n");
            call += &format!("move-result{suffix} v2\n{}", print(letter, "v2"));
            self.expected += &(text + "\n");
        }
        let holder = if is_static { "const-class v0, LMain;" } else { "move-object v0, v4" };
        self.expected += "0\n";
        _ = write!(
            self.main,
            "{call}goto/16 :done{id}
             :caught{id}
             const-string v2, \"thrown\"\n{}
             :done{id}
             .catchall {{:try{id} .. :end{id}}} :caught{id}
             {holder}\n{holds_lock}",
            print('L', "v2")
        );
        let plain_flags = flags.replace("synchronized", "");
        _ = write!(
            self.methods,
            ".method public native {flags} {signature}\n.end method
             .method public {plain_flags} c_{signature}\n.registers 24\n{body}.end method\n"
        );
    }

    fn source(&self) -> String {
        format!(
            ".class public LMain;\n{}
             .method constructor <init>()V
                 .registers 1
                 invoke-direct {{p0}}, {OBJECT}-><init>()V
                 return-void
             .end method
             .method public static main([Ljava/lang/String;)V
                 .registers 24
                 new-instance v4, LMain;
                 invoke-direct {{v4}}, LMain;-><init>()V
                 {}
                 return-void
             .end method",
            self.methods, self.main
        )
    }
}

#[test]
fn stubs_pass_arguments_results_locks_and_exceptions() {
    let mut program = Program::default();
    for flags in ["", "static", "synchronized", "static synchronized"] {
        // Eleven calls for each kind, so that other results throw each time.
        for (result, parameters) in RESULTS.iter().cycle().zip(PARAMETERS.iter().cycle()).take(11) {
            program.add(flags, parameters, result);
        }
    }
    let dex = dex_builder::assemble(&program.source()).unwrap();
    for build in crate::ISAS.map(|isa| Build { collect: true, ..Build::new(isa) }) {
        if let Err(failure) = build.check(&DexFile::parse(&dex).unwrap(), &program.expected) {
            panic!("{build}: {failure}");
        }
    }
}
