//! `sun.misc.Unsafe`'s accesses, and those of `AtomicInteger`, `AtomicLong` and `AtomicReference`.
//!
//! The fences are those of a volatile field. An update has one on each side, and on x86, where they
//! are no instructions, the locked exchange orders everything.

use art_abi::layout::object;

use crate::text::token_enum;
use crate::{Block, Builder, Cond, Fence, Op, Region, Type, Value, Width};

token_enum! {
    /// Which arguments say where the value is.
    pub enum Variable {
        /// The receiver, whose one field it is.
        Boxed = "boxed",
        /// An object and a long offset, after the receiver.
        AtOffset = "at_offset",
    }

    /// What is done to a variable.
    pub enum Access {
        /// A read with no ordering.
        GetPlain = "get_plain",
        /// A volatile read.
        Get = "get",
        /// A write with no ordering.
        SetPlain = "set_plain",
        /// A write that follows all earlier accesses.
        SetOrdered = "set_ordered",
        /// A volatile write.
        Set = "set",
        /// Replaces an expected value, and says whether it was there.
        CompareAndSet = "compare_and_set",
        /// Yields the value that it replaces.
        GetAndSet = "get_and_set",
        /// Adds, and yields the old value.
        GetAndAdd(amount: Amount) = "get_and_add",
        /// Adds, and yields the sum.
        AddAndGet(amount: Amount) = "add_and_get",
    }

    /// What is added.
    pub enum Amount {
        /// A number.
        Constant(value: i32) = "constant",
        /// The method's argument.
        Argument = "argument",
    }
}

/// A variable under access.
#[derive(Clone, Copy)]
struct Place {
    holder: Value,
    base: Value,
    offset: i32,
    ty: Type,
    /// The argument word at which the operands start.
    operands: u16,
}

pub(super) fn access(
    b: &mut Builder<'_>,
    variable: Variable,
    access: Access,
    ty: Type,
    real: Block,
) {
    let place = match variable {
        Variable::Boxed => {
            let holder = b.argument(1, Type::Ref);
            Place { holder, base: holder, offset: object::SIZE, ty, operands: 2 }
        }
        Variable::AtOffset => {
            // Addresses have 32 bits, so the offset's high word means nothing.
            let ([_, address, offset], holder) = (b.words(), b.argument(2, Type::Ref));
            b.exit_if_zero(Cond::Eq, holder, real);
            Place { holder, base: b.add(address, offset), offset: 0, ty, operands: 5 }
        }
    };
    let result = match access {
        Access::GetPlain => Some(b.load(Region::Raw, ty, place.base, place.offset)),
        Access::Get => {
            let value = b.load(Region::Atomic, ty, place.base, place.offset);
            b.effect(Op::Fence(Fence::Acquire), &[]);
            Some(value)
        }
        Access::SetPlain | Access::SetOrdered | Access::Set => {
            place.store(b, access);
            None
        }
        Access::CompareAndSet => Some(place.compare_and_set(b)),
        Access::GetAndSet => Some(place.update(b, |b, _| place.operand(b, 0)).old),
        Access::GetAndAdd(amount) => Some(place.add(b, amount).old),
        Access::AddAndGet(amount) => Some(place.add(b, amount).new),
    };
    b.end(Op::Return, result.as_slice(), &[]);
}

struct Update {
    old: Value,
    new: Value,
}

impl Place {
    /// An operand, with a reference as a plain word.
    fn operand(self, b: &mut Builder<'_>, position: u16) -> Value {
        b.argument(self.operands + position * self.ty.words() as u16, self.bits())
    }

    fn bits(self) -> Type {
        if self.ty == Type::Ref { Type::I32 } else { self.ty }
    }

    fn mark_card(self, b: &mut Builder<'_>) {
        if self.ty == Type::Ref {
            b.effect(Op::MarkCard, &[self.holder]);
        }
    }

    fn store(self, b: &mut Builder<'_>, access: Access) {
        let value = self.operand(b, 0);
        let region = if access == Access::SetPlain { Region::Raw } else { Region::Atomic };
        if access != Access::SetPlain {
            b.effect(Op::Fence(Fence::Release), &[]);
        }
        b.effect(Op::Store(region, Width::of(self.ty), self.offset), &[value, self.base]);
        self.mark_card(b);
        if access == Access::Set {
            b.effect(Op::Fence(Fence::Full), &[]);
        }
    }

    /// Replaces the value by what `change` makes of it, and tries again until nothing comes between.
    fn update(
        self,
        b: &mut Builder<'_>,
        change: impl FnOnce(&mut Builder<'_>, Value) -> Value,
    ) -> Update {
        b.effect(Op::Fence(Fence::AcquireRelease), &[]);
        let (retry, []) = b.begin_loop([]);
        let old = b.ins(Op::LoadLinked(self.offset), self.bits(), &[self.base]);
        let new = change(b, old);
        b.commit(self.base, self.offset, [old, new], retry);
        self.mark_card(b);
        b.effect(Op::Fence(Fence::AcquireRelease), &[]);
        Update { old, new }
    }

    fn compare_and_set(self, b: &mut Builder<'_>) -> Value {
        let differs = b.aside(|b| {
            b.effect(Op::Fence(Fence::Acquire), &[]);
            b.finish(0);
        });
        self.update(b, |b, old| {
            let expected = self.operand(b, 0);
            b.leave_if(old, Cond::Ne, expected, differs);
            self.operand(b, 1)
        });
        b.int(1)
    }

    fn add(self, b: &mut Builder<'_>, amount: Amount) -> Update {
        let amount = match amount {
            Amount::Constant(value) => b.constant(self.ty, value.into()),
            Amount::Argument => self.operand(b, 0),
        };
        self.update(b, |b, old| b.add(old, amount))
    }
}
