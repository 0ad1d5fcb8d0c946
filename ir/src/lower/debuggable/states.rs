//! Ties each frame state to the calls that it describes: those at its pc that it dominates.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Flow;
use crate::pipeline::Context;
use crate::{Block, Function, Op, Target, Thunk, Trap, Value};

/// Whether the instruction may run a method, whose return then completes the bytecode's call.
fn calls_method(op: Op) -> bool {
    match op {
        Op::Invoke(..) | Op::Retry(..) | Op::InvokeUnresolved(..) | Op::InitObject => true,
        // These borrow the convention of a method, and only ever enter the runtime or C.
        Op::Call(Target::Thunk(Thunk::Allocator(_) | Thunk::CallC(_))) => false,
        Op::Call(target) => target.linkage().has_homes(),
        _ => false,
    }
}

/// Takes the states out of their blocks, and returns the state of each call.
///
/// # Panics
///
/// If a call has none. The pass that made such a call must leave debuggable functions alone.
pub(super) fn detach(func: &mut Function, flow: &Flow) -> FxHashMap<Value, Value> {
    let mut at_pc = FxHashMap::<u32, SmallVec<(Block, Value), 1>>::default();
    let mut state_of = FxHashMap::default();
    for &block in &flow.cfg.order {
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&inst| {
            let (op, pc) = (func[inst].op, func[inst].site.pc);
            if let Op::FrameState(_) = op {
                at_pc.entry(pc).or_default().push((block, inst));
                return false;
            }
            if calls_method(op) {
                let mut nearest_first = at_pc.get(&pc).into_iter().flatten().rev();
                let state = nearest_first.find(|&&(home, _)| flow.cfg.dominates(home, block));
                let Some(&(_, state)) = state else { panic!("{op} at {pc:#x} has no frame state") };
                state_of.insert(inst, state);
            }
            true
        });
        func[block].insts = insts;
    }
    state_of
}

/// Moves each state to just before the calls that inlining has left, so that it keeps nothing
/// alive on the other paths.
pub(crate) fn sink_frame_states(func: &mut Function, cx: &mut Context<'_>) {
    if !func.header.debuggable {
        return;
    }
    let state_of = detach(func, cx.flow);
    for &block in &cx.flow.cfg.order {
        let old = std::mem::take(&mut func[block].insts);
        let mut insts = Vec::<Value>::with_capacity(old.len());
        for inst in old {
            if let Some(&state) = state_of.get(&inst) {
                // Lowering merges a call with the null check just before it.
                let follows_check =
                    insts.last().is_some_and(|&last| func[last].op == Op::Check(Trap::Null));
                let args = SmallVec::<Value, 16>::from(func.args(state));
                let copy = func.create(func[state].op, func[state].ty, &args, func[state].site);
                insts.insert(insts.len() - usize::from(follows_check), copy);
            }
            insts.push(inst);
        }
        func[block].insts = insts;
    }
}
