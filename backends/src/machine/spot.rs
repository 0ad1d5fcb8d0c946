//! Where the allocator can put a value, and sets of registers in one word.

use std::fmt::{self, Display};
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

use regalloc2::{Allocation, PReg, PRegSet, RegClass, SpillSlot};

use super::{core, float};

/// One of sixteen core registers, one of sixteen floating-point ones, or a spill slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spot(u32);

impl Spot {
    pub const REGISTERS: usize = 32;
    /// None yet.
    pub const OPEN: Self = Self(u32::MAX);

    pub const fn of(reg: PReg) -> Self {
        Self((reg.hw_enc() & 15 | (reg.index() >> PReg::MAX_BITS & 1) << 4) as u32)
    }

    /// Its position among the registers, if it is one.
    pub fn position(self) -> Option<usize> {
        Some(self.0 as usize).filter(|&position| position < Self::REGISTERS)
    }

    pub fn register(self) -> Option<PReg> {
        let number = self.0 as u8 & 15;
        self.position().map(|position| if position < 16 { core(number) } else { float(number) })
    }

    pub fn slot(self) -> Option<usize> {
        (self.0 as usize).checked_sub(Self::REGISTERS)
    }

    /// The set of its register, or the empty set.
    pub const fn mask(self) -> Mask {
        Mask(if self.0 < u32::BITS { 1 << self.0 } else { 0 })
    }
}

impl From<Allocation> for Spot {
    fn from(allocation: Allocation) -> Self {
        match allocation.is_reg() {
            true => Self::of(PReg::from_index(allocation.index())),
            false => Self((Self::REGISTERS + allocation.index()) as u32),
        }
    }
}

impl From<Spot> for Allocation {
    fn from(spot: Spot) -> Self {
        let slot = || Self::stack(SpillSlot::new(spot.0 as usize - Spot::REGISTERS));
        spot.register().map_or_else(slot, Self::reg)
    }
}

impl Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Allocation::from(*self).fmt(f)
    }
}

/// A set of registers, with a bit at the position of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mask(u32);

impl Mask {
    pub const NONE: Self = Self(0);
    pub const CORE: Self = Self(0xffff);
    pub const FLOAT: Self = Self(0xffff_0000);

    /// The core registers whose numbers have a bit.
    pub fn core(bits: u16) -> Self {
        Self(bits.into())
    }

    pub const fn class(class: RegClass) -> Self {
        if matches!(class, RegClass::Int) { Self::CORE } else { Self::FLOAT }
    }

    pub const fn with(self, reg: PReg) -> Self {
        Self(self.0 | Spot::of(reg).mask().0)
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn has(self, spot: Spot) -> bool {
        !(self & spot.mask()).is_empty()
    }

    /// The lowest register.
    pub fn first(self) -> Option<Spot> {
        (self.0 != 0).then(|| Spot(self.0.trailing_zeros()))
    }

    pub fn spots(mut self) -> impl Iterator<Item = Spot> {
        std::iter::from_fn(move || {
            let first = self.first();
            self.0 &= self.0.wrapping_sub(1);
            first
        })
    }

    pub fn registers(self) -> impl Iterator<Item = PReg> {
        self.spots().filter_map(Spot::register)
    }
}

impl From<Mask> for PRegSet {
    fn from(mask: Mask) -> Self {
        mask.registers().fold(Self::empty(), Self::with)
    }
}

impl Not for Mask {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

macro_rules! bitwise {
    ($op:tt, $trait:ident::$method:ident, $assign:ident::$assign_method:ident) => {
        impl $trait for Mask {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0 $op other.0)
            }
        }

        impl $assign for Mask {
            fn $assign_method(&mut self, other: Self) {
                *self = *self $op other;
            }
        }
    };
}
bitwise!(|, BitOr::bitor, BitOrAssign::bitor_assign);
bitwise!(&, BitAnd::bitand, BitAndAssign::bitand_assign);
