//! Splits 64-bit integer operations into words, where they can be folded further. What is left
//! for a backend: memory, calls, `Add`, `Sub`, `Neg`, `MulWide`, `Bitcast`, `Convert` to and from
//! floats, and comparisons other than `Eq` and `Ne`.

use crate::analysis::Flow;
use crate::builder::{Rewrite, rewrite_block};
use crate::fold::possible_bits;
use crate::{Builder, Cond, Function, Op, Trap, Type, Value};

/// Returns whether the function has any such values.
pub(crate) fn split_wide(func: &mut Function, flow: &Flow) -> bool {
    let any = func.insts.values().any(|inst| inst.ty == Type::I64);
    for &block in flow.cfg.order.iter().filter(|_| any) {
        rewrite_block(func, block, visit);
    }
    any
}

fn halves(b: &mut Builder<'_>, value: Value) -> [Value; 2] {
    [Op::Low, Op::High].map(|op| b.compute(op, Type::I32, &[value]))
}

fn visit(b: &mut Builder<'_>, inst: Value) -> Rewrite {
    let (op, ty) = (b[inst].op, b[inst].ty);
    let Some(&x) = b.args(inst).first() else { return Rewrite::Keep };
    let words = match (op, b[x].ty, ty) {
        (Op::Branch(cond), Type::I64, _) => {
            let (cond, operands) = comparison(b, cond, b.operands(inst));
            b.redefine(inst, Op::Branch(cond), &operands);
            return Rewrite::Keep;
        }
        (Op::Check(Trap::Zero), Type::I64, _) => {
            let [low, high] = halves(b, x);
            let either = b.binary(Op::Or, low, high);
            b.redefine(inst, op, &[either]);
            return Rewrite::Keep;
        }
        (Op::Select(cond), compared, _) if compared == Type::I64 || ty == Type::I64 => {
            let [x, y, then, otherwise] = b.operands(inst);
            let (cond, operands) = comparison(b, cond, [x, y]);
            if ty != Type::I64 {
                return Rewrite::Replace(b.select(cond, operands, then, otherwise));
            }
            let (then, otherwise) = (halves(b, then), halves(b, otherwise));
            [0, 1].map(|half| b.select(cond, operands, then[half], otherwise[half]))
        }
        (Op::Convert, Type::I64, Type::I32) => {
            return Rewrite::Replace(b.compute(Op::Low, ty, &[x]));
        }
        (Op::Convert, Type::I32, Type::I64) => {
            [x, if possible_bits(b, x) >= 0 { b.int(0) } else { b.immediate(Op::Shr, x, 31) }]
        }
        (Op::And | Op::Or | Op::Xor, Type::I64, _) => {
            let (x, y) = (halves(b, x), halves(b, b.args(inst)[1]));
            [0, 1].map(|half| b.binary(op, x[half], y[half]))
        }
        (Op::Mul, Type::I64, _) => return Rewrite::Replace(multiply(b, b.operands(inst))),
        (Op::Shl | Op::Shr | Op::Ushr, Type::I64, _) => shift(b, op, b.operands(inst)),
        _ => return Rewrite::Keep,
    };
    Rewrite::Replace(b.compute(Op::Pair, Type::I64, &words))
}

fn comparison(b: &mut Builder<'_>, cond: Cond, [x, y]: [Value; 2]) -> (Cond, [Value; 2]) {
    if b[x].ty != Type::I64 {
        return (cond, [x, y]);
    }
    match cond {
        Cond::Eq | Cond::Ne => {
            let (x, y) = (halves(b, x), halves(b, y));
            let [low, high] = [0, 1].map(|half| b.binary(Op::Xor, x[half], y[half]));
            (cond, [b.binary(Op::Or, low, high), b.int(0)])
        }
        Cond::Lt | Cond::Ge if b.as_constant(y) == Some(0) => (cond, [halves(b, x)[1], b.int(0)]),
        _ => (cond, [x, y]),
    }
}

fn multiply(b: &mut Builder<'_>, operands: [Value; 2]) -> Value {
    let [x, y] = operands.map(|value| halves(b, value));
    let is_extended = |[low, high]: [Value; 2]| match (b.as_constant(low), b.as_constant(high)) {
        (Some(low), Some(high)) => high == low >> 31,
        (_, Some(0)) => possible_bits(b, low) >= 0,
        _ => b.matches_constant(high, Op::Shr) == Some((low, 31)),
    };
    if is_extended(x) && is_extended(y) {
        return b.compute(Op::MulWide(true), Type::I64, &[x[0], y[0]]);
    }
    let product = b.compute(Op::MulWide(false), Type::I64, &[x[0], y[0]]);
    let [low, mut high] = halves(b, product);
    for (p, q) in [(x[0], y[1]), (x[1], y[0])] {
        let cross = b.binary(Op::Mul, p, q);
        high = b.binary(Op::Add, high, cross);
    }
    b.compute(Op::Pair, Type::I64, &[low, high])
}

fn shift(b: &mut Builder<'_>, op: Op, [value, count]: [Value; 2]) -> [Value; 2] {
    let [low, high] = halves(b, value);
    // Bits move from the `source` word into the `sink` word.
    let (source, sink, inward, outward) =
        if op == Op::Shl { (low, high, Op::Shl, Op::Ushr) } else { (high, low, Op::Ushr, Op::Shl) };
    let moved = b.binary(op, source, count);
    let fill = if op == Op::Shr { b.immediate(Op::Shr, high, 31) } else { b.int(0) };
    // Shifting in two steps gives no bits for a count of 0.
    let (first, rest) = (b.immediate(outward, source, 1), b.immediate(Op::Xor, count, 31));
    let (kept, crossing) = (b.binary(inward, sink, count), b.binary(outward, first, rest));
    let mixed = b.binary(Op::Or, kept, crossing);
    let far = [b.immediate(Op::And, count, 32), b.int(0)];
    let (sink, source) =
        (b.select(Cond::Ne, far, moved, mixed), b.select(Cond::Ne, far, fill, moved));
    if op == Op::Shl { [source, sink] } else { [sink, source] }
}
