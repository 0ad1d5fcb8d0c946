//! The tests that execute code.

mod image;
