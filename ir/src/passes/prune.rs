//! Tidies the control flow: drops unreachable blocks and needless parameters, threads jumps, and
//! joins blocks.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Flow};
use crate::fold::{Relation, relation};
use crate::{Block, BlockData, Edge, Function, Op, Value};

/// Bounds the searches below, which only ever improve the code.
const ROUNDS: usize = 8;

pub(crate) fn prune(func: &mut Function, flow: &mut Flow) {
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
            *data = BlockData::default();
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
    keep: impl Fn(Value) -> bool,
) {
    if func[block].params.iter().all(|&param| keep(param)) {
        return;
    }
    let mut params = std::mem::take(&mut func[block].params);
    for &(pred, edge) in cfg.preds(block) {
        let Some(list) = func[pred].edges.get(edge as usize).map(|edge| edge.args) else {
            continue;
        };
        let args = func.list_mut(list);
        let mut kept = 0;
        for (position, _) in params.iter().enumerate().filter(|&(_, &param)| keep(param)) {
            args[kept] = args[position];
            kept += 1;
        }
        func[pred].edges[edge as usize].args = list.truncated(kept);
    }
    params.retain(|param| keep(*param));
    func[block].params = params;
}

/// Replaces each parameter that only ever receives one other value.
fn remove_trivial_params(func: &mut Function, cfg: &Cfg) {
    let mut trivial = SmallVec::<[Value; 16]>::new();
    let mut any = false;
    for _ in 0..if cfg.has_cycle { ROUNDS } else { 1 } {
        let mut changed = false;
        for &block in &cfg.order {
            trivial.clear();
            for position in 0..func[block].params.len() {
                let param = func[block].params[position];
                let incoming = cfg.preds(block).iter().map(|&(pred, edge)| {
                    func.resolve(func.list(func[pred].edges[edge as usize].args)[position])
                });
                let mut others = incoming.filter(|&arg| arg != param);
                if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                    func.replace(param, only);
                    trivial.push(param);
                }
            }
            if !trivial.is_empty() {
                trivial.sort_unstable();
                retain_params(func, cfg, block, |param| trivial.binary_search(&param).is_err());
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
    let passes_on = |func: &Function, block: Block| matches!(func[block].insts[..], [only] if matches!(func[only].op, Op::Jump | Op::Branch(_)));
    // A branch can only be decided by what an edge passes to it.
    let may_skip = |block: Block| func[block].edges.len() == 1 || !func[block].params.is_empty();
    // Skipping a block leaves its parameters undefined, so nothing else may use them.
    let mut owners = Vec::new();
    let mut candidates = cfg.order[1..]
        .iter()
        .filter(|&&block| passes_on(func, block) && may_skip(block))
        .peekable();
    if candidates.peek().is_none() {
        return false;
    }
    for &block in candidates {
        for param in &func[block].params {
            owners.resize(func.insts.len(), None);
            owners[param.index()] = Some(block);
        }
    }
    if !owners.is_empty() {
        for &block in &cfg.order {
            func.for_each_use(block, |used| {
                owners[used.index()].take_if(|owner| *owner != block);
            });
        }
    }
    let mut changed = false;
    for &block in &cfg.order {
        for index in 0..func[block].edges.len() {
            for _ in 0..ROUNDS {
                let edge = func[block].edges[index];
                let skippable = edge.block != block
                    && passes_on(func, edge.block)
                    && func[edge.block].params.iter().all(|param| {
                        owners.get(param.index()).is_some_and(|&owner| owner == Some(edge.block))
                    });
                let Some(next) = skippable.then(|| follow(func, cfg, edge)).flatten() else {
                    break;
                };
                func[block].edges[index] = next;
                changed = true;
            }
        }
    }
    changed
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
    let args: SmallVec<[Value; 8]> =
        func.list(next.args).iter().map(|&arg| substitute(arg)).collect();
    Some(func.edge(next.block, &args))
}

/// Appends each block that only one jump reaches to the block of that jump.
fn join_blocks(func: &mut Function, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &block in &cfg.order {
        while let [Edge { block: next, .. }] = func[block].edges[..]
            && func[func.terminator(block)].op == Op::Jump
            && cfg.preds(next).len() == 1
            && func[next].params.is_empty()
        {
            let next = std::mem::take(&mut func[next]);
            let data = &mut func[block];
            data.insts.pop();
            data.insts.extend_from_slice(&next.insts);
            data.edges = next.edges;
            changed = true;
        }
    }
    changed
}

/// Marks as cold the handlers, what can only end in a throw, and what only cold blocks lead to.
fn spread_cold(func: &mut Function, cfg: &Cfg) {
    for &block in cfg.order[1..].iter().rev() {
        let data = &func[block];
        let doomed = func[func.terminator(block)].op == Op::Unreachable
            || !data.edges.is_empty() && data.edges.iter().all(|edge| func[edge.block].cold);
        func[block].cold |= doomed || func[func[block].insts[0]].op == Op::Catch;
    }
    for &block in &cfg.order[1..] {
        let mut forward = cfg.preds(block).iter().filter(|&&(pred, _)| !cfg.retreats(pred, block));
        func[block].cold |= forward.all(|&(pred, _)| func[pred].cold);
    }
}
