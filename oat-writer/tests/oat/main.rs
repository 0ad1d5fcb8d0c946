//! Writes files with a made-up instruction set, and reads them back.

mod boot;
mod image;
mod linking;
mod output;
mod support;
mod tables;
