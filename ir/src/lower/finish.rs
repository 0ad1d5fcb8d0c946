//! The steps between expansion and a backend.

use super::returns::copy_returns;
use super::{faults, handlers, narrow, neighbours, sink, stepping, wide};
use crate::analysis::{Cfg, Flow};
use crate::passes::{Dce, hoist_lowered, number_values, remove_dead_code};
use crate::pipeline::Context;
use crate::transform::simplify_cfg;
use crate::{Function, Op, Pass};

pub(crate) fn split_wide(func: &mut Function, cx: &mut Context<'_>) {
    cx.needs_clean_up |= wide::split_wide(func, cx.flow);
}

/// Folds and hoists what lowering has made.
pub(crate) fn clean_up(func: &mut Function, cx: &mut Context<'_>) {
    if cx.needs_clean_up {
        number_values(func, cx);
        hoist_lowered(func, cx);
    }
    if cx.passes.has(Pass::Fold) {
        narrow::unsign_loads(func, cx.flow);
    }
    remove_dead_code(func, cx);
    if cx.passes.has(Pass::PartialUnroll)
        && cx.flow.cfg.has_cycle
        && neighbours::fold_indices(func, cx.flow)
    {
        remove_dead_code(func, cx);
    }
    if cx.passes.has(Pass::Sink) && cx.flow.cfg.has_cycle {
        sink::sink_arithmetic(func, cx.flow);
    }
    if cx.passes.has(Pass::StepPointers) && cx.machine.steps_pointers {
        stepping::step_pointers(func, cx.flow);
    }
}

/// Gives the edges the form that the register allocator needs. Implicit checks are placed here too,
/// since nothing may move an access once it stands for a check.
pub(crate) fn finish_edges(func: &mut Function, cx: &mut Context<'_>) {
    handlers::isolate_handlers(func, cx.flow, &mut cx.scratch.ssa);
    if cx.machine.handles_faults {
        faults::check_by_faults(func, cx.flow);
    }
    let has_split = split_critical_edges(func, &cx.flow.cfg);
    if copy_returns(func) || has_split {
        cx.flow.compute_order(func);
    }
}

/// The same steps for a thunk, which is written as it should be and has no handlers.
pub(crate) fn finish_thunk(func: &mut Function, flow: &mut Flow) {
    simplify_cfg(func, flow);
    wide::split_wide(func, flow);
    Dce::default().run(func, flow);
    if split_critical_edges(func, &flow.cfg) {
        flow.compute_order(func);
    }
}

/// Gives each edge from a block with several exits to one with parameters or several entries a
/// block of its own, for the register allocator's moves. Returns whether there were any.
fn split_critical_edges(func: &mut Function, cfg: &Cfg) -> bool {
    let blocks = func.blocks.len();
    for &block in &cfg.order {
        // No register crosses an exception edge.
        if func[block].edges.is_empty()
            || matches!(func[func.terminator(block)].op, Op::Jump | Op::Try)
        {
            continue;
        }
        for index in 0..func[block].edges.len() {
            let target = func[block].edges[index].block;
            if cfg.preds(target).len() > 1 || !func[target].params.is_empty() {
                func.split_edge(block, index);
            }
        }
    }
    func.blocks.len() != blocks
}
