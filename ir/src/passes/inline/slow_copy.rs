//! Lets failed guards go on in a copy of the code, so that they never rejoin the inlined bodies.
//!
//! A fallback that rejoins is a call in the middle of the fast path. Nothing that was known of
//! memory or of a guard survives it, and an object that it takes cannot be removed. So a small
//! region is copied before anything is inlined into it, and each fallback jumps to the same call in
//! the copy. The copy is cold, and so compiled for size.
//!
//! A region is an innermost loop, or all of a method without loops. The copy of a loop runs for one
//! trip, and then enters the fast loop anew. That makes it part of an outer loop, so whatever is
//! hoisted out of the fast loop is computed again after it.
//!
//! ```text
//! outer:   goto header
//! header:  a;  if (!guard) goto call;  inlined body;  b;  goto header
//! call:    real call;  b;  goto outer
//! ```
//!
//! A for-each loop takes in its *setup* too, the call that makes the iterator. If that is inlined,
//! the copy runs the loop to its end. The fast loop then only ever sees the new iterator, which
//! can vanish.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::{Flow, Induction, Loop};
use crate::builder::{Rewrite, rewrite_block};
use crate::transform::{Cloner, Source, SsaBuilder, merge_versions};
use crate::{
    AliasSet, Block, Builder, ClassId, ClassRef, Cond, Function, InvokeKind, Need, Op, Site, Type,
    Value,
};

/// The most instructions in a region.
const MAX_SIZE: usize = 160;
/// A copy pays if it has no more instructions than this for each exit into it.
const SIZE_PER_EXIT: usize = 16;
/// The same for a loop that then makes no calls.
const LOOP_SIZE_PER_EXIT: usize = 64;
/// From how many exits on a method gains enough from guards that fold into each other.
const MANY_EXITS: usize = 3;

/// A place where the fast path may give way to the copy.
pub(super) enum Exit {
    /// The block that makes the real call of an inlined one.
    Fallback { call: Value, block: Block },
    /// An instruction that may have to initialise a class, which a guard can rule out.
    Initialization { inst: Value, class: ClassId, need: Need },
}

/// How the copy of a loop gets back into the fast loop.
struct Reentry {
    /// The jump that ends the preheader.
    entry_jump: Value,
    header: Block,
    slow_header: Block,
    /// The header's parameters that are never negative.
    counters: SmallVec<Value, 2>,
}

pub(super) struct SlowCopy {
    /// The blocks of the region, and those that inlining has added to it.
    pub fast_blocks: Vec<Block>,
    pub exits: Vec<Exit>,
    slow_blocks: Vec<Block>,
    pairs: Vec<[Value; 2]>,
    reentry: Option<Reentry>,
    /// The loop's preheader, and the call that makes its iterator there.
    setup: Option<(Block, Value)>,
}

/// Where the preheader of a loop makes an object that the header calls a method of.
pub(super) fn find_setup(func: &Function, flow: &Flow, lp: Loop) -> Option<(Block, usize)> {
    let preheader = flow.loops.preheader(func, &flow.cfg, lp)?;
    let dispatches = |&inst: &Value| {
        matches!(func[inst].op, Op::Invoke(InvokeKind::Virtual | InvokeKind::Interface, ..))
    };
    let test = func[flow.loops.data[lp].header].insts.iter().copied().find(dispatches)?;
    // Nothing else there may have an exit, since the copy of that would lead into the fast loop.
    let is_plain = |op| matches!(op, Op::Refine(_) | Op::KeepAlive | Op::Jump);
    let position = func[preheader].insts.iter().rposition(|&inst| !is_plain(func[inst].op))?;
    let setup = func[preheader].insts[position];
    (dispatches(&setup) && setup == func.unrefined(func.args(test)[0]))
        .then_some((preheader, position))
}

impl SlowCopy {
    /// Whether `region` is small and plain enough, and has anything that could leave it.
    pub fn suits(func: &Function, region: &[Block]) -> bool {
        let ops = || region.iter().flat_map(|&block| &func[block].insts).map(|&it| func[it].op);
        let may_exit = |op| matches!(op, Op::Invoke(..) | Op::Class(_, Need::Initialize));
        ops().nth(MAX_SIZE).is_none()
            && ops().any(may_exit)
            && !ops().any(|op| matches!(op, Op::Try))
    }

    /// Copies a loop, and its preheader if that starts with the setup. Nothing leads to the copy yet.
    pub fn of_loop(
        func: &mut Function,
        flow: &Flow,
        cloner: &mut Cloner,
        lp: Loop,
    ) -> Option<Self> {
        let entry_jump = func.terminator(flow.loops.preheader(func, &flow.cfg, lp)?);
        let counters = Induction::all(func, flow, lp).filter(|it| it.is_never_negative(func));
        let counters = counters.map(|it| it.counter).collect();
        let setup = find_setup(func, flow, lp).filter(|&(_, position)| position == 0);
        let setup = setup.map(|(block, position)| (block, func[block].insts[position]));
        let mut region = flow.loops.blocks(lp).to_vec();
        region.splice(..0, setup.map(|(block, _)| block));
        let copy = Self::of_blocks(func, cloner, &region);
        let header = flow.loops.data[lp].header;
        let reentry = Reentry { entry_jump, header, slow_header: cloner.block(header), counters };
        Some(Self { reentry: Some(reentry), setup, ..copy })
    }

    /// Whether `block` holds the setup of the loop.
    pub fn is_set_up_in(&self, block: Block) -> bool {
        self.setup.is_some_and(|(home, _)| home == block)
    }

    fn has_inlined_setup(&self) -> bool {
        let setup = self.setup.map(|(_, call)| call);
        self.exits
            .iter()
            .any(|exit| matches!(*exit, Exit::Fallback { call, .. } if Some(call) == setup))
    }

    /// Copies a region, whose first block dominates the rest.
    pub fn of_blocks(func: &mut Function, cloner: &mut Cloner, region: &[Block]) -> Self {
        cloner.start(func);
        cloner.clone_region(func, Source::Same, region);
        let slow_blocks: Vec<Block> = region.iter().map(|&block| cloner.block(block)).collect();
        slow_blocks.iter().for_each(|&block| func[block].cold = true);
        Self {
            fast_blocks: region.to_vec(),
            exits: Vec::new(),
            slow_blocks,
            pairs: cloner.pairs(func, region),
            reentry: None,
            setup: None,
        }
    }

    /// Whether the fast path gains enough for the copy's size.
    pub fn pays(&self, func: &Function) -> bool {
        let size: usize = self.slow_blocks.iter().map(|&block| func[block].insts.len()).sum();
        let allocates = |op| matches!(op, Op::New(_) | Op::TryNew(_));
        let (mut has_calls, mut objects) = (false, SmallVec::<Value, 4>::new());
        for inst in func.usual_insts(&self.fast_blocks) {
            let op = func[inst].op;
            objects.extend(allocates(op).then_some(inst));
            has_calls |= op.is_call() && !allocates(op) && !matches!(op, Op::InitObject);
        }
        objects.retain(|&object| self.stays_local(func, object));
        let fallbacks = self.exits.iter().filter(|it| matches!(it, Exit::Fallback { .. })).count();
        match self.reentry {
            _ if !objects.is_empty() || self.has_inlined_setup() => {
                size <= LOOP_SIZE_PER_EXIT * fallbacks
            }
            Some(_) if !has_calls => size <= LOOP_SIZE_PER_EXIT * self.exits.len(),
            _ => fallbacks >= MANY_EXITS && size <= SIZE_PER_EXIT * fallbacks,
        }
    }

    /// Whether the fast path neither passes an object on nor stores it, so that it may vanish.
    fn stays_local(&self, func: &Function, object: Value) -> bool {
        let is_object = |&value: &Value| func.unrefined(func.resolve(value)) == object;
        let mut is_read = false;
        for inst in func.usual_insts(&self.fast_blocks) {
            let (op, args) = (func[inst].op, func.args(inst));
            let passed = match op {
                Op::Store(..) => &args[..1],
                Op::Invoke(..) | Op::InvokeUnresolved(..) | Op::Return => args,
                _ => &[],
            };
            if passed.iter().any(is_object) {
                return false;
            }
            is_read |= matches!(op, Op::Load(..)) && is_object(&args[0]);
        }
        is_read
    }

    /// Makes the exits lead into the copy. Leaves `flow` out of date.
    pub fn link(mut self, func: &mut Function, flow: &mut Flow, ssa: &mut SsaBuilder) {
        let entries = self.split_at_exits(func);
        let mut guarded = FxHashMap::default();
        for exit in &self.exits {
            match *exit {
                Exit::Fallback { call, block } => redirect_fallback(func, block, entries[&call]),
                Exit::Initialization { inst, class, need } => {
                    guarded.insert(inst, (class, need, entries[&inst]));
                }
            }
        }
        let first_new = func.blocks.len();
        for &block in self.fast_blocks.iter().filter(|_| !guarded.is_empty()) {
            rewrite_block(func, block, |b, inst| {
                if let Some(&(class, need, entry)) = guarded.get(&inst) {
                    guard_initialization(b, class, need, entry);
                }
                Rewrite::Keep
            });
        }
        self.fast_blocks.extend((first_new..func.blocks.len()).map(Block::new));
        if let Some(reentry) = self.reentry.as_ref().filter(|_| !self.has_inlined_setup()) {
            reentry.link(func, &self.slow_blocks);
        }
        flow.cfg.find_edges(func);
        // An inlined call's result has a new name.
        self.pairs.retain(|&[value, _]| func[value].ty != Type::Void);
        self.pairs.iter_mut().for_each(|[value, _]| *value = func.resolve(*value));
        merge_versions(func, &flow.cfg, ssa, &self.pairs, &self.fast_blocks);
    }

    /// Starts a block of the copy at each exit's instruction. Maps the original to that block.
    fn split_at_exits(&mut self, func: &mut Function) -> FxHashMap<Value, Block> {
        let is_exit = |value: Value| {
            self.exits.iter().any(|exit| match *exit {
                Exit::Fallback { call: inst, .. } | Exit::Initialization { inst, .. } => {
                    inst == value
                }
            })
        };
        let pairs = self.pairs.iter().filter(|&&[original, _]| is_exit(original));
        let originals: FxHashMap<Value, Value> =
            pairs.map(|&[value, copy]| (copy, value)).collect();
        let mut entries = FxHashMap::default();
        for index in 0..self.slow_blocks.len() {
            let block = self.slow_blocks[index];
            for position in (0..func[block].insts.len()).rev() {
                let copy = func[block].insts[position];
                let Some(&original) = originals.get(&copy) else { continue };
                if let Op::Invoke(kind, index, method) = func[copy].op {
                    func[copy].op = Op::Retry(kind, index, method, AliasSet::ALL);
                }
                let entry = func.split_block(block, position);
                entries.insert(original, entry);
                self.slow_blocks.push(entry);
            }
        }
        entries
    }
}

/// Replaces the call and the jump that end a fallback by a jump to the copy.
fn redirect_fallback(func: &mut Function, fallback: Block, entry: Block) {
    let insts = &mut func[fallback].insts;
    insts.remove(insts.len() - 2);
    func[fallback].edges[0] = entry.into();
}

fn guard_initialization(b: &mut Builder<'_>, class: ClassId, need: Need, entry: Block) {
    let (found, miss) =
        (b.ins(Op::Class(ClassRef::Resolved(class), need), Type::Ref, &[]), b.cold_block());
    b.exit_if_zero(Cond::Eq, found, miss);
    let rest = std::mem::replace(&mut b.block, miss);
    b.effect(Op::Trust(class), &[]);
    b.jump(entry, &[]);
    b.block = rest;
}

impl Reentry {
    /// Puts the outer loop's header before the fast loop, and sends the copy's back edges there.
    fn link(&self, func: &mut Function, slow_blocks: &[Block]) {
        let site = Site { pc: func[func[self.header].insts[0]].site.pc, ..Site::default() };
        let b = &mut Builder { block: func.add_block(), func, site };
        let outer = b.block;
        let mut args = SmallVec::<Value, 8>::new();
        for position in 0..b[self.header].params.len() {
            let param = b[self.header].params[position];
            let value = b.func.add_param(outer, b.func[param].ty);
            // The mask changes nothing, but tells later passes what they could see of the counter.
            let is_counter = self.counters.contains(&param);
            args.push(if is_counter {
                b.immediate(Op::And, value, i32::MAX.into())
            } else {
                value
            });
        }
        b.jump(self.header, &args);
        // Inlining may have split the preheader.
        let entry = func.blocks.values_mut().find(|it| it.insts.last() == Some(&self.entry_jump));
        entry.expect("the jump is still there").edges[0].block = outer;
        for &block in slow_blocks {
            let back_edges = func[block].edges.iter_mut().filter(|it| it.block == self.slow_header);
            back_edges.for_each(|edge| edge.block = outer);
        }
    }
}
