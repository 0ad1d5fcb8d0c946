//! Removes objects that are written but never read or passed on. `loads` has by then forwarded
//! what the method itself read from them.

use rustc_hash::FxHashSet;

use crate::analysis::Flow;
use crate::builder::{Rewrite, rewrite_block};
use crate::{ClassRef, Function, Need, Op, Type, Value, World};

pub(crate) fn remove_allocations(func: &mut Function, flow: &Flow, world: &dyn World) {
    let mut unseen = FxHashSet::<Value>::default();
    for &block in &flow.cfg.order {
        for &inst in &func[block].insts {
            let seen = match func[inst].op {
                Op::New(ClassRef::Resolved(class)) if !world.class(class).finalizable => {
                    unseen.insert(inst);
                    continue;
                }
                _ if unseen.is_empty() => continue,
                Op::KeepAlive => continue,
                Op::Store(region, ..) if region.is_heap() => &func.args(inst)[..1],
                _ => func.args(inst),
            };
            for value in seen {
                unseen.remove(value);
            }
        }
        for value in func[block].edges.iter().flat_map(|edge| func.list(edge.args)) {
            unseen.remove(value);
        }
    }
    if unseen.is_empty() {
        return;
    }
    for &block in &flow.cfg.order {
        rewrite_block(func, block, |b, inst| match b[inst].op {
            Op::New(class @ ClassRef::Resolved(id)) if unseen.contains(&inst) => {
                if !super::inline::is_ready(b, world, id) {
                    b.ins(Op::Class(class, Need::Initialize), Type::Ref, &[]);
                }
                Rewrite::Remove
            }
            Op::Store(..) if unseen.contains(&b.args(inst)[1]) => Rewrite::Remove,
            Op::KeepAlive if unseen.contains(&b.args(inst)[0]) => Rewrite::Remove,
            _ => Rewrite::Keep,
        });
    }
}
