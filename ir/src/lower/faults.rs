//! Implicit checks: leaves null and stack checks to the hardware, and to a handler of its faults.

use art_abi::layout::object;

use crate::analysis::Flow;
use crate::{Function, Op, Region, Site, Target, Thunk, Trap, Type, Value, Width};

/// Every processor reaches an offset below this in one instruction, and from null it faults.
const NEAR: i32 = 1020;
/// How far ahead of a check to look for its access.
const LOOKAHEAD: usize = 8;

/// Comes last, since nothing may move or drop an access that stands for a check.
pub(crate) fn check_by_faults(func: &mut Function, flow: &Flow) {
    func.header.probes_stack = func.header.checks_stack;
    for &block in &flow.cfg.order {
        let old = std::mem::take(&mut func[block].insts);
        let mut rest = &old[..];
        while let Some((&inst, after)) = rest.split_first() {
            rest = after;
            if let Op::Call(Target::Thunk(Thunk::Virtual(index))) = func[inst].op {
                func[inst].op = Op::Call(Target::Thunk(Thunk::UncheckedVirtual(index)));
            }
            let checked = func.matches(inst, Op::Check(Trap::Null));
            let Some([object]) = checked.filter(|&[object]| func.as_constant(object).is_none())
            else {
                func[block].insts.push(inst);
                continue;
            };
            func[inst].op = Op::Check(Trap::Fault);
            let quiet = rest.iter().take(LOOKAHEAD).take_while(|&&next| is_quiet(func[next].op));
            let (before, after) = rest.split_at(quiet.count());
            if after.first().is_some_and(|&next| faults_on_null(func, next, object)) {
                func[block].insts.extend(before.iter().copied().chain([inst]));
                rest = after;
            } else {
                // A load for its own sake is still shorter than a test and a call.
                let load = Op::Load(Region::Raw, Width::W32, object::CLASS);
                let site = Site { pc: func[inst].site.pc, ..Site::default() };
                let load = func.create(load, Type::I32, &[object], site);
                func[block].insts.extend([inst, load]);
            }
        }
    }
}

/// Whether nobody could tell that the operation ran before a failing check instead of after it.
fn is_quiet(op: Op) -> bool {
    op.is_arithmetic() || matches!(op, Op::LoadSlot(_))
}

/// Whether the first thing that `access` does with `object` is to touch memory near it.
fn faults_on_null(func: &Function, access: Value, object: Value) -> bool {
    match (func[access].op, func.args(access)) {
        (Op::Load(region, _, offset), &[base]) | (Op::Store(region, _, offset), &[_, base]) => {
            base == object && region != Region::Atomic && (0..NEAR).contains(&offset)
        }
        _ => false,
    }
}
