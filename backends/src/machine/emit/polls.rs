//! Emits polls, and the checks of the stack that are not the prologue's.

use ir::{Linkage, Target, Thunk};

use super::emitter::{Emitter, SlowPath};
use crate::machine::Processor;
use crate::machine::allocated::InstOrMove;
use crate::machine::vcode::clobbered_by;

impl<P: Processor> Emitter<'_, P> {
    pub(super) fn poll(&mut self, inst: usize) {
        if self.is_compact() {
            return self.call(inst, Target::Thunk(Thunk::Poll));
        }
        let back = self.out.label();
        let slow = self.slow_path(SlowPath::Call { inst, thunk: Thunk::Suspend(false), back });
        P::poll(self.out, slow);
        self.out.bind(back);
        self.contents.forget_stack();
        if self.allocated.steps(self.block)[0] == InstOrMove::Inst(inst as u32) {
            self.leading_polls.push((self.block as u32, [slow, back]));
        }
    }

    /// Goes back to a loop's header that starts with a poll, if `target` is one. The poll's branch
    /// then stands for the jump as well.
    pub(super) fn jump_by_poll(&mut self, target: u32) -> bool {
        let known = self.leading_polls.iter().rev().find(|(block, _)| *block == target);
        let Some(&(_, [slow, back])) = known.filter(|_| self.hot) else {
            return false;
        };
        P::pass_poll(self.out, back);
        P::jump(self.out, slow);
        true
    }

    /// Does in line what [`Thunk::CheckStack`] usually does.
    pub(super) fn check_stack(&mut self, inst: usize, polls: bool) {
        let back = self.out.label();
        let slow = self.slow_path(SlowPath::Call { inst, thunk: Thunk::CheckStack(polls), back });
        P::check_stack(self.out, self.func.header.stack_margin, slow);
        if polls {
            P::poll(self.out, slow);
        }
        self.out.bind(back);
        self.contents.forget(clobbered_by::<P>(Linkage::Light));
        self.contents.forget_stack();
    }
}
