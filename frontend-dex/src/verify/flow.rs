//! Carries types along the edges until nothing changes.
//!
//! This is a worklist algorithm, whose list is a bit for each block. Checking a block runs its
//! instructions over the types at its entry, and joins the result into each successor's entry. A
//! successor whose entry changed goes back on the list. Types only ever widen, so this ends.
//!
//! The order matters, since our verdict must be the device's: its joins are not associative, and a
//! block keeps the monitor depth of the first path to reach it. So we take blocks as it does, going
//! on from the last successor of the block just checked, and wrapping round at the end.

use super::analysis::widen;
use super::checker::{Checked, Checker, Pass};
use super::lines::Line;
use super::types::Ty;
use super::{BlockIdx, Catch, Severity};
use crate::dex::{Category, Cond, Insn};

/// Real methods take well under a tenth of this much work for each instruction.
const MAX_WORK_PER_INSN: usize = 1000;
const FREE_WORK: usize = 1 << 22;
/// The stock compiler's tables cannot describe an instruction beyond this, so it rejects the class.
const MAX_STOCK_PC: u32 = 0xffff;

/// The edge on which an `instance-of` has held.
#[derive(Clone, Copy)]
struct NarrowedEdge {
    /// Its place among the block's successors.
    successor: usize,
    /// The registers there.
    line: Line,
}

impl Checker<'_> {
    pub fn solve(&mut self) -> Checked {
        self.blocks.iter_mut().for_each(|block| block.entry = None);
        self.scratch.dirty.clear();
        self.scratch.dirty.resize(self.blocks.len().div_ceil(64), 0);
        self.scratch.holders.clear();
        self.line = self.lines.reset(self.code.registers);
        (self.at, self.locks, self.steps) = (0, 0, 0);
        self.set_arguments()?;
        self.enter(0, self.line);

        let mut from = 0;
        while let Some(block) = self.take_dirty(from) {
            from = self.check_block(block)?;
        }
        let last =
            self.scope.insns.iter().rposition(|insn| !matches!(insn, Insn::Nop | Insn::Payload));
        if let Some(last) = last.filter(|&last| self.pcs[last] > MAX_STOCK_PC) {
            self.at = last;
            self.defer(
                Severity::Doubt,
                "the method is too long for the stock compiler to vouch for",
            );
        }
        Ok(())
    }

    fn set_arguments(&mut self) -> Checked {
        let (scope, flags) = (self.scope, self.method.flags);
        let is_root = Some(scope.class.id) == scope.world.object_class();
        let receiver = if flags.is_static() {
            None
        } else if flags.is_constructor() && !is_root {
            Some(Ty::FreshThis)
        } else {
            Some(scope.this())
        };
        let parameters = scope.file.method_proto(self.method.idx).parameters;
        let (registers, ins) = (usize::from(self.code.registers), usize::from(self.code.ins));
        let mut words = 0;
        for ty in receiver.into_iter().chain(parameters.iter().map(|ty| scope.declared(ty))) {
            let start = words;
            words += 1 + usize::from(ty.high_half().is_some());
            if words <= ins && ins <= registers {
                self.set((registers - ins + start) as u16, ty);
            }
        }
        if words != ins || ins > registers {
            return self.reject(format_args!(
                "the signature takes {words} argument registers, but the code declares {ins}"
            ));
        }
        Ok(())
    }

    /// The first changed block at or after `from`, or else the first of all.
    fn take_dirty(&mut self, from: BlockIdx) -> Option<BlockIdx> {
        let dirty = &mut self.scratch.dirty;
        let first = from as usize / 64;
        let (mut word, mut bits) = (first, dirty[first] & u64::MAX << (from % 64));
        let mut left = dirty.len();
        while bits == 0 {
            left = left.checked_sub(1)?;
            // Scanning eight words costs about as much as following an edge.
            self.steps += usize::from(left.is_multiple_of(8));
            word = if word + 1 == dirty.len() { 0 } else { word + 1 };
            bits = dirty[word];
        }
        dirty[word] &= !(1 << bits.trailing_zeros());
        Some(word as u32 * 64 + bits.trailing_zeros())
    }

    /// Returns where to look for the next block.
    fn check_block(&mut self, index: BlockIdx) -> Checked<BlockIdx> {
        let block = self.blocks[index as usize].clone();
        let catches = &self.catches[widen(&block.catches)];
        self.line = block.entry.expect("a changed block has been entered");
        self.locks = block.locks;
        for at in block.insns() {
            self.at = at;
            let mut insn = &self.scope.insns[at];
            let is_caught = !catches.is_empty() && insn.can_throw();
            if is_caught {
                self.throw_to(catches, insn)?;
                self.check_budget()?;
            }
            let restored;
            if self.originals.is_some() {
                // The block is visited again if a later path tells more about the receiver.
                let Some(original) = self.restore_current() else { return Ok(index) };
                restored = original;
                insn = &restored;
            }
            let result = self.transfer(insn, block.is_target && at == block.insns().start);
            self.tolerate(result)?;
        }
        self.steps += 8 * block.insns.len();
        self.check_budget()?;

        let last = &self.scope.insns[self.at];
        if last.falls_through() && self.at + 1 == self.pcs.len() {
            return self.reject("control runs off the end of the method");
        }
        let successors = &self.successors[widen(&block.successors)];
        let narrowed = self.narrow_by_type_test(index, last);
        for (position, &successor) in successors.iter().enumerate() {
            let first = self.blocks[successor as usize].insns().start;
            if let Insn::MoveException { .. } = self.scope.insns[first] {
                return self.reject("control reaches move-exception without an exception");
            }
            match narrowed {
                Some(edge) if edge.successor == position => self.enter(successor, edge.line),
                _ => self.enter(successor, self.line),
            }
        }
        Ok(successors.last().copied().unwrap_or(index))
    }

    fn check_budget(&self) -> Checked {
        if self.steps + self.lines.work() > FREE_WORK + MAX_WORK_PER_INSN * self.pcs.len() {
            return Err(self.stop(Severity::Doubt, "the method's types take too long to settle"));
        }
        Ok(())
    }

    /// Follows the exception edges of an instruction, with the types from before it.
    fn throw_to(&mut self, catches: &[Catch], insn: &Insn) -> Checked {
        if self.pass != Pass::Typing {
            if let Insn::MonitorExit { .. } = insn {
                self.needs_typing = true;
                return Ok(());
            }
            if self.locks > 0 && catches.iter().all(|catch| catch.ty.is_some()) {
                return self.reject("it can throw while a monitor is held, but has no catch-all");
            }
        }
        catches.iter().for_each(|catch| self.enter(catch.block, self.line));
        Ok(())
    }

    /// Follows an edge.
    #[inline]
    fn enter(&mut self, index: BlockIdx, line: Line) {
        self.steps += 1;
        let block = &mut self.blocks[index as usize];
        let changed = match block.entry.filter(|_| block.is_target) {
            Some(old) => {
                let (scope, is_lenient) = (self.scope, self.pass == Pass::Lenient);
                let join = |a, b| match (a, scope.join(a, b)) {
                    (Ty::ConstLow | Ty::ConstHigh, joined)
                        if is_lenient && joined != Ty::Conflict =>
                    {
                        a
                    }
                    (_, joined) => joined,
                };
                let merged = self.lines.merge(old, line, &join);
                block.entry = Some(merged);
                if block.locks != self.locks {
                    // Android 4.4.0 rejects this, and later releases keep the first depth.
                    let message = "paths that hold different numbers of monitors meet after this";
                    self.defer(Severity::Doubt, message);
                }
                merged != old
            }
            None => {
                self.lines.freeze();
                (block.entry, block.locks) = (Some(line), self.locks);
                true
            }
        };
        self.scratch.dirty[index as usize / 64] |= u64::from(changed) << (index % 64);
    }

    /// If the block ends by testing an `instance-of`, the edge on which the operand has its type.
    #[inline]
    fn narrow_by_type_test(&mut self, block: BlockIdx, last: &Insn) -> Option<NarrowedEdge> {
        let Insn::If { cond: cond @ (Cond::Eq | Cond::Ne), a, b: None, .. } = *last else {
            return None;
        };
        let Insn::InstanceOf { dst, object, ty } = self.only_predecessor(block, self.at)? else {
            return None;
        };
        let (scope, held) = (self.scope, self.get(object));
        let tested = scope.declared(ty);
        let learns = dst == a
            && dst != object
            && !scope.world.flags(scope.class_of(tested)?).is_interface()
            && !scope.is_unresolved(held)
            && !scope.is_assignable(held, tested);
        if !learns {
            return None;
        }
        self.lines.freeze();
        let mut line = self.line;
        self.lines.set(&mut line, object, tested);
        // If the operand was just copied, the device narrows the source too. It does so even where
        // the test's result has overwritten the source, which the typing pass must not follow.
        if let Some(Insn::Move { kind: Category::Object, dst: copy, src }) =
            self.only_predecessor(block, self.at - 1)
            && copy == object
            && (src != dst || self.pass != Pass::Typing)
        {
            self.needs_typing |= src == dst;
            self.lines.set(&mut line, src, tested);
        }
        // `if-nez` jumps when the test held, and `if-eqz` falls through.
        Some(NarrowedEdge { successor: usize::from(cond == Cond::Eq), line })
    }

    /// The instruction before `at`, unless something jumps to `at`, which is in or near `block`.
    fn only_predecessor(&self, block: BlockIdx, at: usize) -> Option<Insn> {
        let home =
            self.blocks[..=block as usize].iter().rfind(|block| block.insns().start <= at)?;
        if home.insns().start == at && home.is_target {
            return None;
        }
        Some(self.scope.insns[at - 1])
    }
}
