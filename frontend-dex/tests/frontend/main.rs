//! The frontend's tests, as one program.

mod archives;
mod editing;
mod exercise;
mod linking;
mod mutate;
mod mutation;
mod reader;
mod scale;
mod support;
mod verifier;
