//! Removes objects that are written but never read or passed on. `loads` has by then forwarded
//! what the method itself read from them.

use rustc_hash::FxHashSet;

use crate::builder::{Rewrite, rewrite_block};
use crate::pipeline::Context;
use crate::{Function, Need, Op, Pass, Type, Value};

pub(crate) fn remove_objects(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.passes.has(Pass::Escape) {
        return;
    }
    let (mut unseen, mut holders) = (FxHashSet::<Value>::default(), FxHashSet::default());
    for &block in &cx.flow.cfg.order {
        for &inst in &func[block].insts {
            let args = func.args(inst);
            let seen = match func[inst].op {
                Op::New(class) if class.known().is_some() => {
                    unseen.insert(inst);
                    continue;
                }
                _ if unseen.is_empty() => continue,
                Op::KeepAlive if !holders.contains(&args[0]) => continue,
                Op::Store(region, ..) if region.is_heap() => {
                    holders.extend((func[args[0]].ty == Type::Ref).then_some(args[1]));
                    &args[..1]
                }
                _ => args,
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
    for &block in &cx.flow.cfg.order {
        rewrite_block(func, block, |b, inst| match b[inst].op {
            Op::New(class) if unseen.contains(&inst) => {
                b.ins(Op::Class(class, Need::Initialize), Type::Ref, &[]);
                Rewrite::Remove
            }
            Op::Store(..) if unseen.contains(&b.args(inst)[1]) => Rewrite::Remove,
            Op::KeepAlive if unseen.contains(&b.args(inst)[0]) => Rewrite::Remove,
            _ => Rewrite::Keep,
        });
    }
}
