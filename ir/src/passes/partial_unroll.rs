//! Partial unrolling: a small hot loop does several trips for each test of its counter.
//!
//! ```text
//! while (i < n) {                        if (n - 3 < n)          // unless that wraps
//!     body(i); i++;       becomes            while (i < n - 3) {
//! }                                              body(i); body(i + 1); body(i + 2); body(i + 3); i += 4;
//!                                            }
//!                                        while (i < n) { body(i); i++; }
//! ```
//!
//! Neighbouring elements then share one address, which does the work of a pointer that steps along
//! the array. It comes after the polls are placed, and takes only loops that have none.

use smallvec::SmallVec;

use super::unroll::{peel, plain_blocks};
use crate::analysis::{ExitTest, Flow, Frequency, Induction, Loop, is_length};
use crate::pipeline::Context;
use crate::transform::{Cloner, simplify_cfg};
use crate::{Block, Builder, Cond, Function, Op, Pass, Site, Value};

/// How many trips become one, and the most instructions that each may have.
const TRIPS: i32 = 4;
const MAX_SIZE: usize = 7;

struct Plan {
    preheader: Block,
    blocks: [Block; 2],
    /// The counter's position among the header's parameters.
    position: usize,
    limit: Value,
}

pub(crate) fn unroll_partially(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.passes.has(Pass::PartialUnroll) {
        return;
    }
    let loops = cx.flow.loops.data.keys();
    let plans: Vec<_> = loops.filter_map(|lp| Plan::new(func, cx.flow, lp)).collect();
    plans.iter().for_each(|plan| plan.apply(func, &mut cx.scratch.cloner));
    if !plans.is_empty() {
        simplify_cfg(func, cx.flow);
    }
}

impl Plan {
    fn new(func: &Function, flow: &Flow, lp: Loop) -> Option<Self> {
        let blocks @ [header, _] = plain_blocks(func, flow, lp)?;
        // The loop that polls between strips is none of the program's.
        let is_strip = |outer: Loop| {
            let preds = flow.cfg.preds(flow.loops.data[outer].header);
            preds.last().is_some_and(|&(latch, _)| func[latch].cold)
        };
        let is_entered_often = flow.frequency(func, Function::ENTRY).is_hot()
            || !flow.loops.around(header).skip(1).all(is_strip);
        let insts = || blocks.iter().flat_map(|&block| &func[block].insts).copied();
        // The two terminators and the counter's step are not repeated.
        let is_small = insts().count() <= MAX_SIZE + 3;
        let is_plain = |inst: Value| {
            let op = func[inst].op;
            op.is_arithmetic() || op.is_terminator() || matches!(op, Op::Load(..) | Op::Store(..))
        };
        if flow.frequency(func, header) < Frequency::LOOP
            || !is_entered_often
            || !is_small
            || !insts().all(is_plain)
        {
            return None;
        }
        let preheader = flow.loops.preheader(func, &flow.cfg, lp)?;
        Induction::all(func, flow, lp).find_map(|it| {
            let Some(ExitTest { cond: Cond::Lt, offset: 0, limit, .. }) = it.test else {
                return None;
            };
            let params = &func[header].params;
            let is_invariant = !insts().any(|inst| inst == limit) && !params.contains(&limit);
            let position = params.iter().position(|&param| param == it.counter)?;
            (it.step == 1 && is_invariant).then_some(Self { preheader, blocks, position, limit })
        })
    }

    fn apply(&self, func: &mut Function, cloner: &mut Cloner) {
        let Self { preheader, blocks: [header, _], position, limit } = *self;
        let jump = func[preheader].insts.pop().expect("a preheader jumps");
        let entry = func[preheader].edges.remove(0);
        let site = Site { pc: func[jump].site.pc, ..Site::default() };
        let b = &mut Builder { block: preheader, func, site };

        let (test, body, rest) = (b.new_block(), b.new_block(), b.new_block());
        let types = SmallVec::<_, 8>::from_iter(b[header].params.iter().map(|&it| b[it].ty));
        let [params, left] = [test, rest].map(|block| {
            SmallVec::<_, 8>::from_iter(types.iter().map(|&ty| b.add_param(block, ty)))
        });
        let stop = b.immediate(Op::Add, limit, (1 - TRIPS).into());
        let initial = SmallVec::<_, 8>::from(b.list(entry.args));
        if !is_length(b, limit) {
            let wraps = b.edge(rest, &initial);
            b.exit_if(Cond::Gt, [stop, limit], wraps);
        }
        b.jump(test, &initial);

        b.block = test;
        let done = b.edge(rest, &params);
        b.end(Op::Branch(Cond::Lt), &[params[position], stop], &[body.into(), done]);
        b.block = rest;
        b.jump(header, &left);

        b.block = body;
        b.jump(header, &params);
        cloner.start(func);
        (0..TRIPS).for_each(|_| peel(func, cloner, body, self.blocks));
        func[body].edges[0].block = test;
    }
}
