//! Tools that passes share for changing a function's shape.

mod clone;
mod preheaders;
mod simplify_cfg;
mod ssa;
mod versions;

pub(crate) use clone::{Cloner, Source};
pub(crate) use preheaders::{funnel, make_preheaders};
pub(crate) use simplify_cfg::{retain_params, simplify_cfg};
pub(crate) use ssa::{SsaBuilder, Use};
pub(crate) use versions::merge_versions;
