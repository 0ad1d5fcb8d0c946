//! The text form and the verifier. The passes are tested from the files in `tests/files`.

mod text;
mod verify;
