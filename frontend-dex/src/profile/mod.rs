//! Profiles, which name a program's hot methods: Android's baseline-profile text, or a method trace.

mod rules;
mod text;
mod trace;

pub use rules::{Profile, ProfileError};
