//! Drives instruction selection, and gives a backend the registers of values.

mod calls;
mod control;
mod faults;
mod remat;
mod uses;

use cranelift_entity::EntityRef;
use ir::analysis::{Flow, Loop, Loops};
use ir::{Block, Function, Op, Region, Site, Slot, Type, Value, Width};
use regalloc2::{Operand, RegClass, VReg};

use super::vcode::{InstKind, MachInst, StackAddress, VCode};
use super::{InstSet, OpClass, Processor};

/// For how many instructions a value that is cheap to make again stays worth a register.
const REUSE_WINDOW: u32 = 8;
/// How many waiting values may feed one another, which bounds the recursion.
const FOLD_DEPTH: u8 = 3;

/// A 32-bit value or a float, or one half of an `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Word(pub Value, pub u8);

impl From<Value> for Word {
    fn from(value: Value) -> Self {
        Self(value, 0)
    }
}

#[derive(Clone, Copy)]
struct ValueState {
    regs: [VReg; 2],
    /// For a value that is made again where needed: until which instruction each word's register
    /// may be used.
    expires: [u32; 2],
    uses: u32,
    /// The last instruction that uses it, short of those after the loop that defines it.
    final_user: Option<Value>,
    /// The stretches, without calls and without any effect, in which it is defined.
    stretch: u32,
    quiet_stretch: u32,
    /// Whether a use lies outside those, or is not an instruction that could fold it.
    escapes: bool,
    crosses_effect: bool,
    /// If not 0, it has not been selected yet, and this is one more than for its operands.
    waiting: u8,
    /// The most calls that a path makes up to and including this instruction, and whether some
    /// use comes after more.
    epoch: u32,
    survives_call: bool,
    /// Whether such a use is in a block that is not cold.
    needs_keeping: bool,
    /// For such a value that arrives in a particular register: the copy for the later epochs.
    kept: [VReg; 2],
    last_user: Value,
    block: u32,
}

impl ValueState {
    fn note_use(&mut self, loops: &Loops, block: Block, user: Value) {
        self.uses += 1;
        self.last_user = user;
        if loops.innermost(Block::from_u32(self.block)).is_none_or(|lp| loops.contains(lp, block)) {
            self.final_user = Some(user);
        }
    }
}

/// A register that holds something derived from values, and until which instruction.
struct Derived {
    key: (Value, Option<Value>, i32),
    reg: VReg,
    expires: u32,
}

/// The selector's reusable memory.
#[derive(Default)]
pub(crate) struct Tables {
    values: Vec<ValueState>,
    derived: Vec<Derived>,
    /// The machine block of each block.
    numbers: Vec<u32>,
    /// The epoch at the end of each block.
    epochs: Vec<u32>,
}

/// An innermost loop without calls, whose preheader can take instructions.
struct OpenLoop {
    lp: Loop,
    preheader: usize,
    spare: [u8; 2],
}

pub(crate) struct Selector<'a, P: InstSet> {
    pub func: &'a Function,
    flow: &'a Flow,
    tables: &'a mut Tables,
    code: &'a mut VCode<P>,
    site: Site,
    block: Block,
    /// The value that the backend is selecting.
    selecting: Option<Value>,
    /// The epoch in which the current instruction reads its operands.
    epoch: u32,
    open_loop: Option<OpenLoop>,
    guard: Option<faults::Guard>,
    /// Counts instructions, and leaps at calls and block boundaries so that short leases end.
    clock: u32,
    /// Leases up to this one end with the open loop.
    loop_lease: u32,
}

impl<'a, P: Processor> Selector<'a, P> {
    pub(super) fn run(
        func: &'a Function,
        flow: &'a Flow,
        tables: &'a mut Tables,
        code: &'a mut VCode<P>,
    ) {
        code.clear();
        tables.derived.clear();
        let (site, block) = (Site::default(), Function::ENTRY);
        let mut this = Self {
            func,
            flow,
            tables,
            code,
            site,
            block,
            selecting: None,
            epoch: 0,
            open_loop: None,
            guard: None,
            clock: 1,
            loop_lease: u32::MAX,
        };
        this.survey();
        this.select_blocks();
    }

    fn select_inst(&mut self, inst: Value) {
        let func = self.func;
        self.site = func[inst].site;
        self.epoch = self.tables.values[inst.index()].epoch - u32::from(func[inst].op.is_call());
        match func[inst].op {
            _ if is_alias(func, inst) => {}
            Op::Load(Region::Fixed, ..) if self.tables.values[inst.index()].uses == 0 => {}
            Op::Call(target) => self.call(inst, target),
            Op::Catch => self.call(inst, ir::Target::Thunk(ir::Thunk::Catch)),
            Op::Check(trap) => self.check(inst, trap),
            Op::Poll(exact) => {
                let scratch =
                    (exact && P::POLL_NEEDS_SCRATCH).then(|| Operand::reg_def(self.temporary()));
                self.push_kind(InstKind::Poll, scratch.as_slice());
                self.end_leases();
            }
            Op::KeepAlive => self.keep_alive(func.args(inst)[0]),
            Op::LoadSlot(slot) => {
                self.note_slot(slot, func[inst].ty);
                for word in self.words(inst) {
                    let result = Operand::reg_def(self.result(word));
                    self.push_kind(
                        InstKind::Load(StackAddress::Slot(slot, word.1), self.type_of(word)),
                        &[result],
                    );
                }
            }
            Op::StoreSlot(slot) => {
                let [value] = func.operands(inst);
                self.note_slot(slot, func[value].ty);
                if let Slot::Monitor(register) = slot {
                    self.code.monitors.push((register, self.is_receiver(value)));
                }
                for word in self.words(value) {
                    self.store(word, StackAddress::Slot(slot, word.1));
                }
            }
            op => {
                let state = self.tables.values[inst.index()];
                let below =
                    func.args(inst).iter().map(|arg| self.tables.values[arg.index()].waiting).max();
                let depth = 1 + below.unwrap_or(0);
                // A load must not pass a store, and nor must anything that absorbs one.
                let feeds_on_load =
                    matches!(op, Op::Load(..)) || depth > 1 && self.awaits_load(inst);
                let movable = !(state.escapes || feeds_on_load && state.crosses_effect);
                if state.uses == 1 && movable && depth <= FOLD_DEPTH && P::may_sink(func, inst) {
                    self.tables.values[inst.index()].waiting = depth;
                } else {
                    self.select_value(inst);
                }
            }
        }
    }

    fn select_value(&mut self, value: Value) {
        let outer = self.selecting.replace(value);
        P::select(self, value, OpClass::of(self.func, value));
        self.selecting = outer;
    }

    fn awaits_load(&self, inst: Value) -> bool {
        self.func.args(inst).iter().any(|&arg| {
            self.is_sunk(arg)
                && (matches!(self.func[arg].op, Op::Load(..)) || self.awaits_load(arg))
        })
    }

    fn note_slot(&mut self, slot: Slot, ty: Type) {
        if let Slot::Local(index) = slot {
            let locals = &mut self.code.locals;
            locals.resize(locals.len().max(index as usize + 1), Type::Void);
            locals[index as usize] = ty;
        }
    }

    fn store(&mut self, word: Word, place: StackAddress) {
        let value = Operand::reg_use(self.reg(word));
        self.push_kind(InstKind::Store(place, self.type_of(word)), &[value]);
    }

    fn keep_alive(&mut self, object: Value) {
        if self.is_root(object) {
            let object = Operand::any_use(self.reg(object));
            self.push_kind(InstKind::KeepAlive, &[object]);
        }
    }

    /// The words of a value, low first.
    pub fn words(&self, value: Value) -> impl Iterator<Item = Word> + use<P> {
        let count = match self.func[value].ty {
            Type::Void => 0,
            Type::I64 => 2,
            _ => 1,
        };
        (0..count).map(move |half| Word(value, half))
    }

    fn type_of(&self, word: Word) -> Type {
        let ty = self.func[word.0].ty;
        if ty == Type::I64 { Type::I32 } else { ty }
    }

    /// Looks through the operations that only rename words.
    #[inline(always)]
    pub fn resolve(&self, word: impl Into<Word>) -> Word {
        let mut word = word.into();
        while is_alias(self.func, word.0) {
            let args = self.func.args(word.0);
            word = match self.func[word.0].op {
                Op::Pair => Word(args[usize::from(word.1)], 0),
                op => Word(args[0], u8::from(op == Op::High)),
            };
        }
        word
    }

    /// The bits of an integer or reference word, if it is a constant.
    pub fn constant(&self, word: impl Into<Word>) -> Option<i32> {
        let Word(value, half) = self.resolve(word);
        let bits = self.func.as_constant(value).filter(|_| !self.func[value].ty.is_float())?;
        Some((bits >> (32 * half)) as i32)
    }

    /// Whether `value` waits to be absorbed by the instruction being selected. If that asks for
    /// its register after all, it is selected then.
    pub fn is_sunk(&self, value: Value) -> bool {
        self.tables.values[value.index()].waiting != 0
    }

    /// The operands of `value`, if it is waiting and `op` yields it.
    pub fn fold<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        self.func.matches(value, op).filter(|_| self.is_sunk(value))
    }

    /// Whether speed outweighs size in the current block.
    pub fn is_hot(&self) -> bool {
        let in_loop = self.flow.loops.innermost(self.block).is_some();
        !self.func[self.block].cold
            && (in_loop || self.func.header.hot || self.func.header.thunk.is_some())
    }

    /// Whether the instruction being selected is likely the last to need `word`'s register.
    pub fn dies(&self, word: impl Into<Word>) -> bool {
        let word = word.into();
        let (state, loops) = (&self.tables.values[word.0.index()], &self.flow.loops);
        let is_rematerialized =
            self.is_rematerialized(word.0) && self.argument_register(word).is_none();
        state.final_user == self.selecting
            && !is_rematerialized
            && loops.innermost(Block::from_u32(state.block)) == loops.innermost(self.block)
    }

    fn is_receiver(&self, value: Value) -> bool {
        self.func.header.has_receiver
            && matches!(self.func[value].op, Op::Argument(1) | Op::LoadSlot(Slot::Incoming(1)))
    }

    /// Whether the collector could free the value unless it sees it. The receiver's home keeps that.
    fn is_root(&self, value: Value) -> bool {
        self.func[value].ty == Type::Ref
            && match self.func[value].op {
                Op::Const(_) | Op::Argument(0) | Op::Load(Region::Meta | Region::Cache, ..) => {
                    false
                }
                Op::Call(target) => !target.yields_immortal(),
                _ => !self.is_receiver(value),
            }
    }

    fn new_reg(&mut self, class: RegClass, is_root: bool) -> VReg {
        self.code.is_root.push(is_root);
        VReg::new(self.code.is_root.len() - 1, class)
    }

    /// A new core register that holds no root.
    pub fn temporary(&mut self) -> VReg {
        self.new_reg(RegClass::Int, false)
    }

    /// A new floating-point register.
    pub fn float_temporary(&mut self) -> VReg {
        self.new_reg(RegClass::Float, false)
    }

    fn reg_for(&mut self, value: Value) -> VReg {
        let class = if self.func[value].ty.is_float() { RegClass::Float } else { RegClass::Int };
        self.new_reg(class, self.is_root(value))
    }

    /// The register that the instruction of `word` defines.
    pub fn result(&mut self, word: impl Into<Word>) -> VReg {
        let Word(value, half) = word.into();
        let known = self.tables.values[value.index()].regs[usize::from(half)];
        if known != VReg::invalid() {
            return known;
        }
        let reg = self.reg_for(value);
        self.tables.values[value.index()].regs[usize::from(half)] = reg;
        reg
    }

    /// A register that holds `word`. This may select instructions, so it comes before any that
    /// must be adjacent.
    pub fn reg(&mut self, word: impl Into<Word>) -> VReg {
        let word = self.resolve(word);
        let Word(value, half) = word;
        let (index, half) = (value.index(), usize::from(half));
        let state = &self.tables.values[index];
        if state.kept[half] != VReg::invalid() && self.epoch > state.epoch {
            return state.kept[half];
        }
        if !self.func[value].op.floats() {
            if std::mem::take(&mut self.tables.values[index].waiting) != 0 {
                self.select_value(value);
            }
            return self.result(word);
        }
        if let Some(reg) = self.argument_register(word) {
            return reg;
        }
        let expires = self.tables.values[index].expires[half];
        if !self.is_leased(expires) {
            let (reg, expires) =
                self.lease(self.func[value].ty.is_float(), |this| this.rematerialize(word));
            let state = &mut self.tables.values[index];
            (state.regs[half], state.expires[half]) = (reg, expires);
        } else if expires != self.loop_lease {
            self.tables.values[index].expires[half] = self.clock + REUSE_WINDOW;
        }
        self.tables.values[index].regs[half]
    }

    /// Like [`Self::reg`], for a use in a particular register: making a value there beats moving it.
    pub fn fresh_reg(&mut self, word: impl Into<Word>) -> VReg {
        let word = self.resolve(word);
        if self.is_rematerialized(word.0) && self.argument_register(word).is_none() {
            self.rematerialize(word)
        } else {
            self.reg(word)
        }
    }

    fn is_rematerialized(&self, value: Value) -> bool {
        self.func[value].op.floats()
    }

    fn push_kind(&mut self, kind: InstKind<P>, operands: &[Operand]) {
        let uses = |reg| operands.iter().any(|operand| operand.vreg() == reg);
        if let Some(guard) = self.guard.take_if(|guard| uses(guard.object)) {
            return self.push_guarded(guard, kind, operands);
        }
        let start = self.code.operands.len() as u32;
        operands.iter().for_each(|&operand| self.code.operands.push(operand));
        let operands = start..start + operands.len() as u32;
        self.code.insts.push(MachInst { kind, operands, site: self.site });
        self.clock += 1;
    }

    /// Appends an instruction.
    pub fn push(&mut self, inst: P::Inst, operands: &[Operand]) {
        self.push_kind(InstKind::Target(inst), operands);
    }
}

/// The array whose length a bounds check reads from memory, which spares a register.
fn measured_array<P: Processor>(func: &Function, check: Value) -> Option<Value> {
    P::COMPARE_LENGTH_IN_MEMORY?;
    let [_, length] = func.matches(check, Op::Check(ir::Trap::Bounds))?;
    let load = Op::Load(Region::Fixed, Width::W32, art_abi::layout::array::LENGTH);
    let [array] =
        *<&[Value; 1]>::try_from(func.args(length)).ok().filter(|_| func[length].op == load)?;
    Some(array)
}

/// Whether the value is just another name for words of its operands.
#[inline(always)]
fn is_alias(func: &Function, value: Value) -> bool {
    match func[value].op {
        Op::Pair | Op::Low | Op::High => true,
        Op::Bitcast => func[func.args(value)[0]].ty == Type::Ref,
        _ => false,
    }
}
