//! The prologue, blocks and branches.

use art_abi::Entrypoint;
use art_abi::layout::thread;
use ir::analysis::Cfg;
use ir::{Block, Cond, Function, Op, Type, Value};

use super::module::STACK_POINTER;
use super::writer::{Typed, Writer, comma_separated, type_name};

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

impl Writer<'_> {
    /// Builds the arguments from their words, and does what our prologue does.
    pub fn prologue(&mut self) {
        let func = self.func;
        for (value, inst) in &func.insts {
            let Op::Argument(word) = inst.op else { continue };
            let mut bits = format!("%a{word}");
            if inst.ty.words() == 2 {
                bits = self.pair(&bits, &format!("%a{}", word + 1));
            }
            let (from, to) = (type_name(inst.ty.as_bits()), type_name(inst.ty));
            emit!(self, "%{value} = bitcast {from} {bits} to {to}");
        }
        if func.header.checks_stack {
            let sp = temp!(self, "call i32 @llvm.read_register.i32(metadata {STACK_POINTER})");
            let end = self.load_thread("i32", thread::STACK_END);
            let overflows = format!("icmp ult i32 {sp}, {end}");
            self.throw_if(&overflows, Entrypoint::ThrowStackOverflow, &[]);
        }
        // A stack walk finds the method in its frame.
        let mut insts = func.blocks.values().flat_map(|block| &block.insts);
        if insts.any(|&inst| matches!(func[inst].op, Op::Call(target) if target.is_safepoint())) {
            let slot = self.slot("method", "i32");
            emit!(self, "store volatile i32 %a0, i32* {slot}");
        }
        emit!(self, "br label %{}", Function::ENTRY);
    }

    /// Each edge has a label of its own, such as `block3.1`, so that checks can split a block
    /// without changing the phis of its successors.
    pub fn block(&mut self, block: Block, cfg: &Cfg) {
        let func = self.func;
        self.label(block);
        for (position, &param) in func[block].params.iter().enumerate() {
            let incoming = comma_separated(cfg.preds(block).iter().map(|&(pred, edge)| {
                let value = func.list(func[pred].edges[edge as usize].args)[position];
                format!("[{}, %{pred}.{edge}]", self.operand(value).name)
            }));
            emit!(self, "%{param} = phi {} {incoming}", type_name(func[param].ty));
        }
        for &inst in &func[block].insts {
            self.dex_pcs.push(func[inst].site.pc);
            let args: Vec<_> = func.args(inst).iter().map(|&arg| self.operand(arg)).collect();
            if func[inst].op.is_terminator() {
                self.terminator(block, inst, &args);
            } else if let Some(result) = self.instruction(inst, &args) {
                self.define(inst, &result);
            }
        }
        for (index, edge) in func[block].edges.iter().enumerate() {
            self.label(format_args!("{block}.{index}"));
            emit!(self, "br label %{}", edge.block);
        }
    }

    /// Compares the first two of `args`.
    pub fn compare(&mut self, inst: Value, cond: Cond, args: &[Typed]) -> String {
        let predicate = predicate(cond, self.operand_type(inst));
        temp!(self, "{predicate} {}, {}", args[0], args[1].name)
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
            (Op::Switch(table), [index]) => {
                let cases: String =
                    func.tables[table].iter().copied().enumerate().map(case).collect();
                emit!(self, "switch {index}, label %{block}.0 [{cases}]");
            }
            // An empty statement that may unwind keeps the handlers alive at no cost.
            (Op::Try, _) => {
                let statement = r#"void asm sideeffect unwind "", ""()"#;
                emit!(self, "invoke {statement} to label %{block}.0 unwind label %{block}.pad");
                self.label(format_args!("{block}.pad"));
                let landing = temp!(self, "landingpad {{ i8*, i32 }} cleanup");
                let selector = temp!(self, "extractvalue {{ i8*, i32 }} {landing}, 1");
                let cases: String =
                    (2..func[block].edges.len() as u32).enumerate().map(case).collect();
                emit!(self, "switch i32 {selector}, label %{block}.1 [{cases}]");
            }
            (Op::Return, []) => emit!(self, "ret void"),
            (Op::Return, [value]) => {
                self.result = value.ty;
                emit!(self, "ret {value}");
            }
            (Op::Unreachable, _) => emit!(self, "unreachable"),
            (op, _) => unreachable!("{op} does not end a block of a lowered method"),
        }
    }
}
