//! The processors, and the runtime's calling convention on each.

/// Declares [`Isa`] together with the list of its variants, so that the list cannot miss one.
macro_rules! processors {
    ($($(#[$doc:meta])* $name:ident = $number:literal,)*) => {
        /// A processor, numbered as in the OAT header.
        ///
        /// Code that depends on the processor matches on this without a wildcard, or goes through
        /// [`Isa::ALL`]. A new variant then fails the build wherever there is work to do.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u32)]
        pub enum Isa {
            $($(#[$doc])* $name = $number,)*
        }

        impl Isa {
            /// Every processor.
            pub const ALL: [Self; [$($number),*].len()] = [$(Self::$name),*];
        }
    };
}

processors! {
    /// ARMv7 with VFP, in Thumb state.
    Thumb2 = 2,
    /// 32-bit x86 with SSE2.
    X86 = 3,
}

/// The managed calling convention of one processor. Registers go by their hardware numbers.
#[derive(Debug)]
pub struct Convention {
    /// The callee's `Method*` then three argument words; or an entrypoint's four argument words.
    pub arguments: [u8; 4],
    /// The low and high words of a result.
    pub results: [u8; 2],
    /// Where `Ldivmod` leaves its remainder.
    pub long_remainder: [u8; 2],
    /// Whether floating-point results come in the first floating-point register.
    pub float_result_in_fpu: bool,
    /// The core registers that calls preserve, a bit each.
    pub callee_saved: u32,
    /// The bit of a core spill mask that stands for the return address.
    pub return_address_bit: u32,
    /// What a code offset has added to it to form an entry point.
    pub entry_bias: u32,
    /// How many argument words a C function takes in registers.
    pub c_argument_registers: usize,
    /// Whether C aligns 64-bit arguments to even words.
    pub c_aligns_wide: bool,
}

impl Isa {
    /// The processor's calling convention.
    pub const fn convention(self) -> &'static Convention {
        match self {
            Self::Thumb2 => &Convention {
                arguments: [0, 1, 2, 3],
                results: [0, 1],
                long_remainder: [2, 3],
                float_result_in_fpu: false,
                callee_saved: 0b1101_1110_0000,
                return_address_bit: 1 << 14,
                entry_bias: 1,
                c_argument_registers: 4,
                c_aligns_wide: true,
            },
            Self::X86 => &Convention {
                arguments: [0, 1, 2, 3],
                results: [0, 2],
                long_remainder: [0, 2],
                float_result_in_fpu: true,
                callee_saved: 0b1110_0000,
                return_address_bit: 1 << 8,
                entry_bias: 0,
                c_argument_registers: 0,
                c_aligns_wide: false,
            },
        }
    }

    /// The name that dex2oat's `--instruction-set` takes.
    pub const fn dex2oat_name(self) -> &'static str {
        match self {
            Self::Thumb2 => "arm",
            Self::X86 => "x86",
        }
    }

    /// The name that `--backend` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Thumb2 => "thumb2",
            Self::X86 => "x86",
        }
    }
}
