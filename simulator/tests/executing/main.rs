//! The tests that execute code.

mod allocation;
mod boot;
mod checks;
mod faults;
mod image;
mod ir_files;
mod jni;
mod observers;
mod pieces;
mod programs;
mod random;
mod regressions;
mod routines;

use art_abi::Isa;

const ISAS: [Isa; 2] = Isa::ALL;
