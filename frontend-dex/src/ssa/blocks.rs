//! Follows the bytecode's control flow, and tracks which value each register holds.
//!
//! A block with several ways in gets a parameter for each live register, typed by the verifier.
//! The IR's own tidying drops those that turn out to be needless.

use ir::analysis::refill;
use ir::{Builder, Edge, Function, List, Op, Site, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::frame_states::FrameStates;
use super::frame_types::FrameTypes;
use super::lifetimes::{Lifetimes, can_observe_lifetimes, is_kept};
use super::liveness::{IsKept, Liveness};
use super::{Program, References};
use crate::dex::{CodeItem, DexFile, Insn, Reg};
use crate::link::{Class, Method};
use crate::verify::{Analysis, BlockIdx, Kind};

#[derive(Clone, Copy, Default)]
struct BlockState {
    /// How many edges lead here, counting all the exception edges as one.
    ways_in: u32,
    is_handler: bool,
    block: Option<ir::Block>,
    /// The block that catches for this one.
    landing: Option<ir::Block>,
    /// With one way in: the values of the live registers, and the last call's result.
    values: List,
    result: Option<Value>,
}

enum Work {
    Block(BlockIdx),
    Landing(BlockIdx),
}

/// The translator's reusable memory.
#[derive(Default)]
pub(super) struct Scratch {
    liveness: Liveness,
    lifetimes: Lifetimes,
    states: Vec<BlockState>,
    registers: Vec<Value>,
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
    liveness: &'a Liveness,
    states: &'a mut [BlockState],
    registers: &'a mut [Value],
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
) -> References {
    let Scratch { liveness, lifetimes, states, registers, work } = scratch;
    let is_kept: IsKept<'_> = &|block, reg| is_kept(program.world, analysis, block, reg);
    let keeps_objects = matches!(purpose, Purpose::Compile(_)) && can_observe_lifetimes(analysis);
    liveness.compute(analysis, &code, keeps_objects.then_some(is_kept));
    lifetimes.start(keeps_objects);
    refill(states, analysis.blocks().len(), BlockState::default());
    refill(registers, code.registers.into(), func.constant(Type::I32, 0));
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
        liveness,
        states,
        registers,
        work,
    };
    this.count_ways_in();
    this.run();
    this.references
}

impl<'a> Translator<'a, '_> {
    fn count_ways_in(&mut self) {
        self.states[0].ways_in = 1;
        for block in self.analysis.blocks().iter().filter(|block| block.is_reachable()) {
            for &next in self.analysis.successors(block) {
                self.states[next as usize].ways_in += 1;
            }
            for catch in self.analysis.catches(block) {
                let state = &mut self.states[catch.block as usize];
                state.ways_in += u32::from(!std::mem::replace(&mut state.is_handler, true));
            }
        }
    }

    fn run(&mut self) {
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
        if self.states[0].ways_in == 1 {
            self.translate_block(0);
        } else {
            self.jump(0);
        }
        while let Some(work) = self.work.pop() {
            match work {
                Work::Block(index) => self.enter_block(index),
                Work::Landing(index) => self.land(index),
            }
        }
    }

    pub fn write(&mut self, reg: Reg, value: Value) {
        self.registers[usize::from(reg)] = value;
    }

    /// The instructions before the one being translated.
    pub fn earlier_insns(&self) -> &'a [Insn] {
        &self.analysis.insns()[..self.position]
    }

    /// The value in a register, whatever its type.
    pub fn peek(&self, reg: Reg) -> Value {
        self.registers[usize::from(reg)]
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

    /// The registers that a block with several ways in has parameters for.
    fn parameters(&self, index: BlockIdx) -> impl Iterator<Item = (Reg, Type)> + use<'a> {
        let (analysis, liveness) = (self.analysis, self.liveness);
        let block = &analysis.blocks()[index as usize];
        liveness.live_in(index).filter_map(move |reg| {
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

    fn new_merge(&mut self, index: BlockIdx) -> ir::Block {
        let block = self.b.add_block();
        for (_, ty) in self.parameters(index) {
            self.b.add_param(block, ty);
        }
        block
    }

    fn arguments(&mut self, index: BlockIdx) -> SmallVec<[Value; 16]> {
        self.parameters(index).map(|(reg, ty)| self.read(reg, ty)).collect()
    }

    /// Goes on in a block made by `new_merge`.
    fn open_merge(&mut self, index: BlockIdx, block: ir::Block) {
        self.b.block = block;
        let zero = self.b.int(0);
        self.liveness.live_in(index).for_each(|reg| self.write(reg, zero));
        for (position, (reg, _)) in self.parameters(index).enumerate() {
            self.write(reg, self.b[block].params[position]);
        }
    }

    /// An edge from here to a block of the bytecode.
    pub fn edge(&mut self, index: BlockIdx) -> Edge {
        self.track_edge(index);
        let state = self.states[index as usize];
        if state.block.is_none() {
            self.work.push(Work::Block(index));
        }
        if state.ways_in == 1 {
            let values = self.liveness.live_in(index).map(|reg| self.registers[usize::from(reg)]);
            let (values, block) =
                (self.b.func.add_list(values), state.block.unwrap_or_else(|| self.b.add_block()));
            self.states[index as usize] =
                BlockState { block: Some(block), values, result: self.result, ..state };
            return block.into();
        }
        let block = state.block.unwrap_or_else(|| self.new_merge(index));
        self.states[index as usize].block = Some(block);
        let args = self.arguments(index);
        self.b.edge(block, &args)
    }

    pub fn jump(&mut self, index: BlockIdx) {
        let edge = self.edge(index);
        self.b.end(Op::Jump, &[], &[edge]);
    }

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
        let state = self.states[index as usize];
        let block = state.block.expect("an edge has made the block");
        if state.ways_in == 1 {
            self.b.block = block;
            for (reg, &value) in self.liveness.live_in(index).zip(self.b.func.list(state.values)) {
                self.registers[usize::from(reg)] = value;
            }
        } else {
            self.open_merge(index, block);
        }
        self.result = state.result;
        self.track_entry(index);
        self.translate_block(index);
    }

    fn land(&mut self, index: BlockIdx) {
        let (block, first) = (
            self.states[index as usize].landing,
            self.analysis.blocks()[index as usize].insns().start,
        );
        self.open_merge(index, block.expect("an edge has made the block"));
        self.b.site = Site { pc: self.analysis.pcs()[first], ..Site::default() };
        self.result = Some(self.b.ins(Op::Catch, Type::Ref, &[]));
        self.track_entry(index);
        self.jump(index);
    }

    /// Goes on into the blocks that only this one leads to.
    fn translate_block(&mut self, mut index: BlockIdx) {
        while let Some(next) = self.translate_insns(index) {
            if self.states[next as usize].ways_in > 1 {
                return self.jump(next);
            }
            index = next;
        }
    }

    /// Yields the block that control must go to, unless the last instruction has seen to that.
    fn translate_insns(&mut self, index: BlockIdx) -> Option<BlockIdx> {
        let analysis = self.analysis;
        let block = &analysis.blocks()[index as usize];
        let mut handlers = SmallVec::<[BlockIdx; 4]>::new();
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
    fn protect(&mut self, handlers: &[BlockIdx], last: &mut Option<SmallVec<[Value; 16]>>) {
        let needed = handlers.iter().flat_map(|&handler| self.liveness.live_in(handler));
        let values = Some(needed.map(|reg| self.peek(reg)).collect());
        if *last == values {
            return;
        }
        *last = values;
        let body = self.b.add_block();
        let mut edges = SmallVec::<[Edge; 4]>::from_slice(&[body.into()]);
        for &handler in handlers {
            let landing = self.states[handler as usize].landing.unwrap_or_else(|| {
                self.work.push(Work::Landing(handler));
                self.new_merge(handler)
            });
            self.states[handler as usize].landing = Some(landing);
            let args = self.arguments(handler);
            edges.push(self.b.edge(landing, &args));
        }
        self.b.site.handlers = self.b.end(Op::Try, &[], &edges).into();
        self.b.block = body;
    }
}
