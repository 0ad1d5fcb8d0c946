//! The operations without side effects.

use ir::{Op, Type, Value};

use super::writer::{Typed, Writer, comma_separated, type_name, types};

/// How an intrinsic's name spells a type.
fn suffix(ty: Type) -> String {
    format!("{}{}", if ty.is_float() { 'f' } else { 'i' }, 32 * ty.words())
}

/// LLVM's name for an operation on two values of `ty`, if `op` is one.
fn binary_name(op: Op, ty: Type) -> Option<&'static str> {
    let pick = |integer, float| if ty.is_float() { float } else { integer };
    Some(match op {
        Op::Add => pick("add", "fadd"),
        Op::Sub => pick("sub", "fsub"),
        Op::Mul => pick("mul", "fmul"),
        Op::Div => pick("sdiv", "fdiv"),
        Op::Rem => pick("srem", "frem"),
        Op::And => "and",
        Op::Or => "or",
        Op::Xor => "xor",
        _ => return None,
    })
}

impl Writer<'_> {
    pub fn arithmetic(&mut self, inst: Value, args: &[Typed]) -> String {
        let (op, ty) = (self.func[inst].op, self.func[inst].ty);
        let a = &args[0];
        if let Some(name) = binary_name(op, ty) {
            return temp!(self, "{name} {a}, {}", args[1].name);
        }
        match op {
            Op::Shl => self.shift("shl", ty, args),
            Op::Shr => self.shift("ashr", ty, args),
            Op::Ushr => self.shift("lshr", ty, args),
            Op::Neg if ty.is_float() => temp!(self, "fneg {a}"),
            Op::Neg => temp!(self, "sub {} 0, {}", a.ty, a.name),
            Op::Ror => self.intrinsic("fshr", ty, ty, &[a.clone(), a.clone(), args[1].clone()]),
            Op::Abs => self.intrinsic("fabs", ty, ty, args),
            Op::Sqrt => self.intrinsic("sqrt", ty, ty, args),
            Op::Clz => {
                let zero_is_undefined = Typed { ty: "i1", name: "false".into() };
                self.intrinsic("ctlz", ty, ty, &[a.clone(), zero_is_undefined])
            }
            Op::SwapBytes => self.intrinsic("bswap", ty, ty, args),
            Op::Extend(bits) => {
                let narrow = temp!(self, "trunc {a} to i{bits}");
                temp!(self, "sext i{bits} {narrow} to i32")
            }
            Op::Convert | Op::Low => self.convert(self.operand_type(inst), ty, args),
            Op::Bitcast => temp!(self, "bitcast {a} to {}", type_name(ty)),
            Op::Select(cond) => {
                let holds = self.compare(inst, cond, args);
                temp!(self, "select i1 {holds}, {}, {}", args[2], args[3])
            }
            Op::Pair => self.pair(&a.name, &args[1].name),
            Op::High => {
                let high = temp!(self, "lshr {a}, 32");
                temp!(self, "trunc i64 {high} to i32")
            }
            Op::MulWide(signed) => {
                let extension = if signed { "sext" } else { "zext" };
                let [a, b] = [a, &args[1]].map(|word| temp!(self, "{extension} {word} to i64"));
                temp!(self, "mul i64 {a}, {b}")
            }
            _ => unreachable!("lowering leaves no {op} in a method"),
        }
    }

    /// LLVM leaves a count past the width undefined, and wants it in the type of the value.
    fn shift(&mut self, name: &str, ty: Type, args: &[Typed]) -> String {
        let mut count = temp!(self, "and {}, {}", args[1], 32 * ty.words() - 1);
        if ty == Type::I64 {
            count = temp!(self, "zext i32 {count} to i64");
        }
        temp!(self, "{name} {}, {count}", args[0])
    }

    fn convert(&mut self, from: Type, to: Type, args: &[Typed]) -> String {
        let widens = from.words() < to.words();
        let name = match (from.is_float(), to.is_float()) {
            // Java saturates, where a plain `fptosi` is undefined.
            (true, false) => {
                return self.intrinsic(&format!("fptosi.sat.{}", suffix(to)), from, to, args);
            }
            (false, true) => "sitofp",
            (true, true) if widens => "fpext",
            (true, true) => "fptrunc",
            (false, false) if widens => "sext",
            (false, false) => "trunc",
        };
        temp!(self, "{name} {} to {}", args[0], type_name(to))
    }

    pub fn pair(&mut self, low: &str, high: &str) -> String {
        let [low, high] = [low, high].map(|word| temp!(self, "zext i32 {word} to i64"));
        let high = temp!(self, "shl i64 {high}, 32");
        temp!(self, "or i64 {low}, {high}")
    }

    /// Calls the form of an intrinsic that takes `operand` and yields `result`.
    fn intrinsic(&mut self, name: &str, operand: Type, result: Type, args: &[Typed]) -> String {
        let callee = format!("{} @llvm.{name}.{}", type_name(result), suffix(operand));
        self.declarations.insert(format!("declare {callee}({})", types(args)));
        temp!(self, "call {callee}({})", comma_separated(args))
    }
}
