//! Instructions by what they do, whichever way they are encoded.

use super::{FieldIdx, MethodIdx, StringIdx, TypeIdx};

/// A virtual register. A long or double takes this one and the next.
pub type Reg = u16;

/// What a move or return carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// An int or float.
    Single,
    /// A long or double.
    Wide,
    /// A reference.
    Object,
}

/// What a field or array access carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// An int or float.
    Single,
    /// A long or double.
    Wide,
    /// A reference.
    Object,
    /// A boolean.
    Boolean,
    /// A byte.
    Byte,
    /// A char.
    Char,
    /// A short.
    Short,
}

/// The type of an arithmetic operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumType {
    /// `int`
    Int,
    /// `long`
    Long,
    /// `float`
    Float,
    /// `double`
    Double,
}

impl NumType {
    /// Whether it takes two registers.
    #[inline]
    pub fn is_wide(self) -> bool {
        matches!(self, NumType::Long | NumType::Double)
    }
}

/// An operation on one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// `-x`
    Neg,
    /// `~x`
    Not,
    /// A cast to this type.
    Convert(NumType),
    /// `(byte) x`
    ToByte,
    /// `(char) x`
    ToChar,
    /// `(short) x`
    ToShort,
}

impl UnaryOp {
    /// The type of the result, given that of the operand.
    #[inline]
    pub fn result(self, operand: NumType) -> NumType {
        if let UnaryOp::Convert(to) = self { to } else { operand }
    }
}

/// An operation on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`
    Div,
    /// `a % b`
    Rem,
    /// `a & b`
    And,
    /// `a | b`
    Or,
    /// `a ^ b`
    Xor,
    /// `a << b`
    Shl,
    /// `a >> b`
    Shr,
    /// `a >>> b`
    Ushr,
}

impl BinaryOp {
    /// The type of `b`, given that of `a`: a shift count is always an int.
    #[inline]
    pub fn right_type(self, left: NumType) -> NumType {
        use BinaryOp::*;
        if matches!(self, Shl | Shr | Ushr) { NumType::Int } else { left }
    }
}

/// A comparison that yields -1, 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompareOp {
    /// `cmp-long`, and `cmpl`, for which NaN yields -1.
    NanLess,
    /// `cmpg`, for which NaN yields 1.
    NanGreater,
}

/// A signed condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cond {
    /// `==`
    Eq,
    /// `!=`
    Ne,
    /// `<`
    Lt,
    /// `>=`
    Ge,
    /// `>`
    Gt,
    /// `<=`
    Le,
}

/// How a call finds its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    /// Through the receiver's vtable.
    Virtual,
    /// Through the vtable of the caller's superclass.
    Super,
    /// A private method or constructor.
    Direct,
    /// With no receiver.
    Static,
    /// Through the receiver's table of interfaces.
    Interface,
}

/// The registers that a call passes, one for each word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Args {
    /// The first of a range, or four bits for each of the first four in a list.
    packed: u16,
    /// A list's fifth register; `RANGE` for a range.
    fifth: u8,
    count: u8,
}

impl Args {
    const RANGE: u8 = 0xff;

    pub(super) fn list(packed: u16, fifth: u8, count: u8) -> Self {
        Args { packed, fifth, count }
    }

    pub(super) fn range(first: Reg, count: u8) -> Self {
        Args { packed: first, fifth: Self::RANGE, count }
    }

    /// The number of words.
    #[inline]
    pub fn len(self) -> usize {
        self.count.into()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    /// The register of word `i`, which is less than the length. A range stops at v65535, which no
    /// method has.
    #[inline]
    pub fn get(self, i: usize) -> Reg {
        match i {
            _ if self.fifth == Self::RANGE => self.packed.saturating_add(i as u16),
            0..4 => self.packed >> (4 * i) & 15,
            _ => self.fifth.into(),
        }
    }

    /// The registers in order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Reg> + Clone {
        (0..self.len()).map(move |i| self.get(i))
    }
}

/// One instruction. `dst` is written, other registers are read, and `target` and `payload` are
/// absolute pcs. Nothing is known to be in range until the method has been verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Insn {
    /// Does nothing.
    Nop,
    /// `dst = src`
    Move { kind: Category, dst: Reg, src: Reg },
    /// Takes the result of the call or `filled-new-array` just before.
    MoveResult { kind: Category, dst: Reg },
    /// Takes the exception at the start of a handler.
    MoveException { dst: Reg },
    /// `return`
    ReturnVoid,
    /// `return` from a constructor after a store barrier. Only compilers write it.
    ReturnVoidBarrier,
    /// `return src`
    Return { kind: Category, src: Reg },
    /// An int, a float's bits, or null.
    Const { dst: Reg, value: i32 },
    /// A long, or a double's bits.
    ConstWide { dst: Reg, value: i64 },
    /// `dst = "string"`
    ConstString { dst: Reg, string: StringIdx },
    /// `dst = ty.class`
    ConstClass { dst: Reg, ty: TypeIdx },
    /// Locks `object`.
    MonitorEnter { object: Reg },
    /// Unlocks `object`.
    MonitorExit { object: Reg },
    /// `(ty) object`
    CheckCast { object: Reg, ty: TypeIdx },
    /// `dst = object instanceof ty`
    InstanceOf { dst: Reg, object: Reg, ty: TypeIdx },
    /// `dst = array.length`
    ArrayLength { dst: Reg, array: Reg },
    /// Allocates a `ty` without constructing it.
    NewInstance { dst: Reg, ty: TypeIdx },
    /// Allocates an array, whose own type is `ty`.
    NewArray { dst: Reg, length: Reg, ty: TypeIdx },
    /// Allocates an array of `args`, for a `MoveResult`.
    FilledNewArray { ty: TypeIdx, args: Args },
    /// Copies [`CodeItem::array_data`](super::CodeItem::array_data) into `array`.
    FillArrayData { array: Reg, payload: u32 },
    /// `throw exception`
    Throw { exception: Reg },
    /// Jumps.
    Goto { target: u32 },
    /// Jumps by [`CodeItem::switch_table`](super::CodeItem::switch_table), or falls through.
    Switch { packed: bool, value: Reg, payload: u32 },
    /// `dst` = -1, 0 or 1 as `a` is below, equal to or above `b`, both of type `ty`.
    Compare { op: CompareOp, ty: NumType, dst: Reg, a: Reg, b: Reg },
    /// Jumps if `a cond b`. Without `b`, compares with zero or null.
    If { cond: Cond, a: Reg, b: Option<Reg>, target: u32 },
    /// `dst = array[index]`
    ArrayGet { kind: ValueKind, dst: Reg, array: Reg, index: Reg },
    /// `array[index] = src`
    ArrayPut { kind: ValueKind, src: Reg, array: Reg, index: Reg },
    /// `dst = object.field`; a static field has no object.
    FieldGet { kind: ValueKind, dst: Reg, object: Option<Reg>, field: FieldIdx },
    /// `object.field = src`; a static field has no object.
    FieldPut { kind: ValueKind, src: Reg, object: Option<Reg>, field: FieldIdx },
    /// Calls a method. The receiver is the first of `args`.
    Invoke { kind: InvokeKind, method: MethodIdx, args: Args },
    /// `dst = op src`, where `ty` is the type of `src`.
    Unary { op: UnaryOp, ty: NumType, dst: Reg, src: Reg },
    /// `dst = a op b`
    Binary { op: BinaryOp, ty: NumType, dst: Reg, a: Reg, b: Reg },
    /// `dst = a op literal` on ints, except that `Sub` is `literal - a`.
    BinaryLit { op: BinaryOp, dst: Reg, a: Reg, literal: i32 },
    /// A table among the instructions, which control must not reach.
    Payload,
    /// An opcode that is unassigned, quickened, or newer than Android 4.4.
    Unsupported { opcode: u8 },
}

impl Insn {
    /// Whether control may leave for an exception handler.
    #[inline]
    pub fn can_throw(&self) -> bool {
        use Insn::*;
        match *self {
            Binary { op, ty, .. } => {
                matches!((op, ty), (BinaryOp::Div | BinaryOp::Rem, NumType::Int | NumType::Long))
            }
            BinaryLit { op, .. } => matches!(op, BinaryOp::Div | BinaryOp::Rem),
            ConstString { .. }
            | ConstClass { .. }
            | MonitorEnter { .. }
            | MonitorExit { .. }
            | CheckCast { .. }
            | InstanceOf { .. }
            | ArrayLength { .. }
            | NewInstance { .. }
            | NewArray { .. }
            | FilledNewArray { .. }
            | FillArrayData { .. }
            | Throw { .. }
            | ArrayGet { .. }
            | ArrayPut { .. }
            | FieldGet { .. }
            | FieldPut { .. }
            | Invoke { .. } => true,
            _ => false,
        }
    }

    /// Whether control may go on to the next instruction.
    #[inline(always)]
    pub fn falls_through(&self) -> bool {
        use Insn::*;
        !matches!(self, ReturnVoid | ReturnVoidBarrier | Return { .. } | Throw { .. } | Goto { .. })
    }

    /// The register that it writes, and whether it writes the next one too.
    #[inline(always)]
    pub fn written(&self) -> Option<(Reg, bool)> {
        use Insn::*;
        Some(match *self {
            Move { kind, dst, .. } | MoveResult { kind, dst } => (dst, kind == Category::Wide),
            ArrayGet { kind, dst, .. } | FieldGet { kind, dst, .. } => {
                (dst, kind == ValueKind::Wide)
            }
            ConstWide { dst, .. } => (dst, true),
            Unary { op, ty, dst, .. } => (dst, op.result(ty).is_wide()),
            Binary { ty, dst, .. } => (dst, ty.is_wide()),
            MoveException { dst }
            | Const { dst, .. }
            | ConstString { dst, .. }
            | ConstClass { dst, .. }
            | InstanceOf { dst, .. }
            | ArrayLength { dst, .. }
            | NewInstance { dst, .. }
            | NewArray { dst, .. }
            | Compare { dst, .. }
            | BinaryLit { dst, .. } => (dst, false),
            _ => return None,
        })
    }

    /// Visits each register that it reads, with whether it reads the next one too. The words of an
    /// argument list come one by one.
    #[inline(always)]
    pub fn for_each_read(&self, mut visit: impl FnMut(Reg, bool)) {
        use Insn::*;
        match *self {
            Move { kind, src, .. } | Return { kind, src } => visit(src, kind == Category::Wide),
            MonitorEnter { object: reg }
            | MonitorExit { object: reg }
            | CheckCast { object: reg, .. }
            | InstanceOf { object: reg, .. }
            | ArrayLength { array: reg, .. }
            | NewArray { length: reg, .. }
            | FillArrayData { array: reg, .. }
            | Throw { exception: reg }
            | Switch { value: reg, .. }
            | If { a: reg, b: None, .. }
            | FieldGet { object: Some(reg), .. }
            | BinaryLit { a: reg, .. } => visit(reg, false),
            If { a, b: Some(b), .. } | ArrayGet { array: a, index: b, .. } => {
                visit(a, false);
                visit(b, false);
            }
            FilledNewArray { args, .. } | Invoke { args, .. } => {
                args.iter().for_each(|reg| visit(reg, false));
            }
            Compare { ty, a, b, .. } => {
                visit(a, ty.is_wide());
                visit(b, ty.is_wide());
            }
            Binary { op, ty, a, b, .. } => {
                visit(a, ty.is_wide());
                visit(b, op.right_type(ty).is_wide());
            }
            Unary { ty, src, .. } => visit(src, ty.is_wide()),
            ArrayPut { kind, src, array, index } => {
                visit(array, false);
                visit(index, false);
                visit(src, kind == ValueKind::Wide);
            }
            FieldPut { kind, src, object, .. } => {
                object.into_iter().for_each(|reg| visit(reg, false));
                visit(src, kind == ValueKind::Wide);
            }
            _ => {}
        }
    }
}
