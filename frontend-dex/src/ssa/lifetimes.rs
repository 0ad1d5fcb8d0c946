//! Keeps objects alive for as long as the stock compiler's code does.
//!
//! That code takes every dex register that the verifier types as a reference for a root, used or
//! not. Programs rely on it: `fd = stream.getFD(); use(fd);` works only because the dead variable
//! keeps the stream from being finalized. So wherever a register lets go of an object, by being
//! overwritten, at a merge where it loses its type, or at an exit, the IR gets a `keep_alive`. The
//! optimiser drops those that no call or loop comes before.
//!
//! Arguments are kept until the method ends. A caller can then forget what it passes.
//!
//! An object is exempt if it can neither have a finalizer nor refer to anything that has one.

use ir::{Op, Type, Value};

use super::blocks::Translator;
use crate::dex::{Insn, MethodIdx, Reg, TypeIdx};
use crate::link::{ClassId, World};
use crate::verify::{Analysis, BlockIdx, Fact};

/// Whether instances of a type, as a descriptor, can never lead to a finalizer.
fn is_inert(descriptor: &[u8]) -> bool {
    let element = &descriptor[descriptor.iter().take_while(|&&letter| letter == b'[').count()..];
    match element.strip_prefix(b"Ljava/lang/") {
        Some(b"String;" | b"StringBuilder;" | b"StringBuffer;" | b"Class;") => true,
        Some(b"Boolean;" | b"Byte;" | b"Character;" | b"Short;") => true,
        Some(b"Integer;" | b"Long;" | b"Float;" | b"Double;") => true,
        _ => element.len() == 1,
    }
}

fn is_inert_class(world: &World<'_>, class: ClassId) -> bool {
    let element = world.class(class.element());
    element.is_none_or(|class| class.flags.is_final() && is_inert(world.name(class)))
}

/// Whether `reg` must keep its object on entry to a block.
pub(super) fn is_kept(world: &World<'_>, analysis: &Analysis, block: BlockIdx, reg: Reg) -> bool {
    analysis
        .reference_type(&analysis.blocks()[block as usize], reg)
        .is_some_and(|class| class.is_none_or(|class| !is_inert_class(world, class)))
}

/// Whether anything in the method could notice that an object has gone.
pub(super) fn can_observe_lifetimes(analysis: &Analysis) -> bool {
    analysis.insns().iter().zip(analysis.pcs()).any(|(insn, &pc)| match *insn {
        Insn::Invoke { .. } | Insn::NewInstance { .. } | Insn::MonitorEnter { .. } => true,
        Insn::FieldGet { object, .. } | Insn::FieldPut { object, .. } => object.is_none(),
        Insn::Goto { target } | Insn::If { target, .. } => target <= pc,
        Insn::Switch { .. } => true,
        _ => false,
    })
}

/// The objects that the method is keeping, at the instruction being translated.
#[derive(Default)]
pub(super) struct Lifetimes {
    is_needed: bool,
    arguments: Vec<Value>,
    registers: Vec<Reg>,
    /// For each value up to the last such, whether it needs no keeping by a register.
    is_exempt: Vec<bool>,
    /// For each block, whether it leads to a return or a throw. Empty until a loop asks.
    reaches_exit: Vec<bool>,
}

impl Lifetimes {
    pub fn start(&mut self, is_needed: bool) {
        self.is_needed = is_needed;
        self.arguments.clear();
        self.registers.clear();
        self.is_exempt.clear();
        self.reaches_exit.clear();
    }

    fn exempt(&mut self, value: Value) {
        let index = value.as_u32() as usize;
        self.is_exempt.resize(self.is_exempt.len().max(index + 1), false);
        self.is_exempt[index] = true;
    }

    fn reaches_exit(&mut self, analysis: &Analysis, block: BlockIdx) -> bool {
        let blocks = analysis.blocks();
        if self.reaches_exit.is_empty() {
            self.reaches_exit.resize(blocks.len(), false);
            // Stopping early only errs towards a needless `keep_alive`.
            for _ in 0..3 {
                for (index, block) in blocks.iter().enumerate().rev() {
                    let next = analysis.successors(block);
                    self.reaches_exit[index] =
                        next.is_empty() || next.iter().any(|&it| self.reaches_exit[it as usize]);
                }
            }
        }
        self.reaches_exit[block as usize]
    }
}

impl Translator<'_, '_> {
    fn needs_keeping(&self, value: Value) -> bool {
        let value = self.b.unrefined(value);
        self.b[value].ty == Type::Ref
            && !matches!(self.b[value].op, Op::String(_) | Op::Class(..))
            && !self.b[value].op.floats()
            && self.lifetimes.is_exempt.get(value.as_u32() as usize) != Some(&true)
    }

    fn exempt_if_inert(&mut self, value: Value, ty: TypeIdx) {
        if is_inert(self.dex.descriptor(ty)) {
            self.lifetimes.exempt(value);
        }
    }

    /// Notes an argument of type `ty`.
    pub(super) fn track_argument(&mut self, argument: Value, ty: TypeIdx) {
        if self.lifetimes.is_needed && !is_inert(self.dex.descriptor(ty)) {
            self.lifetimes.arguments.push(argument);
        }
    }

    /// Notes what a call of `method` has yielded.
    pub(super) fn track_result(&mut self, method: MethodIdx, result: Value) {
        if self.b[result].ty == Type::Ref {
            self.exempt_if_inert(result, self.dex.proto(self.dex.method(method).proto).return_type);
        }
    }

    /// Notes that `insn` is about to write `value` to its register.
    pub(super) fn track_write(&mut self, insn: Insn, fact: Fact, value: Value) {
        let Some((dst, is_wide)) = insn.written().filter(|_| self.lifetimes.is_needed) else {
            return;
        };
        self.release(|reg| reg == dst || is_wide && reg == dst + 1);
        if self.b[value].ty != Type::Ref {
            return;
        }
        let world = self.program.world;
        match (insn, fact) {
            (Insn::NewInstance { ty, .. } | Insn::NewArray { ty, .. }, _) => {
                self.exempt_if_inert(value, ty);
            }
            (Insn::ArrayGet { .. }, Fact::Class(array)) if is_inert_class(world, array) => {
                self.lifetimes.exempt(value);
            }
            (Insn::FieldGet { field, object, .. }, _) => {
                self.exempt_if_inert(value, self.dex.field(field).ty);
                // A class or the receiver keeps what its final fields refer to.
                let is_final = |it: crate::link::Field| it.flags.is_final();
                if object.is_none_or(|object| self.b.is_receiver(self.peek(object)))
                    && world.resolve_field(self.class.dex, field).is_some_and(is_final)
                {
                    self.lifetimes.exempt(value);
                }
            }
            _ => {}
        }
        if self.needs_keeping(value) {
            self.lifetimes.registers.push(dst);
        }
    }

    /// Finds out which registers keep objects at the start of a block.
    pub(super) fn track_entry(&mut self, block: BlockIdx) {
        let mut registers = std::mem::take(&mut self.lifetimes.registers);
        registers.clear();
        let all = 0..if self.lifetimes.is_needed { self.code.registers } else { 0 };
        let kept = all.filter(|&reg| is_kept(self.program.world, self.analysis, block, reg));
        registers.extend(kept.filter(|&reg| self.needs_keeping(self.peek(reg))));
        self.lifetimes.registers = registers;
    }

    /// Keeps up to here the objects that are lost on the edge to a block.
    pub(super) fn track_edge(&mut self, target: BlockIdx) {
        if !self.lifetimes.is_needed {
            return;
        }
        let start = self.analysis.blocks()[target as usize].insns().start;
        // No exit follows a loop that never ends, so the loop itself must keep everything.
        let is_endless = self.analysis.pcs()[start] <= self.b.site.pc
            && !self.lifetimes.reaches_exit(self.analysis, target);
        for position in 0..self.lifetimes.registers.len() {
            let reg = self.lifetimes.registers[position];
            if is_endless || !is_kept(self.program.world, self.analysis, target, reg) {
                self.b.effect(Op::KeepAlive, &[self.peek(reg)]);
            }
        }
        if is_endless {
            self.keep_arguments();
        }
    }

    /// Keeps every object up to here, where the method ends.
    pub(super) fn release_all(&mut self) {
        self.release(|_| true);
        self.keep_arguments();
    }

    fn keep_arguments(&mut self) {
        for &argument in &self.lifetimes.arguments {
            self.b.effect(Op::KeepAlive, &[argument]);
        }
    }

    fn release(&mut self, lets_go: impl Fn(Reg) -> bool) {
        let mut registers = std::mem::take(&mut self.lifetimes.registers);
        for reg in registers.extract_if(.., |&mut reg| lets_go(reg)) {
            self.b.effect(Op::KeepAlive, &[self.peek(reg)]);
        }
        self.lifetimes.registers = registers;
    }
}
