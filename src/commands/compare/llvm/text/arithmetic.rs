//! The operations without side effects.

use ir::{Op, Type, Value};

use super::{Typed, Writer, type_name};

/// How an intrinsic's name spells a type.
fn suffix(ty: Type) -> String {
    format!("{}{}", if ty.is_float() { 'f' } else { 'i' }, 32 * ty.words())
}

impl Writer<'_> {
    pub(super) fn arithmetic(&mut self, inst: Value, args: &[Typed]) -> String {
        let (op, ty, from) = (self.func[inst].op, self.func[inst].ty, self.operand_type(inst));
        let (result, (source, a)) = (type_name(ty), &args[0]);
        let b = args.get(1).map_or("", |(_, name)| name);
        let pick = |integer, float| if ty.is_float() { float } else { integer };
        let mut b = b.to_owned();
        if matches!(op, Op::Shl | Op::Shr | Op::Ushr) {
            b = temp!(self, "and i32 {b}, {}", 32 * ty.words() - 1);
            if ty == Type::I64 {
                b = temp!(self, "zext i32 {b} to i64");
            }
        }
        let binary = match op {
            Op::Add => pick("add", "fadd"),
            Op::Sub => pick("sub", "fsub"),
            Op::Mul => pick("mul", "fmul"),
            Op::Div => pick("sdiv", "fdiv"),
            Op::Rem => pick("srem", "frem"),
            Op::And => "and",
            Op::Or => "or",
            Op::Xor => "xor",
            Op::Shl => "shl",
            Op::Shr => "ashr",
            Op::Ushr => "lshr",
            _ => "",
        };
        match op {
            _ if !binary.is_empty() => temp!(self, "{binary} {result} {a}, {b}"),
            Op::Neg if ty.is_float() => temp!(self, "fneg {result} {a}"),
            Op::Neg => temp!(self, "sub {result} 0, {a}"),
            Op::Ror => self.intrinsic(
                "fshr",
                [ty, ty],
                &[args[0].clone(), args[0].clone(), args[1].clone()],
            ),
            Op::Abs => self.intrinsic("fabs", [ty, ty], args),
            Op::Sqrt => self.intrinsic("sqrt", [ty, ty], args),
            Op::Clz => self.intrinsic("ctlz", [ty, ty], &[args[0].clone(), ("i1", "false".into())]),
            Op::SwapBytes => self.intrinsic("bswap", [ty, ty], args),
            Op::Extend(bits) => {
                let narrow = temp!(self, "trunc i32 {a} to i{bits}");
                temp!(self, "sext i{bits} {narrow} to i32")
            }
            Op::Convert if from.is_float() && !ty.is_float() => {
                self.intrinsic(&format!("fptosi.sat.{}", suffix(ty)), [from, ty], args)
            }
            Op::Convert | Op::Bitcast | Op::Low => {
                let conversion = match (from.is_float(), ty.is_float(), from.words() < ty.words()) {
                    _ if op == Op::Bitcast => "bitcast",
                    (false, true, _) => "sitofp",
                    (.., true) => pick("sext", "fpext"),
                    (.., false) => pick("trunc", "fptrunc"),
                };
                temp!(self, "{conversion} {source} {a} to {result}")
            }
            Op::Select(cond) => {
                let holds = self.compare(inst, cond, args);
                temp!(self, "select i1 {holds}, {result} {}, {result} {}", args[2].1, args[3].1)
            }
            Op::Pair => self.pair(a, &b),
            Op::High => {
                let high = temp!(self, "lshr i64 {a}, 32");
                temp!(self, "trunc i64 {high} to i32")
            }
            Op::MulWide(signed) => {
                let widening = if signed { "sext" } else { "zext" };
                let [a, b] = [a, &b].map(|word| temp!(self, "{widening} i32 {word} to i64"));
                temp!(self, "mul i64 {a}, {b}")
            }
            _ => unreachable!("lowering leaves no {op} in a method"),
        }
    }

    pub(super) fn pair(&mut self, low: &str, high: &str) -> String {
        let [low, high] = [low, high].map(|word| temp!(self, "zext i32 {word} to i64"));
        let high = temp!(self, "shl i64 {high}, 32");
        temp!(self, "or i64 {low}, {high}")
    }

    /// Calls the form of an intrinsic that takes `operand` and yields `result`.
    fn intrinsic(&mut self, name: &str, [operand, result]: [Type; 2], args: &[Typed]) -> String {
        let callee = format!("{} @llvm.{name}.{}", type_name(result), suffix(operand));
        let types = Vec::from_iter(args.iter().map(|&(ty, _)| ty)).join(", ");
        self.declarations.insert(format!("declare {callee}({types})"));
        let args = Vec::from_iter(args.iter().map(|(ty, name)| format!("{ty} {name}"))).join(", ");
        temp!(self, "call {callee}({args})")
    }
}
