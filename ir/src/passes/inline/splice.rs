//! Puts a body in the place of a call.

use art_abi::layout::class;
use smallvec::SmallVec;

use super::body::Item;
use super::is_own_or_inherited;
use super::template::Template;
use crate::builder::Rewrite;
use crate::{Block, Builder, ClassRef, Cond, Edge, Need, Op, Trap, Type, Value, World};

pub(super) struct Splice<'b, 'f> {
    pub b: &'b mut Builder<'f>,
    /// The call's arguments.
    pub args: SmallVec<[Value; 6]>,
    call: Value,
    /// Whether the function is a template, which keeps checks as they are and bails for calls.
    in_template: bool,
    /// The blocks that the bodies end in, and their results.
    exits: SmallVec<[(Block, Option<Value>); 2]>,
    /// The blocks that make the real call: one that returns, and one that throws for certain.
    fallbacks: [Option<Block>; 2],
    /// The kinds of location that the real call may write, if that is known.
    pub writes: Option<u32>,
}

impl<'b, 'f> Splice<'b, 'f> {
    pub fn new(b: &'b mut Builder<'f>, call: Value, in_template: bool) -> Self {
        let args = b.args(call).into();
        Self {
            b,
            args,
            call,
            in_template,
            exits: SmallVec::new(),
            fallbacks: [None; 2],
            writes: None,
        }
    }

    pub fn result_type(&self) -> Type {
        self.b[self.call].ty
    }

    /// The block that makes the real call.
    pub fn fallback(&mut self, throws: bool) -> Block {
        *self.fallbacks[usize::from(throws)].get_or_insert_with(|| self.b.cold_block())
    }

    /// Ends a body in the current block.
    pub fn finish_with(&mut self, result: Option<Value>) {
        self.exits.push((self.b.block, result));
    }

    /// Fills the fallbacks, and joins every way through.
    pub fn finish(mut self) -> Rewrite {
        let ty = self.result_type();
        let op = match self.b[self.call].op {
            Op::Invoke(kind, index, method) if let Some(writes) = self.writes => {
                Op::Retry(kind, index, method, writes)
            }
            op => op,
        };
        for (block, throws) in self.fallbacks.into_iter().zip([false, true]) {
            let Some(block) = block else { continue };
            self.b.block = block;
            if self.in_template {
                self.b.end(Op::Bail(throws), &[], &[]);
                continue;
            }
            let result = self.b.ins(op, ty, &self.args);
            if throws {
                self.b.end(Op::Unreachable, &[], &[]);
            } else {
                self.finish_with((ty != Type::Void).then_some(result));
            }
        }
        let mut result;
        (self.b.block, result) = self.exits[0];
        if self.exits.len() > 1 {
            let join;
            (join, result) = self.b.join_block(ty);
            self.b[join].cold = self.exits.iter().all(|&(block, _)| self.b[block].cold);
            for &(block, value) in &self.exits {
                self.b.block = block;
                self.b.jump(join, value.as_slice());
            }
            self.b.block = join;
        }
        result.map_or(Rewrite::Remove, Rewrite::Replace)
    }

    /// Copies a template, starting in the current block.
    pub fn copy(&mut self, template: &Template, world: &dyn World) {
        let body = &template.body;
        let mut words = SmallVec::<[Value; 8]>::new();
        words.push(self.b.argument(0, Type::Ref));
        for &arg in &self.args {
            words.extend((0..self.b[arg].ty.words()).map(|_| arg));
        }
        // Passing an object to a method that ignores it is how programs keep it from the collector.
        for &word in &template.ignored {
            let object = words[usize::from(word)];
            if self.b[object].ty == Type::Ref
                && !self.b.is_receiver(object)
                && self.b.as_constant(object).is_none()
            {
                self.b.effect(Op::KeepAlive, &[object]);
            }
        }
        let mut values = SmallVec::<[Value; 32]>::with_capacity(body.items.len());
        let mut blocks = SmallVec::<[Block; 8]>::from_elem(self.b.block, 1);
        for shape in &body.blocks[1..] {
            let block = self.b.new_block();
            self.b[block].cold |= shape.cold;
            blocks.push(block);
            for param in &body.items[values.len()..][..shape.params.into()] {
                values.push(self.b.add_param(block, param.ty));
            }
        }
        let (mut links, mut tables) = (&body.links[..], body.tables.iter());
        let mut take = |count: u16| links.split_off(..usize::from(count)).expect("enough links");
        for (shape, &block) in body.blocks.iter().zip(&blocks) {
            self.b.block = block;
            for &Item { op, ty, operands, throws } in
                &body.items[values.len()..][..shape.insts.into()]
            {
                let resolve = |b: &mut Builder<'_>, links: &[u16]| -> SmallVec<[Value; 4]> {
                    let value = |&link: &u16| match body.items[usize::from(link)] {
                        Item { op: Op::Argument(word), .. } => words[usize::from(word)],
                        Item { op: Op::Const(bits), ty, .. } => b.constant(ty, bits),
                        _ => values[usize::from(link)],
                    };
                    links.iter().map(value).collect()
                };
                let args = resolve(self.b, take(operands));
                if !op.is_terminator() {
                    values.push(self.copy_inst(world, op, ty, &args, throws));
                    continue;
                }
                let mut edges = SmallVec::<[Edge; 2]>::new();
                for _ in 0..shape.edges {
                    let target = usize::from(take(1)[0]);
                    let args = resolve(self.b, take(body.blocks[target].params));
                    edges.push(self.b.edge(blocks[target], &args));
                }
                values.push(self.call);
                match op {
                    Op::Return => self.finish_with(args.first().copied()),
                    Op::Bail(_) => {
                        let fallback = self.fallback(throws);
                        self.b[fallback].cold &= shape.cold;
                        self.b.jump(fallback, &[]);
                    }
                    Op::Switch(_) => {
                        let table = self.b.tables.push(tables.next().expect("one each").clone());
                        self.b.end(Op::Switch(table), &args, &edges);
                    }
                    _ => {
                        self.b.end(op, &args, &edges);
                    }
                }
            }
        }
    }

    /// Copies an instruction; one that could throw becomes a test that leads to the real call.
    fn copy_inst(
        &mut self,
        world: &dyn World,
        op: Op,
        ty: Type,
        args: &[Value],
        throws: bool,
    ) -> Value {
        match op {
            Op::Class(class @ ClassRef::Resolved(id), Need::Initialize)
                if is_own_or_inherited(self.b, world, id) =>
            {
                return self.b.ins(Op::Class(class, Need::Resolve), ty, &[]);
            }
            _ if self.in_template || !super::template::may_bail(op) => {
                return self.b.ins(op, ty, args);
            }
            _ => {}
        }
        let fallback = self.fallback(throws);
        let b = &mut *self.b;
        match op {
            Op::Check(Trap::Bounds | Trap::Element) => {
                b.exit_if(Cond::Uge, [args[0], args[1]], fallback)
            }
            Op::Check(_) => b.exit_if_zero(Cond::Eq, args[0], fallback),
            Op::Class(class, _) => {
                let class = b.ins(Op::Class(class, Need::IfInitialized), ty, &[]);
                b.exit_if_zero(Cond::Eq, class, fallback);
                return class;
            }
            _ => {
                let (object, passed) = (args[args.len() - 1], b.new_block());
                b.exit_if_zero(Cond::Eq, object, passed);
                if let Op::CheckCast(class) = op {
                    let is_instance = b.ins(Op::InstanceOf(class), Type::I32, &[object]);
                    b.exit_if_zero(Cond::Eq, is_instance, fallback);
                } else {
                    let array_class = b.class_of(args[0]);
                    let component = b.meta(array_class, &[class::COMPONENT_TYPE]);
                    let (parent, actual) = (b.meta(component, &[class::SUPER]), b.class_of(object));
                    b.exit_if_zero(Cond::Eq, parent, passed);
                    b.exit_if(Cond::Ne, [actual, component], fallback);
                }
                b.jump(passed, &[]);
                b.block = passed;
            }
        }
        self.call
    }
}
