//! The operations. Each lists its operands in brackets.

use art_abi::Entrypoint;

use crate::text::token_enum;
use crate::{
    AliasSet, Blob, ClassId, Cond, Fence, MethodId, Region, Slot, State, Table, Thunk, Width,
};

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
        /// `[array]` The length of an array that is not null.
        Length = "length",
        /// `[object]` The class of an object that is not null.
        ClassOf = "class_of",
        /// `[object]` The class that declares the method in a slot of the object's vtable.
        Implementer(slot: u16) = "implementer",
        /// `[object]` The same object, at a point where a test has shown that it is null or an
        /// instance of the class. Whatever relies on the test takes this value, and so cannot rise
        /// above it. One without a test tells `System.arraycopy` which kind of numbers it copies.
        Refine(class: ClassRef) = "refine",
        /// `[array]` The length of an array, or 0 for null.
        LengthOrZero = "length_or_zero",
        /// `[object]` The object's address as a number, which does not keep it alive.
        IdentityHash = "identity_hash",
        /// Orders memory accesses.
        Fence(kind: Fence) = "fence",
        /// Throws unless the trap's operands are in order.
        Check(trap: Trap) = "check",
        /// Lets the thread be suspended. It may act only once in a thousand runs.
        Poll = "poll",
        /// `[values..]` What the live dex registers hold during the call at this instruction's pc.
        FrameState(state: State) = "frame_state",
        /// Starts the handler at this instruction's pc, and yields the exception.
        Catch = "catch",

        /// A class object.
        Class(class: ClassRef, need: Need) = "class",
        /// Lets later `if_initialized` and `if_trusted` lookups find the class, if it qualifies.
        Trust(class: ClassId) = "trust",
        /// A string literal.
        String(index: u32) = "string",
        /// A string literal, or null if the runtime has not made it yet.
        StringIfResolved(index: u32) = "string_if_resolved",
        /// `[object]` 1 if the object is an instance of the class, else 0.
        InstanceOf(class: ClassRef) = "instance_of",
        /// `[object]` Throws unless the object is null or an instance of the class.
        CheckCast(class: ClassRef) = "check_cast",
        /// `[array, value]` or `[array, value, class]` Throws unless the array can hold the value. It
        /// surely can if it has exactly that class.
        CheckStore = "check_store",
        /// Allocates an object.
        New(class: ClassRef) = "new",
        /// `[length]` Allocates an array. If `refused`, it is for a `filled-new-array` of a type
        /// that the runtime throws for.
        NewArray(class: ClassRef, refused: bool) = "new_array",
        /// Like `New`, but yields null wherever that would need the runtime, as it does for a class
        /// that is not yet initialised. It is no safepoint, and may fail freely.
        TryNew(class: ClassId) = "try_new",
        /// `[length]` Likewise for `NewArray`. It fails for over about 500 bytes.
        TryNewArray(class: ClassId) = "try_new_array",
        /// `[array]` Copies a `fill-array-data` payload.
        FillArray(payload: Blob) = "fill_array",
        /// `[object]` What `Object.<init>` does: registers the finalizer, if there is one.
        InitObject = "init_object",
        /// `[object]` Ends a constructor: whoever sees the object from now on sees its final fields.
        Publish = "publish",
        /// `[arguments..]` Calls a method. A receiver is not null.
        Invoke(kind: InvokeKind, index: u16, method: MethodId) = "invoke",
        /// `[arguments..]` An `Invoke` in place of an inlined body whose guard or check has failed.
        /// If it returns at all, it has written only `writes`.
        Retry(kind: InvokeKind, index: u16, method: MethodId, writes: AliasSet) = "retry",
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
        /// `[base]` Reads an `i32` or an `i64` for the `StoreConditional` that follows closely.
        LoadLinked(offset: i32) = "load_linked",
        /// `[new, base, old]` Replaces the `old` value that `LoadLinked` has read, if it is still
        /// there, and yields 0. It may fail freely, and orders no other access.
        StoreConditional(offset: i32) = "store_conditional",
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
        /// One that is known, and may be used from here. The operation may have to load or
        /// initialise it, which runs code.
        Resolved(class: ClassId) = "resolved",
        /// Like `Resolved`, where it is already as loaded or initialised as the operation needs.
        Ready(class: ClassId) = "ready",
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
        /// Initialised, and with the definitions that it and its superclasses had at compile time;
        /// or else null will do.
        IfTrusted = "if_trusted",
    }

    /// How a call finds its method.
    pub enum InvokeKind {
        /// It has no receiver.
        Static = "static",
        /// It runs the very method that it names, on a receiver.
        Direct = "direct",
        /// By the receiver's vtable.
        Virtual = "virtual",
        /// By the vtable of the caller's superclass. An `Invoke` gives the method that is there.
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

impl ClassRef {
    /// The class, if it is known at compile time.
    pub fn known(self) -> Option<ClassId> {
        match self {
            Self::Resolved(class) | Self::Ready(class) => Some(class),
            Self::Unresolved(_) => None,
        }
    }

    /// Whether an operation can use the class without running a loader or an initialiser.
    pub fn is_ready(self) -> bool {
        matches!(self, Self::Ready(_))
    }
}

impl Need {
    /// Whether the lookup only reads a cache, and yields null on a miss.
    pub fn may_miss(self) -> bool {
        !matches!(self, Self::Resolve | Self::Initialize)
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

    /// The class that the operation names.
    pub fn class_mut(&mut self) -> Option<&mut ClassRef> {
        use Op::*;
        match self {
            Class(class, _) | InstanceOf(class) | CheckCast(class) | Refine(class) => Some(class),
            New(class) | NewArray(class, _) => Some(class),
            _ => None,
        }
    }

    /// The class that the operation names.
    pub fn class(mut self) -> Option<ClassRef> {
        self.class_mut().copied()
    }
}
