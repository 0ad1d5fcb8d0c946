//! If-conversion: a branch that only chooses between values becomes a `Select`.

use smallvec::SmallVec;

use crate::analysis::{Flow, Frequency};
use crate::pipeline::Context;
use crate::transform::simplify_cfg;
use crate::{Block, Edge, Function, Op, Pass, Type, Value};

pub(crate) fn convert_branches(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.passes.has(Pass::IfConvert) {
        return;
    }
    // Where the values only decide a second branch, jumping past that one is better. The passes
    // before may have cleared the way.
    let only_tests_params = |&block: &Block| {
        !func[block].params.is_empty()
            && matches!(func[func[block].insts[0]].op, Op::Branch(_))
            && !cx.flow.cfg.is_cycle_entry(block)
    };
    if cx.flow.cfg.order.iter().any(only_tests_params) {
        simplify_cfg(func, cx.flow);
    }
    let mut changed = false;
    for &block in &cx.flow.cfg.order {
        changed |= convert(func, cx.flow, block);
    }
    if changed {
        simplify_cfg(func, cx.flow);
    }
}

/// Where `edge` joins the other, and the one cheap instruction on its way, if any.
fn arm(func: &Function, flow: &Flow, edge: Edge) -> (Edge, Option<Value>) {
    let data = &func[edge.block];
    let is_cheap = |inst: Value| {
        matches!(func[inst].op, Op::Add | Op::Sub | Op::Neg | Op::And | Op::Or | Op::Xor)
            && func[inst].ty == Type::I32
    };
    match data.insts[..] {
        [inst, end]
            if is_cheap(inst)
                && matches!(func[end].op, Op::Jump)
                && flow.cfg.preds(edge.block).len() == 1
                && data.params.is_empty() =>
        {
            (data.edges[0], Some(inst))
        }
        _ => (edge, None),
    }
}

/// Converts the branch that ends `block`, if its arms meet at once and differ in one argument.
fn convert(func: &mut Function, flow: &Flow, block: Block) -> bool {
    let end = func.terminator(block);
    let Op::Branch(cond) = func[end].op else { return false };
    let [(then, first), (otherwise, second)] =
        [0, 1].map(|at| arm(func, flow, func[block].edges[at]));
    // In a loop, an instruction that a branch mostly skips should not run every time.
    let affordable = usize::from(flow.frequency(func, block) < Frequency::LOOP);
    if then.block != otherwise.block || first.iter().chain(&second).count() > affordable {
        return false;
    }
    let mut args = SmallVec::<Value, 8>::from(func.list(then.args));
    let mut differing = (0..args.len()).filter(|&at| args[at] != func.list(otherwise.args)[at]);
    let (position, None) = (differing.next(), differing.next()) else { return false };
    if let Some(position) = position {
        let ty = func[args[position]].ty;
        if !matches!(ty, Type::I32 | Type::Ref) {
            return false;
        }
        let [x, y] = func.operands(end);
        let operands = [x, y, args[position], func.list(otherwise.args)[position]];
        args[position] = func.create(Op::Select(cond), ty, &operands, func[end].site);
        for inst in first.or(second).into_iter().chain([args[position]]) {
            func.insert_last(block, inst);
        }
    }
    func[block].edges[0] = func.edge(then.block, &args);
    func.keep_edge(block, 0);
    true
}
