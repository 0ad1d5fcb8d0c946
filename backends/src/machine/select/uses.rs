//! Use analysis: for each value, how often it is used, and what lies between it and its uses.
//!
//! One forward walk keeps three counters, and stamps each value with them where it is defined. At a
//! use, a counter that differs from its stamp shows that something lies between:
//!
//! | Counter | Goes up at | A difference means |
//! |---|---|---|
//! | Region | A block's start, a call or a poll | The value must not be sunk: it would run more often, or keep its operands alive over the call |
//! | Side-effect colour | An instruction with a side effect | A load must not be sunk, since memory may have changed |
//! | Call epoch | A call that clobbers the caller-saved registers | The value survives a call |
//!
//! The first two are exact, since they only matter within a block. The epoch follows the control
//! flow (a block starts in the highest epoch of its predecessors) and is an estimate. It only
//! guides where copies go, and the code is right whatever it says.

use std::ops::Index;

use cranelift_entity::EntityRef;
use ir::analysis::{Flow, Frequency, Loops, refill};
use ir::{Block, Function, Op, Value};

use super::checks::measured_array;
use super::values::is_alias;
use crate::machine::Processor;

/// The most checks and instructions in a small leaf. Each check's throw repeats the prologue, and
/// a register is tied up until the last one.
const SMALL_LEAF_CHECKS: u32 = 4;
const SMALL_LEAF_INSTS: usize = 24;

/// What is known of one value.
#[derive(Clone, Copy)]
pub(super) struct Uses {
    pub count: u32,
    /// Where it is defined. That is the entry for a constant or an argument.
    pub block: Block,
    /// The call epoch in which it is first available.
    pub epoch: u32,
    region: u32,
    color: u32,
    pub last_user: Option<Value>,
    /// The last user, leaving out those after the loop that defines the value.
    pub last_user_in_loop: Option<Value>,
    /// Whether it must be selected where it stands: a use is in another region, or is an alias or
    /// an edge, which can fold nothing.
    pub is_pinned: bool,
    /// Whether a side effect lies before some use.
    pub crosses_effect: bool,
    /// Whether some use is in a later epoch.
    pub survives_call: bool,
    /// Whether such a use is in a block that is not cold.
    pub survives_call_when_warm: bool,
    /// How often it would have to be loaded after calls, were it kept in the frame. A call loads
    /// its arguments as cheaply as it moves them, so those uses do not count.
    pub reloads: u32,
    /// The region of the last of those.
    reload_region: u32,
}

#[derive(Default)]
pub(super) struct UseAnalysis {
    values: Vec<Uses>,
    /// The epoch at the end of each block.
    exit_epochs: Vec<u32>,
    /// Whether the function calls or polls, and then goes on.
    pub makes_calls: bool,
    /// Whether it is so small that only its throws should build a frame, as in a getter.
    pub is_small_leaf: bool,
}

/// Where the walk is.
struct Cursor {
    block: Block,
    is_cold: bool,
    in_loop: bool,
    region: u32,
    color: u32,
    epoch: u32,
}

impl Uses {
    const UNUSED: Self = Self {
        count: 0,
        block: Function::ENTRY,
        epoch: 0,
        region: 0,
        color: 0,
        last_user: None,
        last_user_in_loop: None,
        is_pinned: false,
        crosses_effect: false,
        survives_call: false,
        survives_call_when_warm: false,
        reloads: 0,
        reload_region: 0,
    };

    fn define(&mut self, at: &Cursor) {
        (self.block, self.epoch, self.region, self.color) =
            (at.block, at.epoch, at.region, at.color);
    }

    fn add(&mut self, user: Value, can_fold: bool, at: &Cursor, loops: &Loops) {
        self.count += 1;
        self.last_user = Some(user);
        if loops.innermost(self.block).is_none_or(|lp| loops.contains(lp, at.block)) {
            self.last_user_in_loop = Some(user);
        }
        self.is_pinned |= !can_fold || self.region != at.region;
        self.crosses_effect |= self.color != at.color;
        self.survives_call |= at.epoch > self.epoch;
        self.survives_call_when_warm |= at.epoch > self.epoch && !at.is_cold;
    }

    /// Notes that the use just added needs a register.
    fn add_reload(&mut self, at: &Cursor) {
        if at.epoch > self.epoch && !at.is_cold && self.reload_region != at.region {
            self.reloads += if at.in_loop { Frequency::HOT.runs() } else { 1 };
            self.reload_region = at.region;
        }
    }
}

impl UseAnalysis {
    pub fn compute<P: Processor>(&mut self, func: &Function, flow: &Flow) {
        refill(&mut self.values, func.insts.len(), Uses::UNUSED);
        refill(&mut self.exit_epochs, func.blocks.len(), 0);
        self.makes_calls = false;
        let loops = &flow.loops;
        let (mut checks, mut insts) = (0, 0);
        let mut at = Cursor {
            block: Function::ENTRY,
            is_cold: false,
            in_loop: false,
            region: 0,
            color: 0,
            epoch: 0,
        };
        for &block in &loops.order {
            let epoch = self.entry_epoch(func, flow, block);
            let (is_cold, in_loop) = (func[block].cold, loops.innermost(block).is_some());
            at = Cursor { block, is_cold, in_loop, region: at.region + 1, epoch, ..at };
            for param in &func[block].params {
                self.values[param.index()].define(&at);
            }
            for &inst in &func[block].insts {
                // A bounds check that reads the length from memory uses the array in its place.
                let measured =
                    measured_array::<P>(func, inst).map(|array| [func.args(inst)[0], array]);
                let (op, can_fold) = (func[inst].op, !is_alias(func, inst));
                for arg in measured.as_ref().map_or(func.args(inst), |args| args) {
                    self.values[arg.index()].add(inst, can_fold, &at, loops);
                    if !matches!(op, Op::Call(_) | Op::KeepAlive | Op::Return) {
                        self.values[arg.index()].add_reload(&at);
                    }
                }
                let is_check = matches!(op, Op::Check(_));
                let calls = matches!(op, Op::Call(_) | Op::Poll | Op::Catch);
                self.makes_calls |= calls;
                checks += u32::from(is_check);
                at.region += u32::from(calls);
                // A check that fails leaves the block, so a load can be sunk past one.
                at.color += u32::from(!op.is_removable() && !is_check);
                at.epoch += u32::from(op.is_call());
                self.values[inst.index()].define(&at);
            }
            for arg in func[block].edges.iter().flat_map(|edge| func.list(edge.args)) {
                self.values[arg.index()].add(func.terminator(block), false, &at, loops);
            }
            insts += func[block].insts.len();
            self.exit_epochs[block.index()] = at.epoch;
        }
        let ends_in_try = |&block: &Block| matches!(func[func.terminator(block)].op, Op::Try);
        self.is_small_leaf = !self.makes_calls
            && (1..=SMALL_LEAF_CHECKS).contains(&checks)
            && insts <= SMALL_LEAF_INSTS
            && !flow.cfg.has_cycle
            && !flow.cfg.order.iter().any(ends_in_try);
    }

    fn entry_epoch(&self, func: &Function, flow: &Flow, block: Block) -> u32 {
        // A call in a cold block does not count once control is back on the usual path, since the
        // allocator saves registers around it there.
        let counts = |pred: Block| func[block].cold || !func[pred].cold;
        let preds = flow.cfg.preds(block).iter().filter(|&&(pred, _)| counts(pred));
        let epoch = preds.map(|(pred, _)| self.exit_epochs[pred.index()]).max().unwrap_or(0);
        // Back edges have not been seen yet. A loop that calls does so before its second trip.
        let loops = &flow.loops;
        epoch + u32::from(loops.headed_by(block).is_some_and(|lp| loops.makes_calls(func, lp)))
    }
}

impl Index<Value> for UseAnalysis {
    type Output = Uses;

    fn index(&self, value: Value) -> &Uses {
        &self.values[value.index()]
    }
}
