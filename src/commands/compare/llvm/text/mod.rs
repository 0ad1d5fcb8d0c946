//! Writes a lowered function as LLVM text.
//!
//! References are plain words, and pointers use the typed syntax, which old and new LLVMs both
//! read. Calls go to the same thunks as ours do, by the processor's C convention.

/// Writes an instruction that has no result.
macro_rules! emit {
    ($writer:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.text.extend([&line, "\n"]);
    }};
}

/// Writes an instruction, and yields the name of its result.
macro_rules! temp {
    ($writer:ident, $($format:tt)*) => {{
        let (instruction, name) = (format!($($format)*), $writer.fresh());
        emit!($writer, "%{name} = {instruction}");
        format!("%{name}")
    }};
}

mod arithmetic;
mod runtime;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use art_abi::layout::{array, thread};
use art_abi::{Entrypoint, Isa};
use ir::analysis::Cfg;
use ir::{Block, Cond, Fence, Function, Op, Region, Trap, Type, Value, Width};

/// What every module ends with.
pub const EPILOGUE: &str = "declare i32 @personality(...)
declare i32 @llvm.read_register.i32(metadata)
attributes #0 = { optsize \"frame-pointer\"=\"none\" }
!0 = !{!\"branch_weights\", i32 1, i32 1000}
";

/// A function without a name, so that equal ones can be shared.
#[derive(PartialEq, Eq, Hash)]
pub struct Definition {
    result: &'static str,
    rest: String,
    /// The lines that it needs elsewhere in its module.
    pub declarations: BTreeSet<String>,
}

impl Definition {
    pub fn new(func: &Function, isa: Isa) -> Self {
        let mut cfg = Cfg::default();
        cfg.compute(func);
        let (text, allocas, declarations) = Default::default();
        let mut writer =
            Writer { func, isa, text, allocas, declarations, names: 0, result: "void" };
        writer.entry();
        for &block in &cfg.order {
            writer.block(block, &cfg);
        }
        let words = (0..=func.header.ins)
            .map(|word| writer.argument(word.into(), "i32", format!("%a{word}")));
        let (words, allocas) =
            (Vec::from_iter(words).join(", "), String::from_iter(writer.allocas));
        let personality = "personality i32 (...)* @personality";
        let rest = format!("({words}) #0 {personality} {{\n{allocas}{}}}\n", writer.text);
        Self { result: writer.result, rest, declarations: writer.declarations }
    }

    pub fn named(&self, name: impl Display) -> String {
        format!("define {} @{name}{}", self.result, self.rest)
    }
}

fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Void => "void",
        Type::I32 | Type::Ref => "i32",
        Type::I64 => "i64",
        Type::F32 => "float",
        Type::F64 => "double",
    }
}

/// The type in memory, and the instruction that widens it.
fn stored_type(width: Width, ty: Type) -> (&'static str, Option<&'static str>) {
    match width {
        Width::I8 => ("i8", Some("sext")),
        Width::U8 => ("i8", Some("zext")),
        Width::I16 => ("i16", Some("sext")),
        Width::U16 => ("i16", Some("zext")),
        Width::W32 | Width::W64 => (type_name(ty), None),
    }
}

fn predicate(cond: Cond, ty: Type) -> &'static str {
    let [integer, float] = match cond {
        Cond::Eq => ["icmp eq", "fcmp oeq"],
        Cond::Ne => ["icmp ne", "fcmp une"],
        Cond::Lt => ["icmp slt", "fcmp olt"],
        Cond::Le => ["icmp sle", "fcmp ole"],
        Cond::Gt => ["icmp sgt", "fcmp ogt"],
        Cond::Ge => ["icmp sge", "fcmp oge"],
        Cond::Ult => ["icmp ult", "fcmp ult"],
        Cond::Ule => ["icmp ule", "fcmp ule"],
        Cond::Ugt => ["icmp ugt", "fcmp ugt"],
        Cond::Uge => ["icmp uge", "fcmp uge"],
    };
    if ty.is_float() { float } else { integer }
}

/// An operand with its type.
type Typed = (&'static str, String);

struct Writer<'a> {
    func: &'a Function,
    isa: Isa,
    text: String,
    allocas: BTreeSet<String>,
    declarations: BTreeSet<String>,
    names: u32,
    result: &'static str,
}

impl Writer<'_> {
    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("t{}", self.names)
    }

    fn operand(&self, value: Value) -> Typed {
        let value = self.func.resolve(value);
        let (ty, bits) = (self.func[value].ty, self.func.as_constant(value));
        let text = match bits {
            Some(bits) if ty.is_float() => {
                format!("bitcast ({} {bits} to {})", type_name(ty.as_bits()), type_name(ty))
            }
            Some(bits) => bits.to_string(),
            None => format!("%{value}"),
        };
        (type_name(ty), text)
    }

    /// On x86, three words go in registers, as near as C comes to the runtime's four.
    fn argument(&self, position: usize, ty: &str, name: impl Display) -> String {
        let in_register = self.isa == Isa::X86 && position < 3 && ty == "i32";
        format!("{ty}{} {name}", if in_register { " inreg" } else { "" })
    }

    fn define(&mut self, value: Value, result: &str) {
        let ty = type_name(self.func[value].ty);
        emit!(self, "%{value} = bitcast {ty} {result} to {ty}");
    }

    /// Builds the arguments from their words, and does what our prologue does.
    fn entry(&mut self) {
        let func = self.func;
        for (value, inst) in &func.insts {
            if let Op::Argument(word) = inst.op {
                let mut bits = format!("%a{word}");
                if inst.ty.words() == 2 {
                    bits = self.pair(&bits, &format!("%a{}", word + 1));
                }
                emit!(
                    self,
                    "%{value} = bitcast {} {bits} to {}",
                    type_name(inst.ty.as_bits()),
                    type_name(inst.ty)
                );
            }
        }
        if func.header.checks_stack {
            let register = if self.isa == Isa::X86 { "esp" } else { "sp" };
            self.declarations.insert(format!("!1 = !{{!\"{register}\"}}"));
            let sp = temp!(self, "call i32 @llvm.read_register.i32(metadata !1)");
            let end = self.load_thread("i32", thread::STACK_END);
            self.throw_if(
                &format!("icmp ult i32 {sp}, {end}"),
                Entrypoint::ThrowStackOverflow,
                &[],
            );
        }
        let mut insts = func.blocks.values().flat_map(|block| &block.insts);
        if insts.any(|&inst| matches!(func[inst].op, Op::Call(target) if target.is_safepoint())) {
            let slot = self.slot("method", "i32");
            emit!(self, "store volatile i32 %a0, i32* {slot}");
        }
        emit!(self, "br label %{}", Function::ENTRY);
    }

    /// Each edge has a label of its own, so that checks can split a block without moving its phis.
    fn block(&mut self, block: Block, cfg: &Cfg) {
        let func = self.func;
        emit!(self, "{block}:");
        for (position, &param) in func[block].params.iter().enumerate() {
            let incoming = cfg.preds(block).iter().map(|&(pred, edge)| {
                let value = func.list(func[pred].edges[edge as usize].args)[position];
                format!("[{}, %{pred}.{edge}]", self.operand(value).1)
            });
            emit!(
                self,
                "%{param} = phi {} {}",
                type_name(func[param].ty),
                Vec::from_iter(incoming).join(", ")
            );
        }
        for &inst in &func[block].insts {
            let args: Vec<_> = func.args(inst).iter().map(|&arg| self.operand(arg)).collect();
            if func[inst].op.is_terminator() {
                self.terminator(block, inst, &args);
            } else if let Some(result) = self.instruction(inst, &args) {
                self.define(inst, &result);
            }
        }
        for (index, edge) in func[block].edges.iter().enumerate() {
            emit!(self, "{block}.{index}:\nbr label %{}", edge.block);
        }
    }

    fn operand_type(&self, inst: Value) -> Type {
        self.func.args(inst).first().map_or(Type::Void, |&arg| self.func[self.func.resolve(arg)].ty)
    }

    fn compare(&mut self, inst: Value, cond: Cond, args: &[Typed]) -> String {
        let predicate = predicate(cond, self.operand_type(inst));
        temp!(self, "{predicate} {} {}, {}", args[0].0, args[0].1, args[1].1)
    }

    fn terminator(&mut self, block: Block, inst: Value, args: &[Typed]) {
        let func = self.func;
        let case = |(key, edge): (usize, u32)| format!("i32 {key}, label %{block}.{edge} ");
        match (func[inst].op, args) {
            (Op::Jump, _) => emit!(self, "br label %{block}.0"),
            (Op::Try, _) if func[block].edges.len() == 1 => emit!(self, "br label %{block}.0"),
            (Op::Branch(cond), _) => {
                let holds = self.compare(inst, cond, args);
                emit!(self, "br i1 {holds}, label %{block}.0, label %{block}.1");
            }
            (Op::Switch(table), [(_, index)]) => {
                let cases: String =
                    func.tables[table].iter().copied().enumerate().map(case).collect();
                emit!(self, "switch i32 {index}, label %{block}.0 [{cases}]");
            }
            // An empty statement that may unwind keeps the handlers alive at no cost.
            (Op::Try, _) => {
                emit!(
                    self,
                    "invoke void asm sideeffect unwind \"\", \"\"() to label %{block}.0 unwind label %{block}.pad"
                );
                emit!(self, "{block}.pad:");
                let landing = temp!(self, "landingpad {{ i8*, i32 }} cleanup");
                let selector = temp!(self, "extractvalue {{ i8*, i32 }} {landing}, 1");
                let cases: String =
                    (2..func[block].edges.len() as u32).enumerate().map(case).collect();
                emit!(self, "switch i32 {selector}, label %{block}.1 [{cases}]");
            }
            (Op::Return, []) => emit!(self, "ret void"),
            (Op::Return, [(ty, value)]) => {
                self.result = ty;
                emit!(self, "ret {ty} {value}");
            }
            (Op::Unreachable, _) => emit!(self, "unreachable"),
            (op, _) => unreachable!("{op} does not end a block of a lowered method"),
        }
    }

    /// Returns the result, if there is one.
    fn instruction(&mut self, inst: Value, args: &[Typed]) -> Option<String> {
        let (op, ty) = (self.func[inst].op, self.func[inst].ty);
        let first = args.first().map_or("", |(_, name)| name);
        match op {
            _ if op.is_arithmetic() => return Some(self.arithmetic(inst, args)),
            Op::Load(region, width, offset) => {
                let (stored, widening) = stored_type(width, ty);
                let value = self.load(region, stored, args, width, offset);
                return Some(self.widen(value, stored, widening));
            }
            Op::Store(region, width, offset) => {
                let (stored, narrowed) = stored_type(width, self.operand_type(inst));
                let value =
                    narrowed.map_or(first.into(), |_| temp!(self, "trunc i32 {first} to {stored}"));
                let address = self.address(stored, &args[1..], offset);
                let (kind, order) = runtime::ordering(region, width);
                emit!(self, "store {kind} {stored} {value}, {stored}* {address}{order}");
            }
            Op::LengthOrZero => {
                let [start, load, end] = [(); 3].map(|()| self.fresh());
                emit!(self, "br label %{start}\n{start}:");
                let null = temp!(self, "icmp eq i32 {first}, 0");
                emit!(self, "br i1 {null}, label %{end}, label %{load}\n{load}:");
                let length = self.load(Region::Fixed, "i32", args, Width::W32, array::LENGTH);
                emit!(self, "br label %{end}\n{end}:");
                return Some(temp!(self, "phi i32 [0, %{start}], [{length}, %{load}]"));
            }
            Op::Fence(Fence::Acquire) => emit!(self, "fence acquire"),
            Op::Fence(Fence::Release | Fence::Publish) => emit!(self, "fence release"),
            Op::Fence(Fence::Full) => emit!(self, "fence seq_cst"),
            Op::Check(Trap::Null) => {
                self.throw_if(&format!("icmp eq i32 {first}, 0"), Entrypoint::ThrowNullPointer, &[])
            }
            Op::Check(Trap::Zero) => {
                self.throw_if(
                    &format!("icmp eq {} {first}, 0", args[0].0),
                    Entrypoint::ThrowDivZero,
                    &[],
                );
            }
            Op::Check(_) => {
                self.throw_if(
                    &format!("icmp uge i32 {first}, {}", args[1].1),
                    Entrypoint::ThrowArrayBounds,
                    args,
                );
            }
            Op::Poll(_) => {
                let flags = self.load_thread("i16", thread::FLAGS);
                let next = self.unlikely(&format!("icmp ne i16 {flags}, 0"));
                self.call_symbol("suspend", "void", &[], "cold");
                emit!(self, "br label %{next}\n{next}:");
            }
            Op::Catch => return self.call_symbol("catch", type_name(ty), &[], "nomerge"),
            Op::Call(target) => return self.call(target, ty, args),
            Op::LoadThread(width, offset) => {
                let (stored, widening) = stored_type(width, ty);
                let value = self.load_thread(stored, offset);
                return Some(self.widen(value, stored, widening));
            }
            Op::StoreThread(offset) => {
                let address = self.thread_address("i32", offset);
                emit!(self, "store volatile i32 {first}, {address}");
            }
            Op::MarkCard => {
                let table = self.load_thread("i32", thread::CARD_TABLE);
                let card = temp!(self, "lshr i32 {first}, {}", thread::CARD_SHIFT);
                let dirty = temp!(self, "trunc i32 {table} to i8");
                let address = self.address("i8", &[("i32", table), ("i32", card)], 0);
                emit!(self, "store i8 {dirty}, i8* {address}");
            }
            Op::LoadSlot(slot) => {
                let (slot, ty) = (self.slot(slot, type_name(ty)), type_name(ty));
                return Some(temp!(self, "load volatile {ty}, {ty}* {slot}"));
            }
            Op::StoreSlot(slot) => {
                let (slot, ty) = (self.slot(slot, args[0].0), args[0].0);
                emit!(self, "store volatile {ty} {first}, {ty}* {slot}");
            }
            Op::Address(blob) => {
                let bytes = &self.func.blobs[blob];
                let (ty, name) = (
                    format!("[{} x i8]", bytes.len()),
                    BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes),
                );
                let contents: String = bytes.iter().map(|byte| format!("\\{byte:02x}")).collect();
                self.declarations.insert(format!(
                    "@blob{name} = private constant {ty} c\"{contents}\", align 4"
                ));
                return Some(format!("ptrtoint ({ty}* @blob{name} to i32)"));
            }
            // LLVM is not asked for roots.
            Op::KeepAlive => {}
            _ => unreachable!("lowering leaves no {op} in a method"),
        }
        None
    }
}
