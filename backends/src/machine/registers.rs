//! Allocations and register sets.
//!
//! regalloc2 has types for both, but its set takes 32 bytes. The passes after allocation handle
//! several sets for every instruction, so ours fit one machine word.

use std::fmt::{self, Display};
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Range};

use regalloc2::{PReg, PRegSet, RegClass, SpillSlot};

/// The core (integer) register with this hardware number.
pub(crate) const fn core(number: u8) -> PReg {
    PReg::new(number as usize, RegClass::Int)
}

/// The floating-point register with this hardware number.
pub(crate) const fn float(number: u8) -> PReg {
    PReg::new(number as usize, RegClass::Float)
}

/// Where the allocator has put a value: a register or a spill slot. The core registers are
/// numbered first, then the floating-point ones, then the slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allocation(u32);

impl Allocation {
    /// How many registers of both classes there can be.
    pub const REGISTERS: usize = 2 * RegSet::CLASS_SIZE;
    /// None has been chosen yet.
    pub const NONE: Self = Self(u32::MAX);

    pub const fn of(reg: PReg) -> Self {
        assert!(reg.hw_enc() < RegSet::CLASS_SIZE, "a spill mask has a bit for each register");
        let first = if matches!(reg.class(), RegClass::Int) { 0 } else { RegSet::CLASS_SIZE };
        Self((first + reg.hw_enc()) as u32)
    }

    pub const fn of_slot(slot: usize) -> Self {
        Self((Self::REGISTERS + slot) as u32)
    }

    /// Its index among all [`Self::REGISTERS`], if it is one.
    pub fn position(self) -> Option<usize> {
        Some(self.0 as usize).filter(|&position| position < Self::REGISTERS)
    }

    pub fn register(self) -> Option<PReg> {
        let position = self.position()?;
        let number = (position % RegSet::CLASS_SIZE) as u8;
        Some(if position < RegSet::CLASS_SIZE { core(number) } else { float(number) })
    }

    pub fn slot(self) -> Option<usize> {
        (self.0 as usize).checked_sub(Self::REGISTERS)
    }

    /// The set of its register, or the empty set for a slot.
    pub const fn as_set(self) -> RegSet {
        RegSet(if (self.0 as usize) < Self::REGISTERS { 1 << self.0 } else { 0 })
    }
}

impl From<regalloc2::Allocation> for Allocation {
    fn from(allocation: regalloc2::Allocation) -> Self {
        if allocation.is_reg() {
            Self::of(PReg::from_index(allocation.index()))
        } else {
            Self::of_slot(allocation.index())
        }
    }
}

impl From<Allocation> for regalloc2::Allocation {
    fn from(allocation: Allocation) -> Self {
        match allocation.register() {
            Some(reg) => Self::reg(reg),
            None => Self::stack(SpillSlot::new(allocation.0 as usize - Allocation::REGISTERS)),
        }
    }
}

impl Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        regalloc2::Allocation::from(*self).fmt(f)
    }
}

/// A set of registers, with a bit at the [position](Allocation::position) of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct RegSet(u64);

impl RegSet {
    /// The most registers that a class can have. The limit is the OAT format's, whose spill masks
    /// have a bit for each.
    pub const CLASS_SIZE: usize = u32::BITS as usize;
    pub const NONE: Self = Self(0);
    pub const CORE: Self = Self::core(u32::MAX);
    pub const FLOAT: Self = Self(!Self::CORE.0);

    /// The core registers whose numbers have a bit.
    pub const fn core(bits: u32) -> Self {
        Self(bits as u64)
    }

    pub const fn class(class: RegClass) -> Self {
        if matches!(class, RegClass::Int) { Self::CORE } else { Self::FLOAT }
    }

    pub const fn with(self, reg: PReg) -> Self {
        Self(self.0 | Allocation::of(reg).as_set().0)
    }

    /// The set with the registers of a class that have these numbers.
    pub const fn with_range(mut self, class: RegClass, mut numbers: Range<usize>) -> Self {
        while numbers.start < numbers.end {
            self = self.with(PReg::new(numbers.start, class));
            numbers.start += 1;
        }
        self
    }

    /// Every register that the allocator may use.
    pub fn allocatable<P: super::Abi>() -> Self {
        let saved =
            P::CALLEE_SAVED.iter().copied().map(core).chain(P::CALLEE_SAVED_FLOATS.map(float));
        saved.fold(P::CALLER_SAVED, Self::with)
    }

    /// How many of its registers are of a class.
    pub fn count(self, class: RegClass) -> u32 {
        (self & Self::class(class)).0.count_ones()
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn contains(self, allocation: Allocation) -> bool {
        !(self & allocation.as_set()).is_empty()
    }

    /// The lowest register.
    pub fn first(self) -> Option<Allocation> {
        (self.0 != 0).then(|| Allocation(self.0.trailing_zeros()))
    }

    /// The members, lowest first.
    pub fn allocations(mut self) -> impl Iterator<Item = Allocation> {
        std::iter::from_fn(move || {
            let first = self.first();
            self.0 &= self.0.wrapping_sub(1);
            first
        })
    }

    pub fn registers(self) -> impl Iterator<Item = PReg> {
        self.allocations().filter_map(Allocation::register)
    }
}

impl From<RegSet> for PRegSet {
    fn from(set: RegSet) -> Self {
        set.registers().fold(Self::empty(), Self::with)
    }
}

impl Not for RegSet {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

macro_rules! bitwise {
    ($op:tt, $trait:ident::$method:ident, $assign:ident::$assign_method:ident) => {
        impl $trait for RegSet {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0 $op other.0)
            }
        }

        impl $assign for RegSet {
            fn $assign_method(&mut self, other: Self) {
                *self = *self $op other;
            }
        }
    };
}
bitwise!(|, BitOr::bitor, BitOrAssign::bitor_assign);
bitwise!(&, BitAnd::bitand, BitAndAssign::bitand_assign);
