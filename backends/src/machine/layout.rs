//! Orders blocks for emission.
//!
//! Selection's order has each loop's blocks together, header first. Five things change here:
//!
//! - A block that holds only a jump is dropped, and jumps to it go straight to its target. Most are
//!   split edges on which the allocator has needed no move.
//! - So is one that only returns, if another has an epilogue to share.
//! - So is a short block that does just what an earlier one does, such as the moves on each of the
//!   ways to a fallback.
//! - Cold blocks go last.
//! - A loop that tests for its exit at the top is rotated, so that the header comes after the block
//!   that jumps back to it. Each trip then takes one branch and not two.

use ir::analysis::refill;
use smallvec::SmallVec;

use super::Processor;
use super::allocated::{Allocated, InstOrMove};
use super::vcode::{InstKind, VCode};

/// How many empty blocks in a row a jump skips, which also ends a cycle of them.
const HOPS: usize = 4;
/// The most steps in a block that may have a twin, and how many earlier ones it is compared with.
const TWIN_STEPS: usize = 5;
const TWINS_SEARCHED: usize = 8;

#[derive(Default)]
pub(crate) struct BlockLayout {
    /// The blocks to emit, in order.
    pub order: Vec<u32>,
    /// For each block, where a jump to it really goes.
    targets: Vec<u32>,
    /// For each position in the order, about how many instructions follow its block before
    /// control cannot fall any further.
    pub to_gap: Vec<u32>,
    /// The block whose epilogue other returns may jump to.
    pub main_return: Option<u32>,
    /// Whether there are others.
    pub shares_epilogue: bool,
    /// The blocks that have been dropped, and whose labels are that epilogue's.
    pub bare_returns: Vec<u32>,
    is_target: Vec<bool>,
    /// For each block, how many edges really lead to it.
    entries: Vec<u32>,
}

impl BlockLayout {
    pub fn compute<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated) {
        let count = code.blocks.len();
        let is_empty = |block: usize| {
            matches!(code.terminator(block), InstKind::Jump) && only_ends(code, allocated, block)
        };
        self.targets.clear();
        self.targets.extend((0..count).map(|block| {
            let hops = std::iter::successors(Some(block), |&block| {
                is_empty(block).then(|| code.succs(block)[0].index())
            });
            hops.take(HOPS).last().unwrap_or(block) as u32
        }));
        self.merge_twins(code, allocated);

        // A first block that only dispatches to handlers is not emitted.
        let entry = usize::from(matches!(code.terminator(0), InstKind::Dispatch));
        refill(&mut self.is_target, count, false);
        self.is_target[entry] = true;
        for block in 0..count {
            // An empty block may be skipped itself, but marking too much only costs a jump.
            for succ in code.succs(block) {
                self.is_target[self.targets[succ.index()] as usize] = true;
            }
        }
        self.share_returns(code, allocated, entry);
        self.order.clear();
        for cold in [false, true] {
            let wanted = |&block: &usize| {
                self.is_target[block] && (code.blocks[block].cold && block != entry) == cold
            };
            self.order.extend((entry..count).filter(wanted).map(|block| block as u32));
        }
        // Inner loops first. The entry stays where it is.
        (1..self.order.len()).rev().for_each(|position| self.rotate_loop(code, position));

        refill(&mut self.entries, count, 0);
        for &block in &self.order {
            for &succ in code.succs(block as usize) {
                self.entries[self.targets[succ.index()] as usize] += 1;
            }
        }
        refill(&mut self.to_gap, self.order.len(), 0);
        for position in (1..self.order.len()).rev() {
            if self.falls_through(code, position - 1) {
                let size = allocated.steps(self.order[position] as usize).len() as u32;
                self.to_gap[position - 1] = self.to_gap[position] + size;
            }
        }
    }

    /// Sends the jumps to a short block to an earlier one that does the same.
    fn merge_twins<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated) {
        let mut earlier = SmallVec::<usize, 32>::new();
        for block in 1..code.blocks.len() {
            let is_branched_to = matches!(code.preds(block), [pred]
                if matches!(code.terminator(pred.index()), InstKind::Branch(_) | InstKind::Switch(_)));
            let is_short =
                allocated.steps(block).len() <= TWIN_STEPS && !only_ends(code, allocated, block);
            if !is_branched_to || !is_short {
                continue;
            }
            let goes_on = |block: usize| code.succs(block).first().map(|&succ| self.target(succ));
            let is_twin = |&&other: &&usize| {
                code.blocks[other].cold == code.blocks[block].cold
                    && goes_on(other) == goes_on(block)
                    && do_the_same(code, allocated, [other, block])
            };
            match earlier.iter().rev().take(TWINS_SEARCHED).find(is_twin) {
                Some(&twin) => self.targets[block] = twin as u32,
                None => earlier.push(block),
            }
        }
    }

    /// Chooses the last return that is not cold for the main one, and drops the bare ones.
    fn share_returns<P: Processor>(
        &mut self,
        code: &VCode<P>,
        allocated: &Allocated,
        entry: usize,
    ) {
        let returns = (entry..code.blocks.len())
            .filter(|&block| matches!(code.terminator(block), InstKind::Return(_)))
            .filter(|&block| self.targets[block] == block as u32);
        let main = returns.clone().max_by_key(|&block| !code.blocks[block].cold);
        self.main_return = main.map(|block| block as u32);
        self.shares_epilogue = returns.clone().nth(1).is_some();
        self.bare_returns.clear();
        for block in returns.filter(|&block| Some(block) != main && block != entry) {
            if only_ends(code, allocated, block) {
                self.is_target[block] = false;
                self.bare_returns.push(block as u32);
            }
        }
    }

    /// Where a jump to `block` really goes.
    pub fn target(&self, block: regalloc2::Block) -> u32 {
        self.targets[block.index()]
    }

    /// Whether the only way into the block at `position` is from the code just before it.
    pub fn is_only_fallen_into<P: Processor>(&self, code: &VCode<P>, position: usize) -> bool {
        let block = self.order[position];
        // A handler is entered from anywhere, and so is the epilogue that returns share.
        let is_open =
            code.blocks[block as usize].handler.is_some() || self.main_return == Some(block);
        match position.checked_sub(1) {
            Some(before) => {
                !is_open && self.entries[block as usize] == 1 && self.falls_through(code, before)
            }
            None => self.entries[block as usize] == 0,
        }
    }

    /// Whether the block at `position` may run on into the next.
    pub fn falls_through<P: Processor>(&self, code: &VCode<P>, position: usize) -> bool {
        let (block, next) = (self.order[position] as usize, self.order.get(position + 1));
        matches!(code.terminator(block), InstKind::Jump | InstKind::Branch(_))
            && code.succs(block).iter().any(|&succ| Some(&self.target(succ)) == next)
    }

    /// Moves a header that tests for the exit after the block that jumps back.
    fn rotate_loop<P: Processor>(&mut self, code: &VCode<P>, position: usize) {
        let header = self.order[position];
        let inside = header..header + code.blocks[header as usize].loop_blocks;
        let length =
            self.order[position..].iter().take_while(|block| inside.contains(block)).count();
        if length < 2 {
            return;
        }
        let last = self.order[position + length - 1] as usize;
        let jumps_back = matches!(code.terminator(last), InstKind::Jump)
            && self.target(code.succs(last)[0]) == header;
        let exits = matches!(code.terminator(header as usize), InstKind::Branch(_))
            && code.succs(header as usize).iter().any(|&succ| {
                !inside.contains(&self.target(succ))
                    && !code.blocks[self.target(succ) as usize].cold
            });
        if jumps_back && exits {
            self.order[position..position + length].rotate_left(1);
        }
    }
}

/// Whether a block makes no code but that of its terminator.
pub(super) fn only_ends<P: Processor>(
    code: &VCode<P>,
    allocated: &Allocated,
    block: usize,
) -> bool {
    let (_, body) = allocated.steps(block).split_last().expect("a block has a terminator");
    body.iter().all(|&step| {
        matches!(step, InstOrMove::Inst(inst) if code.insts[inst as usize].kind.is_only_a_use())
    })
}

/// Whether two blocks have the same code, which has no safepoint and ends in a jump or a return.
fn do_the_same<P: Processor>(code: &VCode<P>, allocated: &Allocated, blocks: [usize; 2]) -> bool {
    let [first, second] = blocks.map(|block| allocated.steps(block));
    let is_same = |(&a, &b): (&InstOrMove, &InstOrMove)| {
        let (InstOrMove::Inst(a), InstOrMove::Inst(b)) = (a, b) else { return a == b };
        let [a, b] = [a, b].map(|inst| &code.insts[inst as usize]);
        allocated.operands(a) == allocated.operands(b)
            && match (&a.kind, &b.kind) {
                (InstKind::Target(a), InstKind::Target(b)) => a == b,
                (InstKind::Load(a, x), InstKind::Load(b, y)) => (a, x) == (b, y),
                (InstKind::Jump, InstKind::Jump) | (InstKind::Return(_), InstKind::Return(_)) => {
                    true
                }
                (a, b) => a.is_only_a_use() && b.is_only_a_use(),
            }
    };
    first.len() == second.len() && first.iter().zip(second).all(is_same)
}
