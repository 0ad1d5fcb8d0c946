//! Simplifies the control flow graph, and brings the [`Flow`] up to date. Whoever changes edges
//! ends with this.
//!
//! Parameters that receive only one value go first, since that is what lets edges skip blocks that
//! only pass control on. A block that one jump reaches then joins the block of that jump. Last,
//! coldness spreads from throws and handlers to the blocks that belong to them.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Flow};
use crate::fold::{Relation, relation};
use crate::{Block, Edge, Function, Op, Value};

/// Bounds the searches below, which only ever improve the code.
const ROUNDS: usize = 8;

pub(crate) fn simplify_cfg(func: &mut Function, flow: &mut Flow) {
    let cfg = &mut flow.cfg;
    cfg.find_edges(func);
    if func.blocks.len() > 1 {
        remove_trivial_params(func, cfg);
        if thread_jumps(func, cfg) {
            cfg.find_edges(func);
            remove_trivial_params(func, cfg);
        }
        if join_blocks(func, cfg) {
            cfg.find_edges(func);
        }
        for (_, data) in func.blocks.iter_mut().filter(|&(block, _)| !cfg.reaches(block)) {
            data.clear();
        }
        spread_cold(func, cfg);
    }
    cfg.find_dominance();
    flow.loops.compute(func, cfg);
}

/// Removes the parameters of `block` that fail `keep`, and their arguments.
pub(crate) fn retain_params(
    func: &mut Function,
    cfg: &Cfg,
    block: Block,
    keep: impl Fn(&Function, Value) -> bool,
) {
    if func[block].params.iter().all(|&param| keep(func, param)) {
        return;
    }
    let mut params = std::mem::take(&mut func[block].params);
    let is_kept: SmallVec<bool, 32> = params.iter().map(|&param| keep(func, param)).collect();
    let pack = |values: &mut [Value]| {
        let mut kept = 0;
        for (position, &is_kept) in is_kept.iter().enumerate() {
            values[kept] = values[position];
            kept += usize::from(is_kept);
        }
        kept
    };
    for &(pred, edge) in cfg.preds(block) {
        if let Some(list) = func[pred].edges.get(edge as usize).map(|edge| edge.args) {
            func[pred].edges[edge as usize].args = list.truncated(pack(func.list_mut(list)));
        }
    }
    let kept = pack(&mut params);
    params.truncate(kept);
    func[block].params = params;
}

/// The one value that a parameter receives. A refinement is no other value than what it refines,
/// as long as that arrives too: the parameter cannot be relied on for a narrower type then.
fn only_argument(func: &Function, cfg: &Cfg, block: Block, position: usize) -> Option<Value> {
    let param = func[block].params[position];
    let mut only = None;
    for (_, arg) in cfg.incoming(func, block, position) {
        let arg = func.resolve(arg);
        match only {
            _ if func.unrefined(arg) == param => {}
            None => only = Some(arg),
            Some(other) if other == arg || other == func.unrefined(arg) => {}
            Some(other) if func.unrefined(other) == arg => only = Some(arg),
            Some(_) => return None,
        }
    }
    only
}

/// Replaces each parameter that only ever receives one other value.
fn remove_trivial_params(func: &mut Function, cfg: &Cfg) {
    let mut any = false;
    for _ in 0..if cfg.has_cycle { ROUNDS } else { 1 } {
        let mut changed = false;
        for &block in &cfg.order {
            let mut is_reduced = false;
            for position in 0..func[block].params.len() {
                if let Some(only) = only_argument(func, cfg, block, position) {
                    func.replace(func[block].params[position], only);
                    is_reduced = true;
                }
            }
            if is_reduced {
                retain_params(func, cfg, block, |func, param| !func.is_replaced(param));
                changed = true;
            }
        }
        any |= changed;
        if !changed {
            break;
        }
    }
    if any {
        func.resolve_all();
    }
}

/// Sends edges past blocks that only pass control on.
fn thread_jumps(func: &mut Function, cfg: &Cfg) -> bool {
    let passes_on = |func: &Function, block: Block| match func[block].insts[..] {
        [only] => matches!(func[only].op, Op::Jump | Op::Branch(_)),
        _ => false,
    };
    // A branch can only be decided by what an edge passes to it.
    let may_skip = |block: Block| func[block].edges.len() == 1 || !func[block].params.is_empty();
    if !cfg.order[1..].iter().any(|&block| may_skip(block) && passes_on(func, block)) {
        return false;
    }
    let (mut changed, mut owners) = (false, None);
    for &block in &cfg.order {
        for index in 0..func[block].edges.len() {
            for _ in 0..ROUNDS {
                let edge = func[block].edges[index];
                let may_follow = edge.block != block && passes_on(func, edge.block);
                let Some(next) = may_follow.then(|| follow(func, cfg, edge)).flatten() else {
                    break;
                };
                // Skipping a block leaves its parameters undefined, so nothing else may use them.
                let is_private = |param: &Value| {
                    owners.get_or_insert_with(|| find_owners(func, cfg))[param.index()].is_some()
                };
                if !func[edge.block].params.iter().all(is_private) {
                    break;
                }
                func[block].edges[index] = next;
                changed = true;
            }
        }
    }
    changed
}

/// For each parameter that no other block uses, its own.
fn find_owners(func: &Function, cfg: &Cfg) -> Vec<Option<Block>> {
    let mut owners = vec![None; func.insts.len()];
    for &block in &cfg.order {
        func[block].params.iter().for_each(|param| owners[param.index()] = Some(block));
        func.for_each_use(block, |used| {
            owners[used.index()].take_if(|owner| *owner != block);
        });
    }
    owners
}

/// Where `edge` goes on to, from a block that has only its terminator.
fn follow(func: &mut Function, cfg: &Cfg, edge: Edge) -> Option<Edge> {
    let through = &func[edge.block];
    // Skipping a loop's header would give the loop a second entry.
    if cfg.is_cycle_entry(edge.block) {
        return None;
    }
    let substitute = |value: Value| match through.params.iter().position(|&param| param == value) {
        Some(position) => func.list(edge.args)[position],
        None => value,
    };
    let next = match func[through.insts[0]].op {
        Op::Branch(cond) => {
            match relation(func, cond, func.operands(through.insts[0]).map(substitute)) {
                Relation::Known(holds) => through.edges[usize::from(!holds)],
                Relation::Test(..) => return None,
            }
        }
        _ => through.edges[0],
    };
    let args: SmallVec<Value, 8> =
        func.list(next.args).iter().map(|&arg| substitute(arg)).collect();
    Some(func.edge(next.block, &args))
}

/// Appends each block that only one jump reaches to the block of that jump.
fn join_blocks(func: &mut Function, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in &cfg.order {
        while let [Edge { block: next, .. }] = func[block].edges[..]
            && matches!(func[func.terminator(block)].op, Op::Jump)
            && cfg.preds(next).len() == 1
            && func[next].params.is_empty()
        {
            let [data, next] =
                func.blocks.get_disjoint_mut([block, next]).expect("a jump from elsewhere");
            data.insts.pop();
            data.insts.append(&mut next.insts);
            data.edges.clear();
            data.edges.append(&mut next.edges);
            changed = true;
        }
    }
    changed
}

/// Marks as cold the handlers, what can only end in a throw, and what only cold blocks lead to.
fn spread_cold(func: &mut Function, cfg: &Cfg) {
    for &block in cfg.order[1..].iter().rev() {
        let data = &func[block];
        let doomed = matches!(func[func.terminator(block)].op, Op::Unreachable)
            || !data.edges.is_empty() && data.edges.iter().all(|edge| func[edge.block].cold);
        func[block].cold |= doomed || func.is_handler(block);
    }
    for &block in &cfg.order[1..] {
        let mut forward = cfg.preds(block).iter().filter(|&&(pred, _)| !cfg.retreats(pred, block));
        func[block].cold |= forward.all(|&(pred, _)| func[pred].cold);
    }
}
