//! The contents of all registers at many points, as copy-on-write trees. The verifier keeps types
//! in them, and the SSA builder values. One point's tree is a *line*.
//!
//! A *line*, as the runtime's verifier calls it, gives each register's type at one point. Here it is
//! a radix tree indexed by register, with 64 types in a leaf and 16 children in a branch. A method
//! with few registers has one leaf for each line. In one with thousands, lines share whatever they
//! agree on, so that cost follows the writes and not registers times blocks.
//!
//! Nodes are only ever appended. Before a line is kept, as a block's entry say, all nodes so far are
//! *frozen*. Writing to a frozen node copies it and the path to it, and later nodes are written in
//! place. So a kept line never changes, and a run of writes copies each node once.

use rustc_hash::FxHashMap;

use super::types::Ty;
use crate::dex::Reg;

const LEAF_BITS: u32 = 6;
const BRANCH_BITS: u32 = 4;
const LEAF: usize = 1 << LEAF_BITS;
const BRANCH: usize = 1 << BRANCH_BITS;

/// The root of a tree: where its node starts in `branches`, or in `leaves` if it has no height.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Line(u32);

#[derive(Default)]
pub(crate) struct Lines<T> {
    registers: usize,
    leaf_len: usize,
    height: u32,
    leaves: Vec<T>,
    branches: Vec<Line>,
    /// Nodes before these places may be shared, and never change.
    frozen_leaves: usize,
    frozen_branches: usize,
    /// The result of each merge of two nodes of some height, so that shared subtrees are merged once.
    merged: FxHashMap<(Line, Line, u32), Line>,
    /// The entries that merges have visited.
    visited: usize,
}

fn child_slot(reg: Reg, height: u32) -> usize {
    usize::from(reg) >> (LEAF_BITS + (height - 1) * BRANCH_BITS) & (BRANCH - 1)
}

impl<T: Copy + Default + PartialEq> Lines<T> {
    /// Forgets all lines, and returns one in which nothing is defined.
    pub fn reset(&mut self, registers: u16) -> Line {
        self.registers = registers.into();
        self.leaf_len = self.registers.min(LEAF);
        self.leaves.clear();
        self.leaves.resize(self.leaf_len, T::default());
        self.branches.clear();
        self.merged.clear();
        (self.height, self.visited, self.frozen_leaves, self.frozen_branches) = (0, 0, 0, 0);
        let mut root = Line(0);
        while LEAF << (self.height * BRANCH_BITS) < self.registers {
            self.branches.extend([root; BRANCH]);
            root = Line((self.branches.len() - BRANCH) as u32);
            self.height += 1;
            self.freeze();
        }
        root
    }

    /// A measure of the time and memory spent since the reset.
    pub fn work(&self) -> usize {
        self.leaves.len() + self.branches.len() + self.visited
    }

    /// Makes all lines so far safe to keep.
    #[inline]
    pub fn freeze(&mut self) {
        self.frozen_leaves = self.leaves.len();
        self.frozen_branches = self.branches.len();
    }

    #[inline]
    pub fn get(&self, mut line: Line, reg: Reg) -> T {
        if usize::from(reg) >= self.registers {
            return T::default();
        }
        let mut height = self.height;
        while height > 0 {
            line = self.branches[line.0 as usize + child_slot(reg, height)];
            height -= 1;
        }
        self.leaves[line.0 as usize + usize::from(reg) % LEAF]
    }

    #[inline(always)]
    pub fn set(&mut self, line: &mut Line, reg: Reg, content: T) {
        *line = match self.height {
            0 => self.set_in_leaf(*line, reg, content),
            _ => self.set_in_tree(*line, reg, content),
        };
    }

    #[inline(never)]
    fn set_in_tree(&mut self, root: Line, reg: Reg, content: T) -> Line {
        if self.get(root, reg) == content {
            root
        } else {
            self.set_in_branch(root, self.height, reg, content)
        }
    }

    #[inline(always)]
    fn set_in_leaf(&mut self, mut leaf: Line, reg: Reg, content: T) -> Line {
        if (leaf.0 as usize) < self.frozen_leaves {
            leaf = self.copy_leaf(leaf);
        }
        self.leaves[leaf.0 as usize + usize::from(reg) % LEAF] = content;
        leaf
    }

    fn set_in_branch(&mut self, mut node: Line, height: u32, reg: Reg, content: T) -> Line {
        if (node.0 as usize) < self.frozen_branches {
            node = self.copy_branch(node);
        }
        let slot = node.0 as usize + child_slot(reg, height);
        self.branches[slot] = match height {
            1 => self.set_in_leaf(self.branches[slot], reg, content),
            _ => self.set_in_branch(self.branches[slot], height - 1, reg, content),
        };
        node
    }

    fn copy_leaf(&mut self, Line(start): Line) -> Line {
        let copy = Line(self.leaves.len() as u32);
        self.leaves.extend_from_within(start as usize..start as usize + self.leaf_len);
        copy
    }

    fn copy_branch(&mut self, Line(start): Line) -> Line {
        let copy = Line(self.branches.len() as u32);
        self.branches.extend_from_within(start as usize..start as usize + BRANCH);
        copy
    }
}

impl Lines<Ty> {
    /// Joins `incoming` into the frozen `old`. The result is frozen, and is `old` if that already
    /// covers it.
    #[inline]
    pub(super) fn merge(
        &mut self,
        old: Line,
        incoming: Line,
        join: &impl Fn(Ty, Ty) -> Ty,
    ) -> Line {
        let merged = self.merge_nodes(old, incoming, self.height, join);
        if merged != old || self.height > 0 {
            self.freeze();
        }
        merged
    }

    fn merge_nodes(
        &mut self,
        old: Line,
        incoming: Line,
        height: u32,
        join: &impl Fn(Ty, Ty) -> Ty,
    ) -> Line {
        if old == incoming {
            return old;
        } else if self.height == 0 {
            return self.merge_leaves(old, incoming, join);
        } else if let Some(&known) = self.merged.get(&(old, incoming, height)) {
            return known;
        }
        let mut result = old;
        if height == 0 {
            result = self.merge_leaves(old, incoming, join);
        } else {
            self.visited += BRANCH;
            for i in 0..BRANCH {
                let child = self.branches[old.0 as usize + i];
                let other = self.branches[incoming.0 as usize + i];
                let merged = self.merge_nodes(child, other, height - 1, join);
                if merged != child {
                    result = if result == old { self.copy_branch(old) } else { result };
                    self.branches[result.0 as usize + i] = merged;
                }
            }
        }
        // The result covers both operands, and will be merged with each again: with `incoming` on
        // the next visit to this block, and with `old` in the blocks that follow it.
        for (a, b) in [(old, incoming), (result, incoming), (old, result)] {
            self.merged.insert((a, b, height), result);
        }
        result
    }

    fn merge_leaves(&mut self, old: Line, incoming: Line, join: &impl Fn(Ty, Ty) -> Ty) -> Line {
        self.visited += self.leaf_len;
        let (mut result, mut next) = (old, 0);
        loop {
            let rest = |Line(start)| &self.leaves[start as usize..][next..self.leaf_len];
            let mut pairs = rest(old).iter().zip(rest(incoming)).zip(next..);
            let Some(((&ty, &other), i)) = pairs.find(|&((&a, &b), _)| a != Ty::Conflict && a != b)
            else {
                return result;
            };
            next = i + 1;
            let joined = join(ty, other);
            if joined != ty {
                result = if result == old { self.copy_leaf(old) } else { result };
                self.leaves[result.0 as usize + i] = joined;
            }
        }
    }
}
