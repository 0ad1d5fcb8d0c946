//! Copying, filling and cloning arrays.
//!
//! A card is marked before the elements are written, so that the writing can be a final jump. The
//! order does not matter while no safepoint comes between. An array of numbers must never be marked:
//! a large one lies outside the part of memory that has cards.

use art_abi::layout::{array, class, object};

use super::loops::bound;
use crate::{Allocated, Allocator, Block, Builder, Cond, Op, Target, Thunk, Type, Value, Width};

/// The width of an element, for each of the runtime's primitive types: none, boolean, byte, char,
/// short, int, long, float and double.
const WIDTHS: [Width; 9] = {
    use Width::*;
    [W32, U8, U8, U16, U16, W32, W64, W32, W64]
};

/// The logarithm of the size of an array's elements, given their class.
pub(in crate::lower) fn element_shift(b: &mut Builder<'_>, component: Value) -> Value {
    // Two bits for each type make a table that fits in a word.
    let table = WIDTHS.iter().rev().fold(0, |table, width| table << 2 | i32::from(width.shift()));
    let kind = b.word(component, class::PRIMITIVE_TYPE);
    let position = b.shl(kind, 1);
    let shifts = b.ushr(table, position);
    b.and(shifts, 3)
}

/// The address of an element.
pub(super) fn element(b: &mut Builder<'_>, array: Value, width: Width, index: Value) -> Value {
    let (array, offset) = (b.bitcast(array, Type::I32), b.shl(index, i32::from(width.shift())));
    let sum = b.add(array, offset);
    b.add(sum, width.array_data())
}

/// Leaves for `real` unless `count` elements from `start` on lie within `length`.
pub(super) fn check_range(
    b: &mut Builder<'_>,
    [start, count]: [Value; 2],
    length: Value,
    real: Block,
) {
    b.leave_if(start, Cond::Ugt, length, real);
    let room = b.sub(length, start);
    b.leave_if(count, Cond::Ugt, room, real);
}

/// The arguments of `System.arraycopy`.
#[derive(Clone, Copy)]
pub(super) struct Copying {
    source: Value,
    from: Value,
    target: Value,
    to: Value,
    count: Value,
}

impl Copying {
    /// Takes the arguments from what gives the word with a number, counting from 1.
    pub fn read(mut argument: impl FnMut(u16, Type) -> Value) -> Self {
        Self {
            source: argument(1, Type::Ref),
            from: argument(2, Type::I32),
            target: argument(3, Type::Ref),
            to: argument(4, Type::I32),
            count: argument(5, Type::I32),
        }
    }

    /// Leaves for `real`, or builds `finish` to end a block with the given call of [`Thunk::Move`].
    /// `known` is the width of the elements of one of the arrays.
    pub fn build(
        self,
        b: &mut Builder<'_>,
        known: Option<Width>,
        real: Block,
        finish: impl Fn(&mut Builder<'_>, Thunk, &[Value]),
    ) {
        let Self { source, from, target, to, count } = self;
        [source, target].into_iter().for_each(|array| b.exit_if_zero(Cond::Eq, array, real));
        let kind = match known {
            Some(width) if width != Width::W32 => {
                let classes = [source, target].map(|array| b.class_of(array));
                b.exit_if(Cond::Ne, classes, real);
                None
            }
            _ => Some(self.common_kind(b, real)),
        };
        for (array, start) in [(source, from), (target, to)] {
            let length = b.length(array);
            check_range(b, [start, count], length, real);
        }
        let count = bound(b, count, real);
        let copy = |b: &mut Builder<'_>, width: Width| {
            let [to, from] =
                [(target, to), (source, from)].map(|(array, at)| element(b, array, width, at));
            // Java lets a long be copied in halves.
            let (unit, count) = match width {
                Width::W64 => (Width::W32, count.map(|count| b.shl(count, 1))),
                _ => (width, count),
            };
            finish(b, Thunk::Move(unit), &[to, from, count.value()]);
        };
        if let Some(kind) = kind {
            let numbers = b.new_block();
            b.leave_if(kind, Cond::Ne, 0, numbers);
            b.effect(Op::MarkCard, &[target]);
            copy(b, Width::W32);
            b.block = numbers;
        }
        match (known, kind) {
            (None, Some(kind)) => dispatch_on_width(b, kind, copy),
            _ => copy(b, known.expect("the kind is read unless the width is known")),
        }
    }

    /// Yields the primitive type of the elements, or leaves for `real` unless both objects are arrays
    /// and the target can hold every element of the source.
    fn common_kind(self, b: &mut Builder<'_>, real: Block) -> Value {
        let [source, target] = [self.source, self.target].map(|array| b.class_of(array));
        let component = b.word(source, class::COMPONENT_TYPE);
        b.leave_if(component, Cond::Eq, 0, real);
        let kind = b.word(component, class::PRIMITIVE_TYPE);
        let compatible = b.new_block();
        let differ = b.aside(|b| {
            b.leave_if(kind, Cond::Ne, 0, real);
            require_array_of_object(b, self.target, real);
            b.jump(compatible, &[]);
        });
        b.exit_if(Cond::Ne, [source, target], differ);
        b.jump(compatible, &[]);
        b.block = compatible;
        kind
    }
}

/// Builds `body` for each width, and goes to the one for the primitive type `kind`.
fn dispatch_on_width(b: &mut Builder<'_>, kind: Value, body: impl Fn(&mut Builder<'_>, Width)) {
    let blocks =
        [Width::U8, Width::U16, Width::W32, Width::W64].map(|width| (width, b.new_block()));
    let cases: Vec<_> =
        (0..).zip(WIDTHS.map(|width| blocks[usize::from(width.shift())].1)).collect();
    b.switch(kind, &cases, cases[0].1);
    for (width, block) in blocks {
        b.block = block;
        body(b, width);
    }
}

/// Leaves for `otherwise` unless the class of an object is `Object[]`. Of all types of references,
/// only `Object` has no superclass.
fn require_array_of_object(b: &mut Builder<'_>, array: Value, otherwise: Block) {
    let class = b.word(array, object::CLASS);
    let component = b.word(class, class::COMPONENT_TYPE);
    b.leave_if(component, Cond::Eq, 0, otherwise);
    for field in [class::PRIMITIVE_TYPE, class::SUPER] {
        let word = b.word(component, field);
        b.leave_if(word, Cond::Ne, 0, otherwise);
    }
}

pub(super) fn array_copy(b: &mut Builder<'_>, known: Option<Width>, real: Block) {
    let copying = Copying::read(|word, ty| b.argument(word, ty));
    copying.build(b, known, real, |b, thunk, args| b.go_to_thunk(thunk, args));
}

pub(super) fn fill(b: &mut Builder<'_>, ty: Type, width: Width, has_range: bool, real: Block) {
    let array = b.argument(1, Type::Ref);
    b.exit_if_zero(Cond::Eq, array, real);
    let length = b.length(array);
    let (start, count, value) = if has_range {
        let [_, start, end] = b.words();
        b.leave_if(end, Cond::Ugt, length, real);
        b.leave_if(start, Cond::Ugt, end, real);
        (start, b.sub(end, start), b.argument(4, ty))
    } else {
        (b.int(0), length, b.argument(2, ty))
    };
    let count = bound(b, count, real);
    if ty == Type::Ref {
        let null = b.zero_like(value);
        b.when(value, Cond::Ne, null, |b| {
            let (class, actual) = (b.class_of(array), b.class_of(value));
            let component = b.meta(class, &[class::COMPONENT_TYPE]);
            b.when(actual, Cond::Ne, component, |b| require_array_of_object(b, array, real));
            b.effect(Op::MarkCard, &[array]);
        });
    }
    let first = element(b, array, width, start);
    b.go_to_thunk(Thunk::Fill(width), &[first, count.value(), value]);
}

/// An array needs no test for `Cloneable`.
pub(super) fn clone_array(b: &mut Builder<'_>, real: Block) {
    let original = b.argument(1, Type::Ref);
    let class = b.class_of(original);
    let component = b.word(class, class::COMPONENT_TYPE);
    b.leave_if(component, Cond::Eq, 0, real);
    let copy = copy_of_array(b, original, component, real);
    b.finish(copy);
}

/// Yields a copy of an array of `component`s, or leaves for `real`.
pub(super) fn copy_of_array(
    b: &mut Builder<'_>,
    original: Value,
    component: Value,
    real: Block,
) -> Value {
    let (class, length) = (b.class_of(original), b.length(original));
    let copy = allocate(b, Allocated::AnyArray, &[class, length], real);
    let shift = element_shift(b, component);
    let (data, gap) = (b.shl(length, shift), header_gap(b, shift));
    let bytes = b.add(data, gap);
    copy_fields(b, [original, copy], array::DATA, bytes);
    copy
}

/// Yields a copy of a cloneable object that is no array, or leaves for `real`.
pub(super) fn copy_of_object(b: &mut Builder<'_>, original: Value, real: Block) -> Value {
    let class = b.class_of(original);
    let flags = b.word(class, class::ACCESS_FLAGS);
    let finalizable = b.and(flags, class::ACC_FINALIZABLE);
    b.leave_if(finalizable, Cond::Ne, 0, real);
    let copy = allocate(b, Allocated::Object, &[class], real);
    let size = b.word(class, class::OBJECT_SIZE);
    let bytes = b.sub(size, object::SIZE);
    copy_fields(b, [original, copy], object::SIZE, bytes);
    copy
}

/// How much longer than usual the header of an array is, given its [`element_shift`].
pub(in crate::lower) fn header_gap(b: &mut Builder<'_>, shift: Value) -> Value {
    // Only a shift of 3 carries into that bit.
    let carried = b.add(shift, 1);
    b.and(carried, array::WIDE_DATA - array::DATA)
}

pub(super) fn allocate(
    b: &mut Builder<'_>,
    kind: Allocated,
    args: &[Value],
    failed: Block,
) -> Value {
    let object = b.ins(Op::Call(Target::Thunk(Allocator::TryNew(kind).into())), Type::Ref, args);
    b.exit_if_zero(Cond::Eq, object, failed);
    object
}

/// Copies the words that hold `bytes` from `offset` on. The copy comes from a thread's list, so it
/// is small, and has a card.
fn copy_fields(b: &mut Builder<'_>, [original, copy]: [Value; 2], offset: i32, bytes: Value) {
    let [from, to] = [original, copy].map(|object| {
        let address = b.bitcast(object, Type::I32);
        b.add(address, offset)
    });
    let rounded = b.add(bytes, 3);
    let words = b.ushr(rounded, 2);
    b.effect(Op::MarkCard, &[copy]);
    b.call_thunk(Thunk::Move(Width::W32), &[to, from, words]);
}
