//! The frontend's tests, as one program.

mod archives;
mod editing;
mod exercise;
mod leniency;
mod linking;
mod mutate;
mod mutation;
mod profiles;
mod quickened;
mod reader;
mod scale;
mod support;
mod verifier;
