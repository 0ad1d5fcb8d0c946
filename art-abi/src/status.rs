//! How far a class has come towards being usable.

/// The class statuses that an OAT file may record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(i32)]
pub enum ClassStatus {
    /// Using the class throws `VerifyError`.
    Error = -1,
    /// The compiler could not load the class; the runtime verifies it.
    NotReady = 0,
    /// The runtime verifies the class.
    RetryVerificationAtRuntime = 5,
    /// The runtime trusts the bytecode.
    Verified = 7,
    /// Like `Verified` in an OAT file. In a class object, the initialiser has finished.
    Initialized = 9,
}

impl ClassStatus {
    /// The status with this value, if an OAT file may record it.
    pub fn from_raw(raw: i32) -> Option<Self> {
        use ClassStatus::*;
        [Error, NotReady, RetryVerificationAtRuntime, Verified, Initialized]
            .into_iter()
            .find(|&status| status as i32 == raw)
    }
}
