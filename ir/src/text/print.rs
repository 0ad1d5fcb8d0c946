//! Writes functions as text. Functions that do not verify print too, since those need reading most.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashSet;

use super::Attribute;
use crate::analysis::Cfg;
use crate::{Block, Function, Inst, List, Op, Type, Value};

/// The type that each argument word has where no other is spelt out.
pub(super) type Signature = BTreeMap<u16, Type>;

/// How many argument words a signature implies.
pub(super) fn implied_ins(signature: &Signature) -> u16 {
    let ends = signature.iter().map(|(word, ty)| word.saturating_add(u16::from(ty.words() == 2)));
    ends.max().unwrap_or(0)
}

struct Printer<'a> {
    func: &'a Function,
    signature: Signature,
    comment: &'a dyn Fn(Value) -> Option<String>,
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, &|_| None)
    }
}

impl Function {
    /// The text form, with what `comment` says of each instruction at the end of its line.
    pub fn with_comments(&self, comment: &dyn Fn(Value) -> Option<String>) -> impl Display {
        fmt::from_fn(move |f| self.write(f, comment))
    }

    fn write(
        &self,
        f: &mut Formatter<'_>,
        comment: &dyn Fn(Value) -> Option<String>,
    ) -> fmt::Result {
        let order = print_order(self);
        let mut printer = Printer { func: self, signature: Signature::new(), comment };
        for &block in &order {
            self.for_each_use(block, |used| {
                if let Op::Argument(word) = self[used].op {
                    printer.signature.entry(word).or_insert(self[used].ty);
                }
            });
        }
        for dead in self.frame_states.values().flat_map(|state| &state.dead) {
            if let Some(Inst { op: Op::Argument(word), ty, .. }) = dead.value.map(|it| self[it]) {
                printer.signature.entry(word).or_insert(ty);
            }
        }
        printer.header(f)?;
        printer.frame_states(f)?;
        for (table, edges) in &self.tables {
            write!(f, "    {table} =")?;
            edges.iter().try_for_each(|edge| write!(f, " {edge}"))?;
            writeln!(f)?;
        }
        for (blob, bytes) in &self.blobs {
            write!(f, "    {blob} = ")?;
            bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
            writeln!(f)?;
        }
        order.iter().try_for_each(|&block| printer.block(f, block))?;
        writeln!(f, "}}")
    }
}

/// Reverse postorder where that is defined, then the other blocks that have instructions.
fn print_order(func: &Function) -> Vec<Block> {
    let is_filled = |block| func.blocks.get(block).is_some_and(|data| !data.insts.is_empty());
    let mut edges = func.blocks.values().flat_map(|data| &data.edges);
    let mut cfg = Cfg::default();
    if is_filled(Function::ENTRY) && edges.all(|edge| is_filled(edge.block)) {
        cfg.compute(func);
    }
    let rest = func.blocks.keys().filter(|&block| is_filled(block) && !cfg.reaches(block));
    cfg.order.iter().copied().chain(rest).collect()
}

/// Writes `items` with commas between them.
fn separated<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(position, item)| {
        f.write_str(if position == 0 { "" } else { ", " })?;
        write(f, item)
    })
}

impl Printer<'_> {
    fn header(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let header = self.func.header;
        write!(f, "function")?;
        header.method.iter().try_for_each(|method| write!(f, " {method}"))?;
        write!(f, "(")?;
        separated(f, &self.signature, |f, (word, ty)| write!(f, "a{word}: {ty}"))?;
        write!(f, ")")?;
        let attributes = [
            header.thunk.map(Attribute::Thunk),
            header.has_receiver.then_some(Attribute::Receiver),
            (header.ins != implied_ins(&self.signature)).then_some(Attribute::Ins(header.ins)),
            (header.registers != header.ins).then_some(Attribute::Registers(header.registers)),
            header.hot.then_some(Attribute::Hot),
            header.for_size.then_some(Attribute::ForSize),
            header.upcasts.then_some(Attribute::Upcasts),
            header.all_sites_hot.then_some(Attribute::AllSitesHot),
            header.no_allocator.then_some(Attribute::NoAllocator),
            header.debuggable.then_some(Attribute::Debuggable),
            header.checks_stack.then_some(Attribute::ChecksStack),
            (header.stack_margin > 0).then_some(Attribute::StackMargin(header.stack_margin)),
            header.probes_stack.then_some(Attribute::ProbesStack),
            header.polls_on_entry.then_some(Attribute::PollsOnEntry),
        ];
        attributes.iter().flatten().try_for_each(|attribute| write!(f, " {attribute}"))?;
        writeln!(f, " {{")
    }

    /// As in `state0 = 1 2 dead 3 4(v5)`. The true value of a dead register may be gone by now.
    fn frame_states(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let func = self.func;
        if func.frame_states.is_empty() {
            return Ok(());
        }
        let blocks = func.blocks.values();
        let defined = FxHashSet::from_iter(blocks.flat_map(|it| it.params.iter().chain(&it.insts)));
        let exists = |value: &Value| match func[*value].op {
            Op::Argument(word) => self.signature.contains_key(&word),
            Op::Const(_) => true,
            _ => defined.contains(value),
        };
        for (name, state) in &func.frame_states {
            write!(f, "    {name} =")?;
            state.live.iter().try_for_each(|register| write!(f, " {register}"))?;
            if !state.dead.is_empty() {
                write!(f, " dead")?;
            }
            for dead in &state.dead {
                write!(f, " {}", dead.register)?;
                if let Some(value) = dead.value.map(|value| func.resolve(value)).filter(exists) {
                    write!(f, "(")?;
                    self.operand(f, value)?;
                    write!(f, ")")?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn block(&self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let data = &self.func[block];
        write!(f, "{block}")?;
        if !data.params.is_empty() {
            write!(f, "(")?;
            separated(f, &data.params, |f, &param| write!(f, "{param}: {}", self.func[param].ty))?;
            write!(f, ")")?;
        }
        writeln!(f, "{}:", if data.cold { " cold" } else { "" })?;
        for (position, &value) in data.insts.iter().enumerate() {
            let inst = &self.func[value];
            match inst.ty {
                Type::Void if inst.op == Op::Try => write!(f, "    {value} = {}", inst.op)?,
                Type::Void => write!(f, "    {}", inst.op)?,
                ty => write!(f, "    {value}: {ty} = {}", inst.op)?,
            }
            let mut separator = " ";
            for &arg in self.func.args(value) {
                f.write_str(std::mem::replace(&mut separator, ", "))?;
                self.operand(f, arg)?;
            }
            for edge in data.edges.iter().filter(|_| position + 1 == data.insts.len()) {
                write!(f, "{}{}", std::mem::replace(&mut separator, ", "), edge.block)?;
                self.edge_arguments(f, edge.args)?;
            }
            if inst.site.pc != 0 {
                write!(f, " @{}", inst.site.pc)?;
            }
            if let Some(handlers) = inst.site.handlers.expand() {
                write!(f, " in {handlers}")?;
            }
            if let Some(comment) = (self.comment)(value) {
                write!(f, "  // {comment}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn edge_arguments(&self, f: &mut Formatter<'_>, args: List) -> fmt::Result {
        if self.func.list(args).is_empty() {
            return Ok(());
        }
        write!(f, "(")?;
        separated(f, self.func.list(args), |f, &arg| self.operand(f, arg))?;
        write!(f, ")")
    }

    fn operand(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        match (self.func[value].op, self.func[value].ty) {
            (Op::Argument(word), ty) if self.signature[&word] == ty => write!(f, "a{word}"),
            (Op::Argument(word), ty) => write!(f, "a{word}:{ty}"),
            (Op::Const(bits), ty) => constant(f, ty, bits),
            _ => write!(f, "{value}"),
        }
    }
}

fn constant(f: &mut Formatter<'_>, ty: Type, bits: i64) -> fmt::Result {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits as u64));
    match ty {
        Type::I32 => write!(f, "{bits}"),
        Type::I64 => write!(f, "{bits}L"),
        Type::F32 if single.is_finite() => write!(f, "{single:?}f"),
        Type::F64 if double.is_finite() => write!(f, "{double:?}d"),
        Type::F64 => write!(f, "{ty}({bits:#x})"),
        Type::Ref if bits == 0 => write!(f, "null"),
        _ => write!(f, "{ty}({:#x})", bits as u32),
    }
}
