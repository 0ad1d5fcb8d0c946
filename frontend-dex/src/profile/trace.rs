//! A method trace, as the runtime's `trace.cc` writes it for `Debug.startMethodTracing`.
//!
//! Text comes first, whose section `*methods` gives each method an address. After `*end` come a
//! binary header, and a record for each entry to a method and each exit from one.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::dex::{u16_at, u32_at};

pub(super) const MAGIC: &[u8] = b"*version";
const END_OF_TEXT: &[u8] = b"\n*end\n";
const DATA_MAGIC: &[u8] = b"SLOW";
/// Where the binary header has the offset of the records, and their size.
const RECORDS_OFFSET: usize = 6;
const RECORD_SIZE: usize = 16;
/// A record has a thread's number, and then a method's address with an action in its low bits.
const RECORD_METHOD: usize = 2;
const ACTION_BITS: u32 = 3;
const ENTER: u32 = 0;

/// The hot methods are the most called ones, up to this share of all calls. One that is called
/// seldom and runs long has a loop, and a loop is compiled for speed anyway.
const HOT_PERCENT: u64 = 99;

/// The hot methods, the most called first; `None` if the file is damaged.
pub(super) fn hot_methods(bytes: &[u8]) -> Option<Vec<String>> {
    let end = bytes.windows(END_OF_TEXT.len()).position(|window| window == END_OF_TEXT)?;
    let calls = count_calls(&bytes[end + END_OF_TEXT.len()..])?;
    let text = String::from_utf8_lossy(&bytes[..end]);
    let mut methods = Vec::new();
    for line in text.lines().skip_while(|&line| line != "*methods").skip(1) {
        let [address, class, name, signature, ..] = Vec::from_iter(line.split('\t'))[..] else {
            return None;
        };
        let address = u32::from_str_radix(address.trim_start_matches("0x"), 16).ok()?;
        if let Some(&count) = calls.get(&address) {
            methods.push((
                Reverse(count),
                format!("L{};->{name}{signature}", class.replace('.', "/")),
            ));
        }
    }
    methods.sort();
    let mut left = (HOT_PERCENT * calls.values().sum::<u64>()).div_ceil(100);
    let mut hot = Vec::new();
    for (Reverse(count), name) in methods {
        if left == 0 {
            break;
        }
        left = left.saturating_sub(count);
        hot.push(name);
    }
    Some(hot)
}

/// How often the method at each address was entered.
fn count_calls(data: &[u8]) -> Option<FxHashMap<u32, u64>> {
    let size = usize::from(u16_at(data, RECORD_SIZE));
    if !data.starts_with(DATA_MAGIC) || size < RECORD_METHOD + 4 {
        return None;
    }
    let mut calls = FxHashMap::default();
    for record in data.get(u16_at(data, RECORDS_OFFSET).into()..)?.chunks_exact(size) {
        let word = u32_at(record, RECORD_METHOD);
        if word & ACTION_BITS == ENTER {
            *calls.entry(word).or_default() += 1;
        }
    }
    Some(calls)
}
