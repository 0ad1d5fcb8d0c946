//! The classes of the boot class path and of an app, laid out as the runtime will lay them out.
//!
//! A [`World`] costs almost nothing to make. It loads a class or resolves a reference when first
//! asked, from any thread, and afterwards answers without locking.

mod access;
mod class;
mod fields;
mod hierarchy;
mod ids;
mod lazy;
mod load;
mod resolve;
mod search;
mod vtable;
mod world;

pub use access::{Call, FieldUse};
pub use class::{Class, Field, LinkError, Method};
pub use ids::{ClassId, DexId, MethodId};
pub(crate) use lazy::LazyTable;
pub use load::HierarchyError;
pub(crate) use resolve::Resolved;
pub(crate) use search::TypeResolver;
pub use world::{TooManyFiles, World};
