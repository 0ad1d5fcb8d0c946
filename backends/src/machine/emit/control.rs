//! Emits jumps, branches and switches, and leaves out those that the block order makes needless.

use ir::{Table, Type};

use super::Emitter;
use crate::machine::layout::only_ends;
use crate::machine::vcode::InstKind;
use crate::machine::{Label, Processor, Registers, Test};

impl<P: Processor> Emitter<'_, P> {
    /// The block that the current one's edge at `index` really leads to.
    pub(super) fn successor(&self, index: usize) -> u32 {
        self.blocks.target(self.code.succs(self.block)[index])
    }

    pub(super) fn jump(&mut self, target: u32) {
        if Some(target) == self.next_block {
            return;
        }
        match *self.code.terminator(target as usize) {
            InstKind::Return(ty) if only_ends(self.code, self.allocated, target as usize) => {
                self.leave(ty)
            }
            _ if self.jump_by_poll(target) => {}
            _ => P::jump(self.out, Label(target)),
        }
    }

    /// Emits the return that ends the current block.
    pub(super) fn ret(&mut self, result: Type) {
        if self.blocks.main_return != Some(self.block as u32) {
            return self.leave(result);
        }
        // A label would keep what comes before from being outlined with the epilogue.
        if self.blocks.shares_epilogue || only_ends(self.code, self.allocated, self.block) {
            self.out.bind(self.main_epilogue);
        }
        self.blocks.bare_returns.iter().for_each(|&block| self.out.bind(Label(block)));
        self.epilogue(result);
    }

    /// Returns by an epilogue of its own if that is hot or no longer than a jump to the main one.
    fn leave(&mut self, result: Type) {
        if !self.frame.exists || self.frame.lazy || self.hot {
            self.epilogue(result);
        } else {
            P::jump(self.out, self.main_epilogue);
        }
    }

    pub(super) fn branch(&mut self, mut test: Test<P::Compare>, regs: &Registers) {
        let (mut taken, mut other) = (self.successor(0), self.successor(1));
        let rarity = |block: u32| {
            let block = &self.code.blocks[block as usize];
            (block.cold, block.loop_depth == 0)
        };
        // Control falls into the next block if it can. If not, the conditional branch goes to the
        // likelier one, which saves that the second jump.
        let is_next = |block| Some(block) == self.next_block;
        if is_next(taken) || !is_next(other) && rarity(taken) > rarity(other) {
            (test, taken, other) = (test.negated(), other, taken);
        }
        P::branch(self.out, test, regs, Label(taken));
        self.jump(other);
    }

    pub(super) fn switch(&mut self, table: Table, regs: &Registers) {
        let label = |edge: u32| Label(self.successor(edge as usize));
        let (labels, default) =
            (self.func.tables[table].iter().copied().map(label).collect(), label(0));
        P::switch(self.out, regs, labels, default);
    }
}
