//! Puts a poll in every cycle that could hold up a collection.
//!
//! An innermost loop without calls can do better than a poll on each trip. With few trips it needs
//! none. A small counted loop is *strip-mined*: it runs up to the end of a strip of counter values,
//! and an outer loop polls between strips.
//!
//! ```text
//! while (i < n) body;     becomes     for (;;) {
//!                                         end = min(n, (i + 1) | 255);
//!                                         while (i < end) body;
//!                                         if (i >= n) break;
//!                                         poll;
//!                                     }
//! ```

use smallvec::SmallVec;

use crate::analysis::{ExitTest, FEW_TRIPS, Flow, Induction, Loop};
use crate::pipeline::Context;
use crate::transform::{make_preheaders, simplify_cfg};
use crate::{Block, Builder, Cond, Function, Op, Pass, Site, Type, Value};

/// The counter values of one strip agree in all but these bits.
const STRIP_MASK: i64 = FEW_TRIPS as i64 - 1;
/// In a loop of more instructions than this, a poll's two hardly count.
const SMALL_LOOP: usize = 24;

pub(crate) fn insert_polls(func: &mut Function, cx: &mut Context<'_>) {
    let flow = &mut *cx.flow;
    // A shared body leaves by itself when it is asked to suspend.
    if !flow.cfg.has_cycle || func.header.thunk.is_some() {
        return;
    }
    make_preheaders(func, flow);
    let (mut exempt, mut strips) = (Vec::new(), Vec::new());
    for (lp, data) in &flow.loops.data {
        if !cx.passes.has(Pass::Polls) || data.height > 0 || flow.loops.makes_calls(func, lp) {
            continue;
        }
        let is_short = |it: Induction| it.trips(func).is_some_and(|trips| trips <= FEW_TRIPS);
        if Induction::all(func, flow, lp).any(is_short) {
            exempt.push(data.header);
        } else if let Some(strip) = StripMining::plan(func, flow, lp) {
            exempt.push(data.header);
            strips.push(strip);
        }
    }
    exempt.sort_unstable();
    for &block in &flow.cfg.order {
        poll_retreating_edges(func, flow, block, exempt.binary_search(&block).is_ok());
    }
    if !strips.is_empty() {
        strips.into_iter().for_each(|strip| strip.apply(func));
        simplify_cfg(func, flow);
    }
}

/// Polls on the edges that go back to `target`. Every cycle has such an edge.
fn poll_retreating_edges(func: &mut Function, flow: &Flow, target: Block, is_exempt: bool) {
    let sources = flow.cfg.preds(target).iter().map(|&(pred, _)| pred);
    let sources: SmallVec<Block, 4> =
        sources.filter(|&pred| flow.cfg.retreats(pred, target)).collect();
    // A loop's exemption does not cover cycles that enter it sideways. Entering a handler polls.
    let is_covered = is_exempt && sources.iter().all(|&pred| flow.cfg.dominates(target, pred));
    if sources.is_empty() || is_covered || func.is_handler(target) {
        return;
    }
    let poll_for = |func: &mut Function, block| {
        let site = Site { pc: func[func.terminator(block)].site.pc, ..Site::default() };
        func.create(Op::Poll, Type::Void, &[], site)
    };
    match sources[..] {
        [latch] if func[func.terminator(latch)].op != Op::Try => {
            let poll = poll_for(func, latch);
            func.insert_last(latch, poll);
        }
        _ => {
            let poll = poll_for(func, target);
            func[target].insts.insert(0, poll);
        }
    }
}

/// A loop whose counter is tested against a fixed limit, where a trip begins or where it ends.
struct StripMining {
    preheader: Block,
    header: Block,
    /// The counter's position among the header's parameters.
    position: usize,
    test: ExitTest,
    /// The position of the test's edge that leaves the loop.
    exit: usize,
}

impl StripMining {
    fn plan(func: &Function, flow: &Flow, lp: Loop) -> Option<Self> {
        let (blocks, header) = (flow.loops.blocks(lp), flow.loops.data[lp].header);
        if !flow.frequency(func, header).is_hot()
            || func.usual_insts(blocks).nth(SMALL_LOOP).is_some()
        {
            return None;
        }
        let preheader = flow.loops.preheader(func, &flow.cfg, lp)?;
        Induction::all(func, flow, lp).find_map(|counter| {
            let test = counter.test?;
            let data = &func[test.block];
            let exit = usize::from(flow.loops.contains(lp, data.edges[0].block));
            let defines_limit = |&block: &Block| {
                func[block].params.contains(&test.limit) || func[block].insts.contains(&test.limit)
            };
            // A test in the header is reached again by entering the loop anew, which is harmless
            // only if nothing has happened before it.
            let before_test = &data.insts[..data.insts.len() - 1];
            let is_first = test.block == header
                && before_test.iter().all(|&inst| func[inst].op.is_removable());
            let is_last = data.edges[1 - exit].block == header;
            let position = func[header].params.iter().position(|&it| it == counter.counter)?;
            ((is_first || is_last) && !blocks.iter().any(defines_limit)).then_some(Self {
                preheader,
                header,
                position,
                test,
                exit,
            })
        })
    }

    fn apply(self, func: &mut Function) {
        let Self { preheader, header, test, .. } = self;
        let branch = func.terminator(test.block);
        let site = Site { pc: func[branch].site.pc, ..Site::default() };
        let b = &mut Builder { block: func.add_block(), func, site };

        // The outer loop's header takes the inner one's parameters, and finds the strip's end.
        let outer = b.block;
        let params = b[header].params.clone();
        let passed: SmallVec<Value, 8> =
            params.iter().map(|&param| b.func.add_param(outer, b.func[param].ty)).collect();
        let end = self.strip_end(b, passed[self.position]);
        b.jump(header, &passed);
        b[preheader].edges[0].block = outer;

        // Leaving the strip leads to the original test.
        let (retest, between) = (b.add_block(), b.cold_block());
        let mut edges = [0, 1].map(|at| b[test.block].edges[at]);
        let stay = std::mem::replace(&mut edges[1 - self.exit], between.into());
        let operands: [Value; 2] = b.operands(branch);
        b.block = retest;
        let op = b[branch].op;
        b.end(op, &operands, &edges);
        b[test.block].edges[self.exit] = retest.into();
        b.redefine(branch, op, &operands.map(|it| if it == test.limit { end } else { it }));

        b.block = between;
        b.effect(Op::Poll, &[]);
        let next = if stay.block == header { b.list(stay.args).to_vec() } else { params };
        b.jump(outer, &next);
    }

    /// The limit for the strip that starts with this value of the counter.
    fn strip_end(&self, b: &mut Builder<'_>, counter: Value) -> Value {
        let ExitTest { cond, offset, limit, .. } = self.test;
        // A strict test needs the strip to end beyond the tested value. If that wraps, the loop's
        // own test fails too.
        let beyond = i64::from(cond == Cond::Lt) - i64::from(cond == Cond::Gt);
        let first = b.immediate(Op::Add, counter, i64::from(offset) + beyond);
        let (nearer, boundary) = match cond {
            Cond::Lt | Cond::Le => (Cond::Lt, b.immediate(Op::Or, first, STRIP_MASK)),
            _ => (Cond::Gt, b.immediate(Op::And, first, !STRIP_MASK)),
        };
        b.select(nearer, [limit, boundary], limit, boundary)
    }
}
