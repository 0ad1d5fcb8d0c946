//! Emits calls, with their argument moves and safepoints.

use super::{Emitter, Safepoint, callee};
use crate::machine::Allocation;
use crate::machine::runtime::frame::needs_copy;
use crate::machine::vcode::{ArgumentSource, StackAddress};
use crate::machine::{Address, Processor, core};
use ir::{Target, Type};
use smallvec::SmallVec;

impl<P: Processor> Emitter<'_, P> {
    /// Fills argument registers as if all at once.
    pub(super) fn set_up(&mut self, inst: usize, setups: &[(u8, ArgumentSource)]) {
        let places = self.places(inst);
        let operand = |position: u8| places[usize::from(position)];
        let mut moves = SmallVec::<[(u8, u8); 4]>::new();
        for &(to, source) in setups {
            if let ArgumentSource::Operand(position) = source
                && let Some(from) = operand(position).register().filter(|&from| from != core(to))
            {
                moves.push((to, from.hw_enc() as u8));
            }
        }
        let mut parked = SmallVec::<[(u8, Address); 2]>::new();
        while !moves.is_empty() {
            let free = moves.iter().position(|&(to, _)| moves.iter().all(|&(_, from)| from != to));
            let (to, from) = moves.remove(free.unwrap_or(0));
            if free.is_some() {
                P::copy(self.out, core(to), core(from));
            } else {
                // Only calls with homes have cycles, and more words than cycles.
                let home = self.address(StackAddress::Outgoing(1 + parked.len() as u16));
                P::store(self.out, core(from), Type::I32, home);
                parked.push((to, home));
            }
        }
        parked.into_iter().for_each(|(to, home)| P::load(self.out, core(to), Type::I32, home));
        for &(to, source) in setups {
            match source {
                ArgumentSource::Operand(position) if operand(position).slot().is_some() => {
                    self.copy(operand(position), Allocation::of(core(to)))
                }
                ArgumentSource::Operand(_) => {}
                ArgumentSource::Constant(constant) => P::set(self.out, to, constant),
                ArgumentSource::Frame(place) => {
                    P::load(self.out, core(to), Type::Ref, self.address(place))
                }
            }
        }
    }

    pub(super) fn call(&mut self, inst: usize, target: Target) {
        for (copy, reg) in
            self.roots.at(inst).iter().filter_map(|&root| needs_copy::<P>(root)).enumerate()
        {
            P::store(self.out, core(reg), Type::Ref, Address::Stack(self.frame.copy_offset(copy)));
        }
        match target {
            // A method trace does not see a direct call, and would unwind wrongly to its handlers.
            Target::Own if !self.has_handlers => P::call_label(self.out, self.entry),
            _ => P::call(self.out, callee::<P>(target)),
        }
        if target.is_safepoint() {
            self.safepoints.push((self.out.position(), Safepoint::Inst(inst)));
        }
    }
}
