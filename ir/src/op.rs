//! The operations. Each lists its operands in brackets.

use art_abi::Entrypoint;

use crate::text::token_enum;
use crate::{Blob, ClassId, Cond, Fence, MethodId, Region, Slot, Table, Thunk, Width};

token_enum! {
    /// What an instruction does.
    pub enum Op {
        /// The bits of a number, sign-extended; or null, or an address in the boot image.
        Const(bits: i64) = "const",
        /// The argument that starts at a word. A method's word 0 is its own `Method*`.
        Argument(word: u16) = "argument",
        /// A block's parameter.
        Param = "param",

        /// `[a, b]`
        Add = "add",
        /// `[a, b]`
        Sub = "sub",
        /// `[a, b]`
        Mul = "mul",
        /// `[a, b]` An integer `b` is not zero. The least integer divided by -1 is itself.
        Div = "div",
        /// `[a, b]` The remainder of `Div`.
        Rem = "rem",
        /// `[a, b]`
        And = "and",
        /// `[a, b]`
        Or = "or",
        /// `[a, b]`
        Xor = "xor",
        /// `[a, count]` The count is an `i32`, taken modulo the width of `a`.
        Shl = "shl",
        /// `[a, count]` Copies the sign.
        Shr = "shr",
        /// `[a, count]` Fills with zeros.
        Ushr = "ushr",
        /// `[a, count]` Rotates an `i32` to the right.
        Ror = "ror",
        /// `[a]`
        Neg = "neg",
        /// `[a]` Clears a float's sign.
        Abs = "abs",
        /// `[a]`
        Sqrt = "sqrt",
        /// `[a]` The leading zeros of an `i32`.
        Clz = "clz",
        /// `[a]` Reverses the bytes of an `i32`.
        SwapBytes = "swap_bytes",
        /// `[a]` Sign-extends the low 8 or 16 bits.
        Extend(bits: u8) = "extend",
        /// `[a]` Java's conversion between numeric types.
        Convert = "convert",
        /// `[a]` The same bits, between an integer and a float, or from a reference.
        Bitcast = "bitcast",
        /// `[a, b]` -1, 0 or 1; for NaN the given number.
        Compare(unordered: i32) = "compare",
        /// `[a, b, then, otherwise]`
        Select(cond: Cond) = "select",
        /// `[low, high]` An `i64` of two words.
        Pair = "pair",
        /// `[a]` The low word of an `i64`.
        Low = "low",
        /// `[a]` The high word of an `i64`.
        High = "high",
        /// `[a, b]` The 64-bit product of two words.
        MulWide(signed: bool) = "mul_wide",

        /// `[base]` or `[base, index]` An index is scaled by the width.
        Load(region: Region, width: Width, offset: i32) = "load",
        /// `[value, base]` or `[value, base, index]` Lowering adds a reference's card mark.
        Store(region: Region, width: Width, offset: i32) = "store",
        /// `[array]` The length of an array, or 0 for null.
        LengthOrZero = "length_or_zero",
        /// Orders memory accesses.
        Fence(kind: Fence) = "fence",
        /// Throws unless the trap's operands are in order.
        Check(trap: Trap) = "check",
        /// Lets the thread be suspended. Unless `exact`, it may act only once in many runs.
        Poll(exact: bool) = "poll",
        /// Starts the handler at this instruction's pc, and yields the exception.
        Catch = "catch",

        /// A class object.
        Class(class: ClassRef, need: Need) = "class",
        /// A string literal.
        String(index: u32) = "string",
        /// `[object]` 1 if the object is an instance of the class, else 0.
        InstanceOf(class: ClassRef) = "instance_of",
        /// `[object]` Throws unless the object is null or an instance of the class.
        CheckCast(class: ClassRef) = "check_cast",
        /// `[array, value]` Throws unless the array can hold the value.
        CheckStore = "check_store",
        /// Allocates an object.
        New(class: ClassRef) = "new",
        /// `[length]` Allocates an array, for `filled-new-array` if `filled`.
        NewArray(class: ClassRef, filled: bool) = "new_array",
        /// `[array]` Copies a `fill-array-data` payload.
        FillArray(payload: Blob) = "fill_array",
        /// `[object]` What `Object.<init>` does: registers the finalizer, if there is one.
        InitObject = "init_object",
        /// `[arguments..]` Calls a method. A receiver is not null.
        Invoke(kind: InvokeKind, index: u16, method: MethodId) = "invoke",
        /// `[arguments..]` An `Invoke` in place of an inlined body whose check has failed. If it
        /// returns at all, it has written only the kinds of location that have a bit in `writes`.
        Retry(kind: InvokeKind, index: u16, method: MethodId, writes: u32) = "retry",
        /// `[arguments..]` Has the runtime resolve, check and call a method.
        InvokeUnresolved(kind: InvokeKind, index: u16) = "invoke_unresolved",
        /// `[object]`, or `[]` if static. Has the runtime resolve, check and read a field.
        GetUnresolved(index: u16) = "get_unresolved",
        /// `[value, object]`, or `[value]` if static. Likewise writes a field.
        SetUnresolved(index: u16) = "set_unresolved",
        /// `[object]` Enters the monitor of the non-null object in a dex register.
        Lock(register: u16) = "lock",
        /// `[object]` Leaves the monitor of a non-null object.
        Unlock = "unlock",
        /// `[exception]` Does not return.
        Throw = "throw",

        /// `[words..]` Calls by the target's convention.
        Call(target: Target) = "call",
        /// Reads a field of the current thread.
        LoadThread(width: Width, offset: i32) = "load_thread",
        /// `[value]` Writes a word of the current thread.
        StoreThread(offset: i32) = "store_thread",
        /// `[object]` Dirties the object's card.
        MarkCard = "mark_card",
        /// `[object, word]` Atomically sets a lock word that is 0, and yields 0. May fail freely.
        TryLock = "try_lock",
        /// Reads from the frame.
        LoadSlot(slot: Slot) = "load_slot",
        /// `[value]` Writes to the frame.
        StoreSlot(slot: Slot) = "store_slot",
        /// `[object]` Keeps an object a root up to here.
        KeepAlive = "keep_alive",
        /// The address of a blob, which is a multiple of four.
        Address(blob: Blob) = "address",

        /// Takes the one edge.
        Jump = "jump",
        /// `[a, b]` Takes the first edge if the relation holds, else the second.
        Branch(cond: Cond) = "branch",
        /// `[index]` Takes the edge that the table lists, or the first if the index is outside it.
        Switch(table: Table) = "switch",
        /// Takes the first edge. The others are those of each instruction that names this one in
        /// its site and throws; they lead to blocks that start with `Catch`.
        Try = "try",
        /// `[]` or `[value]`
        Return = "return",
        /// `[words..]` Leaves a thunk for the target.
        TailCall(target: Target) = "tail_call",
        /// In a body to be inlined: gives up, and makes the real call, which `throws` for certain.
        Bail(throws: bool) = "bail",
        /// Follows an instruction that does not return.
        Unreachable = "unreachable",
    }

    /// A run-time check.
    pub enum Trap {
        /// `[object]` is not null.
        Null = "null",
        /// `[index, length]` has the index below the length, unsigned.
        Bounds = "bounds",
        /// `[index, length, array]` is `Null` then `Bounds`, given a length of 0 for null.
        Element = "element",
        /// `[divisor]` is not zero.
        Zero = "zero",
        /// `[object]` Like `Null`, by the fault of the next instruction, which accesses the object.
        Fault = "fault",
    }

    /// A class that bytecode names.
    pub enum ClassRef {
        /// One that is known, and may be used from here.
        Resolved(class: ClassId) = "resolved",
        /// One that the runtime must resolve and check.
        Unresolved(index: u16) = "unresolved",
    }

    /// How ready a class must be.
    pub enum Need {
        /// Loaded.
        Resolve = "resolve",
        /// Initialised, or being initialised by this thread.
        Initialize = "initialize",
        /// Loaded, or else null will do.
        IfResolved = "if_resolved",
        /// Initialised, or else null will do.
        IfInitialized = "if_initialized",
    }

    /// How a call finds its method.
    pub enum InvokeKind {
        /// It has no receiver.
        Static = "static",
        /// It names a private method or a constructor.
        Direct = "direct",
        /// By the receiver's vtable.
        Virtual = "virtual",
        /// By the vtable of the caller's superclass.
        Super = "super",
        /// By the receiver's interface table.
        Interface = "interface",
    }

    /// What a lowered call enters.
    pub enum Target {
        /// The code of the `Method*` in word 0.
        Method = "method",
        /// The function itself.
        Own = "own",
        /// An entrypoint.
        Runtime(entrypoint: Entrypoint) = "runtime",
        /// A thunk.
        Thunk(thunk: Thunk) = "thunk",
    }
}

impl Op {
    /// Whether the value belongs to no block, and may be used anywhere.
    pub fn floats(self) -> bool {
        matches!(self, Self::Const(_) | Self::Argument(_))
    }

    /// Whether the instruction ends its block.
    pub fn is_terminator(self) -> bool {
        use Op::*;
        matches!(
            self,
            Jump | Branch(_) | Switch(_) | Try | Return | TailCall(_) | Bail(_) | Unreachable
        )
    }

    /// Whether the operands may be exchanged.
    pub fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::MulWide(_))
    }

    /// Whether the result follows from the operands, and nothing else happens.
    pub fn is_arithmetic(self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Mul | Div | Rem | And | Or | Xor | Shl | Shr | Ushr | Ror)
            || matches!(self, Neg | Abs | Sqrt | Clz | SwapBytes | Extend(_) | Convert | Bitcast)
            || matches!(self, Compare(_) | Select(_) | Pair | Low | High | MulWide(_))
    }

    /// Whether the instruction may be dropped if its result is unused.
    pub fn is_removable(self) -> bool {
        use Op::*;
        match self {
            Load(region, ..) => region != Region::Atomic,
            Class(class, need) => {
                matches!(class, ClassRef::Resolved(_)) && need != Need::Initialize
            }
            InstanceOf(class) => matches!(class, ClassRef::Resolved(_)),
            Param | LengthOrZero | String(_) | LoadThread(..) | LoadSlot(_) | Address(_) => true,
            _ => self.is_arithmetic() || self.floats(),
        }
    }

    /// Whether a second instruction with the same operands adds nothing to a first.
    pub fn is_idempotent(self) -> bool {
        use Op::*;
        match self {
            Load(region, ..) => region.is_constant(),
            Class(_, need) => need <= Need::Initialize,
            Check(_) | String(_) | InstanceOf(_) | CheckCast(_) | CheckStore | LengthOrZero => true,
            _ => self.is_arithmetic(),
        }
    }

    /// Whether other code may run, or other threads' writes must become visible.
    pub fn clobbers_heap(self) -> bool {
        use Op::*;
        match self {
            Fence(kind) => kind != crate::Fence::Publish,
            Class(class, need) => {
                need == Need::Initialize || matches!(class, ClassRef::Unresolved(_))
            }
            InstanceOf(class) | CheckCast(class) | NewArray(class, _) => {
                matches!(class, ClassRef::Unresolved(_))
            }
            New(_) | FillArray(_) | Invoke(..) | InvokeUnresolved(..) | Call(_) | Catch => true,
            GetUnresolved(_) | SetUnresolved(_) | Lock(_) | Unlock | TryLock => true,
            _ => false,
        }
    }

    /// Whether the instruction may reach a handler.
    pub fn can_throw(self) -> bool {
        use Op::*;
        match self {
            Check(_) | String(_) | InstanceOf(_) | CheckCast(_) | CheckStore | Throw => true,
            New(_) | NewArray(..) | FillArray(_) | InitObject | Invoke(..) | Retry(..) => true,
            InvokeUnresolved(..) | GetUnresolved(_) | SetUnresolved(_) | Unlock => true,
            Class(_, need) => need <= Need::Initialize,
            Call(target) => target.is_safepoint(),
            _ => false,
        }
    }

    /// Whether the instruction becomes a call that loses the caller-saved registers.
    pub fn is_call(self) -> bool {
        use Op::*;
        match self {
            New(_) | NewArray(..) | FillArray(_) | InitObject | Invoke(..) | Retry(..) | Throw => {
                true
            }
            InvokeUnresolved(..) | GetUnresolved(_) | SetUnresolved(_) | Lock(_) | Unlock => true,
            Call(target) => !target.linkage().is_light(),
            _ => false,
        }
    }
}
