//! All that differs between processors.

use art_abi::Isa;

/// Where code finds the current thread.
#[derive(Clone, Copy)]
pub enum ThreadBase {
    /// In the register with this name, which the target's features reserve.
    Register(&'static str),
    /// At address 0 of the segment that LLVM models as this address space.
    AddressSpace(u32),
}

/// A processor in LLVM's words.
pub struct Target {
    pub triple: &'static str,
    pub features: &'static str,
    pub stack_pointer: &'static str,
    pub thread: ThreadBase,
    /// How many leading words are marked `inreg`, where C would pass them on the stack.
    pub inreg_words: usize,
}

impl Target {
    pub fn of(isa: Isa) -> &'static Self {
        /// LLVM's number for the segment `fs`.
        const FS: u32 = 257;
        match isa {
            Isa::Thumb2 => &Self {
                triple: "thumbv7-none-linux-androideabi",
                features: "+vfp3d16,-neon,+reserve-r9",
                stack_pointer: "sp",
                thread: ThreadBase::Register("r9"),
                inreg_words: 0,
            },
            Isa::X86 => &Self {
                triple: "i686-none-linux-android",
                features: "+sse2,+cmov",
                stack_pointer: "esp",
                thread: ThreadBase::AddressSpace(FS),
                // As near as C comes to the runtime's four.
                inreg_words: 3,
            },
        }
    }
}
