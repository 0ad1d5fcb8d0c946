//! Follows the bytecode's control flow, and tracks which value each register holds.
//!
//! A block is translated once an edge has reached it, starting from the registers as they were on
//! that first edge. Where paths meet, [`Params`] says which registers may differ between them.
//! Those become the block's parameters, typed by the verifier, and every edge passes them. The rest
//! are the same on all edges, or are never read.
//!
//! A handler gets an extra block, its *landing*, which the exception edges lead to. That takes the
//! exception and goes on to the handler's code, which ordinary edges may reach too.

use ir::analysis::refill;
use ir::{Builder, Edge, Function, Op, Site, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::frame_states::FrameStates;
use super::frame_types::FrameTypes;
use super::lifetimes::{Lifetimes, can_observe_lifetimes, is_kept};
use super::params::{IsKept, Params, TooCostly, check_growth};
use super::{Program, References};
use crate::dex::{CodeItem, DexFile, Insn, Reg};
use crate::link::{Class, Method};
use crate::verify::{Analysis, BlockIdx, Kind, Line, Lines};

/// An IR block that an edge has reached.
#[derive(Clone, Copy)]
struct Reached {
    block: ir::Block,
    /// The registers on the first edge.
    registers: Line,
    /// What `move-result` or `move-exception` would take there.
    result: Option<Value>,
}

/// The IR blocks of one block of the bytecode.
#[derive(Clone, Copy, Default)]
struct BlockState {
    code: Option<Reached>,
    landing: Option<Reached>,
}

enum Work {
    Block(BlockIdx),
    Landing(BlockIdx),
}

/// The translator's reusable memory.
#[derive(Default)]
pub(super) struct Scratch {
    params: Params,
    lifetimes: Lifetimes,
    states: Vec<BlockState>,
    values: Lines<Option<Value>>,
    work: Vec<Work>,
}

pub(super) struct Translator<'a, 'w> {
    pub program: &'a Program<'w>,
    pub method: &'w Method,
    pub class: &'w Class,
    pub dex: &'w DexFile<'w>,
    pub code: CodeItem<'w>,
    pub b: Builder<'a>,
    /// What `move-result` or `move-exception` would take.
    pub result: Option<Value>,
    pub references: References,
    pub analysis: &'a Analysis,
    pub lifetimes: &'a mut Lifetimes,
    pub frame_states: Option<FrameStates<'a>>,
    /// The position of the instruction being translated.
    position: usize,
    params: &'a Params,
    states: &'a mut [BlockState],
    /// The registers' values at many points, which share what they agree on.
    values: &'a mut Lines<Option<Value>>,
    /// The current point among those.
    registers: Line,
    /// What a register holds until it is written.
    zero: Value,
    work: &'a mut Vec<Work>,
}

/// The type of a parameter, a field or a result, from the first letter of its descriptor.
pub(super) fn type_of(letter: u8) -> Type {
    match letter {
        b'V' => Type::Void,
        b'J' => Type::I64,
        b'F' => Type::F32,
        b'D' => Type::F64,
        b'L' | b'[' => Type::Ref,
        _ => Type::I32,
    }
}

/// What a body is translated for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// With the types of its frames, if it is to be debuggable.
    Compile(Option<&'a FrameTypes>),
    /// Nothing collects within an inlined body, so it need keep no object alive.
    Inline,
}

pub(super) fn translate<'w>(
    program: &Program<'w>,
    method: &'w Method,
    code: CodeItem<'w>,
    analysis: &Analysis,
    purpose: Purpose<'_>,
    scratch: &mut Scratch,
    func: &mut Function,
) -> Result<References, TooCostly> {
    let Scratch { params, lifetimes, states, values, work } = scratch;
    let is_kept: IsKept<'_> = &|block, reg| is_kept(program.world, analysis, block, reg);
    let keeps_objects = matches!(purpose, Purpose::Compile(_)) && can_observe_lifetimes(analysis);
    params.compute(analysis, &code, keeps_objects.then_some(is_kept))?;
    lifetimes.start(keeps_objects);
    refill(states, analysis.blocks().len(), BlockState::default());
    let (registers, zero) = (values.reset(code.registers), func.constant(Type::I32, 0));
    work.clear();
    let mut this = Translator {
        program,
        method,
        class: program.world.declaring_class(method.id),
        dex: program.world.dex(method.dex),
        code,
        b: Builder::new(func),
        result: None,
        references: References::default(),
        analysis,
        lifetimes,
        frame_states: match purpose {
            Purpose::Compile(types) => types.map(FrameStates::new),
            Purpose::Inline => None,
        },
        position: 0,
        params,
        states,
        values,
        registers,
        zero,
        work,
    };
    this.run()?;
    Ok(this.references)
}

impl<'a> Translator<'a, '_> {
    fn run(&mut self) -> Result<(), TooCostly> {
        let receiver = (!self.method.flags.is_static()).then_some(&b'L');
        let mut parameters =
            self.dex.proto(self.dex.method(self.method.idx).proto).parameters.iter();
        let mut word = 0;
        for &letter in receiver.into_iter().chain(&self.dex.method_shorty(self.method.idx)[1..]) {
            let argument = self.b.argument(1 + word, type_of(letter));
            self.write(self.code.registers - self.code.ins + word, argument);
            if !self.b.is_receiver(argument)
                && let Some(ty) = parameters.next()
            {
                self.track_argument(argument, ty);
            }
            word += type_of(letter).words() as u16;
        }
        if self.params.has_one_way_in(0) {
            self.translate_block(0);
        } else {
            self.jump(0);
        }
        while let Some(work) = self.work.pop() {
            match work {
                Work::Block(index) => self.enter_block(index),
                Work::Landing(index) => self.land(index),
            }
            check_growth(self.b.func, self.analysis)?;
        }
        Ok(())
    }

    pub fn write(&mut self, reg: Reg, value: Value) {
        self.values.set(&mut self.registers, reg, Some(value));
    }

    /// The instructions before the one being translated.
    pub fn earlier_insns(&self) -> &'a [Insn] {
        &self.analysis.insns()[..self.position]
    }

    /// The value in a register, whatever its type.
    pub fn peek(&self, reg: Reg) -> Value {
        self.values.get(self.registers, reg).unwrap_or(self.zero)
    }

    /// The value in a register as a `ty`. Constants have no type of their own, and nor has
    /// anything in code that the verifier knows cannot be reached, such as after a null array.
    pub fn read(&mut self, reg: Reg, ty: Type) -> Value {
        let value = self.peek(reg);
        match self.b[value].ty {
            actual if actual == ty => value,
            actual if actual.as_bits() == ty.as_bits() => self.b.bitcast(value, ty),
            _ => self.b.constant(ty, 0),
        }
    }

    /// The registers that a landing, or a block with several ways in, has parameters for.
    fn parameters(&self, index: BlockIdx) -> impl Iterator<Item = (Reg, Type)> + use<'a> {
        let (analysis, params) = (self.analysis, self.params);
        let block = &analysis.blocks()[index as usize];
        params.of(index).filter_map(move |reg| {
            let ty = match analysis.kind(block, reg) {
                Kind::Dead | Kind::Zero => return None,
                Kind::Const | Kind::Int => Type::I32,
                Kind::ConstWide | Kind::Long => Type::I64,
                Kind::Float => Type::F32,
                Kind::Double => Type::F64,
                Kind::Reference => Type::Ref,
            };
            Some((reg, ty))
        })
    }

    /// Makes the block that an edge from here is the first to reach.
    fn reach(&mut self) -> Reached {
        self.values.freeze();
        Reached { block: self.b.add_block(), registers: self.registers, result: self.result }
    }

    /// Like [`Self::reach`], where paths meet.
    fn reach_merge(&mut self, index: BlockIdx) -> Reached {
        let reached = Reached { result: None, ..self.reach() };
        for (_, ty) in self.parameters(index) {
            self.b.add_param(reached.block, ty);
        }
        reached
    }

    fn arguments(&mut self, index: BlockIdx) -> SmallVec<Value, 16> {
        self.parameters(index).map(|(reg, ty)| self.read(reg, ty)).collect()
    }

    /// Goes on in a block that has been reached.
    fn open(&mut self, reached: Option<Reached>) {
        let Reached { block, registers, result } = reached.expect("an edge has made the block");
        (self.b.block, self.registers, self.result) = (block, registers, result);
    }

    /// Puts the parameters of the block that has just been opened in their registers.
    fn take_parameters(&mut self, index: BlockIdx) {
        // A register without a type here is zero on every path, or is never used.
        self.params.of(index).for_each(|reg| self.write(reg, self.zero));
        for (position, (reg, _)) in self.parameters(index).enumerate() {
            self.write(reg, self.b[self.b.block].params[position]);
        }
    }

    /// An edge from here to a block of the bytecode.
    pub fn edge(&mut self, index: BlockIdx) -> Edge {
        self.track_edge(index);
        let is_only_edge = self.params.has_one_way_in(index);
        let reached = self.states[index as usize].code.unwrap_or_else(|| {
            self.work.push(Work::Block(index));
            if is_only_edge { self.reach() } else { self.reach_merge(index) }
        });
        self.states[index as usize].code = Some(reached);
        if is_only_edge {
            return reached.block.into();
        }
        let args = self.arguments(index);
        self.b.edge(reached.block, &args)
    }

    pub fn jump(&mut self, index: BlockIdx) {
        let edge = self.edge(index);
        self.b.end(Op::Jump, &[], &[edge]);
    }

    /// Ends the block with a switch. Its edges take no arguments, so each target gets a block that
    /// relays them.
    pub fn switch(&mut self, key: Value, keys: impl Iterator<Item = i32>, successors: &[BlockIdx]) {
        let (&default, targets) = successors.split_last().expect("a switch falls through");
        let (here, mut relays) = (self.b.block, FxHashMap::default());
        let mut relay = |this: &mut Self, target: BlockIdx| {
            *relays.entry(target).or_insert_with(|| {
                let block = this.b.add_block();
                this.b.block = block;
                this.jump(target);
                block
            })
        };
        let otherwise = relay(self, default);
        let mut cases: Vec<_> =
            keys.zip(targets).map(|(key, &target)| (key, relay(self, target))).collect();
        cases.retain(|&(_, block)| block != otherwise);
        // The keys of a packed switch may wrap around.
        cases.sort_by_key(|&(key, _)| key);
        self.b.block = here;
        self.b.switch(key, &cases, otherwise);
    }

    fn enter_block(&mut self, index: BlockIdx) {
        self.open(self.states[index as usize].code);
        if !self.params.has_one_way_in(index) {
            self.take_parameters(index);
        }
        self.track_entry(index);
        self.translate_block(index);
    }

    fn land(&mut self, index: BlockIdx) {
        self.open(self.states[index as usize].landing);
        self.take_parameters(index);
        let first = self.analysis.blocks()[index as usize].insns().start;
        self.b.site = Site { pc: self.analysis.pcs()[first], ..Site::default() };
        self.result = Some(self.b.ins(Op::Catch, Type::Ref, &[]));
        self.track_entry(index);
        self.jump(index);
    }

    /// Goes on into the blocks that only this one leads to.
    fn translate_block(&mut self, mut index: BlockIdx) {
        while let Some(next) = self.translate_insns(index) {
            if !self.params.has_one_way_in(next) {
                return self.jump(next);
            }
            index = next;
        }
    }

    /// Returns the block that control must go to, unless the last instruction has seen to that.
    fn translate_insns(&mut self, index: BlockIdx) -> Option<BlockIdx> {
        let analysis = self.analysis;
        let block = &analysis.blocks()[index as usize];
        let mut handlers = SmallVec::<BlockIdx, 4>::new();
        if let catches @ [_, ..] = analysis.catches(block) {
            handlers.extend(catches.iter().map(|catch| catch.block));
            handlers.sort_unstable();
            handlers.dedup();
        }
        let (successors, mut protected) = (analysis.successors(block), None);
        self.b.site = Site::default();
        for position in block.insns() {
            let insn: Insn = analysis.insns()[position];
            (self.position, self.b.site.pc) = (position, analysis.pcs()[position]);
            if !handlers.is_empty() && insn.can_throw() {
                self.protect(&handlers, &mut protected);
            }
            if let Insn::Invoke { args, .. } = insn {
                self.describe_frame(args);
            }
            match (insn, successors) {
                (Insn::Goto { .. }, &[target]) => return Some(target),
                (Insn::If { .. }, &[target, next]) if target == next => return Some(next),
                _ if self.translate(insn, analysis.facts()[position], successors) => return None,
                _ => {}
            }
        }
        Some(index + 1)
    }

    /// Starts a new `Try` unless the handlers would get the same values as from the last.
    fn protect(&mut self, handlers: &[BlockIdx], last: &mut Option<SmallVec<Value, 16>>) {
        let needed = handlers.iter().flat_map(|&handler| self.params.of(handler));
        let values = Some(needed.map(|reg| self.peek(reg)).collect());
        if *last == values {
            return;
        }
        *last = values;
        let body = self.b.add_block();
        let mut edges = SmallVec::<Edge, 4>::from(&[body.into()]);
        for &handler in handlers {
            let landing = self.states[handler as usize].landing.unwrap_or_else(|| {
                self.work.push(Work::Landing(handler));
                self.reach_merge(handler)
            });
            self.states[handler as usize].landing = Some(landing);
            let args = self.arguments(handler);
            edges.push(self.b.edge(landing.block, &args));
        }
        self.b.site.handlers = self.b.end(Op::Try, &[], &edges).into();
        self.b.block = body;
    }
}
