//! What the inliner has decided of each call, for a user who asks why.

use crate::MethodId;

/// The fate of one call.
#[derive(Clone, Copy, Debug)]
pub struct InlineDecision {
    /// The call's dex pc.
    pub pc: u32,
    /// The method that it names.
    pub method: MethodId,
    /// Why it is still a call, if it is.
    pub refusal: Option<Refusal>,
}

/// Why a call is not inlined. Each reads after "is not inlined:".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum Refusal {
    #[error("the pass is switched off")]
    SwitchedOff,
    #[error("its target depends on the receiver, and a guard pays only in hot code")]
    ColdDispatch,
    #[error("its target depends on the receiver, and no one or two targets are likely")]
    NoLikelyTarget,
    #[error("its class may be replaced or uninitialised, and a guard pays only in hot code")]
    ColdGuard,
    #[error("it needs a guard on a class that this file cannot look up or vouch for")]
    Unguardable,
    #[error("a shared routine stands in for it")]
    HasRoutine,
    #[error("it has no bytecode")]
    NoBytecode,
    #[error("its bytecode has {size} code units, and the limit at this frequency is {limit}")]
    TooLong { size: u32, limit: u32 },
    #[error("a copy takes about {cost} instructions, and the limit here is {limit}")]
    TooCostly { cost: u32, limit: u32 },
    #[error("with what it inlines itself, its body is too large")]
    TooManyValues,
    #[error("it has a handler, starts with something that needs a frame, or does not verify")]
    Unsuitable,
    #[error("it has a loop")]
    Loops,
    #[error("every path through it needs a frame, as for a call, a lock or a throw")]
    NeedsFrame,
    #[error("it may throw or call after it has written to memory")]
    EffectBeforeExit,
    #[error("it may register a finalizer, which needs its frame on the stack")]
    RegistersFinalizer,
    #[error("it is too many calls deep")]
    TooDeep,
    #[error("a copy would keep the real call as a fallback, which pays only in hotter code")]
    NeedsFallback,
    #[error("inlining has made this method as large as it may")]
    OverBudget,
}
