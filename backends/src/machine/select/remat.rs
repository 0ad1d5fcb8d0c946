//! Values that are cheap to make again: constants, arguments in the frame and addresses. Each
//! keeps its register for a short lease, or for a whole loop.

use super::{Derived, REUSE_WINDOW, Selector, Word, is_alias};
use crate::machine::Processor;
use crate::machine::vcode::{InstKind, StackAddress};
use cranelift_entity::EntityRef;
use ir::{Block, Op, Slot, Value};
use regalloc2::{Operand, VReg};

impl<P: Processor> Selector<'_, P> {
    /// Makes a constant, or loads an argument from the frame.
    pub(super) fn rematerialize(&mut self, word: Word) -> VReg {
        let (reg, ty) = (self.reg_for(word.0), self.type_of(word));
        match self.func[word.0].op {
            Op::Const(bits) => {
                let bits = self.constant(word).map_or(bits, i64::from);
                P::select_constant(self, ty, bits, reg);
            }
            Op::Argument(0) => self
                .push_kind(InstKind::Load(StackAddress::Outgoing(0), ty), &[Operand::reg_def(reg)]),
            Op::Argument(first) => {
                let place = StackAddress::Slot(Slot::Incoming(first), word.1);
                self.push_kind(InstKind::Load(place, ty), &[Operand::reg_def(reg)]);
            }
            op => unreachable!("{op} does not float"),
        }
        reg
    }

    pub(super) fn is_leased(&self, expires: u32) -> bool {
        expires == self.loop_lease || (self.clock..=self.clock + REUSE_WINDOW).contains(&expires)
    }

    pub(super) fn end_leases(&mut self) {
        self.clock += REUSE_WINDOW + 1;
    }

    /// Whether the open loop has a register to spare for the current block.
    pub(super) fn can_hoist(&self, is_float: bool) -> bool {
        !self.func[self.block].cold
            && self.open_loop.as_ref().is_some_and(|open| open.spare[usize::from(is_float)] > 0)
    }

    /// Selects `make`, whose operands are all known before the open loop, in that loop's preheader
    /// if it can. Yields its register, and until when that may be used.
    pub(super) fn lease(
        &mut self,
        is_float: bool,
        make: impl FnOnce(&mut Self) -> VReg,
    ) -> (VReg, u32) {
        let hoists = self.can_hoist(is_float);
        let (first, open) = (self.code.insts.len(), self.open_loop.take());
        let reg = make(self);
        self.open_loop = open;
        let Some(open) = self.open_loop.as_mut().filter(|_| hoists) else {
            return (reg, self.clock + REUSE_WINDOW);
        };
        open.spare[usize::from(is_float)] -= 1;
        let count = self.code.insts.len() - first;
        let (preheader, later) =
            self.code.blocks[open.preheader..].split_first_mut().expect("selected");
        self.code.insts[preheader.insts.end as usize - 1..].rotate_right(count);
        preheader.insts.end += count as u32;
        for block in later {
            block.insts = block.insts.start + count as u32..block.insts.end + count as u32;
        }
        (reg, self.loop_lease)
    }

    /// A register with `base + offset`, made once before the loop, if that is possible.
    pub fn hoisted_sum(
        &mut self,
        base: Value,
        offset: i32,
        make: impl FnOnce(&mut Self, VReg) -> VReg,
    ) -> Option<VReg> {
        let key = (base, None, offset);
        if let Some(reg) = self.find_derived(key) {
            return Some(reg);
        }
        let home = Block::from_u32(self.tables.values[base.index()].block);
        let lp = self.open_loop.as_ref()?.lp;
        if !self.can_hoist(false) || self.flow.loops.contains(lp, home) || is_alias(self.func, base)
        {
            return None;
        }
        let (reg, expires) = self.lease(false, |this| {
            let base = this.fresh_reg(base);
            make(this, base)
        });
        self.tables.derived.push(Derived { key, reg, expires });
        // The sum is no root, so the array must stay one while the loop can be suspended.
        let mut insts =
            self.flow.loops.blocks(lp).iter().flat_map(|&block| &self.func[block].insts);
        if insts.any(|&inst| matches!(self.func[inst].op, Op::Call(_) | Op::Poll(_)))
            && self.is_root(base)
        {
            let base = Operand::any_use(self.reg(base));
            self.push_kind(InstKind::KeepAlive, &[base]);
        }
        Some(reg)
    }

    /// A register with `base + (index << shift)`, shared with nearby accesses.
    pub fn shared_sum(
        &mut self,
        base: Value,
        index: Value,
        shift: u8,
        make: impl FnOnce(&mut Self) -> VReg,
    ) -> VReg {
        let key = (base, Some(index), shift.into());
        self.find_derived(key).unwrap_or_else(|| {
            let reg = make(self);
            self.tables.derived.push(Derived { key, reg, expires: self.clock + REUSE_WINDOW });
            reg
        })
    }

    pub(super) fn find_derived(&mut self, key: (Value, Option<Value>, i32)) -> Option<VReg> {
        let mut derived = std::mem::take(&mut self.tables.derived);
        derived.retain(|entry| self.is_leased(entry.expires));
        let found = derived.iter_mut().find(|entry| entry.key == key).map(|entry| {
            entry.expires = entry.expires.max(self.clock + REUSE_WINDOW);
            entry.reg
        });
        self.tables.derived = derived;
        found
    }
}
