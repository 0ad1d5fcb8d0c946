//! Finds symbols in the loaded `libart.so`, as the dynamic linker would.
//!
//! We know one address in the library: the thread's `AllocObject` entrypoint. The ELF header is at
//! the start of some page below it, and leads to the dynamic section and its hash table. But another
//! library may have replaced that entrypoint, and then none of this need be there. So every read is
//! a [`peek`], and every loop is bounded.

use art_abi::Entrypoint;
use art_abi::libart::Symbol;

use super::state::process;
use super::system::{PAGE_SIZE, peek, peek_byte};
use crate::{Block, Builder, Cond, Op, Region, Type, Value, Width};

/// How far below the entrypoint the header may be. The whole library is smaller.
const SEARCH_BYTES: i32 = 4 << 20;
/// The most program headers, dynamic entries or links of a hash chain that are looked at.
const MOST_ENTRIES: i32 = 128;

/// What the System V ABI says of 32-bit ELF files.
mod elf {
    pub const MAGIC: i32 = i32::from_le_bytes(*b"\x7fELF");
    pub const PROGRAM_HEADERS: i32 = 28;
    pub const PROGRAM_HEADER_SIZE: i32 = 32;
    pub const SEGMENT_ADDRESS: i32 = 8;
    pub const PT_DYNAMIC: i32 = 2;
    pub const DYNAMIC_ENTRY_SIZE: i32 = 8;
    /// The tags of the hash, string and symbol tables.
    pub const TABLE_TAGS: [i32; 3] = [4, 5, 6];
    pub const HASH_BUCKETS: i32 = 8;
    pub const SYMBOL_SIZE: i32 = 16;
    pub const SYMBOL_VALUE: i32 = 4;

    pub fn hash(name: &str) -> u32 {
        name.bytes().fold(0, |hash: u32, byte| {
            let hash = (hash << 4).wrapping_add(byte.into());
            (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
        })
    }
}

/// For each symbol its hash, then its name with a final 0, padded to a whole word.
fn wanted_symbols() -> Vec<u8> {
    let mut bytes = Vec::new();
    for symbol in Symbol::ALL {
        bytes.extend(elf::hash(symbol.name()).to_le_bytes());
        bytes.extend(symbol.name().bytes());
        bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    }
    bytes
}

/// The body of [`Allocator::FindSymbols`](super::Allocator::FindSymbols).
pub(super) fn find_symbols(b: &mut Builder<'_>) {
    let [process] = b.words();
    let missing = b.aside(|b| b.finish(0));
    let base = find_header(b, missing);
    find_tables(b, process, base, missing);

    let blob = b.blobs.push(wanted_symbols());
    let (first, zero) = (b.ins(Op::Address(blob), Type::I32, &[]), b.int(0));
    let (next_symbol, [wanted, number]) = b.begin_loop([first, zero]);
    let found = look_up(b, process, wanted, missing);
    let address = b.add(base, found.value);
    b.effect(Op::Store(Region::Raw, Width::W32, process::SYMBOLS), &[address, process, number]);
    let padded = b.or(found.name_end, 3);
    let next = [b.add(padded, 1), b.add(number, 1)];
    let again = b.edge(next_symbol, &next);
    b.leave_if(next[1], Cond::Lt, Symbol::ALL.len() as i32, again);
    b.finish(1);
}

/// Steps from `start` by `stride` to the first word that is `wanted`, and yields its address.
fn search(
    b: &mut Builder<'_>,
    start: Value,
    [stride, count]: [i32; 2],
    wanted: i32,
    missing: Block,
) -> Value {
    let end = b.add(start, stride * count);
    let (step, [at]) = b.begin_loop([start]);
    b.leave_if(at, Cond::Eq, end, missing);
    let (word, next) = (peek(b, at, 0), b.add(at, stride));
    let again = b.edge(step, &[next]);
    b.leave_if(word, Cond::Ne, wanted, again);
    at
}

fn find_header(b: &mut Builder<'_>, missing: Block) -> Value {
    let inside = b.thread_word(Entrypoint::AllocObject.offset());
    let page = b.and(inside, -PAGE_SIZE);
    search(b, page, [-PAGE_SIZE, SEARCH_BYTES / PAGE_SIZE], elf::MAGIC, missing)
}

/// Fills [`process::ELF_TABLES`].
fn find_tables(b: &mut Builder<'_>, process: Value, base: Value, missing: Block) {
    let offset = peek(b, base, elf::PROGRAM_HEADERS);
    let headers = b.add(base, offset);
    let header =
        search(b, headers, [elf::PROGRAM_HEADER_SIZE, MOST_ENTRIES], elf::PT_DYNAMIC, missing);
    let offset = peek(b, header, elf::SEGMENT_ADDRESS);
    let dynamic = b.add(base, offset);
    for (tag, field) in elf::TABLE_TAGS.into_iter().zip((process::ELF_TABLES..).step_by(4)) {
        let entry = search(b, dynamic, [elf::DYNAMIC_ENTRY_SIZE, MOST_ENTRIES], tag, missing);
        let offset = peek(b, entry, 4);
        let table = b.add(base, offset);
        b.set(process, field, table);
    }
}

struct Found {
    /// The symbol's offset in the library.
    value: Value,
    /// The address of the 0 that ends the wanted name.
    name_end: Value,
}

/// Looks up the entry of [`wanted_symbols`] at `wanted`.
fn look_up(b: &mut Builder<'_>, process: Value, wanted: Value, missing: Block) -> Found {
    let [hashes, strings, symbols] = [0, 4, 8].map(|at| b.word(process, process::ELF_TABLES + at));
    // The buckets and then the chains form one array of symbols' numbers.
    let link = |b: &mut Builder<'_>, position: Value| {
        let offset = b.shl(position, 2);
        let address = b.add(hashes, offset);
        peek(b, address, elf::HASH_BUCKETS)
    };
    let (buckets, hash) = (peek(b, hashes, 0), b.word(wanted, 0));
    let quotient = b.quotient(hash, buckets);
    let multiple = b.mul(quotient, buckets);
    let (bucket, most) = (b.sub(hash, multiple), b.int(MOST_ENTRIES));

    let (next_candidate, [position, tries]) = b.begin_loop([bucket, most]);
    b.leave_if(tries, Cond::Eq, 0, missing);
    let number = link(b, position);
    b.leave_if(number, Cond::Eq, 0, missing);
    let offset = b.mul(number, elf::SYMBOL_SIZE);
    let symbol = b.add(symbols, offset);
    let offset = peek(b, symbol, 0);
    let names = [b.add(wanted, 4), b.add(strings, offset)];
    let next = [b.add(buckets, number), b.sub(tries, 1)];
    let differs = b.edge(next_candidate, &next);

    let (next_byte, [ours, theirs]) = b.begin_loop(names);
    let (their_byte, our_byte) = (peek_byte(b, theirs, 0), b.read(Width::U8, ours, 0));
    b.leave_if(our_byte, Cond::Ne, their_byte, differs);
    let next = [b.add(ours, 1), b.add(theirs, 1)];
    let goes_on = b.edge(next_byte, &next);
    b.leave_if(our_byte, Cond::Ne, 0, goes_on);

    // A symbol that the library only refers to has no value.
    let value = peek(b, symbol, elf::SYMBOL_VALUE);
    b.leave_if(value, Cond::Eq, 0, missing);
    Found { value, name_end: ours }
}
