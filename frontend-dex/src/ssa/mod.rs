//! From verified bytecode to SSA, and the answers to the optimiser's questions.

mod blocks;
mod frame_states;
mod frame_types;
mod guesses;
mod insns;
mod lifetimes;
mod names;
mod narrowing;
mod params;
mod program;
mod survey;

pub use self::frame_types::{FrameTypes, Origin, Part, Register, RegisterType, TooLarge};
pub use self::params::TooCostly;
pub use self::program::{ClassPath, Image, Program};
pub use self::survey::Survey;

/// How many references to classes, fields and methods some bytecode makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct References {
    /// Those that compiled code uses directly.
    pub resolved: usize,
    /// Those that it leaves to the runtime's slow paths.
    pub unresolved: usize,
}

impl std::ops::AddAssign for References {
    fn add_assign(&mut self, other: Self) {
        self.resolved += other.resolved;
        self.unresolved += other.unresolved;
    }
}
