//! The thunks that copy and fill memory.
//!
//! Another thread must never see half of an element, so no access is narrower than an element or
//! out of line with its own size. Where addresses are multiples of 4, the bulk goes in blocks of 16
//! bytes, and what is left over goes one unit at a time.

use art_abi::Entrypoint;

use super::loops::{Bounded, Direction, Indices};
use crate::lower::thunks::tail;
use crate::{Builder, Cond, Op, Region, Target, Type, Value, Width};

const BLOCK_BYTES: i32 = 16;

/// The body of [`Thunk::Move`](crate::Thunk::Move).
pub(in crate::lower) fn move_units(b: &mut Builder<'_>, unit: Width) {
    let [target, source, count] = b.words();
    let bytes = b.shl(count, i32::from(unit.shift()));
    // Each difference wraps to something large, unless that range starts within the other.
    let (source_ahead, upwards) = (b.sub(source, target), b.new_block());
    b.leave_if(source_ahead, Cond::Ult, bytes, upwards);
    if unit == Width::U8 {
        let (target_ahead, downwards) = (b.sub(target, source), b.new_block());
        b.leave_if(target_ahead, Cond::Ult, bytes, downwards);
        tail(b, Target::Runtime(Entrypoint::Memcpy), &[target, source, count]);
        b.block = downwards;
    }
    let copy = |b: &mut Builder<'_>, direction| {
        let one_unit = |b: &mut Builder<'_>, index| {
            let value = b.ins(Op::Load(Region::Raw, unit, 0), Type::I32, &[source, index]);
            b.effect(Op::Store(Region::Raw, unit, 0), &[value, target, index]);
        };
        // Floating-point registers move two words at once on every processor.
        let one_block = |b: &mut Builder<'_>, offset| {
            let from = b.add(source, offset);
            let halves = [0, 8].map(|at| (at, b.load(Region::Raw, Type::F64, from, at)));
            let to = b.add(target, offset);
            halves.into_iter().for_each(|(at, half)| b.set(to, at, half));
        };
        let range = Range { starts: &[source, target], count: Bounded::passed(count), unit };
        range.cover(b, direction, one_unit, one_block);
    };
    copy(b, Direction::Down);
    b.block = upwards;
    copy(b, Direction::Up);
}

/// The body of [`Thunk::Fill`](crate::Thunk::Fill).
pub(in crate::lower) fn fill(b: &mut Builder<'_>, unit: Width) {
    let [target, count, low, high] = b.words();
    let word = match unit {
        Width::U8 | Width::I8 => repeat(b, low, 0xff, 0x0101_0101),
        Width::U16 | Width::I16 => repeat(b, low, 0xffff, 0x0001_0001),
        Width::W32 | Width::W64 => low,
    };
    let pair =
        b.compute(Op::Pair, Type::I64, &[word, if unit == Width::W64 { high } else { word }]);
    let one_unit = |b: &mut Builder<'_>, index| {
        let value = if unit == Width::W64 { pair } else { word };
        b.effect(Op::Store(Region::Raw, unit, 0), &[value, target, index]);
    };
    let one_block = |b: &mut Builder<'_>, offset| {
        let to = b.add(target, offset);
        [0, 8].into_iter().for_each(|at| b.set(to, at, pair));
    };
    let range = Range { starts: &[target], count: Bounded::passed(count), unit };
    range.cover(b, Direction::Down, one_unit, one_block);
}

/// A word with the low bits of `value` in each of its parts.
fn repeat(b: &mut Builder<'_>, value: Value, mask: i32, ones: i32) -> Value {
    let part = b.and(value, mask);
    b.mul(part, ones)
}

/// So many units at each of some addresses.
struct Range<'a> {
    starts: &'a [Value],
    count: Bounded,
    unit: Width,
}

impl Range<'_> {
    /// Builds `one_block` for the offset of each whole block and `one_unit` for the index of each
    /// other unit, in one direction throughout, and then returns.
    fn cover(
        self,
        b: &mut Builder<'_>,
        direction: Direction,
        one_unit: impl Fn(&mut Builder<'_>, Value),
        one_block: impl Fn(&mut Builder<'_>, Value),
    ) {
        let (count, shift) = (self.count, i32::from(self.unit.shift()));
        let (only_units, per_block) = (b.new_block(), BLOCK_BYTES >> shift);
        b.leave_if(count.value(), Cond::Lt, per_block, only_units);
        if self.unit < Width::W32 {
            let bits = self.starts.iter().copied().reduce(|x, y| b.or(x, y));
            let misalignment = b.and(bits.expect("a range starts somewhere"), 3);
            b.leave_if(misalignment, Cond::Ne, 0, only_units);
        }
        let in_blocks = b.and(count.value(), -per_block);
        let rest = Indices { start: in_blocks, end: count, step: 1 };
        if direction == Direction::Down {
            rest.each(b, direction, &one_unit);
        }
        let end = count.map(|_| b.shl(in_blocks, shift));
        Indices { start: b.int(0), end, step: BLOCK_BYTES }.each(b, direction, one_block);
        if direction == Direction::Up {
            rest.each(b, direction, &one_unit);
        }
        b.end(Op::Return, &[], &[]);

        b.block = only_units;
        Indices::below(b, count).each(b, direction, one_unit);
        b.end(Op::Return, &[], &[]);
    }
}
