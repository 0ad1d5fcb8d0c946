//! What a compilation did, and where its time went.

use std::ops::{AddAssign, Index};
use std::time::{Duration, Instant};

use frontend_dex::ssa::References;

/// A stage of compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Unpacking and validating the input.
    Read,
    /// Laying out classes, and surveying their calls.
    Link,
    /// Verifying and typing bytecode.
    Verify,
    /// Building SSA.
    Ssa,
    /// Optimising and lowering.
    Optimise,
    /// Selecting instructions.
    Select,
    /// Allocating registers.
    Allocate,
    /// Finding roots, and encoding code and tables.
    Emit,
    /// Sharing the code that repeats, and laying out the methods that have waited for that.
    Outline,
    /// Linking and saving the OAT file.
    Write,
}

impl Stage {
    /// Every stage in order, with its name.
    pub const ALL: [(Self, &str); 10] = [
        (Self::Read, "read"),
        (Self::Link, "link"),
        (Self::Verify, "verify"),
        (Self::Ssa, "ssa"),
        (Self::Optimise, "optimise"),
        (Self::Select, "select"),
        (Self::Allocate, "allocate"),
        (Self::Emit, "emit"),
        (Self::Outline, "outline"),
        (Self::Write, "write"),
    ];
}

/// The time that each stage took, summed over threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timings {
    stages: [Duration; Stage::ALL.len()],
    /// The parts of [`Stage::Optimise`].
    steps: [Duration; ir::STEPS.len()],
}

impl Timings {
    /// The name and the time of each step of [`Stage::Optimise`].
    pub fn steps(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        // The first step is only a name for the frontend's output.
        ir::STEPS.iter().map(|step| step.name).zip(self.steps).skip(1)
    }

    /// Does `work`, and charges its time to `stage`.
    pub fn measure<T>(&mut self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.stages[stage as usize] += start.elapsed();
        result
    }
}

impl Index<Stage> for Timings {
    type Output = Duration;

    fn index(&self, stage: Stage) -> &Duration {
        &self.stages[stage as usize]
    }
}

impl AddAssign for Timings {
    fn add_assign(&mut self, other: Self) {
        let totals = self.stages.iter_mut().chain(&mut self.steps);
        totals.zip(other.stages.into_iter().chain(other.steps)).for_each(|(it, more)| *it += more);
    }
}

/// Times consecutive stages, if it is running.
pub(super) struct Stopwatch {
    pub timings: Timings,
    last: Option<Instant>,
}

impl Stopwatch {
    pub fn new(running: bool) -> Self {
        Self { timings: Timings::default(), last: running.then(Instant::now) }
    }

    /// Charges the time since the last lap to `stage`, and yields it.
    pub fn lap(&mut self, stage: Stage) -> Option<Duration> {
        let last = self.last.as_mut()?;
        let start = std::mem::replace(last, Instant::now());
        self.timings.stages[stage as usize] += *last - start;
        Some(*last - start)
    }

    /// Charges it to a step of the optimiser.
    pub fn lap_step(&mut self, step: &ir::Step) {
        if let Some(time) = self.lap(Stage::Optimise) {
            self.timings.steps[step.index()] += time;
        }
    }
}

/// A method that the compiler could not compile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Its Java name.
    pub method: String,
    /// What went wrong.
    pub reason: String,
}

/// What a compilation did.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How many methods have code.
    pub methods: usize,
    /// The bytes of their bytecode.
    pub bytecode_bytes: usize,
    /// Their references to classes, fields and methods.
    pub references: References,
    /// How many classes fail verification, and so have no code.
    pub rejected_classes: usize,
    /// The methods that should have code, but are left to the interpreter.
    pub failures: Vec<Failure>,
    /// Where the time went, if the options asked.
    pub timings: Timings,
}

impl AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.methods += other.methods;
        self.bytecode_bytes += other.bytecode_bytes;
        self.references += other.references;
        self.rejected_classes += other.rejected_classes;
        self.failures.extend(other.failures);
        self.timings += other.timings;
    }
}
