//! Natural loops. A cycle with several entries is not one.
//!
//! An edge to a block that dominates its source closes a loop, whose blocks are those that reach
//! the edge without passing that header. Headers are taken from the last, so inner loops are found
//! first, and the walk back from an outer loop's edge steps over each as a whole.

use std::ops::Range;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use super::{Cfg, refill};
use crate::{Block, Function, Value};

/// How deep loops may nest before the search for more ends, which keeps passes linear.
const MAX_HEIGHT: u8 = 8;

/// A natural loop. Inner loops have lower numbers than those around them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

/// What is known of a loop.
#[derive(Clone, Debug)]
pub struct LoopData {
    /// The block that dominates the others.
    pub header: Block,
    /// The loop around this one.
    pub parent: Option<Loop>,
    /// How many levels of loops lie within.
    pub height: u8,
    /// Where its blocks are in [`Loops::order`].
    span: Range<u32>,
}

/// The loops of a function.
#[derive(Default)]
pub struct Loops {
    /// Each loop.
    pub data: PrimaryMap<Loop, LoopData>,
    /// The blocks in a reverse postorder that keeps each loop together, its header first.
    pub order: Vec<Block>,
    innermost: Vec<PackedOption<Loop>>,
    positions: Vec<u32>,
    work: Vec<Block>,
    /// The blocks of the loop being discovered.
    claimed: Vec<Block>,
}

impl Loops {
    /// Analyses `func`.
    pub fn compute(&mut self, func: &Function, cfg: &Cfg) {
        self.data.clear();
        self.order.clone_from(&cfg.order);
        self.innermost.clear();
        if cfg.has_cycle {
            self.innermost.resize(func.blocks.len(), None.into());
            for &header in cfg.order.iter().rev().filter(|&&block| cfg.is_cycle_entry(block)) {
                if !self.discover(cfg, header) {
                    break;
                }
            }
            self.arrange(cfg);
        }
    }

    /// Returns false at a loop that nests too deeply.
    fn discover(&mut self, cfg: &Cfg, header: Block) -> bool {
        let preds = |block| cfg.preds(block).iter().map(|&(pred, _)| pred);
        self.work.extend(preds(header).filter(|&pred| cfg.dominates(header, pred)));
        if self.work.is_empty() {
            return true;
        }
        let this = self.data.push(LoopData { header, parent: None, height: 0, span: 0..0 });
        self.innermost[header.index()] = this.into();
        refill(&mut self.claimed, 1, header);
        while let Some(block) = self.work.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block.index()] = this.into();
                    self.claimed.push(block);
                    self.work.extend(preds(block));
                }
                Some(inner) if inner == this => {}
                Some(inner) if self.data[inner].height == MAX_HEIGHT => {
                    self.abandon(this);
                    return false;
                }
                Some(inner) => {
                    self.data[inner].parent = Some(this);
                    self.data[this].height =
                        self.data[this].height.max(self.data[inner].height + 1);
                    self.work.extend(preds(self.data[inner].header));
                }
            }
        }
        true
    }

    fn abandon(&mut self, this: Loop) {
        self.work.clear();
        for block in &self.claimed {
            self.innermost[block.index()] = None.into();
        }
        let mut data = std::mem::take(&mut self.data).into_iter().map(|(_, data)| data);
        self.data = data.by_ref().take(this.index()).collect();
        for inner in self.data.values_mut() {
            inner.parent = inner.parent.filter(|&parent| parent != this);
        }
    }

    /// Gives each loop a span of the order, and fills the spans in reverse postorder.
    fn arrange(&mut self, cfg: &Cfg) {
        let mut sizes =
            smallvec::SmallVec::<u32, 16>::from_iter(std::iter::repeat_n(0, self.data.len()));
        for &block in &cfg.order {
            self.around(block).for_each(|lp| sizes[lp.index()] += 1);
        }
        refill(&mut self.positions, self.innermost.len(), u32::MAX);
        let mut top = 0;
        for &block in &cfg.order {
            let mut take = |data: &mut PrimaryMap<Loop, LoopData>, from: Option<Loop>, count| {
                let next = from.map_or(&mut top, |lp| &mut data[lp].span.end);
                *next += count;
                *next - count
            };
            let lp = self.innermost(block);
            if let Some(lp) = lp.filter(|&lp| self.data[lp].header == block) {
                let parent = self.data[lp].parent;
                let start = take(&mut self.data, parent, sizes[lp.index()]);
                self.data[lp].span = start..start;
            }
            let position = take(&mut self.data, lp, 1);
            self.order[position as usize] = block;
            self.positions[block.index()] = position;
        }
    }

    /// The innermost loop that `block` is in.
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block.index())?.expand()
    }

    /// The loops that `block` is in, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost(block), |&lp| self.data[lp].parent)
    }

    /// The loop that `block` is the header of.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&lp| self.data[lp].header == block)
    }

    /// The blocks of a loop and of those within it, the header first.
    pub fn blocks(&self, lp: Loop) -> &[Block] {
        let span = &self.data[lp].span;
        &self.order[span.start as usize..span.end as usize]
    }

    /// Whether `block` is in the loop or one within it.
    pub fn contains(&self, lp: Loop, block: Block) -> bool {
        self.positions.get(block.index()).is_some_and(|at| self.data[lp].span.contains(at))
    }

    /// Whether `value` comes from outside the loop, going by [`Function::homes`].
    pub(crate) fn is_invariant(&self, lp: Loop, homes: &[Option<Block>], value: Value) -> bool {
        let home = homes.get(value.index()).copied().flatten();
        !home.is_some_and(|block| self.contains(lp, block))
    }

    /// Whether a loop makes a call on its usual path, which leaves it few registers.
    pub fn makes_calls(&self, func: &Function, lp: Loop) -> bool {
        func.usual_insts(self.blocks(lp)).any(|inst| func[inst].op.is_call())
    }

    /// The block that jumps into the loop, if there is just one and it goes nowhere else.
    pub fn preheader(&self, func: &Function, cfg: &Cfg, lp: Loop) -> Option<Block> {
        let preds = cfg.preds(self.data[lp].header).iter().map(|&(pred, _)| pred);
        let mut entries = preds.filter(|&pred| !self.contains(lp, pred));
        entries.next().filter(|&entry| entries.next().is_none() && func[entry].edges.len() == 1)
    }
}
