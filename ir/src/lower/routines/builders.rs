//! The methods of `StringBuilder` and `StringBuffer` that a concatenation calls.
//!
//! Each leaves the builder as the library's own code would, capacity included, so a program may mix
//! them with the other methods. A builder that threads share without a lock can hold any count with
//! any array, so each routine reads both once and checks one against the other.

use art_abi::layout::{array, string, string_builder as builder};

use super::arrays::{allocate, check_range, element};
use super::loops::{Bounded, bound};
use super::strings::characters;
use crate::lower::thunks::{release_thin_lock, take_thin_lock};
use crate::text::token_enum;
use crate::{
    Allocated, Block, Builder, Cond, Fence, Op, Region, TextClasses, Thunk, Type, Value, Width,
};

token_enum! {
    /// A method of a string builder. An overload that takes an object is done only for a string.
    pub enum BuilderMethod {
        /// `<init>()`
        New = "new",
        /// `<init>(int)`
        WithCapacity = "with_capacity",
        /// `<init>(String)`
        WithString = "with_string",
        /// `append(String)`
        AppendString = "append_string",
        /// `append(char)`
        AppendChar = "append_char",
        /// `append(int)`
        AppendInt = "append_int",
        /// `append(char[], int, int)`
        AppendRange = "append_range",
        /// `toString()`
        ToString = "to_string",
    }
}

/// The room that a new builder has to spare. A string may share an array with less than this unused.
const SPARE: i32 = 16;
/// A string never shares an array with this much unused.
const MOST_WASTED: i32 = 256;

impl BuilderMethod {
    /// Looks a method up by its name and shorty.
    pub(super) fn find(name: &[u8], shorty: &[u8]) -> Option<Self> {
        Some(match (name, shorty) {
            (b"<init>", b"V") => Self::New,
            (b"<init>", b"VI") => Self::WithCapacity,
            (b"<init>", b"VL") => Self::WithString,
            (b"append", b"LL") => Self::AppendString,
            (b"append", b"LC") => Self::AppendChar,
            (b"append", b"LI") => Self::AppendInt,
            (b"append", b"LLII") => Self::AppendRange,
            (b"toString", b"L") => Self::ToString,
            _ => return None,
        })
    }

    pub(super) fn is_constructor(self) -> bool {
        matches!(self, Self::New | Self::WithCapacity | Self::WithString)
    }

    /// Builds the routine, within the receiver's lock if it `locks`.
    pub(super) fn build(self, b: &mut Builder<'_>, classes: TextClasses, locks: bool, real: Block) {
        let this = b.argument(1, Type::Ref);
        let mut text = Text { this, classes, real };
        if locks {
            take_thin_lock(b, this, real);
            text.real = b.aside(|b| {
                release_thin_lock(b, this);
                b.jump(real, &[]);
            });
        }
        let result = match self {
            Self::New | Self::WithCapacity | Self::WithString => text.construct(b, self),
            Self::AppendString => {
                let characters = text.string_argument(b);
                text.append(b, characters)
            }
            Self::AppendChar => text.append_char(b),
            Self::AppendInt => text.append_int(b),
            Self::AppendRange => {
                let characters = text.range_argument(b);
                text.append(b, characters)
            }
            Self::ToString => text.to_string(b),
        };
        if locks {
            release_thin_lock(b, this);
        }
        b.finish(result);
    }
}

/// The builder at hand. Nothing leaves for `real` once it has been changed.
#[derive(Clone, Copy)]
struct Text {
    this: Value,
    classes: TextClasses,
    real: Block,
}

/// The address of some characters, and their number.
type Characters = (Value, Bounded);

impl Text {
    /// Yields the first argument, if it is an instance of the class at this address.
    fn argument_of(self, b: &mut Builder<'_>, class: u32) -> Value {
        let (object, class) = (b.argument(2, Type::Ref), b.image_object(class));
        b.exit_if_zero(Cond::Eq, object, self.real);
        let actual = b.class_of(object);
        b.exit_if(Cond::Ne, [actual, class], self.real);
        object
    }

    fn string_argument(self, b: &mut Builder<'_>) -> Characters {
        let text = self.argument_of(b, self.classes.string);
        let length = b.word(text, string::COUNT);
        let length = bound(b, length, self.real);
        (characters(b, text, None), length)
    }

    fn range_argument(self, b: &mut Builder<'_>) -> Characters {
        let (array, [_, _, start, count]) = (self.argument_of(b, self.classes.chars), b.words());
        let length = b.length(array);
        check_range(b, [start, count], length, self.real);
        let count = bound(b, count, self.real);
        (element(b, array, Width::U16, start), count)
    }

    fn new_array(self, b: &mut Builder<'_>, length: Value) -> Value {
        let class = b.image_object(self.classes.chars);
        allocate(b, Allocated::Array(Width::U16), &[class, length], self.real)
    }

    fn set_array(self, b: &mut Builder<'_>, array: Value) {
        b.set(self.this, builder::VALUE, array);
        b.effect(Op::MarkCard, &[self.this]);
    }

    /// Yields the builder's array, the count and the capacity, which is no less.
    fn contents(self, b: &mut Builder<'_>) -> [Value; 3] {
        let array = b.load(Region::Raw, Type::Ref, self.this, builder::VALUE);
        b.exit_if_zero(Cond::Eq, array, self.real);
        let (count, capacity) = (b.word(self.this, builder::COUNT), b.length(array));
        b.leave_if(count, Cond::Ugt, capacity, self.real);
        [array, count, capacity]
    }

    fn construct(self, b: &mut Builder<'_>, method: BuilderMethod) -> Value {
        let initial = (method == BuilderMethod::WithString).then(|| self.string_argument(b));
        let capacity = match initial {
            Some((_, length)) => b.add(length.value(), SPARE),
            None if method == BuilderMethod::New => b.int(SPARE),
            None => b.argument(2, Type::I32),
        };
        let array = self.new_array(b, capacity);
        self.set_array(b, array);
        if let Some((source, length)) = initial {
            b.set(self.this, builder::COUNT, length.value());
            copy_to_start(b, array, source, length.value());
        }
        self.this
    }

    /// Adds to the count, in a larger array if need be. Yields the address of the new characters.
    fn extend(self, b: &mut Builder<'_>, added: Value) -> Value {
        let [array, count, capacity] = self.contents(b);
        let needed = b.add(count, added);
        let (ready, roomy) = b.join_block(Type::Ref);
        let full = b.aside(|b| {
            let half = b.ushr(capacity, 1);
            let grown = b.add(capacity, half);
            let grown = b.add(grown, 2);
            let length = b.select(Cond::Ugt, [needed, grown], needed, grown);
            // Only a small array comes from the thread's lists, which bounds the copying.
            let larger = self.new_array(b, length);
            let old = first_element(b, array);
            copy_to_start(b, larger, old, count);
            self.set_array(b, larger);
            b.set(self.this, builder::SHARED, 0);
            b.jump(ready, &[larger]);
        });
        b.leave_if(needed, Cond::Ugt, capacity, full);
        b.jump(ready, &[array]);
        b.block = ready;
        b.set(self.this, builder::COUNT, needed);
        element(b, roomy.expect("the join has a parameter"), Width::U16, count)
    }

    fn append(self, b: &mut Builder<'_>, (source, length): Characters) -> Value {
        let target = self.extend(b, length.value());
        b.call_thunk(Thunk::Move(Width::U16), &[target, source, length.value()]);
        self.this
    }

    fn append_char(self, b: &mut Builder<'_>) -> Value {
        let one = b.int(1);
        let (target, char) = (self.extend(b, one), b.argument(2, Type::I32));
        b.effect(Op::Store(Region::Raw, Width::U16, 0), &[char, target]);
        self.this
    }

    /// Counts the digits, and then writes them from the last.
    fn append_int(self, b: &mut Builder<'_>) -> Value {
        let number = b.argument(2, Type::I32);
        let (sign, negated) = (b.ushr(number, 31), b.sub(0, number));
        let zero = b.int(0);
        // The least int stays as it is, which is right if taken without a sign.
        let magnitude = b.select(Cond::Lt, [number, zero], negated, number);
        let (limit, first_length, one) = (tenth(b, magnitude), b.add(sign, 1), b.int(1));
        let (counting, [power, length]) = b.begin_loop([one, first_length]);
        let next = [b.mul(power, 10), b.add(length, 1)];
        let again = b.edge(counting, &next);
        b.leave_if(power, Cond::Ule, limit, again);

        let target = self.extend(b, length);
        // Without a sign, the first digit overwrites this.
        let minus = b.int(b'-'.into());
        b.effect(Op::Store(Region::Raw, Width::U16, 0), &[minus, target]);
        let (writing, [rest, end]) = b.begin_loop([magnitude, length]);
        let (tens, position) = (tenth(b, rest), b.sub(end, 1));
        let whole = b.mul(tens, 10);
        let digit = b.sub(rest, whole);
        let char = b.add(digit, i32::from(b'0'));
        b.effect(Op::Store(Region::Raw, Width::U16, 0), &[char, target, position]);
        let again = b.edge(writing, &[tens, position]);
        b.leave_if(tens, Cond::Ne, 0, again);
        self.this
    }

    /// The string shares the array, unless too much of that is unused.
    fn to_string(self, b: &mut Builder<'_>) -> Value {
        let [array, count, capacity] = self.contents(b);
        // The empty string is an interned one.
        b.leave_if(count, Cond::Eq, 0, self.real);
        let class = b.image_object(self.classes.string);
        let result = allocate(b, Allocated::Object, &[class], self.real);
        let (wasted, half) = (b.sub(capacity, count), b.ushr(count, 1));
        let (shares, copies, (done, chosen)) =
            (b.new_block(), b.new_block(), b.join_block(Type::Ref));
        b.leave_if(wasted, Cond::Lt, SPARE, shares);
        b.leave_if(wasted, Cond::Ge, MOST_WASTED, copies);
        b.leave_if(wasted, Cond::Lt, half, shares);
        b.jump(copies, &[]);

        b.block = copies;
        let (exact, source) = (self.new_array(b, count), first_element(b, array));
        copy_to_start(b, exact, source, count);
        b.jump(done, &[exact]);
        b.block = shares;
        b.set(self.this, builder::SHARED, 1);
        b.jump(done, &[array]);

        b.block = done;
        b.set(result, string::VALUE, chosen.expect("the join has a parameter"));
        b.set(result, string::COUNT, count);
        b.effect(Op::MarkCard, &[result]);
        b.effect(Op::Fence(Fence::Publish), &[]);
        result
    }
}

fn first_element(b: &mut Builder<'_>, array: Value) -> Value {
    let address = b.bitcast(array, Type::I32);
    b.add(address, array::DATA)
}

fn copy_to_start(b: &mut Builder<'_>, array: Value, source: Value, count: Value) {
    let target = first_element(b, array);
    b.call_thunk(Thunk::Move(Width::U16), &[target, source, count]);
}

/// Divides an unsigned word by ten.
fn tenth(b: &mut Builder<'_>, word: Value) -> Value {
    let reciprocal = b.int(0xcccc_cccd_u32 as i32);
    let product = b.compute(Op::MulWide(false), Type::I64, &[word, reciprocal]);
    let high = b.compute(Op::High, Type::I32, &[product]);
    b.ushr(high, 3)
}
