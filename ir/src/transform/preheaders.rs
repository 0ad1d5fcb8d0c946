//! Makes room for code before loops and other merges.

use smallvec::SmallVec;

use crate::analysis::Flow;
use crate::{Block, Builder, Function, Site, Value};

/// Gives each loop a block of its own through which it is entered.
pub(crate) fn make_preheaders(func: &mut Function, flow: &mut Flow) {
    let blocks = func.blocks.len();
    for (lp, data) in &flow.loops.data {
        if func.is_handler(data.header) || flow.loops.preheader(func, &flow.cfg, lp).is_some() {
            continue;
        }
        let preds = flow.cfg.preds(data.header).iter().copied();
        let entries: SmallVec<_, 4> =
            preds.filter(|&(pred, _)| !flow.loops.contains(lp, pred)).collect();
        funnel(func, &entries, data.header);
    }
    if func.blocks.len() != blocks {
        flow.compute(func);
    }
}

/// Leads some of the edges into `target` through one new block, which is as cold as that. What they
/// all pass alike, the new block passes in their place.
pub(crate) fn funnel(func: &mut Function, edges: &[(Block, u32)], target: Block) {
    let passed = |func: &Function, (source, index): (Block, u32)| {
        SmallVec::<Value, 8>::from(func.list(func[source].edges[index as usize].args))
    };
    let lists: SmallVec<_, 2> = edges.iter().map(|&edge| passed(func, edge)).collect();
    let site = Site { pc: func[func[target].insts[0]].site.pc, ..Site::default() };
    let mut b = Builder { block: func.add_block(), func, site };
    let middle = b.block;
    b[middle].cold = b[target].cold;
    let mut args = SmallVec::<Value, 8>::new();
    for position in 0..b[target].params.len() {
        let mut values = lists.iter().map(|list| list[position]);
        let only = values.next().filter(|&first| values.all(|value| value == first));
        let ty = b[b[target].params[position]].ty;
        args.push(only.unwrap_or_else(|| b.add_param(middle, ty)));
    }
    for (&(source, index), list) in edges.iter().zip(&lists) {
        let differing: SmallVec<Value, 8> =
            list.iter().zip(&args).filter(|(old, new)| old != new).map(|(&old, _)| old).collect();
        b.func[source].edges[index as usize] = b.edge(middle, &differing);
    }
    b.jump(target, &args);
}
