//! Runs a function of IR text.
//!
//! The function gets a home in a small program: a static method with its signature, and a `main`
//! that builds the arguments, calls it and prints the result. The program is compiled as usual, and
//! then the method's code is exchanged for the function's. So the run has all the simulator's checks.

use std::fmt::{self, Write};
use std::str::FromStr;

use frontend_dex::dex::DexFile;
use oat_writer::{EncodedMethod, MethodInput};
use oatmill::Compiler;
use oatmill::ir::{Entity, Function, Module, Op, Type, Value};

use crate::differential::Build;
use crate::{Fault, Options};

/// Why a function could not be run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An argument is not spelt as one.
    #[error("`{0}` is no argument; write 5, 5L, 1.5f, 1.5d, null, or an int array as [1, 2]")]
    Argument(String),
    /// The arguments are not those of the function.
    #[error("the arguments do not have the function's types, which take {0} words")]
    Signature(u16),
    /// The function needs a dex file around it.
    #[error("`{0}` needs the classes, strings or handlers of a program, and so cannot run alone")]
    NeedsProgram(Op),
    /// The function got no code.
    #[error(transparent)]
    Method(#[from] oatmill::MethodError),
    /// The program around it got none.
    #[error(transparent)]
    Compiler(#[from] oatmill::Error),
    /// Its code has broken a rule.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// An argument or a result, spelt as the IR's constants are.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are Java's types")]
pub enum Datum {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Null,
    IntArray(Vec<i32>),
}

impl FromStr for Datum {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let parse = || {
            if let Some(list) = text.strip_prefix('[') {
                let items = list.strip_suffix(']')?.split_terminator(',');
                return items
                    .map(|it| it.trim().parse().ok())
                    .collect::<Option<_>>()
                    .map(Self::IntArray);
            }
            match text.split_at_checked(text.len().checked_sub(1)?)? {
                _ if text == "null" => Some(Self::Null),
                (number, "L") => number.parse().ok().map(Self::Long),
                (number, "f") => number.parse().ok().map(Self::Float),
                (number, "d") => number.parse().ok().map(Self::Double),
                _ => text.parse().ok().map(Self::Int),
            }
        };
        parse().ok_or_else(|| Error::Argument(text.into()))
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Long(value) => write!(f, "{value}L"),
            Self::Float(value) => write!(f, "{value:?}f"),
            Self::Double(value) => write!(f, "{value:?}d"),
            Self::Null => f.write_str("null"),
            Self::IntArray(items) => write!(f, "{items:?}"),
        }
    }
}

impl Datum {
    fn ty(&self) -> Type {
        match self {
            Self::Int(_) => Type::I32,
            Self::Long(_) => Type::I64,
            Self::Float(_) => Type::F32,
            Self::Double(_) => Type::F64,
            Self::Null | Self::IntArray(_) => Type::Ref,
        }
    }

    /// Bytecode that puts it in a register. `v0` to `v2` are free for use.
    fn load(&self, register: u32) -> String {
        match self {
            Self::Int(value) => format!("const v{register}, {value}\n"),
            Self::Long(value) => format!("const-wide v{register}, {value}\n"),
            Self::Float(value) => Self::Int(value.to_bits() as i32).load(register),
            Self::Double(value) => Self::Long(value.to_bits() as i64).load(register),
            Self::Null => Self::Int(0).load(register),
            Self::IntArray(items) => {
                let mut code = format!("const v0, {}\nnew-array v0, v0, [I\n", items.len());
                for (index, item) in items.iter().enumerate() {
                    let _ = writeln!(code, "const v1, {index}\nconst v2, {item}\naput v2, v0, v1");
                }
                code + &format!("move-object/16 v{register}, v0\n")
            }
        }
    }
}

/// How a call has ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// With a result, unless the function has none.
    Returned(Option<Datum>),
    /// With an exception, whose class has this simple name.
    Threw(String),
}

/// Prints as a file test states it: `== 6`, `returns` or `throws ArithmeticException`.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned(Some(result)) => write!(f, "== {result}"),
            Self::Returned(None) => f.write_str("returns"),
            Self::Threw(class) => write!(f, "throws {class}"),
        }
    }
}

/// Compiles one of a module's functions, and calls it.
pub fn call(
    module: &Module,
    func: &Function,
    arguments: &[Datum],
    build: Build,
) -> Result<Ending, Error> {
    let result = check(func, arguments)?;
    let image = oatmill::built_in_image();
    let compiler = Compiler::new(&image, build.compiler_options())?;
    let mut func = func.clone();
    // The stand-in's own code needs a register that is no argument.
    func.header.registers = func.header.registers.max(func.header.ins.saturating_add(1));
    let mut code = compiler.for_functions().compile(&mut func, module, &mut ())?;
    code.safepoints.iter_mut().for_each(|safepoint| safepoint.dex = THROW_PC);

    let registers = func.header.registers.saturating_add(code.extra_registers);
    let source = program(arguments, result, registers);
    let bytes = dex_builder::assemble(&source).map_err(Fault::load)?;
    let dex = DexFile::parse(&bytes).map_err(Fault::load)?;
    let mut compiled = compiler.compile(&dex, &|_| ())?;
    // Methods go by their names, so `function` is the first.
    let encoded =
        EncodedMethod::new(&compiler.stubs().intern(code)).map_err(oatmill::Error::from)?;
    compiled.classes[0].methods[0] = MethodInput::Compiled(encoded);
    let oat = compiled.link("/data/app/function.dex", dex.checksum())?.to_vec();

    let options = Options {
        collect_at_every_safepoint: build.collect,
        hardware_divide: build.hardware_divide,
        ..Options::default()
    };
    let outcome = crate::run_oat(&oat, &options)?;
    if !outcome.completed {
        let mut words = outcome.errors.split([' ', ':', '\n']);
        let class = words.find_map(|word| word.strip_prefix("java.lang."));
        return Ok(Ending::Threw(class.unwrap_or(&outcome.errors).into()));
    }
    let numbers = Vec::from_iter(outcome.output.lines().filter_map(|it| it.parse::<i64>().ok()));
    Ok(Ending::Returned(match (result, &numbers[..]) {
        (Type::I32, &[bits]) => Some(Datum::Int(bits as i32)),
        (Type::I64, &[bits]) => Some(Datum::Long(bits)),
        (Type::F32, &[bits]) => Some(Datum::Float(f32::from_bits(bits as u32))),
        (Type::F64, &[bits]) => Some(Datum::Double(f64::from_bits(bits as u64))),
        (Type::Ref, []) => Some(Datum::Null),
        (Type::Ref, [_length, items @ ..]) => {
            Some(Datum::IntArray(items.iter().map(|&item| item as i32).collect()))
        }
        _ => None,
    }))
}

/// Checks that the function can run alone with these arguments, and returns the type of its result.
fn check(func: &Function, arguments: &[Datum]) -> Result<Type, Error> {
    let mut words = vec![Type::Ref];
    for ty in arguments.iter().map(Datum::ty) {
        words.extend([ty, Type::Void].into_iter().take(ty.words() as usize));
    }
    let is_passed = |value: Value| match func[value].op {
        Op::Argument(word) => {
            words.get(usize::from(word)).map(|ty| ty.as_bits()) == Some(func[value].ty.as_bits())
        }
        _ => true,
    };
    if words.len() != 1 + usize::from(func.header.ins) || !func.arguments().all(is_passed) {
        return Err(Error::Signature(func.header.ins));
    }

    let mut result = Type::Void;
    for &inst in func.blocks.values().flat_map(|block| &block.insts) {
        let op = func[inst].op;
        if Entity::of(func, inst).is_some() || matches!(op, Op::Catch | Op::Lock(_)) {
            return Err(Error::NeedsProgram(op));
        }
        if let (Op::Return, &[value]) = (op, func.args(inst)) {
            result = func[value].ty;
        }
    }
    Ok(result)
}

/// The stand-in's `throw`, which the runtime accepts as the place of any check.
const THROW_PC: u32 = 1;

fn descriptor(ty: Type) -> &'static str {
    match ty {
        Type::Void => "V",
        Type::I32 => "I",
        Type::I64 => "J",
        Type::F32 => "F",
        Type::F64 => "D",
        Type::Ref => "[I",
    }
}

/// `main` prints a number's bits, or an array's length and then its elements.
fn program(arguments: &[Datum], result: Type, registers: u16) -> String {
    const FIRST_ARGUMENT: u32 = 4;
    let (mut loads, mut end) = (String::new(), FIRST_ARGUMENT);
    for argument in arguments {
        loads += &argument.load(end);
        end += argument.ty().words();
    }
    let parameters = String::from_iter(arguments.iter().map(|it| descriptor(it.ty())));
    let function = format!("function({parameters}){}", descriptor(result));
    let call = match arguments {
        [] => "invoke-static {}".into(),
        _ => format!("invoke-static/range {{v{FIRST_ARGUMENT} .. v{}}}", end - 1),
    };
    let out = "sget-object v3, Ljava/lang/System;->out:Ljava/io/PrintStream;";
    let print_int = "invoke-virtual {v3, v0}, Ljava/io/PrintStream;->println(I)V";
    let print_long = "invoke-virtual {v3, v0, v1}, Ljava/io/PrintStream;->println(J)V";
    let print = match result {
        Type::Void => String::new(),
        Type::I32 => format!("move-result v0\n{out}\n{print_int}"),
        Type::I64 => format!("move-result-wide v0\n{out}\n{print_long}"),
        Type::F32 => format!(
            "move-result v0
             invoke-static {{v0}}, Ljava/lang/Float;->floatToRawIntBits(F)I
             move-result v0\n{out}\n{print_int}"
        ),
        Type::F64 => format!(
            "move-result-wide v0
             invoke-static {{v0, v1}}, Ljava/lang/Double;->doubleToRawLongBits(D)J
             move-result-wide v0\n{out}\n{print_long}"
        ),
        Type::Ref => format!(
            "move-result-object v2
             if-eqz v2, :done
             {out}
             array-length v0, v2
             const/4 v1, 0
             :next
             {print_int}
             array-length v0, v2
             if-ge v1, v0, :done
             aget v0, v2, v1
             add-int/lit8 v1, v1, 1
             goto :next
             :done"
        ),
    };
    format!(
        ".class public LMain;
         .method static {function}
             .registers {registers}
             const/4 v0, 0
             throw v0
         .end method
         .method public static main([Ljava/lang/String;)V
             .registers {}
             {loads}
             {call}, LMain;->{function}
             {print}
             return-void
         .end method",
        end + 1
    )
}
