//! What the user may choose.

use std::sync::Arc;

use art_abi::Isa;
use frontend_dex::profile::Profile;
use ir::Passes;

/// Which methods get code, and what for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Filter {
    /// Only native methods, which cannot do without
    InterpretOnly,
    /// All but class initialisers, for size wherever there is no loop
    Space,
    /// The same as speed
    Balanced,
    /// All but class initialisers, which run once
    #[default]
    Speed,
    /// Class initialisers too
    Everything,
}

/// How to compile.
#[derive(Clone, Debug)]
pub struct Options {
    /// The processor.
    pub isa: Isa,
    /// Its optional features.
    pub cpu_features: Vec<String>,
    /// Whether null and stack checks are left to faults, which needs the library in `preload/`.
    pub implicit_checks: bool,
    /// The optimisations.
    pub passes: Passes,
    /// Which methods get code.
    pub filter: Filter,
    /// Which methods are hot. Without one, the compiler guesses.
    pub profile: Option<Arc<Profile>>,
    /// Whether every method and call site counts as hot, so that tests reach the optimiser.
    pub all_hot: bool,
    /// Whether the user promises that the device resolves no class of the file elsewhere.
    pub closed_world: bool,
    /// Whether the runtime can rebuild each frame for its interpreter, as it does when a debugger
    /// attaches.
    pub debuggable: bool,
    /// Whether to run the IR's verifier after each step, and regalloc2's checker.
    pub check: bool,
    /// Whether to record which bytecode instruction each piece of code belongs to.
    pub source_map: bool,
    /// Whether to time each stage.
    pub timings: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            isa: Isa::Thumb2,
            cpu_features: Vec::new(),
            implicit_checks: false,
            passes: Passes::ALL,
            filter: Filter::default(),
            profile: None,
            all_hot: false,
            closed_world: false,
            debuggable: false,
            check: false,
            source_map: false,
            timings: false,
        }
    }
}
