//! Remembers what memory holds, to forward values to loads and drop overwritten stores.
//!
//! Each block starts with what all its predecessors agree on. A load or store adds its location,
//! and whatever may write a location removes it. A store that nothing can have seen, not even a
//! handler, goes when another overwrites it. A new object's fields hold zero until something may
//! have written them.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::analysis::{Flow, Location, Writes, is_brief, refill};
use crate::builder::Rewrite;
use crate::{AliasSet, Block, Builder, Function, Op, Region, Type, Value, Width};

/// How many locations are remembered at once.
const CAPACITY: usize = 32;

#[derive(Clone, Copy)]
struct Content {
    location: Location,
    value: Value,
    /// The store that wrote it, while nothing can have seen that.
    unseen: Option<Value>,
}

#[derive(Clone, Copy)]
struct Fresh {
    object: Value,
    /// What may no longer be zero.
    written: AliasSet,
}

/// Follows a walk in reverse postorder.
#[derive(Default)]
pub(crate) struct Heap {
    current: Vec<Content>,
    saved: Vec<Content>,
    /// For each block visited, where the contents at its end are saved.
    ends: Vec<Range<usize>>,
    /// The latest new object, as things stand now and at the end of each block visited.
    fresh: Option<Fresh>,
    fresh_at_end: Vec<Option<Fresh>>,
}

impl Heap {
    pub fn start(&mut self, func: &Function) {
        self.saved.clear();
        refill(&mut self.ends, func.blocks.len(), 0..0);
        refill(&mut self.fresh_at_end, func.blocks.len(), None);
    }

    /// Keeps what every way into `block` agrees on.
    pub fn enter(&mut self, func: &Function, flow: &Flow, block: Block) {
        self.fresh = match *flow.cfg.preds(block) {
            [(only, _)] => self.fresh_at_end[only.index()],
            _ => None,
        };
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
        if self.current.is_empty() || !flow.cfg.is_cycle_entry(block) {
            return;
        }
        // Any other loop may be waiting for another thread's write.
        match flow.loops.headed_by(block).filter(|&lp| is_brief(func, flow, lp)) {
            Some(lp) => {
                let writes = Writes::of(func, flow.loops.blocks(lp));
                self.current.retain(|content| !writes.may_change(&content.location));
            }
            None => self.current.clear(),
        }
    }

    pub fn leave(&mut self, block: Block) {
        self.ends[block.index()] = self.saved.len()..self.saved.len() + self.current.len();
        self.fresh_at_end[block.index()] = self.fresh;
        self.saved.extend_from_slice(&self.current);
    }

    /// Drops a store of zero that changes nothing, and forwards zero to a load.
    fn visit_fresh(&mut self, b: &mut Builder<'_>, inst: Value) -> Rewrite {
        let op = b[inst].op;
        if matches!(op, Op::New(_) | Op::TryNew(_)) {
            self.fresh = Some(Fresh { object: inst, written: AliasSet::NONE });
            return Rewrite::Keep;
        }
        let Some(fresh) = &mut self.fresh else { return Rewrite::Keep };
        let Some(location) = Location::of(b, inst) else {
            fresh.written = fresh.written | op.clobbers();
            return Rewrite::Keep;
        };
        let is_zero = matches!(location.region, Region::Field(_))
            && b.unrefined(location.base) == fresh.object
            && !fresh.written.intersects(location.alias_set());
        match op {
            Op::Load(..) if is_zero => Rewrite::Replace(b.constant(location.ty, 0)),
            Op::Store(..) if is_zero && b.as_constant(b.args(inst)[0]) == Some(0) => {
                Rewrite::Remove
            }
            Op::Store(..) => {
                // Once the object is stored somewhere, another thread could write any of it.
                let is_shared =
                    location.ty == Type::Ref && b.unrefined(location.base) != fresh.object;
                fresh.written =
                    if is_shared { AliasSet::ALL } else { fresh.written | location.alias_set() };
                Rewrite::Keep
            }
            _ => Rewrite::Keep,
        }
    }

    pub fn visit(&mut self, b: &mut Builder<'_>, inst: Value) -> Rewrite {
        let op = b[inst].op;
        if let done @ (Rewrite::Remove | Rewrite::Replace(_)) = self.visit_fresh(b, inst) {
            return done;
        }
        if op.is_arithmetic()
            || self.current.is_empty() && !matches!(op, Op::Load(..) | Op::Store(..))
        {
            return Rewrite::Keep;
        }
        let tracked =
            |location: &Location| location.region.is_heap() || location.region == Region::Cache;
        let Some(location) = Location::of(b, inst).filter(tracked) else {
            let clobbered = op.clobbers();
            if clobbered != AliasSet::NONE {
                self.current.retain(|content| !content.location.alias_set().intersects(clobbered));
            }
            if !matches!(op, Op::Length | Op::Refine(_) | Op::Load(Region::Fixed, ..)) {
                self.current.iter_mut().for_each(|content| content.unseen = None);
            }
            return Rewrite::Keep;
        };
        let location = location.canonical(b);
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
            // A load would yield a narrow value cut short. It would yield a reference at the array's
            // element type, which the stored value owes to the store check.
            let is_checked = location.region == Region::Element && location.ty == Type::Ref;
            if location.width < Width::W32 || is_checked {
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
