//! Removes the `keep_alive` instructions that keep nothing alive.
//!
//! The stock compiler holds an object for as long as a dex register does, and programs rely on it:
//! they use a wrapper's native handle after their last use of the wrapper, whose finalizer would
//! free it. So the frontend puts a `keep_alive` wherever a register lets go of an object.
//!
//! That matters only if something has run since the object's last use that could notice its end: a
//! call, an initialiser or a loop. Let the *epoch* of a point be the most such events on any path to
//! it. If a use dominates the `keep_alive` and has the same epoch, no event lies between them. A
//! method keeps its own arguments, so passing an object counts as a use at the end of the call.

use cranelift_entity::EntityRef;

use crate::analysis::refill;
use crate::pipeline::Context;
use crate::{AliasSet, Block, Function, Op, Type, Value};

/// A point at which an object was certainly alive.
#[derive(Clone, Copy)]
struct Sighting {
    epoch: u32,
    block: Block,
}

/// The pass's memory.
#[derive(Default)]
pub(super) struct Epochs {
    definitions: Vec<u32>,
    last_uses: Vec<Sighting>,
    epoch_at_end: Vec<u32>,
}

pub(crate) fn trim_keep_alives(func: &mut Function, cx: &mut Context<'_>) {
    if !func.insts.values().any(|inst| matches!(inst.op, Op::KeepAlive)) {
        return;
    }
    let cfg = &cx.flow.cfg;
    let on_entry = Sighting { epoch: 0, block: Function::ENTRY };
    let Epochs { definitions, last_uses, epoch_at_end } = &mut cx.scratch.epochs;
    refill(definitions, func.insts.len(), 0);
    refill(last_uses, func.insts.len(), on_entry);
    refill(epoch_at_end, func.blocks.len(), 0);
    for &block in &cfg.order {
        let before = cfg.preds(block).iter().map(|(pred, _)| epoch_at_end[pred.index()]).max();
        let mut epoch = before.unwrap_or(0) + u32::from(cfg.is_cycle_entry(block));
        func[block].params.iter().for_each(|param| definitions[param.index()] = epoch);
        let mut insts = std::mem::take(&mut func[block].insts);
        // The instructions that stay are packed at the front.
        let (mut kept, mut after_event) = (0, None);
        for position in 0..insts.len() {
            let (inst, op) = (insts[position], func[insts[position]].op);
            if matches!(op, Op::KeepAlive) {
                let object = func.unrefined(func.args(inst)[0]);
                let last = last_uses[object.index()];
                let is_covered = definitions[object.index()] == epoch
                    || last.epoch == epoch && cfg.dominates(last.block, block);
                if is_covered || is_never_freed(func, object) {
                    continue;
                }
            }
            let is_event = op.clobbers() == AliasSet::ALL && !matches!(op, Op::Fence(_));
            let keeps_arguments = matches!(op, Op::Invoke(..) | Op::Retry(..));
            let seen = Sighting { epoch: epoch + u32::from(is_event && keeps_arguments), block };
            // An instruction that may yet be dropped or hoisted is no use to count on.
            let stays = !op.is_removable() && !op.is_idempotent();
            for &arg in func.args(inst).iter().filter(|_| stays) {
                if func[arg].ty == Type::Ref {
                    last_uses[func.unrefined(arg).index()] = seen;
                }
            }
            epoch += u32::from(is_event);
            definitions[inst.index()] = epoch;
            insts[kept] = inst;
            kept += 1;
            match after_event {
                // Right after the event it holds a register for the shortest time.
                Some(after) if matches!(op, Op::KeepAlive) => {
                    let (args, object) = (func[inst].args, func.unrefined(func.args(inst)[0]));
                    func.list_mut(args)[0] = object;
                    insts[after..kept].rotate_right(1);
                }
                _ if is_event => after_event = Some(kept),
                _ => {}
            }
        }
        insts.truncate(kept);
        func[block].insts = insts;
        epoch_at_end[block.index()] = epoch;
    }
}

/// Whether the object outlives the function anyway. The receiver is a root throughout.
fn is_never_freed(func: &Function, object: Value) -> bool {
    func.is_receiver(object)
        || matches!(func[object].op, Op::Const(_) | Op::Class(..) | Op::ClassOf)
        || matches!(func[object].op, Op::String(_) | Op::StringIfResolved(_))
}
