//! The functions that compiled code reaches through its thread.

macro_rules! entrypoints {
    ($($name:ident = $offset:literal,)*) => {
        /// A slot in the thread's table of Quick entrypoints.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Entrypoint {
            $(#[doc = concat!("`p", stringify!($name), "`")] $name = $offset,)*
        }

        impl Entrypoint {
            /// Every entrypoint, by ascending offset.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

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
    AllocArray = 336,
    AllocArrayWithAccessCheck = 340,
    AllocObject = 344,
    AllocObjectWithAccessCheck = 348,
    CheckAndAllocArray = 352,
    CheckAndAllocArrayWithAccessCheck = 356,
    InstanceofNonTrivial = 360,
    CanPutArrayElement = 364,
    CheckCast = 368,
    InitializeStaticStorage = 372,
    InitializeTypeAndVerifyAccess = 376,
    InitializeType = 380,
    ResolveString = 384,
    Set32Instance = 388,
    Set32Static = 392,
    Set64Instance = 396,
    Set64Static = 400,
    SetObjInstance = 404,
    SetObjStatic = 408,
    Get32Instance = 412,
    Get32Static = 416,
    Get64Instance = 420,
    Get64Static = 424,
    GetObjInstance = 428,
    GetObjStatic = 432,
    HandleFillArrayData = 436,
    JniMethodStart = 440,
    JniMethodStartSynchronized = 444,
    JniMethodEnd = 448,
    JniMethodEndSynchronized = 452,
    JniMethodEndWithReference = 456,
    JniMethodEndWithReferenceSynchronized = 460,
    LockObject = 464,
    UnlockObject = 468,
    CmpgDouble = 472,
    CmpgFloat = 476,
    CmplDouble = 480,
    CmplFloat = 484,
    Fmod = 488,
    Sqrt = 492,
    L2d = 496,
    Fmodf = 500,
    L2f = 504,
    D2iz = 508,
    F2iz = 512,
    Idivmod = 516,
    D2l = 520,
    F2l = 524,
    Ldiv = 528,
    Ldivmod = 532,
    Lmul = 536,
    ShlLong = 540,
    ShrLong = 544,
    UshrLong = 548,
    IndexOf = 552,
    Memcmp16 = 556,
    StringCompareTo = 560,
    Memcpy = 564,
    QuickResolutionTrampoline = 568,
    QuickToInterpreterBridge = 572,
    InvokeDirectTrampolineWithAccessCheck = 576,
    InvokeInterfaceTrampoline = 580,
    InvokeInterfaceTrampolineWithAccessCheck = 584,
    InvokeStaticTrampolineWithAccessCheck = 588,
    InvokeSuperTrampolineWithAccessCheck = 592,
    InvokeVirtualTrampolineWithAccessCheck = 596,
    CheckSuspend = 600,
    TestSuspend = 604,
    DeliverException = 608,
    ThrowArrayBounds = 612,
    ThrowDivZero = 616,
    ThrowNoSuchMethod = 620,
    ThrowNullPointer = 624,
    ThrowStackOverflow = 628,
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
