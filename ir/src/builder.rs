//! Appends instructions to a function.

use std::ops::{Deref, DerefMut};

use art_abi::layout::{array, object};

use crate::{Block, Cond, Edge, Function, Inst, Op, Region, Site, Type, Value, Width};

/// The fewest cases that get a jump table.
const TABLE_CASES: usize = 4;

/// A position at the end of a block.
pub struct Builder<'f> {
    /// The function being built.
    pub func: &'f mut Function,
    /// The block that receives instructions.
    pub block: Block,
    /// The site that they get.
    pub site: Site,
}

impl Deref for Builder<'_> {
    type Target = Function;

    fn deref(&self) -> &Function {
        self.func
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Function {
        self.func
    }
}

impl<'f> Builder<'f> {
    /// Starts at the end of the entry block.
    pub fn new(func: &'f mut Function) -> Self {
        Self { func, block: Function::ENTRY, site: Site::default() }
    }

    /// Appends an instruction that exists already.
    #[inline]
    pub fn append(&mut self, value: Value) {
        self.func[self.block].insts.push(value);
    }

    /// Appends a new instruction.
    pub fn ins(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let mut site = self.site;
        if site.handlers.is_some() && !op.can_throw() {
            site.handlers = None.into();
        }
        let value = self.func.create(op, ty, args, site);
        self.append(value);
        value
    }

    /// Appends an instruction that yields nothing.
    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.ins(op, Type::Void, args);
    }

    /// Yields the result of an arithmetic operation, by a simpler one if there is any.
    pub fn compute(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        crate::fold::fold(self, op, ty, args).unwrap_or_else(|| self.ins(op, ty, args))
    }

    /// Computes an operation whose result has the type of `a`.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.compute(op, self[a].ty, &[a, b])
    }

    /// Like [`Self::binary`], with a constant.
    pub fn immediate(&mut self, op: Op, a: Value, b: i64) -> Value {
        let shifts = matches!(op, Op::Shl | Op::Shr | Op::Ushr | Op::Ror);
        let b = self.func.constant(if shifts { Type::I32 } else { self[a].ty }, b);
        self.binary(op, a, b)
    }

    /// Computes `then` if `a` and `b` are related, else `otherwise`.
    pub fn select(
        &mut self,
        cond: Cond,
        [a, b]: [Value; 2],
        then: Value,
        otherwise: Value,
    ) -> Value {
        self.compute(Op::Select(cond), self[then].ty, &[a, b, then, otherwise])
    }

    /// The bits of `value` as a `ty`.
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self[value].ty == ty { value } else { self.compute(Op::Bitcast, ty, &[value]) }
    }

    /// An `i32` constant.
    pub fn int(&mut self, value: i32) -> Value {
        self.func.constant(Type::I32, value.into())
    }

    /// Zero or null, with the type of `like`.
    pub fn zero_like(&mut self, like: Value) -> Value {
        self.func.constant(self[like].ty, 0)
    }

    /// An object of the boot image.
    pub fn image_object(&mut self, address: u32) -> Value {
        self.func.constant(Type::Ref, address.into())
    }

    /// The argument that starts at `word`.
    pub fn argument(&mut self, word: u16, ty: Type) -> Value {
        self.func.float(Op::Argument(word), ty)
    }

    /// Loads a whole value.
    pub fn load(&mut self, region: Region, ty: Type, base: Value, offset: i32) -> Value {
        self.ins(Op::Load(region, Width::of(ty), offset), ty, &[base])
    }

    /// Follows unchanging references between the runtime's own objects.
    pub fn meta(&mut self, base: Value, path: &[i32]) -> Value {
        path.iter().fold(base, |base, &offset| self.load(Region::Meta, Type::Ref, base, offset))
    }

    /// The class of a non-null object.
    pub fn class_of(&mut self, value: Value) -> Value {
        self.meta(value, &[object::CLASS])
    }

    /// The length of a non-null array.
    pub fn length(&mut self, value: Value) -> Value {
        self.load(Region::Fixed, Type::I32, value, array::LENGTH)
    }

    /// A new block, as cold as the current one.
    pub fn new_block(&mut self) -> Block {
        let block = self.func.add_block();
        self.func[block].cold = self.func[self.block].cold;
        block
    }

    /// A new block that rarely runs.
    pub fn cold_block(&mut self) -> Block {
        let block = self.func.add_block();
        self.func[block].cold = true;
        block
    }

    /// A new block with one parameter of type `ty`, unless that is void.
    pub fn join_block(&mut self, ty: Type) -> (Block, Option<Value>) {
        let block = self.new_block();
        (block, (ty != Type::Void).then(|| self.func.add_param(block, ty)))
    }

    /// Ends the block.
    pub fn end(&mut self, op: Op, args: &[Value], edges: &[Edge]) -> Value {
        edges.iter().for_each(|&edge| self.func[self.block].edges.push(edge));
        self.ins(op, Type::Void, args)
    }

    /// Ends the block with a jump.
    pub fn jump(&mut self, block: Block, args: &[Value]) {
        let edge = self.func.edge(block, args);
        self.end(Op::Jump, &[], &[edge]);
    }

    /// Leaves by `edge` if `a` and `b` are related, and otherwise goes on in a new block.
    pub fn exit_if(&mut self, cond: Cond, operands: [Value; 2], edge: impl Into<Edge>) {
        let next = self.new_block();
        self.end(Op::Branch(cond), &operands, &[edge.into(), next.into()]);
        self.block = next;
    }

    /// Like [`Self::exit_if`], against zero or null.
    pub fn exit_if_zero(&mut self, cond: Cond, value: Value, edge: impl Into<Edge>) {
        let zero = self.zero_like(value);
        self.exit_if(cond, [value, zero], edge);
    }

    /// Ends the block with a search of `cases`, which ascend by key and have no parameters.
    pub fn switch(&mut self, key: Value, cases: &[(i32, Block)], default: Block) {
        let span = match cases {
            // The span of all ints does not fit a 32-bit `usize`.
            [first, .., last] => (last.0.abs_diff(first.0) as usize).saturating_add(1),
            _ => cases.len(),
        };
        if cases.len() < TABLE_CASES {
            for &(case, block) in cases {
                let case = self.int(case);
                self.exit_if(Cond::Eq, [key, case], block);
            }
            self.jump(default, &[]);
        } else if span <= 4 * cases.len() {
            self.jump_table(key, cases, span, default);
        } else {
            let (low, high) = cases.split_at(cases.len() / 2);
            let (upper, pivot) = (self.new_block(), self.int(high[0].0));
            self.exit_if(Cond::Ge, [key, pivot], upper);
            self.switch(key, low, default);
            self.block = upper;
            self.switch(key, high, default);
        }
    }

    fn jump_table(&mut self, key: Value, cases: &[(i32, Block)], span: usize, default: Block) {
        let first = cases[0].0;
        let mut edges = vec![Edge::from(default)];
        let mut positions = rustc_hash::FxHashMap::from_iter([(default, 0)]);
        let mut table = vec![0; span];
        for &(case, block) in cases {
            table[case.abs_diff(first) as usize] = *positions.entry(block).or_insert_with(|| {
                edges.push(block.into());
                edges.len() as u32 - 1
            });
        }
        let index = self.immediate(Op::Sub, key, first.into());
        let table = self.func.tables.push(table);
        self.end(Op::Switch(table), &[index], &edges);
    }
}

/// What becomes of an instruction that a pass has looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rewrite {
    Keep,
    Remove,
    Replace(Value),
}

impl From<Option<Value>> for Rewrite {
    fn from(replacement: Option<Value>) -> Self {
        replacement.map_or(Self::Keep, Self::Replace)
    }
}

/// Rebuilds a block. `visit` may append instructions and blocks before the one that it is given,
/// and must keep the terminator. Replacements reach the blocks that are rebuilt later, so a pass
/// visits dominators first. Returns the block that has the terminator now.
pub(crate) fn rewrite_block(
    func: &mut Function,
    block: Block,
    mut visit: impl FnMut(&mut Builder<'_>, Value) -> Rewrite,
) -> Block {
    let mut old = std::mem::take(&mut func.scratch);
    old.clear();
    std::mem::swap(&mut old.insts, &mut func[block].insts);
    std::mem::swap(&mut old.edges, &mut func[block].edges);
    let mut b = Builder { func, block, site: Site::default() };
    for &value in &old.insts {
        let Inst { args, site, .. } = b[value];
        b.site = site;
        b.resolve_list(args);
        match visit(&mut b, value) {
            Rewrite::Keep => b.append(value),
            Rewrite::Remove => {}
            Rewrite::Replace(new) => b.replace(value, new),
        }
    }
    for edge in &old.edges {
        b.resolve_list(edge.args);
    }
    std::mem::swap(&mut old.edges, &mut b.func[b.block].edges);
    b.func.scratch = old;
    b.block
}
