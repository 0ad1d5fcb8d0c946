//! Which registers a lock dump would read, at each instruction.

use frontend_dex::dex::{CodeItem, Insn, Reg};
use rustc_hash::FxHashMap;

/// For each reachable pc, the operands of the `monitor-enter`s in force. Like the runtime, this
/// passes over methods without try ranges.
pub fn held_locks(code: &CodeItem) -> FxHashMap<u32, Vec<Reg>> {
    let mut held = FxHashMap::default();
    if code.tries().len() == 0 || !code.insns().any(|(_, i)| matches!(i, Insn::MonitorEnter { .. }))
    {
        return held;
    }
    let mut pending = vec![(0, Vec::new())];
    while let Some((pc, mut locks)) = pending.pop() {
        let Some((insn, width)) = code.decode(pc).ok().filter(|_| !held.contains_key(&pc)) else {
            continue;
        };
        held.insert(pc, locks.clone());
        let mut next = Vec::new();
        match insn {
            Insn::Goto { target } | Insn::If { target, .. } => next.push(target),
            Insn::Switch { packed, payload, .. } => {
                let cases =
                    code.switch_table(pc, payload, packed).into_iter().flat_map(|t| t.cases());
                next.extend(cases.map(|(_, target)| target));
            }
            // The verifier takes an exit to succeed.
            Insn::MonitorExit { .. } => drop(locks.pop()),
            _ if insn.can_throw() => {
                let handlers = code.try_at(pc).into_iter().flat_map(|t| code.handlers(t.handlers));
                pending.extend(handlers.map(|handler| (handler.pc, locks.clone())));
            }
            _ => {}
        }
        if let Insn::MonitorEnter { object } = insn {
            locks.push(object);
        }
        next.extend(insn.falls_through().then_some(pc + width));
        pending.extend(next.into_iter().map(|pc| (pc, locks.clone())));
    }
    held
}
