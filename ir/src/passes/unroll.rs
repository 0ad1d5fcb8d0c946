//! Writes out short loops whose trip count is known, so that the counter becomes constants.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::make_preheaders;
use crate::analysis::{Flow, Induction, Loop};
use crate::{Block, Function, Op, Value};

const MAX_TRIPS: u32 = 8;
/// How many instructions a loop may become: in a hot place, and elsewhere.
const BUDGETS: [usize; 2] = [96, 16];

/// Returns whether any loop was written out, in which case `flow` is out of date.
pub(crate) fn unroll(func: &mut Function, flow: &mut Flow) -> bool {
    if !flow.loops.data.keys().any(|lp| trips(func, flow, lp).is_some()) {
        return false;
    }
    make_preheaders(func, flow);
    let mut changed = false;
    for lp in flow.loops.data.keys() {
        if let (Some(trips), Some(preheader)) =
            (trips(func, flow, lp), flow.loops.preheader(func, &flow.cfg, lp))
        {
            let &[header, body] = flow.loops.blocks(lp) else { continue };
            (0..trips).for_each(|_| peel(func, preheader, [header, body]));
            let exit = func[header].edges.iter().position(|edge| edge.block != body);
            func.keep_edge(header, exit.expect("the header leaves the loop"));
            changed = true;
        }
    }
    changed
}

/// The exact trip count of a loop that is a test and one block, if it is worth writing out.
fn trips(func: &Function, flow: &Flow, lp: Loop) -> Option<u32> {
    let &[header, body] = flow.loops.blocks(lp) else { return None };
    let ends = [header, body].map(|block| func[func.terminator(block)].op);
    let is_plain = matches!(ends, [Op::Branch(_), Op::Jump])
        && func[body].params.is_empty()
        && !func[header].cold;
    (is_plain && !flow.loops.makes_calls(func, lp)).then_some(())?;
    let counters =
        (0..func[header].params.len()).filter_map(|at| Induction::of(func, flow, lp, at));
    let trips = counters.filter_map(|counter| counter.trips(func)).next()?;
    let is_hot = func.header.hot || flow.loops.data[lp].parent.is_some();
    let size = func[header].insts.len() + func[body].insts.len() - 3;
    (trips <= MAX_TRIPS && trips as usize * size <= BUDGETS[usize::from(!is_hot)]).then_some(trips)
}

/// Does the loop's first trip at the end of its preheader.
fn peel(func: &mut Function, preheader: Block, [header, body]: [Block; 2]) {
    let incoming = func.list(func[preheader].edges[0].args).iter().copied();
    let mut copies: FxHashMap<Value, Value> =
        func[header].params.iter().copied().zip(incoming).collect();
    let translate = |copies: &FxHashMap<Value, Value>, values: &[Value]| -> SmallVec<[Value; 8]> {
        values.iter().map(|value| *copies.get(value).unwrap_or(value)).collect()
    };
    for block in [header, body] {
        for position in 0..func[block].insts.len() - 1 {
            let value = func[block].insts[position];
            let (inst, args) = (func[value], translate(&copies, func.args(value)));
            let copy = func.create(inst.op, inst.ty, &args, inst.site);
            func.insert_last(preheader, copy);
            copies.insert(value, copy);
        }
    }
    let next = translate(&copies, func.list(func[body].edges[0].args));
    func[preheader].edges[0] = func.edge(header, &next);
}
