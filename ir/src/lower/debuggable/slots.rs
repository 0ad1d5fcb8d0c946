//! Follows what each slot holds, and adds the stores that the plan needs.
//!
//! This is a forward analysis that meets at merges. It rests on one invariant: a reference that a
//! slot is said to hold has been a root at every collection since it was stored. So a safepoint
//! either lists a slot among its roots, or forgets what is in it.
//!
//! A value that must be in a slot anyway is not worth a callee-saved register as well. So outside
//! tight loops, a use after a call loads the value again, which often leaves the original unused.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::plan::{Demand, Need, Plan};
use super::safepoints::Collection;
use super::states::detach;
use crate::analysis::{Flow, Frequency};
use crate::passes::remove_dead_code;
use crate::pipeline::Context;
use crate::{Block, DexFrame, Edge, Function, List, Op, Site, Slot, Target, Thunk, Type, Value};

/// How many argument words travel in registers, the `Method*` included.
const REGISTER_WORDS: u16 = 4;

/// What is known to be in a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Unknown,
    Null,
    /// This value. A long or a double takes the next slot too.
    Value(Value),
    /// This reference on some paths, and null on the others.
    NullOr(Value),
}

impl Content {
    fn meet(self, other: Self) -> Self {
        use Content::*;
        match (self, other) {
            _ if self == other => self,
            (Null, Value(value) | NullOr(value)) | (Value(value) | NullOr(value), Null) => {
                NullOr(value)
            }
            (Value(a) | NullOr(a), Value(b) | NullOr(b)) if a == b => NullOr(a),
            _ => Unknown,
        }
    }

    fn value(self) -> Option<Value> {
        match self {
            Self::Value(value) | Self::NullOr(value) => Some(value),
            Self::Unknown | Self::Null => None,
        }
    }

    /// What a slot holds once `value` is stored in it.
    fn of(func: &Function, value: Value) -> Self {
        let is_zero = func.as_constant(value) == Some(0) && func[value].ty.words() == 1;
        if is_zero { Self::Null } else { Self::Value(value) }
    }
}

/// The values that are in registers, each with the copy to use.
type Copies = SmallVec<(Value, Value), 8>;

/// Lowers the frame states of a debuggable function, and roots its references.
pub(crate) fn build_dex_frame(func: &mut Function, cx: &mut Context<'_>) {
    if !func.header.debuggable {
        return;
    }
    let state_of = detach(func, cx.flow);
    // The runtime never rebuilds a frame that calls no method, so that may be an ordinary one.
    if !state_of.is_empty() {
        load_stack_arguments(func);
        poll_in_handlers(func, cx.flow);
        let plan = Plan::new(func, cx.flow, &state_of);
        func.header.registers += plan.extra_registers;
        func.dex_frame = Some(Slots::new(func, cx.flow, &plan).run());
    }
    remove_dead_code(func, cx);
}

/// A backend would read such an argument from its home at each use, but the home may change.
fn load_stack_arguments(func: &mut Function) {
    for value in func.arguments().collect::<SmallVec<Value, 8>>() {
        let (ty, Op::Argument(word)) = (func[value].ty, func[value].op) else { continue };
        if word + ty.words() as u16 > REGISTER_WORDS && !func.is_replaced(value) {
            let load = func.create(Op::LoadSlot(Slot::Incoming(word)), ty, &[], Site::default());
            func[Function::ENTRY].insts.insert(0, load);
            func.replace(value, load);
        }
    }
    func.resolve_all();
}

/// In such a frame `Catch` cannot poll, since it comes before any store. A handler that closes a
/// cycle then needs a poll of its own.
fn poll_in_handlers(func: &mut Function, flow: &Flow) {
    for &block in &flow.cfg.order {
        if func.is_handler(block) && flow.cfg.is_cycle_entry(block) {
            let site = Site { pc: func[func[block].insts[0]].site.pc, ..Site::default() };
            let poll = Op::Call(Target::Thunk(Thunk::Suspend(false)));
            let poll = func.create(poll, Type::Void, &[], site);
            func[block].insts.insert(1, poll);
        }
    }
}

struct Slots<'a> {
    func: &'a mut Function,
    flow: &'a Flow,
    plan: &'a Plan,
    frame: DexFrame,
    /// What the slots hold at the start of each block that has been reached.
    on_entry: SecondaryMap<Block, Option<Vec<Content>>>,
    /// Whether any of those has changed since its block was walked.
    is_stale: bool,
    /// The edges of each `Try` to its handlers, as they were before any rewriting.
    handlers: rustc_hash::FxHashMap<Value, SmallVec<Edge, 2>>,
    copies_on_entry: SecondaryMap<Block, Copies>,

    // The state of the walk through one block.
    block: Block,
    contents: Vec<Content>,
    /// The block's new instructions. There are none until the analysis has settled.
    output: Option<Vec<Value>>,
    copies: Copies,
    site: Site,
}

impl<'a> Slots<'a> {
    fn new(func: &'a mut Function, flow: &'a Flow, plan: &'a Plan) -> Self {
        let guards = flow.cfg.order.iter().filter(|&&it| func[func.terminator(it)].op == Op::Try);
        let handlers = guards.map(|&block| (func.terminator(block), func[block].edges[1..].into()));
        Self {
            handlers: handlers.collect(),
            frame: DexFrame {
                extra_registers: plan.extra_registers,
                lowest_register: func.header.registers - func.header.ins,
                ..DexFrame::default()
            },
            func,
            flow,
            plan,
            on_entry: SecondaryMap::new(),
            is_stale: true,
            copies_on_entry: SecondaryMap::new(),
            block: Function::ENTRY,
            contents: Vec::new(),
            output: None,
            copies: Copies::new(),
            site: Site::default(),
        }
    }

    fn run(mut self) -> DexFrame {
        let order = &self.flow.cfg.order;
        self.plan_prologue();
        // Without a cycle or a handler, a block comes after all that leads to it.
        self.is_stale = self.flow.cfg.has_cycle || !self.handlers.is_empty();
        while std::mem::take(&mut self.is_stale) {
            order.iter().for_each(|&block| self.walk(block));
        }
        for &block in order {
            self.output = Some(Vec::with_capacity(2 * self.func[block].insts.len()));
            self.walk(block);
            self.func[block].insts = self.output.take().expect("the walk keeps it");
        }
        self.frame
    }

    /// The prologue sets slots more cheaply than the body can, since most methods share it.
    fn plan_prologue(&mut self) {
        let (func, demands) = (&*self.func, &self.plan.on_entry[Function::ENTRY]);
        let first_home = func.header.registers - func.header.ins;
        let mut contents = vec![Content::Unknown; demands.len()];
        for slot in (0..first_home).filter(|&slot| demands[usize::from(slot)].null) {
            contents[usize::from(slot)] = Content::Null;
            self.frame.null_on_entry.push(slot);
            self.frame.lowest_register = self.frame.lowest_register.min(slot);
        }
        for argument in func.arguments() {
            let value = func.resolve(argument);
            let Some(word @ 1..) = func.argument_word(value) else { continue };
            let slot = usize::from(first_home + word - 1);
            let is_loaded = value != argument;
            if !is_loaded {
                self.copies_on_entry[Function::ENTRY].push((value, value));
            }
            let is_wanted = demands[slot].welcome() == Some(value)
                || demands[slot].null && func[value].ty == Type::Ref;
            if !func.is_receiver(value) && (is_wanted || is_loaded) {
                contents[slot] = Content::Value(value);
                let words = word..word + func[value].ty.words() as u16;
                self.frame.stored_on_entry.extend(words.filter(|&word| word < REGISTER_WORDS));
            }
        }
        self.frame.stored_on_entry.sort_unstable();
        self.frame.stored_on_entry.dedup();
        self.on_entry[Function::ENTRY] = Some(contents);
    }

    fn walk(&mut self, block: Block) {
        let plan = self.plan;
        // In the first round a handler may come before all that throws to it.
        let Some(contents) = self.on_entry[block].clone().or_else(|| self.unreached()) else {
            return;
        };
        (self.block, self.contents) = (block, contents);
        self.copies = std::mem::take(&mut self.copies_on_entry[block]);
        let reloads = self.output.is_some() && !self.is_in_tight_loop(block);
        for position in 0..self.func[block].insts.len() {
            let inst = self.func[block].insts[position];
            let op = self.func[inst].op;
            self.site = Site { pc: self.func[inst].site.pc, ..Site::default() };
            match op {
                // The plan has the object in that slot wherever the runtime may look.
                Op::StoreSlot(Slot::Monitor(_)) => continue,
                // The object is a root at each safepoint up to here.
                Op::KeepAlive => continue,
                Op::Jump => self.prepare_merge(reloads),
                _ => {}
            }
            if let Some(needs) = plan.needs.get(&inst) {
                self.safepoint(inst, needs, reloads);
            }
            if op.is_terminator() {
                self.leave(op, reloads);
            }
            if reloads {
                self.func[inst].args = self.reload_list(self.func[inst].args);
            }
            if let Some(output) = &mut self.output {
                output.push(inst);
            }
            if op.is_call() {
                self.copies.clear();
            }
            if self.func[inst].ty != Type::Void {
                self.define(inst);
            }
        }
        if self.output.is_some() {
            self.pass_copies_on();
        }
    }

    fn unreached(&self) -> Option<Vec<Content>> {
        let slots = usize::from(self.func.header.registers);
        self.output.as_ref().map(|_| vec![Content::Unknown; slots])
    }

    fn is_in_tight_loop(&self, block: Block) -> bool {
        let (func, loops) = (&*self.func, &self.flow.loops);
        loops.innermost(block).is_some_and(|lp| {
            let calls = func.usual_insts(loops.blocks(lp)).filter(|&inst| func[inst].op.is_call());
            Frequency::LOOP.among_calls(calls.take(Frequency::MANY_CALLS).count()).is_hot()
        })
    }

    fn define(&mut self, value: Value) {
        // An argument is in its home already, and no home may change until all have been loaded.
        if self.func.argument_word(value).is_some() {
            return;
        }
        // In a loop, a slot may hold what the value was on an earlier trip.
        self.forget(|old| old == value);
        self.copies.push((value, value));
        for &slot in self.plan.early.get(&value).into_iter().flatten() {
            self.store(slot, value, false);
        }
    }

    fn forget(&mut self, is_gone: impl Fn(Value) -> bool) {
        let gone = self.contents.iter_mut().filter(|it| it.value().is_some_and(&is_gone));
        gone.for_each(|content| *content = Content::Unknown);
    }

    fn safepoint(&mut self, inst: Value, needs: &[(u16, Need)], reloads: bool) {
        let mut missing = SmallVec::<(u16, Value), 8>::new();
        for &(slot, need) in needs {
            let content = self.contents[usize::from(slot)];
            let value = match need {
                Need::Value(value) => value,
                Need::NullOr(Some(value)) if content.value() == Some(value) => continue,
                Need::NullOr(_) => self.func.constant(Type::Ref, 0),
            };
            missing.push((slot, value));
        }
        self.store_all(&missing, reloads);

        let mut roots = SmallVec::<u16, 8>::new();
        let needed = needs.iter().filter_map(|&(slot, need)| match need {
            Need::Value(value) | Need::NullOr(Some(value)) => Some((slot, value)),
            Need::NullOr(None) => None,
        });
        for (slot, value) in needed.chain(self.plan.welcome[&inst].iter().copied()) {
            let holds_it = self.contents[usize::from(slot)].value() == Some(value);
            if holds_it && self.func[value].ty == Type::Ref && !roots.contains(&slot) {
                roots.push(slot);
            }
        }
        let mut survivors = self.contents.clone();
        for (slot, content) in (0..).zip(&mut survivors) {
            let may_be_freed = content.value().is_some_and(|it| self.func.may_be_collected(it));
            if may_be_freed && !roots.contains(&slot) {
                *content = Content::Unknown;
            }
        }
        if let Some(guard) = self.func[inst].site.handlers.expand() {
            for edge in self.handlers[&guard].clone() {
                self.flow_along(edge, &survivors);
            }
        }
        if Collection::at(self.func[inst].op) == Collection::Possible {
            self.contents = survivors;
        }
        if self.output.is_some() {
            self.func[inst].site.roots = self.frame.root_sets.push(roots).into();
        }
    }

    /// Before a merge, stores what the code after it will need, so that the paths agree.
    fn prepare_merge(&mut self, reloads: bool) {
        let edge = self.func[self.block].edges[0];
        let (loops, is_cold) = (&self.flow.loops, self.func[edge.block].cold);
        let leaves_loop =
            loops.innermost(self.block).is_some_and(|lp| !loops.contains(lp, edge.block));
        if self.flow.cfg.preds(edge.block).len() == 1
            || leaves_loop
            || is_cold && !self.func[self.block].cold
        {
            return;
        }
        let demands = (0..).zip(&self.plan.on_entry[edge.block]);
        let values = demands.filter_map(|(slot, demand): (u16, &Demand)| {
            Some((slot, self.func.value_on_edge(edge, demand.value?)))
        });
        self.store_all(&values.collect::<SmallVec<_, 8>>(), reloads);
    }

    fn store_all(&mut self, values: &[(u16, Value)], reloads: bool) {
        // A value may be moving out of a slot that another is about to take.
        for &(slot, value) in values {
            if reloads && self.contents[usize::from(slot)] != Content::of(self.func, value) {
                self.reload(value);
            }
        }
        values.iter().for_each(|&(slot, value)| self.store(slot, value, reloads));
    }

    fn store(&mut self, slot: u16, value: Value, reloads: bool) {
        let (index, content) = (usize::from(slot), Content::of(self.func, value));
        if self.contents[index] == content {
            return;
        }
        if self.output.is_some() {
            let source = if reloads { self.reload(value) } else { value };
            self.emit(Op::StoreSlot(Slot::Register(slot)), Type::Void, &[source]);
            self.frame.lowest_register = self.frame.lowest_register.min(slot);
        }
        let is_wide = |value: Value| self.func[value].ty.words() == 2;
        if index > 0 && self.contents[index - 1].value().is_some_and(is_wide) {
            self.contents[index - 1] = Content::Unknown;
        }
        if is_wide(value) {
            self.contents[index + 1] = Content::Unknown;
        }
        self.contents[index] = content;
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let inst = self.func.create(op, ty, args, self.site);
        self.output.as_mut().expect("the analysis has settled").push(inst);
        inst
    }

    /// The value to use for `value` here: a copy from its slot, unless it is in a register.
    fn reload(&mut self, value: Value) -> Value {
        if let Some(&(_, copy)) = self.copies.iter().rev().find(|&&(known, _)| known == value) {
            return copy;
        }
        let slot = self.contents.iter().position(|&content| content == Content::Value(value));
        let Some(slot) = slot.filter(|_| self.func.as_constant(value).is_none()) else {
            return value;
        };
        let copy = self.emit(Op::LoadSlot(Slot::Register(slot as u16)), self.func[value].ty, &[]);
        self.copies.push((value, copy));
        copy
    }

    /// A new list, since the old one may be read again.
    fn reload_list(&mut self, list: List) -> List {
        let mut values = SmallVec::<Value, 8>::from(self.func.list(list));
        values.iter_mut().for_each(|value| *value = self.reload(*value));
        if values[..] == *self.func.list(list) { list } else { self.func.add_list(values) }
    }

    /// Handlers get their contents from the instructions that throw, and not from the `Try`.
    fn leave(&mut self, terminator: Op, reloads: bool) {
        let contents = self.contents.clone();
        for index in 0..self.func[self.block].edges.len() {
            let edge = self.func[self.block].edges[index];
            if terminator != Op::Try || index == 0 {
                self.flow_along(edge, &contents);
            }
            if reloads {
                self.func[self.block].edges[index].args = self.reload_list(edge.args);
            }
        }
    }

    fn flow_along(&mut self, edge: Edge, contents: &[Content]) {
        let func = &*self.func;
        let is_param = |value: &Value| func[edge.block].params.contains(value);
        let demands = &self.plan.on_entry[edge.block];
        let arriving = contents.iter().zip(demands).map(|(&content, demand)| {
            match demand.welcome().filter(is_param) {
                Some(param) if content == Content::of(func, func.value_on_edge(edge, param)) => {
                    Content::Value(param)
                }
                // This is what the parameter was on an earlier trip.
                _ if content.value().is_some_and(|value| is_param(&value)) => Content::Unknown,
                _ => content,
            }
        });
        let Some(known) = &mut self.on_entry[edge.block] else {
            self.on_entry[edge.block] = Some(arriving.collect());
            self.is_stale |= self.flow.cfg.retreats(self.block, edge.block);
            return;
        };
        for (known, arriving) in known.iter_mut().zip(arriving) {
            let met = match known.meet(arriving) {
                // Only a reference may be taken for null.
                Content::NullOr(value) if func[value].ty != Type::Ref => Content::Unknown,
                met => met,
            };
            let changed = std::mem::replace(known, met) != met;
            self.is_stale |= changed && self.flow.cfg.retreats(self.block, edge.block);
        }
    }

    /// A block that only this one leads to finds the same values in registers.
    fn pass_copies_on(&mut self) {
        /// Older copies are unlikely to be worth a register still.
        const KEPT: usize = 16;
        let recent = &self.copies[self.copies.len().saturating_sub(KEPT)..];
        for edge in &self.func[self.block].edges {
            if self.flow.cfg.preds(edge.block).len() == 1 && !self.func.is_handler(edge.block) {
                self.copies_on_entry[edge.block] = recent.into();
            }
        }
    }
}
