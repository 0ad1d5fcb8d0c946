//! Writes files with a made-up instruction set, and reads them back.

mod boot;
mod image;
mod linking;
mod output;
mod packing;
mod support;
mod tables;
