//! The methods of `String` that go through its characters.

use art_abi::layout::string;

use super::arrays::{check_range, element};
use super::loops::{Direction, Indices, bound};
use crate::lower::thunks::returning;
use crate::{Block, Builder, Cond, Op, Region, Thunk, Type, Value, Width};

/// The address of the character at `index`.
pub(super) fn characters(b: &mut Builder<'_>, text: Value, index: Option<Value>) -> Value {
    let first = b.word(text, string::OFFSET);
    let position = index.map_or(first, |index| b.add(first, index));
    let array = b.word(text, string::VALUE);
    element(b, array, Width::U16, position)
}

fn character(b: &mut Builder<'_>, characters: Value, index: Value) -> Value {
    b.ins(Op::Load(Region::Raw, Width::U16, 0), Type::I32, &[characters, index])
}

/// Leaves for `otherwise` unless the first argument after the receiver is a string too.
fn two_strings(b: &mut Builder<'_>, otherwise: Block) -> [Value; 2] {
    let texts = [1, 2].map(|word| b.argument(word, Type::Ref));
    b.exit_if_zero(Cond::Eq, texts[1], otherwise);
    let classes = texts.map(|text| b.class_of(text));
    b.exit_if(Cond::Ne, classes, otherwise);
    texts
}

pub(super) fn index_of(b: &mut Builder<'_>, has_start: bool, real: Block) {
    let [text, wanted, start] = b.words();
    let start = if has_start { start } else { b.int(0) };
    let index = search(b, text, wanted, start, real);
    b.finish(index);
}

/// Yields the index of the first character from `start` on that is `wanted`, or -1.
pub(super) fn search(
    b: &mut Builder<'_>,
    text: Value,
    wanted: Value,
    start: Value,
    real: Block,
) -> Value {
    let supplementary = b.ushr(wanted, 16);
    b.leave_if(supplementary, Cond::Ne, 0, real);
    b.leave_if(start, Cond::Lt, 0, real);
    let length = b.word(text, string::COUNT);
    let (end, chars) = (bound(b, length, real), characters(b, text, None));
    let (done, result) = b.join_block(Type::I32);
    Indices { start, end, step: 1 }.each(b, Direction::Up, |b, index| {
        let (char, found) = (character(b, chars, index), b.edge(done, &[index]));
        b.leave_if(char, Cond::Eq, wanted, found);
    });
    let missing = b.int(-1);
    b.jump(done, &[missing]);
    b.block = done;
    result.expect("the join has a parameter")
}

/// The method may be the bridge, which takes any object.
pub(super) fn compare_to(b: &mut Builder<'_>, real: Block) {
    let texts = two_strings(b, real);
    let [own_length, other_length] = texts.map(|text| b.word(text, string::COUNT));
    let shortest = b.lesser(own_length, other_length);
    let shortest = bound(b, shortest, real);
    let longer_by = b.sub(own_length, other_length);
    let chars = texts.map(|text| characters(b, text, None));
    Indices::below(b, shortest).each(b, Direction::Up, |b, index| {
        let [x, y] = chars.map(|chars| character(b, chars, index));
        let difference = b.sub(x, y);
        let differ = b.aside(|b| b.finish(difference));
        b.leave_if(difference, Cond::Ne, 0, differ);
    });
    b.finish(longer_by);
}

/// Strings that differ mostly do so near their ends.
pub(super) fn equals(b: &mut Builder<'_>, real: Block) {
    let (no, yes) = (returning(b, Some(0)), returning(b, Some(1)));
    let objects = [1, 2].map(|word| b.argument(word, Type::Ref));
    b.exit_if(Cond::Eq, objects, yes);
    let texts = two_strings(b, no);
    let lengths = texts.map(|text| b.word(text, string::COUNT));
    b.exit_if(Cond::Ne, lengths, no);
    let length = bound(b, lengths[0], real);
    let chars = texts.map(|text| characters(b, text, None));
    Indices::below(b, length).each(b, Direction::Down, |b, index| {
        let pair = chars.map(|chars| character(b, chars, index));
        b.exit_if(Cond::Ne, pair, no);
    });
    b.jump(yes, &[]);
}

/// The string keeps its hash code, unless that is 0.
pub(super) fn hash(b: &mut Builder<'_>, real: Block) {
    let [text] = b.words();
    let (known, unknown) = (b.word(text, string::HASH), b.new_block());
    b.leave_if(known, Cond::Eq, 0, unknown);
    b.finish(known);

    b.block = unknown;
    let length = b.word(text, string::COUNT);
    let (length, chars) = (bound(b, length, real), characters(b, text, None));
    let hash = Indices::below(b, length).fold(b, known, |b, hash, index| {
        let (char, times_32) = (character(b, chars, index), b.shl(hash, 5));
        let times_31 = b.sub(times_32, hash);
        b.add(times_31, char)
    });
    b.set(text, string::HASH, hash);
    b.finish(hash);
}

pub(super) fn get_chars(b: &mut Builder<'_>, real: Block) {
    let [text, start, end, _, to] = b.words();
    let (target, length) = (b.argument(4, Type::Ref), b.word(text, string::COUNT));
    b.leave_if(end, Cond::Ugt, length, real);
    b.leave_if(start, Cond::Ugt, end, real);
    b.exit_if_zero(Cond::Eq, target, real);
    let (count, room) = (b.sub(end, start), b.length(target));
    check_range(b, [to, count], room, real);
    let count = bound(b, count, real);
    let args =
        [element(b, target, Width::U16, to), characters(b, text, Some(start)), count.value()];
    b.go_to_thunk(Thunk::Move(Width::U16), &args);
}
