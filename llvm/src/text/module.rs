//! Gathers functions into a module.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use crate::LineTables;
use crate::target::Target;

// The metadata nodes that every module has. Each function's `DISubprogram` follows them.
pub(super) const UNLIKELY: &str = "!0";
pub(super) const STACK_POINTER: &str = "!1";
const FIRST_SUBPROGRAM: usize = 6;

/// The least that makes LLVM keep line numbers.
const DEBUG_INFO: &str = r#"!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!4}
!2 = distinct !DICompileUnit(language: DW_LANG_C, file: !3, emissionKind: LineTablesOnly)
!3 = !DIFile(filename: "ir", directory: "/")
!4 = !{i32 2, !"Debug Info Version", i32 3}
!5 = !DISubroutineType(types: !{})
"#;

/// A function without a name, so that equal ones can be shared.
#[derive(PartialEq, Eq, Hash)]
pub struct Definition {
    pub(super) result: &'static str,
    pub(super) parameters: String,
    pub(super) body: Vec<Statement>,
    /// The lines that it needs elsewhere in its module.
    pub(super) declarations: BTreeSet<String>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Statement {
    Label(String),
    /// `line` counts our own instructions from 1, and is 0 in the prologue.
    Instruction {
        text: String,
        line: usize,
    },
}

/// The symbol of a module's function.
pub fn function_name(position: usize) -> String {
    format!("f{position}")
}

pub fn module(
    definitions: &[&Definition],
    target: &Target,
    line_tables: LineTables,
) -> impl Display {
    fmt::from_fn(move |f| {
        for (position, definition) in definitions.iter().enumerate() {
            definition.write(f, position, line_tables)?;
        }
        for declaration in BTreeSet::from_iter(definitions.iter().flat_map(|d| &d.declarations)) {
            writeln!(f, "{declaration}")?;
        }
        writeln!(f, "declare i32 @personality(...)")?;
        writeln!(f, "declare i32 @llvm.read_register.i32(metadata)")?;
        writeln!(f, r#"attributes #0 = {{ optsize "frame-pointer"="none" }}"#)?;
        writeln!(f, r#"{UNLIKELY} = !{{!"branch_weights", i32 1, i32 1000}}"#)?;
        writeln!(f, r#"{STACK_POINTER} = !{{!"{}"}}"#, target.stack_pointer)?;
        match line_tables {
            LineTables::Record => f.write_str(DEBUG_INFO),
            LineTables::Omit => Ok(()),
        }
    })
}

impl Definition {
    fn write(&self, f: &mut Formatter<'_>, position: usize, lines: LineTables) -> fmt::Result {
        let (name, scope) = (function_name(position), FIRST_SUBPROGRAM + position);
        let has_lines = lines == LineTables::Record;
        write!(f, "define {} @{name}({}) #0", self.result, self.parameters)?;
        write!(f, r#" section ".text" personality i32 (...)* @personality"#)?;
        if has_lines {
            write!(f, " !dbg !{scope}")?;
        }
        writeln!(f, " {{")?;
        for statement in &self.body {
            match statement {
                Statement::Label(label) => writeln!(f, "{label}:")?,
                Statement::Instruction { text, line } if has_lines => {
                    writeln!(f, "{text}, !dbg !DILocation(line: {line}, scope: !{scope})")?
                }
                Statement::Instruction { text, .. } => writeln!(f, "{text}")?,
            }
        }
        writeln!(f, "}}")?;
        if has_lines {
            let fields = "file: !3, type: !5, unit: !2, spFlags: DISPFlagDefinition";
            writeln!(f, r#"!{scope} = distinct !DISubprogram(name: "{name}", {fields})"#)?;
        }
        Ok(())
    }
}
