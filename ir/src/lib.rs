//! The SSA form between bytecode and machine code: its text form, its verifier, the passes that
//! optimise it, and its lowering to the runtime's ABI. It knows neither dex files nor processors.

pub mod analysis;
mod builder;
mod entities;
mod fold;
mod function;
mod lower;
mod memory;
mod op;
mod passes;
mod pipeline;
mod text;
mod thunk;
mod types;
mod verify;
mod world;

pub use builder::Builder;
pub use entities::{Blob, Block, ClassId, MethodId, Table, Value};
pub use fold::possible_bits;
pub use function::{BlockData, Edge, Function, Header, Inst, List, Site};
pub use memory::{Fence, Region, Slot, Width};
pub use op::{ClassRef, InvokeKind, Need, Op, Target, Trap};
pub use pipeline::{Observer, Pass, Passes, Pipeline, UnknownPass, lower_thunk};
pub use text::{Module, ModuleError, ParseError};
pub use thunk::{Linkage, Routine, Shape, Thunk};
pub use types::{Cond, Type};
pub use verify::{Problem, Stage, VerifyError, verify};
pub use world::{ClassInfo, Guess, Machine, MethodInfo, World};
