//! Puts bodies in the place of a call, with the fallbacks that make the real call.

use smallvec::SmallVec;

use super::policy::{Case, Guard};
use super::template::Template;
use crate::builder::Rewrite;
use crate::transform::{Cloner, Source};
use crate::{AliasSet, Block, Builder, ClassId, ClassRef, Cond, Need, Op, Type, Value};

/// What the real call does, when an inlined body has given way to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    MayReturn,
    Throws,
}

impl Outcome {
    pub const ALL: [Self; 2] = [Self::MayReturn, Self::Throws];

    pub fn from_throws(throws: bool) -> Self {
        if throws { Self::Throws } else { Self::MayReturn }
    }
}

pub(super) struct Splice<'b, 'f> {
    pub b: &'b mut Builder<'f>,
    /// The call's arguments.
    pub args: SmallVec<Value, 6>,
    call: Value,
    /// Whether the function is a template, which bails in its turn instead of calling.
    in_template: bool,
    /// The blocks that the bodies end in, and their results.
    exits: SmallVec<(Block, Option<Value>), 2>,
    /// For each [`Outcome`], the block that makes the real call.
    fallbacks: [Option<Block>; 2],
    /// What the real call may write.
    writes: AliasSet,
    /// The classes that guards look for. The fallback records them, so that the next try passes.
    awaited_classes: SmallVec<ClassId, 4>,
}

impl<'b, 'f> Splice<'b, 'f> {
    pub fn new(b: &'b mut Builder<'f>, call: Value, in_template: bool) -> Self {
        Self {
            args: b.args(call).into(),
            b,
            call,
            in_template,
            exits: SmallVec::new(),
            fallbacks: [None; 2],
            writes: AliasSet::ALL,
            awaited_classes: SmallVec::new(),
        }
    }

    pub fn result_type(&self) -> Type {
        self.b[self.call].ty
    }

    /// The block that makes the real call.
    pub fn fallback(&mut self, outcome: Outcome) -> Block {
        *self.fallbacks[outcome as usize].get_or_insert_with(|| self.b.cold_block())
    }

    /// Ends a body in the current block.
    pub fn finish_with(&mut self, result: Option<Value>) {
        self.exits.push((self.b.block, result));
    }

    /// The block that makes the real call and rejoins, if there is one and it rarely runs.
    pub fn rare_fallback(&self) -> Option<Block> {
        self.fallbacks[Outcome::MayReturn as usize].filter(|&block| self.b[block].cold)
    }

    /// Fills the fallbacks, and joins every way through. With `names_result`, the result is a new
    /// value even where the body yields one that exists.
    pub fn finish(mut self, names_result: bool) -> Rewrite {
        for outcome in Outcome::ALL {
            if let Some(block) = self.fallbacks[outcome as usize] {
                self.b.block = block;
                self.fill_fallback(outcome);
            }
        }
        let mut result;
        (self.b.block, result) = self.exits[0];
        if self.exits.len() > 1 || names_result && result.is_some() {
            let join;
            (join, result) = self.b.join_block(self.result_type());
            self.b[join].cold = self.exits.iter().all(|&(block, _)| self.b[block].cold);
            for &(block, value) in &self.exits {
                self.b.block = block;
                self.b.jump(join, value.as_slice());
            }
            self.b.block = join;
        }
        result.map_or(Rewrite::Remove, Rewrite::Replace)
    }

    fn fill_fallback(&mut self, outcome: Outcome) {
        if self.in_template {
            self.b.end(Op::Bail(outcome == Outcome::Throws), &[], &[]);
            return;
        }
        let Op::Invoke(kind, index, method) = self.b[self.call].op else {
            unreachable!("only an invoke is inlined")
        };
        if outcome == Outcome::MayReturn {
            self.awaited_classes.iter().for_each(|&class| self.b.effect(Op::Trust(class), &[]));
        }
        let (op, ty) = (Op::Retry(kind, index, method, self.writes), self.result_type());
        let result = self.b.ins(op, ty, &self.args);
        match outcome {
            Outcome::Throws => _ = self.b.end(Op::Unreachable, &[], &[]),
            Outcome::MayReturn => self.finish_with((ty != Type::Void).then_some(result)),
        }
    }

    /// Copies each case behind its guard. A guard that fails leads to the next, or to the fallback.
    pub fn copy_cases(&mut self, cases: &[Case], cloner: &mut Cloner) {
        if let [Case { guard: Guard::None | Guard::Initialize(_), template }] = cases {
            self.writes = template.writes;
        }
        for (position, case) in cases.iter().enumerate() {
            let next = (position + 1 < cases.len()).then(|| self.b.new_block());
            let receiver = self.test(case.guard, next);
            self.copy(&case.template, receiver, cloner);
            self.b.block = next.unwrap_or(self.b.block);
        }
    }

    /// Emits a guard. Yields the receiver at the type that the guard has shown, if it tests that.
    fn test(&mut self, guard: Guard, next: Option<Block>) -> Option<Value> {
        let (class, need, probe) = match guard {
            Guard::None => return None,
            Guard::Initialize(class) => {
                self.b.ins(Op::Class(ClassRef::Resolved(class), Need::Initialize), Type::Ref, &[]);
                return None;
            }
            Guard::Trusted(class) => (class, Need::IfTrusted, None),
            Guard::Receiver { class, need } => (class, need, Some(Op::ClassOf)),
            Guard::Implementer { slot, class, need } => (class, need, Some(Op::Implementer(slot))),
        };
        let miss = next.unwrap_or_else(|| self.fallback(Outcome::MayReturn));
        if need == Need::IfTrusted {
            self.await_class(class);
        }
        let (b, class) = (&mut *self.b, ClassRef::Resolved(class));
        let expected = b.ins(Op::Class(class, need), Type::Ref, &[]);
        let Some(probe) = probe else {
            b.exit_if_zero(Cond::Eq, expected, miss);
            return None;
        };
        let actual = b.ins(probe, Type::Ref, &self.args[..1]);
        b.exit_if(Cond::Ne, [actual, expected], miss);
        Some(b.ins(Op::Refine(class), Type::Ref, &self.args[..1]))
    }

    fn await_class(&mut self, class: ClassId) {
        if !self.awaited_classes.contains(&class) {
            self.awaited_classes.push(class);
        }
    }

    /// Copies a template, starting in the current block.
    fn copy(&mut self, template: &Template, receiver: Option<Value>, cloner: &mut Cloner) {
        let body = &template.body;
        template.awaited_classes.iter().for_each(|&class| self.await_class(class));
        cloner.start(body);
        cloner.site = Some(self.b.site);
        let mut words = SmallVec::<Value, 8>::new();
        for &arg in &self.args {
            words.extend((0..self.b[arg].ty.words()).map(|_| arg));
        }
        if let Some(receiver) = receiver {
            words[0] = receiver;
        }
        for argument in body.arguments() {
            if let Op::Argument(word @ 1..) = body[argument].op {
                cloner.map_value(argument, words[usize::from(word) - 1]);
            }
        }
        let is_cold = self.b.func[self.b.block].cold;
        cloner.map_block(crate::Function::ENTRY, self.b.block);
        let region: SmallVec<Block, 8> = body.blocks.keys().collect();
        cloner.clone_region(self.b, Source::Other(body), &region);
        for block in region {
            let (copy, end) = (cloner.block(block), body[body.terminator(block)].op);
            self.b[copy].cold |= is_cold;
            if !matches!(end, Op::Return | Op::Bail(_)) {
                continue;
            }
            self.b.block = copy;
            let exit = self.b[copy].insts.pop().expect("a block has a terminator");
            if let Op::Bail(throws) = end {
                let fallback = self.fallback(Outcome::from_throws(throws));
                self.b[fallback].cold &= self.b[copy].cold;
                self.b.jump(fallback, &[]);
            } else {
                self.finish_with(self.b.args(exit).first().copied());
            }
        }
    }
}
