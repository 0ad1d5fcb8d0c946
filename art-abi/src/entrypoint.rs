//! The functions that compiled code reaches through its thread.

/// How an entrypoint is called, and what it may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntrypointKind {
    /// It takes up to four words, and neither throws nor lets the stack be walked.
    Plain,
    /// It takes up to four words, and may collect or throw.
    Safepoint,
    /// It takes up to four words, and always throws.
    Throw,
    /// It takes a method's arguments, and goes on to a method.
    Trampoline,
    /// It is a C function, for code that has told the thread of its own frame.
    Native,
}

macro_rules! entrypoints {
    ($($name:ident = $offset:literal: $kind:ident,)*) => {
        /// A slot in the thread's table of Quick entrypoints.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Entrypoint {
            $(#[doc = concat!("`p", stringify!($name), "`")] $name = $offset,)*
        }

        impl Entrypoint {
            /// Every entrypoint, by ascending offset.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// How it is called, and what it may do.
            pub const fn kind(self) -> EntrypointKind {
                match self {
                    $(Self::$name => EntrypointKind::$kind,)*
                }
            }

            /// The runtime's name for the slot, less its `p` prefix.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }
        }
    };
}

entrypoints! {
    AllocArray = 336: Safepoint,
    AllocArrayWithAccessCheck = 340: Safepoint,
    AllocObject = 344: Safepoint,
    AllocObjectWithAccessCheck = 348: Safepoint,
    CheckAndAllocArray = 352: Safepoint,
    CheckAndAllocArrayWithAccessCheck = 356: Safepoint,
    InstanceofNonTrivial = 360: Plain,
    CanPutArrayElement = 364: Safepoint,
    CheckCast = 368: Safepoint,
    InitializeStaticStorage = 372: Safepoint,
    InitializeTypeAndVerifyAccess = 376: Safepoint,
    InitializeType = 380: Safepoint,
    ResolveString = 384: Safepoint,
    Set32Instance = 388: Safepoint,
    Set32Static = 392: Safepoint,
    Set64Instance = 396: Safepoint,
    Set64Static = 400: Safepoint,
    SetObjInstance = 404: Safepoint,
    SetObjStatic = 408: Safepoint,
    Get32Instance = 412: Safepoint,
    Get32Static = 416: Safepoint,
    Get64Instance = 420: Safepoint,
    Get64Static = 424: Safepoint,
    GetObjInstance = 428: Safepoint,
    GetObjStatic = 432: Safepoint,
    HandleFillArrayData = 436: Safepoint,
    JniMethodStart = 440: Native,
    JniMethodStartSynchronized = 444: Native,
    JniMethodEnd = 448: Native,
    JniMethodEndSynchronized = 452: Native,
    JniMethodEndWithReference = 456: Native,
    JniMethodEndWithReferenceSynchronized = 460: Native,
    LockObject = 464: Safepoint,
    UnlockObject = 468: Safepoint,
    CmpgDouble = 472: Plain,
    CmpgFloat = 476: Plain,
    CmplDouble = 480: Plain,
    CmplFloat = 484: Plain,
    Fmod = 488: Plain,
    Sqrt = 492: Plain,
    L2d = 496: Plain,
    Fmodf = 500: Plain,
    L2f = 504: Plain,
    D2iz = 508: Plain,
    F2iz = 512: Plain,
    Idivmod = 516: Plain,
    D2l = 520: Plain,
    F2l = 524: Plain,
    Ldiv = 528: Plain,
    Ldivmod = 532: Plain,
    Lmul = 536: Plain,
    ShlLong = 540: Plain,
    ShrLong = 544: Plain,
    UshrLong = 548: Plain,
    IndexOf = 552: Plain,
    Memcmp16 = 556: Plain,
    StringCompareTo = 560: Plain,
    Memcpy = 564: Plain,
    QuickResolutionTrampoline = 568: Trampoline,
    QuickToInterpreterBridge = 572: Trampoline,
    InvokeDirectTrampolineWithAccessCheck = 576: Trampoline,
    InvokeInterfaceTrampoline = 580: Trampoline,
    InvokeInterfaceTrampolineWithAccessCheck = 584: Trampoline,
    InvokeStaticTrampolineWithAccessCheck = 588: Trampoline,
    InvokeSuperTrampolineWithAccessCheck = 592: Trampoline,
    InvokeVirtualTrampolineWithAccessCheck = 596: Trampoline,
    CheckSuspend = 600: Native,
    TestSuspend = 604: Safepoint,
    DeliverException = 608: Throw,
    ThrowArrayBounds = 612: Throw,
    ThrowDivZero = 616: Throw,
    ThrowNoSuchMethod = 620: Throw,
    ThrowNullPointer = 624: Throw,
    ThrowStackOverflow = 628: Throw,
}

impl Entrypoint {
    /// The slot's offset from the start of the thread.
    pub const fn offset(self) -> i32 {
        self as i32
    }

    /// The entrypoint at a thread offset.
    pub fn at(offset: i32) -> Option<Self> {
        Self::ALL.iter().copied().find(|entrypoint| entrypoint.offset() == offset)
    }
}
