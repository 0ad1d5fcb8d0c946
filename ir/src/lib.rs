//! The SSA form between bytecode and machine code: its text form, its verifier, the passes that
//! optimise it, and its lowering to the runtime's ABI. It knows neither dex files nor processors.

pub mod analysis;
mod builder;
mod effects;
mod entities;
mod fold;
mod frames;
mod function;
mod lower;
mod memory;
mod op;
mod passes;
mod pipeline;
mod remarks;
mod steps;
mod text;
mod thunk;
mod transform;
mod types;
mod verify;
mod world;

pub use builder::Builder;
pub use entities::{Blob, Block, ClassId, MethodId, RootSet, State, Table, Value};
pub use fold::possible_bits;
pub use frames::{DeadReference, DexFrame, FrameState};
pub use function::{BlockData, Edge, Function, Header, Inst, List, Site};
pub use lower::{
    Access, Allocated, Allocator, Amount, Native, Natives, Rounding, Routine, Shortcut, Variable,
};
pub use memory::{AliasSet, Fence, Region, Slot, Width};
pub use op::{ClassRef, InvokeKind, Need, Op, Target, Trap};
pub use passes::{InlineDecision, Refusal};
pub use pipeline::{Observer, Pipeline, lower_thunk};
pub use remarks::{Remark, explain};
pub use steps::{Pass, Passes, STEPS, Step, UnknownPass};
pub use text::{Declarations, Entity, Module, ModuleError, Names, ParseError};
pub use thunk::{CallCheck, Linkage, Shape, Thunk, ThunkTarget};
pub use types::{Cond, Type};
pub use verify::{Problem, Stage, VerifyError, verify};
pub use world::{ClassInfo, Guess, Machine, MethodInfo, Provenance, TextClasses, World};
