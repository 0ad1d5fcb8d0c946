//! Remembers what memory holds, to forward values to loads and drop overwritten stores.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::analysis::{Flow, Location, Writes, refill};
use crate::builder::Rewrite;
use crate::{Block, Builder, Function, Op, Region, Value, Width};

/// How many locations are remembered at once.
const CAPACITY: usize = 32;

#[derive(Clone, Copy)]
struct Content {
    location: Location,
    value: Value,
    /// The store that wrote it, while nothing can have seen that.
    unseen: Option<Value>,
}

/// Follows a walk in reverse postorder.
#[derive(Default)]
pub(crate) struct Heap {
    current: Vec<Content>,
    saved: Vec<Content>,
    /// For each block visited, where the contents at its end are saved.
    ends: Vec<Range<usize>>,
}

impl Heap {
    pub fn start(&mut self, func: &Function) {
        self.saved.clear();
        refill(&mut self.ends, func.blocks.len(), 0..0);
    }

    /// Keeps what every way into `block` agrees on.
    pub fn enter(&mut self, func: &Function, flow: &Flow, block: Block) {
        self.current.clear();
        for (position, &(pred, _)) in flow.cfg.preds(block).iter().enumerate() {
            let incoming = &self.saved[self.ends[pred.index()].clone()];
            if position == 0 {
                self.current.extend(incoming.iter().map(|&c| Content { unseen: None, ..c }));
            } else if !flow.cfg.retreats(pred, block) {
                self.current.retain(|content| {
                    incoming
                        .iter()
                        .any(|c| c.value == content.value && c.location == content.location)
                });
            } else if !flow.cfg.dominates(block, pred) {
                self.current.clear();
            }
        }
        match flow.loops.headed_by(block) {
            Some(lp) if !self.current.is_empty() => {
                let writes = Writes::of(func, flow.loops.blocks(lp));
                self.current.retain(|content| !writes.may_change(&content.location));
            }
            None if flow.cfg.is_cycle_entry(block) => self.current.clear(),
            _ => {}
        }
    }

    pub fn leave(&mut self, block: Block) {
        self.ends[block.index()] = self.saved.len()..self.saved.len() + self.current.len();
        self.saved.extend_from_slice(&self.current);
    }

    pub fn visit(&mut self, b: &mut Builder<'_>, inst: Value) -> Rewrite {
        let op = b[inst].op;
        if op.is_arithmetic()
            || self.current.is_empty() && !matches!(op, Op::Load(..) | Op::Store(..))
        {
            return Rewrite::Keep;
        }
        let tracked =
            |location: &Location| location.region.is_heap() || location.region == Region::Cache;
        let Some(location) = Location::of(b, inst).filter(tracked) else {
            if let Op::Retry(.., writes) = op {
                self.current.retain(|content| content.location.kind_bit() & writes == 0);
            }
            if op.clobbers_heap() {
                self.current.clear();
            } else if !matches!(op, Op::Load(Region::Fixed, ..)) {
                self.current.iter_mut().for_each(|content| content.unseen = None);
            }
            return Rewrite::Keep;
        };
        let known = self.current.iter().find(|content| content.location == location).copied();
        let content = if let Op::Load(..) = op {
            if let Some(known) = known {
                return Rewrite::Replace(known.value);
            }
            let seen = self.current.iter_mut().filter(|c| c.location.may_overlap(&location, b));
            seen.for_each(|content| content.unseen = None);
            Content { location, value: inst, unseen: None }
        } else {
            if let Some(overwritten) = known.and_then(|known| known.unseen) {
                let insts = &mut b.func[b.block].insts;
                insts.remove(insts.iter().rposition(|&i| i == overwritten).expect("in this block"));
            }
            self.current.retain(|content| !content.location.may_overlap(&location, b));
            if location.width < Width::W32 {
                // A load would yield the value cut short.
                return Rewrite::Keep;
            }
            Content { location, value: b.args(inst)[0], unseen: Some(inst) }
        };
        if self.current.len() == CAPACITY {
            self.current.remove(0);
        }
        self.current.push(content);
        Rewrite::Keep
    }
}
