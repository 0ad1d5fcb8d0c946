//! Writes out short loops whose trip count is known, so that the counter becomes constants.
//!
//! Each trip is peeled off in turn: its instructions are copied to the end of the preheader, which
//! then enters the loop with the values of the next trip. After the last, the header only leaves.

use crate::analysis::{Flow, Frequency, Induction, Loop};
use crate::pipeline::Context;
use crate::transform::{Cloner, Source, make_preheaders, simplify_cfg};
use crate::{Block, Function, Op, Pass};

const MAX_TRIPS: u32 = 8;
/// How many instructions a loop may become where it is entered often, and elsewhere.
const HOT_BUDGET: usize = 96;
const COLD_BUDGET: usize = 16;

pub(crate) fn unroll(func: &mut Function, cx: &mut Context<'_>) {
    let flow = &mut *cx.flow;
    let has_work = flow.loops.data.keys().any(|lp| trips(func, flow, lp).is_some());
    if !has_work || !cx.passes.has(Pass::Unroll) {
        return;
    }
    make_preheaders(func, flow);
    for lp in flow.loops.data.keys() {
        let Some(trips) = trips(func, flow, lp) else { continue };
        let Some(preheader) = flow.loops.preheader(func, &flow.cfg, lp) else { continue };
        let &[header, body] = flow.loops.blocks(lp) else { continue };
        cx.scratch.cloner.start(func);
        for _ in 0..trips {
            peel(func, &mut cx.scratch.cloner, preheader, [header, body]);
        }
        let exit = func[header].edges.iter().position(|edge| edge.block != body);
        func.keep_edge(header, exit.expect("the header leaves the loop"));
    }
    simplify_cfg(func, flow);
}

/// The header and the body of a loop that is a test and one block, is not cold, and makes no call.
pub(super) fn plain_blocks(func: &Function, flow: &Flow, lp: Loop) -> Option<[Block; 2]> {
    let &[header, body] = flow.loops.blocks(lp) else { return None };
    let ends = [header, body].map(|block| func[func.terminator(block)].op);
    let is_plain = matches!(ends, [Op::Branch(_), Op::Jump]) && func[body].params.is_empty();
    (is_plain && !func[header].cold && !flow.loops.makes_calls(func, lp)).then_some([header, body])
}

/// The exact trip count of a plain loop, if it is worth writing out.
fn trips(func: &Function, flow: &Flow, lp: Loop) -> Option<u32> {
    let [header, body] = plain_blocks(func, flow, lp)?;
    let trips = Induction::all(func, flow, lp).find_map(|counter| counter.trips(func))?;
    let is_nested = flow.frequency(func, header) >= Frequency::NESTED_LOOP;
    let is_hot = is_nested || flow.frequency(func, Function::ENTRY).is_hot();
    // The two terminators and the counter's step all go.
    let size = func[header].insts.len() + func[body].insts.len() - 3;
    let budget = if is_hot { HOT_BUDGET } else { COLD_BUDGET };
    (trips <= MAX_TRIPS && trips as usize * size <= budget).then_some(trips)
}

/// Does the loop's first trip at the end of its preheader.
pub(super) fn peel(
    func: &mut Function,
    cloner: &mut Cloner,
    preheader: Block,
    [header, body]: [Block; 2],
) {
    let incoming = func.list(func[preheader].edges[0].args);
    for (&param, &arg) in func[header].params.iter().zip(incoming) {
        cloner.map_value(param, arg);
    }
    for block in [header, body] {
        for position in 0..func[block].insts.len() - 1 {
            let copy = cloner.clone_inst(func, Source::Same, func[block].insts[position]);
            func.insert_last(preheader, copy);
        }
    }
    let next = cloner.values(func, Source::Same, func.list(func[body].edges[0].args).into());
    func[preheader].edges[0] = func.edge(header, &next);
}
