//! The first page of the library: as much ELF as a search for a symbol reads.

use crate::memory::{Memory, TRAPS};

/// Just below the entrypoints.
const BASE: u32 = TRAPS - 4096;
const PROGRAM_HEADERS: u32 = 0x40;
const DYNAMIC: u32 = 0x100;
const HASH: u32 = 0x200;
const SYMBOLS: u32 = 0x400;
const STRINGS: u32 = 0x800;
/// So few that each chain has several names.
const BUCKETS: u32 = 5;

/// The System V ABI's hash function.
fn hash(name: &str) -> u32 {
    let mut hash = 0u32;
    for byte in name.bytes() {
        hash = (hash << 4).wrapping_add(byte.into());
        let top = hash & 0xf000_0000;
        hash = (hash ^ (top >> 24)) & !top;
    }
    hash
}

/// Writes the page, for symbols with these names and addresses.
pub fn write<'a>(memory: &mut Memory, symbols: impl Iterator<Item = (&'a str, u32)>) {
    let [pt_load, pt_dynamic, dt_needed, dt_hash, dt_strtab, dt_symtab] = [1, 2, 1, 4, 5, 6];
    let words: [(u32, &[u32]); 6] = [
        (0, &[u32::from_le_bytes(*b"\x7fELF")]),
        (28, &[PROGRAM_HEADERS]),
        (PROGRAM_HEADERS, &[pt_load]),
        (PROGRAM_HEADERS + 32, &[pt_dynamic, DYNAMIC, DYNAMIC]),
        (DYNAMIC, &[dt_needed, 0, dt_symtab, SYMBOLS, dt_hash, HASH, dt_strtab, STRINGS]),
        (HASH, &[BUCKETS]),
    ];
    for (start, words) in words {
        (0..).step_by(4).zip(words).for_each(|(at, &word)| memory.set(BASE + start, at, word));
    }
    let mut name_offset = 1;
    for (number, (name, address)) in (1..).zip(symbols) {
        let symbol = BASE + SYMBOLS + 16 * number;
        memory.set(symbol, 0, name_offset);
        memory.set(symbol, 4, address - BASE);
        let text = memory.bytes_mut(BASE + STRINGS + name_offset, name.len() as u32);
        text.copy_from_slice(name.as_bytes());
        name_offset += name.len() as u32 + 1;

        let [bucket, chain] =
            [hash(name) % BUCKETS, BUCKETS + number].map(|at| BASE + HASH + 8 + 4 * at);
        memory.set(chain, 0, memory.get(bucket, 0));
        memory.set(bucket, 0, number);
        memory.set(BASE + HASH, 4, number + 1);
    }
}
