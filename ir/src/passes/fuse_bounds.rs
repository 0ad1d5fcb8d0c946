//! Lets one comparison both continue a loop and check an index.
//!
//! After `i < a.length`, the check of `a[i]` only catches a negative `i`. An unsigned comparison
//! tests for both at once. Whatever fails it is told apart once, on the way out.
//!
//! ```text
//! if (i < n) {                          if (i < n) {            // unsigned
//!     check i, n;          becomes          use a[i];
//!     use a[i];                         } else if (i < n) {     // signed
//! }                                         check i, n;         // throws
//!                                       }
//! ```
//!
//! It comes after the passes that recognise a loop's counter by its signed test.

use crate::analysis::{Flow, is_length};
use crate::pipeline::Context;
use crate::transform::simplify_cfg;
use crate::{Block, Builder, Cond, Function, Op, Pass, Region, Trap, Value, Width};

pub(crate) fn fuse_bounds(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.flow.cfg.has_cycle || !cx.passes.has(Pass::FuseBounds) {
        return;
    }
    let blocks = cx.flow.cfg.order.iter();
    let found: Vec<_> = blocks.filter_map(|&block| Fusion::find(func, cx.flow, block)).collect();
    found.iter().for_each(|fusion| fusion.apply(func));
    if !found.is_empty() {
        simplify_cfg(func, cx.flow);
    }
}

/// A check, at the top of a block that only a signed test of its operands leads to.
struct Fusion {
    /// The check. An inlined body's is a branch to its fallback.
    check: Value,
    block: Block,
    /// The block that ends in the test, and the position of its other edge.
    test: Block,
    exit: usize,
}

impl Fusion {
    fn find(func: &Function, flow: &Flow, block: Block) -> Option<Self> {
        let lp = flow.loops.innermost(block).filter(|_| !func[block].cold)?;
        let &[(test, edge)] = flow.cfg.preds(block) else { return None };
        let (index, length) = match flow.cfg.entry_condition(func, block)? {
            (Cond::Lt, [index, length]) | (Cond::Gt, [length, index]) => (index, length),
            _ => return None,
        };
        // Nothing that could be seen comes between.
        let check = *func[block].insts.iter().find(|&&inst| !func[inst].op.is_removable())?;
        let exit = 1 - edge as usize;
        let suits = match func[check].op {
            // The other edge gets longer, so it must be the rarer.
            Op::Check(Trap::Bounds | Trap::Element) => {
                func[check].site.handlers.is_none()
                    && !flow.loops.contains(lp, func[test].edges[exit].block)
                    && !flow.loops.makes_calls(func, lp)
            }
            Op::Branch(Cond::Uge) => {
                let fallback = func[block].edges[0];
                func[block].insts.len() == 1
                    && func[block].params.is_empty()
                    && func[fallback.block].cold
            }
            _ => false,
        };
        let is_count = is_length(func, length)
            || matches!(func[length].op, Op::Load(Region::Fixed, Width::W32, _));
        (suits && is_count && func.args(check).starts_with(&[index, length])).then_some(Self {
            check,
            block,
            test,
            exit,
        })
    }

    fn apply(&self, func: &mut Function) {
        let (operands, branch) = (func.operands::<2>(self.check), func.terminator(self.test));
        let (exit, site) = (func[self.test].edges[self.exit], func[branch].site);
        let b = &mut Builder { block: func.add_block(), func, site };
        let retest = b.block;
        let failed = if b[self.check].op.is_terminator() {
            let fallback = b[self.block].edges[0];
            b.keep_edge(self.block, 1);
            fallback
        } else {
            b[self.block].insts.retain(|&inst| inst != self.check);
            b.block = b.cold_block();
            b.append(self.check);
            b.end(Op::Unreachable, &[], &[]);
            std::mem::replace(&mut b.block, retest).into()
        };
        b.end(Op::Branch(Cond::Lt), &operands, &[failed, exit]);
        b[self.test].edges[self.exit] = retest.into();
        b.redefine(branch, Op::Branch([Cond::Uge, Cond::Ult][self.exit]), &operands);
    }
}
