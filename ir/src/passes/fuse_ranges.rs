//! Tests that a value lies in a range by one unsigned comparison.
//!
//! ```text
//! if (c < '0' || c > '9') goto other;     becomes     if (c - '0' > 9) goto other;    // unsigned
//! if (i < 0 || i >= a.length) goto other;             if (i >= a.length) goto other;  // unsigned
//! ```
//!
//! It comes after the passes that learn from signed tests.

use crate::analysis::{Cfg, is_length};
use crate::pipeline::Context;
use crate::transform::simplify_cfg;
use crate::{Block, Builder, Cond, Function, Op, Pass, Type, Value};

pub(crate) fn fuse_ranges(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.passes.has(Pass::FuseRanges) {
        return;
    }
    let mut changed = false;
    for &block in &cx.flow.cfg.order {
        changed |= fuse(func, &cx.flow.cfg, block).is_some();
    }
    if changed {
        simplify_cfg(func, cx.flow);
    }
}

/// The end of a range that a branch tests.
#[derive(Clone, Copy)]
enum Bound {
    AtLeast(i64),
    AtMost(i64),
    BelowLength(Value),
}

/// The value that the branch of `block` tests, and what holds of it on the edge at `position`.
fn bound(func: &Function, block: Block, position: usize) -> Option<(Value, Bound)> {
    let end = func.terminator(block);
    let Op::Branch(cond) = func[end].op else { return None };
    let [value, limit] = func.operands(end);
    let cond = if position == 0 { cond } else { cond.negated(Type::I32) };
    let bound = match (cond, func.as_constant(limit)) {
        _ if func[value].ty != Type::I32 => return None,
        (Cond::Ge, Some(limit)) => Bound::AtLeast(limit),
        (Cond::Gt, Some(limit)) => Bound::AtLeast(limit + 1),
        (Cond::Le, Some(limit)) => Bound::AtMost(limit),
        (Cond::Lt, Some(limit)) => Bound::AtMost(limit - 1),
        (Cond::Lt, None) if is_length(func, limit) => Bound::BelowLength(limit),
        _ => return None,
    };
    Some((value, bound))
}

/// Has the branch of `second` do the work of the one before it too, if they test one range.
fn fuse(func: &mut Function, cfg: &Cfg, second: Block) -> Option<()> {
    let (&[(first, entry)], &[end]) = (cfg.preds(second), &func[second].insts[..]) else {
        return None;
    };
    let (value, one) = bound(func, first, entry as usize)?;
    let outside = func[first].edges[1 - entry as usize];
    let exit = func[second].edges.iter().position(|edge| {
        edge.block == outside.block && func.list(edge.args) == func.list(outside.args)
    })?;
    let (_, other) = bound(func, second, 1usize.checked_sub(exit)?).filter(|it| it.0 == value)?;
    let site = func[end].site;
    let b = &mut Builder { func, block: second, site };
    let (inside, operands) = match (one, other) {
        (Bound::AtLeast(0), Bound::BelowLength(length))
        | (Bound::BelowLength(length), Bound::AtLeast(0)) => (Cond::Ult, [value, length]),
        (Bound::AtLeast(least), Bound::AtMost(most))
        | (Bound::AtMost(most), Bound::AtLeast(least))
            if least <= most =>
        {
            b[second].insts.clear();
            let operands =
                [b.immediate(Op::Sub, value, least), b.constant(Type::I32, most - least)];
            b.append(end);
            (Cond::Ule, operands)
        }
        _ => return None,
    };
    let cond = if exit == 0 { inside.negated(Type::I32) } else { inside };
    b.redefine(end, Op::Branch(cond), &operands);
    b.keep_edge(first, entry as usize);
    Some(())
}
