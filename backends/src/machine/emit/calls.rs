//! Emits calls, with their argument moves and safepoints.

use art_abi::layout::method;
use ir::{Target, Type};
use smallvec::SmallVec;

use super::emitter::{Emitter, Safepoint, number};
use crate::machine::runtime::frame::needs_copy;
use crate::machine::vcode::{ArgumentMove, ArgumentSource, StackAddress, clobbered_by};
use crate::machine::{Address, Allocation, Callee, Processor, core};

/// A move between core registers.
#[derive(Clone, Copy)]
struct RegisterMove {
    to: u8,
    from: u8,
}

fn callee<P: Processor>(target: Target) -> Callee {
    match target {
        Target::Method | Target::Own => {
            Callee::Indirect(Address::Register(P::CONVENTION.arguments[0], method::CODE))
        }
        Target::Runtime(entrypoint) => Callee::Entrypoint(entrypoint),
        Target::Thunk(thunk) => Callee::Stub(thunk.into()),
    }
}

impl<P: Processor> Emitter<'_, P> {
    /// Fills the argument registers that a call has undertaken to fill itself. The moves from
    /// other registers come first, since the rest overwrite registers and read none.
    pub(super) fn move_arguments(&mut self, inst: usize, moves: &[ArgumentMove]) {
        let places = self.places(inst);
        let mut from_registers = SmallVec::new();
        for &ArgumentMove { register: to, source } in moves {
            if let ArgumentSource::Operand(position) = source
                && let from = places[usize::from(position)]
                && from.slot().is_none()
                && number(from) != to
            {
                from_registers.push(RegisterMove { to, from: number(from) });
            }
        }
        self.parallel_move(from_registers);
        for &ArgumentMove { register: to, source } in moves {
            match source {
                ArgumentSource::Operand(position) => {
                    let from = places[usize::from(position)];
                    if from.slot().is_some() {
                        self.move_between(from, Allocation::of(core(to)));
                    }
                }
                ArgumentSource::Constant(constant) => self.set(to, constant),
                ArgumentSource::Frame(from) => self.load(core(to), Type::Ref, self.offset(from)),
            }
        }
    }

    /// Makes the moves as if all at once.
    ///
    /// A move is safe when no other still needs to read its destination. If none is safe, those
    /// that are left form cycles, as in `r1 <- r2, r2 <- r1`. One of them then stores its source on
    /// the stack, and is finished by a load at the end.
    ///
    /// A free word always exists. Selection allows a cycle only in a call that reserves a home for
    /// each argument word. The homes of the words in registers hold nothing yet, and a cycle takes
    /// two such words.
    fn parallel_move(&mut self, mut moves: SmallVec<RegisterMove, 4>) {
        let mut stored = SmallVec::<(u8, i32), 2>::new();
        while !moves.is_empty() {
            let safe = moves.iter().position(|one| moves.iter().all(|other| other.from != one.to));
            let RegisterMove { to, from } = moves.remove(safe.unwrap_or(0));
            if safe.is_some() {
                self.copy(core(to), core(from));
            } else {
                let home = self.offset(StackAddress::Outgoing(1 + stored.len() as u16));
                self.store(core(from), Type::I32, home);
                stored.push((to, home));
            }
        }
        for (to, home) in stored {
            self.load(core(to), Type::I32, home);
        }
    }

    pub(super) fn call(&mut self, inst: usize, target: Target) {
        // A light call keeps caller-saved registers, but the collector cannot see those. It never
        // moves an object, so a copy in the frame is enough, and nothing is reloaded.
        let hidden = self.roots.at(inst).iter().filter_map(|&root| needs_copy::<P>(root));
        for (copy, reg) in hidden.enumerate() {
            self.store(core(reg), Type::Ref, self.frame.copy_offset(copy));
        }
        if let Target::Thunk(_) = target {
            self.runs.add_call(self.out.cursor());
        }
        match target {
            // A method trace does not see a direct call, and would unwind wrongly to its handlers.
            Target::Own if !self.has_handlers => P::call_label(self.out, self.entry),
            _ => P::call(self.out, callee::<P>(target)),
        }
        // A callee owns its arguments' homes, and a debugger the frame.
        self.contents.forget(clobbered_by::<P>(target.linkage()));
        self.contents.forget_stack();
        if target.is_safepoint() {
            self.safepoints.push((self.out.position(), Safepoint::Inst(inst)));
        }
    }

    pub(super) fn tail_call(&mut self, target: Target) {
        if self.frame.exists {
            P::drop_frame(self.out, self.frame.shape);
        }
        P::tail_call(self.out, callee::<P>(target));
    }
}
