//! Finds an interface, and a method of it, in a class's interface table.
//!
//! The table lists each interface, followed by an array with the class's methods for it. A class
//! starts with a copy of its superclass's table, so the classes that implement an interface mostly
//! have it at one position. The compiler knows which, and code looks there before it searches.

use art_abi::Entrypoint;
use art_abi::layout::{array, class, method};

use super::calls::vtable_entry;
use super::classes::{CACHE_BIAS, cache_index};
use super::initialization;
use super::thunks::{cache_slot, check_receiver, pass_words};
use crate::{Block, Builder, Cond, Op, Region, Target, Thunk, Type, Value, Width};

/// Yields the interface table of `class` if `interface` is at `position`, else leaves for `miss`.
pub(super) fn expect(
    b: &mut Builder<'_>,
    class: Value,
    interface: Value,
    position: u8,
    miss: Block,
) -> Value {
    let (table, index) = (b.meta(class, &[class::IFTABLE]), 2 * u32::from(position));
    b.exit_if_zero(Cond::Eq, table, miss);
    // A table has at least one interface.
    if index > 0 {
        let (length, index) = (b.length(table), b.int(index as i32));
        b.exit_if(Cond::Le, [length, index], miss);
    }
    let entry = b.meta(table, &[array::element(index)]);
    b.exit_if(Cond::Ne, [entry, interface], miss);
    table
}

/// Searches the interface table of `class`, from its end, where the class's own interfaces are.
/// Yields the table and the index of the interface in it, or leaves for `missing`.
pub(super) fn search(
    b: &mut Builder<'_>,
    class: Value,
    interface: Value,
    missing: Block,
) -> [Value; 2] {
    let table = b.meta(class, &[class::IFTABLE]);
    b.exit_if_zero(Cond::Eq, table, missing);
    let (length, search) = (b.length(table), b.new_block());
    let end = b.add_param(search, Type::I32);
    b.jump(search, &[length]);
    b.block = search;
    let index = b.immediate(Op::Sub, end, 2);
    b.exit_if_zero(Cond::Lt, index, missing);
    let entry = b.ins(Op::Load(Region::Meta, Width::W32, array::DATA), Type::Ref, &[table, index]);
    let again = b.edge(search, &[index]);
    b.exit_if(Cond::Ne, [entry, interface], again);
    [table, index]
}

/// The class's method for the interface method `wanted`, given its array for that interface.
fn implementation(b: &mut Builder<'_>, methods: Value, wanted: Value) -> Value {
    let index = b.load(Region::Meta, Type::I32, wanted, method::INDEX);
    b.ins(Op::Load(Region::Meta, Width::W32, array::DATA), Type::Ref, &[methods, index])
}

/// Yields the receiver's method for `wanted` if its interface is at `position`, else leaves for
/// `miss`. The resolution method has no class, so a call through an unfilled slot misses too.
fn find_expected(
    b: &mut Builder<'_>,
    receiver: Value,
    wanted: Value,
    position: u8,
    miss: Block,
) -> Value {
    let (class, interface) = (b.class_of(receiver), b.meta(wanted, &[method::DECLARING_CLASS]));
    let table = expect(b, class, interface, position, miss);
    let methods = b.meta(table, &[array::element(2 * u32::from(position) + 1)]);
    implementation(b, methods, wanted)
}

/// The body of a thunk that calls the interface method `wanted`.
pub(super) fn call(b: &mut Builder<'_>, wanted: Value, position: u8, words: u8) {
    let (receiver, miss) = (check_receiver(b, true), b.cold_block());
    let callee = find_expected(b, receiver, wanted, position, miss);
    pass_words(b, Target::Method, Some(callee), words);
    b.block = miss;
    pass_words(b, Target::Thunk(Thunk::SearchInterface(words)), Some(wanted), words);
}

/// The body of [`Thunk::LikelyInterface`]. Only a class that is trusted has the vtable that the
/// compiler has seen.
pub(super) fn call_likely(
    b: &mut Builder<'_>,
    [index, class]: [u16; 2],
    slot: u8,
    position: u8,
    words: u8,
) {
    let (receiver, likely) = (check_receiver(b, true), cache_index(b, class.into()));
    let (expected, actual) = (cache_slot(b, method::STATIC_STORAGE, likely), b.class_of(receiver));
    let miss = b.aside(|b| {
        let unknown = b.aside(|b| {
            let indices = b.int(i32::from(class) << 16 | i32::from(index));
            let thunk = Thunk::TrustThenInterface(position, words);
            pass_words(b, Target::Thunk(thunk), Some(indices), words);
        });
        // The likely class may never be loaded, so only what looks like it goes the long way.
        let own_index = b.word(actual, class::TYPE_INDEX);
        b.leave_if(own_index, Cond::Eq, i32::from(class), unknown);
        let index = cache_index(b, index.into());
        pass_words(b, Target::Thunk(Thunk::CachedInterface(position, words)), Some(index), words);
    });
    b.exit_if(Cond::Ne, [actual, expected], miss);
    let callee = vtable_entry(b, actual, slot.into());
    pass_words(b, Target::Method, Some(callee), words);
}

/// The body of [`Thunk::TrustThenInterface`].
pub(super) fn trust_and_call(b: &mut Builder<'_>, position: u8, words: u8) {
    let (indices, done) = (b.argument(0, Type::I32), b.new_block());
    let class = b.ushr(indices, 16);
    let class = b.add(class, CACHE_BIAS);
    initialization::trust(b, class, true, done);
    b.block = done;
    let index = b.and(indices, 0xffff);
    let index = b.add(index, CACHE_BIAS);
    pass_words(b, Target::Thunk(Thunk::CachedInterface(position, words)), Some(index), words);
}

/// Yields the method of `class` for `wanted`, or leaves for `missing`.
pub(super) fn find(b: &mut Builder<'_>, class: Value, wanted: Value, missing: Block) -> Value {
    let interface = b.meta(wanted, &[method::DECLARING_CLASS]);
    let found = search(b, class, interface, missing);
    let methods = b.ins(Op::Load(Region::Meta, Width::W32, array::element(1)), Type::Ref, &found);
    implementation(b, methods, wanted)
}

/// The body of [`Thunk::FindInterface`].
pub(super) fn find_for_cache(b: &mut Builder<'_>) {
    let [class, wanted] = [0, 1].map(|word| b.argument(word, Type::Ref));
    let missing = b.aside(|b| b.finish(0));
    let callee = find(b, class, wanted, missing);
    b.finish(callee);
}

/// The body of [`Thunk::SearchInterface`].
pub(super) fn search_and_call(b: &mut Builder<'_>, words: u8) {
    let [wanted, receiver] = [0, 1].map(|word| b.argument(word, Type::Ref));
    let (class, missing) = (b.class_of(receiver), b.cold_block());
    let callee = find(b, class, wanted, missing);
    pass_words(b, Target::Method, Some(callee), words);
    b.block = missing;
    pass_words(b, Target::Runtime(Entrypoint::InvokeInterfaceTrampoline), None, words);
}
