//! Shared stand-ins for boot methods that are native, or slowly compiled. Each does the common
//! cases, and calls the real method for the rest and for anything that throws.

use art_abi::Entrypoint;
use art_abi::layout::{array, class, string};

use super::thunks::{call_boot, check_receiver, returning, tail};
use crate::{Block, Builder, Cond, Op, Region, Routine, Target, Type, Value, Width};

/// The most elements that are copied one by one.
const SHORT_COPY: i32 = 192;
/// For each of the runtime's primitive types (none, boolean, byte, char, short, int, long, float
/// and double), two bits that give the logarithm of an element's size.
const ELEMENT_SHIFTS: i32 = 0b11_10_11_10_01_01_00_00_10;

/// Looks a method up by its class, name and shorty.
pub(super) fn find([class, name, shorty]: [&[u8]; 3]) -> Option<Routine> {
    Some(match (class, name, shorty) {
        (b"Ljava/lang/System;", b"arraycopy", b"VLILII") => Routine::ArrayCopy,
        (b"Ljava/lang/String;", b"indexOf", b"II") => Routine::IndexOf(false),
        (b"Ljava/lang/String;", b"indexOf", b"III") => Routine::IndexOf(true),
        (b"Ljava/lang/String;", b"compareTo", b"IL") => Routine::CompareTo,
        (b"Ljava/lang/String;", b"equals", b"ZL") => Routine::Equals,
        _ => return None,
    })
}

pub(super) fn build(b: &mut Builder<'_>, routine: Routine, address: u32) {
    let real = b.cold_block();
    let first = check_receiver(b, routine != Routine::ArrayCopy);
    match routine {
        Routine::ArrayCopy => array_copy(b, first, real),
        Routine::IndexOf(from) => index_of(b, first, from, real),
        Routine::CompareTo => compare_to(b, first, real),
        Routine::Equals => equals(b, first),
    }
    b.block = real;
    call_boot(b, address);
}

/// The address of an array's element, less the header's size. No collection can intervene.
fn address(b: &mut Builder<'_>, array: Value, offset: Value) -> Value {
    let array = b.bitcast(array, Type::I32);
    b.binary(Op::Add, array, offset)
}

fn characters(b: &mut Builder<'_>, text: Value) -> Value {
    let start = b.load(Region::Fixed, Type::I32, text, string::OFFSET);
    let (chars, offset) =
        (b.load(Region::Fixed, Type::Ref, text, string::VALUE), b.immediate(Op::Shl, start, 1));
    let first = address(b, chars, offset);
    b.immediate(Op::Add, first, array::DATA.into())
}

fn count(b: &mut Builder<'_>, text: Value) -> Value {
    b.load(Region::Fixed, Type::I32, text, string::COUNT)
}

fn read(b: &mut Builder<'_>, width: Width, base: Value, index: Value) -> Value {
    b.ins(Op::Load(Region::Raw, width, 0), Type::I32, &[base, index])
}

/// Runs `body` for each index from `start` up to `end`, then leaves for `done`.
fn ascend(
    b: &mut Builder<'_>,
    [start, end]: [Value; 2],
    done: Block,
    body: impl FnOnce(&mut Builder<'_>, Value),
) {
    let header = b.new_block();
    let index = b.add_param(header, Type::I32);
    b.jump(header, &[start]);
    b.block = header;
    b.exit_if(Cond::Ge, [index, end], done);
    body(b, index);
    let next = b.immediate(Op::Add, index, 1);
    b.jump(header, &[next]);
}

/// Runs `body` for each index below `end`, from the top, then leaves for `done`.
fn descend(
    b: &mut Builder<'_>,
    end: Value,
    done: Block,
    body: impl FnOnce(&mut Builder<'_>, Value),
) {
    let header = b.new_block();
    let left = b.add_param(header, Type::I32);
    b.jump(header, &[end]);
    b.block = header;
    let index = b.immediate(Op::Sub, left, 1);
    b.exit_if_zero(Cond::Lt, index, done);
    body(b, index);
    b.jump(header, &[index]);
}

/// A block that returns its parameter.
fn returning_parameter(b: &mut Builder<'_>) -> Block {
    let (block, result) = b.join_block(Type::I32);
    let current = std::mem::replace(&mut b.block, block);
    b.end(Op::Return, result.as_slice(), &[]);
    b.block = current;
    block
}

fn index_of(b: &mut Builder<'_>, text: Value, from: bool, real: Block) {
    let wanted = b.argument(2, Type::I32);
    let supplementary = b.immediate(Op::Ushr, wanted, 16);
    b.exit_if_zero(Cond::Ne, supplementary, real);
    let start = if from { b.argument(3, Type::I32) } else { b.int(0) };
    b.exit_if_zero(Cond::Lt, start, real);
    let (chars, end) = (characters(b, text), count(b, text));
    let (missing, found) = (returning(b, Some(-1)), returning_parameter(b));
    ascend(b, [start, end], missing, |b, index| {
        let (char, found) = (read(b, Width::U16, chars, index), b.edge(found, &[index]));
        b.exit_if(Cond::Eq, [char, wanted], found);
    });
}

/// Leaves for `real` unless the second argument is a string: the method may be the bridge.
fn compare_to(b: &mut Builder<'_>, text: Value, real: Block) {
    let other = b.argument(2, Type::Ref);
    b.exit_if_zero(Cond::Eq, other, real);
    let classes = [text, other].map(|text| b.class_of(text));
    b.exit_if(Cond::Ne, classes, real);
    let counts = [text, other].map(|text| count(b, text));
    let chars = [text, other].map(|text| characters(b, text));
    let (longer_by, shortest) =
        (b.binary(Op::Sub, counts[0], counts[1]), b.select(Cond::Lt, counts, counts[0], counts[1]));
    let (result, prefix, zero) = (returning_parameter(b), b.new_block(), b.int(0));
    ascend(b, [zero, shortest], prefix, |b, index| {
        let [x, y] = chars.map(|chars| read(b, Width::U16, chars, index));
        let difference = b.binary(Op::Sub, x, y);
        let differ = b.edge(result, &[difference]);
        b.exit_if_zero(Cond::Ne, difference, differ);
    });
    b.block = prefix;
    b.jump(result, &[longer_by]);
}

fn equals(b: &mut Builder<'_>, text: Value) {
    let other = b.argument(2, Type::Ref);
    let (no, yes) = (returning(b, Some(0)), returning(b, Some(1)));
    b.exit_if(Cond::Eq, [text, other], yes);
    b.exit_if_zero(Cond::Eq, other, no);
    let classes = [text, other].map(|text| b.class_of(text));
    b.exit_if(Cond::Ne, classes, no);
    let counts = [text, other].map(|text| count(b, text));
    b.exit_if(Cond::Ne, counts, no);
    let chars = [text, other].map(|text| characters(b, text));
    descend(b, counts[0], yes, |b, index| {
        let pair = chars.map(|chars| read(b, Width::U16, chars, index));
        b.exit_if(Cond::Ne, pair, no);
    });
}

/// The logarithm of the size of an array's elements, given their class.
pub(super) fn element_shift(b: &mut Builder<'_>, component: Value) -> Value {
    let kind = b.word(component, class::PRIMITIVE_TYPE);
    let position = b.shl(kind, 1);
    let shifts = b.ushr(ELEMENT_SHIFTS, position);
    b.and(shifts, 3)
}

fn array_copy(b: &mut Builder<'_>, source: Value, real: Block) {
    let target = b.argument(3, Type::Ref);
    let [from, to, count] = [2, 4, 5].map(|word| b.argument(word, Type::I32));
    b.exit_if_zero(Cond::Eq, source, real);
    b.exit_if_zero(Cond::Eq, target, real);
    let classes = [source, target].map(|array| b.class_of(array));
    b.exit_if(Cond::Ne, classes, real);
    let component = b.meta(classes[0], &[class::COMPONENT_TYPE]);
    b.exit_if_zero(Cond::Eq, component, real);
    for (array, start) in [(source, from), (target, to)] {
        let length = b.length(array);
        b.exit_if(Cond::Ugt, [start, length], real);
        let room = b.binary(Op::Sub, length, start);
        b.exit_if(Cond::Ugt, [count, room], real);
    }
    let shift = element_shift(b, component);
    let mut starts = |b: &mut Builder<'_>, width: Width| {
        [(source, from), (target, to)].map(|(array, start)| {
            let offset = b.immediate(Op::Shl, start, width.shift().into());
            let start = address(b, array, offset);
            b.immediate(Op::Add, start, width.array_data().into())
        })
    };

    // Only bytes may go to `memcpy`, which could tear anything wider under another thread's eyes.
    let (wider, short) = (b.new_block(), b.int(SHORT_COPY));
    b.exit_if_zero(Cond::Ne, shift, wider);
    let [read_at, write_at] = starts(b, Width::U8);
    let distance = b.binary(Op::Sub, write_at, read_at);
    let (negated, zero) = (b.binary(Op::Sub, read_at, write_at), b.int(0));
    let distance = b.select(Cond::Lt, [distance, zero], negated, distance);
    b.exit_if(Cond::Ult, [distance, count], real);
    tail(b, Target::Runtime(Entrypoint::Memcpy), &[write_at, read_at, count]);

    b.block = wider;
    b.exit_if(Cond::Gt, [count, short], real);
    let (words, longs, one) = (b.new_block(), b.new_block(), b.int(1));
    let done = returning(b, None);
    b.exit_if(Cond::Ne, [shift, one], words);
    copy(b, Width::U16, &mut starts, Width::U16, count, done);
    b.block = words;
    let (two, mark) = (b.int(2), b.new_block());
    b.exit_if(Cond::Ne, [shift, two], longs);
    copy(b, Width::W32, &mut starts, Width::W32, count, mark);
    b.block = longs;
    let doubled = b.immediate(Op::Shl, count, 1);
    copy(b, Width::W64, &mut starts, Width::W32, doubled, done);
    b.block = mark;
    b.effect(Op::MarkCard, &[target]);
    b.jump(done, &[]);
}

/// Copies `count` units between arrays of `element`, in the direction that survives an overlap.
fn copy(
    b: &mut Builder<'_>,
    element: Width,
    starts: &mut impl FnMut(&mut Builder<'_>, Width) -> [Value; 2],
    unit: Width,
    count: Value,
    done: Block,
) {
    let [source, target] = starts(b, element);
    let one = |b: &mut Builder<'_>, index| {
        let value = read(b, unit, source, index);
        b.effect(Op::Store(Region::Raw, unit, 0), &[value, target, index]);
    };
    // The difference wraps to something large unless the source starts within the target.
    let ahead = b.binary(Op::Sub, source, target);
    let (size, forwards, zero) =
        (b.immediate(Op::Shl, count, unit.shift().into()), b.new_block(), b.int(0));
    b.exit_if(Cond::Ult, [ahead, size], forwards);
    descend(b, count, done, one);
    b.block = forwards;
    ascend(b, [zero, count], done, one);
}
