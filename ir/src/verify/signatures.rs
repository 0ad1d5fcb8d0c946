//! The operands and immediates that each operation takes.

use crate::{Block, Function, InvokeKind, Linkage, Op, Slot, Target, Trap, Type, Width};

/// Whether `op` can yield a `result` from `operands`. Once lowering has begun, code may compute
/// addresses `raw`, as integers.
pub(super) fn accepts(op: Op, operands: &[Type], result: Type, raw: bool) -> bool {
    use Op::*;
    use Type::*;
    let is_integer = |ty| matches!(ty, I32 | I64);
    let is_number = |ty| !matches!(ty, Void | Ref);
    let is_address = |address: &[Type]| match *address {
        [base] | [base, I32] => base == Ref || raw && base == I32,
        _ => false,
    };
    let holds = |width: Width, ty: Type| {
        ty != Void && (width == Width::of(ty) || width < Width::W32 && ty == I32)
    };
    if operands.contains(&Void) {
        return false;
    }
    match (op, operands, result) {
        (Add | Sub | Mul | Div | Rem, &[a, b], ty) => a == ty && b == ty && is_number(ty),
        (And | Or | Xor, &[a, b], ty) => a == ty && b == ty && is_integer(ty),
        (Shl | Shr | Ushr, &[a, I32], ty) => a == ty && is_integer(ty),
        (Neg, &[a], ty) => a == ty && is_number(ty),
        (Abs | Sqrt, &[a], ty) => a == ty && ty.is_float(),
        (Convert, &[a], ty) => a != ty && is_number(a) && is_number(ty),
        (Bitcast, &[Ref], I32) => raw,
        (Bitcast, &[a], ty) => a != ty && a.as_bits() == ty.as_bits(),
        (Compare(_), &[a, b], I32) => a == b && is_number(a),
        (Select(_), &[a, b, then, otherwise], ty) => a == b && then == ty && otherwise == ty,
        (Branch(_), &[a, b], Void) => a == b,
        (Load(_, width, _), address, ty) => holds(width, ty) && is_address(address),
        (Store(_, width, _), &[value, ref address @ ..], Void) => {
            holds(width, value) && is_address(address)
        }
        (LoadLinked(_), [_], ty) => is_integer(ty) && is_address(operands),
        (StoreConditional(_), &[new, base, old], I32) => {
            new == old && is_integer(new) && is_address(&[base])
        }
        (LoadThread(width, _), [], I32 | Ref) => holds(width, result),
        (Invoke(kind, ..) | Retry(kind, ..) | InvokeUnresolved(kind, _), ..) => {
            let words: u32 = operands.iter().map(|ty| ty.words()).sum();
            words <= 255 && (kind == InvokeKind::Static || operands.first() == Some(&Ref))
        }
        (Call(target), ..) | (TailCall(target), _, Void) => fits(target, operands),
        (GetUnresolved(_), [] | [Ref], ty) | (LoadSlot(_), [], ty) => ty != Void,
        (Ror, [I32, I32], I32)
        | (Clz | SwapBytes | Extend(_), [I32], I32)
        | (Pair | MulWide(_), [I32, I32], I64)
        | (Low | High, [I64], I32)
        | (Length | LengthOrZero | IdentityHash | InstanceOf(_), [Ref], I32)
        | (ClassOf | Implementer(_) | Refine(_), [Ref], Ref)
        | (Address(_), [], I32)
        | (Catch | Class(..) | String(_) | StringIfResolved(_) | New(_) | TryNew(_), [], Ref)
        | (NewArray(..) | TryNewArray(_), [I32], Ref) => true,
        (_, _, Void) => is_effect(op, operands),
        _ => false,
    }
}

fn is_effect(op: Op, operands: &[Type]) -> bool {
    use Op::*;
    use Type::*;
    matches!(
        (op, operands),
        (Fence(_) | Poll | Trust(_) | Jump | Try | Bail(_) | Unreachable, [])
            | (Check(Trap::Null | Trap::Fault) | CheckCast(_) | FillArray(_) | InitObject, [Ref])
            | (Lock(_) | Unlock | Throw | MarkCard | KeepAlive | Publish, [Ref])
            | (Check(Trap::Bounds), [I32, I32])
            | (Check(Trap::Element), [I32, I32, Ref])
            | (Check(Trap::Zero), [I32 | I64])
            | (CheckStore, [Ref, Ref] | [Ref, Ref, Ref])
            | (SetUnresolved(_), [_] | [_, Ref])
            | (StoreThread(_), [I32 | Ref])
            | (StoreSlot(_), [_])
            | (FrameState(_), _)
            | (Switch(_), [I32])
            | (Return, [] | [_])
    )
}

/// Whether the linkage has room for the words.
fn fits(target: Target, operands: &[Type]) -> bool {
    let words: u32 = operands.iter().map(|ty| ty.words()).sum();
    match target.linkage() {
        Linkage::Light => words <= 2,
        Linkage::Index => words == 1,
        Linkage::Runtime => words <= 4,
        Linkage::Managed => words >= 1,
        Linkage::Dispatch => true,
    }
}

pub(super) fn has_valid_immediates(func: &Function, block: Block, op: Op) -> bool {
    /// No object's fields reach further, and address arithmetic on less cannot overflow.
    const OFFSETS: std::ops::Range<i32> = -1 << 28..1 << 28;
    match op {
        Op::Extend(bits) => bits == 8 || bits == 16,
        Op::Compare(unordered) => (-1..=1).contains(&unordered),
        Op::Load(_, width, offset) | Op::Store(_, width, offset) => {
            OFFSETS.contains(&offset) && offset.trailing_zeros() >= width.shift().min(2).into()
        }
        Op::LoadThread(_, offset) | Op::StoreThread(offset) => (0..1024).contains(&offset),
        Op::LoadLinked(offset) | Op::StoreConditional(offset) => {
            (0..1024).contains(&offset) && offset % 4 == 0
        }
        Op::String(index) | Op::StringIfResolved(index) => index < 1 << 26,
        Op::FillArray(blob) | Op::Address(blob) => func.blobs.is_valid(blob),
        Op::FrameState(state) => func.frame_states.is_valid(state),
        Op::LoadSlot(Slot::Register(register)) | Op::StoreSlot(Slot::Register(register)) => {
            func.dex_frame.is_some() && register < func.header.registers
        }
        Op::Lock(register) | Op::StoreSlot(Slot::Monitor(register)) => {
            register < func.header.registers
        }
        Op::Switch(table) => func.tables.get(table).is_some_and(|cases| {
            !cases.is_empty() && cases.iter().all(|&edge| (edge as usize) < func[block].edges.len())
        }),
        _ => true,
    }
}
