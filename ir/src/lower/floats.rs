//! The runtime passes floats in core registers. Spelling that out lets a float that is only
//! moved about stay out of the floating-point unit.

use crate::analysis::Flow;
use crate::builder::{Rewrite, rewrite_block};
use crate::{Builder, Function, Machine, Op, Value};

/// How many argument words travel in registers.
pub(crate) const REGISTER_WORDS: u32 = 4;

pub(crate) fn pass_floats_as_bits(func: &mut Function, flow: &Flow, machine: Machine) {
    if !func.insts.values().any(|inst| inst.ty.is_float()) {
        return;
    }
    for value in func.insts.keys() {
        let ty = func[value].ty;
        if matches!(func[value].op, Op::Argument(word) if u32::from(word) < REGISTER_WORDS)
            && ty.is_float()
        {
            let bits = func.float(func[value].op, ty.as_bits());
            let float = func.create(Op::Bitcast, ty, &[bits], Default::default());
            func[Function::ENTRY].insts.insert(0, float);
            func.replace(value, float);
        }
    }
    let results_too = !machine.isa.convention().float_result_in_fpu;
    for &block in &flow.cfg.order {
        rewrite_block(func, block, |b, inst| visit(b, inst, results_too));
    }
}

fn visit(b: &mut Builder<'_>, inst: Value, results_too: bool) -> Rewrite {
    let (op, ty) = (b[inst].op, b[inst].ty);
    match op {
        Op::Return if results_too && !b.args(inst).is_empty() => operand_as_bits(b, inst, 0),
        Op::Store(..)
            if b[b.args(inst)[0]].op == Op::Bitcast || b.as_constant(b.args(inst)[0]).is_some() =>
        {
            operand_as_bits(b, inst, 0);
        }
        Op::Call(target) => {
            let mut word = target.linkage().first_word();
            for position in 0..b.args(inst).len() {
                let arg = b.args(inst)[position];
                if word < REGISTER_WORDS || b[arg].op == Op::Bitcast || b.as_constant(arg).is_some()
                {
                    operand_as_bits(b, inst, position);
                }
                word += b[arg].ty.words();
            }
            if results_too && ty.is_float() {
                let bits = b.func.insts.push(b.func[inst]);
                b[bits].ty = ty.as_bits();
                b.append(bits);
                return Rewrite::Replace(b.bitcast(bits, ty));
            }
        }
        _ => {}
    }
    Rewrite::Keep
}

fn operand_as_bits(b: &mut Builder<'_>, inst: Value, position: usize) {
    let float = b.args(inst)[position];
    let ty = b[float].ty.as_bits();
    let bits = match b[float].op {
        _ if ty == b[float].ty => return,
        // The load moves to the core registers. Any other use gets the float from there.
        Op::Load(..) if b.func[b.block].insts.last() == Some(&float) => {
            let bits = b.func.insts.push(b.func[float]);
            b[bits].ty = ty;
            b.redefine(float, Op::Bitcast, &[bits]);
            b.func.insert_last(b.block, bits);
            bits
        }
        op @ Op::Argument(_) => b.float(op, ty),
        _ => b.bitcast(float, ty),
    };
    let args = b[inst].args;
    b.list_mut(args)[position] = bits;
}
