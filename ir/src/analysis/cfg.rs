//! Block order, predecessors and dominators.
//!
//! A depth-first search gives the reverse postorder. Each block's dominator is then the nearest
//! common one of its predecessors, repeated until nothing changes. Numbering the dominator tree in
//! preorder makes "does A dominate B" one comparison: B's number lies within A's subtree.

use cranelift_entity::EntityRef;

use super::refill;
use crate::{Block, Cond, Function, Op, Value};

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    /// The position in reverse postorder.
    rank: u32,
    first_pred: u32,
    pred_count: u32,
    dominator: Block,
    /// The position in a preorder of the dominator tree, and the size of the subtree there.
    preorder: u32,
    subtree: u32,
}

/// The control flow graph of the reachable blocks.
#[derive(Default)]
pub struct Cfg {
    /// The blocks in reverse postorder.
    pub order: Vec<Block>,
    /// The blocks in a preorder of the dominator tree, with siblings in reverse postorder. So
    /// this too has each block after all its predecessors, other than those on retreating edges.
    pub preorder: Vec<Block>,
    /// Whether the graph has a cycle.
    pub has_cycle: bool,
    nodes: Vec<Node>,
    preds: Vec<(Block, u32)>,
    stack: Vec<(Block, bool)>,
}

impl Cfg {
    /// Analyses `func`.
    pub fn compute(&mut self, func: &Function) {
        self.find_edges(func);
        self.find_dominance();
    }

    /// Finds the order and the predecessors alone.
    pub(crate) fn find_edges(&mut self, func: &Function) {
        let blank = Node {
            rank: UNREACHED,
            first_pred: 0,
            pred_count: 0,
            dominator: Function::ENTRY,
            preorder: 0,
            subtree: 1,
        };
        refill(&mut self.nodes, func.blocks.len(), blank);
        if func[Function::ENTRY].edges.is_empty() {
            self.nodes[0].rank = 0;
            refill(&mut self.order, 1, Function::ENTRY);
            self.has_cycle = false;
            return;
        }
        self.find_order(func);
        self.find_predecessors(func);
    }

    /// Completes the analysis after [`Self::find_edges`].
    pub(crate) fn find_dominance(&mut self) {
        if self.order.len() == 1 {
            return self.preorder.clone_from(&self.order);
        }
        self.find_dominators();
        self.number_tree();
    }

    fn find_order(&mut self, func: &Function) {
        self.order.clear();
        self.stack.push((Function::ENTRY, false));
        while let Some((block, is_finished)) = self.stack.pop() {
            if is_finished {
                self.order.push(block);
                continue;
            }
            if std::mem::replace(&mut self.nodes[block.index()].rank, 0) != UNREACHED {
                continue;
            }
            self.stack.push((block, true));
            // What is pushed first comes first in the order: a branch's fall-through, but a
            // `Try`'s body and a switch's first case.
            let (edges, first) = (&func[block].edges[..], self.stack.len());
            for edge in edges {
                self.nodes[edge.block.index()].pred_count += 1;
                self.stack.push((edge.block, false));
            }
            if edges.len() == 2 && matches!(func[func.terminator(block)].op, Op::Branch(_)) {
                self.stack.swap(first, first + 1);
            }
        }
        self.order.reverse();
    }

    fn find_predecessors(&mut self, func: &Function) {
        let mut total = 0;
        for (rank, block) in self.order.iter().enumerate() {
            let node = &mut self.nodes[block.index()];
            node.rank = rank as u32;
            node.first_pred = total;
            total += std::mem::take(&mut node.pred_count);
        }
        refill(&mut self.preds, total as usize, (Function::ENTRY, 0));
        self.has_cycle = false;
        for (rank, &block) in self.order.iter().enumerate() {
            for (index, edge) in func[block].edges.iter().enumerate() {
                let node = &mut self.nodes[edge.block.index()];
                self.preds[(node.first_pred + node.pred_count) as usize] = (block, index as u32);
                node.pred_count += 1;
                self.has_cycle |= node.rank <= rank as u32;
            }
        }
    }

    /// Cooper, Harvey and Kennedy's iteration. An acyclic graph needs one round.
    fn find_dominators(&mut self) {
        let mut first_round = true;
        loop {
            let mut changed = false;
            for &block in &self.order[1..] {
                if let &[(only, _)] = self.preds(block) {
                    self.nodes[block.index()].dominator = only;
                    continue;
                }
                let known = |&pred: &Block| !first_round || !self.retreats(pred, block);
                // Latest first, so that the walks up a chain of predecessors add up to one.
                let preds = self.preds(block).iter().rev().map(|&(pred, _)| pred).filter(known);
                let dominator = preds.reduce(|a, b| self.common_dominator(a, b));
                let dominator = dominator.expect("a block follows one of its predecessors");
                changed |= self.dominator(block) != dominator;
                self.nodes[block.index()].dominator = dominator;
            }
            if !self.has_cycle || !changed && !first_round {
                return;
            }
            first_round = false;
        }
    }

    /// The last block that dominates both.
    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            if self.rank(a) > self.rank(b) { a = self.dominator(a) } else { b = self.dominator(b) }
        }
        a
    }

    fn number_tree(&mut self) {
        // Going backwards, each block learns how far from the end of its parent's range it starts.
        for block in self.order[1..].iter().rev() {
            let Node { dominator, subtree, .. } = self.nodes[block.index()];
            self.nodes[dominator.index()].subtree += subtree;
            self.nodes[block.index()].preorder = self.nodes[dominator.index()].subtree - 1;
        }
        refill(&mut self.preorder, self.order.len(), Function::ENTRY);
        for &block in &self.order[1..] {
            let parent = self.nodes[self.dominator(block).index()];
            let node = &mut self.nodes[block.index()];
            node.preorder = parent.preorder + parent.subtree - node.preorder;
            self.preorder[node.preorder as usize] = block;
        }
    }

    /// Whether the entry reached `block`, when the graph was analysed.
    pub fn reaches(&self, block: Block) -> bool {
        self.nodes.get(block.index()).is_some_and(|node| node.rank != UNREACHED)
    }

    /// The position of `block` in [`Self::order`].
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block.index()].rank
    }

    /// Whether an edge goes backwards. Every cycle has such an edge.
    pub fn retreats(&self, from: Block, to: Block) -> bool {
        self.rank(to) <= self.rank(from)
    }

    /// Whether a retreating edge leads to `block`.
    pub fn is_cycle_entry(&self, block: Block) -> bool {
        self.preds(block).last().is_some_and(|&(pred, _)| self.retreats(pred, block))
    }

    /// The edges into `block`, by the rank of their source: that block, and the edge's position.
    pub fn preds(&self, block: Block) -> &[(Block, u32)] {
        let node = &self.nodes[block.index()];
        &self.preds[node.first_pred as usize..][..node.pred_count as usize]
    }

    /// What each predecessor of `block` passes for the parameter at `position`.
    pub fn incoming(
        &self,
        func: &Function,
        block: Block,
        position: usize,
    ) -> impl Iterator<Item = (Block, Value)> {
        self.preds(block).iter().map(move |&(pred, edge)| {
            (pred, func.list(func[pred].edges[edge as usize].args)[position])
        })
    }

    /// The comparison that must have come out so for control to be in `block`, if the block is
    /// entered by one edge of a branch.
    pub fn entry_condition(&self, func: &Function, block: Block) -> Option<(Cond, [Value; 2])> {
        let (&(pred, edge), others) = self.preds(block).split_first()?;
        let branch = func.terminator(pred);
        let Op::Branch(cond) = func[branch].op else { return None };
        let operands = func.operands(branch);
        let cond = if edge == 0 { cond } else { cond.negated(func[operands[0]].ty) };
        others.iter().all(|&(other, _)| self.dominates(block, other)).then_some((cond, operands))
    }

    /// The immediate dominator of `block`. The entry is its own.
    pub fn dominator(&self, block: Block) -> Block {
        self.nodes[block.index()].dominator
    }

    /// Whether every path to `b` passes `a`.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (a, b) = (&self.nodes[a.index()], &self.nodes[b.index()]);
        b.preorder.wrapping_sub(a.preorder) < a.subtree
    }
}
