//! Makes room for code before loops.

use smallvec::SmallVec;

use crate::analysis::Flow;
use crate::{Builder, Function, Site, Value};

/// Gives each loop a block of its own through which it is entered.
pub(crate) fn make_preheaders(func: &mut Function, flow: &mut Flow) {
    let blocks = func.blocks.len();
    for (lp, data) in &flow.loops.data {
        if func.is_handler(data.header) || flow.loops.preheader(func, &flow.cfg, lp).is_some() {
            continue;
        }
        let site = Site { pc: func[func[data.header].insts[0]].site.pc, ..Site::default() };
        let mut b = Builder { block: func.add_block(), func, site };
        let preheader = b.block;
        b[preheader].cold = b[data.header].cold;
        let entries =
            flow.cfg.preds(data.header).iter().filter(|&&(pred, _)| !flow.loops.contains(lp, pred));
        let mut args = SmallVec::<[Value; 8]>::new();
        for position in 0..b[data.header].params.len() {
            let only = {
                let incoming = flow.cfg.incoming(&b, data.header, position);
                let mut values = incoming
                    .filter(|&(pred, _)| !flow.loops.contains(lp, pred))
                    .map(|(_, arg)| arg);
                values.next().filter(|&first| values.all(|value| value == first))
            };
            let ty = b[b[data.header].params[position]].ty;
            args.push(only.unwrap_or_else(|| b.add_param(preheader, ty)));
        }
        for &(pred, edge) in entries {
            let passed = b.list(b[pred].edges[edge as usize].args).iter().zip(&args);
            let differing: SmallVec<[Value; 8]> =
                passed.filter(|(old, new)| old != new).map(|(&old, _)| old).collect();
            b.func[pred].edges[edge as usize] = b.edge(preheader, &differing);
        }
        b.jump(data.header, &args);
    }
    if func.blocks.len() != blocks {
        flow.compute(func);
    }
}
