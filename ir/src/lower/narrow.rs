//! Java has only signed bytes and shorts, so programs mask most of those that they load.

use cranelift_entity::EntityRef;

use crate::analysis::Flow;
use crate::{Function, Op, Value, Width};

/// The unsigned width for a signed load, and the mask that it does the work of.
fn unsigned(func: &Function, value: Value) -> Option<(Width, i64)> {
    match func[value].op {
        Op::Load(_, Width::I8, _) => Some((Width::U8, 0xff)),
        Op::Load(_, Width::I16, _) => Some((Width::U16, 0xffff)),
        _ => None,
    }
}

/// Makes each signed load unsigned if no use looks at its upper bits. The masks become dead code.
pub(crate) fn unsign_loads(func: &mut Function, flow: &Flow) {
    if !func.insts.keys().any(|value| unsigned(func, value).is_some()) {
        return;
    }
    let mut needs_sign = vec![false; func.insts.len()];
    let mut masks = Vec::new();
    for &block in &flow.cfg.order {
        for &inst in &func[block].insts {
            for (position, &arg) in func.args(inst).iter().enumerate() {
                let Some((width, mask)) = unsigned(func, arg) else { continue };
                let constant = func.args(inst).get(1).and_then(|&second| func.as_constant(second));
                let ignores_sign = match (func[inst].op, constant) {
                    (Op::And, Some(kept)) => kept & !mask == 0,
                    (Op::Shl, Some(count)) => {
                        func[inst].ty.words() == 1 && mask << (count & 31) >> 31 != 0
                    }
                    (Op::Store(_, stored, _), _) => {
                        position == 0 && stored.shift() <= width.shift()
                    }
                    _ => false,
                };
                needs_sign[arg.index()] |= !ignores_sign;
                if func[inst].op == Op::And && constant == Some(mask) {
                    masks.push((inst, arg));
                }
            }
        }
        for arg in func[block].edges.iter().flat_map(|edge| func.list(edge.args)) {
            needs_sign[arg.index()] = true;
        }
    }
    for &(inst, load) in masks.iter().filter(|(_, load)| !needs_sign[load.index()]) {
        if let (Op::Load(region, _, offset), Some((width, _))) =
            (func[load].op, unsigned(func, load))
        {
            func[load].op = Op::Load(region, width, offset);
        }
        func.replace(inst, load);
    }
    func.resolve_all();
}
