//! All that is known of one method's way through the compiler.

use std::fmt::Display;

use ir::{Function, InlineDecision, Names, Pass, Passes, Remark, STEPS, World};
use oatmill::{MethodError, Watch};

use super::listing::Emitted;
use crate::inspect::DexLine;

/// The backend's steps. The last one's listing is a disassembly.
pub const MACHINE_STEPS: [&str; 3] = ["select", "allocate", "emit"];

/// Every name that `--after` takes: those of the steps, and of the passes in them.
pub fn step_names() -> Vec<&'static str> {
    STEPS.iter().flat_map(ir::Step::names).chain(MACHINE_STEPS).collect()
}

pub struct Trace<'a> {
    pub name: String,
    /// Absent for a function of IR text.
    pub origin: Option<DexOrigin>,
    pub world: &'a dyn World,
    pub names: Names<'a>,
    pub passes: Passes,
    pub steps: Recorder,
    pub inlining: Vec<InlineDecision>,
    pub code: Result<Emitted<'a>, MethodError>,
}

/// Where in the input a method is.
pub struct DexOrigin {
    /// The position of its dex file.
    pub file: usize,
    pub bytecode: Vec<DexLine>,
}

/// Keeps a copy of a method after each step, since its names can be looked up only afterwards.
pub struct Recorder {
    listings: MachineListings,
    pub ir: Vec<Snapshot>,
    pub machine: Vec<MachineSnapshot>,
}

/// Whether the backend's listings are kept, which take long to make.
#[derive(Clone, Copy)]
pub enum MachineListings {
    Skipped,
    Plain,
    WithDexPcs,
}

impl Recorder {
    pub fn new(listings: MachineListings) -> Self {
        Self { listings, ir: Vec::new(), machine: Vec::new() }
    }
}

pub struct Snapshot {
    pub step: &'static ir::Step,
    pub func: Function,
}

pub struct MachineSnapshot {
    pub step: &'static str,
    pub text: String,
}

impl Watch for Recorder {
    fn ir(&mut self, name: &'static str, func: &Function) {
        let step = STEPS.iter().find(|step| step.name == name).expect("it is a step's name");
        self.ir.push(Snapshot { step, func: func.clone() });
    }

    fn machine(&mut self, step: backends::Step, listing: &dyn Display) {
        let text = match self.listings {
            _ if step == backends::Step::Emit => return,
            MachineListings::Skipped => return,
            MachineListings::Plain => listing.to_string(),
            MachineListings::WithDexPcs => format!("{listing:#}"),
        };
        self.machine.push(MachineSnapshot { step: MACHINE_STEPS[step as usize], text });
    }
}

impl Trace<'_> {
    pub fn remarks(&self) -> Vec<Remark> {
        // Placing polls reshapes loops, and hides what was known of them.
        let optimised =
            self.steps.ir.iter().take_while(|it| !it.step.passes.contains(&Pass::Polls));
        let Some(last) = optimised.last() else { return Vec::new() };
        let mut func = last.func.clone();
        func.resolve_all();
        ir::explain(&func, &self.inlining, self.world, self.passes, self.names)
    }
}
