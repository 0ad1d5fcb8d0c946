//! Loop versioning: tests before a loop that none of its checks can fail, and then runs it without.
//!
//! If a test fails, a cold copy of the loop runs instead. It keeps the checks, and so throws on the
//! right trip, with all earlier effects done.
//!
//! ```text
//! for (i = s; i < n; i++)              if (s + k <= n - 1 + k && n - 1 + k < a.length)  // unsigned
//!     sum += a[i + k];                     the loop without checks
//!                                      else
//!                                          the loop as it was
//! ```
//!
//! Once `a[i]` is known to exist, the row of a matrix can leave the loop, and then the checks of
//! `a[i][j]` can go too. So hoisting and further tests take turns, and all lead to the one copy.
//!
//! Only checks that run on every trip count. Any other may be there for a case that the program
//! expects, and the tests would then fail in a loop that never throws.
//!
//! The guard of an inlined call goes the same way, and takes its fallback out of the loop. A guard of
//! the method's own receiver counts on any path, since the class hierarchy has vouched for it.

mod condition;
mod plan;
mod survey;

use self::plan::Plan;
use self::survey::Survey;
use super::hoist;
use crate::analysis::Flow;
use crate::pipeline::Context;
use crate::transform::{merge_versions, simplify_cfg};
use crate::{Function, Pass};

/// The most loops of one function to version. Each costs time by the size of the whole function.
const MAX_LOOPS: usize = 12;
/// How many dimensions of an array can lose their checks.
const ROUNDS: usize = 3;

pub(crate) fn version_loops(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.flow.cfg.has_cycle || !cx.passes.has(Pass::Versioning) {
        return;
    }
    let plans = make_plans(func, cx.flow, |plan| plan.pays(func));
    if plans.is_empty() {
        return;
    }
    let copies: Vec<_> =
        plans.iter().map(|plan| plan.copy_loop(func, &mut cx.scratch.cloner)).collect();
    cx.flow.cfg.find_edges(func);
    for (plan, copy) in plans.iter().zip(&copies) {
        merge_versions(func, &cx.flow.cfg, &mut cx.scratch.ssa, &copy.pairs, &plan.blocks);
    }
    let entry_of = |plan: &Plan| {
        let position = plans.iter().position(|first| first.blocks[0] == plan.blocks[0])?;
        Some(copies[position].entry)
    };
    let mut expects_more = plans.iter().any(Plan::expects_more);
    for _ in 1..ROUNDS {
        if !expects_more {
            break;
        }
        // Simplifying would take the copies' entries away.
        cx.flow.compute(func);
        hoist(func, cx);
        let further = make_plans(func, cx.flow, |plan| entry_of(plan).is_some());
        expects_more = further.iter().any(Plan::expects_more);
        for plan in further {
            let entry = entry_of(&plan).expect("it has a copy");
            plan.test_again(func, &cx.flow.cfg, entry);
        }
    }
    simplify_cfg(func, cx.flow);
    // What waited for a check may now leave the loop.
    hoist(func, cx);
}

/// The `wanted` plans, of those that remove any check or guard.
fn make_plans(func: &Function, flow: &Flow, wanted: impl Fn(&Plan) -> bool) -> Vec<Plan> {
    let homes = func.homes(&flow.cfg.order);
    let plans = flow.loops.data.keys().filter_map(|lp| Survey::new(func, flow, &homes, lp)?.plan());
    plans.filter(|plan| !plan.is_empty() && wanted(plan)).take(MAX_LOOPS).collect()
}
