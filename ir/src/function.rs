//! A function: instructions in blocks.

use std::mem::discriminant;
use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::{
    Blob, Block, DexFrame, FrameState, Linkage, MethodId, Op, RootSet, State, Table, Type, Value,
};

/// Few functions have more constants than this.
const USUAL_CONSTANTS: usize = 100;

/// What is known of a function as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The method that this is the body of, if the world knows it.
    pub method: Option<MethodId>,
    /// How a thunk is called; `None` for a method.
    pub thunk: Option<Linkage>,
    /// Whether argument word 1 is a receiver, which is not null.
    pub has_receiver: bool,
    /// How many dex registers can name roots, the argument words' included.
    pub registers: u16,
    /// How many argument words follow the `Method*`.
    pub ins: u16,
    /// Whether the function is likely to run often, so that speed outweighs size.
    pub hot: bool,
    /// Whether size outweighs speed even in its loops.
    pub for_size: bool,
    /// Whether the source has a type test that the IR omits, which gives an object a wider type.
    pub upcasts: bool,
    /// Whether each call site that is not cold counts as one in a tight loop.
    pub all_sites_hot: bool,
    /// Whether its file goes without thread-local allocation.
    pub no_allocator: bool,
    /// Whether the runtime must be able to rebuild its frame during each call.
    pub debuggable: bool,
    /// Set by lowering: a call may come back here, so the stack needs a check.
    pub checks_stack: bool,
    /// Set by lowering: the check fails this many bytes early.
    pub stack_margin: u32,
    /// Set by lowering: that check may be a read that faults.
    pub probes_stack: bool,
    /// Set by lowering: recursion may branch out, so entering must poll.
    pub polls_on_entry: bool,
}

/// Where an instruction came from, and where its exception goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// The dex pc.
    pub pc: u32,
    /// The `Try` that lists the handlers.
    pub handlers: PackedOption<Value>,
    /// At a safepoint of a function that has a [`DexFrame`], the roots.
    pub roots: PackedOption<RootSet>,
}

/// Values in a function's pool.
#[derive(Clone, Copy, Debug, Default)]
pub struct List {
    start: u32,
    len: u32,
}

impl List {
    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }

    /// The list of the first `len` values.
    pub fn truncated(self, len: usize) -> Self {
        Self { len: self.len.min(len as u32), ..self }
    }
}

/// An instruction.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its operands.
    pub args: List,
    /// Its origin.
    pub site: Site,
}

/// A way out of a block.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The destination.
    pub block: Block,
    /// The values of its parameters.
    pub args: List,
}

impl From<Block> for Edge {
    fn from(block: Block) -> Self {
        Self { block, args: List::default() }
    }
}

/// A basic block. One that has been deleted has no instructions.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// What the incoming edges pass.
    pub params: Vec<Value>,
    /// The instructions, of which the last is the terminator.
    pub insts: Vec<Value>,
    /// The terminator's destinations.
    pub edges: Vec<Edge>,
    /// Whether the block rarely runs.
    pub cold: bool,
}

impl BlockData {
    /// Deletes the block, and keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.params.clear();
        self.insts.clear();
        self.edges.clear();
        self.cold = false;
    }
}

/// A function in SSA form. It starts at [`Function::ENTRY`], which no edge leads to.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The facts about it as a whole.
    pub header: Header,
    /// Every value, whether or not it is still in use.
    pub insts: PrimaryMap<Value, Inst>,
    /// Every block, whether or not it is still reachable.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// For each jump table, the position of each case's edge among its block's.
    pub tables: PrimaryMap<Table, Vec<u32>>,
    /// The constant data.
    pub blobs: PrimaryMap<Blob, Vec<u8>>,
    /// What the operations [`Op::FrameState`] describe.
    pub frame_states: PrimaryMap<State, FrameState>,
    /// Set by lowering, if the function is debuggable and calls methods.
    pub dex_frame: Option<DexFrame>,
    pool: Vec<Value>,
    /// For each value up to the last one replaced, the value that has taken its place.
    replacements: Vec<PackedOption<Value>>,
    /// Whether any list may name a value that has been replaced.
    is_stale: bool,
    constants: FxHashMap<(i64, Type), Value>,
    arguments: Vec<Value>,
    /// Blocks of earlier functions, for their memory.
    spare: Vec<BlockData>,
    pub(crate) scratch: BlockData,
}

impl Function {
    /// The first block.
    pub const ENTRY: Block = Block::FIRST;

    /// Makes this a function with one empty block, and keeps its memory.
    pub fn reset(&mut self, header: Header) {
        self.header = header;
        self.insts.clear();
        self.spare.extend(self.blocks.values_mut().rev().map(std::mem::take));
        self.blocks.clear();
        self.tables.clear();
        self.blobs.clear();
        self.frame_states.clear();
        self.dex_frame = None;
        self.pool.clear();
        self.replacements.clear();
        self.is_stale = false;
        self.constants.clear();
        // Clearing costs time by capacity, which one huge method would inflate for good.
        self.constants.shrink_to(USUAL_CONSTANTS);
        self.arguments.clear();
        self.add_block();
    }

    /// Adds an empty block.
    pub fn add_block(&mut self) -> Block {
        let mut data = self.spare.pop().unwrap_or_default();
        data.clear();
        self.blocks.push(data)
    }

    /// Adds a parameter to a block.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.create(Op::Param, ty, &[], Site::default());
        self[block].params.push(param);
        param
    }

    /// Makes an instruction that is in no block yet.
    #[inline(always)]
    pub fn create(&mut self, op: Op, ty: Type, args: &[Value], site: Site) -> Value {
        let start = self.pool.len() as u32;
        // Lists are too short for a call of `memcpy` to pay.
        args.iter().for_each(|&arg| self.pool.push(arg));
        self.insts.push(Inst { op, ty, args: List { start, len: args.len() as u32 }, site })
    }

    /// The one value for an operation that [floats](Op::floats).
    pub fn float(&mut self, op: Op, ty: Type) -> Value {
        let inst = Inst { op, ty, args: List::default(), site: Site::default() };
        let word = match op {
            Op::Const(bits) => {
                return *self.constants.entry((bits, ty)).or_insert_with(|| self.insts.push(inst));
            }
            Op::Argument(word) => word,
            _ => unreachable!("{op} does not float"),
        };
        let is_same = |&value: &Value| {
            matches!(self[value].op, Op::Argument(other) if other == word) && self[value].ty == ty
        };
        self.arguments.iter().copied().find(is_same).unwrap_or_else(|| {
            self.arguments.push(self.insts.next_key());
            self.insts.push(inst)
        })
    }

    /// A constant, of which only as many low bits count as `ty` has.
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        self.float(Op::Const(if ty.words() == 1 { bits as i32 as i64 } else { bits }), ty)
    }

    /// The values that stand for arguments, in no particular order.
    pub fn arguments(&self) -> impl Iterator<Item = Value> {
        self.arguments.iter().copied()
    }

    /// The bits of `value`, if it is a constant.
    pub fn as_constant(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Whether `value` is the method's receiver.
    pub fn is_receiver(&self, value: Value) -> bool {
        self.header.has_receiver && matches!(self[value].op, Op::Argument(1))
    }

    /// The value that `value` is a refinement of, or else itself. It identifies the object.
    #[inline]
    pub fn unrefined(&self, mut value: Value) -> Value {
        while let Op::Refine(_) = self[value].op {
            value = self.resolve(self.args(value)[0]);
        }
        value
    }

    /// Copies values into the pool.
    pub fn add_list(&mut self, values: impl IntoIterator<Item = Value>) -> List {
        let start = self.pool.len() as u32;
        self.pool.extend(values);
        List { start, len: self.pool.len() as u32 - start }
    }

    /// An edge to `block` that passes `args`.
    pub fn edge(&mut self, block: Block, args: &[Value]) -> Edge {
        Edge { block, args: self.add_list(args.iter().copied()) }
    }

    /// The values of a list.
    pub fn list(&self, list: List) -> &[Value] {
        &self.pool[list.range()]
    }

    /// The values of a list, to change.
    pub fn list_mut(&mut self, list: List) -> &mut [Value] {
        &mut self.pool[list.range()]
    }

    /// The operands of an instruction.
    pub fn args(&self, value: Value) -> &[Value] {
        self.list(self[value].args)
    }

    /// The first `N` operands of an instruction.
    pub fn operands<const N: usize>(&self, value: Value) -> [Value; N] {
        *self.args(value).first_chunk().expect("the operation has that many operands")
    }

    /// The operands of `value`, if `op` yields it.
    #[inline(always)]
    pub fn matches<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        // The comparison of the kinds alone is inlined, and nearly always settles it.
        let own = &self[value].op;
        (discriminant(own) == discriminant(&op) && *own == op).then(|| self.operands(value))
    }

    /// The first operand and the constant second one, if `op` yields `value` from such.
    #[inline(always)]
    pub fn matches_constant(&self, value: Value, op: Op) -> Option<(Value, i64)> {
        let [a, b] = self.matches(value, op)?;
        Some((a, self.as_constant(b)?))
    }

    /// Changes what an instruction does, and keeps its type and site.
    pub fn redefine(&mut self, value: Value, op: Op, args: &[Value]) {
        self[value].args = self.add_list(args.iter().copied());
        self[value].op = op;
    }

    /// The instruction that ends a block.
    pub fn terminator(&self, block: Block) -> Value {
        *self[block].insts.last().expect("a block has a terminator")
    }

    /// Whether exceptions lead to a block.
    pub fn is_handler(&self, block: Block) -> bool {
        matches!(self[self[block].insts[0]].op, Op::Catch)
    }

    /// The instructions of those of `blocks` that are not cold.
    pub fn usual_insts(&self, blocks: &[Block]) -> impl Iterator<Item = Value> {
        let blocks = blocks.iter().map(|&block| &self[block]);
        blocks.filter(|data| !data.cold).flat_map(|data| data.insts.iter().copied())
    }

    /// For each value, the one among `blocks` that defines it.
    pub(crate) fn homes(&self, blocks: &[Block]) -> Vec<Option<Block>> {
        let mut homes = vec![None; self.insts.len()];
        for &block in blocks {
            for value in self[block].params.iter().chain(&self[block].insts) {
                homes[value.index()] = Some(block);
            }
        }
        homes
    }

    /// Visits the operands of a block's instructions, and the arguments of its edges.
    pub fn for_each_use(&self, block: Block, mut visit: impl FnMut(Value)) {
        let data = &self[block];
        let operands = data.insts.iter().map(|&inst| self[inst].args);
        for list in operands.chain(data.edges.iter().map(|edge| edge.args)) {
            self.list(list).iter().copied().for_each(&mut visit);
        }
    }

    /// Puts an instruction at the end of a block, before its terminator.
    pub fn insert_last(&mut self, block: Block, value: Value) {
        let insts = &mut self[block].insts;
        insts.insert(insts.len() - 1, value);
    }

    /// What `edge` passes for `value`, if that is a parameter of its block, or else `value`.
    pub fn value_on_edge(&self, edge: Edge, value: Value) -> Value {
        if !matches!(self[value].op, Op::Param) {
            return value;
        }
        let position = self[edge.block].params.iter().position(|&param| param == value);
        position.map_or(value, |position| self.list(edge.args)[position])
    }

    /// Passes one more argument along the edge of `block` at `index`.
    pub fn add_edge_argument(&mut self, block: Block, index: usize, value: Value) {
        let mut list = self[block].edges[index].args;
        if list.range().end != self.pool.len() {
            self.pool.extend_from_within(list.range());
            list.start = self.pool.len() as u32 - list.len;
        }
        self.pool.push(value);
        self[block].edges[index].args = List { len: list.len + 1, ..list };
    }

    /// Makes a block leave by just the one of its edges at `index`.
    pub fn keep_edge(&mut self, block: Block, index: usize) {
        self.redefine(self.terminator(block), Op::Jump, &[]);
        let edges = &mut self[block].edges;
        edges.swap(0, index);
        edges.truncate(1);
    }

    /// Moves the instructions of `block` from `position` on to a new block, which it jumps to.
    pub(crate) fn split_block(&mut self, block: Block, position: usize) -> Block {
        let rest = self.add_block();
        let site = Site { pc: self[self[block].insts[position]].site.pc, ..Site::default() };
        let jump = self.create(Op::Jump, Type::Void, &[], site);
        let [head, tail] = self.blocks.get_disjoint_mut([block, rest]).expect("it is new");
        tail.insts.extend(head.insts.splice(position.., [jump]));
        tail.edges.append(&mut head.edges);
        tail.cold = head.cold;
        head.edges.push(rest.into());
        rest
    }

    /// Puts a new block on the edge of `block` at `index`.
    pub fn split_edge(&mut self, block: Block, index: usize) -> Block {
        let middle = self.add_block();
        let edge = std::mem::replace(&mut self[block].edges[index], middle.into());
        let site = Site { pc: self[self.terminator(block)].site.pc, ..Site::default() };
        let jump = self.create(Op::Jump, Type::Void, &[], site);
        self[middle].insts.push(jump);
        self[middle].edges.push(edge);
        self[middle].cold = self[block].cold || self[edge.block].cold;
        middle
    }

    /// Notes that `new` takes the place of `old`. Lists follow when they are next resolved.
    pub fn replace(&mut self, old: Value, new: Value) {
        if self.replacements.len() <= old.index() {
            self.replacements.resize(self.insts.len(), None.into());
        }
        self.replacements[old.index()] = new.into();
        self.is_stale = true;
    }

    pub(crate) fn is_replaced(&self, value: Value) -> bool {
        self.replacements.get(value.index()).is_some_and(PackedOption::is_some)
    }

    /// The value that now stands for `value`.
    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.replacements, value)
    }

    /// Applies the replacements so far to a list.
    #[inline]
    pub fn resolve_list(&mut self, list: List) {
        if self.is_stale {
            for value in &mut self.pool[list.range()] {
                *value = resolve(&self.replacements, *value);
            }
        }
    }

    /// Applies the replacements so far everywhere.
    pub fn resolve_all(&mut self) {
        if !self.is_stale {
            return;
        }
        for index in 0..self.replacements.len() {
            if let Some(next) = self.replacements[index].expand() {
                self.replacements[index] = self.resolve(next).into();
            }
        }
        self.resolve_list(List { start: 0, len: self.pool.len() as u32 });
        self.note_resolved();
    }

    /// Notes that every list in use has been resolved.
    pub(crate) fn note_resolved(&mut self) {
        self.is_stale = false;
    }
}

fn resolve(replacements: &[PackedOption<Value>], mut value: Value) -> Value {
    while let Some(next) = replacements.get(value.index()).and_then(|next| next.expand()) {
        value = next;
    }
    value
}

macro_rules! index_by {
    ($key:ty => $field:ident: $output:ty) => {
        impl Index<$key> for Function {
            type Output = $output;

            #[inline]
            fn index(&self, key: $key) -> &$output {
                &self.$field[key]
            }
        }

        impl IndexMut<$key> for Function {
            #[inline]
            fn index_mut(&mut self, key: $key) -> &mut $output {
                &mut self.$field[key]
            }
        }
    };
}
index_by!(Value => insts: Inst);
index_by!(Block => blocks: BlockData);
